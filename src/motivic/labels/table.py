"""A table with a row for each bar of each part, whose label is the cell to correct."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from motivic.arrays import middles
from motivic.errors import MotivicError
from motivic.labels.barlines import ROUNDING, are_own_bars, completed_bars
from motivic.labels.label_file import LabelFile
from motivic.labels.outline import SAME_TIME, music_fingerprint, note_count, outline, read_outline
from motivic.layers.form import Form
from motivic.layers.motifs.finding import ONE_OFF, SILENCE, BarLabels
from motivic.music.piece import WrittenBars
from motivic.reading.tables import column_name, parse_number, parse_rows
from motivic.reading.tracks import clean_name
from motivic.report.titles import section_titles
from motivic.song import Song
from motivic.text import csv_bytes

_COLUMNS = ("part", "bar", "start", "end", "start_seconds", "end_seconds", "label", "music")
_SYNONYMS = {"motif": "label", "measure": "bar"}
# The piece's fingerprint. Its count of notes and the outline of the row's bar follow, but not in 0.2.0.
_MUSIC = re.compile(r"(m[0-9a-f]{24})(?: (\d+)((?: -?\d+(?:\.\d+)?:\d+)*))?")
_NO_LABEL = ("", "-", ONE_OFF, SILENCE)

_Row = Mapping[str, str]  # cells by their column, and the number of the "line"


def label_table(song: Song, labels: Sequence[BarLabels], form: Form | None) -> bytes:
    """The CSV file for each part's `labels`. The form's columns are only there to find one's way by."""
    grid, music = song.grid, f"{music_fingerprint(song)} {note_count(song)}"
    edges, seconds = grid.edges.round(4).tolist(), song.piece.tempo.seconds(grid.edges).round(3).tolist()
    further: dict[str, list[str]] = {}
    if grid.inner_numbers:
        further["inner_numbers"] = [
            " ".join(map(str, grid.numbers_of(bar, bar + 1)[1:])) for bar in range(len(grid))
        ]
    if form:
        sections, *titles = zip(*section_titles(form), strict=True)
        own = np.searchsorted([each.start for each in sections[1:]], middles(grid.edges) - SAME_TIME)
        levels = zip(("in_division", "in_section"), titles, strict=True)
        further |= {name: [level[index] for index in own] for name, level in levels if any(level)}
    rows = (
        [part.name, grid.numbers[bar], *edges[bar : bar + 2], *seconds[bar : bar + 2], label]
        + [f"{music} {notes}".strip()]
        + [cells[bar] for cells in further.values()]
        for index, part in enumerate(song.parts)
        for bar, (label, notes) in enumerate(zip(labels[index], outline(song, index), strict=True))
    )
    return csv_bytes([[*_COLUMNS, *further], *rows])


def read_table(data: bytes, song: Song) -> LabelFile:
    """The song's bars stand in for those that the table does not tell."""
    music: list[re.Match[str]] = []
    header: list[str] = []
    rows = defaultdict[str, list[_Row]](list)
    spellings: dict[str, str] = {}
    for line, cells in parse_rows(data).items():
        names = [_SYNONYMS.get(name, name) for name in map(column_name, cells)]
        if "bar" in names and "label" in names:
            header = names
            if any(names.count(name) > 1 for name in ("part", "bar", "label")):
                raise MotivicError(f"line {line} names a column twice; keep one each of part, bar and label")
        elif header:
            if any(cells[len(header) :]):
                raise MotivicError(f"line {line} has more cells than the header; quote a label with a comma")
            row = defaultdict(str, zip(header, map(clean_name, cells), strict=False), line=str(line))
            rows[spellings.setdefault(row["part"].casefold(), row["part"])].append(row)
            music += filter(None, [_MUSIC.fullmatch(row["music"])])
    if not header:
        raise MotivicError("has no header row with the columns bar and label")
    if not rows:
        raise MotivicError("has no rows under its header")
    if "" in rows and len(rows) > 1:
        raise MotivicError(f"line {rows[''][0]['line']} names no part; fill it in, or delete the row")
    stored = _listed_bars(song, [row for part in rows.values() for row in part])
    is_whole = stored is not None and "startseconds" in header
    if not stored:
        numbers = song.grid.numbers
        last = max(parse_number(row["bar"]) or 0 for part in rows.values() for row in part)
        stored = WrittenBars(song.grid.edges, numbers, song.grid.inner_numbers)
        if song.piece.replays and last > song.grid.numbered[1].max():  # counted as they are played
            stored = WrittenBars(song.grid.edges, numbers[0] + np.arange(len(numbers)))
    motifs = {part: _bar_labels(own, stored) for part, own in rows.items()}
    if not music:
        return LabelFile(stored, motifs, is_whole=is_whole)
    notes, (fingerprint, count, _) = read_outline("".join(each[3] or "" for each in music)), music[0].groups()
    remedy = "; to use it all the same, delete its column 'music'"
    return LabelFile(
        stored, motifs, notes, bool(len(notes)), is_whole, fingerprint, int(count or 0), remedy=remedy
    )


def _listed_bars(song: Song, rows: list[_Row]) -> WrittenBars | None:
    """The bars that the table was made for, where it tells them and the song's own may not do."""
    cells = np.array([[parse_number(row[name]) for name in ("start", "end", "bar")] for row in rows], float)
    if not (np.abs(cells) < 1e9).all():
        return None
    starts, ends, numbers = np.unique(cells, axis=0).T
    listed = WrittenBars(np.append(starts, ends[-1]), numbers.astype(np.int64))
    if (starts[1:] == ends[:-1]).all() and (starts < ends).all():
        return listed
    is_own = are_own_bars(song, starts, ends) and ends[-1] <= song.grid.edges[-1] + ROUNDING
    return None if is_own else completed_bars(song, starts, ends, listed.numbers)


def _bar_labels(rows: list[_Row], bars: WrittenBars) -> BarLabels:
    labels: list[str | None] = [None] * (len(bars.edges) - 1)
    for row in (row for row in rows if row["label"] not in _NO_LABEL):
        for bar in _find_bars(row, bars):
            if labels[bar] not in (None, row["label"]):
                both = f"both '{labels[bar]}' and '{row['label']}'"
                raise MotivicError(f"line {row['line']}: bar {row['bar']} is {both}")
            labels[bar] = row["label"]
    return labels


def _find_bars(row: _Row, stored: WrittenBars) -> list[int]:
    """The bar with the row's number. A repeated bar is told by its start, or else labelled each time."""
    number, start, numbers, edges = (
        parse_number(row["bar"]),
        parse_number(row["start"]),
        np.asarray(stored.numbers),
        stored.edges,
    )
    if times := [each.start for each in stored.inner_numbers if each.number == number]:
        return (np.searchsorted(edges, times) - 1).tolist()
    if not len(bars := np.flatnonzero(numbers == number)):
        span = f"{numbers.min()} to {numbers.max()}"
        raise MotivicError(f"line {row['line']}: '{row['bar']}' is not one of the song's bars, {span}")
    if start is None:
        return bars.tolist()
    bar = int(bars[np.abs(edges[bars] - start).argmin()])
    if abs(edges[bar] - start) > ROUNDING:
        raise MotivicError(
            f"line {row['line']}: bar {row['bar']} starts at {start:g}, but at {edges[bar]:g} in the song; "
            "give the --metre, --downbeat or --beats that the table was made with, or delete its start column"
        )
    return [bar]
