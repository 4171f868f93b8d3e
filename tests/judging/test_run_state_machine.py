"""Random actions on runs, interleaved with their workers. Invariants are checked after each."""

import json
import os
import random
from collections import Counter, defaultdict
from contextlib import suppress
from itertools import count

import pytest

from judging import runs
from judging.connections import connect, disconnect
from judging.judges import JudgeSpec, add_judge, remove_judge
from judging.models import Call, Connection, Run
from judging.planning import Scope
from judging.progress import progress
from judging.retries import retry_invalid_calls
from studies.editing import remove_criterion, save_criterion
from studies.errors import Refusal
from studies.lifecycle import delete_study
from studies.models import Choice, Label, Side
from tests.judging.stepped_workers import (
    MODULES_WITH_A_CLOCK,
    Clock,
    SteppedTransport,
    SteppedWorker,
)
from tests.support.factories import load, make_study, pairs

SEED_COUNT = int(os.environ.get("STATEFUL_SEED_COUNT", "8"))
STEP_COUNT = 90
TOKEN_PRICE, TOLERANCE = 0.01, 1e-9
MAX_CONCURRENCY = 4
# Calls in flight, failures that open the breaker, and the most test calls.
MAX_FAILURE_STREAK = MAX_CONCURRENCY + 5 + 30
BUDGETS = (0.35, 1, 3, 50)
FAULTS = {
    "bad request": (400, json.dumps({"error": {"message": "Unknown parameter."}})),
    "overloaded": (529, json.dumps({"error": {"message": "Overloaded."}})),
    "web page": (200, "<html>Sign in</html>"),
    "refused key": (401, json.dumps({"error": {"message": "Wrong key."}})),
    "truncated body": (200, '{"choices": ['),
}
FILTERED_PAIR, VERBOSE_PAIR = "p1", "p2"
WEIGHTS = {
    "advance_workers": 30,
    "start_runs": 9,
    "resume_run": 7,
    "pause_run": 2,
    "cancel_run": 2,
    "change_budget": 4,
    "retry_invalid_calls": 3,
    "edit_connection": 3,
    "edit_criterion": 2,
    "replace_judge": 1,
    "import_pairs": 1,
    "toggle_fault": 3,
}


