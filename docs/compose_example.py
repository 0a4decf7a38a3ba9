"""Composes the piece that `motivic analyze` opens when it is given no file.

It is a song without words in G major, in the form A A' B A' with a coda. Its theme of seven notes rises in
sequence, passes to the bass, is answered upside down, and is drawn out to twice its length before the return.

Run `python docs/compose_example.py` to write it into the package again.
"""

import symusic

import motivic

QUARTERS_PER_MINUTE, TICKS = 100, 480
HANDS = {  # for each chord, the left hand's note and the right hand's three
    "G": "G2 B3 D4 G4",
    "G/D": "D3 B3 D4 G4",
    "D": "D3 A3 D4 F#4",
    "D7": "D3 C4 D4 F#4",
    "C": "C3 C4 E4 G4",
    "Am": "A2 C4 E4 A4",
    "A7": "A2 C#4 E4 G4",
    "Em": "E3 B3 E4 G4",
    "B": "B2 B3 D#4 F#4",
}


def theme(names: str, stretch: int = 1) -> str:
    lengths = (0.5, 0.5, 0.5, 0.5, 0.75, 0.25, 1)
    return " ".join(f"{name}:{length * stretch}" for name, length in zip(names.split(), lengths, strict=True))


# A bar is the chord of each half, the piano's figure (or its bass line), and the melody.
# "E5:1.5" lasts 1.5 quarters, and may run on into the next bar.
OPENING = [
    ("G D7", "arpeggio", theme("G4 A4 B4 D5 C5 B4 A4")),
    ("G G", "arpeggio", "B4:1.5 G4:.5 G4:1"),
    ("Am G", "arpeggio", theme("A4 B4 C5 E5 D5 C5 B4")),
    ("D7 D7", "arpeggio", "C5:1.5 A4:.5 A4:1"),
    ("C D", "stride", theme("C5 D5 E5 G5 F#5 E5 D5")),
    ("Em C", "stride", "G5:1 E5:.5 B4:.5 E5:1 C5:1"),
]
HALF_CLOSE = [("G A7", "stride", "B4:1 D5:.5 B4:.5 A4:1 C#5:1"), ("D D", "walk", "D5:3")]
FULL_CLOSE = [("G/D D7", "stride", "B4:1 D5:.5 B4:.5 A4:1 F#4:1"), ("G G", "held", "G4:3")]
DEVELOPMENT = [
    ("Em B", theme("E2 F#2 G2 B2 A2 G2 F#2"), "B4:4"),
    ("Em D", "dotted", theme("B5 A5 G5 E5 F#5 G5 A5")),
    ("G D7", theme("G2 A2 B2 D3 C3 B2 A2"), "B5:2 A5:2"),
    ("C D", "dotted", theme("G5 F#5 E5 C5 D5 E5 F#5")),
    ("Em B", theme("E2 F#2 G2 B2 A2 G2 F#2"), "G5:2 F#5:2"),
    ("Am G", "dotted", theme("E5 D5 C5 A4 B4 C5 D5")),
    ("C C", "ripple", theme("C5 D5 E5 G5 F#5 E5 D5", stretch=2)),
    ("D D7", "ripple", ""),
]
CODA = [
    ("G D7", theme("G2 A2 B2 D3 C3 B2 A2"), "D5:4"),
    ("C D7", "dotted", theme("G5 F#5 E5 C5 D5 E5 F#5")),
    ("G D7", "ripple", theme("G5 A5 B5 D6 C6 B5 A5")),
    ("G G", "held", "G5:4"),
]
BARS = [*OPENING, *HALF_CLOSE, *OPENING, *FULL_CLOSE, *DEVELOPMENT, *OPENING, *FULL_CLOSE, *CODA]

Note = tuple[float, float, int, int]  # onset, duration, pitch, velocity


def pitch_of(name: str) -> int:
    return "C.D.EF.G.A.B".index(name[0]) + ("#" in name) + 12 * (int(name[-1]) + 1)


def line(text: str) -> list[Note]:
    notes, onset = [], 0.0
    for name, length in (word.split(":") for word in text.split()):
        notes.append((onset, float(length), pitch_of(name), 84 if onset else 90))
        onset += float(length)
    return notes


def piano_bar(chords: str, figure: str) -> list[Note]:
    halves = [[pitch_of(name) for name in HANDS[chord].split()] for chord in chords.split()]
    bass, *chord = halves[0]
    if figure == "held":
        return [(0, 4, pitch, 56) for pitch in (bass, bass + 7, *chord)]
    if figure == "walk":
        steps = [(beat, 1, bass - step, 66) for beat, step in enumerate((0, 2, 3, 5))]
        return [*steps, *((0, 2, pitch, 54) for pitch in chord)]
    notes = line(figure) if ":" in figure else []
    for at, (bass, low, middle, high) in zip((0, 2), halves, strict=True):
        if figure == "arpeggio":
            notes += [(at, 2, bass, 64), (at + 0.5, 0.5, low, 52), (at + 1, 0.5, high, 52)]
            notes.append((at + 1.5, 0.5, middle, 52))
        elif figure == "stride":
            notes += [(at, 1, bass, 68), *((at + 1, 1, pitch, 52) for pitch in (low, middle, high))]
        elif figure == "dotted":
            strokes = ((at, 1.5), (at + 1.5, 0.5))
            notes += [
                (at, 2, bass, 66),
                *((*stroke, pitch, 54) for stroke in strokes for pitch in (low, high)),
            ]
        elif figure == "ripple":
            ripple = enumerate((low, middle, high, middle) * 2)
            notes += [(at, 2, bass, 66), *((at + step / 4, 0.25, pitch, 50) for step, pitch in ripple)]
        else:
            notes += [(at, 2, pitch, 46) for pitch in (low, middle, high)]
    return notes


def compose() -> symusic.Score:
    score = symusic.Score(TICKS)
    score.tempos.append(symusic.Tempo(0, QUARTERS_PER_MINUTE))
    score.time_signatures.append(symusic.TimeSignature(0, 4, 4))
    score.key_signatures.append(symusic.KeySignature(0, 1, 0))
    piano = [piano_bar(chords, figure) for chords, figure, _ in BARS]
    tracks = {
        "Melody": [line(melody) for _, _, melody in BARS],
        "Piano (right hand)": [[note for note in bar if note[2] >= pitch_of("A3")] for bar in piano],
        "Piano (left hand)": [[note for note in bar if note[2] < pitch_of("A3")] for bar in piano],
    }
    for (name, bars), program in zip(tracks.items(), (73, 0, 0), strict=True):
        track = symusic.Track(name, program)
        for bar, notes in enumerate(bars):
            for onset, duration, pitch, velocity in sorted(notes):
                start = round((4 * bar + onset) * TICKS)
                track.notes.append(symusic.Note(start, round(duration * TICKS), pitch, velocity))
        score.tracks.append(track)
    return score


if __name__ == "__main__":
    compose().dump_midi(motivic.EXAMPLE)
