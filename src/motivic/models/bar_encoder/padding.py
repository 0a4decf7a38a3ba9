"""Lays bars of unequal note counts out as one array."""

import numpy as np
from numpy.typing import NDArray


def pad_bars(
    notes: NDArray[np.floating], starts: NDArray[np.integer], counts: NDArray[np.integer], width: int = 1
) -> NDArray[np.float32]:
    """(bars, `width` or more, 4), where bar i is `notes[starts[i]:][:counts[i]]` and then rows of zeros."""
    places = np.arange(counts.max(initial=width))
    used = places < counts[:, None]
    padded = np.zeros((*used.shape, 4), dtype=np.float32)
    padded[used] = notes[(starts[:, None] + places)[used]]
    return padded
