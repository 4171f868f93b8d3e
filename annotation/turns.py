"""Answering an item, changing that answer, or passing the item over."""

import time
from dataclasses import dataclass, replace
from urllib.parse import parse_qsl, urlencode

from annotation import seats, votes
from annotation.models import Seat, Turn
from annotation.questions import Question, attention_answer
from annotation.visits import Visit
from studies import bulk
from studies.labels import NewLabel, put_labels, record_labels
from studies.models import Criterion, Label, Side

Kind = Turn.Kind
Outcome = Turn.Outcome
Purpose = Label.Purpose
_IN_TRAINING = (Kind.PRACTICE, Kind.QUALIFICATION)


@dataclass(frozen=True)
class Answer:
    # Each with its chosen option.
    questions: list[Question]
    comment: str = ""
    # How long the browser says that the page was in view.
    seconds: float | None = None
    # The page showed other criteria than the item is asked now.
    is_outdated: bool = False

    @property
    def by_position(self) -> dict[Criterion, int]:
        return {one.criterion: one.chosen.code for one in self.questions if one.chosen}

    @property
    def form(self) -> str:
        fields = {one.field: one.chosen.value for one in self.questions if one.chosen}
        return urlencode(fields | {"comment": self.comment})


def known_answers(visit: Visit, turn: Turn, criteria: list[Criterion]) -> dict[int, int]:
    """By criterion and by position."""
    if turn.kind == Kind.ATTENTION:
        return {one.pk: attention_answer(one, turn.shown_first) for one in criteria}
    gold = visit.desk.gold_answers.get(turn.item_id, {}) if turn.kind != Kind.ORDINARY else {}
    return {
        criterion.pk: Side(turn.shown_first).translate(gold[criterion.pk].choice)
        for criterion in criteria
        if criterion.pk in gold
    }


def answer_turn(visit: Visit, turn: Turn, answer: Answer) -> None:
    """Answer an open turn, or one that was skipped. Sending the same turn again changes nothing."""
    if turn.outcome == Outcome.ANSWERED:
        return
    elapsed = max(time.time() - turn.started, 0)
    turn.seconds = round(elapsed if answer.seconds is None else min(answer.seconds, elapsed), 1)
    if turn.kind in Turn.VOTES:
        visit.annotator.answered += 1
    # Skipping a check has already counted as a step.
    if turn.kind in Turn.VOTES or (turn.outcome == Outcome.OPEN and turn.kind not in _IN_TRAINING):
        visit.annotator.step += 1
    if turn.outcome == Outcome.OPEN and turn.browser != visit.browser and not answer.comment:
        # This browser was not shown the comment of the superseded vote, so it has not removed it.
        answer = replace(answer, comment=dict(parse_qsl(turn.form)).get("comment", ""))
    turn.reason = ""
    revise_turn(visit, turn, answer)


def revisable(visit: Visit) -> tuple[Turn, list[Criterion]] | None:
    """Their last answer or skip. Someone who merely knows their worker id has another browser."""
    found = visit.turn(visit.annotator.previous) if visit.annotator.previous else None
    return found if found and found[0].browser == visit.browser and not visit.excluded else None


def revise_turn(visit: Visit, turn: Turn, answer: Answer) -> None:
    """Store `answer`, in place of the turn's earlier answer if it has one."""
    labels = _labels(turn, answer)
    if turn.kind in Turn.VOTES:
        votes.store_vote(visit, turn, labels, answer.is_outdated)
    elif turn.kind != Kind.ATTENTION:
        store_labels = put_labels if turn.outcome == Outcome.ANSWERED else record_labels
        store_labels(visit.annotator.invitation_id, labels)
    _close(visit, turn, Outcome.ANSWERED, answer.form, answer.questions)


def skip_turn(visit: Visit, turn: Turn, answer: Answer, flagged: bool) -> None:
    """The item goes to someone else. `answer` gives no label: its comment is the reason, and its
    choices are kept for an undo. Skipping a turn again replaces the reason."""
    if turn.outcome == Outcome.ANSWERED or turn.kind in _IN_TRAINING:
        return
    if turn.kind == Kind.ORDINARY:
        seats.release(
            Seat.objects.filter(annotator=visit.annotator, item=turn.item_id, state=seats.HELD)
        )
    elif turn.outcome == Outcome.OPEN and turn.kind != Kind.SAMPLE:
        visit.annotator.step += 1
    turn.reason = answer.comment
    # Passing over an attention check fails it. Passing over a check item is no wrong answer.
    scored = answer.questions if turn.kind == Kind.ATTENTION else []
    unanswered = [replace(question, chosen=None) for question in scored]
    _close(visit, turn, Outcome.FLAGGED if flagged else Outcome.SKIPPED, answer.form, unanswered)


def leave_feedback(visit: Visit, turn: Turn) -> None:
    if turn.outcome != Outcome.OPEN and visit.annotator.current == turn.pk:
        visit.annotator.current = 0


def _labels(turn: Turn, answer: Answer) -> list[NewLabel]:
    purpose = Purpose.REPEAT if turn.kind == Kind.REPEAT else Purpose.ORDINARY
    side, repeat = Side(turn.shown_first), int(turn.kind == Kind.REPEAT)
    return [
        NewLabel(
            turn.item_id,
            criterion.pk,
            turn.annotator_id,
            int(side.translate(choice)),
            side.value,
            repeat,
            purpose.value,
            seconds=turn.seconds,
            comment=answer.comment,
        )
        for criterion, choice in answer.by_position.items()
    ]


def _close(visit: Visit, turn: Turn, outcome: Outcome, form: str, scored: list[Question]) -> None:
    known = known_answers(visit, turn, [question.criterion for question in scored])
    matched = sum(
        known.get(question.criterion.pk) == question.chosen.code
        for question in scored
        if question.chosen
    )
    turn.outcome, turn.form = outcome, form
    bulk.run_often(
        """UPDATE annotation_turn SET outcome = %s, finished = coalesce(finished, %s), seconds = %s,
            form = %s, browser = %s, reason = %s, known = %s, matched = %s WHERE id = %s""",
        [
            outcome.value,
            time.time(),
            turn.seconds,
            turn.form,
            visit.browser,
            turn.reason,
            len(known),
            matched,
            turn.pk,
        ],
    )
    if turn.kind not in _IN_TRAINING:
        visit.annotator.previous, visit.annotator.last_browser = turn.pk, visit.browser
    # A practice item stays on screen, to show its feedback.
    if visit.annotator.current == turn.pk and turn.kind != Kind.PRACTICE:
        visit.annotator.current = 0
