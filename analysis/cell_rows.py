"""The report's core: agreement and a verdict for every task, criterion and judge."""

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from analysis.estimates import Row, estimate, number
from analysis.loading import Family, StudyLabels
from analysis.stats.agreement import JudgeAgreement, human_agreement, judge_agreement
from analysis.stats.comparison import Comparison
from analysis.stats.conventions import Conventions
from analysis.stats.data import Votes, divide
from analysis.stats.generators import Generators
from analysis.stats.jackknife import MIN_PROMPTS, Estimates
from analysis.stats.people import People
from analysis.stats.replacement import Contest
from analysis.stats.scopes import Scopes
from analysis.stats.threads import in_parallel
from analysis.stats.verdict import MIN_PROMPTS as STEADY_PROMPTS
from analysis.stats.verdict import Evidence
from studies.models import Rater

_NEEDS_OVERLAP = "No item here has votes from two people."
_NEEDS_GENERATORS = "It needs pairs from two different, named generators."
_GOLD_MAY_BE_VOTES = "People are not scored against gold that their own votes may have produced."
_PAIRWISE_CHOICES = {
    "mirrored": ["A or B", "tie", "A or B"],
    "stored": ["A", "tie", "B"],
    "shown": ["first", "tie", "second"],
}


def cell_rows(labels: StudyLabels, conventions: Conventions) -> Row:
    sections = [_Section(labels, family, conventions) for family in labels.families]
    jobs = [("humans", one.human_rows()) for one in sections]
    jobs += [("agreement", rows) for one in sections for rows in one.judge_rows()]
    found: Row = {"agreement": [], "humans": []}
    for key, rows in in_parallel(lambda job: (job[0], list(job[1])), jobs):
        found[key] += rows
    _number_item_sets(found["agreement"])
    return found


def build_figures(agreement: JudgeAgreement, scope: int, no_ceiling: str = _NEEDS_OVERLAP) -> Row:
    """Return the estimates in `scope` with their counts. `no_ceiling` is the reason to give if the
    ceiling has no items."""
    if_empty = dict.fromkeys(("ceiling", "kappa_on_ceiling_items", "gap"), no_ceiling)
    if_empty |= dict.fromkeys(("baseline_kappa", "kappa_on_baseline_items"), _NEEDS_GENERATORS)
    keys = ["percent", "cohen_kappa", "scott_pi", "alpha", "gwet_ac1", *if_empty]
    return {
        "n": int(agreement.compared[scope]),
        "prompts": int(agreement.prompts[scope]),
        "baseline_n": int(agreement.baseline_compared[scope]),
        "ceiling_n": int(agreement.ceiling_compared[scope]),
        **{key: estimate(agreement.estimates.get(key), scope, if_empty.get(key)) for key in keys},
    }


def _number_item_sets(rows: list[Row]) -> None:
    """Replace each row's checksum in `item_set` with 1, 2, ... within its task and criterion,
    largest set first."""
    numbers: dict[tuple[str, str], dict[float, int]] = defaultdict(dict)
    for row in sorted(rows, key=lambda row: (-row["n"], row["judge"])):
        known = numbers[row["task"], row["criterion"]]
        row["item_set"] = known.setdefault(row["item_set"], len(known) + 1)


class _View:
    """One family's labels under one set of conventions."""

    def __init__(self, family: Family, scopes: Scopes, conventions: Conventions) -> None:
        self.people = People(family.data, scopes, conventions)
        self.generators = Generators(self.people)
        self.contest = Contest(self.people)
        self._baseline = self.generators.stronger_generator()

    def compare(self, votes: Votes) -> tuple[Comparison, JudgeAgreement]:
        comparison = Comparison.of(self.people, votes)
        return comparison, judge_agreement(comparison, votes, self._baseline)


