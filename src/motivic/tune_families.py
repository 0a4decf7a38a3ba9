"""`motivic.families`: from a collection of tunes to each one's neighbours and family."""

import warnings
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Any

from motivic.batch import Input, collect, find_inputs, warn_of
from motivic.errors import MotivicError, UsageError
from motivic.output import PAGE, PICTURE_ENDINGS, Format, Result, json_format, picture_format
from motivic.song import SongOptions, Source
from motivic.text import csv_bytes, printable
from motivic.tunes import placing
from motivic.tunes.names import Labels, Rows, TuneNames, label_rows, match_labels, with_distinct_ids
from motivic.tunes.neighbours import method_named
from motivic.tunes.placing import FORMAT_VERSION, Placement
from motivic.tunes.tune import Tune, TunePair, make_tune, shared_passages


def _picture(result: "Families | Comparison", ending: str) -> bytes:
    from motivic.report import families as pictures  # matplotlib is slow to import

    if isinstance(result, Comparison):
        return pictures.passages_picture(result, ending)
    return pictures.confusion_picture(result, ending)


def _table(result: "Families") -> bytes:
    ranks = range(1, max(len(each.neighbours) for each in result) + 1)
    header = ["id", "source", "title", "label", "predicted"]
    header += [f"{column}_{rank}" for rank in ranks for column in ("neighbour", "score")]
    rows: list[list[object]] = []
    for each in result:
        nearest = (cell for other in each.neighbours for cell in (other.id, other.score))
        rows.append([each.id, each.tune.source, each.tune.title, each.label, each.family, *nearest])
    return csv_bytes([header, *rows])


_PICTURES = [picture_format(ending, _picture) for ending in PICTURE_ENDINGS]
_TABLE = Format("a table of neighbours", (".csv",), _table, rb"\xef\xbb\xbfid,source,title,label,predicted\b")


@dataclass(frozen=True, repr=False)
class Comparison(Result, TunePair):
    """The passages that two tunes share. It saves as JSON, as a page, or as a picture."""

    formats = (json_format("a comparison of tunes", '"ids": '), PAGE, *_PICTURES)

    @classmethod
    def of(cls, first: Tune, second: Tune) -> "Comparison":
        return cls(**vars(shared_passages(first, second)))

    def summary(self) -> str:
        first, second = (printable(tune.id) for tune in self.tunes)
        if not self.passages:
            return f"{first} and {second} share no passage"
        lines = [f"{first} = {second} moved by {self.transposition:+} semitones:"]
        for number, (one, other) in enumerate((passage.occurrences for passage in self.passages), 1):
            lines.append(f"{number:3}. {one.place} = {other.place}, {len(one.notes)} equal notes")
        return "\n".join(lines)

    def to_dict(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "ids": [tune.id for tune in self.tunes],
            "transposition": self.transposition,
            "passages": [
                {"spans": [one.to_dict(), other.to_dict()], "equal_notes": len(one.notes)}
                for one, other in (passage.occurrences for passage in self.passages)
            ],
        }


