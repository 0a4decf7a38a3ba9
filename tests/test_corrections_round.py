"""Motifs go out as CSV or MIDI, are corrected, and come back into analyze, evaluate and train."""

import csv
import json
import re
from pathlib import Path

import pytest
import symusic
from composing import accompaniment, write_midi

import motivic
from motivic.encoder.runtime import load_encoder
from motivic.reading import find_files
from motivic.training import own_music

pytestmark = pytest.mark.usefixtures("cli")  # which moves to an empty folder

FORM = "AAAABBBBCCCCAAAA"
FOUND, CORRECTED = "M1×4 M2×4 M3×4 M1×4", "M1×4 M2×8 M1×4"


def relabel_table(path, relabel):
    """Saves it as a European spreadsheet does."""
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=";")
        writer.writeheader()
        for row in rows:
            writer.writerow(
                {key: cell.replace(".", ",") for key, cell in row.items()} | {"label": relabel(row)}
            )


def merge_in_spreadsheet(path):
    relabel_table(path, lambda row: row["label"].replace("M3", "M2"))


def merge_in_sequencer(path):
    score = symusic.Score(str(path)).resample(96)
    for note in score.tracks[-1].notes:
        note.pitch = min(note.pitch, 61)
    score.dump_midi(str(path))


@pytest.fixture(params=[("--csv", merge_in_spreadsheet), ("--midi", merge_in_sequencer)], ids=["csv", "midi"])
def editor(request):
    return request.param


def correct_songs(cli, editor, folder):
    """Three songs, whose third motif the user counts as the second."""
    option, merge = editor
    for song in range(3):
        roots = [root + song for root in (48, 53, 55, 50)]
        write_midi(Path(f"songs/{song}.mid"), {"Piano": accompaniment(FORM, roots)})
    assert forms(cli("analyze", "songs", "--json", option, folder)) == [FOUND] * 3
    for file in Path(folder).glob("*.*.*"):
        merge(file)


def forms(result):
    assert result.exit_code == 0, result.stderr
    return [part["form"] for line in result.stdout.splitlines() for part in json.loads(line)["parts"]]


def agreement(result):
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)["scores"]["Encoder"]["ari"]["mean"]


@pytest.mark.parametrize("folder", ["corrections", "songs"])
def test_corrections_are_drawn_and_scored_against(cli, editor, folder):
    correct_songs(cli, editor, folder)
    assert forms(cli("analyze", "songs", "--labels", folder, "--json", "--out", "pages")) == [CORRECTED] * 3
    assert len(list(Path("pages").glob("*.html"))) == 3
    # Of 120 pairs of bars, 40 are together as found, 56 as corrected, and all 40 in both.
    chance = 40 * 56 / 120
    expected = (40 - chance) / (48 - chance)
    assert agreement(cli("evaluate", "songs", "--labels", folder, "--json")) == pytest.approx(expected)


@pytest.mark.parametrize("folder", ["corrections", "songs"])
def test_analysing_again_does_not_lose_corrections(cli, editor, folder):
    correct_songs(cli, editor, folder)
    again = cli("analyze", "songs", "--json", editor[0], folder)
    assert again.exit_code == 1 and again.stderr.count("may hold corrections") == 3
    assert forms(cli("analyze", "songs", "--labels", folder, "--json")) == [CORRECTED] * 3


def test_corrections_fine_tune_the_encoder(cli, editor, monkeypatch):
    recipe = own_music.yaml.safe_load(own_music.RECIPE_FILE.read_bytes())
    recipe["pretraining"] |= {"batch_size": 16, "onnx": False}
    Path("recipe.yaml").write_text(json.dumps(recipe))
    monkeypatch.setattr(own_music, "RECIPE_FILE", Path("recipe.yaml").resolve())
    correct_songs(cli, editor, "songs")
    result = cli("train", "songs", "--labels", "songs", "--model", "bundled", "--steps", 2, "--out", "tuned")
    assert result.exit_code == 0, result.stderr
    assert "Read 3 pieces, 3 with labels" in result.stdout and "fine-tuning" in result.stdout
    assert load_encoder("tuned").fingerprint != load_encoder().fingerprint
    assert agreement(cli("evaluate", "songs", "--labels", "songs", "--model", "tuned", "--json")) > 0.5


