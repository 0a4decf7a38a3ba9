"""Data sets of pieces with annotated patterns: their columns, and their pieces as discovery sees them."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from motivic.arrays import Floats, Ints
from motivic.corpus.folder import read_split
from motivic.errors import MotivicError
from motivic.music.notes import TICKS_PER_QUARTER, as_notes
from motivic.music.piece import Part, Piece, Replay
from motivic.song import Song

SPLIT = "test"
MOTIF_CONFIG, THEME_CONFIGS, FUGUE_CONFIG = "movements", ("polyphonic", "monophonic"), "fugues"

Occurrences = list[Ints]  # one pattern: the notes of each time that it sounds

SCHEMA = pa.schema(
    {
        "piece": pa.string(),
        "notes": pa.list_(pa.list_(pa.float64(), 3)),  # onset, duration, pitch
        "patterns": pa.list_(
            pa.struct({"label": pa.string(), "occurrences": pa.list_(pa.list_(pa.list_(pa.float64(), 2)))})
        ),
        "replays": pa.list_(pa.list_(pa.float64(), 3)),  # start, end, and when it was first played
    }
)
FUGUE_SCHEMA = pa.schema(
    {
        "piece": pa.string(),
        "voices": pa.list_(SCHEMA.field("notes").type),
        "entries": pa.list_(
            pa.struct(
                {"kind": pa.string(), "voice": pa.int32(), "onset": pa.float64(), "length": pa.float64()}
            )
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
    song: Song
    annotated: list[Occurrences]  # a note that the song lacks has a row beyond its end


def read_annotated(data: str, config: str) -> list[AnnotatedPiece]:
    return [_annotated_piece(row) for row in read_split(data, config, SPLIT).to_pylist()]


def song_of(row: Mapping[str, Any], parts: Sequence[Floats]) -> Song:
    """The piece in a row of a data set, given the (onset, duration, pitch) of each part's notes."""
    replays = tuple(Replay(*replay) for replay in row.get("replays") or ())
    piece = Piece(row["piece"], row["piece"], (), replays=replays)
    return Song(
        piece, [Part(str(n), as_notes([(*note, 64) for note in notes])) for n, notes in enumerate(parts)]
    )


def _annotated_piece(row: dict[str, Any]) -> AnnotatedPiece:
    song = song_of(row, [row["notes"]])
    points = [_rounded(onset, pitch) for onset, _, pitch, _ in song.notes.tolist()]
    # Of notes that are equal, the texture holds the first.
    indexes = {point: index for index, point in reversed(list(enumerate(points)))}

    def index(onset: float, pitch: float) -> int:
        return indexes.setdefault(_rounded(onset, pitch), len(points) + len(indexes))

    annotated = [
        [np.array([index(*point) for point in occurrence]) for occurrence in pattern["occurrences"]]
        for pattern in row["patterns"]
    ]
    return AnnotatedPiece(row["piece"], song, annotated)


def _rounded(onset: float, pitch: float) -> tuple[int, int]:
    """Files give triplets to different numbers of places, so both sides are rounded alike."""
    return round(onset * TICKS_PER_QUARTER + 0.01), round(pitch)
