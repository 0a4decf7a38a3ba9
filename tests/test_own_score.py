"""A score is engraved as its own file has it, with the song's notes found in that drawing."""

import json
import re
import subprocess
from xml.etree.ElementTree import fromstring
from xml.sax.saxutils import escape

import pytest
from composing import write_midi
from reporting import HOSTILE, page_data

import motivic
from motivic.labels.musicxml import marked_score
from motivic.notation import drawing, engrave, engraving
from motivic.reading import read_pieces
from motivic.song import load_song, open_song

TRILL, OTTAVA, PIANO_SIGN, TREBLE, BASS, SHARP, FLAT = "E566", "E510", "E520", "E050", "E062", "E262", "E260"
REPEAT = '<barline><repeat direction="backward"/></barline>'


def note(name, quarters=2, more="", first=""):
    """Of a half or a whole bar, such as "C5"."""
    pitch = f"<pitch><step>{name[0]}</step><octave>{name[1]}</octave></pitch>"
    value = f"<duration>{quarters}</duration><type>{'half' if quarters == 2 else 'whole'}</type>"
    return f"<note>{first}{pitch}{value if quarters else '<type>eighth</type>'}{more}</note>"


def notations(text):
    return f"<notations>{text}</notations>"


def direction(text, after=""):
    return f'<direction placement="above"><direction-type>{text}</direction-type>{after}</direction>'


def document(*parts, settings=""):
    """Each part is a list of its measures' contents."""
    time = "<time><beats>4</beats><beat-type>4</beat-type></time>"
    opening = f"<attributes><divisions>1</divisions>{time}{settings}</attributes>"
    listed = "".join(
        f'<score-part id="P{place}"><part-name>{name}</part-name></score-part>'
        for place, name in enumerate(("Flute", "Oboe")[: len(parts)])
    )
    music = "".join(
        f'<part id="P{place}">'
        + "".join(
            f'<measure number="{bar + 1}">{opening * (not bar)}{own}</measure>'
            for bar, own in enumerate(part)
        )
        + "</part>"
        for place, part in enumerate(parts)
    )
    return f'<score-partwise version="4.0"><part-list>{listed}</part-list>{music}</score-partwise>'.encode()


def song_with_words(text):
    """As a lyric, a direction, a rehearsal mark and a fingering."""
    text = escape(text)
    signs = direction(f"<words>{text}</words>") + direction(f"<rehearsal>{text}</rehearsal>")
    more = notations(f"<technical><fingering>{text}</fingering></technical>")
    return document([signs + note("C5", 4, f"{more}<lyric><text>{text}</text></lyric>"), note("D5", 4)])


def cells(engraved, staff=0):
    return [bar["cells"][staff] for bar in engraved["bars"]]


def rows(cell):
    return [int(row) for own in re.findall(r'data-n="([^"]*)"', cell["svg"]) for row in own.split()]


def words(cell):
    return ["".join(run.get("text", "") for run in each["runs"]) for each in cell.get("words", ())]


def own(source, **options):
    engraved = engrave(open_song(source, **options))
    assert engraved["own"]
    return engraved


MARKED = [
    direction("<dynamics><p/></dynamics>")
    + note("B4", 0, first="<grace/>")
    + note("C5", more=notations("<ornaments><trill-mark/></ornaments>") + "<lyric><text>la</text></lyric>")
    + note("D5", more=notations('<slur type="start"/>')),
    direction('<octave-shift type="down" size="8"/>')
    + note("E6", more=notations('<slur type="stop"/>'))
    + note("F6", more=notations('<tied type="start"/>')),
    note("F6", 4, notations('<tied type="stop"/>')) + direction('<octave-shift type="stop" size="8"/>'),
]


def test_graces_ornaments_and_octave_signs_are_with_the_notes_and_the_rest_is_apart():
    engraved = own(document(MARKED))
    first, second, third = cells(engraved)
    assert list(map(rows, (first, second, third))) == [[0, 1], [2, 3], [3]]
    assert TRILL in first["svg"] and re.search(r"#E0A4_\d+", first["svg"])  # a small head
    assert OTTAVA in second["svg"] and third["octave"]["glyph"] == OTTAVA and third["octave"]["from"] < 0
    assert PIANO_SIGN in first["marks"] and words(first) == ["la"]
    assert first["bare"]["bottom"] < first["bottom"]
    drawings = "".join(cell["svg"] + cell.get("marks", "") for cell in cells(engraved))
    assert set(re.findall(r'href="#(\w+)"', drawings)) <= engraved["glyphs"].keys()


