"""Chooses where a piece's barlines come from."""

import math
from pathlib import Path

import numpy as np

from motivic.bars.barlines import Barlines, check_bar_count, make_grid, regular_barlines
from motivic.bars.downbeats import free_barlines, likely_metre, steady_barlines
from motivic.bars.ensemble import Ensemble
from motivic.bars.given import grid_from_beat_file, grid_from_downbeat
from motivic.bars.grid import Grid, GridSource
from motivic.bars.loops import loops_as_well, loops_better
from motivic.bars.metre import COMMON_TIME, Metre
from motivic.bars.network import listen
from motivic.bars.notation import sections_of, signature_barlines, written_grid
from motivic.bars.performance import choose_beat_value, track_beats
from motivic.bars.phase import eighth_phase, is_exact, keeps_time, sits_on
from motivic.bars.review import correct_barlines, heard_barlines, is_fitting
from motivic.errors import MotivicError, UsageError
from motivic.music.piece import Piece
from motivic.reading.sources import naming
from motivic.threads import one_blas_thread

_FEW_ATTACKS = 17  # fewer say too little about the metre to overrule anything
_LOYALTY = 0.5  # log odds a bar, for the phase that the file suggests, when the user gives only a metre


@one_blas_thread()
def find_grid(
    piece: Piece, beats: str | Path | None = None, metre: str | None = None, downbeat: float | None = None
) -> Grid:
    """The piece's bars, unless the user overrules them with a beat file, a metre or a first downbeat."""
    wanted = None if metre is None else Metre.parse(metre)
    if downbeat is not None and not math.isfinite(downbeat):
        raise UsageError(f"the downbeat is a time in quarter notes, not {downbeat}")
    with naming(piece.source):
        music = Ensemble.of(piece)
        if piece.written_bars is not None and beats is None and wanted is None and downbeat is None:
            return written_grid(piece.written_bars, sections_of(piece), music.span)
        check_bar_count((music.span.end - music.span.start) / 4)
        if downbeat is not None and downbeat > music.span.end:
            raise MotivicError(f"ends at quarter {music.span.end:g}, before the downbeat at {downbeat:g}")
        if beats is not None:
            return grid_from_beat_file(piece, music, beats, wanted, downbeat)
        if _is_performance(piece, music):
            if grid := _tracked_grid(piece, music, wanted, downbeat):
                return grid
            if len(music.attacks) >= _FEW_ATTACKS and (wanted is None or downbeat is None):
                raise MotivicError(
                    "has no steady pulse: its notes follow neither the file's tempo nor one of their own; "
                    "give the beats with --beats FILE"
                )
        if wanted or downbeat is not None:
            return _given_grid(piece, music, wanted, downbeat)
        source, barlines = _own_barlines(piece, music)
        return make_grid(source, barlines, music.span)


def _is_performance(piece: Piece, music: Ensemble) -> bool:
    if piece.written_bars is not None:
        return False
    if piece.clock_time:
        return True
    metres = {section.metre for section in sections_of(piece)}
    if len(music.attacks) < _FEW_ATTACKS or any(metre.denominator > 8 for metre in metres):
        return False
    return not (keeps_time(music) or (metres - {COMMON_TIME} and is_exact(music, 4)))


def _stated_barlines(piece: Piece, music: Ensemble) -> Barlines | None:
    if piece.written_bars is not None:
        grid = written_grid(piece.written_bars, sections_of(piece), music.span)
        return Barlines(
            np.append(grid.edges[1] - grid.quarters[0], grid.edges[1:-1]), Metre.parse(grid.metre)
        )
    return None if piece.clock_time else signature_barlines(sections_of(piece), music.span)


def _own_barlines(piece: Piece, music: Ensemble) -> tuple[GridSource, Barlines]:
    """The stated bars if they fit the notes, or else those that the notes suggest."""
    stated, span = _stated_barlines(piece, music), music.span
    is_short = len(music.attacks) < _FEW_ATTACKS
    if stated and piece.written_bars is not None:
        return "notated", stated
    is_plain = len(sections_of(piece)) <= 1
    if stated and sits_on(music, edges := stated.covering(span)):
        if is_short or stated.metre.quarters % 0.5:  # the network hears nothing finer than eighths
            return "notated", stated
        hearing = listen(music.pitched, music.drums, edges[1])
        if is_plain and is_fitting(stated, hearing, span):
            return "notated", stated
        heard = correct_barlines(stated, hearing, span, is_plain) or stated
    elif is_short:
        return "inferred", regular_barlines(stated.metre if stated else COMMON_TIME, span.start, span)
    else:
        hearing = listen(music.pitched, music.drums, eighth_phase(music))
        heard = heard_barlines(stated.metre if stated else None, hearing, span)
    if stated and heard is not stated and loops_as_well(music, stated, heard):
        return "notated", stated
    from_first_note = regular_barlines((stated or heard).metre, span.start, span)
    if is_plain and loops_better(music, from_first_note, heard):
        heard = from_first_note
    return ("notated" if heard is stated else "inferred"), heard


def _given_grid(piece: Piece, music: Ensemble, metre: Metre | None, downbeat: float | None) -> Grid:
    span, own = music.span, _own_barlines(piece, music)[1]
    edges = own.covering(span)
    if downbeat is not None:
        on_barline = np.isclose(edges, downbeat, rtol=0, atol=0.01).any()
        barlines = (
            own if on_barline and metre is None else regular_barlines(metre or own.metre, downbeat, span)
        )
        return make_grid("given", barlines, span, first_downbeat=downbeat)
    assert metre is not None
    first = float(edges[0] if span.start - edges[0] <= 0.5 else edges[1])
    if len(music.attacks) < _FEW_ATTACKS or np.allclose(np.diff(edges), metre.quarters):
        return make_grid("given", regular_barlines(metre, first, span), span)
    hearing = listen(music.pitched, music.drums, first)
    return make_grid("given", steady_barlines(hearing, metre, span, first, _LOYALTY), span)


def _tracked_grid(piece: Piece, music: Ensemble, metre: Metre | None, downbeat: float | None) -> Grid | None:
    pulse = track_beats(music, piece.tempo)
    if pulse is None:
        return None
    beats, hearing = choose_beat_value(music, pulse, piece.tempo, metre)
    span = music.straightened(beats).span
    if downbeat is not None:
        return grid_from_downbeat(beats, downbeat, metre or likely_metre(hearing), span)
    if len(music.attacks) < _FEW_ATTACKS:
        barlines = regular_barlines(metre or COMMON_TIME, span.start, span)
    else:  # odd bars even in a given metre, as they make up for a beat that the tracker gained or lost
        barlines = free_barlines(hearing, metre or likely_metre(hearing))
    return make_grid("given" if metre else "tracked", barlines, span, beats)
