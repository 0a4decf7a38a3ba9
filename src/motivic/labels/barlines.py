"""Puts a song on the bars that its labels were made for: by other options, say, or by another release."""

import math
import statistics
from contextlib import suppress
from dataclasses import replace

import numpy as np

from motivic.arrays import Flags, Floats, Ints, middles
from motivic.bars import find_grid
from motivic.bars.grid import EARLY
from motivic.errors import MotivicError
from motivic.labels.outline import ON_TIME
from motivic.music.notes import ONSET
from motivic.music.piece import WrittenBars
from motivic.reading.limits import MAX_BARS
from motivic.song import Song, open_song

ROUNDING = 0.5  # in quarter notes, since a spreadsheet may round times to whole numbers


def on_stored_bars(song: Song, stored: WrittenBars) -> Song:
    """Bars that the user has just given stand, and so do those that agree with the stored ones."""
    edges, onsets = stored.edges, song.notes[:, ONSET]
    if song.overrules_bars or (np.diff(edges) <= 0).any() or _has_bars(song, stored):
        return song
    if has_other_order(song, stored):
        return song
    if onsets.min() < edges[0] - ROUNDING or edges[-1] <= onsets.max():
        return on_some_bars(song, edges[:-1], edges[1:], stored.numbers)
    # A file's signatures often say nothing of its bars. Those of a performance fit no signature at all.
    lengths, signatures = np.diff(edges).round(2), song.piece.time_signatures
    usual = statistics.mode(lengths.tolist())
    if (lengths == usual).mean() > 0.5:
        signatures = tuple(each for each in signatures if 4 * each.numerator == usual * each.denominator)
    grid = find_grid(replace(song.piece, written_bars=stored, time_signatures=signatures))
    pickup = grid.pickup if grid.numbers[0] < 1 else 0.0
    return replace(song, fixed_grid=replace(grid, source="given", pickup=pickup))


def in_given_metre(song: Song, stored: WrittenBars, metre: str, are_sure: bool) -> Song:
    """With the options that gave the stored bars, if any still do.

    Barlines alone do not tell 3/4 from 6/8, nor where a player's beats fall between them.
    """
    if song.overrules_bars or (_has_bars(song, stored) and song.grid.metre == metre):
        return song
    for downbeat in (*stored.edges[:-1][np.asarray(stored.numbers) == 1][:1].tolist(), None):
        with suppress(MotivicError):
            if _has_bars(ruled := open_song(song, metre=metre, downbeat=downbeat), stored):
                return replace(ruled, fixed_grid=replace(ruled.grid, sure=are_sure))
    return song


def on_some_bars(song: Song, starts: Floats, ends: Floats, numbers: Ints | None = None) -> Song:
    """As `on_stored_bars`, where only some are known. Without their numbers, a score keeps its own bars."""
    if are_own_bars(song, starts, ends) or (numbers is None and song.piece.written_bars is not None):
        return song
    bars = completed_bars(song, starts, ends, numbers)
    return on_stored_bars(song, bars) if bars else song


def _has_bars(song: Song, stored: WrittenBars) -> bool:
    """Whether the song has all these bars and no others. A score may number them otherwise."""
    if not song.has_bars or len(stored.edges) != len(song.grid.edges):
        return False
    is_numbered_alike = song.piece.written_bars is not None or np.all(song.grid.numbers == stored.numbers)
    return bool(is_numbered_alike and _are_barlines(song, stored.edges).all())


def has_other_order(song: Song, stored: WrittenBars) -> bool:
    """Whether the stored bars are the score's own, but with its repeats or jumps taken otherwise."""
    if song.piece.written_bars is None or song.overrules_bars or stored.numbers is None:
        return False
    own, theirs = song.grid.numbers.tolist(), stored.numbers.tolist()
    numbers_tell_bars = len(set(own)) == len(np.unique(song.first_heard_bars))
    return len(own) != len(theirs) and set(own) == set(theirs) and numbers_tell_bars


def are_own_bars(song: Song, starts: Floats, ends: Floats) -> bool:
    """Whether nearly all lie on the song's barlines. The first may be a pickup, and the last cut short."""
    times = np.union1d(starts, ends)[1:-1]
    return song.has_bars and bool(_are_barlines(song, times).sum() >= 0.9 * len(times))


def _are_barlines(song: Song, times: Floats) -> Flags:
    edges = song.grid.edges.round() if (times == times.round()).all() else song.grid.edges
    return np.abs(edges[np.searchsorted(middles(edges), times)] - times) <= ON_TIME


def completed_bars(song: Song, starts: Floats, ends: Floats, numbers: Ints | None) -> WrittenBars | None:
    """The bars of the whole song, from some of them. None if they are no bars of one piece."""
    usual, onsets, gaps = np.median(ends - starts), song.notes[:, ONSET], starts[1:] - ends[:-1]
    missing = np.where(gaps > 0.25, np.rint(gaps / usual).clip(min=1), 0)
    known = np.cumsum(np.append(1, 1 + missing)) if numbers is None else numbers
    if usual < 0.5 or (np.diff(known) < 1).any() or (np.abs(gaps)[np.diff(known) == 1] > ON_TIME).any():
        return None
    before = max(math.ceil((starts[0] - onsets.min() - EARLY) / usual), 0)
    after = max(math.floor((onsets.max() - ends[-1]) / usual) + 1, 0)
    if before + known[-1] - known[0] + after > MAX_BARS:
        return None
    every = np.arange(known[0] - before, known[-1] + after + 2)
    knots = np.column_stack([known, known + 1]).ravel(), np.column_stack([starts, ends]).ravel()
    edges = np.interp(every, *knots) + usual * (every - every.clip(known[0], known[-1] + 1))
    edges[0] = max(edges[0], min(onsets.min(), 0))
    if ((lengths := np.diff(edges))[1:-1] < usual / 5).any():
        return None
    if numbers is None:
        has_pickup = lengths[0] < 0.8 * lengths[:2].max()
        every += (not has_pickup) - every[0]
    return WrittenBars(edges, every[:-1].astype(np.int64))
