import random
import re
import signal
import threading
import time

import redis

from tests.support import servers
from tests.support.annotators import hidden_fields
from tests.support.factories import pairs, write
from tests.support.model_server import model_server, prefers_longer
from tests.support.site import browser_client


def prepare(site, provider, count, *options):
    site.run("import", "study", write(site.folder / "pairs.jsonl", pairs(count)))
    site.run("connect", "local", "--protocol", "openai", "--url", provider.url)
    site.run("judge", "add", "study", "bot", "--connection", "local", "--model", "m", *options)


def test_a_run_started_from_the_page_is_done_by_the_servers_own_worker(site, provider):
    prepare(site, provider, 5)
    site.serve()
    client, url = browser_client(), f"{site.url}/studies/study/judges/"
    client.get(site.printed_link())
    form = hidden_fields(client.get(f"{url}runs/new/").text) | {"judges": "bot@1", "start": ""}
    client.post(f"{url}runs/new/", data=form).raise_for_status()
    servers.wait_for(lambda: re.search("10 of 10 calls answered", client.get(url).text), "the run")
    assert len(site.labels("study")) == 10


def test_a_killed_command_resumes_and_pays_again_only_for_what_was_in_flight(site, provider):
    prepare(site, provider, 40)
    provider.answer = lambda request: time.sleep(0.05) or prefers_longer(request)
    command = site.start("judge", "run", "study", "--concurrency", 4)
    servers.wait_for(lambda: len(provider.requests) > 20, "some calls")
    servers.kill(command)
    assert "80 of 80" in site.run("judge", "run", "study")
    assert len(site.labels("study")) == 80
    assert len(provider.requests) <= 84


def test_ctrl_c_keeps_the_calls_that_are_paid_for(site, provider):
    prepare(site, provider, 40)
    provider.answer = lambda request: time.sleep(3) or prefers_longer(request)
    # A shell's background jobs ignore the signal, and pass that on.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    command = site.start("judge", "run", "study", "--concurrency", 4)
    signal.signal(signal.SIGINT, inherited)
    servers.wait_for(lambda: len(provider.requests) >= 4, "some calls")
    time.sleep(0.3)
    command.send_signal(signal.SIGINT)
    assert command.wait(60) == 1 and "Paused" in site.log.read_text()
    assert len(site.labels("study")) == len(provider.requests) < 80


def test_ten_thousand_calls_survive_a_killed_worker_an_emptied_redis_and_failures(
    site, provider, redis_url
):
    site.env["REDIS_URL"] = redis_url
    prepare(site, provider, 5000, "--max-tokens", 10, "--price-in", 1, "--price-out", 100)
    rng, billed = random.Random(0), []

    def answer(request):
        # No call fails so often that it is given up.
        if rng.random() < 0.1 and (failures := failed.get(key := str(request["messages"]), 0)) < 3:
            failed[key] = failures + 1
            return 500, {}, {}
        billed.append(0.0011)
        return prefers_longer(request)

    failed, provider.answer = {}, answer
    doomed = site.start("worker")
    site.start("beat")
    command = site.start("judge", "run", "study", "--concurrency", 64, "--budget", 12)
    servers.wait_for(lambda: len(provider.requests) > 500, "some calls")
    site.start("worker")
    servers.kill(doomed)
    redis.Redis.from_url(redis_url).flushall()
    assert command.wait(300) == 0, site.log.read_text()
    labels = site.labels("study")
    assert len({(row["pair"], row["shown_first"]) for row in labels}) == len(labels) == 10_000
    assert all(row["choice"] == "ab"[int(row["pair"][1:]) % 2] for row in labels)
    # The dead worker's leases: 64 in flight, and 32 that came back and were not yet stored.
    assert sum(failed.values()) > 900 and len(billed) <= 10_096 and sum(billed) < 12


def test_a_slow_provider_starves_no_other(site, provider, redis_url):
    site.env["REDIS_URL"] = redis_url
    prepare(site, provider, 3)
    released = threading.Event()
    with model_server() as slow:
        slow.answer = lambda request: released.wait(120) and prefers_longer(request)
        site.run("connect", "slow", "--url", slow.url)
        site.run(
            "judge", "add", "study", "slow", "--connection", "slow", "--model", "m", "--ladder"
        )
        site.start("worker")
        site.start("judge", "run", "study", "slow/bare", "slow/guideline", "slow/rubric")
        servers.wait_for(lambda: slow.active, "the slow calls")
        assert "6 of 6" in site.run("judge", "run", "study", "bot")
        assert slow.active
        released.set()