def test_the_halves_of_a_slur_meet_at_the_barline():
    engraved = own(document(MARKED))

    def heights(bar, x):
        paths = fromstring(f"<g>{cells(engraved)[bar]['marks']}</g>").iterfind("path")
        points = (point for path in paths for point in re.findall(r"(-?\d+) (-?\d+)", path.get("d")))
        return {y for at, y in points if int(at) == x}

    assert heights(0, engraved["bars"][0]["width"]) == heights(1, 0) != set()


def test_the_users_words_are_never_part_of_a_drawing():
    first, _ = cells(engraved := own(song_with_words(HOSTILE)))
    assert words(first).count(HOSTILE) == 4
    drawings = [first["svg"], first["marks"], engraved["heads"][0]["svg"], *engraved["glyphs"].values()]
    elements = list(fromstring(f"<g>{''.join(drawings)}</g>").iter())
    assert {each.tag for each in elements} <= {"g", "path", "use", "circle"}
    assert not any(each.text or each.tail for each in elements)


def test_a_voice_that_crosses_the_staves_keeps_them_at_their_distance():
    upper, lower = (f"<voice>1</voice><staff>{staff}</staff>" for staff in (1, 2))
    bass = "<backup><duration>4</duration></backup>" + note("C2", 4, "<voice>5</voice><staff>2</staff>")
    clefs = '<staves>2</staves><clef number="2"><sign>F</sign><line>4</line></clef>'
    bars = [note("E4", more=upper) + note("G3", more=lower) + bass, note("E4", 4, upper) + bass]
    engraved = own(document(bars, settings=clefs))
    assert ["joined" in cell for cell in cells(engraved)] == [True, False]
    assert sorted(rows(cells(engraved)[0]) + rows(cells(engraved, 1)[0])) == [0, 1, 2]


def test_each_bar_can_open_a_line_with_the_clef_and_key_in_force():
    change = (
        "<attributes><key><fifths>-2</fifths></key><clef><sign>F</sign><line>4</line></clef></attributes>"
    )
    bars = [note("D5", 4), note("D5", 4), change + note("D3", 4), note("D3", 4)]
    engraved = own(document(bars, settings="<key><fifths>1</fifths></key>"))
    heads = [re.findall(r"#(\w+)", engraved["heads"][cell["head"]]["svg"]) for cell in cells(engraved)]
    assert (heads[1], heads[3]) == ([TREBLE, SHARP], [BASS, FLAT, FLAT])
    assert cells(engraved)[2]["svg"].count(FLAT) == 2


def test_one_track_has_its_own_staff_and_the_tempo_and_endings_of_the_first():
    def ending(number, text):
        opening = f'<barline location="left"><ending number="{number}" type="start"/></barline>'
        repeat = '<repeat direction="backward"/>' * (number == 1)
        return f'{opening}{text}<barline><ending number="{number}" type="stop"/>{repeat}</barline>'

    tempo = direction("<words>Lento</words>", '<sound tempo="50"/>')
    flute = [tempo + note("C5", 4), ending(1, note("D5", 4)), ending(2, note("E5", 4))]
    engraved = own(document(flute, [note(name, 4) for name in ("E4", "F4", "G4")]), tracks=["Oboe"])
    assert engraved["staves"] == [0]
    assert engraved["played"] == [[0, 4, 0], [4, 8, 1], [8, 12, 0], [12, 16, 2]]
    assert list(map(rows, cells(engraved))) == [[0], [1], [3]]
    assert list(map(words, cells(engraved))) == [["Lento"], ["1"], ["2"]]


def test_a_movement_shows_only_its_own_bars():
    end = "<barline><bar-style>light-heavy</bar-style></barline>"
    movements = [
        [direction(f"<words>{name}</words>") + note(pitch, 4), *[note(pitch, 4)] * 48, note(pitch, 4) + end]
        for name, pitch in (("I. Allegro", "C5"), ("II. Adagio", "G4"))
    ]
    _, second = read_pieces(document([bar for movement in movements for bar in movement]))
    engraved = own(second)
    assert list(map(rows, cells(engraved))) == [[row] for row in range(50)]
    assert words(cells(engraved)[0]) == ["II. Adagio"]


def test_the_markings_of_a_marked_score_are_not_shown_twice():
    song = load_song(document(MARKED))
    marked = marked_score(song, [("A", 0)], [("X", [song.occurrence_of_bars(0, 1)])])
    assert words(cells(own(marked))[0]) == ["la"]


