"""Joins a song's several label files. What differs in one from what Motivic finds is the user's change."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from motivic.errors import MotivicError
from motivic.labels.barlines import ROUNDING
from motivic.labels.label_file import unused_label
from motivic.labels.placing import UNKNOWN, Corrections
from motivic.layers.findings import Findings
from motivic.layers.form import Form
from motivic.layers.harmony import Harmony
from motivic.layers.motifs import BarLabels
from motivic.layers.patterns import Pattern
from motivic.text import letter_label, motif_label, pattern_label

_LETTERS = [letter_label(index) for index in range(26 * 27)]


class _Conflict(Exception):
    """With words for where the files differ."""


def merged(versions: Mapping[Path, Corrections]) -> Corrections:
    """All that the user changed in any of the files. Changes that clash are an error that names them."""
    touched = [each for each in versions.values() if not each.is_untouched]
    first, *_ = every = touched or list(versions.values())[:1]
    found, song = first.found, first.found.song
    try:
        for other in (each.found.song for each in versions.values()):
            if [part.name for part in other.parts] != [part.name for part in song.parts]:
                raise _Conflict("their parts")
            edges = other.grid.edges, song.grid.edges
            if len(other.grid) != len(song.grid) or not np.allclose(*edges, atol=ROUNDING):
                raise _Conflict("their barlines")
        form, patterns = _changed(every, "form", _form_key), _changed(every, "patterns", _patterns_key)
        harmony = _changed(every, "harmony", _harmony_key)
        parts = zip(*(each.motifs for each in every if each.motifs), strict=True)
        motifs = [_merged_part(found, part, list(own)) for part, own in enumerate(parts)]
    except _Conflict as conflict:
        raise MotivicError(
            f"{song.piece.source}: its labels differ in {' and '.join(map(str, versions))}, at {conflict}; "
            "make them agree, or keep the corrected one only"
        ) from None
    cautions = [caution for each in every for caution in each.cautions]
    return replace(
        first, motifs=motifs or None, form=form, patterns=patterns, harmony=harmony, cautions=cautions
    )


def _changed(every: list[Corrections], layer: str, key: Callable[[Any], Hashable]) -> Any:
    """Of the versions of a layer, the one that is not as it is found."""
    versions = {key(own): own for each in every if (own := getattr(each, layer)) is not None}
    if len(versions) > 1:
        versions.pop(key(getattr(every[0].found, layer)), None)
    if len(versions) > 1:
        raise _Conflict(f"the {layer}")
    return next(iter(versions.values()), None)


def _form_key(form: Form) -> Hashable:
    spans = [*form.divisions, *form.sections, *form.phrases]
    return (
        form.name,
        form.reason,
        *((each.label, each.name, each.key, each.varied, each.start) for each in spans),
    )


def _harmony_key(harmony: Harmony) -> Hashable:
    return (
        harmony.key,
        *((each.key, round(each.start, 3)) for each in harmony.keys),
        *((each.symbol, each.numeral, round(each.start, 3), round(each.end, 3)) for each in harmony.chords),
        *((each.type, each.key, round(each.start, 3)) for each in harmony.cadences),
    )


def _patterns_key(patterns: list[Pattern] | None) -> Hashable:
    return tuple(
        (_as_today(each.label, pattern_label), *(own.line.tobytes() for own in each.statements))
        for each in patterns or ()
    )


def _as_today(label: str, kind: Callable[[int], str]) -> str:
    """Releases 0.1.0 and 0.2.0 gave patterns and motifs letters, so B for P2 is no change of the user's."""
    return kind(_LETTERS.index(label)) if label in _LETTERS else label


def _merged_part(findings: Findings, part: int, versions: list[BarLabels]) -> BarLabels:
    """Bar by bar. A motif is known by its bars, since labels may differ and a MIDI file has no names."""
    versions = [labels for labels in versions if set(labels) != {UNKNOWN}] or versions
    if all(labels == versions[0] for labels in versions):
        return versions[0]
    song, found = findings.song, findings.motifs[part].labels
    motifs: list[Sequence[Hashable]] = []
    for labels in versions:
        motifs.append(_as_motifs_of([found, *motifs], labels))
    bars = [set(own) - {UNKNOWN} or {UNKNOWN} for own in zip(*motifs, strict=True)]
    # If all agree against it, then what is found today is not what the user was given, and tells no change.
    if all(len(own) > 1 or own <= {usual, UNKNOWN} for own, usual in zip(bars, found, strict=True)):
        bars = [own - {usual} or own for own, usual in zip(bars, found, strict=True)]
    if clashes := [number for number, own in zip(song.grid.numbers, bars, strict=True) if len(own) > 1]:
        raise _Conflict(f"bar {clashes[0]} of {song.parts[part].name}")
    chosen, names = [own.pop() for own in bars], dict[Hashable, str | None]({None: None, UNKNOWN: UNKNOWN})
    pairs = dict.fromkeys(zip(chain(*motifs), map(str, chain(*versions)), strict=True))
    for motif in dict.fromkeys(filter(None, chosen)):
        given = [name for own, name in pairs if own == motif]
        words = [name for name in given if not re.fullmatch(r"M\d+", _as_today(name, motif_label))]
        if len(words) > 1:
            raise _Conflict(f"the name of a motif of {song.parts[part].name} ({' or '.join(words)})")
        # A name says most, and then a changed label. A stored letter outlasts today's label.
        name = min(words or given, key=lambda each: (_as_today(each, motif_label) == motif, each == motif))
        is_taken = name in names.values()
        names[motif] = unused_label([*names.values(), *found], motif_label) if is_taken else name
    return [names[motif] for motif in chosen]


def _as_motifs_of(earlier: list[Sequence[Hashable]], labels: BarLabels) -> list[Hashable]:
    """For each bar, the earlier motif with which its own shares most bars, or a new one. No two share one."""
    motifs: dict[str | None, Hashable] = {None: None, UNKNOWN: UNKNOWN}
    for other in earlier:
        for (label, motif), _ in Counter(zip(labels, other, strict=True)).most_common():
            if label not in motifs and motif not in motifs.values():
                motifs[label] = motif
    return [motifs.get(label, (len(earlier), label)) for label in labels]
