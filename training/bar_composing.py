"""Composes barred music by program: the textures of piano pieces and of bands, which free corpora lack."""

import numpy as np
from bar_examples import Example, add_drums, beat_length
from numpy.random import Generator
from numpy.typing import NDArray

from motivic.bars.grid import Metre
from motivic.music.notes import ONSET, Notes, merge_notes

Floats = NDArray[np.float64]

_METRES = {"4/4": 0.33, "3/4": 0.26, "2/4": 0.17, "6/8": 0.12, "3/8": 0.04, "12/8": 0.04, "9/8": 0.04}
_BAND_METRES = {"4/4": 0.8, "3/4": 0.08, "2/4": 0.03, "6/8": 0.04, "12/8": 0.01, "5/4": 0.03, "7/8": 0.01}
_SCALES = np.array([[0, 2, 4, 5, 7, 9, 11], [0, 2, 3, 5, 7, 8, 11], [0, 2, 3, 5, 7, 8, 10]])
# How often the chord on each degree of the scale follows each other one.
_PROGRESSIONS = np.array(
    [
        [2, 3, 1, 5, 7, 3, 1],
        [1, 1, 0, 0, 8, 0, 2],
        [1, 1, 0, 3, 0, 5, 0],
        [4, 2, 0, 1, 6, 0, 1],
        [12, 0, 1, 1, 2, 3, 0],
        [1, 4, 1, 4, 3, 0, 1],
        [7, 0, 2, 0, 1, 1, 0],
    ]
)


def compose(random: Generator, is_band: bool) -> Example:
    """Some phrases, each a few repeated figures over a chord progression."""
    shares = _BAND_METRES if is_band else _METRES
    metre = Metre.parse(random.choice(list(shares), p=list(shares.values())))
    length, beat = metre.quarters, beat_length(metre)
    divisions = [3, 3, 6] if beat == 1.5 else [2, 4, 4] if is_band else [1, 2, 2, 2, 3, 3, 4, 4, 4, 4, 6, 8]
    division = int(random.choice(divisions))
    scale, tonic = _SCALES[random.integers(3)], random.integers(-6, 6)
    syncopation = random.uniform(0.1, 0.9) if is_band else random.uniform(0, 0.25)
    push = 0.5 * (random.random() < (0.25 if is_band else 0.02))
    roles = ["bass", "chords", "tune", "broken", "riff", "run"]
    chances = [0.9, 0.6, 0.6, 0.25, 0.5, 0.05] if is_band else [0.7, 0.35, 0.7, 0.45, 0.1, 0.25]
    is_static = is_band and random.random() < 0.2  # one chord to a phrase
    chances = np.multiply(chances, random.choice([0.4, 1, 1, 1, 1.3]))
    figures: dict[str, Floats] = {}
    layers, drums, start = [], [], 0.0
    spans = (
        [length] * 5 + [2 * length] * (1 + 2 * is_band) + [beat] + [length / 2] * 3 * (length / beat % 2 == 0)
    )
    span, groove = random.choice(spans), random.integers(2**32) if random.random() < 0.8 * is_band else None
    for phrase in range(random.integers(6, 14)):
        bars = int(random.choice([2, 4, 4, 4, 4, 8, 8] if is_band else [1, 2, 2, 3, 4, 4, 4, 4, 6, 8, 8]))
        if random.random() < 0.3:
            span = random.choice(spans)
        if random.random() < 0.12:
            division = int(random.choice(divisions))
        if random.random() < (0.1 if is_band else 0.3):
            scale, tonic = _SCALES[random.integers(3)], random.integers(-6, 6)
        for role, chance in zip(roles, chances, strict=True):
            if not phrase or random.random() < 0.3:
                figures.pop(role, None)
                if random.random() < chance * (0.6 if is_band and not phrase else 1):
                    figures[role] = _figure(role, metre, division, syncopation, random)
        figures = figures or {"riff": _figure("riff", metre, division, syncopation, random)}
        changes, roots = _progression(bars * length, bars * length if is_static else span, length, random)
        closes = random.random() < (0.1 if is_band else 0.3) and bars > 1
        for role, figure in figures.items():
            if role in ("tune", "run") and random.random() < 0.6:  # these seldom repeat to the letter
                others = [_figure(role, metre, division, syncopation, random) for _ in range(2)]
                figure = _through_composed([figure, figure, *others], length, bars, random)
            notes = _realise(role, figure, bars * length, changes, roots, random)
            if closes or (role == "tune" and random.random() < 0.5):  # a cadence, held or followed by a rest
                last = (bars - 1) * length + random.choice([0, 0, 0, beat])
                notes = notes[
                    (notes[:, ONSET] <= last) | (notes[:, ONSET] >= bars * length - beat * (phrase % 2))
                ]
                notes[notes[:, ONSET] == last, 1] = random.choice([beat, length - beat / 2]) * 0.9
            if push and role in ("bass", "chords"):
                early = np.isin(notes[:, ONSET], changes) & (notes[:, ONSET] + start > 0)
                notes[early, :2] += (-push, push)
            octave, degree = np.divmod(notes[:, 2].astype(int), 7)
            notes[:, 2] = np.clip(60 + tonic + 12 * octave + scale[degree], 21, 108)
            if role in ("tune", "run"):  # chromatic neighbours
                notes[:, 2] -= random.random(len(notes)) < 0.05
            layers.append(notes + np.array([start, 0, 0, 0]))
        if groove is not None and random.random() < (0.85 if phrase else 0.5):
            groove += random.random() < 0.3
            drums.append(_drum_phrase(metre, start + length * np.arange(bars + 1), int(groove), random))
        start += bars * length
    pitched, barlines = merge_notes(layers), np.arange(0, start + length / 2, length)
    example = Example(pitched, merge_notes(drums), barlines, metre)
    return _with_upbeat(example, random) if random.random() < 0.2 else example