def test_kern_keeps_its_ornaments_and_each_voice_its_notes_in_a_unison():
    spines = ["**kern\t**kern", "*clefG2\t*clefG2", "*M4/4\t*M4/4", "=1\t=1", "2c\t2cT", "2B\t[2d"]
    engraved = own("\n".join([*spines, "=2\t=2", "1G\t1d]", "==\t==", "*-\t*-\n"]).encode())
    assert [list(map(rows, cells(engraved, staff))) for staff in (0, 1)] == [[[0, 3], [3]], [[1, 2], [4]]]
    assert TRILL in cells(engraved)[0]["svg"]


def test_abc_keeps_its_graces_chords_and_endings():
    engraved = own(b'X:1\nM:6/8\nL:1/8\nK:G\n|:"G"{A}GAB c3|1 d6:|2 g6|]\n')
    assert list(map(rows, cells(engraved))) == [[0, 1, 2, 3], [4], [9]]
    assert list(map(words, cells(engraved))) == [["G"], ["1"], ["2"]]
    assert re.search(r"#E0A4_\d+", cells(engraved)[0]["svg"])


@pytest.mark.parametrize(
    ("source", "options"),
    [
        (document(MARKED), {"metre": "2/4"}),
        (document([note("C5") + REPEAT.replace(">", ' location="middle">', 1) + note("D5")]), {}),
        (b"X:1\nM:4/4\nL:1/4\nK:C transpose=2\nCDEF|GABc|]\n", {}),
    ],
    ids=["other bars", "a repeat within a measure", "other pitches"],
)
def test_a_drawing_that_does_not_match_gives_way_to_staves_made_from_the_notes(source, options):
    song = load_song(source, **options)
    engraved = engrave(song)
    assert not engraved["own"]
    assert {row for cell in cells(engraved) for row in rows(cell)} == set(song.first_heard.tolist())


def test_a_crash_of_verovio_costs_only_the_markings(monkeypatch):
    def crash(command, **_):
        raise subprocess.CalledProcessError(-11, command)

    monkeypatch.setattr(subprocess, "run", crash)
    engraved = engrave(load_song(document(MARKED)))
    assert not engraved["own"] and list(map(rows, cells(engraved))) == [[0, 1], [2, 3], [3]]


def test_of_a_very_large_score_the_wanted_bars_are_made_from_the_notes(monkeypatch):
    monkeypatch.setattr(engraving, "MAX_SIZE", 10)
    engraved = engrave(load_song(document(MARKED)), wanted=[1])
    assert not engraved["own"] and list(map(rows, cells(engraved))) == [[2, 3]]


# A jig whose first bars have no sharp, and a piece in A minor that opens with nothing but E and D sharp.
JIG = "X:1\nT:Jig\nM:6/8\nL:1/8\nK:D\nEGB BAG|EGB d2B|" + "DFA dcB|" * 4
BAGATELLE = (
    "X:2\nT:Bagatelle\nM:3/8\nL:1/16\n%%score {1 2}\nK:Am\nV:1\ne^de^de^d|e^de^deB|A2cBA2|\n"
    "V:2 clef=bass\nE4^G2|E4^G2|A,6|"
)


def drawn_hit(hits, folder):
    """The glyphs that open each staff of the best hit, and those of its first bar's metre."""
    engraved = page_data(hits.save(folder / "hits.html", overwrite=True))["passages"][1]["music"]["engraving"]
    first = engraved["bars"][0]["cells"]
    heads = [re.findall(r"#(\w+)", engraved["heads"][cell["head"]]["svg"]) for cell in first]
    return heads, "/".join(re.findall(r"#E08(\d)", first[0]["svg"]))


@pytest.mark.parametrize("target", ["file", "index", "index of a shard"])
def test_a_hit_is_drawn_in_its_own_metre_key_and_staves(tmp_path, target):
    (source := tmp_path / "book.abc").write_text(f"{JIG}\n\n{BAGATELLE}\n")
    if "shard" in target:
        motivic.embed(source, out=(source := tmp_path / "book.parquet"), workers=1)
    if "index" in target:
        source = motivic.index(source, tmp_path / "index", workers=1).path
    jig, bagatelle = (
        drawn_hit(motivic.search(source, figure=figure, workers=1), tmp_path)
        for figure in ("E4 G4 B4 B4 A4 G4 E4", "E5 D#5 E5 D#5 E5 D#5 E5 D#5 E5 D#5")
    )
    assert jig == ([[TREBLE, SHARP, SHARP]], "6/8")
    assert bagatelle == ([[TREBLE], [BASS]], "3/8")


