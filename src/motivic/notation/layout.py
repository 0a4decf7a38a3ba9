"""Lays a song's played bars out as written measures, with the repeat signs that play them in that order."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from motivic.arrays import Floats, Ints
from motivic.bars import Metre
from motivic.bars.grid import Beats
from motivic.notation.values import QUARTER, beat_starts
from motivic.reading.measures import Measure
from motivic.reading.playing_order import follow_repeats
from motivic.song import Song

# The fractions of a quarter that a score may write, the plainest first.
_DENOMINATORS = (1, 2, 4, 3, 8, 6, 12, 16, 5, 24, 32, 10, 7, 9, 20, 14, 48, 18, 28, 64)
_ROUNDING = 0.004  # in quarters: what lists that give three decimals may be out by
_LONGEST_ENDING = 8  # measures; a longer one is written as a jump to a coda


@dataclass(eq=False)
class PlacedMeasure(Measure):
    """A written measure, with the ticks at which it is first played."""

    metre: Metre = Metre(4, 4)  # noqa: RUF009
    start: int = 0
    end: int = 0
    barline_at: int = 0  # where its bar starts, or would start if a pickup were a full bar


def nearest_fraction(ticks: Floats, denominators: Sequence[int] = _DENOMINATORS) -> Ints:
    """The plainest fraction of a quarter that each time stands for, or else the nearest in the last."""
    result = np.zeros(ticks.shape)
    for rank, denominator in enumerate(reversed(denominators)):
        rounded = np.rint(ticks * denominator / QUARTER) * (QUARTER // denominator)
        result = np.where((np.abs(rounded - ticks) < _ROUNDING * QUARTER) | (rank == 0), rounded, result)
    return result.astype(np.int64)


class Layout:
    """A song's time in ticks from its first barline, as it is played, and the measures that write it.

    Attributes:
        bar_edges: Each played bar's start, then the last one's end.
        measures: In written order.
        edges: Each played measure's start, then the last one's end.
        order: The index in `measures` of each played measure.
    """

    def __init__(self, song: Song) -> None:
        self._song, grid = song, song.grid
        music = grid.beats.to_music(grid.edges) if grid.beats else grid.edges
        is_written = song.piece.written_bars is not None and not song.overrules_bars
        lengths = np.diff(music)
        if is_written:
            ticks = nearest_fraction(lengths * QUARTER)
        else:
            lengths[0] = grid.pickup or grid.quarters[0]
            ticks = nearest_fraction(np.append(lengths[0], grid.quarters[1:]) * QUARTER, (8,))
            if grid.pickup:  # whole eighths, so that it starts in a place that can be written
                ticks[0] = np.ceil(lengths[0] * 2 - 0.2) * QUARTER // 2
        ticks = ticks.clip(min=QUARTER // 16)
        self.bar_edges = np.append(0, np.cumsum(ticks))
        # The outer bars may be cut short, so they do not stretch their notes.
        knots = np.array(music, dtype=np.float64)
        if len(grid) > 1:
            knots[0] = knots[1] - ticks[0] / QUARTER
        knots[-1] = knots[-2] + ticks[-1] / QUARTER
        self._clock = Beats(knots, self.bar_edges.astype(np.float64))
        self._metres = _metres(song, ticks.tolist(), is_written)
        self._barlines = self.bar_edges[:-1].copy()
        self._barlines[:-1] -= _missing_starts(ticks, self._metres)[:-1]

        replays = np.array(song.piece.replays if is_written else ()).reshape(-1, 3)
        self._lay_out(self.written_ticks(replays))
        if len(replays) and not _add_repeat_signs(self.measures, self.order):
            self._lay_out(np.empty((0, 3), np.int64))
        marks = [mark.time for mark in song.piece.marks if mark.kind in ("double barline", "movement")]
        doubles = set(self.written_ticks(marks).tolist())
        for measure in self.measures:
            measure.barline = "double" if measure.end in doubles else "plain"
        self.measures[-1].barline = "final"

    def ticks(self, times: ArrayLike) -> Floats:
        """From the file's quarter notes."""
        beats = self._song.grid.beats
        return self._clock.to_music(beats.to_music(times) if beats else times)

    def written_ticks(self, times: ArrayLike) -> Ints:
        """`ticks`, for times that a score states."""
        return nearest_fraction(self.ticks(times))

    def times(self, ticks: ArrayLike) -> Floats:
        """In the file's quarter notes."""
        beats, music = self._song.grid.beats, self._clock.to_file(ticks)
        return beats.to_file(music) if beats else music

    def measure_at(self, tick: float) -> PlacedMeasure:
        """The written measure that is played at a tick."""
        return self.measures[self.order[np.searchsorted(self.edges[1:-1], tick, "right")]]

    def played(self) -> list[tuple[float, float, int]]:
        """Each played measure's start and end in the file's quarter notes, and its index in `measures`."""
        times = self.times(self.edges).tolist()
        return list(zip(times, times[1:], self.order, strict=False))

    @cached_property
    def beats(self) -> Ints:
        """Each played beat's start, then the last one's end."""
        bars = zip(self._barlines.tolist(), self.bar_edges[1:].tolist(), self._metres, strict=True)
        beats = [
            at + beat for at, end, metre in bars for beat in beat_starts(metre, end - at) if at + beat < end
        ]
        return np.union1d(np.maximum(beats, 0), self.bar_edges)

    def _lay_out(self, replays: Ints) -> None:
        """Cut the bars at each repeat sign and number, and keep the measures that are not replayed."""
        starts, ends, firsts = np.vstack([(-2, -1, -2), replays]).T

        def first_played(ticks: Ints) -> Ints:
            replay = np.searchsorted(starts, ticks, "right") - 1
            return ticks + np.where(ticks < ends[replay], (firsts - starts)[replay], 0)

        grid = self._song.grid
        inner = self.written_ticks([each.start for each in grid.inner_numbers])
        numbered = np.sort(np.append(self.bar_edges, inner))
        cuts = np.concatenate([numbered, starts, ends, firsts + ends - starts])
        cuts = np.union1d(cuts, first_played(cuts)).clip(0, self.bar_edges[-1])
        again = [
            cuts[(cuts >= first) & (cuts < first + end - start)] + start - first
            for start, end, first in replays
        ]
        self.edges = np.unique(np.concatenate([cuts, *again]).clip(0, self.bar_edges[-1]))
        first = first_played(self.edges[:-1])
        new = np.flatnonzero(first == self.edges[:-1])
        self.order: list[int] = np.searchsorted(self.edges[new], first).clip(max=len(new) - 1).tolist()
        bars = np.searchsorted(self.bar_edges, self.edges[new], "right") - 1
        numbers = grid.numbered[1][np.searchsorted(numbered, self.edges[new], "right") - 1]
        columns = self.edges[new], self.edges[new + 1], self._barlines[bars], numbers, bars
        self.measures = [
            PlacedMeasure(
                (end - start) / QUARTER, number, self._metres[bar], start=start, end=end, barline_at=barline
            )
            for start, end, barline, number, bar in np.column_stack(columns).tolist()
        ]


