"""A figure of notes, and the ways in which a statement can differ from it."""

from dataclasses import asdict, dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from motivic.arrays import Ints
from motivic.errors import UsageError
from motivic.melody.lines import Voices
from motivic.text import counted

MOST_NOTES = 64
INTERVALS = (
    *("a semitone", "a tone", "a minor third", "a major third", "a fourth", "a tritone"),
    *("a fifth", "a minor sixth", "a major sixth", "a minor seventh", "a major seventh"),
)
OCTAVES = ("an octave", "two octaves", "three octaves", "four octaves")


class Figure:
    """One line of notes to look for.

    Args:
        pitches: MIDI numbers, from 2 to 64 of them.
        ticks: Rising onsets, at 48 ticks to the quarter note. Without them any rhythm matches.
        lengths: The notes' lengths in ticks. By default each lasts until the next.
        octaves: False where only the pitch classes are known.
    """

    def __init__(
        self,
        pitches: ArrayLike,
        ticks: ArrayLike | None = None,
        lengths: ArrayLike | None = None,
        octaves: bool = True,
    ) -> None:
        self.pitches: Ints = np.asarray(pitches, np.int64)
        if not 2 <= len(self) <= MOST_NOTES:
            raise UsageError(f"a figure has from 2 to {MOST_NOTES} notes, not {len(self)}")
        if self.pitches.min() < 0 or self.pitches.max() > 127:
            raise UsageError("a figure's notes must lie from C-1 to G9, which are MIDI numbers 0 to 127")
        self.has_rhythm, self.octaves = ticks is not None, octaves
        self.ticks: Ints = np.arange(len(self)) if ticks is None else np.asarray(ticks, np.int64)
        gaps = np.diff(self.ticks)
        if len(self.ticks) != len(self) or gaps.min() <= 0:
            raise UsageError("a figure is one line, in which each note starts after the one before")
        self.lengths: Ints = (
            np.append(gaps, gaps[-1]) if lengths is None else np.maximum(np.asarray(lengths, np.int64), 1)
        )

    def __len__(self) -> int:
        return len(self.pitches)

    @classmethod
    def of(cls, voices: Voices, notes: Ints) -> "Figure":
        """Some notes of `voices`, which follow one another."""
        return cls(voices.pitches[notes], voices.ticks[notes], voices.lengths[notes])

    @classmethod
    def top_line(cls, ticks: ArrayLike, lengths: ArrayLike, pitches: ArrayLike) -> "Figure":
        """The melody of notes that may hold chords or an accompaniment. Times are in ticks."""
        voices = Voices(ticks, lengths, pitches, np.zeros(np.shape(ticks)))
        return cls.of(voices, voices.top_lines)


@dataclass(frozen=True)
class Relation:
    """How a statement differs from its figure. `str()` gives it in words.

    Attributes:
        transposition: Semitones up, for most of its notes, or for the first of an inversion.
            It lies from -6 to 5 where the figure has no octaves.
        inverted: Whether it rises where the figure falls.
        stretch: How many times as long its note values are: 2 is an augmentation, and 0.5 a diminution.
        tonal: Whether some intervals are a semitone wider or narrower, as in a move along the scale.
        changed_intervals: How many intervals differ by more than that.
        changed_rhythm: Whether its rhythm differs in any other way than by `stretch`.
        added_notes: Ornamental notes between the figure's own.
        missing_notes: Notes of the figure that it lacks.
        fragment: Whether it lacks over a quarter of the figure, at the start or the end.
    """

    transposition: int = 0
    inverted: bool = False
    stretch: float = 1.0
    tonal: bool = False
    changed_intervals: int = 0
    changed_rhythm: bool = False
    added_notes: int = 0
    missing_notes: int = 0
    fragment: bool = False

    @property
    def is_literal(self) -> bool:
        """Whether it differs in nothing but key and note values."""
        return self == Relation(self.transposition, stretch=self.stretch)

    def __str__(self) -> str:
        stretch = Fraction(self.stretch).limit_denominator(8)
        phrases = (
            (self.transposition, _transposition_words(self.transposition)),
            (self.inverted, "inverted"),
            (stretch != 1, f"{'augmented' if stretch > 1 else 'diminished'} (note values × {stretch})"),
            (self.tonal and not self.changed_intervals, "adjusted to the scale"),
            (self.changed_intervals, f"{counted(self.changed_intervals, 'interval')} changed"),
            (self.changed_rhythm, "rhythm changed"),
            (self.added_notes, "ornamented"),
            (self.fragment, "a fragment"),
            (self.missing_notes and not self.fragment, f"{counted(self.missing_notes, 'note')} left out"),
        )
        return ", ".join(words for holds, words in phrases if holds) or "exact"

    def to_dict(self) -> dict[str, Any]:
        """The attributes, and `words`."""
        return asdict(self) | {"words": str(self)}


def _transposition_words(semitones: int) -> str:
    octaves, rest = divmod(abs(semitones), 12)
    sizes = [OCTAVES[octaves - 1] if octaves <= len(OCTAVES) else f"{octaves} octaves"] if octaves else []
    sizes += [INTERVALS[rest - 1]] if rest else []
    return f"{' and '.join(sizes)} {'higher' if semitones > 0 else 'lower'}"
