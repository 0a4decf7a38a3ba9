"""Data sets of pieces with annotated form: their columns, and their pieces as songs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from motivic.bars import Grid, Metre
from motivic.bars.grid import Barlines, Span, make_grid
from motivic.corpus.folder import list_splits, read_split
from motivic.errors import MotivicError
from motivic.music.notes import merge_notes
from motivic.music.piece import Piece
from motivic.reading import choose_parts, read_piece
from motivic.song import Song

# Each data set has one of these configs.
SONGS, SONATAS, TUNES, CHORALES = "songs", "sonatas", "tunes", "chorales"

_PASSAGES = pa.list_(
    pa.struct({"start": pa.float64(), "end": pa.float64(), "label": pa.string(), "name": pa.string()})
)
SCHEMA = pa.schema(
    {
        "piece": pa.string(),
        "file": pa.binary(),
        "metre": pa.string(),
        "barlines": pa.list_(pa.float64()),
        "annotations": pa.list_(pa.struct({"phrases": _PASSAGES, "sections": _PASSAGES})),
    }
)


class Passage(NamedTuple):
    """An annotated phrase or section, in quarter notes. Passages of one label are the same music."""

    start: float
    end: float
    label: str
    name: str | None = None  # as Motivic would name it, such as "intro" or "development"


class Annotation(NamedTuple):
    """One person's reading. A level that they did not mark is empty."""

    phrases: list[Passage]
    sections: list[Passage]


def piece_row(
    name: str, file: bytes, metre: str, barlines: Sequence[float], annotations: Sequence[Annotation]
) -> dict[str, Any]:
    """A row of SCHEMA."""
    readings = [
        {level: [passage._asdict() for passage in passages] for level, passages in each._asdict().items()}
        for each in annotations
    ]
    return dict(zip(SCHEMA.names, (name, file, metre, barlines, readings), strict=True))


@dataclass(frozen=True)
class AnnotatedPiece:
    name: str
    piece: Piece
    barlines: Barlines  # those that the annotators worked with
    annotations: list[Annotation]

    @cached_property
    def given_grid(self) -> Grid:
        notes = merge_notes(track.notes for track in self.piece.tracks)
        return make_grid("given", self.barlines, Span.of(notes))

    def song(self, bars_given: bool) -> Song:
        return Song(self.piece, choose_parts(self.piece), self.given_grid if bars_given else None)


def config_of(data: str | Path) -> str:
    """The kind of music in a data set that one of the form's builders wrote."""
    if not (configs := list_splits(data).keys() & {SONGS, SONATAS, TUNES, CHORALES}):
        raise MotivicError(f"{data} holds no annotated form: use one of the builders in docs/form.md")
    return min(configs)


def read_annotated(data: str | Path, config: str, split: str) -> list[AnnotatedPiece]:
    return [
        AnnotatedPiece(
            row["piece"],
            read_piece(row["file"]),
            Barlines(np.array(row["barlines"]), Metre.parse(row["metre"])),
            [
                Annotation(*([Passage(**passage) for passage in each[level]] for level in Annotation._fields))
                for each in row["annotations"]
            ],
        )
        for row in read_split(data, config, split).to_pylist()
    ]
