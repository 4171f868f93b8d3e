"""Real workers that advance one step at a time, against a provider and a clock in memory."""

import json
import re
from collections import deque
from dataclasses import dataclass

from greenlet import getcurrent, greenlet

from judging import worker
from judging.protocols import parsed, read_response
from judging.transport import Result
from tests.support.model_server import completion, shown

MODULES_WITH_A_CLOCK = (
    "breaker",
    "call_queue",
    "calls",
    "failures",
    "models",
    "progress",
    "results",
    "runs",
    "thinking_costs",
    "worker",
)


class Clock:
    """Replaces the `time` module. No two readings are equal."""

    def __init__(self):
        self.now = 1_000_000.0

    def time(self):
        self.now += 1e-6
        return self.now

    monotonic = time


@dataclass
class Request:
    run_id: int
    call_id: int
    url: str
    headers: dict
    body: dict
    # Set by the provider when it receives the request.
    status: int = 0
    response: str = ""
    billed: float = 0
    has_verdict: bool = False
    budget_id: int | None = None
    is_delivered: bool = False

    @property
    def pair(self):
        return "p" + re.search(r"Question (\d+)\?", self.body["messages"][0]["content"])[1]

    @property
    def wording(self):
        return re.search(r"Wording \d+\?", self.body["messages"][0]["content"])[0]

    @property
    def shown_first(self):
        return "a" if shown(self.body)[0].startswith("Left") else "b"

    def reply(self, token_count, token_price, finish="stop"):
        first, second = shown(self.body)
        text = json.dumps({"verdict": "A" if len(first) > len(second) else "B"})
        self.status, body, _ = completion(text, finish, usage=(100, token_count))
        self.response, self.billed = json.dumps(body), token_count * token_price
        self.has_verdict = finish == "stop"


class SteppedWorker(greenlet):
    """Runs `work_on_run`, and yields to the test whenever it would wait for the network."""

    def __init__(self, run_id, receive_request):
        super().__init__(lambda *_: worker.work_on_run(run_id))
        self.run_id, self.receive_request = run_id, receive_request
        self.in_flight = []

    def step(self, delivered):
        """Give it the responses to the `delivered` requests, and run it until it waits again."""
        for request in delivered:
            self.in_flight.remove(request)
            request.is_delivered = True
        self.switch(delivered)


class SteppedTransport:
    """Replaces `Transport` inside a `SteppedWorker`."""

    def __init__(self, protocol, server):
        self.protocol, self.server, self.worker = protocol, server, getcurrent()
        self.unsent = deque()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.worker.in_flight.clear()

    def send(self, calls, at_once):
        self.unsent.extend(calls)
        while self.unsent and len(self.worker.in_flight) < at_once:
            call_id, question = self.unsent.popleft()
            built = self.protocol.request(self.server, question)
            request = Request(self.worker.run_id, call_id, built.url, built.headers, built.body)
            self.worker.receive_request(request)
            self.worker.in_flight.append(request)

    def collect(self, timeout):
        return [
            Result(
                request.call_id,
                read_response(
                    self.protocol, request.status, request.response, parsed(request.response)
                ),
                request.response,
            )
            for request in self.worker.parent.switch()
        ]

    def catch_up(self):
        pass
