"""Describes each bar of a whole piece: its melody, harmony, rhythm and texture.

Nothing here reads a track's name. The melody is the top line of the part that behaves most like a tune.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from motivic.arrays import Flags, Ints
from motivic.bars import Bars, cut_bars
from motivic.encoder.runtime import Vectors
from motivic.melody.top_line import top_line
from motivic.music.notes import DURATION, ONSET, PITCH, VELOCITY, merge_notes
from motivic.song import Song

Rows = NDArray[np.float32]

# The respects in which two bars are compared, and the evidence that each one draws on.
ASPECTS = {
    "melody notes": "melody",
    "melody intervals": "melody",
    "melody rhythm": "melody",
    "melody openings": "melody",  # the first half of the bar, since the second may be an upbeat
    "melody pairs": "melody",  # successive notes anywhere in the bar, which survive a misplaced barline
    "top line": "melody",
    "chords": "harmony",
    "chord changes": "harmony",
    "bass": "harmony",
    "all notes": "harmony",
    "rhythm of each part": "rhythm",
    "melody vectors": "vectors",
    "vectors of each part": "vectors",
    "melody rests": "rhythm",
}
STEPS = 16  # to a bar. A bar in three uses twelve of them, so that its beats fall on steps.
LONGEST_SILENCE = 4  # bars
MOST_PARTS = 12  # the busiest ones speak for a larger ensemble
DRUM_GROUPS = (37, 41, 47)  # General MIDI keys: kicks lie below, then snares, hi-hats and the rest
# Columns of the traits. The first eight describe density and register.
HAS_MELODY, BAR_LENGTH, ACCOMPANIMENT, CHROMATICISM, TEXTURE = 0, 10, 11, 12, slice(8)
MAJOR_SCALES = np.array([np.roll([1, 0, 1, 0, 1, 1, 0, 1, 0, 1, 0, 1], tonic) for tonic in range(12)])


@dataclass(frozen=True)
class BarFeatures:
    """Each array has one row for each bar."""

    indexes: Ints  # in the song's grid
    aspects: tuple[Rows, ...]  # in the order of ASPECTS; rows have length 1, or 0 where nothing sounds
    traits: Rows  # what a bar shows by itself: rests, long notes, density, register
    chroma: Rows  # how long each pitch class sounds
    bass: Rows  # how many of its halves have each pitch class as their lowest
    melody_pitch: Rows  # the mean, or NaN where the melody rests
    is_song: bool  # whether there are drums, or a one-line melody that often rests while chords go on

    def __len__(self) -> int:
        return len(self.traits)

    def __getitem__(self, bars: slice | Ints) -> "BarFeatures":
        aspects = tuple(aspect[bars] for aspect in self.aspects)
        names = ("indexes", "traits", "chroma", "bass", "melody_pitch")
        return replace(self, aspects=aspects, **{name: getattr(self, name)[bars] for name in names})

    def aspect(self, name: str) -> Rows:
        return self.aspects[list(ASPECTS).index(name)]

    def without(self, evidence: Sequence[str]) -> "BarFeatures":
        """With the aspects of some kinds of evidence blank, to measure what they add."""
        kinds = zip(self.aspects, ASPECTS.values(), strict=True)
        return replace(
            self, aspects=tuple(0 * aspect if kind in evidence else aspect for aspect, kind in kinds)
        )


@dataclass(frozen=True)
class _Steps:
    """Notes on a grid of STEPS to the bar, in order of step and then of pitch."""

    start: Ints
    end: Ints
    pitch: Ints
    velocity: NDArray[np.float64]
    bars: int

    @classmethod
    def of(cls, cut: Bars, kept: Ints) -> "_Steps":
        """`kept` are the bars that count, which include all that have notes."""
        bar = np.repeat(np.searchsorted(kept, np.arange(len(cut))), cut.note_counts)
        quarters = np.repeat(cut.quarters, cut.note_counts)
        used = np.where(quarters * 4 % 3 == 0, 12, STEPS)
        onset, duration = (cut.notes[:, column] / quarters for column in (ONSET, DURATION))

        def step(share: NDArray[np.float64]) -> Ints:
            whole, rest = np.divmod(np.floor(share * used + 0.45).astype(np.int64), used)
            return (bar + whole) * STEPS + rest

        last = len(kept) * STEPS
        start = step(onset).clip(0, last - 1)
        end = step(onset + np.minimum(duration, 2)).clip(start + 1, last)
        pitch = cut.notes[:, PITCH].astype(np.int64)
        return cls(start, end, pitch, cut.notes[:, VELOCITY], len(kept))[np.lexsort((pitch, start))]

    def __getitem__(self, notes: NDArray) -> "_Steps":
        return _Steps(self.start[notes], self.end[notes], self.pitch[notes], self.velocity[notes], self.bars)

    @property
    def singleness(self) -> float:
        """1 for a single line, and 1/3 for triads."""
        return (np.count_nonzero(np.diff(self.start)) + 1) / len(self.start)

    @property
    def is_accompaniment(self) -> bool:
        """Whether it plays chords, together or broken, where a voice in counterpoint moves mostly by step."""
        leaps = np.count_nonzero(np.abs(np.diff(self.pitch)) > 2)
        return self.singleness < 0.75 or bool(leaps > 0.8 * len(self.pitch))

    def top_line(self) -> "_Steps":
        return self[top_line(self.start, self.pitch, self.end)]

    def struck(self, column: Ints | int = 0, columns: int = 1) -> Rows:
        """How many notes start at each step, as (bars, STEPS, columns)."""
        return self._count(self.start, column, columns)[:-1].reshape(self.bars, STEPS, columns)

    def held(self, column: Ints | int = 0, columns: int = 1) -> Rows:
        """How many notes sound at each step, as (bars, STEPS, columns)."""
        changes = self._count(self.start, column, columns) - self._count(self.end, column, columns)
        return changes.cumsum(0)[:-1].reshape(self.bars, STEPS, columns)

    def bar_mean(self, values: NDArray) -> Rows:
        """The mean over each bar's notes, or NaN."""
        bar = self.start // STEPS
        counts = np.bincount(bar, minlength=self.bars)
        return (np.bincount(bar, values, self.bars) / np.where(counts, counts, np.nan)).astype(np.float32)

    def _count(self, steps: Ints, column: Ints | int, columns: int) -> Rows:
        counts = np.bincount(steps * columns + column, minlength=(self.bars * STEPS + 1) * columns)
        return counts.reshape(-1, columns).astype(np.float32)


