"""One part of a MusicXML score, read measure by measure: its notes, attributes and directions."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain
from typing import Literal
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from motivic.errors import MotivicError
from motivic.music.tonality import MODES
from motivic.reading.limits import check_bar_count, check_note_count
from motivic.reading.measures import EPSILON, Measure, Sign, WrittenNote
from motivic.reading.playing_order import passes_in, signs_in_words
from motivic.reading.score import Staff
from motivic.reading.tracks import NATURALS, plainest_spelling, transposed_key

_TYPES = ("maxima", "long", "breve", "whole", "half", "quarter", "eighth", "16th", "32nd",
          "64th", "128th", "256th", "512th", "1024th")  # fmt: skip
_QUARTERS = {name: 32 / 2**index for index, name in enumerate(_TYPES)}
_SOUND_SIGNS: dict[str, Sign] = {
    "segno": "segno",
    "coda": "coda",
    "tocoda": "to coda",
    "fine": "fine",
    "dacapo": "da capo",
    "dalsegno": "dal segno",
}
_CLEF_LINES = {"G": 2, "F": 4, "C": 3, "percussion": 3, "TAB": 5}
_MODE_NAMES = {name: name for name in MODES} | {"ionian": "major", "aeolian": "minor"}
_UNPLAYED_STAVES = ("ossia", "cue", "editorial")
_ACCIDENTALS = {"sharp": 1, "flat": -1, "double-sharp": 2, "sharp-sharp": 2, "flat-flat": -2}
_HARMONICS = {12: 12, 7: 19, 5: 24, 4: 28, 3: 31}  # semitones above a string's note: touched, and sounding
_DRUM_CHANNEL, _SNARE = "10", 38
_DRUM_NAME = re.compile(r"drum|perc|kit\b|batter|schlag", re.IGNORECASE)


@dataclass(eq=False)
class Draft:
    """What one part, or all of them, say about a measure before it is settled. Offsets are in quarters."""

    measure: Measure
    name: str = ""  # its number as the file gives it, such as "12" or "X1"
    is_implicit: bool = False
    lengths: list[float] = field(default_factory=list)  # each part's, not counting a bar rest
    bar_rest: float = 0.0  # the longest
    metres: dict[Literal["own", "next"], tuple[int, int] | None] = field(default_factory=dict)
    barlines: list[tuple[float, Element]] = field(default_factory=list)  # at infinity if on the right
    signs: list[tuple[float, Sign, str]] = field(default_factory=list)
    words: list[str] = field(default_factory=list)  # at its start; those that set the tempo come first
    is_written: bool = True  # false for a bar of a long rest that the file gives no element


class PartReader:
    """Holds what stays in force from one measure to the next. A staff's key is (part, staff, is drums)."""

    def __init__(
        self, number: int, entry: Element, serials: Iterator[int], divisions: float, plays_cues: bool
    ) -> None:
        """`divisions` holds until the part states its own or shows them by its note values."""
        self.number = number
        self.name = entry.findtext("part-name") or entry.findtext("score-instrument/instrument-name") or ""
        self.drafts: list[Draft] = []  # with keys at concert pitch
        self.is_transposed = self.has_own_barlines = self.knows_divisions = False
        self.pitched_staves: set[int] = set()
        self.printed_staves: set[Hashable] = set()
        self.possible_copies: set[Hashable] = set()

        self.program = min(max(int(_number(entry.findtext("midi-instrument/midi-program"), 1)) - 1, 0), 127)
        channel = (entry.findtext("midi-instrument/midi-channel") or "").strip()
        self._is_drum_kit = channel == _DRUM_CHANNEL and bool(_DRUM_NAME.search(self.name))
        self._drum_pitches = {
            sound.get("id"): min(max(int(_number(sound.findtext("midi-unpitched"), _SNARE + 1)) - 1, 0), 127)
            for sound in entry.findall("midi-instrument")
        }
        self._plays_cues = plays_cues
        self._serials = serials  # counts the notes of all parts
        self._drum_staves: set[int] = set()
        self._syllables: Counter[int] = Counter()  # by staff
        self._note_count = 0
        self._repeated_bars: dict[int, int] = {}  # by staff: how far back a bar-repeat sign reaches
        self._rest_bars = 0  # of a long rest that starts in the last measure
        self._grace_pitches: set[int] = set()  # since the last note
        self._tied_pitches: set[int] = set()
        self._divisions = divisions
        self._bar_length = 4.0
        self._voices: dict[str | None, int] = {}
        self._clefs: dict[int, str] = {}
        self._unplayed: dict[int, bool] = {}
        self._shifts: dict[int | None, tuple[int, int]] = {None: (0, 0)}  # by staff: semitones and fifths
        self._start_measure(Draft(Measure()))

    def staves(self) -> Iterator[tuple[Hashable, Staff]]:
        """The staves that have notes, from the top, each with its key."""
        for is_drum, numbers in ((False, self.pitched_staves), (True, self._drum_staves)):
            for staff in sorted(numbers):
                described = Staff(self.name, self.program, is_drum, self.number, self._syllables[staff])
                yield (self.number, staff, is_drum), described

    def read(self, element: Element) -> None:
        """Add the part's next measure to its drafts."""
        name = element.get("number", "").strip()
        number = re.match(r"\d{1,6}", name)
        draft = Draft(Measure(number=int(number[0]) if number else None), name)
        self._complete_long_rest(draft.measure.number)
        self._start_measure(draft)
        try:
            if not self.knows_divisions:
                self._find_divisions(element)
            for child in element:
                if child.tag == "note":
                    self._note(child)
                elif child.tag in ("backup", "forward"):
                    self._move(child)
                elif child.tag == "attributes":
                    self._attributes(child)
                elif child.tag in ("direction", "sound"):
                    self._direction(child)
                elif child.tag == "barline":
                    self._barline(child)
        except ValueError as error:
            where = f"bar {element.get('number', '')[:9]!r} of part {self.number}"
            raise MotivicError(f"is damaged: {where} has {error}; export it again") from error
        notes = _sounding_harmonics(self._notes, self._touches) + _not_covered(self._hidden, self._notes)
        for staff, back in self._repeated_bars.items():
            own = [(self.number, staff, is_drum) for is_drum in (False, True)]
            if 0 < back <= len(self.drafts) and not any(note.staff in own for note in notes):
                notes += [note for note in self.drafts[-back].measure.notes if note.staff in own]
        draft.measure.notes = notes
        self.drafts.append(draft)
        check_bar_count(len(self.drafts))
        self._note_count += len(notes)
        check_note_count(self._note_count)
        draft.lengths.append(self._length)
        draft.is_implicit = element.get("implicit") == "yes"
        self.has_own_barlines |= element.get("non-controlling") == "yes"

    def _complete_long_rest(self, next_number: int | None) -> None:
        """Some programs write a rest of several bars as one measure, and skip the numbers of the others."""
        count, self._rest_bars = self._rest_bars, 0
        if (
            count > 1
            and (first := self.drafts[-1].measure.number) is not None
            and next_number == first + count
        ):
            check_bar_count(len(self.drafts) + count)
            rest = self.drafts[-1]
            self.drafts += [
                Draft(Measure(number=n), str(n), is_written=False) for n in range(first + 1, next_number)
            ]
            self.drafts[-1].barlines = [barline for barline in rest.barlines if barline[0]]
            rest.barlines = [barline for barline in rest.barlines if not barline[0]]

    def _find_divisions(self, measure: Element) -> None:
        """They may be stated after the first notes, or never."""
        stated = (_number(each.text, 0) for each in measure.iter("divisions"))
        shown = (
            _number(note.findtext("duration"), 0) / value
            for note in measure.findall("note[pitch]")
            if (value := _note_value(note)) and note.find("time-modification") is None
        )
        if divisions := next((each for each in chain(stated, shown) if each > EPSILON), None):
            self._divisions, self.knows_divisions = divisions, True

    def _start_measure(self, draft: Draft) -> None:
        self._draft = draft
        self._time = self._chord_onset = self._length = 0.0
        self._graces_before: set[int] = set()  # the pitches that lead to this chord
        self._rounding = 0.0  # by how much the file's durations have differed from ours
        self._known_times = [0.0]
        self._notes: list[WrittenNote] = []
        self._hidden: dict[WrittenNote, float] = {}  # how many semitones away a printed note covers each
        self._touches: dict[int, str] = {}  # by serial: the role of a note in a harmonic

    def _note(self, element: Element) -> None:
        children, serial = {child.tag: child for child in element}, next(self._serials)
        staff = _staff_number(children["staff"].text) if "staff" in children else 1
        if "grace" in children:
            with suppress(KeyError, ValueError):
                self._grace_pitches.add(self._pitch(children, staff)[0])
            return
        duration = self._duration(element, children)
        if "chord" not in children:
            if self._graces_before or self._grace_pitches:
                self._graces_before, self._grace_pitches = self._grace_pitches, set()
            self._chord_onset = self._time
            self._time += duration
            self._known_times.append(self._time)
        onset, rest = self._chord_onset, children.get("rest")
        if (
            rest is not None
            and not onset
            and (rest.get("measure") == "yes" or duration > min(self._bar_length, 4) - EPSILON)
        ):
            self._draft.bar_rest = max(self._draft.bar_rest, duration)
        elif self._time > self._length:
            self._length = self._time
        starts_tie = ends_tie = False
        if "tie" in children or "notations" in children:
            for sign in chain(element.findall("tie"), *element.findall("notations")):
                if sign.tag in ("tie", "tied"):
                    starts_tie |= sign.get("type") in ("start", "continue")
                    ends_tie |= sign.get("type") in ("stop", "continue")
                elif sign.tag == "fermata":
                    self._draft.measure.marks.add((onset + duration, "fermata"))
                elif sign.tag == "technical":
                    for role in sign.findall("harmonic/*"):
                        if role.tag.endswith("-pitch"):
                            self._touches[serial] = role.tag
        head = (children["notehead"].text or "").strip() if "notehead" in children else ""
        if (
            rest is not None
            or not duration
            or ("cue" in children and not self._plays_cues)
            or head == "slash"
            or self._unplayed.get(staff)
        ):
            return
        is_drum = "pitch" not in children or self._is_drum_kit or self._clefs.get(staff) == "percussion"
        if is_drum:
            sound = children["instrument"].get("id") if "instrument" in children else None
            pitch, spelling = self._drum_pitches.get(sound, _SNARE), 0
        else:
            pitch, spelling = self._pitch(children, staff)
        (self._drum_staves if is_drum else self.pitched_staves).add(staff)
        self._syllables[staff] += "lyric" in children
        voice = self._voices.setdefault(
            children["voice"].text if "voice" in children else "1", len(self._voices)
        )
        key = (self.number, staff, is_drum)
        ends_tie = ends_tie and pitch not in self._graces_before
        is_bare = (
            ends_tie
            and not is_drum
            and "accidental" not in children
            and children["pitch"].find("alter") is None
        )
        note = WrittenNote(
            onset, duration, pitch, spelling, key, voice, starts_tie, ends_tie, serial, is_bare
        )
        if passes := element.get("time-only"):
            note = note._replace(passes=passes_in(passes))
        if head == "diamond" and not is_drum:
            self._touches.setdefault(serial, head)
        is_printed = head != "none" and element.get("print-object") != "no"
        if is_printed or (ends_tie and pitch in self._tied_pitches):
            self._notes.append(note)
            self.printed_staves.add(key)
            (self._tied_pitches.add if starts_tie else self._tied_pitches.discard)(pitch)
        elif _number(element.get("dynamics"), 1):
            is_blank = head == "none" and element.findtext("stem") == "none"
            self._hidden[note] = math.inf if is_blank else 2

    def _duration(self, element: Element, children: dict[str, Element]) -> float:
        """In quarters. A tuplet's duration is often rounded to whole divisions, so its note value decides."""
        stated = self._quarters(children["duration"].text) if "duration" in children else None
        if stated is not None and "time-modification" not in children:
            return stated
        value = _note_value(element)
        actual, normal = (
            _number(element.findtext(f"time-modification/{n}-notes"), 1) for n in ("actual", "normal")
        )
        exact = value * normal / actual if actual > 0 and normal > 0 else 0.0
        if stated is None:
            return exact
        if not exact or abs(exact - stated) * self._divisions > 1 - EPSILON:
            return stated
        self._rounding += abs(exact - stated)
        return exact

    def _quarters(self, text: str | None) -> float:
        divisions = _number(text, -1)
        if divisions < 0:
            raise ValueError(f"the duration {(text or '')[:20]!r}")
        return divisions / self._divisions

    def _pitch(self, note: dict[str, Element], staff: int) -> tuple[int, int]:
        """As it sounds: the MIDI pitch, and fifths above C."""
        element, accidental = note["pitch"], note["accidental"].text if "accidental" in note else None
        pitch, spelling = _written_pitch(
            element.findtext("step", ""),
            element.findtext("octave", ""),
            element.findtext("alter"),
            accidental,
        )
        semitones, fifths = self._shifts.get(staff) or self._shifts[None]
        return pitch + semitones, spelling + fifths

    def _move(self, element: Element) -> None:
        step = self._quarters(element.findtext("duration", "0").strip().lstrip("-"))
        time = max(self._time + (step if element.tag == "forward" else -step), 0.0)
        # The file's steps add up its rounded durations, so they land a little beside ours.
        nearest = min(self._known_times[-256:] + [0.0], key=lambda known: abs(known - time)) if time else 0.0  # noqa: RUF005
        self._time = nearest if abs(nearest - time) <= self._rounding + EPSILON else time
        if element.tag == "forward" and step < self._bar_length - EPSILON:
            self._length = max(self._length, self._time)

    def _attributes(self, element: Element) -> None:
        if (divisions := _number(element.findtext("divisions"), 0)) > EPSILON:
            self._divisions = divisions
        if (time := element.find("time")) is not None:
            metre = _metre(time)
            self._draft.metres.setdefault("next" if self._time else "own", metre)
            self._bar_length = Measure(math.inf, metre=metre).full_length
        for shift in element.findall("transpose"):
            steps, semitones, octaves = (
                round(_number(shift.findtext(tag), 0)) for tag in ("diatonic", "chromatic", "octave-change")
            )
            fifths = 7 * semitones - 12 * steps
            fifths = fifths if abs(fifths) <= 7 else plainest_spelling(semitones)
            staff = _staff_number(shift.get("number")) if shift.get("number") else None
            self._shifts = ({} if staff is None else self._shifts) | {
                staff: (semitones + 12 * octaves, fifths)
            }
            self.is_transposed |= bool(fifths)
        if (stated := element.findtext("key/fifths")) is not None:
            fifths = transposed_key(round(_number(stated, 0)), (self._shifts.get(1) or self._shifts[None])[1])
            mode = _MODE_NAMES.get(element.findtext("key/mode", "").strip().lower())
            self._draft.measure.keys[self._time] = fifths, mode
        for style in element.findall("measure-style"):
            self._rest_bars = int(_number(style.findtext("multiple-rest"), self._rest_bars))
            if (sign := style.find("measure-repeat")) is not None:
                back = 0 if sign.get("type") == "stop" else int(_number(sign.text, 1))
                every = self.pitched_staves | self._drum_staves
                staves = {_staff_number(style.get("number"))} if style.get("number") else every
                self._repeated_bars |= dict.fromkeys(staves, back)
        for clef in element.findall("clef"):
            self._clef(clef)
        for details in element.findall("staff-details[staff-type]"):
            staff, kind = _staff_number(details.get("number")), details.findtext("staff-type", "").strip()
            self._unplayed[staff] = kind in _UNPLAYED_STAVES
            if kind == "alternate":
                self.possible_copies.add((self.number, staff, False))

    def _clef(self, element: Element) -> None:
        staff, sign = _staff_number(element.get("number")), element.findtext("sign", "").strip()
        self._clefs[staff] = sign
        key = (self.number, staff, sign == "percussion")
        if sign == "TAB":
            self.possible_copies.add(key)
        if sign in _CLEF_LINES:
            line = round(_number(element.findtext("line"), _CLEF_LINES[sign]))
            octave = round(_number(element.findtext("clef-octave-change"), 0))
            self._draft.measure.clefs[self._time, key] = (sign, line, octave)

    def _direction(self, element: Element) -> None:
        """A direction, or a sound that stands by itself."""
        measure, sound = self._draft.measure, next(element.iter("sound"), Element(""))
        shift = sound.findtext("offset") or element.findtext("offset[@sound='yes']")
        time = max(self._time + _number(shift, 0) / self._divisions, 0.0)
        signs = {
            sign: name
            for attribute, sign in _SOUND_SIGNS.items()
            if (name := sound.get(attribute, "no")) != "no"
        }
        words = ""
        for child in (child for kind in element.findall("direction-type") for child in kind):
            if child.tag in ("words", "rehearsal"):
                words += f" {child.text or ''}"
            elif child.tag in ("segno", "coda", "symbol"):
                name = (child.text or "") if child.tag == "symbol" else child.tag
                words += {"segno": " 𝄋", "coda": " 𝄌"}.get(name.strip(), "")
            elif child.tag == "metronome" and (tempo := _metronome(child)):
                measure.tempos.setdefault(time, tempo)
            if child.tag == "rehearsal":
                measure.marks.add((time, "rehearsal mark"))
        if (tempo := _number(sound.get("tempo"), 0)) > 0:
            measure.tempos[time] = tempo
        if sound.get("forward-repeat") == "yes":
            barline = Element("barline")
            SubElement(barline, "repeat", direction="forward")
            self._draft.barlines.append((0.0, barline))
        is_letter = len(words.strip()) == 1 and element.find("direction-type/rehearsal") is not None
        if words.strip() and not self._time and not is_letter:
            sets_tempo = tempo > 0 or element.find("direction-type/metronome") is not None
            self._draft.words.insert(0 if sets_tempo else len(self._draft.words), words.strip())
        said = signs_in_words(words) if words else {}
        said = said or {sign: "" for symbol in "𝄋𝄌" if symbol in words for sign in signs_in_words(symbol)}
        # The attributes say what is meant, and the words may add where a jump ends.
        signs |= {s: said[s] for s in said if not signs or s in ("al fine", "al coda", "with repeats")}
        self._draft.signs += [(self._time, sign, name) for sign, name in signs.items()]

    def _barline(self, element: Element) -> None:
        location = element.get("location", "right")
        offset = {"left": 0.0, "middle": self._time}.get(location, math.inf)
        # Files leave the location out, so a repeat that opens before any note is on the left.
        if not self._time and not self._length and element.find("repeat[@direction='forward']") is not None:
            offset = offset if "location" in element.attrib or self._draft.bar_rest else 0.0
        if any(child.tag != "bar-style" or "-" in (child.text or "") for child in element):
            self._draft.barlines.append((offset, element))
        for sign in ("segno", "coda"):
            if element.find(sign) is not None or element.get(sign):
                self._draft.signs.append((offset, _SOUND_SIGNS[sign], element.get(sign, "")))


