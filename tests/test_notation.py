"""Songs as staff notation: the MusicXML that is written, the engraving, and the marked score."""

import re
from fractions import Fraction
from pathlib import Path
from xml.etree.ElementTree import fromstring

import numpy as np
import pytest
import symusic
from composing import accompaniment, write_midi

import motivic
from motivic.labels.midi import label_midi, section_markers
from motivic.labels.musicxml import marked_score
from motivic.layers.form import Form, Section
from motivic.notation import can_notate, engrave, engraving, passage_song
from motivic.reading import find_files, read_piece
from motivic.song import load_song, open_song

QUARTERS = {"breve": 8, "whole": 4, "half": 2, "quarter": 1, "eighth": Fraction(1, 2)} | {
    name: Fraction(4, int(name[:-2])) for name in ("16th", "32nd", "64th", "128th", "256th")
}
SCORES = sorted(
    file for file in Path(__file__).parent.glob("files/**/*") if re.match(r"(abc|kern|xml)-", file.name)
)


def tune(body, metre="4/4", key="C"):
    return load_song(f"X:1\nT:Tune\nM:{metre}\nL:1/8\nK:{key}\n{body}\n".encode())


def midi(tmp_path, rows, metre=(4, 4), program=0):
    notes = [(*row, 80) for row in rows]
    return load_song(write_midi(tmp_path / "played.mid", {"Part": notes}, metre, programs={"Part": program}))


def written(song):
    return fromstring(marked_score(song, (), ()))


def values(song, bar=0, staff="1"):
    """One bar in short: "1/2" is an eighth, "r" a rest, "~" a tie and "t" a tuplet. Chords count once."""
    notes = written(song).findall("part/measure")[bar].findall("note")
    return " ".join(
        "r" * (note.find("rest") is not None)
        + str(QUARTERS[note.findtext("type")])
        + "." * len(note.findall("dot"))
        + "t" * (note.find("time-modification") is not None)
        + "~" * (note.find("tie[@type='start']") is not None)
        for note in notes
        if note.find("chord") is None and note.findtext("staff") == staff
    )


def sounds(piece):
    notes = piece.pitched_notes
    return {(round(at - notes[0, 0], 3), round(length, 3), pitch) for at, length, pitch, _ in notes.tolist()}


def engraved_rows(engraved):
    cells = (cell["svg"] for bar in engraved["bars"] for cell in bar["cells"])
    groups = (group for svg in cells for group in fromstring(f"<g>{svg}</g>").iterfind("g[@data-n]"))
    return [int(row) for group in groups for row in group.get("data-n").split()]


@pytest.mark.parametrize(
    ("metre", "body", "expected"),
    [
        ("4/4", "A3 B3 c2", "1. 1/2~ 1 1"),
        ("4/4", "A2 B4 c2", "1 2 1"),
        ("4/4", "A B2 c z4", "1/2 1 1/2 r2"),
        ("4/4", "z6 A2", "r2 r1 1"),
        ("4/4", "(3A2B2c2 (3:2:2d2e f2", "1t 1t 1t 1t 1/2t 1"),
        ("3/4", "A3 B3", "1. 1/2~ 1"),
        ("6/8", "A4 B2", "1.~ 1/2 1"),
        ("7/8", "A7", "2~ 1."),
    ],
)
def test_note_values_show_the_beat(metre, body, expected):
    assert values(tune(f"{body}|{body}|", metre)) == expected


def test_beams_join_the_notes_of_a_beat():
    notes = written(tune("ABc A>Bc|ABc def|", "6/8")).findall("part/measure[1]/note")
    assert [note.findtext("beam") for note in notes] == ["begin", "continue", "end"] * 2
    assert notes[4].findtext("beam[@number='2']") == "backward hook"


def test_accidentals_follow_the_key_the_bar_and_ties():
    notes = written(tune("F2 =F2 F2 ^G2-|G2 ^G2 F2 _B2|", key="G")).iter("note")
    expected = [None, "natural", None, "sharp", None, "sharp", None, "flat"]
    assert [note.findtext("accidental") for note in notes] == expected


