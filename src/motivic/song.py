"""A piece with its parts and bars: where every job starts."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from motivic.bars import Grid, find_grid
from motivic.music.piece import Part, Piece
from motivic.reading import choose_parts, read_piece
from motivic.reading.parts import track_title

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Song:
    piece: Piece
    parts: list[Part]
    grid: Grid

    def to_dict(self) -> dict[str, Any]:
        """What `motivic inspect --json` prints."""
        edges, seconds = self.grid.edges.tolist(), self.piece.tempo.seconds(self.grid.edges).tolist()
        return {
            "format_version": FORMAT_VERSION,
            "source": self.piece.source,
            "title": self.piece.title,
            "grid": self.grid.source,
            "metre": self.grid.metre,
            "pickup": float(self.grid.pickup),
            "bars": [
                {"number": number, "start": edges[i], "end": edges[i + 1]}
                | {"start_seconds": seconds[i], "end_seconds": seconds[i + 1]}
                for i, number in enumerate(self.grid.numbers.tolist())
            ],
            "parts": [{"name": part.name, "note_count": len(part.notes)} for part in self.parts],
            "tracks": [
                {"number": track.number, "name": track_title(track), "note_count": len(track.notes)}
                | {"program": track.program, "drums": track.is_drum}
                for track in self.piece.tracks
            ],
        }


def make_song(
    piece: Piece,
    tracks: Sequence[str | int] = (),
    beats: str | Path | None = None,
    metre: str | None = None,
    downbeat: float | None = None,
) -> Song:
    return Song(piece, choose_parts(piece, tracks), find_grid(piece, beats, metre, downbeat))


def load_song(path: str | Path, **options: Any) -> Song:
    """The one piece in a file, or the one that "tunes.abc#2" names. The options are those of `make_song`."""
    return make_song(read_piece(path), **options)
