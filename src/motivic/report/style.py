"""What the page and the printed figures agree on: each motif's colour, and which motifs are plotted."""

import numpy as np

from motivic.motifs.results import PartAnalysis

# Okabe and Ito's colour-blind palette, its blue and yellow adjusted to show on both dark and white. Then
# three that stay farthest from those and from grey under simulated protanopia, deuteranopia and tritanopia.
COLOURS = (
    *("#1479c0", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#e3d74a"),
    *("#786030", "#84c060", "#9090fc"),
)
# A heat map with more rows cannot be read, and would grow with the square of the piece's length.
MOST_PLOTTED = 26


def motif_colours(part: PartAnalysis) -> list[str]:
    """The commonest motifs get the most distinct colours. Rare ones share, and their letters differ."""
    return [COLOURS[rank % len(COLOURS)] for rank in _ranks(part)]


def plotted_motifs(part: PartAnalysis) -> list[int]:
    """The indexes of the motifs that get a row of the heat map and a curve."""
    return [index for index, rank in enumerate(_ranks(part)) if rank < MOST_PLOTTED]


def _ranks(part: PartAnalysis) -> list[int]:
    return np.argsort(np.argsort([-len(motif.bars) for motif in part.motifs], kind="stable")).tolist()
