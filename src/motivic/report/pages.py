"""What every page shares: its colours, its packed music, and its joining into one offline file."""

from base64 import b64encode
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from motivic.arrays import Floats
from motivic.music.notes import DURATION, ONSET, PITCH, VELOCITY, Notes
from motivic.music.piece import TempoMap

if TYPE_CHECKING:
    from jinja2 import Environment

PAGE_FOLDER = Path(__file__).parent / "page"
# Okabe and Ito's colour-blind palette, its blue and yellow adjusted to show on both dark and white. Then
# three that stay farthest from those and from grey under simulated protanopia, deuteranopia and tritanopia.
COLOURS = (
    *("#1479c0", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#e3d74a"),
    *("#786030", "#84c060", "#9090fc"),
)
# A heat map with more rows cannot be read, and would grow with the square of the piece's length.
MOST_PLOTTED = 26


def render_page(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(values)


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    templates = Environment(
        loader=FileSystemLoader(PAGE_FOLDER), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    templates.globals["contents"] = lambda name: (PAGE_FOLDER / name).read_text(encoding="utf-8")
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return templates


def ranks_by_size(sizes: ArrayLike) -> list[int]:
    """0 for the largest. The commonest motifs get the most distinct colours, and the heat map's rows."""
    return np.argsort(np.argsort(np.negative(sizes), kind="stable")).tolist()


def colour(rank: int) -> str:
    return COLOURS[rank % len(COLOURS)]


def pack(values: ArrayLike, dtype: str) -> str:
    """An array's bytes as text, which page/music.js unpacks. A list of numbers is several times larger."""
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


def pack_timing(edges: Floats, tempo: TempoMap) -> dict[str, Any]:
    """The barlines, and the points between which seconds run evenly with quarter notes."""
    changes = tempo.starts[(tempo.starts > edges[0]) & (tempo.starts < edges[-1])]
    quarters = np.union1d(changes, edges[[0, -1]])
    return {
        # As precise as the onsets, or a note on a barline could fall just before it.
        "edges": pack(edges, "<f4"),
        "quarters": pack(quarters, "<f8"),
        "seconds": pack(tempo.seconds(quarters), "<f8"),
    }
