"""Converts between a table's `notes` column and bars, with no Python for each row."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from motivic.bars import Bars

NOTES_TYPE = pa.list_(pa.list_(pa.float32(), 4))


def table_bars(table: pa.Table) -> Bars:
    """One bar for each row. It is four quarters long unless the table has a `bar_quarters` column."""
    notes = pc.list_flatten(table["notes"], recursive=True).to_numpy().reshape(-1, 4)
    counts = pc.list_value_length(table["notes"]).to_numpy()
    quarters = table["bar_quarters"].to_numpy() if "bar_quarters" in table.column_names else 4.0
    offsets = np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])
    return Bars(notes.astype(np.float64), offsets, np.full(len(table), quarters, dtype=np.float64))


def notes_column(notes: NDArray[np.floating], offsets: NDArray[np.integer]) -> pa.Array:
    """A column whose row i holds `notes[offsets[i] : offsets[i + 1]]`."""
    rows = pa.FixedSizeListArray.from_arrays(notes.astype(np.float32).ravel(), 4)
    return pa.ListArray.from_arrays(offsets.astype(np.int32), rows, type=NOTES_TYPE)
