"""What a score wrote besides its notes, and the ways in which programs and people really write scores."""

import random
import zipfile

import numpy as np
import pytest
from test_reading_scores import PLAYED, TUNE, WALTZ, abc, musicxml, note, notes_of, pitches, repeat

from motivic import MotivicError
from motivic.reading import choose_parts, read_pieces
from motivic.reading.musicxml import trace_musicxml


def spelt(step, alter, octave, sixths, after=""):
    pitch = f"<step>{step}</step><alter>{alter}</alter><octave>{octave}</octave>"
    return f"<note><pitch>{pitch}</pitch><duration>{sixths}</duration>{after}</note>"


def attributes(text):
    return f"<attributes>{text}</attributes>"


def backup(sixths):
    return f"<backup><duration>{sixths}</duration></backup>"


def rest(sixths, kind=""):
    return f"<note><rest {kind}/><duration>{sixths}</duration></note>"


def hidden(text):
    return text.replace("<note>", '<note print-object="no">')


def flute(*bars):
    return musicxml(("Flute", list(enumerate([WALTZ + bars[0], *bars[1:]], 1))))


def read(path):
    (piece,) = read_pieces(path)
    return piece


START, STOP = '<tie type="start"/>', '<tie type="stop"/>'

# G♯ over A♭ in two voices, then a new key, clef and tempo under a fermata, all repeated.
NOTATED = {
    "t.abc": "X:1\nM:3/4\nL:1/4\nQ:1/4=60\nK:Am clef=treble\n^G3 & _A,3|[K:Eb clef=bass][Q:1/4=180]HE3:|\n",
    "t.krn": "**kern\n*clefG2\n*k[]\n*a:\n*M3/4\n*MM60\n=1\n*^\n2.g#\t2.A-\n*v\t*v\n"
    "=2\n*clefF4\n*k[b-e-a-]\n*E-:\n*MM180\n2.e-;\n=:|!\n*-\n",
    "t.musicxml": flute(
        attributes("<key><fifths>0</fifths><mode>minor</mode></key><clef><sign>G</sign></clef>")
        + '<sound tempo="60"/>'
        + spelt("G", 1, 4, 18, "<voice>1</voice>")
        + backup(18)
        + spelt("A", -1, 3, 18, "<voice>2</voice>"),
        attributes("<key><fifths>-3</fifths><mode>major</mode></key><clef><sign>F</sign></clef>")
        + '<sound tempo="180"/>'
        + spelt("E", -1, 4, 18, "<voice>1</voice><notations><fermata/></notations>")
        + repeat("backward"),
    ),
}


@pytest.mark.parametrize("file", NOTATED)
def test_a_piece_keeps_what_its_score_wrote(write, file):
    piece = read(write(file, NOTATED[file]))
    (track,) = piece.tracks
    assert track.notes[:, 2].tolist() == [56, 68, 63] * 2
    assert track.spellings.tolist() == [-4, 8, -3] * 2
    assert track.voices.tolist() == [1, 0, 0] * 2
    assert track.clefs == ((0, "G", 2, 0), (3, "F", 4, 0), (6, "G", 2, 0), (9, "F", 4, 0))
    assert piece.keys == ((0, 0, "minor"), (3, -3, "major"), (6, 0, "minor"), (9, -3, "major"))
    assert piece.marks == ((6, "fermata"), (6, "repeat"), (12, "fermata"), (12, "repeat"))
    assert piece.replays == ((6, 12, 0),)
    assert piece.tempo.seconds([6, 12]).tolist() == [4, 8]
    assert not piece.doubts


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("t.abc", abc("F3|", key="D transpose=-2")),
        (
            "t.xml",
            flute(
                attributes("<transpose><diatonic>-1</diatonic><chromatic>-2</chromatic></transpose>")
                + attributes("<key><fifths>2</fifths></key>")
                + spelt("F", 1, 4, 18)
            ),
        ),
    ],
)  # fmt: skip
def test_a_transposing_instrument_is_spelt_as_it_sounds(write, file, text):
    piece = read(write(file, text))
    assert (piece.tracks[0].spellings.tolist(), piece.keys[0].fifths) == ([4], 0)


