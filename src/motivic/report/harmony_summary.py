"""The entries in which a summary lists keys, cadences and chords. A repeated bar is named once."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import compress, groupby
from typing import Any

import numpy as np

from motivic.arrays import middles
from motivic.layers.harmony import Cadence, Harmony
from motivic.song import Song

MAIN_CADENCES = ("PAC", "HC")


def key_entries(song: Song, harmony: Harmony) -> Iterator[list[str]]:
    """Such as "G major 13-28", or "G major? 13-28" in doubt: for all the keys, and then for ever fewer.

    Each time the shortest is left out, and the home key counts double. Equal neighbours then join.
    """
    grid = song.grid
    times = middles(grid.edges)
    local = [harmony.keys[at] for at in np.searchsorted([each.start for each in harmony.keys[1:]], times)]
    keys = {bar: local[bar].key for bar in np.flatnonzero(~song.are_replayed(times)).tolist()}

    def entry(bars: list[int]) -> str:
        key = keys[bars[0]]
        doubt = "?" * (not any(local[bar].sure for bar in bars if local[bar].key == key))
        first, last = grid.numbers_of(bars[0], bars[0] + 1)[0], grid.numbers_of(bars[-1], bars[-1] + 1)[-1]
        return f"{key}{doubt} {first}" + f"-{last}" * (last != first)

    while True:
        passages = [list(bars) for _, bars in groupby(keys, keys.get)]
        yield list(map(entry, passages))
        if len(passages) < 2:
            return
        for bar in min(passages, key=lambda bars: len(bars) * (1 + (keys[bars[0]] == harmony.key))):
            del keys[bar]


def ranked_cadences(song: Song, harmony: Harmony) -> list[Cadence]:
    """Those that shape a piece come first, and among them the surest."""
    once = _written(song, harmony.cadences)
    return sorted(once, key=lambda each: (each.type not in MAIN_CADENCES, -each.confidence))


def cadence_entries(cadences: Sequence[Cadence]) -> list[str]:
    """Such as "HC in C major 4, 12"."""
    bars = defaultdict[str, dict[int, None]](dict)
    for each in sorted(cadences, key=lambda each: each.start):
        bars[f"{each.type} in {each.key}"][each.bar] = None
    return [f"{name} {', '.join(map(str, own))}" for name, own in bars.items()]


def chord_entries(song: Song, harmony: Harmony) -> list[str]:
    """For each bar in which chords start, such as "13: [G major] D7 (V7) G (I)"."""
    entries, key = [], None
    for bar, chords in groupby(_written(song, harmony.chords), lambda chord: chord.bar):
        names = []
        for chord in chords:
            change = "" if key == (key := harmony.key_at(chord.start)) else f"[{key}] "
            names.append(f"{change}{chord.symbol} ({chord.numeral})")
        entries.append(f"{bar}: {' '.join(names)}")
    return entries


def _written(song: Song, entries: Sequence[Any]) -> Iterator[Any]:
    return compress(entries, ~song.are_replayed(np.array([each.start for each in entries])))
