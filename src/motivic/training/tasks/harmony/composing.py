"""Blues, jazz and modal rock for a small band, composed by program, since no labelled corpus has them."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from motivic.evaluation.harmony_data import ChordLabel, KeyLabel, LabelledPiece
from motivic.music.chords import QUALITIES

BAR, VELOCITY = 4.0, 80
MAJOR, BLUES, MINOR_BLUES = (0, 2, 4, 5, 7, 9, 11), (0, 2, 3, 4, 5, 7, 9, 10), (0, 3, 5, 6, 7, 10)
# A mode, the scales of its tunes, and its bars. A chord is its root's semitones above the tonic, a colon and
# the end of its symbol. Commas divide a bar, and slashes offer a choice.
STYLES = [
    ("major", [BLUES, MINOR_BLUES, (0, 2, 3, 4, 7, 9), (0, 2, 4, 7, 9)], bars)
    for bars in (
        "0:7 0:7/5:7 0:7 0:7 5:7 5:7 0:7 0:7 7:7 5:7/7:7 0:7 0:7/7:7",
        "0: 0:/5:7 0: 0:7 5:/5:7 5:7 0: 0: 7:7 5:/5:7 0: 0:/7:7",
        "0:7 5:7 0:7 0:7/7:m7,0:7 5:7 5:7/6:dim7 0:7 9:7/4:m7,9:7 2:m7 7:7 0:7,9:7 2:m7,7:7",
    )
] + [
    ("minor", [MINOR_BLUES], "0:m7 0:m7/5:m7 0:m7 0:m7 5:m7 5:m7 0:m7 0:m7 8:7/2:m7♭5 7:7 0:m7 0:m7/7:7"),
    ("major", [MAJOR], "0:maj7/0: 9:m7/9:7 2:m7/2:7 7:7 4:m7/0:7 9:7/5:maj7 2:m7,7:7 0:maj7/0:"),
    ("minor", [(0, 2, 3, 5, 7, 8, 10)], "0:m/0:m7 5:m7 10:7 3:maj7 8:maj7 2:m7♭5 7:7 0:m"),
    ("mixolydian", [(0, 2, 4, 5, 7, 9, 10)], "0: 0:/10: 10:/7:m 0:/5: 0: 10:/7:m 5:/10: 0:"),
    ("dorian", [(0, 2, 3, 5, 7, 9, 10)], "0:m/0:m7 5:/5:7 0:m/0:m7 5:/2:m 0:m 3:/10: 5:/5:7 0:m"),
]
# In quarters from the barline.
CHORD_RHYTHMS = [(0,), (0, 2), (0, 1.5), (1, 3), (0, 1, 2, 3), (0.5, 2), (0, 1.5, 3), (0.5, 1.5, 2.5, 3.5)]
_QUALITY_OF_SUFFIX = {quality.suffix: name for name, quality in reversed(QUALITIES.items())}

Note = tuple[float, float, int]


def compose(random: Generator) -> LabelledPiece:
    """A few choruses in one style, for bass, chords and tune."""
    mode, scales, plan = STYLES[random.integers(len(STYLES))]
    bars = [str(random.choice(bar.split("/"))) for bar in plan.split()]
    bars = bars[-4:] * int(random.random() < 0.3) + bars * random.integers(2, 5) + bars[:1]
    chords = []
    for number, bar in enumerate(bars):
        edges = BAR * np.linspace(number, number + 1, bar.count(",") + 2)
        for start, end, name in zip(edges, edges[1:], bar.split(","), strict=False):
            root, suffix = name.split(":")
            chords.append(ChordLabel(start, end, int(root), _QUALITY_OF_SUFFIX[suffix], 0))
    scale = scales[random.integers(len(scales))]
    parts = [_bass(chords, random), _chords(chords, random), _tune(chords, scale, random)]
    notes = np.array([(*note, VELOCITY) for part in parts for note in part])
    if random.random() < 0.5:  # swing
        notes[:, 0] += (notes[:, 0] % 1 == 0.5) / 6
    barlines = BAR * np.arange(len(bars) + 1, dtype=np.float64)
    key = KeyLabel(0, barlines[-1], 0, mode)
    return LabelledPiece(
        "composed", notes, np.ones(len(notes), int), None, "4/4", barlines, (), [key], chords
    )


def _bass(chords: list[ChordLabel], random: Generator) -> Iterator[Note]:
    style = random.choice(["walking", "boogie", "roots", "fifths"])
    for chord, following in zip(chords, [*chords[1:], chords[-1]], strict=True):
        _, third, fifth, *_ = QUALITIES[chord.quality].semitones
        lead = following.root - chord.root + random.choice([-1, 1, 2, -5])
        line = {
            "walking": [0, random.choice([2, third, fifth]), random.choice([third, fifth, 12]), lead],
            "boogie": [0, third, fifth, 9 if third == 4 else 10],
            "roots": [0] * 8,
            "fifths": [0, fifth - 12],
        }[style]
        length = BAR / len(line)
        for start, step in zip(np.arange(chord.start, chord.end, length), line, strict=False):
            yield start, 0.9 * length, 36 + chord.root + step


def _chords(chords: list[ChordLabel], random: Generator) -> Iterator[Note]:
    rhythm, length = CHORD_RHYTHMS[random.integers(len(CHORD_RHYTHMS))], random.choice([0.4, 0.9, 4])
    lowest, voicing = int(random.integers(50, 60)), random.choice(["full", "full", "no root", "ninth"])
    for chord in chords:
        tones = QUALITIES[chord.quality].semitones
        if len(tones) == 4 and voicing != "full":
            tones = tones[1:] + (2,) * int(voicing == "ninth")
        starts = [chord.start + each for each in rhythm if chord.start + each < chord.end]
        for start, end in zip(starts, [*starts[1:], chord.end], strict=True):
            for tone in tones:
                yield start, min(length, end - start), lowest + (chord.root + tone - lowest) % 12


def _tune(chords: list[ChordLabel], scale: tuple[int, ...], random: Generator) -> Iterator[Note]:
    """A walk on the scale, which prefers the chord's notes on the beat."""
    pitches, pitch = np.array([each for each in range(62, 86) if each % 12 in scale]), 72
    density = random.uniform(0.3, 0.8)
    for chord in chords:
        tones = np.isin((pitches - chord.root) % 12, QUALITIES[chord.quality].semitones)
        starts = [start for start in np.arange(chord.start, chord.end, 0.5) if random.random() < density]
        if starts and random.random() < 0.8:
            for start, end in zip(starts, [*starts[1:], chord.end], strict=True):
                odds = np.exp(-np.abs(np.abs(pitches - pitch) - 2) / 2) * (1 + 2 * tones * (start % 1 == 0))
                pitch = random.choice(pitches, p=odds / odds.sum())
                yield start, 0.9 * (end - start), pitch
