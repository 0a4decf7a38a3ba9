"""Reads the beat annotations that data sets and audio editors write."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from motivic.arrays import Flags, Floats
from motivic.bars.barlines import choose_barlines
from motivic.bars.ensemble import Ensemble, keeps_time, regularity
from motivic.bars.grid import COMMON_TIME, Barlines, Beats, Metre
from motivic.errors import MotivicError
from motivic.music.piece import Piece
from motivic.reading.limits import check_bar_count, read_bytes
from motivic.reading.sources import naming
from motivic.reading.tables import column_name, parse_number, parse_rows

_TIME_NAMES = ("time", "seconds", "beattime", "onset", "start")
_NOTE_VALUES = np.array([0.5, 1, 1.5, 2, 3, 4, 6])
_LONGEST_BEAT = 1.7  # seconds; marks further apart than this are bars
_FORM = "each line is a time in seconds, and may go on with the beat's number in its bar"


class BeatFile(NamedTuple):
    seconds: Floats
    is_downbeat: Flags  # none, where the file does not say


def barlines_from_file(path: str | Path, piece: Piece, music: Ensemble, metre: Metre | None) -> Barlines:
    """The file's downbeats or, if none suit `metre`, those of its beats that the notes suggest."""
    marks = read_beat_file(path)
    counted = Beats(piece.tempo.quarters(marks.seconds), np.arange(len(marks.seconds), dtype=np.float64))
    if counted.times[0] > music.span.end or counted.times[-1] < music.span.start:
        raise MotivicError(f"the beats of {path} lie outside the music; their times must be in seconds")
    beat = _beat_value(piece, music, marks, counted, metre)
    beats = Beats(counted.times, counted.quarters * beat)
    straight = music.straightened(beats)
    check_bar_count((straight.span.end - straight.span.start) / 4)
    downbeats = beats.quarters if _marks_bars(marks) else beats.quarters[marks.is_downbeat]
    if len(downbeats) > 1:
        usual = Counter(np.diff(downbeats).tolist()).most_common(1)[0][0]
        if metre is None or metre.quarters == usual:
            marked = Metre(round(2 * usual), 8) if beat in (0.5, 1.5) else Metre.lasting(usual)
            return Barlines(downbeats, metre or marked, beats)
    chosen = choose_barlines(straight, None, metre, beat)._replace(beats=beats)
    return Barlines(downbeats[:1], chosen.metre, beats) if len(downbeats) else chosen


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
    divisions = regularity(music.straightened(counted))
    ternary = divisions[3] > max(divisions[2], divisions[4]) + 0.05
    if metre:
        return (12 if metre.is_compound and ternary else 4) / metre.denominator
    return 1.5 if ternary else 1.0


def read_beat_file(path: str | Path) -> BeatFile:
    """The beats of a file in any of the forms that docs/bars.md lists."""
    with naming(path):
        rows = _beat_rows(parse_rows(read_bytes(path)))
        seconds = np.array([_number(cells[0]) for cells in rows.values()])
        if len(seconds) < 2:
            raise MotivicError(f"holds fewer than two beats; {_FORM}")
        if (backward := np.flatnonzero(np.diff(seconds) < 0.001)).size:
            line = list(rows)[backward[0] + 1]
            raise MotivicError(f"line {line}: the beat at {rows[line][0]} is not after the one before it")
        if not 0.1 <= (period := np.median(np.diff(seconds))) <= 15:
            raise MotivicError(f"has beats {period:g} seconds apart; give their times in seconds")
    return BeatFile(seconds, _downbeats(list(zip_longest(*rows.values(), fillvalue=""))))


def _beat_rows(table: dict[int, list[str]]) -> dict[int, list[str]]:
    """The cells of each beat by line number, without titles, headers and comments."""
    rows: dict[int, list[str]] = {}
    time_column = min((i for cells in table.values() for i, cell in enumerate(cells) if cell), default=0)
    for line, cells in table.items():
        ordered = [*cells[time_column:], *cells[:time_column]]
        words = [word for cell in ordered for word in normalize("NFKC", cell).split() or [""]][:8]
        if parse_number(words[0]) is not None:
            rows[line] = words
        elif not rows and all(parse_number(cell) is None for cell in cells):
            named = (i for i, cell in enumerate(cells) if column_name(cell) in _TIME_NAMES)
            time_column = next(named, time_column)
        elif words[0][:1] not in ("#", "%", "\\"):  # Audacity puts frequencies after a backslash
            raise MotivicError(f"line {line}: {words[0][:30]!r} is not a time; {_FORM}")
    if _has_split_decimals(list(rows.values())):
        return {line: [".".join(words[:2]), *words[2:]] for line, words in rows.items()}
    return rows


def _has_split_decimals(rows: list[list[str]]) -> bool:
    """Whether decimal commas were taken for separators, as "1,25" is when nothing else parts the cells."""
    decimals = [words[1] for words in rows if len(words) > 1]
    if not decimals or not all(word.isdigit() for words in rows for word in words[:2]):
        return False
    return not _marks(decimals).any() or len({words[0] for words in rows}) < len(rows)


def _number(text: str) -> float:
    return np.nan if (number := parse_number(text)) is None else number


def _downbeats(columns: Sequence[Sequence[str]]) -> Flags:
    """The sparsest marking of any column: POP909 marks strong beats in one and downbeats in the next."""
    markings = [marks for column in columns[1:] if (marks := _marks(column)).any()]
    return min(markings, key=np.count_nonzero, default=np.zeros(len(columns[0]), dtype=bool))


def _marks(labels: Sequence[str]) -> Flags:
    """The downbeats in a column of words, flags, beat numbers or "bar.beat"; none in any other column."""
    words = np.array([re.match(r"(db|down)", label.lower()) is not None for label in labels])
    if words.any():
        return words
    pairs = [re.fullmatch(r"-?\d+[.:]([1-9]\d?)", label) for label in labels]
    numbers = np.array([_number(pair[1] if pair else text) for pair, text in zip(pairs, labels, strict=True)])
    if set(numbers[~np.isnan(numbers)]) <= {0, 1}:
        return numbers == 1
    steps = np.diff(numbers)
    first = 0 if (numbers == 0).any() else 1
    restarts = (steps != 1) & (numbers[1:] == first)
    counts_bars = (steps < 0).any() and np.mean((steps == 1) | restarts) > 0.7
    return (numbers == first) & counts_bars
