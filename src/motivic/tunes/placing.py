"""From files to each tune's neighbours and family."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from os import PathLike
from pathlib import Path

import numpy as np

from motivic.errors import MotivicError, UsageError
from motivic.reading import find_files
from motivic.reading.batches import try_pieces, warn_of
from motivic.tunes.family_labels import Labels, Rows, label_rows, match_labels
from motivic.tunes.ranking import method_named
from motivic.tunes.results import Families, Neighbour, Placement
from motivic.tunes.tune import Tune, make_tune, with_distinct_ids


def families(
    paths: str | Path | Iterable[str | Path],
    labels: str | Path | Mapping[str, object] | None = None,
    top: int = 5,
    method: str = "alignment",
    tracks: Sequence[str | int] = (),
) -> Families:
    """Find the `top` nearest tunes of each tune under `paths`, and with `labels` its likely family.

    `labels` is a table of ids and families, or a mapping from one to the other. Files that cannot be read
    and labels that match no tune each give one warning, and are listed in the result.
    """
    method_named(method)
    if not isinstance(top, Integral) or top < 1:
        raise UsageError(f"top must be a whole number of at least 1, not {top!r}")
    rows = None if labels is None else label_rows(labels)
    tunes, failures = list[Tune](), list[str]()
    for file in find_files([paths] if isinstance(paths, str | PathLike) else paths):
        failures += try_pieces(file, lambda piece: tunes.append(make_tune(piece, tracks)))
    if not tunes:
        raise MotivicError(failures[0] if failures else "no files were given")
    result = replace(place_tunes(with_distinct_ids(tunes), rows, top, method), failures=failures)
    warn_of(failures)
    if unmatched := result.unmatched_labels:
        warnings.warn(
            f"see the result's unmatched_labels ({len(unmatched)}), such as {unmatched[0]}", stacklevel=2
        )
    return result


def place_tunes(tunes: Sequence[Tune], rows: Rows | None, top: int, method: str) -> Families:
    """A tune takes the family of the nearest other labelled tune; an unlabelled one only if that is close."""
    ranker = method_named(method)
    labels = Labels([None] * len(tunes), []) if rows is None else match_labels(rows, tunes)
    labelled = np.array([family is not None for family in labels.families])
    rankings = ranker.rank([tune.melody for tune in tunes], top, np.flatnonzero(labelled))

    def neighbour(other: int, score: float) -> Neighbour:
        return Neighbour(tunes[other].id, round(float(score), 5), labels.families[other])

    placements = []
    for tune, label, (others, scores) in zip(tunes, labels.families, rankings, strict=True):
        nearest = next(map(neighbour, others[labelled[others]], scores[labelled[others]]), None)
        family = nearest.label if nearest and (label or nearest.score >= ranker.close) else None
        neighbours = list(map(neighbour, others[:top], scores[:top]))
        placements.append(Placement(tune, tune.id, label, family, nearest, neighbours))
    return Families(placements, method, labels.unmatched)
