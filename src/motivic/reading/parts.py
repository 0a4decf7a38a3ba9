"""Decides which tracks are analysed together."""

from collections.abc import Sequence

from motivic.music.notes import merge_notes
from motivic.music.piece import Part, Piece


def choose_parts(piece: Piece, tracks: Sequence[str | int] = ()) -> list[Part]:
    """One part per pitched instrument, or the named or numbered `tracks` merged into one."""
    if not tracks:
        return [Part(track.name, track.notes) for track in piece.tracks if not track.is_drum]
    chosen = [track for track in piece.tracks if {track.name, str(track.number)} & set(map(str, tracks))]
    return [Part(" + ".join(track.name for track in chosen), merge_notes(track.notes for track in chosen))]
