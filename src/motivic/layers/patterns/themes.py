"""The theme level: repeated sections, and the melodic themes within or between them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from motivic.arrays import Floats
from motivic.layers.patterns.figures import Figures
from motivic.layers.patterns.overlap import coincidence
from motivic.layers.patterns.ranking import Occurrences, Weights, choose, scores, shortlist
from motivic.layers.patterns.sections import notes_between, repeated_passages
from motivic.melody.texture import Texture

SECTION_SHARE, SECTION_NOTES = 0.04, 150  # a section has this share of the piece's notes, or this many
MELODY_NOTES = 5
SAME_ACCOMPANIMENT = 0.6  # the share of it that an occurrence has in common with the likest other
OCCURRENCES_COMPARED = 32


@dataclass(frozen=True)
class ThemeSettings:
    most_sections: int = 6
    most_melodies: int = 3
    length_bonus: float = 0.5  # a theme is longer than a motif
    same_pattern: float = 0.7  # of two patterns that coincide this far, only the better stays


@dataclass(frozen=True)
class ThemeCandidates:
    texture: Texture
    passages: list[Occurrences]
    figures: list[Figures]
    merits: list[Floats]

    @classmethod
    def of(cls, texture: Texture, exact: Sequence[Figures], weights: Weights) -> "ThemeCandidates":
        long = [group for group in exact if group.notes.shape[1] >= MELODY_NOTES]
        figures = shortlist(texture, long, scores(texture, long, weights.shortlist))
        return cls(
            texture, repeated_passages(texture, exact), figures, scores(texture, figures, weights.final)
        )

    def choose(self, settings: ThemeSettings) -> list[Occurrences]:
        """Those that account for the most notes first."""
        texture, smallest = self.texture, min(SECTION_SHARE * len(self.texture), SECTION_NOTES)
        large = [found for found in self.passages if len(found[0]) >= smallest]
        sections = _distinct(sorted(large, key=_notes_saved, reverse=True), settings)[
            : settings.most_sections
        ]
        merits = [
            merit + settings.length_bonus * np.log(group.notes.shape[1])
            for group, merit in zip(self.figures, self.merits, strict=True)
        ]
        melodies = choose(texture, self.figures, merits, settings.most_melodies)
        themes = _distinct(sections + [_with_accompaniment(texture, melody) for melody in melodies], settings)
        return sorted(themes, key=_notes_saved, reverse=True)


def _notes_saved(pattern: Occurrences) -> int:
    return sum(map(len, pattern)) - max(map(len, pattern))


def _distinct(patterns: Sequence[Occurrences], settings: ThemeSettings) -> list[Occurrences]:
    kept: list[Occurrences] = []
    for pattern in patterns:
        if coincidence([pattern], kept).max(initial=0) < settings.same_pattern:
            kept.append(pattern)
    return kept


def _with_accompaniment(texture: Texture, melody: Occurrences) -> Occurrences:
    """All notes of each span where the other voices return with the melody; in counterpoint they do not."""
    ends = texture.ticks[[(notes[0], notes[-1]) for notes in melody]]
    spans = [np.arange(*span) for span in zip(*notes_between(texture, *ends.T), strict=True)]
    others = [
        set((texture.keys[np.setdiff1d(span, notes)] - texture.keys[notes[0]]).tolist())
        for span, notes in zip(spans[:OCCURRENCES_COMPARED], melody, strict=False)
    ]
    nearest = [
        max(
            2 * len(mine & theirs) / max(len(mine) + len(theirs), 1)
            for theirs in others
            if theirs is not mine
        )
        for mine in others
    ]
    return spans if np.mean(nearest) >= SAME_ACCOMPANIMENT else melody
