"""Note lists: a table with a row for each note, as the MIREX pattern discovery task has them."""

import re
from collections import Counter
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from motivic.errors import MotivicError
from motivic.music.piece import Piece, Track
from motivic.reading.bar_column import bars_from_measures
from motivic.reading.limits import MAX_NOTES, check_note_count
from motivic.reading.tables import column_name, parse_number, parse_rows
from motivic.reading.tracks import (
    NATURALS,
    SCORE_VELOCITY,
    checked_notes,
    note_order,
    plainest_spelling,
    replays_by_number,
)

_Rows = dict[int, list[str]]  # by line number

# Other columns are never read. In BPS-Motif, `type` is the answer.
_HEADINGS = {
    "onset": ("onset", "ontime", "start", "onsetquarter", "onsetquarters", "onsetbeat", "onsetbeats", "time"),
    "pitch": ("midinumber", "midinotenumber", "midipitch", "midinote", "midi", "mnn", "pitch", "note"),
    "morphetic pitch": ("morpheticnumber", "morpheticpitch", "morpheticpitchnumber", "morphetic", "mpn"),
    "duration": ("duration", "dur", "length", "durationquarter", "durationquarters", "durationbeat",
                 "durationbeats", "quarterlength"),
    "end": ("end", "offtime", "offset", "offsetquarter", "offsetquarters", "offsetbeat", "offsetbeats"),
    "velocity": ("velocity", "vel"),
    "staff": ("staffnumber", "staff", "stave", "channel", "voice"),
    "measure": ("measure", "measurenumber", "bar", "barnumber"),
}  # fmt: skip
_MIREX_COLUMNS = ("onset", "pitch", "morphetic pitch", "duration", "staff", "measure")
_SHORT_COLUMNS = ("onset", "pitch", "duration")
_TIME_HEADING = re.compile(r"onset|offset|start|time|dur|length|tick|beat|^end")
_CLOCK_UNIT = re.compile(r"\((?:m?s|\w*sec\w*|ticks?)\)", re.IGNORECASE)
_PITCH_NAME = re.compile(r"[A-Ga-g][#b♯♭-]{0,2}\d")
_GROUPED = {
    mark: re.compile(rf"[-−]?[1-9]\d{{0,2}}(?:[{mark}]\d{{3}})+(?:(?![{mark}])[.,]\d+)?") for mark in ",."
}
_SPACED_THOUSANDS = re.compile(r"(?<=\d)[\s'’](?=\d{3}(?!\d))")
_TITLE_ROWS = 10  # how many may stand above the table
_LOWEST_PITCH, _LONGEST_NOTE = 12, 32  # what a typical note stays within; the latter in quarters


def is_note_list(head: bytes) -> bool:
    """Whether a table is plainly meant as a note list, even if it cannot be read as one.

    Args:
        head: The file's first few thousand bytes.

    Returns:
        False for other tables, such as labels, beats or search hits.
    """
    head = head.replace(b"\0", b"").lstrip(b"\xff\xfe")  # so that reading can refuse UTF-16 by name
    try:
        table = parse_rows(head.rpartition(b"\n")[0] or head, errors="replace")
    except MotivicError:
        return False
    rows = list(islice(table.values(), 3 * _TITLE_ROWS))
    for index, cells in enumerate(rows[:_TITLE_ROWS]):
        names = [column_name(cell) for cell in cells]
        pitches = [i for i, name in enumerate(names) if name in _HEADINGS["pitch"] or "pitch" in name]
        if pitches and any(map(_TIME_HEADING.search, names)):
            # A column called "note" may hold remarks.
            return names[pitches[0]] != "note" or any(_is_pitch(_cell(r, pitches[0])) for r in rows[index:])
    notes = [row for row in rows if sum(_is_pitch(c) or parse_number(c) is not None for c in row) >= 2]
    if not notes or any(sum(parse_number(cell) is None for cell in row if cell) > 1 for row in notes[1:]):
        return False
    if len(notes[-1]) == 2 and any(all(row) and len(row) == 2 and row not in notes for row in rows):
        return False  # two columns under some other header
    columns = [[_cell(row, index) for row in notes[:_TITLE_ROWS]] for index in range(len(notes[-1]))]
    return any(2 * sum(map(_is_pitch, column)) > len(column) for column in columns[1:4])


def _is_pitch(cell: str) -> bool:
    number = parse_number(cell)
    return bool(_PITCH_NAME.fullmatch(cell)) if number is None else number in range(_LOWEST_PITCH, 128)


