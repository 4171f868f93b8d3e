"""How a run stands."""

import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from django.db.models import Count, Q, Sum
from django.utils.text import get_text_list

from judging.failures import get_error_pattern
from judging.invalid_causes import InvalidCount, count_invalid_causes
from judging.models import Call, Run
from studies.plurals import format_count

PENDING, LEASED, ANSWERED, FAILED = Call.State.values
# Half the last decimal that is shown.
_COST_TOLERANCE = 0.00005


@dataclass(frozen=True)
class Cause:
    message: str
    calls: int


@dataclass(frozen=True)
class RunProgress:
    id: int
    judge: str
    state: str
    follows: bool
    # All the calls that it planned, including any that were then cancelled.
    total: int
    answered: int
    invalid: int
    failed: int
    # None without prices. A call whose usage is unknown counts at the most that it can have cost.
    spent: float | None
    budget: float | None
    seconds_left: float | None
    # Why it is paused, or not moving.
    message: str
    errors: list[Cause]
    # "verdicts", "responses", "retry", "drift check" or "tuning".
    purpose: str
    # None if it was cancelled before this count was stored.
    cancelled: int | None
    invalid_causes: list[InvalidCount]
    # What all the runs on its budget have spent, or reserved for calls in flight.
    budget_used: float | None
    # The judges of the other runs on its budget.
    budget_shared_with: list[str]

    @property
    def settled(self) -> int:
        return self.answered + self.failed

    def __str__(self) -> str:
        if self.cancelled is None:
            parts = [f"{format_count(self.answered, 'call')} answered before it was cancelled"]
        elif self.total:
            parts = [f"{self.answered:,} of {format_count(self.total, 'call')} answered"]
        elif self.spent:
            parts = ["All its calls were asked again"]
        else:
            return "No call was needed."
        parts += [f"{count.calls:,} of them {count.description}" for count in self.invalid_causes]
        if self.failed:
            parts.append(f"{self.failed:,} failed")
        if self.cancelled:
            parts.append(f"{self.cancelled:,} cancelled")
        if self.spent is not None:
            parts.append(f"${self.spent:,.4f} spent{self._describe_budget(self.spent)}")
        return ", ".join(parts) + "."

    def _describe_budget(self, spent: float) -> str:
        if self.budget is None or self.budget_used is None:
            return ""
        is_running = self.state == Run.State.RUNNING
        if not self.budget_shared_with and (
            is_running or abs(self.budget_used - spent) < _COST_TOLERANCE
        ):
            return f" of ${self.budget:g}"
        sharing = get_text_list(
            [
                "its other runs" if title == self.judge else title
                for title in self.budget_shared_with
            ],
            "and",
        )
        return (
            f". In all, ${self.budget_used:,.4f} of the ${self.budget:g} budget"
            f"{f' that it shares with {sharing}' if sharing else ''} is "
            f"{'used or reserved' if is_running else 'used'}"
        )


def progress(run_id: int) -> RunProgress:
    # The run is read first, so that the counts of one that is done are final.
    run = Run.objects.select_related("judge__connection", "budget").get(pk=run_id)
    invalid = Q(state=ANSWERED, invalid=True)
    sums: dict[str, Any] = run.calls.aggregate(
        stored=Count("id"),
        answered=Count("id", filter=Q(state=ANSWERED)),
        invalid=Count("id", filter=invalid),
        failed=Count("id", filter=Q(state=FAILED)),
        cost=Sum("cost", default=0),
    )
    # A call that is queued again keeps its error from an earlier launch, with no attempt.
    troubled = run.calls.filter(Q(state=PENDING, attempts__gt=0) | Q(state=FAILED))
    total, settled = max(sums["stored"], run.call_count or 0), sums["answered"] + sums["failed"]
    pace = (settled - run.settled_at_start) / max(time.time() - run.started, 0.1)
    is_moving = run.state == Run.State.RUNNING and pace > 0
    spent = sums["cost"] if run.spent is None else run.spent
    return RunProgress(
        id=run.pk,
        judge=run.judge.title,
        state=run.state,
        follows=run.follows,
        total=total,
        answered=sums["answered"],
        invalid=sums["invalid"],
        failed=sums["failed"],
        spent=None if run.judge.price_in is None else spent,
        budget=run.budget.limit if run.budget else None,
        seconds_left=(total - settled) / pace if is_moving else None,
        message=run.message or _delay(run),
        errors=_causes(troubled.exclude(error="").values_list("error").annotate(Count("id"))),
        purpose=_get_purpose(run),
        cancelled=_count_cancelled(run, total - settled),
        invalid_causes=count_invalid_causes(run.calls.filter(invalid)) if sums["invalid"] else [],
        # Refunds can leave a rounding error below zero.
        budget_used=max(run.budget.committed, 0) if run.budget else None,
        budget_shared_with=_list_sharing_judges(run),
    )


def _get_purpose(run: Run) -> str:
    if run.for_tuning:
        return "tuning"
    if run.is_drift_check:
        return "drift check"
    if run.is_retry:
        return "retry"
    return "verdicts" if run.judge.rater_id else "responses"


def _count_cancelled(run: Run, unsettled_count: int) -> int | None:
    if run.state != Run.State.CANCELLED:
        return 0
    return None if run.call_count is None else unsettled_count


def _list_sharing_judges(run: Run) -> list[str]:
    if run.budget is None:
        return []
    other_runs = run.budget.runs.exclude(pk=run.pk).select_related("judge")
    return sorted({other_run.judge.title for other_run in other_runs})


def _causes(counted: Iterable[tuple[str, int]]) -> list[Cause]:
    counts: Counter[str] = Counter()
    examples: dict[str, str] = {}
    for message, count in counted:
        counts[examples.setdefault(get_error_pattern(message), message)] += count
    return [Cause(*one) for one in counts.most_common(8)]


def _delay(run: Run) -> str:
    if run.is_unattended:
        return (
            "No worker is attending to this run. Start `jurybox worker`, and with Redis `jurybox "
            "beat` too."
        )
    connection = run.judge.connection
    seconds = connection.resting_until - time.time() if connection else 0
    if run.state == Run.State.RUNNING and seconds > 5:
        return (
            "The provider asked for a wait, until "
            f"{time.strftime('%H:%M:%S', time.gmtime(round(time.time() + seconds)))} UTC."
        )
    return ""