def test_each_pass_of_a_repeated_bar_keeps_its_own_correction(cli):
    bars = "=1\n2c\n2e\n=2\n4g\n4f\n4e\n4d\n"
    Path("tune.krn").write_text(f"**kern\n*>[A,A]\n*M4/4\n*>A\n{bars}=3\n*-\n")
    assert cli("analyze", "tune.krn", "--json", "--csv", "tune.csv").exit_code == 0
    relabel_table("tune.csv", lambda row: "First" if float(row["start"]) < 8 else "Again")
    result = json.loads(cli("analyze", "tune.krn", "--labels", "tune.csv", "--json").stdout)
    places = {
        motif["label"]: [(place["bar"], place["start"]) for place in motif["occurrences"]]
        for motif in result["parts"][0]["motifs"]
    }
    assert places == {"First": [(1, 0), (2, 4)], "Again": [(1, 8), (2, 12)]}


@pytest.mark.parametrize("option", ["--csv", "--midi", "--out"])
def test_the_labels_of_one_song_never_go_to_its_namesake(cli, option):
    write_midi(Path("p/song.mid"), {"Piano": accompaniment(FORM)})
    write_midi(Path("q/song.mid"), {"Piano": accompaniment(FORM[4:] + FORM[:4])})
    cli("analyze", "p/song.mid", option, "L/song.json" if option == "--out" else "L")
    assert forms(cli("analyze", "p/song.mid", "--labels", "L", "--json")) == [FOUND]
    for labels in ("L", next(Path("L").iterdir())):
        result = cli("analyze", "q/song.mid", "--labels", labels, "--json")
        assert result.exit_code == 1 and "other music" in result.stderr


def test_corrections_outlive_a_mended_note(cli, editor):
    correct_songs(cli, editor, "L")
    notes = accompaniment(FORM)
    write_midi(Path("songs/0.mid"), {"Piano": [*notes[:40], (*notes[40][:2], 90, 80), *notes[41:]]})
    assert forms(cli("analyze", "songs/0.mid", "--labels", "L", "--json")) == [CORRECTED]


def test_a_corrected_midi_file_is_drawn_with_its_own_labels(cli):
    correct_songs(cli, ("--midi", merge_in_sequencer), "L")
    assert forms(cli("analyze", "L", "--json")) == [CORRECTED] * 3


def test_an_export_is_known_by_its_content(cli):
    Path("book").mkdir()
    Path("book/tunes.abc").write_text("X:1\nK:C\nCDEF GABc|\n\nX:2\nK:C\ncBAG FEDC|\n")
    write_midi(
        Path("book/labelled.mid"), {"Piano": accompaniment("AB"), "Motif labels: Piano": [(0, 4, 60, 1)]}
    )
    assert cli("analyze", "book/tunes.abc", "--json", "--midi", "book").exit_code == 0
    Path("book/tunes-1.labels.mid").rename("book/my favourite.mid")
    ids = [json.loads(line)["id"] for line in cli("families", "book", "--json").stdout.splitlines()]
    assert ids == ["labelled", "tunes#1", "tunes#2"]


@pytest.mark.parametrize("file", ["song.csv", "song.json"])
def test_corrections_bring_their_own_bars(cli, file):
    write_midi(Path("song.mid"), {"Piano": accompaniment(FORM)})
    made = motivic.analyze("song.mid", metre="3/4", downbeat=1)
    again = motivic.analyze("song.mid", labels=made.save(file))
    assert again.to_dict()["bars"] == made.to_dict()["bars"]
    assert again.parts[0].form == made.parts[0].form


