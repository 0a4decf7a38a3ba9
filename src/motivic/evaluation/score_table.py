"""The outcome of one evaluation, as the terminal, JSON and model cards show it."""

from dataclasses import asdict, dataclass
from typing import Any

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Score:
    """A figure from 0 to 1, with its 95% interval where it has one."""

    mean: float
    low: float | None = None
    high: float | None = None

    def __str__(self) -> str:
        if self.low is None or self.high is None:
            return f"{100 * self.mean:.1f}"
        return f"{100 * self.mean:.1f} ({100 * self.low:.1f} to {100 * self.high:.1f})"


@dataclass(frozen=True)
class ScoreTable:
    task: str  # such as "bar-retrieval"
    dataset: str
    config: str
    split: str
    caption: str
    measures: dict[str, str]  # each one's key, and its name for people
    scores: dict[str, dict[str, Score]]  # by method, then by measure; the first method is the model itself

    def to_dict(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION} | asdict(self)

    def __str__(self) -> str:
        return self.to_markdown()

    def to_markdown(self) -> str:
        """With its columns lined up, so that it reads as plain text too."""
        padded = []
        for heading, *cells in self._columns():
            width = max(map(len, [heading, *cells]))
            padded.append([cell.ljust(width) for cell in (heading, "-" * width, *cells)])
        return "\n".join([self.caption, "", *(f"| {' | '.join(row)} |" for row in zip(*padded, strict=True))])

    def _columns(self) -> list[list[str]]:
        columns = [["%", *self.measures.values()]]
        for method, scores in self.scores.items():
            columns.append([method, *(str(scores.get(measure, "")) for measure in self.measures)])
        return columns


class WideScoreTable(ScoreTable):
    """For many methods, which get a row each."""

    def _columns(self) -> list[list[str]]:
        return [list(row) for row in zip(*super()._columns(), strict=True)]

    def _repr_markdown_(self) -> str:
        return self.to_markdown()
