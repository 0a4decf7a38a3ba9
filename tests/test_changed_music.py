"""No correction is lost or misplaced, when there are several label files or the music has changed."""

import json
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from composing import accompaniment, write_midi
from test_corrections_round import FORM, merge_in_sequencer, relabel_table

import motivic
from motivic.labels import find_labels
from motivic.text import letter_label

pytestmark = pytest.mark.usefixtures("cli")  # which moves to an empty folder

# The page of 0.2.0 saved song.labels.json, and the table is that release's too. old-edited.json is of 0.1.0.
FILES = Path(__file__).parent / "files/corrections"
SAVED = FILES / "song.labels.json"
# For each bar of a version, the bar of song.mid that it is, counted from 0.
VERSIONS = {
    "song-mend": [*range(36)],
    "song-cut": [*range(32)],
    "song-ins": [*range(31), *range(30, 36)],
    "song-app": [*range(36), *range(4)],
}


def analysed(music, labels, **options):
    return motivic.analyze(FILES / f"{music}.mid", labels=labels, **options)


def edited(stored, name="edited.json"):
    Path(name).write_text(json.dumps(stored))
    return name


def statement_bars(pattern):
    return [statement.bar for statement in pattern.statements]


@pytest.mark.filterwarnings("ignore::motivic.labels.corrections.LabelsWarning")
@pytest.mark.parametrize("file", ["song.labels.json", "old-edited.json", "both/song.bars.csv"])
@pytest.mark.parametrize("music", VERSIONS)
def test_motifs_stay_with_their_bars(music, file):
    before = find_labels(motivic.load_song(FILES / "song.mid"), FILES / file)
    after = find_labels(motivic.load_song(FILES / f"{music}.mid"), FILES / file)
    assert after == [[labels[bar] for bar in VERSIONS[music]] for labels in before]


@pytest.mark.parametrize(
    ("music", "ends", "last_statements", "caution"),
    [
        ("song-mend", [8, 16, 24, 32, 36], [33, 34, 35], "start in bar 1 have changed"),
        ("song-cut", [8, 16, 24, 32], [25, 27, 29], "33-36 are gone.*section C.*3 statements of MYTHEME"),
        ("song-ins", [8, 16, 24, 33, 37], [34, 35, 36], "Bar 3[12] is new"),
    ],
)
def test_form_and_patterns_are_carried_over(music, ends, last_statements, caution):
    analysis = analysed(music, SAVED)
    assert [section.last_bar for section in analysis.sections] == ends
    assert (analysis.sections[0].name, analysis.patterns[0].label) == ("MY OPENING", "MYTHEME")
    assert statement_bars(analysis.patterns[0])[:2] == [1, 3]
    assert statement_bars(analysis.patterns[0])[-3:] == last_statements
    assert re.search(caution, " ".join(analysis.cautions))


def test_new_bars_are_analysed_and_the_result_is_read_back():
    analysis = analysed("song-app", SAVED)
    assert analysis.sections[0].name == "MY OPENING"
    assert analysis.sections[-1].last_bar == analysis.phrases[-1].last_bar == 40
    assert statement_bars(analysis.patterns[0])[-2:] == [37, 39]
    assert "Bars 37-40 are new" in analysis.summary(full=True)
    again = motivic.load_analysis(analysis.save("again.json"))
    assert again.to_dict()["sections"] == analysis.to_dict()["sections"]


@pytest.mark.parametrize("file", ["song.labels.json", "old-edited.json", "both/song.bars.csv"])
def test_labels_of_other_music_are_refused(file):
    with pytest.raises(motivic.MotivicError, match="made for other music"):
        analysed("other-music", FILES / file)


def test_a_renamed_section_leaves_the_statements_as_they_were_described():
    stored = motivic.analyze().to_dict()
    stored["sections"][0]["name"], stored["patterns"][0]["statements"][1]["score"] = "mine", 0.625
    assert motivic.analyze(labels=edited(stored)).to_dict()["patterns"] == stored["patterns"]