@pytest.mark.parametrize("options", [{}, {"tracks": ["Piano", 2], "metre": "3/4"}, {"detail": 1}])
def test_an_analysis_is_read_back_as_it_was_saved(tmp_path, options):
    analysis = motivic.analyze(**options)
    again = motivic.load_analysis(analysis.save(tmp_path / "example.json"))
    assert again.to_dict() == analysis.to_dict()
    assert str(again) == str(analysis)


def test_phrases_that_end_after_a_barline_are_read_back_with_their_bars():
    hymn = b"X:1\nM:4/4\nL:1/4\nK:C\nC|EFGA|HGEDC|DEFD|HCGAB|cBAG|HGEFD|EDCB,|HC3|]\n"
    analysis = motivic.analyze(hymn)
    assert any(phrase.start % 4 == 2 for phrase in analysis.phrases)
    assert motivic.load_analysis(analysis.save("hymn.json"), hymn).to_dict() == analysis.to_dict()


def test_a_doubling_that_is_played_a_little_late_is_read_back():
    tune = [
        (bar * 4 + beat, 0.9, pitch + bar % 3, 80)
        for bar in range(8)
        for beat, pitch in enumerate([60, 67, 64, 71])
    ]
    late = [(onset + 0.01, 0.8, pitch + 12, 80) for onset, _, pitch, _ in tune]
    analysis = motivic.analyze(write_midi(Path("song.mid"), {"Oboe": tune, "Flute": late}))
    assert analysis.patterns[0].figure.parts == ("Oboe", "Flute")
    assert motivic.load_analysis(analysis.save("song.json")).to_dict() == analysis.to_dict()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{", "not valid JSON"),
        ("[1]", "damaged"),
        ('{"format_version": 9}', "upgrade"),
        ('{"format_version": 1, "method": "", "bars": [], "source": "gone.mid"}', "gone.mid, is not there"),
    ],
)
def test_a_faulty_analysis_file_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(motivic.MotivicError, match=f"a.json: .*{cause}"):
        motivic.load_analysis(tmp_path / "a.json")


def test_an_edited_analysis_file_gives_the_form_and_the_patterns_too(tmp_path):
    stored = motivic.analyze().to_dict()
    stored["sections"] = [
        {"label": "Tune", "start": 0, "end": 64},
        {"label": "Rest", "start": 64, "end": 144},
    ]
    stored["patterns"] = stored["patterns"][:1]
    for name in ("statements", "occurrences"):
        del stored["patterns"][0][name][2:]
    (tmp_path / "edited.json").write_text(json.dumps(stored, indent=2))
    analysis = motivic.analyze(labels=tmp_path / "edited.json")
    assert [(each.label, each.place) for each in analysis.sections] == [
        ("Tune", "bars 1-16"),
        ("Rest", "bars 17-36"),
    ]
    assert analysis.to_dict()["patterns"][0]["statements"] == stored["patterns"][0]["statements"]


def analysed_with(edit):
    stored = motivic.analyze().to_dict()
    edit(stored)
    Path("edited.json").write_text(json.dumps(stored))
    return motivic.analyze(labels="edited.json")


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda file: file["sections"][1].update(start=36), "section ends at 32, but the next starts at 36"),
        (lambda file: file["patterns"][0]["statements"].pop(0), "pattern P1 must list the same places"),
        (lambda file: file["patterns"][0]["statements"][0].update(start="x"), "damaged"),
        (lambda file: file["phrases"].pop(0), "no phrase lies between 0 and"),
    ],
)
def test_half_an_edit_is_refused_with_its_cause(edit, cause):
    with pytest.raises(motivic.MotivicError, match=cause):
        analysed_with(edit)


def test_a_name_may_be_a_number():
    analysis = analysed_with(lambda file: file["sections"][0].update(name=1, varied=None))
    assert analysis.sections[0].name == "1" and " 1 " in analysis.summary()


