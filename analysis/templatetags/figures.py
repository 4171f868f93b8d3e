"""Estimates as page elements."""

from django import template

from analysis import wording
from analysis.estimates import Row
from analysis.stats.verdict import Verdict

register = template.Library()
for _filter in (
    wording.figure,
    wording.percent,
    wording.interval,
    wording.with_interval,
    wording.describe_counts,
):
    register.filter(_filter)

# A mark as well as a colour, and a name short enough for a heatmap's cell.
_BADGES = {
    Verdict.CAN_REPLACE: ("good", "✓", "Can replace"),
    Verdict.STANDS_IN: ("good", "✓", "Can stand in"),
    Verdict.USABLE: ("fair", "≈", "With correction"),
    Verdict.NOT_USABLE: ("poor", "✕", "Not usable"),
    Verdict.HUMANS_DISAGREE: ("poor", "≠", "Humans disagree"),
    Verdict.NOT_ENOUGH: ("open", "?", "Not enough data"),
}


@register.filter
def heat(value: float | None) -> str:
    """A shade for each fifth from 0 to 1."""
    if value is None:
        return "heat-none"
    return "heat-below" if value < 0 else f"heat-{min(int(value * 5), 4)}"


@register.inclusion_tag("analysis/_verdict.html")
def verdict(row: Row, short: bool = False) -> Row:
    tone, mark, brief = _BADGES[Verdict(row["verdict"])]
    return {"tone": tone, "mark": mark, "text": brief if short else row["verdict"]}
