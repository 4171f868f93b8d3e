"""Hard stops on spending. Before a call is sent, the most that it can cost is set aside."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from django.db import connection as database
from django.db.models import QuerySet

from judging import thinking_costs
from judging.models import Budget, Connection, Judge, Run
from judging.protocols.base import Failure, Question, Reply
from judging.protocols.usage import Usage
from studies.errors import Refusal


def most_it_costs(judge: Judge, question: Question, connection: Connection) -> float:
    if not _can_be_limited(judge):
        return 0
    # OpenAI writes prompts to its cache without being asked to.
    input_tokens = question.max_input_tokens
    output_tokens = thinking_costs.get_max_output_tokens(question, connection)
    usage = Usage(input_tokens, output_tokens, cache_write_tokens=input_tokens)
    return usage.compute_cost(judge.price_in or 0, judge.price_out or 0)


def cost_of(judge: Judge, most: float, outcome: Reply | Failure) -> float:
    """Return the cost of `outcome` in US dollars. `most` is the amount reserved for the call.

    If a billed call lacks a token count, the result is at least `most`."""
    usage = outcome.usage
    if isinstance(outcome, Reply):
        usage = usage or Usage(outcome.tokens_in, outcome.tokens_out)
    elif usage is None:
        return most if outcome.maybe_billed else 0
    cost = usage.compute_cost(judge.price_in or 0, judge.price_out or 0)
    return cost if usage.is_complete else max(cost, most)


def _can_be_limited(judge: Judge) -> bool:
    return judge.price_in is not None and judge.max_tokens is not None


def fund(runs: Sequence[Run], limit: float | None, waive: bool) -> None:
    """Give these runs one budget, or see that each may go without. A resumed run keeps its own."""
    if limit is not None and (waive or not 0 < limit < math.inf):
        raise Refusal("A budget is an amount above zero, and cannot be both given and waived.")
    if limit is not None and runs:
        # What a resumed run has already spent still counts.
        kept = [run.budget_id for run in runs if run.budget_id]
        earlier = Budget.objects.select_for_update().filter(pk__in=kept)
        budget, *others = list(earlier) or [Budget(study=runs[0].judge.study)]
        budget.limit = limit
        budget.committed += sum(other.committed for other in others)
        budget.save()
        for run in runs:
            run.budget, run.waived = budget, False
    for run in runs:
        if waive:
            run.budget, run.waived = None, True
        if obstacle := unfunded(run, run.judge.connection):
            raise Refusal(obstacle)


def unfunded(run: Run, connection: Connection | None) -> str:
    """Why this run may not spend, if it may not. A connection can gain a key or a cap at any
    time."""
    name = run.judge.title
    if connection is None:
        return ""
    if (run.budget_id or connection.cap is not None) and not _can_be_limited(run.judge):
        limit = "A budget" if run.budget_id else f"The cap on {connection.name!r}"
        return (
            f"{limit} cannot be enforced on {name!r} without its prices and a limit on tokens. "
            "Add it again with them (--price-in, --price-out, --max-tokens)."
        )
    if connection.has_key and not run.budget_id and not run.waived:
        return (
            f"{name!r} is on a connection with a key, so it needs a budget (--budget USD), or "
            "your word that it has none (--no-budget)."
        )
    return ""


@dataclass(frozen=True)
class _Limit:
    remaining: float
    # The runs that spend from it.
    runs: QuerySet[Run]
    description: str


def _lock_limits(run: Run, connection: Connection) -> list[_Limit]:
    limits = []
    if run.budget_id:
        limits += [
            _Limit(
                budget.limit - budget.committed,
                Run.objects.filter(budget=budget),
                f"the budget of ${budget.limit:g}. Raise it to go on",
            )
            for budget in Budget.objects.select_for_update(no_key=True).filter(pk=run.budget_id)
        ]
    if connection.cap is not None:
        limits.append(
            _Limit(
                connection.cap - connection.committed,
                Run.objects.filter(judge__connection=connection),
                f"the cap of ${connection.cap:g} on {connection.name}. An administrator can "
                "raise it",
            )
        )
    return limits


def set_aside(run: Run, connection: Connection, costs: Sequence[float]) -> tuple[int, str]:
    """How many of these calls can be paid for, and if none ever will be, why. What a killed
    worker had set aside is never given back, since its calls may have been billed."""
    limits = _lock_limits(run, connection)
    margin = thinking_costs.compute_margin(run, connection) if limits else 0
    totals = list(accumulate(cost + margin for cost in costs))
    call_count, obstacle = len(costs), ""
    for limit in limits:
        run_ids = set(limit.runs.exclude(state=Run.State.DONE).values_list("id", flat=True))
        may_hold_margins = margin or run_ids - {run.pk}
        leased_counts = thinking_costs.count_leased_calls(run_ids) if may_hold_margins else {}
        own_count = leased_counts.pop(run.pk, 0)
        # A run's first call in flight needs no margin.
        held_margins = (own_count - 1) * margin + thinking_costs.sum_margins(leased_counts)
        affordable_count = bisect_right(totals, limit.remaining - held_margins)
        call_count = min(call_count, affordable_count)
        # Calls in flight will give back what they did not use.
        if not (affordable_count or obstacle or thinking_costs.count_leased_calls(run_ids)):
            obstacle = f"The next call could exceed {limit.description}."
    commit(run, sum(costs[:call_count]))
    return call_count, obstacle


def commit(run: Run, amount: float) -> None:
    if not amount:
        return
    # This runs twice for each batch of calls, and the ORM takes longer than the statements do.
    with database.cursor() as cursor:
        for model, pk in ((Connection, run.judge.connection_id), (Budget, run.budget_id)):
            cursor.execute(
                f"UPDATE {model._meta.db_table} SET committed = committed + %s WHERE id = %s",
                [amount, pk],
            )
