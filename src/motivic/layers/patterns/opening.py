"""The main idea: the start of the first tune that the piece comes back to, after any introduction."""

import numpy as np

from motivic.arrays import NONE, Floats, Ints, expand_ranges, find_sorted
from motivic.layers.patterns.candidates import USUAL_NOTES
from motivic.melody import Voices
from motivic.melody.alignment import scale_steps
from motivic.melody.statements import Statements
from motivic.models.runner import load_network
from motivic.music.notes import STRIDE
from motivic.music.notes import TICKS_PER_QUARTER as QUARTER

CANDIDATES = 160  # the first notes that may be the tune's
SURE = 6  # log odds. Beyond them a note is surely in the tune, or surely not
OPENINGS, ENDINGS = 2, 3  # how many of each are tried
SHORTEST, LONGEST = 4, 14  # notes of a main idea
DEEPEST_BREATH = 4  # times the length of the note before
CLOSE_STEP = 0.5  # of what an exact one earns
RETURNS = 12  # the most that are followed from one note


def opening_chances(voices: Voices, tune: Ints, odds: Floats) -> Floats:
    """For each note, the chance that the main idea starts on it.

    Args:
        voices: The piece.
        tune: Its notes in the voices, in order.
        odds: The log odds that each note of the voices is in the tune.
    """
    chances, (notes, traits) = np.zeros(len(voices)), opening_traits(voices, tune, odds)
    scores = load_network("opening")(traits=traits[None])["scores"][0, : len(notes)]
    chances[notes] = np.exp(scores - np.logaddexp.reduce(scores))
    return chances


def opening_figures(voices: Voices, tune: Ints, chances: Floats) -> tuple[list[Ints], Floats]:
    """Lines that may be the main idea, from the likeliest first notes; and how well each ends.

    A line ends well on a note that is long for the one before it, and stops where it would begin again.
    """
    lines, endings = list[Ints](), list[float]()
    for first in np.argsort(-chances, kind="stable")[:OPENINGS]:
        line = np.append(first, tune[voices.ticks[tune] > voices.ticks[first]][:LONGEST])
        pitches, gaps = voices.pitches[line].tolist(), np.diff(voices.ticks[line])
        turns = [at for at in range(SHORTEST, len(line)) if pitches[at : at + SHORTEST] == pitches[:SHORTEST]]
        breaths = np.minimum(gaps[1:] / gaps[:-1], DEEPEST_BREATH)
        breaths = breaths[SHORTEST - 2 : min(turns, default=LONGEST) - 1]
        for end in np.argsort(-breaths, kind="stable")[:ENDINGS]:
            lines.append(line[: SHORTEST + end])
            endings.append(np.sqrt(breaths[end]))
    return lines, np.array(endings)


def idea_worths(statements: Statements, chances: Floats) -> Floats:
    """For each figure, how good a main idea it is: it opens the theme, and it returns often and whole."""
    found, counts = statements.found, statements.total(1).clip(1)
    opens = np.bincount(found.figures, chances[found.notes[found.firsts]], len(counts))
    # A figure whose statements stop short has run past the idea, and one with loose ones is a scrap of it.
    whole = statements.total(found.scores**2 * (found.counts >= found.sizes))
    # One whose first step never returns has only borrowed the note before an idea.
    opens *= statements.total(found.gains[found.firsts + 1] > CLOSE_STEP) > 1
    unusual = np.log(statements.total(found.sizes).clip(1) / counts / USUAL_NOTES)
    return opens * whole / counts * np.log(whole.clip(1)) * np.exp(-(unusual**2))


