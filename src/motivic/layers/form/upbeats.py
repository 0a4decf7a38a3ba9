"""Where a phrase may start around each barline: on it, or with any attack up to half a bar away."""

import numpy as np
from numpy.typing import NDArray

from motivic.arrays import Floats, Ints
from motivic.music.notes import ONSET, PITCH, TICKS_PER_QUARTER
from motivic.song import Song

PLACES = 24  # around each barline, which is in their middle


def possible_starts(song: Song) -> tuple[Floats, NDArray[np.float32]]:
    """The time of the first attack at each place, or else that of its barline, and the cues for the model.

    They are (bars, PLACES) and (bars, PLACES, cues). The first cue says whether a phrase can start there.
    """
    edges, order = song.grid.edges, np.lexsort((song.notes[:, PITCH], song.ticks[:, 0]))
    (starts, ends), pitches = song.ticks[order].T / TICKS_PER_QUARTER, song.notes[order, PITCH].astype(int)
    _, firsts, attacks, sizes = np.unique(starts, return_index=True, return_inverse=True, return_counts=True)
    onsets, bass, top = starts[firsts], pitches[firsts], pitches[firsts + sizes - 1]
    times = np.minimum.reduceat(song.notes[order, ONSET], firsts)
    # A piece's first bar may be cut short, so its places count back from the second.
    bars = np.interp(times, [edges[1] - song.grid.quarters[0], *edges[1:]], np.arange(len(edges)))
    places = np.floor((bars + 0.5) * PLACES + 0.5).astype(int)
    has_tune = np.isin(np.arange(len(firsts)), attacks[np.isin(order, song.tune)])
    last_tune = np.maximum.accumulate(np.arange(len(firsts)) * has_tune)
    off_triad = ~np.isin((pitches - bass[attacks]) % 12, (0, 3, 4, 7))
    # A cadence comes to rest on a triad, as the bass falls a fifth and the top moves by step.
    arrival = [
        np.log(sizes),
        (np.bincount(attacks, off_triad) == 0) & (sizes > 2),
        *(np.diff(bass, prepend=bass[0]) % 12 == step for step in (5, 7)),
        np.isin(np.diff(top, prepend=top[0]), (-2, -1, 1)),
        np.log1p(4 * np.diff(onsets, prepend=onsets[0])),
    ]
    own = [
        np.ones(len(onsets)),
        *arrival,
        *(np.roll(cue, 1) for cue in arrival),
        np.tanh(np.diff(top, prepend=top[0]) / 6),
        np.tanh(4 * (onsets - np.maximum.accumulate(ends)[firsts - 1]).clip(-1)),  # the silence before it
        has_tune,
        has_tune * np.log1p(8 * (bars - np.roll(bars[last_tune], 1)).clip(0, 2)),  # how long the tune waited
        (places - places[0]) % PLACES == 0,  # it is where the piece's own upbeat was
    ]
    found = np.repeat(edges, PLACES), np.zeros((len(edges) * PLACES, len(own)), dtype=np.float32)
    taken, earliest = np.unique(places, return_index=True)
    found[0][taken], found[1][taken] = times[earliest], np.column_stack(own)[earliest]
    found[0][PLACES // 2 :: PLACES], found[1][PLACES // 2 :: PLACES, 0] = edges, 1
    return found[0].reshape(-1, PLACES), found[1].reshape(len(edges), PLACES, -1)


def likeliest_places(log_odds: Floats) -> Ints:
    """A phrase starts on its barline unless one other place is likelier than all the rest together."""
    is_clear = log_odds.max(1) > np.logaddexp.reduce(log_odds, 1) + np.log(0.5)
    return np.where(is_clear, log_odds.argmax(1), PLACES // 2)
