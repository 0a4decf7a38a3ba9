"""The training music, end to end on one clock of beats, with a rough analysis to compose views from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from scipy.ndimage import uniform_filter1d

from motivic.arrays import Floats, Ints, expand_ranges
from motivic.corpus.folder import read_split
from motivic.evaluation.tune import POP909_SPLITS
from motivic.melody.top_line import top_line
from motivic.training.tasks.theme.tones import likeliest_chords, likeliest_keys

BEAT = 48  # ticks
START, END, PITCH, PART, IS_TUNE = range(5)  # the columns of notes
SUNG = 0  # the part of a singer
OTHER_VALUES = (0.5, 0.5, 0.67, 1.5, 2, 2)  # what a view's note values may be multiplied by
KEY_BEATS = 25  # a key is heard over so many


@dataclass(frozen=True)
class Score:
    """One piece. Its first bar starts at tick 0."""

    source: str
    notes: Ints  # the columns up to PART
    beats_per_bar: int


class Music:
    """Pieces one after another.

    Attributes:
        notes: In order of onset.
        tune: Those that are sung or, where nobody sings, on top.
        lines: The top line of each part, one part after another.
        chords, keys, basses: For each beat. Chords are sets of `tones`, and keys indexes of its `SCALES`.
        bar_chords: For each beat, the one chord that fits its bar best.
        edges: The first beat of each piece, and then the end.
    """

    def __init__(self, scores: Sequence[Score]) -> None:
        self.sources = np.array([score.source for score in scores])
        self.beats_per_bar = np.array([score.beats_per_bar for score in scores])
        self.bars = np.array([-(-each.notes[:, END].max() // (BEAT * each.beats_per_bar)) for each in scores])
        self.edges = np.append(0, np.cumsum(self.bars * self.beats_per_bar))
        pieces, lines, analyses = [], [], []
        for score, first, last in zip(scores, self.edges, self.edges[1:], strict=False):
            notes = score.notes[score.notes[:, START].argsort(kind="stable")]
            analyses.append(_analysed(notes, last - first, score.beats_per_bar))
            notes = np.column_stack([notes, np.zeros(len(notes), int)])
            notes[:, :PITCH] += first * BEAT
            starts, ends, pitches, parts = notes.T[:IS_TUNE]
            notes[top_line(starts, pitches + 64 * (parts == SUNG), ends), IS_TUNE] = 1
            apart = parts * last * BEAT
            pieces.append(notes)
            lines.append(notes[top_line(starts + apart, pitches, ends + apart)])
        self.notes, self.lines = np.concatenate(pieces), np.concatenate(lines)
        self.tune = self.notes[self.notes[:, IS_TUNE] == 1]
        self.chords, self.bar_chords, self.keys, self.basses = np.concatenate(analyses, axis=1)
        # Searching a column would copy it each time.
        self.onsets, self.tune_onsets = self.notes[:, START].copy(), self.tune[:, START].copy()


def read_scores(openscore: Path, pop909: Path, split: str) -> Iterator[Score]:
    """The "lieder", "quartets" and "pop909" of the split "train" or "validation"."""
    for source in ("lieder", "quartets"):
        for tracks in read_split(openscore, source, split)["tracks"]:
            sings = [track["syllables"].as_py() > 0 for track in tracks]
            notes = _joined(tracks, [SUNG if each else 1 + number for number, each in enumerate(sings)])
            bar, downbeat, beats = _metre(notes)
            notes[:, :PITCH] = (notes[:, :PITCH] + -downbeat % bar) * beats / bar
            yield Score(source, _in_ticks(notes, BEAT), beats)
    songs = read_split(pop909, "songs", "train")
    for song, tracks, downbeats in zip(songs["song"], songs["tracks"], songs["downbeats"], strict=True):
        if int(song.as_py()) in POP909_SPLITS[split]:
            notes = _joined(tracks, [("MELODY", "BRIDGE", "PIANO").index(t["name"].as_py()) for t in tracks])
            bars = np.array(downbeats.as_py())
            notes = notes[(notes[:, START] >= bars[0]) & (notes[:, START] < bars[-1])]
            beats = 3 if round(np.median(np.diff(bars))) % 3 == 0 else 4
            notes[:, :PITCH] = np.interp(notes[:, :PITCH], bars, beats * np.arange(len(bars)))
            yield Score("pop909", _in_ticks(notes, 4), beats)


def _joined(tracks: pa.ListScalar, parts: Sequence[int]) -> Floats:
    arrays = [track["notes"].values.flatten().to_numpy().reshape(-1, 4) for track in tracks]
    notes = np.concatenate(arrays, dtype=np.float64)
    notes[:, END] += notes[:, START]
    notes[:, PART] = np.repeat(parts, [len(each) for each in arrays])
    return notes


def _in_ticks(notes: Floats, per_beat: int) -> Ints:
    times = np.rint(notes[:, :PITCH] * per_beat)
    times[:, END] = np.maximum(times[:, END], times[:, START] + 1)
    return np.column_stack([times * (BEAT // per_beat), notes[:, PITCH:]]).astype(np.int64)


def _metre(notes: Floats) -> tuple[int, float, int]:
    """The bar in quarter notes, a downbeat, and the beats in a bar: a guess from where long notes start."""
    sixteenths = np.rint(notes[:, START] * 4).astype(int) % 48
    accents = np.bincount(sixteenths, (notes[:, END] - notes[:, START]).clip(max=4), 48)
    duple, triple = accents.reshape(-1, 16).mean(axis=0), accents.reshape(-1, 12).mean(axis=0)
    if duple.max() >= triple.max():
        return 4, duple.argmax() / 4, 4
    within = np.roll(triple, -triple.argmax())
    return 3, triple.argmax() / 4, 2 if within[6] > within[[4, 8]].max() else 3


def _analysed(notes: Ints, beats: int, beats_per_bar: int) -> Ints:
    """For each beat: its chord, its bar's chord, its key and its lowest pitch."""
    note, beat = expand_ranges(notes[:, START] // BEAT, (notes[:, END] - 1) // BEAT + 1)
    starts, ends, pitches = notes[note, :PART].T
    heard = (np.minimum(ends, (beat + 1) * BEAT) - np.maximum(starts, beat * BEAT)) / BEAT
    classes = np.bincount(beat * 12 + pitches % 12, heard, beats * 12).reshape(-1, 12) ** 0.5
    lowest = np.full(beats, 128)
    np.minimum.at(lowest, beat, pitches)
    lowest = lowest[np.maximum.accumulate(np.where(lowest < 128, np.arange(beats), beat[0]))]
    bars = classes.reshape(-1, beats_per_bar, 12).mean(axis=1).repeat(beats_per_bar, axis=0)
    keys = likeliest_keys(uniform_filter1d(classes, KEY_BEATS, axis=0))
    return np.stack([likeliest_chords(classes + 0.6 * bars), likeliest_chords(bars), keys, lowest])
