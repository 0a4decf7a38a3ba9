"""Has Verovio draw a whole piece, and joins the cells of its lines.

Verovio's time grows with the square of a line's length, so a long piece is drawn as several. Each runs on
for a few bars into its neighbours, so that a slur has the same shape on both sides of a seam.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any

from motivic.notation.cells import Cells
from motivic.notation.toolkit import NotEngravedError, Rendering
from motivic.reading.measures import Measure

LINE_NOTES = 500  # a piece of n times as many is drawn in √n lines
_OVERLAP_BARS = 3


class Drawing:
    """A document, drawn.

    Args:
        render: Draws some lines, given for each the index of its first measure and of the one after its last.
        bars, notes: How many measures it has, and about how many notes.

    Attributes:
        places: By id, the bar and the staff of the cell in which each note is drawn.
        notes: By id, the attributes of each note that is not a grace note or a cue.
        timemap: As in a `Rendering`.
    """

    def __init__(self, render: Callable[[list[tuple[int, int]]], Rendering], bars: int, notes: int) -> None:
        # Each line costs some time for the whole document too, so a larger piece gets longer ones.
        count = max(min(round(math.sqrt(notes / LINE_NOTES)), bars), 1)
        self._kept = [range(*pair) for pair in pairwise(bars * line // count for line in range(count + 1))]
        spans = [
            (max(own.start - _OVERLAP_BARS, 0), min(own.stop + _OVERLAP_BARS, bars)) for own in self._kept
        ]
        self._starts = [start for start, _ in spans]
        svgs, self.timemap = render(spans)
        lines = [Cells(svg, {}) for svg in svgs]
        if [len(line.measures) for line in lines] != [stop - start for start, stop in spans]:
            raise NotEngravedError("Verovio reads other bars")
        # Staves that notes cross between need one distance throughout, since a page may join any bars.
        self._distances = dict(sorted(each for line in lines for each in line.joined_distances()))
        self._lines = [
            line if line.joined_distances() <= self._distances.items() else Cells(svg, self._distances)
            for line, svg in zip(lines, svgs, strict=True)
        ]
        self.places = {
            id_: (start + bar, staff)
            for line, start, kept in zip(self._lines, self._starts, self._kept, strict=True)
            for id_, (bar, staff) in line.places.items()
            if start + bar in kept
        }
        self.notes = {id_: note for line in self._lines for id_, note in line.notes.items()}

    def _joined(self, by_line: Iterable[list[Any]]) -> list[Any]:
        """Of lists with an entry for each bar of a line, one for the piece."""
        lines = zip(by_line, self._starts, self._kept, strict=True)
        return [own[bar - start] for own, start, kept in lines for bar in kept]

    def keys(self, staff: int) -> list[int]:
        """The sharps, or minus the flats, that are in force in each bar."""
        return self._joined(line.keys(staff) for line in self._lines)

    @property
    def has_endings(self) -> bool:
        return any(line.has_endings for line in self._lines)

    def add_endings(self, measures: Sequence[Measure], staff: int) -> None:
        """Draw the brackets of the piece's measures over a staff."""
        first, text = 0, ""
        for last, measure in enumerate(measures):
            if measure.ending:
                first, text = last, ", ".join(map(str, sorted(measure.ending)))
            for line, start in zip(self._lines, self._starts, strict=True) if measure.closes_ending else ():
                if own := range(max(first - start, 0), min(last + 1 - start, len(line.measures))):
                    line.add_ending(own, text, measure.times > 1, staff)

    def with_joined(self, staves: Iterable[int]) -> list[int]:
        """Some staves, and those whose drawing is anywhere one with theirs."""
        joined, kept = sorted(self._distances), set(staves)
        for upper in [*joined, *reversed(joined)]:
            kept |= {upper, upper + 1} if kept & {upper, upper + 1} else set()
        return sorted(kept)

    def data(self, staves: Sequence[int], rows: Mapping[str, Sequence[int]]) -> dict[str, Any]:
        """The `glyphs`, `heads` and `bars` that `engrave` describes, given some notes' rows by their ids."""
        heads: dict[tuple[str, int], int] = {}
        bars = self._joined(line.bars(staves, rows, heads) for line in self._lines)
        glyphs = sorted({glyph for line in self._lines for glyph in line.glyphs})
        return {
            "glyphs": {glyph.id: glyph.definition() for glyph in glyphs},
            "heads": [{"svg": svg, "width": width} for svg, width in heads],
            "bars": bars,
        }
