"""The report in words, for pages and the terminal alike."""

import math
from collections.abc import Iterable

from analysis.estimates import Row
from analysis.stats.conventions import DESCRIPTIONS
from studies.plurals import format_count

UNDEFINED = "undefined"
_FILTER_NAMES = {"model": "generator", "against": "paired with"}


def figure(value: float | None, digits: int = 2) -> str:
    return (
        UNDEFINED if value is None else f"{round(value, digits) + 0:.{digits}f}".replace("-", "−")
    )


def percent(value: float | None) -> str:
    return UNDEFINED if value is None else f"{value:.0%}"


def points(value: float | None) -> str:
    return UNDEFINED if value is None else f"{round(100 * value, 1) + 0:+.1f}".replace("-", "−")


def interval(estimate: Row) -> str:
    if estimate["low"] is None:
        return "no interval"
    return f"{figure(estimate['low'])} to {figure(estimate['high'])}"


def with_interval(estimate: Row) -> str:
    if estimate["value"] is None:
        return UNDEFINED
    return f"{figure(estimate['value'])} ({interval(estimate)})"


def conventions(chosen: dict[str, str]) -> str:
    return " ".join(
        f"{lead} {options[chosen[name]]}." for name, (lead, options) in DESCRIPTIONS.items()
    )


def distinct(rows: list[Row]) -> list[Row]:
    """Without the pooled rows that only repeat the one task or criterion that there is."""
    for key in ("task", "criterion"):
        if len({row[key] for row in rows} - {None}) == 1:
            rows = [row for row in rows if row[key] is not None]
    return rows


def listed(names: Iterable[str], most: int = 6) -> str:
    unique = list(dict.fromkeys(names))
    if len(unique) > most:
        unique[most - 1 :] = [f"{len(unique) - most + 1} others"]
    return " and ".join(filter(None, [", ".join(unique[:-1]), *unique[-1:]]))


def describe_item_set(item_count: int, rater_names: list[str]) -> str:
    return f"On {format_count(item_count, 'item')} rated by {listed(rater_names, 3)}"


def describe_selection(selection: dict[str, str]) -> str:
    """Return the active filters, as in "task math, generator gpt-4", or an empty string."""
    return ", ".join(
        f"{_FILTER_NAMES.get(name, name)} {value}" for name, value in selection.items() if value
    )


def describe_filters(filters: str) -> str:
    """Return the caption for a result of `describe_selection`."""
    return f"Limited to {filters}." if filters else ""


def describe_pooled_tasks(selection: dict[str, str]) -> str:
    """Return the heading of a row that pools every task that the filters leave."""
    if selection["task"]:
        return selection["task"]
    return "All selected items" if selection["model"] or selection["metadata"] else "All tasks"


def describe_counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {choice}" for choice, count in counts.items())


def get_kappa_order(row: Row) -> float:
    """Return a sort key that puts the highest `cohen_kappa` first, and an undefined one last."""
    kappa = row["cohen_kappa"]["value"]
    return math.inf if kappa is None else -kappa


def sort_by_evidence(rows: Iterable[Row]) -> list[Row]:
    """Sort `agreement` rows by their number of items, and by kappa only among the same items."""
    return sorted(rows, key=lambda row: (-row["n"], row["item_set"], get_kappa_order(row)))


def overall(report: Row) -> list[Row]:
    """Each judge's widest row, in the order of `sort_by_evidence`."""
    widest: dict[str, Row] = {}
    for row in report["agreement"]:
        if row["task"] is None and row["n"] >= widest.get(row["judge"], row)["n"]:
            widest[row["judge"]] = row
    return sort_by_evidence(widest.values())


def headline(report: Row) -> str:
    return str(report["summary"]["text"])
