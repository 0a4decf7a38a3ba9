"""Small files of the kinds that readers get wrong. `expected.json` has a model-written reading of each."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from motivic import load_song

FOLDER = Path(__file__).parent / "files" / "hard"
EXPECTED = json.loads((FOLDER / "expected.json").read_text("utf-8"))


def midi_pitch(name):
    letter, accidental, octave = re.fullmatch(r"([A-G])([#b]?)(\d)", name).groups()
    return 12 * int(octave) + 12 + "C D EF G A B".index(letter) + (accidental == "#") - (accidental == "b")


@pytest.mark.parametrize("file", EXPECTED)
def test_a_hard_file_is_read_rightly(file):
    song = load_song(FOLDER / file)
    notes = np.concatenate([part.notes for part in song.parts])
    onsets, durations, pitches, _ = notes[np.lexsort((notes[:, 2], notes[:, 0]))].T
    found = {
        "notes": (pitches, midi_pitch),
        "onsets": (onsets, float),
        "durations": (durations, float),
        "barlines": (song.grid.edges, float),
        "numbers": (song.grid.numbers, int),
        "seconds": (song.piece.tempo.seconds(song.grid.edges[-1:]), float),
        "metre": ([song.grid.metre], str),
        "key": ([str(song.key)], str),
        "parts": ([part.name for part in song.parts], str),
    }
    for aspect, text in EXPECTED[file].items():
        values, parse = found[aspect]
        texts = text.split(", ") if parse is str else text.split()
        assert list(values) == pytest.approx(list(map(parse, texts))), aspect
