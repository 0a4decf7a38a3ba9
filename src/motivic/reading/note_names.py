"""Reads notes that are typed by name: in English, solfège, German or Dutch, with or without octaves."""

import re
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from motivic.arrays import Ints
from motivic.errors import UsageError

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
EXAMPLES = 'type note names such as "C4 F4 Ab4 C5" or "C F Ab C", or ABC such as "K:Fm C2|F2 A2 c4"'


class NamedNotes(NamedTuple):
    pitches: Ints
    has_octaves: bool
    names: list[str]  # in English, such as "A♭4"


def read_note_names(text: str) -> NamedNotes | None:
    """The notes of a text, or None unless every word is a note's name."""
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
    return _placed([name.groups() for name in names if name]) if words and all(names) else None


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


def _placed(names: list[tuple[str, ...]]) -> NamedNotes:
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
    return NamedNotes(placed, has_octaves, spelt)
