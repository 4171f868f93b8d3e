"""Reads files of rows into a study, gathering the problems that it meets."""

import filecmp
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain, islice

from studies import slices
from studies.formats import limits
from studies.formats.columns import IGNORE, Columns, field_of, plain
from studies.formats.layouts import Layout
from studies.formats.rows import BadInput, BadRows, Row, quoted
from studies.importing import labels
from studies.importing.answers import Answers, Missing, Unusable
from studies.importing.draft import CriteriaDraft
from studies.importing.inspection import Inspection, opened
from studies.importing.items import ItemWriter
from studies.importing.options import (
    MAX_PROBLEMS,
    ImportRefused,
    Options,
    Problem,
    Progress,
    Source,
    Summary,
)
from studies.importing.pairing import Pairing
from studies.importing.records import RowReader
from studies.importing.validation import MappingValidator
from studies.models import Study
from studies.plurals import format_count

_ADVICE = ". Say what it means (--answer OLD=NEW), or leave such rows out (--skip-unusable)"
_CONTRADICTION_ADVICE = (
    ". Delete the wrong row, give the later one the purpose 'repeat' if it was a blind repeat, or "
    "leave out the later answers (--skip-unusable). If several people share the name, count "
    "their rows as further votes (--more-votes)"
)
_ROW_ID_ADVICE = ". If rows with different ids are different items, say so (--column pair=NAME)"
_MOST_NOTES = 100
# Besides metadata, the fields whose columns are checked against their values.
_VALIDATED_FIELDS = ("preference", "response", "a", "b")


