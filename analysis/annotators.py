"""How each person works, and what leaving one out would do. Nothing here excludes anyone."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from itertools import compress
from statistics import median

import numpy as np
from django.db.models import Count, F, Q

from analysis import wording
from analysis.cell_rows import cell_rows
from analysis.estimates import Row, number
from analysis.judge_versions import get_rejected_candidates
from analysis.loading import Family, StudyLabels, load
from analysis.stats import annotators as stats
from analysis.stats.conventions import Conventions
from analysis.stats.data import A_FIRST, INVALID, NOBODY, TIE, A, Votes
from analysis.stats.jackknife import MIN_PROMPTS
from annotation.devices import find_shared_device_users
from annotation.models import Seat, Turn
from studies import bulk
from studies.models import Item, Label, Rater, Study

MIN_GOLD, HASTY, MATRIX_VOTES = 0.7, 0.25, 30


@dataclass(frozen=True)
class Share:
    n: int
    value: float | None
    low: float | None
    high: float | None

    @classmethod
    def of(cls, successes: float, trials: float) -> Share:
        figures = stats.wilson(np.array(float(successes)), np.array(float(trials)))
        return cls(int(trials), *(float(one) if trials else None for one in figures))


@dataclass(frozen=True)
class Measures:
    id: int
    name: str
    simulated: bool
    excluded: bool
    items: int
    gold: Share
    agreement: float | None
    chose_first: Share
    repeats: Share
    median_seconds: float | None
    attention_checks: int
    attention_failed: int
    skipped: int
    flags: list[str]


@dataclass(frozen=True)
class Matrix:
    criteria: list[str]
    choices: list[str]
    # By likely truth, the chance of each answer. None where they met too few such items.
    rows: list[list[float | None]]


@dataclass(frozen=True)
class Change:
    figure: str
    with_them: float | None
    without_them: float | None


@dataclass(frozen=True)
class Effect:
    labels: int
    seats: int
    changes: list[Change]


@dataclass(frozen=True)
class Profile:
    measures: Measures
    matrices: list[Matrix]
    exclusion: Effect


def _people_labels(study: Study) -> StudyLabels:
    """Excluded people too: whoever decides about them needs their figures."""
    people = study.raters.filter(kind=Rater.Kind.HUMAN)
    labels = study.labels.filter(purpose=Label.Purpose.ORDINARY, rater__in=people)
    return load(study, labels.exclude(item__in=study.items.exclude(purpose=Item.Purpose.STUDY)))


def _valid_votes(family: Family, nobody: int) -> Votes:
    votes = family.data.humans.where(family.data.humans.choice != INVALID)
    return replace(votes, rater=np.where(votes.rater == NOBODY, nobody, votes.rater))


def _against(theirs: Q, known: Q, study: Study, same_rater: bool) -> dict[int, Share]:
    """How often each person's labels equal the known ones on the same item and criterion."""
    columns = ("item", "criterion", "rater", "choice")
    own = bulk.fetch(
        study.labels.filter(theirs, rater__kind=Rater.Kind.HUMAN).values_list(*columns)
    )
    others = Label.objects.filter(known, bulk.among("item", {row[0] for row in own})).order_by("id")
    answers = {row[: 2 + same_rater]: row[3] for row in bulk.fetch(others.values_list(*columns))}
    hits = Counter(
        (row[2], answers[key] == row[3]) for row in own if (key := row[: 2 + same_rater]) in answers
    )
    return {pk: Share.of(hits[pk, True], hits[pk, True] + hits[pk, False]) for pk, _ in hits}


def _seconds(study: Study) -> dict[int, float]:
    timed = study.labels.filter(rater__kind=Rater.Kind.HUMAN, seconds__isnull=False)
    times = defaultdict(list)
    for rater, _, seconds in bulk.fetch(timed.values_list("rater", "item", "seconds").distinct()):
        times[rater].append(seconds)
    return {rater: median(own) for rater, own in times.items()}


