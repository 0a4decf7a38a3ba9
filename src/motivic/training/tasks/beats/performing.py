"""Plays barred music as a pianist might. The corpora of real performances are for non-commercial use only."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from motivic.arrays import Flags, Floats
from motivic.music.notes import DURATION, ONSET, PITCH, Notes, merge_notes
from motivic.training.tasks.downbeats.varying import Excerpt


class Performance(NamedTuple):
    notes: Notes  # in seconds, in order of onset
    places: Floats  # where each note is written, in beats from a barline
    pedal: Floats  # rows of (down, up)
    beats: Floats  # the time of each
    beats_per_bar: int


def perform(music: Excerpt, random: Generator, is_plain: bool) -> Performance:
    """Even bars with rubato, touch, ornaments and pedal. Plain playing is fairly steady, at a usual tempo."""
    bar, beat = music.metre.quarters, music.metre.quarters / music.metre.beats
    notes = merge_notes([music.pitched, music.drums] if is_plain else [music.pitched])
    notes = notes[np.unique(np.rint(notes[:, ONSET] * 24) * 128 + notes[:, PITCH], return_index=True)[1]]
    place, written, pitch, stated = notes.clip(min=0).T
    freedom = random.random() * (0.4 if is_plain else 1)  # from a fugue to a nocturne
    attacks = len(np.unique(np.rint(place * 12))) * bar / (np.ptp(place) + 1)  # to a bar
    bar_seconds = 1.16 * np.clip((attacks / 5) ** 0.9 * random.lognormal(0, 0.5), 0.5, 10) ** 0.8
    if is_plain:
        bar_seconds = 0.65 * bar / beat**0.6 * random.lognormal(0, 0.27)
    bar_seconds = max(bar_seconds, attacks / 14, 0.17 * bar / beat)
    if bar == 4 and bar_seconds < 1.2:  # alla breve
        beat = 2.0
    quarters = np.arange((place.max() // bar + 3) * bar * 12 + 1) / 12
    clock = np.append(0, np.cumsum(_pace(quarters[:-1], bar, beat, freedom, random))) * bar_seconds / bar / 12
    onset, end = np.interp([place, place + written], quarters, clock)

    if is_plain and random.random() < 0.5:  # sequenced, though at another tempo than its file's
        delay, pedal = random.normal(0, random.choice([0, 0.012]), len(onset)), np.empty((0, 2))
        duration, velocity = end - onset, stated if random.random() < 0.5 else np.full(len(onset), 80)
    else:
        first, chord = np.unique(np.rint(place * 24), return_index=True, return_inverse=True)[1:]
        is_top = pitch == np.maximum.reduceat(pitch, first)[chord]
        delay = random.normal(0, random.uniform(0.003, 0.014), len(first))[chord]
        delay += random.normal(0, random.uniform(0.003, 0.011), len(onset)) - is_top * random.uniform(0, 0.02)
        is_rolled = (random.random(len(first)) < 0.06 * freedom**2)[chord]
        delay += is_rolled * (pitch - pitch[first][chord] - 12) * random.uniform(0.001, 0.005)
        velocity = _touch(place, end - onset, pitch, is_top, bar, beat, random)
        velocity += random.random() * (stated - stated.mean())
        pedal = np.interp(_pedal(place, pitch, bar, beat, freedom, random), quarters, clock)
        pedal = np.sort(random.normal(pedal + np.array([0.14, 0]), (0.09, 0.07)).ravel()).reshape(-1, 2)
        # Fingers leave the keys early, above all where the pedal holds the notes.
        legato = _wander(place, 4 * bar, random) + random.normal() + (pitch < 58) * random.normal(0, 0.7)
        duration = (end - onset) * np.clip(0.9 + 0.27 * legato, 0.25, 1.3)
        duration *= random.lognormal(0, random.uniform(0.1, 0.4), len(onset))
        is_held = np.searchsorted(pedal[:, 0], onset + 0.25) > np.searchsorted(pedal[:, 1], onset + 0.25)
        is_left = (is_held | (legato < -1.2)) & (
            random.random(len(onset)) < random.uniform(0, 1.3) - 0.4 * is_top
        )
        short = random.lognormal(random.uniform(-2.5, -1.2), 0.45, len(onset))
        duration = np.where(is_left, np.minimum(duration, short), duration)

    rows = np.column_stack([onset + delay, duration, pitch, velocity, place / beat])
    rows = _ornamented(rows[random.random(len(rows)) > 0.01], bar_seconds * beat / bar, random)
    rows = rows[np.argsort(rows[:, ONSET])]
    return Performance(rows[:, :4], rows[:, 4], pedal, clock[:: round(beat * 12)], round(bar / beat))


def _wander(places: Floats, step: float, random: Generator) -> Floats:
    """Noise of about unit size that changes smoothly over `step`."""
    knots = np.arange(-random.random(), places.max() / step + 2) * step
    return np.interp(places, knots, random.normal(0, 1.2, len(knots)))


def _pace(quarters: Floats, bar: float, beat: float, freedom: float, random: Generator) -> Floats:
    """How much longer than usual each step takes."""
    amount = 0.02 + 0.13 * freedom**1.5
    pace = (0.02 + 0.6 * amount) * _wander(quarters, beat / 3, random)
    for size, step in ((1, 8 * bar), (0.7, 1.5 * bar), (0.8, beat)):
        pace += amount * size * _wander(quarters, step, random)
    habit = random.normal(0, 0.35 * amount, round(bar / beat))  # each beat of the bar has its own
    pace += habit[(quarters % bar // beat).astype(int)]
    pace += amount * random.uniform(0, 1.5) * (np.abs((quarters + bar / 2) % bar - bar / 2) < beat / 4)
    phrase_ends = np.cumsum(random.choice([2, 4, 4, 8], int(quarters[-1] / bar / 2) + 1)) * bar
    for end in phrase_ends[phrase_ends < quarters[-1]]:
        slowing = np.clip(1 - (end - quarters) / (bar * random.uniform(0.3, 1.5)), 0, None) ** 2
        pace += random.exponential(2.2 * amount) * slowing * (quarters < end + 0.2)
        if random.random() < 0.04 * freedom:  # a new tempo
            pace += random.normal(0, 0.25) * (quarters >= end)
        if random.random() < 0.06 * freedom:  # a fermata
            pace += random.uniform(0.4, 1.2) * (np.abs(quarters - end + beat) < beat / 2)
    return np.exp((pace - np.mean(pace)) * min(10 * freedom, 1))


def _touch(
    place: Floats, duration: Floats, pitch: Floats, is_top: Flags, bar: float, beat: float, random: Generator
) -> Floats:
    """Each note's velocity."""
    cues = [(pitch - 64) / 12, is_top - 0.7 * (pitch < pitch.mean()), np.log(np.clip(duration, 0.08, 1.5))]
    cues += [(place + 0.06) % unit < 0.12 for unit in (beat, bar)]
    velocity = 64 + random.uniform((0, 0, 0, -1, -2), (8, 8, 5, 3, 2)) @ np.array(cues)
    velocity += random.uniform(3, 13) * _wander(place, 3 * bar, random) + 3 * _wander(place, beat, random)
    return random.normal(velocity, random.uniform(3, 8))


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
    novelty, starts = np.maximum(chroma - heard, 0).sum(axis=1), np.arange(len(chroma)) * step
    urge = random.normal(novelty / (novelty.mean() + 0.01) + random.random() * (starts % bar < 0.01), 0.6)
    changes = starts[(urge > random.uniform(0.5, 2)) & chroma.any(axis=1)]
    ends = np.minimum(changes[1:], changes[:-1] + random.choice([beat / 2, beat, bar, 4 * bar, 4 * bar]))
    is_used = _wander(starts, 4 * bar, random)[: len(ends)] < random.uniform(-0.5, 3)
    return np.column_stack([changes[:-1], ends])[is_used]


def _ornamented(rows: Floats, beat_seconds: float, random: Generator) -> Floats:
    """With some grace notes and trills. The last column is each note's place in beats."""
    may_have = (rows[:, PITCH] > np.median(rows[:, PITCH])) & (rows[:, DURATION] > 0.2)
    added = [rows]
    for row in rows[random.random(len(rows)) < random.uniform(-0.02, 0.05) * may_have]:
        trill, grace = np.arange(1, min(row[DURATION], 1.5) // 0.08 + 1), -np.arange(1, random.integers(2, 4))
        steps = trill if random.random() < 0.5 else grace
        delays = steps * random.uniform(0.06, 0.09)
        notes = row + np.column_stack(
            [delays, 0 * steps, steps % 2 * 2, 0 * steps - 8, delays / beat_seconds]
        )
        notes[:, DURATION] = 0.07
        added.append(notes[notes[:, 4] > 0])
    return np.concatenate(added)
