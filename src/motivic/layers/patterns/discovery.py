"""From a song to its patterns."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from motivic.arrays import Floats, Ints
from motivic.errors import MotivicError, UsageError
from motivic.layers.patterns.figures import repeated_figures
from motivic.layers.patterns.ranking import bundled_weights, find_motifs
from motivic.layers.patterns.themes import ThemeCandidates, ThemeSettings
from motivic.music.notes import ONSET, PITCH
from motivic.music.occurrence import Occurrence
from motivic.song import Song
from motivic.text import letter_label

LEVELS = ("motif", "theme")
MAX_NOTES = 100_000


@dataclass(frozen=True)
class Pattern:
    """A recurring figure of notes. It unpacks as `label, occurrences`.

    Attributes:
        label: Its letter.
        statements: Each time that it sounds, in playing order.
        occurrences: The notes of each statement, as rows of (onset in quarter notes, pitch).
    """

    label: str
    statements: list[Occurrence]
    occurrences: list[Floats] = field(repr=False)

    def __iter__(self) -> Iterator[Any]:
        return iter((self.label, self.occurrences))

    def to_dict(self) -> dict[str, Any]:
        return {
            "label": self.label,
            "occurrences": [[[at, int(pitch)] for at, pitch in notes.tolist()] for notes in self.occurrences],
            "start_seconds": [statement.start_seconds for statement in self.statements],
            "statements": [statement.to_dict() for statement in self.statements],
        }


def find_patterns(song: Song, level: str = "motif") -> list[Pattern]:
    """The patterns of all parts together, best first. What a repeat sign plays again does not recur.

    Args:
        song: The piece. It needs no bars.
        level: "motif" for short figures, or "theme" for themes and sections.
    """
    if level not in LEVELS:
        raise UsageError(f"the level is 'motif' or 'theme', not {level!r}")
    if len(song.notes) > MAX_NOTES:
        raise MotivicError(
            f"{song.piece.source}: has {len(song.notes):,} notes, over the limit of {MAX_NOTES:,} "
            "for patterns; choose a track, or split it"
        )
    texture = song.texture
    figures = repeated_figures(texture)
    if level == "motif":
        found = find_motifs(texture, figures, bundled_weights())
    else:
        found = ThemeCandidates.of(texture, figures, bundled_weights()).choose(ThemeSettings())
    return [
        _pattern(song, letter_label(rank), [texture.ids[rows] for rows in statements])
        for rank, statements in enumerate(found)
    ]


def _pattern(song: Song, label: str, written: list[Ints]) -> Pattern:
    played = (song.occurrence_of_notes(rows) for notes in written for rows in song.each_time_played(notes))
    statements = sorted(played, key=lambda statement: statement.start)
    return Pattern(label, statements, [song.notes[each.notes][:, [ONSET, PITCH]] for each in statements])
