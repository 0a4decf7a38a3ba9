"""Reads and checks labelled bars or passages, from a built data set, ordinary Parquet or rows in memory."""

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from motivic.bars import Bars
from motivic.corpus import parquet
from motivic.corpus.folder import (
    MANIFEST_FILE,
    card_title,
    dataset_title,
    is_dataset,
    list_splits,
    read_split,
)
from motivic.corpus.rows import CHUNK_QUARTERS, PASSAGE_CONFIG, as_passages, table_bars
from motivic.errors import MotivicError, first_line
from motivic.fetching import CARD_FILE, is_hub_id, local_folder
from motivic.music.notes import ONSET

BAR_CONFIG = "labeled"
_BAR_CONFIGS = (BAR_CONFIG, "synthetic")
_NOTE = "(onset, duration, pitch, velocity)"

# A folder, a Parquet file or a Hub id; or a `datasets.Dataset`, or anything else that `pyarrow.table` takes.
Data = Any


@dataclass(frozen=True)
class Labelled:
    """The rows of one split that have a label."""

    title: str  # fit to be shared, so never a local folder's name
    config: str
    split: str
    bars: Bars  # a passage is one long bar
    are_passages: bool
    labels: NDArray[Any]
    songs: NDArray[Any] | None
    groups: NDArray[Any]  # what a bootstrap resamples
    grouped_by: str  # the column that they come from

    @property
    def unit(self) -> str:
        """What a row is."""
        return "passage" if self.are_passages else "bar"


def read_labelled(
    data: Data,
    config: str | None = None,
    split: str | None = None,
    usual_configs: Collection[str] = (BAR_CONFIG, PASSAGE_CONFIG),
    usual_splits: Collection[str] = ("validation", "test"),
) -> Labelled:
    """Read labelled bars or passages.

    Args:
        data: Rows with `notes` and `label`, and perhaps `song`, `group` and `bar_quarters`.
        config: One of the data set's. Rows without configs take "labeled" for bars, or "passages".
        split: One of that config's.
        usual_configs: Without `config`, the first of these that exists is read, or else the only one.
        usual_splits: Likewise.

    Raises:
        MotivicError: It names the column or the row that is wrong.
    """
    if isinstance(data, Labelled):
        return data
    if not isinstance(data, str | Path):
        if config and config not in (*_BAR_CONFIGS, PASSAGE_CONFIG, parquet.DEFAULT_CONFIG):
            raise MotivicError(f"the rows have no config {config}: give {BAR_CONFIG} or {PASSAGE_CONFIG}")
        return _checked(_as_table(data), "the rows", None, config or parquet.DEFAULT_CONFIG, split or "all")
    path = local_folder(data, [MANIFEST_FILE], "dataset")
    if is_dataset(path):
        config, split = _choose(data, list_splits(data), config, split, usual_configs, usual_splits)
        return _checked(read_split(data, config, split), data, dataset_title(data), config, split)
    if not (files := parquet.find_files(path := local_folder(data, [CARD_FILE, "*.parquet"], "dataset"))):
        raise MotivicError(f"{data}: not a data set, as it has neither {MANIFEST_FILE} nor Parquet files")
    if config in (BAR_CONFIG, PASSAGE_CONFIG) and list(files) == [parquet.DEFAULT_CONFIG]:
        files = {config: files[parquet.DEFAULT_CONFIG]}
    config, split = _choose(data, files, config, split, usual_configs, usual_splits)
    title = str(data) if is_hub_id(data) else path.stem if path.is_file() else card_title(path)
    return _checked(parquet.read_files(files[config][split]), data, title, config, split)


def _choose(
    name: str | Path,
    splits: Mapping[str, Collection[str]],
    config: str | None,
    split: str | None,
    usual_configs: Collection[str],
    usual_splits: Collection[str],
) -> tuple[str, str]:
    def usual(present: Collection[str], wanted: Collection[str]) -> str:
        only = list(present) if len(present) == 1 else []
        return next(iter([*(each for each in wanted if each in present), *only, *wanted]))

    config = config or usual(splits, usual_configs)
    split = split or usual(splits.get(config, ()), usual_splits)
    if split not in splits.get(config, ()):
        present = ", ".join(f"{config}/{split}" for config in splits for split in splits[config])
        raise MotivicError(f"{name} has no {config}/{split}, only {present}")
    return config, split


def _as_table(rows: Any) -> pa.Table:
    try:
        if hasattr(rows, "with_format"):  # from `datasets`
            return rows.with_format("arrow")[:]
        return pa.Table.from_pylist(rows) if isinstance(rows, list) else pa.table(rows)
    except (pa.ArrowException, TypeError, ValueError, KeyError, AttributeError) as error:
        raise MotivicError(
            f"give a data set's folder, file or id, or the rows of one split ({first_line(error)})"
        ) from error


