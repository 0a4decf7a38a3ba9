"""MusicXML, plain or compressed, partwise or timewise.

The libraries that read it build a model of the whole engraving. That takes seconds, and fails on markings
that have no bearing on the notes. We need a tenth of the format, so we read that from Python's XML parser,
a measure at a time.
"""

import io
import itertools
import json
import math
import re
import zipfile
import zlib
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import replace
from html.entities import entitydefs
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser
from xml.parsers import expat

import numpy as np
from numpy.typing import NDArray

from motivic.errors import MotivicError, first_line
from motivic.music.piece import Piece
from motivic.reading.limits import (
    MAX_MUSICXML_BYTES,
    check_bar_count,
    check_note_count,
    check_size,
    check_track_count,
)
from motivic.reading.measures import EPSILON, MOST_PIECES, Measure, Sign, number_bars
from motivic.reading.musicxml_part import Draft, PartReader
from motivic.reading.playing_order import follow_repeats, passes_in, place_signs
from motivic.reading.score import Staff, System, play_score

_CHUNK_CHARACTERS = 1 << 16
_MAX_ENTITY_CHARACTERS = 1_000_000  # that all the uses of an entity may add
_ROUNDING = 0.03  # in quarters: a bar that is this nearly full is full


class _Score(NamedTuple):
    title: str | None
    staves: dict[Hashable, Staff]
    system: System
    doubts: list[str]
    origins: list[tuple[int, float]]  # of each measure: its <measure> element, and its offset there


def read_musicxml(data: bytes, source: str) -> list[Piece]:
    """Read a MusicXML score.

    Args:
        data: The file's bytes: XML, or the zip archive of an `.mxl` file.
        source: Its name, which is the title if the score has none.

    Returns:
        One piece, at sounding pitch and as it is played.
    """
    try:
        text = _decode(_unpack(data) if data.startswith(b"PK") else data)
        _check_limits(text)
        score = _read_score(text)
    except (ParseError, expat.ExpatError) as error:
        raise _damaged(error) from error
    piece = play_score(source, score.title or Path(source).stem, score.staves, [score.system], score.doubts)
    return [replace(piece, musicxml=text)]


def trace_musicxml(text: str) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """When each note and measure of a score is played, so that its file can be marked up in place.

    Args:
        text: A piece's `musicxml`.

    Returns:
        Two tables, with a row for each time that something is played, and times in quarters. The first has a
        note's place among all the <note> elements, its track's `instrument`, its sounding pitch and its
        onset. Tied notes have a row each. The second has a measure's place in its part, an offset in it,
        which is 0 unless a barline cuts it, and when that is played. Places count from 0.
    """
    score = _read_score(text)
    played = score.system.timed
    notes = [
        (note.serial, score.staves[note.staff].instrument, note.pitch, round(start + note.offset, 8))
        for start, _, measure in played
        for note in measure.notes
    ]
    measures = [(*score.origins[index], start) for start, index, _ in played]
    return np.array(notes, dtype=np.float64).reshape(-1, 4), np.array(measures, dtype=np.float64)


def _damaged(cause: Exception) -> MotivicError:
    return MotivicError(f"is damaged, or not MusicXML ({first_line(cause)[:120]}); export it again")


def _unpack(data: bytes) -> bytes:
    def read(name: str) -> bytes:
        size = archive.getinfo(name).file_size
        check_size(size, MAX_MUSICXML_BYTES)
        with archive.open(name) as member:
            return member.read(size)

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            names = archive.namelist()
            listing = _decode(read("META-INF/container.xml")) if "META-INF/container.xml" in names else ""
            listed = [name for _, name in re.findall(r"""full-path\s*=\s*(["'])(.{1,999}?)\1""", listing)]
            scores = [name for name in names if re.fullmatch(r"(?!META-INF|__MACOSX).*\.(music)?xml", name)]
            return read(next((name for name in listed if name in names), None) or scores[0])
    except IndexError as error:
        raise MotivicError("is an archive without a MusicXML score; export it again") from error
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError) as error:
        raise _damaged(error) from error


def _decode(data: bytes) -> str:
    """XML names its own encoding, or shows it by its first bytes in the same way as JSON."""
    encoding = json.detect_encoding(data)
    named = re.match(rb"""\s*<\?xml[^>]*encoding\s*=\s*["'](?!(?i:utf))([\w.-]+)""", data[:200])
    try:
        return data.decode(named[1].decode() if named else encoding, "replace").lstrip()
    except (LookupError, UnicodeError) as error:
        raise MotivicError(f"names an unknown encoding ({first_line(error)}); save it as UTF-8") from error