class _Section:
    def __init__(self, labels: StudyLabels, family: Family, conventions: Conventions) -> None:
        self._labels, self._family = labels, family
        self._scopes = scopes = Scopes(family.data)
        self._chosen = self._default = _View(family, scopes, conventions)
        if conventions != Conventions():
            self._default = _View(family, scopes, Conventions())
        self._simulated = scopes.total(family.simulated) > 0
        uses_gold = self._chosen.people.criterion_uses_gold
        self._some_gold = scopes.by_criterion(uses_gold)
        self._some_votes = scopes.by_criterion(~uses_gold)

    def _places(self, filled: np.ndarray) -> Iterator[tuple[int, Row]]:
        for scope in np.flatnonzero(filled).tolist():
            task, criterion = self._scopes.place(scope)
            # Grades and scores have different choices, so only comparisons pool criteria.
            if criterion is not None or self._family.data.pairwise:
                yield (
                    scope,
                    {
                        "task": None if task is None else self._labels.tasks[task].name,
                        "criterion": None
                        if criterion is None
                        else self._family.criteria[criterion].name,
                    },
                )

    def _widened(self, estimates: dict[str, Estimates], scope: int) -> Row | None:
        if not self._chosen.people.identified[scope] or not self._some_votes[scope]:
            return None
        return {name: estimate(one, scope) for name, one in estimates.items()}

    def judge_rows(self) -> Iterator[Iterator[Row]]:
        """Each judge's, computed when they are read."""
        return map(self._rows_of, self._family.data.judges)

    def _rows_of(self, rater: int) -> Iterator[Row]:
        judge, votes = self._labels.raters[rater], self._family.data.judges[rater]
        comparison, agreement = default = self._chosen.compare(votes)
        if self._default is not self._chosen:
            default = self._default.compare(votes)
        evidence = Evidence.of(*default, self._default.generators, self._default.contest)
        unjudged = ~np.isnan(self._chosen.people.outcome)
        unjudged[self._family.data.with_taught.get(rater, votes).unit] = False
        unjudged_counts = self._scopes.total(unjudged)
        for scope, place in self._places(self._scopes.total(comparison.asked)):
            yield (
                place
                | self._judge_row(judge, agreement, scope)
                | {"unjudged": int(unjudged_counts[scope])}
                | _verdict(evidence, scope)
            )

    def _judge_row(self, judge: Rater, agreement: JudgeAgreement, scope: int) -> Row:
        gold, votes = self._some_gold[scope], self._some_votes[scope]
        no_ceiling = _NEEDS_OVERLAP
        if (
            not votes
            and not self._family.data.gold_is_independent
            and len(self._chosen.people.votes.unit)
        ):
            no_ceiling = _GOLD_MAY_BE_VOTES
        return {
            "judge": judge.name,
            "simulated": judge.simulated or bool(self._simulated[scope]),
            "reference": "people and gold" if gold and votes else "gold" if gold else "people",
            **build_figures(agreement, scope, no_ceiling),
            "invalid": int(agreement.invalid[scope]),
            "without_reference": int(agreement.without_reference[scope]),
            "single_order": int(agreement.single_order[scope]),
            "retained": number(agreement.retained[scope]),
            "item_set": float(agreement.unit_signature[scope]),
            "for_new_annotators": self._widened(agreement.for_new_annotators, scope),
            "confusion": agreement.confusion[scope].round(9).tolist(),
            "warnings": _warnings(agreement, scope),
        }

    def _name_choice_counts(self, counts: np.ndarray) -> dict[str, int]:
        names = self._family.criteria[0].categories
        if self._family.data.pairwise:
            names = _PAIRWISE_CHOICES[self._chosen.people.conventions.orientation]
        totals: dict[str, float] = defaultdict(float)
        for name, count in zip(names, counts.tolist(), strict=False):
            totals[name] += count
        return {name: round(total) for name, total in totals.items()}

    def human_rows(self) -> Iterator[Row]:
        agreement = human_agreement(self._chosen.people)
        both_bad = divide(self._scopes.total(self._family.both_bad), agreement.votes)
        for scope, place in self._places(agreement.votes):
            annotators = agreement.annotators[scope]
            unordered = estimate(None, scope, "These grades have no order.")
            yield place | {
                "simulated": bool(self._simulated[scope]),
                "n": int(agreement.compared[scope]),
                "votes": int(agreement.votes[scope]),
                "prompts": int(agreement.prompts[scope]),
                "annotators": None if math.isnan(annotators) else int(annotators),
                "counts": self._name_choice_counts(agreement.choice_counts[scope]),
                "both_bad": number(both_bad[scope]),
                "alpha_ordinal": unordered,
                **{
                    n: estimate(one, scope, _NEEDS_OVERLAP)
                    for n, one in agreement.estimates.items()
                },
                "for_new_annotators": self._widened(agreement.for_new_annotators, scope),
            }


def _verdict(evidence: Evidence, scope: int) -> Row:
    decision, test = evidence.decide(scope), evidence.tests.get(scope)
    return {
        "verdict": decision.verdict.value,
        "verdict_reason": decision.reason,
        "items_needed": decision.items_needed,
        "correlation": estimate(evidence.correlation, scope),
        "saturated": bool(
            evidence.saturated[scope] and evidence.agreement.prompts[scope] >= MIN_PROMPTS
        ),
        "annotator_test": test
        and {
            "passed": test.passed,
            "annotators": test.annotators,
            "winning_rate": number(test.winning_rate),
            "advantage": number(test.advantage),
        },
    }


def _warnings(agreement: JudgeAgreement, scope: int) -> list[str]:
    warnings = []
    if MIN_PROMPTS <= agreement.prompts[scope] < STEADY_PROMPTS:
        warnings.append(f"With fewer than {STEADY_PROMPTS} prompts the intervals are rough.")
    if agreement.largest_prompt[scope] > 0.25:
        warnings.append("One prompt holds over a quarter of these items.")
    return warnings
