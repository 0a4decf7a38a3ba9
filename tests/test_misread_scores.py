"""Relatives of the faults in `files/hard`: the same fault in another format, or in another shape."""

import pytest
from test_reading_scores import WALTZ, abc, musicxml, note, notes_of

from motivic import load_song
from motivic.reading import read_piece

TIE_START, TIE_STOP = '<tie type="start"/>', '<tie type="stop"/>'


def kern(*lines):
    return "\n".join(["**kern", "*M2/4", *lines, "*-"])


@pytest.mark.parametrize(
    ("file", "text", "notes"),
    [
        ("grace.abc", abc("E2 {E}-E2|"), [(0, 2, 64), (2, 2, 64)]),
        ("grace.krn", kern("4e", "[8eq", "4e]"), [(0, 1, 64), (1, 1, 64)]),
        ("bare.krn", kern("=1", "[2f#", "=2", "2f]"), [(0, 4, 66)]),
        ("natural.krn", kern("=1", "[2f#", "=2", "2fn]"), [(0, 2, 66), (2, 2, 65)]),
        ("empty-part.abc", "X:1\nP:ABA\nL:1/4\nK:C\nP:A\nC4|\nP:B\n", [(0, 4, 60), (4, 4, 60)]),
        (
            "no-divisions.xml",
            musicxml(
                ("", [(1, WALTZ.replace("<divisions>6</divisions>", "") + note("C", 12) + note("D", 6))])
            ),
            [(0, 2, 60), (2, 1, 62)],
        ),
        (
            "accidental.xml",
            musicxml(("", [(1, WALTZ + note("F", 18, after="<accidental>sharp</accidental>"))])),
            [(0, 3, 66)],
        ),
    ],
)
def test_notes_are_read_as_a_musician_would(write, file, text, notes):
    assert notes_of(write(file, text)) == notes


def test_a_long_rest_in_one_measure_keeps_the_parts_together():
    rest = "<attributes><measure-style><multiple-rest>2</multiple-rest></measure-style></attributes>"
    flute = [
        (1, WALTZ + rest + '<note><rest measure="yes"/><duration>18</duration></note>'),
        (3, note("G", 18)),
    ]
    oboe = [(1, WALTZ + note("C", 18)), (2, note("D", 18)), (3, note("E", 18))]
    assert read_piece(musicxml(("Flute", flute), ("Oboe", oboe)).encode()).tracks[0].notes[0, 0] == 6


@pytest.mark.parametrize(
    ("text", "key"),
    [
        (abc("BdfB|B4|", key="D Major"), "D major"),
        (abc("BdfB|B4|", key="Dion"), "D major"),
        (abc("BdfB|B4|", key="D"), "B minor"),
        (kern("*k[f#c#]", "*D:", "4b", "4dd", "4ff#", "4b", "2b"), "D major"),
    ],
)
def test_a_major_key_holds_where_it_is_spelt_out(text, key):
    assert str(load_song(text.encode()).key) == key


def test_a_folder_run_names_the_scores_that_it_cannot_read(cli, write, tmp_path):
    for name in ("a.mscz", "b.mscx", "c.mei", "tune.mscz"):
        write(name, "PK")
    write("d.xml", '<?xml version="1.0"?><mei xmlns="">')
    write("tune.abc", abc("CDEF|G4|"))
    result = cli("inspect", tmp_path)
    errors = result.stderr.splitlines()
    for name in ("a.mscz", "b.mscx", "c.mei", "d.xml"):
        assert any(name in line and "export it" in line for line in errors)
    assert (result.exit_code, "tune.abc" in result.stdout, "tune.mscz" in result.output) == (1, True, False)
