"""A finding's rows as text: for pages, the terminal, CSV and LaTeX."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

lazy import pyarrow as pa

from analysis import wording
from analysis.estimates import Row
from analysis.findings.base import Column
lazy from studies.formats.containers import delimited

_FORMATS: dict[str, Callable[[float | None], str]] = {
    "figure": wording.figure,
    "share": wording.percent,
    "points": wording.points,
}
_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "−": "$-$",
    "’": "'",
}


def _get_value(column: Column, row: Row) -> Any:
    return row[column.key]["value"] if column.is_estimate else row[column.key]


def _is_informative(column: Column, rows: list[Row]) -> bool:
    values = [_get_value(column, row) for row in rows]
    if column.key == "criterion":
        return len(set(values)) > 1
    empty = 0 if column.redundant_with and column.kind == "count" else None
    return any(
        value != empty
        and not (column.redundant_with and row[column.key] == row[column.redundant_with])
        for value, row in zip(values, rows, strict=True)
    )


def shown_columns(columns: Sequence[Column], rows: list[Row]) -> list[Column]:
    """Without those that say nothing: all undefined, a repeat of another column, or the same
    criterion on every row."""
    return [column for column in columns if _is_informative(column, rows)]


def value_text(column: Column, value: Any) -> str:
    if column.is_estimate:
        return _FORMATS[column.kind](value["value"])
    if value is None:
        return {
            "number": wording.UNDEFINED,
            "text": "all" * (column.key in ("criterion", "task")),
        }.get(column.kind, "")
    if column.key == "p_holm":
        return "<0.001" if value < 0.001 else f"{value:.3f}"
    return (
        f"{value:,}"
        if column.kind == "count"
        else f"{value:,.4g}".replace("-", "−")
        if column.kind == "number"
        else str(value)
    )


def interval_text(column: Column, value: Any) -> str:
    if not column.is_estimate or value["low"] is None:
        return ""
    return " to ".join(_FORMATS[column.kind](value[end]) for end in ("low", "high"))


def as_text(columns: Sequence[Column], rows: list[Row]) -> list[list[str]]:
    def cell(column: Column, row: Row) -> str:
        span = interval_text(column, row[column.key])
        return value_text(column, row[column.key]) + f" ({span})" * bool(span)

    columns = shown_columns(columns, rows)
    lines = [
        [
            cell(column, row) + "*" * (row["simulated"] and not at)
            for at, column in enumerate(columns)
        ]
        for row in rows
    ]
    return [[column.title for column in columns], *lines]


def as_csv(columns: Sequence[Column], rows: list[Row]) -> Iterator[bytes]:
    cells: dict[str, Any] = {}
    for column in columns:
        values = [row[column.key] for row in rows]
        if column.is_estimate:
            ends = {"": "value", "_low": "low", "_high": "high"}
            cells |= {
                column.key + suffix: pa.array([one[end] for one in values], pa.float64())
                for suffix, end in ends.items()
            }
        else:
            cells[column.key] = pa.array(
                values, pa.float64() if column.kind in ("count", "number") else pa.string()
            )
    batch = pa.record_batch(
        cells | {"simulated": pa.array([row["simulated"] for row in rows], pa.bool_())}
    )
    return delimited.write(batch.schema, [batch])


def as_latex(title: str, columns: Sequence[Column], rows: list[Row]) -> str:
    def escaped(text: str) -> str:
        return re.sub(
            r"[\\~^<>|[−’&%$#_{}]",
            lambda found: _LATEX.get(found[0], "\\" + found[0]),
            " ".join(text.split()),
        )

    header, *lines = (" & ".join(map(escaped, line)) + r" \\" for line in as_text(columns, rows))
    align = (
        "".join(
            "l" if column.kind in ("text", "flag") else "r"
            for column in shown_columns(columns, rows)
        )
        or "l"
    )
    caption = (
        escaped(title)
        + r" (95\% intervals)"
        + ". Rows marked * rest on simulated raters" * any(row["simulated"] for row in rows)
    )
    table = [
        rf"\begin{{tabular}}{{{align}}}",
        r"\toprule",
        header,
        r"\midrule",
        *lines,
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(
        [
            r"% Needs \usepackage{booktabs}.",
            r"\begin{table}",
            r"\centering",
            *table,
            rf"\caption{{{caption}}}",
            r"\end{table}",
            "",
        ]
    )
