"""The harmony in an analysis file: how it is written, and what a person's changes to it mean.

A chord is stated three times over, by its fields, its symbol and its numeral. So each entry has a `check`,
with a digest of every statement as Motivic wrote it. One that no longer fits its digest is the correction.
"""

import json
import zlib
from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from motivic.arrays import Floats
from motivic.errors import MotivicError
from motivic.labels.label_file import Entry
from motivic.labels.outline import SAME_TIME
from motivic.labels.stored_spans import Span, check_tiling
from motivic.layers.harmony import Harmony, chord_symbol, roman_numeral
from motivic.layers.harmony.parsing import Sound, parse_key, parse_numeral, parse_symbol, with_signs
from motivic.music.chords import CADENCES, QUALITIES, SIX_FOUR
from motivic.music.tonality import Key

SOUND = ("root", "quality", "inversion")
# The statements of each kind of entry, each as its fields.
_STATEMENTS = {
    "keys": (("key",), ("start", "end"), ("sure",)),
    "chords": (SOUND, ("numeral",), ("symbol",)),
    "cadences": (("key",), ("start",), ("type",)),
}


class Label(NamedTuple):
    """A key, a chord or a cadence, with only those of the fields that it has.

    `is_changed` marks a key under which the names of chords and the keys of cadences no longer hold. Those
    that the user `typed` hold all the same.
    """

    start: float
    end: float
    confidence: float
    key: Key | None = None
    sound: Sound | None = None
    symbol: str = ""
    numeral: str = ""
    type: str = ""
    is_changed: bool = False
    typed: tuple[str, ...] = ()


def harmony_entries(harmony: Harmony) -> dict[str, list[Entry]]:
    """`keys`, `chords` and `cadences`, with their checks."""
    return {
        kind: [each | {"check": " ".join(_digests(kind, each))} for each in entries]
        for kind, entries in harmony.to_dict().items()
    }


def digest(*values: Any) -> str:
    """It is the same for 4 and 4.0, since a browser saves the one for the other."""
    plain = [round(float(each), 3) if isinstance(each, int | float) else each for each in values]
    return f"{zlib.crc32(json.dumps(plain).encode()):08x}"[:6]


def _digests(kind: str, entry: Entry) -> list[str]:
    return [digest(*map(entry.get, fields)) for fields in _STATEMENTS[kind]]


def _edited(kind: str, entry: Entry) -> list[str]:
    """The first field of each statement that a person wrote."""
    statements = zip(_STATEMENTS[kind], _digests(kind, entry), strict=True)
    check = str(entry.get("check")).split()
    return [fields[0] for fields, own in statements if own not in check and entry.get(fields[0]) is not None]


def _confidence(entry: Entry, is_edited: bool) -> float:
    return 1.0 if is_edited else float(entry.get("confidence", 1))


def _times(kind: str, entry: Entry, edges: Floats) -> tuple[float, float]:
    times = [entry.get("start"), entry.get("start" if kind == "cadence" else "end")]
    if not all(isinstance(time, int | float) for time in times):
        fields = "a `start`" + " and an `end`" * (kind != "cadence")
        raise MotivicError(
            f"a {kind} needs {fields} in quarter notes: {json.dumps(entry, ensure_ascii=False)}"
        )
    start, end = map(float, times)  # type: ignore[arg-type]
    if not (edges[0] - SAME_TIME <= start < edges[-1] and (kind == "cadence" or start < end)):
        raise MotivicError(f"the {kind} at {start:g} must start within the music, and before it ends")
    return start, end


def read_key(name: object) -> Key:
    if not (key := parse_key(str(name))):
        raise MotivicError(f"has the key {name!r}; write a key like 'F major', 'Bb minor' or 'D dorian'")
    return key


def key_at(keys: Sequence[Label], time: float) -> Label:
    return keys[max(bisect_right(keys, time + SAME_TIME, key=lambda each: each.start) - 1, 0)]


