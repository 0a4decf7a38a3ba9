"""What tells a motif from any other run of notes that happens to recur."""

import numpy as np
from numpy.typing import ArrayLike

from motivic.arrays import NONE, Floats, Ints
from motivic.layers.patterns.figures import Figures
from motivic.melody.texture import Texture
from motivic.music.notes import TICKS_PER_QUARTER

USUAL_NOTES, USUAL_COUNT, USUAL_TICKS = 7, 12, 4 * TICKS_PER_QUARTER
LONG_PIECE_ONSETS = 600


def traits(texture: Texture, figures: Figures) -> dict[str, Floats]:
    """Each trait, with one value for each figure."""
    ticks, pitches, following = texture.ticks, texture.pitches, texture.following
    owners, notes, prototypes = figures.owners, figures.notes, figures.prototypes
    firsts, lasts, size = notes[:, 0], notes[:, -1], notes.shape[1]
    counts = np.bincount(owners)

    def mean(values: ArrayLike) -> Floats:
        return np.bincount(owners, np.asarray(values, np.float64)) / counts

    def agreement(values: Ints) -> Floats:
        """The chance that two of a figure's occurrences have one value."""
        values = values - values.min()
        pairs, sizes = np.unique(owners * (values.max() + 1) + values, return_counts=True)
        return np.bincount(pairs // (values.max() + 1), sizes**2) / counts**2

    length = np.full(len(figures), np.log(size / USUAL_NOTES))
    # A short tune has no room for as many statements as a sonata.
    room = np.clip((texture.steps[-1] + 1) / LONG_PIECE_ONSETS, 1 / 4, 1)
    count = np.log(counts / (USUAL_COUNT * room))
    span = np.log((ticks[prototypes[:, -1]] - ticks[prototypes[:, 0]]) / USUAL_TICKS)
    next_move = 3 * texture.gaps[lasts] + np.sign(pitches[following[lasts]] - pitches[lasts])
    until_next = np.append(ticks[firsts[1:]] - ticks[lasts[:-1]], 0) * (np.diff(owners, append=NONE) == 0)
    return {
        "length": length,
        "unusual_length": length**2,
        "count": count,
        "unusual_count": count**2,
        "unusual_span": span**2,
        "variation": mean(figures.costs / size),
        "rhythmic_variety": np.log(_distinct(np.diff(ticks[prototypes]))),
        "pitch_variety": _distinct(pitches[prototypes]) / size,
        "note_length": mean(np.log2(texture.lengths / np.median(texture.lengths))[notes].mean(axis=1)),
        "height": mean(((pitches - pitches.mean()) / 12)[notes].mean(axis=1)),
        "covered": mean(texture.is_covered[notes].mean(axis=1)),
        "in_one_voice": mean((following[notes[:, :-1]] == notes[:, 1:]).mean(axis=1)),
        "rests_within": mean(texture.rests[notes[:, :-1]].sum(axis=1)),
        "opening": mean(texture.opening[firsts]),
        "follows_rest": mean(texture.follows_rest[firsts]),
        "closing": mean(texture.closing[lasts]),
        "same_continuation": agreement(np.where(following[lasts] == NONE, -np.arange(len(lasts)), next_move)),
        "same_key": agreement(pitches[firsts]),
        "same_beat": agreement(ticks[firsts] % (2 * TICKS_PER_QUARTER)),
        "restated_at_once": mean(
            (until_next > 0) & (until_next <= texture.lengths[lasts] + TICKS_PER_QUARTER)
        ),
    }


def _distinct(rows: Ints) -> Ints:
    return 1 + np.count_nonzero(np.diff(np.sort(rows)), axis=1)
