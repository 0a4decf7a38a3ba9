"""The chunks of Wu (2023): four quarters of notes, each labelled with the motif that covers it."""

import numpy as np
from numpy.typing import NDArray

from motivic.bars import Bars
from motivic.music.notes import DURATION, ONSET, Notes, as_notes

LABELLED_TRACK = "PIANO"
CHUNK_QUARTERS, STEPS_PER_QUARTER = 4.0, 32
LEAST_COVER, UNLABELED = 0.75, -1


def cut_chunks(notes: Notes, origin: float) -> Bars:
    """Round notes to 128ths from `origin`, and cut there and every four quarters after it."""
    times = np.cumsum(notes[:, [ONSET, DURATION]], axis=1) - origin
    start, end = (np.round(times * STEPS_PER_QUARTER) / STEPS_PER_QUARTER).T
    notes = notes.copy()
    notes[:, ONSET], notes[:, DURATION] = start, end - start
    notes = as_notes(notes[start >= 0])
    chunk = (notes[:, ONSET] // CHUNK_QUARTERS).astype(np.int64)
    notes[:, ONSET] -= chunk * CHUNK_QUARTERS
    counts = np.bincount(chunk)
    return Bars(notes, np.concatenate([[0], np.cumsum(counts)]), np.full(len(counts), CHUNK_QUARTERS))


def covering_motifs(
    edges: NDArray[np.floating],
    starts: NDArray[np.floating],
    ends: NDArray[np.floating],
    motifs: NDArray[np.integer],
) -> NDArray[np.int64]:
    """For each bar between `edges`, the motif whose spans cover more than 75% of it, or `UNLABELED`."""
    overlaps = np.clip(np.minimum(ends, edges[1:, None]) - np.maximum(starts, edges[:-1, None]), 0, None)
    cover = overlaps @ (motifs[:, None] == np.arange(motifs.max(initial=0) + 1))
    return np.where(cover.max(axis=1) > LEAST_COVER * np.diff(edges), cover.argmax(axis=1), UNLABELED)
