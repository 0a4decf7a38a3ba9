"""What every page shares: its colours, its music as data, and its joining into one offline file."""

import gzip
import json
import re
from base64 import b64encode
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from motivic.arrays import Floats, Ints
from motivic.bars.grid import intended_onsets
from motivic.layers.form import stray_upbeats
from motivic.music.notes import DURATION, ONSET, PITCH, VELOCITY, Notes, merge_notes
from motivic.music.piece import TempoMap
from motivic.song import Song

if TYPE_CHECKING:
    from jinja2 import Environment

PAGE_FOLDER = Path(__file__).parent / "page"
# Okabe and Ito's colour-blind palette, its blue and yellow adjusted to show on both dark and white. Then
# three that stay farthest from those and from grey under simulated protanopia, deuteranopia and tritanopia.
COLOURS = (
    *("#1479c0", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#e3d74a"),
    *("#786030", "#84c060", "#9090fc"),
)
# Dark enough for a note on paper. page/base.css has their lighter twins for a dark screen.
PATTERN_COLOURS = (
    *("#0a6fdb", "#dd4b00", "#008a63", "#c4309a", "#a87800", "#7448e0"),
    *("#0089a8", "#c21f3a", "#5f8500", "#8d5a2b", "#3d3f9e", "#d4567a"),
)
# A heat map with more rows cannot be read, and would grow with the square of the piece's length.
MOST_PLOTTED = 26
_IMPORT = re.compile(r'^import \{[\w\s,]+\} from "\./(\w+\.js)";\n', re.MULTILINE)
_UNNEEDED = re.compile(r"^export |^ +|/\*\*.*?\*/", re.MULTILINE | re.DOTALL)  # by the browser


def render_page(template: str, data: dict[str, Any], **values: Any) -> str:
    """A template filled with `values`. Its scripts get `data`, which travels as compressed JSON."""
    text = json.dumps(data, separators=(",", ":"), allow_nan=False)
    packed = b64encode(gzip.compress(text.encode(), compresslevel=4, mtime=0)).decode()
    values = {"served": None} | values
    return _templates().get_template(template).render(values, data=packed, pattern_colours=PATTERN_COLOURS)


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    templates = Environment(
        loader=FileSystemLoader(PAGE_FOLDER), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    templates.globals.update(contents=_contents, joined_modules=lambda name: _joined_modules(name, set()))
    return templates


def _contents(name: str) -> str:
    return (PAGE_FOLDER / name).read_text(encoding="utf-8")


def _joined_modules(name: str, done: set[str]) -> str:
    """A module after all that it imports, as one: a page that is a single file has none to import from."""
    done.add(name)
    text = _contents(name)
    before = "".join(_joined_modules(other, done) for other in _IMPORT.findall(text) if other not in done)
    return before + _UNNEEDED.sub("", _IMPORT.sub("", text))


def ranks_by_size(sizes: ArrayLike) -> list[int]:
    """0 for the largest. The commonest motifs get the most distinct colours, and the heat map's rows."""
    return np.argsort(np.argsort(np.negative(sizes), kind="stable")).tolist()


def colour(rank: int) -> str:
    return COLOURS[rank % len(COLOURS)]


def bars_of(notes: Notes, edges: Floats) -> Ints:
    """The index of the bar in which each note starts."""
    return np.searchsorted(edges[1:-1], intended_onsets(notes), side="right")


def music_data(song: Song, engraving: dict[str, Any] | None) -> dict[str, Any]:
    """For the class Music of page/music.js. The tracks that were left out come last, and only accompany."""
    chosen = {track.number for part in song.parts for track in part.tracks}
    left_out = (track for track in song.piece.tracks if track.number not in chosen and not track.is_drum)
    others, grid = merge_notes(track.notes for track in left_out), song.grid
    notes = notes_data(
        np.concatenate([song.notes, others]),
        np.append(song.note_parts, np.full(len(others), -1)),
        np.append(song.note_bars, bars_of(others, grid.edges)),
        np.append(song.first_heard, len(song.notes) + np.arange(len(others))),
    )
    timing = timing_data(grid.edges, grid.numbers, song.first_heard_bars, song.piece.tempo)
    timing["strayUpbeats"] = np.flatnonzero(stray_upbeats(song)).tolist()
    return {"notes": notes, "innerNumbers": grid.inner_numbers, "engraving": engraving} | timing


def notes_data(notes: Notes, parts: Ints, bars: Ints, first_heard: Ints) -> dict[str, list[Any]]:
    """The notes as columns. `first_heard` is as in a `Song`."""
    return {
        "onsets": notes[:, ONSET].round(4).tolist(),
        "durations": notes[:, DURATION].round(4).tolist(),
        "pitches": np.rint(notes[:, PITCH]).clip(0, 127).astype(int).tolist(),
        "velocities": notes[:, VELOCITY].clip(1, 127).astype(int).tolist(),
        "parts": parts.tolist(),
        "bars": bars.tolist(),
        "rowsSinceFirstHeard": (np.arange(len(notes)) - first_heard).tolist(),
    }


def timing_data(edges: Floats, numbers: ArrayLike, first_heard_bars: Ints, tempo: TempoMap) -> dict[str, Any]:
    """The bars, and the points between which seconds run evenly with quarter notes."""
    changes = tempo.starts[(tempo.starts > edges[0]) & (tempo.starts < edges[-1])]
    quarters = np.union1d(changes, edges[[0, -1]])
    return {
        "edges": edges.tolist(),
        "numbers": np.asarray(numbers).tolist(),
        "firstHeardBars": first_heard_bars.tolist(),
        "tempo": {"quarters": quarters.tolist(), "seconds": tempo.seconds(quarters).tolist()},
    }