def test_an_index_without_the_writing_is_still_drawn_and_added_to(tmp_path):
    for name, text in (("jig", JIG), ("bagatelle", BAGATELLE)):
        (tmp_path / f"{name}.abc").write_text(text)
    index = motivic.index(tmp_path / "jig.abc", tmp_path / "built", workers=1).path
    index = index.rename(tmp_path / "index")
    (writing,) = index.glob("*/writing")
    sizes = json.loads(writing.with_name("sizes.json").read_text())
    del sizes["writing"]
    writing.with_name("sizes.json").write_text(json.dumps(sizes))
    writing.unlink()

    def metre(figure):
        return drawn_hit(motivic.search(index, figure=figure), tmp_path)[1]

    assert metre("E4 G4 B4 B4 A4 G4 E4") == "3/4"
    motivic.index(tmp_path / "bagatelle.abc", index, workers=1)
    assert (metre("E4 G4 B4 B4 A4 G4 E4"), metre("E5 D#5 E5 D#5 E5 D#5 E5")) == ("3/4", "3/8")


@pytest.mark.parametrize("format_", ["musicxml", "kern", "rebuilt"])
def test_a_piece_that_is_drawn_in_several_lines_has_no_seam(monkeypatch, format_):
    shift = direction('<octave-shift type="down" size="8"/>')
    stop = direction('<octave-shift type="stop" size="8"/>')
    key = "<attributes><key><fifths>-2</fifths></key></attributes>"
    bars = [shift + note("C6", 4), *[note("D6", 4)] * 11, key + note("E6", 4) + stop, *MARKED * 4]
    source = document(bars)
    if format_ == "kern":
        source = ("**kern\n*clefF4\n*k[f#]\n*M4/4\n" + "=\n[1D\n=\n2D]\n2ET\n" * 12 + "==\n*-\n").encode()
    song = load_song(source, metre="2/4" if format_ == "rebuilt" else None)

    def facts():
        engraved = engrave(song)
        assert engraved["own"] == (format_ != "rebuilt")
        heads = [engraved["heads"][cell["head"]]["svg"] for cell in cells(engraved)]
        return heads, [
            (rows(cell), words(cell), "octave" in cell, "marks" in cell) for cell in cells(engraved)
        ]

    in_one_line = facts()
    monkeypatch.setattr(drawing, "LINE_NOTES", 2)
    assert facts() == in_one_line


def test_crossing_notes_keep_their_places_when_another_line_needs_more_room(monkeypatch):
    upper, lower = (f"<voice>1</voice><staff>{staff}</staff>" for staff in (1, 2))
    clefs = '<staves>2</staves><clef number="2"><sign>F</sign><line>4</line></clef>'
    crossing = note("E4", more=upper) + note("A3", more=lower)  # onto the top line
    high = "<backup><duration>4</duration></backup>" + note("C6", 4, "<voice>5</voice><staff>2</staff>")
    monkeypatch.setattr(drawing, "LINE_NOTES", 8)
    engraved = own(
        document([*[crossing] * 15, crossing + note("C3", 0, upper, "<grace/>") + high], settings=clefs)
    )
    (distance,) = {cell["joined"] for cell in cells(engraved)}
    heads = (
        re.findall(r'data-n="\d+"><use href="#\w+" x="\d+" y="(\d+)"', cell["svg"])
        for cell in cells(engraved)
    )
    assert distance > 2000 and {int(y) for _, y in heads} == {distance}


def test_a_hit_from_midi_has_its_pieces_key_and_plain_values(tmp_path):
    pitches = [76, 75] * 4 + [69, 71, 72, 74, 76, 77, 79, 72] * 8
    notes = [(place / 2, 23 / 48, pitch, 80) for place, pitch in enumerate(pitches)]
    hits = motivic.search(
        write_midi(tmp_path / "tune.mid", {"Piano": notes}), figure="E D# E D# E D#", workers=1
    )
    assert drawn_hit(hits, tmp_path) == ([[TREBLE]], "4/4")
    engraved = page_data(tmp_path / "hits.html")["passages"][1]["music"]["engraving"]
    assert rows(cells(engraved)[0]) == list(range(8))  # and so none is tied


def test_staves_that_are_made_from_the_notes_have_their_endings():
    engraved = engrave(load_song(b"X:1\nM:4/4\nL:1/8\nK:C transpose=2\n|:A8|1,2B8:|3c8|]\n"))
    assert not engraved["own"] and list(map(words, cells(engraved))) == [[], ["1, 2"], ["3"]]
