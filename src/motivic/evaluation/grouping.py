"""Scores the motifs that `analyze` finds against labelled ones, by the adjusted Rand index (ARI)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sklearn.metrics import adjusted_rand_score, pair_confusion_matrix

from motivic.arrays import NONE, Ints
from motivic.corpus.rows import LABELLED_TRACK
from motivic.encoder.runtime import Encoder, load_encoder
from motivic.evaluation.baselines import blurred_roll
from motivic.evaluation.intervals import bootstrap_interval
from motivic.evaluation.score_table import Score, ScoreTable
from motivic.layers.motifs import BarLabels, find_motifs
from motivic.music.notes import PITCH
from motivic.reading.midi import read_midi
from motivic.song import Song, load_song

MEASURES = {"ari": "ARI", "pairwise_f1": "Pairwise F1", "transposed_ari": "ARI with its transposition"}
TRANSPOSITIONS = (-6, 1, -4, 3, -2, 5, 6, -1, 4, -3, 2, -5)


@dataclass(frozen=True)
class LabelledPart:
    """A song of one part, and the right motif at some moments of it."""

    song: Song
    times: NDArray[np.float64]
    motifs: NDArray[Any]

    def predict(self, encoder: Encoder, method: str, detail: float) -> Ints:
        """The motif found at each moment. A bar in no motif is a group of its own."""
        found = find_motifs(self.song, encoder, method, detail)[0].motif_of_bar
        # The time before the first bar and after the last counts as two more such bars.
        found = np.pad(found, 1, constant_values=NONE)
        groups = np.where(found == NONE, -1 - np.arange(len(found)), found)
        return groups[np.searchsorted(self.song.grid.edges, self.times, "right")]

    def transposed(self, semitones: int) -> "LabelledPart":
        """With its bars found afresh."""
        shift = semitones * (np.arange(4) == PITCH)
        piece = self.song.piece
        tracks = tuple(
            each if each.is_drum else replace(each, notes=each.notes + shift) for each in piece.tracks
        )
        return replace(self, song=load_song(replace(piece, tracks=tracks), tracks=[LABELLED_TRACK]))


def parts_of_rows(songs: pa.Table) -> list[LabelledPart]:
    """The labelled songs of a `songs` table, from their MIDI files alone, sampled between the quarters."""
    parts = []
    for row in songs.select(["song", "midi", "labels"]).to_pylist():
        if row["labels"]:
            song = load_song(read_midi(row["midi"], row["song"])[0], tracks=[LABELLED_TRACK])
            spans = [np.arange(np.ceil(span["start"] - 0.5) + 0.5, span["end"]) for span in row["labels"]]
            motifs = np.repeat([span["motif"] for span in row["labels"]], [len(span) for span in spans])
            parts.append(LabelledPart(song, np.concatenate(spans), motifs))
    return parts


def parts_of_song(song: Song, labels: Sequence[BarLabels]) -> list[LabelledPart]:
    """Each part that the user labelled, sampled once in each labelled bar."""
    parts = []
    for part, names in zip(song.parts, labels, strict=True):
        bars = [bar for bar, name in enumerate(names) if name is not None]
        if len(bars) > 1:
            parts.append(
                LabelledPart(
                    Song(song.piece, [part], song.grid), song.grid.edges[bars], np.array(names)[bars]
                )
            )
    return parts


def score_grouping(
    parts: Sequence[LabelledPart], encoder: Encoder, method: str = "linkage", detail: float = 0.5
) -> dict[str, list[float]]:
    """Each part's "ari" and "pairwise_f1", with the `method` and `detail` of `analyze`."""
    pairs = [(part.motifs, part.predict(encoder, method, detail)) for part in parts]
    return {
        "ari": [adjusted_rand_score(*pair) for pair in pairs],
        "pairwise_f1": [pairwise_f1(*pair) for pair in pairs],
    }


def pairwise_f1(truth: NDArray[Any], found: NDArray[Any]) -> float:
    """F1 over all pairs of items, of whether the two have the same label."""
    (_, false_pairs), (missed, both) = pair_confusion_matrix(truth, found)
    return float(2 * both / (2 * both + false_pairs + missed)) if both + false_pairs + missed else 1.0


def grouping_table(
    parts: Sequence[LabelledPart], encoder: Encoder, detail: float, dataset: str, split: str, transpose: bool
) -> ScoreTable:
    """The encoder beside the baselines. `transpose` adds how far grouping survives a change of key."""
    methods = {
        "Encoder": score_grouping(parts, encoder, "linkage", detail),
        "With DBSCAN": score_grouping(parts, encoder, "dbscan", detail),
        "Blurred roll": score_grouping(parts, load_encoder(blurred_roll), "linkage", detail),
    }
    if transpose:
        methods["Encoder"]["transposed_ari"] = [
            adjusted_rand_score(
                *(each.predict(encoder, "linkage", detail) for each in (part, part.transposed(by)))
            )
            for part, by in zip(parts, np.resize(TRANSPOSITIONS, len(parts)), strict=True)
        ]
    sources = [part.song.piece.source for part in parts]
    scores = {
        name: {measure: Score(*bootstrap_interval(values, sources)) for measure, values in own.items()}
        for name, own in methods.items()
    }
    caption = (
        f"Motif grouping on {dataset} ({split}), from the file alone. Songs: {len(set(sources))}."
        "\nIn brackets: the 95% interval, by bootstrap over songs."
    )
    measures = {measure: MEASURES[measure] for measure in scores["Encoder"]}
    return ScoreTable("motif-grouping", dataset, "songs", split, caption, measures, scores)