def test_a_form_that_ends_too_soon_is_refused():
    with pytest.raises(motivic.MotivicError, match="no section lies between 96 and 144"):
        analysed("song", FILES / "short-form.json")


def test_an_analysis_file_without_a_checksum_is_not_replaced(cli):
    shutil.copy(FILES / "old-edited.json", "old.json")
    assert "may hold corrections" in cli("analyze", FILES / "song.mid", "--out", "old.json").stderr
    assert Path("old.json").read_bytes() == (FILES / "old-edited.json").read_bytes()


def test_an_analysis_file_made_from_corrections_gives_way_only_to_corrections(cli):
    for layer in "motifs", "form":
        arguments = "analyze", FILES / "song.mid", "--layer", layer, "--out", "mine.json"
        assert cli(*arguments, "--labels", SAVED).exit_code == 0
        held = Path("mine.json").read_bytes()
        assert "may hold corrections" in cli(*arguments).stderr
        assert Path("mine.json").read_bytes() == held


def test_a_file_without_notes_is_refused_for_a_namesake_until_the_user_insists():
    stored = json.loads((FILES / "old-edited.json").read_text())
    song = shutil.copy(FILES / "other-music.mid", "song.mid")
    stored["title"] = motivic.load_song(song).piece.title
    with pytest.raises(motivic.MotivicError, match=r"other music.*delete its `title` and `tracks`"):
        motivic.analyze(song, labels=edited(stored), layers="motifs")
    del stored["title"], stored["tracks"]
    assert (
        "keeps none of its notes" in motivic.analyze(song, labels=edited(stored), layers="motifs").cautions[0]
    )


def test_rows_that_are_deleted_from_a_table_without_notes_are_not_new_music():
    header, *rows = (FILES / "both/song.bars.csv").read_bytes().splitlines(keepends=True)
    Path("half.csv").write_bytes(header + b"".join(row for row in rows if int(row.split(b",")[1]) <= 20))
    analysis = analysed("song", "half.csv", layers="motifs")
    assert not analysis.cautions
    assert analysis.parts[1].form == "A×4 B×3 · A×4 B×3 C D×4 ·×16"


def test_a_table_without_notes_outlives_a_removed_pickup():
    notes = accompaniment(FORM)
    old = write_midi(Path("old.mid"), {"Piano": [(0, 1, 70, 80), *((at + 1, *note) for at, *note in notes)]})
    before = motivic.analyze(old, layers="motifs", metre="4/4", downbeat=1)
    table = before.save("old.csv")
    table.write_bytes(re.sub(rb"(m[0-9a-f]{24}).*", rb"\1", table.read_bytes()))  # as 0.2.0 wrote it
    after = motivic.analyze(write_midi(Path("new.mid"), {"Piano": notes}), layers="motifs", labels=table)
    assert after.song.grid.edges[:2].tolist() == [0, 4]
    assert after.parts[0].labels == before.parts[0].labels[1:]


def test_an_untouched_analysis_does_not_clash_with_the_pages_when_the_music_changes():
    motivic.analyze(FILES / "song.mid").save("L/song.json")
    shutil.copy(SAVED, "L")
    song = shutil.copy(FILES / "song-ins.mid", "song.mid")
    assert motivic.analyze(song, labels="L").to_dict() == motivic.analyze(song, labels=SAVED).to_dict()


def test_an_untouched_table_does_not_hide_the_pages_corrections():
    assert analysed("song", FILES / "both").to_dict() == analysed("song", SAVED).to_dict()


