"""Writes the small MIDI files that tests need."""

import symusic


def write_midi(path, tracks, metre=(4, 4), tempo=120, ticks=480, programs=None):
    """`tracks` maps names to rows of (onset, duration, pitch, velocity). A track named Drums is unpitched."""
    score = symusic.Score(ticks)
    score.tempos.append(symusic.Tempo(0, tempo))
    if metre:
        score.time_signatures.append(symusic.TimeSignature(0, *metre))
    for name, notes in tracks.items():
        track = symusic.Track(name, (programs or {}).get(name, 0), name == "Drums")
        for onset, duration, pitch, velocity in notes:
            track.notes.append(
                symusic.Note(round(onset * ticks), round(duration * ticks), int(pitch), int(velocity))
            )
        score.tracks.append(track)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(score.dumps_midi())
    return path


def figure(name, root):
    """One 4/4 bar of accompaniment on a major chord: (A)rpeggio, (B)lock chords, (C)harleston or (D)rone."""
    triad = (root + 12, root + 16, root + 19)
    rows = {
        "A": [(i / 2, 0.5, root + step) for i, step in enumerate((0, 7, 12, 16, 19, 16, 12, 7))],
        "B": [(0, 4, root - 12)] + [(beat, 0.9, pitch) for beat in range(4) for pitch in triad],
        "C": [(at, length, pitch) for at, length in ((0, 1.5), (1.5, 2.5)) for pitch in (root, *triad)],
        "D": [(0, 4, pitch) for pitch in (root - 12, root, *triad)],
    }[name]
    return [(*row, 80) for row in rows]


def accompaniment(form, roots=(48, 53, 55, 50)):
    """A bar for each letter of `form`, over changing chords. A space is a silent bar."""
    return [
        (4 * bar + onset, *rest)
        for bar, name in enumerate(form)
        if name != " "
        for onset, *rest in figure(name, roots[bar % len(roots)])
    ]