def _with_upbeat(example: Example, random: Generator) -> Example:
    """The end of the fourth bar also leads into the first."""
    length = example.metre.quarters
    lead = random.choice([0.5, 1, 1, 1.5, 2]) % length

    def led(notes: Notes) -> Notes:
        upbeat = notes[np.abs(notes[:, ONSET] + 0.01 - 4 * length + lead / 2) < lead / 2] - (
            3 * length,
            0,
            0,
            0,
        )
        return merge_notes(
            [upbeat[upbeat[:, 2] > random.choice([0, 60])], notes + np.array([length, 0, 0, 0])]
        )

    barlines = np.append(0, example.barlines + length)
    return Example(led(example.pitched), led(example.drums), barlines, example.metre)


def _progression(quarters: float, span: float, bar: float, random: Generator) -> tuple[Floats, Floats]:
    """When the chord changes, and the degree of each root. A chord may be held, but seldom over a barline."""
    changes = np.arange(0, quarters, span)
    changes = changes[(random.random(len(changes)) < np.where(changes % bar, 0.65, 0.92)) | (changes == 0)]
    roots = [random.choice([0, 0, 0, 3, 4, 5])]
    for chance in random.random(len(changes) - 1):
        odds = np.cumsum(_PROGRESSIONS[roots[-1]])
        roots.append(np.searchsorted(odds, chance * odds[-1], side="right"))
    return changes, np.array(roots, dtype=float)


def _figure(role: str, metre: Metre, division: int, syncopation: float, random: Generator) -> Floats:
    """Rows of (onset, duration, step, period) for a figure that repeats after `period` quarters."""
    length, beat = metre.quarters, beat_length(metre)
    half = length / 2 if length / beat % 2 == 0 else length
    short = [beat, half, half] if length % beat == 0 else [length]
    period = random.choice(
        {"tune": [length, 2 * length], "broken": [*short, length]}.get(
            role, [half, length, length, 2 * length]
        )
    )
    if role in ("bass", "chords", "tune") and random.random() < 0.6:
        division = 3 if beat == 1.5 else min(division, 2) if division % 3 else 1
    steps = np.arange(round(period / beat * division))
    places = steps * beat / division
    halves = steps % 2 == 0 if division in (4, 6, 8) else (steps % 3 == 2) & (division == 3)
    level = np.select(
        [places % length == 0, places % half == 0, steps % division == 0, halves], [0, 1, 2, 3], 4
    )
    busy = random.uniform(0, 1) ** (2 if role == "bass" else 1)
    chance = np.array([0.95, 0.45 + 0.5 * busy, 0.15 + 0.8 * busy, 0.8 * busy, 0.6 * busy**2])[level]
    mixed = syncopation * (1 if role in ("riff", "tune", "chords") else 0.5)
    struck = random.random(len(steps)) < (1 - mixed) * chance + mixed * 0.4
    if role in ("broken", "run") or random.random() < {"chords": 0.4, "bass": 0.3 * syncopation}.get(role, 0):
        struck[:] = True
    if role != "bass" and len(steps) > 2 and random.random() < (0.4 if role == "chords" else 0.15):
        struck[0] = False  # it answers the bass
    if role == "chords" and division in (2, 4) and random.random() < 0.3 * syncopation:
        struck = level == 3  # offbeats
    if not struck.any():
        struck[0] = True
    onsets = places[struck]
    durations = np.diff(onsets, append=period + onsets[0] * (random.random() < 0.3))
    if random.random() < 0.3:
        durations = np.minimum(durations, random.choice([beat / division, beat]))
    count = len(onsets)
    if role == "broken":
        rise = (
            np.minimum(np.arange(count), count - np.arange(count))
            if random.random() < 0.5
            else np.arange(count)
        )
        shapes = [
            rise % 9,
            rise % 9,
            6 - rise % 9,
            np.resize([0, 2, 1, 2], count),
            random.integers(1, 6, count),
        ]
        contour = shapes[random.integers(len(shapes))] * (
            np.arange(count) > 0 if random.random() < 0.6 else 1
        )
    elif role == "run":
        turns = np.cumprod(np.where(random.random(count) < np.where(level[struck] < 3, 0.4, 0.2), -1, 1))
        contour = np.cumsum(turns * random.choice([1, 1, 1, 1, 1, 2, 2, 3], count))
    elif role == "bass":
        contour = (
            random.choice([0, 0, 0, 1, 2, 2, 3], count) * (onsets % length > 0) * (random.random() < 0.7)
        )
    elif role == "chords":
        contour = random.integers(2, size=count) * (random.random() < 0.3)
    else:
        contour = np.cumsum(random.choice([-3, -2, -1, -1, -1, 0, 1, 1, 2, 3], count))
    return np.column_stack([onsets, durations, contour, np.full(count, period)])


