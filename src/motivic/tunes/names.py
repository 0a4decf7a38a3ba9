"""The names that users know tunes by, and the table in which they give some of them a family."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from motivic.errors import MotivicError, UsageError
from motivic.reading.sources import split_source
from motivic.reading.tables import column_name, read_rows
from motivic.tunes.tune import Tune

_TUNE_HEADINGS = {"id", "tune", "file", "filename", "name", "title"}
# "None" and "nan" are what Python and pandas write for a missing value.
_NO_FAMILY = {"", "?", "-", "na", "n/a", "#n/a", "nan", "none", "unknown"}

Rows = list[list[str]]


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
    """Finds tunes by id, by path or file name with or without its extension, or by title."""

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
        return sorted(self._paths.get(key) or self._titles.get(key) or ()) if key else []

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
    return re.sub(r"^0+(?=\d+$)", "", key)  # a spreadsheet turns 007 into 7


@dataclass(frozen=True)
class Labels:
    families: list[str | None]  # of each tune
    unmatched: list[str]  # the labelled names that are no tune's


def label_rows(labels: str | Path | Mapping[str, object]) -> Rows:
    """Reading comes apart from matching, so that a bad file is refused before the tunes are read."""
    if isinstance(labels, Mapping):
        return [["id", "family"], *([str(name), str(family)] for name, family in labels.items())]
    return read_rows(labels)


def match_labels(rows: Rows, tunes: Sequence[Tune]) -> Labels:
    names = TuneNames(tunes)
    families: list[str | None] = [None] * len(tunes)
    spellings: dict[str, str] = {}
    unmatched = []
    for name, written in _names_and_families(rows, names):
        if folded(written) in _NO_FAMILY:
            continue
        family, found = spellings.setdefault(folded(written), written), names.find(name)
        if not found:
            unmatched.append(name or f"(no id, family {family})")
        elif len(found) > 1:
            ids = " or ".join(tunes[index].id for index in found[:3])
            raise MotivicError(f"the labels name '{name}', which could be {ids}: write one of these")
        elif families[found[0]] not in (None, family):
            raise MotivicError(
                f"the labels put '{name}' in both '{families[found[0]]}' and '{family}': keep one"
            )
        else:
            families[found[0]] = family
    if not any(families):
        raise MotivicError("the labels give none of these tunes a family")
    return Labels(families, unmatched)


def _names_and_families(rows: Rows, names: TuneNames) -> list[tuple[str, str]]:
    width = max((place for row in rows for place, cell in enumerate(row, 1) if cell), default=0)
    if width < 2:
        raise MotivicError("the labels need two columns, a tune's id and its family")
    rows = [(row + [""] * width)[:width] for row in rows]
    headings = [] if any(map(names.find, rows[0])) else [column_name(cell) for cell in rows[0]]
    headed = [place for place, heading in enumerate(headings) if heading.endswith("family")]
    if not headed and width > 2:
        raise MotivicError("cannot tell which column of the labels holds the family: head it 'family'")
    if headed or _TUNE_HEADINGS.intersection(headings):
        rows = rows[1:]
    family = headed[0] if headed else 1

    def fit_for_ids(place: int) -> tuple[bool, int]:
        """Row numbers may name some tunes by chance, so a heading comes first."""
        named = sum(bool(names.find(cell)) for cell in {row[place] for row in rows})
        return bool(named and headings and headings[place] in _TUNE_HEADINGS), named

    ids = max((place for place in range(width) if place != family), key=fit_for_ids)
    if not fit_for_ids(ids)[1]:
        raise MotivicError(
            "no label matches a tune: write each tune's id, file name or title before its family"
        )
    # In "a.mid,Polly, put the kettle on" the family runs on into a column that has no heading.
    for row in [] if any(headings[family + 1 :]) else rows:
        if any(row[family + 1 :]):
            raise MotivicError(f"the label of '{row[ids]}' has too many cells: put its family in quotes")
    return [(row[ids], row[family]) for row in rows]
