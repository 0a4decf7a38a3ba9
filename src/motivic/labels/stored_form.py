"""The form in an analysis file: how it is written, and how it is laid on the music as it is now.

Its levels and its reason depend on each other. So `form_check` has digests of what Motivic wrote, which tell
what a person has changed, and what must follow.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, product

import numpy as np

from motivic.arrays import Floats
from motivic.labels.alignment import Alignment
from motivic.labels.label_file import Entry, LabelFile, commonest, unused_label
from motivic.labels.placed_harmony import corrected_keys
from motivic.labels.stored_harmony import digest
from motivic.labels.stored_spans import Span, check_tiling, gaps_between, moved_spans, tiled
from motivic.layers.findings import Findings
from motivic.layers.form import Form, Section, passages_between
from motivic.layers.form.hearing import key_of
from motivic.layers.form.sections import measured
from motivic.layers.harmony import Harmony
from motivic.output import has_checksum
from motivic.song import Song
from motivic.text import letter_label

_LEVELS = ("divisions", "sections", "phrases")


def form_entries(form: Form) -> Entry:
    """What an analysis file has of the form."""
    levels = {name: [each.to_dict() for each in getattr(form, name)] for name in _LEVELS}
    check = _starts(levels["divisions"]), _labels(levels["sections"]), _grounds(form), digest(form.reason)
    return {"form": form.name, "form_reason": form.reason, **levels, "form_check": " ".join(check)}


def _starts(level: list[Entry]) -> str:
    return digest(*(each["start"] for each in level))


def _labels(level: list[Entry]) -> str:
    return digest(*(each.get(key) for each in level for key in ("label", "varied", "name", "key", "start")))


def _grounds(form: Form) -> str:
    """All that a reason may speak of: the form's name, what returns, and where and in which key."""
    facts: list[object] = [form.name]
    for level in form.divisions, form.sections:
        labels = [each.label for each in level]
        facts += (fact for each in level for fact in (labels.index(each.label), each.bar, each.key))
    return digest(*facts)


def stored_form(
    file: LabelFile, alignment: Alignment, found: Findings, harmony: Harmony
) -> tuple[Form, list[str]]:
    """The form of an analysis that has one, and a sentence on each thing that could not be kept.

    New music gets what is found in it. If the file or its music has changed, transpositions are worked out
    again. Keys that are missing or outdated come from `harmony`.
    """
    entry, song, edges = file.entry, found.song, found.song.grid.edges
    check, corrected = str(entry.get("form_check")).split(), corrected_keys(entry, alignment)

    def passages(spans: list[Span], has_keys: bool = True) -> list[Section]:
        own = _passages(spans, song)
        if file.is_untouched and not alignment.has_changed and all("key" in each.entry for each in spans):
            return own
        own = measured(song, found.vectors, own)
        for index, (_, _, stored) in enumerate(spans if has_keys else ()):
            # The user may have corrected a key, which stands unless the keys under it have changed.
            is_kept = own[index].key and harmony.keys and not alignment.semitones.any()
            if not is_kept or any(
                key.start < stored["end"] and stored["start"] < key.end for key in corrected
            ):
                own[index] = replace(own[index], key=key_of(own[index], harmony))
        return own

    sections, phrases = (_laid(level, entry, alignment, found) for level in _LEVELS[1:])
    if not entry.get("divisions"):
        divisions = _divisions_by_name(sections)
    elif _labels(entry["divisions"]) in check:  # they only restate the sections as those were
        divisions = sections
    elif _starts(entry["divisions"]) in check:
        divisions = _around(sections, _laid("divisions", entry, alignment, found))
    else:
        divisions = _laid("divisions", entry, alignment, found)
        sections = _within(divisions, sections, edges)

    remarks = _losses("sections", entry, sections) or _losses("phrases", entry, phrases)
    name, reason = (_optional_text(entry.get(field)) for field in ("form", "form_reason"))
    has_its_plan = _entries(sections) == entry["sections"] or _entries(divisions) == entry.get("divisions")
    if name and alignment.has_changed and not has_its_plan and name != found.form.name:
        remarks.append(f"With other sections, the form is no longer called {name}.")
        name = None
    form = Form(passages(sections), passages(_within(sections, phrases, edges), has_keys=False), name)
    form = form if divisions is sections else replace(form, divisions=passages(divisions))
    is_outdated = digest(reason) in check and (_grounds(form) not in check or alignment.is_rewritten.any())
    return replace(form, reason=None if is_outdated else reason), remarks


def _laid(level: str, entry: Entry, alignment: Alignment, found: Findings) -> list[Span]:
    """What is left of one level, and what is found in new music. Together they tile the song."""
    stored, edges = entry.get(level) or entry["sections"], found.song.grid.edges
    old = [Span(float(each["start"]), float(each["end"]), each) for each in stored]
    if not has_checksum(entry):  # release 0.2.0 wrote forms that ended too soon
        check_tiling(level.removesuffix("s"), old, alignment.edges)
    placed = moved_spans(old, alignment, edges)
    return tiled([*placed, *_new_passages(level, placed, found)], edges[0], edges[-1], edges)


def _losses(level: str, entry: Entry, spans: list[Span]) -> list[str]:
    kept = set(map(id, _entries(spans)))
    lost = [str(each["label"]) for each in entry.get(level) or () if id(each) not in kept]
    return [f"Not in the music, and left out: {level.removesuffix('s')} {', '.join(lost)}."] * bool(lost)


def _within(outer: list[Span], inner: list[Span], edges: Floats) -> list[Span]:
    """The `inner` spans, split wherever an outer one starts."""
    return [own for span in outer for own in tiled(inner, span.start, span.end, edges)]


def _around(inner: list[Span], outer: list[Span]) -> list[Span]:
    """The `outer` spans, each made of the inner ones whose middles it holds."""
    starts = [span.start for span in outer[1:]]
    runs = groupby(inner, lambda span: np.searchsorted(starts, (span.start + span.end) / 2))
    return [_joined(list(run), outer[index].entry) for index, run in runs]


def _divisions_by_name(sections: list[Span]) -> list[Span]:
    """Release 0.2.0 had none, but gave a name such as "exposition" to several different sections in a row."""
    runs = [list(run) for _, run in groupby(sections, lambda span: span.entry.get("name") or id(span))]
    if all(len({str(span.entry["label"]) for span in run}) == 1 for run in runs):
        return sections
    divisions, letters = [], dict[str, str]()
    for run in runs:
        name = run[0].entry.get("name")
        label = letters.setdefault(str(name or run[0].entry["label"]), letter_label(len(letters)))
        divisions.append(_joined(run, {"label": label, "name": name}))
    return divisions


def _entries(spans: list[Span]) -> list[Entry]:
    return [span.entry for span in spans]


def _joined(run: list[Span], entry: Entry) -> Span:
    return Span(run[0].start, run[-1].end, entry)


def _new_passages(level: str, placed: list[Span], found: Findings) -> Iterator[Span]:
    """Those that are found mainly where none is placed, with the user's letters and names if they return."""
    if not (gaps := gaps_between(placed, found.song.grid.edges)):
        return
    passages: list[Section] = getattr(found.form, level)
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
