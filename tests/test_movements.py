"""Each movement of a MusicXML score is a piece, and nothing less than a movement is."""

import json
import random
import re

import numpy as np
import pytest
from test_reading_scores import musicxml, note, repeat

import motivic
from motivic.reading import read_piece, read_pieces

FINAL = "<barline><bar-style>light-heavy</bar-style></barline>"
DOUBLE = "<barline><bar-style>light-light</bar-style></barline>"
LYRIC = "<lyric><text>la</text></lyric>"


def words(text):
    return f"<direction><direction-type><words>{text}</words></direction-type></direction>" * bool(text)


def music(bars, beats=4, first=1, heading="", closing="", after=""):
    """Bars of random quarter notes that end on the tonic, at a final barline."""
    rng = random.Random(f"{bars} {beats} {heading}")
    contents = ["".join(note(rng.choice("CDEFG"), 6, after=after) for _ in range(beats)) for _ in range(bars)]
    time = f"<time><beats>{beats}</beats><beat-type>4</beat-type></time>"
    contents[0] = f"<attributes>{time}</attributes>{words(heading)}{contents[0]}"
    contents[-1] = note("C", 6 * beats) + words(closing) + FINAL
    return list(enumerate(contents, first))


def ending(stretch, last_bar):
    return [*stretch[:-1], (stretch[-1][0], last_bar)]


def with_upbeat(stretch):
    (number, first), *rest = stretch
    return [(number, first.partition("</note>")[0] + "</note>"), *rest]


def score(*stretches, titles="<work><work-title>Sonata</work-title></work>"):
    (number, first), *rest = (bar for stretch in stretches for bar in stretch)
    opening = (
        "<attributes><divisions>6</divisions><key><fifths>0</fifths></key>"
        '<clef><sign>C</sign><line>3</line></clef></attributes><sound tempo="90"/>'
    )
    text = musicxml(("Viola", [(number, opening + first), *rest]))
    return text.replace("<part-list>", f"{titles}<part-list>")


SONATA = score(music(12, heading="Allegro"), music(16, 3, heading="Adagio"), music(14, 2, heading="Presto"))
REST = "<note><rest/><duration>18</duration></note>"
MINUET = music(50, 3, first=49, heading="Menuetto")
VARIATIONS = [music(8, heading=name) for name in ("Thema", "Var. 1", "Var. 2")]


@pytest.mark.parametrize(
    ("stretches", "lengths"),
    [
        ([music(12), music(9, 3)], [12, 9]),
        ([music(4, heading="I"), music(4, first=5, heading="II. Lento")], [4, 4]),
        ([music(48), music(50, 3, first=49, heading="Andante")], [48, 50]),
        ([ending(music(48), note("C", 6) + REST), with_upbeat(MINUET)], [48, 50]),
        ([ending(music(48), note("G", 6) + REST), with_upbeat(MINUET)], [98]),
        ([ending(music(48), note("C", 6) + REST + DOUBLE), with_upbeat(MINUET)], [98]),
        ([ending(music(48), note("C", 6) + REST), MINUET], [98]),
        ([music(48), music(50, 3, first=49, heading="Tempo I")], [98]),
        ([ending(music(8), note("C", 24) + repeat("backward")), music(8, first=9, heading="II")], [16]),
        ([music(12), music(16, 3, heading="Menuetto"), music(8, 3, heading="Trio")], [12, 24]),
        ([music(16, 3, closing="Fine"), music(8, 2, closing="D.C. al Fine")], [24]),
        ([*VARIATIONS, music(12, 3, heading="Finale")], [36]),
        ([*VARIATIONS, music(12, 3, heading="II. Finale")], [24, 12]),
        ([music(8, heading="Thema"), music(8, heading="I"), music(8, 3, heading="II")], [24]),
        ([music(8, heading="Introduzione"), music(20, 2, heading="Allegro")], [28]),
        ([music(12, after=LYRIC), music(14, after=LYRIC)], [26]),
        ([music(48, after=LYRIC), music(50, 3, first=49, heading="Langsam", after=LYRIC)], [98]),
    ],
)
def test_a_score_is_divided_into_its_movements_only(stretches, lengths):
    pieces = read_pieces(score(*stretches).encode())
    counts = [len(piece.movement_measures["P0"]) for piece in pieces if piece.movement_measures]
    assert counts == (lengths if len(lengths) > 1 else [])


