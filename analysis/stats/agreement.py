"""How well a judge agrees with people, and people with each other, in every scope."""

from dataclasses import dataclass, replace

import numpy as np

from analysis.stats import coefficients as co
from analysis.stats.comparison import Comparison, has_weight, margins, oriented
from analysis.stats.data import DUST, INVALID, TIE, Array, Votes, alike, divide, numbered, summed
from analysis.stats.jackknife import Estimates, Jackknife, Spread
from analysis.stats.people import People, as_shown


@dataclass(frozen=True)
class JudgeAgreement:
    compared: Array
    items: Array
    prompts: Array
    largest_prompt: Array
    invalid: Array
    without_reference: Array
    retained: Array
    single_order: Array
    # Equal for two judges in a scope only if the same units were compared.
    unit_signature: Array
    baseline_compared: Array
    ceiling_compared: Array
    ceiling_items: Array
    ceiling_prompts: Array
    confusion: Array
    estimates: dict[str, Estimates]
    for_new_annotators: dict[str, Estimates]


@dataclass(frozen=True)
class HumanAgreement:
    compared: Array
    votes: Array
    prompts: Array
    annotators: Array  # NaN where votes are anonymous
    choice_counts: Array  # of the votes on units that have two or more
    estimates: dict[str, Estimates]
    for_new_annotators: dict[str, Estimates]


@dataclass(frozen=True)
class _Figure:
    """A figure whose interval can still take on the annotators' variance."""

    spread: Spread
    chance: Array | None = None  # None for a difference

    @classmethod
    def of(cls, jackknife: Jackknife, coefficient: co.Coefficient) -> _Figure:
        return cls(jackknife.spread(coefficient.value), coefficient.chance[: jackknife.scopes])

    def estimates(self) -> Estimates:
        spread = self.spread
        return spread.difference() if self.chance is None else spread.coefficient(self.chance)

    def widened(self, annotators: Jackknife, stacked: Array) -> Estimates:
        return replace(self, spread=self.spread.plus(annotators.spread(stacked))).estimates()


def judge_agreement(
    comparison: Comparison,
    votes: Votes,
    baseline: Comparison | None = None,
    with_annotator_variance: bool = True,
) -> JudgeAgreement:
    """`baseline` is the rule that a judge ought to beat. `for_new_annotators` is empty unless
    `with_annotator_variance` is true."""
    people, scopes = comparison.people, comparison.people.scopes
    kind, unit = comparison.kinds
    if baseline is not None:
        kind, unit = numbered(kind, baseline.kinds[0])
    # From here on a row is a kind of unit.
    by_prompt, reference = (
        scopes.by_prompt.of_kinds(kind, len(unit)),
        people.standard.reference[unit],
    )
    table = comparison.table(reference, unit)
    present = has_weight(table)
    prompts = by_prompt.among(present)
    stack = prompts.stack(table)
    stacked, confusion = margins(stack, people), stack[: scopes.count]
    categories = prompts.stack_constant(_categories(people) + (confusion[:, -1].sum(-1) > DUST))
    figures = {
        "cohen_kappa": _Figure.of(prompts, co.cohen_kappa(stacked)),
        "scott_pi": _Figure.of(prompts, co.scott_pi(stacked)),
        "alpha": _Figure.of(prompts, co.two_rater_alpha(stacked)),
        "gwet_ac1": _Figure.of(prompts, co.gwet_ac1(stacked, categories)),
    }
    baseline_compared = np.zeros(scopes.count)
    if baseline is not None:
        shared = baseline.table(reference, unit) * present[:, None, None]
        has_baseline = has_weight(shared)
        known, baseline_compared = by_prompt.among(has_baseline), by_prompt.total(has_baseline)
        figures["baseline_kappa"] = _Figure.of(known, _kappa(known.stack(shared), people))
        figures["kappa_on_baseline_items"] = (
            figures["cohen_kappa"]
            if np.array_equal(has_baseline, present)
            else _Figure.of(known, _kappa(known.stack(table * has_baseline[:, None, None]), people))
        )

    human_table, judge_table = comparison.against_the_ceiling(unit)
    paired = has_weight(human_table) | has_weight(judge_table)
    overlap = by_prompt.among(paired)
    human_stack, judge_stack = overlap.stack(human_table), overlap.stack(judge_table)
    human, judge = _kappa(human_stack, people), _kappa(judge_stack, people)
    figures["ceiling"] = _Figure.of(overlap, human)
    figures["kappa_on_ceiling_items"] = _Figure.of(overlap, judge)
    figures["gap"] = _Figure(overlap.spread(judge.value - human.value))

    referenced = reference.any((1, 2))
    totals = (confusion, human_stack[: scopes.count], judge_stack[: scopes.count])
    compared, unreferenced, offered, ceiling_compared = by_prompt.total(
        np.column_stack(
            [
                present,
                comparison.asked[unit] & ~referenced,
                comparison.before_dropping_ties(unit),
                paired,
            ]
        )
    ).T
    orders = np.zeros((people.data.units, 3), bool)
    orders[votes.unit, votes.side] = True
    invalid = np.bincount(votes.unit[votes.choice == INVALID], minlength=people.data.units)
    single = present[kind] & (summed(orders) == 1) & people.data.pairwise
    return JudgeAgreement(
        compared=compared,
        items=scopes.items(present[kind]),
        prompts=prompts.groups,
        largest_prompt=prompts.largest_share(present),
        invalid=scopes.total(invalid * referenced[kind]),
        without_reference=unreferenced,
        retained=divide(confusion.sum((1, 2)), offered),
        single_order=scopes.total(single),
        unit_signature=scopes.compute_signature(present[kind]),
        baseline_compared=baseline_compared,
        ceiling_compared=ceiling_compared,
        ceiling_items=scopes.items(paired[kind]),
        ceiling_prompts=overlap.groups,
        confusion=oriented(confusion, people),
        estimates={"percent": prompts.spread(stacked.observed).proportion()}
        | {name: figure.estimates() for name, figure in figures.items()},
        for_new_annotators=_for_new_annotators(comparison, figures, totals)
        if with_annotator_variance
        else {},
    )


