"""The rows of a data set of bars or passages: their columns, and how Wu (2023) cuts and labels bars."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from motivic.bars import Bars
from motivic.music.notes import DURATION, ONSET, Notes, as_notes

NOTES_TYPE = pa.list_(pa.list_(pa.float32(), 4))
PASSAGE_CONFIG = "passages"
PASSAGE_SCHEMA = pa.schema(
    {"song": pa.string(), "group": pa.string(), "label": pa.string(), "notes": NOTES_TYPE}
)
LABELLED_TRACK = "PIANO"
CHUNK_QUARTERS, STEPS_PER_QUARTER = 4.0, 32
LEAST_COVER, UNLABELED = 0.75, -1


def table_bars(table: pa.Table) -> Bars:
    """One bar for each row. It is four quarters long unless the table has a `bar_quarters` column."""
    notes = pc.list_flatten(table["notes"], recursive=True).to_numpy().reshape(-1, 4)
    counts = pc.list_value_length(table["notes"]).to_numpy()
    quarters = table["bar_quarters"].to_numpy() if "bar_quarters" in table.column_names else 4.0
    offsets = np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])
    return Bars(notes.astype(np.float64), offsets, np.full(len(table), quarters, dtype=np.float64))


def as_passages(bars: Bars) -> Bars:
    """Each made to last from its first onset to its last release. None may be silent."""
    notes, firsts = bars.notes.copy(), bars.offsets[:-1]
    notes[:, ONSET] -= np.repeat(np.minimum.reduceat(notes[:, ONSET], firsts), bars.note_counts)
    return Bars(notes, bars.offsets, np.maximum.reduceat(notes[:, ONSET] + notes[:, DURATION], firsts))


def notes_column(notes: NDArray[np.floating], offsets: NDArray[np.integer]) -> pa.Array:
    """A column whose row i holds `notes[offsets[i] : offsets[i + 1]]`."""
    rows = pa.FixedSizeListArray.from_arrays(notes.astype(np.float32).ravel(), 4)
    return pa.ListArray.from_arrays(offsets.astype(np.int32), rows, type=NOTES_TYPE)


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


def passage_row(song: str, group: str, label: str, notes: Notes) -> dict[str, Any]:
    """A row of PASSAGE_SCHEMA. Its notes are put in order, and counted from the first onset."""
    notes = as_notes(notes)
    notes[:, ONSET] -= notes[0, ONSET]
    return {"song": song, "group": group, "label": label, "notes": notes.tolist()}
