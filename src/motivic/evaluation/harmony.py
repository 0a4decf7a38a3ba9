"""Scores keys, chords, cadences and phrase starts against labels. docs/harmony.md defines the measures."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from motivic.arrays import Floats, Ints
from motivic.bars import Metre
from motivic.corpus.folder import dataset_title, list_splits
from motivic.errors import MotivicError
from motivic.evaluation.harmony_data import LabelledPiece, labels_at, read_labelled
from motivic.evaluation.intervals import bootstrap_interval
from motivic.evaluation.score_table import Score, ScoreTable
from motivic.evaluation.times import matches, times_f1
from motivic.layers.findings import Findings
from motivic.layers.form import Form
from motivic.layers.harmony import Harmony
from motivic.layers.harmony.decoding import peaks
from motivic.music.chords import CADENCES, SIX_FOUR, pitch_class

# By measure, a piece's figure and its weight among the pieces.
Scores = dict[str, tuple[float, float]]

MEASURES = {
    "keys": "Keys",
    "sure": "Time in keys that are marked as sure",
    "sure_keys": "Keys, where sure",
    "doubted_keys": "Keys, where in doubt",
    "key_confidence": "Mean confidence in keys",
    "chords": "Chords",
    "numerals": "Whole numerals",
    "cadences": "Cadence F1",
    "typed_cadences": "Cadence F1, with the right type",
    "perfect_cadences": "F1 of perfect cadences",
    "phrase_starts": "F1 of phrase starts, without the form",
    "form_phrase_starts": "F1 of phrase starts, in the finished form",
    "modal_tonic": "Tonic of modal tunes",
    "modal_key": "Tonic and mode of modal tunes",
}
CONDITIONS = {"Notes alone": False, "With spelling and signatures": True}
CONFIGS = ("DLC", "songs", "chorales", "tunes")
CADENCE_TOLERANCE = 1.0  # quarters
# Cadences match only within one group of types.
CADENCE_GROUPS: dict[str, list[Sequence[str]]] = {
    "cadences": [CADENCES],
    "typed_cadences": [[kind] for kind in CADENCES],
    "perfect_cadences": [["PAC"]],
}
LEAST_PHRASE_START = 0.25


def score_harmony(harmony: Harmony, piece: LabelledPiece, form: Form | None = None) -> Scores:
    """The measures for which a piece has labels."""
    scores = dict(_shares_of_time(harmony, piece))
    if piece.cadences is not None:
        sides: list[Sequence[Any]] = [piece.cadences, harmony.cadences]
        for measure, groups in CADENCE_GROUPS.items():
            hits = count = 0
            for kinds in groups:
                wanted, offered = ([each.start for each in side if each.type in kinds] for side in sides)
                hits += matches(wanted, offered, CADENCE_TOLERANCE)
                count += len(wanted) + len(offered)
            # Weighted so, the mean is the F1 of all the pieces together.
            scores[measure] = 2 * hits / max(count, 1), count
    if piece.phrase_starts is not None:
        reach = Metre.parse(piece.metre).quarters / 2
        alone = harmony.times[peaks(harmony.times, harmony.phrase_starts, reach, LEAST_PHRASE_START)[0]]
        found = {"phrase_starts": alone.tolist()}
        if form:
            found["form_phrase_starts"] = [phrase.start for phrase in form.phrases]
        opening = piece.notes[:, 0].min() + reach
        for measure, starts in found.items():
            wanted, offered = (
                [time for time in each if time > opening] for each in (piece.phrase_starts, starts)
            )
            scores[measure] = times_f1(wanted, offered, reach), 1
    if piece.keys and piece.keys[0].mode not in ("major", "minor"):
        home, right = harmony.key, piece.keys[0]
        has_tonic = home is not None and pitch_class(home.tonic) == right.tonic
        scores["modal_tonic"] = has_tonic, 1
        scores["modal_key"] = has_tonic and home is not None and home.mode == right.mode, 1
    return scores


def _shares_of_time(harmony: Harmony, piece: LabelledPiece) -> Iterator[tuple[str, tuple[float, float]]]:
    sides: list[Sequence[Any]] = [piece.keys or [], harmony.keys, piece.chords or [], harmony.chords]
    edges = np.unique([time for side in sides for each in side for time in (each.start, each.end)])
    times, lengths = (edges[:-1] + edges[1:]) / 2, np.diff(edges)
    keys, found_keys, chords, found_chords = (labels_at(side, times) for side in sides)

    def agree(wanted: list[Any], at: Ints, found: list[Any], found_at: Ints) -> Floats:
        pairs = zip(at.tolist(), found_at.tolist(), strict=True)
        return np.array([min(i, j) >= 0 and wanted[i] == found[j] for i, j in pairs], float)

    def share(values: Floats, among: Any) -> float:
        return float(np.average(values[among], weights=lengths[among])) if among.any() else np.nan

    named = [(pitch_class(each.key.tonic), each.key.mode) for each in harmony.keys]
    right_key = agree([each[2:] for each in sides[0]], keys, named, found_keys)
    if piece.keys:
        known = keys >= 0
        is_sure = np.array([*(each.sure for each in harmony.keys), False])[found_keys]
        confidence = np.array([*(each.confidence for each in harmony.keys), 0])[found_keys]
        yield "keys", (share(right_key, known), 1)
        yield "key_confidence", (share(confidence, known), 1)
        yield "sure", (sure := share(is_sure, known), 1)
        yield "sure_keys", (share(right_key, known & is_sure), sure)
        yield "doubted_keys", (share(right_key, known & ~is_sure), 1 - sure)
    if piece.chords:
        wanted, found = ([(each.root, each.quality) for each in side] for side in sides[2:])
        right_chord = agree(wanted, chords, found, found_chords)
        wanted, found = ([each.inversion % SIX_FOUR for each in side] for side in sides[2:])
        yield "chords", (share(right_chord, chords >= 0), 1)
        right = right_key * right_chord * agree(wanted, chords, found, found_chords)
        yield "numerals", (share(right, (chords >= 0) & (keys >= 0)), 1)


def score_pieces(pieces: Iterable[LabelledPiece], written: bool = False) -> dict[str, Score]:
    """Each measure's mean, with a 95% interval over pieces. Only if `written` is their spelling read."""
    rows = []
    for piece in pieces:
        found = Findings(piece.song(written))
        rows.append(score_harmony(found.harmony, piece, None if piece.phrase_starts is None else found.form))
    return summarise(rows)


def summarise(rows: Sequence[Scores]) -> dict[str, Score]:
    scores = {}
    for measure in MEASURES:
        if pairs := [row[measure] for row in rows if measure in row and row[measure][1]]:
            values, weights = np.array(pairs, float).T
            scores[measure] = Score(*bootstrap_interval(values, weights=weights))
    return scores


def score_dataset(data: str | Path, split: str | None = None) -> Iterator[ScoreTable]:
    """A table for each config of a data set of harmony. The split is by default test, or else validation."""
    splits = list_splits(data)
    configs = [config for config in CONFIGS if config in splits]
    if not configs:
        raise MotivicError(f"{data} holds no labelled harmony: build it with a builder of docs/harmony.md")
    for config in configs:
        chosen = split or ("test" if "test" in splits[config] else "validation")
        pieces = list(read_labelled(data, config, chosen))
        scores = {name: score_pieces(pieces, written) for name, written in CONDITIONS.items()}
        measures = {measure: MEASURES[measure] for measure in next(iter(scores.values()))}
        caption = f"Harmony of {len(pieces)} pieces of {dataset_title(data)} ({config}, {chosen})."
        yield ScoreTable("harmony", dataset_title(data), config, chosen, caption, measures, scores)