class TableImport:
    def __init__(
        self, study: Study, options: Options, draft: CriteriaDraft, progress: Progress
    ) -> None:
        self._study, self._options, self._progress = study, options, progress
        self._summary = Summary()
        self._problems: list[Problem] = []
        self._layouts: dict[type[Layout], Layout] = {}
        self._labels = labels.LabelWriter(study, options, draft, self._summary, self._complain)
        self._items = ItemWriter(study, self._summary, self._complain, self._labels.waiting.extend)
        self.updates = self._items.updates
        # The items that people labelled, if those were chosen at random.
        self.sampled = self._labels.sampled
        self._file = ""
        self._names_met: set[str] = set()
        # The present file's columns whose first value came after its sample, and their fields.
        self._late_fields: dict[str, str | None] = {}
        self._bytes_done = self._bytes = 0

    def run(self, sources: Sequence[Source]) -> Summary:
        try:
            files = slices.meanwhile(lambda: self._distinct(map(self._inspect, sources)))
            files.sort(key=lambda file: file.stage)
            self._bytes = sum(source.path.stat().st_size for source in sources)
            last = {file.layout: file for file in files}
            for file in files:
                self._read(file, finish=last[file.layout] is file)
                if self._problems:
                    raise ImportRefused(self._problems)
            if conflicts := list(self._labels.conflicts()):
                raise ImportRefused(conflicts)
            self._check_chosen_columns(sources)
            self._pair()
            self.updates.settle(self._labels.raters.has_anonymous_votes)
            self._describe_raters()
            self._summary.inferred += filter(
                None, map(Answers.settle, self._labels.criteria.values())
            )
        except BadRows as rows:
            raise ImportRefused([*self._problems, *map(self._located, rows.problems)]) from None
        except BadInput as problem:
            raise ImportRefused([*self._problems, self._located(problem)]) from None
        return self._summary

    def _distinct(self, files: Iterable[Inspection]) -> list[Inspection]:
        kept: list[Inspection] = []
        for file in files:
            same = (one for one in kept if filecmp.cmp(one.source.path, file.source.path, False))
            if (twin := next(same, None)) and twin.source.reading == file.source.reading:
                self._note(f"it is a copy of {twin.source.name}, so it was read once")
            else:
                kept.append(file)
        return kept

    def _inspect(self, source: Source) -> Inspection:
        self._file = source.name
        return Inspection.of(source)

    def _read(self, file: Inspection, finish: bool) -> None:
        self._file = file.source.name
        layout = self._layouts.setdefault(file.layout, file.layout())
        if file.layout is not Layout:
            self._note(f"read as {layout.title}")
        self._options = replace(self._options, pairing=self._options.pairing or layout.pairing)
        writer = self._labels
        writer.file, writer.layout = self._file, layout
        self.updates.file_name = self._file
        self._late_fields = {}
        readers: dict[tuple[str, ...], tuple[RowReader, list[str]]] = {}

        def read(number: int, rows: Iterable[Row]) -> None:
            for index, row in enumerate(rows):
                names = tuple(row)
                if names not in readers:
                    readers[names] = self._make_reader(row, file, file.sample)
                reader, unsampled_names = readers[names]
                if unsampled_names and any(map(row.get, unsampled_names)):
                    readers[names] = self._remap_columns(number, row, file, unsampled_names)
                    reader, _ = readers[names]
                # A format follows an item with a row for each rater. If none of their answers is a
                # choice, such a row has only facts about that rater to add.
                if not (index and "rater" in row and not reader.has_labels):
                    self._read_row(reader, number, row, writer)

        with opened(file.source) as (stream, numbered):
            # A workbook is read whole before its first row.
            first = slices.meanwhile(lambda: list(islice(numbered, 1)))
            for count, (number, row) in enumerate(chain(first, numbered)):
                try:
                    read(number, self._converted(layout, row))
                except BadInput as problem:
                    if not readers and file.sample:
                        raise  # the columns themselves are wrong, so every row would say the same
                    problem.row = number
                    self._complain(problem)
                if count % 50 == 0:
                    slices.give_way()
                if count % 1000 == 0:
                    self._progress((self._bytes_done + stream.tell()) / self._bytes)
        self._bytes_done += file.source.path.stat().st_size
        if finish and not self._problems:
            read(0, slices.paced(layout.finish()))
        self._items.flush()
        self._describe_merges(has_both_orders=writer.finish_file())
        for note, count in layout.notes.items():
            self._note(f"{note} ({count:,})")
        layout.notes.clear()

    def _describe_merges(self, has_both_orders: bool) -> None:
        items = self._items
        if items.row_id_count:
            self._note(
                f"{format_count(items.row_id_count, 'row')} joined an item that has the same texts "
                "under another id. To keep them apart, map the id to the item (--column pair=NAME)"
            )
        if items.swapped_count:
            sides = ", and each row's first response counts as shown first"
            self._note(
                f"{format_count(items.swapped_count, 'row')} joined a pair that has the same texts "
                f"in the other order. Votes follow their texts{sides if has_both_orders else ''}"
            )
        items.row_id_count = items.swapped_count = 0

    def _describe_raters(self) -> None:
        notes = self._summary.inferred
        if respelled := list(self._labels.raters.respelled.items()):
            names = ", ".join(f"{quoted(old)} as {quoted(new)}" for old, new in respelled[:5])
            notes.append(f"Raters' names ignore case, so these were read alike: {names}.")
        if count := self._labels.blind_repeat_count:
            answers = format_count(count, "later answer")
            notes.append(f"Stored as blind repeats, which are not counted as votes: {answers}.")

    def _converted(self, layout: Layout, row: Row) -> Iterable[Row]:
        """A format's guess at the kind of rater gives way to the user's word."""
        kind = self._options.rater_kind
        if not kind or type(layout) is Layout or "rater_kind" in row:
            return layout.rows(row)
        return (
            one | {"rater_kind": kind} if "rater_kind" in one else one for one in layout.rows(row)
        )

    def _remap_columns(
        self, number: int, row: Row, file: Inspection, unsampled_names: list[str]
    ) -> tuple[RowReader, list[str]]:
        """Infer and validate the fields of the columns that have their first value in `row`."""
        fields, earlier_fields = file.infer_from_row(row), file.chosen(list(row))
        for name in filter(row.get, unsampled_names):
            if name in self._late_fields:
                continue
            # The rows before this one were stored with the response's column as it was mapped.
            is_response = field_of(name) == "response"
            field = self._late_fields[name] = None if is_response else fields.get(name)
            if field and field != earlier_fields.get(name):
                role = "not used" if field == IGNORE else f"read as {field}"
                self._note(f"by its first value, in row {number}, {quoted(name)} is instead {role}")
        try:
            return self._make_reader(row, file, [*file.sample, row])
        except BadInput as problem:
            problem.row = number
            raise ImportRefused([*self._problems, self._located(problem)]) from None

    def _make_reader(
        self, row: Row, file: Inspection, sample: list[Row]
    ) -> tuple[RowReader, list[str]]:
        """Return a reader for rows with these columns, and those that had no value to validate."""
        if len(row) > limits.COLUMNS:
            raise BadInput(f"it has more than {limits.COLUMNS:,} columns, the limit")
        late_fields = {name: field for name in row if (field := self._late_fields.get(name))}
        columns = Columns.of(row, file.chosen(list(row)) | late_fields)
        if "response" not in columns.one and any(map(file.unchosen, "ab")):
            raise BadInput(
                "it does not say which text was on the left. Name the left one as a and the right "
                f"one as b (--column a=NAME --column b=NAME), from {', '.join(list(row)[1:30])}"
            )
        reader = RowReader(columns, self._options)
        validator = MappingValidator(columns, sample, file.source.reading.columns, self._options)
        validator.validate()
        self._names_met.update(map(plain, row))
        for note in chain(reader.inferences(), validator.list_warnings()):
            self._note(note)
        names = [columns.one[field] for field in _VALIDATED_FIELDS if field in columns.one]
        names = [name for name in names + columns.metadata if name not in self._late_fields]
        return reader, file.list_unsampled_columns(names)

    def _read_row(
        self, reader: RowReader, number: int, row: Row, writer: labels.LabelWriter
    ) -> None:
        if reader.to_be_paired or reader.prompts_only:
            self._items.add_response(reader.read_response(row))
        elif reader.has_texts:
            record = reader.item(row)
            row_labels = list(reader.labels(row, number, record.key)) if reader.has_labels else ()
            self._items.add(number, record, row_labels, reader.columns.has_row_ids)
        else:
            writer.waiting.extend(reader.labels(row, number, reader.key(row)))
        if len(writer.waiting) >= labels.BATCH:
            self._items.flush()
            writer.flush()

    def _pair(self) -> None:
        if prompts := self._items.prompts_to_pair():
            pairing = Pairing(self._study, self._options)
            pairing.run(prompts)
            self._summary.items += pairing.made
            self._summary.inferred.append(
                f"Responses to {format_count(len(prompts), 'prompt')} made "
                f"{format_count(pairing.made, 'new pair')}."
            )
            if pairing.lonely:
                self._summary.inferred.append(
                    "Kept for a later import, with no two responses to pair yet: "
                    f"{format_count(pairing.lonely, 'prompt')}."
                )

    def _check_chosen_columns(self, sources: Sequence[Source]) -> None:
        for source in sources:
            for column in source.reading.columns:
                if plain(column) not in self._names_met:
                    raise BadInput("there is no such column", column=column)

    def _note(self, note: str) -> None:
        notes, said = self._summary.inferred, f"{self._file}: {note}."
        if len(notes) < _MOST_NOTES and said not in notes:
            notes.append(said)

    def _located(self, problem: BadInput) -> Problem:
        return Problem(self._file, problem.row or None, problem.column, problem.cause)

    def _complain(self, problem: BadInput) -> None:
        located = self._located(problem)
        if isinstance(problem, Unusable):
            if self._options.skip_unusable or isinstance(problem, Missing):
                self._summary.leave_out(located)
                return
            advice = _ADVICE
            if isinstance(problem, labels.Contradiction):
                has_joined_rows = self._items.row_id_count
                advice = _CONTRADICTION_ADVICE + (_ROW_ID_ADVICE if has_joined_rows else "")
            if not any(known.cause.endswith(advice) for known in self._problems):
                located = replace(located, cause=located.cause + advice)
            located = replace(located, unusable=True)
        self._problems.append(located)
        if len(self._problems) >= MAX_PROBLEMS:
            raise ImportRefused(self._problems)
