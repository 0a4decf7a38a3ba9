"""Plays barred music as a pianist might. The corpora of real performances are for non-commercial use only."""

from dataclasses import dataclass, replace

import numpy as np
from bar_examples import Example, beat_length, simplify
from numpy.random import Generator
from numpy.typing import NDArray

from motivic.bars.grid import Metre
from motivic.music.notes import Notes, as_notes, merge_notes

Floats = NDArray[np.float64]

_STEPS = 12  # to a quarter, for the tempo curve


@dataclass(frozen=True)
class Performance:
    notes: Notes  # in seconds, in order of onset
    beats: Floats  # each note's written place, in beats from a barline
    pedal: Floats  # rows of (down, up)
    beat_times: Floats
    beats_per_bar: int


def counted_beat(metre: Metre) -> float:
    """In quarters. 3/8 is counted in three, and 6/4 in two."""
    return {Metre(3, 8): 0.5, Metre(6, 4): 3.0}.get(metre, beat_length(metre))


def arrange(example: Example, random: Generator) -> Example:
    """The example in a keyboard texture, where the bar is less plain than in a quartet or a song."""
    notes, chance = example.pitched, random.random()
    is_melody = len(np.unique(notes[:, 0])) == len(notes)
    if is_melody and chance < 0.7:  # a canon at the lower octave, fifth or twelfth
        delay = random.integers(1, 4) * example.metre.quarters
        answer = simplify(example, random).pitched if chance < 0.45 else notes
        answer = answer + np.array([delay, 0, -random.choice([7, 12, 19]), 0])
        notes = merge_notes([notes, answer[answer[:, 0] < notes[-1, 0]]])
    elif not is_melody and chance < 0.4:
        notes = _figurated(notes, counted_beat(example.metre), example.metre.quarters, random)
    elif not is_melody and chance < 0.65:  # fewer voices
        is_inner = np.diff(notes[:, 0], append=np.inf) < 0.02
        notes = notes[random.random(len(notes)) > is_inner * random.uniform(0.2, 0.8)]
    if random.random() < 0.4:  # suspensions: a repeated note is tied over instead
        notes = notes[np.lexsort((notes[:, 0], notes[:, 2]))]
        is_tied = (np.diff(notes[:, 2]) == 0) & (np.abs(np.diff(notes[:, 0]) - notes[:-1, 1]) < 0.02)
        is_tied &= random.random(len(is_tied)) < random.uniform(0.2, 0.7)
        notes[:-1, 1] += is_tied * notes[1:, 1]
        notes = as_notes(notes[np.append(True, ~is_tied)])
    return replace(example, pitched=notes)


