"""What the page needs to name and place keys, chords and cadences, once the user has corrected them."""

from functools import cache
from typing import Any

import numpy as np

from motivic.bars import Grid, Metre
from motivic.layers.harmony import chord_symbol, roman_numeral
from motivic.layers.harmony.naming import APPLIED
from motivic.music.chords import CADENCES, KEY_MODES, QUALITIES, SIX_FOUR, pitch_class
from motivic.music.tonality import MODES, Key, letter_name
from motivic.song import Song

CADENCE_WORDS = ("perfect authentic", "imperfect authentic", "half", "deceptive", "evaded", "plagal")
MOST_ACCIDENTALS = 7  # in the signature of a key that the page offers
SPELLINGS = range(-36, 48)  # whole octaves of fifths, so that an index gives the pitch class


def harmony_data(song: Song) -> dict[str, Any]:
    """For page/harmony.js."""
    signatures = range(-MOST_ACCIDENTALS, MOST_ACCIDENTALS + 1)
    keys = [sorted(str(Key(fifths + MODES[mode], mode)) for fifths in signatures) for mode in KEY_MODES]
    return {
        "keys": [key for in_mode in keys for key in in_mode],
        "cadences": dict(zip(CADENCES, CADENCE_WORDS, strict=True)),
        "letters": [letter_name(spelling) for spelling in SPELLINGS],
        "chords": _chord_names(),
        "replays": song.piece.replays,
        **_beats(song.ruled().grid),
    }


@cache
def _chord_names() -> dict[str, Any]:
    """In the keys on C: by mode, root, quality and inversion, a chord's symbol and numeral.

    Where the next chord can change the numeral, a third item has that chord's root and, by its quality, the
    other numeral.
    """

    def names(root: int, quality: str, inversion: int, key: Key) -> list[Any]:
        chord = root, quality, inversion, key
        plain = [chord_symbol(*chord), roman_numeral(*chord)]
        goal = (root - pitch_class(APPLIED.get(quality, 0))) % 12
        if roman_numeral(*chord, (goal, "major")) == plain[1]:
            return plain
        return [*plain, [goal, {each: roman_numeral(*chord, (goal, each)) for each in QUALITIES}]]

    inversions = {name: [*range(len(quality.tones))] for name, quality in QUALITIES.items()}
    inversions["major"].append(SIX_FOUR)
    return {
        mode: [
            {
                quality: {each: names(root, quality, each, Key(0, mode)) for each in own}
                for quality, own in inversions.items()
            }
            for root in range(12)
        ]
        for mode in KEY_MODES
    }


def _beats(grid: Grid) -> dict[str, Any]:
    """Each bar's first beat, which a pickup lacks, and the length of its beats, in the file's quarters."""
    metre = Metre.parse(grid.metre)
    scales = np.diff(grid.edges) / np.diff(grid.beats.to_music(grid.edges) if grid.beats else grid.edges)
    downbeats = grid.edges[:-1].astype(float)
    if grid.pickup:
        downbeats[0] = grid.edges[1] - grid.quarters[0] * scales[0]
    beats = np.column_stack([downbeats, scales * metre.quarters / metre.beats])
    return {"beats": beats.tolist(), "stepsInBeat": 3 if metre.is_compound else 2}
