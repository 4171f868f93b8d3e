"""Ranking generators: Bradley–Terry strengths, and how alike two rankings are."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import expit, ndtr, stdtrit

from analysis.stats.data import DUST, Array, divide
from analysis.stats.jackknife import MIN_PROMPTS, Estimates, Missing
from analysis.stats.threads import in_parallel

RESAMPLES, _AT_ONCE = 2_000, 250
MIN_GENERATORS = 4


@lru_cache(maxsize=2)
def _draws(prompts: int) -> Array:
    """How often each prompt is in each resample. Seeded, so the same data gives the same
    figures."""
    rng = np.random.default_rng(0)
    counts = np.empty((RESAMPLES, prompts), np.uint8)
    batch_size = max(2**15 // prompts, 1)
    for start in range(0, RESAMPLES, batch_size):
        batch = counts[start : start + batch_size]
        # The offsets give each resample its own bins, so that one call counts the whole batch.
        offsets = np.arange(len(batch))[:, None] * prompts
        indexes = rng.integers(prompts, size=batch.shape) + offsets
        batch[:] = np.bincount(indexes.ravel(), minlength=batch.size).reshape(batch.shape)
    return counts


def resampled(prompt: Array, column: Array, values: Array, columns: int) -> Array:
    """Each column's sum of its values: first in the data, then in each resample of the prompts."""
    sums = sparse.csr_array((values, (column, prompt)), (columns, prompt.max(initial=0) + 1))
    draws = _draws(sums.shape[1])
    dense = sums.toarray() if sums.nnz > 0.05 * np.prod(sums.shape) else sums
    # Few enough at once that they stay in the processor's cache as floats.
    step = max(2**19 // sums.shape[1], 16)
    parts = in_parallel(
        lambda at: (dense @ draws[at : at + step].astype(float).T).T, range(0, RESAMPLES, step)
    )
    return np.concatenate([sums.sum(1)[None], *parts]).round(9)


def percentile_interval(stacked: Array, prompts: int, lost: Array, why: Missing) -> Estimates:
    """`lost` marks the resamples in which the figure does not exist."""
    value, draws = stacked[0], stacked[1:][~lost[1:]]
    missing = (
        why
        if lost[1:].mean() > 0.05
        else Missing.FEW_PROMPTS
        if prompts < MIN_PROMPTS
        else Missing.NOTHING
    )
    # Plain percentiles are too narrow with few prompts. These are widened as t widens the normal.
    tail = (
        ndtr(-stdtrit(prompts - 1, 0.975) * np.sqrt(prompts / (prompts - 1))) if not missing else 0
    )
    low, high = (
        np.full((2, *value.shape), np.nan)
        if missing
        else np.quantile(draws, [tail, 1 - tail], axis=0)
    )
    return Estimates(value, low, high, np.where(np.isnan(value), Missing.NO_VARIETY, missing))


def _all_reachable(edges: Array) -> Array:
    reach = (edges | np.eye(edges.shape[-1], dtype=bool)).astype(np.float32)
    for _ in range(int(np.ceil(np.log2(edges.shape[-1])))):
        reach = np.minimum(reach @ reach, 1)
    return np.asarray(reach.all((-2, -1)))


def fit_strengths(wins: Array) -> tuple[Array, Array]:
    """Maximum likelihood with Σβ = 0, for a stack of connected tables of wins. Also which of them
    needed a virtual tie between each two that met, as an undefeated generator has no finite β."""
    met = wins + wins.swapaxes(-1, -2) > DUST
    regularised = ~_all_reachable(wins > DUST)
    wins = wins + 0.5 * met * regularised[..., None, None]
    games, size = wins + wins.swapaxes(-1, -2), wins.shape[-1]
    strength = np.zeros(wins.shape[:-1])
    for _ in range(100):
        chance = expit(strength[..., :, None] - strength[..., None, :])
        information = games * chance * (1 - chance)
        # The constant keeps the sum at zero, and the ridge keeps a resample that fell apart
        # solvable.
        hessian = np.eye(size) * (information.sum(-1)[..., None] + 1e-9) - information + 1
        step = np.linalg.solve(hessian, (wins - games * chance).sum(-1)[..., None])[..., 0]
        strength += step / np.maximum(np.abs(step).max(-1, keepdims=True), 1)
        if np.abs(step).max() < 1e-7:
            break
    return strength - strength.mean(-1, keepdims=True), regularised


class Strengths(NamedTuple):
    generators: Array
    estimates: Estimates
    regularised: bool
    # The strongest generator, if the interval of its lead over each of the others excludes 0.
    clear_leader: int | None


def bradley_terry(
    prompt: Array, a: Array, b: Array, outcome: Array, weight: Array
) -> list[Strengths]:
    """A tie is half a win. Generators that no chain of pairs joins are ranked apart."""
    size = max(a.max(initial=0), b.max(initial=0)) + 1
    _, component = connected_components(
        sparse.coo_array((weight, (a, b)), (size, size)), directed=False
    )
    found = []
    for label in np.unique(component[a]):
        members, inside = np.flatnonzero(component == label), component[a] == label
        i, j, count = (
            np.searchsorted(members, a[inside]),
            np.searchsorted(members, b[inside]),
            len(members),
        )
        prompts, own = np.unique(prompt[inside], return_inverse=True)
        won = np.concatenate([(outcome * weight)[inside], ((1 - outcome) * weight)[inside]])
        cells, column = np.unique(
            np.concatenate([i * count + j, j * count + i]), return_inverse=True
        )
        sums, fits = resampled(np.tile(own, 2), column, won, len(cells)), []
        for at in range(0, len(sums), max(4_000_000 // count**2, 1)):
            part = sums[at : at + max(4_000_000 // count**2, 1)]
            wins: Array = np.zeros((len(part), count * count))
            wins[:, cells] = part
            wins = wins.reshape(-1, count, count)
            fits.append((*fit_strengths(wins), ~_all_reachable(wins + wins.swapaxes(1, 2) > DUST)))
        strength, regularised, lost = map(np.concatenate, zip(*fits, strict=True))
        top = int(strength[0].argmax())
        leads = percentile_interval(
            np.delete(strength[:, [top]] - strength, top, axis=1),
            len(prompts),
            lost,
            Missing.DISCONNECTED,
        )
        found.append(
            Strengths(
                members,
                percentile_interval(strength, len(prompts), lost, Missing.DISCONNECTED),
                bool(regularised[0]),
                int(members[top]) if (leads.low > 1e-6).all() else None,
            )
        )
    return found


def ranks(values: Array) -> Array:
    """Along the last axis, with equal values sharing the mean of their ranks."""
    return _order(values).sum(-1) / 2 + (values.shape[-1] + 1) / 2


def _order(values: Array) -> Array:
    return np.sign((values[..., :, None] - values[..., None, :]).round(9))


def _cosine(x: Array, y: Array) -> Array:
    x, y = x.reshape(len(x), -1), y.reshape(len(y), -1)
    return divide((x * y).sum(-1), np.sqrt((x * x).sum(-1) * (y * y).sum(-1)))


def rank_correlations(
    prompt: Array, generator: Array, one: Array, other: Array, weight: Array
) -> tuple[Estimates, Estimates]:
    """Spearman's rho and Kendall's tau-b of two raters' mean outcomes for each generator."""
    (names, column), (prompts, own) = (
        np.unique(keys, return_inverse=True) for keys in (generator, prompt)
    )
    if len(names) < MIN_GENERATORS:
        return (Estimates.undefined(Missing.FEW_MODELS),) * 2
    columns = np.concatenate([column + at * len(names) for at in range(3)])
    values = np.concatenate([weight, one * weight, other * weight])
    total, x, y = np.split(resampled(np.tile(own, 3), columns, values, 3 * len(names)), 3, axis=1)
    x, y, found = divide(x, total), divide(y, total), []
    for at in range(0, len(x), _AT_ONCE):
        first, second = _order(x[at : at + _AT_ONCE]), _order(y[at : at + _AT_ONCE])
        found.append(
            np.column_stack([_cosine(first.sum(-1), second.sum(-1)), _cosine(first, second)])
        )
    both = np.concatenate(found)
    rho, tau = (
        percentile_interval(both[:, [at]], len(prompts), np.isnan(both[:, at]), Missing.FRAGILE)
        for at in (0, 1)
    )
    return rho, tau
