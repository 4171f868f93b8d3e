"""Whether a judge can stand in for people. Always under the default conventions."""

import math
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from analysis.stats.agreement import JudgeAgreement
from analysis.stats.comparison import Comparison
from analysis.stats.data import DUST, Array, divide, summed
from analysis.stats.generators import Generators
from analysis.stats.jackknife import Estimates
from analysis.stats.replacement import MIN_ANNOTATORS, Contest, Replacement
from analysis.stats.replacement import MIN_ITEMS as TEST_ITEMS

MIN_PROMPTS, MIN_ITEMS, MIN_REPEATS = 20, 50, 20
MIN_CORRELATION = 0.3
HOPELESS_CEILING, MIN_CEILING = 0.1, 0.2
MIN_GAP = -0.1
MAX_DELTA = 0.05
_MOST_GROWTH = 25


class Verdict(StrEnum):
    CAN_REPLACE = "Can replace an annotator"
    STANDS_IN = "Can stand in for this person"
    USABLE = "Usable with correction"
    NOT_USABLE = "Not usable"
    HUMANS_DISAGREE = "Humans disagree: revise the criterion"
    NOT_ENOUGH = "Not enough data"


@dataclass(frozen=True)
class Decision:
    verdict: Verdict
    reason: str
    items_needed: int | None = None


@dataclass(frozen=True)
class Evidence:
    """All that the verdicts of one judge rest on, in every scope."""

    agreement: JudgeAgreement
    correlation: Estimates
    judge_varies: Array
    people_vary: Array
    saturated: Array
    miscalibrated: Array
    tests: dict[int, Replacement]
    solo: bool

    @classmethod
    def of(
        cls,
        comparison: Comparison,
        agreement: JudgeAgreement,
        generators: Generators,
        contest: Contest,
    ) -> Evidence:
        people, judge = comparison.people, comparison.weights[:, 0]
        present = comparison.asked & ~np.isnan(people.outcome)
        valid, outcome = summed(judge[:, :-1]), judge[:, :-1] @ people.data.outcomes
        # A correction has to use every pair, so an invalid reply takes the middle value there.
        correlation = generators.correlation(outcome + judge[:, -1] / 2, present)
        deltas, scope, _ = generators.deltas(divide(outcome, valid), valid * present)
        beyond = (deltas.low > MAX_DELTA) | (deltas.high < -MAX_DELTA)
        miscalibrated = np.bincount(scope[beyond], minlength=people.scopes.count) > 0
        tests = contest.tests(comparison)
        return cls(agreement, *correlation, generators.saturated, miscalibrated, tests, people.solo)

    def decide(self, scope: int) -> Decision:
        items, prompts = self.agreement.items[scope], self.agreement.prompts[scope]
        r_low, r_high = self.correlation.low[scope], self.correlation.high[scope]
        if prompts < MIN_PROMPTS or items < MIN_ITEMS:
            needed = max(MIN_ITEMS, MIN_PROMPTS * items / max(prompts, 1)) - items
            reason = (
                f"A verdict needs {MIN_ITEMS} labelled items from {MIN_PROMPTS} prompts, "
                f"and it has {items} from {prompts}."
            )
            return Decision(Verdict.NOT_ENOUGH, reason, math.ceil(needed))
        if not self.people_vary[scope]:
            reason = "People's labels never vary, beyond which generator wrote the response."
            return Decision(Verdict.NOT_ENOUGH, reason)
        if (top := self.agreement.estimates["ceiling"].high[scope]) < HOPELESS_CEILING:
            reason = f"People hardly agree with each other: their kappa is at most {top:.2f}."
            return Decision(Verdict.HUMANS_DISAGREE, reason)
        if r_low >= MIN_CORRELATION:
            return self._beyond_usable(scope)
        if not self.judge_varies[scope]:
            reason = "The judge's answer never varies, beyond which generator wrote the response."
            return Decision(Verdict.NOT_USABLE, reason)
        if r_high < MIN_CORRELATION:
            reason = (
                f"Its correlation with people is at most {r_high:.2f}, below {MIN_CORRELATION}."
            )
            return Decision(Verdict.NOT_USABLE, reason)
        if math.isnan(r_low):
            return Decision(Verdict.NOT_ENOUGH, "Its correlation with people rests on one prompt.")
        reason = (
            f"Its correlation with people lies between {r_low:.2f} and {r_high:.2f}, "
            f"so it may be on either side of {MIN_CORRELATION}."
        )
        # What it takes for the interval to clear the bar, if the value stays where it is.
        r = self.correlation.value[scope]
        reach = r - r_low if r > MIN_CORRELATION else r_high - r
        times = (reach / max(abs(r - MIN_CORRELATION), DUST)) ** 2
        if times > _MOST_GROWTH:
            return Decision(
                Verdict.NOT_ENOUGH, f"{reason} It lies too near to say what would settle it."
            )
        return Decision(Verdict.NOT_ENOUGH, reason, max(math.ceil(items * (times - 1)), 1))

    def _beyond_usable(self, scope: int) -> Decision:
        if obstacle := self._obstacle(scope):
            reason = (
                f"It tracks people (correlation at least {self.correlation.low[scope]:.2f}), "
                f"but {obstacle}. Keep a random human sample to correct it."
            )
            return Decision(Verdict.USABLE, reason)
        test = (
            "It passed the alternative annotator test."
            if scope in self.tests
            else f"The alternative annotator test was skipped: it needs {MIN_ANNOTATORS} named "
            f"annotators with {TEST_ITEMS} items each."
        )
        gap = self.agreement.estimates["gap"].low[scope]
        standing = "above" if gap > 0 else f"at worst {-gap:.2f} below"
        if self.solo:
            return Decision(
                Verdict.STANDS_IN, f"Its kappa is {standing} this person's own on blind repeats."
            )
        return Decision(
            Verdict.CAN_REPLACE,
            f"On items with several votes, its kappa is {standing} the human ceiling. {test}",
        )

    def _obstacle(self, scope: int) -> str | None:
        agreement = self.agreement
        ceiling, gap = (agreement.estimates[name].low[scope] for name in ("ceiling", "gap"))
        if self.solo and agreement.ceiling_items[scope] < MIN_REPEATS:
            return f"comparing it with this person needs {MIN_REPEATS} of their blind repeats"
        if not self.solo and (
            agreement.ceiling_prompts[scope] < MIN_PROMPTS
            or agreement.ceiling_items[scope] < MIN_ITEMS
        ):
            return (
                f"comparing it with a person needs {MIN_ITEMS} items from {MIN_PROMPTS} prompts "
                "that two or more people labelled"
            )
        if not ceiling >= MIN_CEILING:
            return f"people's own kappa may be below {MIN_CEILING}, too low a bar to certify it"
        if not gap > MIN_GAP:
            return f"its kappa may be more than {-MIN_GAP} below the human ceiling"
        if scope in self.tests and not self.tests[scope].passed:
            return "it failed the alternative annotator test"
        if self.saturated[scope]:
            return "nearly all votes go one way, so agreeing is too easy here"
        if self.miscalibrated[scope]:
            return f"it misjudges a generator by more than {MAX_DELTA * 100:.0f} points"
        return None
