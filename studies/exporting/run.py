"""`export`, the one way that data leaves a study as a file."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain

from django.utils.module_loading import import_string

from studies import audit
from studies.errors import Refusal
from studies.exporting.filters import Filters
from studies.formats.containers import EXPORT_FORMATS, container
from studies.models import Study
lazy from studies.archive import write_archive
lazy from studies.exporting.table import Table
lazy from studies.setup_file import describe_hidden_keys, write_setup

# Named, not imported, so that only an export pays for loading Arrow.
TABLES = {
    "labels": "studies.exporting.labels.LabelTable",
    "pairs": "studies.exporting.items.ItemTable",
    "consensus": "studies.exporting.consensus.ConsensusTable",
    "preferences": "studies.exporting.preferences.PreferenceTable",
    "battles": "studies.exporting.battles.BattleTable",
}
# Each with its one format.
_WHOLE_STUDY = {"setup": "toml", "archive": "zip"}
EXPORTS = [*TABLES, *_WHOLE_STUDY]
TABLE_FORMATS = [*EXPORT_FORMATS, "json"]
_DEFAULT_FORMATS = {"preferences": "jsonl", "battles": "jsonl"}


@dataclass(frozen=True)
class Export:
    filename: str
    media_type: str
    chunks: Iterator[bytes]
    note: str = ""


@dataclass(frozen=True)
class PreparedExport:
    """An export that has passed its checks. No row is written, or audited, until `start`."""

    filename: str
    media_type: str
    write: Callable[[], Iterator[bytes]]
    # Says what is left out. It can cost a pass over every label, so it runs only on request.
    build_note: Callable[[], str]

    def start(self, with_note: bool = True) -> Export:
        note = self.build_note() if with_note else ""
        return Export(self.filename, self.media_type, self.write(), note)


def _build_table(study: Study, what: str, filters: Filters) -> Table:
    if what not in TABLES:
        raise Refusal(f"There is no export called {what!r}. Choose from {', '.join(EXPORTS)}.")
    if filters.conversational and what != "preferences":
        raise Refusal(f"Only preference data has a conversational form, and this is {what!r}.")
    filters.check_metadata_key(study)
    # The labels that count are those that a judge may be scored on. The other tables export
    # the named judge's verdicts themselves, so they need all of them.
    if filters.rater and what != "labels":
        filters = replace(filters, tuned_on=True)
    return import_string(TABLES[what])(study, filters)


def _audit_identities(study: Study, what: str, filters: Filters) -> None:
    if filters.identities or what == "archive":
        audit.record(study, "exported identities", what)


def open_table(study: Study, what: str, filters: Filters) -> Table:
    table = _build_table(study, what, filters)
    _audit_identities(study, what, filters)
    return table


def export(study: Study, what: str, format: str, filters: Filters) -> Export:
    return prepare_export(study, what, format, filters).start()


def prepare_export(
    study: Study, what: str, format: str, filters: Filters, with_secrets: bool = True
) -> PreparedExport:
    """`with_secrets=False` leaves completion codes out of the set-up file."""
    if what in _WHOLE_STUDY:
        return _prepare_whole_study(study, what, format, filters, with_secrets)
    format = format or _DEFAULT_FORMATS.get(what, "csv")
    if format not in TABLE_FORMATS:
        raise Refusal(f"There is no format {format!r}. Choose from {', '.join(TABLE_FORMATS)}.")
    table = _build_table(study, what, filters)
    writer = container(format)

    def write() -> Iterator[bytes]:
        _audit_identities(study, what, filters)
        nests = format in ("json", "jsonl", "parquet")
        chunks = writer.write(*((table.schema, table.batches()) if nests else table.flattened()))
        if format == "json":
            chunks = _join_as_json_array(chunks)
        # A workbook is refused before its first chunk, and that must precede any download.
        return chain([next(chunks, b"")], chunks)

    def build_note() -> str:
        if filters.narrows_items and not filters.select_items(study).exists():
            return " ".join(["No item matches the filters.", *table.describe_omissions()])
        return " ".join(table.describe_omissions())

    media_type = "application/json" if format == "json" else writer.MEDIA_TYPE
    return PreparedExport(f"{study.slug}-{what}.{format}", media_type, write, build_note)


def _prepare_whole_study(
    study: Study, what: str, format: str, filters: Filters, with_secrets: bool
) -> PreparedExport:
    suffix = _WHOLE_STUDY[what]
    if format not in ("", suffix) or filters != Filters():
        raise Refusal(
            f"The {what} is always the whole study's, as a .{suffix} file. It takes no filter."
        )

    def write() -> Iterator[bytes]:
        _audit_identities(study, what, filters)
        return write_archive(study) if what == "archive" else write_setup(study, with_secrets)

    def build_note() -> str:
        return describe_hidden_keys(study) if what == "setup" and not with_secrets else ""

    return PreparedExport(f"{study.slug}.{suffix}", f"application/{suffix}", write, build_note)


def _join_as_json_array(json_lines: Iterator[bytes]) -> Iterator[bytes]:
    """Each chunk of `json_lines` is whole lines, and JSON has no raw newline inside a value."""
    yield b"["
    separator = b"\n"
    for chunk in json_lines:
        yield separator + chunk.removesuffix(b"\n").replace(b"\n", b",\n")
        separator = b",\n"
    yield b"\n]\n"
