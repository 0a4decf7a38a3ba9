"""The motifs of each part of a song. Bars are known here by their index in the grid, not their number."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motivic.arrays import NONE, Flags, Ints, squared_distances
from motivic.bars import Bars
from motivic.encoder.runtime import Encoder, Vectors
from motivic.errors import UsageError
from motivic.layers.motifs.grouping import dbscan, join_alternating, link_bars, motif_halves
from motivic.layers.motifs.likeness import Description, describe_part, in_own_unit, spread
from motivic.music.notes import CHORD_QUARTERS, ONSET
from motivic.music.occurrence import Occurrence
from motivic.music.piece import Part
from motivic.song import Song
from motivic.text import motif_label
from motivic.threads import one_blas_thread

METHODS = ("linkage", "dbscan")
ONE_OFF, SILENCE = "·", "_"
HALF_PRESENCE = 0.6  # the distance, in the part's own unit, at which a motif is half present

BarLabels = Sequence[str | None]  # one part's label, or None, for each bar


@dataclass(frozen=True)
class Motif:
    label: str
    bars: Ints
    typical_bar: int  # where the most typical statement starts
    length_bars: int  # 2 for a motif whose two bars alternate
    occurrences: list[Occurrence] = field(repr=False)  # one for each of `bars`


@dataclass(frozen=True)
class PartAnalysis:
    part: Part
    motifs: list[Motif]
    sounding: Flags  # (bars,): whether any note starts in the bar
    vectors: Vectors  # (sounding bars, size), in the part's own unit
    presence: NDArray[np.float32]  # (motifs, bars), from 0 to 1; an occurrence under 0.5 is doubtful

    @property
    def motif_of_bar(self) -> Ints:
        """Each bar's index in `motifs`, or -1."""
        indexes = np.full(len(self.sounding), NONE)
        for index, motif in enumerate(self.motifs):
            indexes[motif.bars] = index
        return indexes

    @property
    def labels(self) -> BarLabels:
        names = [*(motif.label for motif in self.motifs), None]
        return [names[index] for index in self.motif_of_bar.tolist()]

    @property
    def form(self) -> str:
        """Such as "M1×3 M2 M1×3 ·", where · is a bar in no motif and _ a silent one."""
        bars = zip(self.labels, self.sounding.tolist(), strict=True)
        symbols = groupby(label or (ONE_OFF if sounding else SILENCE) for label, sounding in bars)
        runs = ((symbol, len(list(run))) for symbol, run in symbols)
        return " ".join(symbol if count == 1 else f"{symbol}×{count}" for symbol, count in runs)

    def to_dict(self, song: Song) -> dict[str, Any]:
        motifs = [
            {
                "label": motif.label,
                "typical_bar": int(song.grid.numbers[motif.typical_bar]),
                "length_bars": motif.length_bars,
                "occurrences": [
                    occurrence.to_dict() | {"presence": round(value, 3)}
                    for occurrence, value in zip(motif.occurrences, row[motif.bars].tolist(), strict=True)
                ],
            }
            for motif, row in zip(self.motifs, self.presence, strict=True)
        ]
        return {"form": self.form, "motifs": motifs}


@dataclass(frozen=True)
class SoundingBars:
    """A part's bars that have notes, each once, however often a repeat sign plays it."""

    indexes: Ints  # in the grid, of the first time that each is played
    places: Ints  # counted in written bars, silent ones too
    bars: Bars
    vectors: Vectors  # scaled so that unrelated bars lie about 1 apart

    @classmethod
    def of(cls, song: Song, part: int, vectors: Vectors, encoder: Encoder) -> "SoundingBars":
        """`vectors` are that part's, from `embed_parts`."""
        bars = song.part_bars[part]
        sounding, places = np.flatnonzero(bars.note_counts), _written_places(song)
        indexes = sounding[np.unique(places[sounding], return_index=True)[1]]
        return cls(indexes, places[indexes], bars.take(indexes), vectors[indexes] / unit_of(encoder))

    def describe(self) -> Description:
        return describe_part(self.bars, self.vectors, self.places)

    def group(self, method: str, detail: float) -> Ints:
        """A number for each bar, which is the same within a motif."""
        if method == "dbscan":
            groups = dbscan(in_own_unit(self.vectors), detail)
        else:
            groups = link_bars(self.describe(), detail)
        # One note or double stop, held or followed by rests, has neither rhythm nor shape.
        onsets, offsets = self.bars.notes[:, ONSET], self.bars.offsets
        spans = onsets[offsets[1:] - 1] - onsets[offsets[:-1]]
        is_held = (self.bars.note_counts < 3) & (spans <= CHORD_QUARTERS)
        groups = np.where(is_held, groups.max() + 1 + np.arange(len(groups)), groups)
        return groups if method == "dbscan" else join_alternating(groups, self.places)


