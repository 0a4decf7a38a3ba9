"""Puts written bars in the order in which they are played."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from motivic.reading.limits import check_note_count
from motivic.reading.score import Measure


def follow_repeats(measures: Sequence[Measure]) -> list[Measure]:
    """Take repeats, endings and jumps. After a da capo or dal segno, repeats are not taken again."""
    last_passes = _last_passes(measures)
    played: list[Measure] = []
    index = start = 0
    passes, returned = 1, False
    steps = 0
    while index < len(measures):
        measure = measures[index]
        check_note_count(steps := steps + 1)
        if index != start and (measure.opens_repeat or (measures[index - 1].endings and not measure.endings)):
            start, passes = index, 1
        if measure.endings and (last_passes[index] if returned else passes) not in measure.endings:
            index += 1
            continue
        played.append(measure)
        index += 1
        if measure.times > 1 and not returned:
            if passes < max(measure.times, last_passes[index - 1]):
                index, passes = start, passes + 1
                continue
            start, passes = index, 1
        if not returned and measure.signs & {"dacapo", "dalsegno"}:
            index, returned = _find_sign(measures, "segno", 0) if "dalsegno" in measure.signs else 0, True
        elif returned and "fine" in measure.signs:
            break
        elif returned and "tocoda" in measure.signs:
            index = _find_sign(measures, "coda", index)
    return played


def _last_passes(measures: Sequence[Measure]) -> list[int]:
    """For each measure under an ending's bracket, the highest pass among that and the next brackets."""
    passes = [0]
    for measure in reversed(measures):
        passes.append(max(passes[-1], *measure.endings) if measure.endings else 0)
    return passes[:0:-1]


def _find_sign(measures: Sequence[Measure], sign: str, start: int) -> int:
    return next((index for index in range(start, len(measures)) if sign in measures[index].signs), start)


def follow_sections(measures: Sequence[Measure], order: Iterable[str], repeats: bool) -> list[Measure] | None:
    """Play named sections in a given order. None where the order does not match the sections."""
    sections: dict[str | None, list[Measure]] = defaultdict(list)
    for measure in measures:
        if measure.length:
            sections[measure.section].append(measure)
    order = list(order)
    if not order or set(order) != sections.keys() - {None}:
        return None
    played: list[Measure] = []
    for name in [None, *order]:
        played += follow_repeats(sections[name]) if repeats else sections[name]
        check_note_count(len(played))
    return played
