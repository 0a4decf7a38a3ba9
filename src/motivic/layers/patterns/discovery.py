"""From a song to its patterns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from motivic.arrays import Floats, Ints
from motivic.errors import MotivicError, UsageError
from motivic.layers.patterns.ranking import find_figures
from motivic.melody import Match, Relation
from motivic.music.notes import ONSET, PITCH
from motivic.music.occurrence import Occurrence
from motivic.song import Song
from motivic.text import pattern_label

LEVELS = ("motif", "theme")
MAX_NOTES = 100_000


@dataclass(frozen=True)
class Statement(Occurrence):
    """One time that a pattern sounds. In a unison, its `parts` and `notes` are those of all who play it.

    `str()` gives such as "Viola, bar 41, a fifth lower, inverted".

    Attributes:
        line: Its notes without their doublings, in order of time, as rows of the song's `notes`.
        relation: How it differs from the pattern's `figure`.
        score: From 0 to 1, how like that figure it is.
    """

    line: Ints = field(repr=False, compare=False)
    relation: Relation
    score: float

    def __str__(self) -> str:
        return f"{self.part}, {f'bar {self.bar}' if self.bar_numbers else self.place}, {self.relation}"

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"relation": self.relation.to_dict(), "score": self.score}


@dataclass(frozen=True)
class Pattern:
    """A recurring figure of notes. It unpacks as `label, occurrences`.

    Attributes:
        label: "P1" for the first, and so on.
        statements: Each time that it sounds, in playing order.
        occurrences: The `line` of each statement, as rows of (onset in quarter notes, pitch).
    """

    label: str
    statements: list[Statement]
    occurrences: list[Floats] = field(repr=False)

    def __iter__(self) -> Iterator[Any]:
        return iter((self.label, self.occurrences))

    def __getitem__(self, index: int) -> Any:
        return (self.label, self.occurrences)[index]

    @property
    def figure(self) -> Statement:
        """The statement that the others are compared with. An earlier one may be a variant of it."""
        return max(self.statements, key=lambda each: 2 if each.relation == Relation() else each.score)

    def to_dict(self) -> dict[str, Any]:
        return {
            "label": self.label,
            "figure": self.statements.index(self.figure),
            "occurrences": [[[at, int(pitch)] for at, pitch in notes.tolist()] for notes in self.occurrences],
            "start_seconds": [statement.start_seconds for statement in self.statements],
            "statements": [statement.to_dict() for statement in self.statements],
        }


def find_patterns(song: Song, level: str = "motif") -> list[Pattern]:
    """The patterns of all parts together, main idea first. What a repeat sign plays again does not recur.

    Args:
        song: The piece. It needs no bars.
        level: "motif" for melodic figures, or "theme" for themes and sections.
    """
    if level not in LEVELS:
        raise UsageError(f"the level is 'motif' or 'theme', not {level!r}")
    if len(song.notes) > MAX_NOTES:
        raise MotivicError(
            f"{song.piece.source}: has {len(song.notes):,} notes, over the limit of {MAX_NOTES:,} "
            "for patterns; choose a track, or split it"
        )
    voices = song.texture.from_the_top()
    figures = find_figures(voices, voices.of_rows(song.texture_tune), song.tune_odds[voices.rows])
    if level == "motif":
        return _as_patterns(song, figures)
    from motivic.layers.patterns.themes import Themes  # which `analyze` need not wait for

    return _as_patterns(song, Themes(voices).choose(figures[:1]))


def _as_patterns(song: Song, found: Sequence[Sequence[Match]]) -> list[Pattern]:
    """Labels what was found in the texture, and adds each statement again wherever a repeat plays it."""
    points, patterns = song.notes[:, [ONSET, PITCH]], []
    for rank, matches in enumerate(found):
        statements = [
            Statement(
                **vars(song.occurrence_of_notes(rows)),
                line=rows[: len(match.notes)],
                relation=match.relation,
                score=match.score,
            )
            for match in matches
            for rows in song.each_time_played(np.concatenate([match.notes, *match.doublings]))
        ]
        statements.sort(key=lambda statement: points[statement.line[0], 0])
        patterns.append(Pattern(pattern_label(rank), statements, [points[each.line] for each in statements]))
    return patterns
