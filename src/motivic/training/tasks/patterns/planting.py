"""Makes music whose motifs are known, by planting varied statements of figures in real music."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from motivic.arrays import Ints
from motivic.layers.patterns.candidates import USUAL_NOTES, VoiceChain, recurring_runs
from motivic.melody import Voices
from motivic.melody.tune import find_tune
from motivic.music.notes import TICKS_PER_QUARTER as QUARTER
from motivic.training.tasks.voices import KEY, LENGTH, TICK, TRACK

MAJOR = np.array([0, 2, 4, 5, 7, 9, 11])
Motif = list[Ints]  # the notes of each statement, as rows of an excerpt; the first is the figure


def tune_of(notes: Ints) -> Ints:
    """The rows of an excerpt that are its tune."""
    starts, lengths, pitches, tracks = notes.T
    return find_tune(starts, starts + lengths, pitches, tracks)


def own_motifs(notes: Ints, random: Generator, count: int, preferences: dict[str, float]) -> list[Motif]:
    """Some runs that the composer brings back, with all their family. The preferred ones are drawn most."""
    voices = Voices(*notes.T)
    chain, found = VoiceChain(voices, voices.of_rows(tune_of(notes))), []
    for runs in recurring_runs(chain):
        traits = runs.traits()
        merits = np.sum([weight * traits[name] for name, weight in preferences.items()], axis=0)
        merits += random.gumbel(size=runs.families.max(initial=0) + 1)[runs.families] / 3
        order = np.argsort(-merits)
        for run in order[np.sort(np.unique(runs.families[order], return_index=True)[1])][: 30 * count]:
            members = order[runs.families[order] == runs.families[run]]
            found.append((merits[run], runs.places[members, None] + np.arange(runs.sizes[run])))
    motifs, is_taken = list[Motif](), np.zeros(len(voices), bool)
    for _, places in sorted(found, key=lambda each: -each[0]):
        lines = chain.notes[places]
        if len(motifs) < count and is_taken[lines].mean() < 0.3:
            is_taken[lines] = True
            motifs.append([notes[voices.rows[line]] for line in lines])
    return motifs


@dataclass
class Planter:
    """Plants statements in an excerpt, and adds them to its motifs."""

    notes: Ints
    motifs: list[Motif]
    random: Generator
    chances: dict[str, float]  # of each way to vary a statement

    def plant(self, motif: Motif, groups: int) -> None:
        """Adds so many groups of statements. Those of a group follow one another, as in a sequence."""
        random, figure, bar = self.random, motif[0], Voices(*self.notes.T).period
        span = figure[-1, TICK] + min(figure[-1, LENGTH], QUARTER) - figure[0, TICK]
        period = min(each for each in (QUARTER, bar, 2 * bar, 4 * bar, span + -span % bar) if each >= span)
        tracks = np.unique(self.notes[:, TRACK]).tolist()
        highest = max(tracks, key=lambda track: self.notes[self.notes[:, TRACK] == track, KEY].mean())
        freedom = random.uniform(0.5, 1.5) * np.sqrt(len(figure) / USUAL_NOTES)
        for _ in range(groups):
            unit = random.choice([2 * bar, bar, QUARTER], p=[0.5, 0.35, 0.15])
            start = random.choice(self.notes[:, TICK]) // unit * unit + figure[0, TICK] % unit
            variant, track, earlier = figure, highest, motif[random.integers(len(motif))][0]
            if random.random() < 0.5 and earlier[TRACK] in tracks:
                start, track = earlier[TICK] + period, earlier[TRACK]
            for _ in range(random.choice([1, 1, 2, 2, 3, 4])):
                if variant is figure or random.random() < 0.4:
                    variant = self._varied(figure, freedom * random.exponential())
                if random.random() < 0.35:
                    track = random.choice(tracks)
                    start -= random.choice([0, period // 2])  # a stretto
                line = _along_the_scale(variant, random) if random.random() < 0.6 else variant.copy()
                line[:, TICK] += start - figure[0, TICK]
                if self._put(line, track):
                    motif.append(line)
                start += period * max(1, round(np.ptp(variant[:, TICK]) / period + 0.4))

    def _varied(self, figure: Ints, freedom: float) -> Ints:
        line = figure.copy()
        for name, chance in self.chances.items():
            if self.random.random() < chance * freedom:
                varied = VARIATIONS[name](line.copy(), self.random)
                line = varied if len(varied) >= 3 and (np.diff(varied[:, TICK]) > 0).all() else line
        line[:-1, LENGTH] = np.minimum(line[:-1, LENGTH], np.diff(line[:, TICK]))
        return line

    def _put(self, line: Ints, track: int) -> bool:
        """In place of the track's own melody, in its register. It is refused where a statement stands."""
        notes, random, start, end = self.notes, self.random, line[0, TICK], line[-1, TICK] + line[-1, LENGTH]
        edges = (each[[0, -1], TICK] for motif in self.motifs for each in motif if each[0, TRACK] == track)
        if any(first < end and last >= start for first, last in edges):
            return False
        is_own, is_near = notes[:, TRACK] == track, abs(notes[:, TICK] - start) < 8 * QUARTER
        register = np.percentile(notes[is_own & is_near if (is_own & is_near).any() else is_own, KEY], 70)
        line[:, KEY] += round((register - line[:, KEY].mean()) / 12) * 12 + random.choice([0, 0, 0, -5, 2, 5])
        line[:, KEY], line[:, TRACK] = line[:, KEY].clip(12, 120), track
        before, after = random.choice([0, 0, 0, QUARTER // 2, QUARTER], 2)
        is_replaced = is_own & (notes[:, TICK] >= start - before) & (notes[:, TICK] < end + after)
        is_replaced &= notes[:, KEY] > line[:, KEY].min() - random.choice([3, 128])
        is_held = is_own & (notes[:, TICK] < start)
        notes[is_held, LENGTH] = np.minimum(notes[is_held, LENGTH], start - notes[is_held, TICK])
        lower = line - [0, 0, random.choice([0, 0, 0, 0, 12, 4, 9]), 0]  # an octave, a third or a sixth
        self.notes = np.vstack([notes[~is_replaced], line, lower])
        return True


def _along_the_scale(line: Ints, random: Generator, sign: int = 1) -> Ints:
    """Moved by some steps of the major scale that fits it best. A note outside that keeps its sharp."""
    tonic = max(random.permutation(12), key=lambda each: np.isin((line[:, KEY] - each) % 12, MAJOR).sum())
    scale, line = (tonic + MAJOR + 12 * np.arange(-12, 24)[:, None]).ravel(), line.copy()
    degrees = scale.searchsorted(line[:, KEY], "right") - 1
    moved = degrees[0] + sign * (degrees - degrees[0]) + random.integers(-3, 4)
    line[:, KEY] += scale[moved] - scale[degrees]
    return line


def _any_note(line: Ints, random: Generator) -> int:
    """Most often the first or the last."""
    return int(random.choice([0, -1, int(random.integers(len(line)))]))


def _inverted(line: Ints, random: Generator) -> Ints:
    """The harmony often bends an inversion's intervals."""
    line = _along_the_scale(line, random, -1)
    return _only_the_contour(line, random) if random.random() < 0.5 else line


def _other_interval(line: Ints, random: Generator) -> Ints:
    """One interval, mostly a leap, is wider or narrower, and the rest follows from there."""
    leaps = np.diff(line[:, KEY])
    step = np.argmax(np.log(abs(leaps) + 1) + random.gumbel(size=len(leaps)))
    size = max(abs(leaps[step]) + random.choice([-5, -3, -2, -1, 1, 2, 3, 5]), 0)
    line[step + 1 :, KEY] += (np.sign(leaps[step]) or random.choice([-1, 1])) * size - leaps[step]
    return line


def _other_note(line: Ints, random: Generator) -> Ints:
    line[_any_note(line, random), KEY] += random.choice([-7, -5, -3, -2, 2, 3, 5, 7])
    return line


def _only_the_contour(line: Ints, random: Generator) -> Ints:
    """Its leaps, and at times its steps too, are fitted to other chords."""
    leaps = np.diff(line[:, KEY])
    sizes = np.maximum(
        abs(leaps) + (abs(leaps) > random.choice([0, 2])) * random.integers(-2, 3, len(leaps)), 1
    )
    line[1:, KEY] = line[0, KEY] + np.cumsum(np.sign(leaps) * sizes)
    return line


def _other_ending(line: Ints, random: Generator) -> Ints:
    """From some note on, it keeps only its rhythm."""
    kept = max(round(len(line) * random.uniform(0.4, 0.9)), 3)
    line[kept:, KEY] = line[kept - 1 : kept, KEY] + np.cumsum(
        random.permutation(-np.diff(line[:, KEY]))[kept - 1 :]
    )
    return line


def _dotted(line: Ints, random: Generator) -> Ints:
    """Some notes that halve the time between their neighbours come later, or else dotted ones are even."""
    gaps = np.diff(line[:, TICK])
    for note in range(random.integers(1, 3), len(line) - 1, 2):
        before, after = gaps[note - 1 : note + 1]
        shift = (before // 2 if before == after else (after - before) // 2) * (random.random() < 0.7)
        line[note, TICK] += shift
        line[note - 1 : note + 1, LENGTH] = before + shift, after - shift
    return line


def _ornamented(line: Ints, random: Generator) -> Ints:
    """A passing note or a neighbour divides one of the longer notes."""
    gaps = np.diff(line[:, TICK])
    note = np.argmax(np.log(gaps) + random.gumbel(size=len(gaps)))
    pitch = line[note + 1, KEY] + random.choice([-2, -1, 1, 2])
    return np.insert(line, note + 1, [line[note, TICK] + gaps[note] // 2, gaps[note], pitch, 0], axis=0)


def _note_left_out(line: Ints, random: Generator) -> Ints:
    return np.delete(line, _any_note(line, random), axis=0)


def _cut(line: Ints, random: Generator) -> Ints:
    """Only its head is left."""
    return line[: max(round(len(line) * random.uniform(0.55, 0.9)), 4)]


def _other_edges(line: Ints, random: Generator) -> Ints:
    """Its first note or its last is longer or shorter."""
    if random.random() < 0.7:
        line[-1, LENGTH] = max(line[-1, LENGTH] * random.choice([0.5, 2]), 1)
    else:
        shift = int((line[1, TICK] - line[0, TICK]) * random.choice([-1, 0.5]))
        line[0, :KEY] += shift, -min(shift, line[0, LENGTH] - 1)
    return line


def _other_values(line: Ints, random: Generator) -> Ints:
    """Augmented or diminished."""
    start = np.array([line[0, TICK], 0])
    line[:, :KEY] = (line[:, :KEY] - start) * random.choice([1, 4]) // 2 + start
    return line


VARIATIONS = {
    each.__name__[1:]: each
    for each in (
        *(_inverted, _other_interval, _other_note, _only_the_contour, _other_ending, _dotted),
        *(_ornamented, _note_left_out, _cut, _other_edges, _other_values),
    )
}
