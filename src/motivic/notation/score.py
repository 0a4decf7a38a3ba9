"""Puts a song's notes on staves, with their clefs, key signatures and written times."""

from bisect import bisect_right
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from motivic.arrays import Floats, Ints, cheapest_path
from motivic.music.notes import DURATION, ONSET, PITCH
from motivic.music.piece import Track
from motivic.music.tonality import Key
from motivic.notation.layout import Layout, PlacedMeasure, nearest_fraction
from motivic.notation.playing import quantise_starts, tidy_ends
from motivic.notation.values import QUARTER
from motivic.reading.parts import TWO_HANDED_PROGRAMS
from motivic.song import Song

ClefSign = tuple[str, int, int]  # its letter, line and octave

_TREBLE, _BASS, _ALTO = ("G", 2, 0), ("F", 4, 0), ("C", 3, 0)
_HIGH_TREBLE, _LOW_TREBLE, _LOW_BASS = ("G", 2, 1), ("G", 2, -1), ("F", 4, -1)
_MIDDLE_LINES = {_TREBLE: 71, _BASS: 50, _ALTO: 60, _HIGH_TREBLE: 83, _LOW_TREBLE: 59, _LOW_BASS: 38}
_EASY_REACH = 12  # semitones from the middle line, with one ledger line
_CLEF_CHANGE_COST = 9.0  # against 1 for a bar that lies a semitone beyond that
# General MIDI programs
_PIANOS, _VIOLA, _GUITARS, _BASSES = range(8), 41, range(24, 32), (*range(32, 40), 43)

# How well onsets must keep to some division of the quarter, from 0 (by chance) to 1. Tracked beats were
# put on the onsets, so they prove less.
_STEADY, _STEADY_IF_TRACKED = 0.35, 0.9

_SPLITS = np.arange(48, 73)  # the lowest pitch that the right hand may be given
_HAND = 12  # semitones
_KEY_CHANGE_COST = 4.0  # against 1 for a bar that needs an accidental on every note


class Changes(NamedTuple):
    """What is in force from each of some ticks on. The first also holds before its tick."""

    ticks: list[int]
    values: list

    def at(self, tick: int) -> Any:
        return self.values[max(bisect_right(self.ticks, tick) - 1, 0)]


@dataclass(frozen=True)
class Staff:
    """The notes of one staff as they are played, with times in the ticks of a `Layout`."""

    part: int
    rows: Ints  # of the song's notes
    pitches: Ints
    starts: Ints
    ends: Ints
    voices: Ints | None  # where the file has them
    clefs: Changes


