"""The page of tune families, where each cluster's tunes stand bar under bar and can be heard."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from motivic.music.notes import DURATION, ONSET, PITCH
from motivic.music.piece import Part, Track
from motivic.notation import engrave
from motivic.report.pages import notes_data, render_page, timing_data
from motivic.song import Song
from motivic.tunes.placing import Cluster, Placement
from motivic.tunes.tune import Tune, shared_passages

# These bound the page's size and the time to make it. The largest clusters are served first.
MOST_ENGRAVED_NOTES = 50_000  # as written; further tunes are drawn as piano rolls
MOST_ENGRAVED_LONE_NOTES = 8_000  # of tunes that are in no cluster
MOST_NOTES = 600_000  # as played; further tunes are only listed
MOST_BARS = 2000  # in one tune, past which it is nearly all silence


def render_families(placements: Sequence[Placement], clusters: Sequence[Cluster], facts: list[str]) -> str:
    """One offline HTML page.

    Args:
        placements: Of all the tunes.
        clusters: Largest first. Each is drawn in the key of its first tune, and under that tune's bars.
        facts: Phrases for the heading.
    """
    indexes = {each.id: index for index, each in enumerate(placements)}
    tunes = [
        {"id": each.id, "title": each.tune.own_title, "verdict": each.verdict}
        | {"neighbours": [[indexes[other.id], round(other.score, 2)] for other in each.neighbours[:5]]}
        for each in placements
    ]
    lone = [Cluster(each.tune.own_title or each.id, [each]) for each in placements if each.cluster is None]
    glyphs: dict[str, str] = {}
    room, staff_room = MOST_NOTES, MOST_ENGRAVED_NOTES
    for group in [*clusters, *lone]:
        if len(group.members) == 1:
            staff_room = min(staff_room, MOST_ENGRAVED_LONE_NOTES)
        for each in group.members:
            if (room := room - len(each.tune.notes)) < 0:
                break
            drawn = _tune_data(each.tune, group.members[0].tune, is_engraved=staff_room > 0)
            if engraving := drawn.get("music", {}).get("engraving"):
                glyphs |= engraving.pop("glyphs")
                staff_room -= drawn["music"]["notes"]["rowsSinceFirstHeard"].count(0)
            tunes[indexes[each.id]] |= drawn
    groups = [
        {"name": group.name, "members": [indexes[each.id] for each in group.members]}
        for group in [*clusters, *lone]
    ]
    cautions = ["The last tunes are only listed, without their music, to keep this page small."] * (room < 0)
    data = {"tunes": tunes, "groups": groups, "glyphs": glyphs}
    return render_page("families.html", data, title="Tune families", facts=facts, cautions=cautions)


def _tune_data(tune: Tune, typical: Tune, is_engraved: bool) -> dict[str, Any]:
    """Its music, and the notes that it shares with the `typical` tune, as rows of their two melodies."""
    ruled = tune.song.ruled()
    if len(ruled.grid) > MOST_BARS:
        return {}
    semitones, passages = 0, []
    if tune is not typical:
        pair = shared_passages(typical, tune, follow_second=True)
        semitones = pair.transposition
        passages = [
            [
                np.searchsorted(each.notes, place.notes).tolist()
                for each, place in zip(pair.tunes, passage.occurrences, strict=True)
            ]
            for passage in sorted(pair.passages, key=lambda passage: passage.spans[1])
        ]
    song = _melody_song(ruled, tune, semitones)
    grid = song.grid
    music = timing_data(grid.edges, grid.numbers, song.first_heard_bars, song.piece.tempo) | {
        "notes": notes_data(song.notes, song.note_parts, song.note_bars, song.first_heard),
        "engraving": engrave(song) if is_engraved and tune.song.has_bars else None,
    }
    return {"music": music, "semitones": semitones, "passages": passages, "isRuled": not tune.song.has_bars}


def _melody_song(song: Song, tune: Tune, semitones: int) -> Song:
    """The melody alone, transposed, with the bars and repeats of its `song`."""
    notes = tune.melody
    notes[:, PITCH] = (notes[:, PITCH] + semitones).clip(0, 127)
    notes[:-1, DURATION] = np.minimum(notes[:-1, DURATION], np.diff(notes[:, ONSET]))
    track, keys = Track(1, "", notes), song.piece.keys
    if all(each.spellings is not None for each in song.piece.tracks):
        # Of the two ways to spell the new key, the one with fewer accidentals.
        signature = keys[0].fifths if keys else song.key.signature
        fifths = (signature + 7 * semitones + 6) % 12 - 6 - signature if semitones % 12 else 0
        track = replace(track, spellings=song.spellings[tune.notes] + fifths)
        keys = tuple(key._replace(fifths=key.fifths + fifths) for key in keys)
    elif semitones:
        keys = ()
    if all(each.voices is not None for each in song.piece.tracks):
        track = replace(track, voices=np.zeros(len(notes), np.int64))
    piece = replace(song.piece, tracks=(track,), keys=keys)
    return Song(piece, [Part("", notes, (track,))], song.grid, song.options)
