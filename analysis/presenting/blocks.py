"""The report arranged for a page."""

from collections.abc import Callable
from typing import Any

from django.utils.safestring import mark_safe

from analysis import wording
from analysis.estimates import Row
from analysis.findings.base import Finding, Grid, drop_small_item_sets, split_by_item_set
from analysis.findings.judges import apply_shared_figures
from analysis.presenting import charts, tables

# From a row to the address of the labels behind it.
Link = Callable[[Row], str]
_FITS_ACROSS, MOST_ROWS = 4, 300


def _cell(finding: Finding, key: str, row: Row) -> Row:
    column, value = finding.column(key), row[key]
    return {
        "kind": column.kind,
        "text": tables.value_text(column, value),
        "span": tables.interval_text(column, value),
        "value": value["value"] if column.is_estimate else None,
        "reason": value["reason"] if column.is_estimate else None,
    }


def _grid(finding: Finding, picture: Grid, rows: list[Row], link: Link) -> Row:
    if picture.across == "other":  # each two are listed once, and belong on both sides
        rows = sorted(
            [
                *rows,
                *(
                    row | {picture.down[0]: row["other"], "other": row[picture.down[0]]}
                    for row in rows
                ),
            ],
            key=lambda row: (row[picture.down[0]], row["other"]),
        )
    name = charts.name_of(finding, picture.down, rows)
    across = list(dict.fromkeys(row[picture.across] for row in rows))
    across = sorted(across) if picture.across == "other" else across
    lines: dict[str, dict[str, Row]] = {}
    for row in rows:
        lines.setdefault(name(row), {})[row[picture.across]] = _cell(
            finding, picture.value, row
        ) | {"link": link(row)}
    return {
        "heading": rows[0].get("item_set"),
        "across": across,
        "dense": len(across) > 7,
        "lines": [
            (down, list(map(cells.get, across))) for down, cells in list(lines.items())[:MOST_ROWS]
        ],
    }


def block(finding: Finding, report: Row, link: Link, most: int | None = MOST_ROWS) -> Row:
    rows = apply_shared_figures(report[finding.key])
    if not rows:
        return {"finding": finding}
    columns, picture = tables.shown_columns(finding.columns, rows), finding.picture
    filters = wording.describe_selection(report["selection"])
    drawn = None if isinstance(picture, Grid) else charts.chart(finding, rows, filters)
    groups = split_by_item_set(drop_small_item_sets(rows))
    shown_rows = [row for group in split_by_item_set(rows) for row in group][:most]
    return {
        "finding": finding,
        "answer": finding.answer(rows),
        "caption": "" if drawn else finding.describe_filters(filters),
        "simulated": any(row["simulated"] for row in rows),
        "chart": drawn and mark_safe(drawn),
        "grids": [_grid(finding, picture, group, link) for group in groups]
        if isinstance(picture, Grid)
        else [],
        "columns": columns,
        "row_groups": [
            (
                group[0].get("item_set"),
                [
                    (link(row), [_cell(finding, column.key, row) for column in columns])
                    for row in group
                ],
            )
            for group in split_by_item_set(shown_rows)
        ],
        "shown_count": len(shown_rows),
        "count": len(rows),
    }


def heatmap(rows: list[Row], selection: dict[str, str]) -> dict[str, Any]:
    """Tasks down and criteria across, unless only the other way fits. The row for all tasks
    leads, since a long table would hide it."""
    rows = wording.distinct(rows)
    tasks = sorted(dict.fromkeys(row["task"] for row in rows), key=lambda task: task is not None)
    criteria = sorted(
        dict.fromkeys(row["criterion"] for row in rows), key=lambda name: name is None
    )
    at = {(row["task"], row["criterion"]): row for row in rows}
    cells = [[at.get((task, criterion)) for criterion in criteria] for task in tasks]
    down = [task or wording.describe_pooled_tasks(selection) for task in tasks]
    across = [criterion or "All criteria" for criterion in criteria]
    if len(across) > max(_FITS_ACROSS, len(down)):
        down, across, cells = across, down, list(map(list, zip(*cells, strict=True)))
    return {"columns": across, "lines": list(zip(down, cells, strict=True))}


def heatmaps(report: Row, link: Link) -> list[tuple[Row, Row]]:
    by_judge: dict[str, list[Row]] = {}
    for row in report["agreement"]:
        by_judge.setdefault(row["judge"], []).append(row | {"link": link(row)})
    best = report["summary"]["judge"]
    return [
        (row, heatmap(by_judge[row["judge"]], report["selection"]))
        for row in sorted(wording.overall(report), key=lambda row: row["judge"] != best)
    ]
