"""Lays passages of any length out on a grid of one size. It needs only numpy.

Time is a share of the passage, and only a short one keeps its note values. Pitch is kept as pitch classes,
which the network reads alike in every key, and as distances within the top line. Velocity is not read.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

STEPS, TICKS_PER_STEP = 32, 3
TICKS = STEPS * TICKS_PER_STEP
CLASS_CHANNELS, LINE_CHANNELS = 5, 15
SOUNDING, BASS = 0, 3  # two of the class channels
# The line fades out from this many notes to twice as many. In a longer passage, it takes fewer.
_FIGURE_NOTES, _FIGURE_QUARTERS = 20, 6
_BASS_REACH = 6  # in ticks: a lowest note is a true bass unless a much lower one is this near
_NO_PITCH = 1000


@dataclass(frozen=True)
class Passages:
    """The notes of many passages in one array, in any order."""

    notes: NDArray[np.float64]  # rows that start with (onset, duration, pitch), from their passage's start
    owners: NDArray[np.int64]  # the passage of each note
    lengths: NDArray[np.float64]  # of each passage

    @classmethod
    def of_arrays(cls, passages: Sequence[ArrayLike], lengths: ArrayLike | None = None) -> Self:
        """A user's passages, checked. Each runs from 0 to its length, or else is trimmed to its notes."""
        arrays = [as_notes(each, f"passages[{number}]") for number, each in enumerate(passages)]
        notes = np.concatenate([np.empty((0, 4)), *arrays])
        owners = np.repeat(np.arange(len(arrays)), [len(each) for each in arrays])
        is_note = notes.any(axis=1)
        notes, owners = notes[is_note], owners[is_note]
        check_notes(notes)
        if lengths is None:
            return cls(notes, owners, np.ones(len(arrays))).trimmed()
        given = np.asarray(lengths, dtype=np.float64)
        if given.shape not in ((), (len(arrays),)) or not (np.isfinite(given) & (given > 0)).all():
            raise ValueError("lengths must be one positive length, or one for each passage")
        given = np.full(len(arrays), given)
        if (outside := abs(notes[:, 0]) > given[owners]).any():
            raise ValueError(
                f"the note {notes[outside.argmax()].tolist()} starts outside its passage:"
                " with lengths, count onsets from the passage's start"
            )
        return cls(notes, owners, given)

    @classmethod
    def of_spans(cls, notes: NDArray[np.float64], starts: NDArray, ends: NDArray) -> Self:
        """The notes that start in each span. `notes` is in order of onset."""
        # A note that rounding has put a hair before an edge belongs after it.
        first, last = (notes[:, 0].searchsorted(edges - 1e-6) for edges in (starts, ends))
        owners, places = spread(last - first)
        taken = notes[first[owners] + places]
        taken[:, 0] -= starts[owners]
        return cls(taken, owners, ends - starts)

    def cut_off(self) -> Self:
        """No note lasts beyond its passage."""
        notes = self.notes.copy()
        notes[:, 1] = np.minimum(notes[:, 1], self.lengths[self.owners] - notes[:, 0])
        return type(self)(notes, self.owners, self.lengths)

    def trimmed(self, which: NDArray[np.bool_] | bool = True) -> Self:
        """Passages last from their first onset to their last release."""
        starts, ends = np.full(len(self.lengths), np.inf), np.full(len(self.lengths), -np.inf)
        np.minimum.at(starts, self.owners, self.notes[:, 0])
        np.maximum.at(ends, self.owners, self.notes[:, 0] + self.notes[:, 1])
        notes = self.notes.copy()
        notes[:, 0] -= np.where(which, starts, 0)[self.owners]
        return type(self)(notes, self.owners, np.where(which & (ends > starts), ends - starts, self.lengths))


def as_notes(notes: ArrayLike, name: str) -> NDArray[np.float64]:
    """An array of shape (notes, 4). `name` is what an error calls it."""
    rule = "give rows of (onset, duration, pitch, velocity)"
    try:
        array = np.asarray(notes, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} is not an array of numbers: {rule}") from error
    if array.size and (array.ndim != 2 or array.shape[1] != 4):
        raise ValueError(f"{name} has shape {array.shape}: {rule}")
    return array.reshape(-1, 4)


def check_notes(notes: NDArray[np.float64]) -> None:
    for rule, holds in {
        "every value must be finite": np.isfinite(notes).all(axis=1),
        "a duration is 0 or more": notes[:, 1] >= 0,
        "a pitch is a MIDI number from 0 to 127": (notes[:, 2] >= 0) & (notes[:, 2] <= 127),
    }.items():
        if not holds.all():
            raise ValueError(f"the note {notes[holds.argmin()].tolist()} is wrong, as {rule}")


