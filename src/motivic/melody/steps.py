"""The steps that a melody may take through a part, and how doubtful each is.

No division into voices is right everywhere, so a figure without rhythm is sought along every plausible step.
A step's *strain* adds up what speaks against hearing its two notes as one line. Its *doubt* is how far that
exceeds the least strain with which a line could leave the first note, or reach the second. So a lone melody
is beyond doubt however it leaps, and so is the plainest way through a row of chords.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from motivic.arrays import Flags, Ints
from motivic.music.notes import TICKS_PER_QUARTER as QUARTER

LONGEST_GAP = 32 * QUARTER  # no melody joins onsets that lie this far apart
LONG_REST, OCTAVE = 2 * QUARTER, 12
MOST_SPAN, MOST_SPAN_ON_TOP = 48, 255  # how many notes later a step may arrive

# Strains, fitted to melodies that were merged with their accompaniment or with other voices.
SEMITONE = 6
CROWDING, ELBOW_ROOM = 6, 8  # for each semitone by which a note in between comes nearer than this
CROWDING_WHILE_HELD = 2
PASSED_ONSET = 1
TICKS_OF_REST = 2  # so many cost one, up to a long rest
OVERLAP = 52  # the first note is held well into the second
CHANGE_OF_LAYER = 5  # one note is in the top line and the other is not
BOTH_HIGHEST, BOTH_LOWEST = -4, -14  # of the notes that are struck with them
TWICE_AS_LONG = -13  # a long note is the likelier one to lead to the next
IMPOSSIBLE = 4096

STRAINS_PER_DOUBT = 4
# Beyond the allowance for a step's leap:
MOST_DOUBT, MOST_DOUBT_ON_TOP, DOUBT_OF_LONG_REST = 16, 2, 2


def allowance(leaps: NDArray) -> NDArray:
    """The doubt that each leap excuses, since a figure with leaps turns up less often by chance.

    It is the leap's size the shortest way round, which is known without octaves too.
    """
    return np.abs(leaps - (leaps + OCTAVE // 2) // OCTAVE * OCTAVE)


def melodic_steps(clock: Ints, lengths: Ints, pitches: Ints, is_top: Flags) -> tuple[Ints, Ints, Ints]:
    """Every plausible step.

    Args:
        clock: Onsets in ticks. They rise, with `LONGEST_GAP` between one part and the next.
        lengths: In ticks.
        pitches: MIDI numbers, which rise within a chord.
        is_top: Whether each note is in the top line of its part.

    Returns:
        For each step: the note that it leaves, its *span*, which is how many notes later it arrives, and
        its doubt.
    """
    (strains, leaps), count = _strains(clock, lengths, pitches, is_top), len(clock)
    leaving, reaching = strains.min(axis=0), np.full(count + MOST_SPAN, IMPOSSIBLE, np.int16)
    for span, row in enumerate(strains, 1):
        np.minimum(reaching[span:][:count], row, out=reaching[span:][:count])
    # Where every step is impossible, the least strain must not excuse them.
    leaving, reaching = (np.minimum(least, IMPOSSIBLE // 4) // 2 for least in (leaving, reaching))
    doubts: NDArray = strains  # each row is overwritten
    least = np.int16(DOUBT_OF_LONG_REST) * (np.diff(clock, append=0) - lengths > LONG_REST)
    for span, (row, leap) in enumerate(zip(doubts, leaps, strict=True), 1):
        excess = (row - leaving - reaching[span:][:count] + STRAINS_PER_DOUBT // 2) // STRAINS_PER_DOUBT
        # The long way round, up to an octave, is excused at once.
        np.maximum(excess - np.minimum(leap, OCTAVE) + allowance(leap), least, out=row)

    tops, top_spans = _steps_on_top(clock, lengths, is_top)
    top_doubts = MOST_DOUBT_ON_TOP + allowance(pitches[tops + top_spans] - pitches[tops])
    is_near = top_spans <= len(doubts)
    near = top_spans[is_near] - 1, tops[is_near]
    doubts[near] = np.minimum(doubts[near], top_doubts[is_near])
    found = [(tops[~is_near], top_spans[~is_near], top_doubts[~is_near])]
    for span, (row, leap) in enumerate(zip(doubts, leaps, strict=True), 1):
        sources = np.flatnonzero(row - allowance(leap) <= MOST_DOUBT)
        found.append((sources, np.full(len(sources), span), row[sources]))
    sources, spans, doubts = map(np.concatenate, zip(*found, strict=True))
    return sources, spans, doubts.astype(np.int64)


def _steps_on_top(clock: Ints, lengths: Ints, is_top: Flags) -> tuple[Ints, Ints]:
    """Sources and spans: to the top line's next note, and to its first once the source has ended."""
    tops = np.flatnonzero(is_top)
    nexts, laters = np.arange(1, len(tops) + 1), clock[tops].searchsorted(clock[tops] + lengths[tops])
    is_other = laters != nexts
    sources, targets = np.append(tops, tops[is_other]), np.append(nexts, laters[is_other])
    sources, targets = sources[targets < len(tops)], tops[targets[targets < len(tops)]]
    is_near = (clock[targets] - clock[sources] < LONGEST_GAP) & (targets - sources <= MOST_SPAN_ON_TOP)
    return sources[is_near], (targets - sources)[is_near]