def test_changes_in_three_files_are_joined_unless_they_clash():
    song = write_midi(Path("song.mid"), {"Piano": accompaniment(FORM)})
    analysis = motivic.analyze(song)
    stored = analysis.to_dict()
    stored["sections"][0]["name"], stored["parts"][0]["motifs"][0]["label"] = "mine", "Harp"
    merge_in_sequencer(analysis.save("L/song.labels.mid"))
    relabel_table(analysis.save("L/song.csv"), lambda row: "End" if int(row["bar"]) > 14 else row["label"])
    edited(stored, "L/song.labels.json")
    joined = motivic.analyze(song, labels="L")
    assert (joined.sections[0].name, joined.parts[0].form) == ("mine", "Harp×4 M2×8 Harp×2 End×2")
    relabel_table(
        analysis.save("L/song.csv", overwrite=True), lambda row: "End" if row["bar"] == "9" else row["label"]
    )
    with pytest.raises(motivic.MotivicError, match=r"song\.csv.*at bar 9 of Piano"):
        motivic.analyze(song, labels="L")


def test_the_letters_of_an_earlier_release_stay_and_are_no_change():
    song = write_midi(Path("song.mid"), {"Piano": accompaniment(FORM)})
    analysis = motivic.analyze(song)
    merge_in_sequencer(analysis.save("L/song.bars.mid"))
    lettered, renamed = analysis.to_dict(), analysis.to_dict()
    for ideas in lettered["patterns"], lettered["parts"][0]["motifs"]:
        for idea in ideas:
            idea["label"] = letter_label(int(idea["label"][1:]) - 1)
    renamed["patterns"][0]["label"], renamed["parts"][0]["motifs"][0]["label"] = "Mine", "X"
    edited(lettered, "L/song.json")
    edited(renamed, "L/song.labels.json")
    joined = motivic.analyze(song, labels="L")
    assert (joined.patterns[0].label, joined.parts[0].form) == ("Mine", "X×4 B×8 X×4")


def test_an_untouched_analysis_made_with_other_options_is_no_correction():
    motivic.analyze(layers="motifs", detail=1).save("L/example.json")
    table = motivic.analyze(layers="motifs", detail=0).save("L/example.csv")
    alone, both = (motivic.analyze(layers="motifs", labels=labels) for labels in (table, "L"))
    assert both.to_dict() == alone.to_dict()


def test_corrections_of_one_track_reopen_with_the_other_parts_analysed():
    stored = motivic.analyze(tracks=["Piano"]).to_dict()
    stored["parts"][0]["motifs"][0]["label"] = "Mine"
    melody, piano = motivic.analyze(labels=edited(stored)).parts
    assert piano.motifs[0].label == "Mine"
    assert melody.form == motivic.analyze(layers="motifs").parts[0].form


def test_what_depends_on_a_correction_is_worked_out_again():
    tune = [(beat / 2, 0.5, 60 + step, 80) for beat, step in enumerate([0, 2, 4, 7, 5, 4, 11, 12] * 4)]
    notes = [(at + 16 * turn, *note) for turn in range(3) for at, *note in np.add(tune, (0, 0, 2 * turn, 0))]
    song = write_midi(Path("song.mid"), {"Flute": notes})
    stored = motivic.analyze(song).to_dict()
    stored["phrases"] = stored["sections"] = [
        {"label": "A", "start": start, "end": start + 16, "semitones": 0} for start in (0, 16, 32)
    ]
    lines = [[[at, pitch] for at, _, pitch, _ in notes[start : start + 8]] for start in (32, 64)]
    places = [{"parts": ["Flute"], "relation": {"transposition": up}} for up in (2, 4)]
    stored["patterns"] = [{"label": "A", "figure": 0, "occurrences": lines, "statements": places}]
    analysis = motivic.analyze(song, labels=edited(stored))
    assert [section.semitones for section in analysis.sections] == [0, 2, 4]
    assert [str(each.relation) for each in analysis.patterns[0].statements] == ["exact", "a tone higher"]


