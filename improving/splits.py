"""Splitting labelled prompts three ways, so that what proves a judge never taught it."""

from collections import defaultdict
from dataclasses import dataclass

from django.db.models import QuerySet

from analysis.loading import Selection
from studies.models import Choice, Criterion, Label, Rater, Study
from studies.sampling import is_held_out

SPLITS = ("examples", "development", "test")


@dataclass(frozen=True)
class Split:
    keys: list[str]
    clusters: set[int]


def split_of(cluster: int) -> str:
    """By a hash of the prompt alone, so that no later label, sample or study can move it."""
    return "test" if is_held_out(cluster) else "development" if cluster % 5 else "examples"


def taste(study: Study, criterion: Criterion, annotators: str) -> QuerySet[Label]:
    """The votes of these people, or the gold labels if nobody has voted."""
    labels = Selection(criterion=criterion.name, annotators=annotators).labels(study)
    labels = labels.filter(purpose=Label.Purpose.ORDINARY).exclude(choice=Choice.INVALID)
    votes = labels.filter(rater__in=study.raters.filter(kind=Rater.Kind.HUMAN))
    gold = labels.filter(rater__in=study.raters.filter(kind=Rater.Kind.GOLD))
    return votes if annotators or votes.exists() else gold


def split_labelled(study: Study, criterion: Criterion, annotators: str) -> dict[str, Split]:
    labelled = study.items.filter(id__in=taste(study, criterion, annotators).values("item"))
    found: dict[str, Split] = defaultdict(lambda: Split([], set()))
    for key, cluster in labelled.order_by("digest").values_list("key", "cluster"):
        found[split_of(cluster)].keys.append(key)
        found[split_of(cluster)].clusters.add(cluster)
    return {name: found[name] for name in SPLITS}
