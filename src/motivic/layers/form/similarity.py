"""Compares every bar with every other, and turns that into what the model reads.

A repeat is a stripe along a diagonal of the self-similarity matrix, so running sums along the diagonals give
the likeness of any two passages in constant time. A "barline" here is an index from 0 to the number of bars.
"""

import numpy as np
from numpy.typing import NDArray

from motivic.arrays import Floats, Ints
from motivic.layers.form.profiles import Profiles, Rows

LONGEST = 48  # bars in a section or phrase
PARTNERS = 10  # other barlines that each barline consults
WINDOWS = np.array([-8, -4, -2, -1, 0, 1, 2, 4, 8])  # the edges of the stretches compared around two barlines
MARGIN = int(np.ptp(WINDOWS))  # silent bars on either side of the piece, so that windows need no clipping
SAME_TUNE = ("tune notes", "tune intervals", "tune openings", "tune pairs")
SAME_NOTES = ("top line", "all notes", "chords", "bass")
IN_ANY_KEY = ("top intervals", "chord changes", "rhythms")


class Similarity:
    """The self-similarity of a piece, in each of its bars' aspects."""

    def __init__(self, bars: Profiles) -> None:
        self.bars, self.count = bars, len(bars)
        tune, notes, kind = (self.mean_of(*aspects) for aspects in (SAME_TUNE, SAME_NOTES, IN_ANY_KEY))
        # Three summaries of the aspects. The first two tell a repeat, even where the tune rests.
        self.views = np.column_stack(
            [(2 * tune + self.mean_of("tune rests") + notes) / 3, (notes + kind) / 2, kind]
        )
        size = self.count + 2 * MARGIN
        self.cells = np.zeros((len(bars.aspects), size, size), dtype=np.float32)
        for cells, aspect in zip(self.cells, bars.aspects.values(), strict=True):
            np.matmul(aspect, aspect.T, out=cells[MARGIN:-MARGIN, MARGIN:-MARGIN])
        self.matrices = np.tensordot(self.views.T, self.cells, 1)[:, MARGIN:-MARGIN, MARGIN:-MARGIN]
        self.sums = np.zeros((size + 1, size + 1, len(self.cells)), dtype=np.float32)
        for row in range(size):
            np.add(self.sums[row, :-1], self.cells[:, row].T, out=self.sums[row + 1, 1:])
        self.repeat_sums = np.tensordot(self.views.T[:2], self.sums, (1, 2))
        # What tells one kind of music from another: its length, its density and how much it repeats.
        usual = [np.square(aspect.mean(0)).sum() for aspect in bars.aspects.values()]
        self.style = np.hstack([np.log2(min(self.count, 512) / 64) / 2, bars.texture.mean(0)[:3], usual])

    def mean_of(self, *aspects: str) -> Rows:
        """What a `stripe` is multiplied by, to average some of its aspects."""
        return np.array([(name in aspects) / len(aspects) for name in self.bars.aspects], dtype=np.float32)

    def stripe(self, a: Ints | int, b: Ints, length: Ints | int) -> Rows:
        """The mean likeness of the `length` bars from `a` to those from `b`, in each aspect."""
        sums = self.sums.reshape(-1, len(self.views))
        total = sums.take(self._cell(a + length, b + length), 0) - sums.take(self._cell(a, b), 0)
        return total / np.asarray(length, dtype=np.float32)[..., None]

    def barline_inputs(self) -> dict[str, NDArray]:
        """The arguments of `FormModel.forward` that have a row for each barline."""
        partners, barlines = self._partners(), np.arange(self.count + 1)[:, None]
        a, b = (each[..., None] + WINDOWS[:-1] for each in (barlines, partners))
        stripes = self.stripe(a, b, np.diff(WINDOWS))
        lag = np.abs(partners - barlines)
        places = [partners < barlines, np.log1p(lag) / 3, lag % 2 == 0, lag % 4 == 0, lag == 4, lag == 8]
        places += [lag == 16, partners == 0, partners == self.count]
        return {
            "barlines": self._surroundings(stripes @ self.views),
            "cues": np.pad(self.bars.start_cues, ((0, 1), (0, 0), (0, 0))),
            "partners": partners,
            "pairs": np.dstack([stripes.reshape(*lag.shape, -1), np.stack(places, 2, dtype=np.float32)]),
            "spans": self._spans(partners),
            "bounds": np.tile([0, self.count], (self.count + 1, 1)),
        }

    def _cell(self, a: Ints | int, b: Ints) -> Ints:
        """Where barlines `a` and `b` meet in the flattened sums."""
        return (a + MARGIN) * len(self.sums) + b + MARGIN

    def _surroundings(self, stripes: Rows) -> Rows:
        """How the music changes at each barline, given how the WINDOWS around it are like its partners'."""
        barlines, near = np.arange(self.count + 1)[:, None], np.arange(-8, 8)
        # Foote's novelty: how much more alike the bars are on each side than across the barline.
        sides = [np.sign(near + 0.5) * (np.abs(near + 0.5) < reach) / reach for reach in (1, 2, 4, 8)]
        kernels = np.array([np.outer(side, side).ravel() / 2 for side in sides], dtype=np.float32)
        around = barlines + MARGIN + near
        cells = (around[:, :, None] * self.cells.shape[1] + around[:, None]).reshape(len(barlines), -1)
        blocks = self.cells.reshape(len(self.cells), -1).take(cells, 1)
        # Whether the bars on either side have any match on the other.
        nearby = np.tensordot(self.views.T, blocks, 1).reshape(3, -1, 16, 16)
        across = np.moveaxis(nearby[..., 8:, 7::-1], 1, 3).copy()
        matched = [2 * across[:, :reach, :reach].max(side) for reach in (2, 4, 8) for side in (1, 2)]
        # Where a repeat starts or ends: the step in likeness to each partner, at three scales.
        steps = stripes[:, :, [4, 5, 7]] - stripes[:, :, [3, 2, 0]]
        # The best match of each bar so far, and from here on: new music has none before it.
        earlier, lags = np.tril(self.matrices, -1), np.array([1, 2, 3, 4, 6, 8])
        own = np.hstack([self.bars.texture, self.bars.traits, earlier.max(2).T, earlier.max(1).T])
        columns = [
            np.pad(own, ((0, 1), (0, 0))),
            np.pad(own, ((1, 0), (0, 0))),
            (blocks @ kernels.T).transpose(1, 2, 0),
            *(each.T for best in matched for each in (best.mean(1), best[:, 0])),
            *(summary(steps, 1) for summary in (np.max, np.min, np.mean)),
            # A few bars that are repeated at once: after the barline, across it or before it.
            *(
                self.stripe(at, at + lags, lags) @ self.views
                for at in (barlines - i * lags for i in range(3))
            ),
            self.stripe(0, barlines, 4) @ self.views,
            np.exp(-barlines / [1, 8]),
            np.exp(-barlines[::-1] / [1, 8]),
            np.tile(self.style, (len(barlines), 1)),
        ]
        return np.hstack([column.reshape(len(barlines), -1) for column in columns], dtype=np.float32)

    def _partners(self) -> Ints:
        """The barlines with the most similar music before or after them."""
        sums, barlines = self.repeat_sums[0] + self.repeat_sums[1], np.arange(self.count + 1)
        at = {i: sums[MARGIN + i :, MARGIN + i :][: len(barlines), : len(barlines)] for i in WINDOWS}
        after, before = at[4] + at[8] / 2 - 1.5 * at[0], 1.5 * at[0] - at[-4] - at[-8] / 2
        distance = np.abs(barlines[:, None] - barlines).astype(np.float32)
        # Of equal partners the nearest wins. A piece too short to have enough gives the same ones again.
        score = np.maximum(after, 0.9 * before) - 1e-3 * distance - 100 * (distance < 2)
        wanted = min(PARTNERS, len(barlines))
        return np.argpartition(-score, wanted - 1)[:, np.arange(PARTNERS) % wanted]

    def _spans(self, partners: Ints) -> Rows:
        """How the 1, 2, 3... bars from each barline repeat."""
        starts, lengths = np.arange(self.count + 1)[:, None], np.arange(1, LONGEST + 1)

        def totals(sums: Rows, a: Ints, b: Ints, length: Ints | int) -> Rows:
            """Likeness summed over the bars that both passages have inside the piece."""
            skipped = np.maximum(-np.minimum(a, b), 0)
            kept = np.maximum(np.minimum(length, self.count - np.maximum(a, b)), skipped)
            cell, step = self._cell(a, b), len(self.sums) + 1
            return sums.take(cell + kept * step, mode="clip") - sums.take(cell + skipped * step, mode="clip")

        lag, half, columns = (partners - starts)[..., None], np.maximum(lengths // 2, 1), []
        matches = [totals(sums, starts[..., None], partners[..., None], lengths) for sums in self.repeat_sums]
        # It is heard again at once, or it has just been, or its second half is like its first.
        repeats: list[tuple[Ints, Ints | int]] = [
            (lengths, lengths),
            (-lengths, lengths),
            (lengths, 2),
            (half, half),
            (half, half.clip(max=2)),
        ]
        for sums, own in zip(self.repeat_sums, matches, strict=True):
            columns += [(own * (way * lag >= lengths)).max(1) / lengths for way in (-1, 1)]
            columns += [totals(sums, starts, starts + later, bars) / bars for later, bars in repeats]
        # A span is a unit if its parts are heard no more often than itself, and longer spans less often.
        likeness = (matches[0] + matches[1]) / (2 * lengths).astype(np.float32)
        heard = np.log1p((((likeness - 0.4) / 0.3).clip(0, 1) * (np.abs(lag) >= lengths)).sum(1))
        others: list[tuple[Ints | int, Ints]] = [
            (0, half),
            (half, lengths - half),
            (0, lengths + 4),
            (-4, lengths + 4),
        ]
        for shift, length in others:
            columns.append(heard[(starts + shift).clip(0, self.count), length.clip(1, LONGEST) - 1] - heard)
        # What it costs to describe the span, if all its playings share the cost, and if the first bears it.
        is_same = ((matches[0] / lengths.astype(np.float32) - 0.45) / 0.2).clip(0, 1) * (
            np.abs(lag) >= lengths
        )
        costs = 1 / (1 + is_same.sum(1)), 1 - (is_same * (lag < 0)).max(1), 1 - is_same.max(1)
        columns += [cost * lengths.clip(max=24) / 8 for cost in costs]
        return np.stack([*columns, heard], axis=2, dtype=np.float32)


def transposed_likeness(first: Rows, second: Rows) -> Floats:
    """The mean likeness of equally many bars, with the first moved up by each of 0 to 11 semitones.

    The rows are those of an aspect whose columns run through the twelve pitch classes again and again.
    """
    products = first.reshape(-1, 12).T @ second.reshape(-1, 12)
    classes = np.arange(12)
    return products[classes, (classes + classes[:, None]) % 12].sum(1).astype(np.float64) / len(first)
