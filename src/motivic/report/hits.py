"""The page of search hits, where each can be seen and played."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motivic.bars.grid import intended_onsets
from motivic.music.notes import Notes
from motivic.music.piece import TempoMap
from motivic.report.pages import COLOURS, pack_notes, pack_timing, render_page


@dataclass(frozen=True)
class Passage:
    """A few bars of one part. `notes`, `edges` and `tempo` count quarter notes from the same origin."""

    heading: str
    detail: str
    notes: Notes  # those outside the bars are left out, so a whole part will do
    edges: NDArray[np.float64]  # each bar's start, then the last bar's end
    tempo: TempoMap = field(default_factory=TempoMap)
    marked: NDArray[np.bool_] | None = None  # the notes that stand out, if not all


def render_hits(title: str, query: Passage, hits: Sequence[Passage], total: int) -> str:
    """One offline HTML page: the query, and under it the first of `total` hits in the given order."""
    passages = [_passage_data(passage) for passage in (query, *hits)]
    data = {"queryColour": COLOURS[1], "hitColour": COLOURS[0], "passages": passages}
    return render_page("hits.html", title=title, query=query, hits=hits, total=total, data=data)


def _passage_data(passage: Passage) -> dict[str, Any]:
    edges, onsets = np.asarray(passage.edges, dtype=np.float64), intended_onsets(passage.notes)
    inside = (onsets >= edges[0]) & (onsets < edges[-1])
    marked = inside if passage.marked is None else passage.marked
    notes = {"notes": pack_notes(passage.notes[inside | marked]), "marked": pack_notes(passage.notes[marked])}
    return notes | {"timing": pack_timing(edges, passage.tempo)}
