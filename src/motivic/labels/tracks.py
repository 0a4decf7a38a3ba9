"""Label tracks, as in section 5.1 of the thesis: notes cover a motif's bars, at one pitch for each motif."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from motivic.errors import MotivicError
from motivic.labels.matching import BarLabels, labels_by_part
from motivic.motifs.results import PartAnalysis, letter_label
from motivic.music.notes import DURATION, ONSET, PITCH, Notes, as_notes, merge_notes
from motivic.music.piece import Piece, Track
from motivic.song import Song

_MIDDLE_C = 60
_QUIETEST = 1  # so that the labels do not drown the music


def lead_in(song: Song) -> float:
    """How much later a MIDI file has the song's notes. A note list may start before 0, and MIDI cannot."""
    start = min(float(track.notes[0, ONSET]) for track in song.piece.tracks)
    return -min(start, float(song.grid.edges[0])) if start < 0 else 0.0


def label_notes(song: Song, part: PartAnalysis) -> Notes:
    """A note for each labelled bar, so that a single bar is easy to move to another motif."""
    if len(part.motifs) > 128:
        raise MotivicError(f"{part.part.name} has more motifs than MIDI has pitches; write its bars as CSV")
    lowest = min(_MIDDLE_C, (128 - len(part.motifs)) // 12 * 12)
    edges = (song.grid.edges + lead_in(song)).clip(min=0)
    return as_notes(
        [
            (edges[bar], edges[bar + 1] - edges[bar], pitch, _QUIETEST)
            for pitch, motif in enumerate(part.motifs, lowest)
            for bar in motif.bars
        ]
    )


def labels_from_midi(piece: Piece, song: Song) -> list[BarLabels]:
    """From the label tracks of a song, or from a file that holds nothing but one label track."""
    if piece.label_tracks:
        return labels_from_tracks(piece.label_tracks, song)
    if len(piece.tracks) != 1 or not _looks_like_labels(piece.tracks[0].notes):
        raise MotivicError("has no label track; name it 'Motif labels: PART', and save as MIDI type 1")
    # Its name means nothing: the thesis's files bear that of a plug-in, or of the wrong track.
    return labels_from_tracks([Track(1, "", piece.tracks[0].notes)], song)


def _looks_like_labels(notes: Notes) -> bool:
    """Long notes, one at a time, where music has short ones or chords."""
    overlaps = notes[1:, ONSET] < (notes[:, ONSET] + notes[:, DURATION] / 2)[:-1]
    return bool(np.median(notes[:, DURATION]) >= 1.5 and overlaps.sum() <= len(notes) / 4)


def labels_from_tracks(tracks: Iterable[Track], song: Song) -> list[BarLabels]:
    notes = defaultdict(list)
    for track in tracks:
        notes[track.name].append(track.notes)
    return labels_by_part(song, notes, lambda groups: _bar_labels(merge_notes(groups), song))


def _bar_labels(notes: Notes, song: Song) -> BarLabels:
    """A bar takes the label that covers most of it, if that is at least half."""
    labels: BarLabels = [None] * len(song.grid)
    if not len(notes):
        return labels
    edges = (song.grid.edges + lead_in(song)).clip(min=0)
    pitches = np.unique(notes[:, PITCH]).astype(int)
    cover = np.array([_covered(notes[notes[:, PITCH] == pitch], edges) for pitch in pitches]).round(3)
    clashes = np.flatnonzero((cover > 0.9).sum(axis=0) > 1)
    if len(clashes):
        raise MotivicError(f"has two label notes over bar {song.grid.numbers[clashes[0]]}; remove one")
    # Letters count from a C, so that the other motifs keep theirs when one is deleted.
    lowest = pitches[0] // 12 * 12
    for bar in np.flatnonzero(cover.max(axis=0) >= 0.5):
        labels[bar] = letter_label(int(pitches[cover[:, bar].argmax()] - lowest))
    return labels


def _covered(notes: Notes, edges: NDArray[np.float64]) -> NDArray[np.float64]:
    """The share of each bar that lies under the notes."""
    ends = np.maximum.accumulate(notes[:, ONSET] + notes[:, DURATION])
    starts = np.maximum(notes[:, ONSET], np.append(-np.inf, ends[:-1]))
    total = np.cumsum(ends - starts)
    knots = np.column_stack([starts, ends]).ravel(), np.column_stack([total - (ends - starts), total]).ravel()
    return np.diff(np.interp(edges, *knots)) / np.diff(edges).clip(min=1e-9)
