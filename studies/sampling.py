"""Drawing random samples of items, and recording those that were drawn elsewhere."""

import random
from collections.abc import Iterable
from typing import Any

from django.db import transaction
from django.db.models import Max

from studies import bulk
from studies.criteria import active_criteria, asked_of, ensure_criteria
from studies.errors import Refusal
from studies.locks import lock_study
from studies.models import Drawn, Sample, Study
from studies.signals import work_changed


def is_held_out(cluster: Any) -> Any:
    """Whether tuning keeps a prompt, or each of an array of them, for its test split."""
    return cluster % 5 >= 3


def record_sample(study: Study, method: str, item_ids: Iterable[int] = ()) -> Sample:
    newest = study.items.aggregate(newest=Max("id"))["newest"]
    sample = study.samples.create(method=method, newest_item_id=newest)
    earlier = set(Drawn.objects.filter(sample__study=study).values_list("item", flat=True))
    bulk.insert(
        Drawn, ("item_id", "sample_id"), [(pk, sample.pk) for pk in set(item_ids) - earlier]
    )
    return sample


@transaction.atomic
def draw_sample(study: Study, size: int, seed: int | None = None) -> Sample:
    """Every item not yet drawn has the same chance, and each task gets its share to within one."""
    lock_study(study.pk)
    ensure_criteria(study)
    left = study.items.filter(asked_of(active_criteria(study.pk)), drawn=None)
    items, rng = bulk.fetch(left.order_by("id").values_list("task", "id")), random.Random(seed)
    if size < 1 or not items:
        raise Refusal(
            "A sample has at least one item." if items else "Every item has been drawn already."
        )
    rng.shuffle(items)
    items.sort(key=lambda item: item[0])
    size, start = min(size, len(items)), rng.randrange(len(items))
    picked = [items[(start + step * len(items)) // size][1] for step in range(size)]
    sample = record_sample(study, Sample.Method.STRATIFIED, picked)
    work_changed.send(Study, study=study)
    return sample
