"""Handles the form on an item's page. Whatever it holds is stored, or the annotator is told."""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from django.http import Http404
from django.utils.translation import gettext as _

from annotation import flow, turns
from annotation.models import Annotator, Turn
from annotation.questions import questions, read_criteria_token
from annotation.visits import Visit
from studies.models import Criterion

Form = Mapping[str, str]
Outcome = Turn.Outcome


class Notice(NamedTuple):
    message: str
    # What the annotator typed and was not stored, shown so that they can copy it.
    unsaved_text: str = ""


class IncompleteFormError(Exception):
    def __init__(self, turn: Turn, message: str) -> None:
        super().__init__(message)
        self.turn = turn


def submit_item_form(visit: Visit, form: Form) -> Notice | None:
    """Raises `IncompleteFormError` if the same item must be shown again."""
    turn, current_criteria = _get_turn(visit, form["turn"])
    if "next" in form:
        turns.leave_feedback(visit, turn)
        return None
    criteria = _get_displayed_criteria(visit, turn, form, current_criteria)
    is_skip = "skip" in form or "flag" in form
    comment, reason = _get_text(form, "comment"), _get_text(form, "reason")
    # Either box may hold text when either button is pressed, and both texts are kept.
    text = "\n\n".join(filter(None, (reason, comment) if is_skip else (comment, reason)))
    answer = turns.Answer(
        questions(criteria, form), text, _get_seconds(form), criteria != current_criteria
    )
    if visit.annotator.ending == Annotator.Ending.DECLINED:
        return Notice(_("That answer was not saved, since you chose not to take part."), text)
    last = turns.revisable(visit) if "revise" in form else None
    is_editable = turn.outcome == Outcome.OPEN or (last is not None and last[0].pk == turn.pk)
    if not is_editable or (is_skip and turn.outcome == Outcome.ANSWERED):
        is_resend = turn.form == answer.form and is_skip == (turn.outcome != Outcome.ANSWERED)
        return None if is_resend else Notice(_describe_conflict(turn), text)
    if is_skip:
        return _skip(visit, turn, answer, "flag" in form)
    if not criteria:
        return Notice(_("That answer was not saved, since its question has been removed."), text)
    if any(question.chosen is None for question in answer.questions):
        raise IncompleteFormError(turn, _("Please answer every question."))
    store_answer = turns.revise_turn if turn.outcome == Outcome.ANSWERED else turns.answer_turn
    store_answer(visit, turn, answer)
    flow.show_again(visit, turn)
    return None


def _get_turn(visit: Visit, turn_id: str) -> tuple[Turn, list[Criterion]]:
    is_valid_id = turn_id.isascii() and turn_id.isdigit() and len(turn_id) < 19
    turn_and_criteria = visit.turn(int(turn_id)) if is_valid_id else None
    if turn_and_criteria is None:
        raise Http404(
            _(
                "That answer was not saved. Its item has been removed, or someone else is now "
                "working in this browser. Reload the page to go on."
            )
        )
    return turn_and_criteria


def _get_displayed_criteria(
    visit: Visit, turn: Turn, form: Form, current_criteria: list[Criterion]
) -> list[Criterion]:
    """The criteria that the page showed, which may have been edited since it was rendered."""
    criterion_ids = read_criteria_token(turn.pk, form.get("criteria", ""))
    if criterion_ids is None or criterion_ids == {criterion.pk for criterion in current_criteria}:
        return current_criteria
    return list(visit.desk.study.criteria.filter(pk__in=criterion_ids))


def _skip(visit: Visit, turn: Turn, answer: turns.Answer, is_flagged: bool) -> Notice | None:
    if not answer.comment:
        raise IncompleteFormError(turn, _("Please say why."))
    turns.skip_turn(visit, turn, answer, is_flagged)
    if answer.by_position and turn.outcome != Outcome.OPEN:
        return Notice(
            _("You skipped that item. Your text is saved, but your choices on it do not count.")
        )
    return None


def _describe_conflict(turn: Turn) -> str:
    if turn.outcome == Outcome.ANSWERED:
        return _(
            "You had already answered that item, perhaps in another tab. "
            "That answer stands, and what you sent just now was not saved."
        )
    return _(
        "You had already skipped that item, perhaps in another tab. "
        "What you sent just now was not saved."
    )


def _get_text(form: Form, name: str) -> str:
    return form.get(name, "").replace("\0", "").replace("\r\n", "\n").strip()


def _get_seconds(form: Form) -> float | None:
    with suppress(KeyError, ValueError):
        if 0 <= (seconds := float(form["seconds"])) < math.inf:
            return seconds
    return None