def test_repeats_that_are_written_out_are_known_as_such(write):
    kern = "**kern\n*M4/4\n" + "*>A\n=1\n1c\n=2\n1d\n=:|!\n" * 2 + "*>B\n=3\n1e\n*-\n"
    bars = [(60, 1), (62, 2), (60, 1), (62, 2), (64, 3), (65, 4), (67, 3)]
    table = "onset,pitch,measure\n" + "".join(f"{4 * i},{p},{bar}\n" for i, (p, bar) in enumerate(bars))
    assert read(write("t.krn", kern)).replays == read(write("t.csv", table)).replays == ((8, 16, 0),)


@pytest.mark.parametrize(
    ("music", "numbers"),
    [
        ("G|CDE|F2:|G|CDE|F2|]", [0, 1, 2, 1, 2, 3, 4]),
        ("|:CDE|1 FGA:|2 F2||G|CDE|]", [1, 2, 1, 3, 4]),
        ("G|CDE|F[1 G:|[2 A||B|CDE|]", [0, 1, 2, 1, 2, 3]),
        ("CDE|FGA||G|CDE|]", [1, 2, 2, 3]),
        ("CDE|Z1000|CDE|", list(range(1, 1003))),
    ],
)
def test_abc_bars_are_numbered_as_an_engraver_would(write, music, numbers):
    assert read(write("t.abc", abc(music, metre="3/4"))).written_bars.numbers.tolist() == numbers


@pytest.mark.parametrize(
    ("music", "order"),
    [
        ("C4|D4|]\nCollected from a fiddler in Clare", "CD"),
        ("C4|D4|]\n\nThe third bar is sometimes played |EFG| instead.\nE4|", "CD"),
        ("C4|D4|]\n\nA bad face", "CD"),
        ("C4|\n%%begintext\nX marks a gaffe|\n\n%%endtext\nD4|", "CD"),
        ("C4|!D4 !E4|", "CDE"),
        ("!f!+f+C4|+ff++trill+D4|", "CD"),
        ("C4!fine!||D4|]\nD.C. al fine", "CDC"),
        ("C4|SD4!dacoda!|E4!D.S.alcoda!||OF4|]", "CDEDF"),
        ("U:S=!trill!\nC4|SD4|E4!fine!||F4!D.S.!|]", "CDEFCDE"),
        ('|:C4|["first"D4:|["second"E4|]', "CDCE"),
        ("|:C4| 1 D4:| 2 E4|]", "CDCE"),
        ("C4| 2 D4|", "CD"),
    ],
)
def test_abc_as_people_type_it(write, music, order):
    assert [pitch for *_, pitch in notes_of(write("t.abc", abc(music)))] == pitches(order)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("%%propagate-accidentals octave\n\n" + abc("^G g G z|"), [68, 79, 68]),
        (abc("^G g G z|"), [68, 80, 68]),
        (abc("C4|[K:G]C4|[K:octave=1]C4|", key="C treble-8"), [48, 48, 60]),
        (abc("C4|", key="C clef=treble_8"), [60]),
        (abc("C4|", key="C sound=cF"), [53]),
        (abc("C4|", key="C shift=CD"), [62]),
        (abc("F C B z|", key="D exp _b"), [65, 60, 70]),
        ("X:1\nL:1/1\nV:1\n%%MIDI transpose -12\nV:2\nK:C\nV:1\nC|\nV:2\nE|\n", [48, 64]),
        ("X:1\nL:1/1\nK:C\nV:1\nC:|D|\nV:2\nE/|E/|F|\n", [60, 60, 62, 64, 64, 64, 64, 65]),
    ],
)
def test_abc_directives_and_voices(write, text, expected):
    tracks = read(write("t.abc", text)).tracks
    assert [pitch for track in tracks for pitch in track.notes[:, 2]] == expected


@pytest.mark.parametrize("heading", ["end_time", "note_off", "duration_sec"])
def test_a_note_lists_lengths_are_never_ignored(write, heading):
    with pytest.raises(MotivicError, match=f"'{heading}' of unknown unit"):
        read(write("t.csv", f"onset,pitch,{heading}\n0,60,0.5\n1,62,1.5\n"))


