"""Data sets of pieces with annotated patterns: their columns, and their pieces as discovery sees them."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from motivic.arrays import Floats
from motivic.corpus.folder import read_split
from motivic.errors import MotivicError
from motivic.layers.patterns.figures import Figures, repeated_figures
from motivic.layers.patterns.ranking import Occurrences
from motivic.melody.texture import Texture
from motivic.music.notes import TICKS_PER_QUARTER, as_notes
from motivic.music.piece import Part, Piece
from motivic.song import Song

SPLIT = "test"
MOTIF_CONFIG, THEME_CONFIGS = "movements", ("polyphonic", "monophonic")

SCHEMA = pa.schema(
    {
        "piece": pa.string(),
        "notes": pa.list_(pa.list_(pa.float64(), 3)),  # onset, duration, pitch
        "patterns": pa.list_(
            pa.struct({"label": pa.string(), "occurrences": pa.list_(pa.list_(pa.list_(pa.float64(), 2)))})
        ),
    }
)


def mirex_columns(name: str, content: bytes, columns: Sequence[int]) -> Floats:
    """Some columns of a published note list: onset, pitch, morphetic pitch, duration and so on."""
    try:
        headers = int(content.startswith(b"onset"))
        return np.loadtxt(io.BytesIO(content), delimiter=",", usecols=columns, skiprows=headers, ndmin=2)
    except ValueError as error:
        raise MotivicError(
            f"{name} is not a note list as published ({error}): use an unedited copy"
        ) from error


def piece_row(name: str, notes: Floats, patterns: Mapping[str, Sequence[Floats]]) -> dict[str, Any]:
    """A row of SCHEMA, with each pattern's occurrences in order of time."""
    if not patterns:
        raise MotivicError(f"{name} has no annotated patterns in this copy: use a whole one")
    entries = [
        {"label": label, "occurrences": sorted(occurrence.tolist() for occurrence in patterns[label])}
        for label in sorted(patterns)
    ]
    return {"piece": name, "notes": notes.tolist(), "patterns": entries}


@dataclass(frozen=True)
class AnnotatedPiece:
    name: str
    texture: Texture
    annotated: list[Occurrences]  # a note that the texture lacks has an index beyond its end

    @cached_property
    def exact(self) -> list[Figures]:
        return repeated_figures(self.texture)


def read_annotated(data: str, config: str) -> list[AnnotatedPiece]:
    pieces = [_annotated_piece(row) for row in read_split(data, config, SPLIT).to_pylist()]
    if len(pieces) < 2:
        raise MotivicError(f"{data}: holding pieces out needs at least two of them")
    return pieces


def _annotated_piece(row: dict[str, Any]) -> AnnotatedPiece:
    part = Part("", as_notes([(*note, 64) for note in row["notes"]]))
    texture = Song(Piece(row["piece"], row["piece"], ()), [part]).texture
    points = [_rounded(onset, pitch) for onset, _, pitch, _ in part.notes[texture.ids].tolist()]
    indexes = {point: index for index, point in enumerate(points)}

    def index(onset: float, pitch: float) -> int:
        return indexes.setdefault(_rounded(onset, pitch), len(points) + len(indexes))

    annotated = [
        [np.array([index(*point) for point in occurrence]) for occurrence in pattern["occurrences"]]
        for pattern in row["patterns"]
    ]
    return AnnotatedPiece(row["piece"], texture, annotated)


def _rounded(onset: float, pitch: float) -> tuple[int, int]:
    """Files give triplets to different numbers of places, so both sides are rounded alike."""
    return round(onset * TICKS_PER_QUARTER + 0.01), round(pitch)