def _repeat(figure: Floats, quarters: float) -> Floats:
    starts = np.arange(0, quarters, figure[0, 3])
    rows = np.tile(figure, (len(starts), 1))
    rows[:, ONSET] += np.repeat(starts, len(figure))
    return rows[rows[:, ONSET] < quarters - 1e-6]


def _through_composed(figures: list[Floats], length: float, bars: int, random: Generator) -> Floats:
    """Each bar from any of the figures."""
    repeated = [_repeat(figure, bars * length) for figure in figures]
    choices = random.integers(len(figures), size=bars)
    rows = np.concatenate(
        [notes[choices[(notes[:, ONSET] // length).astype(int)] == i] for i, notes in enumerate(repeated)]
    )
    rows[:, 3] = bars * length
    return rows if len(rows) else figures[0]


def _realise(
    role: str, figure: Floats, quarters: float, changes: Floats, roots: Floats, random: Generator
) -> Notes:
    """The figure over the chords, with pitches as steps of the scale from the middle tonic."""
    onsets, durations, contour, _ = _repeat(figure, quarters).T
    chord = np.searchsorted(changes, onsets + 1e-6) - 1
    inversions = random.choice([0, 0, 0, 1, 1, 2], len(roots)) * (random.random() < 0.6)
    root = (roots[chord] + 3) % 7 - 3
    if role in ("bass", "broken", "chords"):
        voices = {
            "bass": [[0], [0], [0, -3]],
            "broken": [[0]] * 4 + [[0, 2]],
            "chords": [[0, 1, 2], [1, 2], [0, 1, 2, 3]],
        }[role]
        tones = (contour + inversions[chord])[:, None] + voices[random.integers(len(voices))]
        octave = {"bass": -2, "chords": random.integers(-1, 1), "broken": random.integers(-2, 2)}[role]
        steps = root[:, None] + 7 * (octave + tones // 3) + 2 * (tones % 3)
    else:
        line = (
            contour + 7 * random.choice([1, 1, 1, 0, -1]) + root * (role != "riff" or random.random() < 0.5)
        )
        if role == "tune":  # long notes belong to the chord
            line -= (
                ((line - root) % 7 % 2)
                * (durations >= np.median(figure[:, 1]))
                * (random.random(len(line)) < 0.8)
            )
        steps = line[:, None] + [[0], [0], [0], [0], [0, -2], [0, 7], [0, -2, -5]][random.integers(7)]
    velocity = 85 if role == "tune" else 70
    return np.stack(
        np.broadcast_arrays(onsets[:, None], durations[:, None], steps, velocity), axis=2
    ).reshape(-1, 4)


def _drum_phrase(metre: Metre, barlines: Floats, groove: int, random: Generator) -> Notes:
    """A groove, perhaps with a crash to open it and a fill to close it."""
    empty = np.empty((0, 4))
    hits = add_drums(Example(empty, empty, barlines, metre), np.random.default_rng(groove), rest=0).drums
    if random.random() < 0.5:
        fill = np.arange(barlines[-1] - random.choice([1, 1, 2]), barlines[-1], random.choice([0.25, 0.5]))
        toms = [(at, 0.1, random.choice([38, 38, 45, 47, 48]), 90) for at in fill]
        hits = np.concatenate([hits[hits[:, ONSET] < fill[0]], toms])
    return np.vstack([hits, (barlines[0], 0.1, 49, 100)]) if random.random() < 0.4 else hits
