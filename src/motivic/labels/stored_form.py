"""The form of an analysis file, in the music as it is now."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from motivic.labels.alignment import Alignment
from motivic.labels.label_file import LabelFile, commonest, unused_label
from motivic.labels.placed_harmony import corrected_keys
from motivic.labels.stored_spans import Span, check_tiling, gaps_between, moved_spans, tiled
from motivic.layers.findings import Findings
from motivic.layers.form import Form, Section, passages_between
from motivic.layers.form.hearing import key_of
from motivic.layers.form.sections import measured
from motivic.layers.harmony import Harmony
from motivic.output import has_checksum
from motivic.song import Song
from motivic.text import letter_label


def stored_form(
    file: LabelFile, alignment: Alignment, found: Findings, harmony: Harmony
) -> tuple[Form, list[str]]:
    """The form of an analysis that has one, and a sentence on each thing that could not be kept.

    New music gets the sections and phrases that are found in it. If the file or its music has changed,
    transpositions are worked out again. Keys that are missing or outdated come from `harmony`.
    """
    entry, song, edges = file.entry, found.song, found.song.grid.edges
    remarks: list[str] = []
    layers = []
    for kind in "section", "phrase":
        old = [
            Span(float(each["start"]), float(each["end"]), each)
            for each in entry.get(f"{kind}s") or entry["sections"]
        ]
        if not has_checksum(entry):  # release 0.2.0 wrote forms that ended too soon
            check_tiling(kind, old, alignment.edges)
        placed = moved_spans(old, alignment, edges)
        kept = {id(span.entry) for span in placed}
        lost = [str(span.entry["label"]) for span in old if id(span.entry) not in kept]
        if lost and not remarks:
            remarks.append(f"Not in the music, and left out: {kind} {', '.join(lost)}.")
        layers.append([*placed, *_new_passages(kind, placed, found)])
    spans = tiled(layers[0], edges[0], edges[-1], edges)
    every_phrase = tiled(layers[1], edges[0], edges[-1], edges)
    sections = _passages(spans, song)
    phrases = _passages([own for span in spans for own in tiled(every_phrase, *span[:2], edges)], song)
    if alignment.has_changed or not file.is_untouched:
        phrases, sections = (measured(song, found.vectors, each) for each in (phrases, sections))
        # The user may have corrected a section's key, which stands unless the keys under it have changed.
        corrected = corrected_keys(entry, alignment)
        for index, (section, (_, _, stored)) in enumerate(zip(sections, spans, strict=True)):
            is_kept = section.key and harmony.keys and not alignment.semitones.any()
            if not is_kept or any(
                key.start < stored["end"] and stored["start"] < key.end for key in corrected
            ):
                sections[index] = replace(section, key=key_of(section, harmony))
    name = _optional_text(entry.get("form"))
    is_same_plan = [span.entry for span in spans] == entry["sections"]
    if name and not is_same_plan and name != found.form.name:
        remarks.append(f"With other sections, the form is no longer called {name}.")
        name = None
    return Form(sections, phrases, name), remarks


def _new_passages(kind: str, placed: list[Span], found: Findings) -> Iterator[Span]:
    """Those that are found mainly where none is placed, with the user's letters and names if they return."""
    if not (gaps := gaps_between(placed, found.song.grid.edges)):
        return
    passages: list[Section] = getattr(found.form, f"{kind}s")
    letters = commonest(
        (own.label, str(span.entry["label"]))
        for own, span in product(passages, placed)
        if span.start < (own.start + own.end) / 2 < span.end
    )
    for own, gap in product(passages, gaps):
        start, end = max(own.start, gap[0]), min(own.end, gap[1])
        if 2 * (end - start) < own.end - own.start:
            continue
        taken = [*letters.values(), *(str(span.entry["label"]) for span in placed)]
        label = letters.setdefault(own.label, unused_label(taken, letter_label))
        names = {span.entry.get("name") for span in placed if span.entry["label"] == label} or {own.name}
        name = names.pop() if len(names) == 1 else None
        yield Span(start, end, {"label": label, "name": name, "varied": own.varied})


def _passages(spans: list[Span], song: Song) -> list[Section]:
    starts, ends = np.array([span[:2] for span in spans], float).T
    return [
        Section(
            **vars(passage),
            label=str(stored["label"]),
            varied=bool(stored.get("varied")),
            name=_optional_text(stored.get("name")),
            key=_optional_text(stored.get("key")),
            semitones=stored.get("semitones", 0),
        )
        for (_, _, stored), passage in zip(spans, passages_between(song, starts, ends), strict=True)
    ]


def _optional_text(value: object) -> str | None:
    return str(value) if value else None