def _strains(clock: Ints, lengths: Ints, pitches: Ints, is_top: Flags) -> tuple[NDArray[np.int16], ...]:
    """(spans, notes): the strain and the size of the step from each note to the next, the next but one...

    Each pass takes one span for all notes, in small integers and without branches, which numpy does quickest.
    """
    count = len(clock)

    def padded(values: ArrayLike, padding: int = 0) -> NDArray[np.int16]:
        return np.append(values, np.full(MOST_SPAN + 1, padding)).astype(np.int16)

    waits = padded(np.append(LONGEST_GAP, np.diff(clock)).clip(max=LONGEST_GAP), LONGEST_GAP)
    is_lowest, is_highest = padded(waits > 0), padded(waits[1:] > 0)
    heights, tops, held = padded(pitches), padded(is_top), lengths.clip(max=LONGEST_GAP).astype(np.int16)
    mostly_held = held - held // 4
    has_company = padded((waits[1:][:count] < mostly_held) | (waits[:count] == 0))
    is_lone_line, base = not has_company.any(), np.rint(TWICE_AS_LONG * np.log2(held)).astype(np.int16)
    strains, leaps = np.empty((2, MOST_SPAN, count), np.int16)
    gaps, onsets, is_accompanied = np.zeros((3, count), np.int16)
    # How near the nearest pitch lies, of the notes passed so far, and of those struck before this onset.
    nearest, room = np.full((2, count), OCTAVE + 1, np.int16)
    for span in range(1, MOST_SPAN + 1):
        later = slice(span, span + count)
        gaps = np.minimum(gaps + waits[later], LONGEST_GAP)
        leap = leaps[span - 1] = np.abs(heights[later] - heights[:count])
        onsets += is_lowest[later]
        room -= (room - nearest) * is_lowest[later]
        nearest -= np.maximum(nearest - leap, 0) * (gaps > 0)
        is_accompanied |= has_company[span - 1 :][:count]
        # Where one note sounds at a time, a melody passes over none within an octave.
        is_possible = (is_accompanied > 0) | (room > OCTAVE)
        is_possible &= (gaps > 0) & (gaps < LONGEST_GAP)
        crowding = CROWDING + np.int16(CROWDING_WHILE_HELD - CROWDING) * (gaps <= held)
        strains[span - 1] = (
            base
            + SEMITONE * leap
            + crowding * np.maximum(ELBOW_ROOM - room, 0)
            + PASSED_ONSET * onsets
            + np.minimum(np.maximum(gaps - held, 0), LONG_REST) // TICKS_OF_REST
            + np.int16(OVERLAP) * (gaps < mostly_held)
            + CHANGE_OF_LAYER * (tops[later] ^ tops[:count])
            + BOTH_HIGHEST * (is_highest[later] & is_highest[:count])
            + BOTH_LOWEST * (is_lowest[later] & is_lowest[:count])
            + np.int16(IMPOSSIBLE) * ~is_possible
        )
        if is_lone_line and not ((nearest > OCTAVE) & (gaps < LONGEST_GAP)).any():
            break
    return strains[:span], leaps[:span]
