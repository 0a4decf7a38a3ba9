"""Draws batches on the device. Shapes are fixed and nothing is read back, so a CUDA graph can hold a draw."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Generator, Tensor

from motivic.arrays import Ints
from motivic.corpus.rows import UNLABELED
from motivic.errors import MotivicError
from motivic.models.bar_encoder.thesis_network import LOWEST_PITCH, piano_roll
from motivic.training.tasks.bar_encoder.augmentation import metaphorize, vary_dynamics
from motivic.training.tasks.bar_encoder.pool import Pool
from motivic.training.tasks.bar_encoder.recipe import EncoderRecipe

# Negative enhancement rejects a bar that shares this much of the anchor's interval roll.
REJECTED_OVERLAP, NEGATIVE_TRIES = 0.5, 8


class Batch(NamedTuple):
    """The views are the anchors, their positives and, for a triplet loss, their negatives."""

    notes: Tensor  # (views, batch, notes, 4)
    bar_quarters: Tensor  # (views, batch)
    related: Tensor  # (batch, batch): whether positive j could have been drawn for anchor i


class Sampler:
    """Draws anchors evenly, with replacement, from the bars that have a positive."""

    def __init__(self, pool: Pool, recipe: EncoderRecipe, device: torch.device) -> None:
        pool, low, high, anchors = find_anchors(pool, recipe)
        if not len(anchors):
            raise MotivicError(
                f"nothing to train on: no bar of {recipe.min_notes} to {recipe.max_notes} notes"
                f" has a positive (positives: {recipe.positives})"
            )
        self.draws_negatives = recipe.loss in ("triplet", "enhanced_triplet")
        if self.draws_negatives and pool.song[0] == pool.song[-1]:
            raise MotivicError("a triplet loss takes negatives from other songs, so it needs two or more")
        self.recipe = recipe

        def on_device(array: np.ndarray) -> Tensor:
            return torch.tensor(array, device=device)

        self.anchors, self.low, self.high = map(on_device, (anchors, low, high))
        self.first, self.count = on_device(pool.first), on_device(pool.count)
        self.quarters = on_device(pool.quarters)
        self.song_start = on_device(pool.song.searchsorted(pool.song))
        self.song_end = on_device(pool.song.searchsorted(pool.song, "right"))
        # The last row is the padding.
        self.notes = on_device(np.concatenate([pool.notes, np.zeros((1, 4), dtype=np.float32)]))
        self.places = on_device(np.arange(pool.count.max()))

    def draw(self, generator: Generator) -> Batch:
        recipe = self.recipe
        shape = (2 + NEGATIVE_TRIES, recipe.batch_size)
        # So wide that a remainder is as good as even.
        dice = torch.randint(2**62, shape, generator=generator, device=self.notes.device)
        anchors = self.anchors[dice[0] % len(self.anchors)]
        low, high = self.low[anchors], self.high[anchors]
        positives = anchors
        if recipe.positives != "augmentation":
            positives = low + dice[1] % (high - low - 1)
            positives = positives + (positives >= anchors)
        negatives = [self._negatives(anchors, dice[2:])] if self.draws_negatives else []
        rows = torch.stack([anchors, positives, *negatives])
        notes, quarters = self._notes(rows), self.quarters[rows]
        if recipe.augment:
            notes = metaphorize(notes.flatten(0, 1), quarters.flatten(), generator).view_as(notes)
        elif recipe.positives == "augmentation":
            notes[1] = metaphorize(notes[1], quarters[1], generator)
        if recipe.vary_dynamics:
            notes = vary_dynamics(notes, generator)
        return Batch(notes, quarters, (low[:, None] <= positives) & (positives < high[:, None]))

    def _notes(self, rows: Tensor) -> Tensor:
        used = self.places < self.count[rows][..., None]
        return self.notes[torch.where(used, self.first[rows][..., None] + self.places, len(self.notes) - 1)]

    def _negatives(self, anchors: Tensor, dice: Tensor) -> Tensor:
        """A bar of another song for each anchor."""
        start, size = self.song_start[anchors], self.song_end[anchors] - self.song_start[anchors]
        tries = dice % (len(self.first) - size)
        tries = tries + size * (tries >= start)
        if self.recipe.loss != "enhanced_triplet":
            return tries[0]
        rolls = self._interval_rolls(torch.cat([anchors[None], tries]))
        overlap = (rolls[1:] * rolls[0]).sum(-1) / rolls[0].sum(-1).clamp(min=1)
        # The first try that passes or, failing that, the one with the least overlap.
        choice = (overlap * (overlap >= REJECTED_OVERLAP)).argmin(0, keepdim=True)
        return tries.gather(0, choice)[0]

    def _interval_rolls(self, rows: Tensor) -> Tensor:
        notes = self._notes(rows.flatten())
        lowest = notes[..., 2].masked_fill(notes[..., 3] == 0, torch.inf).amin(1, keepdim=True)
        notes[..., 2] += LOWEST_PITCH - lowest
        return piano_roll(notes, self.quarters[rows.flatten()]).reshape(*rows.shape, -1)


def find_anchors(pool: Pool, recipe: EncoderRecipe) -> tuple[Pool, Ints, Ints, Ints]:
    """Order the usable bars by song, and so that each one's positives lie beside it.

    Returns:
        Those bars; for each, the first and the stop of the rows that hold it and its positives; and the rows
        that can be anchors, each as often as it should be drawn.
    """
    pool = pool.take((pool.count >= recipe.min_notes) & (pool.count <= recipe.max_notes))
    # Two bars are positives if their places along one line are at most `reach` apart.
    line, reach = pool.song * (pool.line.max(initial=0) + 1) + pool.line, 0
    if recipe.positives == "augmentation":  # only the bar itself, which the sampler then varies
        line, place = pool.song, np.arange(len(pool))
    elif recipe.positives == "labels":
        line, pool = line[pool.label != UNLABELED], pool.take(pool.label != UNLABELED)
        place = pool.label
    else:
        place, reach = pool.position, recipe.bars_apart
        if recipe.label_weight:  # the bars of one label all move to one place, beyond the end of the line
            beyond = place.max(initial=0) + (reach + 1) * (pool.label + 1)
            place = np.where(pool.label == UNLABELED, place, beyond)
    keys = line * (place.max(initial=0) + reach + 1) + place
    pool, keys = pool.take(np.argsort(keys, kind="stable")), np.sort(keys)
    low, high = keys.searchsorted(keys - reach), keys.searchsorted(keys + reach, "right")
    anchors = np.flatnonzero((high - low > 1) | (recipe.positives == "augmentation"))
    draws = np.where(pool.label[anchors] == UNLABELED, 1, max(recipe.label_weight, 1))
    return pool, low, high, np.repeat(anchors, draws)
