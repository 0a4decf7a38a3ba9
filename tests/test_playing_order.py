"""Repeats, endings and jumps, in every score format.

A test score is a row of bars, each with one note: "|: C D [1 E :| [2 F". Signs stand between the bars.
"""

import random

import numpy as np
import pytest

from motivic.reading import read_pieces

LETTERS = "CDEFGAB"
WORDS = {
    "segno": "Segno",
    "coda": "Coda",
    "trio": "Trio",
    "fine": "Fine",
    "tocoda": "To Coda",
    "dc": "D.C.",
    "dc-fine": "Da Capo al Fine",
    "dc-coda": "D.C. al Coda",
    "dc-repeats": "D.C. con rep.",
    "ds": "Dal Segno",
    "ds-coda": "D.S. al Coda",
    "3x": "3x",
    "four-times": "play four times",
    "on-ds": "(no repeat on D.S.)",
    "tacet": "tacet on D.C.",
    "play-dc": "Play D.C. al Fine",
    "fine-later": "Fine (2nd time)",
    "to-coda-later": "To Coda (on D.S.)",
    "rall": "rall. al segno",
}
OPENING = ("|:", "[1", "[2", "[3", "[1,2", "[1,3", "[2,4", "segno", "coda", "trio")
CLOSING = (":|", "||", "|]", *(sign for sign in WORDS if sign not in OPENING))


def bars_of(score):
    """For each bar: its opening signs, its note and its closing signs."""
    bars, opening = [], []
    for token in score.split():
        if token in OPENING:
            opening.append(token)
        elif token in CLOSING:
            bars[-1][2].append(token)
        else:
            bars.append((opening, token, []))
            opening = []
    return bars


def as_abc(score):
    music = ""
    for opening, note, closing in bars_of(score):
        music += " ".join(f'"^{WORDS[sign]}"' if sign in WORDS else sign for sign in opening) + f" {note}4 "
        music += "".join(f'"_{WORDS[sign]}"' for sign in closing if sign in WORDS)
        music += next((sign for sign in closing if sign not in WORDS), "|") + " "
    return f"X:1\nM:4/4\nL:1/4\nK:C\n{music}\n"


def as_kern(score):
    lines, barline = ["**kern", "*M4/4"], ""
    for number, (opening, note, closing) in enumerate(bars_of(score), 1):
        lines.append(f"={number}{barline}{'!|:' * ('|:' in opening)}")
        lines += [f"!LO:TX:a:t={WORDS[sign]}" for sign in opening + closing if sign in WORDS]
        lines.append(f"1{note.lower()}")
        barline = ":|!" if ":|" in closing else "|!" if "|]" in closing else "||" * ("||" in closing)
    return "\n".join([*lines, f"={barline}", "*-"])


def as_musicxml(score):
    def write(sign, side):
        if sign in WORDS:
            return f"<direction><direction-type><words>{WORDS[sign]}</words></direction-type></direction>"
        inside = {
            "|:": '<repeat direction="forward"/>',
            ":|": '<repeat direction="backward"/>',
            "||": "<bar-style>light-light</bar-style>",
            "|]": "<bar-style>light-heavy</bar-style>",
        }.get(sign, f'<ending number="{sign[1:]}" type="start"/>')
        return f'<barline location="{side}">{inside}</barline>'

    measures = "".join(
        f'<measure number="{number}">'
        + "".join(write(sign, "left") for sign in opening)
        + f"<note><pitch><step>{note}</step><octave>4</octave></pitch><duration>4</duration></note>"
        + "".join(write(sign, "right") for sign in closing)
        + "</measure>"
        for number, (opening, note, closing) in enumerate(bars_of(score), 1)
    )
    return f'<score-partwise><part id="P1">{measures}</part></score-partwise>'


WRITERS = {"abc": as_abc, "krn": as_kern, "musicxml": as_musicxml}


def read(tmp_path, ending, score):
    path = tmp_path / f"score.{ending}"
    path.write_text(WRITERS[ending](score))
    return read_pieces(path)[0]


def letters(piece):
    return "".join("C D EF G A B"[int(pitch) % 12] for pitch in piece.tracks[0].notes[:, 2])


