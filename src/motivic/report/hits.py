"""The page of search hits, where each can be seen and played."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from motivic.arrays import Flags, Floats
from motivic.bars.grid import intended_onsets
from motivic.music.notes import ONSET, PITCH, Notes
from motivic.music.piece import TempoMap
from motivic.music.writing import Writing
from motivic.notation import engrave, passage_song
from motivic.report.pages import bars_of, notes_data, render_page, timing_data
from motivic.text import counted

MOST_ENGRAVED = 100  # further hits are drawn as piano rolls, which take no time to make


@dataclass(frozen=True)
class Passage:
    """A few bars of one part. `notes`, `edges` and `tempo` count quarter notes from the same origin."""

    heading: str
    detail: str
    notes: Notes  # those outside the bars are left out, so a whole part will do
    edges: Floats  # each bar's start, then the last bar's end
    tempo: TempoMap = field(default_factory=TempoMap)
    marked: Flags | None = None  # the notes that stand out, if not all
    numbers: Sequence[int] = ()  # of the bars, if they have any
    shared: Flags | None = None  # the notes that the query has too, unless the page is to find them
    writing: Writing | None = None  # of each note


def render_hits(title: str, query: Passage, hits: Sequence[Passage], total: int, verdict: str = "") -> str:
    """One offline HTML page: the query, and under it the first of `total` hits in the given order."""
    passages = [_passage_data(passage, rank <= MOST_ENGRAVED) for rank, passage in enumerate((query, *hits))]
    glyphs: dict[str, str] = {}
    for engraving in filter(None, (passage["music"]["engraving"] for passage in passages)):
        glyphs |= engraving.pop("glyphs")
    facts = [counted(total, "hit") if total else "No hits"]
    if len(hits) > 1:
        facts.append("the best first" if len(hits) == total else f"the best {len(hits):,} are shown")
    facts += [verdict] * bool(verdict) + ["the notes that match are coloured"] * bool(hits)
    data = {"passages": passages, "glyphs": glyphs}
    return render_page("hits.html", data, title=title, facts=facts, cautions=(), query=query, hits=hits)


def _passage_data(passage: Passage, is_engraved: bool) -> dict[str, Any]:
    edges, onsets = np.asarray(passage.edges, dtype=np.float64), intended_onsets(passage.notes)
    shown = (onsets >= edges[0]) & (onsets < edges[-1])
    rows = np.flatnonzero(shown if passage.marked is None else shown | passage.marked)
    rows = rows[np.lexsort((passage.notes[rows, PITCH], passage.notes[rows, ONSET]))]
    notes, bars = passage.notes[rows], np.arange(len(edges) - 1)
    writing = None if passage.writing is None else passage.writing[rows]
    music = timing_data(edges, passage.numbers, bars, passage.tempo) | {
        "notes": notes_data(notes, np.zeros(len(rows), int), bars_of(notes, edges), np.arange(len(rows))),
        "engraving": engrave(passage_song(notes, edges, writing)) if is_engraved and len(rows) else None,
    }
    chosen = {"marked": passage.marked, "shared": passage.shared}
    return {"music": music} | {
        name: None if flags is None else np.flatnonzero(flags[rows]).tolist()
        for name, flags in chosen.items()
    }
