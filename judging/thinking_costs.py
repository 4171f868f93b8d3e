"""Keeping spending limits when a provider bills thinking beyond a call's token limit, as xAI does.

No request bounds the cost of such a call, so two estimates replace the bound. Each call reserves
a multiple of the longest output so far. And a run has more than one call in flight only while
the remaining money covers a margin of very long thinking for each further call.
"""

import time
from collections.abc import Iterable
from urllib.parse import urlsplit

from django.db.models import Count

from judging.models import Call, Connection, Run
from judging.protocols import stored_reply
from judging.protocols.base import Failure, Question, Reply
from judging.protocols.usage import Usage

_PEAK_MULTIPLE = 2
_MARGIN_TOKENS = 32_768
# A model can skip thinking on some items, so one reply within the limit proves little.
_REPLY_COUNT_FOR_TRUST = 10
# By run id and start time. It only saves a query for each claim.
_trusted_launches: set[tuple[int, float]] = set()


def get_max_output_tokens(question: Question, connection: Connection) -> int:
    peak = connection.output_token_peaks.get(question.model, 0)
    return max(question.max_tokens or 0, _PEAK_MULTIPLE * peak)


def _count_unbounded_tokens(usage: Usage | None, max_tokens: int | None) -> int:
    """Return the output tokens of `usage` if `max_tokens` may not have bounded them, else 0."""
    if usage is None:
        return 0
    output_tokens = (usage.output_tokens or 0) + usage.unattributed_tokens
    exceeds_limit = max_tokens is not None and output_tokens > max_tokens
    return output_tokens if exceeds_limit or usage.has_separate_thinking else 0


def record_output_peak(
    connection: Connection, exchanges: Iterable[tuple[Question, Reply | Failure]]
) -> None:
    """Store the longest output that a token limit may not have bounded. `connection` is locked."""
    peaks = dict(connection.output_token_peaks)
    for question, outcome in exchanges:
        if output_tokens := _count_unbounded_tokens(outcome.usage, question.max_tokens):
            peaks[question.model] = max(peaks.get(question.model, 0), output_tokens)
    if peaks != connection.output_token_peaks:
        connection.output_token_peaks = peaks
        connection.save(update_fields=["output_token_peaks"])


def compute_margin(run: Run, connection: Connection) -> float:
    """Return the dollars that must stay unspent for each call of `run` beyond the first."""
    if _is_limit_trusted(run, connection):
        return 0
    return _MARGIN_TOKENS * (run.judge.price_out or 0) / 1e6


def _is_limit_trusted(run: Run, connection: Connection) -> bool:
    if run.judge.model in connection.output_token_peaks:
        return False
    # OpenAI, Anthropic and Ollama count thinking towards the limit. Another server has to show it.
    is_openai = f".{urlsplit(connection.url).hostname}".endswith(".openai.com")
    if connection.protocol != "openai" or is_openai:
        return True
    if run.pk and (run.pk, run.started) not in _trusted_launches and _has_bounded_replies(run):
        _trusted_launches.add((run.pk, run.started))
    return (run.pk, run.started) in _trusted_launches


def _has_bounded_replies(run: Run) -> bool:
    """The bodies are read, because replies stored by earlier releases recorded no peak."""
    answered = run.calls.filter(state=Call.State.ANSWERED).order_by("-id")
    bodies = list(answered.values_list("reply", flat=True)[:_REPLY_COUNT_FOR_TRUST])
    return len(bodies) == _REPLY_COUNT_FOR_TRUST and not any(
        _count_unbounded_tokens(stored_reply(body).usage, run.judge.max_tokens) for body in bodies
    )


def count_leased_calls(run_ids: set[int]) -> dict[int, int]:
    """Return the number of calls in flight by run id, for those of `run_ids` that have any."""
    leased = Call.objects.filter(run__in=run_ids, state=Call.State.LEASED, due__gte=time.time())
    return dict(leased.values_list("run").annotate(Count("id")))


def sum_margins(leased_counts: dict[int, int]) -> float:
    """Return the margin of the calls in flight, given their number by run id."""
    run_ids = [run_id for run_id, count in leased_counts.items() if count > 1]
    if not run_ids:
        return 0
    return sum(
        (leased_counts[run.pk] - 1) * compute_margin(run, run.judge.connection)
        for run in Run.objects.filter(pk__in=run_ids).select_related("judge__connection")
        if run.judge.connection
    )
