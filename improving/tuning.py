"""Planning a tuning, starting it, and stopping it."""

import math
import time
from dataclasses import dataclass, replace

from django.db import transaction
from django.db.models import Exists, OuterRef

from analysis.stats.jackknife import MIN_PROMPTS
from analysis.stats.verdict import MIN_PROMPTS as STEADY_PROMPTS
from improving import advice
from improving.models import Tuning
from improving.splits import Split, split_labelled, taste
from judging import budgets, judges, runs
from judging.interruptions import describe_criterion_change
from judging.judges import JudgeSpec
from judging.models import Connection, Judge, Run
from judging.planning import Scope, estimate
from studies import background
from studies.errors import Refusal
from studies.locks import lock_study
from studies.models import Criterion, Study

KINDS = ("examples", "guideline", "both")
State = Tuning.State
# The half-width of a paired difference in kappa with one item, if 3 verdicts in 10 change, and how
# alike two items of one prompt are taken to be.
_REACH, _WITHIN_PROMPT = 2.1, 0.1


@dataclass(frozen=True)
class SplitSize:
    name: str
    items: int
    prompts: int


@dataclass(frozen=True)
class TuningPlan:
    judge: str
    criterion: str
    splits: list[SplitSize]
    # Roughly the least gain in kappa that the test split can show.
    least_gain: float | None
    # Why the splits are too small, or nothing.
    too_small: str
    earlier_test_uses: int
    calls: int
    # None without prices.
    cost: float | None


def test_uses(study: Study, criterion: Criterion) -> int:
    return study.tunings.filter(criterion=criterion, test_use__gt=0).count()


def criterion_for(judge: Judge, name: str, annotators: str) -> Criterion:
    if judge.connection_id is None or judge.rater_id is None:
        raise Refusal(f"{judge.title!r} has no prompt to tune. Only a model that judges has one.")
    asked = Scope(criterion=name).criteria(judge)
    labelled = [one for one in asked if taste(judge.study, one, annotators).exists()]
    if name and not asked:
        raise Refusal(f"{judge.title!r} is asked no criterion called {name!r}.")
    if not labelled:
        raise Refusal("There are no labels of these people to tune it on. Label a sample first.")
    if len(labelled) > 1:
        names = ", ".join(one.name for one in labelled)
        raise Refusal(f"Tune one criterion at a time (--criterion NAME): {names}.")
    return labelled[0]


def candidate_spec(judge: Judge, criterion: Criterion, text: str, seen: set[int]) -> JudgeSpec:
    """Alike in all else, down to instructions that the study has changed since."""
    changed = judge.instructions != judge.study.instructions
    return replace(
        judges.spec_of(judge),
        advice=judge.advice | {criterion.name: text},
        tuned_on=sorted({*judge.tuned_on, *map(str, seen)}),
        fixed_instructions=judge.instructions if changed else judge.fixed_instructions,
    )


