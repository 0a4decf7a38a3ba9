"""ABC tunes, after version 2.1 of the standard. Chord symbols, ornaments and grace notes are left out."""

import re
from dataclasses import replace
from pathlib import Path

from motivic.errors import MotivicError
from motivic.music.piece import Piece
from motivic.reading import abc_fields
from motivic.reading.abc_voice import NOTE, Voice
from motivic.reading.limits import MAX_NOTES, check_length, check_note_count, decode_text
from motivic.reading.repeats import follow_repeats, follow_sections
from motivic.reading.score import Measure, Staff, play_score

_FIELD = re.compile(r"([A-Za-z+]):(?![|:])(.*)")
_LENGTH = r"\d{0,4}/{0,6}\d{0,4}"
_PASSES = r"[1-9](?:[,-][1-9])*"
_UNPLAYED = re.compile(r'"[^"]*"|\{[^{}|]*\}|![^!|]{0,24}!|\+[^+|]{0,24}\+')
_WRAPPED_CHORD = re.compile(r"(\[(?:[_^=A-Ga-g][_^=A-Ga-g,'/\d]{0,40})?)\n(?=[_^=A-Ga-g,'/\d]{0,40}\])")
_SYMBOL = re.compile(
    rf"""(?P<note>{NOTE.pattern})
    | \[(?P<field>[A-Za-z]:[^\[\]]*)\]
    | (?P<barline>:{{0,4}}(?:\[\||\|)[|\]]*(?::+(?![:|]))?|::+|:\]) (?P<ending_after_bar>{_PASSES})?
    | \[(?P<ending>{_PASSES})
    | \[(?P<chord>[^\[\]|]*)\](?P<chord_length>{_LENGTH})
    | [zx](?P<rest>{_LENGTH})
    | [ZX](?P<silent_bars>\d{{0,3}})
    | \((?P<tuplet>[2-9]\d?(?::\d{{0,2}}){{0,2}})
    | (?P<broken_rhythm>>{{1,3}}|<{{1,3}})
    | (?P<tie>-)
    | (?P<overlay>&)
    | {_UNPLAYED.pattern}""",
    re.VERBOSE,
)


def read_abc(data: bytes, source: str) -> list[Piece | MotivicError]:
    """Each tune, or what is wrong with it. The notes are ASCII, so any encoding gives the same music."""
    text = "\n".join(line.strip() for line in re.split(r"\r\n?|\n", decode_text(data)))
    preamble, *tunes = re.split(r"^X ?:.*", text, flags=re.MULTILINE)
    if re.search("^K:", preamble, re.MULTILINE) and (not tunes or "|" in preamble):
        preamble, tunes = "", [preamble, *tunes]  # a first tune without its X: line
    if not tunes:
        raise MotivicError("holds no ABC tune: each needs an X: line and a K: line")
    defaults = re.findall(r"^[LM]:.*", preamble, re.MULTILINE)[-2:]
    results: list[Piece | MotivicError] = []
    for tune in tunes:
        try:
            results.append(_Tune().read([*defaults, *_lines(tune)], source))
        except MotivicError as error:
            results.append(error)
    return results


def _lines(tune: str) -> list[str]:
    """A tune's lines. A blank line ends it, but people also leave them between lines of music."""
    first, *later = tune.strip().split("\n\n")
    kept = [first, *(text for text in later if "|" in text or re.search("^K:", text, re.MULTILINE))]
    return _WRAPPED_CHORD.sub(r"\1", "\n".join(kept)).split("\n")


