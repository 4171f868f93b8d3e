"""Labels that cost no call: those of rules, of panels, and of pairs whose responses have scores."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from statistics import median_low

from django.db.models import Q, QuerySet

from judging.models import FIRST_RECHECK, Judge, Score
from judging.rules import RULES
from studies import bulk
from studies.criteria import applies
from studies.labels import NewLabel, put_labels
from studies.models import Choice, Criterion, Item, Label, PendingImport, Rater
from studies.slices import give_way

_LEAN = {Choice.A: 1, Choice.B: -1}
_BATCH = 1_000


def _batches(items: QuerySet[Item]) -> Iterator[list[int]]:
    ids = list(items.order_by("id").values_list("id", flat=True))
    for at in range(0, len(ids), _BATCH):
        give_way()
        yield ids[at : at + _BATCH]


def apply_rule(
    judge: Judge, items: QuerySet[Item], criteria: list[Criterion], repeats: int
) -> None:
    rule = RULES[judge.rule]
    for ids in _batches(items):
        verdicts = (
            (item, criterion, repeat, rule(item, criterion, repeat))
            for item in Item.objects.filter(bulk.among("id", ids)).select_related(
                "prompt", "a", "b"
            )
            for criterion in criteria
            if applies(criterion, item.task_id, item.is_pair)
            for repeat in range(repeats)
        )
        _put(
            judge,
            (
                NewLabel(item.pk, one.pk, 0, choice, repeat=repeat)
                for item, one, repeat, choice in verdicts
                if choice is not None
            ),
        )


def signed(judge: Judge, labels: Iterable[NewLabel]) -> list[NewLabel]:
    """As this judge's. Those that would flatter it, or blur it with its later self, are marked
    here, so that no figure or export has to know of them."""
    labels, tuned_on = list(labels), set[int]()
    if judge.tuned_on:
        seen = set(map(int, judge.tuned_on))
        items = Item.objects.filter(bulk.among("id", {label.item_id for label in labels}))
        tuned_on = {pk for pk, cluster in items.values_list("id", "cluster") if cluster in seen}

    def purpose(label: NewLabel) -> int:
        if label.repeat >= FIRST_RECHECK:
            return Label.Purpose.RECHECK
        return Label.Purpose.TUNED_ON if label.item_id in tuned_on else label.purpose

    rater = judge.rater_id or 0
    return [
        label._replace(rater_id=rater, choice=int(label.choice), purpose=int(purpose(label)))
        for label in labels
    ]


def _put(judge: Judge, labels: Iterable[NewLabel]) -> None:
    put_labels(judge.study_id, signed(judge, labels))


def _by_sign(lean: float) -> int:
    return Choice.A if lean > 1e-9 else Choice.B if lean < -1e-9 else Choice.TIE


def _majority(choices: list[int], criterion: Criterion) -> int:
    """Of the valid ones. A draw between grades is no verdict."""
    valid = [choice for choice in choices if choice != Choice.INVALID]
    if not valid:
        return Choice.INVALID
    if criterion.compares:
        return _by_sign(sum(_LEAN.get(Choice(choice), 0) for choice in valid))
    if criterion.kind == Criterion.Kind.SCORE:
        return median_low(valid)
    (first, most), *others = Counter(valid).most_common(2)
    return Choice.INVALID if others and others[0][1] == most else first


def convene_panel(judge: Judge, items: QuerySet[Item]) -> None:
    """Each member has one vote, the net of its orders and repeats. The panel waits for them all."""
    members = judge.study.raters.filter(kind=Rater.Kind.JUDGE, name__in=judge.members)
    criteria = judge.study.criteria.in_bulk()
    for ids in _batches(items):
        said: dict[tuple[int, int], dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
        labels = Label.objects.filter(bulk.among("item", ids), rater__in=members)
        labels = labels.exclude(purpose=Label.Purpose.RECHECK)
        taught = set(labels.filter(purpose=Label.Purpose.TUNED_ON).values_list("item", flat=True))
        for item, criterion, rater, choice in bulk.fetch(
            labels.values_list("item", "criterion", "rater", "choice")
        ):
            said[item, criterion][rater].append(choice)
        verdicts = (
            NewLabel(
                item,
                pk,
                0,
                _majority([_majority(own, criteria[pk]) for own in votes.values()], criteria[pk]),
                purpose=Label.Purpose.TUNED_ON if item in taught else Label.Purpose.ORDINARY,
            )
            for (item, pk), votes in said.items()
            if len(votes) == len(judge.members)
        )
        _put(judge, verdicts)


def compare_scores(judge: Judge, response_ids: Iterable[int] | None = None) -> None:
    """Give a verdict to each pair, of these responses or of any, that now has both its scores."""
    items = judge.study.items.exclude(b=None)
    if response_ids is not None:
        touched = list(response_ids)
        items = Item.objects.filter(
            Q(bulk.among("a", touched)) | Q(bulk.among("b", touched))
        ).exclude(b=None)
    for ids in _batches(items.exclude(PendingImport.hidden(judge.study_id, Item))):
        pairs = bulk.fetch(Item.objects.filter(bulk.among("id", ids)).values_list("id", "a", "b"))
        stored = Score.objects.filter(
            bulk.among("response", {pk for pair in pairs for pk in pair[1:]}), judge=judge
        )
        scores: dict[int, dict[tuple[int, int], Score]] = defaultdict(dict)
        for score in stored:
            scores[score.response_id][score.criterion_id, score.repeat] = score
        _put(
            judge,
            (
                _compared(item, scores[a][key], scores[b][key])
                for item, a, b in pairs
                for key in scores[a]
                if key in scores[b]
            ),
        )


def _compared(item_id: int, a: Score, b: Score) -> NewLabel:
    choice = Choice.INVALID if a.value is None or b.value is None else _by_sign(a.value - b.value)
    why = f"On A: {a.reasoning}\n\nOn B: {b.reasoning}" if a.reasoning or b.reasoning else ""
    return NewLabel(
        item_id,
        a.criterion_id,
        0,
        choice,
        repeat=a.repeat,
        score_a=a.value,
        score_b=b.value,
        comment=why,
    )
