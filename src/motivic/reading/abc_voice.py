"""One voice of an ABC tune, written down symbol by symbol."""

import re
from dataclasses import dataclass, field

from motivic.reading.abc_fields import ACCIDENTALS
from motivic.reading.score import SEMITONES, Measure, Staff, WrittenNote

NOTE = re.compile(r"(\^\^?|__?|=)?([A-Ga-g])([,']*)(\d{0,4}/{0,6}\d{0,4})(-?)")
_TUPLET_SPANS = {2: 3, 3: 2, 4: 3, 6: 2, 8: 3}


@dataclass
class Voice:
    id: str
    key: dict[str, int]
    metre: tuple[int, int] | None
    unit: float  # the length of a plain note, in quarters
    transposition: int = 0
    section: str | None = None
    staff: Staff = field(default_factory=Staff)
    measures: list[Measure] = field(default_factory=lambda: [Measure()])

    _time: float = 0.0  # in the current measure
    _accidentals: dict[str, int] = field(default_factory=dict)
    _last_pitches: dict[tuple[str, int], int] = field(default_factory=dict)  # by letter and octave
    _last_notes: list[WrittenNote] = field(default_factory=list)  # the list that ends with them
    _last_length: float = 0.0
    _next_scale: float = 1.0  # what a broken rhythm leaves to the next note
    _tuplet_scale: float = 1.0
    _tuplet_notes: int = 0
    _overlaid_length: float = 0.0
    _in_repeat: bool = False
    _endings: frozenset[int] = frozenset()
    _ending_start: int = 0
    _ending_bars: int | None = None  # the first ending's, which tells where an unclosed last one stops

    def notes(self, text: str, chord_length: str = "") -> None:
        """A note, or the notes of a chord."""
        written = NOTE.findall(text)
        if not written:
            return
        scale = self.unit * _multiple(chord_length) * self._take_scale()
        held = {note.pitch for note in self._last() if note.tied}
        pitches, measure = {}, self.measures[-1]
        for accidental, letter, marks, length, tie in written:
            name, octave = letter.lower(), 5 + letter.islower() + marks.count("'") - marks.count(",")
            if accidental:
                self._accidentals[name] = ACCIDENTALS[accidental]
            pitch = 12 * octave + SEMITONES[name] + self._accidentals.get(name, self.key.get(name, 0))
            pitch += self.transposition
            if not accidental and self._last_pitches.get((name, octave)) in held:
                pitch = self._last_pitches[name, octave]  # a tie carries its accidental over the barline
            if (name, octave) not in pitches:
                pitches[name, octave] = pitch
                measure.notes.append(
                    WrittenNote(self.id, self._time, scale * _multiple(length), pitch, bool(tie))
                )
        self._last_pitches, self._last_notes = pitches, measure.notes
        self._advance(scale * _multiple(written[0][3]))

    def rest(self, length: str) -> None:
        self._last_pitches = {}
        self._advance(self.unit * _multiple(length) * self._take_scale())

    def silent_bars(self, count: int) -> None:
        for bar in range(count):
            if bar:
                self.barline("|")
            self._last_pitches = {}
            self._advance(Measure(4.0, metre=self.metre).full_length)

    def tie(self) -> None:
        self._replace_last([note._replace(tied=True) for note in self._last()])

    def broken_rhythm(self, arrows: str) -> None:
        short = 0.5 ** len(arrows)
        first, self._next_scale = (2 - short, short) if arrows[0] == ">" else (short, 2 - short)
        self._replace_last([note._replace(duration=note.duration * first) for note in self._last()])
        self._time = max(self._time + self._last_length * (first - 1), 0.0)

    def tuplet(self, text: str) -> None:
        """ "3:2:4" puts 3 notes in the time of 2, for the next 4 notes."""
        count, span, notes = [*(int(number or 0) for number in text.split(":")), 0, 0][:3]
        compound = self.metre is not None and self.metre[0] in (6, 9, 12)
        self._tuplet_scale = (span or _TUPLET_SPANS.get(count, 3 if compound else 2)) / count
        self._tuplet_notes = notes or count

    def overlay(self) -> None:
        """Go back to the start of the bar for a second line of notes."""
        self._overlaid_length, self._time = max(self._overlaid_length, self._time), 0.0

    def barline(self, text: str) -> None:
        self.close_measure()
        self._accidentals = {}
        closes, opens, double = (
            text.startswith(":"),
            text.endswith(":"),
            text.strip(":") not in ("|", "", "[|]"),
        )
        if closes and len(self.measures) > 1:
            self.measures[-2].times = 2 if opens else 1 + len(text) - len(text.lstrip(":"))
        if self._endings:
            bars = len(self.measures) - self._ending_start
            if 1 in self._endings:
                self._ending_bars = bars if closes else None
            if closes or opens or (1 not in self._endings and (double or bars == self._ending_bars)):
                self._endings, self._in_repeat = frozenset(), False
        # Without a start of its own, a repeat goes back to the last double bar.
        if opens or (double and not closes and not self._in_repeat and not self._endings):
            self.measures[-1].opens_repeat = True
        self._in_repeat = opens or (self._in_repeat and not closes)

    def ending(self, text: str) -> None:
        self.close_measure()
        ranges = [numbers.split("-") for numbers in text.split(",")]
        self._endings = frozenset(n for ends in ranges for n in range(int(ends[0]), int(ends[-1]) + 1))
        self._ending_start = len(self.measures)
        self.measures[-1].opens_repeat = False

    def tempo(self, quarters_per_minute: float) -> None:
        self.measures[-1].tempos.append((self._time, quarters_per_minute))

    def end_line(self) -> None:
        if len(self.measures) == 1:  # without barlines, an accidental would last for ever
            self._accidentals = {}

    def close_measure(self) -> None:
        length = max(self._time, self._overlaid_length)
        if length:
            self.measures[-1].length = length
            self.measures.append(Measure())
            self._time = self._overlaid_length = 0.0

    def _advance(self, length: float) -> None:
        measure = self.measures[-1]
        if not self._time:
            measure.metre, measure.section, measure.endings = self.metre, self.section, self._endings
        self._time += length
        self._last_length = length

    def _take_scale(self) -> float:
        scale = self._next_scale * (self._tuplet_scale if self._tuplet_notes else 1.0)
        self._next_scale, self._tuplet_notes = 1.0, max(self._tuplet_notes - 1, 0)
        return scale

    def _last(self) -> list[WrittenNote]:
        return self._last_notes[len(self._last_notes) - len(self._last_pitches) :]

    def _replace_last(self, notes: list[WrittenNote]) -> None:
        self._last_notes[len(self._last_notes) - len(notes) :] = notes


def _multiple(length: str) -> float:
    """ "3/2" gives 1.5, and "//" a quarter."""
    if not length:
        return 1.0
    top, *bottoms = length.split("/")
    value = float(int(top or 1) or 1)
    for bottom in bottoms:
        value /= int(bottom or 2) or 2
    return value
