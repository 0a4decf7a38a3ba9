"""Note lists: a table with a row for each note, as the MIREX pattern discovery task has them."""

import re
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from motivic.errors import MotivicError
from motivic.music.piece import Piece, Track
from motivic.reading.limits import MAX_NOTES, check_note_count
from motivic.reading.measures import bars_from_measures
from motivic.reading.tables import column_name, parse_number, parse_rows
from motivic.reading.tracks import SCORE_VELOCITY, checked_notes

# Other columns are never read. In BPS-Motif, `type` is the answer.
_HEADINGS = {
    "onset": ("onset", "ontime", "start", "onsetquarter", "onsetquarters", "onsetbeat", "onsetbeats", "time"),
    "pitch": ("midinumber", "midinotenumber", "midipitch", "midinote", "midi", "mnn", "pitch", "note"),
    "duration": ("duration", "dur", "length", "durationquarter", "durationquarters", "durationbeat"),
    "end": ("end", "offtime"),
    "velocity": ("velocity",),
    "staff": ("staffnumber", "staff", "stave", "channel", "voice"),
    "measure": ("measure", "measurenumber", "bar", "barnumber"),
}
_MIREX_COLUMNS = ("onset", "pitch", "morphetic pitch", "duration", "staff", "measure")
_SHORT_COLUMNS = ("onset", "pitch", "duration")
_CLOCK_UNIT = re.compile(r"\((?:m?s|\w*sec\w*|ticks?)\)", re.IGNORECASE)
_TITLE_ROWS = 10  # how many may stand above the table


def is_note_list(head: bytes) -> bool:
    """Whether the first bytes of a table are those of a note list, and not of labels or beats."""
    try:
        rows = parse_rows(head.rpartition(b"\n")[0] or head)
        _layout(dict(islice(rows.items(), _TITLE_ROWS)))
    except MotivicError:
        return False
    return True


def read_note_list(data: bytes, source: str) -> list[Piece]:
    if data.count(b"\n") > MAX_NOTES + _TITLE_ROWS:
        check_note_count(data.count(b"\n"))
    indexes, rows = _layout(parse_rows(data))
    if not rows:
        raise MotivicError("has no notes under its header")
    columns = {
        name: _column(rows, index, name)
        for name, index in indexes.items()
        if name in _SHORT_COLUMNS or (name in _HEADINGS and _has_values(rows, index))
    }
    onsets, pitches = _exact(columns["onset"]), columns["pitch"]
    _check(rows, indexes["pitch"], (pitches % 1 == 0) & (pitches >= 0) & (pitches <= 127), "a MIDI pitch")
    if "duration" in columns:
        durations = _exact(columns["duration"])
        _check(rows, indexes["duration"], durations >= 0, "a duration")
    elif "end" in columns:
        durations = _exact(columns["end"]) - onsets
        _check(rows, indexes["end"], durations >= 0, "an end after the onset")
    else:
        starts = np.append(np.unique(onsets), onsets.max() + 1)
        durations = starts[np.searchsorted(starts, onsets, side="right").clip(max=len(starts) - 1)] - onsets
    velocities = columns.get("velocity", np.full(len(rows), SCORE_VELOCITY)).clip(1, 127)
    notes = np.column_stack([onsets, durations, pitches, velocities])
    staves = columns.get("staff", np.zeros(len(rows)))
    if len(np.unique(staves)) > 128:
        raise MotivicError(
            f"has over 128 staves; give it a header, or the columns {', '.join(_MIREX_COLUMNS)}"
        )
    # A list names no instruments, so its staves make one part. `--track` still picks one of them.
    tracks = tuple(
        Track(number, "Notes", checked_notes(notes[staves == staff]), instrument=1)
        for number, staff in enumerate(np.unique(staves), 1)
    )
    bars = bars_from_measures(onsets, columns["measure"]) if "measure" in columns else None
    return [Piece(source, Path(source).stem, tracks, written_bars=bars)]


def _layout(rows: dict[int, list[str]]) -> tuple[dict[str, int], dict[int, list[str]]]:
    """Each column's index by its meaning, and the rows of notes."""
    lines = list(rows)
    for skipped, line in enumerate(lines[:_TITLE_ROWS]):
        cells = rows[line]
        names = [column_name(cell) for cell in cells]
        columns = {
            meaning: names.index(found[0])
            for meaning, headings in _HEADINGS.items()
            if (found := [heading for heading in headings if heading in names])
        }
        if {"onset", "pitch"} <= columns.keys():
            if _CLOCK_UNIT.search(cells[columns["onset"]]):
                raise MotivicError(f"has onsets as {cells[columns['onset']]!r}; give them in quarter notes")
            return columns, {line: rows[line] for line in lines[skipped + 1 :] if rows[line] != cells}
        numeric = [index for index, cell in enumerate(cells) if parse_number(cell) is not None]
        if len(numeric) >= 2:
            # Under a header that we do not know, the columns could mean anything.
            if skipped and sum(map(bool, rows[lines[skipped - 1]])) >= len(numeric):
                break
            notes = {line: rows[line] for line in lines[skipped:]}
            first = next(index for index in range(len(cells)) if _has_values(notes, index))
            indexes = range(first, numeric[-1] + 1)
            columns = dict(
                zip(_SHORT_COLUMNS if len(indexes) <= 3 else _MIREX_COLUMNS, indexes, strict=False)
            )
            if _is_plausible(notes, columns):
                return columns, notes
            break
    raise MotivicError(
        "is not a note list: it needs the columns onset, pitch and duration under a header, "
        f"or without one {', '.join(_MIREX_COLUMNS[:5])}"
    )


def _is_plausible(rows: dict[int, list[str]], columns: dict[str, int]) -> bool:
    """Whether unnamed columns hold what their places say, and are not in some other order."""
    medians = {
        name: np.median(_column(rows, columns[name], name)) for name in _SHORT_COLUMNS if name in columns
    }
    return bool(medians["pitch"] >= 12 and medians.get("duration", 1) <= 32)


def _has_values(rows: dict[int, list[str]], index: int) -> bool:
    return any(_cell(row, index) for row in rows.values())


def _column(rows: dict[int, list[str]], index: int, meaning: str) -> NDArray[np.float64]:
    values = np.array([parse_number(_cell(row, index)) for row in rows.values()], dtype=np.float64)
    _check(rows, index, np.abs(values) < 1e15, f"a number, as the {meaning} must be")
    return values


def _cell(row: list[str], index: int) -> str:
    return row[index] if index < len(row) else ""


def _check(rows: dict[int, list[str]], index: int, valid: NDArray[np.bool_], expected: str) -> None:
    if not valid.all():
        line = list(rows)[valid.argmin()]
        raise MotivicError(
            f"line {line}, column {index + 1}: {_cell(rows[line], index)[:40]!r} is not {expected}"
        )


def _exact(quarters: NDArray[np.float64]) -> NDArray[np.float64]:
    """The times, with a printed 0.333 read as a third."""
    nearest = np.round(quarters * 48) / 48
    return np.where(np.abs(nearest - quarters) < 7e-4, nearest, quarters)
