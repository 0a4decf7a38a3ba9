"""Sorts bar vectors into cells by k-means, so that a search can judge a bar by its cell's centre."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from motivic.encoder.runtime import Vectors

Halves = NDArray[np.float16]
Labels = NDArray[np.uint16]

MOST_CELLS, CELLS_PER_ROOT_OF_BARS, SAMPLES_PER_CELL, ITERATIONS = 8192, 3, 24, 8
BARS_PER_BLOCK = 65_536


@dataclass(frozen=True)
class Cells:
    centres: Vectors
    labels: Labels  # each bar's cell


def fit_centres(vectors: Halves, sounding: NDArray[np.bool_]) -> Vectors:
    import faiss

    rows = np.random.default_rng(0).permutation(np.flatnonzero(sounding))
    wanted = SAMPLES_PER_CELL * min(int(CELLS_PER_ROOT_OF_BARS * len(rows) ** 0.5), MOST_CELLS)
    # Copies of one bar would draw the centres away from all the others.
    distinct: dict[bytes, int] = {}
    for row in rows:
        distinct.setdefault(vectors[row].tobytes(), row)
        if len(distinct) == wanted:
            break
    sample = widen(vectors[list(distinct.values())])
    count = max(len(sample) // SAMPLES_PER_CELL, 1)
    kmeans = faiss.Kmeans(vectors.shape[1], count, niter=ITERATIONS, min_points_per_centroid=1)
    kmeans.train(sample)
    silence = widen(vectors[np.flatnonzero(~sounding)[:1]])
    return np.concatenate([kmeans.centroids, silence])


def nearest_centres(vectors: Halves, centres: Vectors) -> Labels:
    import faiss

    labels = np.empty(len(vectors), dtype=np.uint16)
    for first in range(0, len(vectors), BARS_PER_BLOCK):
        block = slice(first, first + BARS_PER_BLOCK)
        labels[block] = faiss.knn(widen(vectors[block]), centres, 1)[1][:, 0]
    return labels


def widen(vectors: Halves) -> Vectors:
    """As `astype(float32)`, which is several times slower."""
    import faiss

    codec = faiss.ScalarQuantizer(vectors.shape[1], faiss.ScalarQuantizer.QT_fp16)
    return codec.decode(np.ascontiguousarray(vectors).view(np.uint8))