def _figurated(notes: Notes, beat: float, bar: float, random: Generator) -> Notes:
    """The chords broken into an unbroken figure, with or without the outer voices."""
    division = random.choice(
        [3, 6, 6, 6] if beat in (1.5, 3) else [2] if beat < 1 else [2, 3, 3, 4, 4, 4, 4, 4, 6, 8]
    )
    times = (
        np.arange(np.ceil(notes[0, 0] / beat) * division, notes[-1, 0] / beat * division) * beat / division
    )
    ends = notes[:, 0] + np.maximum(notes[:, 1], beat) - 0.07
    sounding = (notes[:, 0] <= times[:, None] + 0.07) & (ends > times[:, None])
    step, note = np.nonzero(sounding)
    roll = np.zeros((len(times), 128), dtype=bool)
    roll[step, notes[note, 2].astype(int)] = True
    size = division * random.choice([1, 1, round(bar / beat), 2 if bar / beat % 2 == 0 else 1])
    rise = np.minimum(np.arange(size), size - np.arange(size)) / (size // 2)
    shape = [rise, 1 - rise, np.linspace(0, 1, size), random.random(size), random.random(size)][
        random.integers(5)
    ]
    heights = shape[np.rint(times / beat * division).astype(int) % size]
    ranks = np.rint(heights * (roll.sum(axis=1) - 1))
    pitches = np.argmax(np.cumsum(roll, axis=1) > ranks[:, None], axis=1).astype(float)
    pitches += (np.diff(pitches, prepend=0) == 0) * random.choice([-2, -1, 2, 12])  # neighbour notes
    figure = np.stack(np.broadcast_arrays(times, beat / division, pitches, notes[:, 3].mean()), axis=1)
    is_top, is_bass = np.diff(notes[:, 0], append=np.inf) > 0.02, np.diff(notes[:, 0], prepend=-np.inf) > 0.02
    is_kept = is_top & (notes[:, 2] > np.percentile(notes[:, 2], 60)) & (random.random() < 0.6)
    is_kept |= is_bass & (notes[:, 2] < np.percentile(notes[:, 2], 30)) & (random.random() < 0.5)
    return merge_notes([figure[roll.any(axis=1)], notes[is_kept]])


def perform(example: Example, random: Generator, is_plain: bool) -> Performance:
    """The example, whose bars must all be of one length, with rubato, touch, ornaments and pedal.

    A plain performance is that of an amateur or a band: at a usual tempo, and fairly steady.
    """
    bar, beat = example.metre.quarters, counted_beat(example.metre)
    notes = merge_notes([example.pitched, example.drums] if is_plain else [example.pitched]) - (
        example.barlines[0],
        0,
        0,
        0,
    )
    notes = notes[np.unique(np.rint(notes[:, 0] * 24) * 128 + notes[:, 2], return_index=True)[1]]
    place, written, pitch, stated = notes.T
    place = np.maximum(place, 0)
    freedom = random.random() * (0.4 if is_plain else 1)  # from a fugue to a nocturne
    attacks = len(np.unique(np.rint(place * 12))) * bar / (np.ptp(place) + 1)  # to a bar
    bar_seconds = np.clip((attacks / 5.0) ** 0.9 * random.lognormal(0, 0.5), 0.5, 10)
    bar_seconds = bar_seconds**0.8 * 2.1**0.2
    if is_plain:
        bar_seconds = 0.65 * bar / beat**0.6 * random.lognormal(0, 0.27)
    bar_seconds = max(bar_seconds, attacks / 14, 0.17 * bar / beat)
    if bar == 4 and bar_seconds < 1.2:  # alla breve
        beat = 2.0
    quarters = np.arange((place.max() // bar + 3) * bar * _STEPS + 1) / _STEPS
    clock = (
        np.append(0, np.cumsum(_pace(quarters[:-1], bar, beat, freedom, random))) * bar_seconds / bar / _STEPS
    )

    chord = np.unique(np.rint(place * 24), return_inverse=True)[1]
    first = np.flatnonzero(np.diff(chord, prepend=-1))
    is_top = pitch == np.maximum.reduceat(pitch, first)[chord]
    height = pitch - np.minimum.reduceat(pitch, first)[chord]
    onset = np.interp(place, quarters, clock)
    duration = np.interp(place + written, quarters, clock) - onset
    onset += random.normal(0, random.uniform(0.003, 0.014), len(first))[chord]
    onset += random.normal(0, random.uniform(0.003, 0.011), len(onset)) - is_top * random.uniform(0, 0.02)
    is_rolled = (random.random(len(first)) < 0.06 * freedom**2)[chord]
    onset += is_rolled * (height - 12) * random.uniform(0.001, 0.005)

    velocity = _touch(place, duration, pitch, is_top, bar, beat, random)
    velocity += random.random() * (stated - stated.mean())
    pedal = _pedal(place, pitch, bar, beat, freedom, random)
    pedal = np.interp(pedal, quarters, clock) + random.normal((0.14, 0.0), (0.09, 0.07), pedal.shape)
    pedal = np.sort(pedal.ravel()).reshape(-1, 2)
    # Fingers leave the keys early, above all where the pedal holds the notes.
    style = _wander(place, 4 * bar, random) + random.normal() + (pitch < 58) * random.normal(0, 0.7)
    duration *= np.clip(0.9 + 0.27 * style, 0.25, 1.3) * random.lognormal(
        0, random.uniform(0.1, 0.4), len(onset)
    )
    is_held = np.searchsorted(pedal[:, 0], onset + 0.25) > np.searchsorted(pedal[:, 1], onset + 0.25)
    is_left = (is_held | (style < -1.2)) & (random.random(len(onset)) < random.uniform(0, 1.3) - 0.4 * is_top)
    duration[is_left] = np.minimum(duration, random.lognormal(random.uniform(-2.5, -1.2), 0.45, len(onset)))[
        is_left
    ]

    rows = np.column_stack([onset, duration, pitch, velocity, place / beat])
    if is_plain and random.random() < 0.5:  # sequenced, though at another tempo than its file's
        starts, ends = np.interp([place, place + written], quarters, clock)
        rows[:, 0] = starts + random.normal(0, random.choice([0, 0.012]), len(rows))
        rows[:, 1], rows[:, 3], pedal = ends - starts, stated if random.random() < 0.5 else 80, pedal[:0]
    rows = _ornamented(rows[random.random(len(rows)) > 0.01], bar_seconds * beat / bar, random)
    rows = rows[np.argsort(rows[:, 0])]
    return Performance(rows[:, :4], rows[:, 4], pedal, clock[:: round(beat * _STEPS)], round(bar / beat))


def _wander(places: Floats, step: float, random: Generator) -> Floats:
    """Noise of about unit size that changes smoothly over `step`."""
    knots = np.arange(-random.random(), places.max() / step + 2) * step
    return np.interp(places, knots, random.normal(0, 1.2, len(knots)))


def _pace(quarters: Floats, bar: float, beat: float, freedom: float, random: Generator) -> Floats:
    """How much longer than usual each step takes."""
    amount = 0.02 + 0.13 * freedom**1.5
    pace = sum(
        amount * size * _wander(quarters, step, random)
        for size, step in ((1, 8 * bar), (0.7, 1.5 * bar), (0.8, beat))
    )
    pace += (0.02 + 0.6 * amount) * _wander(quarters, beat / 3, random)
    habit = random.normal(0, 0.35 * amount, round(bar / beat))  # each beat of the bar has its own
    pace += habit[(quarters % bar // beat).astype(int)]
    pace += amount * random.uniform(0, 1.5) * (np.abs((quarters + bar / 2) % bar - bar / 2) < beat / 4)
    for end in np.cumsum(random.choice([2, 4, 4, 8], int(quarters[-1] / bar / 2) + 1)) * bar:
        if end < quarters[-1]:
            slowing = np.clip(1 - (end - quarters) / (bar * random.uniform(0.3, 1.5)), 0, None) ** 2
            pace += random.exponential(2.2 * amount) * slowing * (quarters < end + 0.2)
            if random.random() < 0.04 * freedom:
                pace += random.normal(0, 0.25) * (quarters >= end)
            if random.random() < 0.06 * freedom:  # a fermata
                pace += random.uniform(0.4, 1.2) * (np.abs(quarters - end + beat) < beat / 2)
    return np.exp((pace - np.mean(pace)) * min(10 * freedom, 1))


def _touch(
    place: Floats,
    duration: Floats,
    pitch: Floats,
    is_top: NDArray[np.bool_],
    bar: float,
    beat: float,
    random: Generator,
) -> Floats:
    is_near = [np.abs((place + 0.06) % unit) < 0.12 for unit in (beat, bar)]
    cues = [
        (pitch - 64) / 12,
        is_top - 0.7 * (pitch < pitch.mean()),
        np.log(np.clip(duration, 0.08, 1.5)),
        *is_near,
    ]
    velocity = 64 + random.uniform((0, 0, 0, -1, -2), (8, 8, 5, 3, 2)) @ np.array(cues)
    velocity += random.uniform(3, 13) * _wander(place, 3 * bar, random) + 3 * _wander(place, beat, random)
    return velocity + random.normal(0, random.uniform(3, 8), len(place))


def _pedal(
    place: Floats, pitch: Floats, bar: float, beat: float, freedom: float, random: Generator
) -> Floats:
    """Rows of (down, up) in quarters. The pedal is changed where the harmony is, and on low notes."""
    if random.random() < 0.25 - 0.2 * freedom:
        return np.empty((0, 2))
    step = beat / random.choice([1, 1, 3 if beat == 1.5 else 2])
    cell = ((place + 0.06) / step).astype(int)
    chroma = np.zeros((cell.max() + 1, 12))
    np.maximum.at(chroma, (cell, pitch.astype(int) % 12), np.exp((60 - pitch) / 24))
    heard = np.maximum(np.roll(chroma, 1, axis=0), np.roll(chroma, 2, axis=0))
    novelty = np.maximum(chroma - heard, 0).sum(axis=1)
    starts = np.arange(len(chroma)) * step
    urge = (
        novelty / (novelty.mean() + 0.01)
        + random.uniform(0, 1) * (starts % bar < 0.01)
        + random.normal(0, 0.6, len(starts))
    )
    changes = starts[(urge > random.uniform(0.5, 2)) & chroma.any(axis=1)]
    ends = np.minimum(changes[1:], changes[:-1] + random.choice([beat / 2, beat, bar, 4 * bar, 4 * bar]))
    is_used = _wander(starts, 4 * bar, random)[: len(ends)] < random.uniform(-0.5, 3)
    return np.column_stack([changes[:-1], ends])[is_used]


def _ornamented(rows: Floats, beat_seconds: float, random: Generator) -> Floats:
    """With some grace notes and trills. The last column is each note's place in beats."""
    chance = random.uniform(-0.02, 0.05) * (rows[:, 2] > np.median(rows[:, 2])) * (rows[:, 1] > 0.2)
    added = [rows]
    for row in rows[random.random(len(rows)) < chance]:
        count = int(min(row[1], 1.5) / 0.08)
        steps = np.arange(1, count + 1) if random.random() < 0.5 else -np.arange(1, random.integers(2, 4))
        delays = steps * random.uniform(0.06, 0.09)
        notes = row + np.column_stack(
            [delays, 0 * steps, steps % 2 * 2, 0 * steps - 8, delays / beat_seconds]
        )
        notes[:, 1] = 0.07
        added.append(notes[notes[:, 4] > 0])
    return np.concatenate(added)