class RunMachine:
    def __init__(self, seed, clock):
        self.random, self.clock, self.serial = random.Random(seed), clock, count()
        self.pair_count, self.study = 10, make_study(pairs(10))
        self.workers, self.requests, self.fault = {}, [], None
        self.failure_streaks, self.faulted_run_ids = Counter(), set()
        self.stored_verdicts, self.checked_runs = set(), {}
        self.set_address_and_key()
        self.add_criterion()
        self.judges = [self.add_judge(), self.add_judge()]

    # The provider

    def receive_request(self, request):
        run = Run.objects.get(pk=request.run_id)
        assert run.state == "running"
        assert request.url == f"{self.url}/chat/completions"
        assert request.headers["Authorization"] == f"Bearer {self.key}"
        assert self.study.criteria.filter(question=request.wording, retired=False).exists()
        assert self.get_subject(request) not in self.stored_verdicts, "paid for twice"
        self.respond(request)
        request.budget_id = run.budget_id
        self.requests.append(request)
        if run.budget:
            assert self.sum_billed(run.budget) <= run.budget.limit + TOLERANCE

    def respond(self, request):
        limit, launch = request.body["max_tokens"], self.get_launch(request.run_id)
        self.failure_streaks[launch] = self.failure_streaks[launch] + 1 if self.fault else 0
        assert self.failure_streaks[launch] <= MAX_FAILURE_STREAK
        if self.fault:
            self.faulted_run_ids.add(request.run_id)
            request.status, request.response = FAULTS[self.fault]
            request.billed = limit * TOKEN_PRICE if self.fault == "truncated body" else 0
        elif request.pair == FILTERED_PAIR:
            error = {"code": "content_filter", "message": "Filtered."}
            request.status, request.response = 400, json.dumps({"error": error})
        elif request.pair == VERBOSE_PAIR and limit < 15:
            request.reply(limit, TOKEN_PRICE, finish="length")
        else:
            request.reply(self.random.randint(1, limit), TOKEN_PRICE)

    def sum_billed(self, budget):
        """A call that was already in flight when its run got `budget` counts once it is back."""
        run_ids = set(budget.runs.values_list("id", flat=True))
        return sum(
            request.billed
            for request in self.requests
            if request.budget_id == budget.pk
            or (request.run_id in run_ids and request.is_delivered)
        )

    @staticmethod
    def get_launch(run_id):
        return Run.objects.values_list("id", "started").get(pk=run_id)

    @staticmethod
    def get_subject(request):
        return request.body["model"], request.pair, request.wording, request.shown_first

    # Actions

    def advance_workers(self, delivery_probability=0.7):
        self.clock.now += 1
        for run_id in Run.objects.filter(state="running").values_list("id", flat=True):
            self.workers.setdefault(run_id, SteppedWorker(run_id, self.receive_request))
        for run_id, worker in list(self.workers.items()):
            worker.step(
                [r for r in worker.in_flight if self.random.random() < delivery_probability]
            )
            if worker.dead:
                del self.workers[run_id]

    def start_runs(self):
        known_run_ids = set(Run.objects.values_list("id", flat=True))
        budget = self.random.choice([None, *BUDGETS])
        started = runs.start_runs(
            self.study,
            self.load_judges(self.random.randint(1, 2)),
            self.random.randint(1, MAX_CONCURRENCY),
            budget,
            no_budget=budget is None,
            scope=self.random.choice([None, None, Scope(sample=3)]),
        )
        if budget and not known_run_ids & {run.pk for run in started}:
            assert progress(started[0].pk).budget_used == 0, "charged with earlier spending"

    def resume_run(self):
        if run := self.choose_run("paused", "done"):
            runs.resume_run(run)

    def pause_run(self):
        if run := self.choose_run("running"):
            runs.pause_run(run.pk)

    def cancel_run(self):
        if run := self.choose_run("running", "paused"):
            expected_total = progress(run.pk).total
            runs.cancel_run(run)
            assert progress(run.pk).total == expected_total

    def change_budget(self):
        if run := self.choose_run("running", "paused"):
            settings = Run.objects.filter(pk=run.pk).values("scope", "concurrency", "follows")
            expected = settings.get()
            runs.resume_run(run, budget=self.random.choice(BUDGETS))
            assert settings.get() == expected

    def retry_invalid_calls(self):
        (judge,) = self.load_judges(1)
        retry_invalid_calls(judge, judge.max_tokens + 3, self.random.choice([None, *BUDGETS]))

    def edit_connection(self):
        if self.random.random() < 0.2:
            disconnect(Connection.objects.get())
            self.url = self.key = None
        else:
            self.set_address_and_key()

    def edit_criterion(self):
        criteria = list(self.study.criteria.filter(retired=False))
        criterion = self.random.choice(criteria)
        if self.random.random() < 0.6:
            save_criterion(self.study, criterion, {"question": f"Wording {next(self.serial)}?"})
        elif len(criteria) > 1:
            remove_criterion(criterion)
        else:
            self.add_criterion()

    def replace_judge(self):
        remove_judge(self.judges.pop(self.random.randrange(2)))
        self.judges.append(self.add_judge())

    def import_pairs(self):
        self.pair_count += 2
        load(self.study, {"more.jsonl": pairs(self.pair_count)})

    def toggle_fault(self):
        self.fault = None if self.fault else self.random.choice(sorted(FAULTS))

    def set_address_and_key(self):
        self.url = f"http://127.0.0.1:9/v{self.random.randint(1, 2)}"
        self.key = f"sk-secret-{next(self.serial)}"
        connect("local", "openai", self.url, key=self.key)

    def add_criterion(self):
        number = next(self.serial)
        save_criterion(self.study, None, {"name": f"c{number}", "question": f"Wording {number}?"})

    def add_judge(self):
        name = f"judge{next(self.serial)}"
        prices = {"price_in": 0, "price_out": TOKEN_PRICE * 1e6, "max_tokens": 10}
        return add_judge(self.study, name, JudgeSpec(Connection.objects.get(), name, **prices))

    def load_judges(self, judge_count):
        selected = self.random.sample(self.judges, judge_count)
        return [self.study.judges.get(pk=judge.pk) for judge in selected]

    def choose_run(self, *states):
        candidates = list(Run.objects.filter(state__in=states))
        return self.random.choice(candidates) if candidates else None

    # Invariants

    def check_answers(self):
        """The stored verdicts are exactly those that the provider delivered."""
        labels = Label.objects.values_list(
            "rater__name", "item__key", "criterion__question", "shown_first", "choice"
        )
        stored = [(*row[:3], Side(row[3]).name.lower(), row[4]) for row in labels]
        assert len({row[:4] for row in stored}) == len(stored), "an answer is doubled"
        verdicts = {row[:4]: row[4] for row in stored if row[4] != Choice.INVALID}
        judge_names = {judge.name for judge in self.judges}
        wordings = set(self.study.criteria.values_list("question", flat=True))
        assert verdicts == {
            self.get_subject(request): Choice.B if int(request.pair[1:]) % 2 else Choice.A
            for request in self.requests
            if request.is_delivered
            and request.has_verdict
            and request.body["model"] in judge_names
            and request.wording in wordings
        }
        assert Call.objects.exclude(reply="").count() == len(stored), "a reply is lost"
        self.stored_verdicts = verdicts.keys()

    def check_progress(self):
        """What each run shows equals what is stored, and what the provider has billed."""
        billed, counts = defaultdict(float), defaultdict(Counter)
        for request in self.requests:
            billed[request.run_id] += request.billed if request.is_delivered else 0
        for run_id, state, cause in Call.objects.values_list("run", "state", "invalid_cause"):
            counts[run_id][state] += 1
            counts[run_id]["cut off"] += state == Call.State.ANSWERED and cause == "token_limit"
        for run in Run.objects.values():
            run_id = run["id"]
            stored = run | {"heartbeat": None}, counts[run_id], billed[run_id]
            if stored == self.checked_runs.get(run_id):
                continue
            self.checked_runs[run_id], shown = stored, progress(run_id)
            assert shown.answered == counts[run_id][Call.State.ANSWERED]
            assert shown.failed == counts[run_id][Call.State.FAILED]
            assert shown.invalid == counts[run_id]["cut off"]
            assert shown.settled <= shown.total
            assert shown.spent == pytest.approx(billed[run_id])
            assert "calls failed" not in shown.message or run_id in self.faulted_run_ids

    # The scenario

    def run_random_action(self):
        (action,) = self.random.choices(list(WEIGHTS), list(WEIGHTS.values()))
        with suppress(Refusal):
            getattr(self, action)()
        self.check_answers()
        self.check_progress()

    def drain_workers(self):
        for _ in range(200):
            self.advance_workers(delivery_probability=1)
            if not self.workers and not Run.objects.filter(state="running").exists():
                return
        pytest.fail("The workers did not finish.")

    def check_completion(self):
        """Whatever has happened, every question can still get its verdict."""
        self.fault = None
        for run in runs.open_runs(self.study):
            runs.cancel_run(run)
        self.set_address_and_key()
        self.drain_workers()
        runs.start_runs(self.study, self.load_judges(2), 16, budget=1000)
        self.drain_workers()
        for judge in self.load_judges(2):
            with suppress(Refusal):
                retry_invalid_calls(judge, max_tokens=100, budget=1000)
        self.drain_workers()
        self.check_answers()
        self.check_progress()
        for criterion in self.study.criteria.filter(retired=False):
            verdict_count = criterion.labels.exclude(choice=Choice.INVALID).count()
            assert verdict_count == 2 * 2 * (self.pair_count - 1)

    def check_study_deletion(self):
        self.import_pairs()
        runs.start_runs(self.study, self.load_judges(2), budget=1000)
        self.advance_workers()
        assert any(worker.in_flight for worker in self.workers.values())
        delete_study(self.study)
        self.drain_workers()


@pytest.mark.parametrize("seed", range(SEED_COUNT))
def test_runs_keep_their_invariants_under_random_actions(db, monkeypatch, seed):
    clock = Clock()
    for module in MODULES_WITH_A_CLOCK:
        monkeypatch.setattr(f"judging.{module}.time", clock)
    monkeypatch.setattr("judging.worker.Transport", SteppedTransport)
    # In proportion to these token limits, so that budgets allow several calls in flight.
    monkeypatch.setattr("judging.thinking_costs._MARGIN_TOKENS", 5)
    machine = RunMachine(seed, clock)
    for _ in range(STEP_COUNT):
        machine.run_random_action()
    machine.check_completion()
    machine.check_study_deletion()
