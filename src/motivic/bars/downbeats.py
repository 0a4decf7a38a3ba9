"""How likely each eighth note is to start a bar, and in which metre.

A small dilated convolutional network reads rhythm, bass, harmony, drums and repetition.
Nothing here depends on key, tempo or the division into tracks.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from motivic.arrays import Floats, Ints
from motivic.bars.ensemble import Ensemble, silence_cuts
from motivic.bars.grid import Metre
from motivic.models.runner import load_network
from motivic.music.notes import DURATION, ONSET, PITCH, VELOCITY, Notes
from motivic.music.tonality import find_scale

Rows = NDArray[np.float32]  # one row per feature, one column per step of time

METRES = tuple(map(Metre.parse, ("4/4", "3/4", "2/4", "6/8", "3/8", "9/8", "12/8", "6/4", "5/4", "7/8")))
_CHORD_SPANS = (1, 2, 3, 4, 6, 8)
_REPEAT_LAGS = (4, 6, 8, 12, 16, 32)
_LONGEST_PERIOD = 24
_LONG_REST = 72  # in quarters
_ATTACK_ROWS, _DRUM_ROWS = 18, 5

# General MIDI percussion by role: bass drum, snare, timekeeping cymbals, crashes, and all the rest.
_DRUM_ROLES = np.full(128, 4)
for _role, _keys in enumerate(([35, 36], [37, 38, 39, 40], [42, 44, 46, 51, 53, 59], [49, 52, 55, 57])):
    _DRUM_ROLES[_keys] = _role


class DownbeatOdds(NamedTuple):
    """What the network makes of a piece."""

    start: float  # the time of the first eighth, in quarter notes
    downbeats: Floats  # log odds that each eighth starts a bar; NaN deep in a long rest
    metres: Floats  # the probability of each of METRES

    def evidence(self, metre: Metre) -> Floats:
        """The log odds of a downbeat on each eighth, against those of an eighth picked blindly."""
        blind = np.log(max(2 * metre.quarters - 1, 1))
        return np.clip(np.where(np.isnan(self.downbeats), 0, self.downbeats + blind), -4, 4)


def estimate_downbeats(music: Ensemble, phase: float) -> DownbeatOdds:
    """Run the network over notes that have an eighth note at `phase`."""
    onsets = np.sort(music.onsets)
    cuts = silence_cuts(onsets, _LONG_REST)
    shifts = np.outer(cuts[np.searchsorted(onsets, music.onsets)], (1, 0, 0, 0))
    pitched, drums = music.pitched - shifts[: len(music.pitched)], music.drums - shifts[len(music.pitched) :]
    start, features, periodicity = describe_eighths(pitched, drums, phase)
    found = load_network("downbeats")(features=features, periodicity=periodicity[None])
    eighths = np.arange(len(features))
    eighths += 2 * cuts[np.searchsorted(onsets - cuts, start + eighths / 2 + 1) - 1].astype(np.int64)
    downbeats = np.full(eighths[-1] + 1, np.nan)
    downbeats[eighths] = found["downbeat_odds"]
    return DownbeatOdds(start, downbeats, found["metres"].astype(float))


def describe_eighths(pitched: Notes, drums: Notes, phase: float) -> tuple[float, Rows, Rows]:
    """The time of the first eighth with a note, each eighth's features, and how they recur at each lag."""
    onsets = np.concatenate([pitched[:1, ONSET], pitched[-1:, ONSET], drums[:1, ONSET], drums[-1:, ONSET]])
    ends = nearest_sixteenth(onsets - phase) // 2
    start, eighths = phase + ends.min() / 2, int(np.ptp(ends)) + 2
    pitched, drums = pitched - (start, 0, 0, 0), drums - (start, 0, 0, 0)
    attacks, harmony, bass = _pitched_rows(pitched, eighths)
    hits, changes = _drum_rows(drums, eighths), _chord_changes(harmony)
    struck = [rows[:, half::2] for rows in (attacks, hits) for half in (0, 1)]
    features = np.concatenate([*struck, harmony, bass, changes, _repetition_rows(pitched, drums, eighths)])
    recurring = (*attacks[:4, ::2], hits[0, ::2] - hits[1, ::2], changes[3])
    return start, features.T, np.concatenate([_autocorrelation(row) for row in recurring])


def nearest_sixteenth(quarters: Floats) -> Ints:
    # Less than a half, so that rounding errors never decide where a thirty-second note goes.
    return np.floor(4 * quarters + 0.45).astype(np.int64)


def _repetition_rows(pitched: Notes, drums: Notes, eighths: int) -> Rows:
    """Where loops start and stop: each eighth's notes that do not sound a few beats or bars away."""
    rows, margin = _zeros(4 * len(_REPEAT_LAGS) + 4, eighths), 2 * max(_REPEAT_LAGS)
    for notes, group in zip((pitched, drums), np.split(rows, 2), strict=True):
        if not len(notes):
            continue
        step = nearest_sixteenth(notes[:, ONSET])
        line = np.rint(notes[:, PITCH] - notes[:, PITCH].min()).astype(np.int64)
        # All pitches end to end on one line of time.
        places = line * (2 * eighths + margin) + step + margin
        roll = np.zeros(places.max() + margin + 1, dtype=bool)
        roll[places] = True
        later, earlier = (~roll[places + way * np.array(_REPEAT_LAGS)[:, None]] for way in (2, -2))
        counts = np.bincount(step // 2, minlength=eighths) + 0.5
        for row, flags in zip(group, [*later, *earlier, later.all(axis=0), earlier.all(axis=0)], strict=True):
            row[:] = np.bincount(step // 2, flags, eighths) / counts
    return rows


def _zeros(rows: int, columns: int) -> Rows:
    return np.zeros((rows, columns), dtype=np.float32)


def _pitched_rows(notes: Notes, eighths: int) -> tuple[Rows, Rows, Rows]:
    """What is struck on each sixteenth; and the scale degrees that sound, and that the bass strikes."""
    if not len(notes):
        return _zeros(_ATTACK_ROWS, 2 * eighths), _zeros(12, eighths), _zeros(12, eighths)
    onset, velocity = notes[:, ONSET], notes[:, VELOCITY]
    pitch = np.rint(notes[:, PITCH] - notes[0, PITCH]).astype(np.int64)
    start = nearest_sixteenth(onset)
    length = np.clip(nearest_sixteenth(notes[:, DURATION]), 1, 31)
    end = np.minimum(start + length, 2 * eighths)
    key = find_scale(np.bincount(pitch % 12, length, 12).astype(float))
    degree = (pitch - key) % 12

    first = np.flatnonzero(np.diff(start, prepend=-1))
    at, count = start[first], np.diff(first, append=len(start))
    low, low_length = np.divmod(np.minimum.reduceat(32 * pitch + length, first), 32)
    top, top_length = np.divmod(np.maximum.reduceat(32 * pitch + length, first), 32)
    loudest = np.maximum.reduceat(velocity, first)
    lows = np.full(2 * eighths + 15, low.max())  # each is compared with those within two quarters
    lows[at + 7] = low
    depth = np.exp((lows[at + np.arange(16)[:, None]].min(axis=0) - low) / 3)
    leap, centre = np.diff(top, prepend=top[0]), pitch.mean()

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
    rows, sums = [], padded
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
    products = np.correlate(np.concatenate([centred, np.zeros(_LONGEST_PERIOD, np.float32)]), centred)
    return products[1:] / (products[0] + 1)
