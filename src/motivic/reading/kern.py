"""Humdrum **kern scores.

The format is a grid of short tokens, so reading it directly takes less code than adapting a library's model
of the score, and a small fraction of the time.
"""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import groupby, pairwise
from pathlib import Path
from typing import NamedTuple

from motivic.errors import MotivicError
from motivic.music.piece import Piece
from motivic.music.tonality import MODE_OF_FIFTHS
from motivic.reading.limits import (
    MAX_NOTES,
    check_bar_count,
    check_note_count,
    check_track_count,
    decode_text,
)
from motivic.reading.measures import EPSILON, Measure, Sign, WrittenNote, number_bars
from motivic.reading.movements import full_title
from motivic.reading.playing_order import follow_repeats, follow_sections, place_signs, signs_in_words
from motivic.reading.score import Staff, System, play_score
from motivic.reading.tracks import NATURALS, transposed_key

_TABS = re.compile(r"\t+")
_DURATION = re.compile(r"(\d{1,5})(?:%(\d{1,5}))?")
_PITCH = re.compile(r"([a-gA-G])\1*")
_TITLE_RECORD = re.compile(r"!!!(OTL|OMV|OMD)[^:]*:(.+)")
_PRINTED_TEXT = re.compile(r"!LO:TX:(?:[^\t]*:)?t=([^:\t]*)")
# Humdrum's instrument codes that are not plain words.
_INSTRUMENTS = {
    "barit": "Baritone",
    "calto": "Contralto",
    "cant": "Cantus",
    "cemba": "Harpsichord",
    "clars": "Clarinet",
    "cbass": "Double bass",
    "fagot": "Bassoon",
    "flt": "Flute",
    "forte": "Fortepiano",
    "soprn": "Soprano",
    "violn": "Violin",
    "vox": "Voice",
}
_KEYBOARDS = ("piano", "forte", "cemba", "clavi", "organ", "porg", "arpa")


def read_kern(data: bytes, source: str) -> list[Piece]:
    """Read a kern score.

    Args:
        data: The file's bytes.
        source: Its name, which is the title if the score has none.

    Returns:
        One piece as it is played, or one for each movement where several files were joined.
    """
    text = decode_text(data)
    if len(text) > 2 * MAX_NOTES:
        check_note_count(len(re.findall(r"\d\.{0,9}[a-gA-G]", text[: 20 * MAX_NOTES])))
    scores: list[_Score] = []
    records: list[dict[str, str]] = [{}]  # of titles: those up to the end of each score, and after the last
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        line = line.strip()
        is_open = bool(scores and scores[-1].spines)
        if is_open:
            scores[-1].lines.append(line)
        if record := line.startswith("!!!O") and _TITLE_RECORD.match(line):
            records[-1].setdefault(record[1], record[2].strip())
        elif line.startswith("!"):
            for words in _PRINTED_TEXT.findall(line[:1000]) if is_open else []:
                scores[-1].add_signs(signs_in_words(words.replace("\\n", " ")))
        elif line and is_open:
            scores[-1].read(_TABS.split(line), number)
            records += [] if scores[-1].spines else [{}]
        elif line.startswith("**"):
            scores.append(_Score(_TABS.split(line)))
    if not any(score.staves for score in scores):
        raise MotivicError("is not a kern score: it has no **kern spine")
    if scores[-1].spines:
        raise MotivicError("is truncated: its spines do not end with *-")
    work = next((own["OTL"] for own in records if "OTL" in own), Path(source).stem)
    records[-2] = records[-1] | records[-2]
    pieces = []
    for score, own in zip(scores, records, strict=False):
        # Without a movement's number, its designation is only the tempo of a piece that stands alone.
        movement = own.get("OMD", "") if "OMV" in own or len(scores) > 1 else ""
        place = own.get("OMV", "") if movement or len(scores) > 1 else ""
        if score.staves and score.measures[0].length:
            pieces.append(score.piece(source, full_title(own.get("OTL", work), place, movement)))
    return pieces


@dataclass
class _Spine:
    column: int | None  # the opening **kern column that it stems from; None for lyrics, dynamics and the like
    busy_until: float = 0.0  # in the current measure
    version: str = ""  # its name, where a passage is given in several versions


class _Token(NamedTuple):
    """A note, or a rest if it has no pitch."""

    quarters: float
    pitch: int | None
    spelling: int
    starts_tie: bool
    ends_tie: bool
    is_bare: bool