@dataclass(frozen=True, repr=False)
class Families(Result, Sequence[Placement]):
    """Each tune's placement, by its position or by its name.

    It saves as JSON Lines, as a table, as a page, or as a picture of its confusion matrix.
    """

    placements: list[Placement]
    method: str
    unmatched_labels: list[str]
    failures: list[str] = field(default_factory=list)

    formats = (json_format("a list of tunes", '"id": '), _TABLE, PAGE, *_PICTURES)

    @classmethod
    def of(
        cls, tunes: list[Tune], rows: Rows | None, top: int, method: str, failures: list[str]
    ) -> "Families":
        labels = Labels([None] * len(tunes), []) if rows is None else match_labels(rows, tunes)
        return cls(
            placing.place_tunes(tunes, labels.families, top, method), method, labels.unmatched, failures
        )

    def __len__(self) -> int:
        return len(self.placements)

    def __getitem__(self, name: Any) -> Any:
        return self.placements[self._names.one(name) if isinstance(name, str) else name]

    @cached_property
    def _names(self) -> TuneNames:
        return TuneNames([placement.tune for placement in self])

    @property
    def confusion(self) -> Counter[tuple[str, str]]:
        """How many labelled tunes have each (given, predicted) family."""
        return placing.confusion(self)

    @property
    def accuracy(self) -> float | None:
        """The leave-one-out accuracy, or None where no family has two labelled tunes."""
        return placing.accuracy(self)

    def compare(self, first: str, second: str) -> Comparison:
        """The passages that two of the tunes share, each named by its id, path or title."""
        return Comparison.of(self[first].tune, self[second].tune)

    def summary(self) -> str:
        lines = []
        for each in self:
            verdict = ""
            if each.label:
                agrees = each.family in (each.label, None)
                verdict = f": labelled {each.label}" + ("" if agrees else f", but nearest to {each.family}")
            elif each.nearest_labelled:
                verdict = f": likely {each.family}" if each.family else ": close to no labelled tune"
            lines.append(each.tune.name + verdict)
            lines += (f"  {other.score:5.2f}  {other.id}  {other.label or ''}" for other in each.neighbours)
        return "\n".join(printable(line).rstrip() for line in [*lines, *self.accuracy_lines()])

    def accuracy_lines(self) -> list[str]:
        if self.accuracy is None:
            return []
        scored = self.confusion.total()
        left_out = sum(bool(each.label) for each in self) - scored
        note = f", leaving out {left_out:,} alone in their families" if left_out else ""
        return [f"Leave-one-out accuracy: {self.accuracy:.1%} of {scored:,} tunes{note}"]

    def json_objects(self) -> list[dict[str, Any]]:
        return [placement.to_dict() for placement in self]

    def to_dict(self) -> dict[str, Any]:
        """Its `tunes` are the lines that the command prints with --json."""
        facts = {"format_version": FORMAT_VERSION, "method": self.method, "accuracy": self.accuracy}
        return facts | {"tunes": self.json_objects()}


def families(
    paths: Source | Iterable[Source],
    labels: str | Path | Mapping[str, object] | None = None,
    top: int = 5,
    method: str = "alignment",
    tracks: Sequence[str | int] = (),
    *,
    workers: int | None = None,
    progress: bool = False,
    **options: Any,
) -> Families:
    """Find each tune's nearest tunes and, given some labels, its likely family.

    Args:
        paths: Folders and pieces, of any kind that `load_song` takes.
        labels: A table of ids and families, or a mapping from one to the other.
        top: How many neighbours each tune gets.
        method: "alignment" or "symchm".
        tracks: The tracks that hold the melody. The other options of `load_song` are taken too.
        workers: How many processes read the pieces. By default, one for each core if that pays.
        progress: Show a bar on a terminal.

    Returns:
        The placements. Pieces that cannot be read, and labels that match no tune, are listed in it.
        Each list gives one warning.
    """
    method_named(method)
    if not isinstance(top, Integral) or top < 1:
        raise UsageError(f"top must be a whole number of at least 1, not {top!r}")
    rows = None if labels is None else label_rows(labels)
    tunes, failures = read_tunes(find_inputs(paths), {"tracks": tracks} | options, workers, progress)
    if not tunes:
        raise MotivicError(failures[0] if failures else "no files were given")
    result = Families.of(tunes, rows, top, method, failures)
    warn_of(failures)
    if unmatched := result.unmatched_labels:
        warnings.warn(
            f"see the result's unmatched_labels ({len(unmatched)}), such as {unmatched[0]}", stacklevel=2
        )
    return result


def read_tunes(
    inputs: Sequence[Input], options: SongOptions, workers: int | None, progress: bool
) -> tuple[list[Tune], list[str]]:
    """The tunes, with ids that tell them apart, and a message for each failure."""
    tunes, failures = collect(make_tune, inputs, options, workers, progress)
    return with_distinct_ids(tunes), failures
