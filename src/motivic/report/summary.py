"""An analysis as a few lines of text."""

import textwrap

import numpy as np
from numpy.typing import NDArray

from motivic.motifs.results import Motif, PartAnalysis, SongAnalysis
from motivic.output import counted

WIDTH = 100
MOST_MOTIFS = 12


def summarize(analysis: SongAnalysis) -> str:
    song = analysis.song
    source = song.piece.source.encode(errors="replace").decode()  # a file's name need not be valid text
    lines = [f"{source}: {counted(len(song.grid), 'bar')} of {song.grid.metre}, barlines {song.grid.source}"]
    for part in analysis.parts:
        lines += ["", *_part_lines(part, song.grid.numbers)]
    return "\n".join(lines)


def _part_lines(part: PartAnalysis, numbers: NDArray[np.int64]) -> list[str]:
    commonest = sorted(part.motifs, key=lambda motif: -len(motif.bars))[:MOST_MOTIFS]
    shown = {motif.label for motif in commonest}
    lines = [f"{part.part.name}: {counted(len(part.motifs), 'motif')}", _row("Form", part.form)]
    lines += [_row(motif.label, _places(motif, numbers)) for motif in part.motifs if motif.label in shown]
    if len(part.motifs) > MOST_MOTIFS:
        lines.append(f"  and {len(part.motifs) - MOST_MOTIFS} rarer")
    return lines


def _places(motif: Motif, numbers: NDArray[np.int64]) -> str:
    runs = np.split(
        numbers[motif.bars],
        np.flatnonzero((np.diff(motif.bars) > 1) | (np.diff(numbers[motif.bars]) != 1)) + 1,
    )
    places = ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
    figure = f" of a {motif.length_bars}-bar figure" if motif.length_bars > 1 else ""
    return f"{counted(len(motif.bars), 'bar')}{figure}: {places}"


def _row(heading: str, text: str) -> str:
    return textwrap.fill(
        text, WIDTH, initial_indent=f"  {heading:<4} ", subsequent_indent=" " * 7, break_on_hyphens=False
    )
