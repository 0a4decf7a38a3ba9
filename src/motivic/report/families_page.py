"""The page of tune families, where each cluster's tunes stand bar under bar and can be heard."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from motivic.arrays import Ints
from motivic.batch import collect
from motivic.errors import MotivicError
from motivic.music.notes import DURATION, ONSET, PITCH
from motivic.music.piece import Part, Track
from motivic.notation import can_notate, engrave
from motivic.report.pages import music_data, render_page
from motivic.song import Song
from motivic.tunes.placing import Cluster, Placement
from motivic.tunes.tune import Tune, equal_stretches

# These bound the page's size and the time to make it. The largest clusters are served first.
MOST_ENGRAVED_NOTES = 50_000  # as written; further tunes are drawn as piano rolls
MOST_ENGRAVED_LONE_NOTES = 8_000  # of tunes that are in no cluster
MOST_NOTES = 600_000  # as played; further tunes are only listed
MOST_BARS = 2000  # in one tune, past which it is nearly all silence
MOST_FAMILIES = 3  # that are listed under a cluster's name


def render_families(
    placements: Sequence[Placement], clusters: Sequence[Cluster], facts: list[str], workers: int | None
) -> str:
    """One offline HTML page.

    Args:
        placements: Of all the tunes.
        clusters: Largest first. Each is drawn in the key of its first tune, and under that tune's bars.
        facts: Phrases for the heading.
        workers: How many processes find bars and engrave, as in `run_batch`.
    """
    lone = [Cluster(each.tune.own_title or each.id, [each]) for each in placements if each.cluster is None]
    groups = [*clusters, *lone]
    pairs = [(each.tune, group.members[0].tune) for group in groups for each in group.members]
    has_room = np.cumsum([len(tune.notes) for tune, _ in pairs]) <= MOST_NOTES
    drawings = _drawings(pairs[: has_room.sum()], workers)
    glyphs = _add_engravings(drawings, {group.members[0].id for group in lone}, workers)
    music = {drawing.tune.id: drawing.to_dict() for drawing in drawings}
    indexes = {each.id: index for index, each in enumerate(placements)}
    data = {
        "tunes": [
            {"id": each.id, "title": each.tune.own_title, "verdict": each.verdict} | music.get(each.id, {})
            for each in placements
        ],
        "groups": [
            {"name": group.name, "families": _families(group), "nearest": _nearest(group, indexes)}
            | {"members": [indexes[each.id] for each in group.members]}
            for group in groups
        ],
        "glyphs": glyphs,
    }
    only_listed = "The last tunes are only listed, without their music, to keep this page small."
    cautions = [] if has_room.all() else [only_listed]
    return render_page("families.html", data, title="Tune families", facts=facts, cautions=cautions)


def _families(group: Cluster) -> list[str]:
    """The commonest labels of its tunes."""
    labels = Counter(each.label for each in group.members if each.label)
    return [label for label, _ in labels.most_common(MOST_FAMILIES)]


def _nearest(group: Cluster, indexes: dict[str, int]) -> list[tuple[int, float]]:
    """The other tunes that are most like any of its own, with their scores."""
    own = {each.id for each in group.members}
    others = [other for each in group.members for other in each.neighbours if other.id not in own]
    scores = {
        indexes[other.id]: round(other.score, 2) for other in sorted(others, key=lambda each: each.score)
    }
    return sorted(scores.items(), key=lambda item: -item[1])[:5]


@dataclass
class _Drawing:
    tune: Tune
    song: Song  # its melody alone, in the key of its cluster
    is_ruled: bool  # no bars were found, so its barlines are only a ruler
    semitones: int
    passages: list[Ints]  # shared with its cluster's typical tune, as `equal_stretches` gives them
    engraving: dict[str, Any] | None = None

    def to_dict(self) -> dict[str, Any]:
        music = music_data(self.song, self.engraving)
        passages = [rows.tolist() for rows in self.passages]
        return {"music": music, "semitones": self.semitones, "passages": passages, "isRuled": self.is_ruled}


def _drawings(pairs: Sequence[tuple[Tune, Tune]], workers: int | None) -> list[_Drawing]:
    """From each tune with the typical tune of its cluster."""
    ruled = _for_each(Song.ruled, [tune.song for tune, _ in pairs], workers)
    drawings: dict[str, _Drawing] = {}
    for (tune, typical), song in zip(pairs, ruled, strict=True):
        if len(song.grid) <= MOST_BARS:
            semitones, passages = equal_stretches(typical, tune) if typical.id in drawings else (0, [])
            is_ruled = song.overrules_bars and not tune.song.overrules_bars
            drawings[tune.id] = _Drawing(
                tune, _melody_song(song, tune, semitones), is_ruled, semitones, passages
            )
    return list(drawings.values())


def _add_engravings(drawings: Sequence[_Drawing], lone_ids: set[str], workers: int | None) -> dict[str, str]:
    """Engrave the first drawings, as far as there is room, and return the glyphs that they use."""
    chosen, room = [], MOST_ENGRAVED_NOTES
    for drawing in drawings:
        song = drawing.song
        if drawing.tune.id in lone_ids:
            room = min(room, MOST_ENGRAVED_LONE_NOTES)
        if room > 0 and not drawing.is_ruled and can_notate(song):
            chosen.append(drawing)
            room -= len(np.unique(song.first_heard))
    glyphs: dict[str, str] = {}
    for drawing, engraving in zip(
        chosen, _for_each(engrave, [each.song for each in chosen], workers), strict=True
    ):
        glyphs |= engraving.pop("glyphs")
        drawing.engraving = engraving if engraving["whole"] else None
    return glyphs


def _for_each(work: Callable[[Song], Any], songs: Sequence[Song], workers: int | None) -> list[Any]:
    results, failures = collect(work, songs, {}, workers)
    if failures:
        raise MotivicError(failures[0])
    return results


def _melody_song(song: Song, tune: Tune, semitones: int) -> Song:
    """The melody alone, transposed, with the bars and repeats of its `song`."""
    notes = tune.melody
    notes[:, PITCH] = (notes[:, PITCH] + semitones).clip(0, 127)
    notes[:-1, DURATION] = np.minimum(notes[:-1, DURATION], np.diff(notes[:, ONSET]))
    track, keys = Track(1, "", notes), song.piece.keys
    if all(each.spellings is not None for each in song.piece.tracks):
        # Of the two ways to spell the new key, the one with fewer accidentals.
        signature = keys[0].fifths if keys else song.signature
        fifths = (signature + 7 * semitones + 6) % 12 - 6 - signature if semitones % 12 else 0
        track = replace(track, spellings=song.spellings[tune.notes] + fifths)
        keys = tuple(key._replace(fifths=key.fifths + fifths) for key in keys)
    elif semitones:
        keys = ()
    if all(each.voices is not None for each in song.piece.tracks):
        track = replace(track, voices=np.zeros(len(notes), np.int64))
    piece = replace(song.piece, tracks=(track,), keys=keys, musicxml="", kern="", abc="")
    return Song(piece, [Part("", notes, (track,))], song.grid, song.options)