class _Score:
    def __init__(self, heads: list[str]) -> None:
        self.spines = [_Spine(column if head == "**kern" else None) for column, head in enumerate(heads)]
        # Kern runs from the lowest staff to the highest, and tracks the other way.
        self.staves = {spine.column: Staff() for spine in reversed(self.spines) if spine.column is not None}
        check_track_count(len(self.spines))
        self.lines = ["\t".join(heads)]
        self.codes: dict[int, str] = {}  # each staff's kind of instrument
        self.measures = [Measure()]
        self.signs: list[tuple[int, float, Sign, str]] = []
        self.orders: dict[int, list[str]] = {}  # lists of sections, by the measure from which each holds
        self.section_starts: set[int] = set()
        self.labels: set[str] = set()
        self.names_key = False
        self.graces: dict[int, set[int | None]] = {}  # the pitches of those just passed, by spine position
        self.is_written_out = False
        self.signature: int | None = None
        self.tonic: tuple[tuple[int, float], int] | None = None  # where it was named, and its fifths above C
        self.voices: dict[int, int] = {}  # of the spines that are played, by their positions
        self._choose_spines()

    def read(self, tokens: list[str], line: int) -> None:
        if len(tokens) != len(self.spines):
            raise MotivicError(f"line {line} has {len(tokens)} spines where {len(self.spines)} are open")
        if tokens[0].startswith("*"):
            for spine, token in zip(self.spines, tokens, strict=True):
                if spine.column is not None and token != "*":
                    self._describe_staff(spine, spine.column, token)
            for position in reversed(self.voices):  # where staves differ, the lowest decides
                self._describe_score(tokens[position])
            self._rearrange(tokens)
            self._choose_spines()
        elif tokens[0].startswith("="):
            self._barline(tokens[min(self.voices, default=0)])
        else:
            self._notes(tokens)

    def add_signs(self, signs: Mapping[Sign, str]) -> None:
        self.signs += [(len(self.measures) - 1, self.measures[-1].length, *sign) for sign in signs.items()]

    def _describe_staff(self, spine: _Spine, column: int, token: str) -> None:
        staff, measure = self.staves[column], self.measures[-1]
        if token.startswith('*I"'):
            staff.name = token[3:]
        elif re.fullmatch(r"\*I[a-z]+", token):
            self.codes.setdefault(column, token[2:])
        elif match := re.fullmatch(r"\*part(\d{1,4})", token):
            staff.instrument = int(match[1])
        elif match := re.fullmatch(r"\*clef([GFC])(v*)(\^*)([1-5])", token):
            measure.clefs[measure.length, column] = (match[1], int(match[4]), len(match[3]) - len(match[2]))
        elif token.startswith("*clefX"):
            measure.clefs[measure.length, column] = ("percussion", 3, 0)
            staff.is_drum |= not self.measures[0].length
        elif token.startswith(("*S/", "*S-", "*Xstrophe")):
            spine.version = token[3:] if token.startswith("*S/") and token != "*S/fin" else ""

    def _describe_score(self, token: str) -> None:
        measure = self.measures[-1]
        if match := re.fullmatch(r"\*M(\d{1,3}(?:\+\d{1,3})*)/([1-9]\d{0,2}|0)", token):
            count, unit = sum(map(int, match[1].split("+"))), int(match[2])
            if (
                metre := (count, unit) if unit else (2 * count, 1)
            ) != measure.metre and count:  # 0 is a breve
                self._fresh_measure().metre = metre
        elif token in ("*MX", "*M?"):
            self._fresh_measure().metre = None
        elif match := re.fullmatch(r"\*MM(\d{1,4}(?:\.\d*)?)(?:-[\d.]+)?", token):
            measure.tempos[measure.length] = float(match[1])
        elif match := re.fullmatch(r"\*>\[(.*)\]", token):
            self._fresh_measure()
            self.orders[len(self.measures) - 1] = [
                name.strip() for name in match[1].split(",") if name.strip()
            ]
        elif re.fullmatch(r"\*>[^\[]+", token):
            self._fresh_measure().section = token[2:].strip()
            self.section_starts.add(len(self.measures) - 1)
            self.labels.add(token[2:].strip())
        elif token == "*thru":
            self.is_written_out = True
        elif match := re.fullmatch(r"\*k\[(.*)\]|\*([a-gA-G])([#-]?):.*", token):
            here = (len(self.measures), measure.length)
            if match[2]:
                self.names_key |= here == (1, 0) and match[2].isupper()
                self.tonic = here, NATURALS[match[2].lower()][1] + 7 * _sharps(match[3])
            else:
                self.signature = transposed_key(_sharps(match[1]), 0)
            if self.signature is not None:
                is_named = self.tonic is not None and self.tonic[0] == here
                mode = MODE_OF_FIFTHS.get(self.tonic[1] - self.signature) if self.tonic and is_named else None
                measure.keys[measure.length] = (self.signature, mode)

    def _rearrange(self, tokens: list[str]) -> None:
        """Split, join, add, exchange and end spines."""
        exchanged = [index for index, token in enumerate(tokens) if token == "*x"]
        if len(exchanged) == 2:
            left, right = exchanged
            self.spines[left], self.spines[right] = self.spines[right], self.spines[left]
        spines: list[_Spine] = []
        for spine, token, previous in zip(self.spines, tokens, ["", *tokens], strict=False):
            if token == "**kern":
                spine.column = len(self.staves) + max(self.staves, default=0) + 1
                self.staves[spine.column] = Staff()
            if token == "*v" and previous == "*v":
                spines[-1].busy_until = max(spines[-1].busy_until, spine.busy_until)
                spines[-1].version = spines[-1].version if spines[-1].version == spine.version else ""
            elif token != "*-":
                spines += (
                    [spine, replace(spine)] if token == "*^" else [spine] + [_Spine(None)] * (token == "*+")
                )
        self.spines = spines
        check_track_count(max(len(spines), len(self.staves)))

    def _choose_spines(self) -> None:
        """Of a passage in several versions, the first that is no ossia is played."""
        versions: dict[int, str] = {}
        counts: Counter[int] = Counter()
        self.voices = {}
        for position, spine in enumerate(self.spines):
            if spine.column is None or spine.version == "ossia":
                continue
            if not spine.version or versions.setdefault(spine.column, spine.version) == spine.version:
                self.voices[position] = counts[spine.column]
                counts[spine.column] += 1

    def _fresh_measure(self) -> Measure:
        """The current measure while it is empty, or else a new one."""
        last = self.measures[-1]
        if last.length:
            check_bar_count(len(self.measures))
            self.measures.append(Measure(metre=last.metre, section=last.section))
            for spine in self.spines:
                spine.busy_until -= last.length
        return self.measures[-1]

    def _barline(self, token: str) -> None:
        measure = self._fresh_measure()
        before = self.measures[-2] if len(self.measures) > 1 else Measure()
        if number := re.match(r"=+(\d{1,6})", token):
            measure.number = int(number[1])
        measure.opens_repeat |= bool(re.search(r"[|!]:", token))
        if re.search(r":[|!]", token):
            before.times = 2
        elif token.startswith("==") or "|!" in token:
            before.barline = "final"
        elif "||" in token or "!!" in token:
            before.barline = "double"
        if ";" in token:
            before.marks.add((before.length, "fermata"))

    def _notes(self, tokens: list[str]) -> None:
        measure, is_timed = self.measures[-1], False
        now = measure.length
        for position, (spine, token) in enumerate(zip(self.spines, tokens, strict=True)):
            if token == "." or spine.column is None:
                continue
            if not (chord := _chord(token)):
                unplayed = _chord(re.sub("[qQ]", "4", token))
                self.graces.setdefault(position, set()).update(note.pitch for note in unplayed)
                continue
            graces_before = self.graces.pop(position, ())
            spine.busy_until, is_timed = now + chord[0].quarters, True
            if (voice := self.voices.get(position)) is None:
                continue
            for quarters, pitch, spelling, starts_tie, ends_tie, is_bare in chord:
                if pitch is not None:
                    ties = starts_tie, ends_tie and pitch not in graces_before
                    note = WrittenNote(
                        now, quarters, pitch, spelling, spine.column, voice, *ties, -1, is_bare
                    )
                    measure.notes.append(note)
            if ";" in token:
                measure.marks.add((spine.busy_until, "fermata"))
        if is_timed:
            ends = [spine.busy_until for spine in self.spines if spine.busy_until > now + EPSILON]
            measure.length = min(ends, default=now)

    def piece(self, source: str, title: str) -> Piece:
        self._name_staves()
        measures = [measure for measure in self.measures if measure.length]
        place_signs(measures, self.signs)
        labelled = sorted(self.section_starts - {len(measures)})
        sections = [measures[start:end] for start, end in pairwise([*labelled, len(measures)])]
        # A label that recurs, where no list orders the sections, shows that the repeats are written out.
        recurs = len({section[0].section for section in sections}) < len(sections)
        is_written_out = (self.is_written_out or recurs) and not self.orders
        if is_written_out:
            _mark_restatements(sections, labelled)
        else:
            _mark_endings(sections)
        number_bars(measures)
        doubts: list[str] = []
        if self.orders:
            system = System(measures, self._order(measures, doubts))
        elif is_written_out:
            system = System(measures, range(len(measures)))
        else:
            system = System.by_signs(measures, doubts)
        piece = play_score(source, title, self.staves, [system], doubts, self.names_key)
        return replace(piece, kern="".join(f"{line}\n" for line in self.lines if line))

    def _order(self, measures: list[Measure], doubts: list[str]) -> list[int]:
        """Each list of sections orders the measures up to the next list. A single one orders them all."""
        lists = [names for names, _ in groupby(self.orders.values())]
        orders = {0: lists[0]} if len(lists) == 1 else {0: [], **self.orders}
        order: list[int] = []
        for (start, names), end in zip(orders.items(), [*list(orders)[1:], len(measures)], strict=True):
            if own := measures[start:end]:
                played = (
                    follow_sections(own, names, self.labels, doubts, False)
                    if names
                    else follow_repeats(own, doubts)
                )
                order += [start + index for index in played]
                check_bar_count(len(order))
        return order

    def _name_staves(self) -> None:
        # A keyboard's name is printed once, beside one of its staves, and may be the number of the piece.
        for code in _KEYBOARDS:
            staves = [self.staves[column] for column, own in self.codes.items() if own == code]
            if len(staves) > 1 and sum(bool(staff.name) for staff in staves) == 1:
                for staff in staves:
                    staff.name = ""
        for number, (column, staff) in enumerate(self.staves.items(), 1):
            code = self.codes.get(column, "")
            usual = "Melody" if len(self.staves) == 1 else f"Voice {number}"
            is_nameless = len(self.staves) == 2 or (len(self.staves) > 2 and staff.instrument)
            staff.name = (
                staff.name or _INSTRUMENTS.get(code, code.capitalize()) or ("" if is_nameless else usual)
            )


