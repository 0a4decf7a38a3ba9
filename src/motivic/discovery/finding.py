"""From a file or a piece to its patterns."""

from collections.abc import Sequence
from pathlib import Path

from motivic.discovery.figures import repeated_figures
from motivic.discovery.ranking import bundled_weights, find_motifs
from motivic.discovery.results import Pattern, Patterns
from motivic.discovery.texture import Texture
from motivic.discovery.themes import ThemeCandidates, ThemeSettings
from motivic.errors import MotivicError, UsageError
from motivic.motifs.results import letter_label
from motivic.music.piece import Piece
from motivic.reading import choose_parts, read_piece

LEVELS = ("motif", "theme")
MAX_NOTES = 100_000


def patterns(path: str | Path, level: str = "motif", tracks: Sequence[str | int] = ()) -> Patterns:
    """The repeated note patterns in a file: short figures ("motif"), or themes and sections ("theme").

    All pitched tracks are searched together, unless `tracks` names or numbers some.
    """
    return find_patterns(read_piece(path), level, tracks)


def find_patterns(piece: Piece, level: str = "motif", tracks: Sequence[str | int] = ()) -> Patterns:
    if level not in LEVELS:
        raise UsageError(f"the level is 'motif' or 'theme', not {level!r}")
    parts = choose_parts(piece, tracks)
    if (count := sum(len(part.notes) for part in parts)) > MAX_NOTES:
        raise MotivicError(
            f"{piece.source}: has {count:,} notes, over the limit of {MAX_NOTES:,} for patterns; "
            "choose a --track, or split it"
        )
    texture = Texture.of(piece, parts)
    figures = repeated_figures(texture)
    if level == "motif":
        found = find_motifs(texture, figures, bundled_weights())
    else:
        found = ThemeCandidates.of(texture, figures, bundled_weights()).choose(ThemeSettings())
    labelled = [
        Pattern(letter_label(rank), [texture.points[notes] for notes in occurrences])
        for rank, occurrences in enumerate(found)
    ]
    return Patterns(piece, [part.name for part in parts], level, labelled)
