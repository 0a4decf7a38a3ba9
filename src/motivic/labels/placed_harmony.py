"""The harmony of an analysis file, in the music as it is now."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from operator import attrgetter
from typing import Any

import numpy as np

from motivic.errors import MotivicError
from motivic.labels.alignment import Alignment, Move
from motivic.labels.label_file import Entry
from motivic.labels.outline import SAME_TIME
from motivic.labels.stored_harmony import (
    SOUND,
    Label,
    digest,
    harmony_entries,
    key_at,
    read_cadences,
    read_chords,
    read_key,
    read_keys,
)
from motivic.labels.stored_spans import end_to_end, uncovered, within
from motivic.layers.harmony import Cadence, Chord, Harmony, LocalKey, chord_symbol, roman_numeral
from motivic.layers.harmony.naming import spell_key
from motivic.layers.harmony.parsing import parse_key, parse_numeral, parse_symbol
from motivic.music.chords import pitch_class
from motivic.music.tonality import Key
from motivic.output import has_checksum
from motivic.song import Song

_start = attrgetter("start")


def placed_harmony(entry: Entry, alignment: Alignment, song: Song) -> tuple[Harmony | None, list[str]]:
    """The harmony of an analysis, if it has any, and a sentence on each change that may surprise.

    New music gets what is found in it, and so does all the music for a list that the file lacks.
    """
    if not entry.keys() & {"keys", "chords", "cadences"}:
        return None, _unused_key(entry, song)
    if entry.get("keys") is None:
        raise MotivicError(
            "has chords or cadences, but no `keys`; add them, or delete all three to start anew"
        )
    edges, found = alignment.edges, harmony_entries(song.harmony)
    stored, home, remarks = _with_home(entry, read_keys(entry["keys"], edges), alignment)
    if not home:
        if entry.get("chords") or entry.get("cadences"):
            raise MotivicError("has chords or cadences, but its `keys` are empty; add one")
        return replace(song.harmony, key=None, keys=(), chords=(), cadences=()), remarks

    moves = alignment.moves(alignment.kept[~alignment.is_rewritten[alignment.kept]])
    now = song.grid.edges
    new = uncovered([(move.start + move.offset, move.end + move.offset) for move in moves], now)
    keys = _carried(stored, moves, song) + _carried(read_keys(found["keys"], now), new, song)
    keys = end_to_end(sorted(keys, key=_start) or [Label(0, 0, 0.0, home)], *now[[0, -1]].tolist())
    # The home key moves as its first passage that is left does.
    at_home = _carried([each for each in stored if each.key == home], moves, song) or keys
    chords = _carried(read_chords(entry.get("chords") or [], stored, edges), moves, song)
    cadences = _carried(read_cadences(entry.get("cadences") or [], edges), moves, song)
    if gaps := uncovered([], now) if entry.get("chords") is None else new:
        chords += _carried(read_chords(found["chords"], keys, now), gaps, song)
    if gaps := uncovered([], now) if entry.get("cadences") is None else new:
        cadences += _carried(read_cadences(found["cadences"], now), gaps, song)
    return replace(
        song.harmony,
        key=at_home[0].key,
        keys=tuple(LocalKey(**place, key=each.key) for each, place in _places(_joined(keys), song)),
        chords=tuple(
            Chord(
                **place, symbol=each.symbol, numeral=each.numeral, **dict(zip(SOUND, each.sound, strict=True))
            )
            for each, place in _places(_joined(_named(chords, keys)), song)
        ),
        cadences=tuple(
            Cadence(**place, type=each.type, key=_cadence_key(each, keys))
            for each, place in _places(cadences, song)
        ),
    ), remarks


def corrected_keys(entry: Entry, alignment: Alignment) -> list[Label]:
    """The local keys that a person has changed in the file, at the times that they have there."""
    if not entry.get("keys"):
        return []
    keys = _with_home(entry, read_keys(entry["keys"], alignment.edges), alignment)[0]
    return [each for each in keys if each.is_changed]


# The home key


def _unused_key(entry: Entry, song: Song) -> list[str]:
    """On a `key` that may have been edited in a file without harmony. Earlier releases have no check."""
    is_intact = (
        entry["key_check"] == digest(entry.get("key")) if "key_check" in entry else has_checksum(entry)
    )
    if is_intact or not entry.get("key") or parse_key(str(entry["key"])) == song.key:
        return []
    return [f"It has no `keys`, so its key, {entry['key']}, is not used. Save it anew, and correct that."]


def _with_home(
    entry: Entry, keys: list[Label], alignment: Alignment
) -> tuple[list[Label], Key | None, list[str]]:
    """The local keys and the home key, each following the user's changes to the other."""
    check = entry.get("key_check")
    home = read_key(entry["key"]) if entry.get("key") else None
    if home and check not in (None, digest(entry["key"])):
        given = Label(alignment.edges[0], alignment.edges[-1], 1.0, home, is_changed=True)
        if not keys:
            return [given], home, []
        if any(each.key == home for each in keys):
            return [each._replace(confidence=1.0) if each.key == home else each for each in keys], home, []
        old = next((each.key for each in keys if digest(str(each.key)) == check), _longest(keys))
        keys = [given._replace(start=each.start, end=each.end) if each.key == old else each for each in keys]
        return keys, home, [f"Its key is now {home}, and so are the passages that were in {old}."]
    if not keys:
        return [], None, []
    rivals = [keys[0], keys[-1]] if any(each.is_changed for each in keys) else keys
    return keys, home if home in (each.key for each in rivals) else _longest(keys), []


