"""What the form takes from the harmony: the odds that a phrase starts, and the key of a passage.

The two models are joined only here, as a piece is analysed. The form's network never reads the harmony, whose
default weights are not for commercial use.
"""

from collections import defaultdict

import numpy as np

from motivic.arrays import Floats
from motivic.bars.grid import EARLY
from motivic.layers.form.boundaries import PHRASES
from motivic.layers.form.profiles import Profiles
from motivic.layers.harmony import Harmony
from motivic.models.identity import read_config
from motivic.models.runner import network_folder
from motivic.music.occurrence import Occurrence

# Each is for phrases and then for sections, of which the harmony model knows less.
WEIGHTS = np.array([1.5, 0.5])
DOUBTS = np.array([0.01, 0.2])  # its probabilities are kept this far from 0 and 1
NEUTRAL = np.array([0.25, 0.3])  # a probability that speaks neither for a boundary nor against it


def phrase_odds(harmony: Harmony, bars: Profiles, barlines: Floats) -> tuple[Floats, Floats]:
    """The log odds to add to the network's, as far as the harmony's checkpoint says that they count.

    Args:
        harmony: That of the piece.
        bars: Its bars.
        barlines: The time at which each of them starts, and then the end.

    Returns:
        (barlines, levels), for a boundary there, and (bars, places), for where around it that lies.
    """
    # The form's network has learnt from more songs than the harmony model has.
    weight = 0 if bars.is_song else read_config(network_folder("harmony")).get("phrase_weight", 0)
    nearest = np.floor(np.interp(harmony.times, barlines, np.arange(len(barlines))) + 0.5).astype(int)
    chances = np.bincount(nearest, harmony.phrase_starts, len(barlines))[:, None].clip(DOUBTS, 1 - DOUBTS)
    odds = np.log(chances / (1 - chances) * (1 - NEUTRAL) / NEUTRAL)
    steps = harmony.times[1:].searchsorted(bars.start_times + EARLY)
    return weight * WEIGHTS * odds, weight * np.log(harmony.phrase_starts[steps] + DOUBTS[PHRASES])


def key_of(passage: Occurrence, harmony: Harmony) -> str | None:
    """The local key that lasts longest in a passage, if it has pitched notes."""
    if not (harmony.keys and len(passage.notes)):
        return None
    lengths = defaultdict[str, float](float)
    for local in harmony.keys:
        lengths[str(local.key)] += max(min(local.end, passage.end) - max(local.start, passage.start), 0)
    return max(lengths, key=lengths.__getitem__)
