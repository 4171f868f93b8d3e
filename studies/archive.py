"""A whole study in one zip file, for another installation or the other database.

The archive holds `study.json` and one JSON Lines file a table: a line of column names, then the
rows in order of id. A column that an older archive lacks takes its default, and a table that it
lacks stays empty.
"""

import io
import tempfile
import zipfile
import zlib
from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from itertools import islice
from typing import IO, Any

import orjson
from django.core.exceptions import ValidationError
from django.db import DatabaseError, connection
from django.db.models import Field, JSONField, QuerySet
from rest_framework import exceptions

from studies import audit, bulk, editing, parts, slices
from studies.archive_manifest import MANIFEST_NAME, Manifest, build_manifest, read_manifest
from studies.errors import Refusal, is_disk_full
from studies.formats import values
from studies.formats.containers.text import lines
from studies.formats.rows import BadInput
from studies.importing.options import Progress, Source, Summary
from studies.locks import whole_study
from studies.models import AuditEntry, Study
from studies.parts import Table
from studies.plurals import format_count

_BATCH = 2_000
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, BadInput, ValidationError),
    *(LookupError, TypeError, ValueError, OverflowError, AttributeError),
    *(DatabaseError, exceptions.ValidationError),
)


class _AuditTable(Table):
    """Not one of `parts.tables`, because the audit log outlives its study."""

    def rows(self, study: Study) -> QuerySet:
        return audit.entries(study)


def _list_tables(study: Study) -> list[Table]:
    """Return the archived tables in the order of their restore, with the audit log last."""
    study_columns = {"study_number": lambda: study.pk, "study": lambda: study.slug}
    archived = [table for table in parts.tables() if table.archived]
    return [*archived, _AuditTable(AuditEntry, withheld=study_columns)]


def _get_member_name(table: Table) -> str:
    return f"{table.name}.jsonl"


def _fields(table: Table) -> dict[str, Field]:
    return {
        field.attname: field for field in table.model._meta.concrete_fields if not field.generated
    }


def write_archive(study: Study) -> Iterator[bytes]:
    with tempfile.TemporaryFile() as file:
        with (
            whole_study(study.pk),
            zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        ):
            row_counts = {}
            for table in _list_tables(study):
                name = _get_member_name(table)
                with archive.open(name, "w", force_zip64=True) as member:
                    row_counts[name] = _write_table(study, table, member)
            archive.writestr(MANIFEST_NAME, build_manifest(study, row_counts))
        file.seek(0)
        yield from iter(partial(file.read, 2**20), b"")


def _write_table(study: Study, table: Table, member: IO[bytes]) -> int:
    """Return the number of rows written."""
    columns = [name for name in _fields(table) if name not in table.withheld]
    lookups = [table.outside[name][0] if name in table.outside else name for name in columns]
    member.write(orjson.dumps(columns) + b"\n")
    rows = table.rows(study).order_by("pk").values_list(*lookups).iterator(_BATCH)
    row_count = 0
    while batch := list(islice(rows, _BATCH)):
        member.write(b"\n".join(map(orjson.dumps, batch)) + b"\n")
        row_count += len(batch)
    return row_count


class _NewIds:
    """The id that each archived row has here, in far less memory than a dict would take."""

    def __init__(self) -> None:
        self.old, self.new = array("q"), array("q")

    def __call__(self, old: int) -> int:
        at = bisect_left(self.old, old)
        if at == len(self.old) or self.old[at] != old:
            raise LookupError(f"it refers to a row {old} that it does not hold")
        return self.new[at]


def restore_archive(study: Study, source: Source, progress: Progress) -> Summary:
    *tables, audit_table = _list_tables(study)
    if any(table.rows(study).exists() for table in tables):
        raise Refusal("An archive is restored into a new study, and this one is not empty.")
    with _refuse_damage(source), _open_archive(source) as archive:
        known_members = [_get_member_name(table) for table in (*tables, audit_table)]
        manifest = read_manifest(archive, source, known_members)
        reader = _MemberReader(archive, source, manifest, study, progress)
        for table in tables:
            reader.restore_table(table)
        parts.tell("after_restore", study)
        # The import's journal cannot undo audit entries, so they belong to the last transaction.
        slices.begin_last_slice()
        entry_count = reader.restore_table(audit_table)
        editing.save_study(study, _choose_settings(study, manifest))
    entries = format_count(entry_count, "earlier entry", "earlier entries")
    audit.record(study, "restored an archive", f"of {manifest.slug}, with {entries} of this log")
    notes = [
        f"Restored the study {manifest.slug!r}. Any invitation link is new, and runs are paused."
    ]
    if manifest.roles:
        members = ", ".join(f"{name} ({role})" for name, role in manifest.roles.items())
        notes.append(f"Its members have to be invited again: {members}.")
    return Summary(items=study.items.count(), labels=study.labels.count(), inferred=notes)


