"""The two lower levels of the form: how likely each boundary is, and the phrases and sections themselves."""

from collections.abc import Iterator, Sequence

import numpy as np

from motivic.arrays import Floats, Ints, logistic
from motivic.bars.grid import EARLY
from motivic.encoder.runtime import Vectors
from motivic.layers.form.boundaries import CERTAIN, Level, find_edges, span_probabilities
from motivic.layers.form.hearing import phrase_odds, with_harmony
from motivic.layers.form.lettering import first_playings, phrase_letters, section_letters
from motivic.layers.form.profiles import profile_bars
from motivic.layers.form.signs import read_signs
from motivic.layers.form.similarity import Similarity
from motivic.layers.form.upbeats import likeliest_places
from motivic.models.runner import load_network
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
        self.bars = bars = with_harmony(profile_bars(song, vectors), song)
        self.signs, self.similarity = read_signs(song, bars), Similarity(bars[:STRETCH])
        # Bars that were left out belong to the passage before them, or else to the first.
        self.barlines = song.grid.edges[[0, *bars.indexes[1:], len(song.grid)]]
        self._boundary_odds, self._place_odds = phrase_odds(song.harmony, bars, self.barlines)
        self._found = _run_network(self.similarity)
        self._letters: dict[
            tuple[int, bytes, bytes], Ints
        ] = {}  # a plan often leaves the phrases as they were

    def chances(self, hints: Floats | None = None) -> Floats:
        """(barlines, levels): the probability that a phrase starts at each, and that a section does.

        Args:
            hints: Log odds to add, of the same shape. By default, those of the `signs`.
        """
        scores = self._found[0]
        return span_probabilities(scores + self._with_odds(hints)[: len(scores), None]).sum(1)

    def divide(self, hints: Floats | None = None, origins: Ints | None = None) -> tuple[Level, Level, Floats]:
        """The phrases, the sections, and for each barline the time at which its passage starts.

        Args:
            hints: As for `chances`. CERTAIN forces a boundary, and its negative forbids one.
            origins: For each bar, its own index, or that of the earlier bar which it restates. Such bars are
                divided and lettered alike. By default, those that repeat signs play again.
        """
        bars, times = self.bars, self.barlines.copy()
        origins = self.signs.first_heard if origins is None else origins
        starts, letters, section_starts, places = map(
            np.concatenate, zip(*self._stretches(self._with_odds(hints), origins), strict=True)
        )
        edges, section_edges = np.append(starts, len(bars)), np.append(section_starts, len(bars))
        phrases = Level(edges, letters[first_playings(bars, edges, origins)])
        sections = Level(section_edges, section_letters(phrases, section_edges))
        inner, places = phrases.edges[1:-1], likeliest_places(places + self._place_odds)[origins]
        heard = times[inner] if bars.is_song else bars.start_times[inner, places[inner]]
        # A sign within a bar shows the very place, but one on a barline may follow the upbeat.
        is_within = np.abs(self.signs.times[inner] - times[inner]) > EARLY
        times[inner] = np.where(is_within, self.signs.times[inner], heard)
        return phrases, sections, times

    def _with_odds(self, hints: Floats | None) -> Floats:
        hints = self.signs.hints if hints is None else hints
        return hints + self._boundary_odds * (hints < CERTAIN)

    def _stretches(self, hints: Floats, origins: Ints) -> Iterator[tuple[Ints, Ints, Ints, Floats]]:
        """For each stretch, its phrases' first bars and letters, its sections' first bars, and the places."""
        first, count = 0, len(self.bars)
        while first < count:
            similarity = Similarity(self.bars[first : first + STRETCH]) if first else self.similarity
            scores, places = _run_network(similarity) if first else self._found
            own = origins[first : first + STRETCH] - first
            own = np.where(own < 0, np.arange(len(own)), own)
            phrases, sections = find_edges(similarity.bars, scores, hints[first:][: len(scores)], own)
            if (key := (first, phrases.tobytes(), own.tobytes())) not in self._letters:
                self._letters[key] = phrase_letters(similarity, phrases, own)
            # The next stretch starts with the section that was left unfinished.
            done = sections[-2 if count - first > STRETCH and sections[-2] > STRETCH // 2 else -1]
            is_done = phrases[:-1] < done
            starts = first + phrases[:-1][is_done]
            yield (
                starts,
                first + self._letters[key][is_done],
                first + sections[sections < done],
                places[:done],
            )
            first += done


def _run_network(similarity: Similarity) -> tuple[Floats, Floats]:
    """The score of each span, and the log chance that a phrase would start at each place around a barline."""
    found = load_network("form")(**similarity.barline_inputs())
    share = 0 if similarity.bars.is_song else logistic(found["sonata_odds"][0]) / 2
    scores = (1 - share) * found["span_scores"] + share * found["sonata_scores"]
    return scores, found["place_log_chances"][:-1]