@pytest.mark.parametrize(
    ("body", "measures"),
    [
        ("A2|B8|c6:|:d2|e8|f6:|", 6),
        ("|:A8|B8|1c8:|2d8|e8|]", 5),
        ("|:A8|1,2B8:|3c8|]", 3),
        ("|:A8|1B8:|2c8:|3d8|]", 4),
        ("A8|B8!fine!||c8|d8!D.C.!|]", 4),
        ("A8|!segno!B8|c8!fine!|:d8|e8!D.S.!:|", 5),
    ],
)
def test_repeats_are_written_once_and_play_as_before(body, measures):
    song = tune(body)
    assert song.piece.replays
    assert len(written(song).findall("part/measure")) == measures
    assert sounds(read_piece(marked_score(song, (), ()))) == sounds(song.piece)
    played = engrave(song)["played"]
    assert (played[0][0], played[-1][1]) == (song.grid.edges[0], song.grid.edges[-1])
    assert {index for *_, index in played} == set(range(measures))


@pytest.mark.parametrize("file", SCORES, ids=lambda file: file.name)
def test_a_score_is_read_back_with_the_same_notes_and_every_one_is_engraved(file):
    song = load_song(file)
    assert sounds(read_piece(marked_score(song, (), ()))) == sounds(song.piece)
    assert set(engraved_rows(engrave(song))) == set(song.first_heard.tolist())


@pytest.mark.parametrize("seed", range(12))
def test_any_playing_gives_full_bars_whose_values_add_up(tmp_path, seed):
    rng = np.random.default_rng(seed)
    metre = [(4, 4), (3, 4), (6, 8), (5, 4), (7, 8), (2, 2)][seed % 6]
    onsets = np.cumsum(rng.choice([0, 1 / 8, 1 / 4, 1 / 3, 1 / 2, 1, 3], 120)) + rng.uniform(0, 0.03, 120)
    rows = zip(onsets, rng.uniform(0.05, 3, 120), rng.permutation(120) % 60 + 30, strict=True)
    file = write_midi(tmp_path / "random.mid", {"Piano": [(*row, 80) for row in rows]}, metre)
    song = open_song(file, metre="{}/{}".format(*metre), downbeat=0)
    root = written(song)
    divisions = int(root.findtext(".//divisions"))
    for measure in root.findall("part/measure")[1:]:
        filled = {}
        for note in measure.findall("note[type]"):
            length = Fraction(QUARTERS[note.findtext("type")]) * (3 if note.findall("dot") else 2) / 2
            length *= Fraction(*(int(note.findtext(f"*/{n}-notes", "1")) for n in ("normal", "actual")))
            assert length * divisions == int(note.findtext("duration"))
            voice = note.findtext("voice")
            filled[voice] = filled.get(voice, 0) + length * (note.find("chord") is None)
        assert set(filled.values()) <= {Fraction(4 * metre[0], metre[1])}
        assert set(filled) <= {"1", "2", "5", "6"}
    ids = [note.get("id") for note in root.iter("note") if note.get("id")]
    assert len(set(ids)) == len(ids)
    assert {int(row) for id_ in ids for row in id_[1:].split("-")[0].split("_")} == set(
        range(len(song.notes))
    )


def test_uneven_playing_and_early_releases_leave_no_trace(tmp_path):
    rng = np.random.default_rng(0)
    bar = [(0, 1), (1, 1 / 3), (4 / 3, 1 / 3), (5 / 3, 1 / 3), (2, 0.75), (2.75, 0.25), (3, 0.5)]
    rows = [
        (4 * number + at + rng.uniform(0, 0.04), length * rng.uniform(0.7, 1.05), 64 + index)
        for number in range(8)
        for index, (at, length) in enumerate(bar)
    ]
    song = midi(tmp_path, rows)
    assert {values(song, bar) for bar in range(8)} == {"1 1/2t 1/2t 1/2t 1/2. 1/4 1/2 r1/2"}


def test_a_piano_has_two_staves_without_its_overlaps_and_spread_chords(tmp_path):
    arpeggio = [(step / 2, 4 - step / 2, pitch) for step, pitch in enumerate((36, 43, 48, 52) * 2)]
    arpeggio = [(at, min(length, 1.95 - at % 2), pitch) for at, length, pitch in arpeggio]
    chord = [(0.07 * index, 3.7, pitch) for index, pitch in enumerate((67, 72, 76))]
    song = midi(tmp_path, [(4 * bar + at, *rest) for bar in range(8) for at, *rest in arpeggio + chord])
    assert [clef.findtext("sign") for clef in written(song).iter("clef")] == ["G", "F"]
    assert (values(song, 2, "1"), values(song, 2, "2")) == ("4", " ".join(["1/2"] * 8))