def _metres(song: Song, lengths: list[int], is_written: bool) -> list[Metre]:
    """Each bar's signature. A score may have bars that do not fill theirs, and other music may not."""
    grid, usual = song.grid, Metre.parse(song.grid.metre)
    signatures = () if song.overrules_bars else song.piece.time_signatures
    stated = [Metre(each.numerator, each.denominator) for each in signatures]
    middles = (grid.edges[:-1] + grid.edges[1:]) / 2
    in_force = np.searchsorted([each.start for each in signatures], middles).tolist()
    metres = []
    for bar, (length, count) in enumerate(zip(lengths, in_force, strict=True)):
        own = stated[count - 1] if count and stated[count - 1].is_valid else None
        quarters = grid.quarters[bar] if bar in (0, len(lengths) - 1) else length / QUARTER
        fitting = (metre for metre in (own, usual) if metre and abs(metre.quarters - quarters) < 1e-3)
        metres.append((is_written and own) or next(fitting, None) or Metre.lasting(quarters))
    return metres


def _missing_starts(lengths: Ints, metres: list[Metre]) -> Ints:
    """How much each bar lacks at its start: an upbeat is a short first bar, or half a bar at most."""
    lacking = (np.array([metre.quarters * QUARTER for metre in metres], np.int64) - lengths).clip(min=0)
    return np.where((lacking >= lengths) | (np.arange(len(lengths)) == 0), lacking, 0)


def _add_repeat_signs(measures: list[PlacedMeasure], order: list[int]) -> bool:
    """Mark repeats, endings and jumps. Returns whether they lead to `order` when they are read."""
    breaks = [0, *(at for at in range(1, len(order)) if order[at] != order[at - 1] + 1), len(order)]
    runs = [(order[start], order[stop - 1]) for start, stop in pairwise(breaks)]
    furthest, opening, closing, passes = -1, -1, -1, 1
    for index, ((_, last), (first, reach)) in enumerate(pairwise(runs)):
        is_new, furthest = last >= furthest, max(furthest, last)
        if first > last or not is_new:
            continue  # a skip over an ending, or a repeat on the way from a jump to its end
        after = runs[index + 2][0] if index + 2 < len(runs) else None
        has_ending = after == last + 1 and 0 < last - reach <= _LONGEST_ENDING
        is_whole = reach >= last
        goes_on = first == opening and (last == closing or measures[closing + 1].ending is not None)
        if (has_ending or is_whole) and (first > closing or (goes_on and (has_ending or last == closing))):
            passes = passes + 1 if first == opening else 2
            measures[first].opens_repeat = first > 0
            measures[last].times += 1
            if has_ending:
                if first != opening or last == closing:  # a later ending was opened by the one before
                    measures[reach + 1].ending = frozenset(range(1, passes))
                measures[last + 1].ending = frozenset({passes})
                measures[last].closes_ending = measures[last + 1].closes_ending = True
            opening, closing = first, last
        else:
            _add_jump(measures, last, runs[index + 1 :])
    # Reading may change the measures that it is given.
    return follow_repeats([replace(each, signs=dict(each.signs)) for each in measures], []) == order


def _add_jump(measures: list[PlacedMeasure], last: int, runs: list[tuple[int, int]]) -> None:
    """Mark a da capo or dal segno after the measure `last`, given the runs of measures that follow."""
    count = next((index for index, (first, _) in enumerate(runs) if first > last), len(runs))
    target, leaving, signs = runs[0][0], runs[count - 1][1], measures[last].signs
    signs["dal segno" if target else "da capo"] = ""
    if target:
        measures[target].signs["segno"] = ""
    if any(first <= end for (_, end), (first, _) in pairwise(runs[:count])):
        signs["with repeats"] = ""
    if leaving < last and count == len(runs):
        signs["al fine"] = measures[leaving].signs["fine"] = ""
    elif leaving < last:
        signs["al coda"] = measures[leaving].signs["to coda"] = measures[last + 1].signs["coda"] = ""