def _choose_settings(study: Study, manifest: Manifest) -> dict[str, Any]:
    """Keep a name that a user chose. `jurybox import` makes a study from a slug alone, with no
    member, and that study takes the archive's name."""
    if study.name == study.slug and not study.memberships.exists():
        return manifest.settings
    return manifest.settings | {"name": study.name}


def _open_archive(source: Source) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(source.path)
    except zipfile.BadZipFile:
        raise ValueError("it is truncated, or it is not a zip file") from None


@contextmanager
def _refuse_damage(source: Source, member_name: str = "") -> Iterator[None]:
    """Turn an error that the archive's content causes into a `Refusal` that names the member."""
    try:
        yield
    except OSError as error:
        raise Refusal(f"{source.name} cannot be read ({error.strerror or error}).") from None
    except _DAMAGE as error:
        if is_disk_full(error):
            raise
        cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else str(error)
        location = f" in {member_name}," if member_name else ""
        raise Refusal(
            f"{source.name} is not a whole Jurybox archive:{location} {cause[:200]}."
        ) from None


class _MemberReader:
    """Restores tables in order, and maps the ids in their foreign keys."""

    def __init__(
        self,
        archive: zipfile.ZipFile,
        source: Source,
        manifest: Manifest,
        study: Study,
        progress: Progress,
    ) -> None:
        self._archive, self._source, self._manifest = archive, source, manifest
        self._progress = progress
        self._sizes = {member.filename: member.file_size for member in archive.infolist()}
        self._bytes_read = 0
        self._ids: dict[Any, _NewIds] = {Study: _NewIds()}
        self._ids[Study].old.append(manifest.study_id)
        self._ids[Study].new.append(study.pk)

    def restore_table(self, table: Table) -> int:
        """Return the number of rows restored."""
        name = _get_member_name(table)
        ids = self._ids[table.model] = _NewIds()
        if name not in self._sizes:  # the table is newer than the archive
            return 0
        with (
            _refuse_damage(self._source, name),
            io.TextIOWrapper(self._archive.open(name), "utf-8", newline="\n") as text,
        ):
            for _ in _restore_table(table, map(_parse_line, lines(text)), self._ids):
                self._progress((self._bytes_read + text.buffer.tell()) / sum(self._sizes.values()))
                slices.give_way()
            self._manifest.check_row_count(name, len(ids.old))
        self._bytes_read += self._sizes[name]
        return len(ids.old)


def _parse_line(line: str) -> list:
    if not line.endswith("\n"):
        raise ValueError("the last line is truncated")
    return orjson.loads(line)


def _restore_table(table: Table, rows: Iterator[list], ids: dict[Any, _NewIds]) -> Iterator[None]:
    """Yields after each batch."""
    fields, columns, own = _fields(table), next(rows, None), ids[table.model]
    if columns is None:
        raise ValueError("the line of column names is missing")
    if unknown := set(columns) - (fields.keys() - table.withheld.keys()):
        raise Refusal(
            f"The archive holds {min(unknown)!r}, which a newer Jurybox wrote. Upgrade first."
        )
    pk = table.model._meta.pk
    readers = [_reader(table, fields[name], ids) for name in columns]
    lacking = {
        name: table.withheld.get(name) or field.get_default
        for name, field in fields.items()
        if name not in columns
    }
    at = columns.index(pk.attname)
    while batch := list(islice(rows, _BATCH)):
        fresh = bulk.reserve_ids(table.model, len(batch)) if not pk.is_relation else None
        ready = []
        for index, row in enumerate(batch):
            cells: list[Any] = [
                None if cell is None else read(cell)
                for read, cell in zip(readers, row, strict=True)
            ]
            if fresh:
                cells[at] = fresh[index]
            own.old.append(row[at])
            own.new.append(cells[at])
            ready.append(
                cells
                + [
                    fields[name].get_db_prep_save(make(), connection)
                    for name, make in lacking.items()
                ]
            )
        bulk.insert(table.model, [fields[name].attname for name in (*columns, *lacking)], ready)
        yield


def _reader(table: Table, field: Field, ids: dict[Any, _NewIds]) -> Callable[[Any], Any]:
    if field.attname in table.outside:
        return cache(table.outside[field.attname][1])
    if field.related_model:
        # Only rows of this same archive can be reached, whatever ids it names.
        return ids[field.related_model]
    if isinstance(field, JSONField):
        return lambda value: orjson.dumps(values.storable(value, -1)).decode()
    if field.choices:
        allowed = [value for value, _ in field.flatchoices] + [""] * field.blank
        kept = {value: value for value in allowed}
        return {**kept, **table.replaced.get(field.attname, {})}.__getitem__
    plain: dict[str, Callable[[Any], Any]] = {
        "Integer": int,
        "Auto": int,
        "Float": float,
        "Boolean": bool,
        "Text": values.text,
        "Char": values.text,
    }
    kind = next((read for name, read in plain.items() if name in field.get_internal_type()), None)
    return kind or (lambda value: field.get_db_prep_save(field.to_python(value), connection))
