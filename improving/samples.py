"""Drawing a sample for oneself or the crowd, and what more labels would buy."""

import math
from dataclasses import dataclass

from django.db import transaction
from django.db.models import Q

from analysis import wording
from analysis.report import build_report
from annotation import invitations, own_sample, planning
from annotation.desk import Desk
from studies.criteria import active_criteria, asked_of
from studies.errors import Refusal
from studies.models import Item, Label, Rater, Study
from studies.sampling import draw_sample

# Two fifths of the first sample become the test split, give or take, and a verdict needs 50.
FIRST_SIZE, TOP_UP = 150, 50
# Half-widths with one item: of a kappa of 0.5 on two choices, and of a share of one half.
_KAPPA_REACH, _RATE_REACH = 1.7, 0.98


@dataclass(frozen=True)
class Option:
    """What labelling so many more items would give and cost. The reaches are half-widths."""

    more: int
    total: int
    kappa_reach: float
    rate_reach: float
    own_minutes: int
    crowd_cost: float


@dataclass(frozen=True)
class SamplePlan:
    items: int
    drawn: int
    labelled: int
    suggested: int
    # False while the reach of kappa is a typical one, and not scaled from this study's own.
    measured: bool
    options: list[Option]


def _counts(study: Study) -> tuple[int, int]:
    criteria = active_criteria(study.pk)
    items = study.items.filter(asked_of(criteria) if criteria else Q(purpose=Item.Purpose.STUDY))
    return items.count(), items.exclude(drawn=None).count()


def _suggested(items: int, drawn: int) -> int:
    return min(max(FIRST_SIZE - drawn, TOP_UP), items - drawn)


def plan(study: Study) -> SamplePlan:
    items, drawn = _counts(study)
    people = study.raters.filter(kind=Rater.Kind.HUMAN)
    labelled = (
        Label.objects.counted(study).filter(rater__in=people).values("item").distinct().count()
    )
    best = wording.overall(build_report(study, parts=["agreement"]))[:1] if labelled else []
    kappa = best[0]["cohen_kappa"] if best and best[0]["reference"] == "people" else {}
    measured = kappa.get("low") is not None
    reach = (kappa["high"] - kappa["low"]) / 2 * math.sqrt(labelled) if measured else _KAPPA_REACH
    invitation = invitations.invitation_of(study)
    seconds = planning.plan(Desk(invitation)).seconds_an_item
    each = seconds / 3600 * invitation.hourly_pay * (1 + invitation.fee_percent / 100)
    suggested = _suggested(items, drawn)
    sizes = {min(size, items - labelled) for size in (suggested, 50, 200, 500, 2000)} - {0}
    options = [
        Option(
            more,
            labelled + more,
            round(min(reach / math.sqrt(labelled + more), 1), 3),
            round(min(_RATE_REACH / math.sqrt(labelled + more), 0.5), 3),
            math.ceil((more + own_sample.repeats_with(more) * (not labelled)) * seconds / 60),
            round(more * invitation.per_item * each, 2),
        )
        for more in sorted(sizes)
        if more > 0
    ]
    return SamplePlan(items, drawn, labelled, suggested, measured, options)


def _draw(study: Study, size: int | None, waiting: bool) -> None:
    """With no size given, work that is still waiting comes before a new draw."""
    if size is None and not waiting:
        size = _suggested(*_counts(study)) or 1
    if size:
        draw_sample(study, size)


@transaction.atomic
def label_myself(study: Study, name: str, size: int | None = None) -> str:
    """The link at which this person labels the sample. A size tops it up by so many."""
    person = own_sample.enrol(study, name)
    if person.rater.excluded:
        raise Refusal(f"{name} is excluded from this study. Let them back in first.")
    _draw(study, size, (person.quota or 0) > person.answered)
    return own_sample.enrol(study, name).url


@transaction.atomic
def send_to_crowd(study: Study, size: int | None = None) -> str:
    """Open the study on the drawn items alone. Returns the invitation's link."""
    _draw(study, size, _counts(study)[1] > 0)
    return invitations.invite(study, sample_only=True).url
