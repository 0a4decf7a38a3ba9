"""Where a figure starts and ends: at long notes or rests, and before its statements go their own ways."""

import numpy as np

from motivic.arrays import NONE, Flags, Floats, Ints
from motivic.melody import Figure, Voices
from motivic.melody.comparison import DISTINCTIVE_NOTES, Comparison
from motivic.melody.figure import MOST_NOTES
from motivic.melody.matching import Statements, compare_figures
from motivic.melody.steps import OCTAVE

SURE = 0.9  # what each step earns, in the statements that decide where a figure ends
AGREED = 0.7  # a note belongs to the figure if it earns this in the average statement
CLOSING_BONUS = 0.3  # for ending on a long note, or before a rest
LEAST_KEPT = 0.6  # of a figure's notes, when it is cut back
SHORTEST_LOOP = 4  # notes
LONG_PHRASE, UPBEAT = 16, 2  # notes
PHRASE_REST = 0.5  # in quarters


def one_turn(voices: Voices, notes: Ints) -> Ints:
    """A figure that only goes round and round is its first turn."""
    steps = np.diff([voices.ticks[notes], voices.pitches[notes]]).T.tolist()
    for size in range(SHORTEST_LOOP, len(notes) // 2 + 1):
        if steps[size:] == steps[:-size] and voices.pitches[notes[size]] == voices.pitches[notes[0]]:
            return notes[:size]
    return notes


def carried_on(voices: Voices, notes: Ints, starts: Ints, ends: Ints) -> Ints:
    """Takes a figure that starts or stops in mid-phrase out to the phrase's edge, if its statements agree.

    Args:
        voices: The piece.
        notes: The figure.
        starts: The first note of each of its statements.
        ends: The last note of each.
    """
    is_long = (voices.gaps >= np.diff(voices.ticks[notes]).max()) & (voices.lengthening > 0)
    ends_phrase = is_long | (voices.rest_after >= PHRASE_REST)
    starts_phrase = (voices.preceding == NONE) | ends_phrase[voices.preceding]

    def beyond(note: int, edges: Ints, links: Ints, is_edge: Flags, room: int) -> list[int]:
        added, needed = list[int](), max(AGREED * len(edges), 2)
        while not is_edge[note]:
            here = np.append(note, edges)
            there = links[here]
            gaps = voices.ticks[there] - voices.ticks[here]
            ways = np.sign(voices.pitches[there] - voices.pitches[here])
            note, edges = there[0], there[(there != NONE) & (gaps == gaps[0]) & (ways == ways[0])][1:]
            if len(edges) < needed or len(added) == room:
                return []
            added.append(note)
        return added

    room = MOST_NOTES - len(notes)
    after = beyond(notes[-1], ends, voices.following, ends_phrase, room)
    before = beyond(notes[0], starts, voices.preceding, starts_phrase, room - len(after))
    return np.array([*before[::-1], *notes, *after])


def are_jumps(voices: Voices, notes: Ints, later: Ints) -> Flags:
    """Whether each step leaps an octave into another voice, as the top line does where the tune rests."""
    return (np.abs(voices.pitches[later] - voices.pitches[notes]) >= OCTAVE) & (
        voices.following[notes] != later
    )


def first_phrase(voices: Voices, notes: Ints) -> Ints:
    """A figure without an upbeat that is the accompaniment's, and up to a rest if it is long."""
    jumps = np.flatnonzero(are_jumps(voices, notes[:-1], notes[1:])[:UPBEAT])
    if len(jumps) and len(notes) > 2 * UPBEAT:
        notes = notes[jumps[-1] + 1 :]
    rests = np.flatnonzero(voices.rest_after[notes[:LONG_PHRASE]] >= PHRASE_REST) + 1
    return notes[: rests[-1]] if len(notes) > LONG_PHRASE and (rests >= DISTINCTIVE_NOTES).any() else notes


def cut_back(voices: Voices, notes: Ints) -> Ints:
    """Cuts a figure back to an earlier long note or rest, if its statements go their own ways from there."""
    known = max(round(LEAST_KEPT * len(notes)), DISTINCTIVE_NOTES)
    may_end = voices.closing[notes] >= 0.5
    may_end[: known - 1], may_end[-1] = False, True
    if may_end.sum() == 1:
        return notes
    return notes[: np.where(may_end, worth_of_endings(voices, notes, known, AGREED), -np.inf).argmax() + 1]


def worth_of_endings(voices: Voices, notes: Ints, known: int, agreed: Floats | float) -> Floats:
    """For each note as the last: how far beyond `agreed` the statements of the `known` notes follow."""
    compared = compare_figures(voices, [Figure.of(voices, notes)], [(1, 1.0)])
    gains, weights = step_gains(compared)
    likeness = gains[:, :known] @ weights[:known] / weights[:known].sum()
    is_other = ~np.isin(compared.starts, notes[:3])
    gains = gains[Statements.kept_apart(compared, likeness * (likeness >= SURE) * is_other).rows]
    agreement = gains.mean(axis=0) if len(gains) else 1
    return np.cumsum((agreement - agreed) * weights) + CLOSING_BONUS * np.maximum(voices.closing[notes], 0)


def step_gains(compared: Comparison) -> tuple[Floats, Floats]:
    """(alignments, notes): what the step to each note of the figure earns; and how much each counts.

    Long notes count for more than a flourish. The first and last steps are often altered, and
    count half. So does the length of the first note.
    """
    found, gaps = compared.found, np.diff(compared.figures.ticks)
    gains = np.zeros((len(found), len(gaps) + 1))
    gains[found.owners, found.models] = compared.gains + compared.lateness * (found.models == 1) / 2
    weights = np.sqrt(gaps) / np.sqrt(gaps).mean()
    weights[[0, -1]] = np.minimum(weights[[0, -1]], 1) / 2
    return gains, np.append(0, weights)
