"""Turns pieces, or bars that the user cut, into the encoder's input."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from transformers import BatchFeature, FeatureExtractionMixin

from .padding import pad_bars

Place = dict[str, Any]


class BarFeatures(BatchFeature):
    """The model's inputs. `places` is no key, so that `model(**features)` works."""

    places: list[Place]

    # The base class pickles and copies its keys alone.
    def __getstate__(self) -> dict[str, Any]:
        return vars(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)


class MotifFeatureExtractor(FeatureExtractionMixin):
    model_input_names = ("notes", "bar_quarters")

    def __call__(
        self,
        path: Any = None,
        *,
        bars: Sequence[ArrayLike] | None = None,
        bar_quarters: ArrayLike = 4.0,
        padding: bool | str = True,
        max_length: int | None = None,
        pad_to_multiple_of: int | None = None,
        return_tensors: str | None = None,
        **song_options: Any,
    ) -> BarFeatures:
        """Lay out either `path` or `bars`, with one row for each bar.

        Args:
            path: Whatever `motivic.load_song` takes, or a list of such pieces. Each gives every bar of its
                first part, then of its second, and so on, silent bars included.
            bars: Each is rows of (onset, duration, pitch, velocity), in quarter notes from the bar's start
                and MIDI numbers. Rows of zeros are padding.
            bar_quarters: The length of all `bars`, or of each.
            padding: True or "longest" pads to the fullest bar, and "max_length" to `max_length` notes. False
                or "do_not_pad" gives a list of arrays, for `pad` to join later.
            max_length: A bar with more notes is an error.
            pad_to_multiple_of: Round the padded length up.
            return_tensors: "pt" for torch tensors.
            song_options: Those of `motivic.load_song`.

        Returns:
            `notes` and `bar_quarters`. The attribute `places` has a dict for each row, with `silent` and, for
            `path`, the `source`, `part`, `bar` number, and `start` and `end` in quarter notes.
        """
        if path is not None and bars is None:
            arrays, bar_quarters, places = _read_bars(path, song_options)
        elif bars is not None and path is None and not song_options:
            arrays = [_checked_notes(bar, number) for number, bar in enumerate(bars)]
            places = [{}] * len(arrays)
        else:
            raise ValueError("give either a file with its options, or bars=[notes, ...]")
        notes, counts = (
            np.concatenate([np.empty((0, 4)), *arrays]),
            np.array([len(a) for a in arrays], dtype=int),
        )
        lengths = np.asarray(bar_quarters, dtype=np.float32)
        if lengths.shape not in ((), counts.shape) or not (np.isfinite(lengths) & (lengths > 0)).all():
            raise ValueError("bar_quarters must be one positive length, or one for each bar")
        lengths = np.full(counts.shape, lengths)
        if bars is not None:
            _check_values(notes, np.repeat(lengths, counts))
        width = _padded_width(padding, counts.max(initial=1), max_length, pad_to_multiple_of or 1)
        rows = (
            pad_bars(notes, np.cumsum(counts) - counts, counts, width)
            if width
            else [a.astype("f4") for a in arrays]
        )
        features = BarFeatures({"notes": rows, "bar_quarters": lengths}, tensor_type=return_tensors)
        features.places = [
            place | {"silent": not len(bar)} for place, bar in zip(places, arrays, strict=True)
        ]
        return features

    def pad(
        self,
        rows: Sequence[Mapping[str, Any]] | Mapping[str, Any],
        return_tensors: str | None = None,
        **padding: Any,
    ) -> BarFeatures:
        """Join the rows of a data set into one batch.

        Args:
            rows: A list of dicts, or a dict of columns: `notes`, and perhaps `bar_quarters` and a numeric
                `label` or `labels`, which becomes `labels`. Other columns are left out.
            return_tensors: "pt" for torch tensors.
            padding: The padding options of a call.
        """
        columns = (
            rows if isinstance(rows, Mapping) else {name: [row[name] for row in rows] for name in rows[0]}
        )
        features = self(bars=columns["notes"], bar_quarters=columns.get("bar_quarters", 4.0), **padding)
        if (labels := columns.get("labels", columns.get("label"))) is not None:
            labels = np.asarray(labels)
            if labels.dtype.kind not in "biuf":
                raise ValueError("labels must be numbers: convert them with Dataset.class_encode_column")
            features["labels"] = labels.astype(np.float32) if labels.dtype.kind == "f" else labels
        return features.convert_to_tensors(return_tensors)

    def collate(self, rows: Sequence[Mapping[str, Any]]) -> BarFeatures:
        """`pad` into torch tensors: a `Trainer`'s `data_collator`, or a `DataLoader`'s `collate_fn`."""
        return self.pad(rows, return_tensors="pt")


def _checked_notes(bar: ArrayLike, number: int) -> NDArray[np.float64]:
    notes = np.asarray(bar, dtype=np.float64)
    if notes.size and (notes.ndim != 2 or notes.shape[1] != 4):
        raise ValueError(
            f"bars[{number}] has shape {notes.shape}: a bar is rows of (onset, duration, pitch, velocity)"
        )
    notes = notes.reshape(-1, 4)
    return notes[notes.any(axis=1)]


def _check_values(notes: NDArray[np.float64], bar_quarters: NDArray[np.float32]) -> None:
    onset, duration, pitch, velocity = notes.T
    rules = {
        "every value must be finite": np.isfinite(notes).all(axis=1),
        "it starts outside its bar: count onsets from the bar's start, or give bar_quarters": abs(onset)
        <= bar_quarters,
        "a duration is 0 or more": duration >= 0,
        "a pitch is a MIDI number from 0 to 127": (pitch >= 0) & (pitch <= 127),
        "a velocity runs from 1 to 127, so multiply fractions by 127": (velocity >= 1) & (velocity <= 127),
    }
    for rule, holds in rules.items():
        if not holds.all():
            raise ValueError(f"the note {notes[holds.argmin()].tolist()} is wrong, as {rule}")


def _padded_width(padding: bool | str, fullest: int, max_length: int | None, multiple: int) -> int:
    """0 stands for no padding."""
    if max_length is not None and fullest > max_length:
        raise ValueError(f"a bar has {fullest} notes, which is more than max_length={max_length}")
    if padding in (False, "do_not_pad"):
        return 0
    width = fullest if padding in (True, "longest") else max_length if padding == "max_length" else None
    if width is None:
        raise ValueError('padding is True, False, "longest", "do_not_pad", or "max_length" with a max_length')
    return -(-width // multiple) * multiple


def _read_bars(
    music: Any, options: dict[str, Any]
) -> tuple[list[NDArray[np.float64]], list[float], list[Place]]:
    # Inside `try`, so that transformers loads a saved folder without the package.
    try:
        from motivic.bars import cut_bars
        from motivic.song import load_song
    except ImportError as error:
        raise ImportError(
            "reading files needs the motivic package; bars=[notes, ...] works without it"
        ) from error
    arrays, quarters, places = [], [], []
    for source in music if isinstance(music, list | tuple) else [music]:
        song = load_song(source, **options)
        edges = song.grid.edges.tolist()
        for part in song.parts:
            bars = cut_bars(part.notes, song.grid)
            quarters += bars.quarters.tolist()
            for row, number in enumerate(song.grid.numbers.tolist()):
                arrays.append(bars[row])
                span = {"bar": number, "start": edges[row], "end": edges[row + 1]}
                places.append({"source": song.piece.source, "part": part.name} | span)
    return arrays, quarters, places
