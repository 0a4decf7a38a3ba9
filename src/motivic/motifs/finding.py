"""Finds the motifs of each part of a song."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from motivic.bars import Bars, cut_bars
from motivic.encoder.distances import squared_distances
from motivic.encoder.runtime import Encoder, Vectors
from motivic.errors import UsageError
from motivic.motifs.clustering import average_linkage, dbscan, part_loose_pairs
from motivic.motifs.context import (
    blend_with_neighbours,
    in_own_unit,
    share_among_repeats,
    spread,
    stepwise_share,
)
from motivic.motifs.results import Motif, PartAnalysis, SongAnalysis, letter_label
from motivic.motifs.two_bar_figures import figure_places, join_alternating
from motivic.music.piece import Part
from motivic.song import Song
from motivic.threads import one_blas_thread

METHODS = ("linkage", "dbscan")
# Distances in a part's own unit, at the middle setting of detail.
LINKAGE_THRESHOLD, PAIR_THRESHOLD, DBSCAN_RADIUS = 0.6, 0.6, 0.62
BREADTHS = (1.4, 1, 0.35)  # what detail 0, 0.5 and 1 multiply those by
# An accompaniment bends to each chord and stays the same figure, but a tune is its shape.
TUNE_STRICTNESS = 0.5
HALF_PRESENCE = 0.6

BarLabels = Sequence[str | None]


@one_blas_thread()
def find_motifs(song: Song, encoder: Encoder, method: str = "linkage", detail: float = 0.5) -> SongAnalysis:
    """Group the bars of every part. `detail` runs from 0 (few, broad motifs) to 1 (many, strict ones)."""
    if method not in METHODS:
        raise UsageError(f"unknown method {method!r}: choose {' or '.join(METHODS)}")
    if not 0 <= detail <= 1:
        raise UsageError(f"detail runs from 0 to 1, so it cannot be {detail}")
    parts = []
    for part in song.parts:
        bars, vectors = _embed(song, part, encoder)
        parts.append(_describe(part, bars, vectors, group_bars(bars, vectors, method, detail)))
    return SongAnalysis(song, parts, encoder.name, method)


def describe_motifs(song: Song, part: Part, encoder: Encoder, labels: BarLabels) -> PartAnalysis:
    """The analysis of a part whose motifs are given: one label, or None, for each bar of the grid."""
    return _describe(part, *_embed(song, part, encoder), labels)


def group_bars(bars: Bars, vectors: Vectors, method: str, detail: float) -> BarLabels:
    """A letter for each bar that belongs to a motif, in order of first appearance."""
    sounding = np.flatnonzero(bars.note_counts)
    breadth = np.interp(detail, (0, 0.5, 1), BREADTHS) * (1 - TUNE_STRICTNESS * stepwise_share(bars))
    own = vectors[sounding] / np.float32(breadth)
    # Each silent bar is a group of its own.
    groups = -1 - np.arange(len(bars))
    if method == "dbscan":
        groups[sounding] = dbscan(own, DBSCAN_RADIUS)
    else:
        blended = blend_with_neighbours(own, sounding, float(np.median(bars.quarters)))
        linked = average_linkage(share_among_repeats(blended, own), LINKAGE_THRESHOLD)
        # Two bars are thin evidence of a motif, so they must be alike without their neighbours' help.
        groups[sounding] = part_loose_pairs(linked, own, PAIR_THRESHOLD)
        groups = join_alternating(groups)
    kinds, firsts, sizes = np.unique(groups, return_index=True, return_counts=True)
    recurring = kinds[sizes > 1][np.argsort(firsts[sizes > 1])]
    letters = {group: letter_label(index) for index, group in enumerate(recurring.tolist())}
    return [letters.get(group) for group in groups.tolist()]


def _embed(song: Song, part: Part, encoder: Encoder) -> tuple[Bars, Vectors]:
    """A part's bars and their vectors, in the part's own unit. A figure is the same loud or soft."""
    bars = cut_bars(part.notes, song.grid)
    vectors, sounding = encoder.embed(bars, flat_velocity=True), bars.note_counts > 0
    vectors[sounding] = in_own_unit(vectors[sounding], _model_spread(encoder))
    return bars, vectors


@lru_cache(maxsize=4)
def _model_spread(encoder: Encoder) -> float:
    """How far apart an encoder puts unrelated bars, measured on random ones."""
    random = np.random.RandomState(0)  # its stream is the same in every numpy release
    counts = random.randint(2, 24, size=64)
    total = counts.sum()
    beats = np.repeat(random.choice([0.25, 0.5, 1.0], size=len(counts)), counts)
    onsets = random.uniform(0, 4, total) // beats * beats
    notes = np.column_stack(
        [onsets, beats * random.randint(1, 4, total), random.randint(45, 75, total), onsets]
    )
    bars = Bars(notes, np.concatenate([[0], np.cumsum(counts)]), np.full(len(counts), 4.0))
    return spread(encoder.embed(bars, flat_velocity=True))


def _describe(part: Part, bars: Bars, vectors: Vectors, labels: BarLabels) -> PartAnalysis:
    members: dict[str, list[int]] = {}
    for bar, label in enumerate(labels):
        if label is not None:
            members.setdefault(label, []).append(bar)
    sounding = bars.note_counts > 0
    motifs, presence = [], np.empty((len(members), len(bars)), dtype=np.float32)
    for index, (label, listed) in enumerate(members.items()):
        own = np.array(listed)
        places = figure_places(own, vectors)
        centres = np.stack([vectors[own[places == place]].mean(0) for place in range(places.max() + 1)])
        distances = squared_distances(vectors, centres).min(1)
        presence[index] = sounding * 0.5 ** np.square(distances / HALF_PRESENCE**2)
        starts = own[:-1][np.diff(places) == 1] if places.any() else own
        # Rounded, so that the first of equal statements wins.
        misfit = distances[starts[:, None] + np.arange(len(centres))].sum(1).round(4)
        motifs.append(Motif(label, own, int(starts[misfit.argmin()]), len(centres)))
    return PartAnalysis(part, motifs, sounding, vectors, presence)
