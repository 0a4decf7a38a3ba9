"""motivic.search"""

from collections.abc import Iterator
from itertools import islice
from math import inf
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from motivic.bars import Bars
from motivic.collection import store
from motivic.collection.arguments import Tracks, as_tracks
from motivic.collection.hits import Hit, Hits, Place
from motivic.collection.models import common_encoder
from motivic.collection.nearest import SHORTLIST_BARS, Distances, Rows, nearest_runs
from motivic.collection.query import BarRange, choose_passage, embed_in_every_key, parse_bars
from motivic.collection.rows import bars_of, column
from motivic.collection.snapshot import Snapshot
from motivic.errors import UsageError
from motivic.music.notes import DURATION, ONSET, PITCH
from motivic.song import Song, load_song

# Repeats are identical if their notes agree to this many steps a quarter, however loud they are.
REPEAT_STEPS = 24
HITS_PER_SHORTLIST = 20


def search(
    index: str | Path,
    query: str | Path | Song,
    bars: BarRange = None,
    *,
    top: int = 10,
    exact: bool = False,
    tracks: Tracks = (),
    beats: str | Path | None = None,
    metre: str | None = None,
    downbeat: float | None = None,
    model: str | Path | None = None,
    device: str = "cpu",
    trust_remote_code: bool = False,
) -> Hits:
    """The places in the folder `index` that are most like `bars` of the file `query`, in any key.

    `bars` is a number, "9-12" or (9, 12). The passage is taken from `tracks`, or else from the part with most
    notes in those bars. `exact` compares every place in full, however large the index.
    """
    if top < 1:
        raise UsageError(f"--top {top}: ask for at least one hit")
    numbers = parse_bars(bars)
    manifest, snapshot = store.open_index(Path(index))
    encoder = common_encoder({Path(index): manifest.model}, model, device, trust_remote_code)
    if not isinstance(query, Song):
        query = load_song(query, tracks=as_tracks(tracks), beats=beats, metre=metre, downbeat=downbeat)
    rows = choose_passage(query, numbers)
    passage = bars_of(rows)
    vectors = embed_in_every_key(passage, encoder)
    # This makes the score the mean cosine where vectors have unit length, and free of their scale elsewhere.
    scale = 2 * np.square(vectors).sum() / len(vectors) or 1
    effort = inf if exact or snapshot.cells is None else max(top / HITS_PER_SHORTLIST, 1)
    while True:
        starts, distances = nearest_runs(snapshot, vectors, int(passage.note_counts.argmax()), effort)
        hits = list(islice(_distinct_hits(snapshot, starts, 1 - distances / scale, passage), top))
        # Repeats can use up a shortlist.
        if len(hits) == top or effort * SHORTLIST_BARS >= snapshot.bar_count * len(passage):
            return Hits(Place(**Place.fields_of(rows)), hits, manifest.model.name)
        effort *= 8


def _distinct_hits(snapshot: Snapshot, starts: Rows, scores: Distances, passage: Bars) -> Iterator[Hit]:
    """Each run in turn, unless it overlaps a better one or one of that one's repeats."""
    length, taken = len(passage), np.zeros(snapshot.bar_count, dtype=bool)
    for start, score in zip(starts, scores, strict=True):
        # Runs are equally long, so an overlap always covers one end.
        if taken[start] or taken[start + length - 1]:
            continue
        number = int(np.searchsorted(snapshot.part_edges, start, side="right")) - 1
        part, file = snapshot.part(number)
        part_taken = taken[snapshot.part_edges[number] :]
        bars, first = bars_of(part), int(start - snapshot.part_edges[number])
        part_taken[first : first + length] = True
        repeats = []
        for same in _same_runs(bars, first, length):
            if not part_taken[same : same + length].any():
                repeats.append(same)
                part_taken[same : same + length] = True
        pitches = bars.notes[bars.offsets[first] : bars.offsets[first + length], PITCH]
        yield Hit(
            **Place.fields_of(part[first : first + length]),
            score=round(float(score), 4),
            semitones=round(pitches.mean() - passage.notes[:, PITCH].mean()),
            repeats=column(part, "bar")[repeats].tolist(),
            file=file,
        )


def _same_runs(bars: Bars, first: int, length: int) -> list[int]:
    """Where the part plays the same notes as in `length` bars from `first`."""
    notes = np.rint(bars.notes[:, [ONSET, DURATION, PITCH]] * REPEAT_STEPS)
    counts, offsets = sliding_window_view(bars.note_counts, length), bars.offsets
    model = notes[offsets[first] : offsets[first + length]]
    alike = np.flatnonzero((counts == counts[first]).all(axis=1)).tolist()
    return [bar for bar in alike if np.array_equal(notes[offsets[bar] : offsets[bar + length]], model)]