@pytest.mark.parametrize(
    ("titles", "title"),
    [
        ("<work><work-title>Winterreise</work-title></work>", "Winterreise"),
        ("<movement-title>Die Post</movement-title>", "Die Post"),
        ("<work><work-title>Winterreise</work-title></work><movement-title>Die Post</movement-title>",
         "Winterreise: Die Post"),
        ("<work><work-title>Winterreise</work-title></work><movement-number>13</movement-number>"
         "<movement-title>Die Post</movement-title>", "Winterreise: 13. Die Post"),
        ("<work><work-title>Ave</work-title></work><movement-title>Ave</movement-title>", "Ave"),
        ("<work><work-title>Ave, D.839</work-title></work><movement-title>Ave</movement-title>",
         "Ave, D.839"),
        ("<work><work-title>Prelude and Fugue</work-title></work><movement-title>Fugue</movement-title>",
         "Prelude and Fugue: Fugue"),
    ],
)  # fmt: skip
def test_a_title_names_the_work_and_the_movement(titles, title):
    assert read_piece(score(music(2), titles=titles).encode()).title == title


def test_a_movement_has_its_name_and_what_is_still_in_force(write):
    path = write("sonata.musicxml", SONATA)
    second = read_piece(f"{path}#2")
    assert (second.title, second.tempo.quarters_per_minute.tolist()) == ("Sonata: II. Adagio", [90])
    assert (second.tracks[0].clefs[0].sign, second.keys[0].fifths) == ("C", 0)
    assert second.written_bars.edges.tolist() == list(range(0, 49, 3))
    with pytest.raises(motivic.MotivicError, match=r"holds 3 pieces.*#1 to #3.*#0 for all"):
        motivic.load_song(path)
    assert len(motivic.load_song(f"{path}#0").grid) == 42


def test_a_tacet_lends_its_number_to_no_other_movement():
    tacet = [(1, words("II. Tacet") + REST), (2, REST + FINAL)]
    pieces = read_pieces(score(music(9, 3, heading="I"), tacet, music(9, heading="III")).encode())
    assert [piece.title for piece in pieces] == ["Sonata: I", "Sonata: III"]


def test_a_movement_can_be_chosen_from_a_file_in_memory():
    with pytest.raises(motivic.MotivicError, match=r"holds 3 pieces.*motivic\.reading\.read_pieces"):
        motivic.analyze(SONATA.encode())
    assert motivic.analyze(read_pieces(SONATA.encode())[1]).to_dict()["title"] == "Sonata: II. Adagio"


def test_a_da_capo_goes_back_past_a_new_metre_at_a_double_barline():
    scherzo, trio = music(12, 2, first=51, closing="Fine"), music(8, 2, first=63, closing="D.C. al Fine")
    piece = read_piece(score(ending(music(50, 3), note("G", 18) + DOUBLE), scherzo, trio).encode())
    assert piece.written_bars.numbers.tolist() == [*range(1, 71), *range(1, 63)]


def test_each_movement_has_a_marked_score_of_its_own(cli, write):
    path = write("sonata.musicxml", SONATA)
    assert cli("analyze", path, "--musicxml", "marked/", "--out", "all.json").exit_code == 0
    for number, piece in enumerate(read_pieces(path), 1):
        marked = read_piece(f"marked/sonata-{number}.marked.musicxml")
        np.testing.assert_array_equal(marked.pitched_notes, piece.pitched_notes)
        assert (marked.title, marked.keys) == (piece.title, piece.keys)
        assert marked.tracks[0].clefs == piece.tracks[0].clefs
        assert marked.tempo.seconds(8) == piece.tempo.seconds(8)
        assert "<rehearsal" in marked.musicxml
    assert cli("analyze", path, "--labels", "all.json", "--out", "again.json").exit_code == 0


def test_an_analysis_of_all_the_movements_still_opens(write, tmp_path):
    path, stored = write("sonata.musicxml", SONATA), tmp_path / "labels" / "sonata.json"
    motivic.analyze(f"{path}#0").save(stored)
    stored.write_text(stored.read_text().replace("#0", ""))  # as 0.2.0 named it
    assert len(motivic.load_analysis(stored).song.grid) == 42
    for labels in (stored, stored.parent):
        assert motivic.analyze(f"{path}#0", labels=labels).to_dict()["method"] == "labels"
        with pytest.raises(motivic.MotivicError, match=re.escape(f"{path}#0")):
            motivic.analyze(f"{path}#2", labels=labels)


def test_an_update_reads_again_what_an_earlier_release_indexed(write, tmp_path):
    path, index = write("sonata.musicxml", SONATA), tmp_path / "index"
    motivic.index(f"{path}#0", index)
    (listing,) = index.glob("*/files.json")
    (file,) = json.loads(listing.read_text())
    del file["reading"]
    listing.write_text(json.dumps([file | {"path": str(path)}]))
    assert motivic.index([], index).replaced == [str(path)]
    hit = motivic.search(index, figure=f"{path}#2", bars="3-5")[0]
    assert (hit.source, hit.title, hit.place) == (f"{path}#2", "Sonata: II. Adagio", "bars 3-5")
    assert motivic.index([], index).unchanged == [str(path)]
