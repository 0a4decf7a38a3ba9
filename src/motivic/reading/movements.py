"""Finds where the movements of a MusicXML score open, which the format has no way to say.

A notation program leaves three traces: a heading such as "II.", bar numbers that start again, and a final
barline or a full close before a new metre or key. Trios, variations, codas and verses leave some of them
too, so the weaker the trace, the more the music must look like a whole movement.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from motivic.reading.measures import EPSILON, SHORTEST_UNMARKED_MOVEMENT, WrittenNote, number_restarts
from motivic.reading.musicxml_part import Draft

_ONES = ("", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX")
_NUMERALS = ["X" * tens + ones for tens in range(4) for ones in _ONES]
_MOVEMENT = r"(?i:movement|movt?\.?|mvm?t\.?|mouvement|movimento|satz)"
_HEADING = re.compile(
    rf"(?:(?:{_MOVEMENT} )?([IVX]+)|{_MOVEMENT} (\d\d?)|(\d\d?)\S{{0,4}} {_MOVEMENT})"
    r"(?:[.:)]|\s|$)(?!\s*(?i:corda|pos))\W*(.*)",
    re.DOTALL,
)
_VARIATION = re.compile(r"(?i)\b(?:var(?:iat|iaz|\b|\d)|double\b)")
_SECTION = re.compile(
    r"(?i)\W*(?:trio|coda|alternativo|minore?|maggiore|mineur|majeur|couplet|refrain|verse?|strophe"
    r"|tempo (?:i|primo))\b"
)
_INTRODUCTION = re.compile(r"(?i)\W*(?:introdu|einleitung)")
_TONICS = (0, 3)  # of the major and the minor key, in fifths above the signature's C
_JUMPS = {"da capo", "dal segno"}
_SHORTEST_NUMBERED = 8  # in bars: of a movement that has numbers of its own but no heading


class Movement(NamedTuple):
    span: range  # of drafts
    number: str  # a Roman numeral
    name: str


@dataclass(frozen=True)
class _Break:
    """A barline at which the music stops, or the numbers start again."""

    index: int  # of the draft after it
    is_final: bool  # a final barline, or a full close where that was lost
    is_closed: bool  # that, a repeat sign or a jump
    restarts: bool
    changes: bool  # its metre or key
    is_inner: bool  # words or signs say that the movement goes on


def full_title(work: str, number: str, movement: str) -> str:
    """Such as "Winterreise: 13. Die Post". Any of the three may be empty."""
    if not work or work in movement:
        return movement
    if not movement:
        return f"{work}: {number}" if number else work
    if work.startswith((f"{movement},", f"{movement} (")):
        return work
    is_numbered = not number or re.match(
        rf"(?i)(?:n[or]\.? ?)?(?:{re.escape(number)}\b|[\dIVX]+\.)", movement
    )
    return f"{work}: {movement}" if is_numbered else f"{work}: {number.rstrip('.')}. {movement}"


def find_movements(drafts: list[Draft], is_sung: bool) -> list[Movement]:
    """The movements, which tile the drafts. In music that `is_sung`, new numbers may only open a verse."""
    breaks = list(_breaks(drafts))
    stops = [each.index for each in breaks if (each.is_final or each.restarts) and not each.is_inner]
    starts, numbers = [0], [_heading(drafts[0])[0] or 1]
    inner_number = 0  # the last numeral that counted something within the movement
    varies = variations_restart = False
    for each in breaks:
        stop = next((index for index in stops if index > each.index), len(drafts))
        before, after = drafts[starts[-1] : each.index], drafts[each.index : stop]
        number, name = _heading(after[0])
        # Where "I" comes after the start, the numerals count variations.
        counts_on = number == inner_number + 1 and (number == 1 or each.restarts == variations_restart)
        if counts_on if number else any(map(_VARIATION.search, after[0].words)):
            inner_number, varies, variations_restart = number or inner_number, True, each.restarts
            continue
        is_short, shorter = len(before) < SHORTEST_UNMARKED_MOVEMENT, min(len(before), len(after))
        leads_in = _ends_on_dominant(before, drafts[: each.index + 1])
        if number > numbers[-1] and (each.restarts or (number == numbers[-1] + 1 and each.is_closed)):
            # A bare numeral may count a verse, or after a repeat sign show a guitarist's position.
            opens: object = each.changes or name or (not is_sung and (each.is_final or each.restarts))
        elif each.is_inner or _returns_to_before(after) or not each.is_closed:
            opens = False
        elif each.restarts and not variations_restart:
            is_new = each.changes or (not is_sung and (name or (each.is_final and len(before) != len(after))))
            opens = is_new and not (is_short and leads_in) and shorter >= _SHORTEST_NUMBERED
        else:
            is_new = (each.is_final or _has(before[-1], _JUMPS)) and each.changes and name
            opens = is_new and not (is_sung or varies or leads_in) and shorter >= SHORTEST_UNMARKED_MOVEMENT
        has_notes = all(any(own.measure.notes for own in side) for side in (before, after))
        if opens and has_notes and not (is_short and any(map(_INTRODUCTION.match, before[0].words))):
            starts.append(each.index)
            numbers.append(number or numbers[-1] + 1)
            inner_number, varies, variations_restart = 0, False, False
    return [
        Movement(range(start, stop), _numeral(number), _heading(drafts[start])[1])
        for (start, stop), number in zip(pairwise([*starts, len(drafts)]), numbers, strict=True)
    ]


def _numeral(number: int) -> str:
    return _NUMERALS[number] if number < len(_NUMERALS) else str(number)


def _closing(draft: Draft) -> tuple[bool, bool]:
    """Whether it ends at a final barline; and whether at that, a repeat sign or a jump."""
    barlines = [barline for offset, barline in draft.barlines if offset > draft.measure.length - EPSILON]
    if any(barline.find("repeat[@direction='backward']") is not None for barline in barlines):
        return False, True
    is_final = any(barline.findtext("bar-style", "").strip() == "light-heavy" for barline in barlines)
    return is_final, is_final or _has(draft, _JUMPS)


def _is_full_close(draft: Draft, signature: int) -> bool:
    """Whether the music stops on its tonic at a plain barline, as in files that lost their final ones."""
    measure = draft.measure
    if not measure.notes or any(offset for offset, _ in draft.barlines):
        return False
    has_rest = max(note.offset + note.duration for note in measure.notes) < measure.full_length - EPSILON
    return has_rest and _last_bass(measure.notes) - signature in _TONICS


def _breaks(drafts: list[Draft]) -> Iterator[_Break]:
    closings, key = list(map(_closing, drafts)), None
    restarts = set(number_restarts([draft.measure for draft in drafts], lambda index: closings[index - 1][1]))
    for index, (before, draft) in enumerate(pairwise(drafts), 1):
        key = before.measure.keys[max(before.measure.keys)][0] if before.measure.keys else key
        is_new_metre = draft.measure.metre != before.measure.metre
        is_new_key = draft.measure.keys.get(0.0, (key,))[0] != key
        starts_afresh = is_new_metre and (is_new_key or draft.measure.length < draft.measure.full_length)
        if starts_afresh and _heading(draft)[1] and _is_full_close(before, key or 0):
            closings[index - 1] = True, True
        if index in restarts or any(closings[index - 1]):
            is_inner = _has(draft, {"trio", "coda"}) or any(map(_SECTION.match, draft.words))
            is_inner |= any(barline.find("ending") is not None for at, barline in draft.barlines if not at)
            is_inner |= _has(before, {"fine"}) and _returns_to_before(drafts[index:])
            yield _Break(index, *closings[index - 1], index in restarts, is_new_metre or is_new_key, is_inner)


def _heading(draft: Draft) -> tuple[int, str]:
    """The number that the words over a bar give, or 0; and the name after it, or else the tempo."""
    number, names = 0, list[str]()
    for words in draft.words:
        if match := _HEADING.fullmatch(words[:200]):
            number = number or int(
                match[2] or match[3] or (match[1] in _NUMERALS and _NUMERALS.index(match[1]))
            )
            names.insert(0, match[4])
        else:
            names.append(words[:200])
    # A metronome mark or a note of the editor's may follow the name.
    names = [re.split(r"[\n(=<\ue000-\uf8ff♩♪]", name)[0].strip(" .,") for name in names]
    return number, next((name for name in names if name[:1].isupper() or name[:1].isdigit()), "")


def _has(draft: Draft, signs: set[str]) -> bool:
    return any(sign in signs for _, sign, _ in draft.signs)


def _returns_to_before(drafts: list[Draft]) -> bool:
    """Whether a jump comes before any sign of where it would start or end, so that those lie earlier."""
    for draft in drafts:
        if _has(draft, {"fine", "segno", "trio", "to coda"}):
            return False
        if _has(draft, _JUMPS):
            return True
    return False


def _ends_on_dominant(drafts: list[Draft], up_to_next: list[Draft]) -> bool:
    """Whether they end as an introduction does: off their tonic, on the dominant of what follows."""
    notes = next((draft.measure.notes for draft in reversed(drafts) if draft.measure.notes), [])
    if not notes or _has(drafts[-1], _JUMPS):
        return False
    signatures = [key[0] for draft in up_to_next for key in draft.measure.keys.values()] or [0]
    own = next((key[0] for key in drafts[0].measure.keys.values()), signatures[0])
    bass = _last_bass(notes)
    return bass - own not in _TONICS and bass - 1 - signatures[-1] in _TONICS


def _last_bass(notes: list[WrittenNote]) -> int:
    """The spelling of the last chord's lowest note."""
    last_onset = max(note.offset for note in notes)
    chord = (note for note in notes if note.offset + note.duration > last_onset)
    return min(chord, key=lambda note: note.pitch).spelling