@dataclass(frozen=True)
class Score:
    """A song, ready to be written."""

    song: Song
    layout: Layout
    staves: list[Staff]  # from the top
    keys: Changes  # of sharps, or minus the flats

    def key_in(self, measure: PlacedMeasure) -> int:
        """A change within a measure moves to its nearer barline."""
        return self.keys.at((measure.start + measure.end) // 2)


def can_notate(song: Song) -> bool:
    """Whether the song keeps to bars and beats well enough to be read from staves.

    A free performance does not: its note values would be guesses.
    """
    if not song.has_bars:
        return False
    grid, onsets, edges = song.grid, np.unique(song.notes[:, ONSET]), song.grid.edges
    if grid.beats:
        onsets, edges = grid.beats.to_music(onsets), grid.beats.to_music(edges)
    elif song.piece.written_bars is not None and all(track.voices is not None for track in song.piece.tracks):
        return True
    places = onsets - edges[np.searchsorted(edges, onsets).clip(max=len(edges) - 1)]
    steadiness = max(np.abs(np.exp(2j * np.pi * count * places).mean()) for count in (2, 3, 4, 6, 8, 12))
    is_tracked = grid.beats and "beats" not in song.options  # also under a given metre or downbeat
    return bool(steadiness > (_STEADY_IF_TRACKED if is_tracked else _STEADY))


def make_score(song: Song, key: Key | None = None) -> Score:
    """The staves of a song that has bars. Music without signatures gets that of `key`, if it is known."""
    layout = Layout(song)
    starts = layout.ticks(song.notes[:, ONSET])
    ends = layout.ticks(song.notes[:, ONSET] + song.notes[:, DURATION])
    staves = [staff for part in range(len(song.parts)) for staff in _staves(song, layout, part, starts, ends)]
    return Score(song, layout, staves, _keys(song, layout, key.signature if key else song.signature))


def _staves(song: Song, layout: Layout, part: int, all_starts: Floats, all_ends: Floats) -> list[Staff]:
    rows, tracks = np.flatnonzero(song.note_parts == part), song.parts[part].tracks
    if not len(rows):
        return []
    played, released = all_starts[rows], all_ends[rows]
    pitches, last = np.rint(song.notes[rows, PITCH]).astype(np.int64), layout.bar_edges[-1]
    has_voices = bool(tracks) and all(track.voices is not None for track in tracks)
    is_written = (has_voices and not song.grid.beats) or _is_written(song, tracks, played)
    if is_written:
        starts = nearest_fraction(played).clip(0, last - QUARTER // 64)
    else:
        seconds = song.piece.tempo.seconds(song.notes[rows, ONSET])
        starts = quantise_starts(played, released, seconds, layout.beats)
    bars = np.searchsorted(layout.bar_edges, starts, "right") - 1

    by_number = {track.number: track for track in tracks}
    numbers = song.staves[rows]
    groups = [np.flatnonzero(numbers == number) for number in np.unique(numbers)]
    program = tracks[0].program if tracks else 0
    is_stated = any(track.clefs for track in tracks)
    is_chordal = bool(np.sum(released[:-1] - starts[1:] > QUARTER / 4) > 0.1 * len(rows))
    # The file does not say whose the pedal is.
    damped = _damped(layout, song.piece.pedal, released) if is_chordal and program in _PIANOS else released
    if len(groups) == 1 and not is_stated and _needs_two_staves(pitches, is_chordal, program):
        is_upper = pitches >= _hand_splits(starts, pitches, bars)
        groups = [np.flatnonzero(hand) for hand in (is_upper, ~is_upper) if hand.any()]
    elif not is_stated:
        groups.sort(key=lambda own: -pitches[own].mean())

    staves = []
    for place, own in enumerate(groups):
        if is_written:
            ends = np.maximum(nearest_fraction(released[own]), starts[own] + QUARTER // 64).clip(max=last)
        else:
            ends = tidy_ends(starts[own], released[own], damped[own], pitches[own], layout.beats)
        home = (_BASS if place else _TREBLE) if len(groups) == 2 else None
        clefs = _stated_clefs(layout, by_number.get(numbers[own[0]]))
        clefs = clefs or _choose_clefs(layout, pitches[own], bars[own], program, home)
        voices = song.voices[rows[own]] if has_voices else None
        staves.append(Staff(part, rows[own], pitches[own], starts[own], ends, voices, clefs))
    return staves


def _is_written(song: Song, tracks: tuple[Track, ...], starts: Floats) -> bool:
    """Whether it is a list of a score's notes, whose lengths are therefore the written ones."""
    is_spelled = bool(tracks) and all(track.spellings is not None and not track.is_played for track in tracks)
    if not is_spelled and song.piece.written_bars is None:
        return False
    misses = np.abs(nearest_fraction(starts, (48,)) - starts)
    return bool(np.mean(misses < 0.002 * QUARTER) > 0.8)


def _needs_two_staves(pitches: Ints, is_chordal: bool, program: int) -> bool:
    low, high = np.percentile(pitches, (4, 96))
    if program in _GUITARS or program in _BASSES:
        return False
    if is_chordal and program in TWO_HANDED_PROGRAMS:
        return bool(low < 53 and high > 62 and high - low > 19)
    return bool(low < 50 and high > 70 and high - low > 33)


def _damped(layout: Layout, pedal: Floats, released: Floats) -> Floats:
    """When notes fall silent, given the file's rows of pedal down and up."""
    if not len(pedal):
        return released
    downs, ups = layout.ticks(pedal).T
    last = np.searchsorted(downs, released) - 1
    return np.where(last >= 0, np.maximum(released, ups[last]), released)


def _hand_splits(starts: Ints, pitches: Ints, bars: Ints) -> Ints:
    """For each note, the lowest pitch of the upper staff in its bar."""
    order = np.lexsort((pitches, starts))
    starts, pitches = starts[order], pitches[order]
    _, bar = np.unique(bars[order], return_inverse=True)
    is_upper = pitches[:, None] >= _SPLITS
    # Ledger lines.
    costs = 0.04 * np.where(is_upper, 60 - pitches[:, None], pitches[:, None] - 60).clip(min=0) ** 2
    # A close chord or a run of small steps belongs to one hand.
    is_chord, leaps = np.diff(starts) == 0, np.abs(np.diff(pitches))
    bonds = np.where(is_chord, (8 - leaps) / 3, (8 - leaps) / 8).clip(min=0)
    costs[1:] += bonds[:, None] * (is_upper[1:] != is_upper[:-1])
    # A hand spans about an octave.
    lowest = pitches[np.searchsorted(starts, starts)]
    highest = pitches[np.searchsorted(starts, starts, "right") - 1]
    reach = np.where(is_upper, (highest - pitches)[:, None], (pitches - lowest)[:, None])
    costs += 0.5 * (reach - _HAND).clip(0, 6)
    totals = np.add.reduceat(costs, np.flatnonzero(np.diff(bar, prepend=-1))) + 0.01 * np.abs(_SPLITS - 60)
    moves = 0.08 * np.abs(_SPLITS[:, None] - _SPLITS)
    return _SPLITS[cheapest_path(totals, moves)][bar][np.argsort(order)]


def _stated_clefs(layout: Layout, track: Track | None) -> Changes | None:
    if not track or not track.clefs:
        return None
    if any(
        clef.sign not in ("G", "F", "C") or not 1 <= clef.line <= 5 or abs(clef.octave) > 2
        for clef in track.clefs
    ):
        return None
    ticks = layout.written_ticks([clef.start for clef in track.clefs]).tolist()
    # Until a score states a clef, it is in the treble.
    return Changes([-1, *ticks], [_TREBLE, *((clef.sign, clef.line, clef.octave) for clef in track.clefs)])


def _choose_clefs(layout: Layout, pitches: Ints, bars: Ints, program: int, home: ClefSign | None) -> Changes:
    """The clefs that spare most ledger lines for few changes. `home` is that of a keyboard's staff."""
    # The cost of a bar in each clef, before its notes.
    clefs = {_TREBLE: 0.0, _BASS: 0.1, _HIGH_TREBLE: 3.0, _LOW_BASS: 3.0}
    if home:
        clefs |= {_TREBLE: 1.5, _BASS: 1.5, _HIGH_TREBLE: 5.0, _LOW_BASS: 5.0, home: 0.0}
    elif program == _VIOLA:
        clefs[_ALTO] = -1.0
    elif program in _GUITARS:
        clefs[_LOW_TREBLE] = -1.0
    elif program in _BASSES:
        clefs[_LOW_BASS] = 0.0
    middles = np.array([_MIDDLE_LINES[sign] for sign in clefs])
    beyond = (np.abs(pitches - middles[:, None]) - _EASY_REACH).clip(min=0)
    return _lasting_choices(layout, clefs, beyond, bars, _CLEF_CHANGE_COST)


def _keys(song: Song, layout: Layout, home: int) -> Changes:
    """A score's own signatures, or else `home`, with a change where the music stays in another."""
    stated = song.piece.keys
    if stated and all(track.spellings is not None for part in song.parts for track in part.tracks):
        ticks = layout.written_ticks([key.start for key in stated]).tolist()
        return Changes(ticks, [min(max(key.fifths, -7), 7) for key in stated])
    signatures = {fifths: 0.03 * (fifths != home) for fifths in range(-7, 8)}
    is_foreign = np.abs(song.spellings - 2 - np.array(list(signatures))[:, None]) > 3
    return _lasting_choices(layout, signatures, is_foreign, song.note_bars, _KEY_CHANGE_COST)


def _lasting_choices(
    layout: Layout, bar_costs: dict[Any, float], note_costs: Floats, bars: Ints, change_cost: float
) -> Changes:
    """The cheapest clef or key for each bar with notes, where every change has a cost as well.

    Args:
        layout: The song's.
        bar_costs: The choices, each with what a bar costs in it before its notes.
        note_costs: (choices, notes). A bar adds the mean of its own.
        bars: Each note's.
        change_cost: Of going from one choice to another.
    """
    choices = list(bar_costs)
    used, bar = np.unique(bars, return_inverse=True)
    means = np.stack([np.bincount(bar, row) / np.bincount(bar) for row in note_costs], axis=1)
    path = cheapest_path(means + list(bar_costs.values()), change_cost * (1 - np.eye(len(choices))))
    changes = np.flatnonzero(np.diff(path, prepend=-1))
    return Changes(layout.bar_edges[used[changes]].tolist(), [choices[index] for index in path[changes]])
