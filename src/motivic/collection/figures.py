"""Reads a figure as people type it, or from a file."""

import os
import re
from dataclasses import dataclass, replace
from typing import Any
from unicodedata import normalize

import numpy as np

from motivic.arrays import Flags
from motivic.collection.barred_parts import searchable_parts
from motivic.collection.melodies import ticks_of
from motivic.errors import MotivicError, UsageError
from motivic.melody import Figure, Voices
from motivic.music.notes import PITCH, TICKS_PER_QUARTER
from motivic.reading.files import InMemory
from motivic.reading.sources import split_source
from motivic.song import Song, open_song

NOTE_NAME = re.compile(r"([A-G])(#{0,2}|b{1,2}|x)(\d?)", re.IGNORECASE)
SIGNS = str.maketrans({"♯": "#", "♭": "b", "𝄪": "##", "𝄫": "bb", "♮": "", "\ufe0e": "", "\ufe0f": ""})
SIGN_WORDS = {"sharp": "#", "dièse": "#", "diesis": "#", "sostenido": "#", "natural": ""}
SIGN_WORDS |= {"flat": "b", "bémol": "b", "bemolle": "b", "bemol": "b"}
SIGN_WORD = re.compile(rf"(?<=\w)[ -]?({'|'.join(SIGN_WORDS)})", re.IGNORECASE)
# A figure is sought in every key, so a fixed do serves those who mean a movable one.
SYLLABLES = dict(
    zip(("do", "ut", "re", "ré", "mi", "fa", "sol", "so", "la", "si", "ti"), "CCDDEFGGABB", strict=True)
)
SYLLABLE_NAME = re.compile(rf"({'|'.join(SYLLABLES)})((?:#{{0,2}}|b{{1,2}})\d?)")
GERMAN_NAME = re.compile(r"([a-h]|(?=s\b))((?:is){0,2}|(?:es){1,2}|(?<![b-df-h])s(?:es)?)(\d?)")
SEPARATORS = re.compile(r"(?:->|[\s,;–—→-]|\.+(?!\S)|(?<=[A-G#b]\d)/(?=[A-G]))+")
QUOTED_NAME = re.compile(r"""(['"])([\w#]+)\1(?=,|\s*$)""")
# Capitals are no ABC if they hold one of these marks, even if they run together or have barlines.
CAPITALS, NO_ABC = re.compile(r"(?:[A-HS](?:#{1,2}|b{1,2})?\d?|\|)+"), re.compile("[#bH57]")
# music21 writes a flat so, and ABC a tie.
DASH_AFTER_LETTER = re.compile(r"\b[A-G]-(?![A-Z>])", re.IGNORECASE)
BRACKETED = re.compile(r"""\s*(?:\[(.*)\]|\((.*)\)|'(.*)'|"(.*)"|[“‘](.*)[”’])\s*""", re.DOTALL)
SEMITONES_ABOVE_C = dict(zip("CDEFGAB", (0, 2, 4, 5, 7, 9, 11), strict=True))
# Digits that make a wider leap than this are more likely ABC's note lengths than octaves.
WIDEST_LEAP = 19
FILE_NAME = re.compile(r".*\.[a-z]{3,8}(?<!\.[a-g]{3})(#\d+)?|.*\.abc(#\d+)?", re.IGNORECASE)
ABC_FIELD = re.compile(
    r"\s*(K:(?= *[A-Gn])|L:(?= *\d+/[1-9])|M:) *"
    r"([^\s|]+(?: +(?:maj|min|ion|aeo|mix|dor|phr|lyd|loc)[a-z]*)?)",
    re.IGNORECASE,
)
# The reader skips what it does not know, which would find a figure in any text at all.
ABC_MUSIC = re.compile(r"""(?:"[^"]*"|![^!]*!|\[[A-Z]:[^\]]*\]|[A-Ga-gxzZ\d\s^_=,'/<>|:\[\](){}.~-])*+""")
REPEAT_SIGN = re.compile(r":+\|+:*|\|+:+|::")
EXAMPLES = 'type note names such as "C4 F4 Ab4 C5" or "C F Ab C", or ABC such as "K:Fm C2|F2 A2 c4"'


@dataclass(frozen=True)
class Query:
    """A figure, with where it came from and the names of its notes as they were read."""

    figure: Figure
    source: str
    names: list[str]

    def __str__(self) -> str:
        lacking = ["octave"] * (not self.figure.octaves) + ["rhythm"] * (not self.figure.has_rhythm)
        words = f"in any {' and '.join(lacking)}" if lacking else "with its rhythm"
        return f"{' '.join(self.names)}, {words}"

    def to_dict(self) -> dict[str, Any]:
        onsets = (self.figure.ticks - self.figure.ticks[0]) / TICKS_PER_QUARTER
        return {"notes": self.names, "onsets": onsets.tolist() if self.figure.has_rhythm else None}


def is_typed(figure: Any) -> bool:
    """Whether a figure is text to be read as notes, and not a file's name or music in memory."""
    if not isinstance(figure, str) or FILE_NAME.fullmatch(figure):
        return False
    return not os.path.isfile(split_source(figure)[0])  # noqa: PTH113


