"""The report of one piece: what its page is told about the bars, the motifs and the patterns."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from motivic.bars import cut_bars
from motivic.bars.grid import EARLY
from motivic.motifs.results import PartAnalysis, SongAnalysis
from motivic.music.notes import ONSET, PITCH, Notes, merge_notes
from motivic.music.piece import Part
from motivic.output import counted
from motivic.report.packing import pack, pack_fractions, pack_notes, pack_timing
from motivic.report.pages import render_page
from motivic.report.projection import project
from motivic.report.style import COLOURS, MOST_PLOTTED, motif_colours, plotted_motifs
from motivic.song import Song
from motivic.threads import one_blas_thread

Pattern = tuple[str, Sequence[ArrayLike]]

DOUBTFUL_BELOW = 0.5
BARLINES = {
    "notated": "barlines from the file",
    "inferred": "barlines inferred from the notes",
    "tracked": "barlines tracked in the performance",
    "given": "barlines given by you",
}
METHODS = {
    "linkage": "Bars grouped by average linkage",
    "dbscan": "Bars grouped by DBSCAN",
    "labels": "Motifs as in your labels",
}


@one_blas_thread()
def render_report(song: Song, analysis: SongAnalysis | None = None, patterns: Iterable[Pattern] = ()) -> str:
    """One offline HTML page. A pattern is a label and its occurrences, each an array of (onset, pitch)."""
    data = {
        "timing": pack_timing(song.grid.edges, song.piece.tempo),
        "barNumbers": song.grid.numbers.tolist(),
        "parts": [
            _part_data(song, part, analysis.parts[index] if analysis else None)
            for index, part in enumerate(song.parts)
        ],
        "patterns": _patterns_data(song, list(patterns)),
        "mostPlotted": MOST_PLOTTED,
        "early": EARLY,
    }
    if not analysis and len(song.parts) > 1:
        # A pattern may cross from part to part.
        data["allParts"] = _part_data(song, Part("All parts", merge_notes(p.notes for p in song.parts)), None)
    method = analysis and f"{METHODS.get(analysis.method, analysis.method)} · encoder: {analysis.model}"
    return render_page("report.html", title=song.piece.title, facts=_facts(song), method=method, data=data)


def _facts(song: Song) -> list[str]:
    grid = song.grid
    bars = max(1, len(grid) - bool(grid.pickup))
    minutes, seconds = divmod(round(float(np.ptp(song.piece.tempo.seconds(grid.edges)))), 60)
    return [
        f"{grid.metre} time",
        counted(bars, "bar"),
        f"a pickup of {counted(round(grid.pickup, 2), 'quarter note')}" if grid.pickup else "no pickup",
        f"{minutes}:{seconds:02}",
        BARLINES[grid.source],
    ]


def _part_data(song: Song, part: Part, analysis: PartAnalysis | None) -> dict[str, Any]:
    return {
        "name": part.name,
        "notes": pack_notes(part.notes),
        "barOffsets": pack(cut_bars(part.notes, song.grid).offsets, "<i4"),
        "analysis": analysis and _analysis_data(analysis),
    }


def _analysis_data(part: PartAnalysis) -> dict[str, Any]:
    own_presence = np.ones(len(part.sounding))
    for motif, presence in zip(part.motifs, part.presence, strict=True):
        own_presence[motif.bars] = presence[motif.bars]
    points = np.zeros((len(part.sounding), 2))
    points[part.sounding] = project(part.vectors[part.sounding])
    plotted = plotted_motifs(part)
    return {
        "motifs": [
            {
                "label": motif.label,
                "colour": colour,
                "typicalBar": int(motif.typical_bar),
                "lengthBars": int(motif.length_bars),
                "presence": pack_fractions(part.presence[index]) if index in plotted else None,
            }
            for index, (motif, colour) in enumerate(zip(part.motifs, motif_colours(part), strict=True))
        ],
        "motifOfBar": pack(part.motif_of_bar, "<i4"),
        "doubtful": pack(own_presence < DOUBTFUL_BELOW, "u1"),
        "points": pack(points, "<f4"),
    }


def _patterns_data(song: Song, patterns: list[Pattern]) -> list[dict[str, Any]]:
    if not patterns:
        return []
    finder = _NoteFinder(song)
    data = []
    for index, (label, occurrences) in enumerate(patterns):
        points = [np.asarray(occurrence, dtype=np.float64).reshape(-1, 2) for occurrence in occurrences]
        notes, parts = finder.find(np.concatenate(points))
        data.append(
            {
                "label": label,
                "colour": COLOURS[index % len(COLOURS)],
                "sizes": [len(occurrence) for occurrence in points],
                "notes": pack_notes(notes),
                "parts": pack(parts, "<i4"),
            }
        )
    return data


class _NoteFinder:
    """A pattern holds only onsets, perhaps rounded, and pitches. To be drawn and played it needs notes."""

    def __init__(self, song: Song) -> None:
        notes = np.concatenate([part.notes for part in song.parts])
        parts = np.repeat(np.arange(len(song.parts)), [len(part.notes) for part in song.parts])
        # Sorted by pitch and then onset, the nearest key is the nearest note of the same pitch.
        self.pitch_step = 2 * np.ptp(notes[:, ONSET]) + 100
        keys = notes[:, PITCH] * self.pitch_step + notes[:, ONSET]
        order = np.argsort(keys, kind="stable")
        self.notes, self.parts = notes[order], parts[order]
        self.boundaries = (keys[order][1:] + keys[order][:-1]) / 2

    def find(self, points: NDArray[np.float64]) -> tuple[Notes, NDArray[np.int64]]:
        """The note at each (onset, pitch), and the index of its part."""
        nearest = np.searchsorted(self.boundaries, points[:, 1] * self.pitch_step + points[:, 0])
        return self.notes[nearest], self.parts[nearest]
