"""The barred music that the bar finder is fitted on, and random excerpts of it."""

import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import bar_examples as vary
import numpy as np
import symusic
from bar_composing import compose
from bar_examples import Example
from bar_songs import sing
from numpy.random import Generator

from motivic.bars.downbeats import METRES
from motivic.bars.grid import COMMON_TIME, Metre
from motivic.evaluation.barlines_data import Reference, notated_references
from motivic.music.notes import ONSET, merge_notes

SAME_BARS = {Metre(2, 2): COMMON_TIME, Metre(3, 2): Metre(6, 4), Metre(4, 8): Metre(2, 4)}


@dataclass(frozen=True)
class Corpora:
    """Stretches of music in one metre, by kind."""

    songs: list[Example]
    song_pianos: list[Example]
    song_melodies: list[Example]
    bands: list[Example]
    tunes: list[Example]
    chorales: list[Example]
    scores: list[Example]
    composed_bands: list[Example]
    composed_pianos: list[Example]


def stretches(references: Iterable[Reference], track: str = "", bars: int = 400) -> list[Example]:
    """Each run of 8 to `bars` equal bars in a metre that the networks know, from the tracks named `track`."""
    examples = []
    for reference in references:
        tracks = [each for each in reference.piece.tracks if track in each.name]
        notes = [merge_notes(each.notes for each in tracks if each.is_drum == drum) for drum in (False, True)]
        lengths = np.diff(reference.barlines).round(2)
        for length, run in groupby(range(len(lengths)), lengths.tolist().__getitem__):
            edges = reference.barlines[[*(numbers := list(run)), numbers[-1] + 1]]
            stated = [s for s in reference.piece.time_signatures if s.start < edges[1] - 0.01]
            metre = Metre(stated[-1].numerator, stated[-1].denominator) if stated else reference.metre
            metre = metre if metre.quarters == length and reference.is_closed else reference.metre
            metre = SAME_BARS.get(metre, metre)
            for part in np.array_split(edges, -(-len(edges) // bars)):
                start = part[0] - (length if part[0] == reference.barlines[0] else 0)  # room for an upbeat
                pitched, drums = (
                    rows[slice(*np.searchsorted(rows[:, ONSET], [start - 0.1, part[-1] - 0.1]))]
                    - (start, 0, 0, 0)
                    for rows in notes
                )
                if metre in METRES and metre.quarters == length and len(part) > 8 and len(pitched) > 16:
                    barlines = length * np.arange(round((part[-1] - start) / length) + 1)
                    examples.append(Example(pitched, drums, barlines, metre))
    return examples


def gather(
    songs: list[Reference],
    bands: list[Reference],
    tunes: list[Reference],
    chorales: list[Reference],
    scores: list[Reference],
    composed: int = 2500,
) -> Corpora:
    random = np.random.default_rng(0)
    return Corpora(
        stretches(songs),
        stretches(songs, "PIANO"),
        stretches(songs, "MELODY"),
        stretches(bands),
        stretches(tunes),
        stretches(chorales),
        stretches(scores, bars=100),
        [compose(random, is_band=True) for _ in range(composed)],
        [compose(random, is_band=False) for _ in range(composed)],
    )


def freedoom_references(folder: Path) -> list[Reference]:
    def midi_lumps(wad: bytes) -> Iterator[bytes]:
        count, directory = struct.unpack_from("<ii", wad, 4)
        for start, size, _ in struct.iter_unpack("<ii8s", wad[directory : directory + 16 * count]):
            if size and wad.startswith(b"MThd", start):
                yield wad[start : start + size]

    with TemporaryDirectory() as files:
        lumps = sorted({lump for wad in folder.glob("*.wad") for lump in midi_lumps(wad.read_bytes())})
        for number, lump in enumerate(lumps):
            score: Any = symusic.Score.from_midi(lump)
            if not score.time_signatures:  # MIDI's default, which these keep to
                score.time_signatures.append(symusic.TimeSignature(0, 4, 4))
            score.dump_midi(Path(files, f"{number:03}.mid"))
        return list(notated_references([Path(files)]))


def draw_example(corpora: Corpora, shares: dict[str, float], random: Generator, joined: float = 0) -> Example:
    """A varied excerpt of at least eight notes, from each kind of music as often as `shares` says.

    `joined` is the chance that a dance tune has its bars joined in pairs.
    """

    def sometimes(chance: float) -> bool:
        return random.random() < chance

    kind = random.choice(list(shares), p=list(shares.values()))
    examples = getattr(corpora, kind)
    example = examples[random.integers(len(examples))]
    if kind == "tunes":
        if joined and sometimes(joined):
            example = vary.join_bars(example)
        elif sometimes(0.45):
            example = sing(example, random)
        elif sometimes(0.5):
            example = vary.simplify(example, random)
        example = vary.accompany(example, random) if sometimes(0.4) else example
    if kind in ("tunes", "scores") and sometimes(0.2):
        example = vary.rescale(example, random)
    example = vary.excerpt(example, random)
    is_popular = kind.startswith(("song", "band"))
    if len(example.pitched) > 8 and len(example.barlines) > 2:
        if example.metre == COMMON_TIME and sometimes(0.15):
            example = vary.rebar(example, random)
        elif is_popular and sometimes(0.05):
            example = vary.anticipate(example, random)
        if kind.startswith(("song", "tunes")) and sometimes(0.07):
            example = vary.add_drums(example, random)
        if is_popular and sometimes(0.1):
            example = vary.shorten_a_bar(example, random)
    return example if len(example.pitched) >= 8 else draw_example(corpora, shares, random, joined)