def read_note_list(data: bytes, source: str) -> list[Piece]:
    """Read a table of notes, whose times are in quarter notes.

    Args:
        data: The file's bytes.
        source: Its name, which also gives the title.

    Returns:
        One piece, with a track for each staff.
    """
    if data.count(b"\n") > MAX_NOTES + _TITLE_ROWS:
        check_note_count(data.count(b"\n"))
    table = parse_rows(data, errors="replace")
    indexes, rows = _under_header(table) or _without_header(table)
    if not rows:
        raise MotivicError("has no notes under its header")
    indexes = {name: i for name, i in indexes.items() if name in _SHORT_COLUMNS or _has_values(rows, i)}
    columns = {
        name: _column(rows, index, name)
        for name, index in indexes.items()
        if name not in ("morphetic pitch", "measure") and not (name == "end" and "duration" in indexes)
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
    if np.median(durations) > _LONGEST_NOTE:
        raise MotivicError("has times that look like ticks or milliseconds; give them in quarter notes")
    velocities = columns.get("velocity", np.zeros(len(rows)))
    if velocities.max() <= 1:
        velocities = (127 * velocities).round() if velocities.any() else velocities + SCORE_VELOCITY
    notes = np.column_stack([onsets, durations, pitches, velocities.clip(1, 127)])
    staves = columns.get("staff", np.zeros(len(rows)))
    if len(np.unique(staves)) > 128:
        raise MotivicError(
            f"has over 128 staves; give it a header, or the columns {', '.join(_MIREX_COLUMNS)}"
        )
    spellings = None
    if "morphetic pitch" in indexes:
        spellings = _spellings(pitches, _numbers(rows, indexes["morphetic pitch"]))
    tracks = []
    order = note_order(notes)
    for number, staff in enumerate(np.unique(staves), 1):
        own = order[staves[order] == staff]
        spelt = None if spellings is None else spellings[own]
        # A list names no instruments, so its staves make one part. `--track` still picks one of them.
        tracks.append(Track(number, "Notes", checked_notes(notes[own]), instrument=1, spellings=spelt))
    bars = None
    if "measure" in indexes:
        measures = _numbers(rows, indexes["measure"])
        numbered = np.abs(measures) < 1e9
        if numbered.mean() < 0.5:
            _check(rows, indexes["measure"], numbered, "a bar number")
        bars = bars_from_measures(onsets[numbered], measures[numbered])
    return [
        Piece(
            source,
            Path(source).stem,
            tuple(tracks),
            written_bars=bars,
            replays=replays_by_number(bars, tracks),
        )
    ]


def _under_header(rows: _Rows) -> tuple[dict[str, int], _Rows] | None:
    """Each column's index by its meaning, and the rows of notes. None without a header that we know."""
    for line, cells in islice(rows.items(), _TITLE_ROWS):
        names = [column_name(cell) for cell in cells]
        columns = {
            meaning: names.index(found[0])
            for meaning, headings in _HEADINGS.items()
            if (found := [heading for heading in headings if heading in names])
        }
        if "onset" not in columns and "offset" in names:  # music21's word for an onset
            columns["onset"] = names.index("offset")
            if columns["end"] == columns["onset"]:
                del columns["end"]
        if {"onset", "pitch"} <= columns.keys():
            for name in ("onset", "duration" if "duration" in columns else "end"):
                if name in columns and _CLOCK_UNIT.search(heading := cells[columns[name]]):
                    raise MotivicError(f"has its {name}s as {heading!r}; give them in quarter notes")
            return columns, {later: row for later, row in rows.items() if later > line and row != cells}
    return None


def _without_header(rows: _Rows) -> tuple[dict[str, int], _Rows]:
    """As `_under_header`, for columns that are known only by their places."""
    numeric = {
        line: tuple(index for index, cell in enumerate(cells) if parse_number(cell) is not None)
        for line, cells in islice(rows.items(), 10 * _TITLE_ROWS)
    }
    # The commonest shape is that of a note. Of shapes as common, the later is less likely to be a title.
    shapes = Counter(shape for shape in reversed(numeric.values()) if len(shape) >= 2)
    for shape, _ in shapes.most_common(1):
        shape = max((other for other in shapes if other[: len(shape)] == shape), key=len)
        indexes = range(shape[0], shape[-1] + 1)
        columns = dict(zip(_SHORT_COLUMNS if len(indexes) <= 3 else _MIREX_COLUMNS, indexes, strict=False))
        for line, cells in islice(rows.items(), _TITLE_ROWS):
            if len(numeric[line]) >= len(shape) - 1 and not _is_title(cells, columns):
                notes = {later: row for later, row in rows.items() if later >= line}
                if _is_plausible(notes, columns):
                    return columns, notes
                break
            if not numeric[line] and sum(map(bool, cells)) >= len(shape) and numeric.get(line + 1) == shape:
                break  # under a header that we do not know, the columns could mean anything
    raise MotivicError(
        "is not a note list: it needs the columns onset, pitch and duration under a header, "
        f"or without one {', '.join(_MIREX_COLUMNS[:5])}"
    )


def _is_title(cells: list[str], columns: dict[str, int]) -> bool:
    """Whether a row of numbers above the notes is a title, like "Sonata,2,2024", and not a faulty note."""
    if cells == [str(index) for index in range(len(cells))]:  # how pandas heads unnamed columns
        return True
    onset, pitch = _cell(cells, columns["onset"]), _cell(cells, columns["pitch"])
    duration = parse_number(_cell(cells, columns.get("duration", len(cells)))) or 0
    return parse_number(onset) is None and not (_is_pitch(pitch) and duration <= _LONGEST_NOTE)


def _is_plausible(rows: _Rows, columns: dict[str, int]) -> bool:
    """Whether unnamed columns hold what their places say, and are not in some other order."""
    medians = {
        name: np.median(_column(rows, columns[name], name)) for name in _SHORT_COLUMNS if name in columns
    }
    return bool(medians["pitch"] >= _LOWEST_PITCH and medians.get("duration", 1) <= _LONGEST_NOTE)


def _spellings(pitches: NDArray[np.float64], morphetic: NDArray[np.float64]) -> NDArray[np.int64] | None:
    """Fifths above C, from morphetic pitches, which count letters with middle C at 60."""
    octaves, letters = np.divmod(np.nan_to_num(morphetic).clip(0, 200).astype(np.int64) - 60, 7)
    semitones, fifths = np.array(list(NATURALS.values()))[letters].T
    accidentals = pitches.astype(np.int64) - 60 - 12 * octaves - semitones
    fits = np.abs(accidentals) <= 2
    if fits.mean() < 0.95:
        return None  # the column holds something else
    plainest = np.array([plainest_spelling(pitch) for pitch in range(128)])
    return np.where(fits, fifths + 7 * accidentals, plainest[pitches.astype(int)])


def _has_values(rows: _Rows, index: int) -> bool:
    return any(_cell(row, index) for row in rows.values())


def _column(rows: _Rows, index: int, meaning: str) -> NDArray[np.float64]:
    values = _rising_numbers(rows, index) if meaning in ("onset", "end") else _numbers(rows, index)
    _check(rows, index, np.abs(values) < 1e15, f"a number, as the {meaning} must be")
    return values


def _numbers(rows: _Rows, index: int) -> NDArray[np.float64]:
    """NaN where a cell holds no number."""
    return np.array([parse_number(_cell(row, index)) for row in rows.values()], dtype=np.float64)


def _rising_numbers(rows: _Rows, index: int) -> NDArray[np.float64]:
    """A column that may run into thousands. Whether "1,250" is over a thousand shows in the rows' order."""
    cells = [_SPACED_THOUSANDS.sub("", _cell(row, index)) for row in rows.values()]
    values = np.array(list(map(parse_number, cells)), dtype=np.float64)
    for mark, grouped in _GROUPED.items():
        marked = [row for row, cell in enumerate(cells) if mark in cell]
        if not marked or not all(grouped.fullmatch(cells[row]) for row in marked):
            continue
        thousands = np.array([parse_number(cell.replace(mark, "")) for cell in cells], dtype=np.float64)
        falls, falls_as_thousands = ((np.diff(numbers) < 0).sum() for numbers in (values, thousands))
        if np.isnan(values[marked]).any() or falls_as_thousands < falls:
            return thousands
        if falls_as_thousands == falls and mark == "," and not _has_decimal_commas(rows):
            raise MotivicError(
                f"line {list(rows)[marked[0]]}, column {index + 1}: the comma in {cells[marked[0]]!r} could "
                "mark thousands or decimals; save the numbers with decimal points and no other mark"
            )
    return values


def _has_decimal_commas(rows: _Rows) -> bool:
    return any(
        "," in cell and parse_number(cell) is not None and not _GROUPED[","].fullmatch(cell)
        for row in rows.values()
        for cell in row
    )


def _cell(row: list[str], index: int) -> str:
    return row[index] if index < len(row) else ""


def _check(rows: _Rows, index: int, valid: NDArray[np.bool_], expected: str) -> None:
    if not valid.all():
        line = list(rows)[valid.argmin()]
        raise MotivicError(
            f"line {line}, column {index + 1}: {_cell(rows[line], index)[:40]!r} is not {expected}"
        )


def _exact(quarters: NDArray[np.float64]) -> NDArray[np.float64]:
    """The times, with a printed 0.333 read as a third."""
    nearest = np.round(quarters * 48) / 48
    return np.where(np.abs(nearest - quarters) < 7e-4, nearest, quarters)
