"""Describes a performance attack by attack: the input of the beat network. Times here are seconds."""

import numpy as np
from numpy.typing import NDArray

from motivic.arrays import Floats
from motivic.music.notes import Notes
from motivic.music.tonality import find_scale

CHORD_SECONDS = 0.033  # a note this soon after the one before belongs to the same attack
_SPANS = (0.25, 0.5, 1.0, 2.0, 4.0)  # seconds of harmony to compare on either side
_FIGURE_LENGTHS = np.array([2, 3, 4, 6, 8, 12, 16])  # in attacks
_NEIGHBOURS, _BLOCK = 48, 8  # attacks that each is compared with, and that share one tempogram
# Lags, beats and bars share their classes of length: the seconds in the first, and from each to the next.
LENGTHS, SHORTEST_CLASS, CLASS_RATIO = 36, 0.18, 1.125


def describe_attacks(notes: Notes, pedal: Floats) -> tuple[Floats, NDArray[np.float32]]:
    """The time of each attack, and a row of features for it. `notes` are in order of onset."""
    onset, duration, pitch, velocity = notes.T
    starts_attack = np.diff(onset, prepend=-np.inf) > CHORD_SECONDS
    first, owner = np.flatnonzero(starts_attack), np.cumsum(starts_attack) - 1
    size = np.bincount(owner)
    times = np.bincount(owner, onset) / size
    by_pitch = np.lexsort((pitch, owner))
    low, top = by_pitch[first], by_pitch[first + size - 1]
    duration = np.clip(duration, 0.03, 6)

    gaps = np.log(np.clip(np.diff(times, prepend=times[0] - 2, append=times[-1] + 2), 0.03, 6))
    before, after = gaps[:-1], gaps[1:]
    longest, loudest = np.log(np.maximum.reduceat(duration, first)), np.maximum.reduceat(velocity, first) / 10
    lengths = [np.log(duration[low]), np.log(duration[top]), longest]
    bass, tune = pitch[low], pitch[top]
    falls, leaps = np.diff(bass, prepend=bass[0]), np.diff(tune, prepend=tune[0])
    rows = [before + 1.5, after + 1.5, 2 * (after - before), 2 * _relative(before), 2 * _relative(after)]
    rows += [np.exp(-((4 * (after - before - np.log(ratio))) ** 2)) for ratio in (1 / 3, 0.5, 1, 2, 3)]
    rows += [*(length - after for length in lengths), *map(_relative, lengths), np.log(size), size == 1]
    rows += map(_relative, (loudest, velocity[low] / 10, velocity[top] / 10, bass / 8, tune / 8))
    rows += [np.diff(loudest, prepend=loudest[0]), 15 * (onset[first + size - 1] - onset[first])]
    rows += [(bass - _nearby(bass, 64)) / 12, (tune - bass) / 12, (tune - bass) % 12 == 0]
    for steps in (falls, leaps):
        rows += [np.tanh(steps / 2), np.tanh(steps / 10), np.abs(steps) <= 2, steps == 0, steps % 12 == 0]
    for values in (-bass / 5, tune / 5, 1.5 * longest):
        rows += _prominence(values)

    classes = np.rint(pitch - pitch[0]).astype(np.int64) % 12
    chroma = np.bincount(12 * owner + classes, np.sqrt(duration), 12 * len(times)).reshape(-1, 12)
    rows += _harmony(times, chroma.astype(float)) + _pedalling(times, pedal)

    # How alike each attack and each of the next ones are, in their steps, size and length.
    traits = [np.tanh(falls / 3), np.tanh(leaps / 3), np.log(size), after, _relative(bass / 12)]
    unlike = sum(np.abs(_following(trait) - trait[:, None].astype(np.float32)) for trait in traits)
    alike = np.nan_to_num(np.exp(-unlike))
    for length in _FIGURE_LENGTHS:
        rows += [2 * alike[:, length - 1], 2 * np.roll(alike[:, length - 1], length)]
    accent = _relative(longest + np.log(size) + loudest / 2 - bass / 8)
    features = np.hstack([np.array(rows, dtype=np.float32).T, _tempogram(times, accent, alike)])
    return times, np.clip(features, -4, 4)


def length_class(seconds: Floats) -> Floats:
    return np.log(seconds / SHORTEST_CLASS) / np.log(CLASS_RATIO)


