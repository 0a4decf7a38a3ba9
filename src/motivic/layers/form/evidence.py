"""What speaks for one form or another: the returns, keys, cadences and boundaries of a piece's outline.

Bars and barlines are counted from 0 in the outline, unless they are called played.
"""

from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from motivic.arrays import Floats
from motivic.bars import Metre
from motivic.layers.form.boundaries import PHRASES, SECTIONS, Level
from motivic.layers.form.folding import by_lag, fold
from motivic.layers.form.phrasing import Phrasing
from motivic.layers.form.profiles import Rows
from motivic.music.tonality import Key
from motivic.song import Song

# The step of the scale that each pitch above a tonic stands for, in either mode.
STEPS = np.array([0, 1, 1, 2, 2, 3, 3, 4, 5, 5, 6, 6])
# The aspects in which returns are sought: the slots to a bar that each is blurred to, and its weight.
RESTATED = {
    "top line": (8, 0.25),
    "tune notes": (8, 0.25),
    "all notes": (4, 0.3),
    "chords": (2, 0.1),
    "bass": (2, 0.1),
}
HALVED_METRES = ("4/4", "6/8", "12/8")  # in which music may return half a bar out of step
WINDOW, MOST_RETURNS = 4, 300
HEAD = 12  # the most bars by which a theme is recognised


class Return(NamedTuple):
    """Some bars that come again."""

    first: int
    later: int
    length: int
    steps: int  # up the scale, from 0 to 6
    strength: float  # the sum of their gains, of which an exact bar has about 0.6


