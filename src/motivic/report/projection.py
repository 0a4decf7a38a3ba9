"""Lays bars out in a plane by t-SNE (van der Maaten and Hinton 2008).

Importing scikit-learn's takes longer than a whole analysis, and its time grows with the piece.
Here a bounded number of bars is laid out exactly, and each other bar is put among its nearest.
"""

import numpy as np
from numpy.typing import NDArray

from motivic.arrays import squared_distances

Matrix = NDArray[np.float32]

MOST_LANDMARKS = 200
PERPLEXITY = 20
STEPS, EXAGGERATED_STEPS = 250, 60
# Identical bars would hide one another, so every point is nudged by this share of the picture.
JITTER = 0.01


def project(vectors: Matrix) -> Matrix:
    """A point in the unit square for each vector. The same vectors always give the same picture."""
    if len(vectors) < 2:
        return np.full((len(vectors), 2), 0.5, dtype=np.float32)
    random = np.random.default_rng(0)
    vectors = vectors - vectors.mean(axis=0)
    chosen = random.permutation(len(vectors))[:MOST_LANDMARKS]
    distances = squared_distances(vectors, vectors[chosen])
    landmarks = _descend(_affinities(distances[chosen]), random)
    points = _among_nearest(distances, landmarks)
    points[chosen] = landmarks
    points = _fit_square(points) + random.normal(0, JITTER, points.shape).astype(np.float32)
    return _fit_square(points)


def _affinities(distances: Matrix) -> Matrix:
    """How likely each pair is to be neighbours, with each bar's reach bisected to fit the perplexity."""
    count = len(distances)
    others = 1 - np.eye(count, dtype=np.float32)
    distances = distances / (distances.mean() + 1e-12)
    distances = (distances - np.partition(distances, 1, axis=1)[:, 1:2]) * others
    entropy = np.log(min(PERPLEXITY, count / 3))
    log_sharpness = np.zeros((count, 1), dtype=np.float32)
    for step in 4 / 2 ** np.arange(10, dtype=np.float32):
        energies = np.minimum(distances * np.exp(log_sharpness), 30)
        weights = np.exp(-energies) * others
        totals = weights.sum(1, keepdims=True)
        too_broad = np.log(totals) + (weights * energies).sum(1, keepdims=True) / totals > entropy
        log_sharpness += np.where(too_broad, step, -step)
    weights /= totals
    return (weights + weights.T) / (2 * count)


def _descend(affinities: Matrix, random: np.random.Generator) -> Matrix:
    count = len(affinities)
    points = random.normal(0, 1e-2, (count, 2)).astype(np.float32)
    velocity = np.zeros_like(points)
    for step in range(STEPS):
        exaggeration, momentum = (4, 0.5) if step < EXAGGERATED_STEPS else (1, 0.8)
        kernel = 1 / (1 + squared_distances(points, points))
        np.fill_diagonal(kernel, 0)
        pull = (exaggeration * affinities - kernel / kernel.sum()) * kernel
        gradient = pull.sum(1, keepdims=True) * points - pull @ points
        # The learning rate of Belkina et al. (2019): the largest that stays stable.
        velocity = momentum * velocity - count / exaggeration * gradient
        points += velocity
    return points


def _among_nearest(distances: Matrix, landmarks: Matrix) -> Matrix:
    """Each bar between its two nearest landmarks, and much closer to the nearer."""
    nearest = np.argpartition(distances, 1, axis=1)[:, :2]
    near = np.take_along_axis(distances, nearest, axis=1) + 1e-6
    weights = (near[:, :1] / near) ** 4
    return (landmarks[nearest] * weights[..., None]).sum(1) / weights.sum(1, keepdims=True)


def _fit_square(points: Matrix) -> Matrix:
    low, high = points.min(axis=0), points.max(axis=0)
    return (points - (low + high) / 2) / ((high - low).max() + 1e-12) + 0.5
