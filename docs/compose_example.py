"""Composes the piece that `motivic analyze` opens when it is given no file.

Run `python docs/compose_example.py` to write it into the package again.
"""

import symusic

import motivic

QUARTERS_PER_MINUTE, TICKS = 96, 480

# Each chord's bass note, and its third in semitones.
CHORDS = {"C": (48, 4), "Dm": (50, 3), "Em": (40, 3), "F": (41, 4), "G": (43, 4), "Am": (45, 3)}

# A bar is its chord, the piano's figure, and the melody: "E5:1.5" lasts 1.5 quarters, and "-" is a rest.
BARS = [
    ("C", "arpeggio", "E5:1.5 D5:.5 E5:1 G5:1"),
    ("G", "arpeggio", "D5:3"),
    ("Am", "arpeggio", "C5:1.5 B4:.5 C5:1 E5:1"),
    ("Em", "arpeggio", "B4:3"),
    ("F", "stride", "A4:.5 B4:.5 C5:.5 D5:.5 C5:1 A4:1"),
    ("C", "stride", "C5:.5 D5:.5 E5:.5 F5:.5 E5:1 C5:1"),
    ("Dm", "stride", "D5:.5 E5:.5 F5:.5 G5:.5 F5:1 A5:1"),
    ("G", "run", "G5:3"),
    ("C", "arpeggio", "E5:1.5 D5:.5 E5:1 G5:1"),
    ("G", "arpeggio", "D5:3"),
    ("Am", "arpeggio", "C5:1.5 B4:.5 C5:1 A5:1"),
    ("Em", "arpeggio", "G5:3"),
    ("F", "stride", "F5:.5 G5:.5 A5:.5 G5:.5 F5:1 C5:1"),
    ("C", "stride", "E5:.5 F5:.5 G5:.5 F5:.5 E5:1 C5:1"),
    ("G", "stride", "D5:.5 E5:.5 F5:.5 E5:.5 D5:1 B4:1"),
    ("C", "stride", "C5:3"),
    ("Am", "tresillo", "-:.5 E5:.5 E5:.5 A5:1.5 G5:1"),
    ("F", "tresillo", "-:.5 C5:.5 C5:.5 F5:1.5 E5:1"),
    ("G", "tresillo", "-:.5 D5:.5 D5:.5 G5:1.5 F5:1"),
    ("Em", "tresillo", "E5:3"),
    ("F", "ripple", "A5:2 F5:2"),
    ("C", "ripple", "G5:2 E5:2"),
    ("Dm", "ripple", "F5:2 A5:2"),
    ("G", "turnaround", "G5:3"),
    ("C", "arpeggio", "E5:1.5 D5:.5 E5:1 G5:1"),
    ("F", "arpeggio", "F5:1.5 E5:.5 F5:1 A5:1"),
    ("G", "arpeggio", "G5:1.5 F5:.5 D5:1 B4:1"),
    ("C", "close", "C5:4"),
]

Note = tuple[float, float, int, int]  # onset, duration, pitch, velocity


def piano_bar(figure: str, bass: int, third: int) -> list[Note]:
    fifth, octave, tenth, twelfth = bass + 7, bass + 12, bass + 12 + third, bass + 19
    triad = (octave, tenth, twelfth)
    if figure == "arpeggio":
        pitches = (bass, fifth, octave, tenth, twelfth, tenth, octave, fifth)
        return [(i / 2, 0.5, pitch, 56 if i else 68) for i, pitch in enumerate(pitches)]
    if figure == "stride":
        chords = [(beat, 0.6, pitch, 54) for beat in (1, 3) for pitch in triad]
        return [(0, 1, bass, 72), (2, 1, bass - 5, 66), *chords]
    if figure == "tresillo":
        strokes = ((0, 1.4), (1.5, 1.4), (3, 0.9))
        return [(onset, length, pitch, 66) for onset, length in strokes for pitch in (bass, fifth, *triad)]
    if figure == "ripple":
        pitches = (octave, tenth, twelfth, bass + 24) * 4
        return [(0, 4, bass - 12, 70), *[(i / 4, 0.25, pitch, 54) for i, pitch in enumerate(pitches)]]
    if figure == "run":
        steps = (24, 22, 21, 19, 17, 16, 14, 12)
        run = [(2 + i / 4, 0.25, bass + step, 60) for i, step in enumerate(steps)]
        return [*[(0, 2, pitch, 62) for pitch in (bass, fifth, tenth)], *run]
    if figure == "turnaround":
        walk = [(beat, 1, bass + step, 70) for beat, step in ((1, 0), (2, 2), (3, 4))]
        return [*[(0, 0.5, pitch, 70) for pitch in (bass, *triad, bass + 22)], *walk]
    return [(0, 4, pitch, 58) for pitch in (bass - 12, bass, fifth, tenth, twelfth)]


def melody_bar(text: str) -> list[Note]:
    notes, onset = [], 0.0
    for name, length in (word.split(":") for word in text.split()):
        if name != "-":
            pitch = "C.D.EF.G.A.B".index(name[0]) + 12 * (int(name[1]) + 1)
            notes.append((onset, float(length), pitch, 86 if onset else 92))
        onset += float(length)
    return notes


def compose() -> symusic.Score:
    score = symusic.Score(TICKS)
    score.tempos.append(symusic.Tempo(0, QUARTERS_PER_MINUTE))
    score.time_signatures.append(symusic.TimeSignature(0, 4, 4))
    parts = {
        "Piano": [piano_bar(figure, *CHORDS[chord]) for chord, figure, _ in BARS],
        "Melody": [melody_bar(text) for _, _, text in BARS],
    }
    for (name, bars), program in zip(parts.items(), (0, 73), strict=True):
        track = symusic.Track(name, program)
        for bar, notes in enumerate(bars):
            for onset, duration, pitch, velocity in sorted(notes):
                start = round((4 * bar + onset) * TICKS)
                track.notes.append(symusic.Note(start, round(duration * TICKS), pitch, velocity))
        score.tracks.append(track)
    return score


if __name__ == "__main__":
    compose().dump_midi(motivic.EXAMPLE)
