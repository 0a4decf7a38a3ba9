"""What shows a boundary directly: a score's signs, and the repeats that bare notes write out."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from motivic.arrays import Floats, Ints
from motivic.layers.form.boundaries import CERTAIN, SECTIONS, SHORTEST, UNLIKELY
from motivic.layers.form.profiles import Profiles
from motivic.melody.top_line import top_line
from motivic.music.notes import ONSET, PITCH, TICKS_PER_QUARTER
from motivic.music.piece import Replay
from motivic.song import Song

USUAL_STRAIN, LONGEST_STRAIN = 10, 20  # bars
LONGEST_HYMN_LINE = 6  # bars, on average


class Signs(NamedTuple):
    """What a score says about its form, or would say if there were one."""

    hints: Floats  # for each barline, the log odds to add for a boundary at each level
    times: Floats  # for each barline, the exact time of a sign near it, or NaN
    first_heard: Ints  # for each bar, its own index, or that of the bar which a repeat sign plays again


def read_signs(song: Song, bars: Profiles) -> Signs:
    """Repeat signs, jumps, double bars and rehearsal marks start sections, and fermatas end phrases."""
    marks, replays, count = song.piece.marks, song.piece.replays, len(bars)
    barlines = song.grid.edges[np.append(bars.indexes, bars.indexes[-1] + 1)]
    hints, times, first_heard = np.zeros((count + 1, 2)), np.full(count + 1, np.nan), np.arange(count)
    pauses = [mark.time for mark in marks if mark.kind == "fermata" and mark.time < barlines[-2]]
    replays = replays or (() if bars.is_song else written_out_repeats(song))

    def nearest(moments: Sequence[float]) -> Ints:
        return np.floor(np.interp(moments, barlines, np.arange(count + 1)) + 0.501).astype(np.int64)

    def inner_barlines(moments: list[float]) -> Ints:
        times[nearest(moments)] = moments
        return np.setdiff1d(nearest(moments), [0, count])

    fermatas = inner_barlines(pauses)
    if len(fermatas) > 1 and count / (len(fermatas) + 1) <= LONGEST_HYMN_LINE:
        hints += UNLIKELY  # a chorale marks all of its phrases
    hints[fermatas] = CERTAIN, 0

    for start, end, first in map(nearest, replays):
        first_heard[start:end] = first_heard[first : first + end - start]
    jumps = [time for replay in replays for time in (replay.start, replay.first_start)]
    signs = inner_barlines([mark.time for mark in marks if mark.kind != "fermata"] + jumps)
    if len(signs):
        lengths = np.diff([0, *signs, count])
        # A strain between two signs is one section, but a sonata's exposition is several.
        hints[:-1, SECTIONS] += UNLIKELY * np.repeat(lengths <= LONGEST_STRAIN, lengths)
        # Signs close together are those of a vamp, or of the two endings of one strain: the last one counts.
        hints[signs[lengths[1:] >= SHORTEST[SECTIONS]]] = CERTAIN
    return Signs(hints, times, first_heard)


def written_out_repeats(song: Song) -> tuple[Replay, ...]:
    """The repeats of a piece that consists of strains, each played twice note for note. Otherwise nothing.

    This reads the notes, since upbeats that do not add up put a repeat out of step with the bars.
    """
    steps, bar = song.ticks[:, 0], round(float(np.median(song.grid.quarters)) * TICKS_PER_QUARTER)
    if not 0 < steps.max() < 400 * bar:
        return ()
    top, pitches = np.zeros(steps.max() + 100 * bar, dtype=np.int16), song.notes[:, PITCH].astype(np.int64)
    line = top_line(steps, pitches)
    onsets = steps[line]
    top[onsets] = pitches[line] + 1

    @cache
    def strains(start: int) -> tuple[float, tuple[int, ...]]:
        """The cost and the lengths of the likeliest strains from a step to the end."""
        if start > onsets[-1] - bar:
            return (0 if start <= onsets[-1] + 2 * bar else np.inf), ()
        # The first bar may hold an upbeat that is played only once, and the last ones may be two endings.
        probe = onsets[onsets >= start + bar][:6]
        lengths = onsets[(onsets > probe[0] + 3.5 * bar) & (onsets < probe[0] + 32.5 * bar)] - probe[0]
        best: tuple[float, tuple[int, ...]] = np.inf, ()
        lengths = lengths[(top[probe + lengths[:, None]] == top[probe]).all(1)]
        for length in lengths.tolist() if len(lengths) < 12 else ():  # an ostinato repeats at any length
            once, again = top[start : start + 2 * length].reshape(2, -1)
            differing = np.count_nonzero(once != again) / np.count_nonzero(once | again)
            if differing <= min(length / bar / 36, 0.25):
                cost, later = strains(start + 2 * length)
                cost += length * (8 * differing + abs(np.log2(length / bar / USUAL_STRAIN)))
                best = min(best, (cost, (length, *later)))
        return best

    cost, lengths = strains(0)
    if cost == np.inf or len(lengths) < 2:
        return ()
    ticks = np.cumsum([0, *np.repeat(lengths, 2)])
    edges = np.interp(ticks, onsets, song.notes[line, ONSET], right=song.grid.edges[-1]).tolist()
    return tuple(map(Replay, edges[1::2], edges[2::2], edges[::2]))
