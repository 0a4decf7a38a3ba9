"""Joins a song's several label files. What differs in one from what Motivic finds is the user's change."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from motivic.errors import MotivicError
from motivic.labels.matching import unused_letter
from motivic.labels.placing import UNKNOWN, Corrections
from motivic.layers.form import Form
from motivic.layers.motifs import BarLabels
from motivic.layers.patterns import Pattern


class _Conflict(Exception):
    """With words for where the files differ."""


def merged(versions: Mapping[Path, Corrections]) -> Corrections:
    """All that the user changed in any of the files. Changes that clash are an error that names them."""
    first, *others = every = list(versions.values())
    if not others:
        return first
    found, song = first.found, first.found.song
    try:
        for other in (each.found.song for each in others):
            if [part.name for part in other.parts] != [part.name for part in song.parts]:
                raise _Conflict("their parts")
            if len(other.grid) != len(song.grid) or not np.allclose(
                other.grid.edges, song.grid.edges, atol=0.5
            ):
                raise _Conflict("their barlines")
        form = _changed([each.form for each in every], lambda: found.form, _form_key, "the form")
        patterns = _changed(
            [each.patterns for each in every], lambda: found.patterns, _patterns_key, "the patterns"
        )
        every_version = [each.motifs for each in every if each.motifs]
        given = [each.motifs for each in every if each.motifs and not each.are_motifs_untouched]
        given = given or every_version[:1]
        motifs = [_merged_part(first, part, list(own)) for part, own in enumerate(zip(*given, strict=True))]
    except _Conflict as conflict:
        raise MotivicError(
            f"{song.piece.source}: its labels differ in {' and '.join(map(str, versions))}, at {conflict}; "
            "make them agree, or keep the corrected one only"
        ) from None
    cautions = [caution for each in every for caution in each.cautions]
    return replace(first, motifs=motifs or None, form=form, patterns=patterns, cautions=cautions, entry=None)


def _changed(layers: list[Any], find: Callable[[], Any], key: Callable[[Any], Hashable], name: str) -> Any:
    """Of the versions of a layer, the one that is not as it is found."""
    versions = {key(layer): layer for layer in layers if layer is not None}
    if len(versions) > 1:
        versions.pop(key(find()), None)
    if len(versions) > 1:
        raise _Conflict(name)
    return next(iter(versions.values()), None)


def _form_key(form: Form) -> Hashable:
    spans = [*form.sections, *form.phrases]
    return form.name, *((each.label, each.name, each.key, each.varied, each.start) for each in spans)


def _patterns_key(patterns: list[Pattern] | None) -> Hashable:
    return tuple((each.label, *(own.line.tobytes() for own in each.statements)) for each in patterns or ())


def _merged_part(first: Corrections, part: int, versions: list[BarLabels]) -> BarLabels:
    """Bar by bar. A motif is known by its bars, since letters may differ and a MIDI file has no names."""
    versions = [labels for labels in versions if set(labels) != {UNKNOWN}] or versions
    if all(labels == versions[0] for labels in versions):
        return versions[0]
    song, found = first.found.song, first.found.motifs[part].labels
    # Each file's motifs are those of the first where they share most bars, or else new ones.
    motifs = [_as_motifs_of(found, versions[0], 0)]
    for index, labels in enumerate(versions[1:], 1):
        motifs.append(_as_motifs_of(found, labels, index, motifs))
    bars = [set(own) - {UNKNOWN} or {UNKNOWN} for own in zip(*motifs, strict=True)]
    # If all agree against it, then what is found today is not what the user was given, and tells no change.
    is_base = all(len(own) > 1 or own <= {usual, UNKNOWN} for own, usual in zip(bars, found, strict=True))
    chosen = []
    for number, own, usual in zip(song.grid.numbers, bars, found, strict=True):
        if len(own := own - {usual} if is_base and len(own) > 1 else own) > 1:
            raise _Conflict(f"bar {number} of {song.parts[part].name}")
        chosen.append(own.pop())
    names: dict[Hashable, str | None] = {None: None, UNKNOWN: UNKNOWN}
    for motif in dict.fromkeys(each for each in chosen if each):
        given = [
            str(labels[own.index(motif)])
            for labels, own in zip(versions, motifs, strict=True)
            if motif in own
        ]
        # A name says more than a letter, and a changed letter more than the found one.
        words = {name for name in given if not (name.isascii() and name.isupper() and len(name) < 3)}
        if len(words) > 1:
            raise _Conflict(f"the name of a motif of {song.parts[part].name} ({' or '.join(sorted(words))})")
        name = next(iter([*words, *(each for each in given if each != motif), *given]))
        names[motif] = unused_letter([*names.values(), *found]) if name in names.values() else name
    return [names[motif] for motif in chosen]


def _as_motifs_of(
    found: BarLabels, labels: BarLabels, file: int, earlier: list[list[Any]] | None = None
) -> list[Any]:
    """For each bar, the found motif or the earlier file's that its own stands for. No two stand for one."""
    motifs: dict[str | None, Any] = {None: None, UNKNOWN: UNKNOWN}
    for other in found, *(earlier or ()):
        for (label, motif), _ in Counter(zip(labels, other, strict=True)).most_common():
            if label not in motifs and motif not in motifs.values():
                motifs[label] = motif
    return [motifs.get(label, (file, label)) for label in labels]
