"""From a file's row to the item and labels that it describes."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from studies.formats import values
from studies.formats.columns import METADATA, ROW_ID, Columns, field_of, plain
from studies.formats.rows import BadInput, Row, quoted
from studies.formats.values import Turns
from studies.importing.options import Options
from studies.models import Item, Label, Rater, Side


class ResponseRecord(NamedTuple):
    text: str
    model: str
    history: Turns


@dataclass(slots=True)
class ItemRecord:
    key: str
    task: str
    prompt: str
    history: Turns
    preference: str
    references: list[str]
    responses: tuple[ResponseRecord, ...]
    purpose: str  # empty if the row gives none
    metadata: dict[str, Any]


class RaterRecord(NamedTuple):
    kind: str
    name: str
    identity: str
    simulated: bool
    excluded: bool


class LabelRecord(NamedTuple):
    row: int
    column: str
    item: str
    criterion: str
    rater: RaterRecord
    answer: str
    shown_first: int
    repeat: int | None
    purpose: int | None
    score_a: float | None
    score_b: float | None
    seconds: float | None
    comment: str
    offered: str
    # The row holds both responses, and has no column that says which was shown first.
    has_implied_side: bool
    # The row's a is the item's b.
    is_swapped: bool = False


def _one_of[T](meanings: dict[str, T], expected: str) -> Callable[[Any], T]:
    def read(value: Any) -> T:
        try:
            return meanings[values.word(value)]
        except KeyError:
            raise BadInput(f"it must be {expected}, not {quoted(value)}") from None

    return read


rater_kind = _one_of(
    {kind: kind for kind in Rater.Kind.values} | {"llm": "judge", "person": "human"},
    "human, judge or gold",
)
_side = _one_of(
    {str(side.label): side.value for side in Side} | {"na": 0, "n/a": 0, "null": 0},
    "a, b or empty",
)
_label_purpose = _one_of(
    {"": None} | {str(purpose.label): purpose.value for purpose in Label.Purpose},
    f"one of {', '.join(map(str, Label.Purpose.labels))}",
)
_item_purpose = _one_of(
    {"": ""} | {purpose: purpose for purpose in Item.Purpose.values},
    "study, practice, check or probe",
)
# The optional fields of a label, in the order of `LabelRecord`: each with its parser and default.
_LABEL_DETAILS: tuple[tuple[str, Callable[[Any], Any], Any], ...] = (
    ("shown_first", _side, 0),
    ("repeat", values.count, None),
    ("purpose", _label_purpose, None),
    ("score_a", values.number, None),
    ("score_b", values.number, None),
    ("seconds", values.seconds, None),
    ("comment", values.optional_text, ""),
    ("offered", values.optional_text, ""),
)


class RowReader:
    """Reads the rows that have one set of column names."""

    def __init__(self, columns: Columns, options: Options) -> None:
        self.columns, self._one, self._options = columns, columns.one, options
        self.has_texts, self.has_labels = columns.has_texts, columns.has_labels
        self.to_be_paired = "response" in columns.one and options.pairing not in ("", "none")
        # Beside unknown columns, prompts alone may be pairs whose responses were not recognised.
        unanswered = "prompt" in columns.one and not (self.has_texts or self.has_labels)
        self.prompts_only = unanswered and (options.prompts_only or not columns.metadata)
        if not self.prompts_only:
            self._check_complete()
        choice = self._one.get("choice", "choice")
        unnamed = "overall" if field_of(_criterion_in(choice)) else _criterion_in(choice)
        self._default_criterion = options.criterion or unnamed
        self._has_implied_side = "a" in self._one and "shown_first" not in self._one
        self._sides = {
            self._one[field].casefold(): field[0]
            for field in ("a_model", "b_model", "a", "b")
            if field in self._one
        }
        for spelling in options.answers:
            self._sides.pop(spelling.casefold(), None)
        # Which columns exist is resolved here, because `labels` runs for each row.
        self._choice_columns = columns.many.get("choice") or [self._one.get("choice", "")]
        self._default_details = [default for _, _, default in _LABEL_DETAILS]
        self._detail_columns = [
            (index, self._one[field], read)
            for index, (field, read, _) in enumerate(_LABEL_DETAILS)
            if field in self._one
        ]
        for column in columns.metadata:
            _cell({column: column}, column, values.text)  # the name is stored as a key
        self._raters: dict[tuple, RaterRecord] = {}
        fields = ("rater", "worker", "judge", "rater_kind", "simulated", "excluded")
        self._rater_columns = [self._one[field] for field in fields if field in self._one]

    def _check_complete(self) -> None:
        one = self._one
        if self.to_be_paired and self.has_labels:
            raise BadInput("grades belong to single responses, so these cannot be paired as well")
        if ("a" in one) != ("b" in one):
            missing = "b" if "a" in one else "a"
        elif not self.has_texts and not self.has_labels:
            missing = "choice" if one.keys() & {"rater", "criterion", "rater_kind"} else "a"
        elif not self.has_texts and "pair" not in one:
            missing = "a" if "prompt" in one else "pair"
        else:
            return
        found = ", ".join(quoted(name) for name in [*one.values(), *self.columns.metadata][:30])
        raise BadInput(
            f"no column holds {missing!r}. Pairs need the responses a and b; labels need pair "
            f"and choice. The columns are {found}. Say which it is (--column {missing}=NAME)"
            + ", or that the file holds prompts alone (--prompts-only)"
            * ("prompt" in one and not self.has_texts)
        )

    def inferences(self) -> Iterator[str]:
        """Whatever was assumed about these columns, for the user to check."""
        one = self._one
        for field, column in one.items():
            if plain(column) != plain(field) and (field, column) != ("pair", "item"):
                named = self.columns.many.get(field, [column])
                role = ROW_ID if field == "pair" and self.columns.has_row_ids else field
                yield f"{' and '.join(map(repr, named))} read as {role}"
        if others := [name for name in self.columns.metadata if name != METADATA]:
            kept = "kept as metadata, which annotators and judges do not see"
            fate = kept if self.has_texts else "not used"
            yield f"{', '.join(map(quoted, others[:30]))} {fate}"
        if "item_purpose" in one and not self.has_texts:
            yield f"{one['item_purpose']!r} not used: it applies only beside an item's texts"
        if ignored := self.columns.ignored:
            more = f" and {len(ignored) - 5} more" if len(ignored) > 5 else ""
            yield f"{', '.join(map(quoted, ignored[:5]))}{more} not used"
        if self.has_labels and "judge" in one and not self._options.rater_kind:
            yield f"the raters in {one['judge']!r} count as LLM judges (--rater-kind changes it)"
        if self.has_texts and "prompt" not in one:
            yield "no prompt column, so the responses are shown alone"
        if self.has_labels and not (
            self._options.rater_kind or one.keys() & {"rater_kind", "judge"}
        ):
            yield "no rater_kind column, so the labels count as people's (--rater-kind changes it)"

    def _get[T](self, row: Row, field: str, read: Callable[[Any], T], default: T) -> T:
        column = self._one.get(field)
        return default if column is None else _cell(row, column, read)

    def key(self, row: Row) -> str:
        key = self._get(row, "pair", values.key, "")
        if not key and "pair" in self._one:
            raise BadInput("the id is empty", column=self._one["pair"])
        return key

    def item(self, row: Row) -> ItemRecord:
        get, one = self._get, self._one
        single = "a" not in one or get(row, "single", values.flag, False)
        responses: tuple[ResponseRecord, ...] = ()
        if self.has_texts:
            first = ("a", "a_model") if "a" in one else ("response", "model")
            responses = (self._response(row, *first, "a_history"),)
        if not single:
            responses += (self._response(row, "b", "b_model", "b_history"),)
        history, prompt = self._prompt(row)
        return ItemRecord(
            get(row, "pair", values.key, "")
            if self.to_be_paired or self.prompts_only
            else self.key(row),
            get(row, "task", values.name, "") or self._options.task,
            prompt,
            history,
            get(row, "preference", values.optional_text, ""),
            self._references(row) if "reference" in one else [],
            responses,
            get(row, "item_purpose", _item_purpose, ""),
            self._metadata(row),
        )

    def read_response(self, row: Row) -> ItemRecord:
        """Read a response that is to be paired, or a prompt alone. Neither is an item itself."""
        record = self.item(row)
        if self.to_be_paired and record.purpose not in ("", Item.Purpose.STUDY):
            raise BadInput(
                f"a response that is to be paired cannot be a {record.purpose} item. Import that "
                "item as a pair, with the columns a and b",
                column=self._one["item_purpose"],
            )
        if self.to_be_paired and "prompt" in self._one and not record.prompt.strip():
            raise BadInput(
                "it is empty, so this response would be paired with those to other questions. "
                "Repeat the prompt in each row that answers it",
                column=self._one["prompt"],
            )
        return record

    def _response(self, row: Row, text: str, model: str, history: str) -> ResponseRecord:
        return ResponseRecord(
            _cell(row, self._one[text], values.text),
            self._get(row, model, values.name, ""),
            self._get(row, history, values.turns, []),
        )

    def _prompt(self, row: Row) -> tuple[Turns, str]:
        history: Turns = self._get(row, "history", values.turns, [])
        column = self._one.get("prompt")
        if column is None:
            return history, ""
        if parts := self.columns.many.get("prompt"):
            texts = (_cell(row, part, values.optional_text) for part in parts)
            return history, "\n\n".join(filter(None, texts))
        if isinstance(row[column], list) or plain(column) in ("conversation", "messages"):
            history += _cell(row, column, values.turns)
            if not history or history[-1]["role"] != "user":
                raise BadInput("a conversation must end with the user's turn", column=column)
            return history[:-1], history[-1]["content"]
        return history, _cell(row, column, values.optional_text)

    def _references(self, row: Row) -> list[str]:
        found: list[str] = []
        for column in self.columns.many.get("reference") or [self._one["reference"]]:
            value = row[column]
            if plain(column).endswith("s") and isinstance(value, str) and value.startswith("["):
                with suppress(BadInput):
                    value = values.structure(value)
            listed = value if isinstance(value, list) else [value]
            found += [_cell({column: one}, column, values.optional_text) for one in listed]
        return [reference for reference in found if reference]

    def _metadata(self, row: Row) -> dict[str, Any]:
        metadata = {}
        for column in self.columns.metadata:
            value = row[column]
            if column == METADATA:
                with suppress(BadInput):
                    value = values.structure(value)
                value = value if isinstance(value, dict) or value in (None, "") else {column: value}
                metadata.update(_cell({column: value or {}}, column, values.storable))
            elif value is not None and value != "":
                metadata[column] = _cell(row, column, _read_metadata_value)
        return metadata

    def labels(self, row: Row, number: int, key: str) -> Iterator[LabelRecord]:
        several = len(self._choice_columns) > 1
        for column in self._choice_columns:
            answer = _cell(row, column, values.name) if column else ""
            # Some tools answer with the name of the chosen text's column.
            answer = self._sides.get(answer.casefold(), answer)
            answer = answer or self._compare_scores(row)
            if not answer and (self.has_texts or several):
                continue  # a pair that nobody has labelled yet
            details = self._default_details.copy()
            for index, detail_column, read in self._detail_columns:
                details[index] = _cell(row, detail_column, read)
            shown_first, repeat, purpose, score_a, score_b, seconds, comment, offered = details
            yield LabelRecord(
                number,
                column,
                key,
                _criterion_in(column) if several else self._criterion(row),
                self._rater(row),
                answer,
                shown_first,
                repeat,
                purpose,
                score_a,
                score_b,
                seconds,
                comment,
                offered,
                self._has_implied_side,
            )

    def _compare_scores(self, row: Row) -> str:
        score_a = self._get(row, "score_a", values.number, None)
        score_b = self._get(row, "score_b", values.number, None)
        if score_a is None or score_b is None:
            return ""
        return "tie" if score_a == score_b else "a" if score_a > score_b else "b"

    def _criterion(self, row: Row) -> str:
        name = self._get(row, "criterion", values.name, self._default_criterion)
        if not name:
            raise BadInput("the criterion is empty", column=self._one["criterion"])
        return name

    def _rater(self, row: Row) -> RaterRecord:
        cells = tuple(
            [str(row[column]) if row[column] is not None else "" for column in self._rater_columns]
        )
        if cells not in self._raters:
            get = self._get
            judge = get(row, "judge", values.name, "")
            kind = get(row, "rater_kind", rater_kind, self._options.rater_kind or "")
            rater = RaterRecord(
                kind or ("judge" if judge else "human"),
                get(row, "rater", values.name, "") or judge,
                get(row, "worker", values.name, ""),
                get(row, "simulated", values.flag, self._options.simulated),
                get(row, "excluded", values.flag, False),
            )
            if rater.kind == Rater.Kind.JUDGE and not rater.name:
                raise BadInput("a judge needs a name", column=self._one.get("rater", "rater"))
            self._raters[cells] = rater
        return self._raters[cells]


def _read_metadata_value(value: Any) -> Any:
    return values.storable(value, 1)


def _criterion_in(column: str) -> str:
    """A column of answers, such as "Answer.fluency", names its criterion."""
    return values.name(re.sub(r"(?i)^(answer|responses)\.(?=.)", "", column))


def _cell[T](row: Row, column: str, read: Callable[[Any], T]) -> T:
    try:
        return read(row[column])
    except BadInput as problem:
        problem.column = column
        raise
