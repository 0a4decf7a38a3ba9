"""Data sets of pieces whose form has a name, and pieces that are cut up and joined in another order."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.random import Generator

from motivic.bars import Metre
from motivic.bars.grid import Barlines, Span, make_grid
from motivic.corpus.folder import read_split
from motivic.evaluation.form_data import CHORALES, TUNES, AnnotatedPiece
from motivic.layers.form.names import NO_NAME
from motivic.music.notes import DURATION, ONSET, PITCH, Notes, merge_notes
from motivic.music.piece import Piece, Replay, Track
from motivic.reading import choose_parts, read_pieces
from motivic.song import Song

NAMES = "names"  # the config
SCHEMA = pa.schema(
    {
        "piece": pa.string(),
        "file": pa.binary(),
        "movement": pa.int64(),
        "forms": pa.list_(pa.string()),
        "landmarks": pa.list_(pa.struct({"name": pa.string(), "bar": pa.int64()})),
    }
)
LONGEST_ENDING = 32  # quarters
STAFF = 4  # the column that a `Bar`'s notes have beyond the usual four


class NamedPiece(NamedTuple):
    name: str
    song: Song
    forms: Sequence[str]  # every name that would be right, perhaps with NO_NAME
    landmarks: Sequence[tuple[str, int]] = ()  # the bar at which a division or section of each name starts


def named_row(name: str, file: bytes, movement: int, forms: str, landmarks: str = "") -> dict[str, Any]:
    """A row of SCHEMA, from labels such as "rondo|ternary" and "trio 43; coda 70"."""
    marks = (each.strip().rpartition(" ") for each in landmarks.split(";") if each)
    row = name, file, movement, forms.split("|"), [{"name": part, "bar": int(bar)} for part, _, bar in marks]
    return dict(zip(SCHEMA.names, row, strict=True))


def read_named(data: str | Path, split: str) -> Iterator[NamedPiece]:
    movements = lru_cache(1)(lambda file: list(read_pieces(file)))
    for row in read_split(data, NAMES, split).to_pylist():
        piece = movements(row["file"])[row["movement"] - 1]
        landmarks = [(each["name"], each["bar"]) for each in row["landmarks"]]
        yield NamedPiece(row["piece"], Song(piece, choose_parts(piece)).ruled(), row["forms"], landmarks)


def lettered_forms(piece: AnnotatedPiece, config: str) -> list[str]:
    """The names that the annotated letters allow."""
    if config == CHORALES:
        return [NO_NAME, "AABA", "binary"]
    if config == TUNES:
        return ["binary" if len(piece.annotations[0].sections) == 4 else "strains"]
    forms = set()
    for reading in piece.annotations:
        sung = "".join(each.label for each in reading.phrases if re.fullmatch("[A-W]", each.label))
        runs = "".join(letter for letter, _ in groupby(sung))
        if re.match("AA+B+A", sung) and runs[-1] == "A":
            forms.add("AABA")
        if len(set(sung)) == 1:
            forms.add("strophic")
        elif not re.fullmatch("AABA(A*BA)*", sung):
            forms.add("verse-chorus" if re.search(r"([B-W]).*\1", sung) else NO_NAME)
    return sorted(forms)


class Bar(NamedTuple):
    quarters: float
    notes: Notes  # timed from the barline, and with their STAFF


def cut_into_bars(song: Song) -> list[Bar]:
    """In playing order, without a pickup."""
    staves = np.unique(song.staves, return_inverse=True)[1]
    order, edges = np.argsort(song.note_bars, kind="stable"), song.grid.edges
    notes = np.column_stack([song.notes, staves])[order]
    notes[:, ONSET] = (notes[:, ONSET] - edges[song.note_bars[order]]).clip(0)
    each_bar = np.split(notes, np.searchsorted(song.note_bars[order], np.arange(1, len(song.grid))))
    return list(map(Bar, np.diff(edges).tolist(), each_bar))[bool(song.grid.pickup) :]


def join_bars(bars: Sequence[Bar]) -> Song:
    """The bars in turn, as bare notes with barlines."""
    lengths = [bar.quarters for bar in bars]
    edges, notes = np.cumsum([0, *lengths]), np.vstack([bar.notes for bar in bars])
    notes[:, ONSET] += np.repeat(edges[:-1], [len(bar.notes) for bar in bars])
    notes[:, DURATION], notes[:, PITCH] = notes[:, DURATION].clip(max=8), notes[:, PITCH].clip(0, 127)
    tracks = (
        Track(number, "", merge_notes([notes[notes[:, STAFF] == staff, :STAFF]]))
        for number, staff in enumerate(np.unique(notes[:, STAFF]), 1)
    )
    piece, eighths = Piece("", "", tuple(tracks)), max(round(2 * float(np.median(lengths))), 1)
    metre = Metre(eighths, 8) if eighths % 2 else Metre(eighths // 2, 4)
    return Song(
        piece, choose_parts(piece), make_grid("given", Barlines(edges, metre), Span.of(notes[:, :STAFF]))
    )


def without_signs(song: Song) -> Song:
    """With its repeats written out, and no double bars or fermatas."""
    return Song(replace(song.piece, marks=(), replays=()), song.parts, song.grid)


def is_da_capo(replay: Replay) -> bool:
    """Whether it goes back further than a repeat does."""
    return replay.start - replay.first_start > replay.end - replay.start + LONGEST_ENDING


def without_repeats(song: Song) -> Song:
    """With each repeated passage played once, and no signs. A da capo stays."""
    starts = song.grid.edges[bool(song.grid.pickup) : -1] + 0.01
    is_kept = np.ones(len(starts), dtype=bool)
    for replay in song.piece.replays:
        if not is_da_capo(replay):  # the second playing has the ending that leads on
            is_kept &= (starts < replay.first_start) | (starts >= replay.start)
    return join_bars([bar for bar, keep in zip(cut_into_bars(song), is_kept, strict=True) if keep])


def shuffled(bars: Sequence[Bar], random: Generator) -> list[Bar]:
    return [bars[index] for index in random.permutation(len(bars))]


def spliced(pieces: Sequence[Sequence[Bar]], count: int, random: Generator) -> list[Bar]:
    """About so many bars, in stretches of 1, 2, 4 or 8 from any place in any of the pieces."""
    bars, size = list[Bar](), 2 ** int(random.integers(4))
    while len(bars) < count:
        piece = pieces[int(random.integers(len(pieces)))]
        bars += piece[int(random.integers(max(len(piece) - size, 1))) :][:size]
    return bars
