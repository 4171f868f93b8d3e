"""Which calls a run has to make, and what they are likely to cost."""

import random
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import orjson
from django.db.models import Q, QuerySet

from judging.cases import Subject, load_cases
from judging.models import FIRST_RECHECK, Call, Judge
from studies import bulk
from studies.criteria import active_criteria, applies, asked_of
from studies.errors import Refusal
from studies.exporting.filters import Filters
from studies.models import Criterion, Item, Label, Prompt, Rater, Response, Study
from studies.slices import paced, stretches

Mode = Judge.Mode
MAX_REPEATS = FIRST_RECHECK
_CHARACTERS_A_TOKEN, _USUAL_TOKENS_OUT, _SAMPLE = 4, 200, 100


@dataclass(frozen=True)
class Scope:
    """What a run covers. With nothing said, it is every study item."""

    task: str = ""
    model: str = ""
    metadata: str = ""
    criterion: str = ""
    # Only what people, or a gold key, have labelled.
    labelled: bool = False
    # So many at random. A larger sample holds a smaller one, and every judge gets the same.
    sample: int | None = None
    probes: bool = False
    repeats: int = 1
    first_repeat: int = 0
    # The ids of items, in place of all the filters above.
    pairs: list[str] = field(default_factory=list)
    # For writers: how their responses are paired, as the options of an import.
    pairing: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not 1 <= self.repeats <= MAX_REPEATS or (self.sample is not None and self.sample < 1):
            raise Refusal(
                f"Repeats are from 1 to {MAX_REPEATS}, and a sample has at least one item."
            )

    def criteria(self, judge: Judge) -> list[Criterion]:
        criteria = [
            one for one in active_criteria(judge.study_id) if self.criterion in ("", one.name)
        ]
        if judge.mode in (Mode.RULE, Mode.PANEL):
            return criteria
        return [one for one in criteria if one.compares != (judge.mode == Mode.GRADE)]

    def items(self, judge: Judge) -> QuerySet[Item]:
        study = judge.study
        if self.probes:
            return study.items.filter(purpose=Item.Purpose.PROBE)
        if self.pairs:
            return study.items.filter(bulk.among("key", self.pairs))
        items = Filters(task=self.task, model=self.model, metadata=self.metadata).items(study)
        items = items.filter(asked_of(self.criteria(judge)))
        if self.labelled:
            people = study.raters.exclude(kind=Rater.Kind.JUDGE)
            items = items.filter(
                id__in=Label.objects.counted(study).filter(rater__in=people).values("item")
            )
        return self._sampled(items)

    def prompts(self, study: Study) -> QuerySet[Prompt]:
        probes = study.items.filter(purpose=Item.Purpose.PROBE).values("prompt")
        prompts = Prompt.objects.filter(task__study=study).exclude(text="").exclude(id__in=probes)
        return self._sampled(prompts.filter(task__name=self.task) if self.task else prompts)

    def _sampled(self, rows: QuerySet) -> QuerySet:
        # A digest is a hash of the texts, so its order is random and the same everywhere.
        return (
            rows
            if self.sample is None
            else rows.filter(
                bulk.among(
                    "id", rows.order_by("digest").values_list("id", flat=True)[: self.sample]
                )
            )
        )


def _wanted(
    judge: Judge, scope: Scope
) -> Iterator[tuple[tuple[int | None, int | None, int | None], int, list[Criterion]]]:
    """Each subject's ids, the side to show first, and the criteria to ask of it. Subjects come in
    random order, so that a run stopped early has covered all tasks alike."""
    if judge.mode == Mode.GENERATE:
        written = Response.objects.filter(model__in=judge.study.language_models.named(judge.title))
        prompts = scope.prompts(judge.study).exclude(id__in=written.values("prompt"))
        yield from (
            ((None, None, pk), 0, [])
            for (pk,) in bulk.fetch(prompts.order_by("digest").values_list("id"))
        )
        return
    criteria, scored = scope.criteria(judge), set[int]()
    asked: dict[tuple[int, bool], list[Criterion]] = {}
    for pk, task, a, b in paced(
        bulk.fetch(scope.items(judge).order_by("digest").values_list("id", "task", "a", "b"))
    ):
        if (task, bool(b)) not in asked:
            asked[task, bool(b)] = [one for one in criteria if applies(one, task, bool(b))]
        if not (own := asked[task, bool(b)]):
            continue
        if judge.mode == Mode.SCORE:
            yield from (((None, response, None), 0, own) for response in {a, b} - scored)
            scored |= {a, b}
        else:
            yield from (((pk, None, None), side, own) for side in ((1, 2) if b else (0,)))


def missing_calls(judge: Judge, scope: Scope, covering: Q) -> Iterator[Subject]:
    """What the scope needs beyond the judge's calls that match `covering`."""
    ids = dict(judge.study.criteria.values_list("name", "id"))
    covered: set[tuple] = set()
    if judge.pk:
        for calls in stretches(Call.objects.filter(covering, judge=judge)):
            for row in map(Subject._make, bulk.fetch(calls.values_list(*Subject._fields))):
                asked = [row.criterion_id, *map(ids.get, orjson.loads(row.also))]
                covered.update((row[:3], one, row.shown_first, row.repeat) for one in asked)
    for about, side, criteria in _wanted(judge, scope):
        if not criteria and (about, None, 0, 0) not in covered:
            yield Subject(*about, None, "[]", 0, 0)
        for repeat in range(scope.first_repeat, scope.first_repeat + scope.repeats):
            left = [one for one in criteria if (about, one.pk, side, repeat) not in covered]
            for first, *rest in [left] if judge.together and left else ([one] for one in left):
                yield Subject(
                    *about,
                    first.pk,
                    orjson.dumps([one.name for one in rest]).decode(),
                    side,
                    repeat,
                )


@dataclass(frozen=True)
class Estimate:
    judge: str
    calls: int
    tokens_in: int
    tokens_out: int
    # None without prices.
    cost: float | None


def estimate(judge: Judge, scope: Scope) -> Estimate:
    """From a sample of the real prompts, and the length of this judge's replies so far."""
    if judge.connection_id is None:
        return Estimate(judge.title, 0, 0, 0, 0)
    subjects = list(missing_calls(judge, scope, Q(state=Call.State.ANSWERED)))
    cases = load_cases(judge, random.Random(0).sample(subjects, min(len(subjects), _SAMPLE)))
    characters = sum(len(turn["content"]) for case in cases for turn in case.question().messages)
    answered = Call.objects.filter(judge=judge.pk, tokens_out__isnull=False).values_list(
        "tokens_out", flat=True
    )
    seen = [count or 0 for count in answered[:_SAMPLE]]
    guess = (
        _USUAL_TOKENS_OUT
        * sum(len(case.brief.criteria) or 3 for case in cases)
        / max(len(cases), 1)
        / (1 if judge.reasons else 20)
    )
    each_out = sum(seen) / len(seen) if seen else min(guess, judge.max_tokens or guess)
    tokens_in = round(characters / max(len(cases), 1) / _CHARACTERS_A_TOKEN * len(subjects))
    tokens_out = round(each_out * len(subjects))
    return Estimate(
        judge.title, len(subjects), tokens_in, tokens_out, judge.cost(tokens_in, tokens_out)
    )


def nothing_to_ask(judge: Judge) -> str:
    needs: dict[str, str] = {
        Mode.GRADE: "single responses with a criterion to grade them on",
        Mode.GENERATE: "prompts left to answer",
    }
    return (
        f"Among what {judge.title!r} is to be run on, there are no "
        f"{needs.get(judge.mode, 'pairs with a criterion to compare them on')}."
    )
