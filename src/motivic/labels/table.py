"""The bars of an analysis as CSV, and their labels read back from it."""

import csv
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from motivic.errors import MotivicError
from motivic.labels.matching import BarLabels, labels_by_part
from motivic.motifs.results import NO_MOTIF, ONE_OFF, SILENCE, SongAnalysis
from motivic.output import atomic_path, spreadsheet_text
from motivic.reading.tables import column_name, parse_number, parse_rows
from motivic.reading.tracks import clean_name
from motivic.song import Song

_COLUMNS = ("part", "bar", "start", "end", "start_seconds", "end_seconds", "label")
_SYNONYMS = {"motif": "label", "measure": "bar"}
_NO_LABEL = ("", "-", ONE_OFF, SILENCE)


class _Row(NamedTuple):
    line: int
    bar: str
    start: str
    label: str


def write_bars_csv(analysis: SongAnalysis, path: str | Path) -> None:
    """A row for each bar of each part. Its `label` is the cell to correct."""
    grid = analysis.song.grid
    edges, seconds = (
        grid.edges.round(4).tolist(),
        analysis.song.piece.tempo.seconds(grid.edges).round(3).tolist(),
    )
    # The byte order mark tells Excel that names are UTF-8.
    with atomic_path(path) as partial, partial.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(_COLUMNS)
        for part in analysis.parts:
            for bar, motif in enumerate(part.motif_of_bar):
                label = "" if motif == NO_MOTIF else part.motifs[motif].label
                times = *edges[bar : bar + 2], *seconds[bar : bar + 2]
                writer.writerow(
                    [spreadsheet_text(part.part.name), grid.numbers[bar], *times, spreadsheet_text(label)]
                )


def labels_from_table(data: bytes, song: Song) -> list[BarLabels]:
    header: list[str] = []
    rows = defaultdict(list)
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
            row = defaultdict(str, zip(header, map(clean_name, cells), strict=False))
            part = spellings.setdefault(row["part"].casefold(), row["part"])
            rows[part].append(_Row(line, row["bar"], row["start"], row["label"]))
    if not header:
        raise MotivicError("has no header row with the columns bar and label")
    if not rows:
        raise MotivicError("has no rows under its header")
    if "" in rows and len(rows) > 1:
        raise MotivicError(f"line {rows[''][0].line} names no part; fill it in, or delete the row")
    return labels_by_part(song, rows, lambda part_rows: _bar_labels(part_rows, song))


def _bar_labels(rows: list[_Row], song: Song) -> BarLabels:
    labels: BarLabels = [None] * len(song.grid)
    for row in rows:
        if row.label in _NO_LABEL:
            continue
        for bar in _find_bars(row, song):
            if labels[bar] not in (None, row.label):
                raise MotivicError(
                    f"line {row.line}: bar {row.bar} is both '{labels[bar]}' and '{row.label}'"
                )
            labels[bar] = row.label
    return labels


def _find_bars(row: _Row, song: Song) -> list[int]:
    """The bar with the row's number. A repeated bar is told by its start, or else labelled each time."""
    grid, number, start = song.grid, parse_number(row.bar), parse_number(row.start)
    bars = np.flatnonzero(grid.numbers == number)
    if not len(bars):
        numbers = f"{grid.numbers.min()} to {grid.numbers.max()}"
        raise MotivicError(f"line {row.line}: '{row.bar}' is not one of the song's bars, {numbers}")
    if start is None:
        return bars.tolist()
    bar = int(bars[np.abs(grid.edges[bars] - start).argmin()])
    # A spreadsheet may have rounded the start to a whole number.
    if abs(grid.edges[bar] - start) > 0.5:
        raise MotivicError(
            f"line {row.line}: bar {row.bar} starts at {row.start}, but at {grid.edges[bar]:g} in the song; "
            "give the --metre, --downbeat or --beats that the table was made with, or delete its start column"
        )
    return [bar]
