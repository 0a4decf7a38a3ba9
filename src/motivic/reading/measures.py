"""Bars as a score writes them: what they hold, how they are numbered, and where the barlines fall.

A measure is what stands between two barlines. Usually that is a bar, but a repeat sign may cut a bar in two.
"""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from typing import Literal, NamedTuple

import numpy as np

from motivic.music.piece import InnerNumber, TimeSignature, WrittenBars

EPSILON = 1e-6
MOST_PIECES = 4  # into which a bar may be cut
SHORTEST_UNMARKED_MOVEMENT = 48  # in bars, where neither a heading nor the bar numbers show it

Sign = Literal[
    "segno", "coda", "to coda", "fine", "da capo", "dal segno", "al coda", "al fine", "with repeats", "trio",
    "times",
]  # fmt: skip
STARTING_SIGNS = ("segno", "coda", "trio")


class WrittenNote(NamedTuple):
    offset: float  # from the start of its measure
    duration: float
    pitch: int  # as it sounds
    spelling: int  # fifths above C
    staff: Hashable
    voice: int = 0
    starts_tie: bool = False
    ends_tie: bool = False  # where the format marks that too
    serial: int = -1  # in MusicXML, how many <note> elements come before it
    is_bare: bool = False  # it has no accidental of its own, where the format needs one on every note
    passes: frozenset[int] = frozenset()  # the only times through on which it is played; empty for all


@dataclass(eq=False)
class Measure:
    """Lengths are in quarter notes, as are the offsets from its start by which its contents are kept."""

    length: float = 0.0
    number: int | None = None
    metre: tuple[int, int] | None = None  # the one in force
    notes: list[WrittenNote] = field(default_factory=list)
    tempos: dict[float, float] = field(default_factory=dict)  # quarters per minute
    keys: dict[float, tuple[int, str | None]] = field(default_factory=dict)  # fifths and mode
    clefs: dict[tuple[float, Hashable], tuple[str, int, int]] = field(default_factory=dict)  # also by staff
    marks: set[tuple[float, Literal["fermata", "rehearsal mark"]]] = field(default_factory=set)
    origin: int = 0  # in MusicXML, its place in the score before any measure is cut

    # At its start:
    opens_movement: bool = False
    opens_repeat: bool = False
    may_open_repeat: bool = False  # if a later repeat has no opening sign of its own
    ending: frozenset[int] | None = None  # the passes that a bracket opening here is for; empty if unnumbered
    section: str | None = None  # the labelled section that it belongs to
    restates: int | None = None  # the earlier measure that it copies, where a repeat is written out
    # At its end:
    barline: Literal["plain", "double", "final"] = "plain"
    times: int = 1  # how often the passage that it closes is played
    repeats_after_jump: bool = False
    closes_ending: bool = False
    # With their names, if any. A segno, coda or trio stands at its start, and the others at its end.
    signs: dict[Sign, str] = field(default_factory=dict)
    sign_offsets: dict[Sign, float] = field(default_factory=dict)  # where signs were written in it

    @property
    def full_length(self) -> float:
        return 4 * self.metre[0] / self.metre[1] if self.metre else self.length


def cut_measure(measure: Measure, start: float, end: float) -> Measure:
    """The stretch of a measure between two offsets, with the signs of the barlines that it keeps."""
    low, high = start - EPSILON, end - EPSILON if end < measure.length else math.inf
    piece = replace(
        measure,
        length=end - start,
        notes=[
            note._replace(offset=note.offset - start) for note in measure.notes if low <= note.offset < high
        ],
        tempos={at - start: tempo for at, tempo in measure.tempos.items() if low <= at < high},
        keys={at - start: key for at, key in measure.keys.items() if low <= at < high},
        clefs={(at - start, staff): clef for (at, staff), clef in measure.clefs.items() if low <= at < high},
        marks={
            (at - start, kind)
            for at, kind in measure.marks
            if low <= at - EPSILON * 2 * (kind == "fermata") < high
        },
        signs={
            sign: name
            for sign, name in measure.signs.items()
            if (not start if sign in STARTING_SIGNS else end == measure.length)
        },
        sign_offsets={},
    )
    if start:
        piece.opens_movement = piece.opens_repeat = piece.may_open_repeat = False
        piece.ending = None
    if end < measure.length:
        piece.barline, piece.times, piece.closes_ending = "plain", 1, False
    return piece