def _mark_restatements(sections: list[list[Measure]], starts: list[int]) -> None:
    """Point each measure of a section that is written out again to its original."""
    originals: dict[tuple[object, ...], int] = {}
    for section, start in zip(sections, starts, strict=True):
        for place, measure in enumerate(section):
            notes = tuple((round(note.offset, 4), note.pitch) for note in measure.notes)
            original = originals.setdefault((measure.section, place, measure.length, notes), start + place)
            measure.restates = None if original == start + place else original


def _mark_endings(sections: list[list[Measure]]) -> None:
    """By convention, the sections A1 and A2 that follow A are its endings, if A1 has a repeat sign."""
    for body, first, second in zip(sections, sections[1:], sections[2:], strict=False):
        label = body[0].section
        if (first[0].section, second[0].section) == (f"{label}1", f"{label}2") and first[-1].times > 1:
            first[0].ending, second[0].ending = frozenset({1}), frozenset({2})
            second[-1].closes_ending = True


@lru_cache(maxsize=4096)
def _chord(token: str) -> tuple[_Token, ...]:
    """The notes or the rest in a token. Grace notes take no time, and are left out."""
    notes: list[_Token] = []
    for text in token.split():
        quarters = _quarters(text) or (notes[-1].quarters if notes else 0.0)
        if not quarters or "q" in text.lower():
            continue
        pitch, spelling = None, 0
        if (match := _PITCH.search(text)) and "r" not in text.lower():  # R marks a stroke without pitch
            semitones, fifths = NATURALS[match[1].lower()]
            octave = 4 + len(match[0]) if match[1].islower() else 5 - len(match[0])
            pitch, spelling = 12 * octave + semitones + _sharps(text), fifths + 7 * _sharps(text)
        ties = "[" in text or "_" in text, "]" in text or "_" in text
        notes.append(_Token(quarters, pitch, spelling, *ties, not set(text) & set("#-n")))
    return tuple(notes)


def _quarters(text: str) -> float:
    match = _DURATION.search(text)
    if not match:
        return 0.0
    # 0 is a breve, 00 a longa.
    wholes = int(match[2] or 1) / int(match[1]) if int(match[1]) else 2.0 ** len(match[1])
    return 4 * wholes * (2 - 0.5 ** text.count("."))


def _sharps(text: str) -> int:
    return text.count("#") - text.count("-")
