"""Joins the parts of a MusicXML score into the measures of one system."""

import itertools
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable
from xml.etree.ElementTree import Element

from motivic.reading.measures import EPSILON, MOST_PIECES, Measure, Sign, add_contents, cut_measure, lay_over
from motivic.reading.musicxml_part import Draft, PartReader
from motivic.reading.playing_order import passes_in, place_signs

_ROUNDING = 0.03  # in quarters: a bar that is this nearly full is full


def join_parts(parts: list[PartReader]) -> tuple[list[Draft], list[list[int]]]:
    """The drafts of the whole score, and for each part the index among them of each <measure> element."""
    top = next((part for part in parts if not part.has_own_barlines), parts[0])
    free = [part for part in parts if part is not top and _is_barred_apart(part, top)]
    lead = max((part for part in parts if part not in free), key=lambda part: len(part.drafts))
    drafts = [
        Draft(Measure(number=own.measure.number, origin=i), own.name) for i, own in enumerate(lead.drafts)
    ]
    places = {part: _places(part.drafts, drafts) for part in parts if part not in free}
    for part, own_places in places.items():
        for own, place in zip(part.drafts, own_places, strict=True):
            _add(drafts[place], own)
    _set_lengths(drafts)
    for part in free:
        _set_lengths(part.drafts)
        places[part] = lay_over([draft.measure for draft in drafts], [own.measure for own in part.drafts])
    # Horns are written without a key, so we use those of a part at concert pitch if there is one.
    keyed = [part for part in parts if any(own.measure.keys for own in part.drafts)]
    for part in sorted(keyed, key=lambda part: (not part.pitched_staves, part.is_transposed))[:1]:
        for own, place in zip(part.drafts, places[part], strict=True):
            drafts[place].measure.keys |= own.measure.keys
    unplayed = _unplayed_staves(drafts, parts)
    for draft in drafts if unplayed else []:
        draft.measure.notes = [note for note in draft.measure.notes if note.staff not in unplayed]
    return drafts, [
        [place for own, place in zip(part.drafts, places[part], strict=True) if own.is_written]
        for part in parts
    ]


def _is_barred_apart(part: PartReader, top: PartReader) -> bool:
    """Whether it says so, or has a different number of bars of another length."""
    metres = [each.drafts[0].metres.get("own") for each in (part, top)]
    lengths = {Measure(metre=metre).full_length for metre in metres if metre}
    return part.has_own_barlines or (len(lengths) > 1 and len(part.drafts) != len(top.drafts))


def _places(own: list[Draft], drafts: list[Draft]) -> list[int]:
    """A part that leaves out its silent bars is placed by its numbers, and any other bar by bar."""
    later = iter(enumerate(drafts))
    found = [next((index for index, draft in later if draft.name == each.name), -1) for each in own]
    return list(range(len(own))) if -1 in found else found


def _add(draft: Draft, own: Draft) -> None:
    add_contents(draft.measure, own.measure)
    draft.is_implicit |= own.is_implicit
    draft.lengths += own.lengths
    draft.bar_rest = max(draft.bar_rest, own.bar_rest)
    draft.metres = own.metres | draft.metres
    draft.barlines += own.barlines
    draft.signs += own.signs
    draft.words += own.words


def _set_lengths(drafts: list[Draft]) -> None:
    """Give each measure its metre and length. Notes count for more than rests, and bar rests for least."""
    metre = None
    longest = [0.0, *(max(draft.lengths, default=0.0) for draft in drafts), 0.0]
    for index, draft in enumerate(drafts):
        measure, length = draft.measure, longest[index + 1]
        metre = measure.metre = draft.metres.get("own", metre)
        metre = draft.metres.get("next", metre)
        full = measure.full_length
        sounding = max((note.offset + note.duration for note in measure.notes), default=0.0)
        if not full:
            length = length or draft.bar_rest or 4.0
        elif abs(length - full) < _ROUNDING or (
            sounding < full + _ROUNDING < length
            and any(abs(own - full) < _ROUNDING for own in (sounding, *draft.lengths))
        ):
            length = full
        elif not length:
            length = draft.bar_rest if 0 < draft.bar_rest < min(full, 4) else full
        elif length < full and draft.bar_rest > length:
            is_cut = any(
                abs(length + other - full) < EPSILON for other in (longest[index], longest[index + 2])
            )
            is_upbeat = not index or draft.is_implicit or not measure.number
            length = length if is_cut or is_upbeat or draft.barlines else min(draft.bar_rest, full)
        measure.length = length


