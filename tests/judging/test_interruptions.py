"""A run stops, and says why, when something that it depends on changes."""

import threading

import pytest
from django.db import transaction

from improving import drift, tuning, tuning_work
from judging import runs, worker
from judging.connections import connect, disconnect
from judging.judges import remove_judge
from judging.models import Call, Connection, Run
from judging.progress import progress
from studies import bulk
from studies.editing import remove_criterion, save_criterion
from studies.errors import Refusal
from studies.lifecycle import delete_study
from tests.support import servers
from tests.support.factories import exported, make_study, pairs, write
from tests.support.model_server import completion, model_server, prefers_longer
from tests.support.taste import colour_pairs, player, study_with_taste

pytestmark = pytest.mark.django_db
CONCURRENCY = 2


@pytest.fixture
def study():
    study = make_study(pairs(30, tasks=2))
    save_criterion(study, None, {"name": "style", "question": "Better style?"})
    return study


@pytest.fixture
def interrupt(monkeypatch):
    """Return a function that schedules `action` for when the worker has stored its first reply."""

    def schedule(action):
        record_results = worker.record_results

        def record_then_act(*arguments):
            record_results(*arguments)
            monkeypatch.setattr(worker, "record_results", record_results)
            action()

        monkeypatch.setattr(worker, "record_results", record_then_act)

    return schedule


def reword(study, name="style"):
    save_criterion(study, study.criteria.get(name=name), {"question": "New wording?"})


CHANGES = {
    "was removed": lambda study: disconnect(Connection.objects.get()),
    "address": lambda study: connect("local", url=Connection.objects.get().url + "2"),
    "protocol": lambda study: connect("local", "ollama"),
    "key": lambda study: connect("local", key="sk-another-key"),
    "token limit field": lambda study: connect("local", token_limit_field="max_tokens"),
    "removed": lambda study: remove_criterion(study.criteria.get()),
    "reworded": reword,
    "other tasks": lambda study: save_criterion(
        study, study.criteria.get(), {"tasks": [study.tasks.first()]}
    ),
}


@pytest.mark.parametrize("reason", CHANGES)
def test_a_change_pauses_the_run_before_its_next_call(
    study, provider, new_judge, run_judge, interrupt, reason
):
    interrupt(lambda: CHANGES[reason](study))
    result = run_judge(new_judge(study), concurrency=CONCURRENCY)
    assert (result.state, result.total) == ("paused", 60)
    assert reason in result.message
    assert len(provider.requests) == len(exported(study)) == CONCURRENCY


def test_a_change_that_affects_no_call_lets_the_run_finish(study, new_judge, run_judge, interrupt):
    def change_settings():
        connect("local", key="sk-same-key", at_once=5)
        save_criterion(study, study.criteria.get(), {"guideline": "Typo fixed."}, same_meaning=True)

    judge = new_judge(study)
    connect("local", key="sk-same-key")
    interrupt(change_settings)
    assert run_judge(judge, no_budget=True).answered == 60


def test_a_run_resumed_before_its_worker_notices_uses_the_new_address(
    study, provider, new_judge, run_judge, interrupt
):
    with model_server() as replacement:

        def move_and_resume():
            connect("local", url=replacement.url)
            runs.resume_run(Run.objects.get())

        interrupt(move_and_resume)
        result = run_judge(new_judge(study), concurrency=CONCURRENCY)
    assert result.state == "done"
    assert (len(provider.requests), len(replacement.requests)) == (CONCURRENCY, 60 - CONCURRENCY)


def test_a_resumed_run_asks_the_new_wording(study, provider, new_judge, run_judge, interrupt):
    interrupt(lambda: reword(study))
    paused = run_judge(new_judge(study), {"criterion": "style"}, concurrency=CONCURRENCY)
    runs.resume_run(Run.objects.get())
    worker.work_on_run(paused.id)
    assert len(exported(study, criterion="style@2")) == 60
    assert all("New wording?" in str(request) for request in provider.requests[CONCURRENCY:])


def test_a_run_without_a_criterion_left_cannot_be_resumed(study, new_judge, run_judge, interrupt):
    interrupt(lambda: remove_criterion(study.criteria.get()))
    run_judge(new_judge(study))
    with pytest.raises(Refusal, match="no longer asks"):
        runs.resume_run(Run.objects.get())


