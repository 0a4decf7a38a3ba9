"""Bars from the user's beat file or first downbeat."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from motivic.bars.barlines import Barlines, Span, check_bar_count, make_grid, regular_barlines
from motivic.bars.beat_files import BeatFile, read_beat_file
from motivic.bars.downbeats import free_barlines, likely_metre, steady_barlines
from motivic.bars.ensemble import Ensemble
from motivic.bars.grid import Beats, Grid
from motivic.bars.metre import COMMON_TIME, Metre
from motivic.bars.network import listen
from motivic.bars.performance import is_ternary
from motivic.bars.phase import keeps_time
from motivic.errors import MotivicError
from motivic.music.piece import Piece

_NOTE_VALUES = np.array([0.5, 1, 1.5, 2, 3, 4, 6])
_LONGEST_BEAT = 1.7  # seconds; marks further apart than this are bars


def grid_from_beat_file(
    piece: Piece, music: Ensemble, path: str | Path, metre: Metre | None, downbeat: float | None
) -> Grid:
    marks = read_beat_file(path)
    counted = Beats(piece.tempo.quarters(marks.seconds), np.arange(len(marks.seconds), dtype=np.float64))
    if counted.times[0] > music.span.end or counted.times[-1] < music.span.start:
        raise MotivicError(f"the beats of {path} lie outside the music; their times must be in seconds")
    value = _beat_value(piece, music, marks, counted, metre)
    beats = Beats(counted.times, counted.quarters * value)
    straight = music.straightened(beats)
    span = straight.span
    check_bar_count((span.end - span.start) / 4)

    downbeats = beats.quarters if _marks_bars(marks) else beats.quarters[marks.is_downbeat]
    if len(downbeats) > 1:
        lengths, counts = np.unique(np.diff(downbeats), return_counts=True)
        usual = lengths[np.argmax(counts)]
        marked = Metre(round(2 * usual), 8) if value in (0.5, 1.5) else Metre.lasting(usual)
        if downbeat is None and (metre is None or metre.quarters == usual):
            return make_grid("given", Barlines(downbeats, metre or marked), span, beats)
        metre = metre or marked

    hearing = listen(straight.pitched, straight.drums, 0.0)
    if downbeat is not None:
        return grid_from_downbeat(beats, downbeat, metre or likely_metre(hearing), span)
    if len(downbeats):
        barlines = regular_barlines(metre or likely_metre(hearing), downbeats[0], span)
    else:
        on_beat = (hearing.start + np.arange(len(hearing.downbeats)) / 2) % value == 0
        hearing = replace(hearing, downbeats=np.where(on_beat, hearing.downbeats, -np.inf))
        barlines = (
            steady_barlines(hearing, metre, span, 0.0, 0.2)
            if metre
            else free_barlines(hearing, likely_metre(hearing, value))
        )
    return make_grid("given", barlines, span, beats)


def grid_from_downbeat(beats: Beats, downbeat: float, metre: Metre, span: Span) -> Grid:
    """Equal bars over the beats, with bar 1 on the eighth nearest to `downbeat`."""
    first = round(2 * float(beats.to_music(downbeat))) / 2
    return make_grid("given", regular_barlines(metre, first, span), span, beats, first)


def _marks_bars(marks: BeatFile) -> bool:
    if marks.is_downbeat.any():
        return bool(marks.is_downbeat.all())
    return bool(np.median(np.diff(marks.seconds)) > _LONGEST_BEAT)


def _beat_value(piece: Piece, music: Ensemble, marks: BeatFile, counted: Beats, metre: Metre | None) -> float:
    """The quarters from one mark to the next."""
    per_bar = np.diff(np.flatnonzero(marks.is_downbeat))
    if metre and _marks_bars(marks):
        return metre.quarters
    if metre and len(per_bar):
        value = metre.quarters / np.median(per_bar)
        if value in (4 / metre.denominator, 12 / metre.denominator):
            return float(value)
    matches = np.isclose(_NOTE_VALUES, np.median(np.diff(counted.times)), rtol=0.01)
    if matches.any() and not piece.clock_time and keeps_time(music):
        return float(_NOTE_VALUES[matches][0])
    if _marks_bars(marks):
        return COMMON_TIME.quarters
    ternary = is_ternary(music, counted)
    if metre:
        return (12 if metre.is_compound and ternary else 4) / metre.denominator
    return 1.5 if ternary else 1.0
