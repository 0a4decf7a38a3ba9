"""From the model's logits for each step to keys and chords that do not flicker, and to single moments."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from motivic.arrays import Floats, Ints, cheapest_path, logistic
from motivic.music.chords import KEY_MODES, QUALITIES, SIX_FOUR
from motivic.music.tonality import MODES

LEAST_CHANGE = 0.2  # a chord can change only at a step where that is at least so likely
KEY_CHANGE_COST = 1.5  # in steps that are surely in the wrong key
# For each key, twice its tonic, and one more if its third is minor.
_TRIADS = np.array([2 * tonic + (MODES[mode] > 1) for tonic in range(12) for mode in KEY_MODES])
# The inversions that each quality has.
_INVERSIONS = np.array(
    [
        [*(inversion < len(quality.tones) for inversion in range(SIX_FOUR)), name == "major"]
        for name, quality in QUALITIES.items()
    ]
)


class Stretches(NamedTuple):
    """Runs of steps, each with one key and one chord. Neighbours may be alike."""

    firsts: Ints
    keys: Ints  # indexes into (12, modes), flattened
    chords: Ints  # into (12, qualities)
    inversions: Ints


def softmax(logits: NDArray) -> Floats:
    """(steps, choices): the probabilities of one choice among all the axes after the first."""
    logits = logits.reshape(len(logits), -1)
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def decode(keys: Floats, chords: Floats, outputs: dict[str, NDArray], breaks: Ints) -> Stretches:
    """Cut where the chord may change, and give each stretch what is likeliest over all of it.

    Args:
        keys: Their probabilities at each step.
        chords: Likewise.
        outputs: The model's, for one piece.
        breaks: Steps at which a stretch must start.
    """
    changes = np.flatnonzero(logistic(outputs["chord_changes"][:, 0]) >= LEAST_CHANGE)
    firsts = np.union1d(changes, [0, *breaks])
    best = np.add.reduceat(chords, firsts).argmax(axis=1)
    roots, qualities = np.divmod(best, len(QUALITIES))
    steps = np.arange(len(chords))
    inversions = softmax(outputs["inversions"][steps, roots[firsts.searchsorted(steps, "right") - 1]])
    inversions = np.add.reduceat(inversions, firsts) * _INVERSIONS[qualities]
    return Stretches(firsts, _follow_keys(np.add.reduceat(keys, firsts)), best, inversions.argmax(axis=1))


def _follow_keys(votes: Floats) -> Ints:
    """Follows the tonic triad, and then gives each run one mode, so that minor and dorian are no rivals."""
    by_triad = votes @ (_TRIADS[:, None] == np.arange(24))
    choices = np.unique(by_triad.argmax(axis=1))  # only those that lead somewhere are worth following
    triads = choices[
        cheapest_path(-by_triad[:, choices].astype(float), KEY_CHANGE_COST * (1 - np.eye(len(choices))))
    ]
    firsts = np.flatnonzero(np.diff(triads, prepend=-1))
    keys = np.where(triads[firsts, None] == _TRIADS, np.add.reduceat(votes, firsts), -1).argmax(axis=1)
    return np.repeat(keys, np.diff(firsts, append=len(triads)))


def peaks(times: Floats, chances: Floats, reach: float, least: float) -> tuple[Ints, Floats]:
    """The steps at which something happens, and its probability within `reach` of each, from `least` up."""
    left, found = chances.copy(), {}
    starts, stops = times.searchsorted(times - reach), times.searchsorted(times + reach, "right")
    for step in np.argsort(-chances, kind="stable")[: np.count_nonzero(chances > least / 3)].tolist():
        around = left[starts[step] : stops[step]]
        if left[step] and (total := around.sum()) >= least:
            found[step], around[:] = min(total, 1), 0
    steps = sorted(found)
    return np.array(steps, int), np.array([found[step] for step in steps])
