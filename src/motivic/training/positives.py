"""Which bars count as the same idea.

Each source orders a pool so that a bar's positives lie side by side, and returns that pool with, for each
bar, the range of rows [low, high) that holds its positives and itself.
"""

import numpy as np

from motivic.corpus.chunks import UNLABELED
from motivic.training.pool import Integers, Pool
from motivic.training.recipe import Recipe

Ranges = tuple[Pool, Integers, Integers]


def from_augmentation(pool: Pool, recipe: Recipe) -> Ranges:
    """Only the bar itself, which the sampler then varies."""
    rows = np.arange(len(pool))
    return pool.take(np.argsort(pool.song, kind="stable")), rows, rows + 1


def from_labels(pool: Pool, recipe: Recipe) -> Ranges:
    """The bars of the same line that share a label."""
    labelled = pool.take(pool.label != UNLABELED)
    return _within(labelled, _line(labelled) * (labelled.label.max(initial=0) + 1) + labelled.label, 0)


def from_nearby_bars(pool: Pool, recipe: Recipe) -> Ranges:
    """The bars of the same line, up to `bars_apart` away. With `label_weight`, a label says more."""
    place, gap = pool.position, recipe.bars_apart + 1
    if recipe.label_weight:
        # The bars of one label all move to one place, beyond the end of the line.
        place = np.where(pool.label == UNLABELED, place, place.max(initial=0) + gap * (pool.label + 1))
    return _within(pool, _line(pool) * (place.max(initial=0) + gap) + place, recipe.bars_apart)


POSITIVES = {"augmentation": from_augmentation, "labels": from_labels, "nearby": from_nearby_bars}


def _line(pool: Pool) -> Integers:
    return pool.song * (pool.line.max(initial=0) + 1) + pool.line


def _within(pool: Pool, keys: Integers, distance: int) -> Ranges:
    order = np.argsort(keys, kind="stable")
    keys = keys[order]
    return pool.take(order), keys.searchsorted(keys - distance), keys.searchsorted(keys + distance, "right")