def test_abc_may_say_where_its_bar_numbers_start(write):
    piece = read(write("t.abc", "X:1\nM:4/4\nL:1/1\nK:C\n%%setbarnb 17\nC|D|E|\n"))
    assert piece.written_bars.numbers.tolist() == [17, 18, 19]


def test_signs_typed_in_a_music_font_are_followed(write):
    piece = read(write("t.abc", 'X:1\nM:4/4\nL:1/1\nK:C\nC|"^\ue047"D!fine!|E"^D.S."|]\n'))
    assert piece.written_bars.numbers.tolist() == [1, 2, 3, 2]


def test_an_order_of_sections_that_leaves_one_out_is_followed_and_mentioned(write):
    piece = read(write("t.abc", "X:1\nP:AA\nL:1/1\nK:C\nP:A\nC|\nP:B\nD|\n"))
    assert piece.tracks[0].notes[:, 2].tolist() == [60, 60]
    assert "leaves out B" in piece.doubts[0]


@pytest.mark.parametrize(
    ("lines", "order"),
    [
        ("*>A 1c = *>A1 1d =:|! *>A2 1e", "CDCE"),
        ("*>[A,Z] *>A 1c =:|! *>B 1d", "CCD"),
        ("*>norep[A,B] *>A 1c =:|! *>B 1d", "CCD"),
        ("*thru *>A 1c =:|! *>B 1d", "CD"),
        ("*>[A,A] *>A 1c == *>[A,B,A] *>A 1d = *>B 1e", "CCDED"),
        ("*^ *S/ossia\t*S/sic 1d\t1c *v\t*v = 1e", "CE"),
    ],
)
def test_kern_sections_and_versions(write, lines, order):
    path = write("t.krn", "\n".join(["**kern", "*M4/4", *lines.split(" "), "*-"]))
    assert [pitch for *_, pitch in notes_of(path)] == pitches(order)


def septuplet(step):
    ratio = "<actual-notes>7</actual-notes><normal-notes>6</normal-notes>"
    return note(step, 3, after=f"<type>eighth</type><time-modification>{ratio}</time-modification>")


SECOND_VOICE = "<voice>2</voice>"
MUSICXML_BARS = {
    "a backup over rounded tuplets": (
        [septuplet("C") * 7 + backup(21) + note("E", 18), note("G", 18)],
        [(0, 0.429, 60), (0, 3, 64), *((round(3 * i / 7, 3), 0.429, 60) for i in range(1, 7)), (3, 3, 67)],
    ),
    "a rest that overfills one voice": (
        [note("C", 18) + backup(18) + note("E", 6) + rest(24), note("G", 18)],
        [(0, 3, 60), (0, 1, 64), (3, 3, 67)],
    ),
    "a whole rest for a shorter bar": ([rest(24), note("G", 18)], [(3, 3, 67)]),
    "an empty bar": ([note("C", 18), "", note("G", 18)], [(0, 3, 60), (6, 3, 67)]),
    "a cadenza": ([note("C", 30), note("G", 18)], [(0, 5, 60), (5, 3, 67)]),
    "a tie into another voice": (
        [note("C", 18, after=START), note("C", 6) + backup(6) + note("C", 18, after=STOP + SECOND_VOICE)],
        [(0, 6, 60), (3, 1, 60)],
    ),
    "a tie over a gap in a spread chord": (
        [note("C", 6, after=START) + note("E", 6) + note("C", 6, after=STOP)],
        [(0, 3, 60), (1, 1, 64)],
    ),
    "a tie into the second ending only": (
        [note("C", 18), note("D", 18) + repeat("backward", 1), note("C", 18, after=STOP) + repeat(None, 2)],
        [(0, 3, 60), (3, 3, 62), (6, 6, 60)],
    ),
    "a tie that rings on": ([note("C", 9, after=START) + note("D", 9)], [(0, 1.5, 60), (1.5, 1.5, 62)]),
    "a hidden trill with a tie": (
        [note("C", 18) + backup(18) + hidden(note("D", 9, after=START) + note("D", 9, after=STOP))],
        [(0, 3, 60)],
    ),
    "a hidden note by itself": ([note("C", 9) + hidden(note("D", 9))], [(0, 1.5, 60), (1.5, 1.5, 62)]),
    "a slur's anchor on the other staff": (
        [
            note("C", 18) + backup(9)
            + note("G", 9, after="<stem>none</stem><notehead>none</notehead><staff>2</staff>")
        ],
        [(0, 3, 60)],
    ),
    "a bar-repeat sign over a rest": (
        [
            note("C", 18),
            attributes('<measure-style><measure-repeat type="start">1</measure-repeat></measure-style>')
            + rest(18),
            attributes('<measure-style><measure-repeat type="stop"/></measure-style>') + rest(18),
        ],
        [(0, 3, 60), (3, 3, 60)],
    ),
    "a stray stop of an ending": (
        [
            note("C", 18),
            note("D", 18) + '<barline><ending number="1" type="stop"/></barline>',
            note("E", 18) + repeat("backward"),
        ],
        [(3 * bar, 3, pitch) for bar, pitch in enumerate(pitches("CDECDE"))],
    ),
    "a closing repeat on the next bar's left": (
        [note("C", 18), '<barline location="left"><repeat direction="backward"/></barline>' + note("D", 18)],
        [(0, 3, 60), (3, 3, 60), (6, 3, 62)],
    ),
}  # fmt: skip


