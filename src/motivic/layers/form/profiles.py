"""The profile of each bar of a whole piece: its tune, harmony, rhythm and texture."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from motivic.arrays import Flags, Floats, Ints
from motivic.bars import Bars, cut_bars
from motivic.encoder.runtime import Vectors
from motivic.layers.form.upbeats import possible_starts
from motivic.melody.top_line import top_line
from motivic.music.notes import DURATION, ONSET, PITCH, VELOCITY, merge_notes
from motivic.music.tonality import find_scale
from motivic.song import Song

Rows = NDArray[np.float32]

STEPS = 16  # to a bar. A bar in three uses twelve of them, so that its beats fall on steps.
LONGEST_SILENCE = 4  # bars
MOST_PARTS = 12  # the busiest ones speak for a larger ensemble
DRUM_GROUPS = (37, 41, 47)  # General MIDI keys: kicks lie below, then snares, hi-hats and the rest


@dataclass(frozen=True)
class Profiles:
    """Each array has one row for each bar."""

    aspects: dict[str, Rows]  # in which bars are compared; rows have length 1, or 0 where nothing sounds
    is_song: bool  # whether there are drums, or a one-line tune that often rests while chords go on
    indexes: Ints  # in the song's grid
    texture: Rows  # density and register
    traits: Rows  # all else that the model reads of a bar by itself: rests, long notes, harmony
    start_times: Floats  # (bars, places): where a phrase may start around the bar's barline
    start_cues: Rows  # (bars, places, cues): what speaks for each of those
    chroma: Rows  # how long each pitch class sounds
    bass: Rows  # how many of its halves have each pitch class as their lowest
    tune_pitch: Rows  # the mean, or NaN where the tune rests

    @property
    def accompaniment(self) -> Rows:
        """From 0, where only the tune sounds, to about 1."""
        return self.texture[:, 2]

    def __len__(self) -> int:
        return len(self.indexes)

    def __getitem__(self, bars: slice | Ints) -> "Profiles":
        aspects, is_song, *arrays = vars(self).values()
        aspects = {name: rows[bars] for name, rows in aspects.items()}
        return Profiles(aspects, is_song, *(rows[bars] for rows in arrays))


@dataclass(frozen=True)
class _Steps:
    """Notes on a grid of STEPS to the bar."""

    start: Ints
    end: Ints
    pitch: Ints
    velocity: Floats
    bars: int

    @classmethod
    def of(cls, parts: Sequence[Bars], kept: Ints) -> "_Steps":
        """`kept` are the bars that count, which include all that have notes."""
        cut = Bars.join(parts)
        bar = np.repeat(np.searchsorted(kept, np.arange(len(cut)) % len(parts[0])), cut.note_counts)
        quarters = np.repeat(cut.quarters, cut.note_counts)
        used = np.where(quarters * 4 % 3 == 0, 12, STEPS)
        onset, duration = (cut.notes[:, column] / quarters for column in (ONSET, DURATION))
        shares = np.stack([onset, onset + np.minimum(duration, 2)])
        whole, rest = np.divmod(np.floor(shares * used + 0.45).astype(np.int64), used)
        start, end = (bar + whole) * STEPS + rest
        start = start.clip(0, len(kept) * STEPS - 1)
        end = end.clip(start + 1, len(kept) * STEPS)
        return cls(start, end, cut.notes[:, PITCH].astype(np.int64), cut.notes[:, VELOCITY], len(kept))

    def __getitem__(self, notes: NDArray) -> "_Steps":
        return _Steps(self.start[notes], self.end[notes], self.pitch[notes], self.velocity[notes], self.bars)

    @property
    def singleness(self) -> float:
        """1 for a single line, and 1/3 for triads."""
        return len(np.unique(self.start)) / len(self.start)

    @property
    def is_accompaniment(self) -> bool:
        """Whether it plays chords, together or broken, where a voice in counterpoint moves mostly by step."""
        leaps = np.count_nonzero(np.abs(np.diff(self.pitch)) > 2)
        return self.singleness < 0.75 or bool(leaps > 0.8 * len(self.pitch))

    def struck(self, column: Ints | int = 0, columns: int = 1) -> Rows:
        """How many notes start at each step, as (bars, STEPS, columns)."""
        return self._count(self.start, column, columns)[:-1].reshape(self.bars, STEPS, columns)

    def held(self, column: Ints | int = 0, columns: int = 1) -> Rows:
        """How many notes sound at each step, as (bars, STEPS, columns)."""
        changes = self._count(self.start, column, columns) - self._count(self.end, column, columns)
        return changes.cumsum(0)[:-1].reshape(self.bars, STEPS, columns)

    def intervals(self) -> Rows:
        """Where a line moves and how far, counted so that major and minor intervals agree."""
        moves = np.diff(self.pitch, prepend=self.pitch[:1])
        return self.struck(np.digitize(moves, [-7, -4, -2, 0, 1, 3, 5, 8]), 9)

    def bar_mean(self, values: NDArray) -> Rows:
        """The mean over each bar's notes, or NaN."""
        bar = self.start // STEPS
        counts = np.bincount(bar, minlength=self.bars)
        return (np.bincount(bar, values, self.bars) / np.where(counts, counts, np.nan)).astype(np.float32)

    def _count(self, steps: Ints, column: Ints | int, columns: int) -> Rows:
        counts = np.bincount(steps * columns + column, minlength=(self.bars * STEPS + 1) * columns)
        return counts.reshape(-1, columns).astype(np.float32)


