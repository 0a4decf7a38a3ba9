"""Music with plain downbeats, and MIDI files that state them well or badly."""

import numpy as np
import symusic

ROOTS = (48, 53, 55, 48, 57, 50, 55, 48)
THIRDS = {48: 4, 53: 4, 55: 4, 57: 3, 50: 3}


def oom_pah(lengths, start=0.0, beat=1.0):
    """A bass note, chords and a simple tune in each bar of the given lengths."""
    rows = []
    for bar, length in enumerate(lengths):
        root = ROOTS[bar % len(ROOTS)]
        triad = (root + 12, root + 12 + THIRDS[root], root + 19)
        rows += [(start, length, root - 12), (start, length - beat, triad[bar % 3] + 12)]
        rows += [(start + length - beat, beat, triad[(bar + 1) % 3] + 12)]
        rows += [(start + at, 0.8 * beat, pitch) for at in np.arange(beat, length, beat) for pitch in triad]
        start += length
    return np.array([(*row, 80) for row in rows], dtype=float)


def with_upbeat(notes, length=1.0):
    return np.vstack([[0, length, 67, 80], later(notes, length)])


def later(notes, quarters):
    return np.asarray(notes, dtype=float) + np.array([quarters, 0, 0, 0])


def played(notes, seconds_of, seed=0):
    """The notes as recorded without a click into a file at 120 quarters a minute."""
    jitter = np.random.default_rng(seed).normal(0, 0.008, len(notes))
    start, end = seconds_of(notes[:, 0]) + jitter, seconds_of(notes[:, 0] + notes[:, 1])
    return np.column_stack([2 * start, 2 * (end - start), notes[:, 2:]])


def drifting(quarters):
    """The seconds of a performance at about 88 quarters a minute."""
    return 1 + 0.68 * quarters + 0.3 * np.sin(np.asarray(quarters) / 9)


def save(path, notes, signatures=(), tempos=((0, 120),), ticks=480, drums=()):
    """`signatures` are (start, numerator, denominator), and `tempos` (start, quarters per minute)."""
    score = symusic.Score(ticks)
    for start, *metre in signatures:
        score.time_signatures.append(symusic.TimeSignature(round(start * ticks), *metre))
    for start, tempo in tempos:
        score.tempos.append(symusic.Tempo(round(start * ticks), tempo))
    for rows, is_drum in ((notes, False), (drums, True)):
        track = symusic.Track("Drums" if is_drum else "Piano", 0, is_drum)
        for onset, duration, pitch, velocity in rows:
            track.notes.append(
                symusic.Note(round(onset * ticks), round(duration * ticks), int(pitch), int(velocity))
            )
        score.tracks.append(track)
    path.write_bytes(score.dumps_midi())
    return path
