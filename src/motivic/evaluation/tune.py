"""Scores the choice of the tune on songs whose melody is known. docs/tune.md defines the measure."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from motivic.arrays import Floats
from motivic.corpus.folder import dataset_title, list_splits, read_split
from motivic.errors import MotivicError
from motivic.evaluation.intervals import bootstrap_interval
from motivic.evaluation.score_table import Score, ScoreTable
from motivic.melody.top_line import top_line
from motivic.melody.tune import stated_tracks
from motivic.music.notes import DURATION, ONSET, PITCH, VELOCITY, Notes, as_notes
from motivic.music.piece import Piece, Track
from motivic.reading import read_piece
from motivic.song import Song, open_song

POP909_SPLITS = {"test": range(1, 101), "train": range(101, 760), "validation": range(760, 810)}
MERGED, QUANTISED, NAMELESS = CONDITIONS = "Merged", "Merged and quantised", "Nameless parts"


@dataclass(frozen=True)
class KnownTune:
    piece: Piece
    track: Track  # the one that has the tune

    def song(self, condition: str) -> tuple[Song, Notes]:
        """The piece without names, lyrics or loudness, and the notes of its tune."""

        def plain(notes: Notes) -> Notes:
            notes = notes.copy()
            notes[:, VELOCITY] = 80
            if condition == QUANTISED:
                notes[:, ONSET] = np.rint((notes[:, ONSET] + -self.track.notes[0, ONSET] % 1) * 4) / 4
                notes[:, DURATION] = np.rint(notes[:, DURATION] * 4).clip(1) / 4
            return as_notes(notes)

        if condition == NAMELESS:  # with programs that keep them from being joined as a piano's staves
            tracks = [
                replace(track, name="", syllables=0, notes=plain(track.notes), program=40 + track.number)
                for track in self.piece.tracks
            ]
        else:
            tracks = [Track(1, "", plain(self.piece.pitched_notes))]
        return open_song(replace(self.piece, tracks=tuple(tracks))), plain(self.track.notes)


def read_scores(data: str | Path, config: str, split: str) -> list[Piece]:
    """The pieces of the OpenScore data set."""
    return [
        Piece(
            row["piece"],
            "",
            tuple(
                Track(number, **track | {"notes": np.round(track["notes"], 4)})
                for number, track in enumerate(row["tracks"], 1)
            ),
        )
        for row in read_split(data, config, split).to_pylist()
    ]


def read_known_tunes(data: str | Path, split: str) -> list[KnownTune]:
    """The songs for one voice and accompaniment in the data set of POP909 or of OpenScore."""
    configs = list_splits(data)
    if "lieder" in configs:
        pieces = read_scores(data, "lieder", split)
    elif "labeled" in configs and "songs" in configs:
        tables = (read_split(data, "songs", each).select(["song", "midi"]) for each in configs["songs"])
        rows = sorted((row["song"], row["midi"]) for table in tables for row in table.to_pylist())
        pieces = [read_piece(midi) for number, midi in rows if int(number) in POP909_SPLITS[split]]
    else:
        raise MotivicError(f"{data} holds no known tunes: build it with pop909.py or openscore.py")
    stated = ((piece, stated_tracks(piece.tracks)) for piece in pieces)
    return [
        KnownTune(piece, piece.tracks[numbers[0] - 1])
        for piece, numbers in stated
        if len(numbers) == 1 < len(piece.tracks)
    ]


def score_tunes(songs: Sequence[KnownTune], condition: str) -> Floats:
    """(2, songs): the F1 of each song's tune, and of its top line, by the notes' onsets and pitches."""
    scores = []
    for song, tune in (each.song(condition) for each in songs):
        starts, ends = song.ticks.T
        top = top_line(starts, song.notes[:, PITCH].astype(np.int64), ends)
        scores.append([_f1(song.notes[rows], tune) for rows in (song.tune, top)])
    return np.array(scores).T


def _f1(*lines: Notes) -> float:
    found, wanted = ({*map(tuple, notes[:, [ONSET, PITCH]].tolist())} for notes in lines)
    return 2 * len(found & wanted) / (len(found) + len(wanted))


def score_dataset(data: str, split: str) -> ScoreTable:
    """The means over the songs of a data set's split under each condition, with 95% intervals."""
    if not (songs := read_known_tunes(data, split)):
        raise MotivicError(f"{data} has no {split} songs")
    scores: dict[str, dict[str, Score]] = {"Motivic": {}, "Top line": {}}
    for condition in CONDITIONS:
        for column, values in zip(scores.values(), score_tunes(songs, condition), strict=True):
            column[condition] = Score(*bootstrap_interval(values))
    caption = f"F1 of the tune's notes in {len(songs)} songs ({split})."
    measures = {condition: condition for condition in CONDITIONS}
    return ScoreTable("tune", dataset_title(data), "songs", split, caption, measures, scores)
