"""The report of one piece: what its page is told about the music and its layers."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from motivic.destinations import Destinations
from motivic.layers.form import Form
from motivic.layers.motifs import PartAnalysis
from motivic.layers.patterns import Pattern, Statement
from motivic.melody import Relation
from motivic.music.notes import PITCH
from motivic.music.occurrence import Occurrence
from motivic.notation import engrave
from motivic.report.harmony import harmony_data
from motivic.report.pages import (
    COLOURS,
    MOST_PLOTTED,
    PATTERN_COLOURS,
    colour,
    music_data,
    ranks_by_size,
    render_page,
)
from motivic.report.projection import project
from motivic.report.titles import has_divisions
from motivic.song import BARLINE_SOURCES, Song
from motivic.threads import one_blas_thread

DOUBTFUL_BELOW = 0.5
LONG_PATTERN_BARS = 4  # where most patterns touch more, their cards get more of the page


@one_blas_thread()
def render_report(
    song: Song,
    parts: Sequence[PartAnalysis] = (),
    patterns: Sequence[Pattern] | None = None,
    form: Form | None = None,
    method: str = "",
    file: dict[str, Any] | None = None,
    served: dict[str, Any] | None = None,
) -> str:
    """One offline HTML page, with whichever layers are given.

    Args:
        song: The piece. It needs no bars.
        parts: The motifs of each of its parts.
        patterns: Its patterns, best first, or None if none were sought.
        form: Its form, whose passages the page takes from `file`.
        method: A line on how the analysis was made.
        file: The analysis file, of which Save downloads a corrected copy. Without it, there is no Save.
        served: What the page needs to reach the workbench that serves it. Without it, the page stands alone.
    """
    has_cards = bool(parts) or patterns is not None
    patterns, source = patterns or (), song.piece.source
    are_given = bool(file and file["method"] == "labels")
    engraving = engrave(song, _wanted_bars(song, parts, patterns), song.key) if song.has_bars else None
    data = {
        "glyphs": engraving.pop("glyphs") if engraving else {},
        "music": music_data(song.ruled(), engraving),
        "patterns": [pattern_data(song, pattern) for pattern in patterns],
        "transpositions": _transposition_words(song),
        "exactRelation": Relation().to_dict(),
        "parts": [
            {"name": part.name, "doubles": song.doubled_parts[index], "motifs": [], "sounding": []}
            | (_motifs_data(parts[index], are_given) if parts else {})
            for index, part in enumerate(song.parts)
        ],
        "harmony": harmony_data(song) if file and file.get("keys") else None,
        "hasDivisions": bool(form and has_divisions(form)),
        "hasMotifs": bool(parts),
        "colours": COLOURS,
        "patternColourCount": len(PATTERN_COLOURS),
        "file": file and _file_data(file),
        "fileName": Destinations([source]).in_folder(None, ".labels.json")(source).name,
        "served": served,
    }
    cautions = file["cautions"] if file else song.cautions
    if served:  # where no command is needed
        cautions = [re.sub(r"give --metre or .*", "press Correct.", caution) for caution in cautions]
    lengths = [len(pattern.figure.bar_numbers) for pattern in patterns]
    return render_page(
        "report.html",
        data,
        title=song.piece.title,
        facts=facts_of(song, file),
        served=served,
        cautions=cautions,
        method=method,
        has_cards=has_cards,
        is_correctable=bool(file),
        can_follow=bool(file and file.get("patterns") is not None),
        has_long_patterns=bool(lengths) and np.median(lengths) > LONG_PATTERN_BARS,
    )


def facts_of(song: Song, file: dict[str, Any] | None) -> list[str]:
    """The line beside the title, given the analysis `file` if there is one."""
    facts = [song.key_words, "no bars were found, so the barlines are only a ruler"]
    if song.has_bars:
        facts = [*song.facts, f"barlines {BARLINE_SOURCES[song.grid.source]}"]
    if file and file.get("keys"):  # the user may have corrected it
        facts[0] = "perhaps " * (not file["key_sure"]) + file["key"]
    return facts


def _wanted_bars(song: Song, parts: Sequence[PartAnalysis], patterns: Sequence[Pattern]) -> list[int]:
    """What to engrave first of a piece that is too long to engrave whole: the cards, then the stacks."""

    def bars(statement: Occurrence) -> range:
        own = song.note_bars[statement.notes]
        return range(own.min(), own.max() + 1)

    motifs = sorted((motif for part in parts for motif in part.motifs), key=lambda motif: -len(motif.bars))
    runs = [
        *(bars(pattern.figure) for pattern in patterns),
        *(range(motif.typical_bar, motif.typical_bar + motif.length_bars) for motif in motifs),
        *(bars(statement) for pattern in patterns for statement in pattern.statements),
    ]
    return list(dict.fromkeys(bar for run in runs for bar in run))


def _transposition_words(song: Song) -> dict[int, str]:
    """With these the page describes statements anew when their figure is struck out."""
    compass = round(np.ptp(song.notes[:, PITCH]))
    return {shift: str(Relation(shift)) for shift in range(-compass, compass + 1) if shift}


def pattern_data(song: Song, pattern: Pattern) -> dict[str, Any]:
    """A pattern as page/layers.js takes it."""
    shapes: dict[bytes, int] = {}

    def statement_data(statement: Statement) -> dict[str, Any]:
        points = np.column_stack([song.ticks[statement.line, 0], song.notes[statement.line, PITCH]])
        variation = replace(statement.relation, transposition=0)
        counts = np.bincount(song.note_parts[statement.notes])
        # A part that only lends a stray note does not state the pattern.
        parts = np.flatnonzero(2 * counts >= counts.max())
        return {
            "rows": statement.notes.tolist(),
            "line": statement.line.tolist(),
            "parts": sorted({song.doubled_parts[part] for part in parts}),
            "transposition": statement.relation.transposition,
            "variation": "" if variation == Relation() else str(variation),
            # Equal for those that differ only in transposition.
            "shape": shapes.setdefault((points - points[0]).tobytes(), len(shapes)),
            "isReplay": song.is_replay(statement),
        }

    statements = list(map(statement_data, pattern.statements))
    return {
        "label": pattern.label,
        "typical": pattern.statements.index(pattern.figure),
        "statements": statements,
    }


def _motifs_data(part: PartAnalysis, are_given: bool) -> dict[str, Any]:
    """`points` and each `presence`, in percent, are those of the `sounding` bars alone."""
    ranks = ranks_by_size([len(motif.bars) for motif in part.motifs])
    motifs = [
        {
            "label": motif.label,
            "colour": colour(rank),
            "bars": motif.bars.tolist(),
            "doubtful": [] if are_given else motif.bars[presence[motif.bars] < DOUBTFUL_BELOW].tolist(),
            "typical": motif.typical_bar,
            "length": motif.length_bars,
            "presence": np.rint(100 * presence[part.sounding]).astype(int).tolist()
            if rank < MOST_PLOTTED
            else None,
        }
        for motif, presence, rank in zip(part.motifs, part.presence, ranks, strict=True)
    ]
    points = project(part.vectors).astype(float).round(3).tolist()
    return {"motifs": motifs, "sounding": np.flatnonzero(part.sounding).tolist(), "points": points}


def _file_data(file: dict[str, Any]) -> dict[str, Any]:
    """The analysis file without the motifs, which the page writes anew, and without its checksum."""
    parts = [{name: part[name] for name in ("name", "note_count")} for part in file["parts"]]
    return {name: value for name, value in file.items() if name != "checksum"} | {"parts": parts}