class _Tune:
    def __init__(self) -> None:
        self.title = ""
        self.order = ""
        self.braces: list[list[str]] = []
        self.tempo = ""
        self.in_header = True
        self.defaults = Voice("", key={}, metre=None, unit=0.0)
        self.voices: dict[str, Voice] = {}
        self.declarations: list[str] = []  # voices named in the header, which wait for its key
        self.voice = self.defaults

    def read(self, lines: list[str], source: str) -> Piece:
        if sum(map(len, lines)) > MAX_NOTES:
            music = _UNPLAYED.sub("", "".join(line for line in lines if not _FIELD.match(line)))
            check_note_count(sum(map(music.count, "ABCDEFGabcdefg")))
        has_key = any(line.startswith("K:") for line in lines)
        for line in lines:
            if line.startswith("%%"):
                self._directive(line[2:])
            line = re.split(r"(?<!\\)%", line, maxsplit=1)[0]
            if match := _FIELD.match(line):
                self._field(match[1], match[2].strip())
            elif not self.in_header or (not has_key and "|" in line):
                self._start_body()
                self._music(line)
                self.voice.end_line()
        return self._piece(source)

    def _directive(self, text: str) -> None:
        if text.startswith(("score", "staves")):
            self.braces = [re.findall(r"\w+", group) for group in re.findall(r"\{([^{}]*)\}", text)]
        elif match := re.match(r"MIDI[ =]+program\s+(?:\d+\s+)?(\d{1,3})\b", text):
            self.voice.staff.program = min(int(match[1]), 127)
        elif re.match(r"MIDI[ =]+channel\s+10\b", text):
            self.voice.staff.is_drum = True

    def _field(self, name: str, text: str) -> None:
        voice = self.voice
        if name == "T":
            self.title = self.title or text
        elif name == "M":
            voice.metre = abc_fields.metre(text)
        elif name == "L":
            voice.unit = abc_fields.unit_quarters(text)
        elif name == "I":
            self._directive(text)
        elif name == "K":
            key = abc_fields.key_signature(text)
            voice.key = voice.key if key is None else key
            self._set_clef(text)
            self._start_body()
        elif self.in_header:
            self.tempo = text if name == "Q" else self.tempo
            self.order = abc_fields.part_order(text) if name == "P" else self.order
            self.declarations += [text] if name == "V" else []
        elif name == "Q" and (rate := abc_fields.quarters_per_minute(text, voice.unit)):
            voice.tempo(rate)
        elif name == "P" and self.order:
            for each in [self.defaults, *self.voices.values()]:
                each.close_measure()
                each.section = text[:1]
        elif name == "V":
            self._switch_voice(text)

    def _start_body(self) -> None:
        if not self.in_header:
            return
        self.in_header = False
        short_bars = Measure(4.0, metre=self.defaults.metre).full_length < 3
        self.defaults.unit = self.defaults.unit or (0.25 if short_bars else 0.5)
        for text in self.declarations or [""]:
            self._switch_voice(text)
        self.voice = next(iter(self.voices.values()))
        self._field("Q", self.tempo)

    def _switch_voice(self, text: str) -> None:
        id_ = (text.split() or [""])[0]
        opening = self.voices.get("")
        if id_ not in self.voices:
            # Fields between the header and the first voice hold for every voice.
            model = opening if opening and not any(bar.notes for bar in opening.measures) else self.defaults
            staff = Staff(program=model.staff.program)
            self.voices[id_] = Voice(
                id_, model.key, model.metre, model.unit, model.transposition, model.section, staff
            )
        self.voice = self.voices[id_]
        self.voice.staff.name = abc_fields.voice_name(text) or self.voice.staff.name
        self.voice.staff.is_drum |= bool(re.search(r"(?:clef=|\s)perc\b", text))
        self._set_clef(text)

    def _set_clef(self, text: str) -> None:
        if (semitones := abc_fields.transposition(text)) is not None:
            self.voice.transposition = semitones

    def _music(self, line: str) -> None:
        for symbol in _SYMBOL.finditer(line):
            voice, kind = self.voice, symbol.lastgroup
            text = symbol[kind] if kind else ""
            if kind == "note":
                voice.notes(text)
            elif kind == "chord_length":
                voice.notes(_UNPLAYED.sub("", symbol["chord"]), text)
            elif kind == "field":
                self._field(text[0], text[2:].strip())
            elif kind == "ending_after_bar":
                voice.barline(symbol["barline"])
                voice.ending(text)
            elif kind == "silent_bars":
                voice.silent_bars(int(text or 1))
                check_length(len(voice.measures))
            elif kind in ("tie", "overlay"):
                getattr(voice, kind)()
            elif kind:
                getattr(voice, kind)(text)

    def _piece(self, source: str) -> Piece:
        for voice in self.voices.values():
            voice.close_measure()
        voices = [voice for voice in self.voices.values() if any(bar.notes for bar in voice.measures)]
        if not voices:
            raise MotivicError("has no notes")
        for voice in voices:
            brace = next((n for n, ids in enumerate(self.braces, 1) if voice.id in ids), None)
            usual = "Melody" if len(voices) == 1 else "Piano" if brace else f"Voice {voice.id or 1}"
            voice.staff = replace(voice.staff, name=voice.staff.name or usual, instrument=brace)
            _borrow_repeats(voice.measures, voices[0].measures)
        played = [
            follow_sections(voice.measures, self.order, repeats=True) or follow_repeats(voice.measures)
            for voice in voices
        ]
        # A tempo stated before the first voice belongs to the tune.
        tempos = next(iter(self.voices.values())).measures[0].tempos
        played.append([Measure(tempos=tempos)])
        staves = {voice.id: voice.staff for voice in voices}
        return play_score(source, self.title or Path(source).stem, staves, played)


def _borrow_repeats(measures: list[Measure], leading: list[Measure]) -> None:
    """People often write the repeat signs in the first voice only."""
    if len(measures) == len(leading) and all(measure.times == 1 for measure in measures):
        for own, lead in zip(measures, leading, strict=True):
            own.opens_repeat, own.times, own.endings = lead.opens_repeat, lead.times, lead.endings
