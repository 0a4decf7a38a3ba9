"""All of a piece's notes together, and how they keep to the file's own quarters."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from motivic.arrays import Floats, Ints
from motivic.bars.grid import EARLY, Beats, Span
from motivic.errors import MotivicError
from motivic.music.notes import DURATION, ONSET, PITCH, Notes, merge_notes
from motivic.music.piece import Piece

_DIVISIONS = [1, 2, 3, 4, 6]
_BINS = 48  # to an eighth
_DISTANCES = np.abs((np.arange(_BINS)[:, None] - np.arange(_BINS) + _BINS / 2) % _BINS - _BINS / 2)
_COMB = np.exp(-0.5 * (_DISTANCES / 2.5) ** 2)


@dataclass(frozen=True)
class Ensemble:
    pitched: Notes
    drums: Notes

    @classmethod
    def of(cls, piece: Piece) -> "Ensemble":
        drums = merge_notes(track.notes for track in piece.tracks if track.is_drum)
        if not len(piece.pitched_notes) + len(drums):
            raise MotivicError("has no notes")
        return cls(piece.pitched_notes, drums)

    def straightened(self, beats: Beats) -> "Ensemble":
        return Ensemble(beats.straighten(self.pitched), beats.straighten(self.drums))

    @cached_property
    def span(self) -> Span:
        return Span.of(np.concatenate([self.pitched, self.drums]))

    @cached_property
    def onsets(self) -> Floats:
        return np.append(self.pitched[:, ONSET], self.drums[:, ONSET])

    @cached_property
    def weights(self) -> Floats:
        """How strongly each of `onsets` suggests a beat: long notes and low ones do most."""
        pitch = self.pitched[:, PITCH]
        lowness = np.clip((pitch.mean() - pitch) / 12, 0, 1.5) if len(pitch) else pitch
        weights = np.sqrt(np.clip(self.pitched[:, DURATION], 0.1, 2)) * (1 + lowness)
        return np.append(weights, np.full(len(self.drums), 0.7))

    @cached_property
    def attacks(self) -> Floats:
        """The onsets in order, a chord counting once."""
        onsets = np.sort(self.onsets)
        return onsets[np.diff(onsets, prepend=-np.inf) > 0.07]


def silence_cuts(onsets: Floats, unit: float) -> Floats:
    """How much earlier each of the sorted `onsets` comes once every rest is under two `unit`s long.

    The networks run on that shorter time, so that their work grows with the notes alone.
    """
    return unit * np.cumsum(np.maximum(np.diff(onsets, prepend=onsets[0]) // unit - 1, 0))


def _comb(times: Floats, music: Ensemble) -> tuple[Ints, Floats]:
    """Each onset's place within an eighth, and the accent gathered around each place."""
    places = np.floor(times * 2 * _BINS + 0.51).astype(np.int64) % _BINS
    return places, _COMB @ np.bincount(places, music.weights, _BINS)


def eighth_phase(music: Ensemble) -> float:
    """The time of one eighth note."""
    places, comb = _comb(music.onsets - music.span.start, music)
    peak = int(np.argmax(comb.round(6)))
    rough = music.span.start + peak / (2 * _BINS)
    errors = (music.onsets[_DISTANCES[peak][places] <= 4] - rough + 0.25) % 0.5 - 0.25
    return float(rough + np.partition(errors, len(errors) // 2)[len(errors) // 2])


def sits_on(music: Ensemble, barlines: Floats) -> bool:
    """Whether the eighths of these bars are accented about as much as any other subdivision."""
    bars = np.maximum(np.searchsorted(barlines, music.onsets + EARLY) - 1, 0)
    comb = _comb(music.onsets - barlines[bars], music)[1]
    return bool(comb[_DISTANCES[0] <= 6].max() >= 0.7 * comb.max())


def regularity(music: Ensemble, window: float = np.inf) -> Floats:
    """How closely the onsets keep to 0, 1, 2 ... equal divisions of the quarter, each from 0 to 1.

    The divisions may have another phase in each `window` of quarters.
    """
    times = music.onsets - music.span.start
    windows = (times / window).astype(np.int64)
    bins = 48 * windows + np.floor(times * 48 + 0.51).astype(np.int64) % 48
    accents = np.bincount(bins, music.weights, 48 * (windows.max() + 1)).reshape(-1, 48)
    return np.abs(np.fft.rfft(accents)).sum(axis=0) / music.weights.sum()


def is_exact(music: Ensemble, *divisions: int) -> bool:
    """Whether most attacks fall right on one of these divisions of the quarter, counted from the first."""
    times = music.attacks - music.span.start
    misses = np.min([np.abs(times - np.rint(times * n) / n) for n in divisions], axis=0)
    return bool(np.mean(misses < 0.011) > 0.8)


def keeps_time(music: Ensemble) -> bool:
    """Whether the notes keep to the file's own quarters, at whatever phase."""
    # Syncopation can hide the beat. Only notes that are all a dotted eighth apart suggest another tempo.
    dotted = np.diff(music.attacks) / 0.75
    if is_exact(music, 4) and np.mean(np.abs(dotted - np.rint(dotted)) < 0.02) < 0.95:
        return True
    divisions = regularity(music)
    if divisions[1:3].max() < 0.12 and _has_other_pulse(music):
        return False
    # Most sequenced music is exact, though florid music mixes too many divisions for any one to stand out.
    if is_exact(music, 8, 12):
        return True
    whole, local = divisions[_DIVISIONS].max(), regularity(music, 12)[_DIVISIONS].max()
    chance = min(2.8 / np.sqrt(len(music.attacks)), 0.8)
    return bool(whole > max(0.35, chance, 0.8 * local))


def _has_other_pulse(music: Ensemble) -> bool:
    """Whether some steady beat stands out. At 90 a minute in a file of 120, sixteenths pass for triplets."""
    accents = np.bincount(np.rint(24 * (music.onsets - music.span.start)).astype(np.int64), music.weights)
    size = 2 << len(accents).bit_length()
    per_quarter = np.fft.rfftfreq(size, 1 / 24)
    strengths = np.abs(np.fft.rfft(accents, size))[(per_quarter > 0.7) & (per_quarter < 2.9)]
    return bool(strengths.max(initial=0) > max(0.3, 3 / np.sqrt(len(music.attacks))) * music.weights.sum())
