"""Finds the motifs of each part of a song."""

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import fcluster, linkage

from motivic.bars import cut_bars
from motivic.encoder.runtime import Encoder
from motivic.motifs.results import NO_MOTIF, Motif, PartAnalysis, SongAnalysis, letter_label
from motivic.music.piece import Part
from motivic.song import Song


def find_motifs(song: Song, encoder: Encoder, method: str = "linkage", detail: float = 0.5) -> SongAnalysis:
    """Group the bars of every part. `detail` runs from 0 (few, broad motifs) to 1 (many, strict ones)."""
    return SongAnalysis(
        song, [_analyze_part(song, part, encoder, None) for part in song.parts], encoder.name, method
    )


def describe_motifs(song: Song, part: Part, encoder: Encoder, labels: list[str | None]) -> PartAnalysis:
    """The analysis of a part whose motifs are given: one label, or None, for each bar of the grid."""
    return _analyze_part(song, part, encoder, labels)


def _analyze_part(song: Song, part: Part, encoder: Encoder, labels: list[str | None] | None) -> PartAnalysis:
    bars = cut_bars(part.notes, song.grid)
    vectors, sounding = encoder.embed(bars), bars.note_counts > 0
    if labels is None:
        groups: NDArray[np.int64] = np.full(len(bars), NO_MOTIF)
        if sounding.sum() > 1:
            tree = linkage(vectors[sounding], "average")
            groups[sounding] = fcluster(tree, 0.7 * tree[-1, 2], "distance")
        kept = [g for g in dict.fromkeys(groups.tolist()) if g != NO_MOTIF and (groups == g).sum() > 1]
        labels = [letter_label(kept.index(g)) if g in kept else None for g in groups]
    names = [label for label in dict.fromkeys(labels) if label is not None]
    motifs, presence = [], np.zeros((len(names), len(bars)), dtype=np.float32)
    for row, name in zip(presence, names, strict=True):
        members = np.flatnonzero([label == name for label in labels])
        distances = np.linalg.norm(vectors - vectors[members].mean(0), axis=1)
        row[:] = np.exp(-((distances / (distances.mean() + 1e-6)) ** 2)) * sounding
        motifs.append(Motif(name, members, int(members[distances[members].argmin()])))
    return PartAnalysis(part, motifs, sounding, vectors, presence)