@pytest.mark.parametrize("file", ["tune.json", "tune.csv", "tune.mid"])
def test_a_bar_that_is_played_less_often_is_not_gone(file):
    tune = "X:1\nM:2/4\nL:1/8\nK:C\n|:CEGE|DFAF|EGBG|cBAG:|FAcA|GBdB|cGEC|]\n"
    Path("labels.csv").write_text("bar,label\n2,M1\n6,M1\n")
    motivic.analyze(tune.encode(), labels="labels.csv").save(file)
    analysis = motivic.analyze(tune.replace("|:", "").replace(":|", "|").encode(), labels=file)
    assert list(analysis.parts[0].labels) == [None, "M1", None, None, None, "M1", None]
    assert "has changed" in analysis.cautions[0] and "gone" not in analysis.cautions[0]


def random_bars(random, count):
    return [
        [(at / 2, 0.5, random.integers(55, 80), 80) for at in sorted(random.choice(8, 6, replace=False))]
        for _ in range(count)
    ]


def written(bars, name, up=0):
    notes = [
        (4 * index + at, length, pitch + up, 80)
        for index, bar in enumerate(bars)
        for at, length, pitch, _ in bar
    ]
    return write_midi(Path(name), {"Flute": notes})


@pytest.mark.parametrize("seed", range(12))
def test_labels_follow_their_bars_through_any_edits(seed):
    random = np.random.default_rng(seed)
    bars, order, file = random_bars(random, 44), list(range(32)), f"labels.{('json', 'csv', 'mid')[seed % 3]}"
    Path("own.csv").write_text("bar,label\n" + "".join(f"{bar + 1},M{bar % 7 + 1}\n" for bar in order))
    options = {"metre": "4/4", "downbeat": 0}
    motivic.analyze(written(bars[:32], "old.mid"), labels="own.csv", **options).save(file)
    cut, added = random.integers(29, size=2)
    del order[cut : cut + random.integers(1, 4)]
    order[added:added] = range(32, 32 + random.integers(1, 5))
    order += range(40, 40 + random.integers(5))
    bars[order[5]][2] = (*bars[order[5]][2][:2], 90, 80)
    song = written([bars[bar] for bar in order], "new.mid", up=random.choice([0, 0, 3]))
    analysis = motivic.analyze(song, labels=file, **options)
    labels = analysis.parts[0].labels
    assert [label for bar, label in zip(order, labels, strict=True) if bar < 32] == [
        f"M{bar % 7 + 1}" for bar in order if bar < 32
    ]
    for spans in analysis.sections, analysis.phrases:
        assert [0, *(span.end for span in spans)] == [*(span.start for span in spans), 4 * len(order)]
    assert {span.start for span in analysis.sections} <= {span.start for span in analysis.phrases}
    with pytest.raises(motivic.MotivicError, match="other music"):
        motivic.analyze(written(random_bars(random, 32), "other.mid"), labels=file, **options)


def test_a_folder_of_labels_is_listed_once_for_all_songs(cli, monkeypatch):
    Path("L").mkdir()
    for number in range(4):
        write_midi(Path(f"songs/{number}.mid"), {"Piano": accompaniment("AB")})
        Path(f"L/{number}.csv").write_text("bar,label\n1,X\n")
    listed, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: listed.append(str(path)) or scandir(path))
    result = cli("analyze", "songs", "--labels", "L", "--layer", "motifs", "--json", "--workers", 1)
    assert (result.stdout.count('"label": "X"'), listed.count("L")) == (4, 1)


def test_a_piece_too_large_for_patterns_says_so(monkeypatch):
    monkeypatch.setattr("motivic.layers.findings.MAX_NOTES", 100)
    monkeypatch.setattr("motivic.analysis.MAX_NOTES", 100)
    analysis = motivic.analyze()
    for each in analysis, motivic.load_analysis(analysis.save("large.json")):
        assert each.patterns is None
        assert "Patterns were not sought" in each.summary() and "Patterns: none" not in each.summary()


def test_a_wrong_method_is_refused_whichever_layers_are_wanted():
    with pytest.raises(motivic.MotivicError, match="bogus"):
        motivic.analyze(layers="form", method="bogus")
