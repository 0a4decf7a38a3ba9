"""MusicXML, plain or compressed, partwise or timewise.

The libraries that read it build a model of the whole engraving. That takes seconds, and fails on markings
that have no bearing on the notes. We need a tenth of the format, so we read that from Python's XML parser,
a measure at a time.
"""

import io
import itertools
import json
import re
import zipfile
import zlib
from bisect import bisect_right
from collections.abc import Hashable, Iterator
from dataclasses import replace
from html.entities import entitydefs
from pathlib import Path
from statistics import mode
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser
from xml.parsers import expat

import numpy as np
from numpy.typing import NDArray

from motivic.errors import MotivicError, first_line
from motivic.music.piece import Piece
from motivic.reading.limits import (
    MAX_MUSICXML_BYTES,
    check_note_count,
    check_size,
    check_track_count,
)
from motivic.reading.measures import number_bars
from motivic.reading.movements import find_movements, full_title
from motivic.reading.musicxml_measures import join_parts, with_barlines
from motivic.reading.musicxml_part import Draft, PartReader
from motivic.reading.score import Staff, System, play_score

_CHUNK_CHARACTERS = 1 << 13  # so few elements at a time that the garbage collector seldom sees them
_MAX_ENTITY_CHARACTERS = 1_000_000  # that all the uses of an entity may add
_DIVISIONS = re.compile(r"<divisions>\s*([1-9]\d{0,8})")
_FILE_NAME = re.compile(r"\.(?:mxl|musicxml|xml|krn|abc|midi?)$", re.IGNORECASE)
_WRITES_SMALL_NOTES_AS_CUES = re.compile(r"<software>\s*MuseScore (?:[012]\.|3\.[0-4]\b)")


class _Score(NamedTuple):
    """All the movements of a file."""

    root: Element  # with only what stands before the parts
    staves: dict[Hashable, Staff]
    drafts: list[Draft]
    places: dict[str, list[int]]  # by part id: the draft of each of its <measure> elements

    def system(self, span: range, doubts: list[str]) -> System:
        """Of some of the drafts."""
        measures = with_barlines(self.drafts[span.start : span.stop], doubts)
        number_bars(measures)
        return System.by_signs(measures, doubts)


def read_musicxml(data: bytes, source: str, as_one: bool = False) -> list[Piece]:
    """Read a MusicXML score.

    Args:
        data: The file's bytes: XML, or the zip archive of an `.mxl` file.
        source: Its name, which is the title if the score has none.
        as_one: Whether to keep its movements together.

    Returns:
        A piece for each movement, at sounding pitch and as it is played.
    """
    try:
        text = _decode(_unpack(data) if data.startswith(b"PK") else data)
        _check_limits(text)
        score = _read_score(text)
    except (ParseError, expat.ExpatError) as error:
        raise _damaged(error) from error
    work, number, name = (
        score.root.findtext(path, "").strip()
        for path in ("work/work-title", "movement-number", "movement-title")
    )
    name = "" if work and _FILE_NAME.search(name) else name  # what music21 writes for want of a title
    is_sung = any(staff.syllables for staff in score.staves.values())
    movements = [] if as_one else find_movements(score.drafts, is_sung)
    if len(movements) < 2:
        title = full_title(work, number, name) or Path(source).stem
        return [_piece(score, range(len(score.drafts)), source, title, text)]
    pieces = []
    for span, number, heading in movements:
        _carry_into(score.drafts, span.start)
        own = {id_: range(*np.searchsorted(at, [span.start, span.stop])) for id_, at in score.places.items()}
        title = full_title(work or name or Path(source).stem, number, heading)
        pieces.append(replace(_piece(score, span, source, title, text), movement_measures=own))
    return pieces


def _piece(score: _Score, span: range, source: str, title: str, text: str) -> Piece:
    doubts: list[str] = []
    system = score.system(span, doubts)
    return replace(play_score(source, title, score.staves, [system], doubts), musicxml=text)


