"""Which notes are the tune: those of a part that is named or sung, and otherwise a network's choice."""

import re
from collections.abc import Iterable

import numpy as np

from motivic.arrays import Floats, Ints
from motivic.melody.note_graph import as_inputs, note_graph, reading_order
from motivic.melody.top_line import top_line
from motivic.models.runner import load_network
from motivic.music.notes import TICKS_PER_QUARTER
from motivic.music.piece import Track

LEAST_SUNG = 1 / 8  # of a track's notes have lyrics. Fewer are cues or directions
MOST_OVERLAPS = 0.1  # of the notes of a lone melody, such as its double stops. It needs no network
PASSAGE = 8 * TICKS_PER_QUARTER
MARGIN = 4  # in log odds: how far a note of the tune may fall short of a usual passage's likeliest
LOYALTY = 3  # log odds that a note loses for each factor of e by which its part trails the passage's leader
_TUNE_NAME = re.compile(r"\b(melod(?!ic|e[ou]n)|vocal|voice$|vox\b|lead\b(?! guitar)|soprano?s?$|tune\b)")
_SECOND_PART = re.compile(r"back|harmon|counter|\bbg")


def stated_tracks(tracks: Iterable[Track]) -> list[int]:
    """The numbers of the tracks that the file gives the tune, by their names or their lyrics."""
    return [
        track.number
        for track in tracks
        if carries_tune(track.name, track.syllables > LEAST_SUNG * len(track.notes))
    ]


def carries_tune(name: str, is_sung: bool = False) -> bool:
    """Whether a track or a part of this name is meant to have the tune."""
    name = name.lower().replace("_", " ")
    return not _SECOND_PART.search(name) and (is_sung or bool(_TUNE_NAME.search(name)))


def find_tune(starts: Ints, ends: Ints, pitches: Ints, parts: Ints) -> Ints:
    """The tune of some notes. It may rest, and pass from part to part.

    Args:
        starts: Each note's quantised onset, at 48 ticks to the quarter note, in any order.
        ends: Its release.
        pitches: Its MIDI number. Only the intervals matter.
        parts: The number of its part, from 0. Which part has which number does not matter.

    Returns:
        Indexes of the notes, in order of time. No two start together, and there is at least one.
    """
    return likeliest_line(starts, tune_odds(starts, ends, pitches, parts))


def likeliest_line(starts: Ints, log_odds: Floats) -> Ints:
    """The tune, as `find_tune` gives it, from each note's onset and `tune_odds`."""
    order = np.lexsort((-log_odds, starts))
    best = order[np.unique(starts[order], return_index=True)[1]]
    return best[log_odds[best] >= min(0, log_odds.max())]


def tune_odds(starts: Ints, ends: Ints, pitches: Ints, parts: Ints) -> Floats:
    """The log odds that each note is in the tune. The arguments are those of `find_tune`."""
    order, result = reading_order(starts, ends, pitches, parts), np.full(len(starts), -np.inf)
    starts, ends, pitches, parts = (each[order] for each in (starts, ends, pitches, parts))
    overlaps = 2 * np.diff(starts) < (ends - starts)[:-1]  # by more than a legato player's notes do
    if not np.ptp(parts) and overlaps.sum() <= MOST_OVERLAPS * len(order):
        result[order[top_line(starts, pitches)]] = np.inf
        return result
    inputs = as_inputs(*note_graph(starts, ends, pitches, parts))
    log_odds = load_network("tune")(**inputs)["log_odds"][: len(order)]
    _, firsts, passages = np.unique((starts - starts[0]) // PASSAGE, return_index=True, return_inverse=True)
    # The network knows sung tunes best. Where it is sure of nothing, the likeliest notes are still the tune.
    log_odds = log_odds + max(0, MARGIN - np.median(np.maximum.reduceat(log_odds, firsts)))
    # A part that has little of a passage's tune must be surer of its notes, or a band gives scraps of all.
    shares = np.full((len(firsts), parts.max() + 1), 1e-6)
    np.add.at(shares, (passages, parts), (1 + np.tanh(log_odds / 2)) / 2)
    result[order] = log_odds + LOYALTY * np.log(shares[passages, parts] / shares.max(1)[passages])
    return result