def embed_parts(song: Song, encoder: Encoder) -> list[Vectors]:
    """Each part's vectors, (bars, size), with zeros for a silent bar. A motif is the same loud or soft."""
    parts = []
    for bars in song.part_bars:
        sounding = np.flatnonzero(bars.note_counts)
        vectors = encoder.embed(bars.take(sounding), flat_velocity=True)
        # Zeros take no memory until they are written.
        parts.append(np.zeros((len(bars), vectors.shape[1]), np.float32))
        parts[-1][sounding] = vectors
    return parts


@one_blas_thread()
def find_motifs(
    song: Song,
    encoder: Encoder,
    method: str = "linkage",
    detail: float = 0.5,
    labels: Sequence[BarLabels] | None = None,
    vectors: Sequence[Vectors] | None = None,
) -> list[PartAnalysis]:
    """Group the bars of every part. A bar that a repeat sign plays again counts once, and gets one answer.

    Args:
        song: The piece.
        encoder: What turns its bars into vectors.
        method: "linkage", or the "dbscan" of Wu (2023).
        detail: From 0, for a few broad motifs, to 1, for many strict ones.
        labels: Each part's motifs, which are then described and not sought.
        vectors: The result of `embed_parts`, where the caller has it already.
    """
    check_grouping(method, detail)
    parts, places = [], _written_places(song)
    for index, all_bars in enumerate(vectors or embed_parts(song, encoder)):
        written = SoundingBars.of(song, index, all_bars, encoder)
        if labels:
            names = labels[index]
        else:
            groups = written.group(method, detail).tolist()
            # Numbers go in order of first appearance.
            recurring = [group for group, size in Counter(groups).items() if size > 1]
            names_of = {group: motif_label(rank) for rank, group in enumerate(recurring)}
            by_place = dict(zip(written.places.tolist(), map(names_of.get, groups), strict=True))
            names = [by_place.get(place) for place in places.tolist()]
        bars = np.unique(song.note_bars[song.note_parts == index])
        own = in_own_unit(written.vectors)[np.searchsorted(written.places, places[bars])]
        parts.append(_describe(song, index, bars, own, names))
    return parts


def check_grouping(method: str, detail: float) -> None:
    if method not in METHODS:
        raise UsageError(f"unknown method {method!r}: choose {' or '.join(METHODS)}")
    if not (isinstance(detail, Real) and 0 <= float(detail) <= 1):
        raise UsageError(f"detail runs from 0 to 1, so it cannot be {detail!r}")


def _written_places(song: Song) -> Ints:
    """For each played bar, which of the written bars it is."""
    return np.unique(song.first_heard_bars, return_inverse=True)[1]


def _describe(song: Song, part: int, bars: Ints, vectors: Vectors, labels: BarLabels) -> PartAnalysis:
    """`vectors` are those of `bars`, which are the ones with notes."""
    members: dict[str, list[int]] = {}
    for bar, label in enumerate(labels):
        if label is not None:
            members.setdefault(label, []).append(bar)
    sounding = np.isin(np.arange(len(labels)), bars)
    motifs, presence = [], np.zeros((len(members), len(labels)), dtype=np.float32)
    for index, (label, listed) in enumerate(members.items()):
        own, typical, length = np.flatnonzero(np.isin(bars, listed)), listed[0], 1
        if len(own):  # a user may label silent bars
            halves = motif_halves(bars[own], vectors[own])
            length = int(halves.max()) + 1
            centres = np.stack([vectors[own[halves == half]].mean(0) for half in range(length)])
            distances = squared_distances(vectors, centres).min(1)
            presence[index, bars] = 0.5 ** np.square(distances / HALF_PRESENCE**2)
            starts = own[:-1][(np.diff(halves) == 1) & (np.diff(bars[own]) == 1)] if length > 1 else own
            # Rounded, so that the first of equal statements wins.
            typical = bars[starts[distances[starts[:, None] + np.arange(length)].sum(1).round(4).argmin()]]
        occurrences = [song.occurrence_of_bars(bar, bar + 1, part) for bar in listed]
        motifs.append(Motif(label, np.array(listed), int(typical), length, occurrences))
    return PartAnalysis(song.parts[part], motifs, sounding, vectors, presence)


@lru_cache(maxsize=4)
def unit_of(encoder: Encoder) -> np.float32:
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
    return np.float32(np.sqrt(spread(encoder.embed(bars, flat_velocity=True))) or 1)
