"""The whole job on PostgreSQL, Redis and Celery, started by the compose file's own commands."""

import json
import os
import subprocess

import pytest
from playwright.sync_api import expect
from sklearn.metrics import cohen_kappa_score

from tests.support.annotators import pair_on, position_of_a
from tests.support.factories import pairs, write
from tests.support.programs import need
from tests.support.servers import wait_for
from tests.support.site import ROOT

SECRETS = {"POSTGRES_PASSWORD": "one-for-the-test", "JURYBOX_SECRET_KEY": "another-for-the-test"}


def compose(**env):
    file = ROOT / "docker-compose.yml"
    command = [
        need("docker-compose"),
        "--env-file",
        os.devnull,
        "-f",
        file,
        "config",
        "--format",
        "json",
    ]
    return subprocess.run(
        command, env={"PATH": os.environ["PATH"], **env}, capture_output=True, text=True
    )


def test_the_compose_file_is_valid_and_every_service_has_a_health_check():
    services = json.loads(compose(**SECRETS).stdout)["services"]
    assert services.keys() == {"web", "worker", "beat", "postgres", "redis"}
    assert all(service["healthcheck"]["test"] for service in services.values())


@pytest.mark.parametrize("secret", SECRETS)
def test_the_compose_file_has_no_secret_of_its_own(secret):
    done = compose(**SECRETS | {secret: ""})
    assert done.returncode != 0 and f"Set {secret}" in done.stderr


def start_services(site, redis_url):
    services = json.loads(compose(**SECRETS, JURYBOX_URL=site.url).stdout)["services"]
    # Only the addresses differ from what the containers get.
    here = {
        "DATABASE_URL": site.env["DATABASE_URL"],
        "REDIS_URL": redis_url,
        "JURYBOX_PORT": str(site.port),
    }
    site.env |= services["web"]["environment"] | here
    for name in ("web", "worker", "beat"):
        check = services[name]["healthcheck"]["test"][1:]

        def healthy(check=check):
            return subprocess.run(check, env=site.env, capture_output=True).returncode == 0

        assert not healthy()
        program, *arguments = services[name]["command"]
        site.start(*arguments, program=program)
        wait_for(healthy, name)


@pytest.mark.postgres
def test_from_pairs_to_kappa_to_the_api(site, redis_url, provider, page):
    start_services(site, redis_url)
    site.run("import", "study", write(site.folder / "pairs.jsonl", pairs(12)))
    # The judge prefers the longer response, which is a in even pairs. This person mostly agrees.
    judge = {f"p{n}": "ab"[n % 2] for n in range(12)}
    person = judge | {"p0": "b", "p3": "tie", "p5": "a"}

    page.goto(site.run("invite", "study", "--per-item", 1))
    page.get_by_label("Your name or email address").fill("annotator-1")
    page.get_by_role("button", name="Start").click()
    for number in range(1, 13):
        page.get_by_role("heading", name=f"Item {number} of").wait_for()
        page.wait_for_selector(".question.current")
        shown = page.content()
        keys = {"a": "1", "b": "3"} if position_of_a(shown) == "first" else {"a": "3", "b": "1"}
        page.keyboard.press(keys.get(person[pair_on(shown)], "2"))
        page.keyboard.press("Enter")
    expect(page.get_by_text("All your answers are saved")).to_be_visible()

    site.run("connect", "local", "--protocol", "openai", "--url", provider.url)
    page.goto(site.printed_link())
    page.get_by_role("link", name="Set up a judge").click()
    page.get_by_role("link", name="Add a judge").click()
    page.get_by_label("Name").fill("bot")
    page.get_by_label("Model").fill("some-model")
    page.get_by_role("button", name="Save").click()
    page.get_by_role("button", name="Start", exact=True).click()
    page.get_by_role("link", name="See how it agrees").click()
    page.get_by_role("link", name="Agreement", exact=True).click()

    mirror = {"a": "b", "b": "a", "tie": "tie"}
    kappa = cohen_kappa_score(
        *([*said.values(), *map(mirror.get, said.values())] for said in (judge, person))
    )
    cell = page.locator(".heatmap a").first
    expect(cell.locator("strong")).to_have_text(f"{kappa:.2f}")
    cell.click()
    page.get_by_role("link", name="Read the disagreements").click()
    expect(page.locator("article")).to_have_count(3)
    expect(page.locator(".remark").first).to_have_text("The longer one says more.")

    labels = site.api().get("studies/study/labels/").json()["results"]
    assert len(labels) == 36
    for kind, said in (("human", person), ("judge", judge)):
        assert {(row["pair"], row["choice"]) for row in labels if row["rater_kind"] == kind} == set(
            said.items()
        )
