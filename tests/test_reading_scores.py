import zipfile

import numpy as np
import pytest

from motivic import MotivicError, load_song
from motivic.reading import choose_parts, read_pieces
from motivic.reading.note_list import is_note_list
from motivic.reading.tables import read_rows


def abc(music, key="C", metre="4/4"):
    return f"X:1\nT:Tune\nM:{metre}\nL:1/4\nK:{key}\n{music}\n"


def notes_of(path):
    (part,) = choose_parts(read_pieces(path)[0])
    return [tuple(row) for row in part.notes[:, :3].round(3).tolist()]


def pitches(letters):
    return [{"C": 60, "D": 62, "E": 64, "F": 65, "G": 67}[letter] for letter in letters]


def musicxml(*parts):
    """Each part is (name, measures), and each measure (number, contents)."""
    names = "".join(
        f'<score-part id="P{i}"><part-name>{p[0]}</part-name></score-part>' for i, p in enumerate(parts)
    )
    bodies = "".join(
        f'<part id="P{i}">'
        + "".join(f'<measure number="{n}">{text}</measure>' for n, text in bars)
        + "</part>"
        for i, (_, bars) in enumerate(parts)
    )
    return f'<?xml version="1.0"?><score-partwise><part-list>{names}</part-list>{bodies}</score-partwise>'


def note(step, sixths, before="", after=""):
    pitch = f"<pitch><step>{step}</step><octave>4</octave></pitch>"
    return f"<note>{before}{pitch}<duration>{sixths}</duration>{after}</note>"


def repeat(direction, ending=None):
    bracket = (
        f'<ending number="{ending}" type="start"/><ending number="{ending}" type="stop"/>' if ending else ""
    )
    return f"<barline>{bracket}" + (f'<repeat direction="{direction}"/>' if direction else "") + "</barline>"


WALTZ = (
    "<attributes><divisions>6</divisions><time><beats>3</beats><beat-type>4</beat-type></time></attributes>"
)
GRACE = "<note><grace/><pitch><step>A</step><octave>4</octave></pitch></note>"

# One tune in each format, with a pickup, a triplet, a grace note, a tie and two endings.
TUNE = {
    "tune.abc": abc('G|:"C"(3C/D/E/ {A}F2-|1 F G2:|2 F C2|]', metre="3/4"),
    "tune.krn": "**kern\n*>[I,A,A1,A,A2]\n*M3/4\n*>I\n4g\n=1\n*>A\n12c\n12d\n12e\n8aq\n[2f\n"
    "=2\n*>A1\n4f]\n2g\n=3:|!\n*>A2\n4f]\n2c\n==\n*-\n",
    "tune.musicxml": musicxml(
        (
            "Flute",
            [
                (0, WALTZ + note("G", 6)),
                (1, repeat("forward") + note("C", 2) + note("D", 2) + note("E", 2) + GRACE
                    + note("F", 12, after='<tie type="start"/>')),
                (2, note("F", 6, after='<tie type="stop"/>') + note("G", 12) + repeat("backward", 1)),
                (3, note("F", 6, after='<tie type="stop"/>') + note("C", 12) + repeat(None, 2)),
            ],
        )
    ),
}  # fmt: skip
PLAYED = [
    *[(0, 1, 67), (1, 0.333, 60), (1.333, 0.333, 62), (1.667, 0.333, 64), (2, 3, 65), (5, 2, 67)],
    *[(7, 0.333, 60), (7.333, 0.333, 62), (7.667, 0.333, 64), (8, 3, 65), (11, 2, 60)],
]


@pytest.mark.parametrize("file", TUNE)
def test_every_score_format_gives_the_played_notes_and_written_bars(write, file):
    path = write(file, TUNE[file])
    assert notes_of(path) == PLAYED
    grid = load_song(path).grid
    assert (grid.source, grid.metre, grid.pickup) == ("notated", "3/4", 1)
    assert grid.edges.tolist() == [0, 1, 4, 7, 10, 13]
    assert grid.numbers.tolist() == [0, 1, 2, 1, 3]


@pytest.mark.parametrize("file", TUNE)
def test_windows_line_ends_and_a_byte_order_mark_change_nothing(write, file):
    assert notes_of(write(file, "\ufeff" + TUNE[file].replace("\n", "\r\n"))) == PLAYED


def test_every_abc_tune_is_read_though_one_is_bad(write):
    path = write(
        "book.abc",
        "A book of tunes\n\n" + abc("CDEF|") + "\nA good dance.\n\nX:2\nL:?\nK:C\nC|\n\n" + abc("G4|"),
    )
    errors = []
    pieces = read_pieces(path, on_error=errors.append)
    assert [(piece.source[-2:], len(piece.tracks[0].notes)) for piece in pieces] == [("#1", 4), ("#3", 1)]
    assert [str(error).startswith(f"{path}#2: ") for error in errors] == [True]
    assert load_song(f"{path}#3").piece.title == "Tune"