@pytest.mark.parametrize("name", ["style", "facts"])
def test_rewording_an_unlabelled_criterion_of_a_combined_call(study, provider, new_judge, name):
    save_criterion(study, None, {"name": "facts", "question": "Better facts?"})
    provider.answer = lambda request: completion('{"q1_verdict": "A", "q2_verdict": "B"}')
    (run,) = runs.start_runs(study, [new_judge(study, together=True)])
    reword(study, name)
    assert progress(run.pk).state == "paused" and repr(name) in progress(run.pk).message
    runs.resume_run(run)
    worker.work_on_run(run.pk)
    assert (len(provider.requests), len(exported(study))) == (60, 120)


@pytest.mark.postgres
@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("reason", ["removed", "reworded"])
def test_a_criterion_that_changes_as_its_first_labels_commit_is_retired(
    study, provider, new_judge, monkeypatch, at_once, reason
):
    (run,) = runs.start_runs(study, [new_judge(study)], concurrency=1, attended=True)
    record_results, has_recorded = worker.record_results, threading.Event()

    def is_blocking_another_transaction():
        return bulk.run(
            "SELECT 1 FROM pg_locks "
            "WHERE NOT granted AND pg_backend_pid() = ANY(pg_blocking_pids(pid))",
            [],
        )

    @transaction.atomic
    def record_and_delay_commit(*arguments):
        monkeypatch.setattr(worker, "record_results", record_results)
        record_results(*arguments)
        has_recorded.set()
        servers.wait_for(is_blocking_another_transaction, "the edit")

    def edit_criterion():
        assert has_recorded.wait(60)
        CHANGES[reason](study)

    monkeypatch.setattr(worker, "record_results", record_and_delay_commit)
    at_once(lambda action: action(), [lambda: worker.work_on_run(run.pk), edit_criterion])
    assert study.criteria.get(name="style").retired and progress(run.pk).state == "paused"
    assert study.labels.count() == len(provider.requests)


@pytest.mark.parametrize("delete", [remove_judge, lambda judge: delete_study(judge.study)])
def test_a_deletion_ends_the_worker(study, provider, new_judge, interrupt, delete):
    judge = new_judge(study)
    (run,) = runs.start_runs(study, [judge], CONCURRENCY)
    interrupt(lambda: delete(judge))
    worker.work_on_run(run.pk)
    assert len(provider.requests) <= CONCURRENCY and not Call.objects.exists()


@pytest.mark.parametrize(("reason", "state"), [("key", "paused"), ("reworded", "cancelled")])
def test_a_change_stops_a_drift_check(
    study, provider, new_judge, run_judge, interrupt, reason, state
):
    run_judge(judge := new_judge(study))
    run = drift.start_recheck(judge, concurrency=CONCURRENCY)
    interrupt(lambda: CHANGES[reason](study))
    worker.work_on_run(run.pk)
    assert progress(run.pk).state == state and reason in progress(run.pk).message
    assert len(provider.requests) == 60 + CONCURRENCY


@pytest.mark.parametrize("between_runs", [False, True])
@pytest.mark.parametrize(
    ("change", "state", "reason"),
    [
        (lambda judge: connect("local", key="sk-another-key"), "paused", "key"),
        (lambda judge: reword(judge.study, "overall"), "cancelled", "reworded"),
        (remove_judge, "paused", "deleted"),
        (lambda judge: delete_study(judge.study), None, None),
    ],
)
def test_a_change_stops_a_tuning(provider, interrupt, change, state, reason, between_runs):
    provider.answer = player(learns=True)
    _, judge = study_with_taste(colour_pairs(100), provider.url)
    started = tuning.start_tuning(judge, attended=True, concurrency=CONCURRENCY, anyway=True)
    if between_runs:
        change(judge)
    else:
        interrupt(lambda: change(judge))
    tuning_work.carry_out(started.pk)
    assert len(provider.requests) <= (0 if between_runs else CONCURRENCY)
    if state:
        started.refresh_from_db()
        assert started.state == state and reason in started.message


def test_the_command_says_that_its_study_was_deleted(site, provider):
    site.run("import", "study", write(site.folder / "pairs.jsonl", pairs(20)))
    site.run("connect", "local", "--url", provider.url)
    site.run("judge", "add", "study", "bot", "--connection", "local", "--model", "m")
    released = threading.Event()
    provider.answer = lambda request: released.wait(120) and prefers_longer(request)
    command = site.start("judge", "run", "study")
    servers.wait_for(lambda: provider.active, "the first calls")
    deletion = "from studies.lifecycle import *; delete_study(Study.objects.get())"
    site.run("django", "shell", "-c", deletion)
    assert command.wait(60) == 1
    released.set()
    output = site.log.read_text()
    assert "its study was deleted" in output and "Traceback" not in output
