"""Reads the names of keys and chords as people type them. A name that means nothing here gives None."""

import re
from functools import cache

from motivic.layers.harmony.naming import DEGREES, FIGURES
from motivic.music.chords import KEY_MODES, QUALITIES, pitch_class
from motivic.music.tonality import Key

Sound = tuple[int, str, int]  # a chord's root, quality and inversion

_NOTE = "[A-Ga-g][♯♭]*"
_SUFFIXES = {quality.suffix: name for name, quality in reversed(QUALITIES.items())} | {
    other: name
    for name, others in {
        "major": "maj M",
        "minor": "min mi -",
        "diminished": "°",
        "augmented": "+",
        "major seventh": "M7 Δ Δ7",
        "minor seventh": "min7 mi7 -7",
        "half-diminished seventh": "ø ø7",
        "diminished seventh": "°7",
        "suspended fourth": "sus",
    }.items()
    for other in others.split()
}
_NUMERALS = {"Cad64": "V(64)", "N": "♭II", "N6": "♭II6", "It": "It6", "It+6": "It6"}
_NUMERALS |= {
    sign + end: sign + own for sign, own in (("Fr", "43"), ("Ger", "65")) for end in ("", "6", "+6")
}
_SIXTH_ROOTS = {"It": 6, "Fr": 2, "Ger": 6}  # in fifths above the tonic
_DEGREE = "(♯*|♭*)(VI{0,2}|IV|I{1,3}|vi{0,2}|iv|i{1,3})"
_NUMERAL = re.compile(rf"(?:{_DEGREE}(°|ø|\+|M|sus[24])?|(It|Fr|Ger))(\d*|\(64\))(?:/{_DEGREE})?")


def with_signs(name: str) -> str:
    """With signs for the letters that stand in for them, as in Bb7, #iv and viio."""
    name = re.sub("(?<=[A-G7/])b+|^b+(?=[IViv])", lambda flats: "♭" * len(flats[0]), name.strip())
    return re.sub("(?<=[A-Giv♯♭])[oº]", "°", name.replace("#", "♯"))


def parse_note(name: str) -> int:
    """The spelling of a letter with its accidentals."""
    return "FCGDAEB".index(name[0].upper()) - 1 + 7 * (name.count("♯") - name.count("♭"))


def parse_key(name: str) -> Key | None:
    """Such as "B♭ major", "b-flat minor", "F#m" or "D dorian". A letter alone is minor if it is small."""
    words = re.sub(r"(?i)[ -]*flat", "♭", re.sub(r"(?i)[ -]*sharp", "♯", name.strip().rstrip("?")))
    if not (match := re.fullmatch(rf"({_NOTE})[ -]*(\w*)", with_signs(words[:1].upper() + words[1:]))):
        return None
    word = {"": "min" if words[0].islower() else "maj", "m": "min"}.get(match[2], match[2].lower())
    word = {"ionian": "maj", "aeolian": "min"}.get(word, word)
    modes = (mode for mode in KEY_MODES if word in (mode, mode[:3]))
    return next((Key(parse_note(match[1]), mode) for mode in modes), None)


@cache
def parse_symbol(symbol: str) -> Sound | None:
    """The inverse of `chord_symbol`, but an augmented sixth or a six-four may come back as it sounds."""
    if not (match := re.fullmatch(rf"(?=[A-G])({_NOTE}) ?([^/]*)(?:/({_NOTE}))?", with_signs(symbol))):
        return None
    root, bass = (pitch_class(parse_note(note or match[1])) for note in match.group(1, 3))
    if (quality := _SUFFIXES.get(match[2])) is None:
        return None
    steps = QUALITIES[quality].semitones
    root = (root - steps[quality == "Italian sixth"]) % 12
    return (root, quality, steps.index((bass - root) % 12)) if (bass - root) % 12 in steps else None


@cache
def parse_numeral(numeral: str, key: Key) -> Sound | None:
    """The inverse of `roman_numeral`."""
    numeral = re.sub(r"(?<=\d)/(?=\d)", "", with_signs(numeral)).replace("maj", "M")
    if not (match := _NUMERAL.fullmatch(_NUMERALS.get(numeral, numeral))):
        return None
    accidentals, degree, sign, sixth, figure, goal_accidentals, goal = match.groups("")
    if goal:
        key = Key(_root(goal_accidentals, goal, key), "minor" if goal.islower() else "major")
    root = pitch_class(key.tonic + _SIXTH_ROOTS[sixth] if sixth else _root(accidentals, degree, key))
    figure = {"2": "42", "63": "6", "53": "", "": "7" * (sign == "ø")}.get(figure, figure)
    for name, (tones, _, own_sign) in QUALITIES.items():
        figures = [*FIGURES[len(tones)][: len(tones)], *[None, "(64)"] * (name == "major")]
        if own_sign == sign + sixth and (tones[1] == -3) == degree.islower() and figure in figures:
            return root, name, figures.index(figure)
    return None


def _root(accidentals: str, degree: str, key: Key) -> int:
    sharps = accidentals.count("♯") - accidentals.count("♭")
    if key.mode == "minor" and degree in ("vi", "vii"):
        sharps += sharps < 1  # these are the raised degrees, which some write with a sharp
    lowest = key.signature - 1
    return lowest + (key.tonic + 2 * DEGREES.index(degree.upper()) - lowest) % 7 + 7 * sharps