def profile_bars(song: Song, vectors: Sequence[Vectors]) -> Profiles:
    """Describe the bars that count towards a phrase's length, given each part's vectors for every bar.

    That leaves out upbeats, the bars after the last attack, and all but the start of a long silence.
    """
    grid = song.grid
    drums = cut_bars(merge_notes(track.notes for track in song.piece.tracks if track.is_drum), grid)
    sounding = np.union1d(song.note_bars, np.flatnonzero(drums.note_counts))
    kept = np.unique(np.minimum(sounding[:, None] + np.arange(LONGEST_SILENCE + 1), sounding[-1]))
    notes, kit = _Steps.of(song.part_bars, kept), _Steps.of([drums], kept)
    tune, top = notes[song.tune], notes[top_line(notes.start, notes.pitch, notes.end)]
    busiest = np.argsort(-np.bincount(song.note_parts), kind="stable")[:MOST_PARTS]
    parts = {part: notes[song.note_parts == part] for part in busiest}
    attacks = [part.struck() for part in parts.values()]
    centred = [_centred(vectors[i][kept], own.sum((1, 2)) > 0) for i, own in zip(parts, attacks, strict=True)]
    attacks += [kit.struck(np.digitize(kit.pitch, DRUM_GROUPS), len(DRUM_GROUPS) + 1)] * bool(len(kit.start))

    half_bars, bass = _pool(np.sqrt(notes.held(notes.pitch % 12, 12)), 2), _bass(notes)
    chords, chroma = half_bars - half_bars.mean(2, keepdims=True), half_bars.sum(1)
    classes, tune_attacks = tune.pitch % 12, tune.struck()
    tune_notes = tune.struck(classes, 12) + 0.5 * tune.held(classes, 12)
    # Successive notes anywhere in the bar, which survive a misplaced barline.
    pairs = (tune.start // STEPS * 12 + classes) * 12 + np.roll(classes, -1)
    # How the harmony moves into each half bar, in any key: its correlation with the one before.
    spectra = np.fft.rfft(_unit(chords.reshape(-1, 12)))
    aspects = {
        "tune notes": tune_notes,
        "tune intervals": tune.intervals(),
        "tune rhythm": tune_attacks - 0.5 * tune_attacks.mean(1, keepdims=True),
        "tune openings": tune_notes[:, : STEPS // 2],  # since the second half of a bar may be an upbeat
        "tune pairs": np.sqrt(np.bincount(pairs, minlength=len(kept) * 144)),
        "tune rests": tune_attacks.sum(1) == 0,
        "top line": top.struck(top.pitch % 12, 12),
        "top intervals": top.intervals(),
        "chords": chords,
        "chord changes": np.fft.irfft(spectra * np.roll(spectra, 1, axis=0).conj()),
        "bass": bass,
        "all notes": np.sqrt(notes.struck(notes.pitch % 12, 12)),
        "rhythms": np.hstack([_unit(np.sqrt(struck)) for struck in attacks]),
        "vectors": np.hstack(centred),
    }
    lead, pitches = np.bincount(song.note_parts[song.tune]).argmax(), tune.bar_mean(tune.pitch)
    is_accompanied = any(part.is_accompaniment for index, part in parts.items() if index != lead)
    is_sung = notes[song.note_parts == lead].singleness > 0.9 and bool(np.isnan(pitches).mean() > 0.08)
    playing = np.mean([struck.any((1, 2)) for struck in attacks], axis=0)
    start_times, start_cues = possible_starts(song)
    traits = playing - playing.mean(), np.log2(grid.quarters[kept] / 4)
    start, end = grid.edges[kept[0] :][:2]
    is_upbeat = stray_upbeats(song)[kept]
    is_upbeat[0] = 0.49 < (song.notes[:, ONSET].min() - start) / (end - start) < 1 or (
        kept[0] == 0 and grid.pickup > 0
    )
    bars = Profiles(
        {name: _unit(rows.reshape(len(kept), -1)) for name, rows in aspects.items()},
        (is_accompanied and is_sung) or len(drums.notes) > 0,
        kept,
        _texture(tune, notes),
        _columns(*traits, *_traits(tune, notes, chroma, bass)),
        start_times[kept],
        start_cues[kept],
        chroma,
        bass.sum(1),
        pitches,
    )
    return bars if is_upbeat.all() else bars[np.flatnonzero(~is_upbeat)]


def stray_upbeats(song: Song) -> Flags:
    """For each bar, whether it is only the upbeat of a strain, left over because the last one ended full."""
    piece, lengths = song.piece, np.diff(song.grid.edges)
    signs = [mark.time for mark in piece.marks if mark.kind != "fermata"]
    signs += [replay.start for replay in piece.replays]
    full = np.minimum(np.append(lengths[1:], 0), np.median(lengths))
    return np.append(False, (np.isin(song.grid.edges[:-1], signs) & (2 * lengths <= full))[1:])


def _bass(notes: _Steps) -> Rows:
    """The pitch class of the lowest note struck in each half bar, as (bars, 2, 12)."""
    lowest = np.full(notes.bars * 2, 128)
    np.minimum.at(lowest, notes.start // (STEPS // 2), notes.pitch)
    return (np.eye(12, dtype=np.float32)[lowest % 12] * (lowest < 128)[:, None]).reshape(-1, 2, 12)


def _texture(tune: _Steps, notes: _Steps) -> Rows:
    counts, attacks = tune.struck().sum((1, 2)), notes.struck()[..., 0]
    others = np.log1p(attacks.sum(1) - counts)
    return _columns(
        counts > 0,
        np.log1p(counts) / 2,
        others / 3,
        *map(_standard, (np.log1p(counts), others, np.log1p(attacks.sum(1)), (attacks > 0).sum(1))),
        *(_standard(each.bar_mean(each.pitch)) for each in (tune, notes)),
    )


def _traits(tune: _Steps, notes: _Steps, chroma: Rows, bass: Rows) -> list[NDArray]:
    """Each has a row for each bar. The model's config counts their columns, so a new one goes there too."""
    waits = np.diff(tune.start, append=tune.bars * STEPS + STEPS // 2).clip(1)
    longest_wait = np.zeros(tune.bars * 4)
    np.maximum.at(longest_wait, tune.start // (STEPS // 4), np.log2(waits).clip(max=6) / 3)
    scale = find_scale(chroma.sum(0, dtype=float))
    # The degree of the bar's longest note, on which a phrase may end.
    degrees, by_wait = np.full(tune.bars, -1), np.argsort(waits, kind="stable")
    degrees[tune.start[by_wait] // STEPS] = (tune.pitch[by_wait] - scale) % 12
    fifths = _unit(chroma) @ np.exp(2j * np.pi * 7 * (np.arange(12) - scale) / 12)
    return [
        _standard(notes.bar_mean(notes.velocity), least_spread=3),
        _pool(tune.struck(), 8) * 2,
        _pool(tune.held().clip(max=1), 8),
        _pool(notes.struck().clip(max=1), 4),
        _pool(notes.held().clip(max=1), 4),
        longest_wait,
        degrees[:, None] == [0, 2, 4, 7, 9],
        np.column_stack([fifths.real, fifths.imag]),  # where the bar lies on the circle of fifths
        # The bass stays, rises a fourth as in a perfect cadence, or rises a fifth as in a half cadence.
        np.stack([(np.roll(bass.mean(1), (1, step), (0, 1)) * bass[:, 0]).sum(1) for step in (0, 5, 7)], 1),
    ]


def _columns(*arrays: NDArray) -> Rows:
    return np.hstack([array.reshape(len(arrays[0]), -1) for array in arrays], dtype=np.float32)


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