@pytest.mark.parametrize(
    ("music", "order"),
    [
        ("C4|D4:|E4:|", "CDCDEE"),
        ("C4|:D4::E4:|F4|]", "CDDEEF"),
        ("|:C4||D4:|", "CDCD"),
        ("|:C4|[1,2 D4:|[3 E4||F4|", "CDCDCEF"),
        ("C4|1 D4:|2 E4|F4|1 G4:|2 C4|", "CDCEFGFC"),
        ("|:C4 [|]:|", "CC"),
        ('"Am"!trill!C4|\nw: a bad ace\n% face\n~.D4|[r:a fade]', "CD"),
        ("C4|\n\nD4|", "CD"),
    ],
)
def test_abc_is_played_in_order(write, music, order):
    assert [pitch for *_, pitch in notes_of(write("t.abc", abc(music)))] == pitches(order)


def test_abc_parts_follow_the_order_in_the_header(write):
    path = write("t.abc", "X:1\nP:(AB)2A\nL:1/1\nK:C\nP:A\nC|\nP:B\nD:|\n")
    assert [pitch for *_, pitch in notes_of(path)] == pitches("CDDCDDC")


@pytest.mark.parametrize(
    ("key", "music", "expected"),
    [
        ("D", "FCc'C,|", [66, 61, 85, 49]),
        ("G minor", "BE=BB|B", [70, 63, 71, 71, 70]),
        ("Ador", "FC", [66, 60]),
        ("Bb clef=treble-8", "B", [58]),
        ("D Phr ^f", "EF", [63, 66]),
        ("C", "^F4-|F F [K:F] B", [66, 65, 70]),
    ],
)
def test_abc_keys_and_accidentals(write, key, music, expected):
    assert [pitch for *_, pitch in notes_of(write("t.abc", abc(music, key)))] == expected


def test_abc_rhythms(write):
    path = write("t.abc", abc("C>D z/ [CE]3/2|Z2|(3:2:2C2D C//<D// & G4|"))
    assert notes_of(path) == [
        *[(0, 1.5, 60), (1.5, 0.5, 62), (2.5, 1.5, 60), (2.5, 1.5, 64)],
        *[(12, 1.333, 60), (12, 4, 67), (13.333, 0.667, 62), (14, 0.125, 60), (14.125, 0.375, 62)],
    ]


def test_a_repeat_sign_in_mid_bar_makes_no_barline(write):
    grid = load_song(write("t.abc", abc("G|CDE|F2:|", metre="3/4"))).grid
    assert grid.edges[:-1].tolist() == [0, 1, 4, 7, 10]


def test_abc_voices_are_parts_unless_a_brace_joins_them(write):
    text = (
        'X:1\nQ:1/2=30\n%%score S {R L}\nV:S name="Song"\nV:R\nV:L\nL:1/1\nK:C\n[V:S]c:|\n[V:R]E|\n[V:L]C,|\n'
    )
    (piece,) = read_pieces(write("t.abc", text))
    assert [(part.name, len(part.notes)) for part in choose_parts(piece)] == [("Song", 2), ("Piano", 4)]
    assert piece.tempo.seconds(8) == 8


def test_kern_spines_split_and_join(write):
    lines = [
        *["**kern **kern **dynam", "*Ipiano *Ipiano *", "=7 =7 =7", "* *^ *", "2C 4e [2c+[2g p", ". 4f . ."],
        *["* *v *v *", "=8 =8 =8", "2r 2c]+2g] f", "*- *- *-"],
    ]
    path = write("t.krn", "\n".join(lines).replace(" ", "\t").replace("+", " "))
    assert notes_of(path) == [(0, 2, 48), (0, 4, 60), (0, 1, 64), (0, 4, 67), (1, 1, 65)]
    assert load_song(path).grid.numbers.tolist() == [7, 8]