class Evidence:
    """A piece's outline.

    Attributes:
        kept, places, repeats: As in `Folding`.
        firsts: For each barline, the played one at which it is first passed.
        starts: For each barline, from 0 to 1, how likely a phrase and a section are to start there.
        keys: Each bar's local key.
        degrees: How many semitones the tonic of that lies above the home key's.
        roots: (bars, 12): the share of each bar whose chord has its root so far above the home tonic.
    """

    def __init__(self, song: Song, phrasing: Phrasing) -> None:
        self.song, self.phrasing, self.bars = song, phrasing, phrasing.bars
        chances = phrasing.chances()
        self.played_starts = (chances[:, PHRASES] + 2 * chances[:, SECTIONS]) / 3
        self.played_starts[[0, -1]] = 1
        notes, first_heard = self.bars.aspects["all notes"], phrasing.signs.first_heard
        self.kept, self.places, self.repeats = fold(notes, first_heard, self.played_starts)
        self.count, self._heads = len(self.kept), dict[int, Rows]()
        self.firsts = np.append(np.unique(self.places, return_index=True)[1], len(self.bars))
        self.starts = self.played_starts[np.append(self.kept, -1)]
        self.starts[[end for each in self.repeats for end in (each.start, each.stop)]] += 0.3
        self.starts = self.starts.clip(max=1)

        harmony, barlines = song.harmony, phrasing.barlines
        self.home, self.is_in_three = song.key, Metre.parse(song.grid.metre).numerator == 3
        self.is_lone_tune = bool(self.bars.accompaniment.mean() < 0.1)
        times = barlines[self.kept, None] + np.diff(barlines)[self.kept, None] * np.linspace(0.1, 0.85, 4)
        changes = np.searchsorted([each.start for each in harmony.keys[1:]], times[:, 1])
        keys = [each.key for each in harmony.keys] or [self.home]
        self.keys = [keys[index] for index in changes.tolist()]
        self.degrees = np.array([self.degree_of(key) for key in keys])[changes]
        roots = np.array([chord.root - 7 * self.home.tonic for chord in harmony.chords] or [0]) % 12
        self.roots = np.eye(12)[
            roots[np.searchsorted([each.start for each in harmony.chords[1:]], times)]
        ].mean(1)

    def degree_of(self, key: Key) -> int:
        return 7 * (key.tonic - self.home.tonic) % 12

    def in_key(self, start: int, stop: int, degree: int = 0) -> float:
        """The share of some bars that is in the key on a degree, by default the home key."""
        own = self.degrees[max(start, 0) : stop]
        return np.count_nonzero(own == degree) / max(len(own), 1)

    def main_key(self, start: int, stop: int) -> Key:
        own = self.keys[start:stop]
        return max(dict.fromkeys(own), key=own.count)

    @cached_property
    def closes(self) -> Floats:
        """(barlines, degrees): how fully the key on each degree has just come to a close, from 0 to 1."""
        closes = np.zeros((self.count + 3, 12))
        full = [each for each in self.song.harmony.cadences if each.type in ("PAC", "IAC")]
        played = self.phrasing.barlines[1:-1].searchsorted([each.start for each in full], "right")
        for cadence, bar in zip(full, self.places[played].tolist(), strict=True):
            own = closes[bar : bar + 3, self.degree_of(cadence.key)]
            np.maximum(own, np.array([0.7, 1, 0.6]) * (1 if cadence.type == "PAC" else 0.6), out=own)
        return closes[: self.count + 1]

    @cached_property
    def contrasts(self) -> Floats:
        """For each barline, from 0 to 1, how much the rhythms of the four bars on either side differ."""
        sums = np.pad(self.bars.aspects["rhythms"][self.kept], ((5, 4), (0, 0))).cumsum(0)
        sides = unit(sums[4:] - sums[:-4])
        distances = 1 - np.sum(sides[:-4] * sides[4:], axis=1)
        return distances / (distances + np.median(distances) + 1e-3)

    @cached_property
    def closures(self) -> Floats:
        """For each barline, from 0 to about 2, what speaks for the end of a large part there."""
        changes = [False, *(before != after for before, after in pairwise(self.keys)), False]
        closures = self.starts + 0.4 * self.closes[:, 0] + 0.5 * self.contrasts + 0.2 * np.array(changes)
        for each in self.repeats:
            closures[each.start + 1 : each.stop] -= 0.5
        return closures

    def in_steps(self, aspect: str, slots: int) -> Rows:
        """An aspect as (bars, slots, 7), in steps of the home scale, which are the same in either mode."""
        rows = self.bars.aspects[aspect][self.kept].reshape(self.count, slots, -1, 12).sum(2)
        steps = rows @ self._spellings
        return steps - steps.mean(2, keepdims=True)

    @cached_property
    def _spellings(self) -> Rows:
        degrees = self.degrees[:, None]
        above = (np.arange(12) - 7 * self.home.tonic - degrees) % 12
        return np.eye(7, dtype=np.float32)[(STEPS[above] + STEPS[degrees]) % 7]

    @cached_property
    def _padded_gains(self) -> Rows:
        count = self.count
        views = [unit(self.in_steps(name, slots)) * weight**0.5 for name, (slots, weight) in RESTATED.items()]
        rows = unit(np.concatenate(views, axis=1))
        moved = np.stack([np.roll(rows, steps, 2) for steps in range(7)]).reshape(7 * count, -1)
        likeness = (moved @ rows.reshape(count, -1).T).reshape(7, count, count)
        if self.song.grid.metre in HALVED_METRES:
            halves = [np.roll(each.reshape(2 * count, -1, 7), -1, 0).reshape(each.shape) for each in views]
            later = moved @ unit(np.concatenate(halves, axis=1)).reshape(count, -1).T
            np.maximum(likeness, later.reshape(7, count, count) - 0.15, out=likeness)
        rhythms = self.bars.aspects["rhythms"][self.kept]
        rhythms = unit(rhythms - rhythms.mean(0))
        # A bar that is like many others, such as a held chord, proves little by being like one more.
        usual = likeness.max(0).mean(1)
        gains = np.full((7, count + HEAD, 2 * count + 2 * HEAD), -0.5, dtype=np.float32)
        np.add(
            likeness,
            0.15 * (rhythms @ rhythms.T) - 0.25 * (usual[:, None] + usual + 1),
            out=gains[:, :count, :count],
        )
        return gains

    @property
    def gains(self) -> Rows:
        """[steps, i, j]: above 0 where bar j seems to restate bar i, so many steps up the scale."""
        return self._padded_gains[:, : self.count, : self.count]

    @cached_property
    def returns(self) -> list[Return]:
        """The strongest first."""
        count = self.count
        gains = by_lag(self._padded_gains)[:, : count + WINDOW - 1, WINDOW:count]
        pairs = gains[:, 1:] + gains[:, :-1]
        windows = pairs[:, 2:] + pairs[:, :-2]
        steps, firsts, lags = np.unravel_index(np.flatnonzero(windows > 0.3), windows.shape)
        if not len(order := np.lexsort((firsts, lags, steps))):
            return []
        steps, firsts, lags = steps[order], firsts[order], lags[order]
        heads = np.flatnonzero(np.diff((steps * count + lags) * 2 * count + firsts, prepend=-count) > WINDOW)
        rough = np.add.reduceat(windows[steps, firsts, lags], heads)
        best = np.argsort(-rough, kind="stable")[:MOST_RETURNS]
        stops = firsts[np.append(heads[1:], 0)[best] - 1] + WINDOW
        steps, firsts, lags = (each[heads[best]] for each in (steps, firsts, lags))
        for _ in range(WINDOW - 1):
            firsts += gains[steps, firsts, lags] < 0
            stops -= gains[steps, stops - 1, lags] < 0
        found = [
            Return(first, first + lag + WINDOW, stop - first, step, float(gains[step, first:stop, lag].sum()))
            for step, first, lag, stop in zip(
                *(each.tolist() for each in (steps, firsts, lags, stops)), strict=True
            )
            if stop - first > 2
        ]
        return sorted(found, key=lambda each: -each.strength)

    @cached_property
    def restated(self) -> NDArray[np.bool_]:
        """[i, j]: whether bar j belongs to a return of bar i at the same pitch."""
        cells = np.zeros((self.count, self.count), dtype=bool)
        for first, later, length, steps, strength in self.returns:
            if not steps and strength > 0.8:
                np.fill_diagonal(cells[first : first + length, later:], True)
        return cells

    def heads(self, start: int) -> Rows:
        """(steps, bars): how strongly the music from each bar restates that from `start`. Up to about 7."""
        if start not in self._heads:
            bars = np.arange(HEAD)[:, None]
            sums = self._padded_gains[:, start + bars, bars + np.arange(self.count)].cumsum(1)
            # What follows a poor start is a return of later bars.
            self._heads[start] = sums[:, 1:].max(1) + 2 * np.minimum(sums[:, :4].min(1), 0)
        return self._heads[start]

    @cached_property
    def openings(self) -> list[int]:
        """Where the main theme may start: at once, or after an introduction."""
        early = self.starts[: self.count * 3 // 10 + 1] + 0.15 * (np.arange(self.count * 3 // 10 + 1) <= 4)
        return [0, *(bar for bar in sorted((np.argsort(-early[1:])[:8] + 1).tolist()) if early[bar] > 0.3)]

    @cached_property
    def unguided(self) -> tuple[Level, Level, Floats]:
        """What `Phrasing.divide` gives without a plan."""
        return self.phrasing.divide()

    def repeated(self, start: int, stop: int) -> float:
        """The share of some bars that is played twice, other than as part of a longer repeat."""
        inside = (each for each in self.repeats if each.start >= start - 2 and each.stop <= stop + 2)
        return len(set().union(*inside) & set(range(start, stop))) / max(stop - start, 1)

    def outside(self, start: int, stop: int) -> float:
        """The share of the played bars that lies before or after some bars."""
        return float(np.mean((self.places < start) | (self.places >= stop)))

    def strongest_return(self, early: range, late: range) -> float:
        """The strength of the longest stretch of some early bars that comes again among late ones."""
        cells = np.flatnonzero(self.restated[early.start : early.stop, late.start : late.stop])
        rows, columns = np.divmod(cells, len(late))
        gains = self.gains[0, early.start + rows, late.start + columns]
        return float(np.bincount(columns - rows + len(early), gains, 1).max().clip(0))

    def number(self, played: int) -> int:
        """A played bar's number in the score."""
        return int(self.song.grid.numbers[self.bars.indexes[played]])


def unit(rows: NDArray) -> Rows:
    """Each row at length 1, or 0."""
    lengths = np.sqrt(np.square(rows).reshape(len(rows), -1).sum(1) + np.float32(1e-6))
    return rows / lengths.reshape(-1, *[1] * (rows.ndim - 1))
