"""Data sets of pieces with keys, chords, cadences and phrases: their columns, and their pieces as songs."""

import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from motivic.arrays import Floats, Ints
from motivic.bars import Metre
from motivic.bars.grid import Barlines, Span, make_grid
from motivic.corpus.folder import read_split
from motivic.corpus.rows import NOTES_TYPE
from motivic.music.chords import SIX_FOUR
from motivic.music.notes import ONSET, PITCH, Notes
from motivic.music.piece import KeySignature, Piece, Track
from motivic.reading import choose_parts
from motivic.song import Song

# Songs among the 100 test pieces that other corpora hold too, in any of their ways of naming them.
_TEST_SONGS = re.compile(
    r"ich.stand.in.dunklen|der.mond.kommt.still|stille.lotosblume|geheimes.fl|nun.will.die.sonn|oft.denk",
    re.I,
)
_VALIDATION_SHARE = 14  # one piece in so many


class KeyLabel(NamedTuple):
    start: float
    end: float
    tonic: int  # a pitch class
    mode: str


class ChordLabel(NamedTuple):
    start: float
    end: float
    root: int  # a pitch class
    quality: str  # one of QUALITIES, or "other"
    inversion: int  # or SIX_FOUR


class CadenceLabel(NamedTuple):
    start: float
    type: str


_RECORDS: dict[str, Any] = {
    "signatures": KeySignature,
    "keys": KeyLabel,
    "chords": ChordLabel,
    "cadences": CadenceLabel,
}
_TYPES = {float: pa.float64(), int: pa.int8()}
_TIMES, _SMALL = pa.list_(pa.float64()), pa.list_(pa.int8())
SCHEMA = pa.schema(
    {"piece": pa.string(), "notes": NOTES_TYPE, "staves": _SMALL, "spellings": _SMALL}
    | {"metre": pa.string(), "barlines": _TIMES}
    | {
        column: pa.list_(
            pa.struct({name: _TYPES.get(kind, pa.string()) for name, kind in record.__annotations__.items()})
        )
        for column, record in _RECORDS.items()
    }
    | {"phrase_starts": _TIMES, "phrase_ends": _TIMES}
)


@dataclass(frozen=True)
class LabelledPiece:
    """A row of SCHEMA. Times are in quarter notes, and what nobody labelled is None."""

    piece: str
    notes: Notes
    staves: Ints
    spellings: Ints | None
    metre: str
    barlines: Floats
    signatures: Sequence[KeySignature] = ()
    keys: Sequence[KeyLabel] | None = None
    chords: Sequence[ChordLabel] | None = None
    cadences: Sequence[CadenceLabel] | None = None
    phrase_starts: Sequence[float] | None = None
    phrase_ends: Sequence[float] | None = None

    @classmethod
    def of(cls, name: str, song: Song, **labels: Any) -> "LabelledPiece":
        """A song's notes, bars and signatures, with some labels."""
        is_spelt = all(track.spellings is not None for track in song.piece.tracks)
        grid, spellings = song.grid, song.spellings if is_spelt else None
        barlines = grid.edges[bool(grid.pickup) :]
        return cls(name, song.notes, song.staves, spellings, grid.metre, barlines, song.piece.keys, **labels)

    def song(self, written: bool = False) -> Song:
        """The notes in their bars. Only if `written`, it has the spelling and the key signatures too."""
        order = np.lexsort((self.notes[:, PITCH], self.notes[:, ONSET]))
        spellings, tracks = self.spellings if written else None, []
        for number, staff in enumerate(np.unique(self.staves), 1):
            rows = order[self.staves[order] == staff]
            spelt = None if spellings is None else spellings[rows]
            tracks.append(Track(number, f"Staff {number}", self.notes[rows], spellings=spelt))
        piece = Piece(self.piece, self.piece, tuple(tracks), keys=tuple(self.signatures) * written)
        grid = make_grid("given", Barlines(self.barlines, Metre.parse(self.metre)), Span.of(self.notes))
        return Song(piece, choose_parts(piece), grid)


def labelled_tables(splits: Mapping[str, Sequence[LabelledPiece]]) -> dict[str, pa.Table]:
    """A table of SCHEMA for each split."""

    def cell(column: str, value: Any) -> Any:
        if column in _RECORDS and value is not None:
            return [each._asdict() for each in value]
        return value.tolist() if isinstance(value, np.ndarray) else value

    names = [each.name for each in fields(LabelledPiece)]
    return {
        split: pa.table(
            {name: [cell(name, getattr(each, name)) for each in pieces] for name in names}, SCHEMA
        )
        for split, pieces in splits.items()
    }


def read_labelled(data: str | Path, config: str, split: str) -> Iterator[LabelledPiece]:
    table = read_split(data, config, split)
    for row, notes in zip(table.drop_columns("notes").to_pylist(), table["notes"], strict=True):
        for column, record in _RECORDS.items():
            row[column] = row[column] and [record(**each) for each in row[column]]
        for column in ("staves", "spellings", "barlines"):
            row[column] = row[column] and np.array(row[column])
        yield LabelledPiece(notes=notes.values.flatten().to_numpy().reshape(-1, 4).astype(float), **row)


def split_of(name: str) -> str:
    """Where a piece goes that is not itself a test piece. Copies of those are "held_out"."""
    if _TEST_SONGS.search(name):
        return "held_out"
    return "train" if hashlib.sha256(name.encode()).digest()[0] % _VALIDATION_SHARE else "validation"


def spans(times: Sequence[float], labels: Sequence[Any], end: float) -> list[tuple[Any, ...]]:
    """(start, end, *label) for each run of equal labels, other than None. Each lasts until the next time."""
    changes = [i for i, label in enumerate(labels) if not i or label != labels[i - 1]]
    ends = [*(times[i] for i in changes[1:]), end]
    return [(times[i], stop, *labels[i]) for i, stop in zip(changes, ends, strict=False) if labels[i]]


def with_six_fours(chords: Sequence[ChordLabel]) -> list[ChordLabel]:
    """Reads a tonic six-four before its dominant as part of that dominant, as the largest corpus does."""
    read = list(chords)
    for place, (chord, following) in enumerate(pairwise(chords)):
        is_six_four = chord.inversion == 2 and chord.quality in ("major", "minor")
        is_dominant = following.quality in ("major", "dominant seventh") and not following.inversion
        if is_six_four and is_dominant and following.root == (chord.root + 7) % 12:
            read[place] = chord._replace(root=following.root, quality="major", inversion=SIX_FOUR)
    return read


def labels_at(labels: Sequence[Any], times: Floats) -> Ints:
    """The index of the label that holds each time, or -1. Labels have a `start` and an `end`, in order."""
    found = np.searchsorted([each.start for each in labels], times, "right") - 1
    return np.where(times < np.array([*(each.end for each in labels), -np.inf])[found], found, -1)