def _checked(table: pa.Table, name: str | Path, title: str | None, config: str, split: str) -> Labelled:
    try:
        kept = _labelled_rows(table)
        table = table if len(kept) == len(table) else table.take(kept)
        bars, are_passages = _bars(table, config)
        columns = {
            each: _names(table, each) for each in ("label", "song", "group") if each in table.schema.names
        }
    except _RowError as error:
        raise MotivicError(f"{name}: row {kept[error.args[0]]} {error.args[1]}") from error
    except ValueError as error:
        raise MotivicError(f"{name}: {error}") from error
    labels, songs = columns["label"], columns.get("song")
    if not 1 < len(set(labels)) < len(labels):
        raise MotivicError(f"{name}: two rows must share a label, and a third must have another")
    # Rows that share a label are not independent, so they are resampled together.
    by_song = songs is not None and 1 < len(set(songs)) <= len(set(zip(songs, labels, strict=True))) == len(
        set(labels)
    )
    # A single group would give an interval without width.
    grouped_by = "group" if len(set(columns.get("group", ()))) > 1 else "song" if by_song else "label"
    title = title or f"data set {hashlib.sha256(bars.notes.tobytes()).hexdigest()[:8]}"
    return Labelled(title, config, split, bars, are_passages, labels, songs, columns[grouped_by], grouped_by)


def _labelled_rows(table: pa.Table) -> NDArray[np.intp]:
    """A label that is missing, empty or negative is none."""
    if missing := [each for each in ("notes", "label") if each not in table.schema.names]:
        present = ", ".join(table.schema.names) or "none"
        raise ValueError(f"lacks the column {' and '.join(missing)}; its columns are {present}")
    labels = _names(table, "label")
    rows = np.flatnonzero(labels.astype(bool) if labels.dtype.kind == "O" else labels >= 0)
    if not len(rows):
        raise ValueError("has no rows with a label")
    return rows


def _names(table: pa.Table, name: str) -> NDArray[Any]:
    column = table[name]
    if pa.types.is_nested(column.type):
        raise ValueError(f"the column {name} holds {column.type}, and must hold one number or name in a row")
    if name != "label":
        _require(column.is_valid().to_numpy(), f"has no {name}")
    is_number = pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
    return (column if is_number else column.cast(pa.string())).to_numpy()


def _bars(table: pa.Table, config: str) -> tuple[Bars, bool]:
    """The notes, and whether they are passages."""
    _check_shape(table["notes"])
    if has_lengths := "bar_quarters" in table.schema.names:
        lengths = table["bar_quarters"].to_numpy()
        rule = "needs a number above 0 as its bar_quarters"
        _require(np.array([lengths.dtype.kind in "iuf"]), rule)
        _require(np.isfinite(lengths) & (lengths > 0), rule)
    bars = table_bars(table)
    rows, is_note = np.repeat(np.arange(len(bars)), bars.note_counts), bars.notes.any(axis=1)  # not padding
    rows, notes = rows[is_note], bars.notes[is_note]
    bars = Bars(notes, rows.searchsorted(np.arange(len(bars) + 1)), bars.quarters)
    _, duration, pitch, velocity = notes.T
    for fault, holds in {
        "a value that is missing or not finite": np.isfinite(notes).all(axis=1),
        "a negative duration": duration >= 0,
        "a pitch outside 0 to 127": (pitch >= 0) & (pitch <= 127),
        "a velocity outside 1 to 127": (velocity >= 1) & (velocity <= 127),
    }.items():
        _require(holds, f"has {fault}: a note is {_NOTE}", rows)
    is_bar = has_lengths or (abs(notes[:, ONSET]) < CHUNK_QUARTERS).all()
    if config == PASSAGE_CONFIG or not (is_bar or config in _BAR_CONFIGS):
        _require(np.bincount(rows, duration, len(bars)) > 0, "is a passage without notes that last")
        return as_passages(bars), True
    rule = (
        "has a note outside its bar: count onsets in quarter notes from the bar's start, or give bar_quarters"
    )
    _require(abs(notes[:, ONSET]) <= bars.quarters[rows], rule, rows)
    return bars, False


def _check_shape(column: pa.ChunkedArray) -> None:
    kind, depth = column.type, 0
    while isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        kind, depth = kind.value_type, depth + 1
    if depth != 2 or not (pa.types.is_floating(kind) or pa.types.is_integer(kind)):
        raise ValueError(f"the column notes holds {column.type}, and must hold lists of {_NOTE} as numbers")
    _require(column.is_valid().to_numpy(), "has no value for notes")
    sizes = pc.list_value_length(pc.list_flatten(column)).to_numpy()
    rows = np.repeat(np.arange(len(column)), pc.list_value_length(column).to_numpy())
    _require(sizes == 4, f"has a note that is not the four numbers {_NOTE}", rows)


class _RowError(Exception):
    """A row's place among those with a label, and its fault."""


def _require(holds: NDArray[np.bool_], fault: str, rows: NDArray[np.integer] | None = None) -> None:
    """`rows` has the row of each value of `holds`, unless there is one value for each row."""
    if not holds.all():
        raise _RowError(holds.argmin() if rows is None else rows[holds.argmin()], fault)
