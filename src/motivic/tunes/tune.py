"""A piece's tune, one note at a time, and the passages that two tunes share."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from motivic.arrays import Ints
from motivic.errors import MotivicError
from motivic.music.notes import Notes
from motivic.music.occurrence import Occurrence
from motivic.reading.sources import split_source
from motivic.song import Song
from motivic.tunes.alignment import Aligner
from motivic.tunes.outline import Outline, outline_of

FEWEST_NOTES, MOST_NOTES = 4, 3000  # aligning takes time by the product of two tunes' lengths
FEWEST_EQUAL_NOTES = 6
LONGEST_DEPARTURE = 3  # notes running that may differ within a passage


@dataclass(frozen=True)
class Tune:
    id: str
    song: Song
    notes: Ints  # the melody, as rows of the song's notes

    @property
    def source(self) -> str:
        return self.song.piece.source

    @property
    def title(self) -> str:
        return self.song.piece.title

    @property
    def melody(self) -> Notes:
        return self.song.notes[self.notes]

    @cached_property
    def written_outline(self) -> Outline:
        """Without what repeat signs and jumps play again, which would only list the same bars twice."""
        outline = outline_of(self.melody, keep_repeats=True)
        notes = self.notes[outline.rows]
        once = self.song.first_heard[notes] == notes
        if once.sum() < FEWEST_NOTES:
            return outline
        return Outline(outline.rows[once], outline.pitches[once], outline.lengths[once])

    @property
    def own_title(self) -> str:
        """The title, unless it only repeats the file's name."""
        return "" if self.title == Path(split_source(self.source)[0]).stem else self.title

    @property
    def name(self) -> str:
        """The id, and the title too where the id is only a number in a book of tunes."""
        return f"{self.id} ({self.title})" if self.title and split_source(self.source)[1] else self.id


def make_tune(song: Song) -> Tune:
    """Raises MotivicError if the song's tune is too short or too long to compare."""
    line = song.tune
    if not FEWEST_NOTES <= len(line) <= MOST_NOTES:
        raise MotivicError(
            f"a tune has {FEWEST_NOTES} to {MOST_NOTES:,} notes, and this melody has {len(line):,}"
        )
    return Tune(song.piece.source, song, line)


@dataclass(frozen=True)
class SharedPassage:
    occurrences: tuple[Occurrence, Occurrence]  # one in each tune, whose `notes` are the equal ones

    @property
    def spans(self) -> tuple[tuple[float, float], ...]:
        """The start and end in each tune, in quarter notes."""
        return tuple((each.start, each.end) for each in self.occurrences)


@dataclass(frozen=True)
class TunePair:
    tunes: tuple[Tune, Tune]
    transposition: int  # the semitones that bring the second tune into the key of the first
    passages: list[SharedPassage]


def shared_passages(first: Tune, second: Tune) -> TunePair:
    """The places of the stretches in which nearly all the notes of two tunes are equal."""
    # The longer tune is followed, so that each of its repeats finds its place in the shorter.
    if len(second.written_outline) > len(first.written_outline):
        transposition, stretches = equal_stretches(first, second)
    else:
        semitones, swapped = equal_stretches(second, first)
        transposition, stretches = -semitones, [stretch[::-1] for stretch in swapped]
    passages = [
        SharedPassage((_written_place(first, one), _written_place(second, other))) for one, other in stretches
    ]
    return TunePair((first, second), transposition, sorted(passages, key=lambda passage: passage.spans))


def equal_stretches(model: Tune, followed: Tune) -> tuple[int, list[Ints]]:
    """Align two tunes as they are written, so that each note of `followed` is matched once at most.

    Returns:
        The semitones that bring `followed` into the key of `model`, and the stretches in its order. Each
        has two rows, which are the equal notes as indexes in the melodies of `model` and of `followed`.
    """
    own, theirs = followed.written_outline, model.written_outline
    key, runs = Aligner([own, theirs]).path(0, 1)
    stretches = []
    for run in map(np.array, runs):
        equal = run[own.pitches[run[:, 0]] == theirs.pitches[run[:, 1]] + key]
        breaks = np.flatnonzero(np.diff(equal, axis=0).min(axis=1) > LONGEST_DEPARTURE + 1) + 1
        stretches += [
            np.array([theirs.rows[pairs[:, 1]], own.rows[pairs[:, 0]]])
            for pairs in np.split(equal, breaks)
            if len(pairs) >= FEWEST_EQUAL_NOTES
        ]
    return -key, stretches


def _written_place(tune: Tune, rows: Ints) -> Occurrence:
    """A passage that runs over a repeat sign is in "bars 7-10", and not also in the bars played between."""
    place = tune.song.occurrence_of_notes(tune.notes[rows])
    numbers = place.bar_numbers
    between = tuple(number for number in numbers if numbers[0] <= number <= numbers[-1])
    return replace(place, bar_numbers=between or numbers)
