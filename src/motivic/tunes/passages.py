"""The passages that two tunes share."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motivic.music.notes import DURATION, ONSET, Notes
from motivic.tunes.alignment import Aligner
from motivic.tunes.outline import outline_of
from motivic.tunes.tune import Tune

FEWEST_EQUAL_NOTES = 6
LONGEST_DEPARTURE = 3  # notes running that may differ within a passage


@dataclass(frozen=True)
class SharedPassage:
    spans: tuple[tuple[float, float], tuple[float, float]]  # start and end in each tune, in quarter notes
    equal_notes: NDArray[np.int64]  # (note, 2): rows of the two melodies


@dataclass(frozen=True)
class Comparison:
    tunes: tuple[Tune, Tune]
    transposition: int  # the semitones that bring the second tune into the key of the first
    passages: list[SharedPassage]

    def to_dict(self) -> dict[str, Any]:
        """What `motivic families --pair A B --json` prints."""
        return {
            "format_version": 1,
            "ids": [tune.id for tune in self.tunes],
            "transposition": self.transposition,
            "passages": [
                {
                    "spans": [{"start": start, "end": end} for start, end in passage.spans],
                    "equal_notes": len(passage.equal_notes),
                }
                for passage in self.passages
            ],
        }


def compare_tunes(first: Tune, second: Tune) -> Comparison:
    outlines = [outline_of(tune.melody, keep_repeats=True) for tune in (first, second)]
    # The longer tune is followed, so that each of its repeats finds its place in the shorter.
    swapped = len(outlines[1]) > len(outlines[0])
    key, runs = Aligner(outlines).path(int(swapped), int(not swapped))
    transposition = -key if swapped else key
    passages = []
    for run in runs:
        pairs = np.fliplr(run) if swapped else np.array(run)
        pairs = pairs[outlines[0].pitches[pairs[:, 0]] == outlines[1].pitches[pairs[:, 1]] + transposition]
        breaks = np.flatnonzero(np.diff(pairs, axis=0).min(axis=1) > LONGEST_DEPARTURE + 1) + 1
        for stretch in np.split(pairs, breaks):
            if len(stretch) >= FEWEST_EQUAL_NOTES:
                rows = np.column_stack([outlines[side].rows[stretch[:, side]] for side in (0, 1)])
                spans = _span(first.melody[rows[:, 0]]), _span(second.melody[rows[:, 1]])
                passages.append(SharedPassage(spans, rows))
    return Comparison((first, second), transposition, sorted(passages, key=lambda passage: passage.spans))


def _span(notes: Notes) -> tuple[float, float]:
    return float(notes[0, ONSET]), float(notes[-1, ONSET] + notes[-1, DURATION])
