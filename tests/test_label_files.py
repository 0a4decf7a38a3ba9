import csv
import zipfile

import mido
import numpy as np
import pytest
from composing import accompaniment, write_midi
from test_reading_scores import TUNE

from motivic import Analysis, MotivicError, load_song
from motivic.encoder.runtime import load_encoder
from motivic.labels import find_labels
from motivic.layers.motifs import find_motifs

TRACKS = {"Lead": accompaniment("AAAAAA"), "Piano": accompaniment("BBCCDB"), "Drums": [(0, 1, 36, 80)]}


def letters(text):
    """A stands for M1, B for M2 and so on."""
    return [None if letter == "." else f"M{'ABC'.index(letter) + 1}" for letter in text]


LABELS = [letters("AAAAAA"), letters("AABB.A")]


def analysis_of(song, labels):
    return Analysis(song, find_motifs(song, load_encoder(), labels=labels), "bundled", "labels")


def read_labels(path, song):
    return find_labels(song, path)


@pytest.fixture
def song(tmp_path):
    """A song, with its labels written as out/song.mid and out/song.csv."""
    song = load_song(write_midi(tmp_path / "song.mid", TRACKS, tempo=90))
    analysis_of(song, LABELS).save(tmp_path / "out/song.mid")
    analysis_of(song, LABELS).save(tmp_path / "out/song.csv")
    return song


