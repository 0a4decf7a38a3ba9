"""Some music at some place in a piece, and the one way in which places are written."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from motivic.arrays import Ints
from motivic.music.piece import InnerNumber

_EPSILON = 1e-3  # in quarter notes


@dataclass(frozen=True)
class Occurrence:
    """A section, a statement of a pattern, a bar of a motif, a search hit or a shared passage.

    Attributes:
        source: The piece's name, which is usually its path.
        parts: The names of the parts that play it.
        bar_numbers: Those of the bars that it touches, as they are played. Empty in music without bars.
        start, end: In quarter notes from the start of the file.
        start_seconds, end_seconds: The same in seconds.
        notes: Its notes, as rows of the song's `notes`.
    """

    source: str
    parts: tuple[str, ...]
    bar_numbers: tuple[int, ...]
    start: float
    end: float
    start_seconds: float
    end_seconds: float
    notes: Ints = field(repr=False, compare=False)

    @property
    def part(self) -> str:
        return ", ".join(self.parts)

    @property
    def bar(self) -> int | None:
        return self.bar_numbers[0] if self.bar_numbers else None

    @property
    def last_bar(self) -> int | None:
        return self.bar_numbers[-1] if self.bar_numbers else None

    @property
    def place(self) -> str:
        """Such as "bar 9" or "bars 9-12", or in music without bars "quarter 32"."""
        if not self.bar_numbers:
            return f"quarter {round(self.start, 2):g}"
        return f"bar{'s' * (len(set(self.bar_numbers)) > 1)} {bar_ranges(self.bar_numbers)}"

    def to_dict(self) -> dict[str, Any]:
        return {
            "bar": self.bar,
            "last_bar": self.last_bar,
            "parts": list(self.parts),
            "start": self.start,
            "end": self.end,
            "start_seconds": self.start_seconds,
            "end_seconds": self.end_seconds,
        }


def passage_numbers(
    numbers: Sequence[int], edges: Sequence[float], inner: Sequence[InnerNumber], start: float, end: float
) -> tuple[int, ...]:
    """The numbers that a score has for a passage.

    Args:
        numbers: Those of the passage's bars.
        edges: The start of each of those bars, then the last one's end.
        inner: The numbers that start within the bars of the piece.
        start, end: The passage's own, in quarter notes.
    """
    if not inner or not numbers:
        return tuple(numbers)
    low, high = min(start, edges[0]) - _EPSILON, min(end, edges[-1]) - _EPSILON
    own = [each for each in inner if low < each.start < high]
    passed = sum(edges[0] < each.start < start + _EPSILON for each in own)
    return tuple(number for _, number in sorted([*zip(edges, numbers, strict=False), *own])[passed:])


def bar_ranges(numbers: Iterable[int]) -> str:
    """Bar numbers as a musician writes them: "9-12", or "7-8, 1-2" across a repeat sign. None comes twice."""
    runs = groupby(enumerate(dict.fromkeys(numbers)), lambda entry: entry[1] - entry[0])
    ends = ([number for _, number in run] for _, run in runs)
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in ends)
