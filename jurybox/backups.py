"""Backups of a whole installation. Whichever database it has, a backup is a SQLite file."""

import sqlite3
from contextlib import closing
from itertools import islice
from pathlib import Path

from django.apps import apps
from django.conf import settings
from django.contrib.sessions.models import Session
from django.core.cache import cache
from django.core.management.color import no_style
from django.db import DEFAULT_DB_ALIAS, connection, connections, transaction
from django.db.models import Model

from jurybox import database
from jurybox.temporary_database import ALIAS, open_temporary_database
from studies import audit, bulk, parts
from studies.errors import Refusal
from studies.importing.journal import undo
from studies.importing.whole import unfinished_imports
from studies.models import Study, Upload

_BATCH = 2_000


def _models() -> list[type[Model]]:
    """Sessions are live credentials, uploads are nothing without their files, and Django's other
    tables are made by its migrations."""
    return [
        model
        for app in apps.get_app_configs()
        for model in app.get_models(include_auto_created=True)
        if not app.name.startswith("django.") and model is not Upload
    ]


def _copy(source: str, target: str) -> None:
    into = connections[target]
    for model in _models():
        fields = [field for field in model._meta.concrete_fields if not field.generated]
        rows = (
            model._base_manager.using(source)
            .order_by("pk")
            .values_list(*(one.attname for one in fields))
        )
        stream = rows.iterator(_BATCH)
        # Numbers and texts are the same in both databases.
        awkward = [
            (at, one)
            for at, one in enumerate(fields)
            if one.get_internal_type() in ("JSONField", "DateTimeField")
        ]
        while batch := list(map(list, islice(stream, _BATCH))):
            for row in batch:
                for at, field in awkward:
                    row[at] = field.get_db_prep_save(row[at], into)
            bulk.insert(model, [field.column or "" for field in fields], batch, into)


def back_up(path: Path) -> None:
    """Of one moment, while everyone goes on working. The file appears only once it is whole."""
    if path.exists():
        raise Refusal(f"{path} exists already, and a backup overwrites nothing.")
    with open_temporary_database(path.resolve().parent.resolve(strict=True)) as copy:
        if connection.vendor == "sqlite":
            copy.load_default_database()
        else:
            copy.migrate()
            with transaction.atomic(ALIAS), transaction.atomic():
                bulk.run("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
                _copy(DEFAULT_DB_ALIAS, ALIAS)
        with connections[ALIAS].cursor() as cursor:
            cursor.execute("PRAGMA secure_delete=ON")
            cursor.execute("DELETE FROM django_session")
        copy.save(path)
    audit.record(None, "exported identities", "a backup")


def _open_backup(path: Path) -> sqlite3.Connection:
    """Open `path` read-only, or refuse it if it is damaged or is not a Jurybox database."""
    path.open("rb").close()  # SQLite would not say why a file cannot be opened
    backup = sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)
    try:
        backup.execute("SELECT count(*) FROM studies_study")
        (verdict,) = backup.execute("PRAGMA quick_check(1)").fetchone()
    except sqlite3.DatabaseError as error:
        verdict = str(error)
    if verdict != "ok":
        backup.close()
        raise Refusal(f"This is no whole backup of Jurybox: {verdict}.")
    return backup


def _settle() -> None:
    """Whatever was going on when the backup was made is not going on here."""
    for study_id in unfinished_imports():
        undo(study_id)
    for table in parts.tables():
        for column, changes in table.replaced.items():
            for old, new in changes.items():
                table.model._default_manager.filter(**{column: old}).update(**{column: new})
    for study in Study.objects.all():
        parts.tell("after_restore", study)


def restore(path: Path) -> int:
    """Into an installation that has no study, in place of its accounts. Returns the studies."""
    if Study.objects.exists():
        raise Refusal(
            "This installation has studies, and a restore overwrites none. Point JURYBOX_HOME or "
            "DATABASE_URL at an empty one."
        )
    with (
        closing(_open_backup(path)) as backup,
        open_temporary_database(settings.JURYBOX_HOME) as copy,
    ):
        copy.load(backup)
        database.refuse_if_newer(connections[ALIAS])
        copy.migrate()
        with transaction.atomic():
            Session.objects.all().delete()
            for model in _models():
                bulk.delete(model._base_manager.all())
            _copy(ALIAS, DEFAULT_DB_ALIAS)
            for statement in connection.ops.sequence_reset_sql(no_style(), _models()):
                bulk.run(statement)
            _settle()
            audit.record(None, "restored a backup", path.name)
    cache.clear()
    return Study.objects.count()
