"""Varies barred music, so that a few corpora teach many metres and textures. Recipes name these functions."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from motivic.arrays import Floats, Ints, expand_ranges
from motivic.bars.downbeats import nearest_sixteenth
from motivic.bars.grid import COMMON_TIME, EARLY, Metre
from motivic.music.notes import DURATION, ONSET, PITCH, VELOCITY, Notes, as_notes, merge_notes

# Other metres made from 4/4: the old eighth that each new one takes, or -1 for none.
_REBARRINGS = [
    ("3/4", [0, 1, 2, 3, 4, 5]),
    *[("3/4", [0, 1, 2, 3, 6, 7])] * 2,
    ("3/4", [0, 1, 4, 5, 6, 7]),
    ("6/8", [0, 1, 2, 4, 5, 6]),
    ("6/8", [0, 2, 3, 4, 6, 7]),
    ("9/8", [0, -1, 1, 2, -1, 3, 6, -1, 7]),
    ("12/8", [0, -1, 1, 2, -1, 3, 4, -1, 5, 6, -1, 7]),
    ("5/4", [0, 1, 2, 3, 2, 3, 4, 5, 6, 7]),
    ("7/8", [0, 1, 2, 3, 4, 5, 6]),
]
# The same music in other note values: the factor, and the metre that it is then written in.
_RESCALINGS: dict[str, list[tuple[float, str]]] = {
    "2/4": [(2, "4/4"), (1, "4/4")],
    "4/4": [(0.5, "2/4"), (0.5, "4/4"), (2, "4/4")],
    "3/4": [(0.5, "3/8"), (0.5, "6/8")],
    "3/8": [(2, "3/4")],
    "6/8": [(2, "3/4"), (2, "3/4"), (2, "6/4"), (1, "12/8")],
}


class Excerpt(NamedTuple):
    """Bars of `metre` go on before the first of its barlines and after the last."""

    pitched: Notes
    drums: Notes
    metre: Metre
    barlines: Floats = np.zeros(1)

    @property
    def bars(self) -> int:
        return int((self.pitched[-1, ONSET] + EARLY) // self.metre.quarters) + 1

    @property
    def eighths(self) -> int:
        """In one bar."""
        return round(2 * self.metre.quarters)

    def spliced(self, sources: Ints) -> "Excerpt":
        """Each eighth takes the notes of the one that `sources` names."""

        def move(notes: Notes) -> Notes:
            old = np.floor(2 * (notes[:, ONSET] + EARLY))
            new, rows = expand_ranges(np.searchsorted(old, sources), np.searchsorted(old, sources, "right"))
            return notes[rows] + np.outer(new - sources[new], (0.5, 0, 0, 0))

        return self._replace(pitched=move(self.pitched), drums=move(self.drums))


def shorten(music: Excerpt, random: Generator) -> Excerpt:
    """The opening, or a stretch from a barline or from anywhere."""
    first, last = (2 * (music.pitched[[0, -1], ONSET] + EARLY)).astype(int)
    length, chance = random.choice([32, 64, 128, 256, 384, 512]), random.random()
    start = first if chance < 0.45 else random.integers(first, max(first, last - length // 2) + 1)
    sources = np.arange(start - start % music.eighths, start + length)
    return music.spliced(sources if chance > 0.7 else np.where(sources < start, -1, sources))


def rescale(music: Excerpt, random: Generator) -> Excerpt:
    """In other note values. Bars that are joined pair up from the first full one."""
    options = _RESCALINGS.get(str(music.metre), [(1, str(music.metre))])
    factor, metre = options[random.integers(len(options))]
    full = np.ceil((music.pitched[0, ONSET] - EARLY) / music.metre.quarters) % 2 * music.metre.quarters
    pitched, drums = ((notes + np.array([full, 0, 0, 0])) * (factor, factor, 1, 1) for notes in music[:2])
    return Excerpt(pitched, drums, Metre.parse(metre))


def rebar(music: Excerpt, random: Generator) -> Excerpt:
    """From 4/4 into another metre."""
    if music.metre != COMMON_TIME:
        return music
    metre, eighths = _REBARRINGS[random.integers(len(_REBARRINGS))]
    music = music.spliced(
        np.where(np.less(eighths, 0), -1, 8 * np.arange(music.bars)[:, None] + eighths).ravel()
    )
    music.pitched[music.pitched[:, DURATION] > 1.1, DURATION] *= len(eighths) / 8
    return music._replace(metre=Metre.parse(metre))


def loop(music: Excerpt, random: Generator) -> Excerpt:
    """A few riffs, each repeated. One that is cut from mid-bar stresses a weak beat."""
    starts = nearest_sixteenth(random.choice(music.pitched[:, ONSET], random.integers(1, 5))) // 2
    starts -= starts % music.eighths * (random.random() < 0.5)
    riffs = starts[:, None] + np.arange(music.eighths * random.choice([1, 1, 2]))
    order = np.repeat(np.arange(8) % len(riffs), random.choice([1, 2, 2, 4], random.choice([1, 8])))
    return music.spliced(riffs[order].ravel())


def anticipate(music: Excerpt, random: Generator) -> Excerpt:
    """The lower notes on most barlines come an eighth early, as a band pushes its chords."""
    notes, pushed = music.pitched.copy(), np.flatnonzero(random.random(music.bars) < random.uniform(0.4, 1.3))
    is_early = np.isin(nearest_sixteenth(notes[:, ONSET]), 2 * music.eighths * pushed)
    is_early &= (notes[:, ONSET] > notes[0, ONSET] + 1) & (
        notes[:, PITCH] < np.percentile(notes[:, PITCH], 70)
    )
    notes[is_early, :2] += (-0.5, 0.5)
    return music._replace(pitched=as_notes(notes))


def add_drums(music: Excerpt, random: Generator) -> Excerpt:
    """A groove of General MIDI's bass drum, snare and hi-hat, with a crash now and then."""
    bar, beat = music.metre.quarters, 1.5 if music.metre.is_compound else 1
    beats, extra = np.arange(0, bar, beat), random.integers(1, music.eighths, random.integers(3)) / 2
    kicks = beats[:1] if len(beats) == 3 else beats[:: random.choice([1, 2, 2, 4])]
    snares = beats[random.integers(1, 3) :] if len(beats) == 3 else beats[1::2]
    hats = np.arange(0, bar, random.choice([0.25, 0.5, 0.5, beat]))
    starts = bar * np.arange(music.pitched[0, ONSET] // bar + random.choice([1, 1, 2, 4]), music.bars)
    times = {36: np.append(kicks, extra), 38: snares, 42: hats}
    hits = {key: np.add.outer(starts, each).ravel() for key, each in times.items()}
    hits[49] = starts[random.random(len(starts)) < random.choice([0, 0, 0.1, 0.2, 1])]
    drums = (np.column_stack(np.broadcast_arrays(each, 0.1, key, 90)) for key, each in hits.items())
    return music._replace(drums=merge_notes(drums))


def drone(music: Excerpt, random: Generator) -> Excerpt:
    """One repeated note, which leaves it all to the drums."""
    first, last = nearest_sixteenth(music.pitched[[0, -1], ONSET]) // 2 / 2
    notes = as_notes([(time, 0.25, 45, 80) for time in np.arange(first, last, random.choice([0.25, 0.5, 1]))])
    return music._replace(pitched=notes) if len(music.drums) else music


def thin(music: Excerpt, random: Generator) -> Excerpt:
    """Without some of the notes, and above all the lower ones of chords."""
    is_under = np.diff(music.pitched[:, ONSET], append=np.inf) < 0.02
    chances = random.uniform(0, 0.15) + is_under * random.uniform(0, 0.6)
    return music._replace(pitched=music.pitched[random.random(len(chances)) > chances])


def simplify(tune: Excerpt, random: Generator) -> Excerpt:
    """A fiddle tune with fewer notes between its beats, and so more like a song."""
    place, beat = tune.pitched[:, ONSET] % tune.metre.quarters, 1.5 if tune.metre.is_compound else 1
    levels = [place == 0, place % beat == 0, place % beat == 1, place % 0.5 == 0]
    is_kept = random.random(len(place)) >= np.select(levels, [0.02, 0.2, 0.35, 0.8], 1) * random.uniform(
        0.4, 1.2
    )
    is_kept[0] = True
    notes = tune.pitched[is_kept]
    notes[:, DURATION] = np.add.reduceat(tune.pitched[:, DURATION], np.flatnonzero(is_kept))
    return tune._replace(pitched=notes)


def canon(tune: Excerpt, random: Generator) -> Excerpt:
    """With an answer at the lower fifth, octave or twelfth."""
    answer = (simplify(tune, random) if random.random() < 0.6 else tune).pitched
    answer = answer + np.array(
        [random.integers(1, 4) * tune.metre.quarters, 0, -random.choice([7, 12, 19]), 0]
    )
    return tune._replace(
        pitched=merge_notes([tune.pitched, answer[answer[:, ONSET] < tune.pitched[-1, ONSET]]])
    )


def retouch(music: Excerpt, random: Generator) -> Excerpt:
    """With another sequencer's loudness, lengths and timing."""
    notes, drums = music.pitched.copy(), music.drums.copy()
    if random.random() < 0.4:
        notes[:, VELOCITY] = drums[:, VELOCITY] = 80
    if random.random() < 0.1:
        is_downbeat = nearest_sixteenth(notes[:, ONSET]) % (2 * music.eighths) == 0
        notes[:, VELOCITY] += random.uniform(8, 30) * is_downbeat
    if random.random() < 0.25:
        notes[:, DURATION] *= random.uniform(0.5, 1.1)
    if random.random() < 0.2:
        notes += random.normal(0, (random.uniform(0, 0.05), 0, 0, 6), notes.shape)
    return music._replace(pitched=as_notes(notes), drums=drums)


def add_odd_bar(music: Excerpt, random: Generator) -> Excerpt:
    """One bar loses its last beats, as before a chorus. The other variations need even bars."""
    end, cut = music.eighths * random.integers(1, music.bars + 1), music.eighths // 4 * 2
    music = music.spliced(np.delete(np.arange(music.eighths * music.bars), np.arange(end - cut, end)))
    return music._replace(barlines=np.array([end - music.eighths, end - cut]) / 2)