def test_a_held_note_is_a_second_voice(tmp_path):
    bar = [(0, 3.9, 79), *((beat, 0.95, 64 + beat) for beat in range(4))]
    song = midi(tmp_path, [(4 * number + at, *rest) for number in range(8) for at, *rest in bar])
    assert values(song, 1) == "4 1 1 1 1"


def test_midi_changes_its_key_signature_where_it_stays_in_another_key(tmp_path):
    scale = [0, 2, 4, 5, 7, 9, 11, 7, 4, 2, 11, 0, 7, 4, 2, 0]
    pitches = [60 + step for step in scale * 8] + [62 + step for step in scale * 8]
    song = midi(tmp_path, [(index, 1, pitch) for index, pitch in enumerate(pitches)])
    assert [key.text for key in written(song).iter("fifths")] == ["0", "2"]


def test_the_score_names_the_mode():
    assert written(tune("DEFG ABcd|cAGE D4|", key="Ddor")).findtext(".//key/mode") == "dorian"


def test_a_free_performance_is_not_engraved_but_is_still_exported(tmp_path):
    rng = np.random.default_rng(1)
    rows = [(at, 0.4, 60 + index % 12, 80) for index, at in enumerate(np.cumsum(rng.uniform(0.2, 1.3, 200)))]
    song = open_song(write_midi(tmp_path / "free.mid", {"Piano": rows}, metre=None))
    assert not can_notate(song) and not can_notate(song.ruled())
    assert engrave(song) is None
    assert len(read_piece(marked_score(song, (), ())).pitched_notes) == 200


def test_a_tied_note_is_found_in_each_of_its_bars_and_glyphs_are_defined():
    engraved = engrave(tune("A4 B4-|B8|[K:D][M:3/4]c6|z6|d6|"))
    assert engraved_rows(engraved) == [0, 1, 1, 2, 3]
    assert [bar["cells"][0]["silent"] for bar in engraved["bars"]] == [False, False, False, True, False]
    drawings = [each["svg"] for each in engraved["heads"] + [bar["cells"][0] for bar in engraved["bars"]]]
    assert set(re.findall(r'href="#(\w+)"', "".join(drawings))) <= engraved["glyphs"].keys()
    sharp = "#E262"
    assert engraved["bars"][2]["cells"][0]["svg"].count(sharp) == 2
    assert engraved["heads"][engraved["bars"][4]["cells"][0]["head"]]["svg"].count(sharp) == 2


def test_of_a_large_piece_only_the_wanted_bars_are_engraved(monkeypatch):
    monkeypatch.setattr(engraving, "MAX_SIZE", 26)
    engraved = engrave(tune("ABcd z4|" * 10), wanted=[7, 2, 4])
    assert not engraved["whole"]
    assert [bar["number"] for bar in engraved["bars"]] == [3, 8]
    assert engraved["played"] == [[8, 12, 0], [28, 32, 1]]


def test_a_passage_is_engraved_from_bare_notes():
    notes = np.array([(40 + index / 2, 0.5, 60 + index, 80) for index in range(12)])
    engraved = engrave(passage_song(notes, np.array([40.0, 43, 46])))
    assert [bar["number"] for bar in engraved["bars"]] == [1, 2]
    assert engraved_rows(engraved) == list(range(12))


OWN = """<?xml version="1.0" encoding="ISO-8859-1"?>
<score-partwise><work><work-title>Été</work-title></work><!-- <note> -->
<part-list><score-part id="P"><part-name>Flute</part-name></score-part></part-list><part id="P">
<measure number="1"><attributes><divisions>1</divisions><time><beats>2</beats><beat-type>4</beat-type></time>
</attributes><note><grace/><pitch><step>B</step><octave>4</octave></pitch></note>
<note color="#000000"><pitch><step>C</step><octave>5</octave></pitch><duration>1</duration>
<lyric><text>la</text></lyric></note>
<note><pitch><step>D</step><octave>5</octave></pitch><duration>1</duration><tie type="start"/></note>
</measure><measure number="2">
<note><pitch><step>D</step><octave>5</octave></pitch><duration>1</duration><tie type="stop"/></note>
<note color="#FF0000"><pitch><step>E</step><octave>5</octave></pitch><duration>1</duration></note>
<barline><repeat direction="backward"/></barline></measure><measure number="3">
<note><pitch><step>F</step><octave>5</octave></pitch><duration>2</duration></note>
</measure></part></score-partwise>""".encode("latin-1")


def marked(song, rows, sections=(("A <1> & \x07", 0), ("A", 4), ("B", 8))):
    return marked_score(song, sections, [("X", [song.occurrence_of_notes(np.array(rows))])])


