"""A judge card: exactly how a judge is asked, with the evidence for and against it."""

from collections.abc import Iterator
from typing import Any

import orjson
from django.db import transaction
from django.utils.text import slugify
from rest_framework import serializers as s

from analysis import wording as figures
from analysis.estimates import Row
from analysis.findings import SECTIONS
from analysis.report import build_report
from analysis.stats.verdict import Verdict
from improving import drift, wording
from improving.changes import BETTER
from judging import schemas
from judging.models import Judge, Run
from judging.planning import Scope
from judging.prompts import Brief, Case
from studies import editing
from studies.errors import Refusal
from studies.exporting.run import Export
from studies.models import Prompt, Response, Study
from studies.plurals import format_count
from studies.schemas import CriterionValues, checked

FORMAT, VERSION, MAX_BYTES = "jurybox judge card", 1, 2 * 2**20
_GOOD = (Verdict.CAN_REPLACE, Verdict.STANDS_IN, Verdict.USABLE)
_WORDING = ("question", "guideline", "ties", "both_bad", "categories")


def _requests(judge: Judge) -> Iterator[Row]:
    """As they are sent, with a word in capitals standing for each text."""
    texts = ["FIRST", "SECOND"] if judge.mode == Judge.Mode.PAIRWISE else ["RESPONSE"]
    criteria = Scope().criteria(judge)
    for asked in [criteria] * bool(criteria) if judge.together else [[one] for one in criteria]:
        question = Case(
            Brief(judge, asked), Prompt(text="PROMPT"), [Response(text=one) for one in texts]
        ).question()
        yield {
            "criteria": [one.name for one in asked],
            "prompt": question.messages[0]["content"],
            "reply_schema": question.schema,
        }


def evidence(judge: Judge) -> Row:
    biases = [
        finding
        for finding in SECTIONS["biases"]
        if {"judge", "flag"} <= {one.key for one in finding.columns}
    ]
    report = build_report(
        judge.study, parts=["agreement", *(one.key for one in biases)], candidate=judge.title
    )
    own = {
        key: [row for row in report[key] if row["judge"] == judge.title]
        for key in ("agreement", *(one.key for one in biases))
    }
    rows = [row for row in figures.distinct(own["agreement"]) if row["n"] and row["criterion"]]
    several_tasks = len({row["task"] for row in rows}) > 1
    said: dict[bool, list[str]] = {True: [], False: []}
    for row in rows:
        # A task speaks only where it is decided against the judge.
        if not (several_tasks and row["task"]) or row["verdict"] == Verdict.NOT_USABLE:
            place = row["criterion"] + f" in {row['task']}" * bool(several_tasks and row["task"])
            said[row["verdict"] in _GOOD].append(
                f"On {place}: {row['verdict'].lower()}, at kappa "
                f"{figures.with_interval(row['cohen_kappa'])} "
                f"over {format_count(row['n'], 'item')}. {row['verdict_reason']}"
            )
    said[False] += ["It has not been compared with any person's labels."] * (not rows)
    said[False] += dict.fromkeys(
        f"{one.title}: {row['flag']}." for one in biases for row in own[one.key] if row["flag"]
    )
    if unclear := judge.calls.filter(invalid=True).count():
        said[False].append(
            f"Replies with no clear verdict: {unclear:,} of {judge.calls.count():,}."
        )
    for tuning in judge.study.tunings.filter(judge=judge.name, winner=judge.version, state="done"):
        if judge.version not in tuning.deleted:
            said[(tuning.result or {})["outcome"] == BETTER].append(wording.outcome(tuning))
    for run in [run for run in drift.rechecks(judge) if run.state == Run.State.DONE][:1]:
        for row in drift.drift(run):
            said[row["drifted"] is False].append(wording.drift(row))
    simulated = any(row["simulated"] for row in rows)
    said[False] += ["Some of the labels behind this evidence are simulated."] * simulated
    return {"study": judge.study.name, "for": said[True], "against": said[False], **own}


def card(judge: Judge) -> Row:
    if judge.connection is None or judge.rater_id is None:
        raise Refusal(f"{judge.title!r} has no card. Only a model that judges has one.")
    values = dict(schemas.JudgeValues(judge).data) | {"fixed_instructions": judge.instructions}
    del values["connection"]
    criteria = [{**CriterionValues(one).data, "tasks": []} for one in Scope().criteria(judge)]
    return {
        "format": FORMAT,
        "version": VERSION,
        "title": judge.title,
        "protocol": judge.connection.protocol,
        "evidence": evidence(judge),
        "requests": list(_requests(judge)),
        "criteria": criteria,
        "judge": values,
    }


def card_file(judge: Judge) -> Export:
    written = orjson.dumps(card(judge), option=orjson.OPT_INDENT_2) + b"\n"
    name = f"{slugify(judge.name) or 'judge'}-{judge.version}.card.json"
    return Export(name, "application/json", iter([written]))


class _Card(s.Serializer):
    judge = schemas.JudgeValues()
    criteria = CriterionValues(many=True)


def read_card(written: bytes) -> Any:
    if len(written) > MAX_BYTES:
        raise Refusal(f"A judge card has at most {MAX_BYTES >> 20} MB.")
    try:
        return orjson.loads(written.decode("utf-8-sig"))
    except ValueError as error:
        raise Refusal(f"A judge card is JSON in UTF-8, and this is not: {error}.") from None


@transaction.atomic
def import_card(
    study: Study, given: Any, connection: str, name: str = ""
) -> tuple[Judge, list[str]]:
    """The judge, and how this study will ask it differently. Its evidence stays behind."""
    if not isinstance(given, dict) or given.get("format") != FORMAT:
        raise Refusal("This is not a judge card.")
    if given.get("version") != VERSION:
        raise Refusal("This card is from a newer Jurybox. Upgrade to read it.")
    values, notes = checked(_Card(), given), []
    advice = dict(values["judge"].get("advice", {}))
    for one in values["criteria"]:
        own = editing.current_version(study, one["name"])
        if own is None:
            editing.require_no_repeated_work(study, one)
            editing.save_criterion(study, None, {key: one[key] for key in one if key != "tasks"})
            notes.append(f"Added the criterion {one['name']!r}.")
        elif own.kind != one.get("kind", own.kind):
            raise Refusal(
                f"This study's criterion {own.name!r} is of another kind than the card's."
            )
        elif any(getattr(own, key) != one.get(key, getattr(own, key)) for key in _WORDING):
            notes.append(
                f"It will be asked {own.name!r} in this study's wording, which differs from the "
                "card's."
            )
        if own and one["name"] in advice:
            advice[own.name] = advice.pop(one["name"])
    chosen = {"connection": connection, "name": name or values["judge"]["name"], "advice": advice}
    (judge,) = schemas.save_judges(study, dict(values["judge"]) | chosen)
    return judge, notes
