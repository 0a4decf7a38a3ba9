"""Which passages are the same music, and how a return differs from the first appearance."""

from itertools import pairwise

import numpy as np

from motivic.arrays import Ints
from motivic.layers.form.boundaries import Level
from motivic.layers.form.profiles import Profiles
from motivic.layers.form.similarity import transposed_likeness

UNVARIED = 0.85  # the least likeness of a return that is not shown as varied


def with_repeats_alike(bars: Profiles, division: Level, origins: Ints) -> Level:
    """Whatever the network thinks, a restated passage keeps its letter, as does one of the very same bars."""
    edges, letters = division.edges, division.letters.copy()
    notes, firsts = [hash(bar.tobytes()) for bar in bars.aspects["all notes"]], dict[frozenset[int], int]()
    for index, (start, stop) in enumerate(pairwise(edges.tolist())):
        replayed = np.searchsorted(edges, origins[(start + stop - 1) // 2], "right") - 1
        letters[index] = letters[min(replayed, firsts.setdefault(frozenset(notes[start:stop]), index))]
    return Level(edges, letters)


def compare_return(bars: Profiles, first: slice, later: slice) -> tuple[bool, int]:
    """Whether a return is varied, and by how many semitones it is moved."""
    if first == later:
        return False, 0
    shorter, longer = sorted([first.stop - first.start, later.stop - later.start])
    likeness = np.zeros(12)
    for aspect, weight in (("tune notes", 2), ("top line", 0.5), ("all notes", 1)):
        a, b = bars.aspects[aspect][first][:shorter], bars.aspects[aspect][later][:shorter]
        # A bar in which both rest is the same bar.
        likeness += weight / 3.5 * (transposed_likeness(a, b) + np.mean(~a.any(1) & ~b.any(1)))
    move = int(np.argmax(likeness + 0.15 * (np.arange(12) == 0)))
    return bool(likeness[move] < UNVARIED or longer - shorter > max(1, longer // 8)), (move + 5) % 12 - 5
