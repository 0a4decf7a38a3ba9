"""Turns a file, or bars that the user cut, into the encoder's input."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from transformers import BatchFeature, FeatureExtractionMixin

from .padding import pad_bars


class MotifFeatureExtractor(FeatureExtractionMixin):
    model_input_names = ("notes", "bar_quarters")

    def __call__(
        self,
        path: str | Path | None = None,
        *,
        bars: Sequence[ArrayLike] | None = None,
        bar_quarters: ArrayLike = 4.0,
        return_tensors: str | None = None,
        **song_options: Any,
    ) -> BatchFeature:
        """Give either a file or `bars`.

        A file gives every bar of its first part, then of its second, and so on, silent bars included. It
        takes the options of `motivic.load_song`. Each of `bars` is an array of rows (onset, duration, pitch,
        velocity), in quarter notes from the bar's start; `bar_quarters` is one length for all, or one each.
        """
        if path is not None and bars is None:
            notes, counts, bar_quarters = _file_bars(path, song_options)
        elif bars is not None and path is None and not song_options:
            notes, counts = _given_bars(bars)
        else:
            raise ValueError("give either a file with its options, or bars=[notes, ...]")
        lengths = np.asarray(bar_quarters, dtype=np.float32)
        if lengths.shape not in ((), counts.shape) or not (np.isfinite(lengths) & (lengths > 0)).all():
            raise ValueError("bar_quarters must be one positive length, or one for each bar")
        lengths = np.full(counts.shape, lengths)
        if bars is not None and (np.abs(notes[:, 0]) > np.repeat(lengths, counts)).any():
            raise ValueError(
                "a note starts outside its bar: count onsets from the bar's start, or give bar_quarters"
            )
        features = {
            "notes": pad_bars(notes, np.cumsum(counts) - counts, counts),
            "bar_quarters": lengths,
        }
        return BatchFeature(features, tensor_type=return_tensors)


def _given_bars(bars: Sequence[ArrayLike]) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    arrays = [np.asarray(bar, dtype=np.float64) for bar in bars]
    for number, bar in enumerate(arrays):
        if bar.size and (bar.ndim != 2 or bar.shape[1] != 4):
            raise ValueError(
                f"bars[{number}] has shape {bar.shape}: a bar is rows of (onset, duration, pitch, velocity)"
            )
    notes = np.concatenate([np.empty((0, 4)), *(bar.reshape(-1, 4) for bar in arrays)])
    if not np.isfinite(notes).all() or (notes[:, 1] < 0).any() or (notes[:, 3] <= 0).any():
        raise ValueError(
            "every note needs finite values, a duration of 0 or more and a velocity from 1 to 127"
        )
    return notes, np.array([len(bar) for bar in arrays], dtype=np.int64)


def _file_bars(
    path: str | Path, options: dict[str, Any]
) -> tuple[NDArray[np.float64], NDArray[np.int64], NDArray[np.float64]]:
    # Inside `try`, so that transformers loads a saved folder without the package.
    try:
        from motivic.bars import cut_bars
        from motivic.song import load_song
    except ImportError as error:
        raise ImportError(
            "reading files needs the motivic package; bars=[notes, ...] works without it"
        ) from error
    song = load_song(path, **options)
    parts = [cut_bars(part.notes, song.grid) for part in song.parts]
    return (
        np.concatenate([bars.notes for bars in parts]),
        np.concatenate([bars.note_counts for bars in parts]),
        np.concatenate([bars.quarters for bars in parts]),
    )
