"""Making a study, and deleting one."""

import re
import shutil

from django.core.cache import cache
from django.db import IntegrityError, transaction
from django.db.models.signals import pre_delete
from django.utils.text import slugify

from studies import audit, bulk
from studies.errors import Refusal
from studies.locks import lock_study
from studies.models import Role, Study, Upload, User
lazy from studies.parts import tables


def create_study(slug: str, name: str = "", owner: User | None = None) -> Study:
    if not re.fullmatch(r"[-\w]{1,80}", slug, re.ASCII):
        raise Refusal(
            f"{slug!r} cannot name a study. Use up to 80 letters, digits, hyphens and underscores."
        )
    try:
        with transaction.atomic():
            study = Study.objects.create(slug=slug, name=name or slug)
            if owner:
                study.memberships.create(user=owner, role=Role.OWNER)
    except IntegrityError:
        raise Refusal(f"A study called {slug!r} already exists.") from None
    return study


def free_slug(name: str, excluding: Study | None = None) -> str:
    stem = slugify(name)[:70].strip("-") or "study"
    taken = set(Study.objects.filter(slug__startswith=stem).values_list("slug", flat=True))
    if excluding:
        taken.discard(excluding.slug)
    numbered = (f"{stem}-{number}" for number in range(2, len(taken) + 2))
    return next(slug for slug in (stem, *numbered) if slug not in taken)


def is_blank(study: Study) -> bool:
    """Return whether nothing has been stored in `study`, or is being stored, or shared from it."""
    return not (
        study.instructions
        or study.memberships.count() > 1
        or study.team_links.exists()
        or study.uploads.filter(state=Upload.State.WORKING, options__dry_run=False).exists()
        or any(table.rows(study).exists() for table in tables() if table.archived)
    )


def start_study(name: str, owner: User, previous_id: int | None = None) -> Study:
    """Return the study for a submission of the New study form, without making a duplicate.

    `previous_id` is the study that an earlier submission of the same form made. It is continued if
    `name` is unchanged, and renamed if it is still blank. Otherwise a blank study of `owner` that
    is called `name` is reused, or a study is created.
    """
    owned_studies = Study.objects.filter(memberships__user=owner, memberships__role=Role.OWNER)
    if previous_id and (previous := owned_studies.filter(pk=previous_id).first()):
        if previous.name == name:
            return previous
        if is_blank(previous):
            previous.name, previous.slug = name, free_slug(name, excluding=previous)
            previous.save(update_fields=["name", "slug"])
            return previous
    blank_study = next(filter(is_blank, owned_studies.filter(name=name)), None)
    return blank_study or create_study(free_slug(name), name, owner)


def delete_study(study: Study) -> None:
    folders = [upload.folder for upload in study.uploads.all()]
    with transaction.atomic():
        lock_study(study.pk)
        # `bulk.delete` sends no signal, and other apps must lock their rows before it runs.
        pre_delete.send(Study, instance=study)
        Study.objects.select_for_update().filter(pk=study.pk).first()
        for table in reversed(tables()):
            bulk.delete(table.rows(study))
        bulk.delete(Study.objects.filter(pk=study.pk))
        audit.record(study, "deleted the study", study.name)
    cache.clear()
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)
