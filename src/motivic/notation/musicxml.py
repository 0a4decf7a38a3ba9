"""Writes a score as MusicXML.

A note's id is "n" and its row in the song's notes. A tied continuation adds a hyphen and its time, and a head
that stands for several notes of one pitch joins their rows with "_".
"""

import math
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from html import escape
from itertools import groupby

import numpy as np

from motivic.music.piece import DEFAULT_TEMPO
from motivic.music.tonality import Key
from motivic.notation.harmony import OUR_MARK, ChordMark, Placing
from motivic.notation.layout import PlacedMeasure, nearest_fraction
from motivic.notation.playing import running_median
from motivic.notation.score import ClefSign, Score, Staff
from motivic.notation.values import QUARTER, Value, write_rhythm
from motivic.notation.voices import Chord, Head, chords_by_measure, heard_voices, with_rests, written_voices

_HEAD = (
    '<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE score-partwise PUBLIC "-//Recordare//DTD MusicXML 4.0 '
    'Partwise//EN" "http://www.musicxml.org/dtds/partwise.dtd">\n<score-partwise version="4.0">\n'
)
_ACCIDENTALS = {-2: "flat-flat", -1: "flat", 0: "natural", 1: "sharp", 2: "double-sharp"}
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_VOICES_PER_STAFF = 4
_TEMPO_CHANGE = 0.1  # the least that gets a new metronome mark, as a share of the tempo
_JUMP_WORDS = {
    "segno": "𝄋",
    "coda": "Coda",
    "to coda": "To Coda",
    "fine": "Fine",
    "da capo": "D.C.",
    "dal segno": "D.S.",
    "al fine": "al Fine",
    "al coda": "al Coda",
    "with repeats": "with repeats",
}
_JUMP_SOUNDS = {
    "segno": 'segno="segno"',
    "coda": 'coda="coda"',
    "to coda": 'tocoda="coda"',
    "fine": 'fine="yes"',
    "da capo": 'dacapo="yes"',
    "dal segno": 'dalsegno="segno"',
}


@dataclass(frozen=True)
class Markings:
    """What an analysis adds to a score.

    Attributes:
        colours: Such as "#0072B2", by the row of a first-heard note.
        names: Words to stand over a note, each with its colour, by the note's row.
        rehearsal_marks: Each one's text, and its time in the file's quarter notes.
        key: The home key, whose mode goes with its signature.
        chords: Their symbols go over the first part, and numerals and cadences under the last.
    """

    colours: Mapping[int, str] = field(default_factory=dict)
    names: Mapping[int, Sequence[tuple[str, str]]] = field(default_factory=dict)
    rehearsal_marks: Sequence[tuple[str, float]] = ()
    key: Key | None = None
    chords: Sequence[ChordMark] = ()


def write_musicxml(score: Score, markings: Markings | None = None) -> str:
    """The whole score, for a notation program.

    Args:
        score: What to write.
        markings: Colours, names, rehearsal marks and chords to add.
    """
    writer = _Writer(score, range(len(score.layout.measures)), markings or Markings(), is_bare=False)
    title = f"<work><work-title>{_xml_text(score.song.piece.title)}</work-title></work>\n"
    maker = "<identification><encoding><software>Motivic</software></encoding></identification>\n"
    return writer.document(title + maker)


def write_bare_musicxml(score: Score, measures: Sequence[int]) -> str:
    """Some measures for a page, without names, tempo marks and endings."""
    return _Writer(score, measures, Markings(), is_bare=True).document("")


def rows_of_id(note_id: str) -> list[int]:
    """The rows of the song's notes for which a written note stands."""
    return list(map(int, note_id[1:].partition("-")[0].split("_")))


def _xml_text(text: str) -> str:
    """Text that is safe within an element."""
    return escape(_NOT_XML.sub("", text), quote=False)


def _jump_words(measure: PlacedMeasure) -> tuple[str, str]:
    """What stands over a measure's start and over its end, such as "Coda" and "D.C. al Fine"."""
    words = [(sign in ("segno", "coda"), text) for sign, text in _JUMP_WORDS.items() if sign in measure.signs]
    return " ".join(text for opens, text in words if opens), " ".join(t for opens, t in words if not opens)


