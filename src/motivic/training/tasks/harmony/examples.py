"""Labelled pieces as the model's inputs and answers, and the drawing of excerpts from them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from motivic.arrays import Ints
from motivic.evaluation.harmony_data import LabelledPiece, labels_at
from motivic.models.harmony.steps import (
    CONTEXT,
    EIGHTH,
    SIGNATURE,
    SPELLING,
    STEP_FEATURES,
    Steps,
    find_steps,
)
from motivic.music.chords import CADENCES, KEY_MODES, QUALITIES
from motivic.music.notes import DURATION, ONSET, PITCH

UNKNOWN = -1
WRITTEN_SHARE = 0.3  # of excerpts keep their spelling, and as many their key signatures
WRONG_SIGNATURES = 0.15  # of those
HIDDEN_CONTEXT = 0.15  # or the model could know a piece by its summary, and learn its keys by heart
HIDDEN_RHYTHM = 0.06  # likewise, of the features of a step
MOST_DROPPED = 0.25  # of the notes of a varied piece
MOST_CUT = 8  # notes, from the end of an unfinished tune
# The semitones above the tonic that move to turn a tune into another mode, and by how much.
MODE_CHANGES = {
    ("major", "mixolydian"): {11: -1},
    ("major", "lydian"): {5: 1},
    ("major", "dorian"): {4: -1, 11: -1},
    ("major", "minor"): {4: -1, 9: -1, 11: -1},
    ("minor", "dorian"): {8: 1, 11: -1},
    ("minor", "mixolydian"): {3: 1, 8: 1, 11: -1},
    ("minor", "phrygian"): {2: -1, 9: -1, 11: -1},
    ("dorian", "mixolydian"): {3: 1},
    ("dorian", "minor"): {9: -1},
    ("mixolydian", "dorian"): {4: -1},
}
# These are rare, so only so many of the tunes that could be are turned into them.
RARE_MODES = {"lydian": 0.15, "phrygian": 0.3}


def answers(piece: LabelledPiece, steps: Steps) -> dict[str, Ints]:
    """For each of the model's outputs, the right class at each step, or UNKNOWN."""
    times = steps.edges[:-1] + 0.4 * np.minimum(steps.quarters, EIGHTH)
    qualities = list(QUALITIES)

    def held(labels: Sequence[Any] | None, classes: list[int]) -> Ints:
        return np.array([*classes, UNKNOWN])[labels_at(labels or [], times)]

    def marked(moments: Sequence[float] | None, classes: Any = 1) -> Ints:
        found = np.full(len(steps), UNKNOWN if moments is None else 0)
        found[steps.at(np.array(moments or []))] = classes
        return found

    known = [chord for chord in piece.chords or [] if chord.quality in QUALITIES]
    chords = held(known, [chord.root * len(qualities) + qualities.index(chord.quality) for chord in known])
    inversions = held(known, [chord.inversion for chord in known])
    changes = (np.diff(chords, prepend=UNKNOWN) != 0) | (np.diff(inversions, prepend=UNKNOWN) != 0)
    keys = [key.tonic * len(KEY_MODES) + KEY_MODES.index(key.mode) for key in piece.keys or []]
    cadences = None if piece.cadences is None else [each.start for each in piece.cadences]
    return {
        "keys": held(piece.keys, keys),
        "chords": chords,
        "inversions": inversions,
        "cadences": marked(cadences, [1 + CADENCES.index(each.type) for each in piece.cadences or []]),
        "phrase_starts": marked(piece.phrase_starts),
        "phrase_ends": marked(piece.phrase_ends),
        "chord_changes": np.where(chords == UNKNOWN, UNKNOWN, changes),
    }


def melody_of(piece: LabelledPiece) -> LabelledPiece:
    """The top line of the first staff, with the labels of the whole."""
    rows = np.flatnonzero(piece.staves == piece.staves.min())
    rows = rows[np.lexsort((-piece.notes[rows, PITCH], piece.notes[rows, ONSET]))]
    kept, height, until = [], 0.0, -np.inf
    for row, (onset, duration, pitch, _) in zip(rows, piece.notes[rows].tolist(), strict=True):
        if onset >= until - 0.1 or pitch > height:
            kept.append(row)
            height, until = pitch, onset + duration
    notes = piece.notes[kept]
    notes[:-1, DURATION] = np.minimum(notes[:-1, DURATION], np.diff(notes[:, ONSET]))
    return replace(_only(piece, kept), notes=notes)


def accompaniment_of(piece: LabelledPiece) -> LabelledPiece:
    """A song without its singer, which sounds like piano music."""
    return _only(piece, piece.staves > piece.staves.min())