def _kappa(stack: Array, people: People) -> co.Coefficient:
    return co.cohen_kappa(margins(stack, people))


def _categories(people: People) -> Array:
    data = people.data
    if not data.pairwise:
        return np.full(people.scopes.count, data.choices)
    return 2 + people.scopes.by_criterion(data.can_tie & (people.conventions.ties == "keep"))


def _for_new_annotators(
    comparison: Comparison, figures: dict[str, _Figure], totals: tuple[Array, Array, Array]
) -> dict[str, Estimates]:
    people = comparison.people
    if not people.identified.any():
        return {}
    kind, vote = people.kinds_of_vote(comparison.kinds[0])
    unit, lost = people.votes.unit[vote], people.lost_with(vote)
    annotators = people.by_annotator.of_kinds(kind, len(vote)).among(comparison.asked[unit])
    losses = (
        comparison.table(lost.reference, unit),
        comparison.ceiling_table(lost, unit),
        comparison.table(lost.rest, unit),
    )
    kappa, human, judge = (
        _kappa(annotators.stack(loss, total), people).value
        for loss, total in zip(losses, totals, strict=True)
    )
    stacks = {"cohen_kappa": kappa, "ceiling": human, "gap": judge - human}
    return {name: figures[name].widened(annotators, stack) for name, stack in stacks.items()}


def human_agreement(people: People) -> HumanAgreement:
    data, scopes = people.data, people.scopes
    counted = np.ones(data.choices)
    if data.pairwise and people.conventions.ties == "drop":
        counted[TIE] = 0
    counts = (as_shown(people.by_side) if people.shown else people.counts) * counted
    kind, unit = alike(counts, people.kind)
    table = co.coincidences(counts[unit]).sum(1)
    prompts = scopes.by_prompt.of_kinds(kind, len(unit)).among(has_weight(table))
    stack = oriented(prompts.stack(table), people)
    levels = ["nominal", *["ordinal"] * (data.pairwise or data.scale), *["interval"] * data.scale]
    figures = {f"alpha_{level}": _Figure.of(prompts, co.alpha(stack, level)) for level in levels}
    widened = {}
    if people.identified.any():
        of_vote, vote = people.kinds_of_vote(kind)
        annotators = people.by_annotator.of_kinds(of_vote, len(vote))
        left = co.coincidences(people.without(vote)[:, 0] * counted)
        lost = table[kind[people.votes.unit[vote]]] - left
        deleted = oriented(annotators.stack(lost, stack[: scopes.count]), people)
        widened = {
            name: figure.widened(annotators, co.alpha(deleted, level).value)
            for level, (name, figure) in zip(levels, figures.items(), strict=True)
        }
    observed = divide(np.einsum("sjj->s", stack), stack.sum((1, 2)))
    named = people.by_annotator.total(people.votes.rater < 0) == 0
    return HumanAgreement(
        compared=scopes.total((summed(counts) >= 2).sum(1)),
        votes=scopes.total(np.bincount(people.votes.unit, minlength=data.units)),
        prompts=prompts.groups,
        annotators=np.where(named, people.by_annotator.groups, np.nan),
        choice_counts=stack[: scopes.count].sum(-1),
        estimates={name: figure.estimates() for name, figure in figures.items()}
        | {"percent": prompts.spread(observed).proportion()},
        for_new_annotators=widened,
    )
