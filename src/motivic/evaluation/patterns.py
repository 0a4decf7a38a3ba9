"""Scores patterns: discovery by the MIREX measures, following a figure, and finding a fugue's subject."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
from mir_eval import pattern as mirex
from scipy.optimize import linear_sum_assignment

from motivic.arrays import Flags
from motivic.corpus.folder import read_split
from motivic.evaluation.intervals import bootstrap_interval
from motivic.evaluation.patterns_data import (
    FUGUE_CONFIG,
    MOTIF_CONFIG,
    SPLIT,
    THEME_CONFIGS,
    AnnotatedPiece,
    Occurrences,
    read_annotated,
    song_of,
)
from motivic.evaluation.score_table import Score, ScoreTable
from motivic.layers.patterns import find_patterns
from motivic.melody import Figure, find_statements
from motivic.melody.figure import MOST_NOTES
from motivic.song import Song

MIREX_MEASURES = {
    "establishment": "Establishment F1",
    "occurrence": "Occurrence F1",
    "three_layer": "Three-layer F1",
}
HIT_MEASURES = {"precision": "Precision", "recall": "Recall", "f1": "F1"}
COMPLETE_ENTRIES = ("S", "S-inv", "S-aug")

Found = list[Occurrences]
Rows = list[list[dict[str, float]]]  # for each piece, the measures of each thing that is scored in it


def motif_tables(data: str) -> list[ScoreTable]:
    """Discovery at the motif level, and following a figure."""
    pieces = read_annotated(data, MOTIF_CONFIG)
    followed = {"Motivic": list(map(following_scores, pieces))}
    return [
        _discovery_table(pieces, "motif", "bps-motif", MOTIF_CONFIG),
        _table("figure-following", "Following a figure", "bps-motif", MOTIF_CONFIG, HIT_MEASURES, followed),
    ]


def theme_tables(data: str) -> list[ScoreTable]:
    """Discovery at the theme level, with and without the accompaniment."""
    return [_discovery_table(read_annotated(data, each), "theme", "jkupdd", each) for each in THEME_CONFIGS]


def fugue_tables(data: str) -> list[ScoreTable]:
    """The first pattern against the entries of the subject."""
    fugues = read_split(data, FUGUE_CONFIG, SPLIT).to_pylist()
    layouts = {
        "A part for each voice": [fugue["voices"] for fugue in fugues],
        "All in one part": [[list(chain(*fugue["voices"]))] for fugue in fugues],
    }
    methods = {
        method: [
            [subject_scores(song_of(f, parts), f["entries"])] for f, parts in zip(fugues, each, strict=True)
        ]
        for method, each in layouts.items()
    }
    return [_table("fugue-subjects", "The first pattern", "wtc-fugues", FUGUE_CONFIG, HIT_MEASURES, methods)]


def following_scores(piece: AnnotatedPiece) -> list[dict[str, float]]:
    """For each motif whose first statement has three notes or more: how well a search for it finds the rest.

    A hit is right if it starts within a quarter of the query's length of one. The query does not count.
    """
    song, rows = piece.song, []
    starts, ends = song.ticks.T
    for pattern in piece.annotated:
        query, *others = (each for notes in pattern if len(each := notes[notes < len(starts)]))
        if len(query) < 3:
            continue
        query = query[starts[query] <= np.unique(starts[query])[:MOST_NOTES][-1]]
        figure = Figure.top_line(starts[query], (ends - starts)[query], song.notes[query, 2])
        hits = [
            rows
            for each in find_statements(song.texture, figure)
            for rows in song.each_time_played(each.notes)
        ]
        tolerance = (ends[query].max() - starts[query].min()) / 4
        found, wanted = (np.array([starts[notes].min() for notes in side]) for side in (hits, others))
        found = found[np.abs(found - starts[query].min()) > tolerance]
        rows.append(_hit_scores(np.abs(found[:, None] - wanted) <= tolerance))
    return rows


def subject_scores(song: Song, entries: Sequence[Mapping[str, Any]]) -> dict[str, float]:
    """A statement is right if it starts within a quarter of a complete entry's length, and covers half of it.

    One that instead matches an incomplete or varied entry counts neither way.
    """
    statements = [each for pattern in find_patterns(song)[:1] for each in pattern.statements]
    starts, ends = np.array([(each.start, each.end) for each in statements]).reshape(-1, 2).T[:, :, None]
    onsets, lengths = np.array([(entry["onset"], entry["length"]) for entry in entries]).T
    covered = np.minimum(ends, onsets + lengths) - np.maximum(starts, onsets)
    fits = (np.abs(starts - onsets) <= lengths / 4) & (covered >= lengths / 2)
    is_complete = np.isin([entry["kind"] for entry in entries], COMPLETE_ENTRIES)
    counts = _matched(fits[:, is_complete]) | ~fits[:, ~is_complete].any(axis=1)
    return _hit_scores(fits[counts][:, is_complete])


def mirex_scores(found: Found, annotated: Found) -> dict[str, float]:
    """The measures only ask which notes are the same, so a note's index stands in for (onset, pitch)."""
    if not found:
        return dict.fromkeys(MIREX_MEASURES, 0.0)
    sides = [
        [[[(note, 0) for note in occurrence.tolist()] for occurrence in pattern] for pattern in side]
        for side in (annotated, found)
    ]
    return {
        "establishment": mirex.establishment_FPR(*sides)[0],
        "occurrence": mirex.occurrence_FPR(*sides, thres=0.75)[0],
        "three_layer": mirex.three_layer_FPR(*sides)[0],
    }


def _discovery_table(pieces: Sequence[AnnotatedPiece], level: str, dataset: str, config: str) -> ScoreTable:
    rows = []
    for piece in pieces:
        found = [[each.line for each in pattern.statements] for pattern in find_patterns(piece.song, level)]
        rows.append([mirex_scores(found, piece.annotated)])
    return _table(
        "pattern-discovery", f"The {level} level", dataset, config, MIREX_MEASURES, {"Motivic": rows}
    )


def _matched(fits: Flags) -> Flags:
    """Which hits have a target of their own, where `fits` says which hit could be which target."""
    hits, targets = linear_sum_assignment(fits, maximize=True)
    return np.isin(np.arange(len(fits)), hits[fits[hits, targets]])


def _hit_scores(fits: Flags) -> dict[str, float]:
    right, (hits, targets) = int(_matched(fits).sum()), fits.shape
    return {
        "precision": right / max(hits, 1),
        "recall": right / max(targets, 1),
        "f1": 2 * right / max(hits + targets, 1),
    }


def _table(
    task: str, title: str, dataset: str, config: str, measures: dict[str, str], methods: Mapping[str, Rows]
) -> ScoreTable:
    """Means over everything that was scored, with intervals from resampling whole pieces."""
    scores = {}
    for method, pieces in methods.items():
        rows, groups = zip(*((row, i) for i, piece in enumerate(pieces) for row in piece), strict=True)
        scores[method] = {
            name: Score(*bootstrap_interval([row[name] for row in rows], groups)) for name in measures
        }
    motifs = f"{len(rows)} motifs in " * (len(rows) != len(pieces))
    caption = f"{title} on {dataset} ({config}): means over {motifs}{len(pieces)} pieces, with 95% intervals."
    return ScoreTable(task, dataset, config, SPLIT, caption, measures, scores)