def add_contents(shared: Measure, own: Measure, shift: float = 0.0) -> None:
    """Add what one voice has in a measure to the system's, which starts `shift` quarters earlier."""
    shared.notes += [note._replace(offset=note.offset + shift) for note in own.notes] if shift else own.notes
    shared.tempos = {at + shift: tempo for at, tempo in own.tempos.items()} | shared.tempos
    shared.clefs |= {(at + shift, staff): clef for (at, staff), clef in own.clefs.items()}
    shared.marks |= {(at + shift, kind) for at, kind in own.marks}


def lay_over(shared: Sequence[Measure], own: Sequence[Measure]) -> list[int]:
    """Add a voice that is barred otherwise, by time. Returns where each of its measures starts."""
    *starts, _ = starts_of(shared)
    places = []
    for start, measure in zip(starts_of(own), own, strict=False):
        places.append(first := bisect_right(starts, start + EPSILON) - 1)
        add_contents(shared[first], replace(measure, notes=[]), start - starts[first])
        for note in measure.notes:
            index = bisect_right(starts, start + note.offset + EPSILON) - 1
            shared[index].notes.append(note._replace(offset=max(start + note.offset - starts[index], 0.0)))
    return places


def starts_of(measures: Sequence[Measure]) -> list[float]:
    """When each measure starts, and then when the last one ends, in quarter notes."""
    # Rounding keeps the error of summed triplets out of the barlines.
    return [round(start, 8) for start in accumulate((bar.length for bar in measures), initial=0.0)]


def number_bars(measures: Sequence[Measure]) -> None:
    """Mark where movements open, and number the measures that the file does not, as an engraver would.

    A pickup is bar 0, the pieces of a cut bar share its number, and an upbeat to a section is not counted.
    """
    if len({measure.number for measure in measures} - {None}) == 1 and len(measures) > 2:
        for measure in measures[1:]:  # one number throughout says nothing
            measure.number = None if measure.number == measures[0].number else measure.number
    _mark_movements(measures)
    stated = [(index, measure.number) for index, measure in enumerate(measures) if measure.number is not None]
    upcoming = [
        number for (before, _), (at, number) in pairwise([(-1, 0), *stated]) for _ in range(before, at)
    ]
    is_counted = _counted_measures(measures)
    number = 0
    for index, measure in enumerate(measures):
        ahead = upcoming[index] if index < len(upcoming) else None
        if measure.number is not None:
            number = measure.number
        elif ahead is not None and (not index or (measure.opens_movement and ahead <= number)):
            following = next(at for at, _ in stated if at > index)
            number = max(ahead - sum(is_counted[index + 1 : following]) - 1, min(ahead, 0))
        elif is_counted[index] and ahead != number + 1:
            number += 1
        measure.number = number


def number_restarts(measures: Sequence[Measure], may_be_upbeat: Callable[[int], bool]) -> Iterator[int]:
    """The indexes at which the numbers start again, perhaps with an upbeat that has none."""
    highest = 0
    for index in range(1, len(measures)):
        highest = max(highest, measures[index - 1].number or 0)
        own = measures[index].number
        following = measures[index + 1].number if index + 1 < len(measures) else None
        if own is None and following is not None and may_be_upbeat(index):
            own = following - 1
        if own is not None and own <= 1 < highest and (following or 0) <= 2:
            highest = 0
            yield index


def _mark_movements(measures: Sequence[Measure]) -> None:
    """A movement opens where the numbers start again, or with a new metre after a final barline."""
    restarts = set(number_restarts(measures, lambda index: are_divided(measures[index - 1], measures[index])))
    for index, (before, measure) in enumerate(pairwise(measures), 1):
        is_new = index in restarts or (before.barline == "final" and measure.metre != before.metre)
        goes_on = (
            "fine" in before.signs or measure.signs.keys() & {"trio", "coda"} or measure.ending is not None
        )
        measure.opens_movement = is_new and not goes_on and measure.restates is None


