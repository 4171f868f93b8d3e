"""Changing a study's tasks, models and criteria, without changing what its labels meant."""

import math
import re
from collections.abc import Mapping
from typing import Any

from django.db import transaction
from django.db.models import RESTRICT, QuerySet

from studies import audit
from studies.criteria import MAX_CATEGORIES, active_criteria, next_position
from studies.errors import Refusal
from studies.labels import NewLabel, record_labels
from studies.locks import lock_study
from studies.models import Criterion, Item, Label, LanguageModel, Prompt, Rater, Study, Task
from studies.plurals import format_count
from studies.signals import (
    criteria_changed,
    criterion_usage_requested,
    incomplete_answer_count_requested,
    work_changed,
)

_WORDING = ("question", "guideline")
_CHOICES = ("kind", "ties", "both_bad", "categories")
_VERSION = re.compile(r"@\d+$")


def save_study(study: Study, values: Mapping[str, Any]) -> Study:
    for field, value in values.items():
        setattr(study, field, value)
    study.save(update_fields=list(values))
    return study


@transaction.atomic
def save_named[Named: (Task, LanguageModel)](named: Named, values: Mapping[str, Any]) -> Named:
    """Add or change a task or a model."""
    lock_study(named.study_id)
    for field, value in values.items():
        setattr(named, field, value)
    others = type(named).objects.filter(study=named.study).exclude(pk=named.pk)
    if others.named(named.name).exists():
        raise Refusal(f"The name {named.name!r} is taken, or was before a rename.")
    if not all(math.isfinite(score) for score in values.get("scores", {}).values()):
        raise Refusal("A capability score must be a number.")
    named.save()
    return named


@transaction.atomic
def remove_task(task: Task) -> None:
    lock_study(task.study_id)
    if Prompt.objects.filter(task=task).exists():
        raise Refusal(f"{task.name!r} has items, so it stays.")
    if task.criteria.exists():
        raise Refusal(f"A criterion is asked of {task.name!r}. Change that first.")
    audit.record(task.study, "deleted a task", task.name)
    task.delete()


def has_labels(criterion: Criterion) -> bool:
    """Or anything else that answers it and must not be deleted with it, such as a judge's
    scores."""
    kept = (one for one in Criterion._meta.related_objects if one.on_delete is RESTRICT)
    return any(getattr(criterion, str(one.related_name)).exists() for one in kept)


def is_in_use(criterion: Criterion) -> bool:
    """Whether it has labels, or is on an annotator's screen and so may still get one."""
    if has_labels(criterion):
        return True
    responses = criterion_usage_requested.send(Criterion, criterion=criterion)
    return not criterion.retired and any(is_used for _, is_used in responses)


def current_version(study: Study, name: str) -> Criterion | None:
    """The criterion of this name or, if that was replaced, what replaced it."""
    found = study.criteria.filter(name=name).first()
    if found is None or not found.retired:
        return found
    stem = _VERSION.sub("", name)
    return study.criteria.filter(name__startswith=f"{stem}@", retired=False).last() or found


@transaction.atomic
def save_criterion(
    study: Study,
    old: Criterion | None,
    values: Mapping[str, Any],
    same_meaning: bool = False,
    new_id: int | None = None,
) -> Criterion:
    """Add or change a criterion. If it is in use and would mean something else, it is retired with
    its labels and a new version takes its place. `same_meaning` says that new wording only
    corrects the old; choices can never change in place."""
    lock_study(study.pk)
    values = dict(values)
    tasks = values.pop("tasks", list(old.tasks.all()) if old else [])
    kept = (
        {
            field: getattr(old, field)
            for field in ("name", "retired", "position", *_WORDING, *_CHOICES)
        }
        if old
        else {}
    )
    new = Criterion(study=study, **{"position": next_position(study)} | kept | values)
    if not new.question:
        raise Refusal(f"The criterion {new.name!r} needs a question.")
    _tidy_choices(new)
    if old:
        _tidy_choices(old)
        _succeed(old, new, same_meaning)
    new.pk = new.pk or new_id
    others = study.criteria.exclude(pk=new.pk).values_list("name", flat=True)
    if new.name.casefold() in map(str.casefold, others):
        raise Refusal(f"There is already a criterion called {new.name!r}.")
    new.save()
    new.tasks.set(tasks)
    if old and old.pk and old.pk != new.pk:
        _copy_known_answers(old, new)
    _announce_change(study)
    return new


def save_inferred_criterion(criterion: Criterion) -> list[str]:
    """Save a criterion that only an import's labels name. Returns notes for the import's summary.

    It is saved as retired if asking it would hand answered items out again, which costs pay."""
    criterion.save()
    answer_count = _count_incomplete_answers(criterion.study, [criterion])
    if not answer_count:
        return []
    criterion.retired = True
    criterion.save(update_fields=["retired"])
    return [
        f"The new criterion {criterion.name!r} has its labels, but annotators and judges are not "
        f"asked it, since {format_count(answer_count, 'answer')} would have to be collected "
        "again. To ask it, choose “Ask it again” under Criteria."
    ]


