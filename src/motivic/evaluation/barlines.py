"""Scores bar finding: music with known barlines is saved as MIDI in some form, and its bars are found again.

Barline F1 compares every bar's start, a pickup's too, with the known downbeats. A piece keeps its bars if all
barlines are the known ones, from its first note to its last and as far as they are known.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from motivic.bars import find_grid
from motivic.errors import MotivicError
from motivic.evaluation import barlines_forms as forms
from motivic.evaluation.barlines_data import Reference
from motivic.evaluation.intervals import bootstrap_interval
from motivic.music.notes import ONSET

Form = Callable[[Reference, Generator], Reference | None]


def _track_alone(name: str) -> Form:
    def form(reference: Reference, _: Generator) -> Reference:
        tracks = tuple(track for track in reference.piece.tracks if track.name == name)
        return replace(reference, piece=replace(reference.piece, tracks=tracks))

    return form


AS_PUBLISHED: dict[str, Form] = {"as published": lambda reference, _: reference}
POP909_FORMS: dict[str, Form] = {
    **AS_PUBLISHED,
    "piano alone": _track_alone("PIANO"),
    "melody alone": _track_alone("MELODY"),
    "performed": forms.performed,
}
SCORE_FORMS: dict[str, Form] = {
    "pickup marked": forms.pickup_marked,
    "pickup after rests": forms.pickup_after_rests,
    "pickup unmarked": forms.pickup_unmarked,
    "false 4/4": forms.false_common_time,
    "no signature, shifted": forms.unsigned_and_shifted,
    "performed": forms.performed,
}


@dataclass(frozen=True)
class FormScore:
    form: str
    pieces: int
    refused: int
    f1: tuple[float, float, float]  # the mean, and its 95% interval
    kept: tuple[float, float, float]
    sure: tuple[float, float, float]  # the share of pieces whose bars are called sure
    sure_f1: tuple[float, float, float] | None  # the F1 of those


def barline_f1(found: NDArray[np.float64], known: NDArray[np.float64], tolerance: float) -> float:
    """Both are in order, and neither has two barlines within twice the tolerance."""
    hits = np.searchsorted(found, known + tolerance, side="right") > np.searchsorted(found, known - tolerance)
    return 2 * int(hits.sum()) / max(len(found) + len(known), 1)


def score_piece(reference: Reference) -> tuple[float, bool, bool]:
    """Barline F1, whether the piece keeps its bars, and whether they are sure. A refusal is raised."""
    grid, tolerance = find_grid(reference.piece), reference.tolerance
    onsets = np.concatenate([track.notes[:, ONSET] for track in reference.piece.tracks])
    found, known, (first, last) = (
        reference.beats.to_music(times) if reference.beats else times
        for times in (grid.edges[:-1], reference.barlines, np.sort(onsets)[[0, -1]])
    )
    first, last = max(first, known[0]), min(last, known[-1] + (np.inf if reference.is_closed else -tolerance))
    inner = [times[(times > first + tolerance) & (times <= last + 0.01)] for times in (found, known)]
    same = not len(inner[0]) + len(inner[1]) or barline_f1(inner[0], inner[1], tolerance) == 1
    if reference.is_closed:
        known = known[:-1][known[:-1] > first - 0.5 - tolerance]
    return barline_f1(found, known, tolerance), same, grid.sure


def score_forms(references: Iterable[Reference], chosen: dict[str, Form]) -> list[FormScore]:
    """Each form's scores over the pieces that it applies to. A refusal scores 0."""
    scores: dict[str, list[tuple[float, bool, bool]]] = {name: [] for name in chosen}
    refused = dict.fromkeys(chosen, 0)
    for seed, reference in enumerate(references):
        for name, form in chosen.items():
            if saved := form(reference, np.random.default_rng(seed)):
                try:
                    scores[name].append(score_piece(saved))
                except MotivicError:
                    scores[name].append((0.0, False, False))
                    refused[name] += 1
    results = []
    for name, rows in scores.items():
        if rows:
            f1, kept, sure = map(bootstrap_interval, np.transpose(rows))
            sure_scores = [score for score, _, is_sure in rows if is_sure]
            sure_f1 = bootstrap_interval(sure_scores) if sure_scores else None
            results.append(FormScore(name, len(rows), refused[name], f1, kept, sure, sure_f1))
    return results
