"""Which notes are the tune: those of a part that is named or sung, and otherwise a network's choice."""

import re
from collections.abc import Iterable

import numpy as np

from motivic.arrays import Ints
from motivic.melody.note_graph import as_inputs, note_graph, reading_order
from motivic.melody.top_line import top_line
from motivic.models.runner import load_network
from motivic.music.piece import Track

LEAST_SUNG = 1 / 8  # of a track's notes have lyrics. Fewer are cues or directions
MOST_OVERLAPS = 0.1  # of the notes of a lone melody, such as its double stops. It needs no network
LEAST_SHARE = 0.1  # of the attacks are in a tune. Music with less has none, and its top line stands in
_TUNE_NAME = re.compile(r"\b(melod(?!ic|e[ou]n)|vocal|voice$|vox\b|lead\b(?! guitar)|soprano?s?$|tune\b)")
_SECOND_PART = re.compile(r"back|harmon|counter|\bbg")


def stated_tracks(tracks: Iterable[Track]) -> list[int]:
    """The numbers of the tracks that the file gives the tune, by their names or their lyrics."""
    return [
        track.number
        for track in tracks
        if not _SECOND_PART.search(name := track.name.lower().replace("_", " "))
        and (_TUNE_NAME.search(name) or track.syllables > LEAST_SUNG * len(track.notes))
    ]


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
    order = reading_order(starts, ends, pitches, parts)
    starts, ends, pitches, parts = (each[order] for each in (starts, ends, pitches, parts))
    overlaps = 2 * np.diff(starts) < (ends - starts)[:-1]  # by more than a legato player's notes do
    if not np.ptp(parts) and overlaps.sum() <= MOST_OVERLAPS * len(order):
        return order[top_line(starts, pitches)]
    inputs = as_inputs(*note_graph(starts, ends, pitches, parts))
    log_odds = load_network("tune")(**inputs)["log_odds"][: len(order)]
    best_first = np.lexsort((-log_odds, starts))
    best = best_first[np.unique(starts, return_index=True)[1]]
    tune = best[log_odds[best] > 0]
    return order[tune if len(tune) > LEAST_SHARE * len(best) else top_line(starts, pitches, ends)]