def _too_small(splits: dict[str, Split], least: int) -> str:
    needs = {"examples": 2, "development": least // 2, "test": least}
    short = [
        f"the {name} split has {len(split.clusters)} and needs {needs[name]}"
        for name, split in splits.items()
        if len(split.clusters) < needs[name]
    ]
    if not short:
        return ""
    more = max(math.ceil(least / 0.4) - sum(len(one.clusters) for one in splits.values()), 10)
    return (
        f"There are too few labelled prompts to show a gain: {', and '.join(short)}. "
        f"Label about {more:,} more."
    )


def plan_tuning(judge: Judge, criterion: str = "", annotators: str = "") -> TuningPlan:
    chosen = criterion_for(judge, criterion, annotators)
    splits = split_labelled(judge.study, chosen, annotators)
    examples, development, test = splits.values()
    text = advice.examples(advice.lessons(judge, chosen, annotators, examples.keys), chosen)
    longest = judges.draft(judge.study, judge.name, candidate_spec(judge, chosen, text, set()))
    asks = [(judge, examples.keys + development.keys + test.keys), (longest, test.keys)]
    estimates = [
        estimate(one, Scope(pairs=keys, criterion=chosen.name))
        for one, keys in asks + [(longest, development.keys)] * len(KINDS)
        if keys
    ]
    items, prompts = len(test.keys), len(test.clusters)
    worth = items / (1 + _WITHIN_PROMPT * (items / prompts - 1)) if items else 0
    return TuningPlan(
        judge.title,
        chosen.name,
        [SplitSize(name, len(one.keys), len(one.clusters)) for name, one in splits.items()],
        round(_REACH / math.sqrt(worth), 2) if prompts >= MIN_PROMPTS else None,
        _too_small(splits, STEADY_PROMPTS),
        test_uses(judge.study, chosen),
        sum(one.calls for one in estimates) + 1,
        None if judge.price_in is None else sum(one.cost or 0 for one in estimates),
    )


def unfinished(judge: Judge) -> Tuning | None:
    return judge.study.tunings.filter(judge=judge.name, state__in=Tuning.UNFINISHED).first()


@transaction.atomic
def start_tuning(
    judge: Judge,
    criterion: str = "",
    annotators: str = "",
    budget: float | None = None,
    no_budget: bool = False,
    concurrency: int | None = None,
    anyway: bool = False,
    attended: bool = False,
) -> Tuning:
    study = lock_study(judge.study_id)
    chosen = criterion_for(judge, criterion, annotators)
    if unfinished(judge) or runs.unfinished_run(judge):
        raise Refusal(
            f"{judge.name!r} has an unfinished tuning or run. Finish or cancel that first."
        )
    splits = split_labelled(study, chosen, annotators)
    if hopeless := _too_small(splits, MIN_PROMPTS):
        raise Refusal(hopeless)
    if (small := _too_small(splits, STEADY_PROMPTS)) and not anyway:
        raise Refusal(f"{small} Or tune it anyway (--anyway).")
    judges.adopt_instructions(judge, study)
    tuning = Tuning(
        study=study,
        judge=judge.name,
        version=judge.version,
        criterion=chosen,
        annotators=annotators,
        splits={name: one.keys for name, one in splits.items()},
        concurrency=concurrency,
    )
    return _launch(tuning, budget, no_budget, attended)


@transaction.atomic
def resume_tuning(
    tuning: Tuning, budget: float | None = None, no_budget: bool = False, attended: bool = False
) -> Tuning:
    """What it has already spent counts towards a new budget."""
    tuning = Tuning.objects.select_for_update(no_key=True).get(pk=tuning.pk)
    if tuning.state not in Tuning.UNFINISHED:
        raise Refusal(f"This tuning is {tuning.state}.")
    if tuning.state == State.RUNNING and not is_unattended(tuning):
        return tuning
    return _launch(tuning, budget, no_budget, attended)


def is_unattended(tuning: Tuning) -> bool:
    return time.time() - tuning.heartbeat > runs.LEASE_SECONDS


def payer(tuning: Tuning) -> Run:
    """An unsaved run, which is how the budgets know who spends."""
    judge = judges.latest_judges(tuning.study, [tuning.title()])[0]
    return Run(judge=judge, budget=tuning.budget, waived=tuning.waived)


def _launch(tuning: Tuning, budget: float | None, no_budget: bool, attended: bool) -> Tuning:
    paying = payer(tuning)
    budgets.fund([paying], budget, no_budget)
    tuning.budget, tuning.waived = paying.budget, paying.waived
    tuning.state, tuning.message, tuning.heartbeat = State.RUNNING, "", time.time() * attended
    tuning.save()
    if not attended:
        background.wake("tuning", tuning.pk)
    return tuning


def pause_tuning(tuning: Tuning, message: str = "") -> None:
    Tuning.objects.filter(pk=tuning.pk, state=State.RUNNING).update(
        state=State.PAUSED, message=message
    )
    tuning.refresh_from_db()
    if tuning.run_id:
        runs.pause_run(tuning.run_id)


def cancel_tuning(tuning: Tuning, message: str = "") -> None:
    """Its candidates stay, with the replies that were paid for."""
    Tuning.objects.filter(pk=tuning.pk, state__in=Tuning.UNFINISHED).update(
        state=State.CANCELLED, message=message
    )
    tuning.refresh_from_db()
    if tuning.run:
        runs.cancel_run(tuning.run, message)


def pause_tunings_on_connection(connection: Connection, message: str) -> None:
    """A tuning that is between two runs would otherwise start the next one."""
    tuned_judges = connection.judges.filter(
        study=OuterRef("study"), name=OuterRef("judge"), version=OuterRef("version")
    )
    for tuning in Tuning.objects.filter(Exists(tuned_judges), state=State.RUNNING):
        pause_tuning(tuning, message)


def cancel_obsolete_tunings(study: Study) -> None:
    """The labels that a tuning learns from belong to the old wording, so it cannot resume."""
    for tuning in study.tunings.filter(state__in=Tuning.UNFINISHED, criterion__retired=True):
        cancel_tuning(tuning, describe_criterion_change(tuning.criterion.name))