def opening_traits(voices: Voices, tune: Ints, odds: Floats) -> tuple[Ints, Floats]:
    """The candidates in order of time, and what the model reads of each, with rows of zeros after them."""
    is_in_tune = np.bincount(tune, minlength=len(voices)) > 0
    odds = np.where(is_in_tune, np.maximum(odds, 0), odds).clip(-SURE, SURE)
    # The tune is least sure of its first notes, so those that it nearly took are candidates too.
    notes = np.flatnonzero((odds > -SURE) & (voices.ticks < voices.ticks[tune[-1]]))[:CANDIDATES]
    ticks, pitches, lengths = voices.ticks[notes], voices.pitches[notes], voices.lengths[notes]
    following = voices.ticks[tune].searchsorted(ticks, "right")
    before, after = tune[voices.ticks[tune].searchsorted(ticks) - 1], tune[following]
    is_first = voices.ticks[before] >= ticks
    pace = np.median(np.diff(voices.ticks[tune], prepend=-QUARTER))
    silence = np.where(is_first, np.inf, ticks - voices.ticks[before] - voices.lengths[before])
    leaps = voices.pitches[after] - pitches
    columns = [
        np.ones(len(notes)),
        is_in_tune[notes],
        odds[notes] / SURE,
        is_first,
        ticks == voices.ticks[0],
        np.log1p((ticks - voices.ticks[0]) / QUARTER) / 2,
        (ticks - voices.ticks[0]) / np.ptp(voices.ticks).clip(1) * 4,
        np.log1p((silence / pace).clip(0, 16)),
        np.log((voices.ticks[after] - ticks) / pace).clip(-2, 3),
        np.log(lengths / pace).clip(-2, 3),
        np.abs(leaps) / 12,
        np.sign(leaps),
        (pitches - np.median(voices.pitches[tune])) / 12,
        voices.parts[after] == voices.parts[notes],
        np.log(np.bincount(voices.onset_numbers)[voices.onset_numbers[notes]]),
        voices.is_covered[notes],
        *_returns(voices, tune, notes, following),
    ]
    return notes, np.pad(np.column_stack(columns).astype(float), ((0, CANDIDATES - len(notes)), (0, 0)))


def _returns(voices: Voices, tune: Ints, notes: Ints, following: Ints) -> list[Floats]:
    """How the music from each note on comes back, in any key. `following` is the tune's next note.

    A verse or a recapitulation returns at length from its first note, and what led to it does not.
    """
    ticks, pitches = voices.ticks[tune], voices.pitches[tune]
    steps = np.append(np.diff(ticks).clip(max=255) * 16 + scale_steps(np.diff(pitches)).clip(-7, 7), [-8] * 3)
    figures = (steps[:-2] << 26) + (steps[1:-1] << 13) + steps[2:]  # of four notes
    order = np.argsort(figures, kind="stable")
    firsts = np.argsort(order)[following] + 1
    stops = np.minimum(figures[order].searchsorted(figures[following], "right"), firsts + RETURNS)
    owners, later = expand_ranges(firsts, stops)
    keys, places = voices.ticks * STRIDE + voices.pitches, following[owners]
    shifts = keys[tune[order[later]]] - keys[tune[places]]

    def share(start: int, stop: int) -> Floats:
        """Of the tune's notes so far from each place, those that sound again after its shift."""
        pairs, own = expand_ranges((places + start).clip(0), (places + stop).clip(0, len(tune)))
        is_back = find_sorted(keys, keys[tune[own]] + shifts[pairs]) != NONE
        return np.bincount(pairs, is_back, len(places)) / (stop - start)

    def most(values: Floats) -> Floats:
        np.maximum.at(result := np.zeros(len(notes)), owners, values)
        return result

    is_back = find_sorted(keys, keys[notes[owners]] + shifts) != NONE
    short, long, lead_in = share(0, 8) * is_back, share(0, 40), share(-5, -1)
    lags = (ticks[order[later]] - ticks[places]) / np.ptp(voices.ticks).clip(1)
    return [
        np.log1p(np.bincount(owners, short, len(notes))),
        most(short),
        most(long),
        most(long * is_back * (1 - lead_in)),
        most(short * np.sqrt(lags)),
        most(short * (pitches[order[later]] == pitches[places])),
    ]