def test_a_musicxml_input_is_marked_in_its_own_document():
    song = load_song(OWN)
    data = marked(song, [3, 4, 5])  # as the repeat plays them
    root = fromstring(data)
    grace, c, d, tied, own, f = (note.get("color") for note in root.iter("note"))
    assert c == d == tied != "#000000" and c
    assert (grace, own, f) == (None, "#FF0000", None)
    assert [words.text for words in root.iter("words")] == ["Pattern X"]
    assert [measure.findtext(".//rehearsal") for measure in root.iter("measure")] == ["A <1> & ", None, "B"]
    assert (root.findtext(".//work-title"), root.findtext(".//lyric/text")) == ("Été", "la")
    assert sounds(read_piece(data)) == sounds(song.piece)


def test_marking_a_marked_score_replaces_the_markings():
    once = marked(load_song(OWN), [0, 1])
    assert marked(load_song(once), [0, 1]) == once
    root = fromstring(marked(load_song(once), [6], sections=()))
    assert [bool(note.get("color")) for note in root.iter("note")] == [False] * 4 + [True, True]
    assert root.find(".//rehearsal") is None


def test_music21_reads_the_marked_score():
    import music21

    song = tune("|:C2 D2-|D2 E2:|F4|]", "2/4")
    score = music21.converter.parse(marked(song, [0, 1]).decode(), format="musicxml")
    assert [bool(note.style.color) for note in score.recurse().notes] == [True, True, True, False, False]
    assert [mark.content for mark in score[music21.expressions.RehearsalMark]] == ["A <1> &", "B"]


def test_midi_has_the_key_and_a_marker_for_each_section():
    song = tune("F2A2c2f2|=e2g2f4|c2=E2F4|", key="Fm")
    score = symusic.Score.from_midi(label_midi(song, {}, [("A", 0), ("Motivic ending", 8)]))
    assert [(key.key, key.tonality) for key in score.key_signatures] == [(-4, 1)]
    assert [(mark.time / score.tpq, mark.text) for mark in score.markers] == [(0, "A"), (8, "Motivic ending")]


def test_a_section_with_an_upbeat_is_marked_at_its_first_barline():
    song = tune("A8|B6 c2|d8|e8|")
    first = Section(**vars(song.occurrence_of_bars(0, 2)), label="A")
    second = Section(
        **vars(song.occurrence_of_bars(2, 4)) | {"start": 7.0}, label="A", varied=True, name="chorus"
    )
    assert section_markers(song, Form([first, second], [])) == [("A", 0), ("A′ chorus", 8)]


def test_an_analysis_marks_its_sections_and_patterns(tmp_path):
    analysis = motivic.analyze()
    root = fromstring(analysis.save(tmp_path / "example.musicxml").read_bytes())
    marked_bars = [int(bar.get("number")) for bar in root.iter("measure") if bar.findall(".//rehearsal")]
    assert marked_bars == [section.bar for section in analysis.sections] != []
    statements = [statement for pattern in analysis.patterns for statement in pattern.statements]
    coloured = {note.get("id") for note in root.iter("note") if note.get("color")}
    assert {f"n{row}" for statement in statements for row in statement.notes} <= coloured != set()


def test_the_command_writes_scores_that_are_kept_and_do_not_count_as_tunes(cli, tmp_path):
    songs = [
        write_midi(tmp_path / "songs" / f"{form}.mid", {"Piano": accompaniment(2 * form)})
        for form in ("AABB", "ABCA")
    ]
    assert cli("analyze", "songs", "--json", "--musicxml", "songs/scores/").exit_code == 0
    first, second = sorted((tmp_path / "songs" / "scores").iterdir())
    assert first.name == "AABB.marked.musicxml"
    assert find_files([tmp_path / "songs"]) == songs
    assert find_files([first.parent]) == [first, second]

    edited = re.sub(rb"<!--.*?-->", b"", first.read_bytes())  # as a notation program saves it
    beside = first.rename(songs[0].with_name(first.name))
    beside.write_bytes(edited)
    assert find_files([tmp_path / "songs"]) == songs
    assert "exists" in cli("analyze", songs[0], "--json", "--musicxml", beside).stderr
    assert beside.read_bytes() == edited
    assert cli("analyze", songs[0], "--json", "--musicxml", beside, "--overwrite").exit_code == 0
    assert beside.read_bytes() == motivic.analyze(songs[0]).save(tmp_path / "saved.musicxml").read_bytes()
