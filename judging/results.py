"""Storing what calls bring back, exactly once, and reading it again later."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from django.db import transaction
from django.db.models import F

from judging import breaker, budgets, derived, generation, judges, thinking_costs
from judging.calls import Claimed, storable
from judging.cases import Subject, load_cases
from judging.connections import lock_connections
from judging.failures import FailedCall, record_failures
from judging.models import Budget, Call, Judge, Run, Score
from judging.prompts import Case
from judging.protocols import stored_reply
from judging.protocols.base import Failure, Remedy, Reply
from judging.replies import get_unusable_cause, without_thinking
from judging.replies.base import Reading
from judging.runs import reconvene_panels
from judging.transport import Result
from studies import bulk
from studies.errors import Refusal
from studies.labels import NewLabel, put_labels, record_labels
from studies.locks import lock_study
from studies.models import Choice, Prompt, Side

FIRST_WAIT_SECONDS = 0.5
PENDING, LEASED, ANSWERED, FAILED = Call.State.values
Read = tuple[Subject, Case, list[Reading]]
_USAGE_COLUMNS = ("error", "tokens_in", "tokens_out", "cost")
_ANSWER_COLUMNS = ("state", "due", "reply", "invalid", "invalid_cause", *_USAGE_COLUMNS)
_FOLLOW_UP_COLUMNS = ("state", "due", "first_reply", *_USAGE_COLUMNS)


class _StoredCall(NamedTuple):
    token: int
    first_reply: str
    cost: float
    # Its invalid reply, if it is being asked again.
    reply: str


def _unanswered(ids: list[int]) -> dict[int, _StoredCall]:
    """Those calls that still lack an answer. Nobody else changes them while the connection is
    locked."""
    calls = Call.objects.filter(bulk.among("id", ids)).exclude(state=ANSWERED)
    rows = bulk.fetch(calls.values_list("id", *_StoredCall._fields))
    return {row[0]: _StoredCall._make(row[1:]) for row in rows}


@dataclass
class _Batch:
    """The rows to write for the replies that have come back together."""

    judge: Judge
    answers: list[tuple] = field(default_factory=list)
    follow_ups: list[tuple] = field(default_factory=list)
    new_readings: list[Read] = field(default_factory=list)
    replacing_readings: list[Read] = field(default_factory=list)
    responses: list[tuple[Prompt, str]] = field(default_factory=list)

    def add_reply(
        self, call: Claimed, stored: _StoredCall, reply: Reply, body: str, cost: float
    ) -> None:
        usage = ("", reply.tokens_in, reply.tokens_out, stored.cost + cost, call.id)
        if self.judge.mode == Judge.Mode.GENERATE:
            text = without_thinking(reply) or ""
            text = text if text == reply.text else text.lstrip()
            self.responses.append((call.case.prompt, storable(text)))
            self.answers.append((ANSWERED, time.time(), body, False, "", *usage))
            return
        readings = _readings(call.case, call.first_reply, reply)
        needs_follow_up = self.judge.ask_again and not call.first_reply and reply.text.strip()
        if needs_follow_up and _get_cause(readings):
            self.follow_ups.append((PENDING, 0.0, body, *usage))
            return
        if stored.reply:
            earlier = _readings(call.case, call.first_reply, stored_reply(stored.reply))
            both = zip(earlier, readings, strict=True)
            if any(old.value is not None and new.value is None for old, new in both):
                body, readings = stored.reply, earlier  # Asking again must not lose a verdict.
        cause = _get_cause(readings)
        self.answers.append((ANSWERED, time.time(), body, bool(cause), cause, *usage))
        target = self.replacing_readings if stored.reply else self.new_readings
        target.append((call.subject, call.case, readings))

    def store(self) -> None:
        for columns, rows in (
            (_ANSWER_COLUMNS, self.answers),
            (_FOLLOW_UP_COLUMNS, self.follow_ups),
        ):
            if rows:
                bulk.update(Call, columns, rows)
        _store(self.judge, self.new_readings, again=False)
        _store(self.judge, self.replacing_readings, again=True)
        if self.responses:
            generation.store_responses(self.judge, self.responses)


@transaction.atomic
def record_results(run: Run, token: int, results: Sequence[tuple[Claimed, Result]]) -> None:
    """The first answer to a call wins, even from a worker whose lease has lapsed."""
    judge = run.judge
    for connection in lock_connections([judge]):
        thinking_costs.record_output_peak(
            connection, [(call.question, result.outcome) for call, result in results]
        )
    waiting = _unanswered([call.id for call, _ in results])
    batch, failed_calls, total_cost = _Batch(judge), [], 0.0
    for call, result in results:
        outcome, stored = result.outcome, waiting.get(call.id)
        cost = budgets.cost_of(judge, call.most_it_costs, outcome)
        total_cost += cost
        if stored is None or stored.first_reply != call.first_reply:
            continue
        cause = None
        if isinstance(outcome, Reply) and judge.mode == Judge.Mode.GENERATE:
            cause = get_unusable_cause(outcome)
        if cause:
            outcome = Failure(f"Response not kept ({cause.label}).", Remedy.GIVE_UP)
        if isinstance(outcome, Reply):
            batch.add_reply(call, stored, outcome, storable(result.body), cost)
        elif stored.token == token:
            failed_calls.append(FailedCall(call, outcome, cost, str(cause or "")))
    batch.store()
    if failed_calls:
        record_failures(run, failed_calls, FIRST_WAIT_SECONDS)
    breaker_state = breaker.CLOSED if batch.answers or batch.follow_ups else {}
    changes = {"spent": F("spent") + total_cost, **breaker_state}
    budgets.commit(run, total_cost - sum(call.most_it_costs for call, _ in results))
    if not run.get_current_launch().update(**changes):
        # It was launched again, perhaps with another budget, while these calls were in flight.
        Run.objects.filter(pk=run.pk).update(**changes)
        new_budget = Budget.objects.filter(runs=run.pk).exclude(pk=run.budget_id or 0)
        new_budget.update(committed=F("committed") + total_cost)


def _get_cause(readings: Sequence[Reading]) -> str:
    """Return why the first invalid one of `readings` is invalid, or an empty string."""
    return next((str(reading.cause) for reading in readings if reading.value is None), "")


def _readings(case: Case, first_reply: str, reply: Reply) -> list[Reading]:
    """Asking again only fills in what the first reply left unclear."""
    readings = case.read(reply)
    if not first_reply:
        return readings
    both = zip(case.read(stored_reply(first_reply)), readings, strict=True)
    return [
        Reading(second.value, first.reasoning, second.cause) if first.value is None else first
        for first, second in both
    ]


def _store(judge: Judge, read: list[Read], again: bool) -> None:
    if not read:
        return
    # A criterion without labels may have been reworded, and so replaced, since it was asked.
    current = set(judge.study.criteria.values_list("id", flat=True))
    answers = [
        (subject, criterion.pk, reading.value, storable(reading.reasoning))
        for subject, case, readings in read
        for criterion, reading in zip(case.brief.criteria, readings, strict=True)
        if criterion.pk in current
    ]
    if judge.mode == Judge.Mode.SCORE:
        scores = [
            Score(
                judge=judge,
                response_id=subject.response_id or 0,
                criterion_id=pk,
                repeat=subject.repeat,
                value=value,
                reasoning=why,
            )
            for subject, pk, value, why in answers
        ]
        key = ["response", "judge", "criterion", "repeat"]
        Score.objects.bulk_create(
            scores, update_conflicts=True, update_fields=["value", "reasoning"], unique_fields=key
        )
        derived.compare_scores(judge, {score.response_id for score in scores})
        return
    labels = [
        NewLabel(
            subject.item_id or 0,
            pk,
            0,
            Choice.INVALID if value is None else Side(subject.shown_first).translate(int(value)),
            subject.shown_first,
            subject.repeat,
            comment=why,
        )
        for subject, pk, value, why in answers
    ]
    (put_labels if again else record_labels)(judge.study_id, derived.signed(judge, labels))


@transaction.atomic
def read_again(judge: Judge, reply_format: str = "") -> tuple[int, int]:
    """Read the stored replies afresh, perhaps in another format. Returns how many had no clear
    verdict before, and how many have none now."""
    lock_study(judge.study_id)
    lock_connections([judge])
    if judge.mode not in (Judge.Mode.PAIRWISE, Judge.Mode.SCORE, Judge.Mode.GRADE):
        raise Refusal(f"{judge.title!r} has no replies with verdicts in them.")
    if judge.runs.filter(state=Run.State.RUNNING).exists():
        raise Refusal("Pause its run first.")
    judge.read_as = reply_format or judge.read_as
    judges.check(judge)
    judge.save(update_fields=["read_as"])
    answered = Call.objects.filter(judge=judge, state=ANSWERED)
    before, ids = answered.filter(invalid=True).count(), list(answered.values_list("id", flat=True))
    for at in range(0, len(ids), 500):
        calls = Call.objects.filter(bulk.among("id", ids[at : at + 500]))
        rows = bulk.fetch(calls.values_list("id", "first_reply", "reply", *Subject._fields))
        subjects = [Subject._make(row[3:]) for row in rows]
        cases = load_cases(judge, subjects)
        read = [
            (subject, case, _readings(case, row[1], stored_reply(row[2])))
            for row, subject, case in zip(rows, subjects, cases, strict=True)
        ]
        _store(judge, read, again=True)
        causes = [_get_cause(readings) for _, _, readings in read]
        bulk.update(
            Call,
            ["invalid", "invalid_cause"],
            [(bool(cause), cause, row[0]) for row, cause in zip(rows, causes, strict=True)],
        )
    reconvene_panels(judge)
    return before, answered.filter(invalid=True).count()
