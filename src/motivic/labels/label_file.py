"""What a label file holds, whatever its format, and how its names are fitted to a song's."""

import json
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np

from motivic.errors import MotivicError
from motivic.labels.outline import Points
from motivic.layers.motifs import BarLabels
from motivic.music.piece import WrittenBars
from motivic.output import has_checksum
from motivic.reading.parts import group_tracks, track_title
from motivic.song import Song

Entry = dict[str, Any]  # an object of an analysis file


class OtherMusicError(MotivicError):
    """Labels that were made for another piece. In a folder, the search goes on."""


@dataclass(frozen=True)
class LabelFile:
    """A table, a MIDI file or an analysis file, with its own bars and times.

    Attributes:
        bars: Those that it was made for.
        motifs: By a part's name, or by "" where it gives none.
        notes: Some notes of its music.
        is_outlined: Whether those come from every bar, and not only from statements.
        is_whole: Whether its bars were all those of its music, as where Motivic listed them.
        fingerprint, note_count, title: Of its music, where it tells them.
        entry: All that an analysis file holds.
        remedy: What to add to the refusal, if it was made for other music.
    """

    bars: WrittenBars
    motifs: Mapping[str, BarLabels]
    notes: Points = field(default_factory=lambda: np.empty((0, 2)))
    is_outlined: bool = False
    is_whole: bool = False
    fingerprint: str | None = None
    note_count: int = 0
    title: str | None = None
    entry: Entry = field(default_factory=dict)
    remedy: str = ""

    @cached_property
    def is_untouched(self) -> bool:
        """Whether it is known to be as Motivic found it, and so to correct nothing."""
        return has_checksum(self.entry) and self.entry["method"] != "labels"

    @property
    def part_names(self) -> list[str]:
        return [part["name"] for part in self.entry["parts"]] if self.entry else list(self.motifs)

    @property
    def tracks(self) -> list[str]:
        """Those that were chosen for it. Only an analysis since 0.2.0 tells more than its part's name."""
        names = self.part_names
        return self.entry.get("chosen_tracks", names[0].split(" + ")) if len(names) == 1 else []


@contextmanager
def checking_entry() -> Iterator[None]:
    """Around all that reads an analysis file, which people edit by hand."""
    try:
        yield
    except json.JSONDecodeError as error:
        raise MotivicError(f"is not valid JSON ({error})") from error
    except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
        raise MotivicError(f"is not the JSON of `motivic analyze`, or is damaged ({error!r})") from error


def unused_label(labels: Iterable[str | None], kind: Callable[[int], str]) -> str:
    """The first of a `kind`, such as `motif_label`, that is not among them."""
    taken = set(labels)
    return next(label for label in map(kind, count()) if label not in taken)


def commonest(pairs: Iterable[tuple[Hashable, Any]]) -> dict[Any, Any]:
    """For each first member of some pairs, its commonest partner."""
    return dict(pair for pair, _ in reversed(Counter(pairs).most_common()))


def part_indexes(song: Song, marks: Mapping[str, BarLabels]) -> dict[int, BarLabels]:
    """A file's motifs by the index of their part. A part of which the file says nothing is not among them."""
    names = [part.name.casefold() for part in song.parts]
    # Labels of a part that `--track` left out are not needed, but neither are they a mistake.
    left_out = {name.casefold() for name in (*group_tracks(song.piece), *map(track_title, song.piece.tracks))}
    listing = ", ".join(part.name for part in song.parts)
    found: dict[int, BarLabels] = {}
    for name, labels in marks.items():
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
        found[index] = labels
    if marks and not found:
        raise MotivicError(f"has labels for {', '.join(marks)}, and none for {listing}")
    return found
