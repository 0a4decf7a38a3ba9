"""Varies barred music, so that a few corpora teach the bar finder many metres and textures."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from motivic.bars.downbeats import nearest_sixteenth
from motivic.bars.grid import Metre
from motivic.music.notes import DURATION, ONSET, PITCH, VELOCITY, Notes, as_notes, merge_notes


@dataclass(frozen=True)
class Example:
    pitched: Notes
    drums: Notes
    barlines: NDArray[np.float64]  # on whole eighths, from before the first note to after the last
    metre: Metre


# Other metres made from 4/4: the old eighth that each new one takes, or -1 for none.
REBARRINGS = [
    (Metre(3, 4), [0, 1, 2, 3, 4, 5]),
    (Metre(3, 4), [0, 1, 2, 3, 6, 7]),
    (Metre(3, 4), [0, 1, 2, 3, 6, 7]),
    (Metre(3, 4), [0, 1, 4, 5, 6, 7]),
    (Metre(6, 8), [0, 1, 2, 4, 5, 6]),
    (Metre(6, 8), [0, 2, 3, 4, 6, 7]),
    (Metre(9, 8), [0, -1, 1, 2, -1, 3, 6, -1, 7]),
    (Metre(12, 8), [0, -1, 1, 2, -1, 3, 4, -1, 5, 6, -1, 7]),
    (Metre(5, 4), [0, 1, 2, 3, 2, 3, 4, 5, 6, 7]),
    (Metre(7, 8), [0, 1, 2, 3, 4, 5, 6]),
]
# The same music in other note values: the factor, and the metre that it is then written in.
RESCALINGS: dict[Metre, list[tuple[float, Metre]]] = {
    Metre(2, 4): [(2, Metre(4, 4))],
    Metre(4, 4): [(0.5, Metre(2, 4)), (2, Metre(4, 4))],
    Metre(3, 4): [(0.5, Metre(3, 8))],
    Metre(3, 8): [(2, Metre(3, 4))],
    Metre(6, 8): [(2, Metre(3, 4)), (2, Metre(3, 4)), (2, Metre(6, 4))],
}
JOININGS = {
    Metre(2, 4): (1.0, Metre(4, 4)),
    Metre(4, 4): (0.5, Metre(4, 4)),
    Metre(6, 8): (1.0, Metre(12, 8)),
    Metre(3, 4): (0.5, Metre(6, 8)),
}


def rebar(example: Example, random: Generator) -> Example:
    metre, sources = REBARRINGS[random.integers(len(REBARRINGS))]
    old = example.barlines

    def move(notes: Notes) -> Notes:
        bar = np.clip(np.searchsorted(old, notes[:, ONSET] + 0.1) - 1, 0, None)
        place = notes[:, ONSET] - old[bar]
        row, eighth = np.nonzero(np.floor(2 * place + 0.2)[:, None] == sources)
        moved = notes[row]
        moved[:, ONSET] = bar[row] * metre.quarters + place[row] + (eighth - np.take(sources, eighth)) / 2
        is_long = moved[:, DURATION] > (0.6 if metre.quarters < 4 else 1.1)
        moved[is_long, DURATION] *= metre.quarters / 4
        return as_notes(moved)

    return Example(
        move(example.pitched),
        move(example.drums),
        np.arange(len(old), dtype=np.float64) * metre.quarters,
        metre,
    )


def rescale(example: Example, random: Generator) -> Example:
    options = RESCALINGS.get(example.metre, [(1, example.metre)])
    factor, metre = options[random.integers(len(options))]
    scale, barlines = np.array([factor, factor, 1, 1]), example.barlines * factor
    if metre.quarters < example.metre.quarters * factor:
        barlines = np.union1d(barlines, barlines[:-1] + metre.quarters)
    return Example(example.pitched * scale, example.drums * scale, barlines, metre)


def join_bars(tune: Example) -> Example:
    """Two bars as one, in shorter notes if need be. Dance tunes pair their bars from the first full one."""
    factor, metre = JOININGS.get(tune.metre, (0, tune.metre))
    if not factor:
        return tune
    first = np.searchsorted(tune.barlines, tune.pitched[0, ONSET] - 0.1)
    barlines = factor * tune.barlines[first] + metre.quarters * np.arange(-1, len(tune.barlines) // 2 + 1)
    return Example(tune.pitched * (factor, factor, 1, 1), tune.drums, barlines, metre)


def simplify(tune: Example, random: Generator) -> Example:
    """A fiddle tune with fewer notes between its beats, and so more like a song."""
    onsets = tune.pitched[:, ONSET]
    place = onsets - tune.barlines[np.searchsorted(tune.barlines, onsets + 0.01) - 1]
    beat = beat_length(tune.metre)
    chance = np.select(
        [place == 0, place % beat == 0, place % beat == 1, place % 0.5 == 0], [0.02, 0.2, 0.35, 0.8], 1.0
    )
    kept = random.random(len(onsets)) >= chance * random.uniform(0.4, 1.2)
    kept[0] = True
    notes = tune.pitched[kept]
    notes[:, DURATION] = np.add.reduceat(tune.pitched[:, DURATION], np.flatnonzero(kept))
    if random.random() < 0.5:  # singers rest at the ends of lines
        ends = (notes[:, DURATION] >= 1.5) & (random.random(len(notes)) < 0.4)
        notes[ends, DURATION] -= 0.5
    return replace(tune, pitched=notes)


def beat_length(metre: Metre) -> float:
    return 1.5 if metre.denominator == 8 and metre.numerator % 3 == 0 else 1.0


def accompany(tune: Example, random: Generator) -> Example:
    """The tune over the triads that fit it best, in one of the common textures."""
    length, beat = tune.metre.quarters, beat_length(tune.metre)
    texture = random.integers(6)
    span = length / 2 if length / beat % 2 == 0 and random.random() < 0.4 else length
    span = beat if texture == 0 else span
    starts = np.add.outer(tune.barlines[:-1], np.arange(0, length, span)).ravel()
    starts = np.sort(starts[starts >= tune.pitched[0, ONSET] - 0.5])

    onset, duration, pitch, _ = tune.pitched.T
    chord = np.clip(np.searchsorted(starts, onset + 0.01) - 1, 0, None)
    heard = np.bincount(12 * chord + pitch.astype(int) % 12, duration, 12 * len(starts)).reshape(-1, 12)
    triads = np.array([(root, root + third, root + 7) for root in range(12) for third in (3, 4)])
    fit = (heard / span + 0.8 * heard.sum(axis=0) / heard.sum())[:, triads % 12].sum(axis=2)
    tones = triads[np.argmax(fit + random.normal(0, 0.07, fit.shape), axis=1)]
    tones = tones + 12 * (int(pitch.mean()) // 12 - 2)

    # Rows of (onset, duration, chord tone, octave).
    step = random.choice([0.25, 0.5, 0.5, 1.0 if beat == 1 else 0.5])
    steps = np.arange(0, span, step)
    figure: list[tuple]
    if texture <= 1:  # a chorale, or held chords
        figure = [(0, span, tone, 12 * (tone > 0)) for tone in range(3)]
    elif texture == 2:  # oom-pah
        figure = [(0, step, 0, 0)] + [(at, step, tone, 12) for at in steps[1:] for tone in range(3)]
    elif texture == 3:  # repeated chords
        figure = [(at, step, tone, 0) for at in steps for tone in (1, 2)]
        figure += [(at, beat, 0, -12) for at in np.arange(0, span, random.choice([beat, span]))]
    elif texture == 4:  # Alberti bass and other broken chords
        order = [(0, 2, 1, 2), (0, 1, 2, 1), (0, 2, 3, 2), (0, 2, 3, 4, 5, 4, 3, 2)][random.integers(4)]
        order = order if beat == 1 else [(0, 2, 1), (0, 1, 2), (0, 2, 3, 4, 3, 2)][random.integers(3)]
        figure = [(at, step, n % 3, n // 3 * 12) for at, n in zip(steps, order * 24, strict=False)]
    else:  # a walking bass
        figure = [(at, beat, random.integers(3) * (at > 0), 0) for at in np.arange(0, span, beat)]
    at, lasting, tone, octave = np.array(figure, dtype=float).T
    pitches = tones[:, tone.astype(int)] + octave
    if texture in (0, 5):
        pitches -= 12 * (random.random(pitches.shape) < 0.25)
    rows = np.stack(np.broadcast_arrays(starts[:, None] + at, lasting, pitches, 80.0), axis=2)
    sounding = (random.random(len(starts)) > 0.05) & (starts <= onset[-1])
    accompaniment = rows[sounding].reshape(-1, 4)
    if texture == 0:  # a chorale's voices pass between the chords, and rest where the tune does
        passing = (random.random(len(accompaniment)) < 0.15) & (beat == 1)
        accompaniment[passing, DURATION] = 0.5
        accompaniment = np.concatenate([accompaniment, accompaniment[passing] + (0.5, 0, -2, 0)])
        sung = np.searchsorted(onset, accompaniment[:, ONSET] + 0.01) - 1
        held = duration[sung] >= 2
        struck = accompaniment[:, ONSET] == onset[sung]
        accompaniment[held, DURATION] = duration[sung][held]
        accompaniment = accompaniment[struck | ~held]
    is_alone = texture in (2, 3, 4) and random.random() < 0.3
    return replace(tune, pitched=merge_notes([accompaniment] if is_alone else [tune.pitched, accompaniment]))


def add_drums(example: Example, random: Generator, rest: int = 1) -> Example:
    """A groove in every bar but the first `rest`."""
    length, beat = example.metre.quarters, beat_length(example.metre)
    beats = np.arange(0, length, beat)
    kicks = beats[:1] if len(beats) == 3 else beats[:: random.choice([1, 2, 2, 4])]
    snares = beats[random.integers(1, 3) :] if len(beats) == 3 else beats[1::2]
    extra = random.integers(1, round(2 * length), random.integers(3)) / 2
    hats = np.arange(0, length, random.choice([0.25, 0.5, 0.5, beat]))
    hits = [(at, key) for key, times in ((36, kicks), (36, extra), (38, snares), (42, hats)) for at in times]
    at, key = np.array(hits).T
    bars = example.barlines[:-1][np.diff(example.barlines) == length][rest:]
    if len(beats) == 4 and random.random() < 0.3:  # a crash or a tom marks every bar
        at, key = np.append(at, 0), np.append(key, random.choice([49, 46, 45]))
    groove = np.stack(np.broadcast_arrays(bars[:, None] + at, 0.1, key, 90.0), axis=2).reshape(-1, 4)
    crashes = [(start, 0.1, 49, 100) for start in bars[random.random(len(bars)) < random.uniform(-0.1, 0.2)]]
    return replace(example, drums=merge_notes([groove, as_notes(crashes)]))


def anticipate(example: Example, random: Generator) -> Example:
    """The lower notes on most barlines come an eighth early, as a band pushes its chords."""
    notes = example.pitched.copy()
    pushed = example.barlines[random.random(len(example.barlines)) < random.uniform(0.4, 1.3)]
    early = np.isin(nearest_sixteenth(notes[:, ONSET]), 4 * pushed) & (notes[:, ONSET] > notes[0, ONSET] + 1)
    notes[early & (notes[:, PITCH] < np.percentile(notes[:, PITCH], 70)), :2] += (-0.5, 0.5)
    return replace(example, pitched=as_notes(notes))


def shorten_a_bar(example: Example, random: Generator) -> Example:
    """One bar loses its last beats, as before a chorus."""
    bar = random.integers(1, len(example.barlines))
    end, cut = example.barlines[bar], example.metre.quarters // 2

    def close_up(notes: Notes) -> Notes:
        kept = notes[np.abs(notes[:, ONSET] + 0.1 - end + cut / 2) > cut / 2]
        kept[kept[:, ONSET] + 0.1 > end, ONSET] -= cut
        return kept

    barlines = example.barlines - cut * (example.barlines >= end)
    return Example(close_up(example.pitched), close_up(example.drums), barlines, example.metre)


def excerpt(example: Example, random: Generator) -> Example:
    """The opening, or a stretch from a barline or from anywhere."""
    onsets, chance = example.pitched[:, ONSET], random.random()
    length = random.choice([16, 32, 64, 128, 192, 256])
    start = onsets[0] if chance < 0.45 else random.uniform(onsets[0], max(onsets[0], onsets[-1] - length / 2))
    if chance > 0.7:
        start = example.barlines[max(np.searchsorted(example.barlines, start) - 1, 0)]

    def cut(notes: Notes) -> Notes:
        return notes[slice(*np.searchsorted(notes[:, ONSET], [start - 0.1, start + length - 0.1]))]

    first, last = np.searchsorted(example.barlines, [start, start + length])
    barlines = example.barlines[max(first - 1, 0) : last + 1]
    return Example(cut(example.pitched), cut(example.drums), barlines, example.metre)


def vary_touch(example: Example, random: Generator) -> Example:
    """Other touch and timing."""
    notes, drums = example.pitched.copy(), example.drums.copy()
    if len(drums) > 16 and random.random() < 0.12:  # a drone, which leaves it all to the drums
        times = np.arange(
            np.ceil(2 * notes[0, ONSET]) / 2, notes[-1, ONSET] + 1, random.choice([0.25, 0.5, 1])
        )
        notes = as_notes([(time, 0.25, 45, 80) for time in times])
    if random.random() < 0.3:
        notes = notes[(random.random(len(notes)) > random.uniform(0, 0.25)) | (np.arange(len(notes)) == 0)]
    if random.random() < 0.4:
        notes[:, VELOCITY] = drums[:, VELOCITY] = 80
    if random.random() < 0.1:  # as sequencers stress the bar
        is_downbeat = np.isin(nearest_sixteenth(notes[:, ONSET]), 4 * example.barlines)
        notes[:, VELOCITY] += random.uniform(8, 30) * is_downbeat
    if random.random() < 0.25:
        notes[:, DURATION] *= random.uniform(0.5, 1.1)
    if random.random() < 0.2:
        notes[:, ONSET] += random.normal(0, random.uniform(0, 0.05), len(notes))
        notes[:, VELOCITY] += random.normal(0, 6, len(notes))
    if random.random() < 0.1:
        notes[:, PITCH] += 12 * (notes[:, PITCH] > np.median(notes[:, PITCH]))
    return replace(example, pitched=as_notes(notes), drums=drums)