class _Writer:
    def __init__(self, score: Score, indexes: Sequence[int], markings: Markings, is_bare: bool) -> None:
        self.score, self.markings, self.is_bare = score, markings, is_bare
        song, layout = score.song, score.layout
        self.measures = [layout.measures[index] for index in indexes]
        self.ending_starts = {measure.start for measure in self.measures if measure.closes_ending}
        if is_bare:  # they may start or stop within an ending
            self.measures = [replace(each, ending=None, closes_ending=False) for each in self.measures]
        self.spellings = song.spellings.tolist()
        self.first_heard = song.first_heard.tolist()
        fermatas = [mark.time for mark in song.piece.marks if mark.kind == "fermata"]
        self.fermatas = set(layout.written_ticks(fermatas).tolist())
        # What stands over the first part, by the start of its measure.
        self.tempo_marks = {} if is_bare else dict(self._tempo_marks())
        self.rehearsal_marks: dict[int, str] = {}
        for name, time in markings.rehearsal_marks:
            measure = layout.measure_at(float(layout.ticks(time)) + QUARTER / 8)
            self.rehearsal_marks.setdefault(measure.start, rehearsal_mark(name))
        self.chords: dict[int, list[tuple[int, ChordMark]]] = {}
        ticks = nearest_fraction(layout.ticks([mark.time for mark in markings.chords]), (4, 6, 8))
        for tick, mark in zip(ticks.clip(0, layout.edges[-1] - 1).tolist(), markings.chords, strict=True):
            played = bisect_right(layout.edges, tick) - 1
            self.chords.setdefault(layout.measure_at(tick).start, []).append(
                (tick - layout.edges[played], mark)
            )
        times = [layout.edges, *(times for staff in score.staves for times in (staff.starts, staff.ends))]
        # The values of tied notes and rests lie between those times, at most a few levels finer.
        self.unit = math.gcd(int(np.gcd.reduce(np.concatenate(times))), QUARTER // 16)
        self.unit = self.unit if self.unit % 105 == 0 else 1

    def document(self, heading: str) -> str:
        parts = [list(staves) for _, staves in groupby(self.score.staves, lambda staff: staff.part)]
        lines = [_HEAD, heading, "<part-list>\n"]
        for number, staves in enumerate(parts, 1):
            lines.append(f'<score-part id="P{number}">{self._instrument(number, staves[0])}</score-part>\n')
        lines.append("</part-list>\n")
        for number, staves in enumerate(parts, 1):
            lines += [
                f'<part id="P{number}">\n',
                *self._part(staves, number == 1, number == len(parts)),
                "</part>\n",
            ]
        return "".join([*lines, "</score-partwise>\n"])

    def _instrument(self, number: int, staff: Staff) -> str:
        if self.is_bare:
            return "<part-name/>"
        part = self.score.song.parts[staff.part]
        name, program = _xml_text(part.name), part.tracks[0].program if part.tracks else 0
        short = name if len(part.name) <= 10 else _xml_text(f"{part.name[:6]}…{part.name[-2:]}")
        return (
            f"<part-name>{name}</part-name><part-abbreviation>{short}</part-abbreviation>"
            f'<score-instrument id="I{number}"><instrument-name>{name}'
            f'</instrument-name></score-instrument><midi-instrument id="I{number}">'
            f"<midi-program>{program + 1}</midi-program></midi-instrument>"
        )

    def _tempo_marks(self) -> Iterator[tuple[int, str]]:
        layout, song = self.score.layout, self.score.song
        if not song.grid.beats and song.piece.tempo.quarters_per_minute.tolist() == [DEFAULT_TEMPO]:
            return
        spans = np.array([(measure.start, measure.end) for measure in self.measures]).T
        seconds = song.piece.tempo.seconds(layout.times(spans))
        rates = 60 * (spans[1] - spans[0]) / QUARTER / (seconds[1] - seconds[0]).clip(min=1e-3)
        # A slowing of a bar or two is the player's, and no new tempo.
        steady = running_median(rates, 9)
        last = 0.0
        for measure, rate in zip(self.measures, steady.clip(min=1).tolist(), strict=True):
            if abs(rate - last) > _TEMPO_CHANGE * last:
                mark = f"<beat-unit>quarter</beat-unit><per-minute>{rate:.0f}</per-minute>"
                sound = f'<sound tempo="{rate:.2f}"/>'
                yield measure.start, _direction(f"<metronome>{mark}</metronome>", sound)
                last = rate

    def _part(self, staves: list[Staff], is_first: bool, is_last: bool) -> Iterator[str]:
        chords = [chords_by_measure(staff, self.measures) for staff in staves]
        key, metre, clefs = None, None, dict[int, ClefSign]()
        before, bracket = None, ""
        for place, measure in enumerate(self.measures):
            is_uncounted = measure.number == 0 or (before is not None and measure.number == before.number)
            yield f'<measure number="{measure.number}"' + ' implicit="yes"' * is_uncounted + ">\n"
            bracket = ", ".join(map(str, sorted(measure.ending))) if measure.ending else bracket
            yield _left_barline(measure, bracket)
            changes = f"<divisions>{QUARTER // self.unit}</divisions>" * (not place)
            if key != (key := self.score.key_in(measure)):
                home = self.markings.key
                mode = f"<mode>{home.mode}</mode>" if home and key == home.signature else ""
                changes += f"<key><fifths>{key}</fifths>{mode}</key>"
            if metre != (metre := measure.metre):
                changes += f"<time><beats>{metre[0]}</beats><beat-type>{metre[1]}</beat-type></time>"
            changes += f"<staves>{len(staves)}</staves>" * (not place and len(staves) > 1)
            for number, staff in enumerate(staves, 1):
                changes += _clef(clefs, number, staff.clefs.at(measure.start))
            yield f"<attributes>{changes}</attributes>\n" * bool(changes)
            opening, closing = _jump_words(measure) if is_first else ("", "")
            if is_first and self.is_bare and measure.times > 2 and measure.start not in self.ending_starts:
                closing = f"{measure.times} times {closing}"  # Verovio does not show the count
            yield _jump(measure, opening, ("segno", "coda"))
            if is_first:
                yield self.tempo_marks.get(measure.start, "") + self.rehearsal_marks.get(measure.start, "")
            for offset, mark in self.chords.get(measure.start, ()):
                below = Placing(offset / self.unit, len(staves))
                yield mark.symbol(Placing(offset / self.unit, 1)) * is_first
                yield (mark.numeral(below) + mark.words(below)) * is_last
            backup = f"<backup><duration>{(measure.end - measure.start) // self.unit}</duration></backup>\n"
            yield backup.join(
                voice
                for number, staff in enumerate(staves, 1)
                for voice in self._staff(
                    measure, staff, number, chords[number - 1].get(place, []), key, clefs
                )
            )
            yield _jump(measure, closing, ("to coda", "fine", "da capo", "dal segno"))
            yield _right_barline(measure, bracket) + "</measure>\n"
            before = measure

    def _staff(
        self,
        measure: PlacedMeasure,
        staff: Staff,
        number: int,
        chords: list[Chord],
        key: int,
        clefs: dict[int, ClefSign],
    ) -> Iterator[str]:
        """The text of each voice of one staff in one measure."""
        voices = written_voices(chords) if staff.voices is not None else heard_voices(chords)
        first_voice = (number - 1) * _VOICES_PER_STAFF + 1
        length = measure.end - measure.start
        if not chords and length == measure.metre.quarters * QUARTER:
            where = f"<voice>{first_voice}</voice><staff>{number}</staff>"
            yield f'<note><rest measure="yes"/><duration>{length // self.unit}</duration>{where}</note>\n'
            return
        accidentals = self._accidentals(chords, key)
        clef_ticks = staff.clefs.ticks
        changes_clef = bisect_left(clef_ticks, measure.end) > bisect_right(clef_ticks, measure.start)
        filled = [sum(chord.end - chord.start for chord in voice) for voice in voices] or [0]
        for index, voice in enumerate(voices or [[]]):
            events, edges = with_rests(voice, measure)
            rests = tuple(event is None for event in events)
            # A passing voice has no rests.
            hides_rests = index != filled.index(max(filled)) and 2 * filled[index] <= length
            texts, name = [], first_voice + index + 100 * (index >= _VOICES_PER_STAFF) * number
            for value in write_rhythm(edges, rests, measure.metre):
                start, chord = measure.barline_at + value.start, events[value.event]
                if changes_clef and not index and (clef := _clef(clefs, number, staff.clefs.at(start))):
                    texts.append(f"<attributes>{clef}</attributes>\n")
                duration = f"<duration>{(value.end - value.start) // self.unit}</duration>"
                if chord:
                    texts += self._notes(chord, value, start, duration, name, number, accidentals)
                else:
                    texts.append(_rest(value, duration, name, number, hides_rests))
            yield "".join(texts)

    def _name(self, head: Head) -> tuple[str, int, int]:
        """The letter, sharps and octave. MusicXML has no octave below 0."""
        spelling = self.spellings[head.rows[0]]
        spelling -= 12 * (spelling > 19) - 12 * (spelling < -15)  # no more than two sharps or flats
        sharps, letter = divmod(spelling + 1, 7)
        return "FCGDAEB"[letter], sharps, max((head.pitch - sharps) // 12 - 1, 0)

    def _accidentals(self, chords: Iterable[Chord], key: int) -> set[int]:
        """The rows of the notes that need an accidental in one staff of one measure."""
        in_force: dict[tuple[str, int], int | None] = {}
        needed = set()
        for head in (head for chord in chords for head in chord.heads):
            letter, sharps, octave = self._name(head)
            if sharps != in_force.get((letter, octave), (key + 6 - "FCGDAEB".index(letter)) // 7):
                # A tie carries an accidental over the barline, but only for its own note.
                in_force[letter, octave] = None if head.is_tied_in else sharps
                if not head.is_tied_in:
                    needed.add(head.rows[0])
        return needed

    def _notes(
        self,
        chord: Chord,
        value: Value,
        start: int,
        duration: str,
        voice: int,
        staff: int,
        accidentals: set[int],
    ) -> Iterator[str]:
        """One value of a chord, which starts at the tick `start`."""
        end = start + value.end - value.start
        shape, tuplet = f"<voice>{voice}</voice>{_shape(value)}", _time_modification(value)
        colours, names = self.markings.colours, self.markings.names
        if names and start == chord.start:
            rows = (self.first_heard[row] for head in chord.heads if not head.is_tied_in for row in head.rows)
            yield from (name_directions(names[row], staff) for row in rows if row in names)
        for place, head in enumerate(chord.heads):
            letter, sharps, octave = self._name(head)
            is_tied_in = head.is_tied_in or start > chord.start
            is_tied_out = head.is_tied_out or end < chord.end
            ties = ("stop",) * is_tied_in + ("start",) * is_tied_out
            notations = "".join(f'<tied type="{tie}"/>' for tie in ties)
            name = "_".join(map(str, head.rows)) + f"-{start // self.unit}" * is_tied_in
            painted = [colours[first] for row in head.rows if (first := self.first_heard[row]) in colours]
            colour = f' color="{painted[0]}"' if painted else ""
            text = (
                f'<note id="n{name}"{colour}>{OUR_MARK if colour else ""}{"<chord/>" if place else ""}'
                f"<pitch><step>{letter}</step>"
                f"{f'<alter>{sharps}</alter>' if sharps else ''}<octave>{octave}</octave></pitch>{duration}"
            )
            text += "".join(f'<tie type="{tie}"/>' for tie in ties) + shape
            if head.rows[0] in accidentals and not is_tied_in:
                text += f"<accidental>{_ACCIDENTALS.get(sharps, 'natural')}</accidental>"
            text += tuplet + f"<staff>{staff}</staff>"
            if not place:
                text += "".join(f'<beam number="{n}">{beam}</beam>' for n, beam in enumerate(value.beams, 1))
                notations += _tuplet_marks(value, not value.beams)
                if end in self.fermatas and not is_tied_out and voice % _VOICES_PER_STAFF == 1:
                    notations += "<fermata/>"
            yield text + f"<notations>{notations}</notations>" * bool(notations) + "</note>\n"


def _rest(value: Value, duration: str, voice: int, staff: int, is_hidden: bool) -> str:
    hidden = ' print-object="no"' * (is_hidden and not value.tuplet)
    marks = _tuplet_marks(value, True)
    return (
        f"<note{hidden}><rest/>{duration}<voice>{voice}</voice>{_shape(value)}{_time_modification(value)}"
        f"<staff>{staff}</staff>{f'<notations>{marks}</notations>' if marks else ''}</note>\n"
    )


def _shape(value: Value) -> str:
    return f"<type>{value.name}</type>" + "<dot/>" * value.dots


def _time_modification(value: Value) -> str:
    if not value.tuplet:
        return ""
    counts = f"<actual-notes>{value.tuplet[0]}</actual-notes><normal-notes>{value.tuplet[1]}</normal-notes>"
    return f"<time-modification>{counts}</time-modification>"


def _tuplet_marks(value: Value, has_bracket: bool) -> str:
    opening = f'<tuplet type="start" bracket="{"yes" if has_bracket else "no"}"/>'
    return opening * value.opens_tuplet + '<tuplet type="stop"/>' * value.closes_tuplet


def _clef(in_force: dict[int, ClefSign], staff: int, clef: ClefSign) -> str:
    """The clef if it is new to the staff, which then has it in force."""
    if in_force.get(staff) == clef:
        return ""
    sign, line, octave = in_force[staff] = clef
    shift = f"<clef-octave-change>{octave}</clef-octave-change>" * bool(octave)
    return f'<clef number="{staff}"><sign>{sign}</sign><line>{line}</line>{shift}</clef>'


def _direction(content: str, after: str = "", before: str = "") -> str:
    """A marking above the staff."""
    content = f"{before}<direction-type>{content}</direction-type>{after}"
    return f'<direction placement="above">{content}</direction>\n'


def name_directions(names: Iterable[tuple[str, str]], staff: int | None) -> str:
    """Patterns' names, each in its colour, to stand before their first note."""
    words = (
        f'<words color="{colour}" font-weight="bold">{_xml_text(name)}</words>' for name, colour in names
    )
    return "".join(_direction(each, f"<staff>{staff}</staff>" * bool(staff), OUR_MARK) for each in words)


def rehearsal_mark(name: str) -> str:
    return _direction(f"<rehearsal>{_xml_text(name)}</rehearsal>", before=OUR_MARK)


def _jump(measure: PlacedMeasure, words: str, signs: Sequence[str]) -> str:
    if not words:
        return ""
    sound = " ".join(text for sign, text in _JUMP_SOUNDS.items() if sign in signs and sign in measure.signs)
    return _direction("<segno/>" if words == "𝄋" else f"<words>{words}</words>", f"<sound {sound}/>")


def _left_barline(measure: PlacedMeasure, bracket: str) -> str:
    signs = "<bar-style>heavy-light</bar-style>" * measure.opens_repeat
    signs += f'<ending number="{bracket}" type="start"/>' * bool(measure.ending)
    signs += '<repeat direction="forward"/>' * measure.opens_repeat
    return f'<barline location="left">{signs}</barline>\n' * bool(signs)


def _right_barline(measure: PlacedMeasure, bracket: str) -> str:
    repeats = measure.times > 1
    style = "light-heavy" if repeats or measure.barline == "final" else "light-light"
    signs = f"<bar-style>{style}</bar-style>" * (repeats or measure.barline != "plain")
    if measure.closes_ending:
        signs += f'<ending number="{bracket}" type="{"stop" if repeats else "discontinue"}"/>'
    if repeats:
        times = f' times="{measure.times}"' if measure.times > 2 else ""
        signs += f'<repeat direction="backward"{times}/>'
    return f'<barline location="right">{signs}</barline>\n' * bool(signs)
