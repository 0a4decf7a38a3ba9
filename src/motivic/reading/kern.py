"""Humdrum **kern scores. Grace notes and ossias are left out."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from motivic.errors import MotivicError
from motivic.music.piece import Piece
from motivic.reading.limits import MAX_NOTES, check_note_count, decode_text
from motivic.reading.repeats import follow_repeats, follow_sections
from motivic.reading.score import EPSILON, SEMITONES, Measure, Staff, WrittenNote, play_score

_DURATION = re.compile(r"(\d{1,5})(?:%(\d{1,5}))?")
_PITCH = re.compile(r"([a-gA-G])\1*")
# Humdrum's instrument codes that are not plain words.
_INSTRUMENTS = {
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


@dataclass
class _Spine:
    column: int | None  # the opening **kern column that it stems from; None for lyrics, dynamics and the like
    busy_until: float = 0.0  # in the current measure
    is_ossia: bool = False


def read_kern(data: bytes, source: str) -> list[Piece]:
    """One piece, or one for each movement where several files were joined."""
    text = decode_text(data)
    if len(text) > 2 * MAX_NOTES:
        check_note_count(len(re.findall(r"\d\.*[a-gA-G]", text[: 20 * MAX_NOTES])))
    title = re.search(r"^!!!OTL[^:\n]*:(.+)", text, re.MULTILINE)
    scores: list[_Score] = []
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        tokens = re.split(r"\t+", line.strip())
        if not tokens[0] or tokens[0].startswith("!"):
            continue
        if scores and scores[-1].spines:
            scores[-1].read(tokens, number)
        elif tokens[0].startswith("**"):
            scores.append(_Score(tokens))
    if not any(score.staves for score in scores):
        raise MotivicError("is not a kern score: it has no **kern spine")
    if scores[-1].spines:
        raise MotivicError("is truncated: its spines do not end with *-")
    name = title[1] if title else Path(source).stem
    return [score.piece(source, name) for score in scores if score.staves]


class _Score:
    def __init__(self, heads: list[str]) -> None:
        self.spines = [_Spine(column if head == "**kern" else None) for column, head in enumerate(heads)]
        # Kern runs from the lowest staff to the highest, and tracks the other way.
        self.staves = {spine.column: Staff() for spine in reversed(self.spines) if spine.column is not None}
        self.measures = [Measure()]
        self.order: list[str] = []

    def read(self, tokens: list[str], line: int) -> None:
        if len(tokens) != len(self.spines):
            raise MotivicError(f"line {line} has {len(tokens)} spines where {len(self.spines)} are open")
        if tokens[0].startswith("*"):
            for spine, token in zip(self.spines, tokens, strict=True):
                if spine.column is not None:
                    self._interpret(spine, spine.column, token)
            self._rearrange(tokens)
        elif tokens[0].startswith("="):
            self._barline(tokens[0])
        else:
            self._notes(tokens)

    def _interpret(self, spine: _Spine, column: int, token: str) -> None:
        staff, measure = self.staves[column], self.measures[-1]
        if match := re.fullmatch(r"\*M(\d{1,3})/([1-9]\d{0,2}|0)", token):
            count, unit = int(match[1]), int(match[2])
            self._fresh_measure().metre = (count, unit) if unit else (2 * count, 1)  # 0 is a breve
        elif match := re.fullmatch(r"\*MM(\d{1,4}(?:\.\d*)?)", token):
            measure.tempos.append((measure.length, float(match[1])))
        elif match := re.fullmatch(r"\*>\[(.*)\]", token):
            self.order = [name.strip() for name in match[1].split(",")]
        elif re.fullmatch(r"\*>[^\[]+", token):
            self._fresh_measure().section = token[2:]
        elif token.startswith('*I"'):
            staff.name = token[3:]
        elif re.fullmatch(r"\*I[a-z]+", token):
            staff.name = staff.name or _INSTRUMENTS.get(token[2:], token[2:].capitalize())
        elif match := re.fullmatch(r"\*part(\d{1,4})", token):
            staff.instrument = int(match[1])
        elif token.startswith(("*S/", "*S-")):
            spine.is_ossia = token == "*S/ossia"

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
                spines[-1].is_ossia = False
            elif token != "*-":
                spines += [spine, *{"*^": [replace(spine)], "*+": [_Spine(None)]}.get(token, [])]
        self.spines = spines

    def _fresh_measure(self) -> Measure:
        """The current measure while it is empty, or else a new one."""
        last = self.measures[-1]
        if last.length:
            self.measures.append(Measure(metre=last.metre, section=last.section))
            for spine in self.spines:
                spine.busy_until -= last.length
        return self.measures[-1]

    def _barline(self, token: str) -> None:
        measure = self._fresh_measure()
        if number := re.match(r"=+(\d{1,6})", token):
            measure.number = int(number[1])
        if re.search(r":[|!]", token) and len(self.measures) > 1:
            self.measures[-2].times = 2
        measure.opens_repeat |= bool(re.search(r"[|!]:", token))

    def _notes(self, tokens: list[str]) -> None:
        measure, timed = self.measures[-1], False
        now = measure.length
        for spine, token in zip(self.spines, tokens, strict=True):
            if spine.column is None or token == "." or "q" in token.lower():
                continue
            durations: list[float] = []
            for note in token.split():
                durations.append(_quarters(note) or (durations[-1] if durations else 0.0))
                pitch = _pitch(note)
                if pitch is not None and durations[-1] and not spine.is_ossia:
                    tied = "[" in note or "_" in note
                    measure.notes.append(WrittenNote(spine.column, now, durations[-1], pitch, tied))
            if durations and durations[0]:
                spine.busy_until, timed = now + durations[0], True
        if timed:
            ends = [spine.busy_until for spine in self.spines if spine.busy_until > now + EPSILON]
            measure.length = min(ends, default=now)

    def piece(self, source: str, title: str) -> Piece:
        if len(self.staves) == 1:
            (staff,) = self.staves.values()
            staff.name = staff.name or "Melody"
        elif len(self.staves) > 2:
            for number, staff in enumerate(self.staves.values(), 1):
                staff.name = staff.name or ("" if staff.instrument else f"Voice {number}")
        # Where sections are named and no order is given, the repeats are already written out.
        written_out = not self.order and any(measure.section for measure in self.measures)
        played = follow_sections(self.measures, self.order, repeats=False)
        played = played or (self.measures if written_out else follow_repeats(self.measures))
        return play_score(source, title, self.staves, [played])


def _quarters(note: str) -> float:
    match = _DURATION.search(note)
    if not match:
        return 0.0
    # 0 is a breve, 00 a longa.
    wholes = int(match[2] or 1) / int(match[1]) if int(match[1]) else 2.0 ** len(match[1])
    return 4 * wholes * (2 - 0.5 ** note.count("."))


def _pitch(note: str) -> int | None:
    match = _PITCH.search(note)
    if not match or "r" in note:
        return None
    octave = 4 + len(match[0]) if match[1].islower() else 5 - len(match[0])
    return 12 * octave + SEMITONES[match[1].lower()] + note.count("#") - note.count("-")
