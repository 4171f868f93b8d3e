"""A crowd, two judges, dashboards and exports at once, while everything around them crashes.

`make soak` runs it at full size.
"""

import os
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import httpx
import psutil
import pytest

from tests.support import servers
from tests.support.annotators import pair_on, position_of_a
from tests.support.bare_browser import BareBrowser
from tests.support.factories import pairs, write
from tests.support.model_server import prefers_longer
from tests.support.site import Site

PEOPLE, PAIRS, SECONDS = map(int, os.environ.get("SOAK", "30 400 30").split())
PER_ITEM = 3


class Crowd:
    def __init__(self, link):
        self.link, self.acknowledged, self.over = link, [], threading.Event()

    def _persist(self, step, *arguments):
        """As the page's script does."""
        deadline = time.monotonic() + 90
        while time.monotonic() < deadline:
            with suppress(ConnectionError):
                return step(*arguments)
            time.sleep(0.5)
        raise AssertionError("the server did not come back")

    def work(self, number):
        rng, person = random.Random(number), BareBrowser(self.link)
        # Together they would fill the seats at about the time that the crashes end.
        thinking = SECONDS * PEOPLE / (PAIRS * PER_ITEM)
        time.sleep(rng.uniform(0, thinking))
        self._persist(person.start)
        while pair := pair_on(person.page):
            self.over.wait(rng.uniform(0.5, 1.5) * thinking)
            form, said = person.form(), rng.choice(["first", "second"])
            choice = "a" if said == position_of_a(person.page) else "b"
            answers = {name: said for name in form if name.startswith("q")}
            self._persist(person.send, form | answers | {"comment": str(number)})
            self.acknowledged.append((pair, str(number), choice))


def keep_reading(api, over, read):
    while not over.wait(0.5):
        for path in ("report/?parts=agreement", "export/"):
            with suppress(httpx.TransportError):
                read[api.get(f"studies/study/{path}").status_code] += 1


def kill_child(process, marked):
    children = psutil.Process(process.pid).children()
    next(one for one in children if ("worker" in one.cmdline()) == marked).kill()


@pytest.mark.parametrize("team", [False, True], ids=["sqlite", "postgres-redis-celery"])
def test_no_acknowledged_label_is_lost_or_doubled_and_everything_resumes(tmp_path, provider, team):
    provider.answer = lambda request: (
        time.sleep(SECONDS * 8 / (4 * PAIRS)) or prefers_longer(request)
    )
    with ExitStack() as stack:
        cluster = stack.enter_context(servers.postgres(durable=True)) if team else None
        redis = stack.enter_context(servers.redis()) if team else None
        site = stack.enter_context(Site(tmp_path, cluster))
        site.env["REDIS_URL"] = redis or ""
        site.run("import", "study", write(tmp_path / "pairs.jsonl", pairs(PAIRS)))
        site.run("connect", "local", "--url", provider.url)
        for name in ("one", "two"):
            site.run("judge", "add", "study", name, "--connection", "local", "--model", name)
        crowd = Crowd(site.run("invite", "study", "--per-item", PER_ITEM, "--quota", 0))
        live = {name: site.start(name) for name in ("worker", "beat") if team} | {
            "web": site.serve()
        }
        api, read = site.api(), Counter()
        api.post("studies/study/runs/", json={}).raise_for_status()

        def crash(name):
            """A service manager starts it again."""
            servers.kill(live[name])
            servers.wait_for(lambda: name != "web" or not servers.listening(site.port), "the port")
            live[name] = site.serve() if name == "web" else site.start(name)

        def outage(server):
            with server.down():
                before = len(crowd.acknowledged)
                time.sleep(3)
                if server is redis:
                    servers.wait_for(lambda: len(crowd.acknowledged) > before, "a vote meanwhile")

        faults = [lambda: kill_child(live["web"], False), lambda: crash("web")]
        if team:
            faults = [
                lambda: outage(redis),
                lambda: crash("worker"),
                lambda: outage(cluster),
                *faults,
            ]
        else:
            faults.append(lambda: kill_child(live["web"], True))
        rounds = max(SECONDS // 60, 1)
        with ThreadPoolExecutor(PEOPLE + 1) as pool:
            people = [pool.submit(crowd.work, number) for number in range(PEOPLE)]
            pool.submit(keep_reading, api, crowd.over, read)
            try:
                for fault in faults * rounds:
                    time.sleep(0.5 * SECONDS / len(faults) / rounds)
                    fault()
                during = len(crowd.acknowledged)
            finally:
                crowd.over.set()
            for person in people:
                person.result()
        servers.wait_for(
            lambda: {run["state"] for run in api.get("studies/study/runs/").json()} == {"done"},
            "the runs",
            120 + SECONDS,
        )
        stored = site.labels("study", "--all")
    votes = [row for row in stored if row["rater_kind"] == "human"]
    assert sorted((row["pair"], row["comment"], row["choice"]) for row in votes) == sorted(
        crowd.acknowledged
    )
    filled = Counter(row["pair"] for row in votes if row["purpose"] == "ordinary")
    # Someone whose first page was lost leaves a seat, which is held until its lease ends.
    assert max(filled.values()) == PER_ITEM and filled.total() >= PAIRS * PER_ITEM - PEOPLE
    verdicts = Counter(
        (row["rater"], row["pair"], row["shown_first"])
        for row in stored
        if row["rater_kind"] == "judge"
    )
    assert len(verdicts) == verdicts.total() == 4 * PAIRS
    assert 0 < during < len(votes) and read[200] and not read.keys() - {200, 500, 503}
    print(
        f"{len(votes):,} votes, {during:,} of them amid {len(faults) * rounds} faults; {len(provider.requests):,} calls for {4 * PAIRS:,} verdicts; reads by status {dict(read)}"
    )