def typed_figure(text: str) -> Query:
    """Note names if every word is one, and otherwise ABC."""
    bare = enclosed[enclosed.lastindex or 0] if (enclosed := BRACKETED.fullmatch(text)) else text
    bare = normalize("NFKC", bare).translate(SIGNS)
    bare = SIGN_WORD.sub(lambda word: SIGN_WORDS[word[1].lower()], bare)
    words = [word for word in SEPARATORS.split(QUOTED_NAME.sub(r"\2", bare)) if word]
    if words and all(word.isdigit() for word in words):
        raise UsageError(f"numbers are not read as notes: {EXAMPLES}")
    if (
        NO_ABC.search(bare)
        and all(map(CAPITALS.fullmatch, words))
        and not all(map(NOTE_NAME.fullmatch, words))
    ):
        words = re.findall(r"[A-HS][#b]*\d?", bare)
    names = [NOTE_NAME.fullmatch(word) for word in _in_english(words)]
    dashed = DASH_AFTER_LETTER.search(bare)
    if dashed and all(name or word.isdigit() for name, word in zip(names, words, strict=True)):
        raise UsageError(f'"{dashed[0]}" may be a flat or a tie: write a flat as b, or add a barline for ABC')
    if not words or not all(names):
        return _abc_figure(text)
    return _named_figure([name.groups() for name in names if name], text)


def _in_english(words: list[str]) -> list[str]:
    """Translates solfège, or German or Dutch names, if all the words are such."""
    lower = [word.lower() for word in words]
    if len(sung := list(filter(None, map(SYLLABLE_NAME.fullmatch, lower)))) == len(words):
        return [SYLLABLES[name[1]] + name[2] for name in sung]
    names = [name.groups() for name in map(GERMAN_NAME.fullmatch, lower) if name]
    spellings = {name[:2] for name in names}
    is_german, is_dutch = any(letter == "h" for letter, _ in spellings), ("b", "es") in spellings
    if len(names) < len(words) or not (is_german or any(ending for _, ending in spellings)):
        return words
    if ("b", "") in spellings and is_german == is_dutch:
        raise UsageError(
            '"B" is flat in German, and natural in Dutch: write H, or use English names such as Bb'
        )
    letters = {"": "e", "h": "b", "b": "bb" if is_german else "b"}
    return [
        letters.get(letter, letter) + ("#" if "i" in ending else "b") * ending.count("s") + octave
        for letter, ending, octave in names
    ]


def _named_figure(names: list[tuple[str, ...]], text: str) -> Query:
    """`names` gives each note's letter, accidental and octave, as they were typed."""
    signs = [sign.lower().replace("x", "##").replace("#", "♯").replace("b", "♭") for _, sign, _ in names]
    letters, octaves = [letter.upper() for letter, _, _ in names], [octave for _, _, octave in names]
    pitches = np.array([SEMITONES_ABOVE_C[letter] for letter in letters])
    pitches += [sign.count("♯") - sign.count("♭") for sign in signs]
    placed = pitches + [12 * (int(octave or 4) + 1) for octave in octaves]
    # Where the digits may mean something else, the pitch classes alone are right either way.
    has_both_cases = len({letter.isupper() for letter, _, _ in names}) > 1
    may_be_abc = not any(signs) and (has_both_cases or np.abs(np.diff(placed)).max(initial=0) > WIDEST_LEAP)
    has_octaves = all(octaves) and not may_be_abc
    if not has_octaves:
        # Each note lies nearest to the one before, as far as a keyboard allows.
        placed = 60 + pitches[0] + np.cumsum((np.diff(pitches, prepend=pitches[0]) + 6) % 12 - 6)
        placed = np.where((placed < 24) | (placed > 108), 60 + placed % 12, placed)
    spelt = ["".join(name[: 2 + has_octaves]) for name in zip(letters, signs, octaves, strict=True)]
    return Query(Figure(placed, octaves=has_octaves), text, spelt)


def song_figure(song: Song, chosen: Flags | None = None) -> Query:
    """The top line of a song, or of the `chosen` notes of some bars, timed as a search times them."""
    rows = np.arange(len(song.notes)) if chosen is None else np.flatnonzero(chosen)
    starts, ends = (song.ticks if chosen is None else ticks_of(searchable_parts(song)))[rows].T
    voices = Voices(starts, ends - starts, np.rint(song.notes[rows, PITCH]), 0 * rows, rows)
    line = voices.top_lines
    return Query(Figure.of(voices, line), song.piece.source, song.note_names(voices.rows[line]))


def _abc_figure(text: str) -> Query:
    tune = text.strip().replace("\\n", "\n")
    if not re.search(r"^K:.*\n", tune, re.MULTILINE):
        fields = {"L:": "1/8", "M:": "none", "K:": "C"}
        while field := ABC_FIELD.match(tune):
            fields[field[1].upper()], tune = field[2], tune[field.end() :]
        if (read := ABC_MUSIC.match(tune).end()) < len(tune):  # type: ignore[union-attr]
            odd = tune[tune.rfind(" ", 0, read) + 1 :].split()[0]
            raise UsageError(f'cannot read "{odd[:40]}" in the figure, and no file has that name: {EXAMPLES}')
        # A few bars copied from a tune may bring a repeat sign with them.
        tune = "\n".join([*map("".join, fields.items()), REPEAT_SIGN.sub("|", tune)])
    try:
        song = open_song(InMemory(tune.encode(errors="replace"), "figure.abc"))
    except MotivicError as error:
        raise UsageError(f"the figure{str(error).removeprefix('figure.abc')}; {EXAMPLES}") from error
    return replace(song_figure(song), source=text)
