"""Which raters can be compared with each other, and on which units."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from analysis.stats.data import Array
from analysis.stats.jackknife import MIN_PROMPTS

# The share of its best-covered rater's units that a group must keep, and the prompts that must
# then remain. The second rule admits a tuned judge, which is scored on two fifths of the prompts.
_ADMISSION_RULES = ((1 / 2, MIN_PROMPTS), (1 / 3, 2 * MIN_PROMPTS))


@dataclass
class ItemSet:
    """The units in `mask` were rated by every rater in `members`."""

    members: list[int]
    mask: Array
    largest_count: int


def count_prompts(prompt: Array, mask: Array) -> int:
    """Count the distinct values of `prompt`, a non-negative index by unit, within `mask`."""
    return int(np.count_nonzero(np.bincount(prompt[mask])))


def _can_join(item_set: ItemSet, mask: Array, prompt: Array) -> bool:
    if np.array_equal(item_set.mask, mask):
        return True
    shared = item_set.mask & mask
    share, prompt_count = shared.sum() / item_set.largest_count, count_prompts(prompt, shared)
    return any(
        share >= min_share and prompt_count >= min_prompts
        for min_share, min_prompts in _ADMISSION_RULES
    )


def group_by_shared_units(masks: Sequence[Array], prompt: Array) -> list[ItemSet]:
    """Partition raters into groups that share enough units to be compared, largest group first.

    `masks` holds each rater's rated units, and `members` indexes it. A rater that would shrink a
    group's shared units too far, such as a trial on five items, forms another group. A rater with
    no units is in none. Coverage alone decides, never a rater's answers.
    """
    counts = [int(mask.sum()) for mask in masks]
    item_sets: list[ItemSet] = []
    for index in sorted(np.flatnonzero(counts).tolist(), key=lambda index: -counts[index]):
        for item_set in item_sets:
            if _can_join(item_set, masks[index], prompt):
                item_set.members = sorted([*item_set.members, index])
                item_set.mask = item_set.mask & masks[index]
                break
        else:
            item_sets.append(ItemSet([index], masks[index], counts[index]))
    return item_sets
