"""Finds a figure's varied statements anywhere in the texture: the same rhythm, on like intervals.

Voices only propose figures. Matching ignores them, so a statement is found even where they were misjudged.
"""

import numpy as np

from motivic.arrays import Flags, Floats, Ints
from motivic.compiled import compiled
from motivic.layers.patterns.figures import Figures
from motivic.melody.texture import Texture
from motivic.music.notes import TICKS_PER_QUARTER

# A statement may cost this much for each note beyond the first few.
ALLOWANCE, FREE_OF_ALLOWANCE = 0.3, 1.2
PLAIN_RHYTHM = (
    0.3  # the share of that left to a rhythm that runs all through the piece, and so proves nothing
)
MISSING = 1.0
SEMITONE_OFF = 0.1  # as when a figure moves within the scale
SAME_DIRECTION, PER_SEMITONE = 0.2, 0.05
OTHER_DIRECTION, OTHER_PER_SEMITONE = 0.8, 0.02
INNER, COVERED = 0.4, 0.1  # a note that is hidden where the prototype's is not
PER_DOUBLING = 0.3  # of a note's length
OFF_BEAT, WEAK_OPENING, WEAK_CLOSING = 0.5, 0.3, 0.5
CERTAIN_NOTES = 5  # an exact statement of this many notes counts wherever it falls
DOUBLING_SHARE = 0.6  # a statement that shares more of its onsets with better ones only doubles them


def with_variants(texture: Texture, prototypes: Ints) -> Figures:
    """The `prototypes`, each with all its statements. No two of these share more than one note."""
    ticks, steps = texture.ticks, texture.steps
    first_at_tick = np.searchsorted(ticks, np.arange(ticks[-1] + 2))
    arrays = ticks, texture.pitches, np.log2(texture.lengths), texture.is_inner, texture.is_covered
    size = prototypes.shape[1]
    allowance = ALLOWANCE * (size - FREE_OF_ALLOWANCE)
    shares = np.minimum(PLAIN_RHYTHM + _rhythm_surprise(texture, prototypes), 1)
    matches, notes, costs = np.zeros((len(texture), size), np.int64), [], []
    for prototype, share in zip(prototypes, shares, strict=True):
        cost = np.zeros(len(texture))
        _follow(*arrays, first_at_tick, prototype, share * allowance, cost, matches)
        starts = np.flatnonzero(cost <= share * allowance)
        is_certain = (cost[starts] <= COVERED) & (size >= CERTAIN_NOTES)
        cost[starts] += _placing_costs(texture, prototype, starts, matches[starts, -1])
        starts = starts[is_certain | (cost[starts] <= allowance)]
        # Of equal statements the highest is heard, and the earliest of those sets where the next begins.
        starts = starts[np.lexsort((-texture.pitches[starts], ticks[starts], cost[starts].round(6)))]
        kept = np.zeros(len(texture), bool)
        _keep_apart(matches, starts, steps, np.zeros_like(kept), np.zeros_like(kept), kept)
        notes.append(matches[kept].astype(np.int32))
        costs.append(cost[kept])
    owners = np.repeat(np.arange(len(prototypes)), [len(cost) for cost in costs])
    return Figures(prototypes, owners, np.concatenate(notes), np.concatenate(costs))


def _placing_costs(texture: Texture, prototype: Ints, firsts: Ints, lasts: Ints) -> Floats:
    """For statements that fall elsewhere in the beat, or that the notes around them set off less clearly."""
    return (
        OFF_BEAT * ((texture.ticks[firsts] - texture.ticks[prototype[0]]) % TICKS_PER_QUARTER != 0)
        + WEAK_OPENING * np.maximum(texture.opening[prototype[0]] - texture.opening[firsts], 0)
        + WEAK_CLOSING * np.maximum(texture.closing[prototype[-1]] - texture.closing[lasts], 0)
    )


def _rhythm_surprise(texture: Texture, prototypes: Ints) -> Floats:
    """The mean of -log(the share of the top line's steps that take as long as one of the prototype's)."""
    usual, gaps = np.sort(np.diff(texture.ticks[texture.skyline])), np.diff(texture.ticks[prototypes])
    alike = np.searchsorted(usual, gaps, side="right") - np.searchsorted(usual, gaps)
    return -np.log((alike + 1) / (len(usual) + 1)).mean(axis=1)


@compiled
def _follow(
    ticks: Ints,
    pitches: Ints,
    log_lengths: Floats,
    is_inner: Flags,
    is_covered: Flags,
    first_at_tick: Ints,
    prototype: Ints,
    allowance: float,
    costs: Floats,
    matches: Ints,
) -> None:
    """From every note, take the best note at each of the prototype's onsets, until the cost is too high."""
    for start in range(len(ticks)):
        last_found = 0
        for i in range(len(prototype)):
            if costs[start] > allowance:
                break
            model, previous = prototype[i], matches[start, last_found] if i else start
            tick = ticks[start] + ticks[model] - ticks[prototype[0]]
            wanted = pitches[model] - pitches[prototype[last_found]]
            low, high = start, start + 1
            if i:
                low, high = (first_at_tick[tick], first_at_tick[tick + 1]) if tick <= ticks[-1] else (0, 0)
            lowest, matches[start, i] = MISSING, previous
            for note in range(low, high):
                interval = pitches[note] - pitches[previous]
                error = abs(interval - wanted)
                if error == 0:
                    cost = 0.0
                elif interval * wanted <= 0:
                    cost = OTHER_DIRECTION + OTHER_PER_SEMITONE * error
                elif error == 1:
                    cost = SEMITONE_OFF
                else:
                    cost = min(SAME_DIRECTION + PER_SEMITONE * error, OTHER_DIRECTION)
                cost += INNER * (is_inner[note] > is_inner[model])
                cost += COVERED * (is_covered[note] > is_covered[model])
                if i < len(prototype) - 1:
                    cost += PER_DOUBLING * min(abs(log_lengths[note] - log_lengths[model]), 1.0)
                if cost <= lowest:
                    lowest, matches[start, i] = cost, note
            costs[start] += lowest
            if matches[start, i] != previous:
                last_found = i


@compiled
def _keep_apart(
    matches: Ints, starts: Ints, steps: Ints, is_taken: Flags, is_busy: Flags, kept: Flags
) -> None:
    for start in starts:
        shared = simultaneous = 0
        for note in matches[start]:
            shared += is_taken[note]
            simultaneous += is_busy[steps[note]]
        if shared <= 1 and simultaneous <= DOUBLING_SHARE * matches.shape[1]:
            kept[start] = True
            for note in matches[start]:
                is_taken[note] = is_busy[steps[note]] = True
