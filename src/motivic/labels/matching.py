"""Gives each set of labels in a file to the part that it is for."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from motivic.errors import MotivicError
from motivic.reading.parts import group_tracks, track_title
from motivic.song import Song

BarLabels = list[str | None]  # one part's label, or None, for each bar of the grid
Marks = TypeVar("Marks")


def labels_by_part(
    song: Song, marks: Mapping[str, Marks], to_bars: Callable[[Marks], BarLabels]
) -> list[BarLabels]:
    """The labels of each of the song's parts. `marks` has them by part name, or by "" where none is given."""
    names = [part.name.casefold() for part in song.parts]
    # Labels of a part that `--track` left out are not needed, but neither are they a mistake.
    left_out = {name.casefold() for name in (*group_tracks(song.piece), *map(track_title, song.piece.tracks))}
    listing = ", ".join(part.name for part in song.parts)
    found: dict[int, BarLabels] = {}
    for name, part_marks in marks.items():
        key = name.casefold()
        if key in names:
            index = names.index(key)
        elif key in left_out:
            continue
        elif len(marks) == 1 and len(names) == 1 and not (key and len(group_tracks(song.piece)) > 1):
            index = 0
        elif not key and "piano" in names:
            index = names.index("piano")  # the thesis labels the accompaniment
        elif not key:
            raise MotivicError(
                f"does not say which part its labels are for; choose one with --track: {listing}"
            )
        else:
            raise MotivicError(
                f"labels a part '{name}', but the song's parts are {listing}; "
                "rename it, or give the --track options that it was made with"
            )
        if index in found:
            raise MotivicError(f"has two sets of labels for {song.parts[index].name}; remove one")
        found[index] = to_bars(part_marks)
    if not found:
        raise MotivicError(f"has labels for {', '.join(marks)}, and none for {listing}")
    return [found.get(index, [None] * len(song.grid)) for index in range(len(names))]
