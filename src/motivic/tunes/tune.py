"""A tune, its id, and the other names that users know it by."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from motivic.errors import MotivicError, UsageError
from motivic.music.notes import Notes
from motivic.music.piece import Piece
from motivic.reading import choose_parts
from motivic.reading.sources import split_source
from motivic.tunes.melody import find_melody

FEWEST_NOTES, MOST_NOTES = 4, 3000  # aligning takes time by the product of two tunes' lengths
_EXTENSION = re.compile(r"\.(?:midi?|kar|rmi|smf|abc|krn|kern|mxl|(?:music)?xml|[ct]sv|txt)(?=(?:#\d+)?$)")


@dataclass(frozen=True)
class Tune:
    id: str
    source: str
    title: str
    melody: Notes

    @property
    def name(self) -> str:
        """The id, and the title too where the id is only a number in a book of tunes."""
        return f"{self.id} ({self.title})" if self.title and split_source(self.source)[1] else self.id


def make_tune(piece: Piece, tracks: Sequence[str | int] = ()) -> Tune:
    melody = find_melody(choose_parts(piece, tracks))
    if not FEWEST_NOTES <= len(melody) <= MOST_NOTES:
        raise MotivicError(
            f"{piece.source}: a tune has {FEWEST_NOTES} to {MOST_NOTES:,} notes, "
            f"and this melody has {len(melody):,}"
        )
    return Tune(_path_endings(piece.source)[0], piece.source, piece.title, melody)


def with_distinct_ids(tunes: Sequence[Tune]) -> list[Tune]:
    """Where stems are equal, add the extension or as many folders as it takes to tell the tunes apart."""
    endings = [_path_endings(tune.source) for tune in tunes]
    counts = Counter(name for names in endings for name in set(names))
    return [
        replace(tune, id=next((name for name in names if counts[name] == 1), tune.source))
        for tune, names in zip(tunes, endings, strict=True)
    ]


def _path_endings(source: str) -> list[str]:
    """Shortest first: "b/song.abc#2" gives "song#2", "song.abc#2", "b/song#2", "b/song.abc#2" and so on."""
    file, number = split_source(source)
    path, piece = Path(os.path.abspath(file)), f"#{number}" if number else ""  # noqa: PTH100
    folders = path.parent.parts[1:]
    return [
        "/".join([*folders[first:], name]) + piece
        for first in range(len(folders), -1, -1)
        for name in (path.stem, path.name)
    ]


class TuneNames:
    """Finds tunes by id, by path or file name with any extension or none, or by title."""

    def __init__(self, tunes: Sequence[Tune]) -> None:
        self._ids = {tune.id: index for index, tune in enumerate(tunes)}
        self._paths: dict[str, set[int]] = defaultdict(set)
        self._titles: dict[str, set[int]] = defaultdict(set)
        for index, tune in enumerate(tunes):
            for name in (tune.source, *_path_endings(tune.source)):
                self._paths[_loosely(name)].add(index)
            self._titles[_loosely(tune.title)].add(index)

    def find(self, name: str) -> list[int]:
        """The indexes of the tunes that `name` could mean."""
        if name in self._ids:
            return [self._ids[name]]
        key = _loosely(name)
        bare = _loosely(_EXTENSION.sub("", key))
        found = self._paths.get(key) or self._paths.get(bare) or self._titles.get(key)
        # The labels may have been made where the files lay in other folders.
        return sorted(found or self._paths.get(_loosely(bare.rpartition("/")[2]), set())) if key else []

    def one(self, name: str) -> int:
        found = self.find(name)
        if len(found) != 1:
            ids = ", ".join([id for id, index in self._ids.items() if index in found or not found][:3])
            raise UsageError(
                f"{'several tunes are' if found else 'no tune is'} called '{name}': use an id such as {ids}"
            )
        return found[0]


def folded(text: str) -> str:
    """Equal for texts that differ only in case, spacing, or the way that accents are encoded."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _loosely(name: str) -> str:
    key = folded(name).replace("\\", "/").lstrip("/")
    number = re.fullmatch(r"0*(\d+)(?:[.,]0)?", key)  # a spreadsheet turns 007 into 7 or 7.0
    return number[1] if number else key
