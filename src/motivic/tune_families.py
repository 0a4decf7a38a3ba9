"""`motivic.families`: from a collection of tunes to its clusters, and each tune's neighbours and family."""

import warnings
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from numbers import Integral
from pathlib import Path
from typing import Any, Unpack

from motivic.batch import Input, collect, find_inputs, warn_of
from motivic.errors import MotivicError, UsageError
from motivic.output import PAGE, PICTURE_ENDINGS, Format, PlayableResult, Result, json_format, picture_format
from motivic.song import SongOptions, Source
from motivic.text import aligned, counted, csv_bytes, printable
from motivic.tunes import placing
from motivic.tunes.names import Labels, Rows, TuneNames, label_rows, match_labels, with_distinct_ids
from motivic.tunes.neighbours import method_named
from motivic.tunes.placing import FORMAT_VERSION, Cluster, Placement
from motivic.tunes.tune import Tune, TunePair, make_tune, shared_passages

# The summary's limits, past which the table and the page have the rest.
MOST_CLUSTERS, MOST_MEMBERS, MOST_TUNES, MOST_VERDICTS, LONGEST_NAME = 15, 6, 30, 15, 60


def _picture(result: "Families | Comparison", ending: str) -> bytes:
    from motivic.report import families as pictures  # matplotlib is slow to import

    if isinstance(result, Comparison):
        return pictures.passages_picture(result, ending)
    return pictures.confusion_picture(result, ending)


def _table(result: "Families") -> bytes:
    ranks = range(1, max(len(each.neighbours) for each in result) + 1)
    header = ["id", "source", "title", "label", "predicted", "cluster"]
    header += [f"{column}_{rank}" for rank in ranks for column in ("neighbour", "score")]
    rows: list[list[object]] = []
    for each in result:
        nearest = (cell for other in each.neighbours for cell in (other.id, other.score))
        tune = each.tune
        rows.append([tune.id, tune.source, tune.title, each.label, each.family, each.cluster, *nearest])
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
class Families(PlayableResult, Sequence[Placement]):
    """Each tune's placement, by its position or by its name.

    It saves as JSON Lines, as a table, as a page, or as a picture of its confusion matrix.
    """

    placements: list[Placement]
    clusters: list[Cluster]
    method: str
    unmatched_labels: list[str]
    failures: list[str] = field(default_factory=list)
    workers: int | None = field(default=None, compare=False)  # the processes that may make its page

    formats = (json_format("a list of tunes", '"id": '), _TABLE, PAGE, *_PICTURES)

    @classmethod
    def of(
        cls,
        tunes: list[Tune],
        rows: Rows | None,
        top: int,
        method: str,
        failures: list[str],
        workers: int | None,
    ) -> "Families":
        labels = Labels([None] * len(tunes), []) if rows is None else match_labels(rows, tunes)
        placements, clusters = placing.place_tunes(tunes, labels.families, top, method)
        return cls(placements, clusters, method, labels.unmatched, failures, workers)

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

    @property
    def facts(self) -> list[str]:
        """How many tunes, clusters and lone tunes there are."""
        clustered = sum(len(cluster.members) for cluster in self.clusters)
        facts = [counted(len(self), "tune")]
        if not clustered:
            return [*facts, "no clusters"]
        facts.append(f"{counted(len(self.clusters), 'cluster')} of {clustered:,} tunes in all")
        if clustered < len(self):
            facts.append(f"{len(self) - clustered:,} in no cluster")
        return facts

    def summary(self) -> str:
        """The largest clusters, then each tune's neighbours or, of many tunes, what the labels suggest."""
        blocks = [[", ".join(self.facts)], *map(_cluster_lines, self.clusters[:MOST_CLUSTERS])]
        if smaller := self.clusters[MOST_CLUSTERS:]:
            largest = len(smaller[0].members)
            blocks.append(
                [f"and {counted(len(smaller), 'more cluster')} of {'up to ' * (largest > 2)}{largest} tunes"]
            )
        if len(self) <= MOST_TUNES:
            blocks.append(["Nearest tunes (* is beyond chance)", *chain(*map(_neighbour_lines, self))])
        elif any(each.label for each in self):
            blocks += self._label_blocks()
        blocks.append(self.accuracy_lines())
        return "\n\n".join("\n".join(printable(line).rstrip() for line in block) for block in blocks if block)

    def _label_blocks(self) -> list[list[str]]:
        unlabelled = [each for each in self if not each.label]
        placed = [each for each in unlabelled if each.family]
        doubted = [each for each in self if each.is_doubted]
        blocks = []
        if unlabelled:
            heading = f"{len(placed):,} of {counted(len(unlabelled), 'unlabelled tune')} placed"
            blocks.append([heading, *_verdict_lines(placed)])
        if doubted:
            heading = f"{counted(len(doubted), 'labelled tune')} nearest to another family"
            blocks.append([heading, *_verdict_lines(doubted)])
        return blocks

    def accuracy_lines(self) -> list[str]:
        if self.accuracy is None:
            return []
        scored = self.confusion.total()
        left_out = sum(bool(each.label) for each in self) - scored
        note = f", leaving out {left_out:,} alone in their families" if left_out else ""
        return [f"Leave-one-out accuracy: {self.accuracy:.1%} of {scored:,} tunes{note}"]

    def to_html(self) -> str:
        """One offline page, where each cluster's tunes stand bar under bar and can be heard."""
        from motivic.report.families_page import render_families

        return render_families(self, self.clusters, self.facts + self.accuracy_lines(), self.workers)

    def json_objects(self) -> list[dict[str, Any]]:
        return [placement.to_dict() for placement in self]

    def to_dict(self) -> dict[str, Any]:
        """Its `tunes` are the lines that the command prints with --json."""
        facts = {"format_version": FORMAT_VERSION, "method": self.method, "accuracy": self.accuracy}
        clusters = {cluster.name: [each.id for each in cluster.members] for cluster in self.clusters}
        return facts | {"clusters": clusters, "tunes": self.json_objects()}


