"""The two lower levels of the form: how likely each boundary is, and the phrases and sections themselves."""

from collections.abc import Sequence

import numpy as np

from motivic.arrays import Floats, Ints
from motivic.bars.grid import EARLY
from motivic.encoder.runtime import Vectors
from motivic.layers.form.boundaries import CERTAIN, Level, divide, run_network, span_probabilities
from motivic.layers.form.hearing import phrase_odds
from motivic.layers.form.lettering import with_repeats_alike
from motivic.layers.form.profiles import Profiles, profile_bars
from motivic.layers.form.signs import read_signs
from motivic.layers.form.similarity import Similarity
from motivic.layers.form.upbeats import likeliest_places
from motivic.song import Song

STRETCH = 1000  # bars that are compared at once, as time and memory grow with their square


class Phrasing:
    """What the network hears in a piece. It runs once, and any number of divisions can follow.

    Attributes:
        bars: The bars that count towards a phrase's length. A barline is an index from 0 to their number.
        barlines: The time of each barline, in quarter notes.
        signs: What the score says.
        similarity: That of the first STRETCH bars.
    """

    def __init__(self, song: Song, vectors: Sequence[Vectors]) -> None:
        self.bars = bars = profile_bars(song, vectors)
        self.signs, self.similarity = read_signs(song, bars), Similarity(bars[:STRETCH])
        # Bars that were left out belong to the passage before them, or else to the first.
        self.barlines = song.grid.edges[[0, *bars.indexes[1:], len(song.grid)]]
        self._boundary_odds, self._place_odds = phrase_odds(song.harmony, bars, self.barlines)
        self._found = run_network(self.similarity)

    def chances(self, hints: Floats | None = None) -> Floats:
        """(barlines, levels): the probability that a phrase starts at each, and that a section does.

        Args:
            hints: Log odds to add, of the same shape. By default, those of the `signs`.
        """
        scores = self._found[0]
        return span_probabilities(scores + self._with_harmony(hints)[: len(scores), None]).sum(1)

    def divide(self, hints: Floats | None = None, origins: Ints | None = None) -> tuple[Level, Level, Floats]:
        """The phrases, the sections, and for each barline the time at which its passage starts.

        Args:
            hints: As for `chances`. CERTAIN forces a boundary, and its negative forbids one.
            origins: For each bar, its own index, or that of the earlier bar which it restates. Such bars are
                divided and lettered alike. By default, those that repeat signs play again.
        """
        bars, times = self.bars, self.barlines.copy()
        origins = self.signs.first_heard if origins is None else origins
        *levels, places = _divide_in_stretches(
            bars, self.similarity, self._found, self._with_harmony(hints), origins
        )
        phrases, sections = (with_repeats_alike(bars, level, origins) for level in levels)
        inner, places = phrases.edges[1:-1], likeliest_places(places + self._place_odds)[origins]
        heard = times[inner] if bars.is_song else bars.start_times[inner, places[inner]]
        # A sign within a bar shows the very place, but one on a barline may follow the upbeat.
        is_within = np.abs(self.signs.times[inner] - times[inner]) > EARLY
        times[inner] = np.where(is_within, self.signs.times[inner], heard)
        return phrases, sections, times

    def _with_harmony(self, hints: Floats | None) -> Floats:
        hints = self.signs.hints if hints is None else hints
        return hints + self._boundary_odds * (hints < CERTAIN)


def _divide_in_stretches(
    bars: Profiles, similarity: Similarity, found: tuple[Floats, Floats], hints: Floats, origins: Ints
) -> tuple[Level, Level, Floats]:
    """`divide` for the first stretch, and then for the rest, from the section that was left unfinished."""
    scores, places = found
    phrases, sections = divide(similarity, scores, hints[: STRETCH + 1], origins[:STRETCH])
    if len(bars) <= STRETCH:
        return phrases, sections, places
    done = sections.edges[-2] if sections.edges[-2] > STRETCH // 2 else STRETCH
    rest, origins = bars[done:], np.where(origins < done, np.arange(len(bars)), origins)[done:] - done
    similarity = Similarity(rest[:STRETCH])
    *later, later_places = _divide_in_stretches(
        rest, similarity, run_network(similarity), hints[done:], origins
    )
    phrases, sections = (
        Level(
            np.append(edges[edges < done], more.edges + done),
            np.append(letters[edges[:-1] < done], more.letters + done),
        )
        for (edges, letters), more in zip((phrases, sections), later, strict=True)
    )
    return phrases, sections, np.vstack([places[:done], later_places])
