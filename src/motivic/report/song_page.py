"""The report of one piece: what its page is told about the bars, the motifs and the patterns."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from motivic.bars import cut_bars
from motivic.bars.grid import EARLY
from motivic.layers.motifs import PartAnalysis
from motivic.music.notes import merge_notes
from motivic.music.piece import Part
from motivic.report.pages import (
    MOST_PLOTTED,
    colour,
    pack,
    pack_fractions,
    pack_notes,
    pack_timing,
    ranks_by_size,
    render_page,
)
from motivic.report.projection import project
from motivic.song import BARLINE_SOURCES, Song
from motivic.threads import one_blas_thread

if TYPE_CHECKING:
    from motivic.layers.patterns import Pattern

DOUBTFUL_BELOW = 0.5


@one_blas_thread()
def render_report(
    song: Song, parts: Sequence[PartAnalysis] = (), patterns: Sequence["Pattern"] = (), method: str = ""
) -> str:
    """One offline HTML page. `method` says how the motifs of `parts` were found."""
    ruled = song.ruled()
    data = {
        "timing": pack_timing(ruled.grid.edges, song.piece.tempo),
        "barNumbers": ruled.grid.numbers.tolist(),
        "firstHeardBars": pack(ruled.first_heard_bars, "<i4"),
        "parts": [_part_data(ruled, part, parts[i] if parts else None) for i, part in enumerate(song.parts)],
        "patterns": [_pattern_data(song, pattern, rank) for rank, pattern in enumerate(patterns)],
        "mostPlotted": MOST_PLOTTED,
        "early": EARLY,
    }
    if not parts and len(song.parts) > 1:  # a pattern may cross from part to part
        data["allParts"] = _part_data(ruled, Part("All parts", merge_notes([song.notes])), None)
    facts = [str(song.key), "no bars were found, so the barlines are only a ruler"]
    if song.has_bars:
        facts = [*song.facts, f"barlines {BARLINE_SOURCES[song.grid.source]}"]
    title, cautions = song.piece.title, song.cautions
    return render_page("report.html", title=title, facts=facts, cautions=cautions, method=method, data=data)


def _part_data(song: Song, part: Part, analysis: PartAnalysis | None) -> dict[str, Any]:
    return {
        "name": part.name,
        "notes": pack_notes(part.notes),
        "barOffsets": pack(cut_bars(part.notes, song.grid).offsets, "<i4"),
        "analysis": analysis and _motifs_data(analysis),
    }


def _motifs_data(part: PartAnalysis) -> dict[str, Any]:
    own_presence = np.ones(len(part.sounding))
    for motif, presence in zip(part.motifs, part.presence, strict=True):
        own_presence[motif.bars] = presence[motif.bars]
    points = np.zeros((len(part.sounding), 2))
    points[part.sounding] = project(part.vectors)
    ranks = ranks_by_size([len(motif.bars) for motif in part.motifs])
    return {
        "motifs": [
            {
                "label": motif.label,
                "colour": colour(rank),
                "typicalBar": motif.typical_bar,
                "lengthBars": motif.length_bars,
                "presence": pack_fractions(presence) if rank < MOST_PLOTTED else None,
            }
            for motif, presence, rank in zip(part.motifs, part.presence, ranks, strict=True)
        ],
        "motifOfBar": pack(part.motif_of_bar, "<i4"),
        "doubtful": pack(own_presence < DOUBTFUL_BELOW, "u1"),
        "points": pack(points, "<f4"),
    }


def _pattern_data(song: Song, pattern: "Pattern", rank: int) -> dict[str, Any]:
    notes = np.concatenate([statement.notes for statement in pattern.statements])
    return {
        "label": pattern.label,
        "colour": colour(rank),
        "sizes": [len(statement.notes) for statement in pattern.statements],
        "replays": [song.is_replay(statement) for statement in pattern.statements],
        "notes": pack_notes(song.notes[notes]),
        "parts": pack(song.note_parts[notes], "<i4"),
    }
