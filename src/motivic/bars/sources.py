"""Decides where a piece's barlines come from: the user, the score, the notes or a tracked pulse."""

import math
from pathlib import Path

import numpy as np

from motivic.bars.barlines import choose_barlines
from motivic.bars.beat_files import barlines_from_file
from motivic.bars.ensemble import Ensemble, is_exact, keeps_time, sits_on
from motivic.bars.grid import COMMON_TIME, Barlines, Grid, Metre, make_grid, regular_barlines
from motivic.bars.notation import metre_changes, signature_barlines, written_grid
from motivic.errors import MotivicError, UsageError
from motivic.music.piece import Piece
from motivic.reading.limits import check_bar_count
from motivic.reading.sources import naming
from motivic.threads import one_blas_thread

_FEW_ATTACKS = 17  # fewer say too little about the metre to overrule anything


@one_blas_thread()
def find_grid(
    piece: Piece, beats: str | Path | None = None, metre: str | None = None, downbeat: float | None = None
) -> Grid:
    """Find a piece's bars, from all of its tracks.

    Args:
        piece: What the file states.
        beats: A file of beats in seconds, from which the bars are taken.
        metre: Such as "6/8", in place of the file's.
        downbeat: Where bar 1 starts, in quarter notes from the file's start.

    Returns:
        The bars, with where they came from and whether they are sure.

    Raises:
        MotivicError: The piece has no notes, too many bars or no pulse, or the beat file is unreadable.
    """
    wanted = None if metre is None else Metre.parse(metre)
    if downbeat is not None and not math.isfinite(downbeat):
        raise UsageError(f"the downbeat is a time in quarter notes, not {downbeat}")
    is_given = (beats, metre, downbeat) != (None, None, None)
    with naming(piece.source):
        music = Ensemble.of(piece)
        if piece.written_bars is not None and not is_given:
            return written_grid(piece.written_bars, metre_changes(piece), music.span)
        check_bar_count((music.span.end - music.span.start) / 4)
        if downbeat is not None and downbeat > music.span.end:
            raise MotivicError(f"ends at quarter {music.span.end:g}, before the downbeat at {downbeat:g}")

        barlines = None if beats is None else barlines_from_file(beats, piece, music, wanted)
        if not barlines and _is_performance(piece, music):
            from motivic.bars.tracking import track_barlines  # loads numba, which only performances need

            barlines = track_barlines(piece, music, wanted)
            if not barlines and None in (wanted, downbeat):
                raise MotivicError(
                    "has no steady pulse: its notes follow neither the file's tempo nor one of their own; "
                    "give the beats with --beats FILE"
                )
        if not barlines and wanted and downbeat is not None:  # nothing is left to find
            return make_grid("given", regular_barlines(wanted, downbeat, music.span), music.span, downbeat)
        stated = None if barlines else _stated_barlines(piece, music)
        barlines = barlines or _in_file_time(piece, music, stated, wanted)
        clock = barlines.beats
        span = (music.straightened(clock) if clock else music).span
        if downbeat is not None:
            downbeat = round(2 * float(clock.to_music(downbeat))) / 2 if clock else downbeat
            if wanted or np.abs(barlines.covering(span) - downbeat).min() > 0.01:
                is_sure = beats is not None or not clock  # a tracker may still gain or lose a beat
                regular = regular_barlines(wanted or barlines.metre, downbeat, span)
                barlines = regular._replace(beats=clock, sure=is_sure)
        if is_given:
            return make_grid("given", barlines, span, downbeat)
        if clock:
            return make_grid("tracked", barlines, span)
        return make_grid("notated" if barlines is stated else "inferred", barlines, span)


def _is_performance(piece: Piece, music: Ensemble) -> bool:
    if piece.written_bars is not None or len(music.attacks) < _FEW_ATTACKS:
        return False
    metres = {change.metre for change in metre_changes(piece)} - {COMMON_TIME}
    is_notated = metres and (any(metre.denominator > 8 for metre in metres) or is_exact(music, 4))
    return piece.clock_time or not (is_notated or keeps_time(music))


def _stated_barlines(piece: Piece, music: Ensemble) -> Barlines | None:
    if piece.written_bars is None:
        return None if piece.clock_time else signature_barlines(metre_changes(piece), music.span)
    grid = written_grid(piece.written_bars, metre_changes(piece), music.span)
    return Barlines(np.append(grid.edges[1] - grid.quarters[0], grid.edges[1:-1]), Metre.parse(grid.metre))


def _in_file_time(piece: Piece, music: Ensemble, stated: Barlines | None, metre: Metre | None) -> Barlines:
    span, is_short = music.span, len(music.attacks) < _FEW_ATTACKS
    if stated and metre in (None, stated.metre):
        cannot_judge = is_short or stated.metre.quarters % 0.5  # the network knows nothing finer than eighths
        if piece.written_bars is not None or (cannot_judge and sits_on(music, stated.covering(span))):
            return stated
    if is_short:
        metre = metre or (stated.metre if stated else COMMON_TIME)
        return regular_barlines(metre, span.start, span)._replace(sure=False)
    return choose_barlines(music, stated, metre)
