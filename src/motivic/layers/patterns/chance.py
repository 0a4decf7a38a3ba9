"""Tells the runs that a composer repeated from those that chance would repeat.

Chance is a player with the piece's own habits and no memory. It takes each gap as often as the piece does,
and each interval as often as the piece does after the last interval, or else from the same pitch.
"""

import numpy as np

from motivic.arrays import Floats, Ints
from motivic.layers.patterns.candidates import NEVER, Runs, VoiceChain, numbered, recurring_runs

LEAST_RARITY = 0.4  # nats for one interval: a habit that is followed without fail is an ostinato
MOST_RARITY = 4.0  # nats for one gap or interval, so that a few odd leaps prove nothing
# A short piece says little about its habits, so some imagined steps draw them towards equal choices.
PRIOR_STEPS = 30
GAP_CHOICES, INTERVAL_CHOICES, DIRECTIONS = 4, 8, 3
LEAST_EXCESS = 0.7  # the log of how many times commoner than by chance a run must be
BEYOND_CHANCE = 3.0  # nats, after allowing for the number of places at which a run could start
OPENING = 4.0  # nats that a run is spared if it opens the piece, since only one place does


def runs_beyond_chance(chain: VoiceChain) -> list[Runs]:
    """The runs whose kind or family is too common for chance, in batches.

    A rhythm that returns makes many contours return with it. So there are none at all unless some kind is too
    common even for the places that have its rhythm: until then the piece has a metre, but no melody.
    """
    always, ways = np.zeros_like(chain.steps), np.sign(chain.steps)
    gaps = _rarity(chain, chain.gaps, GAP_CHOICES, always)
    steps, contour = (
        [_rarity(chain, moves, choices, given) for given in (np.roll(chain.steps, 1), chain.pitches)]
        for moves, choices in ((chain.steps, INTERVAL_CHOICES), (ways, DIRECTIONS))
    )
    batches, has_melody = [], False
    for runs in recurring_runs(chain):
        in_rhythm = len(chain.voices) * np.exp(-runs.over_steps(gaps))
        of_kind, of_family = _odds(runs, runs.kinds, steps), _odds(runs, runs.families, contour)
        if not has_melody:
            others = runs.in_rhythm - np.bincount(runs.kinds)[runs.kinds]
            surprises = _surprise(runs, runs.kinds, np.maximum(in_rhythm, others) * of_kind)
            has_melody = bool((surprises > BEYOND_CHANCE).any())
        surprises = np.maximum(
            _surprise(runs, runs.kinds, in_rhythm * of_kind),
            _surprise(runs, runs.families, in_rhythm * of_family),
        )
        batches.append(runs.take(np.flatnonzero(surprises > BEYOND_CHANCE)))
    return [runs for runs in batches if len(runs) and has_melody]


def _rarity(chain: VoiceChain, values: Ints, choices: int, given: Ints) -> Floats:
    """In nats, how rare the value at each place is, among the other places with the same `given`."""
    # A step of the tune that a voice takes too is counted once, or it would pass for a habit.
    is_counted = np.where(chain.is_after_voices, chain.strays, chain.goes_on)

    def others(labels: Ints) -> Floats:
        groups = numbered(labels)
        return (np.bincount(groups, is_counted)[groups] - chain.goes_on).clip(0)

    overall = (others(values) + PRIOR_STEPS / choices) / (is_counted.sum() + PRIOR_STEPS)
    rarity = np.log((others(given) + PRIOR_STEPS) / (others(values * NEVER + given) + PRIOR_STEPS * overall))
    return np.minimum(rarity, MOST_RARITY)


def _odds(runs: Runs, groups: Ints, habits: list[Floats]) -> Floats:
    """The chance that a run moves as those of each one's group do, by the habit that explains it best."""
    totals = np.min(
        [np.bincount(groups, runs.over_steps(np.maximum(rarity, LEAST_RARITY))) for rarity in habits], axis=0
    )
    return np.exp(-totals / np.bincount(groups))[groups]


def _surprise(runs: Runs, groups: Ints, expected: Floats) -> Floats:
    """In nats, how unlikely it is that any run would return as often as each one's group does."""
    # A trill or a scale overlaps itself many times at once, so returns are counted in lengths of the run.
    firsts = np.full(len(groups), NEVER)
    np.minimum.at(firsts, groups, runs.ticks)
    turns = np.sort(groups * NEVER + (runs.ticks - firsts[groups]) // runs.spans)
    returns = np.bincount(turns // NEVER, np.diff(turns, prepend=-1) != 0)[groups] - 1
    excess = np.log(np.maximum(returns, 1e-9) / expected)
    chernoff = returns * (excess - 1) + expected  # a bound on the tail of a Poisson count
    voices = runs.chain.voices
    tries = np.log(len(voices)) - OPENING * (firsts[groups] == voices.ticks[0])
    return np.where(excess > LEAST_EXCESS, chernoff - np.maximum(tries, 0), 0)