def _carry_into(drafts: list[Draft], start: int) -> None:
    """Give a movement the key, clefs and tempo that are in force, where it does not state its own."""
    first = drafts[start].measure
    for measure in (draft.measure for draft in reversed(drafts[:start])):
        if measure.keys:
            first.keys.setdefault(0.0, measure.keys[max(measure.keys)])
        if measure.tempos:
            first.tempos.setdefault(0.0, measure.tempos[max(measure.tempos)])
        for offset, staff in sorted(measure.clefs, key=lambda place: -place[0]):
            first.clefs.setdefault((0.0, staff), measure.clefs[offset, staff])


def trace_musicxml(text: str) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """When each note and measure of a score is played, so that its file can be marked up in place.

    Args:
        text: A score, which is taken as one piece.

    Returns:
        Two tables, with a row for each time that something is played, and times in quarters. The first has a
        note's place among all the <note> elements, its track's `instrument`, its sounding pitch and its
        onset. Tied notes have a row each. The second has a measure's place in the first part and when
        it is played, with a row for each piece of one that is cut. Places count from 0.
    """
    score = _read_score(text)
    system = score.system(range(len(score.drafts)), [])
    notes = [
        (note.serial, score.staves[note.staff].instrument, note.pitch, round(start + note.offset, 8))
        for start, _, measure in system.timed
        for note in measure.notes
    ]
    places = next(iter(score.places.values()))
    measures = [(max(bisect_right(places, own.origin) - 1, 0), start) for start, _, own in system.timed]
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
    """Refuse, before the costly work, a score with too many notes or with declarations that swell it."""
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


def xml_parser(builder: TreeBuilder, text: str) -> tuple[XMLParser, str]:
    """A parser for a score, and the text to feed it."""
    parser = XMLParser(target=builder)
    parser.entity.update(entitydefs)  # those of the standard's own definition, which is never fetched
    return parser, text.replace(' xmlns="', ' unused-namespace="', 1)


def _stream(text: str) -> Iterator[tuple[Element, str, Element]]:
    """The root, a part's id and one of its measures, in turn. Measures are then let go, to save memory."""
    builder = TreeBuilder()
    document = builder.start("document", {})  # holds the root while that is still being built
    parser, text = xml_parser(builder, text)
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


def _read_score(text: str, divisions: float | None = None) -> _Score:
    """`divisions` holds in a part that gives none. By default it is the first that follows in the file."""
    parts: dict[str, PartReader] = {}
    root, serials = Element(""), itertools.count()
    plays_cues = bool(_WRITES_SMALL_NOTES_AS_CUES.search(text, 0, text.find("<part-list")))
    for root, id_, element in _stream(text):
        if id_ not in parts:
            check_track_count(len(parts) + 1)
            entries = root.findall("part-list/score-part")
            own = [entry for entry in entries if entry.get("id") == id_] or entries[len(parts) :]
            assumed = divisions or _next_divisions(text, id_, element)
            parts[id_] = PartReader(
                len(parts) + 1, own[0] if own else Element(""), serials, assumed, plays_cues
            )
        parts[id_].read(element)
    if not parts:
        raise MotivicError("has no notes")
    staves = {key: staff for part in parts.values() for key, staff in part.staves()}
    check_track_count(len(staves))
    drafts, places = join_parts(list(parts.values()))
    if not divisions and not any(part.knows_divisions for part in parts.values()):
        # Nothing says what the durations count, so we take what fills the bars.
        excess = mode(draft.measure.length / (draft.measure.full_length or 1) for draft in drafts)
        if excess > 1 and excess.is_integer():
            return _read_score(text, excess)
    return _Score(root, staves, drafts, dict(zip(parts, places, strict=True)))


def _next_divisions(text: str, part: str, first_measure: Element) -> float:
    if first_measure.find("attributes/divisions") is not None:
        return 1.0  # it is never used, and the search is slow
    start = max(text.find(f'<part id="{part}"'), 0)
    stated = _DIVISIONS.search(text, start) or _DIVISIONS.search(text)
    return float(stated[1]) if stated else 1.0