@pytest.mark.parametrize("case", MUSICXML_BARS)
def test_musicxml_as_programs_export_it(write, case):
    bars, expected = MUSICXML_BARS[case]
    assert notes_of(write("t.musicxml", flute(*bars))) == expected


def test_a_hidden_part_or_a_copy_in_tablature_is_no_part(write):
    tablature = WALTZ + attributes("<clef><sign>TAB</sign></clef>")
    text = musicxml(
        ("Guitar", [(1, WALTZ + note("C", 18))]),
        ("Its tablature", [(1, tablature + note("C", 18))]),
        ("Bass", [(1, tablature + note("G", 18))]),
        ("Playback", [(1, WALTZ + hidden(note("E", 18)))]),
    )
    assert [part.name for part in choose_parts(read(write("t.xml", text)))] == ["Guitar", "Bass"]


@pytest.mark.parametrize(
    ("staff", "tablature", "count"),
    [("Guitar 1", "Guitar 2", 2), ("Bass Guitar", "Guitar", 2), ("Bass", "TAB", 1), ("Lute", "Lute", 1)],
)
def test_tablature_in_unison_is_left_out_only_if_it_is_the_same_player(write, staff, tablature, count):
    clef = attributes("<clef><sign>TAB</sign></clef>")
    text = musicxml((staff, [(1, WALTZ + note("C", 18))]), (tablature, [(1, WALTZ + clef + note("C", 18))]))
    assert len(read(write("t.xml", text)).tracks) == count


def test_a_new_movement_is_marked_and_keeps_its_numbers(write):
    bars = [
        (1, WALTZ + note("C", 18)),
        (2, note("D", 12)),
        (0, note("E", 6)),
        (1, note("F", 18) + repeat("backward")),
    ]
    piece = read(write("t.xml", musicxml(("Flute", bars))))
    assert piece.written_bars.numbers.tolist() == [1, 2, 0, 1, 0, 1]
    assert (5, "movement") in piece.marks


XML = TUNE["tune.musicxml"]
BODY = XML.partition("?>")[2]
TIMEWISE = (
    BODY.replace("partwise", "timewise")
    .replace('<part id="P0">', "")
    .replace("</part>", "")
    .replace("</measure>", "</part></measure>")
)
for number in range(4):
    TIMEWISE = TIMEWISE.replace(f'<measure number="{number}">', f'<measure number="{number}"><part id="P0">')


