"""All of a piece's notes together, as bar finding sees them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from motivic.bars.barlines import Span
from motivic.bars.grid import Beats
from motivic.errors import MotivicError
from motivic.music.notes import DURATION, ONSET, PITCH, Notes, merge_notes
from motivic.music.piece import Piece


@dataclass(frozen=True)
class Ensemble:
    pitched: Notes
    drums: Notes

    @classmethod
    def of(cls, piece: Piece) -> "Ensemble":
        pitched = merge_notes(track.notes for track in piece.tracks if not track.is_drum)
        drums = merge_notes(track.notes for track in piece.tracks if track.is_drum)
        if not len(pitched) + len(drums):
            raise MotivicError("has no notes")
        return cls(pitched, drums)

    def straightened(self, beats: Beats) -> "Ensemble":
        return Ensemble(beats.straighten(self.pitched), beats.straighten(self.drums))

    @cached_property
    def span(self) -> Span:
        return Span.of(np.concatenate([self.pitched, self.drums]))

    @cached_property
    def onsets(self) -> NDArray[np.float64]:
        return np.append(self.pitched[:, ONSET], self.drums[:, ONSET])

    @cached_property
    def weights(self) -> NDArray[np.float64]:
        """How strongly each of `onsets` suggests a beat: long notes and low ones do most."""
        pitch = self.pitched[:, PITCH]
        lowness = np.clip((pitch.mean() - pitch) / 12, 0, 1.5) if len(pitch) else pitch
        weights = np.sqrt(np.clip(self.pitched[:, DURATION], 0.1, 2)) * (1 + lowness)
        return np.append(weights, np.full(len(self.drums), 0.7))

    @cached_property
    def attacks(self) -> NDArray[np.float64]:
        """The onsets in order, a chord counting once."""
        onsets = np.sort(self.onsets)
        return onsets[np.diff(onsets, prepend=-np.inf) > 0.07]
