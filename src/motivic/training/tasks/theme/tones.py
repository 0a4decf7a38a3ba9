"""Chords and scales as sets of pitch classes, in twelve bits, and moves along them."""

import numpy as np
from numpy.typing import ArrayLike

from motivic.arrays import Floats, Ints

MAJOR, MINOR = (0, 2, 4, 5, 7, 9, 11), (0, 2, 3, 5, 7, 8, 11)
_CHORDS = ((0, 4, 7), (0, 3, 7), (0, 4, 7, 10), (0, 3, 6, 9), (0, 3, 6))
# How much each pitch class above the tonic speaks for a major and for a minor key (Temperley 2001).
_KEYS = ((5, 2, 3.5, 2, 4.5, 4, 2, 4.5, 2, 3.5, 1.5, 4), (5, 2, 3.5, 4.5, 2, 4, 2, 4.5, 3.5, 2, 1.5, 4))

HAS = (np.arange(4096)[:, None] >> np.arange(12)) & 1  # (sets, 12)
_MEMBERS, _RANKS = np.argsort(-HAS, axis=1, kind="stable"), HAS.cumsum(axis=1) - 1


def _transposed(shapes: tuple[tuple[int, ...], ...]) -> Ints:
    return np.array(
        [sum(1 << (root + each) % 12 for each in shape) for shape in shapes for root in range(12)]
    )


CHORDS = _transposed(_CHORDS)
SCALES = _transposed((MAJOR, MINOR))  # of the keys: C major to B major, then the minor ones


def move(pitches: Ints, tones: Ints, steps: ArrayLike) -> Ints:
    """Pitches, moved by steps along sets of tones. A pitch outside its set starts from the tone below."""
    sizes = _RANKS[tones, 11] + 1
    octaves, ranks = np.divmod(_RANKS[tones, pitches % 12] + steps, sizes)
    return (pitches // 12 + octaves) * 12 + _MEMBERS[tones, ranks]


def likeliest_chords(classes: Floats) -> Ints:
    """A set for each row of twelve weights."""
    return CHORDS[(classes @ (HAS[CHORDS].T / HAS[CHORDS].sum(axis=1) ** 0.6)).argmax(axis=1)]


def likeliest_keys(classes: Floats) -> Ints:
    """An index of `SCALES` for each row of twelve weights."""
    return (classes @ np.array([np.roll(key, tonic) for key in _KEYS for tonic in range(12)]).T).argmax(
        axis=1
    )
