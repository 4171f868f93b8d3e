"""Charts as SVG that stands alone, so that the one on the page is the one that downloads."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from django.template.loader import render_to_string

from analysis.estimates import Row
from analysis.findings.base import (
    Column,
    Finding,
    Grid,
    Intervals,
    Panel,
    Scatter,
    drop_small_item_sets,
    split_by_item_set,
)
from analysis.presenting.tables import shown_columns, value_text

MOST_LINES = 60
_LINE, _PLOT, _LETTER = 24, 430, 7
_MAX_CAPTION_LENGTH = 110


def _printable(text: object, max_length: int = 52) -> str:
    """XML cannot hold control characters."""
    shown = "".join(letter if letter.isprintable() else " " for letter in str(text))
    return shown if len(shown) <= max_length else f"{shown[: max_length - 1]}…"


def name_of(finding: Finding, keys: tuple[str, ...], rows: list[Row]) -> Callable[[Row], str]:
    columns = shown_columns(list(map(finding.column, keys)), rows)
    return lambda row: " · ".join(value_text(column, row[column.key]) for column in columns)


def _axis(
    column: Column, values: list[float], start: float, length: float
) -> tuple[Callable[[float], float], list[tuple[float, str]]]:
    """A scale, and round ticks on it."""
    low, high = min(values), max(values)
    span = high - low or abs(high) or 1
    power = 10 ** math.floor(math.log10(span / 5))
    step = next(power * factor for factor in (1, 2, 5, 10) if span / (power * factor) <= 6)
    first, last = (
        math.floor(low / step + 1e-9),
        max(math.ceil(high / step - 1e-9), math.floor(low / step) + 1),
    )

    def place(value: float) -> float:
        return round(start + (value / step - first) / max(last - first, 1) * length, 1)

    scale, unit = {"share": (100, "%"), "points": (100, "")}.get(column.kind, (1, ""))
    return place, [
        (place(at * step), f"{round(at * step * scale, 9):g}{unit}".replace("-", "−"))
        for at in range(first, last + 1)
    ]


def _ends(estimate: Row) -> list[float]:
    return [estimate[end] for end in ("value", "low", "high") if estimate[end] is not None]


def _select_drawable(panels: list[Panel]) -> tuple[list[Panel], int]:
    """Return the panels cut to `MOST_LINES` rows with a value, and the number of such rows."""
    selected, count = [], 0
    for panel in panels:
        rows = [row for row in panel.rows if row[panel.picture.value]["value"] is not None]
        if rows and count < MOST_LINES:
            selected.append(replace(panel, rows=rows[: MOST_LINES - count]))
        count += len(rows)
    return selected, count


def _intervals(finding: Finding, panels: list[Panel]) -> dict[str, Any] | None:
    """The panels are stacked, and share one axis and one legend."""
    panels, row_count = _select_drawable(panels)
    if not panels:
        return None
    picture, rows = panels[0].picture, [row for panel in panels for row in panel.rows]
    name, column = name_of(finding, picture.labels, rows), finding.column(picture.value)
    marked = [
        (key, value)
        for panel in panels
        for key in panel.picture.marks
        for row in panel.rows
        if (value := row[key]["value"]) is not None
    ]
    mark_keys = list(dict.fromkeys(key for key, _ in marked))
    values = [value for _, value in marked]
    values += [
        end for panel in panels for row in panel.rows for end in _ends(row[panel.picture.value])
    ]
    if picture.reference is not None:
        values.append(picture.reference)
    left = 16 + _LETTER * max(len(_printable(name(row))) for row in rows)
    x, ticks = _axis(column, values, left, _PLOT)
    headings, lines, spans, y = [], [], [], 42
    for panel in panels:
        if panel.heading:
            headings.append((y + 4, _printable(panel.heading, _MAX_CAPTION_LENGTH)))
            y += _LINE
        spans.append((y - 12, y - 12 + len(panel.rows) * _LINE))
        for row in panel.rows:
            marks = [
                (mark_keys.index(key), x(row[key]["value"]))
                for key in panel.picture.marks
                if row[key]["value"] is not None
            ]
            ends = list(map(x, _ends(row[panel.picture.value])))
            lines.append({"name": _printable(name(row)), "y": y, "ends": ends, "marks": marks})
            y += _LINE
    titles = [column.title, *(finding.column(key).title for key in mark_keys)]
    starts = [
        12 + sum(34 + _LETTER * len(title) for title in titles[:at]) for at in range(len(titles))
    ]
    notes = ["In percentage points."] if column.kind == "points" else []
    if row_count > MOST_LINES:
        notes.append(f"The first {MOST_LINES} of {row_count}.")
    return {
        "template": "intervals",
        "width": max(
            left + _PLOT + 24,
            starts[-1] + 20 + _LETTER * len(titles[-1]),
            *(12 + _LETTER * len(text) for _, text in headings),
        ),
        "height": y + 30,
        "left": left - 10,
        "bottom": y - 10,
        "spans": spans,
        "ticks": ticks,
        "reference": None if picture.reference is None else x(picture.reference),
        "headings": headings,
        "lines": lines,
        "legend": list(zip(starts, titles, strict=True)),
        "notes": notes,
    }


def _scatter(finding: Finding, picture: Scatter, rows: list[Row]) -> dict[str, Any] | None:
    across, up = finding.column(picture.x), finding.column(picture.y)
    rows = [row for row in rows if row[up.key]["value"] is not None]
    if not rows:
        return None
    # Two item sets, benchmarks or criteria do not share an axis.
    rows = split_by_item_set(rows, "benchmark", "criterion")[0]
    item_set = rows[0].get("item_set")
    x, x_ticks = _axis(across, [row[across.key] for row in rows], 56, _PLOT)
    y, y_ticks = _axis(up, [value for row in rows for value in _ends(row[up.key])], 270, -240)
    points = [
        {
            "name": _printable(row[picture.label]),
            "x": x(row[across.key]),
            "ends": list(map(y, _ends(row[up.key]))),
        }
        for row in rows
    ]
    titles = {"x_title": _printable(rows[0].get("benchmark") or across.title), "y_title": up.title}
    return {
        "template": "scatter",
        "width": 640,
        "height": 332,
        "x_ticks": x_ticks,
        "y_ticks": y_ticks,
        "points": points,
        "notes": [f"{item_set}."] if item_set else [],
        **titles,
    }


def _draw(finding: Finding, rows: list[Row]) -> dict[str, Any] | None:
    picture = finding.picture
    if picture is None:
        return None
    if isinstance(picture, Scatter):
        return _scatter(finding, picture, rows)
    if finding.build_panels:
        return _intervals(finding, finding.build_panels(rows))
    if isinstance(picture, Grid):
        picture = Intervals((*picture.down, picture.across), picture.value, (), None)
    groups = split_by_item_set(rows)
    return _intervals(finding, [Panel(own[0].get("item_set"), own, picture) for own in groups])


def chart(finding: Finding, rows: list[Row], filters: str = "") -> str | None:
    """A grid is a table on the page, and downloads as a line for each of its cells. `filters`
    describes the selection that the rows rest on."""
    drawn = _draw(finding, drop_small_item_sets(rows))
    if drawn is None:
        return None
    notes = ["Lines are 95% intervals.", *drawn["notes"]]
    if any(row["simulated"] for row in rows):
        notes.append("Simulated raters.")
    caption = finding.describe_filters(filters)
    context = drawn | {
        "title": finding.title,
        "note": _printable(" ".join(notes), 2 * _MAX_CAPTION_LENGTH),
        "caption": _printable(caption, _MAX_CAPTION_LENGTH),
        "note_y": drawn["height"] - 4,
        "height": drawn["height"] + (15 if caption else 0),
    }
    return render_to_string(f"analysis/charts/{drawn['template']}.svg", context)
