"""Turns dance tunes into songs. The large corpora of real songs are for non-commercial use only."""

import numpy as np
from bar_examples import Example
from numpy.random import Generator

from motivic.bars.grid import Metre
from motivic.music.notes import ONSET, PITCH, as_notes

# Lengths in eighths: the rhythms of a bar within a line, of the bar that ends it, and of the upbeat.
_RHYTHMS = {
    Metre(4, 4): (
        "2 2 2 2|2 2 2 2|2 2 2 2|3 1 2 2|2 2 3 1|3 1 3 1|4 2 2|2 1 1 2 2|2 2 2 1 1|2 1 1 2 1 1|1 1 1 1 2 2|"
        "2 1.5 .5 2 1.5 .5|1 1 1 1 1 1 1 1|4 3 1|2 2 4|4 4|3 1 1 1 1 1|2 2 1 1 1 1|6 2|3 1 2 1 1",
        "8|8|8|4 4|2 6|2 6|2 2 4|3 1 4|1 1 1 1 4|2 1 1 4",
        "|||2|2|2|1|1 1|1 1|1.5 .5|1 1 1|2 2|2 2 2",
    ),
    Metre(3, 4): (
        "4 2|4 2|2 2 2|2 2 2|2 2 2|3 1 2|3 1 2|2 2 1 1|4 1 1|1 1 2 2|1.5 .5 2 2|2 3 1|3 1 1 1|1 1 1 1 1 1|"
        "2 1 1 1 1|1 1 3 1|6|2 4|2 2 1.5 .5",
        "6|6|6|2 4|2 4|1 1 4|4 2",
        "||2|2|2|1 1|1 1|1|1.5 .5|1 1 1",
    ),
    Metre(2, 4): (
        "1 1 1 1|1 1 1 1|1 1 1 1|2 1 1|2 1 1|1.5 .5 1 1|1 1 2|2 2|3 1|1 .5 .5 1 1|1 1 1 .5 .5|1.5 .5 1.5 .5|"
        "1 1 1.5 .5|1 .5 .5 1 .5 .5|.5 .5 .5 .5 1 1",
        "4|4|2 2|1 3|1 1 2",
        "|||1|1|1|.5 .5|.5|1 1",
    ),
    Metre(6, 8): (
        "2 1 2 1|2 1 2 1|2 1 2 1|1 1 1 2 1|1 1 1 2 1|2 1 1 1 1|1 1 1 1 1 1|3 2 1|1.5 .5 1 2 1|3 1 1 1|3 3|"
        "1.5 .5 1 1 1 1|2 .5 .5 2 1|2 1 3",
        "6|6|6|3 3|3 3|2 1 3|1 1 1 3|1 5",
        "|1|1|1|1|.5 .5|1 1|1 2 1",
    ),
    Metre(9, 8): ("2 1 2 1 2 1|3 3 2 1|1 1 1 2 1 2 1|2 1 3 2 1|3 2 1 2 1", "9|3 6|2 1 6", "|1|2 1|1 2 1"),
}
_SHARES = (0.33, 0.25, 0.14, 0.25, 0.03)


def sing(tune: Example, random: Generator) -> Example:
    """The tune's pitches, bar by bar, in the rhythm of verse."""
    metre = list(_RHYTHMS)[random.choice(len(_RHYTHMS), p=_SHARES)]
    inner, endings, upbeats = (
        [np.array(rhythm.split(), dtype=float) / 2 for rhythm in table.split("|")]
        for table in _RHYTHMS[metre]
    )

    def draw(rhythms: list[np.ndarray]) -> np.ndarray:
        return rhythms[random.integers(len(rhythms))]

    length, upbeat = metre.quarters, draw(upbeats)
    line = [draw(inner) for _ in range(random.choice([1, 1, 2, 3, 3, 3]))]
    breath = random.choice([0, 0, 0.5, 1])
    rows: list[tuple[float, float]] = []
    bar, bars = 0, random.choice([8, 8, 12, 16, 24])
    while bar < bars:
        upbeat_now = upbeat if random.random() < 0.85 else draw(upbeats)
        start = bar * length - upbeat_now.sum()
        if rows:  # the line before gives way to the upbeat
            rows = [(at, lasting) for at, lasting in rows if at < start]
            room = start - rows[-1][0]
            rows[-1] = (rows[-1][0], room - breath * (room > breath))
        if random.random() < 0.2:
            line = [draw(inner) for _ in range(random.choice([1, 2, 3, 3]))]
        varied = [rhythm if random.random() < 0.65 else draw(inner) for rhythm in line]
        lengths = np.concatenate([upbeat_now, *varied, draw(endings)])
        rows += zip(start + np.cumsum(lengths) - lengths, lengths, strict=True)
        bar += len(line) + 1

    onsets, durations = np.array(rows).T
    first_downbeat = tune.barlines[int(tune.pitched[0, ONSET] > tune.barlines[0])]
    places = first_downbeat + onsets / length * tune.metre.quarters
    sources = np.clip(np.searchsorted(tune.pitched[:, ONSET], places + 0.01) - 1, 0, None)
    pitches = tune.pitched[sources, PITCH]
    # Syllables often repeat a pitch, though seldom across a barline.
    repeated = np.flatnonzero(
        random.random(len(onsets)) < random.uniform(0, 0.45) / (1 + 2 * (onsets % length == 0))
    )
    for note in repeated[repeated > 0]:
        pitches[note] = pitches[note - 1]
    notes = as_notes(np.column_stack([onsets, durations, pitches, np.full(len(onsets), 80)]))
    return Example(notes, tune.drums, np.arange(-length, (bar + 1) * length, length), metre)
