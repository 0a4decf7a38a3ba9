"""Lays one label file on a song, which may have changed since, and says what could not be placed."""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from motivic.arrays import NONE, middles
from motivic.errors import MotivicError
from motivic.labels.alignment import Alignment, align
from motivic.labels.barlines import are_own_bars, in_given_metre
from motivic.labels.label_file import LabelFile, checking_entry, commonest, part_indexes, unused_label
from motivic.labels.outline import music_fingerprint, points_of
from motivic.labels.placed_harmony import placed_harmony
from motivic.labels.stored_form import stored_form
from motivic.labels.stored_patterns import stored_patterns
from motivic.layers.findings import Findings
from motivic.layers.form import Form
from motivic.layers.harmony import Harmony
from motivic.layers.motifs import BarLabels, PartAnalysis
from motivic.layers.patterns import MAX_NOTES, Pattern
from motivic.melody import Relation
from motivic.music.occurrence import bar_ranges
from motivic.reading.parts import group_tracks
from motivic.song import Song, open_song
from motivic.text import motif_label

UNKNOWN = ""  # the label of a bar that a file does not cover, where None is a bar in no motif


@dataclass(frozen=True)
class Corrections:
    """The user's labels, on the song as it is now. A layer that they do not give is None.

    Attributes:
        found: What Motivic finds in the song, which is on the bars that the labels were made for.
        motifs: Each part's label for each bar.
        cautions: Sentences on what was moved, left out or found anew.
        is_untouched: As for their `LabelFile`.
        has_changed: Whether the music has, since.
    """

    found: Findings
    motifs: list[BarLabels] | None = None
    form: Form | None = None
    patterns: list[Pattern] | None = None
    cautions: list[str] = field(default_factory=list)
    is_untouched: bool = True
    has_changed: bool = False
    harmony: Harmony | None = None

    @property
    def labels(self) -> list[BarLabels] | None:
        """The motifs that the user gave, and no others."""
        return self.motifs and [[label or None for label in labels] for labels in self.motifs]

    def parts(self) -> list[PartAnalysis]:
        """The user's motifs, with those that are found in the bars and the parts that they do not cover."""
        if not self.motifs:
            return self.found.motifs
        return self.found.described(
            [
                _completed(own, self.found.motifs[part].labels) if UNKNOWN in own else own
                for part, own in enumerate(self.motifs)
            ]
        )


@checking_entry()
def place(file: LabelFile, found: Findings, path: str | Path) -> Corrections:
    """Raises OtherMusicError if the file was made for another piece."""
    entry, own = file.entry, _retitled(_in_its_parts(found.song, file), file)
    if entry.get("grid") == "given" and file.fingerprint == music_fingerprint(own):
        own = in_given_metre(own, file.bars, str(entry["metre"]), entry.get("bars_sure", True))
    alignment, found = align(file, found.of(own))
    if entry and found.song is not own and not alignment.has_changed:
        grid = replace(found.song.grid, source=entry["grid"], metre=entry["metre"], pickup=entry["pickup"])
        found = found.of(replace(own, fixed_grid=replace(grid, sure=entry.get("bars_sure", True))))
    song = found.song
    remarks = _remarks(file, alignment, song, own)

    motifs = form = patterns = harmony = None
    if file.motifs and "motifs" in found.layers:
        given = part_indexes(song, file.motifs)
        motifs = [_moved_labels(given.get(part), alignment, song, part) for part in range(len(song.parts))]
    if entry and {"harmony", "form"} & set(found.layers):
        harmony, more = placed_harmony(entry, alignment, song)
        remarks += more
    if (entry.get("sections") or entry.get("phrases")) and "form" in found.layers:
        form, more = stored_form(file, alignment, found, harmony or song.harmony)
        remarks += more
    # Release 0.2.0 stored an empty list where it had sought none.
    is_small = sum(part.get("note_count", 0) for part in entry.get("parts", ())) <= MAX_NOTES
    if entry.get("patterns") is not None and is_small and "patterns" in found.layers:
        patterns, more = stored_patterns(entry, alignment, found)
        remarks += more
    cautions = [" ".join([f"{Path(path).name}:", *remarks])] * bool(remarks)
    return Corrections(
        found, motifs, form, patterns, cautions, file.is_untouched, alignment.has_changed, harmony
    )


def _in_its_parts(song: Song, file: LabelFile) -> Song:
    """With the tracks that were chosen for the labels, where they made a part that the song does not have."""
    usual = map(str.casefold, group_tracks(song.piece))
    if file.tracks and "tracks" not in song.options and (name := file.part_names[0]).casefold() not in usual:
        with suppress(MotivicError):
            if (chosen := open_song(song, tracks=file.tracks)).parts[0].name == name:
                return chosen
    return song


def _retitled(song: Song, file: LabelFile) -> Song:
    if not (file.entry.get("title_given") and file.title):
        return song
    return replace(song, piece=replace(song.piece, title=str(file.title), is_title_given=True))


def _remarks(file: LabelFile, alignment: Alignment, song: Song, own: Song) -> list[str]:
    """On how the file's bars fit. `own` is the song on the bars that it would have without the file."""
    remarks = _changes(file, alignment, song) if alignment.has_changed else []
    if alignment.is_doubtful:
        remarks.append("It keeps none of its notes, and its motifs do not tell that it is for this music.")
    is_stated = own.has_bars and own.grid.source == "notated" and file.entry.get("grid") != "given"
    edges = song.grid.edges
    if is_stated and (own.grid.metre != song.grid.metre or not are_own_bars(own, edges[:-1], edges[1:])):
        remarks.append("Its bars are used, and not those that the music states; --metre overrules them.")
    if file.motifs and not are_own_bars(song, *alignment.new_bars):
        remarks.append("Its barlines are not these, so each bar has the motif that lay at its middle.")
    return remarks


def _changes(file: LabelFile, alignment: Alignment, song: Song) -> list[str]:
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


def _completed(labels: BarLabels, found: BarLabels) -> BarLabels:
    """An UNKNOWN bar takes the user's label for the motif that is found in it, or else a new one."""
    labels, new = _spread(labels, found), dict[str | None, str | None]({None: None})
    return [
        new.setdefault(own, unused_label([*labels, *new.values()], motif_label))
        if label == UNKNOWN
        else label
        for own, label in zip(found, labels, strict=True)
    ]


def _spread(labels: BarLabels, groups: Sequence[Hashable]) -> BarLabels:
    """Each UNKNOWN bar takes the commonest label of the others in its group, if it has one."""
    bars = list(zip(groups, labels, strict=True))
    usual = commonest((group, label) for group, label in bars if group is not None and label != UNKNOWN)
    return [usual.get(group, label) if label == UNKNOWN else label for group, label in bars]
