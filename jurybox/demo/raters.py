"""Simulated raters. Each sees a response's planted merit through its own noise and leanings."""

import random
from dataclasses import dataclass, field
from typing import Any

from studies.models import Choice

Text = dict[str, Any]
MERIT = {"overall": "quality", "preference": "fit", "clarity": "clarity"}
_TIE_BAND = 0.5


@dataclass(frozen=True)
class SimulatedRater:
    noise: float
    # Merit added for each 50 words of extra length, and for standing first.
    length: float = 0.0
    position: float = 0.0
    # Where it is less sure than usual, by task and criterion.
    weak: dict[tuple[str, str], float] = field(default_factory=dict)

    def compare(
        self, first: Text, second: Text, task: str, criterion: str, rng: random.Random
    ) -> tuple[Choice, str]:
        """A choice by position, and the numbers that led to it."""
        merit = first[MERIT[criterion]] - second[MERIT[criterion]]
        longer = (len(first["text"].split()) - len(second["text"].split())) / 50
        leaning = self.length * longer + self.position
        noise = rng.gauss(0, self.weak.get((task, criterion), self.noise))
        lead = merit + leaning + noise
        choice = Choice.TIE if abs(lead) < _TIE_BAND else Choice.A if lead > 0 else Choice.B
        return choice, (
            f"Simulated, so there is no real reasoning. The response shown first scored {lead:+.1f}"
            f" against the other: {merit:+d} for merit, {leaning:+.1f} for length and position,"
            f" {noise:+.1f} by chance."
        )


PERSON = SimulatedRater(0.8, weak={("story", "overall"): 1.3, ("story", "clarity"): 7.0})
JUDGES = {
    "careful-judge": SimulatedRater(
        0.55,
        weak={
            ("story", "preference"): 2.6,
            ("story", "overall"): 9.0,
            ("explainer", "clarity"): 2.0,
        },
    ),
    "length-lover": SimulatedRater(1.6, length=0.9),
    "first-is-best": SimulatedRater(7.0, position=7.0),
}
