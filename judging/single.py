"""One question to a judge's model that belongs to no item, paid for like any other call."""

import time

from django.db import transaction

from judging import budgets, calls, results, thinking_costs
from judging.connections import lock_connections, server_of
from judging.models import Run
from judging.protocols import PROTOCOLS
from judging.protocols.base import Failure, Question, Remedy, Reply
from judging.replies import without_thinking
from judging.transport import DEADLINE_SECONDS, Transport
from studies.errors import Refusal

_ATTEMPTS = 3


def ask_once(payer: Run, prompt: str, max_tokens: int) -> str | None:
    """The reply's text, or None if the model gave none. `payer` need not be saved."""
    judge = payer.judge
    question = Question(
        judge.model,
        [{"role": "user", "content": prompt}],
        None,
        max(judge.max_tokens or 0, max_tokens),
        judge.parameters,
    )
    for attempt in range(_ATTEMPTS):
        outcome = _paid_call(payer, question)
        if isinstance(outcome, Reply):
            return calls.storable(without_thinking(outcome) or "").strip() or None
        if outcome.remedy == Remedy.GIVE_UP:
            return None
        if outcome.remedy == Remedy.PAUSE or attempt + 1 == _ATTEMPTS:
            raise Refusal(calls.storable(outcome.message_with_advice))
        time.sleep(outcome.wait or results.FIRST_WAIT_SECONDS * 2**attempt)
    return None


def _paid_call(payer: Run, question: Question) -> Reply | Failure:
    with transaction.atomic():
        (connection,) = lock_connections([payer.judge])
        server = server_of(connection)
        most = budgets.most_it_costs(payer.judge, question, connection)
        obstacle = budgets.unfunded(payer, connection)
        affordable, obstacle = (
            (0, obstacle) if obstacle else budgets.set_aside(payer, connection, [most])
        )
        if not affordable:
            raise Refusal(obstacle or "Calls in flight hold all that is left to spend.")
    with Transport(PROTOCOLS[connection.protocol], server) as transport:
        transport.send([(0, question)], 1)
        (result,) = transport.collect(DEADLINE_SECONDS + 60)
    with transaction.atomic():
        for connection in lock_connections([payer.judge]):
            thinking_costs.record_output_peak(connection, [(question, result.outcome)])
        budgets.commit(payer, budgets.cost_of(payer.judge, most, result.outcome) - most)
    return result.outcome