@lru_cache(maxsize=1024)
def _written_pitch(step: str, octave: str, alter: str | None, accidental: str | None) -> tuple[int, int]:
    """The MIDI pitch, and fifths above C. A printed accidental counts where the alteration is left out."""
    if (natural := NATURALS.get(step.strip().lower())) is None or not octave.strip().isdecimal():
        raise ValueError(f"the pitch {(step + octave)[:20]!r}")
    sharps = _ACCIDENTALS.get((accidental or "").strip(), 0)
    if alter is not None:
        sharps = round(0.99 * _number(alter, 0))  # a quarter tone counts as the plainer note
    return 12 * int(octave[:9]) + 12 + natural[0] + sharps, natural[1] + 7 * sharps


def _sounding_harmonics(notes: list[WrittenNote], roles: dict[int, str]) -> list[WrittenNote]:
    """A harmonic is written as a chord: the string's note, the place to touch, and perhaps what sounds."""
    if not roles:
        return notes
    chords = defaultdict(list)
    for note in notes:
        chords[note.offset, note.staff, note.voice].append(note)
    sounding = []
    for chord in chords.values():
        if stated := [note for note in chord if roles.get(note.serial) == "sounding-pitch"]:
            sounding += stated + [note for note in chord if note.serial not in roles]
            continue
        by_pitch, spent = {note.pitch: note for note in chord}, set()
        for touch in (note for note in chord if roles.get(note.serial) in ("diamond", "touching-pitch")):
            # Shape notes have diamonds too, so a diamond alone counts only in the usual fourth or fifth.
            for interval in (5, 7) if roles[touch.serial] == "diamond" else _HARMONICS:
                if (base := by_pitch.get(touch.pitch - interval)) and roles.get(base.serial) != "diamond":
                    rise = _HARMONICS[interval]
                    harmonic = base._replace(pitch=base.pitch + rise, spelling=base.spelling + 7 * rise % 12)
                    sounding += [] if harmonic.pitch in by_pitch else [harmonic]
                    spent |= {base, touch}
                    break
        sounding += [note for note in chord if note not in spent]
    return sounding


