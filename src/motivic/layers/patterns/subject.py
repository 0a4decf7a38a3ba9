"""The subject of an imitative piece: what one voice announces alone, and the next to enter takes up."""

import numpy as np

from motivic.arrays import NONE, Floats, Ints
from motivic.melody import Figure, Voices
from motivic.melody.alignment import Alignments, Figures
from motivic.melody.figure import MOST_NOTES
from motivic.melody.statements import Statements, candidates
from motivic.melody.varied import varied

FEWEST_NOTES = 4
ANSWER_NOTES, ANSWER_LIKENESS = 12, 0.55  # of the opening, by which the answer is known
SHORTEST, LONGEST = 0.6, 1.1  # a subject's length, as a share of the time until the answer
SHORT_SUBJECT = 8  # notes; a subject that is answered sooner may go on under the answer
SURE = 0.9  # what each step earns, in the entries that decide where the subject ends
# A note belongs to the subject if it earns this in the average entry, before and after the answer begins.
AGREED, AGREED_UNDER_ANSWER = 0.7, 0.8
CLOSING_BONUS = 0.3  # for ending on a long note, or before a rest


def find_subject(voices: Voices) -> Ints | None:
    """The notes of the subject, or None if the piece does not open in imitation."""
    is_alone = np.diff(voices.ticks) >= np.maximum(voices.lengths[:-1] * 0.6, 1)
    is_alone &= np.diff(voices.parts) == 0
    solo = int(is_alone.argmin()) + 1 if len(voices) > 2 * FEWEST_NOTES else 0  # notes before a second voice
    if solo > 1 and voices.ticks[solo] == voices.ticks[solo - 1]:
        solo -= 1
    if solo < FEWEST_NOTES - 1 or (answer := _answer(voices, solo)) is None:
        return None
    return _subject(voices, _first_voice(voices, solo, answer[0]), answer[1])


def _first_voice(voices: Voices, solo: int, answer: Ints) -> Ints:
    """The notes of the solo, and its voice from there until it is lost in the answer."""
    line = list(range(solo))
    while (after := voices.following[line[-1]]) != NONE and len(line) < MOST_NOTES:
        if after in answer:
            # It goes on with the other note that is struck then, or next.
            others = np.setdiff1d(np.arange(line[-1] + 1, min(line[-1] + 4, len(voices))), answer)
            others = others[voices.ticks[others] > voices.ticks[line[-1]]]
            if not len(others):
                break
            after = others[0]
        line.append(after)
    return np.array(line[:MOST_NOTES])


def _answer(voices: Voices, solo: int) -> tuple[Ints, int] | None:
    """The second voice's notes and first tick, if it enters alone with the opening on another pitch."""
    ticks = voices.ticks
    if (ticks[solo + 2 : solo + 8] == ticks[solo : solo + 6][: len(ticks[solo + 2 : solo + 8])]).any():
        return None
    opening = _first_voice(voices, solo, np.zeros(0, np.int64))[
        : np.clip(solo, FEWEST_NOTES + 1, ANSWER_NOTES)
    ]
    if len(opening) < FEWEST_NOTES:
        return None
    found = candidates(voices, [Figure.of(voices, opening)], [(1, 1.0), (-1, 1.0)])
    gains, weights = _step_gains(found)
    likeness, origins, starts = gains @ weights / weights.sum(), found.origins, found.notes[found.firsts]
    # Where the voices share a track, the answer may begin in a rest of the first, and seem to be its own.
    is_answer = (starts <= solo + 3) & (found.notes[found.lasts] > solo) & (origins > ticks[2])
    is_answer &= (found.pitches != found.sought.pitches[found.models])[found.firsts] & (
        likeness >= ANSWER_LIKENESS
    )
    if not is_answer.any():
        return None
    best = np.argmax(likeness * is_answer)
    return found.notes[found.owners == best], int(origins[best])


def _subject(voices: Voices, opening: Ints, answer: int) -> Ints:
    """The start of the opening line, up to the note after which the entries go their own ways."""
    times = (voices.ticks[opening] - voices.ticks[0]) / (answer - voices.ticks[0])
    least = min(max(int(np.sum(times < SHORTEST)), FEWEST_NOTES), len(opening))
    most = max(np.sum(times <= LONGEST), min(SHORT_SUBJECT + 2, np.sum(times <= 3)), least)
    known = max(least, min(SHORT_SUBJECT, int(np.sum(times <= 1)), most))
    notes = opening[:most]
    found = varied(voices, Figures([Figure.of(voices, notes)]), [(1, 1.0)])
    gains, weights = _step_gains(found)
    likeness = gains[:, :known] @ weights[:known] / weights[:known].sum()
    is_other = ~np.isin(found.notes[found.firsts], notes[:3])
    gains = gains[Statements.kept_apart(found, likeness * (likeness >= SURE) * is_other).rows]
    # The notes under the answer are usually a countersubject, which returns too, and so need more agreement.
    surplus = (gains.mean(axis=0) if len(gains) else 1) - np.where(
        times[:most] <= 1, AGREED, AGREED_UNDER_ANSWER
    )
    worth = np.cumsum(surplus * weights) + CLOSING_BONUS * np.maximum(voices.closing[notes], 0)
    return notes[: least + worth[least - 1 :].argmax()]


def _step_gains(found: Alignments) -> tuple[Floats, Floats]:
    """(alignments, notes): what the step to each note of the figure earns; and how much each counts.

    Long notes count for more than a flourish. The first and last steps are often altered, and count half. So
    does the length of the first note.
    """
    gaps = np.diff(found.sought.ticks)
    gains = np.zeros((len(found), len(gaps) + 1))
    gains[found.owners, found.models] = found.gains + found.lateness * (found.models == 1) / 2
    weights = np.sqrt(gaps) / np.sqrt(gaps).mean()
    weights[[0, -1]] = np.minimum(weights[[0, -1]], 1) / 2
    return gains, np.append(0, weights)
