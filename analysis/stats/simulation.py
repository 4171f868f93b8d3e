"""Labels with planted truths, for `jurybox simulate` and for measuring the intervals' coverage."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from analysis.stats.data import (
    A_FIRST,
    B_FIRST,
    NO_VOTES,
    NOBODY,
    TIE,
    A,
    Array,
    B,
    Labelled,
    Votes,
)

_TIE_BAND, _PERSON_NOISE = 0.4, 1.0


@dataclass(frozen=True)
class Planted:
    """Each bias is the size at which it should be found."""

    noise: float = _PERSON_NOISE
    position: float = 0
    length: float = 0
    self_preference: float = 0
    # The chance of passing a response when it does not follow the criterion. Half is even-handed.
    leniency: float = 0.5
    repeats: int = 1


class Simulated(NamedTuple):
    data: Labelled
    # By unit: 1 where A is the longer, and −1 where B is.
    longer: Array
    # The generator that the judges take for their own.
    own: int


def _choices(lead: Array) -> Array:
    return TIE - (lead > _TIE_BAND) + (lead < -_TIE_BAND)


def _labelled(rng: np.random.Generator, prompt: Array, tasks: int, **rest: object) -> Labelled:
    count = len(prompt)
    return Labelled(
        **rest,  # type: ignore[arg-type]
        scale=False,
        tasks=tasks,
        can_tie=np.array([True]),
        item=np.arange(count),
        task=prompt % tasks,
        criterion=np.zeros(count, int),
        prompt=prompt,
        gold=NO_VOTES,
    )


def comparisons(
    rng: np.random.Generator,
    prompts: int,
    judges: list[Planted],
    generators: int = 5,
    people: int = 3,
    tasks: int = 1,
    own: int | None = None,
    max_strength: float = 0.8,
) -> Simulated:
    """Prompts differ in their number of pairs, in difficulty, and in how each judge errs on
    them. `own` is the judges' own generator, by default the one of median strength. Strengths
    are evenly spaced between ±`max_strength`."""
    own = generators // 2 if own is None else own
    first, second = np.triu_indices(generators, 1)
    prompt, pairing = np.nonzero(
        rng.random((prompts, len(first))) < rng.uniform(0.2, 1, (prompts, 1))
    )
    flip = rng.random(len(prompt)) < 0.5
    a, b = (
        np.where(flip, one[pairing], other[pairing])
        for one, other in ((first, second), (second, first))
    )

    def lead(by_response: Array) -> Array:
        return by_response[prompt, a] - by_response[prompt, b]

    quality = np.linspace(-max_strength, max_strength, generators) + rng.normal(
        size=(prompts, generators)
    ) * rng.uniform(0.5, 1.5, (prompts, 1))
    truth, longer = lead(quality), np.sign(lead(rng.random((prompts, generators))))
    unit = np.repeat(np.arange(len(prompt)), people)
    seen = _choices(truth[unit] + rng.normal(size=len(unit)) * _PERSON_NOISE)
    humans = Votes.of(
        unit, seen, np.arange(len(unit)) % people, rng.integers(A_FIRST, B_FIRST + 1, len(unit))
    )

    def judged(planted: Planted) -> Votes:
        unit, call = np.divmod(np.arange(len(prompt) * 2 * planted.repeats), 2 * planted.repeats)
        side, error = A_FIRST + call % 2, lead(rng.normal(size=(prompts, generators))) / 2
        choice = _choices(
            truth[unit] + (error[unit] + rng.normal(size=len(unit)) / np.sqrt(2)) * planted.noise
        )
        # A judge that would have picked a side half the time anyway has to be swayed twice as
        # often.
        for size, sign in (
            (planted.length, longer),
            (planted.self_preference, (a == own) * 1 - (b == own)),
        ):
            swayed = ((rng.random(len(prompt)) < 2 * size) & (sign != 0))[unit]
            choice = np.where(swayed, np.where(sign[unit] > 0, A, B), choice)
        choice = np.where(
            rng.random(len(unit)) < planted.position, np.where(side == A_FIRST, A, B), choice
        )
        return Votes.of(unit, choice, side=side, repeat=call // 2)

    votes = {number: judged(planted) for number, planted in enumerate(judges)}
    return Simulated(
        _labelled(
            rng,
            prompt,
            tasks,
            choices=3,
            pairwise=True,
            model_a=a,
            model_b=b,
            humans=humans,
            judges=votes,
        ),
        longer,
        own,
    )


def gradings(
    rng: np.random.Generator,
    prompts: int,
    judges: list[Planted],
    generators: int = 5,
    tasks: int = 1,
) -> Simulated:
    """One person grades without error. A judge follows the criterion more often the less its
    noise. Half of the responses pass, so that even-handed guessing leaves the pass rate as is."""
    prompt, model = np.divmod(np.arange(prompts * generators), generators)
    unit = np.arange(len(prompt))
    fails = (
        np.linspace(-0.75, 0.75, generators)[model]
        + rng.normal(size=prompts)[prompt] * 0.6
        + rng.normal(size=len(unit))
    ) < 0

    def judged(planted: Planted) -> Votes:
        follows = rng.random(len(unit)) < 1 / (1 + planted.noise * 2 / 3)
        return Votes.of(
            unit, np.where(follows, fails, rng.random(len(unit)) > planted.leniency).astype(int)
        )

    data = _labelled(
        rng,
        prompt,
        tasks,
        choices=2,
        pairwise=False,
        model_a=model,
        model_b=np.full(len(unit), NOBODY),
        humans=Votes.of(unit, fails.astype(int), 0),
        judges={number: judged(planted) for number, planted in enumerate(judges)},
    )
    return Simulated(data, np.zeros(len(unit)), generators // 2)