@pytest.mark.parametrize("other", ["example.json", "example.labels (1).json"])
def test_of_two_analysis_files_neither_is_passed_over(other):
    """They may differ in the form alone, and a browser numbers a second download."""
    stored = motivic.analyze().save("labels/example.labels.json")
    Path("labels", other).write_text(stored.read_text().replace('"name": null', '"name": "coda"'))
    assert motivic.analyze(labels="labels").sections[0].name == "coda"
    stored.write_text(stored.read_text().replace('"name": null', '"name": "intro"'))
    with pytest.raises(motivic.MotivicError, match="at the form; make them agree"):
        motivic.analyze(labels="labels")


@pytest.mark.parametrize("file", ["song.csv", "song.mid"])
def test_a_few_corrected_bars_tell_the_others(file):
    """As when another release, or other options, found other barlines."""
    song = write_midi(Path("music/song.mid"), {"Piano": accompaniment(FORM)})
    Path("labels.csv").write_text("bar,label\n2,X\n3,Y\n4,X\n7,Y\n10,X\n")
    saved = motivic.analyze(song, metre="3/4", downbeat=0, labels="labels.csv").save(file)
    if file.endswith(".csv"):
        saved.write_text(re.sub(r".*,,.*\n", "", saved.read_text()))
    again = motivic.analyze(song, labels=file)
    assert (again.song.grid.metre, again.song.grid.pickup) == ("3/4", 0)
    assert [motif.bars.tolist() for motif in again.parts[0].motifs] == [[1, 3, 9], [2, 6]]
    assert again.song.grid.edges[:12].tolist() == list(range(0, 36, 3))


@pytest.mark.parametrize("file", ["tune.csv", "tune.json", "tune.mid"])
def test_corrections_keep_their_bars_when_a_score_is_played_in_another_order(file):
    """Release 0.1.0 missed some jumps, and stored no fingerprint."""
    tune = "X:1\nT:Tune\nM:2/4\nL:1/4\nK:C\nCE|GE!fine!||DF|AF{}||cB|AG|]\n"
    Path("labels.csv").write_text("bar,label\n2,X\n5,Y\n6,X\n")
    stored = motivic.analyze(tune.format("").encode(), labels="labels.csv").save(file)
    stored.write_bytes(re.sub(rb', "music": .*"|,m[0-9a-f]{24}.*', b"", stored.read_bytes()))
    again = motivic.analyze(tune.format("!D.C.!").encode(), labels=file)
    assert again.song.grid.numbers.tolist() == [1, 2, 3, 4, 1, 2, 5, 6]
    assert [motif.bars.tolist() for motif in again.parts[0].motifs] == [[1, 5, 7], [6]]


def test_corrections_outlive_mended_bar_numbers():
    tune = b"X:1\nM:2/4\nL:1/4\nK:C\nCE|GE|DF|AF|]\n"
    Path("tune.csv").write_text("bar,start,end,label\n1,0,2,X\n2,2,4,\n2,4,6,X\n3,6,8,Y\n")
    assert list(motivic.analyze(tune, labels="tune.csv").parts[0].labels) == ["X", None, "X", "Y"]


def test_an_analysis_file_without_motifs_leaves_them_to_be_found():
    again = motivic.analyze(labels=motivic.analyze(layers="form").save("form.json"))
    assert again.to_dict() == motivic.analyze().to_dict()


def test_an_edited_analysis_file_is_not_replaced(cli):
    for detail in (0.2, 0.9):
        assert cli("analyze", "--detail", detail, "--out", "a.json").exit_code == 0
    edited = Path("a.json").read_text().replace('"label": "A"', '"label": "Theme"')
    Path("a.json").write_text(edited)
    assert "may hold corrections" in cli("analyze", "--out", "a.json").stderr
    assert Path("a.json").read_text() == edited


def test_exports_of_one_song_count_once_with_or_without_it():
    song = write_midi(Path("book/song.mid"), {"Piano": accompaniment(FORM)})
    analysis = motivic.analyze(song, layers="form")
    exports = [analysis.save(f"book/{name}") for name in ("z.mid", "a.musicxml")]
    assert find_files(["book"]) == [song]
    song.unlink()
    assert find_files(["book"]) == exports[:1]
