"""One voice of an ABC tune, written down symbol by symbol."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache

from motivic.reading.limits import check_bar_count
from motivic.reading.measures import Measure, Sign, WrittenNote
from motivic.reading.playing_order import passes_in
from motivic.reading.score import Staff
from motivic.reading.tracks import NATURALS, plainest_spelling, transposed_key

ACCIDENTALS = {"^^": 2, "^": 1, "=": 0, "_": -1, "__": -2}
NOTE = re.compile(r"(\^\^?|__?|=)?([A-Ga-g])([,']*)(\d{0,4}/{0,6}\d{0,4})(-?)")
_ARROWS = re.compile(">{1,3}|<{1,3}")
_TUPLET_SPANS = {2: 3, 3: 2, 4: 3, 6: 2, 8: 3}

_Place = tuple[str, int]  # on the staff: a letter and an octave


@dataclass
class Settings:
    """What fields and directives have set for a voice."""

    metre: tuple[int, int] | None = None
    unit: float = 0.0  # the length of a plain note, in quarters
    key: dict[str, int] = field(default_factory=dict)  # the semitones that it adds to each letter
    signature: tuple[int, str | None] | None = None  # as written: fifths and mode
    clef: tuple[str, int, int] | None = None
    shifts: dict[str, int] = field(default_factory=dict)  # from written to sounding pitch, by what set each
    accidentals_reach: str = "pitch"  # to the bar's end in every octave; or "octave", or "not"
    section: str | None = None


class Voice:
    def __init__(self, id_: str, settings: Settings, staff: Staff) -> None:
        self.id = id_
        self.settings = replace(settings, shifts=dict(settings.shifts))
        self.staff = replace(staff)
        self.measures = [Measure()]  # the last is open, and may be empty
        self.signs: list[tuple[int, float, Sign, str]] = []
        self.has_notes = False

        self._index, self._time = 0, 0.0  # the measure being written, and the offset in it
        self._layer = 0  # which of the bar's overlaid lines this is
        self._overlay_start: tuple[int, float] | None = None
        self._accidentals: dict[str | _Place, int] = {}
        self._shown: tuple[object, ...] = ()  # the key and clef that were last put in a measure
        self._last_notes: list[WrittenNote] = []  # the list that ends with the latest note or chord
        self._last_sharps: dict[_Place, int] = {}  # of each of its notes
        self._last_length = 0.0
        self._tied: dict[int, dict[_Place, int]] = {}  # by layer, the sharps that ties carry over a barline
        self._tied_into_endings: dict[int, dict[_Place, int]] = {}
        self._next_scale = 1.0  # what a broken rhythm leaves to the next note
        self._tuplet_scale, self._tuplet_notes = 1.0, 0
        self._is_held = False  # a fermata waits for its note

    @property
    def is_at_barline(self) -> bool:
        return not self._time

    def notes(self, text: str, chord_length: str = "") -> None:
        """A note, or the notes of a chord."""
        written = _written_notes(text)
        if not written:
            return
        settings, measure = self.settings, self.measures[self._index]
        scale = settings.unit * _multiple(chord_length) * self._take_scale()
        shift = sum(settings.shifts.values())
        carried = self._tied.pop(self._layer, {})
        self._last_notes, self._last_sharps, self.has_notes = measure.notes, {}, True
        for accidental, place, length, is_tied in written:
            name, octave = place
            reach = name if settings.accidentals_reach == "pitch" else place
            if accidental:
                sharps = ACCIDENTALS[accidental]
                if settings.accidentals_reach != "not":
                    self._accidentals[reach] = sharps
            else:
                sharps = carried.get(place, self._accidentals.get(reach, settings.key.get(name, 0)))
            if place in self._last_sharps:
                continue  # a unison
            self._last_sharps[place] = sharps
            if is_tied:
                self._tied.setdefault(self._layer, {})[place] = sharps
            semitones, fifths = NATURALS[name]
            pitch = 12 * octave + semitones + sharps + shift
            spelling = fifths + 7 * sharps + plainest_spelling(shift)
            measure.notes.append(
                WrittenNote(self._time, scale * length, pitch, spelling, self.id, self._layer, is_tied)
            )
        self._advance(scale * written[0][2])
        if arrows := len(text) > 1 and _ARROWS.search(text):
            self.broken_rhythm(arrows[0])

    def rest(self, length: str) -> None:
        self._last_sharps = {}
        self._tied.pop(self._layer, None)
        self._advance(self.settings.unit * _multiple(length) * self._take_scale())

    def silent_bars(self, count: str) -> None:
        check_bar_count(len(self.measures) + int(count or 1) - 1)
        for bar in range(int(count or 1)):
            if bar:
                self.barline("|")
            self._last_sharps = {}
            self._advance(Measure(4.0, metre=self.settings.metre).full_length)

    def tie(self) -> None:
        self._replace_last([note._replace(starts_tie=True) for note in self._last()])
        self._tied[self._layer] = self._last_sharps

    def broken_rhythm(self, arrows: str) -> None:
        short = 0.5 ** len(arrows)
        first, self._next_scale = (2 - short, short) if arrows[0] == ">" else (short, 2 - short)
        self._replace_last([note._replace(duration=note.duration * first) for note in self._last()])
        self._time = max(self._time + self._last_length * (first - 1), 0.0)

    def tuplet(self, text: str) -> None:
        """ "3:2:4" puts 3 notes in the time of 2, for the next 4 notes."""
        count, span, notes = [*(int(number or 0) for number in text.split(":")), 0, 0][:3]
        compound = self.settings.metre is not None and self.settings.metre[0] in (6, 9, 12)
        self._tuplet_scale = (span or _TUPLET_SPANS.get(count, 3 if compound else 2)) / count
        self._tuplet_notes = notes or count

    def overlay(self, text: str) -> None:
        """Each "&" goes back one barline for another line of notes, or back to an open "(&"."""
        self._note_length()
        if text == "(&":
            self._overlay_start = self._index, self._time
        elif text == "&)":
            self._index, self._time, self._layer = len(self.measures) - 1, self.measures[-1].length, 0
            self._overlay_start = None
        else:
            back = len(text) - bool(self._time)
            index, self._time = self._overlay_start or (max(self._index - back, 0), 0.0)
            self._accidentals = self._accidentals if index == self._index else {}
            self._index, self._layer = index, self._layer + 1

    def barline(self, text: str) -> None:
        self.close_measure()
        self._accidentals = {}
        before, after = (
            self.measures[self._index - 1] if self._index else Measure(),
            self.measures[self._index],
        )
        if self._is_held:
            before.marks.add((before.length, "fermata"))
            self._is_held = False
        closes, opens = text.startswith(":"), text.endswith(":")
        after.opens_repeat |= opens
        if closes:
            before.times = 2 if opens else 1 + len(text) - len(text.lstrip(":"))
        elif text.strip(":") not in ("|", "[|]"):
            before.barline = "final" if text.endswith("]") else "double"
            before.closes_ending = after.may_open_repeat = True

    def ending(self, text: str) -> None:
        self.close_measure()
        self.measures[self._index].ending = passes_in(text)
        if self._index and self.measures[self._index - 1].times > 1:
            self._tied = dict(self._tied_into_endings)
        else:
            self._tied_into_endings = dict(self._tied)

    def add_signs(self, signs: Mapping[Sign, str]) -> None:
        self.signs += [(self._index, self._time, *sign) for sign in signs.items()]

    def fermata(self) -> None:
        self._is_held = True

    def rehearsal_mark(self) -> None:
        self.measures[self._index].marks.add((self._time, "rehearsal mark"))

    def tempo(self, quarters_per_minute: float) -> None:
        self.measures[self._index].tempos[self._time] = quarters_per_minute

    def forget_accidentals(self) -> None:
        self._accidentals = {}

    def close_measure(self) -> None:
        self._note_length()
        if self._time or (self.measures[self._index].length and self._index + 1 == len(self.measures)):
            self._index, self._time = self._index + 1, 0.0
        if self._index == len(self.measures):
            check_bar_count(self._index)
            self.measures.append(Measure())
        if self._index + 1 == len(self.measures) and not self._overlay_start:
            self._layer = 0

    def _note_length(self) -> None:
        measure = self.measures[self._index]
        measure.length = max(measure.length, self._time)

    def _advance(self, length: float) -> None:
        measure, settings = self.measures[self._index], self.settings
        if not self._time and not measure.length:
            measure.metre, measure.section = settings.metre, settings.section
        if (shown := (settings.signature, settings.clef, *settings.shifts.values())) != self._shown:
            self._shown = shown
            if settings.clef:
                measure.clefs[self._time, self.id] = settings.clef
            if settings.signature:
                fifths, mode = settings.signature
                shift = plainest_spelling(sum(settings.shifts.values()))
                measure.keys[self._time] = (transposed_key(fifths, shift), mode)
        self._time += length
        self._last_length = length
        if self._is_held:
            measure.marks.add((self._time, "fermata"))
            self._is_held = False

    def _take_scale(self) -> float:
        scale = self._next_scale * (self._tuplet_scale if self._tuplet_notes else 1.0)
        self._next_scale, self._tuplet_notes = 1.0, max(self._tuplet_notes - 1, 0)
        return scale

    def _last(self) -> list[WrittenNote]:
        return self._last_notes[len(self._last_notes) - len(self._last_sharps) :]

    def _replace_last(self, notes: list[WrittenNote]) -> None:
        self._last_notes[len(self._last_notes) - len(notes) :] = notes


def staff_place(letter: str, marks: str) -> _Place:
    """The letter and the octave of a note such as c' or G,."""
    return letter.lower(), 5 + letter.islower() + marks.count("'") - marks.count(",")


@lru_cache(maxsize=4096)
def _written_notes(text: str) -> list[tuple[str, _Place, float, bool]]:
    """The accidental, place and length of each note in a symbol, and whether a tie follows it."""
    return [
        (accidental, staff_place(letter, marks), _multiple(length), bool(tie))
        for accidental, letter, marks, length, tie in NOTE.findall(text)
    ]


def _multiple(length: str) -> float:
    """ "3/2" gives 1.5, and "//" a quarter."""
    if not length:
        return 1.0
    top, *bottoms = length.split("/")
    value = float(int(top or 1) or 1)
    for bottom in bottoms:
        value /= int(bottom or 2) or 2
    return value
