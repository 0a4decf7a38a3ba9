"""Note lists: a table with a row for each note, as the MIREX pattern discovery task has them."""

import re
from collections import Counter, defaultdict
from itertools import islice, pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from motivic.arrays import cheapest_path
from motivic.errors import MotivicError
from motivic.music.piece import Piece, Track, WrittenBars
from motivic.reading.limits import MAX_NOTES, check_bar_count, check_length, check_note_count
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
_LENGTH_HEADING = re.compile(r"(note)?(dur|len|end|off|stop|release)(?!ing)")
_CLOCK_UNIT = re.compile(r"\((?:m?s|\w*sec\w*|ticks?)\)", re.IGNORECASE)
_PITCH_NAME = re.compile(r"[A-Ga-g][#b♯♭-]{0,2}\d")
_GROUPED = {
    mark: re.compile(rf"[-−]?[1-9]\d{{0,2}}(?:[{mark}]\d{{3}})+(?:(?![{mark}])[.,]\d+)?") for mark in ",."
}
_SPACED_THOUSANDS = re.compile(r"(?<=\d)[\s'’](?=\d{3}(?!\d))")
_TITLE_ROWS = 10  # how many may stand above the table
_LOWEST_PITCH, _LONGEST_NOTE = 12, 32  # what a typical note stays within; the latter in quarters

_MAX_GRIDS = 64
_EPSILON = 1e-3
# Against 1 for a bar that disagrees with the grid.
_CHANGE_COST, _OPENING_REST_COST = 2.5, 0.1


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
        bars = _bars_from_numbers(onsets[numbered], measures[numbered])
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
            lengths = [cell for cell, name in zip(cells, names, strict=True) if _LENGTH_HEADING.match(name)]
            if lengths and not columns.keys() & {"duration", "end"} and lengths != [cells[columns["onset"]]]:
                raise MotivicError(
                    f"has a column {lengths[-1]!r} of unknown unit; "
                    "give the lengths in quarter notes, and head it 'duration' or 'end'"
                )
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
    return np.array(list(map(parse_number, _cells(rows, index))), dtype=np.float64)


def _rising_numbers(rows: _Rows, index: int) -> NDArray[np.float64]:
    """A column that may run into thousands. Whether "1,250" is over a thousand shows in the rows' order."""
    cells = [_SPACED_THOUSANDS.sub("", cell) for cell in _cells(rows, index)]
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


def _cells(rows: _Rows, index: int) -> list[str]:
    return [row[index] if index < len(row) else "" for row in rows.values()]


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


def _bars_from_numbers(onsets: NDArray[np.float64], measures: NDArray[np.float64]) -> WrittenBars | None:
    """Barlines from each note's bar number. None where the numbers are too few to give a bar's length.

    Numbers say only that a barline falls between two notes, and real lists misnumber a few. So we follow a
    steady bar length for as long as the numbers agree with it, and change it where they keep disagreeing.
    """
    order = np.lexsort((-measures, onsets))
    times, first_at_time = np.unique(onsets[order], return_index=True)
    numbers = measures[order][first_at_time].clip(min=0).astype(np.int64)
    changes = np.flatnonzero(np.diff(numbers)) + 1
    # A run is a stretch of notes with one number.
    firsts, lasts = times[np.append(0, changes)], times[np.append(changes - 1, -1)]
    grids = _likely_grids(firsts, numbers[np.append(0, changes)])
    if not len(grids):
        return None
    lengths, phases = grids.T
    check_length(times[-1] - times[0])
    check_bar_count(max((times[-1] - times[0]) / lengths.max(), len(firsts) / 4))

    # For each run and grid: the last barline at or before the run's first note.
    starts = phases + np.floor((firsts[:, None] - phases + _EPSILON) / lengths) * lengths
    opens = starts > np.append(-np.inf, lasts[:-1])[:, None] + _EPSILON
    fits = lasts[:, None] < starts + lengths - _EPSILON
    late = firsts[:, None] > starts + _EPSILON
    moves = _CHANGE_COST * (1 - np.eye(len(lengths)))
    path = cheapest_path(1.0 * ~opens + ~fits + _OPENING_REST_COST * late, moves)

    edges = [starts[0, path[0]]]
    for run, grid in enumerate(path[1:], 1):
        if opens[run, grid]:
            length = lengths[path[run - 1]]
            edges += [
                *np.arange(edges[-1] + length, starts[run, grid] - length / 2, length),
                starts[run, grid],
            ]
    length = lengths[path[-1]]
    edges += [*np.arange(edges[-1] + length, times[-1] + length + _EPSILON, length)]
    voted = _bar_numbers(np.array(edges), onsets[order], measures[order].clip(min=0).astype(np.int64))
    if voted[0] == 0 and len(edges) > 2:
        edges[0] = times[0]  # a pickup starts with its first note
    return WrittenBars(np.array(edges), np.array(voted))


def _likely_grids(firsts: NDArray[np.float64], numbers: NDArray[np.int64]) -> NDArray[np.float64]:
    """Rows of (bar length, phase) that neighbouring runs suggest, the commonest first."""
    steps = np.diff(numbers)
    lengths = (np.diff(firsts) / np.maximum(steps, 1)).round(6)
    usable = (steps > 0) & (numbers[:-1] > 0) & (lengths >= 0.25)
    counts = Counter(zip(lengths[usable], (firsts[1:][usable] % lengths[usable]).round(6), strict=True))
    # A very short bar that is met only once comes of a wrong number, and would fit any sparse music.
    usual = np.median(lengths[usable]) if counts else 0.0
    return np.array(
        [grid for grid, count in counts.most_common(_MAX_GRIDS) if count > 1 or grid[0] > usual / 2]
    )


def _bar_numbers(
    edges: NDArray[np.float64], onsets: NDArray[np.float64], numbers: NDArray[np.int64]
) -> list[int]:
    """Each bar has the number of most of its notes. One that has none, or only an upbeat's 0, counts on."""
    bounds = np.searchsorted(onsets, edges - _EPSILON)
    votes = [Counter(numbers[first:end].tolist()) for first, end in pairwise(bounds)]
    for later in votes[1:]:
        del later[0]
    likeliest = [max(vote, key=vote.__getitem__, default=None) for vote in votes]
    result: list[int] = []
    for bar, vote in enumerate(votes):
        # Each neighbour has a vote too. Where they agree, they outweigh a single stray cell.
        from_before = [result[-1] + 1] if result else []
        from_after = [number - step for step, number in enumerate(likeliest[bar + 1 : bar + 3], 1) if number]
        hints = [*from_before, *from_after][:2]
        if len(hints) == 1 and len(vote) == 1 and 0 < min(vote) - hints[0] < 4:
            hints = []  # the last bar may be a second ending
        scores = defaultdict(float, vote)
        for hint in hints:
            scores[hint] += 1.2 / len(hints)
        result.append(max(scores, key=scores.__getitem__, default=1))
    return result
