"""The subject of an imitative piece: what one voice announces alone, and the next to enter takes up."""

from itertools import product

import numpy as np

from motivic.arrays import NONE, Ints
from motivic.layers.patterns.endings import AGREED, step_gains, worth_of_endings
from motivic.melody import Figure, Voices
from motivic.melody.figure import MOST_NOTES
from motivic.melody.matching import CLOSE_LOSS, STRETCHES, Statements, compare_figures

FEWEST_NOTES, FEWEST_ENTRIES = 4, 3
ANSWER_NOTES, ANSWER_LIKENESS = 12, 0.55  # of the opening, by which the answer is known
SHORTEST, LONGEST = 0.6, 1.1  # a subject's length, as a share of the time until the answer
SHORT_SUBJECT = 8  # notes; a subject that is answered sooner may go on under the answer
AGREED_UNDER_ANSWER = 0.8  # what a note must earn in the average entry, once the answer has begun
HEAD, HEAD_LOSS = 0.75, 0.14  # a share of the subject's time, and what each step in it may lose
LOSS_PER_STEP, LOSS_WITHHELD = 0.25, 0.6  # what an entry may lose: this for each step, less a fixed amount


def find_subject(voices: Voices) -> Statements | None:
    """The entries of the subject in order of time, or None if the piece does not open in imitation."""
    is_alone = np.diff(voices.ticks) >= np.maximum(voices.lengths[:-1] * 0.6, 1)
    is_alone &= np.diff(voices.parts) == 0
    solo = int(is_alone.argmin()) + 1 if len(voices) > 2 * FEWEST_NOTES else 0  # notes before a second voice
    if solo > 1 and voices.ticks[solo] == voices.ticks[solo - 1]:
        solo -= 1
    if solo < FEWEST_NOTES - 1 or (answer := _answer(voices, solo)) is None:
        return None
    figure = Figure.of(voices, _subject(voices, _first_voice(voices, solo, answer[0]), answer[1]))
    compared = compare_figures(voices, [figure], list(product((1, -1), STRETCHES[:3])), exact=True)
    gains, weights = step_gains(compared)
    steps = weights.sum()
    allowed = max(LOSS_PER_STEP * steps - LOSS_WITHHELD, CLOSE_LOSS * (steps - 0.5))
    is_entry = (1 - gains) @ weights <= allowed - np.where(compared.is_plain, 0, LOSS_PER_STEP)
    # An entry may also break off, or go its own way, near the end.
    times = (figure.ticks - figure.ticks[0]) / np.ptp(figure.ticks)
    head = weights * ((times <= HEAD) | (np.arange(len(figure)) < SHORT_SUBJECT))
    is_entry |= compared.is_plain & ((1 - gains) @ head <= HEAD_LOSS * head.sum())
    entries = Statements.kept_apart(compared, compared.scores * (is_entry | compared.is_exact))
    return entries if entries.leads.sum() >= FEWEST_ENTRIES else None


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
    figure = Figure.of(voices, opening)
    compared = compare_figures(voices, [figure], [(1, 1.0), (-1, 1.0)], exact=True)
    gains, weights = step_gains(compared)
    likeness, origins, found = gains @ weights / weights.sum(), compared.origins, compared.found
    # Where the voices share a track, the answer may begin in a rest of the first, and seem to be its own.
    is_answer = (compared.starts <= solo + 3) & (compared.ends > solo) & (origins > ticks[2])
    is_answer &= (voices.pitches[compared.starts] != figure.pitches[compared.head]) & (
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
    # The notes under the answer are usually a countersubject, which returns too, and so need more agreement.
    worth = worth_of_endings(
        voices, opening[:most], known, np.where(times[:most] <= 1, AGREED, AGREED_UNDER_ANSWER)
    )
    return opening[: least + worth[least - 1 :].argmax()]
