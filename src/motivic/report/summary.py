"""Analyses and patterns as a few lines of text."""

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from motivic.layers.motifs import Motif, PartAnalysis
from motivic.music.occurrence import Occurrence, bar_ranges
from motivic.song import Song
from motivic.text import aligned, counted, printable

if TYPE_CHECKING:
    from motivic.layers.patterns import Pattern

WIDTH = 100
MOST_MOTIFS, NOTES_SHOWN, PLACES_SHOWN = 12, 8, 8


def summarize_analysis(song: Song, parts: Sequence[PartAnalysis]) -> str:
    lines = [printable(f"{song.piece.source}: {', '.join(song.facts)}, barlines {song.grid.source}")]
    lines += song.cautions
    for part in parts:
        shown = sorted(part.motifs, key=lambda motif: -len(motif.bars))[:MOST_MOTIFS]
        labels = {motif.label for motif in shown}
        lines += ["", f"{part.part.name}: {counted(len(part.motifs), 'motif')}", _row("Form", part.form)]
        lines += [
            _row(motif.label, _motif_places(song, motif)) for motif in part.motifs if motif.label in labels
        ]
        if len(part.motifs) > MOST_MOTIFS:
            lines.append(f"  and {len(part.motifs) - MOST_MOTIFS} rarer")
    return "\n".join(lines)


def summarize_patterns(song: Song, patterns: Sequence["Pattern"], level: str) -> str:
    source = printable(song.piece.source)
    if not patterns:
        return f"{source}: no repeated patterns"
    rows = [("", "notes", "times", "begins", "at bars" if song.has_bars else "at quarters")]
    for pattern in patterns:
        written = [statement for statement in pattern.statements if not song.is_replay(statement)]
        starts = dict.fromkeys(each.bar if song.has_bars else round(each.start, 2) for each in written)
        cells = (
            _some(_opening(song, written[0]), NOTES_SHOWN),
            _some([f"{at:g}" for at in starts], PLACES_SHOWN),
        )
        rows.append((pattern.label, str(len(written[0].notes)), str(len(written)), *cells))
    return "\n".join(
        [f"{source}: {counted(len(patterns), 'pattern')} at the {level} level", *aligned(rows, "  ")]
    )


def _motif_places(song: Song, motif: Motif) -> str:
    written = np.unique(song.first_heard_bars[motif.bars])
    figure = f" of a {motif.length_bars}-bar figure" if motif.length_bars > 1 else ""
    return f"{counted(len(written), 'bar')}{figure}: {bar_ranges(song.grid.numbers[written].tolist())}"


def _opening(song: Song, statement: Occurrence) -> list[str]:
    """The names of its notes, and of each chord the highest."""
    is_top = np.append(np.diff(song.ticks[statement.notes, 0]) > 0, True)
    return song.note_names(statement.notes[is_top])


def _some(words: list[str], most: int) -> str:
    return " ".join(words[:most]) + " ..." * (len(words) > most)


def _row(heading: str, text: str) -> str:
    return textwrap.fill(
        text, WIDTH, initial_indent=f"  {heading:<4} ", subsequent_indent=" " * 7, break_on_hyphens=False
    )
