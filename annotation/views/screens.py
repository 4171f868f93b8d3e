"""Drawing the annotator's screens, for real visits and for the researcher's preview."""

from collections.abc import Mapping
from typing import Any

import orjson
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.utils.translation import get_language

from annotation import platforms
from annotation.desk import Desk
from annotation.flow import Stage
from annotation.models import Turn
from annotation.questions import Question, attention_text, create_criteria_token, questions
from studies import bulk
from studies.models import Item, Side

# Only what an annotator may see is read, so no template can give away a model or an id.
_TEXTS = """SELECT item.task_id, p.text, p.history, p.preference, p."references",
        a.text, a.history, b.text, b.history
    FROM studies_item item
    JOIN studies_prompt p ON p.id = item.prompt_id
    JOIN studies_response a ON a.id = item.a_id
    LEFT JOIN studies_response b ON b.id = item.b_id
    WHERE item.id = %s"""


def turn_context(desk: Desk, turn: Turn, form: Mapping[str, Any]) -> dict[str, Any]:
    ((task, text, history, preference, references, *sides),) = bulk.run_often(
        _TEXTS, [turn.item_id]
    )
    prompt = {
        "text": text,
        "history": orjson.loads(history),
        "preference": preference,
        "references": orjson.loads(references),
    }
    responses = [
        {"text": text, "history": orjson.loads(history)}
        for text, history in (sides[:2], sides[2:])
        if text is not None
    ]
    criteria = desk.criteria_for(task, len(responses) == 2)
    if turn.kind == Turn.Kind.ATTENTION:
        said = {"text": attention_text(len(responses) == 2, turn.shown_first)}
        prompt, responses = said, [said] * len(responses)
    asked = questions(criteria, form)
    shows_feedback = turn.kind == Turn.Kind.PRACTICE and turn.outcome == Turn.Outcome.ANSWERED
    return {
        "turn": turn.pk,
        "prompt": prompt,
        "responses": responses[::-1] if turn.shown_first == Side.B else responses,
        "questions": asked,
        "criteria": criteria,
        "criteria_token": create_criteria_token(turn.pk, criteria),
        "comment": form.get("comment", ""),
        "reason": form.get("reason", ""),
        "is_skipping": "skip" in form or "flag" in form,
        "practice": turn.kind == Turn.Kind.PRACTICE,
        "qualification": turn.kind == Turn.Kind.QUALIFICATION,
        "feedback": [_feedback(desk, turn, one) for one in asked] if shows_feedback else None,
    }


def _feedback(desk: Desk, turn: Turn, question: Question) -> dict[str, Any]:
    known = desk.known.get(turn.item_id, {}).get(question.criterion.pk)
    code = known and Side(turn.shown_first).translate(known.choice)
    expected = next((option for option in question.options if option.code == code), None)
    return {"question": question, "expected": expected, "explanation": known and known.explanation}


def turn_page(
    request: HttpRequest, desk: Desk, context: dict[str, Any], status: int = 200
) -> HttpResponse:
    controls = _controls(desk, context, request.path)
    context = {"study": desk.study, "controls": controls, **context}
    return render(request, "annotation/item.html", context, status=status)


def _controls(desk: Desk, context: dict[str, Any], path: str) -> str:
    """Their template gets only what is named here, so that a blank one can serve everyone."""
    form = {name: bool(context.get(name)) for name in ("practice", "qualification", "may_undo")}
    form["paired"] = len(context["responses"]) == 2
    own = {
        name: context.get(name)
        for name in ("comment", "reason", "is_skipping", "feedback", "revising")
    }
    asked = context["questions"]

    def draw() -> str:
        shared = {"study": desk.study, "criteria": context["criteria"], "questions": asked}
        return render_to_string("annotation/_controls.html", shared | form | own | {"path": path})

    if any(own.values()) or any(question.chosen for question in asked):
        return draw()
    key = (get_language(), *form.values(), tuple(one.criterion.pk for one in asked))
    return desk.blank_controls.get(key) or desk.blank_controls.setdefault(key, draw())


def stage_page(
    request: HttpRequest, desk: Desk, stage: Stage, status: int = 200, **context: Any
) -> HttpResponse:
    invitation = desk.invitation
    ways = {
        Stage.FINISHED: invitation.completed,
        Stage.SCREENED_OUT: invitation.screened_out,
        Stage.NO_WORK: invitation.no_work,
    }
    defaults = {
        "study": desk.study,
        "stage": stage.value,
        "criteria": desk.criteria,
        "consent": invitation.consent,
        "consent_version": invitation.consent_version,
        "platform": invitation.get_entry_display() if invitation.on_platform else "",
        "way_back": platforms.way_back(invitation, ways.get(stage, "")),
        "has_practice": bool(desk.with_purpose(Item.Purpose.PRACTICE)),
        "qualifying": invitation.qualifying,
        "has_completion_code": bool(invitation.completed),
    }
    context = defaults | context
    if context.get("on_sample"):
        context |= dict.fromkeys(("platform", "way_back", "has_practice", "qualifying"))
    name = stage.value if stage in (Stage.CONSENT, Stage.INSTRUCTIONS) else "ending"
    return render(request, f"annotation/{name}.html", context, status=status)
