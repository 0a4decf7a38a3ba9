"""Music whose barlines are known."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from motivic.bars.barlines import Span
from motivic.bars.grid import Beats
from motivic.bars.metre import Metre
from motivic.bars.notation import sections_of, signature_barlines, written_grid
from motivic.errors import MotivicError
from motivic.music.notes import ONSET, merge_notes
from motivic.music.piece import Piece
from motivic.reading import find_files, read_pieces

POP909_TEST_SONGS = range(810, 910)


@dataclass(frozen=True)
class Reference:
    piece: Piece
    barlines: NDArray[np.float64]  # in the file's quarters; a pickup's is where its full bar would start
    metre: Metre
    is_closed: bool = True  # the barlines enclose the music, so the first and last may be no downbeats
    beats: Beats | None = None  # a performance's true beats


def pop909_references(folder: Path, songs: Iterable[int] = POP909_TEST_SONGS) -> Iterator[Reference]:
    """The songs with the downbeats that Wang et al. annotated."""
    root = folder / "POP909" if (folder / "POP909").is_dir() else folder
    for song in songs:
        beat_file = root / f"{song:03}" / "beat_midi.txt"
        if not beat_file.is_file():
            raise MotivicError(f"{beat_file} is missing: give the folder of POP909's numbered songs")
        piece = read_pieces(beat_file.with_name(f"{song:03}.mid"))[0]
        seconds, _, is_downbeat = np.loadtxt(beat_file).T
        beats = Counter(np.diff(np.flatnonzero(is_downbeat)).tolist()).most_common(1)[0][0]
        yield Reference(piece, piece.tempo.quarters(seconds[is_downbeat > 0]), Metre(beats, 4), False)


def notated_references(paths: Iterable[Path]) -> Iterator[Reference]:
    """Every readable piece with the bars that it states: a score's, or those of a quantised MIDI file."""
    for file in find_files(paths):
        try:
            references = [_notated(piece) for piece in read_pieces(file, on_error=lambda _: None)]
        except MotivicError:
            continue
        yield from filter(None, references)


def _notated(piece: Piece) -> Reference | None:
    notes = merge_notes(track.notes for track in piece.tracks)
    span, sections = Span.of(notes), sections_of(piece)
    if piece.written_bars is not None:
        grid = written_grid(piece.written_bars, sections, span)
        edges = grid.edges.copy()
        edges[0], edges[-1] = edges[1] - grid.quarters[0], edges[-2] + grid.quarters[-1]
        return Reference(piece, _join_split_bars(edges, Metre.parse(grid.metre)), Metre.parse(grid.metre))
    barlines = signature_barlines(sections, span)
    on_eighths = np.abs((notes[:, ONSET] + 0.25) % 0.5 - 0.25) < 0.03
    if barlines is None or on_eighths.mean() < 0.5:
        return None
    return Reference(piece, barlines.covering(span), barlines.metre)


def _join_split_bars(edges: NDArray[np.float64], metre: Metre) -> NDArray[np.float64]:
    """A repeat sign in mid-bar is no downbeat."""
    kept = [edges[0]]
    for edge, following in pairwise(edges[1:]):
        if abs(following - kept[-1] - metre.quarters) > 1e-3:
            kept.append(edge)
    return np.array([*kept, edges[-1]])
