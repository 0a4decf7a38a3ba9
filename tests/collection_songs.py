"""Small collections for the tests of embed, index and search."""

import io

import numpy as np
import symusic
from composing import write_midi

import motivic


def tune(seed, bars=16):
    """A bass note on every downbeat under a random melody in eighths, unlike that of any other seed."""
    random = np.random.default_rng(seed)
    eighths = np.flatnonzero(random.random(8 * bars) < 0.6)
    melody = [(eighth / 2, 0.5, random.integers(60, 80), 80) for eighth in eighths]
    return melody + [(4 * bar, 4, random.integers(40, 52), 90) for bar in range(bars)]


def moved(notes, semitones=0, bars=0):
    return [(onset + 4 * bars, length, pitch + semitones, loud) for onset, length, pitch, loud in notes]


def excerpt(notes, first, last):
    return moved([note for note in notes if first - 1 <= note[0] // 4 < last], bars=1 - first)


def write_tunes(folder, seeds, bars=16):
    for seed in seeds:
        write_midi(folder / f"{seed}.mid", {"Piano": tune(seed, bars)})
    return folder


def in_memory(path):
    """The file as each other kind of source."""
    data = path.read_bytes()
    return [data, io.BytesIO(data), symusic.Score(path), motivic.load_song(path)]
