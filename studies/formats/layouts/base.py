"""What a format provides, and the parts that several formats share."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from studies.formats import columns, values
from studies.formats.rows import BadInput, Row, quoted
from studies.formats.values import Turns
from studies.formats.vocabulary import holds_votes
from studies.plurals import format_count


class Layout:
    """Plain rows. One instance of a format reads all its files in an import."""

    title = "a table"
    # Fields whose columns the user has to name, because a guess could swap the sides.
    must_choose: tuple[str, ...] = ()
    # False if the tool has no way to record a tie.
    ties: bool | None = None
    # How its responses are paired, unless the user says otherwise.
    pairing = ""
    # Whether raters saw a row's first response first, where a file holds a pair in both orders.
    rows_in_shown_order = True

    def __init__(self) -> None:
        # What the user should hear, with the number of rows that it concerns.
        self.notes: Counter[str] = Counter()

    @classmethod
    def recognises(cls, row: Row) -> bool:
        return True

    def stage(self, row: Row) -> int:
        """Files at a lower stage are read first, since later ones refer to them."""
        return 1

    def suggest(self, sample: Sequence[Row]) -> dict[str, str]:
        """Fields for those converted columns whose names alone would not tell."""
        fields = {name: columns.field_of(name) for row in sample for name in row}
        # Read as a stated preference, a column of votes would be shown to annotators and judges.
        return {
            name: columns.METADATA if "choice" in fields.values() else "choice"
            for name, field in fields.items()
            if field == "preference" and holds_votes(row.get(name) for row in sample)
        }

    def field_for(self, column: str) -> str | None:
        """The same, for a column that the sample did not have."""
        return None

    def rows(self, row: Row) -> Iterable[Row]:
        return (row,)

    def finish(self) -> Iterable[Row]:
        """Rows that could be made only once every file was read."""
        return ()


def get(row: Any, key: str, kind: type = object) -> Any:
    """A part that the format promises."""
    if not isinstance(row, dict) or key not in row:
        raise BadInput("this format needs it, and it is missing", column=key)
    value = values.structure(row[key]) if kind in (list, dict) else row[key]
    if not isinstance(value, kind):
        raise BadInput(f"it must be a {kind.__name__}, not {quoted(value)}", column=key)
    return value


def meaning(row: Row, key: str, meanings: dict[str, str]) -> str:
    """An answer in our words. One that the format does not define is passed on, to be reported."""
    said = values.name(get(row, key))
    return meanings.get(said.casefold(), said)


def swapped(choice: str) -> str:
    return {"a": "b", "b": "a"}.get(choice, choice)


def two_conversations(a: Turns, b: Turns) -> Row:
    """The prompt is what both sides share; each keeps the turns after they diverged."""
    if not (a and b and a[-1]["role"] == b[-1]["role"] == "assistant"):
        raise BadInput("each conversation must end with the assistant's turn")
    shared = 0
    for index, (one, other) in enumerate(zip(a[:-1], b[:-1], strict=False)):
        if one != other:
            break
        if one["role"] == "user":
            shared = index + 1
    return {
        "prompt": a[:shared] or "",
        "a": a[-1]["content"],
        "b": b[-1]["content"],
        "a_history": a[shared:-1],
        "b_history": b[shared:-1],
    }


def exchange(questions: Sequence[Any], answers: Sequence[Any]) -> Turns:
    if len(questions) != len(answers):
        counts = format_count(len(questions), "prompt"), format_count(len(answers), "answer")
        raise BadInput(f"it has {' but '.join(counts)}")
    return [
        {"role": role, "content": values.optional_text(content)}
        for turn in zip(questions, answers, strict=True)
        for role, content in zip(("user", "assistant"), turn, strict=True)
    ]


def users_fields(fields: Row, prefix: str) -> Row:
    """A project's own fields, renamed where they would be taken for the id or a label."""
    taken = {name for name in fields if columns.field_of(name) in columns.ABOUT_LABELS | {"pair"}}
    return {f"{prefix}.{name}" if name in taken else name: value for name, value in fields.items()}
