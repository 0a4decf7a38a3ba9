"""What the form takes from the harmony: chords and cadences, the odds that a phrase starts, and keys.

The form's network learns from the harmony's open twin alone, since the default is not for commercial use.
"""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from motivic.arrays import Floats
from motivic.bars.grid import EARLY
from motivic.layers.form.profiles import Profiles
from motivic.layers.harmony import Harmony
from motivic.models.identity import read_config
from motivic.models.runner import network_folder
from motivic.music.chords import pitch_class
from motivic.music.occurrence import Occurrence
from motivic.song import Song

TRAITS = 19  # that the harmony gives each bar
DOUBT = 0.02  # its probabilities are kept this far from 0 and 1
NEUTRAL = 0.25  # a probability that speaks neither for a boundary nor against it
# The form's network leans on repeats, so the harmony counts for more in a piece of few bars.
EVEN_BARS, WEIGHTS = 100, (0.5, 3.0)  # the length at which its weight is 1, and the least and the most
SECTION_SHARE = 0.5  # of that weight, since it knows less of sections


def with_harmony(bars: Profiles, song: Song) -> Profiles:
    """The bars with more `traits`: their cadences, and their chords within the local key."""
    harmony, edges = song.harmony, song.grid.edges
    traits, lengths = np.zeros((len(edges) - 1, TRAITS), dtype=np.float32), np.diff(edges)
    for cadence in harmony.cadences:
        bar, share = divmod(np.interp(cadence.start, edges, np.arange(len(edges))) + 0.01, 1)
        kinds = cadence.type == "PAC", cadence.type == "HC", cadence.type not in ("PAC", "HC"), share > 0.3
        traits[min(int(bar), len(traits) - 1), :4] += cadence.confidence * np.array(kinds)
    if harmony.key and harmony.keys and harmony.chords:
        times = edges[:-1, None] + lengths[:, None] * [0.05, 0.55, 0.9]
        chords = np.searchsorted([chord.start for chord in harmony.chords[1:]], times)
        keys = np.searchsorted([local.start for local in harmony.keys[1:]], times)
        described = np.array([(each.root, each.inversion, each.end - each.start) for each in harmony.chords])
        roots, inversions, durations = np.moveaxis(described[chords], 2, 0)
        tonics = np.array([pitch_class(local.key.tonic) for local in harmony.keys])[keys]
        columns = [
            *((roots - tonics) % 12 == degree for degree in (0, 7)),
            inversions == 0,
            tonics[:, 0] == pitch_class(harmony.key.tonic),
            keys[:, -1] != np.roll(keys[:, -1], 1),
            chords[:, 0] != np.roll(chords[:, -1], 1),
            np.log1p(chords[:, -1] - chords[:, 0]),
            (durations[:, 0] / lengths).clip(max=4) / 2,
            (roots[:, 0] - np.roll(roots[:, -1], 1)) % 12 == 5,
        ]
        traits[:, 4:] = np.column_stack(columns)
    return replace(bars, traits=np.hstack([bars.traits, traits[bars.indexes]]))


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
    chances = np.bincount(nearest, harmony.phrase_starts, len(barlines))[:, None].clip(DOUBT, 1 - DOUBT)
    odds = np.log(chances / (1 - chances) * (1 - NEUTRAL) / NEUTRAL)
    odds = odds * np.clip(EVEN_BARS / len(bars), *WEIGHTS) * [1, SECTION_SHARE]
    steps = harmony.times[1:].searchsorted(bars.start_times + EARLY)
    return weight * odds, weight * np.log(harmony.phrase_starts[steps] + DOUBT)


def key_of(passage: Occurrence, harmony: Harmony) -> str | None:
    """The local key that lasts longest in a passage, if it has pitched notes."""
    if not (harmony.keys and len(passage.notes)):
        return None
    lengths = defaultdict[str, float](float)
    for local in harmony.keys:
        lengths[str(local.key)] += max(min(local.end, passage.end) - max(local.start, passage.start), 0)
    return max(lengths, key=lengths.__getitem__)