def require_no_repeated_work(study: Study, values: Mapping[str, Any]) -> None:
    """Refuse a new criterion with these `values` if it would hand answered items out again."""
    with transaction.atomic():
        kind = values.get("kind", Criterion.Kind.PAIR)
        criterion = study.criteria.create(name=values["name"], kind=kind)
        answer_count = _count_incomplete_answers(study, [criterion])
        transaction.set_rollback(True)
    if answer_count:
        raise Refusal(
            f"This study has no criterion {criterion.name!r}, and adding it means collecting up to "
            f"{format_count(answer_count, 'answer')} again. To do so, add it under Criteria first."
        )


def describe_incomplete_answers(study: Study) -> list[str]:
    """Notes on the annotation work that an import in progress adds by changing the criteria."""
    answer_count = _count_incomplete_answers(study, active_criteria(study.pk))
    if not answer_count:
        return []
    return [
        "The questions change, so items that people have answered are handed out again. "
        f"That takes up to {format_count(answer_count, 'more answer')}, with their time and pay."
    ]


def _count_incomplete_answers(study: Study, criteria: list[Criterion]) -> int:
    responses = incomplete_answer_count_requested.send(Study, study=study, criteria=criteria)
    return sum(int(answer_count or 0) for _, answer_count in responses)


def _announce_change(study: Study) -> None:
    criteria_changed.send(Study, study=study)
    work_changed.send(Study, study=study)


def get_known_answers(criterion: Criterion) -> QuerySet[Label]:
    """Its gold labels on practice and check items."""
    items = criterion.study.items.filter(purpose__in=[Item.Purpose.PRACTICE, Item.Purpose.CHECK])
    return criterion.labels.filter(item__in=items, rater__kind=Rater.Kind.GOLD)


def _copy_known_answers(old: Criterion, new: Criterion) -> None:
    """Keep practice and check items in use on `new`, wherever it offers their known choice."""
    if old.compares != new.compares:
        return
    new_codes = {new.choice_names[code]: int(code) for code in new.offered}
    labels = get_known_answers(old).exclude(item__in=get_known_answers(new).values("item"))
    rows = labels.order_by("id").values_list(
        "item", "rater", "choice", "shown_first", "repeat", "comment__text"
    )
    copies = [
        NewLabel(item_id, new.pk, rater_id, code, shown_first, repeat, comment=comment or "")
        for item_id, rater_id, choice, shown_first, repeat, comment in rows
        if (code := new_codes.get(old.choice_names[choice])) is not None
    ]
    if copies:
        record_labels(new.study_id, copies)


def _succeed(old: Criterion, new: Criterion, same_meaning: bool) -> None:
    guarded = _CHOICES if same_meaning else _CHOICES + _WORDING
    changed = any(getattr(old, field) != getattr(new, field) for field in guarded)
    if changed and not is_in_use(old):
        old.delete()
    elif changed:
        old.retired = True
        old.save(update_fields=["retired"])
        if new.name == old.name:
            stem, names = (
                _VERSION.sub("", old.name)[:190],
                set(old.study.criteria.values_list("name", flat=True)),
            )
            new.name = next(
                name for n in range(2, len(names) + 3) if (name := f"{stem}@{n}") not in names
            )
    elif new.name != old.name and has_labels(old):
        raise Refusal("A criterion that has labels keeps its name, since exports and files use it.")
    if not changed:
        new.pk = old.pk


def _tidy_choices(criterion: Criterion) -> None:
    if criterion.compares:
        criterion.categories = []
        return
    criterion.ties, criterion.both_bad, names = True, False, criterion.categories
    if criterion.pk:
        return  # an import may have found just one grade
    folded = {name.casefold() for name in names}
    if not 2 <= len(names) <= MAX_CATEGORIES or len(folded) < len(names) or "invalid" in folded:
        raise Refusal(
            f"Give from 2 to {MAX_CATEGORIES} different grades or points, none called invalid."
        )
    if criterion.kind == Criterion.Kind.SCORE:
        start = int(names[0]) if re.fullmatch(r"-?[0-9]{1,6}", names[0]) else 0
        if names != [str(point) for point in range(start, start + len(names))]:
            raise Refusal("A scale is whole numbers in rising order with no gap, such as 1, 2, 3.")


@transaction.atomic
def remove_criterion(criterion: Criterion, keep_unused: bool = False) -> None:
    """Stop asking it. One that is in use is retired, and its labels stay in the analysis.
    Any other is deleted, unless `keep_unused` is true."""
    study = criterion.study
    lock_study(study.pk)
    audit.record(study, "removed a criterion", criterion.name)
    if keep_unused or is_in_use(criterion):
        study.criteria.filter(pk=criterion.pk).update(retired=True)
    else:
        criterion.delete()
    _announce_change(study)