SURE = {
    "C D :| E :| F": "CDCDEEF",
    "C |: D [1 E :| [2 F G": "CDEDFG",
    "|: C [1,2 D :| [3 E": "CDCDCE",
    "|: C [1,3 D :| [2,4 E :| F": "CDCECDCEF",
    "|: C [1 D :| E": "CDCE",
    "|: C [1 D :| [2 E F :| G": "CDCEFFG",
    "|: C [1 D :| |: [2 E F :|": "CDCEFEF",
    "|: C fine :| |: D dc-fine :|": "CCDDC",
    "|: C fine :| D dc-repeats": "CCDCC",
    "|: C [1 D :| [2 E fine || F dc": "CDCEFCE",
    "|: C [1 D fine :| [2 E || F dc": "CDCEFCD",
    "|: C [1,3 D :| [2 E": "CDCE",
    "C segno D tocoda E ds-coda coda |: F :| G": "CDEDFFG",
    "C D coda E dc-coda coda F": "CDECDF",
    "C fine || D dc || E dc": "CDCEC",
    "C segno D tocoda E tocoda F ds-coda coda G ds-coda coda A": "CDEFDGDEA",
    "C :| trio D :| E dc :|": "CCDDEEC",
    "C fine || D dc || coda E": "CDCE",
    "C fine || D dc E F |]": "CDEFC",
    "|: C |: D :| E :| F": "CDDECDDEF",
    "|: C |: D :| E [1 F :| [2 G": "CDDEFCDDEG",
    "|: C 3x :| D": "CCCD",
    "|: C four-times D :| E": "CDCDCDCDE",
    "segno C on-ds D tacet E rall F": "CDEF",
    "C |: D [1 E dc [2 F": "CDECDF",
    "C tocoda D dc-fine coda E": "CDCE",
    "C fine-later || D play-dc": "CDC",
    "C segno D to-coda-later E ds-coda coda F": "CDEDF",
}
GUESSED = {
    "|: C D :| [2 E": ("CDCE", "Bar 2 is taken as a first ending"),
    "|: C [1 D [2 E": ("CDCE", "lack a repeat sign"),
    "|: C [1 D :| [1 E": ("CDCE", "bar 3 is taken as number 2"),
    "C [2 D E": ("CDE", "has no repeat sign"),
    "C |: D E": ("CDE", "opens at bar 2 never closes"),
    "C D dc": ("CDCD", "finds no Fine"),
    "C |] D dc-fine": ("CDC", "ends with bar 1"),
    "C fine D ds": ("CDC", "finds no segno"),
}


@pytest.mark.parametrize(
    ("ending", "score"),
    # Kern has no brackets: it writes endings as sections.
    [(end, score) for end in WRITERS for score in SURE | GUESSED if end != "krn" or "[" not in score],
)
def test_every_format_has_the_same_playing_order(tmp_path, ending, score):
    piece = read(tmp_path, ending, score)
    order, doubt = GUESSED.get(score) or (SURE[score], None)
    assert letters(piece) == order
    assert [doubt in sentence for sentence in piece.doubts] == ([True] if doubt else [])


@pytest.mark.parametrize("ending", ["krn", "musicxml"])
def test_a_da_capo_stays_within_its_movement(tmp_path, ending):
    assert letters(read(tmp_path, ending, "C fine || D dc |] E fine || F dc |] G A :|")) == "CDCEFEGAGA"


@pytest.mark.parametrize("ending", WRITERS)
def test_whatever_the_markings_every_bar_is_played(tmp_path, ending):
    rng = random.Random(ending)
    for _ in range(300):
        count = rng.randint(2, 12)
        score = " ".join(
            " ".join([*rng.sample(OPENING, rng.choice([0, 0, 1, 2])), rng.choice(LETTERS)])
            + " "
            + " ".join(rng.sample([*CLOSING, ":|", ":|"], rng.choice([0, 1, 1, 2])))
            for _ in range(count)
        )
        piece = read(tmp_path, ending, score)
        numbers, written = piece.written_bars.numbers, [note for _, note, _ in bars_of(score)]
        assert set(numbers) == set(range(1, count + 1)), score
        assert letters(piece) == "".join(written[number - 1] for number in numbers), score
        # Each bar is heard for the first time exactly once, and every other time points to that one.
        origins = np.arange(len(numbers))
        for start, end, first_start in (np.array(piece.replays, dtype=int).reshape(-1, 3) // 4).tolist():
            origins[start:end] = np.arange(first_start, first_start + end - start)
        assert origins.tolist() == [numbers.tolist().index(number) for number in numbers], score