def describe_bars(song: Song, vectors: Sequence[Vectors]) -> BarFeatures:
    """Describe the bars that count towards a phrase's length, given each part's vectors for every bar.

    That leaves out upbeats, the bars after the last attack, and all but the start of a long silence.
    """
    grid = song.grid
    drums = cut_bars(merge_notes(track.notes for track in song.piece.tracks if track.is_drum), grid)
    sounding = np.union1d(song.note_bars, np.flatnonzero(drums.note_counts))
    kept = np.unique(np.minimum(sounding[:, None] + np.arange(LONGEST_SILENCE + 1), sounding[-1]))
    busiest = np.argsort([-len(part.notes) for part in song.parts], kind="stable")[:MOST_PARTS]
    parts = [_Steps.of(song.part_bars[index], kept) for index in busiest]
    everything = _Steps.of(cut_bars(merge_notes(part.notes for part in song.parts), grid), kept)
    lines = [part.top_line() for part in parts]
    lead = int(np.argmax([_tunefulness(part, line) for part, line in zip(parts, lines, strict=True)]))
    melody, top = lines[lead], everything.top_line()

    attacks = [np.sqrt(part.struck()) for part in parts]
    centred = [
        _centred(vectors[index][kept], struck.sum((1, 2)) > 0)
        for index, struck in zip(busiest, attacks, strict=True)
    ]
    if len(drums.notes):
        kit = _Steps.of(drums, kept)
        attacks.append(np.sqrt(kit.struck(np.digitize(kit.pitch, DRUM_GROUPS), len(DRUM_GROUPS) + 1)))

    classes = np.sqrt(everything.held(everything.pitch % 12, 12))
    half_bars = _pool(classes, 2)
    bass = _bass(everything)
    melody_classes = melody.pitch % 12
    melody_attacks = melody.struck()
    melody_notes = melody.struck(melody_classes, 12) + 0.5 * melody.held(melody_classes, 12)
    pairs = (melody.start // STEPS * 12 + melody_classes) * 12 + np.roll(melody_classes, -1)
    aspects = (
        melody_notes,
        _intervals(melody),
        melody_attacks - 0.5 * melody_attacks.mean(1, keepdims=True),
        melody_notes[:, : STEPS // 2],
        np.sqrt(np.bincount(pairs, minlength=len(kept) * 144)).reshape(-1, 144),
        top.struck(top.pitch % 12, 12),
        half_bars - half_bars.mean(2, keepdims=True),
        _chord_changes(half_bars),
        bass,
        np.sqrt(everything.struck(everything.pitch % 12, 12)),
        np.hstack([_unit(struck) for struck in attacks]),
        centred[lead],
        np.hstack(centred),
        melody_attacks.sum(1) == 0,
    )
    chroma = half_bars.sum(1)
    playing = np.mean([struck.any((1, 2)) for struck in attacks], axis=0)
    traits = _traits(melody, everything, chroma, bass, playing, grid.quarters[kept])
    pitches = melody.bar_mean(melody.pitch)
    is_accompanied = any(part.is_accompaniment for index, part in enumerate(parts) if index != lead)
    has_voice = is_accompanied and parts[lead].singleness > 0.9 and bool(np.isnan(pitches).mean() > 0.08)
    is_song = has_voice or len(drums.notes) > 0
    bars = BarFeatures(kept, tuple(map(_unit, aspects)), traits, chroma, bass.sum(1), pitches, is_song)
    start, end = grid.edges[kept[0] :][:2]
    is_upbeat = stray_upbeats(song)[kept]
    is_upbeat[0] = 0.49 < (song.notes[:, ONSET].min() - start) / (end - start) < 1 or (
        kept[0] == 0 and grid.pickup > 0
    )
    return bars if is_upbeat.all() else bars[np.flatnonzero(~is_upbeat)]


def stray_upbeats(song: Song) -> Flags:
    """For each bar, whether it is only the upbeat of a strain, left over because the last one ended full."""
    piece, lengths = song.piece, np.diff(song.grid.edges)
    signs = [mark.time for mark in piece.marks if mark.kind != "fermata"]
    signs += [replay.start for replay in piece.replays]
    full = np.minimum(np.append(lengths[1:], 0), np.median(lengths))
    return np.append(False, (np.isin(song.grid.edges[:-1], signs) & (2 * lengths <= full))[1:])


def _tunefulness(part: _Steps, line: _Steps) -> float:
    """High for a single line that is often heard, has a voice's range and register, and moves by step."""
    if len(line.start) < 2:
        return -np.inf
    moves = np.abs(np.diff(line.pitch))
    pace = np.log(min(len(line.start) / line.bars, 4))
    smooth = np.mean(moves <= 4) - np.mean(moves > 9) - 2 * max(np.mean(moves == 0) - 0.4, 0)
    single = len(line.start) / len(part.start)
    height, spread = line.pitch.mean(), line.pitch.std()
    register = 0.25 * min(height, 70) + 0.4 * min(height - 58, 0) - 0.9 * min(abs(spread - 4), 2.5)
    return float(4 * pace + 4 * smooth + 9 * single + register)


def _intervals(melody: _Steps) -> Rows:
    """Where the melody moves and how far, counted so that major and minor intervals agree."""
    moves = np.diff(melody.pitch, prepend=melody.pitch[:1])
    return melody.struck(np.digitize(moves, [-7, -4, -2, 0, 1, 3, 5, 8]), 9)


def _chord_changes(half_bars: Rows) -> NDArray:
    """How the harmony moves into each half bar, in any key: its correlation with the one before."""
    chords = _unit((half_bars - half_bars.mean(2, keepdims=True)).reshape(-1, 12))
    spectra = np.fft.rfft(chords)
    return np.fft.irfft(spectra * np.roll(spectra, 1, axis=0).conj()).reshape(len(half_bars), -1)


def _bass(notes: _Steps) -> Rows:
    """The pitch class of the lowest note struck in each half bar, as (bars, 2, 12)."""
    lowest = np.full(notes.bars * 2, 128)
    np.minimum.at(lowest, notes.start // (STEPS // 2), notes.pitch)
    return (np.eye(12, dtype=np.float32)[lowest % 12] * (lowest < 128)[:, None]).reshape(-1, 2, 12)


def _traits(
    melody: _Steps, everything: _Steps, chroma: Rows, bass: Rows, playing: NDArray, quarters: NDArray
) -> Rows:
    bars = melody.bars
    attacks, all_attacks = melody.struck(), everything.struck()
    waits = np.diff(melody.start, append=bars * STEPS + STEPS // 2)
    longest_wait = np.zeros(bars * 4)
    np.maximum.at(longest_wait, melody.start // (STEPS // 4), np.log2(waits).clip(max=6) / 3)
    # Degrees count from the major scale that fits best, which a minor key shares with its relative.
    scale = int(np.argmax(MAJOR_SCALES @ chroma.sum(0)))
    longest_degree = np.zeros((bars, 12))
    longest = np.lexsort((waits, melody.start // STEPS))
    longest = longest[np.diff(melody.start[longest] // STEPS, append=-1) != 0]
    longest_degree[melody.start[longest] // STEPS, (melody.pitch[longest] - scale) % 12] = 1
    counts, all_counts = attacks.sum((1, 2)), all_attacks.sum((1, 2))
    columns = [
        counts > 0,  # HAS_MELODY
        np.log1p(counts) / 2,
        _standard(np.log1p(counts)),
        _standard(np.log1p(all_counts)),
        _standard(np.log1p(all_counts - counts)),
        _standard(np.count_nonzero(all_attacks, axis=(1, 2))),
        _standard(melody.bar_mean(melody.pitch)),
        _standard(everything.bar_mean(everything.pitch)),
        _standard(everything.bar_mean(everything.velocity), least_spread=3),
        playing - playing.mean(),
        np.log2(quarters / 4),  # BAR_LENGTH
        np.log1p(all_counts - counts) / 3,  # ACCOMPANIMENT
        _unit(chroma) @ (1 - MAJOR_SCALES[scale]),  # CHROMATICISM
        _pool(attacks, 8) * 2,
        _pool(melody.held().clip(max=1), 8),
        _pool(all_attacks.clip(max=1), 4),
        _pool(everything.held().clip(max=1), 4),
        longest_wait,
        longest_degree[:, [0, 2, 4, 7, 9]],  # of the bar's longest note, where a phrase may end
        # The bass stays, rises a fourth as in a perfect cadence, or rises a fifth as in a half cadence.
        np.stack([(np.roll(bass.mean(1), (1, step), (0, 1)) * bass[:, 0]).sum(1) for step in (0, 5, 7)], 1),
    ]
    return np.hstack([np.reshape(column, (bars, -1)) for column in columns], dtype=np.float32)


def _pool(steps: Rows, slots: int) -> Rows:
    return steps.reshape(len(steps), slots, -1, steps.shape[2]).mean(2)


def _standard(values: NDArray, least_spread: float = 0.1) -> NDArray:
    """Standard scores within the piece, halved; 0 for NaN."""
    known = values[~np.isnan(values)]
    return np.nan_to_num((values - known.mean()) / max(known.std(), least_spread)).clip(-4, 4) / 2


def _centred(vectors: Vectors, sounding: NDArray) -> Rows:
    """Directions from the part's mean vector, which owe nothing to an encoder's origin, scale or size."""
    offsets = (vectors - vectors[sounding].mean(0)) * sounding[:, None]
    # Where every bar is the same, what is left is rounding.
    return _unit(offsets * (np.abs(offsets).max() > 1e-4 * np.abs(vectors).max()))


def _unit(rows: NDArray) -> Rows:
    flat = rows.reshape(len(rows), -1).astype(np.float32, copy=False)
    return flat / np.sqrt(np.einsum("ij,ij->i", flat, flat) + np.float32(1e-9))[:, None]
