"""Estimates as the report gives them."""

import math
from typing import Any

from analysis.stats.jackknife import MIN_PROMPTS, Estimates, Missing

Row = dict[str, Any]

_WHY = {
    Missing.NOTHING: None,
    Missing.NO_DATA: "No labels to compare.",
    Missing.NO_VARIETY: "The labels do not vary enough to define this.",
    Missing.FEW_PROMPTS: f"An interval needs {MIN_PROMPTS} prompts.",
    Missing.FRAGILE: "No interval: without some of the prompts or annotators this is undefined.",
    Missing.FEW_MODELS: "It needs four models.",
    Missing.NOT_RANDOM: "People's labels are not known to be a random sample of all these items.",
    Missing.DISCONNECTED: "No interval: too few pairs join these generators.",
    Missing.SMALL_SAMPLE: f"It needs randomly chosen labels from {MIN_PROMPTS} prompts.",
}


def number(value: float) -> float | None:
    # Ten places hide the order in which sums were taken, so equal data gives equal reports.
    return None if math.isnan(value) else round(float(value), 10) + 0.0


def estimate(estimates: Estimates | None, scope: int = 0, if_empty: str | None = None) -> Row:
    if estimates is None:
        return {"value": None, "low": None, "high": None, "reason": if_empty}
    missing = estimates.missing[scope]
    return {
        "value": number(estimates.value[scope]),
        "low": number(estimates.low[scope]),
        "high": number(estimates.high[scope]),
        "reason": if_empty if if_empty and missing == Missing.NO_DATA else _WHY[missing],
    }


def figures(result: Any) -> Row:
    """The fields of a named result."""
    return {
        name: estimate(one) if isinstance(one, Estimates) else one
        for name, one in result._asdict().items()
    }
