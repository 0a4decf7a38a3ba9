"""What discovery finds, as objects, JSON, MIREX text and a summary."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from motivic.bars import Grid
from motivic.bars.grid import EARLY
from motivic.discovery.timing import Floats
from motivic.music.piece import Piece
from motivic.output import counted

FORMAT_VERSION = 1
NOTE_NAMES = ("C", "C#", "D", "Eb", "E", "F", "F#", "G", "Ab", "A", "Bb", "B")
NOTES_SHOWN, PLACES_SHOWN = 8, 8


class Pattern(NamedTuple):
    label: str
    occurrences: list[Floats]  # in order of time, each with a row (onset, pitch) for each of its notes


@dataclass(frozen=True, repr=False, eq=False)
class Patterns:
    """A piece's patterns, best first. It can be indexed and iterated like a list of them."""

    piece: Piece
    parts: list[str]
    level: str
    patterns: list[Pattern]

    def __len__(self) -> int:
        return len(self.patterns)

    def __iter__(self) -> Iterator[Pattern]:
        return iter(self.patterns)

    def __getitem__(self, index: int) -> Pattern:
        return self.patterns[index]

    def __repr__(self) -> str:
        return self.summary()

    def to_dict(self) -> dict[str, Any]:
        """What `motivic patterns --json` prints."""
        entries = [
            {
                "label": label,
                "occurrences": [[[onset, int(pitch)] for onset, pitch in o.tolist()] for o in occurrences],
                "start_seconds": self.piece.tempo.seconds([o[:, 0].min() for o in occurrences]).tolist(),
            }
            for label, occurrences in self
        ]
        header = {"format_version": FORMAT_VERSION, "source": self.piece.source}
        return header | {"level": self.level, "parts": self.parts, "patterns": entries}

    def to_mirex(self) -> str:
        """The text format of the MIREX task, which `mir_eval.io.load_patterns` reads."""
        lines = []
        for rank, pattern in enumerate(self, 1):
            lines.append(f"pattern{rank}")
            for number, occurrence in enumerate(pattern.occurrences, 1):
                lines.append(f"occurrence{number}")
                lines += (f"{onset:.5f}, {pitch:.5f}" for onset, pitch in occurrence.tolist())
        return "".join(f"{line}\n" for line in lines)

    def summary(self, grid: Grid | None = None) -> str:
        """A line for each pattern. Its places are bar numbers with a `grid`, and quarter notes without."""
        source = self.piece.source.encode(errors="replace").decode()  # a file's name need not be valid text
        if not self.patterns:
            return f"{source}: no repeated patterns"
        rows = [("", "notes", "times", "begins", "at quarters" if grid is None else "at bars")]
        for label, occurrences in self:
            starts = np.array([occurrence[0, 0] for occurrence in occurrences])
            if grid is not None:
                starts = grid.numbers[np.searchsorted(grid.edges[1:-1], starts + EARLY / 2)]
            places = list(dict.fromkeys(f"{round(start, 2):g}" for start in starts.tolist()))
            cells = _some(_highest_notes(occurrences[0]), NOTES_SHOWN), _some(places, PLACES_SHOWN)
            rows.append((label, str(len(occurrences[0])), str(len(occurrences)), *cells))
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
        count = counted(len(self), "pattern")
        return "\n".join([f"{source}: {count} at the {self.level} level", *lines])


def _highest_notes(occurrence: Floats) -> list[str]:
    # A chord's notes rise, and in a performance they are only nearly together.
    is_top = np.append((np.diff(occurrence[:, 0]) > EARLY / 2), True)
    return [f"{NOTE_NAMES[pitch % 12]}{pitch // 12 - 1}" for pitch in occurrence[is_top, 1].astype(int)]


def _some(words: list[str], most: int) -> str:
    return " ".join(words[:most]) + " ..." * (len(words) > most)
