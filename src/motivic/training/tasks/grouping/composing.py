"""Composes tunes whose motifs are known, from pure noise to tunes full of returns.

The people's labels cover only accompaniments, in which bars of one texture are one motif. These teach the
network that a tune is its shape, and how alike two bars can be by chance.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from motivic.arrays import Floats, Ints
from motivic.bars import Bars

MAJOR = np.array([0, 2, 4, 5, 7, 9, 11])
# The onsets within one beat. A beat with none holds the note before.
BEAT_RHYTHMS = (
    (0, 0.5),
    (0,),
    (0, 0.25, 0.5, 0.75),
    (),
    (0, 0.75),
    (0, 0.5, 0.75),
    (0, 0.25, 0.5),
    (0.5,),
    (0, 1 / 3, 2 / 3),
    (0, 0.25, 0.75),
)


@dataclass(frozen=True)
class Idea:
    """One bar."""

    onsets: Floats
    degrees: Ints  # of the scale


class Composer:
    """Draws the habits of one tune, and then its bars."""

    def __init__(self, random: Generator, is_noise: bool) -> None:
        self.random = random
        self.beats = random.choice([2, 3, 4, 4, 4])
        even = random.random() < 0.4  # as a reel is, or a study
        self.rhythms = random.dirichlet(
            np.array([6, 4, 2, 2, 1, 1, 1, 1, 1, 1]) * (0.005 if even else random.uniform(0.1, 1))
        )
        self.leap = random.choice([1.2, 1.5, 2, 3, np.inf])  # the usual one, in degrees; inf for any at all
        self.span = random.integers(7, 24)
        self.is_chromatic = random.random() < 0.2
        self.most_notes = random.choice([1, 1, 2, 4] if is_noise else [1] if even else [1, 1, 1, 2, 4])
        self.legato = random.choice([1, 1, 0.9, 0.6])
        self.unsteadiness = random.choice([0, 0, 0.02])  # of a player's timing, in quarter notes

    def invent(self) -> Idea:
        random = self.random
        rhythms = random.choice(len(BEAT_RHYTHMS), self.beats, p=self.rhythms)
        onsets = [beat + onset for beat, each in enumerate(rhythms) for onset in BEAT_RHYTHMS[each]] or [0]
        if np.isinf(self.leap):
            return Idea(np.array(onsets), random.integers(0, self.span, len(onsets)))
        moves = np.rint(random.normal(0, self.leap, len(onsets))).astype(np.int64)
        return Idea(np.array(onsets), random.integers(self.span) + np.cumsum(moves))

    def vary(self, idea: Idea) -> Idea:
        """Move it along the scale, and change, drop or add up to one note in four."""
        random = self.random
        onsets, degrees = idea.onsets, idea.degrees + random.choice([0, 0, 0, -1, 1, -2, 2, 3, -4])
        for _ in range(random.integers(len(onsets) // 4 + 1)):
            note, change = random.integers(len(onsets)), random.choice(["pitch", "pitch", "drop", "add"])
            if change == "pitch":
                degrees[note] += random.choice([-2, -1, 1, 2])
            elif change == "drop":
                onsets, degrees = np.delete(onsets, note), np.delete(degrees, note)
            else:
                between = (onsets[note] + np.append(onsets, self.beats)[note + 1]) / 2
                onsets = np.insert(onsets, note + 1, between)
                degrees = np.insert(degrees, note + 1, degrees[note] + random.integers(-1, 2))
        return Idea(onsets, degrees)

    def play(self, idea: Idea, chords_seed: int) -> Floats:
        """Its notes. Equal seeds put the same chords under it."""
        random = np.random.default_rng(chords_seed)
        sizes = random.integers(1, self.most_notes + 1, len(idea.onsets))
        degrees = np.repeat(idea.degrees, sizes)
        under = np.diff(np.repeat(idea.onsets, sizes), prepend=-1) == 0
        degrees -= under * random.integers(2, 12, len(degrees))
        pitches = 55 + (
            2 * degrees - degrees // 2 if self.is_chromatic else degrees // 7 * 12 + MAJOR[degrees % 7]
        )
        lengths = np.diff(idea.onsets, append=self.beats) * self.legato
        slips = self.random.normal(0, self.unsteadiness, (len(lengths), 2))
        times = np.repeat(
            np.column_stack([idea.onsets + slips[:, 0], lengths * (1 - 4 * abs(slips[:, 1]))]), sizes, axis=0
        )
        return np.column_stack([times, pitches.clip(0, 127), np.full(len(pitches), 80)])


def compose(random: Generator) -> tuple[Bars, Ints]:
    """A tune's bars, and the motif of each."""
    returning, varied = random.choice([0, 0, 0, 0.2, 0.4, 0.4, 0.6, 0.8, 0.9]), random.uniform(0.3, 1)
    composer, length = Composer(random, not returning), random.choice([8, 16, 16, 32, 32, 64])
    ideas: list[Idea] = []
    motifs: list[int] = []
    while len(motifs) < length:
        span = random.choice([1, 1, 2, 2, 3, 4, 7])
        if motifs and random.random() < returning:
            back = random.choice([lag for lag in (1, 2, 2, 4, 4, 4, 8, 8, 8, 16, 24) if lag <= len(motifs)])
            back = back if random.random() < 0.7 else random.integers(len(motifs)) + 1
            for _ in range(span):
                motifs.append(motifs[-back])
        else:
            motifs += range(len(ideas), len(ideas) + span)
            ideas += (composer.invent() for _ in range(span))
    seed = int(random.integers(2**32))
    bars = [
        composer.play(composer.vary(ideas[motif]) if random.random() < varied else ideas[motif], seed + motif)
        for motif in motifs
    ]
    offsets = np.cumsum([0, *map(len, bars)])
    return Bars(np.concatenate(bars), offsets, np.full(len(bars), float(composer.beats))), np.array(motifs)