def edit_table(tmp_path, edit, **dialect):
    with (tmp_path / "out/song.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.reader(file))
    with (tmp_path / "edited.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, **dialect).writerows(edit(rows))
    return tmp_path / "edited.csv"


def test_the_midi_file_is_the_song_with_label_tracks(song, tmp_path):
    again = load_song(tmp_path / "out/song.mid")
    assert again.to_dict() | {"source": ""} == song.to_dict() | {"source": ""}
    assert find_labels(again) == read_labels(tmp_path / "out/song.mid", song) == LABELS
    track = mido.MidiFile(tmp_path / "out/song.mid").tracks[-1]
    assert track.name == "Motif labels: Piano"
    assert [event.note for event in track if event.type == "note_on" and event.velocity] == [
        60,
        60,
        61,
        61,
        60,
    ]


@pytest.mark.parametrize(
    ("file", "text", "options"),
    [
        *((file, text, {}) for file, text in TUNE.items() if "xml" not in file),
        ("notes.csv", "".join(f"{i},{60 + i % 3},60,1,{i % 2},{i // 3 + 1}\n" for i in range(-1, 12)), {}),
        ("song.mid", None, {"metre": "5/8", "downbeat": 1.25}),
        ("song.mid", None, {"tracks": ["Lead", "Piano"]}),
    ],
)
def test_any_song_comes_back_with_its_parts_bars_and_labels(tmp_path, file, text, options):
    (tmp_path / file).write_text(text) if text else write_midi(tmp_path / file, TRACKS)
    song = load_song(tmp_path / file, **options)
    labels = [letters("AB.A".ljust(len(song.grid), "B")) for _ in song.parts]
    analysis_of(song, labels).save(tmp_path / "out.mid")
    analysis_of(song, labels).save(tmp_path / "out.csv")
    again = load_song(tmp_path / "out.mid", tracks=options.get("tracks", ()))
    assert again.to_dict()["parts"] == song.to_dict()["parts"]
    assert again.grid.numbers.tolist() == song.grid.numbers.tolist()
    assert np.diff(again.grid.edges) == pytest.approx(np.diff(song.grid.edges))
    assert find_labels(again) == labels
    assert read_labels(tmp_path / "out.mid", song) == read_labels(tmp_path / "out.csv", song) == labels


def test_a_sequencer_edit(song, tmp_path):
    # Another resolution and tempo, loose edges, joined notes, motif M2 gone and the tracks reordered.
    edited = {"motif labels: PIANO": [(0.2, 11.5, 60, 99), (15.7, 8.6, 62, 99)], **TRACKS}
    path = write_midi(tmp_path / "edited.mid", edited, tempo=140, ticks=96)
    assert read_labels(path, song) == [letters("......"), letters("AAA.CC")]
    assert [part.name for part in load_song(path).parts] == ["Lead", "Piano"]


def test_a_file_of_labels_alone_is_for_the_piano(song, tmp_path):
    path = write_midi(tmp_path / "labels.mid", {"Lead": [(0, 8, 72, 99), (8, 8, 73, 99)]})
    assert read_labels(path, song) == [letters("......"), letters("AABB..")]
    assert read_labels(path, load_song(song.piece.source, tracks=["Lead"])) == [letters("AABB..")]


def test_a_song_without_motifs_keeps_its_empty_label_track(song, tmp_path):
    nothing = [letters("......")] * 2
    analysis_of(song, nothing).save(tmp_path / "none.mid")
    assert read_labels(tmp_path / "none.mid", song) == nothing


@pytest.mark.parametrize(
    ("tracks", "cause"),
    [
        (TRACKS, "no label track"),
        ({"Lead": TRACKS["Lead"]}, "no label track"),
        ({"Motif labels: Tuba": [(0, 4, 60, 80)]}, "'Tuba'.*Lead, Piano"),
        ({"Motif labels: Lead": [(4, 4, 60, 80), (4, 4, 61, 80)]}, "two label notes over bar 2"),
    ],
)
def test_doubtful_midi_labels_are_refused(song, tmp_path, tracks, cause):
    with pytest.raises(MotivicError, match=f"wrong.mid: .*{cause}"):
        read_labels(write_midi(tmp_path / "wrong.mid", tracks), song)


@pytest.mark.parametrize("file", ["song.mid", "song.csv"])
def test_labels_of_parts_left_out_are_ignored(song, tmp_path, file):
    assert read_labels(tmp_path / "out" / file, load_song(song.piece.source, tracks=["Piano"])) == LABELS[1:]


@pytest.mark.parametrize("delimiter", ",;\t")
def test_a_spreadsheet_edit(song, tmp_path, delimiter):
    def edit(rows):
        rows[9][6], rows[10][6], rows[12][6] = " Refrain, süß", "Refrain, süß ", ""
        rows[8][0] = "PIANO"
        body = [[cell.replace(".", ",") for cell in reversed(row)] for row in reversed(rows[1:])]
        return [["My labels"], [], [cell.title() for cell in reversed(rows[0])], *body, [""] * 7]

    labels = read_labels(edit_table(tmp_path, edit, delimiter=delimiter), song)
    assert labels == [LABELS[0], ["M1", "M1", "Refrain, süß", "Refrain, süß", None, None]]


def test_formulas_stay_text(song, tmp_path):
    labels = [["=1+1"] * 6, ["@x"] * 6]
    analysis_of(song, labels).save(tmp_path / "bars.csv")
    assert ",'=1+1" in (tmp_path / "bars.csv").read_text(encoding="utf-8")
    assert read_labels(tmp_path / "bars.csv", song) == labels


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (["Piano", "99", "", "", "", "", "A"], "'99' is not one of the song's bars"),
        (["Piano", "1", "0", "", "", "", "Z"], "bar 1 is both 'M1' and 'Z'"),
        (["Piano", "5", "12", "", "", "", "Z"], "bar 5 starts at 12, but at 16"),
        (["", "5", "", "", "", "", "Z"], "names no part"),
    ],
)
def test_a_doubtful_row_is_refused(song, tmp_path, row, cause):
    with pytest.raises(MotivicError, match=f"line 14:? {cause}"):
        read_labels(edit_table(tmp_path, lambda rows: [*rows, row]), song)


def test_labels_are_found_in_a_folder_by_name(song, tmp_path):
    assert find_labels(song) is None
    assert find_labels(song, tmp_path / "out") == LABELS
    assert find_labels(load_song(write_midi(tmp_path / "other.mid", TRACKS)), tmp_path / "out") is None


def test_songs_of_one_name_get_their_own_labels(tmp_path):
    (tmp_path / "labels").mkdir()
    for folder, file in (("a", "song.motifs.csv"), ("b", "b-song.motifs.csv")):
        write_midi(tmp_path / folder / "song.mid", TRACKS)
        (tmp_path / "labels" / file).write_text(f"bar,label\n1,{folder}\n")
    found = [find_labels(load_song(tmp_path / folder / "song.mid"), tmp_path / "labels") for folder in "ab"]
    assert [labels[1][0] for labels in found] == ["a", "b"]


def test_the_thesis_labels_go_to_the_piano(public_data, tmp_path):
    with zipfile.ZipFile(public_data / "pop909-motif-labels/data.zip") as archive:
        archive.extract("data/002.mid", tmp_path)
    melody, bridge, piano = find_labels(load_song(public_data / "pop909/POP909/002/002.mid"), tmp_path)
    assert not any(melody + bridge)
    assert piano[2] == "M1"
    assert sum(map(bool, piano)) > 0.9 * len(piano)
