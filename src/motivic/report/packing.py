"""Packs music for a page. page/music.js unpacks it."""

from base64 import b64encode
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from motivic.music.notes import DURATION, ONSET, PITCH, VELOCITY, Notes
from motivic.music.piece import TempoMap


def pack(values: ArrayLike, dtype: str) -> str:
    """An array's bytes as text, which is several times smaller and quicker than a list of numbers."""
    return b64encode(np.asarray(values).astype(dtype).tobytes()).decode()


def pack_fractions(values: ArrayLike) -> str:
    """Values from 0 to 1, in a byte each."""
    return pack(np.rint(np.clip(values, 0, 1) * 255), "u1")


def pack_notes(notes: Notes) -> dict[str, str]:
    return {
        "onsets": pack(notes[:, ONSET], "<f4"),
        "durations": pack(notes[:, DURATION], "<f4"),
        "pitches": pack(np.clip(notes[:, PITCH], 0, 127), "u1"),
        "velocities": pack(np.clip(notes[:, VELOCITY], 1, 127), "u1"),
    }


def pack_timing(edges: NDArray[np.float64], tempo: TempoMap) -> dict[str, Any]:
    """The barlines, and the points between which seconds run evenly with quarter notes."""
    changes = tempo.starts[(tempo.starts > edges[0]) & (tempo.starts < edges[-1])]
    quarters = np.union1d(changes, edges[[0, -1]])
    return {
        # As precise as the onsets, or a note on a barline could fall just before it.
        "edges": pack(edges, "<f4"),
        "quarters": pack(quarters, "<f8"),
        "seconds": pack(tempo.seconds(quarters), "<f8"),
    }
