"""Reads which family each tune is in, from a table as a spreadsheet saves it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from motivic.errors import MotivicError
from motivic.reading.tables import column_name, read_rows
from motivic.tunes.tune import Tune, TuneNames, folded

_TUNE_HEADING = re.compile(r"(?=.)(?:tune|song|melody|file|piece|record)?(?:id|name|path|stem)?|source|title")
_FAMILY_HEADINGS = [
    re.compile(r"(?:tune|melody)?famil(?:y|ie|le|ia|ies)(?:name|label|id)?"),
    re.compile(r"label|class|group|category|cluster|type"),
]
_NO_FAMILY = {"", "?", "-", "–", "—", "na", "n/a", "#n/a", "nan", "none", "null", "unknown"}

Rows = list[list[str]]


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
    width = max(map(len, rows), default=0)
    if width < 2:
        raise MotivicError("the labels need two columns, a tune's id and its family")
    rows = [row + [""] * (width - len(row)) for row in rows]
    first_label = next((number for number, row in enumerate(rows) if any(map(names.find, row))), None)
    if first_label is None:
        raise MotivicError("no label matches a tune: one column must hold the names of the tunes' files")
    header = next((row for row in reversed(rows[:first_label]) if _is_header(row)), None)
    if header:
        rows = [row for row in rows[rows.index(header) :] if row != header]
    headings = [column_name(cell) for cell in header or [""] * width]
    columns = list(zip(*rows, strict=True))
    headed = [index for kind in _FAMILY_HEADINGS for index in range(width) if kind.fullmatch(headings[index])]

    def fit_for_ids(index: int) -> tuple[bool, int]:
        """Row numbers may name some tunes by chance, so a heading comes first."""
        named = sum(bool(names.find(cell)) for cell in set(columns[index]))
        return bool(named and _TUNE_HEADING.fullmatch(headings[index])), named

    ids = max((index for index in range(width) if index not in headed[:1]), key=fit_for_ids)
    others = headed[:1] or [index for index in range(width) if index != ids and any(columns[index])]
    if len(others) != 1:
        raise MotivicError("cannot tell which column of the labels holds the family: head it 'family'")
    # In "a.mid,Polly, put the kettle on" the family runs on into a column that has no heading.
    for row in rows if header and not any(headings[others[0] + 1 :]) else []:
        if any(row[others[0] + 1 :]):
            raise MotivicError(f"the label of '{row[ids]}' has too many cells: put its family in quotes")
    return list(zip(columns[ids], columns[others[0]], strict=True))


def _is_header(row: list[str]) -> bool:
    kinds = [_TUNE_HEADING, *_FAMILY_HEADINGS]
    return sum(map(bool, row)) > 1 and any(
        kind.fullmatch(column_name(cell)) for kind in kinds for cell in row
    )
