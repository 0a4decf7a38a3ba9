"""Lays one label file on a song, which may have changed since, and says what could not be placed."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from motivic.arrays import NONE
from motivic.errors import MotivicError
from motivic.labels.alignment import Alignment, align, has_its_motifs, is_unchanged
from motivic.labels.matching import (
    Entry,
    LabelFile,
    OtherMusicError,
    are_own_barlines,
    bars_around,
    middles,
    on_stored_bars,
    part_indexes,
    unused_letter,
)
from motivic.labels.outline import points_of
from motivic.labels.stored_form import stored_form
from motivic.labels.stored_patterns import stored_patterns
from motivic.layers.findings import Findings
from motivic.layers.form import Form
from motivic.layers.motifs import BarLabels, PartAnalysis
from motivic.layers.patterns import MAX_NOTES, Pattern
from motivic.melody import Relation
from motivic.music.occurrence import bar_ranges
from motivic.output import has_checksum
from motivic.reading.parts import group_tracks
from motivic.song import Song, open_song

UNKNOWN = ""  # the label of a bar that a file does not cover, where None is a bar in no motif


@dataclass(frozen=True)
class Corrections:
    """The user's labels, on the song as it is now. A layer that they do not give is None.

    Attributes:
        found: What Motivic finds in the song, which is on the bars that the labels were made for.
        motifs: Each part's label for each bar.
        cautions: Sentences on what was moved, left out or found anew.
        entry: The analysis file that they come from, if its music has not changed.
        are_motifs_untouched: Whether their file is known to have them as Motivic found them.
    """

    found: Findings
    motifs: list[BarLabels] | None = None
    form: Form | None = None
    patterns: list[Pattern] | None = None
    cautions: list[str] = field(default_factory=list)
    entry: Entry | None = None
    are_motifs_untouched: bool = False

    @property
    def labels(self) -> list[BarLabels] | None:
        """The motifs that the user gave, and no others."""
        return self.motifs and [[label or None for label in labels] for labels in self.motifs]

    def parts(self) -> list[PartAnalysis]:
        """The user's motifs, with those that are found in the bars and the parts that they do not cover."""
        if not self.motifs:
            return self.found.motifs
        parts = []
        for index, labels in enumerate(self.motifs):
            if UNKNOWN in labels:
                fresh = self.found.motifs[index].labels
                labels, letters = _spread(labels, fresh), dict[str | None, str | None]({None: None})
                for own in (own for own, label in zip(fresh, labels, strict=True) if label == UNKNOWN):
                    letters.setdefault(own, unused_letter([*labels, *letters.values()]))
                labels = [
                    letters[own] if label == UNKNOWN else label
                    for own, label in zip(fresh, labels, strict=True)
                ]
            parts.append(labels)
        return self.found.described(parts)


def place(file: LabelFile, found: Findings, path: str | Path) -> Corrections:
    """Raises OtherMusicError if the file was made for another piece."""
    found, remarks = found.of(_in_its_parts(found.song, file)), []
    own, alignment = found.song, Alignment.unmoved(file.bars.edges)
    is_checked = bool(file.fingerprint or file.is_outlined)
    if is_unchanged(file, own):
        found = found.of(_on_its_bars(own, file))
        # Release 0.1.0 kept nothing of the notes but their count.
        is_doubtful = file.is_whole and not is_checked and not has_its_motifs(file, found, alignment)
        if is_doubtful and file.title not in (None, own.piece.title):
            raise OtherMusicError(file.refusal)
    else:
        try:
            alignment, is_doubtful = align(file, found := found.of(own.ruled())), False
            found = found.of(_on_moved_bars(found.song, alignment))
        except OtherMusicError:
            if is_checked or file.entry:
                raise
            found, is_doubtful = found.of(_on_its_bars(own, file)), True
    song, entry = found.song, file.entry or {}
    if is_doubtful:
        remarks.append("It keeps none of its notes, and its motifs do not tell that it is for this music.")
    remarks += _changes(file, alignment, song)
    if song is not own and entry.get("grid") != "given" and _overrules_stated_bars(song, own):
        remarks.append("Its bars are used, and not those that the music states; --metre overrules them.")

    motifs = form = patterns = None
    if file.motifs and "motifs" in found.layers:
        given = part_indexes(song, file.motifs)
        motifs = [_moved_labels(given.get(part), alignment, song, part) for part in range(len(song.parts))]
        if alignment.is_misbarred(song):
            remarks.append("Its barlines are not these, so each bar has the motif that lay at its middle.")
    is_untouched = has_checksum(entry) and entry["method"] != "labels"
    is_as_found = is_untouched and not alignment.has_changed
    if (entry.get("sections") or entry.get("phrases")) and "form" in found.layers:
        form, more = stored_form(entry, alignment, found, is_as_found)
        remarks += more
    # Release 0.2.0 stored an empty list where it had sought none.
    were_sought = (
        entry.get("patterns") is not None and sum(p.get("note_count", 0) for p in entry["parts"]) <= MAX_NOTES
    )
    if were_sought and "patterns" in found.layers:
        patterns, more = stored_patterns(entry, alignment, found, is_as_found)
        remarks += more
    cautions = [" ".join([f"{Path(path).name}:", *remarks])] * bool(remarks)
    current = None if alignment.has_changed else file.entry
    return Corrections(found, motifs, form, patterns, cautions, current, is_untouched)