def read_keys(entries: list[Entry], edges: Floats) -> list[Label]:
    spans = sorted((Span(*_times("key", each, edges), each) for each in entries), key=lambda span: span.start)
    check_tiling("key", spans, edges)
    keys = []
    for start, end, entry in spans:
        edited = _edited("keys", entry)
        confidence = _confidence(entry, "key" in edited)
        if "sure" in edited and "check" in entry:
            confidence = float(entry["sure"])
        is_changed = "key" in edited or "start" in edited
        keys.append(Label(start, end, confidence, read_key(entry.get("key")), is_changed=is_changed))
    return keys


def read_chords(entries: list[Entry], keys: Sequence[Label], edges: Floats) -> list[Label]:
    """A numeral is read in the key that is in force where its chord starts."""
    chords = []
    for entry in entries:
        (start, end), edited = _times("chord", entry, edges), _edited("chords", entry)
        key = key_at(keys, start).key
        assert key
        names = {name: with_signs(str(entry.get(name) or "")) for name in ("symbol", "numeral")}
        try:
            sound = _sound(entry, names, edited, key)
        except MotivicError as error:
            raise MotivicError(f"the chord at {start:g} {error}") from None
        confidence = _confidence(entry, bool(edited))
        chords.append(
            Label(start, end, confidence, None, sound, names["symbol"], names["numeral"], typed=tuple(edited))
        )
    chords.sort(key=lambda chord: chord.start)
    for one, other in pairwise(chords):
        if one.end > other.start + SAME_TIME:
            raise MotivicError(
                f"a chord ends at {one.end:g}, but the next starts at {other.start:g}; make them agree"
            )
    return chords


def _sound(entry: Entry, names: dict[str, str], edited: list[str], key: Key) -> Sound:
    """What the edited statements say, which must all be the same."""
    if not edited and "root" not in entry:
        edited = [name for name in ("numeral", "symbol") if names[name]]
    read = {"symbol": parse_symbol(names["symbol"]), "numeral": parse_numeral(names["numeral"], key)}
    sounds = [_stated_sound(entry) if field == "root" else read[field] for field in edited or ["root"]]
    if None in sounds:
        field = edited[sounds.index(None)]
        examples = (
            "C, F#m7 or G7/B, whose bass is in the chord" if field == "symbol" else "ii6, V65 or viio7/V"
        )
        raise MotivicError(
            f"has the {field} {entry[field]!r}, which Motivic cannot read; write one like {examples}"
        )
    sound = next(filter(None, sounds))
    own = {"symbol": chord_symbol(*sound, key), "numeral": roman_numeral(*sound, key)}
    for field, other in zip(edited[1:], sounds[1:], strict=True):
        if other != sound and names[field] != own[field]:
            raise MotivicError(
                f"is {own['symbol']} ({own['numeral']} in {key}) by its `{edited[0]}`, but {names[field]} by "
                f"its `{field}`; make them agree, or delete one"
            )
    return sound


def _stated_sound(entry: Entry) -> Sound:
    root, quality, inversion = entry.get("root", -1), entry.get("quality"), entry.get("inversion", 0)
    if root not in range(12):
        raise MotivicError("needs a `root` from 0 for C to 11 for B, or else a `symbol` or a `numeral`")
    if quality not in QUALITIES:
        raise MotivicError(f"has the quality {quality!r}; choose from {', '.join(QUALITIES)}")
    inversions = [*range(len(QUALITIES[quality].tones)), *[SIX_FOUR] * (quality == "major")]
    if inversion not in inversions:
        raise MotivicError(f"is {quality}, so its `inversion` is one of {', '.join(map(str, inversions))}")
    return int(root), quality, int(inversion)


def read_cadences(entries: list[Entry], edges: Floats) -> list[Label]:
    """One that was moved has no key, unless that was edited too."""
    cadences = []
    for entry in entries:
        (start, end), edited = _times("cadence", entry, edges), _edited("cadences", entry)
        if (kind := str(entry.get("type")).strip().upper()) not in CADENCES:
            types = ", ".join(CADENCES)
            raise MotivicError(
                f"the cadence at {start:g} has the type {entry.get('type')!r}; choose from {types}"
            )
        has_key = "key" in edited or (entry.get("key") and "start" not in edited)
        key = read_key(entry["key"]) if has_key else None
        cadences.append(
            Label(start, end, _confidence(entry, bool(edited)), key, type=kind, typed=tuple(edited))
        )
    return sorted(cadences, key=lambda cadence: cadence.start)
