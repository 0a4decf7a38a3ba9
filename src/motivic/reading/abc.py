"""ABC tunes, after version 2.1 of the standard.

symusic's converter reads only a file's first tune, starts its notes a tick late and plays chord symbols as
music. Neither it nor the MIDI in between keeps spellings or barlines. So we read the text ourselves.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from motivic.errors import MotivicError
from motivic.music.piece import Piece
from motivic.music.tonality import MODE_OF_FIFTHS, MODES
from motivic.reading.abc_voice import ACCIDENTALS, NOTE, Settings, Voice, staff_place
from motivic.reading.limits import (
    MAX_ABC_REST_BARS,
    MAX_NOTES,
    check_bar_count,
    check_note_count,
    check_track_count,
    decode_text,
)
from motivic.reading.measures import EPSILON, Measure, add_contents, lay_over, number_bars, starts_of
from motivic.reading.playing_order import follow_sections, place_signs, signs_in_words
from motivic.reading.score import Staff, System, play_score
from motivic.reading.tracks import NATURALS

_FIELD = re.compile(r"([A-Za-z+]):(?![|:])(.*)")
_COMMENT = re.compile(r"(?<!\\)%.*")
_LENGTH = r"\d{0,4}/{0,6}\d{0,4}"
_PASSES = r"[1-9](?:[,-][1-9])*"
# Two "!" with only notes and spaces between them are line breaks of the older kind.
_DECORATION = r"!(?:[^!|\s]{0,24}|[^!|]{0,24}[h-tw][^!|]{0,24})!|\+[^+|]{0,24}\+"
_UNPLAYED = re.compile(rf'"[^"]*"|\{{[^{{}}|]*\}}|{_DECORATION}|\[[A-Za-z]:[^\[\]]*\]')
_WRAPPED_CHORD = re.compile(r"(\[(?:[_^=A-Ga-g][_^=A-Ga-g,'/\d]{0,40})?)\n(?=[_^=A-Ga-g,'/\d]{0,40}\])")
_SYMBOL = re.compile(
    rf"""(?P<note>{NOTE.pattern})
    | \[(?P<field>[A-Za-z]:[^\[\]]*)\]
    | (?P<barline>:{{0,4}}(?:\[\||\|)[|\]]*(?::+(?![:|]))?|::+|:\])
    | \[?(?P<ending>{_PASSES})
    | (?:\[|\+(?!f+\+)(?=[_^=A-Ga-g][_^=A-Ga-g,'/\d ]{{1,40}}\+))
      (?P<chord>(?<=\[)[^\[\]|]*(?=\])|(?<=\+)[^+]*)[\]+](?P<chord_length>{_LENGTH})
    | \["(?P<named_ending>[^"]*)"
    | [zx](?P<rest>{_LENGTH})
    | [ZX](?P<silent_bars>\d{{0,9}})
    | (?P<overlay>\(&|&\)|&+)
    | \((?P<tuplet>[2-9]\d?(?::\d{{0,2}}){{0,2}})
    | (?P<broken_rhythm>>{{1,3}}|<{{1,3}})
    | (?P<tie>-)
    | (?P<direction>"[^"]*"|{_DECORATION}|[H-W])
    | \{{[^{{}}|]*\}}-? | y\d*""",
    re.VERBOSE,
)
_PROPERTY = re.compile(r"\b(?:clef|middle|m|transpose|t|octave|stafflines|staffscale|stems?|cue)=\S*")
_CLEFS = {"treble": ("G", 2), "bass": ("F", 4), "alto": ("C", 3), "tenor": ("C", 4), "baritone": ("F", 3),
          "soprano": ("C", 1), "perc": ("percussion", 3),
          "G": ("G", 2), "F": ("F", 4), "C": ("C", 3)}  # fmt: skip
_CLEF = re.compile(
    r"(?:^|\s|clef=)(treble|bass|alto|tenor|baritone|soprano|perc|none|(?<==)[GFC])([1-5]?)([-+^_]8)?(?!\w)"
)
_TRANSPOSITION = re.compile(r"\b(sound|shift)=((?:[\^_=]{0,2}[A-Ga-g][,']{0,4}){1,2})(?!\w)")
_C = 72  # the note c, to which a transposition goes unless it names another
_MODE_FIFTHS = {name[:3]: fifths for name, fifths in MODES.items()} | {"m": 3, "aeo": 3}


def read_abc(data: bytes, source: str) -> list[Piece | MotivicError]:
    """Read a file of ABC tunes.

    Args:
        data: The file's bytes.
        source: Its name, which is the title of a tune that has none.

    Returns:
        Each tune as it is played, or what is wrong with it.
    """
    text = "\n".join(_without_text_blocks(re.split(r"\r\n?|\n", decode_text(data))))
    preamble, *tunes = re.split(r"^X ?:.*", text, flags=re.MULTILINE)
    if re.search("^K:", preamble, re.MULTILINE) and (not tunes or "|" in preamble):
        preamble, tunes = "", [preamble, *tunes]  # a first tune without its X: line
    if not tunes:
        raise MotivicError("holds no ABC tune: each needs an X: line and a K: line")
    # A few bytes of "Z9999" in each of many voices or tunes would cost gigabytes.
    music = re.sub(r'^[A-Za-z]:.*|%.*|"[^"\n]*"', "", text, flags=re.MULTILINE)
    if sum(map(int, re.findall(r"[ZX](\d{1,9})", music))) > MAX_ABC_REST_BARS:
        raise MotivicError(f"has more than the limit of {MAX_ABC_REST_BARS:,} bars in long rests; split it")
    shared = re.findall(r"^(?:[LMU]:|(?:%%|I:)(?:propagate|MIDI)).*", preamble, re.MULTILINE)[-20:]
    results: list[Piece | MotivicError] = []
    for tune in tunes:
        try:
            lines = [*shared, *_WRAPPED_CHORD.sub(r"\1", tune).split("\n")]
            results.append(
                replace(_Tune().read(lines, source), abc="\n".join(["X:1", *filter(None, lines), ""]))
            )
        except MotivicError as error:
            results.append(error)
    return results


def _without_text_blocks(lines: list[str]) -> Iterator[str]:
    in_block = False
    for line in map(str.strip, lines):
        # A block that is never closed ends with its tune.
        in_block = line.startswith("%%begin") or (in_block and not line.startswith(("%%end", "X:")))
        if not in_block:
            yield line


def _is_prose(line: str) -> bool:
    """Whether a line is words. Music has almost no lower-case letters after g."""
    letters = re.findall("[A-Za-z]", _UNPLAYED.sub("", line))
    foreign = sum(letter in "hijklmnopqrstw" for letter in letters)
    return foreign >= (4 if "|" in line else 2) and foreign > len(letters) / 4


class _Tune:
    def __init__(self) -> None:
        self.title = self.tempo = self.order = ""
        self.braces: list[list[str]] = []
        self.symbols = {"H": "!fermata!", "O": "!coda!", "S": "!segno!"}
        self.in_header, self.has_repeats, self.names_key = True, False, False
        self.labels: set[str] = set()  # of its sections
        self.defaults = self.voice = Voice("", Settings(), Staff())
        self.voices: dict[str, Voice] = {}
        self.declarations: list[tuple[str, str]] = []  # the header's voices, which wait for its key

    def read(self, lines: list[str], source: str) -> Piece:
        if sum(map(len, lines)) > MAX_NOTES:
            music = _UNPLAYED.sub("", "".join(line for line in lines if not _FIELD.match(line)))
            check_note_count(sum(map(music.count, "ABCDEFGabcdefg")))
        has_key = any(line.startswith("K:") for line in lines)
        self.has_repeats = any(":|" in line for line in lines)
        after_gap = False
        for line in lines:
            # A blank line ends a tune, but people also leave them between lines of music.
            after_gap |= not line and self.voice.has_notes
            line = _COMMENT.sub("", f"I:{line[2:]}" if line.startswith("%%") else line)
            if match := _FIELD.match(line):
                self._field(match[1], match[2].strip())
            elif line and (not self.in_header or (not has_key and "|" in line)):
                is_prose = _is_prose(line)
                if after_gap and (is_prose or "|" not in line):
                    break
                if re.fullmatch(r"D\.[CS]\.[ a-zA-Z.]*|Fine", line):  # typed on a line of its own
                    self._direction(line)
                elif not is_prose:
                    self._music(line)
                    after_gap = False
        return self._piece(source)

    def _field(self, name: str, text: str) -> None:
        settings = self.voice.settings
        if self.in_header and (
            name == "V" or (name == "I" and self.declarations and text.startswith("MIDI"))
        ):
            self.declarations.append((name, text))
        elif name == "T":
            self.title = self.title or text
        elif name == "M":
            settings.metre = _metre(text)
        elif name == "L":
            settings.unit = _unit_quarters(text)
        elif name == "I":
            self._directive(text)
        elif name == "U":
            symbol, _, meaning = text.partition("=")
            self.symbols[symbol.strip()] = meaning.strip()
        elif name == "K":
            if key := _key(text):
                settings.key, settings.signature = key
                self.voice.forget_accidentals()
                if not any(voice.has_notes for voice in self.voices.values()):
                    self.names_key = bool(re.match(r"(?i)[a-g][#b♯♭]?\s*(?:maj|ion)", text))
            self._set_clef(text)
            self._start_body()
        elif self.in_header:
            self.tempo = text if name == "Q" else self.tempo
            self.order = _part_order(text) if name == "P" else self.order
        elif name == "Q" and (rate := _quarters_per_minute(text, settings.unit)):
            self.voice.tempo(rate)
        elif name == "P":
            self._open_part(text)
        elif name == "V":
            self._switch_voice(text)

    def _directive(self, text: str) -> None:
        staff, settings = self.voice.staff, self.voice.settings
        if text.startswith(("score", "staves")):
            self.braces = [re.findall(r"\w+", group) for group in re.findall(r"\{([^{}]*)\}", text)]
        elif match := re.match(r"propagate-accidentals\s+(not|octave|pitch)", text):
            settings.accidentals_reach = match[1]
        elif match := re.match(r"MIDI[ =]+program\s+(?:\d+\s+)?(\d{1,3})\b", text):
            staff.program = min(int(match[1]), 127)
        elif match := re.match(r"(?:setbarnb|measurefirst)\s+(\d{1,6})", text):
            self.voice.measures[-1].number = int(match[1])
        elif re.match(r"MIDI[ =]+channel\s+10\b", text):
            staff.is_drum = True
        elif match := re.match(r"MIDI[ =]+(r?)transpose\s+([-+]?\d{1,2})", text):
            settings.shifts["MIDI"] = int(match[2]) + (settings.shifts.get("MIDI", 0) if match[1] else 0)

    def _start_body(self) -> None:
        if not self.in_header:
            return
        self.in_header, settings = False, self.defaults.settings
        has_short_bars = Measure(4.0, metre=settings.metre).full_length < 3
        settings.unit = settings.unit or (0.25 if has_short_bars else 0.5)
        for name, text in self.declarations or [("V", "")]:
            self._field(name, text)
        self.voice = next(iter(self.voices.values()))
        self._field("Q", self.tempo)

    def _open_part(self, label: str) -> None:
        if signs := signs_in_words(label):
            self.voice.add_signs(signs)
        else:
            self.voice.rehearsal_mark()
        for voice in [self.defaults, *self.voices.values()] if self.order else []:
            voice.close_measure()
            voice.settings.section = label[:1]
        self.labels.add(label[:1])

    def _switch_voice(self, text: str) -> None:
        id_ = (text.split() or [""])[0]
        if id_ not in self.voices:
            check_track_count(len(self.voices) + 1)
            # Fields between the header and the first voice hold for every voice.
            opening = self.voices.get("")
            model = opening if opening and not opening.has_notes else self.defaults
            self.voices[id_] = Voice(id_, model.settings, model.staff)
        self.voice = self.voices[id_]
        if match := re.search(r'\b(?:name|nm)=(?:"([^"]*)"|(\S+))', text):
            self.voice.staff.name = (match[1] or match[2] or "").replace("\\n", " ")
        self._set_clef(text[len(id_) :])

    def _set_clef(self, text: str) -> None:
        text, settings = re.sub(r'"[^"]*"', "", text), self.voice.settings
        for name, value in re.findall(r"\b(transpose|t|octave)=([+-]?\d{1,2})", text):
            settings.shifts[name[0]] = int(value) * (12 if name == "octave" else 1)
        for name, value in _TRANSPOSITION.findall(text):
            start, end, *_ = [*(_pitch(*note[:3]) for note in NOTE.findall(value)), _C]
            settings.shifts[name] = end - start
        text = re.sub(r"\b(?:sound|shift|score|instrument)=\S+", "", text)
        match = _CLEF.search(text)
        octave = (match[3] or "")[:1] if match else "".join(re.findall(r"\s([-+])8\b", text)[:1])
        if match or octave:
            settings.shifts["clef"] = {"+": 12, "-": -12}.get(octave, 0)
        if match and match[1] in _CLEFS:
            sign, line = _CLEFS[match[1]]
            settings.clef = (sign, int(match[2] or line), (octave in ("+", "^")) - (octave in ("-", "_")))

    def _music(self, line: str) -> None:
        self._start_body()
        for symbol in _SYMBOL.finditer(line):
            voice, kind = self.voice, symbol.lastgroup
            text = symbol[kind] if kind else ""
            if kind == "note":
                voice.notes(text)
            elif kind == "chord_length":
                voice.notes(_UNPLAYED.sub("", symbol["chord"]), text)
            elif kind == "field":
                self._field(text[0], text[2:].strip())
            elif kind == "direction":
                self._direction(self.symbols.get(text, text)[1:-1])
            elif kind == "named_ending" and (signs := signs_in_words(text)):
                voice.add_signs(signs)
            elif kind in ("ending", "named_ending"):
                # A bare number may stand apart from its barline, but then is often a stray note length.
                before = line[max(symbol.start() - 9, 0) : symbol.start()]
                is_apart = self.has_repeats and before.rstrip()[-1:] in ("", "|", "]", ":")
                if symbol[0].startswith("[") or (voice.is_at_barline and (before.endswith("|") or is_apart)):
                    voice.ending(text)
            elif kind == "tie":
                voice.tie()
            elif kind:
                getattr(voice, kind)(text)
        if len(self.voice.measures) == 1:  # without barlines, an accidental would last for ever
            self.voice.forget_accidentals()

    def _direction(self, text: str) -> None:
        """A decoration, an annotation or a chord symbol."""
        if "fermata" in text:
            self.voice.fermata()
        elif len(text) > 2 or "x" in text or not text.isascii():
            self.voice.add_signs(signs_in_words(re.sub(r"(?<=[.a-z])al(?=coda|fine)", " al ", text)))

    def _piece(self, source: str) -> Piece:
        voices = [voice for voice in self.voices.values() if voice.has_notes]
        if not voices:
            raise MotivicError("has no notes")
        for voice in voices:
            voice.close_measure()
            voice.measures = [measure for measure in voice.measures if measure.length]
            place_signs(voice.measures, voice.signs)
            brace = next((n for n, ids in enumerate(self.braces, 1) if voice.id in ids), None)
            usual = "Melody" if len(voices) == 1 else "Piano" if brace else f"Voice {voice.id or 1}"
            is_drum = voice.staff.is_drum or (voice.settings.clef or "-")[0] == "percussion"
            voice.staff = replace(
                voice.staff, name=voice.staff.name or usual, instrument=brace, is_drum=is_drum
            )
        # A tempo stated before the first voice belongs to the tune.
        opening = next(iter(self.voices.values())).measures[0]
        voices[0].measures[0].tempos = opening.tempos | voices[0].measures[0].tempos
        doubts: list[str] = []
        systems = []
        for measures in _joined_voices([voice.measures for voice in voices]):
            number_bars(measures)
            if len(self.order) > 1:
                order = follow_sections(measures, self.order, self.labels, doubts, take_repeats=True)
                systems.append(System(measures, order))
            else:
                systems.append(System.by_signs(measures, doubts))
        staves = {voice.id: voice.staff for voice in voices}
        return play_score(source, self.title or Path(source).stem, staves, systems, doubts, self.names_key)


def _joined_voices(voices: list[list[Measure]]) -> list[list[Measure]]:
    """The voices gathered into systems. People often write the repeats and jumps in one voice only."""
    lead, *others = sorted(voices, key=lambda measures: not _has_repeats(measures))
    systems = [lead]
    for measures in others:
        agreeing = sum(
            abs(own.length - other.length) < EPSILON for own, other in zip(measures, lead, strict=False)
        )
        if len(measures) == len(lead) and 2 * agreeing > len(lead):
            for own, shared in zip(measures, lead, strict=True):
                add_contents(shared, own)
                _add_signs(shared, own)
        elif not _has_repeats(measures) and starts_of(measures)[-1] < starts_of(lead)[-1] + EPSILON:
            lay_over(lead, measures)
        else:
            systems.append(measures)
    return systems


def _has_repeats(measures: list[Measure]) -> bool:
    return any(measure.times > 1 or measure.signs for measure in measures)


def _add_signs(shared: Measure, own: Measure) -> None:
    shared.length, shared.times = max(shared.length, own.length), max(shared.times, own.times)
    shared.opens_repeat |= own.opens_repeat
    shared.ending = own.ending if shared.ending is None else shared.ending
    shared.signs |= own.signs
    shared.sign_offsets |= own.sign_offsets


def _pitch(accidental: str, letter: str, marks: str) -> int:
    name, octave = staff_place(letter, marks)
    return 12 * octave + NATURALS[name][0] + ACCIDENTALS.get(accidental, 0)


def _key(text: str) -> tuple[dict[str, int], tuple[int, str | None]] | None:
    """The semitones that a key adds to each letter, and its signature. None if the field only sets a clef."""
    text = _PROPERTY.sub("", text).strip()
    if text[:2] in ("HP", "Hp"):  # the Highland pipes' scale
        return {"f": 1, "c": 1}, (2, "mixolydian")
    if text.lower().startswith("none"):
        return {}, (0, None)
    match = re.match(r"(?!bass|alto|bari)([A-Ga-g])([#b♯♭]?)\s*([A-Za-z]*)(.*)", text)
    if not match:
        return None
    tonic, sign, mode, rest = match.groups()
    above_major = _MODE_FIFTHS.get(mode[:3].lower(), 0)
    fifths = NATURALS[tonic.lower()][1] + 7 * ((sign in ("#", "♯")) - (sign in ("b", "♭"))) - above_major
    is_explicit = "exp" in f"{mode} {rest}".split()
    key = {} if is_explicit else {letter: (fifths - own + 5) // 7 for letter, (_, own) in NATURALS.items()}
    key |= {
        letter.lower(): ACCIDENTALS[mark] for mark, letter in re.findall(r"(\^\^?|__?|=)([A-Ga-g])", rest)
    }
    return key, (sum(key.values()), None) if is_explicit else (fifths, MODE_OF_FIFTHS[above_major])


def _metre(text: str) -> tuple[int, int] | None:
    if match := re.match(r"\(?([1-9]\d{0,2}(?:\+\d{1,3})*)\)?\s*/\s*([1-9]\d{0,2})", text):
        return sum(map(int, match[1].split("+"))), int(match[2])
    if text[:1] in ("C", "c"):
        return (2, 2) if "|" in text else (4, 4)
    return None


def _unit_quarters(text: str) -> float:
    match = re.match(r"([1-9]\d{0,2})(?:\s*/\s*([1-9]\d{0,3}))?", text)
    if not match:
        raise MotivicError(f"'L:{text[:20]}' is not a note length; write it as L:1/8")
    return 4 * int(match[1]) / int(match[2] or 1)


def _quarters_per_minute(text: str, unit: float) -> float | None:
    beat, _, count = re.sub(r'"[^"]*"', "", text).rpartition("=")
    match = re.match(r"\s*(\d{1,4})", count)
    beats = [4 * int(top) / int(bottom) for top, bottom in re.findall(r"(\d{1,3})/([1-9]\d{0,2})", beat)]
    return int(match[1]) * (sum(beats) or unit) if match else None


def _part_order(text: str) -> str:
    """ "A(BC)2" gives "ABCBC". Prose gives nothing."""
    text = re.sub(r"[.\s]", "", text)
    if len(text) > 200 or not re.fullmatch(r"[A-Z0-9()]+", text):
        return ""
    while match := re.search(r"([A-Z])(\d{1,9})|\(([A-Z]*)\)(\d{0,9})", text):
        group, times = match[1] or match[3], int(match[2] or match[4] or 1)
        check_bar_count(len(text) + max(len(group), 1) * times)
        text = text[: match.start()] + group * times + text[match.end() :]
    return text
