"""Stores a small installation as a release writes it, for `test_released.py`. All of its labels
are simulated.

    RELEASE_NAME=v3 pytest tests/jurybox/released/make.py

`RELEASE_CHECKOUT` names a source tree to run in place of the installed one.
"""

import gzip
import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path

from tests.jurybox.released.contents import STUDIES, count_rows, query_database, read_study
from tests.support.annotators import filled_in, hidden_fields, questions_on
from tests.support.factories import noisy_labels, pairs, write
from tests.support.model_server import completion, prefers_longer, shown
from tests.support.site import browser_client

# By participant id: the items answered, of a quota of 3, and the status in Prolific's export.
WORKERS = {
    "awaiting": (3, "AWAITING REVIEW"),
    "approved": (3, "APPROVED"),
    "returned": (1, "RETURNED"),
    "active": (1, "ACTIVE"),
}


def reply_to_judge_call(request):
    """Three of the calls get no verdict: two are unclear, and one is cut at the token limit."""
    first, _ = shown(request)
    if " 3." in first:
        return completion("Both have their merits.")
    if first.startswith("Left answer 5."):
        return completion('{"reasoning": "The first', finish="length")
    return prefers_longer(request)


def answer_items(link, item_count):
    with browser_client() as client:
        page = client.get(link)
        page = client.post(page.url, data=hidden_fields(page.text) | {"agree": "1"})
        page = client.post(page.url, data=hidden_fields(page.text) | {"start": ""})
        for _ in range(item_count):
            assert questions_on(page.text), page.text
            page = client.post(page.url, data=filled_in(page.text) | {"comment": "Simulated."})


def create_judged_study(site, api, provider):
    rows = pairs(40, tasks=2)
    labels = [row | {"simulated": True} for row in noisy_labels(rows, people=2)]
    files = [write(site.folder / "p.jsonl", rows), write(site.folder / "l.csv", labels)]
    site.run("import", "judged", *files)
    provider.answer = reply_to_judge_call
    site.run("connect", "local", "--url", provider.url)
    model = ("--connection", "local", "--model", "scripted")
    site.run(
        "judge",
        "add",
        "judged",
        "j",
        *model,
        "--price-in",
        1,
        "--price-out",
        2,
        "--max-tokens",
        100,
    )
    site.run(
        "judge", "add", "judged", "scorer", *model, "--mode", "score", "--reply-format", "brackets"
    )
    site.run("judge", "run", "judged", "j", "--budget", 5, "--task", "task1")
    provider.answer = lambda request: completion("Rating: [[7]]")
    site.run("judge", "run", "judged", "scorer", "--sample", 3)
    provider.answer = lambda request: completion('{"reasoning": "Simulated.", "verdict": "A"}')
    site.run("tune", "judged", "j", "--anyway")
    site.run("adjudicate", "judged", "p0", "a", "--reason", "A simulated ruling.")
    site.run("adjudicate", "judged", "p0", "tie", "--reason", "A simulated correction.")
    site.run("sample", "judged", "--size", 5)
    invitation = {"is_open": True, "consent": "Simulated terms."}
    link = api.put("studies/judged/invitation/", json=invitation).raise_for_status().json()["url"]
    answer_items(link, 2)


def create_crowd_study(site, api):
    site.run("import", "crowd", write(site.folder / "p.jsonl", pairs(8)))
    invitation = {
        "is_open": True,
        "consent": "Simulated terms.",
        "entry": "prolific",
        "completed": "SIMULATED",
        "quota": 3,
        "per_item": 2,
        **dict.fromkeys(("checks", "attention_checks", "repeats"), 0),
    }
    link = api.put("studies/crowd/invitation/", json=invitation).raise_for_status().json()["url"]
    submissions = "Submission id,Participant id,Status\n"
    for worker, (item_count, status) in WORKERS.items():
        query = f"PROLIFIC_PID={worker}&STUDY_ID=first&SESSION_ID=of-{worker}"
        answer_items(f"{link.partition('?')[0]}?{query}", item_count)
        submissions += f"of-{worker},{worker},{status}\n"
    files = {"file": ("submissions.csv", submissions)}
    api.post("studies/crowd/submissions/", files=files).raise_for_status()
    api.post("studies/crowd/submissions/hold-out/").raise_for_status()


def test_store_release(site, provider):
    directory = Path(__file__).with_name(os.environ["RELEASE_NAME"])
    assert not directory.exists(), "the files of a release are never rewritten"
    if checkout := os.environ.get("RELEASE_CHECKOUT"):
        site.env["PYTHONPATH"] = checkout
    site.serve()
    api = site.api()
    create_judged_study(site, api, provider)
    create_crowd_study(site, api)
    site.run("django", "shell", "-c", "Rater.objects.update(simulated=True)")
    expected = {"studies": {slug: read_study(api, slug) for slug in STUDIES}}
    files = {
        f"{slug}.zip": api.get(f"studies/{slug}/export/?what=archive").raise_for_status().content
        for slug in STUDIES
    } | {
        f"{slug}.toml": api.get(f"studies/{slug}/export/?what=setup").raise_for_status().content
        for slug in STUDIES
    }
    files["card.json"] = site.run("judge", "card", "judged", "j").encode() + b"\n"
    site.run(
        "django",
        "shell",
        "-c",
        "ApiToken.objects.all().delete(); SignInLink.objects.all().delete()",
    )
    tables = query_database(site, "SELECT name FROM sqlite_master WHERE type = 'table'")
    expected["row_counts"] = count_rows(
        site, [name for (name,) in tables if not name.startswith(("django_", "auth_", "sqlite_"))]
    )
    site.run("backup", "stored")
    with closing(sqlite3.connect(site.folder / "stored")) as backup:
        backup.execute("VACUUM")  # drops the free pages, which held the token's digest
    files["backup.sqlite3.gz"] = gzip.compress((site.folder / "stored").read_bytes())
    files["expected.json.gz"] = gzip.compress(json.dumps(expected).encode())
    directory.mkdir()
    for name, content in files.items():
        (directory / name).write_bytes(content)
