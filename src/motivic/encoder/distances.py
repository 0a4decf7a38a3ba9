"""Distances between vectors."""

import numpy as np
from numpy.typing import NDArray


def squared_distances(rows: NDArray[np.float32], columns: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.maximum(np.square(rows).sum(1)[:, None] + np.square(columns).sum(1) - 2 * rows @ columns.T, 0)
