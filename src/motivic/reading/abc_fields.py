"""The values of ABC's fields: key, metre, tempo, voice and the order of parts."""

import re

from motivic.errors import MotivicError
from motivic.reading.limits import check_note_count

ACCIDENTALS = {"^^": 2, "^": 1, "=": 0, "_": -1, "__": -2}
_FIFTHS = "fcgdaeb"
_MODES = {"lyd": 1, "mix": -1, "dor": -2, "m": -3, "min": -3, "aeo": -3, "phr": -4, "loc": -5}


def key_signature(text: str) -> dict[str, int] | None:
    """How many semitones the key adds to each letter. None where the field only sets a clef."""
    text = re.sub(r"[A-Za-z]{2,}=\S*", "", text).strip()
    if text[:2] in ("HP", "Hp"):
        return {"f": 1, "c": 1}  # the Highland pipes' scale
    if text.lower().startswith("none"):
        return {}
    match = re.match(r"(?!bass|alto|bari)([A-Ga-g])([#b♯♭]?)\s*([A-Za-z]*)(.*)", text)
    if not match:
        return None
    tonic, sign, mode, rest = match.groups()
    sharps = _FIFTHS.index(tonic.lower()) - 1 + _MODES.get(mode[:3].lower(), 0)
    sharps += 7 * ((sign in ("#", "♯")) - (sign in ("b", "♭")))
    key = {} if mode == "exp" else {letter: (sharps - i + 6) // 7 for i, letter in enumerate(_FIFTHS)}
    return key | {
        letter.lower(): ACCIDENTALS[mark] for mark, letter in re.findall(r"(\^\^?|__?|=)([A-Ga-g])", rest)
    }


def metre(text: str) -> tuple[int, int] | None:
    if match := re.match(r"\(?(\d{1,3}(?:\+\d{1,3})*)\)?\s*/\s*([1-9]\d{0,2})", text):
        return sum(map(int, match[1].split("+"))), int(match[2])
    if text[:1] in ("C", "c"):
        return (2, 2) if "|" in text else (4, 4)
    return None


def unit_quarters(text: str) -> float:
    match = re.match(r"([1-9]\d{0,2})(?:\s*/\s*([1-9]\d{0,3}))?", text)
    if not match:
        raise MotivicError(f"'L:{text[:20]}' is not a note length; write it as L:1/8")
    return 4 * int(match[1]) / int(match[2] or 1)


def quarters_per_minute(text: str, unit: float) -> float | None:
    beat, _, count = re.sub(r'"[^"]*"', "", text).rpartition("=")
    match = re.match(r"\s*(\d{1,4})", count)
    beats = [4 * int(top) / int(bottom) for top, bottom in re.findall(r"(\d{1,3})/([1-9]\d{0,2})", beat)]
    return int(match[1]) * (sum(beats) or unit) if match else None


def transposition(text: str) -> int | None:
    """The semitones from written to sounding pitch that a key or voice field states, if it does."""
    shifts = [
        int(value) * (12 if name == "octave" else 1)
        for name, value in re.findall(r"\b(transpose|octave)=([+-]?\d{1,2})", text)
    ]
    shifts += [int(f"{sign}12") for sign in re.findall(r"(?:treble|bass|alto|tenor|\s)([+-])8", text)]
    return sum(shifts) if shifts else None


def voice_name(text: str) -> str | None:
    match = re.search(r'\b(?:name|nm)=(?:"([^"]*)"|(\S+))', text)
    return (match[1] or match[2]) if match else None


def part_order(text: str) -> str:
    """ "A(BC)2" gives "ABCBC". Prose gives nothing."""
    text = re.sub(r"[.\s]", "", text)
    if len(text) > 200 or not re.fullmatch(r"[A-Z\d()]+", text):
        return ""
    while match := re.search(r"([A-Z])(\d+)|\(([A-Z]*)\)(\d*)", text):
        group, times = match[1] or match[3], int(match[2] or match[4] or 1)
        check_note_count(len(text) + max(len(group), 1) * times)
        text = text[: match.start()] + group * times + text[match.end() :]
    return text