def _counted_measures(measures: Sequence[Measure]) -> list[bool]:
    """For each measure, whether it opens a bar of its own."""
    usual = Counter(round(bar.length, 6) for bar in measures[1:] or measures).most_common(1)[0][0]
    keeps_metre = _keeps_metre(measures)
    counted: list[bool] = []
    filled = filled_before_endings = 0.0  # how much of an unfinished bar has gone by
    for index, measure in enumerate(measures):
        before = measures[index - 1] if index else None
        if measure.ending is not None and before:
            filled = filled_before_endings = filled_before_endings if before.times > 1 else filled
        full = measure.full_length if measure.metre else usual
        is_divided = not before or are_divided(before, measure)
        room = max(full, before.full_length) - filled if before and filled else 0.0
        if measure.length < room + EPSILON and (
            is_divided or (keeps_metre and index > 1 and measure.length > room - EPSILON)
        ):
            counted.append(False)
            filled = 0.0 if measure.length > room - EPSILON else filled + measure.length
            if not filled and index == 1:
                counted[0] = True  # no pickup after all, but the first piece of bar 1
            continue
        is_short = measure.length < full - EPSILON
        is_upbeat = is_short and is_divided and measure.ending is None and index + 1 < len(measures)
        counted.append(not is_upbeat or (bool(index) and measure.length > full / 2 + EPSILON))
        filled = measure.length if is_short and measure.metre and (counted[-1] or not index) else 0.0
    return counted


def are_divided(before: Measure, after: Measure) -> bool:
    """Whether more than a plain barline stands between two measures."""
    has_sign = before.barline != "plain" or before.times > 1 or after.opens_repeat or after.ending is not None
    return has_sign or before.section != after.section or before.metre != after.metre


def _keeps_metre(measures: Sequence[Measure]) -> bool:
    """Whether most measures are whole bars. If not, two short ones are no sign of a bar that was cut."""
    return 2 * sum(abs(bar.length - bar.full_length) < EPSILON for bar in measures) >= len(measures)


def played_bars(measures: Sequence[Measure]) -> tuple[WrittenBars | None, tuple[TimeSignature, ...]]:
    """The bars and time signatures of numbered measures in playing order, with cut bars made whole.

    Music without barlines has no bars.
    """
    starts, keeps_metre = starts_of(measures), _keeps_metre(measures)
    firsts, index = [], 0
    while index < len(measures):
        firsts.append(index)
        index += _pieces_of_bar(measures[index : index + MOST_PIECES], keeps_metre and bool(index))
    firsts = [first for first, end in pairwise([*firsts, index]) if starts[end] > starts[first] + EPSILON]
    signatures, metre = [], None
    for index in firsts:
        if (stated := measures[index].metre) and stated != metre:
            metre = stated
            signatures.append(TimeSignature(starts[index], *stated))
    is_unbarred = len(measures) == 1 and (not metre or starts[-1] > measures[0].full_length + EPSILON)
    if is_unbarred or not firsts:
        return None, tuple(signatures)
    edges = np.array([*(starts[index] for index in firsts), starts[-1]])
    numbers = np.array([measures[index].number for index in firsts], dtype=np.int64)
    known = {None, 0, *numbers.tolist()}
    inner = tuple(
        InnerNumber(start, measure.number or 0)
        for start, (before, measure) in zip(starts[1:], pairwise(measures), strict=False)
        if measure.number not in known and measure.number != before.number and measure.length
    )
    return WrittenBars(edges, numbers, inner), tuple(signatures)


def _pieces_of_bar(measures: Sequence[Measure], across_any_barline: bool) -> int:
    """How many of the measures make up the bar that the first one opens."""
    first = measures[0]
    length = first.length
    if not first.metre or length > first.full_length - EPSILON:
        return 1
    for count, (before, measure) in enumerate(pairwise(measures), 2):
        is_cut = measure.number == first.number or (first.number != 0 and are_divided(before, measure))
        is_cut |= bool(before.signs.keys() & {"to coda", "da capo", "dal segno"})
        if measure.opens_movement or not (is_cut or across_any_barline):
            break
        length += measure.length
        if min(abs(length - first.full_length), abs(length - measure.full_length)) < EPSILON:
            return count
    return 1