def _cluster_lines(cluster: Cluster) -> list[str]:
    # One more line would only say "and 1 more".
    shown = cluster.members[: MOST_MEMBERS + (len(cluster.members) == MOST_MEMBERS + 1)]
    rows = [(each.id, printable(each.tune.own_title, LONGEST_NAME), each.label or "") for each in shown]
    return [
        f"{cluster.name}: {len(cluster.members):,} tunes",
        *aligned(rows, "  "),
        *_rest(cluster.members, len(shown)),
    ]


def _verdict_lines(placements: Sequence[Placement]) -> list[str]:
    return [
        *(f"  {_with_verdict(each)}" for each in placements[:MOST_VERDICTS]),
        *_rest(placements, MOST_VERDICTS),
    ]


def _rest(placements: Sequence[Placement], shown: int) -> list[str]:
    return [f"  and {len(placements) - shown:,} more"] if len(placements) > shown else []


def _with_verdict(placement: Placement) -> str:
    return ": ".join(filter(None, [placement.tune.name, placement.verdict]))


def _neighbour_lines(placement: Placement) -> list[str]:
    return [
        _with_verdict(placement),
        *(
            f"  {other.score:5.2f}{'*' if other.beyond_chance else ' '} {other.id}  {other.label or ''}"
            for other in placement.neighbours
        ),
    ]


def families(
    paths: Source | Iterable[Source],
    labels: str | Path | Mapping[str, object] | None = None,
    top: int = 5,
    method: str = "alignment",
    *,
    workers: int | None = None,
    progress: bool = False,
    **options: Unpack[SongOptions],
) -> Families:
    """Group tunes into clusters of variants, and find each one's nearest tunes and likely family.

    Args:
        paths: Folders and pieces, of any kind that `load_song` takes.
        labels: A table of ids and families, or a mapping from one to the other. Clusters need none.
        top: How many neighbours each tune gets.
        method: "alignment" or "symchm".
        workers: How many processes read the pieces and make the page. By default, one a core if that pays.
        progress: Show a bar on a terminal.
        options: `tracks`, which hold the melody, and the other options of `load_song`.

    Returns:
        The placements and clusters. Pieces that cannot be read, and labels that match no tune, are
        listed in it. Each list gives one warning.
    """
    method_named(method)
    if not isinstance(top, Integral) or top < 1:
        raise UsageError(f"top must be a whole number of at least 1, not {top!r}")
    rows = None if labels is None else label_rows(labels)
    tunes, failures = read_tunes(find_inputs(paths), options, workers, progress)
    if not tunes:
        raise MotivicError(failures[0] if failures else "no files were given")
    result = Families.of(tunes, rows, top, method, failures, workers)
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