def _longest(keys: list[Label]) -> Key | None:
    lengths = Counter[Key | None]()
    for each in keys:
        lengths[each.key] += round(each.end - each.start)
    return lengths.most_common(1)[0][0]


# From the old music to the new


def _carried(labels: list[Label], moves: list[Move], song: Song) -> list[Label]:
    """What lies within each stretch, where it is now."""
    carried = []
    for first, last, offset, semitones in moves:
        for label in within(labels, first, last):
            key, sound = label.key, label.sound
            if key and semitones % 12:
                key = spell_key((pitch_class(key.tonic) + semitones) % 12, key.mode, song.signature / 2 - 0.1)
            sound = sound and ((sound[0] + semitones) % 12, *sound[1:])
            carried.append(
                label._replace(start=label.start + offset, end=label.end + offset, key=key, sound=sound)
            )
    return list(within(carried, *song.grid.edges[[0, -1]].tolist()))


# Names and places


def _named(chords: list[Label], keys: list[Label]) -> list[Label]:
    """Cut where the key changes. A stored name stays while it is true, since it may be the user's reading."""
    chords = sorted(chords, key=_start)
    pieces = [(chord, local) for local in keys for chord in within(chords, local.start, local.end)]
    named, following = list[Label](), None
    for chord, local in reversed(pieces):
        sound, key = chord.sound, local.key
        assert sound and key
        if named and (later := named[-1].sound) and later[0] != sound[0]:
            following = later[:2]
        holding = chord.typed if local.is_changed else ("symbol", "numeral")
        is_symbol = "symbol" in holding and parse_symbol(chord.symbol) == sound
        is_numeral = "numeral" in holding and parse_numeral(chord.numeral, key) == sound
        symbol = chord.symbol if is_symbol else chord_symbol(*sound, key)
        numeral = chord.numeral if is_numeral else roman_numeral(*sound, key, following)
        named.append(chord._replace(key=key, symbol=symbol, numeral=numeral))
    return named[::-1]


def _cadence_key(cadence: Label, keys: list[Label]) -> Any:
    local = key_at(keys, cadence.start)
    return cadence.key if cadence.key and ("key" in cadence.typed or not local.is_changed) else local.key


def _joined(labels: list[Label]) -> list[Label]:
    """With one for each run of neighbours that say the same."""
    joined = labels[:1]
    for label in labels[1:]:
        last = joined[-1]
        is_same = (last.key, last.sound, last.numeral) == (label.key, label.sound, label.numeral)
        if is_same and label.start - last.end < SAME_TIME:
            joined[-1] = last._replace(end=label.end, confidence=max(last.confidence, label.confidence))
        else:
            joined.append(label)
    return joined


def _places(labels: list[Label], song: Song) -> Iterator[tuple[Any, dict[str, Any]]]:
    """In order of time, each with its bar and its seconds."""
    labels = sorted(labels, key=_start)
    times = np.reshape([each[:2] for each in labels], (-1, 2))
    starts, numbers = song.grid.numbered
    bars = numbers[starts[1:-1].searchsorted(times[:, 0] + 1e-6)].tolist()
    for label, bar, (start, end), seconds in zip(
        labels, bars, times.tolist(), song.piece.tempo.seconds(times).tolist(), strict=True
    ):
        place = {"bar": bar, "start": start, "start_seconds": seconds[0], "confidence": label.confidence}
        yield label, place if label.type else place | {"end": end, "end_seconds": seconds[1]}
