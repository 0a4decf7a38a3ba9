"""Scores bar finding: music with known barlines is saved as MIDI in some form, and its bars are found again.

Barline F1 compares every bar's start, a pickup's too, with the known downbeats, within 1/8 quarter.
A piece keeps its bars if all barlines from its first note to its last are the known ones.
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

TOLERANCE = 0.125

Form = Callable[[Reference, Generator], Reference | None]


def _track_alone(name: str) -> Form:
    def form(reference: Reference, _: Generator) -> Reference:
        tracks = tuple(track for track in reference.piece.tracks if track.name == name)
        return replace(reference, piece=replace(reference.piece, tracks=tracks))

    return form


POP909_FORMS: dict[str, Form] = {
    "as published": lambda reference, _: reference,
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


def barline_f1(found: NDArray[np.float64], known: NDArray[np.float64], tolerance: float = TOLERANCE) -> float:
    """Both are in order, and neither has two barlines within twice the tolerance."""
    hits = np.searchsorted(found, known + tolerance, side="right") > np.searchsorted(found, known - tolerance)
    return 2 * int(hits.sum()) / max(len(found) + len(known), 1)


def score_piece(reference: Reference) -> tuple[float, float]:
    """Barline F1, and 1 if the piece keeps its bars. Raises MotivicError if it is refused."""
    onsets = np.concatenate([track.notes[:, ONSET] for track in reference.piece.tracks])
    found, known, (first, last) = (
        reference.beats.to_music(times) if reference.beats else times
        for times in (find_grid(reference.piece).edges[:-1], reference.barlines, np.sort(onsets)[[0, -1]])
    )

    def inner(times: NDArray[np.float64]) -> NDArray[np.float64]:
        return times[(times > first + TOLERANCE) & (times <= last + 0.01)]

    same = len(inner(found)) + len(inner(known)) == 0 or barline_f1(inner(found), inner(known)) == 1
    if reference.is_closed:
        known = known[:-1][known[:-1] > first - 0.5 - TOLERANCE]
    return barline_f1(found, known), float(same)


def score_forms(references: Iterable[Reference], chosen: dict[str, Form]) -> list[FormScore]:
    """Each form's scores over the pieces that it applies to. A refusal scores 0."""
    scores: dict[str, list[tuple[float, float]]] = {name: [] for name in chosen}
    refused = dict.fromkeys(chosen, 0)
    for seed, reference in enumerate(references):
        for name, form in chosen.items():
            if saved := form(reference, np.random.default_rng(seed)):
                try:
                    scores[name].append(score_piece(saved))
                except MotivicError:
                    scores[name].append((0.0, 0.0))
                    refused[name] += 1
    return [
        FormScore(name, len(rows), refused[name], *map(bootstrap_interval, np.transpose(rows)))
        for name, rows in scores.items()
        if rows
    ]
