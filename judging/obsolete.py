"""Finding the calls that ask a criterion which the study no longer asks."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import orjson
from django.db.models import QuerySet
from django.db.models.functions import Coalesce

from judging.models import Call
from studies import bulk
from studies.models import Criterion, Study


@dataclass
class ObsoleteCalls:
    call_ids: list[int] = field(default_factory=list)
    criterion_names: set[str] = field(default_factory=set)


def find_obsolete_calls(
    study: Study, calls: QuerySet[Call], deleted: Criterion | None = None
) -> ObsoleteCalls:
    """Return those of `calls` that ask a retired criterion, the criterion that is about to be
    `deleted`, or a criterion on a task to which it no longer applies."""
    criteria = list(study.criteria.prefetch_related("tasks"))
    names = {criterion.pk: criterion.name for criterion in criteria}
    # For each criterion that is not asked of every task, the tasks of which it is asked.
    allowed_tasks: dict[str, set[int]] = {}
    for criterion in criteria:
        if criterion.retired or criterion == deleted:
            allowed_tasks[criterion.name] = set()
        elif task_ids := {task.pk for task in criterion.tasks.all()}:
            allowed_tasks[criterion.name] = task_ids
    obsolete = ObsoleteCalls()
    if not allowed_tasks:
        return obsolete
    for call_id, criterion_id, also, task_id in _fetch_subjects(calls):
        unasked = {
            name
            for name in (names[criterion_id], *orjson.loads(also))
            if name in allowed_tasks and task_id not in allowed_tasks[name]
        }
        if unasked:
            obsolete.call_ids.append(call_id)
            obsolete.criterion_names |= unasked
    return obsolete


def _fetch_subjects(calls: QuerySet[Call]) -> Iterable[tuple]:
    task = Coalesce("item__task", "response__prompt__task")
    return bulk.fetch(calls.exclude(criterion=None).values_list("id", "criterion", "also", task))
