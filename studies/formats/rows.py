"""What all readers share: a row, and a complaint about one."""

from collections.abc import Generator
from dataclasses import dataclass, field
from typing import Any

Row = dict[str, Any]
NumberedRows = Generator[tuple[int, Row]]


class BadInput(Exception):
    """Whoever knows the file and row adds them on the way up."""

    def __init__(self, cause: str, *, column: str = "", row: int | None = None) -> None:
        super().__init__(cause)
        self.cause, self.column, self.row = cause, column, row


class BadRows(BadInput):
    """Several faulty rows of one file. Handled as a single `BadInput`, it is the first of them."""

    def __init__(self, problems: list[BadInput]) -> None:
        super().__init__(problems[0].cause, column=problems[0].column, row=problems[0].row)
        self.problems = problems


@dataclass(frozen=True)
class Reading:
    """What a user may say about how to read a file."""

    encoding: str = ""
    sheet: str = ""
    # Which tool's format the rows are in. Empty has it recognised.
    layout: str = ""
    # A file's column and the field that it holds, where the column's name does not tell.
    columns: dict[str, str] = field(default_factory=dict)


def quoted(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 80 else text[:77] + "…"
