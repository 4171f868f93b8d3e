"""A finding is one question with its table. Pages, the report, the API and downloads all draw
it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from analysis.context import Analysis
from analysis.estimates import Row, number
from analysis.stats.jackknife import MIN_PROMPTS, Estimates, holm
from analysis.wording import describe_filters, listed

# The last three are estimates: a coefficient, a share in percent, and a difference of shares.
Kind = Literal["text", "count", "number", "flag", "figure", "share", "points"]
LEVEL = 0.05
TOO_EARLY = f"It is too early to tell: that needs varied labels from {MIN_PROMPTS} prompts."


@dataclass(frozen=True)
class Column:
    key: str
    title: str
    kind: Kind = "text"
    # The key of another column. This one is hidden if it only repeats that one.
    redundant_with: str | None = None

    @property
    def is_estimate(self) -> bool:
        return self.kind in ("figure", "share", "points")


CRITERION, JUDGE, N = (
    Column("criterion", "Criterion"),
    Column("judge", "Judge"),
    Column("n", "Items", "count"),
)
KAPPA, P = Column("kappa", "Kappa", "figure"), Column("p_holm", "p, after Holm", "number")
FLAG, GENERATOR = Column("flag", "Finding", "flag"), Column("generator", "Generator")
ITEM_SET = Column("item_set", "Item set")
DIFFERENCE = Column("difference", "Difference in kappa", "figure")


@dataclass(frozen=True)
class Intervals:
    """A line for each row, named by `labels`, with further columns as marks on it."""

    labels: tuple[str, ...]
    value: str
    marks: tuple[str, ...] = ()
    reference: float | None = 0


@dataclass(frozen=True)
class Panel:
    """A part of a chart, whose figures all come from the same items."""

    heading: str | None
    rows: list[Row]
    picture: Intervals


@dataclass(frozen=True)
class Scatter:
    label: str
    x: str
    y: str


@dataclass(frozen=True)
class Grid:
    down: tuple[str, ...]
    across: str
    value: str


@dataclass(frozen=True)
class Finding:
    key: str
    title: str
    explanation: str
    # What would fill it.
    empty: str
    columns: tuple[Column, ...]
    compute: Callable[[Analysis], Iterable[Row]]
    answer: Callable[[list[Row]], str]
    picture: Intervals | Scatter | Grid | None = None
    # Whether its rows compare raters. Each then has `item_set`, which describes the items that it
    # rests on, or is None if all the rows share them. Item sets are shown apart.
    has_item_sets: bool = False
    # Replaces the default of one panel for each item set.
    build_panels: Callable[[list[Row]], list[Panel]] | None = None
    is_filtered: bool = True

    def describe_filters(self, filters: str) -> str:
        """Return a caption for the selection that `filters` describes, or an empty string."""
        return describe_filters(filters) if self.is_filtered else ""

    def column(self, key: str) -> Column:
        return next(column for column in self.columns if column.key == key)


def p_of(estimates: Estimates) -> float:
    return np.nan if estimates.p is None else float(estimates.p[0])


def flagged(rows: Iterable[Row], family: int, key: str, above: str, below: str | None) -> list[Row]:
    """Turn each row's `p` into Holm's, and name what survives it. `key` tells the direction."""
    rows = list(rows)
    for row, p in zip(
        rows, holm(np.array([row.pop("p") for row in rows], float), family), strict=True
    ):
        row["p_holm"] = number(p)
        row["flag"] = (above if row[key]["value"] > 0 else below) if p < LEVEL else None
    return rows


def flags_said(otherwise: str, if_untested: str = TOO_EARLY) -> Callable[[list[Row]], str]:
    """Return an answer that names the flagged judges, and those that could not be tested."""

    def answer(rows: list[Row]) -> str:
        tested = {row["judge"] for row in rows if row["p_holm"] is not None}
        if not tested:
            return if_untested
        sentences = [
            f"{flag.capitalize()}: {listed(row['judge'] for row in rows if row['flag'] == flag)}."
            for flag in dict.fromkeys(row["flag"] for row in rows if row["flag"])
        ] or [otherwise]
        if untested := [row["judge"] for row in rows if row["judge"] not in tested]:
            sentences.append(f"Too few labels to test: {listed(untested, 4)}.")
        return " ".join(sentences)

    return answer


def _has_interval(rows: list[Row]) -> bool:
    figures = (value for row in rows for value in row.values() if isinstance(value, dict))
    return any(figure.get("low") is not None for figure in figures)


def split_by_item_set(rows: list[Row], *other_keys: str) -> list[list[Row]]:
    """Group rows by `item_set` and `other_keys`. Groups too small for any interval come last."""
    groups: dict[tuple[str | None, ...], list[Row]] = {}
    for row in rows:
        groups.setdefault(tuple(map(row.get, ("item_set", *other_keys))), []).append(row)
    return sorted(groups.values(), key=lambda group: not _has_interval(group))


def drop_small_item_sets(rows: list[Row]) -> list[Row]:
    """Leave out item sets too small for any interval, such as a trial's, unless all are."""
    return [
        row for group in split_by_item_set(rows) if _has_interval(group) for row in group
    ] or rows


def get_comparable_rows(rows: list[Row]) -> list[Row]:
    """Return the rows of one item set and criterion.

    Within a criterion that is the first item set in `rows`, which holds the best-covered judge. It
    need not be the largest, since each further judge in a set can shrink it. Among criteria it is
    the one with the most items."""
    by_criterion: dict[str | None, list[Row]] = {}
    for group in split_by_item_set(rows, "criterion"):
        by_criterion.setdefault(group[0]["criterion"], group)
    return max(by_criterion.values(), key=lambda group: max(row["n"] for row in group), default=[])


def find_extremes(rows: list[Row], key: str, sign: int = 1) -> list[Row]:
    """Return the rows that tie for the highest `key`, or with `sign` −1 the lowest. Only
    comparable rows whose figure has an interval take part."""
    rows = get_comparable_rows([row for row in rows if row[key]["low"] is not None])
    best = max((sign * row[key]["value"] for row in rows), default=None)
    return [row for row in rows if sign * row[key]["value"] == best]
