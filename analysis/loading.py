"""Reads a study's labels into the arrays that the statistics take."""

from dataclasses import dataclass

import numpy as np
from django.db.models import BigIntegerField, QuerySet, Value
from django.db.models.functions import Coalesce

from analysis.stats.data import NOBODY, TIE, Array, Labelled, Votes, numbered
from studies import bulk
from studies.errors import Refusal
from studies.exporting.filters import Filters
from studies.integer_columns import SMALL_COLUMNS, read_all, unpack
from studies.locks import whole_study
from studies.models import Choice, Criterion, Label, Rater, Study, Task
from studies.models.items import ASIDE

_NO_VOTE = (Label.Purpose.REPEAT, Label.Purpose.ADJUDICATED, Label.Purpose.TUNED_ON)


@dataclass(frozen=True)
class Family:
    """Criteria that can be pooled: all comparisons, or one criterion of another kind."""

    criteria: list[Criterion]
    data: Labelled
    both_bad: Array  # human votes, by unit
    simulated: Array  # human and gold labels, by unit
    # By unit: the length of A less that of B.
    length_lead: Array


@dataclass(frozen=True)
class StudyLabels:
    tasks: list[Task]
    raters: dict[int, Rater]
    families: list[Family]


@dataclass(frozen=True)
class Selection:
    """Which labels the figures are about. Empty stands for all."""

    task: str = ""
    criterion: str = ""
    model: str = ""
    against: str = ""  # with `model`, only their pairs with each other
    metadata: str = ""
    annotators: str = ""  # names, with commas between them

    def labels(self, study: Study, *also: Label.Purpose) -> QuerySet[Label]:
        """Those that count, those that some figures use beside them, and `also` these."""
        filters = Filters(
            task=self.task,
            model=self.model,
            metadata=self.metadata,
            criterion=self.criterion,
            everything=True,
        )
        labels = filters.labels(study).filter(
            purpose__in=[Label.Purpose.ORDINARY, *_NO_VOTE, *also]
        )
        left_out = {"rater": study.raters.filter(excluded=True), "item": study.items.filter(ASIDE)}
        for column, rows in left_out.items():
            if rows.exists():  # even an empty list is searched for every label
                labels = labels.exclude(**{f"{column}__in": rows})
        if self.against:
            labels = labels.filter(item__in=Filters(model=self.against).items(study))
        if self.annotators:
            people = dict(study.raters.filter(kind=Rater.Kind.HUMAN).values_list("name", "id"))
            names = (
                [self.annotators]
                if self.annotators in people
                else map(str.strip, self.annotators.split(","))
            )
            chosen = set(filter(None, names))
            if unknown := chosen - people.keys():
                known = ", ".join(list(filter(None, people))[:20]) or "none with a name"
                raise Refusal(
                    f"This study has no annotator called {min(unknown)!r}. It has: {known}."
                )
            others = [pk for name, pk in people.items() if name not in chosen]
            labels = labels.exclude(bulk.among("rater", others))
        return labels


def _or(column: str, otherwise: int) -> Coalesce:
    return Coalesce(column, Value(otherwise), output_field=BigIntegerField())


def load(study: Study, labels: QuerySet[Label] | None = None) -> StudyLabels:
    labels = Selection().labels(study) if labels is None else labels
    with whole_study(study.pk):
        _, item, criterion, rater, small = read_all(
            labels, "item", "criterion", "rater", SMALL_COLUMNS
        )
        item_id, task_id, cluster, model_a, model_b, length_lead = read_all(
            study.items.all(),
            "task",
            "cluster",
            _or("a__model", NOBODY),
            _or("b__model", NOBODY),
            _or("a__length", 0) - _or("b__length", 0),
        )
        tasks, criteria = list(study.tasks.all()), list(study.criteria.all())
        raters = {one.pk: one for one in study.raters.all()}
    choice, side, purpose, repeat = unpack(small)
    rater = np.searchsorted(list(raters), rater)
    kind = np.array([one.kind for one in raters.values()], str)
    named = np.array([bool(one.name) for one in raters.values()], bool)
    simulated = np.array([one.simulated and one.kind != "judge" for one in raters.values()], bool)
    is_human, is_gold, is_judge = (kind == name for name in ("human", "gold", "judge"))

    def family(members: list[Criterion]) -> Family:
        ids, pairwise = [one.pk for one in members], members[0].compares
        rows = np.flatnonzero(np.isin(criterion, ids))
        unit, first = numbered(item[rows], criterion[rows])
        at, who = np.searchsorted(item_id, item[rows[first]]), rater[rows]
        both_bad = (choice[rows] == Choice.BOTH_BAD) & pairwise
        votes = Votes(
            unit,
            np.where(named[who], who, NOBODY),
            side[rows],
            np.where(both_bad, TIE, choice[rows]),
            repeat[rows],
        )
        counts = ~np.isin(purpose[rows], _NO_VOTE)
        data = Labelled(
            choices=3 if pairwise else max(len(members[0].categories), 1),
            pairwise=pairwise,
            scale=members[0].kind == Criterion.Kind.SCORE,
            tasks=len(tasks),
            can_tie=np.array([one.ties or one.both_bad for one in members]),
            item=item_id[at],
            task=np.searchsorted([task.pk for task in tasks], task_id[at]),
            criterion=np.argsort(ids)[np.searchsorted(np.sort(ids), criterion[rows[first]])],
            prompt=cluster[at],
            model_a=model_a[at],
            model_b=model_b[at],
            humans=votes.where(is_human[who] & counts),
            gold=votes.where(is_gold[who] & counts),
            repeats=votes.where(is_human[who] & (purpose[rows] == Label.Purpose.REPEAT)),
            rulings=votes.where(purpose[rows] == Label.Purpose.ADJUDICATED),
            judges={
                pk: own
                for index, pk in enumerate(raters)
                if is_judge[index] and len((own := votes.where((who == index) & counts)).unit)
            },
            with_taught={
                list(raters)[index]: votes.where(who == index)
                for index in np.unique(who[purpose[rows] == Label.Purpose.TUNED_ON]).tolist()
            },
            gold_is_independent=study.gold_is_independent,
        )
        return Family(
            members,
            data,
            np.bincount(unit, both_bad & is_human[who] & counts),
            np.bincount(unit, simulated[who]),
            length_lead[at],
        )

    labelled = set(np.flatnonzero(np.bincount(criterion)).tolist())
    used = [one for one in criteria if one.pk in labelled]
    groups = [[one for one in used if one.compares], *([one] for one in used if not one.compares)]
    return StudyLabels(tasks, raters, [family(members) for members in groups if members])
