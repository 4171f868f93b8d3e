"""What must hold of every page and read operation."""

import re
from html.parser import HTMLParser

from django.core.cache import cache
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from annotation.invitations import invite
from annotation.joining import join
from annotation.models import Turn
from improving import rulings
from judging.judges import JudgeSpec, add_judge
from judging.models import Call
from studies import audit
from studies.accounts import make_token
from studies.models import Comment
from tests.jurybox.test_access import build_path, requests
from tests.support.annotators import Person, answer_one
from tests.support.factories import load, noisy_labels, pairs
from tests.support.full_study import full_study

HOSTILE = "\"'><hostile onload=x>{{ 7 }}</textarea></pre></title></svg>"


def everything(owner, ids, judge="bot"):
    """The status, the headers and the body of each, and the queries that it took."""
    client = Client(headers={"Authorization": f"Bearer {make_token(owner)[1]}"})
    client.force_login(owner)
    for route, method in requests():
        if method == "get":
            path = build_path(route, ids).replace("judges.csv", "judges.svg")
            cache.clear()
            with CaptureQueriesContext(connection) as queries:
                response = client.get(
                    path, {"judge": judge} if re.search("cell|disagree", path) else {}
                )
                body = response.getvalue()
            yield route, response, body, len(queries)


def test_no_query_count_grows_with_the_data(owner):
    study, ids = full_study(owner)

    def grow(count, tasks, people):
        rows = [
            row | {"pair": f"{count}-{row['pair']}", "prompt": f"{count} {row['prompt']}"}
            for row in pairs(count, tasks=tasks)
        ]
        load(study, {"p.jsonl": rows, "l.jsonl": noisy_labels(rows, people=people)})
        for _ in range(people):
            answer_one(join(study.invitation))
        return {route: queries for route, _, _, queries in everything(owner, ids)}

    small, large = grow(60, 2, 3), grow(300, 12, 14)
    assert {
        route: (small[route], large[route]) for route in small if large[route] > small[route]
    } == {}


class Tags(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.names = set()
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.names |= {tag, *(name for name, _ in attributes)}


def test_hostile_text_stays_text_on_every_page(owner):
    study, ids = full_study(owner)
    texts = ("pair", "task", "prompt", "a", "b", "a_model", "b_model")
    rows = [
        row
        | {key: HOSTILE + row[key] for key in texts}
        | dict.fromkeys(("preference", "reference", HOSTILE), HOSTILE)
        for row in pairs(40)
    ]
    labels = [
        row | {"rater": HOSTILE + row["rater"], "comment": HOSTILE}
        for row in noisy_labels(rows, criteria=[HOSTILE, "overall"])
    ]
    load(study, {"p.jsonl": rows, "l.jsonl": labels})
    study.name = study.instructions = HOSTILE
    study.save()
    study.criteria.update(question=HOSTILE, guideline=HOSTILE)
    study.language_models.update(family=HOSTILE, scores={HOSTILE: 1})
    old = study.judges.get()
    for advice in ({}, {HOSTILE: HOSTILE}):
        judge = add_judge(study, HOSTILE, JudgeSpec(old.connection, HOSTILE, advice=advice))
    Call.objects.update(judge=judge, state=Call.State.FAILED, error=HOSTILE)
    old.runs.update(judge=judge, message=HOSTILE)
    study.tunings.update(judge=HOSTILE, message=HOSTILE, annotators=HOSTILE)
    Turn.objects.update(outcome=Turn.Outcome.FLAGGED, reason=HOSTILE)
    rulings.rule(study, "expert", rows[0]["pair"], "overall", "a", HOSTILE)
    audit.record(study, "excluded an annotator", HOSTILE)
    owner.tokens.update(name=HOSTILE)
    ids |= {"data": Comment.objects.last().label.item_id, "judges": judge.pk}

    pages = {}
    for route, response, body, _ in everything(owner, ids, HOSTILE + "bot"):
        assert response.status_code < 500 and "hostile" not in str(response.headers).replace(
            "hostile-onload", ""
        )
        if re.search("html|svg", response.get("Content-Type", "")):
            pages[route] = body.decode()
    person = Person(invite(study, consent=HOSTILE), start=False)
    pages["consent"] = person.page
    pages["instructions"] = person.send({"agree": "1"}).text
    pages["item"] = person.send({"start": ""}).text
    assert [
        route for route, page in pages.items() if Tags(page).names & {"hostile", "onload"}
    ] == []
    assert sum("&lt;hostile" in page for page in pages.values()) > 35
