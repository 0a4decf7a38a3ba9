"""Recognises music that is put together from whole bars, as in a sequencer.

A looped figure that stresses a weak beat misleads the network in every bar alike, so its errors add up to
false certainty. But the seams show the bars: cut anywhere else, the same music falls into more kinds of bar.
"""

import numpy as np
from numpy.typing import NDArray

from motivic.bars.accents import nearest_sixteenth
from motivic.bars.barlines import Barlines
from motivic.bars.ensemble import Ensemble
from motivic.bars.grid import EARLY
from motivic.music.notes import DURATION, ONSET, PITCH

_LEAST_ECHOES = 0.5  # the share of bars that repeat one of the two before them
_BARS_PER_KIND = 4
_CLEAR_GAIN, _GREAT_GAIN = 1.5, 2.0  # times as many kinds of bar


def loops_as_well(music: Ensemble, barlines: Barlines, other: Barlines) -> bool:
    """Whether `barlines` cut the music into loops, no less neatly than `other` do."""
    kinds = _kinds_of_bar(music, barlines)
    on_a_sixteenth = abs((music.span.start - barlines.times[0] + 0.125) % 0.25 - 0.125) < 0.03
    if not (on_a_sixteenth and _loops(kinds)):
        return False
    ours = len(set(kinds)), _ties(music, barlines)
    return ours <= (len(set(_kinds_of_bar(music, other))), _ties(music, other))


def loops_better(music: Ensemble, barlines: Barlines, other: Barlines) -> bool:
    """Whether `barlines` make loops of clearly fewer kinds of bar than `other`.

    Unless the kinds are very few it takes more, or a plain tune with a pickup to each phrase would pass.
    """
    kinds = _kinds_of_bar(music, barlines)
    count = len(set(kinds))
    gain = _CLEAR_GAIN if count * _BARS_PER_KIND <= len(kinds) else _GREAT_GAIN
    return _loops(kinds) and count * gain <= len(set(_kinds_of_bar(music, other)))


def _loops(kinds: NDArray[np.int64]) -> bool:
    echoes = (kinds[2:] == kinds[1:-1]) | (kinds[2:] == kinds[:-2])
    return bool(len(echoes) > 1 and echoes.mean() >= _LEAST_ECHOES)


def _ties(music: Ensemble, barlines: Barlines) -> int:
    """How often a note is held over a barline."""
    notes, edges = music.pitched, barlines.covering(music.span)
    ends = np.searchsorted(edges, notes[:, ONSET] + notes[:, DURATION] - EARLY)
    return int((ends - np.searchsorted(edges, notes[:, ONSET] + EARLY)).clip(min=0).sum())


def _kinds_of_bar(music: Ensemble, barlines: Barlines) -> NDArray[np.int64]:
    """A number for each bar that has notes, equal where rhythm and contour are."""
    notes, edges = np.concatenate([music.pitched, music.drums]), barlines.covering(music.span)
    bars = np.maximum(np.searchsorted(edges, notes[:, ONSET] + EARLY) - 1, 0)
    onsets, lengths = nearest_sixteenth(notes[:, ONSET] - edges[bars]), nearest_sixteenth(notes[:, DURATION])
    steps = np.sign(np.diff(notes[:, PITCH], prepend=0)) * (np.diff(bars, prepend=-1) == 0)
    hashes = (3 * (64 * onsets + np.minimum(lengths, 63)) + steps.astype(np.int64) + 101) ** 3 % 1_000_003
    return np.bincount(bars, hashes).astype(np.int64)[np.bincount(bars) > 0]
