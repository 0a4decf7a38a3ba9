"""Puts near vectors in groups. Every row gets a group number, and may be alone in its group."""

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import fcluster, linkage

from motivic.encoder.distances import squared_distances
from motivic.encoder.runtime import Vectors

Groups = NDArray[np.int64]

# Linkage takes the square of its input's size in time and memory, so a long piece goes in rounds.
BARS_PER_ROUND = 1000
DBSCAN_LEAST_BARS = 6


def average_linkage(vectors: Vectors, threshold: float) -> Groups:
    """Merge groups for as long as their rows lie within `threshold` of each other on average."""
    groups = np.zeros(len(vectors), dtype=np.int64)
    waiting = np.arange(len(vectors))
    while len(waiting):
        sample = np.linspace(0, len(waiting) - 1, min(len(waiting), BARS_PER_ROUND)).astype(np.int64)
        linked, waiting = waiting[sample], np.delete(waiting, sample)
        found, first = _link(vectors[linked], threshold), groups.max() + 1
        groups[linked] = first + found
        if len(waiting):
            distances = _distances_to_groups(vectors[waiting], vectors[linked], found)
            joins = distances.min(1) <= threshold**2
            groups[waiting[joins]] = first + distances.argmin(1)[joins]
            waiting = waiting[~joins]
    return groups


def dbscan(vectors: Vectors, radius: float) -> Groups:
    """The grouping of Wu (2023), chapter 6."""
    from sklearn.cluster import DBSCAN

    # Equal rows go in once, or a long ostinato would fill the memory with lists of neighbours.
    kinds, kind, counts = np.unique(vectors, axis=0, return_inverse=True, return_counts=True)
    groups = DBSCAN(radius, min_samples=DBSCAN_LEAST_BARS).fit_predict(kinds, sample_weight=counts)[kind]
    return np.where(groups >= 0, groups, len(groups) + np.arange(len(groups)))


def part_loose_pairs(groups: Groups, vectors: Vectors, threshold: float) -> Groups:
    """Break up each group of just two rows that lie further apart than `threshold`."""
    paired = np.flatnonzero(np.bincount(groups)[groups] == 2)
    first, second = paired[np.argsort(groups[paired], kind="stable")].reshape(-1, 2).T
    loose = second[np.linalg.norm(vectors[first] - vectors[second], axis=1) > threshold]
    groups = groups.copy()
    groups[loose] = groups.max() + 1 + np.arange(len(loose))
    return groups


def _link(vectors: Vectors, threshold: float) -> Groups:
    if len(vectors) == 1:
        return np.zeros(1, dtype=np.int64)
    distances = np.sqrt(squared_distances(vectors, vectors)[np.triu_indices(len(vectors), 1)])
    return fcluster(linkage(distances, "average"), threshold, "distance").astype(np.int64) - 1


def _distances_to_groups(vectors: Vectors, members: Vectors, groups: Groups) -> Vectors:
    """The mean squared distance from each vector to each group's members."""
    shares = (np.arange(groups.max() + 1)[:, None] == groups).astype(np.float32)
    shares /= shares.sum(1, keepdims=True)
    centres = shares @ members
    return squared_distances(vectors, centres) + shares @ np.square(members - centres[groups]).sum(1)