def _in_its_parts(song: Song, file: LabelFile) -> Song:
    """With the tracks that were chosen for the labels, where they made a part that the song does not have."""
    names = [part["name"] for part in file.entry["parts"]] if file.entry else list(file.motifs or ())
    if (
        "tracks" in song.options
        or len(names) != 1
        or names[0].casefold() in map(str.casefold, group_tracks(song.piece))
    ):
        return song
    for tracks in (file.entry or {}).get("chosen_tracks"), names[0].split(" + "):
        try:
            if tracks and (chosen := open_song(song, tracks=tracks)).parts[0].name == names[0]:
                return chosen
        except MotivicError:
            continue
    return song


def _on_its_bars(song: Song, file: LabelFile) -> Song:
    moved = on_stored_bars(song, file.bars)
    if moved is song or not (entry := file.entry):
        return moved
    grid = replace(moved.grid, source=entry["grid"], metre=entry["metre"], pickup=entry["pickup"])
    return replace(moved, fixed_grid=replace(grid, sure=entry.get("bars_sure", True)))


def _on_moved_bars(song: Song, alignment: Alignment) -> Song:
    """A score keeps its own bars. So does music whose barlines are where the stored ones have gone."""
    if song.piece.written_bars is not None or not alignment.is_misbarred(song):
        return song
    bars = bars_around(song, *alignment.new_bars)
    return on_stored_bars(song, bars) if bars else song


def _overrules_stated_bars(song: Song, own: Song) -> bool:
    if not own.has_bars or own.grid.source != "notated":
        return False
    return own.grid.metre != song.grid.metre or not are_own_barlines(own, song.grid.edges)


def _changes(file: LabelFile, alignment: Alignment, song: Song) -> list[str]:
    if not alignment.has_changed:
        return []
    offsets, semitones = np.unique(alignment.offsets[alignment.kept]), alignment.semitones[alignment.kept]
    remarks = []
    if semitones.any():
        remarks.append(
            "It is partly transposed." if np.ptp(semitones) else f"It is {Relation(int(semitones[0]))}."
        )
    # A bar that is only played more or less often is neither new nor gone.
    old, is_new = np.asarray(file.bars.numbers), alignment.is_new(middles(song.grid.edges))
    if gone := np.setdiff1d(old, old[alignment.kept]).tolist():
        remarks.append(f"The old {_bars(gone)} gone.")
    if new := np.setdiff1d(song.grid.numbers, song.grid.numbers[~is_new]).tolist():
        remarks.append(f"{_bars(new).capitalize()} new.")
    if offsets.any():
        remarks.append("The labels have moved with their bars.")
    if len(offsets) > 1 and not file.is_outlined:
        remarks.append("Check them around the change, as this file keeps few notes.")
    return ["The music has changed.", *remarks] if remarks else []


def _bars(numbers: list[int]) -> str:
    return f"bars {bar_ranges(numbers)} are" if len(set(numbers)) > 1 else f"bar {bar_ranges(numbers)} is"


def _moved_labels(labels: BarLabels | None, alignment: Alignment, song: Song, part: int) -> BarLabels:
    """A new bar that repeats a labelled one has its label. Other new bars are UNKNOWN."""
    times = middles(song.grid.edges)
    if labels is None:
        return [UNKNOWN] * len(times)
    moved = [None if bar == NONE else labels[bar] for bar in alignment.bars_at(times).tolist()]
    if not alignment.has_changed:
        return moved
    bars = song.part_bars[part]
    notes = [points_of(bars[bar]).round(2).tobytes() for bar in range(len(bars))]
    known = [
        UNKNOWN if is_new else label for label, is_new in zip(moved, alignment.is_new(times), strict=True)
    ]
    return _spread(_spread(known, song.first_heard_bars.tolist()), notes)


def _spread(labels: BarLabels, groups: Sequence[Hashable]) -> BarLabels:
    """Each UNKNOWN bar takes the commonest label of the others in its group, if it has one."""
    commonest: dict[Hashable, str | None] = {}
    for (group, label), _ in Counter(zip(groups, labels, strict=True)).most_common():
        if group is not None and label != UNKNOWN:
            commonest.setdefault(group, label)
    return [
        commonest.get(group, label) if label == UNKNOWN else label
        for group, label in zip(groups, labels, strict=True)
    ]