@pytest.mark.parametrize(
    "data",
    [
        TIMEWISE,
        XML.encode("utf-16"),
        ('<?xml version="1.0" encoding="Shift_JIS"?>' + BODY.replace("Flute", "笛")).encode("shift_jis"),
        XML.replace("Flute", "Flûte").encode("cp1252"),
        '<!DOCTYPE score-partwise SYSTEM "partwise.dtd">' + BODY.replace("Flute", "Fl&ucirc;te"),
        '<!DOCTYPE score-partwise [<!ENTITY name "Flute">]>' + BODY.replace("Flute", "&name;"),
        BODY.replace("<score-partwise>", '<score-partwise xmlns="urn:music">'),
        BODY.replace("<note>", "<!-- -->" * 2000 + "<note>"),
    ],
    ids=[
        "timewise",
        "UTF-16",
        "Shift JIS",
        "undeclared",
        "standard entity",
        "own entity",
        "namespace",
        "long",
    ],
)
def test_musicxml_in_any_form_gives_the_same_notes(write, data):
    assert notes_of(write("t.musicxml", data)) == PLAYED


def test_an_mxl_archive_needs_no_list_of_its_contents(tmp_path):
    with zipfile.ZipFile(tmp_path / "t.mxl", "w") as archive:
        archive.writestr("score.musicxml", XML)
    assert notes_of(tmp_path / "t.mxl") == PLAYED


@pytest.mark.parametrize(
    ("file", "data", "cause"),
    [
        ("t.xml", XML[:-30], "damaged"),
        ("t.xml", flute(note("H", 6)), "bar '1' of part 1 has the pitch 'H4'"),
        ("t.xml", flute(note("C", "long")), "the duration 'long'"),
        ("t.xml", "<html/>", "not a MusicXML score"),
        ("t.xml", '<?xml version="1.0" encoding="klingon"?>' + BODY, "unknown encoding"),
        ("t.xml", '<!DOCTYPE x [<!ENTITY a "a"><!ENTITY b "&a;&a;">]>' + BODY, "entities"),
        (
            "t.xml",
            f'<!DOCTYPE x [<!ENTITY a "{"a" * 2000}">]>' + BODY.replace("Flute", "&a;" * 2000),
            "entities",
        ),
        ("t.xml", flute(*[""] * 21_000), "limit of 20,000 bars"),
        ("t.xml", flute(note("C", 18) + repeat("backward").replace("/>", ' times="99999"/>')), "20,000 bars"),
        ("t.mxl", b"PK\x03\x04 and no more", "damaged"),
        ("t.abc", abc("C|Z21000|C"), "limit of 20,000 bars"),
        ("t.abc", abc("C|Z19000|C") * 9, "limit of 100,000 bars in long rests"),
        ("t.abc", abc("C|").encode("utf-16"), "is UTF-16 text"),
        ("t.abc", abc("C|").encode("utf-32"), "is UTF-32 text"),
        ("t.krn", TUNE["tune.krn"].encode("utf-16-le"), "is UTF-16 text"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_a_score_that_cannot_be_read_is_refused_with_the_cause(write, file, data, cause):
    with pytest.raises(MotivicError, match=cause):
        read_pieces(write(file, data))


@pytest.mark.parametrize("seed", range(3))
def test_one_stray_cell_changes_no_bar(write, seed):
    rng = random.Random(seed)
    onsets = sorted([*range(0, 60, 3), *rng.sample(np.arange(0, 60, 0.5).tolist(), 50)])
    for row in range(len(onsets)):
        numbers = [int(onset // 3) + 1 for onset in onsets]
        numbers[row] = rng.choice([numbers[row] - 1, numbers[row] + 1, 0, 999, "", "n/a"])
        rows = [f"{onset},60,{number}" for onset, number in zip(onsets, numbers, strict=True)]
        bars = read(write("t.csv", "\n".join(["onset,pitch,measure", *rows]))).written_bars
        assert (bars.edges.tolist(), bars.numbers.tolist()) == (list(range(0, 61, 3)), list(range(1, 21)))


def test_a_score_is_traced_back_to_its_elements(write):
    notes, measures = trace_musicxml(read(write("t.xml", XML)).musicxml)
    assert notes[:, 0].tolist() == [0, 1, 2, 3, 5, 6, 7, 1, 2, 3, 5, 8, 9]  # 4 is the grace note
    assert notes[-3:, 1:].tolist() == [[1, 65, 8], [1, 65, 10], [1, 60, 11]]
    assert measures.tolist() == [[0, 0], [1, 1], [2, 4], [1, 7], [3, 10]]
