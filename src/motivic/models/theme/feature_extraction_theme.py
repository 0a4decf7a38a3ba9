"""Turns passages, or whole pieces, into the theme encoder's input."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from transformers import BatchFeature, FeatureExtractionMixin

from .passage_grid import Passages, lay_out


class PassageFeatures(BatchFeature):
    """The model's inputs. `places` is no key, so that `model(**features)` works."""

    places: list[dict[str, Any]]

    def __reduce__(self) -> tuple[Any, ...]:
        """The base class would pickle and copy its keys alone."""
        return _features, (self.data, self.places)


def _features(inputs: dict[str, Any], places: list[dict[str, Any]]) -> PassageFeatures:
    features = PassageFeatures(inputs)
    features.places = places
    return features


class ThemeFeatureExtractor(FeatureExtractionMixin):
    model_input_names = ("classes", "line")

    def __call__(
        self,
        path: Any = None,
        *,
        passages: Sequence[ArrayLike] | None = None,
        lengths: ArrayLike | None = None,
        passage_bars: int = 4,
        padding: bool | str = True,
        return_tensors: str | None = None,
        **song_options: Any,
    ) -> PassageFeatures:
        """Lay out either `path` or `passages`, with one row for each passage.

        Args:
            path: Whatever `motivic.load_song` takes, or a list of such pieces. A passage starts at every bar
                that has enough bars after it, and holds the notes of all parts.
            passages: Each is rows of (onset, duration, pitch, velocity), in quarter notes and MIDI numbers.
                Rows of zeros are padding.
            lengths: The length of all `passages`, or of each, counted from time 0. Without it, a passage
                lasts from its first onset to its last release.
            passage_bars: How many bars a passage of `path` has.
            padding: It changes nothing, since every row has the same size.
            return_tensors: "pt" for torch tensors.
            song_options: Those of `motivic.load_song`.

        Returns:
            `classes` and `line`. The attribute `places` has a dict for each row, with `silent` and, for
            `path`, the `source`, the first `bar`, and `start` and `end` in quarter notes.
        """
        if path is not None and passages is None and lengths is None:
            passages, lengths, places = _read_passages(path, passage_bars, song_options)
        elif passages is not None and path is None and not song_options:
            places = [{}] * len(passages)
        else:
            raise ValueError("give either a file with its options, or passages=[notes, ...]")
        inputs = lay_out(Passages.of_arrays(passages, lengths))
        sounding = inputs["classes"].max(axis=(1, 2, 3))
        places = [place | {"silent": not sounds} for place, sounds in zip(places, sounding, strict=True)]
        return _features(inputs, places).convert_to_tensors(return_tensors)

    def collate(self, rows: Sequence[Mapping[str, Any]]) -> PassageFeatures:
        """A batch of torch tensors: a `Trainer`'s `data_collator`, or a `DataLoader`'s `collate_fn`.

        Args:
            rows: Each has `notes` and perhaps a `length`, or else the `classes` and `line` of an earlier
                call. An integer `label` or `labels` becomes `labels`.
        """
        columns: dict[str, Any] = {name: [row[name] for row in rows] for name in rows[0]}
        if "classes" in columns:
            inputs = {name: np.asarray(columns[name], np.float32) for name in self.model_input_names}
            features = _features(inputs, [{} for _ in rows])
        else:
            features = self(passages=columns["notes"], lengths=columns.get("length"))
        if (labels := columns.get("labels", columns.get("label"))) is not None:
            features["labels"] = np.asarray(labels)
            if features["labels"].dtype.kind not in "biu":
                raise ValueError("labels must be integers: convert them with Dataset.class_encode_column")
        return features.convert_to_tensors("pt")


def _read_passages(
    music: Any, bars: int, options: dict[str, Any]
) -> tuple[list[NDArray], list[float], list[dict[str, Any]]]:
    try:  # so that transformers loads a saved folder without the package
        from motivic.song import load_song
    except ImportError as error:
        message = "reading files needs the motivic package; passages=[notes, ...] works without it"
        raise ImportError(message) from error
    if not isinstance(bars, int | np.integer) or bars < 1:
        raise ValueError(f"passage_bars is {bars!r}: give a whole number of 1 or more")
    arrays, places = [], []
    for source in music if isinstance(music, list | tuple) else [music]:
        song = load_song(source, **options)
        notes, edges = np.concatenate([part.notes for part in song.parts]), song.grid.edges
        size = min(bars, len(edges) - 1)
        cut = Passages.of_spans(notes[notes[:, 0].argsort()], edges[:-size], edges[size:])
        arrays += np.split(cut.notes, cut.owners.searchsorted(np.arange(1, len(cut.lengths))))
        places += [
            {"source": song.piece.source, "bar": number, "start": start, "end": end}
            for number, start, end in zip(
                song.grid.numbers.tolist(), edges.tolist(), edges[size:].tolist(), strict=False
            )
        ]
    return arrays, [place["end"] - place["start"] for place in places], places
