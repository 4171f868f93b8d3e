"""Carrying a tuning out. Each stage can be done again, and then asks only what is missing."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from django.core.exceptions import ObjectDoesNotExist
from django.db import DatabaseError, IntegrityError, connection, transaction
from django.db.models import QuerySet

from analysis.estimates import Row
from analysis.loading import Selection
from improving import advice
from improving.changes import BETTER, agreement_changes
from improving.models import Tuning
from improving.tuning import KINDS, candidate_spec, pause_tuning, payer, test_uses
from judging import judges, runs
from judging.models import LEASE_SECONDS, Call, Judge, Run
from judging.planning import Scope
from judging.progress import progress
from judging.single import ask_once
from judging.worker import work_on_run
from studies import bulk
from studies.errors import Refusal
from studies.locks import lock_study

State, Stage = Tuning.State, Tuning.Stage
_GUIDELINE_TOKENS = 1_000
# A candidate whose calls failed on more than the rest was tried on other, easier items.
_LEAST_COVERED = 0.9


def _running() -> QuerySet[Tuning]:
    return Tuning.objects.filter(state=State.RUNNING)


def unattended_tunings() -> QuerySet[Tuning, int]:
    return _running().filter(heartbeat__lt=time.time() - LEASE_SECONDS).values_list("id", flat=True)


def work_on_tuning(pk: int, seconds: float = 0) -> None:
    if (
        _running()
        .filter(pk=pk, heartbeat__lt=time.time() - LEASE_SECONDS)
        .update(heartbeat=time.time())
    ):
        carry_out(pk)


def carry_out(pk: int) -> None:
    """For whoever holds its lease."""
    with _heartbeat(pk):
        while tuning := _running().filter(pk=pk).select_related("study", "criterion").first():
            try:
                _run_stage(tuning)
            except ObjectDoesNotExist, IntegrityError:
                if Tuning.objects.filter(pk=pk).exists():  # or else its study was deleted
                    raise


def _run_stage(tuning: Tuning) -> None:
    try:
        _STAGES[tuning.stage](tuning)
    except Refusal as refusal:
        pause_tuning(tuning, str(refusal))


@contextmanager
def _heartbeat(pk: int) -> Iterator[None]:
    over = threading.Event()

    def beat() -> None:
        while not over.wait(LEASE_SECONDS / 5):
            with suppress(DatabaseError):
                _running().filter(pk=pk).update(heartbeat=time.time())
            connection.close()

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        over.set()


def _build_deletion_error(title: str) -> Refusal:
    return Refusal(f"{title} has been deleted, so this can only be cancelled.")


def _version(tuning: Tuning, version: int | None = None) -> Judge:
    if (version or tuning.version) in tuning.deleted:
        raise _build_deletion_error(tuning.title(version))
    return judges.latest_judges(tuning.study, [tuning.title(version)])[0]


def _ask(tuning: Tuning, judge: Judge, *splits: str) -> None:
    keys = [key for split in splits for key in tuning.splits[split]]
    with transaction.atomic():
        (run,) = runs.start_runs(
            tuning.study,
            [judge],
            tuning.concurrency,
            no_budget=tuning.waived,
            scope=Scope(pairs=keys, criterion=tuning.criterion.name),
            attended=True,
            sharing=tuning.budget,
            for_tuning=True,
        )
        if not _running().filter(pk=tuning.pk).update(run=run):
            raise Refusal("It was stopped.")
    work_on_run(run.pk)
    if not Run.objects.filter(pk=run.pk).exists():
        raise _build_deletion_error(judge.title)
    ended = progress(run.pk)
    if ended.state != Run.State.DONE:
        raise Refusal(ended.message or f"The run of {judge.title!r} was {ended.state}.")
    if ended.failed and not judge.candidate and not judge.calls.filter(error="").exists():
        raise Refusal(ended.errors[0].message)


def _advance(tuning: Tuning, **values: object) -> bool:
    """False if it was stopped meanwhile, or another worker got there first."""
    here = _running().filter(pk=tuning.pk, stage=tuning.stage)
    return bool(here.update(**{"stage": tuning.stage + 1, **values}))


def _change(tuning: Tuning, version: int, split: str, looks: int = 1) -> Row | None:
    rows = agreement_changes(
        _version(tuning),
        _version(tuning, version),
        Selection(criterion=tuning.criterion.name, annotators=tuning.annotators),
        tuning.splits[split],
        taught=split == "development",
        looks=looks,
    )
    if not rows:
        return None
    return rows[0] | {name: len(rows[0][name]) for name in ("fixed", "broken")}


def _covers(tuning: Tuning, change: Row | None, split: str) -> bool:
    return change is not None and change["n"] >= _LEAST_COVERED * len(tuning.splits[split])


def _too_many_failures(tuning: Tuning, split: str) -> Refusal:
    calls = Call.objects.filter(judge__study=tuning.study, judge__name=tuning.judge)
    cause = calls.exclude(error="").values_list("error", flat=True).last()
    return Refusal(
        f"Over a tenth of the {split} split lacks a verdict or a label. "
        + (cause or "Have its annotators been excluded?")
    )


def _baseline(tuning: Tuning) -> None:
    _ask(tuning, _version(tuning), "examples", "development")
    _advance(tuning)


def _write_candidates(tuning: Tuning) -> None:
    judge, criterion = _version(tuning), tuning.criterion
    lessons = advice.lessons(judge, criterion, tuning.annotators, tuning.splits["examples"])
    if not (shown := advice.examples(lessons, criterion)):
        raise Refusal(
            "These people agree on no item of the example split, so there is nothing to show."
        )
    request = advice.rewriting_prompt(lessons, criterion)
    rewritten = request and ask_once(payer(tuning), request, _GUIDELINE_TOKENS)
    guideline = advice.guideline(rewritten) if rewritten else None
    texts = [shown, *([guideline, f"{guideline}\n\n{shown}"] if guideline else [])]
    taught = bulk.among("key", tuning.splits["examples"] + tuning.splits["development"])
    seen = set(tuning.study.items.filter(taught).values_list("cluster", flat=True))
    with transaction.atomic():
        made = [
            judges.add_judge(
                tuning.study, judge.name, candidate_spec(judge, criterion, text, seen), True
            )
            for text in texts
        ]
        listed = [
            {"kind": kind, "version": one.version} for kind, one in zip(KINDS, made, strict=False)
        ]
        transaction.set_rollback(not _advance(tuning, candidates=listed))


def _develop(tuning: Tuning) -> None:
    for one in tuning.candidates:
        _ask(tuning, _version(tuning, one["version"]), "development")
        one["development"] = _change(tuning, one["version"], "development")
    tried = [one for one in tuning.candidates if _covers(tuning, one["development"], "development")]
    if not tried:
        raise _too_many_failures(tuning, "development")
    winner = max(tried, key=lambda one: one["development"]["difference"]["value"] or 0)
    with transaction.atomic():
        lock_study(tuning.study_id)
        use = test_uses(tuning.study, tuning.criterion) + 1
        _advance(tuning, candidates=tuning.candidates, winner=winner["version"], test_use=use)


def _test(tuning: Tuning) -> None:
    winner = _version(tuning, tuning.winner)
    for judge in (_version(tuning), winner):
        _ask(tuning, judge, "test")
    result = _change(tuning, winner.version, "test", tuning.test_use)
    if result is None or not _covers(tuning, result, "test"):
        raise _too_many_failures(tuning, "test")
    with transaction.atomic():
        done = _advance(tuning, stage=Stage.TEST, state=State.DONE, result=result)
        if done and result["outcome"] == BETTER:
            judges.adopt(winner)


_STAGES: dict[int, Callable[[Tuning], None]] = {
    Stage.BASELINE: _baseline,
    Stage.WRITING: _write_candidates,
    Stage.DEVELOPMENT: _develop,
    Stage.TEST: _test,
}
