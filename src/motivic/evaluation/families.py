"""Scores tune families by leave-one-out retrieval: each tune ranks the others."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from motivic.corpus.folder import read_split
from motivic.corpus.rows import NOTES_TYPE
from motivic.errors import MotivicError
from motivic.evaluation.intervals import bootstrap_interval
from motivic.music.notes import as_notes
from motivic.music.piece import Part, Piece
from motivic.song import Song
from motivic.tunes.neighbours import method_named
from motivic.tunes.tune import top_line

SPLITS = {"mtc-ann": "test", "mtc-fs-inst": "train"}
SCHEMA = pa.schema({"id": pa.string(), "family": pa.string(), "type": pa.string(), "notes": NOTES_TYPE})

Interval = tuple[float, float, float]


@dataclass(frozen=True)
class FamilyScores:
    """Each measure is its mean and 95% interval, by bootstrap over families."""

    type: str
    tunes: int
    families: int
    accuracy: Interval
    accuracy_across_recordings: Interval  # without the other stanzas of the tune's own recording
    mean_average_precision: Interval


def score_families(data: str | Path, config: str, method: str) -> list[FamilyScores]:
    """The scores of all tunes and, where the set has several types, of each type's tunes among all."""
    ranker, rows = method_named(method), read_split(data, config, SPLITS[config]).to_pylist()
    families = np.unique([row["family"] for row in rows], return_inverse=True)[1]
    recordings = np.unique([row["id"].partition("_")[0] for row in rows], return_inverse=True)[1]
    relatives = np.bincount(families)[families] - 1
    if not relatives.any():
        raise MotivicError(f"{data}: no family has two tunes, so there is nothing to find")
    songs = (Song(Piece("", "", ()), [Part("", as_notes(row["notes"]))]) for row in rows)
    melodies = [song.notes[top_line(song, 0)] for song in songs]
    measures = np.full((len(rows), 3), np.nan)
    for tune, (others, _) in enumerate(ranker.rank(melodies, 1, np.arange(0))):
        if relatives[tune]:
            related = families[others] == families[tune]
            elsewhere = related[recordings[others] != recordings[tune]]
            findable = np.any((families == families[tune]) & (recordings != recordings[tune]))
            # A relative that missed the shortlist counts as never found.
            precisions = np.cumsum(related)[related] / (np.flatnonzero(related) + 1)
            measures[tune] = (
                related[0],
                elsewhere[:1].any() if findable else np.nan,
                precisions.sum() / relatives[tune],
            )

    types = np.array([row["type"] for row in rows])
    groups = {"all": relatives > 0}
    if len(set(types)) > 1:
        groups |= {str(name): (types == name) & (relatives > 0) for name in np.unique(types)}
    return [
        FamilyScores(
            name,
            int(members.sum()),
            len(set(families[members])),
            *(bootstrap_interval(values, families[members]) for values in measures[members].T),
        )
        for name, members in groups.items()
    ]