def spread(counts: NDArray[np.integer]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """For groups of these sizes, each member's group and its place in it."""
    groups = np.repeat(np.arange(len(counts)), counts)
    return groups, np.arange(len(groups)) - (np.cumsum(counts) - counts)[groups]


def lay_out(passages: Passages) -> dict[str, NDArray[np.float32]]:
    """The network's inputs.

    Returns:
        `classes`, (passages, STEPS, CLASS_CHANNELS, 12): how much each pitch class sounds, is struck, is on
        top and is in the bass, and then the top line with every note given an equal time.
        `line`, (passages, STEPS, LINE_CHANNELS): the top line's height, onsets and rests in time; then, note
        by note, its height, interval, relative length, note value and place, and its number of notes; then
        its first 16 notes; and last, how much all this counts.
    """
    count, owners = len(passages.lengths), passages.owners
    onsets, durations = passages.notes[:, :2].T * (TICKS / passages.lengths[owners])
    pitches = np.rint(passages.notes[:, 2]).astype(np.int64)
    # Written music often falls exactly between two ticks, where rounding errors would decide.
    first = np.floor(onsets + 0.4871).clip(0, TICKS - 1).astype(np.int64)
    last = np.floor(onsets + durations + 0.4871).clip(first + 1, TICKS).astype(np.int64)
    struck_at = owners * TICKS + first
    held, ticks = spread(last - first)
    held_at, held_pitches = struck_at[held] + ticks, pitches[held]

    top, bass = np.full((count, TICKS), -_NO_PITCH), np.full((count, TICKS), _NO_PITCH)
    np.maximum.at(top.ravel(), held_at, held_pitches)
    np.minimum.at(bass.ravel(), held_at, held_pitches)
    is_struck = np.zeros((count, TICKS), bool)
    is_struck.flat[struck_at[pitches == top.ravel()[struck_at]]] = True
    sounds = top >= 0
    has_notes = sounds.max(axis=1, keepdims=True)
    top, bass = _held_on(top, is_struck), _held_on(bass, sounds)
    around = np.pad(bass, ((0, 0), (_BASS_REACH, _BASS_REACH)), mode="edge")
    lowest = np.minimum.reduce([around[:, shift : shift + TICKS] for shift in range(2 * _BASS_REACH + 1)])
    counts, attacks = is_struck.sum(axis=1, keepdims=True).clip(1), np.argsort(~is_struck, 1, kind="stable")
    in_order, by_note = _note_by_note(top, attacks, counts, passages.lengths[:, None] / TICKS)

    classes = np.zeros((count, STEPS, CLASS_CHANNELS, 12), np.float32)
    steps = np.arange(count * TICKS) // TICKS_PER_STEP
    share = np.float32(1 / TICKS_PER_STEP)
    for channel, (at, pitch, weight) in enumerate(
        [
            (steps[held_at], held_pitches, share),
            (steps[struck_at], pitches, np.float32(0.5)),
            (steps, top, share),
            (steps, bass, share * np.exp((lowest - bass).astype(np.float32) / 6).ravel()),
            (np.arange(count * STEPS), in_order, np.float32(1)),
        ]
    ):
        np.add.at(classes.reshape(-1), (at * CLASS_CHANNELS + channel) * 12 + pitch.ravel() % 12, weight)
    in_time = [
        each.reshape(count, STEPS, TICKS_PER_STEP) @ np.full(TICKS_PER_STEP, share)
        for each in (_heights(top), is_struck, sounds)
    ]
    # The detail of the line tells short figures apart, but it is just what a variation changes.
    sizes = np.bincount(owners, minlength=count) * (passages.lengths / _FIGURE_QUARTERS).clip(1)
    weights = (2 - sizes / _FIGURE_NOTES).clip(0, 1)[:, None].repeat(STEPS, 1)
    traits = [*in_time, *by_note, *_opening(top, attacks, counts), weights]
    line = np.stack(traits, axis=-1, dtype=np.float32)
    return {"classes": classes.clip(max=1) * has_notes[..., None, None], "line": line * has_notes[..., None]}


def _held_on(pitches: NDArray[np.int64], counts: NDArray[np.bool_]) -> NDArray[np.int64]:
    """At each tick, the latest pitch that counts. The first also fills the time before it."""
    latest = np.maximum.accumulate(np.where(counts, np.arange(TICKS), counts.argmax(axis=1)[:, None]), axis=1)
    return np.take_along_axis(pitches, latest, axis=1)


def _heights(pitches: NDArray[np.int64]) -> NDArray[np.float64]:
    return pitches - pitches.mean(axis=1, keepdims=True)


def _note_by_note(
    top: NDArray[np.int64], ticks: NDArray, counts: NDArray, tick: NDArray
) -> tuple[NDArray, list[NDArray]]:
    """The top line with the steps shared equally among its notes: its pitches, and its traits."""
    numbers = (2 * np.arange(STEPS) + 1) * counts // (2 * STEPS)
    before, own, after = (
        np.take_along_axis(ticks, (numbers + shift).clip(0, counts - 1), axis=1) for shift in (-1, 0, 1)
    )
    pitches = np.take_along_axis(top, own, axis=1)
    # Rhythm is measured between the first and last onsets, since a last note's length says little.
    extent = (own[:, -1:] - own[:, :1]).clip(1)
    lengths = np.where(after > own, after - own, TICKS - own)
    return pitches, [
        _heights(pitches),
        pitches - np.take_along_axis(top, before, axis=1),
        np.log2(lengths * (counts - 1).clip(1) / extent),
        np.log2(lengths * tick),
        (own - own[:, :1]) / extent - numbers / (counts - 1).clip(1),
        np.broadcast_to(np.log2(counts), own.shape),
    ]


def _opening(top: NDArray[np.int64], ticks: NDArray, counts: NDArray) -> list[NDArray]:
    """The top line's first notes, two steps for each. They stay in place when a figure is cut or extended."""
    numbers = np.arange(STEPS // 2 + 1)
    onsets = np.where(numbers < counts, ticks[:, numbers], TICKS)
    pitches = np.take_along_axis(top, ticks[:, : STEPS // 2], axis=1)
    lengths = np.log2(np.diff(onsets).clip(1))
    moves = [np.diff(each, prepend=each[:, :1]) for each in (pitches, lengths)]
    traits = [np.ones_like(pitches), pitches - pitches[:, :1], lengths - lengths[:, :1], *moves]
    return [(each * (numbers[:-1] < counts)).repeat(2, axis=1) for each in traits]
