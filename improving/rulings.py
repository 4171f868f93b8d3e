"""An expert's rulings on hard items. They lie over the votes, and never replace or join them."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from django.db import transaction
from django.db.models import QuerySet

from analysis.caching import Figures
from analysis.context import Analysis
from analysis.stats.data import DUST, shares
from improving.models import FormerRuling
from studies import audit, bulk
from studies.errors import Refusal
from studies.labels import NewLabel, note_edit, record_labels
from studies.locks import lock_study
from studies.models import Criterion, Item, Label, Rater, Study

SPLIT, OPPOSED = "people split", "every judge opposes them"
MAX_REASON = 10_000
# Two people against one is a split, and three against one is not.
_CLEAR_MAJORITY = 0.7


@dataclass(frozen=True)
class Disputed:
    id: int
    pair: str
    criterion: str
    why: str


@dataclass(frozen=True)
class RulingResult:
    ruling: Label
    # More than one only where an import brought several rulings on the item.
    replaced: list[FormerRuling]


def queue(study: Study) -> list[Disputed]:
    """Those on which every judge opposes a majority first, then the most evenly split."""
    with Figures(study) as figures:
        return [Disputed(*row) for row in figures.get("disputed", lambda: _disputed(study))]


def _disputed(study: Study) -> list[tuple[int, str, str, str]]:
    found: list[tuple[float, int, str, str]] = []
    for one in Analysis(study).families:
        bench, data = one.bench, one.bench.data
        counts = bench.people.by_side.sum(1)
        share, favourite = shares(counts).max(-1), counts.argmax(-1)
        judged, backed = np.zeros((2, data.units))
        for _, judge in one.get_current_judges():
            judged += judge.valid > DUST
            backed += judge.weights[np.arange(data.units), favourite]
        opposed = (share > 0.5) & (judged > 0) & (backed < DUST)
        disputed = opposed | ((share > 0) & (share < _CLEAR_MAJORITY))
        disputed[data.rulings.unit] = False
        order = np.where(opposed, -share * judged, share)
        found += [
            (
                order[unit],
                int(data.item[unit]),
                one.family.criteria[data.criterion[unit]].name,
                OPPOSED if opposed[unit] else SPLIT,
            )
            for unit in np.flatnonzero(disputed).tolist()
        ]
    keys = dict(
        study.items.filter(bulk.among("id", {row[1] for row in found})).values_list("id", "key")
    )
    return [(item, keys[item], criterion, why) for _, item, criterion, why in sorted(found)]


def rulings(study: Study) -> QuerySet[Label]:
    made = study.labels.filter(
        rater__in=study.raters.filter(kind=Rater.Kind.GOLD), purpose=Label.Purpose.ADJUDICATED
    )
    return made.select_related("item", "criterion", "rater", "comment").order_by("-id")


def get_reason(ruling: Label) -> str:
    """An imported ruling may have none."""
    return ruling.comment.text if hasattr(ruling, "comment") else ""


def list_former_rulings(study: Study) -> QuerySet[FormerRuling]:
    return study.former_rulings.select_related("item", "criterion")


def find_subject(study: Study, pair: str, criterion_name: str) -> tuple[Item, Criterion]:
    """Return the item with the key `pair`, and the criterion to rule on. An empty `criterion_name`
    stands for the only criterion on which the item has people's votes or a ruling."""
    item = study.items.whole().filter(key=pair, purpose=Item.Purpose.STUDY).first()
    if item is None:
        raise Refusal(f"This study has no item called {pair!r}.")
    votes = item.labels.counting(study).filter(rater__kind=Rater.Kind.HUMAN)
    criterion_ids = {
        *votes.values_list("criterion", flat=True),
        *rulings(study).filter(item=item).values_list("criterion", flat=True),
    }
    criteria = {
        criterion.name: criterion for criterion in study.criteria.filter(id__in=criterion_ids)
    }
    if not criteria:
        raise Refusal(f"Nobody has voted on {pair!r}, so nothing is in dispute.")
    if not criterion_name and len(criteria) > 1:
        raise Refusal(f"Say which criterion (--criterion NAME): {', '.join(criteria)}.")
    if criterion_name and criterion_name not in criteria:
        raise Refusal(
            f"Nobody has voted on {pair!r} under {criterion_name!r}. "
            f"It has votes under: {', '.join(criteria)}."
        )
    return item, criteria[criterion_name or next(iter(criteria))]