def _not_covered(hidden: dict[WrittenNote, float], printed: list[WrittenNote]) -> list[WrittenNote]:
    """The hidden notes that sound by themselves.

    Those under a printed note of their staff, or within a tone of one, spell out an ornament. One with
    neither head nor stem, under any printed note, only anchors a slur or a sign.
    """
    if not hidden or not printed:
        return list(hidden)
    starts, lengths, pitches = np.array([note[:3] for note in printed]).T
    on_staff = {key: np.array([note.staff == key for note in printed]) for key in {n.staff for n in hidden}}

    def is_covered(note: WrittenNote) -> bool:
        overlap = np.minimum(starts + lengths, note.offset + note.duration) - np.maximum(starts, note.offset)
        is_near = on_staff[note.staff] | (abs(pitches - note.pitch) <= hidden[note])
        return bool((is_near & (overlap > EPSILON)).any())

    return [note for note in hidden if not is_covered(note)]


def _number(text: str | None, default: float) -> float:
    """The number in an element's text, or `default` if that holds none of a sensible size."""
    try:
        number = float(text or "")
    except ValueError:
        return default
    return number if abs(number) < 1e12 else default


def _staff_number(text: str | None) -> int:
    return 1 if text == "1" else int(_number(text, 1))


def _note_value(element: Element, value: str = "type", dot: str = "dot") -> float:
    """In quarters, or 0 if it is not given."""
    return _QUARTERS.get(element.findtext(value, "").strip(), 0.0) * (2 - 0.5 ** len(element.findall(dot)))


def _metre(time: Element) -> tuple[int, int] | None:
    """The sum of a signature's terms, as in 3+2/8 or 3/8+2/4. None for free time."""
    counts = [sum(map(int, re.findall(r"\d{1,4}", beats.text or ""))) for beats in time.findall("beats")]
    units = [int(_number(unit.text, 0)) for unit in time.findall("beat-type")]
    if (
        not counts
        or len(counts) != len(units)
        or not all(counts)
        or not all(0 < unit <= 1024 for unit in units)
    ):
        return None
    common = math.lcm(*units[:8])
    return sum(count * common // unit for count, unit in zip(counts, units, strict=True)), common


def _metronome(element: Element) -> float | None:
    """Quarters per minute. Of a range, such as "c. 60-66", the first number counts."""
    count = re.search(r"\d{1,4}(?:\.\d+)?", element.findtext("per-minute", ""))
    units = [element, *element.findall("beat-unit-tied")]
    beat = sum(_note_value(unit, "beat-unit", "beat-unit-dot") for unit in units)
    return float(count[0]) * beat if count and beat else None
