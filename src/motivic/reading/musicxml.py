"""MusicXML, plain or compressed. partitura times the notes; grace notes and cues are left out."""

import io
import re
import zipfile
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import numpy as np

from motivic.errors import MotivicError, require_extra
from motivic.music.piece import Piece
from motivic.reading.limits import MAX_MUSICXML_BYTES, check_note_count, check_size
from motivic.reading.repeats import follow_repeats
from motivic.reading.score import Measure, Staff, WrittenNote, play_score

_SNARE = "<pitch><step>D</step><octave>2</octave></pitch>"
_JUMP_SIGNS = {"segno", "coda", "tocoda", "fine", "dacapo", "dalsegno"}
# These have no bearing on the notes, yet take most of partitura's time and cause most of its failures.
_ENGRAVING = [
    *("direction", "harmony", "figured-bass", "print", "barline", "notations", "lyric", "beam"),
    *("accidental", "clef", "key", "sound", "credit", "part-group"),
]


def read_musicxml(data: bytes, source: str) -> list[Piece]:
    require_extra("scores", "partitura", "lxml")
    try:
        text = _unpack(data) if data.startswith(b"PK") else data
        check_note_count(text.count(b"<pitch"))
        return [_piece(_parse(text), source)]
    except MotivicError:
        raise
    except Exception as error:  # zipfile, lxml and partitura raise all kinds for a damaged file
        cause = " ".join(str(error).split())[:120] or type(error).__name__
        raise MotivicError(f"is damaged, or not MusicXML ({cause}); export it again") from error


def _unpack(data: bytes) -> bytes:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:

        def read(name: str) -> bytes:
            size = archive.getinfo(name).file_size
            check_size(size, MAX_MUSICXML_BYTES)
            with archive.open(name) as member:
                return member.read(size)

        return read(_parse(read("META-INF/container.xml")).find(".//{*}rootfile").get("full-path"))


def _parse(text: bytes) -> Any:
    from lxml import etree

    return etree.fromstring(text.lstrip(), etree.XMLParser(resolve_entities=False, remove_comments=True))


def _piece(root: Any, source: str) -> Piece:
    if root.tag != "score-partwise":
        raise MotivicError("is not a partwise MusicXML score; export it from a notation program as MusicXML")
    title = root.findtext("work/work-title") or root.findtext("movement-title") or Path(source).stem
    measures = _structure(root)
    instruments = {entry.get("id"): entry for entry in root.iter("score-part")}
    staves: dict[Hashable, Staff] = {}
    drums = set(root.xpath("part[.//unpitched and not(.//pitch)]/@id"))
    for number, part in enumerate(_timed_parts(root), 1):
        for staff in sorted(_add_notes(part, number, measures)):
            staves[number, staff] = _staff(instruments[part.id], number, part.id in drums)
    metre = None
    for measure in measures:
        metre = measure.metre = measure.metre or metre
        measure.length = measure.length or measure.full_length
    return play_score(source, title, staves, [follow_repeats(measures)])


def _structure(root: Any) -> list[Measure]:
    """The measures with their numbers, metres, tempos, repeats and jumps, and no notes yet."""
    measures: list[Measure] = []
    for part in root.findall("part"):
        endings: frozenset[int] = frozenset()
        for index, element in enumerate(part.findall("measure")):
            if index == len(measures):
                number = re.match(r"\d{1,6}", element.get("number", ""))
                measures.append(Measure(number=int(number[0]) if number else None))
            measure = measures[index]
            measure.metre = measure.metre or _metre(element)
            for sound in element.iter("sound"):
                measure.signs |= {sign for sign in _JUMP_SIGNS if sound.get(sign, "no") != "no"}
                if sound.get("tempo") and not measure.tempos:
                    measure.tempos.append((0.0, float(sound.get("tempo"))))
            for repeat in element.iterfind("barline/repeat"):
                if repeat.get("direction") == "forward":
                    measure.opens_repeat = True
                else:
                    measure.times = int(repeat.get("times", 2))
            brackets = element.findall("barline/ending")
            for bracket in brackets:
                if bracket.get("type") == "start":
                    endings = frozenset(map(int, re.findall(r"[1-9]\d?", bracket.get("number", ""))))
            measure.endings = measure.endings or endings
            if measure.times > 1 or any(bracket.get("type") != "start" for bracket in brackets):
                endings = frozenset()
    return measures


def _metre(measure: Any) -> tuple[int, int] | None:
    beats, unit = (measure.findtext(f"attributes/time/{tag}", "") for tag in ("beats", "beat-type"))
    return (sum(map(int, beats.split("+"))), int(unit)) if beats and unit and int(unit) else None


def _timed_parts(root: Any) -> list[Any]:
    import partitura
    from lxml import etree

    etree.strip_elements(root, *_ENGRAVING)
    for note in root.xpath(".//note[grace]"):
        note.getparent().remove(note)
    for transpose in root.xpath(".//transpose[chromatic and octave-change]"):  # partitura skips the octaves
        octaves = int(transpose.findtext("octave-change"))
        transpose.find("chromatic").text = str(int(transpose.findtext("chromatic")) + 12 * octaves)
    for stroke in root.xpath("part[not(.//pitch)]//unpitched"):  # drums count only for their rhythm
        stroke.getparent().replace(stroke, etree.fromstring(_SNARE))
    for pitch in root.xpath(".//note[cue]/pitch | .//unpitched"):
        pitch.tag = "rest"
    return partitura.load_musicxml(io.BytesIO(etree.tostring(root)), quiet=True).parts


def _add_notes(part: Any, number: int, measures: list[Measure]) -> set[int]:
    """Put a part's notes in their measures, at sounding pitch, and return its staves."""
    from partitura import score

    written = sorted(part.iter_all(score.Measure), key=lambda measure: measure.number)
    starts = np.array([measure.start.t for measure in written])
    divisions = part.quarter_duration_map(starts).tolist()
    for measure, bar, per_quarter in zip(measures, written, divisions, strict=False):
        measure.length = max(measure.length, (bar.end.t - bar.start.t) / per_quarter)
    shifts = [(shift.start.t, shift.chromatic or 0) for shift in part.iter_all(score.Transposition)]
    notes = part.notes
    bars = np.searchsorted(starts, [note.start.t for note in notes], side="right") - 1
    staves = set()
    for note, bar in zip(notes, bars.tolist(), strict=True):
        if note.tie_prev:  # a tie may cross staves
            note.staff = note.tie_prev.staff
        staves.add(note.staff)
        pitch = note.midi_pitch + next((shift for at, shift in reversed(shifts) if at <= note.start.t), 0)
        offset, duration = (note.start.t - starts[bar]) / divisions[bar], note.duration / divisions[bar]
        measures[bar].notes.append(
            WrittenNote((number, note.staff), offset, duration, pitch, bool(note.tie_next))
        )
    return staves


def _staff(instrument: Any, number: int, is_drum: bool) -> Staff:
    program = int(instrument.findtext("midi-instrument/midi-program") or 1) - 1
    name = instrument.findtext("part-name") or instrument.findtext("score-instrument/instrument-name") or ""
    return Staff(name, min(max(program, 0), 127), is_drum, number)
