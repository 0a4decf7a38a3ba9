"""Which of a piece's figures is its main idea: a good one that is much heard, and that begins the tune."""

import numpy as np

from motivic.arrays import NONE, Floats, Ints, expand_ranges, find_sorted
from motivic.melody import Voices
from motivic.melody.alignment import LIKE
from motivic.melody.statements import Statements
from motivic.music.notes import STRIDE

OUTSIDE_THE_TUNE = 0.2  # what a statement outside the tune counts for
OPENS_THE_TUNE, OPENS_A_RETURN = 9.0, 3.0  # how many times more that makes a figure count
NOTES_BEFORE, NOTES_AFTER = 8, 40  # of the tune, which are compared around two statements
TIE_BREAK = 0.15  # the power of how much a figure is heard, in choosing its length


def main_idea(voices: Voices, statements: Statements, merits: Floats, tune: Ints) -> int:
    """The number of the figure. Of those that the tune starts on one note, it is the best.

    Args:
        voices: The piece.
        statements: Those of each figure.
        merits: How likely each figure is to be a motif.
        tune: Its notes in the voices, in order.
    """
    found = statements.found
    starts, spans = found.notes[found.firsts], found.ticks[found.lasts] - found.ticks[found.firsts]
    is_in_tune = found.total(np.isin(found.notes, tune)) >= found.counts / 2
    heard = statements.total(found.scores**2 * np.sqrt(spans) * np.where(is_in_tune, 1, OUTSIDE_THE_TUNE))

    rows = np.flatnonzero((found.scores >= LIKE) & is_in_tune)
    figures, starts = found.figures[rows], starts[rows]
    entries, bonuses = np.full(len(merits), NONE), np.zeros(len(merits))
    entries[figures[::-1]] = starts[::-1]  # each figure's first note in the tune
    delays = voices.ticks[entries[figures]] - voices.ticks[tune[0]]
    is_opening = delays <= np.maximum(spans[rows], voices.period)
    returns = _opens_a_return(voices, tune, entries[figures], starts)
    np.maximum.at(bonuses, figures, OPENS_THE_TUNE * is_opening + OPENS_A_RETURN * returns)
    idea = np.argmax(heard * merits * (1 + bonuses))
    if entries[idea] != NONE:
        # A figure whose statements often stop short has run on past the idea.
        wholeness = statements.total(found.counts >= found.sizes) / statements.total(1).clip(1)
        idea = np.argmax(merits * heard**TIE_BREAK * wholeness * (entries == entries[idea]))
    return int(idea)


def _opens_a_return(voices: Voices, tune: Ints, earlier: Ints, later: Ints) -> Floats:
    """From 0 to 1, for pairs of notes: how much of the tune returns from there on, but not before.

    So the start of a verse or of a recapitulation has much, and a cadence has little.
    """
    keys, places = voices.ticks * STRIDE + voices.pitches, tune.searchsorted(earlier)

    def share(starts: Ints, stops: Ints) -> Floats:
        pairs, notes = expand_ranges(starts.clip(0), stops.clip(max=len(tune)))
        returns = find_sorted(keys, keys[tune[notes]] + (keys[later] - keys[earlier])[pairs]) != NONE
        return np.bincount(pairs, returns, len(places)) / (stops - starts)

    after, before = share(places, places + NOTES_AFTER), share(places - NOTES_BEFORE, places)
    return after * (1 - before) * (earlier != later)
