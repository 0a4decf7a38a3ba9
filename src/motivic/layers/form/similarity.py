"""Compares every bar with every other, and turns that into what the networks read.

A repeat is a stripe along a diagonal of the self-similarity matrix, so running sums along the diagonals give
the likeness of any two passages in constant time. A "barline" here is an index from 0 to the number of bars.
"""

from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from motivic.arrays import Ints
from motivic.layers.form.bar_features import (
    ACCOMPANIMENT,
    ASPECTS,
    BAR_LENGTH,
    CHROMATICISM,
    HAS_MELODY,
    TEXTURE,
    BarFeatures,
    Rows,
)

Array = Any  # of numpy or, in training, of torch

LONGEST = 48  # bars in a section or phrase
PARTNERS = 10  # other barlines that each barline consults
NEAR = 8  # bars on either side of a barline that are all compared with each other
MARGIN = 16  # silent bars on either side, so that windows need no clipping
WINDOWS = np.array([-8, -4, -2, -1, 0, 1, 2, 4, 8])  # the edges of the stretches compared around two barlines
_MIXTURES = (
    # The same tune or, where it rests, the same notes.
    {"melody notes": 0.3, "melody intervals": 0.2, "melody rhythm": 0.1, "melody openings": 0.1}
    | {"melody pairs": 0.1, "top line": 0.1, "all notes": 0.1, "melody rests": 0.45},
    # The same in every way.
    {"melody notes": 0.15, "melody intervals": 0.15, "melody pairs": 0.05, "top line": 0.1, "chords": 0.15}
    | {"chord changes": 0.1, "bass": 0.1, "all notes": 0.1, "rhythm of each part": 0.1, "melody rests": 0.25},
    # The same kind of music, in any key.
    {"melody intervals": 1 / 3, "rhythm of each part": 1 / 3, "vectors of each part": 1 / 3},
)
VIEWS = np.array([[mixture.get(name, 0) for name in ASPECTS] for mixture in _MIXTURES], dtype=np.float32)
SUMMARIES = VIEWS[:2]  # those that tell a repeat
# Weights on the stretches between WINDOWS: what follows a barline, less what leads up to it.
_STEPS = (
    np.array([[0, 0, 0, -4, 4, 0, 0, 0], [0, -2, -1, -1, 1, 1, 2, 0], [-2, -2, 0, 0, 0, 0, 2, 2]], np.float32)
    / 4
)


class BoundaryInputs(NamedTuple):
    """Each array has a row for each barline."""

    local: Array  # (barlines, features): the bar that starts here, and how the music changes here
    partners: Array  # (barlines, PARTNERS): the barlines with the most similar music before or after them
    pairs: Array  # (barlines, PARTNERS, features): how the music around each partner compares
    spans: Array  # (barlines, LONGEST, features): how the 1, 2, 3... bars from here repeat


