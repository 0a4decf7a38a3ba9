"""What marks a downbeat, eighth note by eighth note: the input of the downbeat network.

Nothing here depends on key, tempo or the division into tracks.
"""

import numpy as np
from numpy.typing import NDArray

from motivic.music.notes import DURATION, ONSET, PITCH, VELOCITY, Notes

Rows = NDArray[np.float32]  # one row per feature, one column per step of time

_CHORD_SPANS = (1, 2, 3, 4, 6, 8)  # in eighths
_LAGS = 24
_ATTACK_ROWS, _DRUM_ROWS = 18, 5
FEATURE_COUNT = 2 * (_ATTACK_ROWS + _DRUM_ROWS) + 24 + 3 * len(_CHORD_SPANS)
PERIODICITY_COUNT = 6 * _LAGS

# General MIDI percussion by role: bass drum, snare, timekeeping cymbals, crashes, and all the rest.
_DRUM_ROLES = np.full(128, 4)
for _role, _keys in enumerate(([35, 36], [37, 38, 39, 40], [42, 44, 46, 51, 53, 59], [49, 52, 55, 57])):
    _DRUM_ROLES[_keys] = _role

_SCALES = np.array([np.roll([1.3, 0, 1, 0, 1.2, 0.9, 0, 1.2, 0, 1.1, 0, 0.8], key) for key in range(12)])


def nearest_sixteenth(quarters: NDArray[np.float64]) -> NDArray[np.int64]:
    # Less than a half, so that rounding errors never decide where a thirty-second note goes.
    return np.floor(4 * quarters + 0.45).astype(np.int64)


def describe(pitched: Notes, drums: Notes, eighths: int) -> tuple[Rows, Rows]:
    """The features of each of the first `eighths` eighth notes, and how strongly they recur at each lag."""
    attacks, harmony, bass = (
        _pitched_rows(pitched, eighths)
        if len(pitched)
        else (_zeros(_ATTACK_ROWS, 2 * eighths), _zeros(12, eighths), _zeros(12, eighths))
    )
    hits = _drum_rows(drums, eighths)
    changes = _chord_changes(harmony)
    features = np.concatenate(
        [attacks[:, ::2], attacks[:, 1::2], hits[:, ::2], hits[:, 1::2], harmony, bass, changes]
    )
    recurring = (*attacks[:4, ::2], hits[0, ::2] - hits[1, ::2], changes[3])
    return features, np.concatenate([_autocorrelation(row) for row in recurring])


def _zeros(rows: int, columns: int) -> Rows:
    return np.zeros((rows, columns), dtype=np.float32)


def _pitched_rows(notes: Notes, eighths: int) -> tuple[Rows, Rows, Rows]:
    """What is struck on each sixteenth; and the scale degrees that sound, and that the bass strikes."""
    onset, velocity = notes[:, ONSET], notes[:, VELOCITY]
    pitch = np.rint(notes[:, PITCH] - notes[0, PITCH]).astype(np.int64)
    start = nearest_sixteenth(onset)
    length = np.clip(nearest_sixteenth(notes[:, DURATION]), 1, 31)
    end = np.minimum(start + length, 2 * eighths)
    key = np.argmax(_SCALES @ np.bincount(pitch % 12, length, 12))
    degree = (pitch - key) % 12

    first = np.flatnonzero(np.diff(start, prepend=-1))
    at, count = start[first], np.diff(first, append=len(start))
    low, low_length = np.divmod(np.minimum.reduceat(32 * pitch + length, first), 32)
    top, top_length = np.divmod(np.maximum.reduceat(32 * pitch + length, first), 32)
    loudest = np.maximum.reduceat(velocity, first)
    depth = np.exp((_lowest_nearby(low, at, 2 * eighths) - low) / 3)
    leap = np.diff(top, prepend=top[0])
    centre = pitch.mean()

    attacks = _zeros(_ATTACK_ROWS, 2 * eighths)
    attacks[:-2, at] = [
        np.log1p(np.add.reduceat(length, first)) / 2,
        depth,
        np.clip(leap / 5, -2, 2),
        np.log(np.minimum(np.diff(at, append=at[-1] + top_length[-1]), 32)) / 2 + 0.5,
        np.ones(len(at)),
        np.log(count),
        np.log(low_length) / 2,
        np.log(top_length) / 2,
        np.log(np.maximum.reduceat(length, first)) / 2,
        (low - centre) / 12,
        (top - centre) / 12,
        np.minimum(np.abs(leap), 7) / 4,
        leap == 0,
        np.diff(low, prepend=low[0]) % 12 == 0,
        (loudest - loudest.mean()) / (loudest.std() + 8),
        np.abs(onset[first] - at / 4) > 0.07,  # triplets, mostly
    ]
    released = np.bincount(end, minlength=2 * eighths + 1)[:-1]
    attacks[-2] = np.log1p(released)
    attacks[-1] = np.log1p(np.cumsum(np.bincount(start, minlength=2 * eighths) - released))

    row, size = degree * (eighths + 1), 12 * (eighths + 1)
    steps = np.bincount(row + start // 2, minlength=size) - np.bincount(row + (end + 1) // 2, minlength=size)
    harmony = np.sqrt(np.cumsum(steps).reshape(12, -1)[:, :-1].astype(np.float32))
    bass = np.bincount((low - key) % 12 * eighths + at // 2, depth, 12 * eighths).reshape(12, -1)
    return attacks, harmony, bass.astype(np.float32)


def _lowest_nearby(low: NDArray[np.int64], at: NDArray[np.int64], sixteenths: int) -> NDArray[np.int64]:
    """The lowest pitch struck within two quarters of each attack."""
    lowest = np.full(sixteenths + 15, low.max())
    lowest[at + 7] = low
    for reach in (1, 2, 4, 8):
        lowest = np.minimum(lowest[:-reach], lowest[reach:])
    return lowest[at]


def _drum_rows(drums: Notes, eighths: int) -> Rows:
    hits = _zeros(_DRUM_ROWS, 2 * eighths)
    if len(drums):
        roles = _DRUM_ROLES[np.clip(drums[:, PITCH], 0, 127).astype(np.int64)]
        force = drums[:, VELOCITY] / max(drums[:, VELOCITY].mean(), 1)
        np.maximum.at(hits, (roles, nearest_sixteenth(drums[:, ONSET])), force.astype(np.float32))
    return hits


def _chord_changes(harmony: Rows) -> Rows:
    """For each span: how far the harmony after an eighth differs from that before, and how mixed each is."""
    eighths, margin = harmony.shape[1], max(_CHORD_SPANS)
    padded = _zeros(12, eighths + 2 * margin)
    padded[:, margin:-margin] = harmony
    rows = []
    sums = padded
    for span in range(1, margin + 1):
        if span > 1:
            sums = sums[:, :-1] + padded[:, span - 1 :]
        if span in _CHORD_SPANS:
            size = np.sqrt(np.einsum("ij,ij->j", sums, sums)) + 1e-3
            mixed = sums.sum(axis=0) / size - 1.5
            before, after = slice(margin - span, margin - span + eighths), slice(margin, margin + eighths)
            shared = np.einsum("ij,ij->j", sums[:, before], sums[:, after]) / (size[before] * size[after])
            rows += [2 - 3 * shared, mixed[before], mixed[after]]
    return np.array(rows, dtype=np.float32)


def _autocorrelation(row: Rows) -> Rows:
    centred = row - row.mean()
    products = np.correlate(np.concatenate([centred, np.zeros(_LAGS, np.float32)]), centred)
    return products[1:] / (products[0] + 1)