def _check_limits(text: str) -> None:
    """Refuse, before the costly work, a score that is too long or whose declarations would swell it."""
    measures, parts = (text.count(f"<{tag} ") + text.count(f"<{tag}>") for tag in ("measure", "part"))
    check_bar_count(measures if "<score-timewise" in text else measures // max(parts, 1))
    check_note_count(text.count("<pitch"))
    if "<!ENTITY" not in text and "<!ATTLIST" not in text:
        return

    def check(value: str | None, uses: int) -> None:
        if value and ("&" in value or len(value) * uses > _MAX_ENTITY_CHARACTERS):
            raise MotivicError("declares XML entities that could expand without limit; export it again")

    references, tags = text.count("&"), text.count("<")
    parser = expat.ParserCreate()
    parser.EntityDeclHandler = lambda _name, _is_parameter, value, *_: check(value, references)
    parser.AttlistDeclHandler = lambda _element, _name, _type, default, _required: check(default, tags)
    parser.Parse(text, True)


def _stream(text: str) -> Iterator[tuple[Element, str, Element]]:
    """The root, a part's id and one of its measures, in turn. Measures are then let go, to save memory."""
    builder = TreeBuilder()
    document = builder.start("document", {})  # holds the root while that is still being built
    parser = XMLParser(target=builder)
    parser.entity.update(entitydefs)  # those of the standard's own definition, which is never fetched
    text = text.replace(' xmlns="', ' unused-namespace="', 1)
    for position in range(0, len(text) + _CHUNK_CHARACTERS, _CHUNK_CHARACTERS):
        is_over = position >= len(text)
        if is_over:
            parser.close()
        else:
            parser.feed(text[position : position + _CHUNK_CHARACTERS])
        for root in document:
            if root.tag not in ("score-partwise", "score-timewise"):
                raise MotivicError("is not a MusicXML score; export it from a notation program as MusicXML")
            outer, inner = ("part", "measure") if root.tag == "score-partwise" else ("measure", "part")
            for group in root.findall(outer):
                is_whole = is_over or group is not root[-1]
                count = len(group) if is_whole else max(len(group) - 1, 0)
                for element in group[:count]:
                    if element.tag == inner:
                        element.attrib = group.attrib | element.attrib
                        yield root, (group if outer == "part" else element).get("id", ""), element
                del group[:count]
                if is_whole:
                    root.remove(group)


def _read_score(text: str) -> _Score:
    drafts: list[Draft] = []
    parts: dict[str, PartReader] = {}
    root, serials = Element(""), itertools.count()
    for root, id_, element in _stream(text):
        if id_ not in parts:
            check_track_count(len(parts) + 1)
            entries = root.findall("part-list/score-part")
            own = [entry for entry in entries if entry.get("id") == id_] or entries[len(parts) :]
            parts[id_] = PartReader(len(parts) + 1, own[0] if own else Element(""), serials)
        part = parts[id_]
        if part.measure_count == len(drafts):
            number = re.match(r"\s*(\d{1,6})", element.get("number", ""))
            drafts.append(Draft(Measure(number=int(number[1]) if number else None)))
            check_bar_count(len(drafts))
        part.read(element, drafts[part.measure_count])
    if not drafts:
        raise MotivicError("has no notes")
    _add_keys(drafts, list(parts.values()))
    _set_lengths(drafts)
    staves = {key: staff for part in parts.values() for key, staff in part.staves()}
    check_track_count(len(staves))
    unplayed = _unplayed_staves(drafts, set(staves), list(parts.values()))
    for draft in drafts if unplayed else []:
        draft.measure.notes = [note for note in draft.measure.notes if note.staff not in unplayed]
    doubts: list[str] = []
    measures, origins = _with_barlines(drafts, doubts)
    number_bars(measures)
    title = root.findtext("work/work-title") or root.findtext("movement-title")
    return _Score(title, staves, System(measures, follow_repeats(measures, doubts)), doubts, origins)


def _add_keys(drafts: list[Draft], parts: list[PartReader]) -> None:
    """Use the keys of a part at concert pitch if there is one, since horns are written without any."""
    part = min(parts, key=lambda part: (not part.keys, not part.pitched_staves, part.is_transposed))
    for index, offset, key in part.keys:
        drafts[index].measure.keys[offset] = key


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


def _unplayed_staves(drafts: list[Draft], staves: set[Hashable], parts: list[PartReader]) -> set[Hashable]:
    """The staves that are wholly hidden, and those, such as tablature, that show another's notes again."""
    printed = {key for part in parts for key in part.printed_staves} or staves
    suspects = printed & {key for part in parts for key in part.possible_copies}
    notes = defaultdict(set)
    for index, draft in enumerate(drafts if suspects else []):
        for note in draft.measure.notes:
            notes[note.staff].add((index, round(note.offset, 3), note.pitch % 12))
    return (staves - printed) | {
        staff
        for staff in suspects
        if any(len(notes[staff] & notes[other]) >= 0.9 * len(notes[staff]) for other in printed - suspects)
    }


def _with_barlines(drafts: list[Draft], doubts: list[str]) -> tuple[list[Measure], list[tuple[int, float]]]:
    """The measures with their repeats, endings and signs, cut at any barline within, and their origins."""
    origins: list[tuple[int, float]] = []
    measures: list[Measure] = []
    barlines: list[tuple[int, bool, Element]] = []  # the measure that follows, and whether it is its own
    signs: list[tuple[int, float, Sign, str]] = []
    for place, draft in enumerate(drafts):
        length = draft.measure.length
        cuts = sorted({0.0, *(offset for offset, _ in draft.barlines if offset < length - EPSILON)})[
            :MOST_PIECES
        ]
        for offset, element in draft.barlines:
            barlines.append((len(measures) + bisect_left(cuts, offset), offset in cuts, element))
        for offset, sign, name in draft.signs:
            piece = max(bisect_left(cuts, offset + EPSILON * (sign in ("segno", "coda"))) - 1, 0)
            signs.append((len(measures) + piece, offset - cuts[piece], sign, name))
        origins += [(place, cut) for cut in cuts]
        pieces = itertools.pairwise([*cuts, length])
        measures += [_cut(draft.measure, *piece) for piece in pieces] if cuts[1:] else [draft.measure]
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
    return measures, origins


def _cut(measure: Measure, start: float, end: float) -> Measure:
    """The stretch of a measure between two offsets."""
    low, high = start - EPSILON, end - EPSILON if end < measure.length else math.inf
    return replace(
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
        signs={},
    )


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