class Similarity:
    """The self-similarity of a piece, in each of the ASPECTS."""

    def __init__(self, bars: BarFeatures) -> None:
        self.bars, self.count = bars, len(bars)
        size = self.count + 2 * MARGIN
        inner = slice(MARGIN, MARGIN + self.count)
        matrices = np.stack([aspect @ aspect.T for aspect in bars.aspects])
        self.summaries = np.tensordot(SUMMARIES, matrices, 1)
        self.usual = matrices.mean((1, 2))
        self.cells = np.zeros((size, size, len(ASPECTS)), dtype=np.float32)
        self.cells[inner, inner] = matrices.transpose(1, 2, 0)
        self.sums = np.zeros((size + 1, size + 1, len(ASPECTS)), dtype=np.float32)
        for row in range(size):
            np.add(self.sums[row, :-1], self.cells[row], out=self.sums[row + 1, 1:])
        self.summary_sums = [self.sums.reshape(-1, len(ASPECTS)) @ weights for weights in SUMMARIES]

    def boundary_inputs(self) -> BoundaryInputs:
        partners = self._partners()
        pairs = self._pairs(partners)
        return BoundaryInputs(self._local(pairs), partners, pairs, self._spans(partners))

    def passage_inputs(self, edges: Ints, first: Ints, second: Ints) -> Rows:
        """How passage `first[i]` compares with the later `second[i]`, of those between `edges`."""
        starts, lengths = edges[:-1], np.diff(edges)
        a, b = starts[first], starts[second]
        length_a, length_b = lengths[first], lengths[second]
        shared = np.minimum(length_a, length_b)
        half, opening = (shared + 1) // 2, np.minimum(shared, 2)
        stripes = [
            self.stripe(a, b, opening),
            self.stripe(a, b, half),
            self.stripe(a + shared - half, b + shared - half, half),
            self.stripe(a + length_a - shared, b + length_b - shared, shared),
        ]
        # How well each passage's bars are matched anywhere in the other, and how that ranks among its rivals.
        best = np.maximum.reduceat(self.summaries, starts, axis=2)
        covered = np.add.reduceat(best, starts, axis=1) / lengths[:, None]
        aligned = np.zeros_like(covered)
        aligned[:, first, second] = aligned[:, second, first] = SUMMARIES @ (stripes[1] + stripes[2]).T / 2
        rival = aligned.max(2)
        traits = np.add.reduceat(self.bars.traits[:, TEXTURE], starts) / lengths[:, None]
        columns: list[NDArray] = [
            *stripes,
            covered[:, first, second].T,
            covered[:, second, first].T,
            (rival[:, first] - aligned[:, first, second]).T,
            (rival[:, second] - aligned[:, first, second]).T,
            np.abs(traits[first] - traits[second]),
            traits[first, HAS_MELODY],
            traits[second, HAS_MELODY],
            np.log2(length_a) / 3,
            np.log2(length_b) / 3,
            np.abs(np.log2(length_a / length_b)),
            length_a == length_b,
            np.log2(second - first) / 3,
            second - first == 1,
            first == 0,
            second == len(starts) - 1,
            np.tile(self.whole_piece, (len(first), 1)),
        ]
        return np.column_stack(columns).astype(np.float32)

    @staticmethod
    def weights_of(*aspects: str) -> Rows:
        """What a `stripe` is multiplied by, to average some of its aspects."""
        return np.array([(name in aspects) / len(aspects) for name in ASPECTS], dtype=np.float32)

    def _cell(self, a: Ints | int, b: Ints) -> Ints:
        """Where barlines `a` and `b` meet in the flattened sums."""
        return (a + MARGIN) * len(self.sums) + b + MARGIN

    def stripe(self, a: Ints | int, b: Ints, length: Ints | int) -> Rows:
        """The mean likeness of the `length` bars from `a` to those from `b`, in each aspect."""
        sums = self.sums.reshape(-1, len(ASPECTS))
        total = sums.take(self._cell(a + length, b + length), 0) - sums.take(self._cell(a, b), 0)
        return total / np.asarray(length, dtype=np.float32)[..., None]

    @cached_property
    def whole_piece(self) -> Rows:
        """What tells one kind of music from another: its length, its density and how much it repeats."""
        traits = self.bars.traits.mean(0)
        size = np.log2(min(self.count, 512) / 64) / 2
        style = [*traits[[HAS_MELODY, BAR_LENGTH, ACCOMPANIMENT]], 10 * traits[CHROMATICISM]]
        return np.array([size, *style, *self.usual], dtype=np.float32)

    def _local(self, pairs: Rows) -> Rows:
        barlines = np.arange(self.count + 1)
        around = barlines[:, None] + MARGIN + np.arange(-NEAR, NEAR)
        cells = self.cells.reshape(-1, len(ASPECTS))
        blocks = cells.take(around[:, :, None] * len(self.cells) + around[:, None, :], 0)
        changes = _checkerboards() @ blocks.reshape(len(barlines), -1, len(ASPECTS))
        nearby = np.moveaxis(
            (blocks.reshape(-1, len(ASPECTS)) @ VIEWS.T).reshape(*blocks.shape[:3], -1), 3, 1
        )
        # Whether the bars on either side of the barline have any match on the other.
        across = [nearby[..., NEAR - reach : NEAR, NEAR : NEAR + reach].copy() for reach in (2, 4, NEAR)]
        matched = [block.max(axis) for block in across for axis in (2, 3)]
        # Where a repeat starts or ends: the step in likeness to each partner, at three scales.
        stripes = pairs[..., : (len(WINDOWS) - 1) * len(ASPECTS)].reshape(*pairs.shape[:2], -1, len(ASPECTS))
        steps = (_STEPS @ (stripes @ VIEWS.T)).reshape(*pairs.shape[:2], -1)
        # The best match of each bar so far, and from here on: new music has none before it.
        earlier = np.tril(self.summaries, -1)
        own = np.column_stack([self.bars.traits, earlier.max(2).T, earlier.max(1).T])
        columns = [
            np.pad(own, ((0, 1), (0, 0))),
            np.pad(own, ((1, 0), (0, 0))),
            changes,
            nearby.reshape(*nearby.shape[:2], -1) @ _near_repeats().T,
            *(2 * values for best in matched for values in (best.mean(2), best[..., 0], best[..., -1])),
            steps.max(1),
            steps.min(1),
            steps.mean(1),
            self.stripe(0, barlines, 4) @ VIEWS.T,
            self._keys(),
            np.exp(-barlines[:, None] / [1, 8]),
            np.exp(-barlines[::-1, None] / [1, 8]),
            np.tile(self.whole_piece, (len(barlines), 1)),
        ]
        return np.hstack([column.reshape(len(barlines), -1) for column in columns], dtype=np.float32)

    def _keys(self) -> Rows:
        """Where the music around each barline lies on the circle of fifths, from the piece's centre."""
        chroma = self.bars.chroma / (self.bars.chroma.sum(1, keepdims=True) + 1e-6)
        places = chroma @ np.exp(2j * np.pi * 7 * np.arange(12) / 12)
        sums = np.append(0, np.cumsum(places * np.exp(-1j * np.angle(places.sum()))))
        edges = (np.arange(self.count + 1)[:, None] + [-12, -2, 0, 2, 12]).clip(0, self.count)
        means = 2 * np.diff(sums[edges]) / np.diff(edges).clip(1)
        towards = means[:, 1:3] * means[:, 3:].conj()
        moved = np.abs(means[:, 0] - means[:, 3])
        return np.column_stack([means.real, means.imag, np.abs(means), towards.real, towards.imag, moved])

    def _partners(self) -> Ints:
        sums = (self.summary_sums[0] + self.summary_sums[1]).reshape(len(self.sums), -1)

        def at(shift: int) -> Rows:
            barlines = slice(MARGIN + shift, MARGIN + shift + self.count + 1)
            return sums[barlines, barlines]

        after, before = at(4) + at(8) / 2 - 1.5 * at(0), 1.5 * at(0) - at(-4) - at(-8) / 2
        barlines = np.arange(self.count + 1)
        distance = np.abs(barlines[:, None] - barlines).astype(np.float32)
        # Of equal partners the nearest wins. A piece too short to have enough gives the same ones again.
        score = np.maximum(after, 0.9 * before) - 1e-3 * distance - 100 * (distance < 2)
        wanted = min(PARTNERS, self.count + 1)
        return np.argpartition(-score, wanted - 1)[:, np.arange(PARTNERS) % wanted]

    def _pairs(self, partners: Ints) -> Rows:
        barlines = np.arange(self.count + 1)[:, None]
        cells = self._cell(barlines[..., None] + WINDOWS, partners[..., None] + WINDOWS)
        sums = self.sums.reshape(-1, len(ASPECTS)).take(cells, 0)
        stripes = np.diff(sums, axis=2) / np.diff(WINDOWS)[:, None].astype(np.float32)
        lag = np.abs(partners - barlines)
        places = [partners < barlines, np.log1p(lag) / 3, lag % 2 == 0, lag % 4 == 0, lag == 4, lag == 8]
        places += [lag == 16, partners == 0, partners == self.count]
        return np.dstack([stripes.reshape(*partners.shape, -1), np.stack(places, axis=2, dtype=np.float32)])

    def _spans(self, partners: Ints) -> Rows:
        starts = np.arange(self.count + 1)[:, None]
        lengths = np.arange(1, LONGEST + 1)

        def totals(sums: Rows, a: Ints, b: Ints, length: Ints | int) -> Rows:
            """Likeness summed over the bars that both passages have inside the piece."""
            skipped = np.maximum(-np.minimum(a, b), 0)
            kept = np.maximum(np.minimum(length, self.count - np.maximum(a, b)), skipped)
            cell, step = self._cell(a, b), len(self.sums) + 1
            return sums.take(cell + kept * step, mode="clip") - sums.take(cell + skipped * step, mode="clip")

        lag = (partners - starts)[..., None]
        half = np.maximum(lengths // 2, 1)
        columns, likeness = [], np.zeros((*partners.shape, LONGEST), dtype=np.float32)
        for sums in self.summary_sums:
            matches = totals(sums, starts[..., None], partners[..., None], lengths)
            likeness += matches / len(SUMMARIES)
            earlier, later = matches * (lag <= -lengths), matches * (lag >= lengths)
            columns += [
                earlier.max(1) / lengths,
                later.max(1) / lengths,
                totals(sums, starts, starts + lengths, lengths) / lengths,
                totals(sums, starts, starts - lengths, lengths) / lengths,
                totals(sums, starts, starts + lengths, 2) / 2,
                totals(sums, starts, starts + half, half) / half,
                totals(sums, starts, starts + half, np.minimum(half, 2)) / 2,
            ]
        # A repeat is alike on the whole, and also in its first and last bars.
        last_two = (likeness - np.pad(likeness, ((0, 0), (0, 0), (2, 0)))[..., :-2]) / np.minimum(lengths, 2)
        weakest = np.minimum(likeness / lengths, np.minimum(last_two, last_two[..., 1:2]) + 0.2)
        repeats = ((weakest - 0.4) / 0.3).clip(0, 1).astype(np.float32) * (np.abs(lag) >= lengths)
        # A span is a unit if its parts are heard no more often than itself, and longer spans less often.
        heard = np.log1p(repeats.sum(1))
        four = np.minimum(lengths, 4)
        others: list[tuple[Ints | int, Ints]] = [
            (0, half),
            (half, lengths - half),
            (0, four),
            (lengths - four, four),
        ]
        others += [(0, lengths + 1), (0, lengths + 4), (-1, lengths + 1), (-4, lengths + 4)]
        columns.append(heard)
        for shift, length in others:
            columns.append(heard[(starts + shift).clip(0, self.count), length.clip(1, LONGEST) - 1] - heard)
        return np.stack(columns, axis=2, dtype=np.float32)


@cache
def _checkerboards() -> Rows:
    """Foote's novelty kernels, as weights on the comparisons among the bars near a barline."""
    sides = [np.pad(np.repeat([-1, 1], reach), NEAR - reach) / reach for reach in (1, 2, 4, NEAR)]
    return np.array([np.outer(side, side).ravel() / 2 for side in sides], dtype=np.float32)


@cache
def _near_repeats() -> Rows:
    """Weights on the same comparisons, for a few bars that are repeated at once: after, across or before."""
    kernels = []
    for lag in (1, 2, 3, 4, 6, 8):
        for first in (0, -lag, -2 * lag):
            offsets = np.arange(-NEAR, NEAR)[:, None] - first
            kernel = np.eye(2 * NEAR, k=lag) * ((offsets >= 0) & (offsets < lag))
            if kernel.any():
                kernels.append(kernel.ravel() / kernel.sum())
    return np.array(kernels, dtype=np.float32)
