"""What shows a boundary directly: a score's signs, their traces in bare notes, and a phrase's upbeat."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from motivic.arrays import Flags, Floats, Ints, expand_ranges
from motivic.layers.form.bar_features import BarFeatures
from motivic.layers.form.division import CERTAIN, LIKELY, SECTIONS
from motivic.melody.top_line import top_line
from motivic.music.notes import DURATION, ONSET, PITCH, as_notes
from motivic.music.piece import Replay
from motivic.song import Song

EARLY = 0.06  # in quarters: a note played this far ahead of a boundary belongs after it
SHORTEST_STRAIN, USUAL_STRAIN, LONGEST_STRAIN, LONGEST_REPEATED_STRAIN = 3, 10, 16, 24  # bars
LONGEST_HYMN_LINE = 6  # bars, on average
STEPS_PER_QUARTER = 12
HYMN_PULSES = range(16, 1000)  # in the whole piece
# Log odds for a hymn's line of 1, 2, 3... pulses. Eight is the usual length.
_LINE_ODDS = np.array([-9, -9, -5, -1.5, -2, -0.7, -1, 0.5, -1.2, -0.7, -1.5, -0.5, -2.5, -2, -2.5, -1.5])


class Signs(NamedTuple):
    """What a score says about its form, or would say if there were one."""

    hints: Floats  # for each barline, the log odds to add for a boundary at each level
    times: Floats  # for each barline, the exact time of a sign near it, or NaN
    first_heard: Ints  # for each bar, its own index, or that of the bar which a repeat sign plays again


def read_signs(song: Song, bars: BarFeatures) -> Signs:
    """Repeat signs, jumps, double bars and rehearsal marks start sections, and fermatas end phrases."""
    marks, replays, count = song.piece.marks, song.piece.replays, len(bars)
    barlines = song.grid.edges[np.append(bars.indexes, bars.indexes[-1] + 1)]
    hints, times, first_heard = np.zeros((count + 1, 2)), np.full(count + 1, np.nan), np.arange(count)
    pauses = [mark.time for mark in marks if mark.kind == "fermata" and mark.time < barlines[-2]]
    if not bars.is_song:
        replays = replays or written_out_repeats(song)
        pauses = pauses or _as_first_heard(hymn_cadences(song), replays)

    def nearest(moments: Sequence[float]) -> Ints:
        return np.floor(np.interp(moments, barlines, np.arange(count + 1)) + 0.501).astype(np.int64)

    def inner_barlines(moments: list[float]) -> Ints:
        times[nearest(moments)] = moments
        return np.setdiff1d(nearest(moments), [0, count])

    fermatas = inner_barlines(pauses)
    if len(fermatas) > 1 and count / (len(fermatas) + 1) <= LONGEST_HYMN_LINE:
        hints -= 2 * LIKELY  # a chorale marks all of its phrases
    hints[fermatas] = CERTAIN, 0

    for start, end, first in map(nearest, replays):
        first_heard[start:end] = first_heard[first : first + end - start]
    jumps = [time for replay in replays for time in (replay.start, replay.first_start)]
    signs = inner_barlines([mark.time for mark in marks if mark.kind != "fermata"] + jumps)
    if len(signs):
        lengths = np.diff([0, *signs, count])
        # A strain between two signs is one section, but a sonata's exposition is several.
        is_repeated = np.bincount(first_heard)[first_heard[np.append(0, signs) + lengths // 2]] > 1
        is_strain = lengths <= np.where(is_repeated, LONGEST_REPEATED_STRAIN, LONGEST_STRAIN)
        hints[:-1, SECTIONS] -= 2 * LIKELY * np.repeat(is_strain, lengths)
        # Signs close together are those of a vamp, or of the two endings of one strain: the last one counts.
        hints[signs[lengths[1:] >= SHORTEST_STRAIN]] = CERTAIN
    return Signs(hints, times, first_heard)


def _as_first_heard(times: list[float], replays: Sequence[Replay]) -> list[float]:
    """With those in each replay replaced by the ones that the same music had before."""
    for start, end, first in replays:
        again = [time + start - first for time in times if 0 < time - first < end - start]
        times = [time for time in times if not start < time < end] + again
    return times


def written_out_repeats(song: Song) -> tuple[Replay, ...]:
    """The repeats of a piece that consists of strains, each played twice note for note. Otherwise nothing.

    This reads the notes, since upbeats that do not add up put a repeat out of step with the bars.
    """
    origin, bar = (
        song.notes[:, ONSET].min(),
        round(float(np.median(np.diff(song.grid.edges))) * STEPS_PER_QUARTER),
    )
    steps = np.rint((song.notes[:, ONSET] - origin) * STEPS_PER_QUARTER + 0.01).astype(np.int64)
    if not 0 < steps.max() < 400 * bar:
        return ()
    top, pitches = np.zeros(steps.max() + 100 * bar, dtype=np.int64), song.notes[:, PITCH].astype(np.int64)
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
    edges = (origin + np.cumsum([0, *np.repeat(lengths, 2)]) / STEPS_PER_QUARTER).tolist()
    return tuple(map(Replay, edges[1::2], edges[2::2], edges[::2]))


def hymn_cadences(song: Song) -> list[float]:
    """Where the lines of a chorale or hymn end, as its fermatas would show. Nothing for other music."""
    pulses = next(filter(None, (_hymn_pulses(song, quarters) for quarters in (1, 2))), None)
    if pulses is None:
        return []
    # The best chain of lines, by the odds of their lengths and of their cadences.
    odds = _cadence_odds(pulses)
    totals, before = np.zeros(len(pulses.times)), np.zeros(len(pulses.times), dtype=np.int64)
    for end in range(1, len(totals)):
        ways = totals[end - 1 :: -1][: len(_LINE_ODDS)]
        ways = ways + _LINE_ODDS[: len(ways)]
        totals[end], before[end] = ways.max() + odds[end - 1], end - 1 - ways.argmax()
    ends = [before[-1]]
    while ends[-1]:
        ends.append(before[ends[-1]])
    return pulses.times[ends[-2::-1]].tolist()


class _Pulses(NamedTuple):
    """A hymn as a chord on each pulse."""

    times: Floats  # of each pulse, and of the end
    in_bar: Floats  # the share of its bar that has gone by
    sounding: Flags  # (pulses, 128)
    struck: Ints  # notes on the pulse
    passing: Ints  # notes between it and the next


def _hymn_pulses(song: Song, quarters: int) -> _Pulses | None:
    """None unless three or more voices change chord on most pulses, under a melody that is no faster."""
    notes, edges = song.notes, song.grid.edges
    onsets, releases = notes[:, ONSET], notes[:, ONSET] + notes[:, DURATION]
    first = edges[1] + quarters * np.floor((onsets.min() - edges[1]) / quarters + 0.1)
    count = round((releases.max() - first) / quarters)
    if count not in HYMN_PULSES:
        return None
    starts, stops = (
        np.ceil((times - first) / quarters - 0.1).astype(np.int64).clip(0, count)
        for times in (onsets, releases)
    )
    pitches, is_passing = notes[:, PITCH].astype(np.int64), starts - (onsets - first) / quarters > 0.1
    sounding = np.zeros((count, 128), dtype=bool)
    note, pulse = expand_ranges(starts, stops)
    sounding[pulse, pitches[note]] = True
    struck, passing = np.bincount(starts[~is_passing], minlength=count), starts[is_passing] - 1
    top, bass = 127 - sounding[:, ::-1].argmax(1), sounding.argmax(1)
    hurried = np.unique(passing[pitches[is_passing] >= top[passing] - 2])
    is_chordal = (
        np.mean(sounding.sum(1) >= 3) > 0.85 and np.mean(struck >= 3) > 0.55 and is_passing.mean() < 0.4
    )
    if not (is_chordal and len(hurried) < 0.35 * count and np.mean(np.diff(bass) != 0) > 0.5):
        return None
    times = first + quarters * np.arange(count + 1)
    in_bar = np.interp(times[:-1], edges[1:], np.arange(len(edges) - 1)) % 1
    return _Pulses(times, in_bar, sounding, struck[:count], np.bincount(passing, minlength=count))


def _cadence_odds(pulses: _Pulses) -> Floats:
    """The log odds that a line ends with each pulse: on a triad in root position, where all come to rest."""
    sounding, rows = pulses.sounding, np.arange(len(pulses.struck))
    top, bass = 127 - sounding[:, ::-1].argmax(1), sounding.argmax(1)
    pulse, pitch = np.nonzero(sounding)
    above = np.zeros((len(rows), 12), dtype=bool)
    above[pulse, (pitch - bass[pulse]) % 12] = True
    is_triad = (above[:, 3] ^ above[:, 4]) & ~above[:, [1, 2, 5, 6, 8, 9, 10, 11]].any(1)
    is_still = pulses.passing == 0
    falls_a_fifth = np.diff(bass, prepend=bass[0]) % 12 == 5
    comes_by_step = np.isin(np.diff(top, prepend=top[0]), (-2, -1, 1))
    on_strong_beat = 2.5 * np.isclose(pulses.in_bar, 0.5, atol=0.01) + 0.6 * (pulses.in_bar < 0.01)
    arrival = 2.5 * is_triad + 2 * is_still + 1.3 * falls_a_fifth + 1.1 * comes_by_step + on_strong_beat
    last_chord = np.maximum.accumulate(rows * (pulses.struck >= 2))
    is_held_on = np.append(pulses.struck[1:] == 0, False)
    return arrival[last_chord] + 3.2 * (last_chord < rows) + 2 * is_still - 9 - 9 * is_held_on


def upbeats(song: Song, bars: BarFeatures, barlines: Ints) -> Floats:
    """How many quarters before each of some barlines of the grid a phrase starts, up to half a bar.

    An upbeat follows a long note or a silence, and is likelier if the piece opens with one of its length.
    """
    found, edges = np.zeros(len(barlines)), song.grid.edges
    notes = as_notes(song.notes)
    attacks = np.rint(notes[:, ONSET] * 10).astype(np.int64)
    tops = top_line(attacks, notes[:, PITCH].astype(np.int64))
    onsets, pitches = notes[tops, ONSET], notes[tops, PITCH]
    sounding_until = np.maximum.accumulate(notes[:, ONSET] + notes[:, DURATION])
    follows_silence = onsets > sounding_until[attacks.searchsorted(attacks[tops]) - 1] + EARLY
    opening = edges[bars.indexes[0]] - onsets[0]
    # A tune keeps to its opening upbeat, and piano music less so.
    habit = 4.0 if len(tops) > 0.9 * len(notes) else 1.6
    for index, barline in enumerate(barlines.tolist()):
        time, length = edges[barline], edges[barline] - edges[barline - 1]
        near = np.arange(*np.searchsorted(onsets, [time - 2 * length, time + EARLY]))
        if len(near) < 2:
            continue
        line = near[pitches[near] >= pitches[near[onsets[near] >= onsets[near[-1]] - length / 2]].max() - 9]
        ahead, waits = time - onsets[line[1:]], np.diff(onsets[line]) / length
        is_longest = waits > np.append(np.maximum.accumulate(waits[::-1])[-2::-1], 0) + 0.01
        odds = 4.3 * waits.clip(max=1) + 2.1 * follows_silence[line[1:]] + 0.8 * is_longest - 3.9
        odds += habit * (np.abs(ahead - opening) < EARLY)
        odds[(ahead < EARLY) | (ahead > length / 2 + 1e-6)] = 0
        if odds.max(initial=0) > 0:
            found[index] = ahead[odds.argmax()]
    return found