def test_musicxml_parts_sound_at_concert_pitch(write):
    staves = (
        note("E", 18) + "<backup><duration>18</duration></backup>" + note("C", 18, after="<staff>2</staff>")
    )
    ninth_down = "<chromatic>-2</chromatic><octave-change>-1</octave-change>"
    in_b_flat = f"<attributes><transpose>{ninth_down}</transpose></attributes>"
    stroke = "<note><unpitched/><duration>18</duration></note>"
    text = musicxml(
        ("Sax", [(1, WALTZ + in_b_flat + note("G", 6, before="<cue/>") + note("D", 12))]),
        ("Piano", [(1, WALTZ + staves)]),
        ("Kit", [(1, WALTZ + stroke)]),
    )
    (piece,) = read_pieces(write("t.xml", text))
    parts = {part.name: part.notes[:, [0, 2]].tolist() for part in choose_parts(piece)}
    assert parts == {"Sax": [[1, 48]], "Piano": [[0, 60], [0, 64]]}
    assert [track.is_drum for track in piece.tracks] == [False, False, False, True]


def test_musicxml_da_capo_al_fine(write):
    bars = [
        (1, WALTZ + note("C", 18) + '<sound fine="yes"/>' + repeat("backward")),
        (2, note("D", 18) + '<sound dacapo="yes"/>'),
    ]
    assert [pitch for *_, pitch in notes_of(write("t.xml", musicxml(("Flute", bars))))] == pitches("CCDC")


def mxl(path, text):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("META-INF/container.xml", '<container><rootfile full-path="s.xml"/></container>')
        archive.writestr("s.xml", text)
    return path


def test_mxl_is_unpacked_and_counts_at_that_size(tmp_path):
    assert notes_of(mxl(tmp_path / "t.mxl", TUNE["tune.musicxml"])) == PLAYED
    with pytest.raises(MotivicError, match="limit of 100 MB"):
        read_pieces(mxl(tmp_path / "big.mxl", b" " * 100_000_001))


LIST = "-1.0,60,60,1.0,0\n0.0,64,62,0.333,0\n0.333,48,53,1.5,1\n"
HEADER = "onset,midi_number,morphetic_number,duration,staff_number\n"


@pytest.mark.parametrize(
    "text",
    [
        LIST,
        HEADER + LIST,
        HEADER.replace("\n", ",measure\n") + LIST,
        LIST.replace(",", ", "),
        "\ufeffSonata;;;;\r\n;;;;\r\n"
        + (HEADER.upper() + LIST).replace(",", ";").replace(".", ",")
        + ";;;;\r\n",
        ("Mélodie für Élise\n" + HEADER + LIST).encode("cp1252"),
        "Sonata,2,2024\n" + HEADER + LIST,
        "Sonata,2,2024\n" + LIST,
        "Sonata,2,2024\n-1,60,1\n0,64,0.333\n0.333,48,1.5\n",
        "0,1,2,3,4\n" + LIST,
        "onset,pitch,offset\n-1,60,0\n0,64,0.333\n0.333,48,1.833333\n",
        "offset,midi,quarterLength\n-1,60,1\n0,64,0.333\n0.333,48,1.5\n",
        "sep=;\n" + LIST.replace(",", ";"),
        (HEADER + LIST).replace(",", "\t"),
        'type,Duration,Pitch,Onset (quarters)\na,1,60,-1\n,"0,333",64,0\nb,1.5,48,0.33333\n',
    ],
)
def test_note_lists_as_people_save_them(write, text):
    path = write("notes.csv", text)
    assert notes_of(path) == [(-1, 1, 60), (0, 0.333, 64), (0.333, 1.5, 48)]
    assert is_note_list(path.read_bytes())


@pytest.mark.parametrize(
    ("cells", "onsets"),
    [
        (["999", "1,000", "1,001"], [999, 1000, 1001]),
        (["999.5", "1,000.5", "2,000"], [999.5, 1000.5, 2000]),
        (["999,5", "1.000", "1.000,5"], [999.5, 1000, 1000.5]),
        (["999", "1 000", "1'001"], [999, 1000, 1001]),
        (["1", "1,125", "2"], [1, 1.125, 2]),
        (["0,000", "1,000", "2,500"], [0, 1, 2.5]),
        (["1.000", "2.000", "2.125"], [1, 2, 2.125]),
    ],
)
def test_thousands_are_told_from_decimals(write, cells, onsets):
    text = "onset,pitch,duration\n" + "".join(f'"{cell}",60,1\n' for cell in cells)
    assert [onset for onset, *_ in notes_of(write("notes.csv", text))] == onsets


def test_velocities_from_0_to_1_are_scaled(write):
    (piece,) = read_pieces(write("notes.csv", "onset,pitch,velocity\n0,60,0.63\n1,62,1\n"))
    assert piece.tracks[0].notes[:, 3].tolist() == [80, 127]


def test_morphetic_pitches_spell_the_notes(write):
    (piece,) = read_pieces(write("notes.csv", "1,68,65,1,0\n0,68,64,1,0\n0,59,60,1,0\n0,39,48,1,1\n"))
    assert [track.spellings.tolist() for track in piece.tracks] == [[-7, 8, -4], [-3]]


