"""Scores pattern discovery by the MIREX measures: establishment, occurrence and three-layer F1."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from itertools import product
from pathlib import Path

import numpy as np
from mir_eval import pattern as mirex

from motivic.evaluation.intervals import bootstrap_interval
from motivic.evaluation.patterns_data import (
    MOTIF_CONFIG,
    SPLIT,
    THEME_CONFIGS,
    AnnotatedPiece,
    read_annotated,
)
from motivic.evaluation.patterns_fitting import fit_weights
from motivic.evaluation.score_table import Score, ScoreTable
from motivic.layers.patterns.overlap import coincidence
from motivic.layers.patterns.ranking import Occurrences, bundled_weights, find_motifs
from motivic.layers.patterns.themes import ThemeCandidates, ThemeSettings
from motivic.output import atomic_path

MEASURES = {
    "establishment": "Establishment F1",
    "occurrence": "Occurrence F1",
    "three_layer": "Three-layer F1",
}
THEME_SETTINGS = [
    ThemeSettings(most_sections=sections, most_melodies=melodies, length_bonus=bonus, same_pattern=same)
    for sections, melodies, bonus, same in product((4, 6), (2, 3, 4), (0.0, 0.5), (0.6, 0.7))
]

Found = list[Occurrences]


def motif_tables(data: str) -> list[ScoreTable]:
    """Held out, each of two alternating halves of the pieces is ranked by weights fitted on the other."""
    pieces = read_annotated(data, MOTIF_CONFIG)
    halves = [fit_weights(pieces[1::2]), fit_weights(pieces[::2])]
    methods = {
        "Held out": [
            find_motifs(piece.texture, piece.exact, halves[i % 2]) for i, piece in enumerate(pieces)
        ],
        "Bundled": [find_motifs(piece.texture, piece.exact, bundled_weights()) for piece in pieces],
    }
    return [_table("motif", "bps-motif", MOTIF_CONFIG, pieces, methods)]


def theme_tables(data: str) -> list[ScoreTable]:
    """Held out, each piece has the settings that are best on the polyphonic versions of the others."""
    pieces = {config: read_annotated(data, config) for config in THEME_CONFIGS}
    candidates = {
        config: [ThemeCandidates.of(piece.texture, piece.exact, bundled_weights()) for piece in each]
        for config, each in pieces.items()
    }
    tuning = THEME_CONFIGS[0]
    merits = {
        piece.name: [three_layer_f1(found.choose(settings), piece.annotated) for settings in THEME_SETTINGS]
        for piece, found in zip(pieces[tuning], candidates[tuning], strict=True)
    }

    def best_without(piece: AnnotatedPiece) -> ThemeSettings:
        return THEME_SETTINGS[np.sum([row for name, row in merits.items() if name != piece.name], 0).argmax()]

    tables = []
    for config, each in pieces.items():
        methods = {
            "Held out": [c.choose(best_without(p)) for p, c in zip(each, candidates[config], strict=True)],
            "Bundled": [c.choose(ThemeSettings()) for c in candidates[config]],
        }
        tables.append(_table("theme", "jkupdd", config, each, methods))
    return tables


def save_fitted_weights(data: str, path: Path) -> None:
    weights = fit_weights(read_annotated(data, MOTIF_CONFIG))
    with atomic_path(path) as partial:
        partial.write_text(json.dumps(asdict(weights), indent=2) + "\n")


def mirex_scores(found: Found, annotated: Found) -> dict[str, float]:
    """The measures only ask which notes are the same, so a note's index stands in for (onset, pitch)."""
    if not found:
        return dict.fromkeys(MEASURES, 0.0)
    sides = [
        [[[(note, 0) for note in occurrence.tolist()] for occurrence in pattern] for pattern in side]
        for side in (annotated, found)
    ]
    return {
        "establishment": mirex.establishment_FPR(*sides)[0],
        "occurrence": mirex.occurrence_FPR(*sides, thres=0.75)[0],
        "three_layer": mirex.three_layer_FPR(*sides)[0],
    }


def three_layer_f1(found: Found, annotated: Found) -> float:
    """As in mir_eval, but quick enough for choosing settings."""
    second_layer = coincidence(found, annotated)
    if not second_layer.any():
        return 0.0
    precision, recall = second_layer.max(axis=1).mean(), second_layer.max(axis=0).mean()
    return float(2 * precision * recall / (precision + recall))


def _table(
    level: str,
    dataset: str,
    config: str,
    pieces: Sequence[AnnotatedPiece],
    methods: Mapping[str, list[Found]],
) -> ScoreTable:
    scores = {}
    for method, results in methods.items():
        rows = [mirex_scores(found, piece.annotated) for found, piece in zip(results, pieces, strict=True)]
        scores[method] = {name: Score(*bootstrap_interval([row[name] for row in rows])) for name in MEASURES}
    caption = (
        f"The {level} level on {dataset} ({config}): means over {len(pieces)} pieces, with 95% intervals."
    )
    return ScoreTable("pattern-discovery", dataset, config, SPLIT, caption, MEASURES, scores)