def measure_all(study: Study, labels: StudyLabels | None = None) -> list[Measures]:
    labels = labels or _people_labels(study)
    count = len(labels.raters) + 1
    matched, compared, first, sided = np.zeros((4, count))
    worked: list[np.ndarray] = [np.zeros(0, np.int64)]
    for family in labels.families:
        votes = _valid_votes(family, count - 1)
        sums = stats.leave_one_out(votes, family.data.choices, count)
        matched, compared = matched + sums[0], compared + sums[1]
        worked.append(family.data.item[votes.unit] * count + votes.rater)
        votes = votes.where((votes.side > 0) & (votes.choice != TIE) & family.data.pairwise)
        first += np.bincount(votes.rater, (votes.choice == A) == (votes.side == A_FIRST), count)
        sided += np.bincount(votes.rater, minlength=count)
    items = np.bincount(np.unique(np.concatenate(worked)) % count, minlength=count)
    purposes = [Item.Purpose.CHECK, *[Item.Purpose.STUDY] * study.gold_is_independent]
    on_gold = Q(item__in=study.items.filter(purpose__in=purposes)) & ~Q(
        purpose=Label.Purpose.REPEAT
    )
    gold = _against(on_gold, Q(rater__kind=Rater.Kind.GOLD), study, False)
    is_repeat = Q(purpose=Label.Purpose.REPEAT)
    repeats, seconds = _against(is_repeat, ~is_repeat, study, True), _seconds(study)
    attention = Q(kind=Turn.Kind.ATTENTION) & ~Q(outcome=Turn.Outcome.OPEN)
    turns = Turn.objects.filter(annotator__invitation=study.pk).values("annotator")
    counted = turns.annotate(
        checks=Count("id", filter=attention),
        failed=Count("id", filter=attention & Q(matched__lt=F("known"))),
        skipped=Count("id", filter=Q(outcome__gte=Turn.Outcome.SKIPPED)),
    )
    conduct = {
        row[0]: row[1:] for row in counted.values_list("annotator", "checks", "failed", "skipped")
    }
    none, usual = Share.of(0, 0), sorted(seconds.values())
    measures, sharing_ids = [], find_shared_device_users(study)
    for index, rater in enumerate(labels.raters.values()):
        if rater.kind == Rater.Kind.HUMAN and rater.name:
            one = Measures(
                rater.pk,
                rater.name,
                rater.simulated,
                rater.excluded,
                int(items[index]),
                gold.get(rater.pk, none),
                float(matched[index] / compared[index]) if compared[index] else None,
                Share.of(first[index], sided[index]),
                repeats.get(rater.pk, none),
                seconds.get(rater.pk),
                *conduct.get(rater.pk, (0, 0, 0)),
                flags=[],
            )
            measures.append(replace(one, flags=_flags(one, usual, rater.pk in sharing_ids)))
    return sorted(measures, key=lambda one: (not one.flags, -one.items))


def _flags(one: Measures, medians: list[float], shares_device: bool) -> list[str]:
    """Low agreement is no flag: it may be a minority's honest taste."""
    flags = []
    if one.gold.high is not None and one.gold.high < MIN_GOLD:
        flags.append("misses known answers")
    if one.median_seconds is not None and len(medians) > 1:
        peers = medians.copy()
        peers.remove(one.median_seconds)
        if one.median_seconds < HASTY * median(peers):
            flags.append("very fast")
    if one.attention_failed >= 2:
        flags.append("failed two attention checks")
    if shares_device:
        flags.append("shares an address and browser")
    return flags


def _build_matrix(family: Family, votes: Votes, rater_index: int, rater_count: int) -> Matrix:
    """Leave out the choices that nobody made, such as a tie that was never offered."""
    data = family.data
    is_used = np.bincount(votes.choice, minlength=data.choices) > 0
    if data.pairwise:
        is_used |= is_used[::-1]
    names = ["A", "Tie", "B"] if data.pairwise else family.criteria[0].categories
    renumbered = replace(votes, choice=(np.cumsum(is_used) - 1)[votes.choice])
    rows = stats.dawid_skene(renumbered, int(is_used.sum()), rater_count, data.pairwise)
    return Matrix(
        [criterion.name for criterion in family.criteria],
        list(compress(names, is_used)),
        [list(map(number, row)) for row in rows[rater_index].round(6)],
    )


def profile(rater: Rater) -> Profile:
    labels = _people_labels(rater.study)
    (measures,) = [one for one in measure_all(rater.study, labels) if one.id == rater.pk]
    index, count, matrices = list(labels.raters).index(rater.pk), len(labels.raters) + 1, []
    for family in labels.families:
        data, votes = family.data, _valid_votes(family, count - 1)
        company = np.bincount(votes.unit, minlength=data.units)[votes.unit] > 1
        if ((votes.rater == index) & company).sum() >= MATRIX_VOTES:
            matrices.append(_build_matrix(family, votes, index, count))
    return Profile(measures, matrices, _effect(rater))


def _effect(rater: Rater) -> Effect:
    study = rater.study
    others = Label.objects.counted(study).exclude(
        rater__in=[rater, *get_rejected_candidates(study)]
    )
    own = rater.labels.filter(purpose=Label.Purpose.ORDINARY, item__purpose=Item.Purpose.STUDY)
    both, without = (
        _headlines(cell_rows(load(study, labels), Conventions()))
        for labels in (others | own, others)
    )
    changes = [Change(name, value, without.get(name)) for name, value in both.items()]
    seats = Seat.objects.filter(annotator=rater.pk, state=Seat.State.FILLED).count()
    return Effect(own.count(), seats, changes)


def _headlines(report: Row) -> dict[str, float | None]:
    people = [row for row in report["humans"] if row["task"] is None and row["criterion"]]
    return {
        f"People’s alpha on {row['criterion']}": row["alpha_nominal"]["value"] for row in people
    } | {
        f"Kappa of {row['judge']}": row["cohen_kappa"]["value"]
        for row in wording.overall(report)
        if row["prompts"] >= MIN_PROMPTS
    }