@pytest.mark.parametrize(
    ("text", "is_meant"),
    [
        *((text.encode(code), True) for text in (LIST, HEADER + LIST) for code in ("utf-16", "utf-16-be")),
        (b"start_seconds,pitch,duration\n0,60,1\n", True),
        (b"pitch,duration\n60,1\n", True),
        (b"time,note\n0,C4\n", True),
        (b"0,C4,1\n1,D4,1\n", True),
        (b"0,1,60\n1,1,62\n", True),
        (("n/a,60,60,1,0\n" + LIST).encode(), True),
        (b"part,bar,start,end,label,note\nPiano,14,52,56,A,check this\n", False),
        (b"part,bar,start,end,label\nPiano,14,52,56,A\nPiano,15,56,60,A\n", False),
        ("".join(f"{beat / 2},{beat % 4 + 1},{beat // 4 + 1}\n" for beat in range(99)).encode(), False),
        (b"id,family\n1,12\n2,12\n", False),
        (b"", False),
    ],
)
def test_a_faulty_note_list_is_still_known_from_other_tables(text, is_meant):
    assert is_note_list(text) == is_meant


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (HEADER + LIST + "2,C4,60,1,0\n", "line 5, column 2: 'C4'"),
        (LIST + "2,600,60,1,0\n", "line 4, column 2: '600' is not a MIDI pitch"),
        (LIST + "2,60\n", "line 4, column 4"),
        ("a,b,c,d,e\n" + LIST, "not a note list"),
        ("start_seconds,pitch,duration\n0,60,1\n", "not a note list"),
        ("onset (s),pitch,duration\n0,60,1\n", "quarter notes"),
        (HEADER, "no notes"),
        ("n/a,60,60,1,0\n" + LIST, "line 1, column 1"),
        ("0,60,1,80\n1,62,1,80\n", "not a note list"),
        ("0,1,60\n1,1,62\n", "not a note list"),
        (LIST.encode("utf-16"), "is UTF-16 text"),
        ('onset,pitch\n0,60\n"1,250",62\n', "line 3, column 1: the comma in '1,250' could mark"),
        ("onset,pitch,offset\n4,60,1\n", "line 2, column 3: '1' is not an end after the onset"),
        ("onset,pitch,duration\n0,60,480\n480,62,480\n", "ticks"),
        ("onset,pitch,duration (s)\n0,60,1\n", "quarter notes"),
    ],
)
def test_a_doubtful_note_list_is_refused(write, text, cause):
    with pytest.raises(MotivicError, match=cause):
        read_pieces(write("notes.csv", text))


def test_a_measure_column_gives_the_bars(write):
    edges = [-1, *range(0, 24, 4), *range(24, 46, 3)]
    # Bar 3 opens with a rest, bar 5 is silent, and the note at 13 has the wrong number.
    onsets = [onset for onset in range(-1, 45) if onset not in (8, 16, 17, 18, 19)]
    rows = [f"{onset},60,1,{np.searchsorted(edges, onset, 'right') - 1 - (onset == 13)}" for onset in onsets]
    grid = load_song(write("notes.csv", "\n".join(["onset,pitch,duration,measure", *rows]))).grid
    assert grid.edges.tolist() == edges
    assert grid.numbers.tolist() == list(range(len(edges) - 1))


def test_table_rows(write):
    path = write("t.csv", '\ufeffid;family\r\n\r\n a ;"x; y, z"\r\n;\r\nb;\'=1+1\r\n')
    assert read_rows(path) == [["id", "family"], ["a", "x; y, z"], ["b", "=1+1"]]


def test_public_kern_agrees_with_its_midi_and_note_lists(public_data):
    def shape(path):
        notes = np.concatenate([track.notes for track in read_pieces(path)[0].tracks])
        return {
            (round(12 * (onset - notes[:, 0].min())), pitch) for onset, pitch in notes[:, [0, 2]].tolist()
        }

    for kern in sorted(public_data.glob("mtc-ann/*/krn/*.krn"))[::10]:
        assert shape(kern) == shape(next(kern.parents[1].glob(f"mid*/{kern.stem}.mid")))
    for kern in public_data.glob("jkupdd/groundTruth/*/polyphonic/kern/*.krn"):
        assert len(shape(kern) ^ shape(kern.parents[1] / "csv" / f"{kern.stem}.csv")) <= 3


def test_a_public_sonata_keeps_its_bars(public_data):
    song = load_song(public_data / "bps-motif/csv_notes/01-1.csv")
    assert song.grid.edges.tolist() == [-1, *range(0, 801, 4)]
    assert len(song.parts) == 1