def running_sums(rows: Floats) -> Floats:
    """The sum of no rows, of the first, of the first two, and so on."""
    return np.cumsum(np.concatenate([0 * rows[:1], rows]), axis=0)


def _nearby(values: Floats, reach: int = 8) -> Floats:
    """The mean of the rows within `reach` of each."""
    sums, at = running_sums(values), np.arange(len(values))
    start, end = np.maximum(at - reach, 0), np.minimum(at + reach + 1, len(values))
    return ((sums[end] - sums[start]).T / (end - start)).T


def _relative(values: Floats) -> Floats:
    return values - _nearby(values)


def _following(values: Floats) -> NDArray[np.float32]:
    padded = np.append(values, np.full(_NEIGHBOURS, np.nan)).astype(np.float32)
    return np.lib.stride_tricks.sliding_window_view(padded[1:], _NEIGHBOURS)


def _prominence(values: Floats) -> list[Floats]:
    """How far each value tops the 2, 4, 8 and 16 before it, and those after it."""
    count, rows = len(values), []
    highest = np.concatenate([np.full(16, -99.0), values, np.full(16, -99.0)])
    for reach in (2, 4, 8, 16):
        highest = np.maximum(highest[: -reach // 2], highest[reach // 2 :])
        rows += [np.tanh(values - highest[start : start + count]) for start in (16 - reach, 17)]
    return rows


def _harmony(times: Floats, chroma: Floats) -> list[Floats]:
    """The degrees struck in the local key, and how the notes before each attack differ from those after."""
    sums, key = running_sums(chroma), find_scale(_nearby(chroma, 32))
    rows = list(np.take_along_axis(chroma > 0, (key[:, None] + np.arange(12)) % 12, axis=1).T)
    for span in _SPANS:
        past = sums[:-1] - sums[np.searchsorted(times, times - span)]
        future = sums[np.searchsorted(times, times + 0.9 * span)] - sums[:-1]
        past, future = (each / (np.linalg.norm(each, axis=1)[:, None] + 1e-3) for each in (past, future))
        change = 2 - 3 * np.einsum("ij,ij->i", past, future)
        rows += [change, 2 * _relative(change), _relative(2 * (past + future).sum(axis=1))]
    return rows


def _pedalling(times: Floats, pedal: Floats) -> list[Floats]:
    """Pianists lift the pedal on a new harmony and press it just after, so each change marks an attack."""
    rows = [(np.searchsorted(pedal[:, 0], times) > np.searchsorted(pedal[:, 1], times)).astype(float)]
    for moves, delay in ((pedal[:, 0], 0.15), (pedal[:, 1], 0.0)):
        ahead = np.concatenate([[-np.inf], moves - delay, [np.inf]])
        following = np.searchsorted(ahead, times)
        rows += [np.exp((ahead[following - 1] - times) / 0.15), np.exp((times - ahead[following]) / 0.15)]
    return rows


def _tempogram(times: Floats, accent: Floats, alike: NDArray[np.float32]) -> NDArray[np.float32]:
    """Around each attack, how strongly attacks, accents and figures recur after each lag."""
    lags = np.nan_to_num(_following(times) - times[:, None], nan=99)
    bins = np.clip(length_class(np.maximum(lags, 0.01)) + 1.5, 0, LENGTHS + 1)
    blocks = np.arange(len(times)) // _BLOCK
    cells = (bins.astype(np.int64) + (LENGTHS + 2) * blocks[:, None]).ravel()
    scaled = 2 * accent / (_nearby(accent**2, 24) + 0.1)
    accents = np.nan_to_num(_following(accent) * scaled[:, None]).ravel()
    figures = 8 * (alike - alike.mean(axis=1, keepdims=True)).ravel()
    sums = (np.bincount(cells, each, (LENGTHS + 2) * (blocks[-1] + 1)) for each in (None, accents, figures))
    tables = (each.astype(float).reshape(-1, LENGTHS + 2) for each in sums)
    count, accents, figures = (_nearby(table, 3)[:, 1:-1] for table in tables)
    density = count / CLASS_RATIO ** np.arange(LENGTHS)
    density = np.sqrt(density / (density.mean(axis=1, keepdims=True) + 0.01)) - 1
    return np.hstack([density, accents / (count + 3), figures / (count + 3)], dtype=np.float32)[blocks]
