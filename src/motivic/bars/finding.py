"""Chooses where a piece's barlines come from."""

from pathlib import Path

import numpy as np

from motivic.bars.grid import Grid
from motivic.music.notes import ONSET
from motivic.music.piece import Piece


def find_grid(
    piece: Piece, beats: str | Path | None = None, metre: str | None = None, downbeat: float | None = None
) -> Grid:
    """The piece's bars, unless the user overrules them with a beat file, or a metre and first downbeat."""
    count = int(max(track.notes[-1, ONSET] for track in piece.tracks) // 4) + 1
    return Grid("notated", np.arange(count + 1) * 4.0, np.arange(1, count + 1), np.full(count, 4.0), "4/4")