def varied(piece: LabelledPiece, random: Generator) -> LabelledPiece:
    """With some notes left out, and written in notes of twice or half the length."""
    is_kept = random.random(len(piece.notes)) > random.uniform(0, MOST_DROPPED)
    is_kept[[0, -1]] = True
    piece, (count, unit) = _only(piece, is_kept), map(int, piece.metre.split("/"))
    scale = 2 if random.random() < np.log2(unit) / 2 - 0.5 else 0.5  # towards beats of a quarter
    piece.notes[:, [ONSET, DURATION]] *= scale

    def scaled(label: Any) -> Any:
        if not isinstance(label, tuple):
            return scale * label
        record: Any = label
        return record._replace(
            **{name: scale * getattr(label, name) for name in {"start", "end"} & {*record._fields}}
        )

    timed = ("signatures", "keys", "chords", "cadences", "phrase_starts", "phrase_ends")
    labels: Any = {name: (old := getattr(piece, name)) and list(map(scaled, old)) for name in timed}
    return replace(piece, metre=f"{count}/{unit / scale:.0f}", barlines=scale * piece.barlines, **labels)


def unfinished(tune: LabelledPiece, random: Generator) -> LabelledPiece:
    """Without its last few notes. Many tunes do not end on their tonic, but few of those are labelled."""
    return _only(tune, slice(-random.integers(1, MOST_CUT + 1)))


def _only(piece: LabelledPiece, rows: Any) -> LabelledPiece:
    spellings = None if piece.spellings is None else piece.spellings[rows]
    return replace(piece, notes=piece.notes[rows], staves=piece.staves[rows], spellings=spellings)


def in_other_mode(tune: LabelledPiece, random: Generator) -> LabelledPiece:
    """A tune in one key, on the same tonic. Tune books have too few modal tunes to learn from."""
    (key,) = tune.keys or []
    modes = [new for old, new in MODE_CHANGES if old == key.mode and random.random() < RARE_MODES.get(new, 1)]
    if not modes:
        return tune
    mode, notes, moves = str(random.choice(modes)), tune.notes.copy(), np.zeros(12, int)
    for degree, move in MODE_CHANGES[key.mode, mode].items():
        moves[(key.tonic + degree) % 12] = move
    shifts = moves[notes[:, PITCH].astype(int) % 12]
    if not shifts.any():
        return tune
    notes[:, PITCH] += shifts
    return replace(tune, notes=notes, spellings=None, signatures=(), keys=[key._replace(mode=mode)])


class Pool:
    """Pieces end to end. An excerpt from a short piece runs on into the next."""

    def __init__(self, pieces: Iterable[LabelledPiece]) -> None:
        rows: list[dict[str, NDArray]] = []
        for piece in pieces:
            steps = find_steps(piece.song(written=True))
            inputs = {name: each[0].astype(np.float16) for name, each in steps.inputs.items()}
            rows.append(
                inputs | {name: each.astype(np.int16) for name, each in answers(piece, steps).items()}
            )
        self.lengths = np.array([len(row["keys"]) for row in rows])
        # Long pieces repeat themselves, so they count for less than their length. Cadences are scarce.
        weights = np.sqrt(self.lengths) * [1 + (row["cadences"][0] != UNKNOWN) for row in rows]
        self.chances = weights / weights.sum()
        self.columns = {name: np.concatenate([row.pop(name) for row in rows]) for name in list(rows[0])}

    def excerpt(self, random: Generator, length: int) -> dict[str, NDArray]:
        piece = random.choice(len(self.chances), p=self.chances)
        room = max(self.lengths[piece] - length, 0)
        start = self.lengths[:piece].sum() + np.clip(
            random.integers(-length // 3, room + length // 3), 0, room
        )
        rows = np.arange(start, start + length)
        excerpt = {name: column.take(rows, axis=0, mode="wrap") for name, column in self.columns.items()}
        classes = excerpt["classes"]
        if random.random() < WRONG_SIGNATURES:
            classes[..., SIGNATURE] = np.roll(classes[..., SIGNATURE], random.integers(12), axis=1)
        classes[..., CONTEXT] *= random.random(CONTEXT.stop - CONTEXT.start) > HIDDEN_CONTEXT
        excerpt["rhythm"] *= random.random(STEP_FEATURES) > HIDDEN_RHYTHM
        for feature in (SPELLING, SIGNATURE):
            if random.random() > WRITTEN_SHARE:
                classes[..., feature] = 0
        return excerpt