def _unplayed_staves(drafts: list[Draft], parts: list[PartReader]) -> set[Hashable]:
    """The staves that are wholly hidden, and those, such as tablature, that show another's notes again."""
    owners = {key: part for part in parts for key, _ in part.staves()}
    printed = {key for part in parts for key in part.printed_staves} or set(owners)
    suspects = printed & {key for part in parts for key in part.possible_copies}
    notes = defaultdict(set)
    for index, draft in enumerate(drafts if suspects else []):
        for note in draft.measure.notes:
            notes[note.staff].add((index, round(note.offset, 3), note.pitch % 12))

    def copies(staff: Hashable, original: Hashable) -> bool:
        own, other, shared = owners[staff], owners[original], len(notes[staff] & notes[original])
        if own is other:
            return shared >= 0.9 * len(notes[staff])
        # Another instrument may play the same line, as a bass doubles the piano.
        return _is_same_player(own, other) and shared >= 0.9 * len(notes[staff] | notes[original])

    copied = {staff for staff in suspects if any(copies(staff, other) for other in printed - suspects)}
    return (owners.keys() - printed) | copied


def _is_same_player(tablature: PartReader, other: PartReader) -> bool:
    """Whether their names or their sounds say so."""
    own, theirs = (set(re.findall(r"\b(?!tab)\w+", part.name.lower())) for part in (tablature, other))
    is_namesake = (own <= theirs or "tab" in tablature.name.lower()) and "bass" not in own ^ theirs
    return not own or is_namesake or tablature.program == other.program != 0


def with_barlines(drafts: list[Draft], doubts: list[str]) -> list[Measure]:
    """The measures with their repeats, endings and signs, cut at any barline within."""
    measures: list[Measure] = []
    barlines: list[tuple[int, bool, Element]] = []  # the measure that follows, and whether it is its own
    signs: list[tuple[int, float, Sign, str]] = []
    for draft in drafts:
        length = draft.measure.length
        inner = (offset for offset, _ in draft.barlines if offset < length - EPSILON)
        cuts = sorted({0.0, *inner})[:MOST_PIECES]
        for offset, element in draft.barlines:
            barlines.append((len(measures) + bisect_left(cuts, offset), offset in cuts, element))
        for offset, sign, name in draft.signs:
            piece = max(bisect_left(cuts, offset + EPSILON * (sign in ("segno", "coda"))) - 1, 0)
            signs.append((len(measures) + piece, offset - cuts[piece], sign, name))
        pieces = itertools.pairwise([*cuts, length])
        measures += [cut_measure(draft.measure, *piece) for piece in pieces] if cuts[1:] else [draft.measure]
    in_bracket = False
    for index, opens_own, element in sorted(barlines, key=lambda barline: barline[:2]):
        before = measures[index - 1] if index else Measure()
        after = measures[index] if index < len(measures) else Measure()
        _read_barline(element, before, after)
        for bracket in element.findall("ending"):
            passes = passes_in(bracket.get("number", "")) or passes_in(bracket.text or "")
            if bracket.get("type") == "start":
                own = after if opens_own else before
                own.ending = own.ending or passes
            elif not before.closes_ending:  # every part may say so
                before.closes_ending = True
                if not in_bracket and before.ending is None and before.times > 1:
                    before.ending = passes
                    doubts.append(
                        f"The ending that stops with bar {before.number} is taken to start there too."
                    )
            in_bracket = bracket.get("type") == "start"
    place_signs(measures, signs)
    return measures


def _read_barline(element: Element, before: Measure, after: Measure) -> None:
    """Mark the measures on either side of a barline."""
    style = (element.findtext("bar-style") or "").strip()
    if style in ("light-light", "heavy-heavy", "light-heavy") and element.find("repeat") is None:
        before.barline = "final" if style == "light-heavy" else "double"
    if element.find("fermata") is not None:
        before.marks.add((before.length, "fermata"))
    for repeat in element.findall("repeat"):
        if repeat.get("direction") == "forward":
            after.opens_repeat = True
        else:
            times = re.fullmatch(r"\s*(\d{1,6})\s*", repeat.get("times", ""))
            before.times = max(before.times, int(times[1]) if times else 2)
            before.repeats_after_jump |= repeat.get("after-jump") == "yes"
