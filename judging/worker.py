"""`work_on_run`: what Celery, the built-in worker and `jurybox judge run` all do."""

import math
import secrets
import time

from django.core.exceptions import ObjectDoesNotExist
from django.db import IntegrityError

from judging import calls
from judging.connections import server_of
from judging.models import LEASE_SECONDS, Run
from judging.protocols import PROTOCOLS
from judging.results import record_results
from judging.runs import finish_if_done, pause_run
from judging.transport import Transport
from studies import background
from studies.errors import Refusal

_RENEW_SECONDS = LEASE_SECONDS / 5
_POLL_SECONDS, _BRIEF_SECONDS = 0.1, 0.005
_MANY = 32


def work_on_run(run_id: int, seconds: float = math.inf) -> None:
    """Make the run's calls until it stops. After `seconds`, hand over to a successor."""
    try:
        while (run := _work_on_launch(run_id, seconds)) and calls.needs_reload(run):
            pass
        if run:
            finish_if_done(run)
    except ObjectDoesNotExist, IntegrityError:
        if Run.objects.filter(pk=run_id).exists():  # or else its judge or its study was deleted
            raise


def _work_on_launch(run_id: int, seconds: float) -> Run | None:
    """Make calls with the run's present settings. Return the run, or None if it could not start."""
    running = Run.objects.filter(pk=run_id, state=Run.State.RUNNING)
    run = running.select_related("judge__connection", "judge__study").first()
    if run is None or run.judge.connection is None:
        return None
    try:
        server = server_of(run.judge.connection)
    except Refusal as refusal:
        pause_run(run_id, str(refusal))
        return None
    with Transport(PROTOCOLS[run.judge.connection.protocol], server) as transport:
        _keep_calls_in_flight(run, transport, seconds)
    return run


def _keep_calls_in_flight(run: Run, transport: Transport, seconds: float) -> None:
    token, began = secrets.randbits(63), time.monotonic()
    in_flight: dict[int, tuple[calls.Claimed, float]] = {}
    claiming, renewed, spare = True, -math.inf, 0
    while claiming or in_flight:
        now = time.monotonic()
        if now - renewed > _RENEW_SECONDS:
            renewed = now
            if not calls.renew_leases(run, token, in_flight):
                return  # The replies have nowhere to go. What was set aside for them stays spent.
        # While calls are slow there is no handing over, or one provider would tie up every thread.
        if (
            claiming
            and now - began > seconds
            and all(now - sent < seconds / 3 for _, sent in in_flight.values())
        ):
            # The successor starts now, and takes up each place that a finishing call leaves.
            claiming = False
            background.wake("run", run.pk)
        claim = None
        if claiming and (transport.unsent or len(in_flight) < run.concurrency + spare):
            claim = calls.claim_calls(run, token, spare)
            claiming = claim is not None
        if claim:
            # A call that is still ours can come round again if the database stalled for long.
            new = [call for call in claim.calls if call.id not in in_flight]
            in_flight |= {call.id: (call, now) for call in new}
            transport.send([(call.id, call.question) for call in new], claim.at_once)
        if transport.unsent and (claim is None or claim.at_once <= 0):
            calls.give_back(run, token, [in_flight.pop(pk)[0] for pk, _ in transport.unsent])
            transport.unsent.clear()
        short = claim and claim.calls and len(in_flight) < run.concurrency
        hurry = short or not (in_flight or claiming)
        results = transport.collect(_BRIEF_SECONDS if hurry else _POLL_SECONDS)
        if results:
            record_results(run, token, [(in_flight.pop(one.call_id)[0], one) for one in results])
            transport.catch_up()
        # Enough for the time that recording and claiming take, which matters only with many calls.
        spare = max(3 * len(results), spare * 3 // 4) if run.concurrency >= _MANY else 0
        spare = min(spare, run.concurrency // 2)
