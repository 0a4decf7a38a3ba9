"""Chooses a piece's patterns: a shortlist of the candidates, their statements, and then a diverse few."""

import numpy as np

from motivic.arrays import NONE, Floats, Ints
from motivic.layers.patterns.candidates import SHORTEST_RUN, VoiceChain
from motivic.layers.patterns.chance import runs_beyond_chance
from motivic.layers.patterns.opening import idea_worths, opening_chances, opening_figures
from motivic.layers.patterns.subject import find_subject
from motivic.melody import Figure, Match, Voices
from motivic.melody.judging import judge
from motivic.melody.statements import TRANSFORMATIONS, Statements, believed, candidates

SHORTLIST, LOOKED_AT = 28, 2000
MOST_SHARED = 0.25  # of a shortlisted run's onsets with better runs
MOST_PATTERNS = 12
FEWEST_ENTRIES = 3  # of a subject, whose merit is infinite
LEAST_MERIT = 0.1  # as a share of the best figure's; below this a figure is filler
MOST_TOGETHER = 0.5  # the share of a figure's onsets that it may have in common with better figures
LEAST_SCORE = 0.5  # of a statement: search can offer a looser likeness, but a pattern should be plain to hear
CAUTION = 0.6  # less than a search has, since LEAST_SCORE has kept out the loosest likenesses


def find_figures(voices: Voices, tune: Ints, odds: Floats) -> list[list[Match]]:
    """The statements of each figure, in order of time. The main idea comes first, and then the likeliest.

    `tune` holds the tune's notes in the `voices`, and `odds` the log odds that each note is one of them.
    """
    lines, merits = _shortlist(voices, tune)
    chances = opening_chances(voices, tune, odds) if lines else np.zeros(0)
    ideas, endings = opening_figures(voices, tune, chances)
    lines, merits = ideas + lines, np.append(np.zeros(len(ideas)), merits)
    if (subject := find_subject(voices)) is not None:
        lines, merits = [*lines, subject], np.append(merits, np.inf)
    if not lines:
        return []
    found = candidates(voices, [Figure.of(voices, line) for line in lines], TRANSFORMATIONS)
    statements = believed(found.take(np.flatnonzero(found.scores >= LEAST_SCORE)), caution=CAUTION)
    counts, found = statements.total(1), statements.found
    # A subject takes its turn as the tune, which a broken chord that opens the piece alone never does.
    as_tune = statements.total(2 * found.total(np.isin(found.notes, tune)) > found.counts)
    is_subject = (counts >= FEWEST_ENTRIES) & (as_tune > 0)
    merits = np.where(np.where(merits == np.inf, is_subject, counts > 1), merits, 0)
    if 0 < merits.max() < np.inf:
        worths = idea_worths(statements, chances)
        worths[: len(ideas)] *= endings
        merits[(worths if worths.any() else merits).argmax()] = np.inf
    return statements.of_figures(_distinct(statements, merits)[:MOST_PATTERNS])


def _shortlist(voices: Voices, tune: Ints) -> tuple[list[Ints], Floats]:
    """The notes of the runs that are worth following, and their merits: how likely each is to be a motif."""
    chain, columns, merits = VoiceChain(voices, tune), np.zeros((3, 0), np.int64), np.zeros(0)
    for runs in runs_beyond_chance(chain):
        kinds = runs.kinds + columns[2].max(initial=NONE) + 1
        columns = np.hstack([columns, [runs.places, runs.sizes, kinds]])
        merits = np.append(merits, judge("motifs", runs.traits()).round(5))
    places, sizes, kinds = columns
    best = np.zeros(kinds.max(initial=0) + 1)
    np.maximum.at(best, kinds, merits)
    count = min(LOOKED_AT, np.count_nonzero(best > LEAST_MERIT * best.max()))
    ranked = np.argsort(-best, kind="stable")[:count]
    # A listener knows a figure by the first time that it is plain to hear.
    members = np.flatnonzero(best[kinds] >= best[ranked].min(initial=np.inf))
    is_faint = merits[members] < best[kinds[members]] / 2
    members = members[np.lexsort((-merits[members], chain.ticks[places[members]], is_faint, kinds[members]))]
    onsets, uses, chosen = voices.onset_numbers[chain.notes], np.zeros(len(voices)), list[int]()
    for first, stop in kinds[members].searchsorted([ranked, ranked + 1]).T.tolist():
        run = members[first]
        if uses[onsets[places[run] : places[run] + sizes[run]]].sum() <= MOST_SHARED * sizes[run]:
            uses[onsets[places[members[first:stop], None] + np.arange(sizes[run])]] += 1
            chosen.append(run)
            if len(chosen) == SHORTLIST:
                break
    lines = [_one_turn(chain, places[run], sizes[run]) for run in chosen]
    return lines, best[kinds[chosen]]


def _one_turn(chain: VoiceChain, place: int, size: int) -> Ints:
    """A run's notes, or the first turn of an ostinato. To the model, any stretch of that recurs alike."""
    notes, gaps, pitches = (
        each[place : place + 2 * size].tolist() for each in (chain.notes, chain.gaps, chain.pitches)
    )
    for turn in range(SHORTEST_RUN + 1, size):
        stop = max(size, 2 * turn)
        if pitches[turn:stop] == pitches[: stop - turn] and gaps[turn : stop - 1] == gaps[: stop - 1 - turn]:
            return np.array(notes[:turn])
    return np.array(notes[:size])


def _distinct(statements: Statements, merits: Floats) -> list[int]:
    """The figures of any merit, best first, less those that mostly sound with better ones."""
    found, kept = statements.found, []
    figures, onsets = found.figures[found.owners], np.unique(found.ticks, return_inverse=True)[1]
    is_taken = np.zeros(len(onsets), bool)
    for figure in np.argsort(-merits, kind="stable")[: np.count_nonzero(merits)].tolist():
        if is_taken[own := onsets[figures == figure]].mean() <= MOST_TOGETHER:
            is_taken[own] = True
            kept.append(figure)
    return kept
