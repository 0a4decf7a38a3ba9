"""Music whose barlines are known."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from motivic.bars.beat_files import read_beat_file
from motivic.bars.grid import COMMON_TIME, Beats, Metre, Span
from motivic.bars.notation import metre_changes, signature_barlines, written_grid
from motivic.errors import MotivicError
from motivic.evaluation.form_data import SONGS, read_annotated
from motivic.music.notes import ONSET, merge_notes
from motivic.music.piece import Piece
from motivic.reading import find_files, read_piece, read_pieces
from motivic.reading.tables import read_rows

POP909_TEST_SONGS = range(1, 101)
_BEAT_FILE_SONGS = range(810, 910)
_PHRASE_COLUMNS = ["song", "annotator", "start", "end", "label", "bar_quarters"]


@dataclass(frozen=True)
class Reference:
    piece: Piece
    barlines: NDArray[np.float64]  # in the file's quarters; a pickup's is where its full bar would start
    metre: Metre
    is_closed: bool = True  # the barlines enclose the music, so the first and last may be no downbeats
    beats: Beats | None = None  # leads to the time in which barlines are compared, if that is not the file's
    tolerance: float = 0.125  # in that time


def pop909_references(
    folder: Path, phrases: Path, songs: Container[int] = POP909_TEST_SONGS
) -> Iterator[Reference]:
    """The songs with the bars that the phrase annotators of Dai et al. aligned by hand."""
    header, *rows = read_rows(phrases) or [[]]
    if header != _PHRASE_COLUMNS:
        raise MotivicError(f"{phrases} must have the columns {', '.join(_PHRASE_COLUMNS)}")
    try:
        table = np.array(
            [(song, start, end, bar) for song, _, start, end, _, bar in rows], dtype=float
        ).reshape(-1, 4)
    except ValueError as error:
        raise MotivicError(f"{phrases} has a faulty row ({error})") from error
    for song in np.unique(table[:, 0]).astype(int).tolist():
        if song in songs:
            _, starts, ends, (bar, *_) = table[table[:, 0] == song].T
            piece = read_piece(_pop909_file(folder, song, f"{song:03}.mid"))
            barlines = np.arange(starts.min(), ends.max() - 0.01, bar)
            yield Reference(piece, barlines, Metre.lasting(bar), is_closed=False, tolerance=0.35)


def phrase_references(data: Path, split: str = "test") -> Iterator[Reference]:
    """The same, from the data set that dataset_builders/pop909_phrases.py makes of the published files."""
    for song in read_annotated(str(data), SONGS, split):
        phrases, metre = song.annotations[0].phrases, song.barlines.metre
        end = max(each.phrases[-1].end for each in song.annotations)
        barlines = np.arange(phrases[0].start, end - 0.01, metre.quarters)
        yield Reference(replace(song.piece, source=song.name), barlines, metre, False, tolerance=0.35)


def pop909_beat_file_references(folder: Path) -> Iterator[Reference]:
    """Songs 810-909 with the downbeats of Wang et al., which a program found and which often slip."""
    for song in _BEAT_FILE_SONGS:
        seconds, _, is_downbeat = np.loadtxt(_pop909_file(folder, song, "beat_midi.txt")).T
        piece = read_piece(_pop909_file(folder, song, f"{song:03}.mid"))
        yield Reference(piece, piece.tempo.quarters(seconds[is_downbeat > 0]), COMMON_TIME, is_closed=False)


def _pop909_file(folder: Path, song: int, name: str) -> Path:
    file = (folder / "POP909" if (folder / "POP909").is_dir() else folder) / f"{song:03}" / name
    if not file.is_file():
        raise MotivicError(f"{file} is missing: give the folder of POP909's numbered songs")
    return file


def asap_references(folder: Path) -> Iterator[Reference]:
    """Each performance that has its downbeats beside it, in NAME.txt or NAME_annotations.txt."""
    for file in sorted(folder.rglob("*.mid")):
        names = (file.with_name(file.stem + ending) for ending in ("_annotations.txt", ".txt"))
        if file.stem != "midi_score" and (labels := next(filter(Path.is_file, names), None)):
            piece, marks = read_piece(file), read_beat_file(labels)
            knots = np.append(piece.tempo.starts, piece.tempo.starts[-1] + 1)
            downbeats = piece.tempo.quarters(marks.seconds[marks.is_downbeat])
            yield Reference(
                piece, downbeats, COMMON_TIME, False, Beats(knots, piece.tempo.seconds(knots)), 0.07
            )


def notated_references(paths: Iterable[Path]) -> Iterator[Reference]:
    """Every readable piece with the bars that it states: a score's, or those of a quantised MIDI file."""
    for file in find_files(paths):
        try:
            references = [notated_reference(piece) for piece in read_pieces(file, on_error=lambda _: None)]
        except MotivicError:
            continue
        yield from filter(None, references)


def notated_reference(piece: Piece) -> Reference | None:
    """None for a MIDI file that has no signature, or is not quantised."""
    notes = merge_notes(track.notes for track in piece.tracks)
    span, changes = Span.of(notes), metre_changes(piece)
    if piece.written_bars is not None:
        grid = written_grid(piece.written_bars, changes, span)
        edges = grid.edges.copy()
        edges[0], edges[-1] = edges[1] - grid.quarters[0], edges[-2] + grid.quarters[-1]
        return Reference(piece, _join_split_bars(edges, Metre.parse(grid.metre)), Metre.parse(grid.metre))
    barlines = signature_barlines(changes, span)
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