@transaction.atomic
def rule(
    study: Study,
    expert: str,
    pair: str,
    criterion: str,
    choice: str,
    reason: str,
    replaceable_ids: Collection[int] | None = None,
) -> RulingResult:
    """Store the item's one ruling on a criterion. An earlier one moves to the history.

    If `replaceable_ids` is given, refuse to replace another expert's ruling whose id is not in it.
    """
    lock_study(study.pk)
    item, subject = find_subject(study, pair, criterion)
    codes = {subject.choice_names[code].casefold(): int(code) for code in subject.offered}
    if choice.casefold() not in codes:
        raise Refusal(f"The choices of {subject.name!r} are {', '.join(codes)}, not {choice!r}.")
    code, reason = codes[choice.casefold()], reason.strip()
    if not 0 < len(reason) <= MAX_REASON or "\0" in reason:
        raise Refusal(f"A ruling needs a reason, in up to {MAX_REASON:,} characters.")
    current = rulings(study).filter(item=item, criterion=subject)
    rater_name = _get_rater_name(expert)
    stored = current.values_list("rater__name", "choice", "comment__text")
    if list(stored) == [(rater_name, code, reason)]:  # the same request, sent twice
        return RulingResult(current.get(), [])
    replaced = [
        _end_ruling(ruling, expert, FormerRuling.Outcome.REPLACED, replaceable_ids)
        for ruling in current.all()
    ]
    rater, _ = study.raters.get_or_create(kind=Rater.Kind.GOLD, name=rater_name)
    purpose = Label.Purpose.ADJUDICATED.value
    record_labels(
        study.pk, [NewLabel(item.pk, subject.pk, rater.pk, code, purpose=purpose, comment=reason)]
    )
    return RulingResult(current.get(), replaced)


@transaction.atomic
def withdraw_ruling(
    study: Study,
    expert: str,
    pair: str,
    criterion: str,
    replaceable_ids: Collection[int] | None = None,
) -> list[FormerRuling]:
    """Move the item's ruling to the history. `replaceable_ids` is as for `rule`."""
    lock_study(study.pk)
    item, subject = find_subject(study, pair, criterion)
    withdrawn = [
        _end_ruling(ruling, expert, FormerRuling.Outcome.WITHDRAWN, replaceable_ids)
        for ruling in rulings(study).filter(item=item, criterion=subject)
    ]
    if not withdrawn:
        raise Refusal(f"{pair!r} has no ruling on {subject.name!r} to withdraw.")
    return withdrawn


def describe_former_ruling(former: FormerRuling) -> str:
    description = f"{former.outcome.capitalize()}: {former.choice} ({former.rater_name})"
    return (
        f"{description}, with the reason “{former.reason}”" if former.reason else f"{description}."
    )


def _get_rater_name(expert: str) -> str:
    return f"ruling by {expert}"


def _end_ruling(
    ruling: Label,
    expert: str,
    outcome: FormerRuling.Outcome,
    replaceable_ids: Collection[int] | None,
) -> FormerRuling:
    rater, pair = ruling.rater, ruling.item.key
    is_own = rater.name == _get_rater_name(expert)
    if not (is_own or replaceable_ids is None or ruling.pk in replaceable_ids):
        raise Refusal(
            f"Nothing was changed, because {pair!r} already has another expert's ruling: "
            f"{ruling.choice_name} ({rater.name}). To overrule it, ask to replace it (--replace)."
        )
    former = FormerRuling.objects.create(
        study=ruling.study,
        item=ruling.item,
        criterion=ruling.criterion,
        choice=ruling.choice_name,
        rater_name=rater.name,
        reason=get_reason(ruling),
        outcome=outcome.value,
        ended_by=expert,
    )
    action = "replaced a ruling" if outcome == outcome.REPLACED else "withdrew a ruling"
    audit.record(ruling.study, action, f"{ruling.choice_name} on {pair}, {rater.name}")
    ruling.delete()
    note_edit(former.study_id)
    if not rater.labels.exists():
        rater.delete()
    return former
