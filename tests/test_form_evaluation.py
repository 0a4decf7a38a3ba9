import json
import shutil
from pathlib import Path

import beethoven_form
import beethoven_movements
import chorale_phrases
import datasets
import music21
import numpy as np
import pop909_phrases
import pytest
import tune_strains
from click.testing import CliRunner
from composing import write_midi
from test_form import HIGHER, REEL, in_turn, song_tracks, strain

from motivic.encoder.runtime import load_encoder
from motivic.evaluation.form import boundary_f1, letters_f1
from motivic.evaluation.form_data import Passage, read_annotated
from motivic.layers.form.lettering import phrase_letters
from motivic.layers.form.profiles import profile_bars
from motivic.layers.form.similarity import Similarity
from motivic.layers.motifs import embed_parts
from motivic.models.letters.modeling_letters import LettersModel
from motivic.models.runner import standing_in
from motivic.song import load_song
from motivic.training.loop import run_recipe
from motivic.training.recipe import read_recipe

RECIPES = Path(__file__).parents[1] / "training" / "recipes"
# Bars 1-16 are repeated, and 25-32 are equal to 1-8. Bar 9 starts with an upbeat.
ANALYSIS = """1,1,A,Period,Antecedent
5,1,,,Consequent
9,-1,,Sentence,Presentation
13,1,,,Continuation
Repeat: 1-16,,,,
17,1,B,X,X
21,1,,,X
25-32=1-8,,,,
"""


def passages(labels, edges):
    return [Passage(*ends, label) for label, *ends in zip(labels, edges, edges[1:], strict=False)]


def build(builder, *arguments):
    return CliRunner().invoke(builder.main, list(map(str, arguments)), catch_exceptions=False)


def write_annotated_song(folder, in_step):
    """A song of POP909 with the annotators' files. Their melody may gain a beat half way."""
    tracks = song_tracks()
    write_midi(folder / f"{folder.name}.mid", tracks, programs={"Voice": 53})
    onsets, _, pitches, _ = np.transpose(tracks["Voice"])
    sixteenths = 4 * np.diff([0, *onsets + (onsets > 150) * (not in_step), 288])
    np.savetxt(folder / "melody.txt", np.column_stack([[0, *pitches], sixteenths]), "%d")
    for annotator, labels in ((1, "iAABxABBo"), (2, "iAABXABBx")):
        (folder / f"human_label{annotator}.txt").write_text("8".join(labels) + "8\n")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """A folder with a tiny data set from each builder."""
    folder = tmp_path_factory.mktemp("form")
    for song in ("001", "101", "102", "103"):
        write_annotated_song(folder / "POP909" / song, in_step=song != "103")
    build(pop909_phrases, "--phrases", folder, "--pop909", folder, "--out", folder / "pop909-phrases")

    (folder / "csv_notes").mkdir()
    rows = [",".join(beethoven_form.COLUMNS)]
    for sonata in (1, 3):
        notes = in_turn([strain(sonata + seed) for seed in (0, 1, 0, 1, 2, 0, 1)])
        lines = [f"{at},{pitch:.0f},60,{length},0,{at // 4 + 1:.0f},secret" for at, length, pitch, _ in notes]
        header = "onset,midi_number,morphetic_number,duration,staff_number,measure,type"
        (folder / "csv_notes" / f"0{sonata}-1.csv").write_text("\n".join([header, *lines]))
        places = ["exp,1st", "exp,2nd", "expr,1st", "expr,2nd", "dev,d1", "rec,1st", "rec,2nd"]
        rows += [f"{sonata},{16 * i},{places[i // 2]},{'ab'[i % 2]}'" for i in range(14)]
    (folder / "sonatas.csv").write_text("\n".join(rows))
    build(
        beethoven_form,
        "--phrases",
        folder / "sonatas.csv",
        "--bps-motif",
        folder,
        "--out",
        folder / "beethoven-form",
    )

    unrepeated = REEL.replace("|:Bd", "Bd").replace("B2G2 G2:|", "B2G2 G2|]")
    for book in ("oneills1850", "ryansMammoth"):
        (folder / book).mkdir()
        (folder / book / "tunes.abc").write_text("\n".join([REEL, unrepeated, REEL.replace("K:G", "K:D")]))
    build(tune_strains, "--corpus", folder, "--out", folder / "tune-strains")

    bars = [
        f"={bar}{':|!' * (bar == 17)}\n2{'cdefg'[bar % 5]}\n4{'gab'[bar % 3]}\n4c" for bar in range(1, 33)
    ]
    for name in ("sonata01-1", "sonata01-2"):
        (folder / f"{name}.krn").write_text("\n".join(["**kern", "*M4/4", *bars, "==", "*-"]))
        (folder / f"{name}.csv").write_text(ANALYSIS)
    out = folder / "beethoven-movements"
    build(beethoven_movements, "--taking-form", folder, "--kern", folder, "--out", out)

    (folder / "bach").mkdir()
    for name in ("bwv269", "bwv66.6"):
        shutil.copy(Path(music21.__file__).with_name("corpus") / "bach" / f"{name}.mxl", folder / "bach")
    build(chorale_phrases, "--corpus", folder, "--out", folder / "chorale-phrases")
    return folder


def test_boundaries_match_one_to_one_within_the_tolerance():
    truth = passages("ABC", [0, 16, 32, 48])
    assert boundary_f1(truth, passages("ABCD", [0, 15, 17, 34, 48]), 2) == pytest.approx(0.8)
    assert boundary_f1(truth, passages("AB", [0, 18.5, 48]), 2) == 0
    assert boundary_f1(truth, passages("A", [0, 48]), 2) == 0


def test_pairwise_f1_counts_pairs_of_quarters_and_ignores_what_the_letters_are():
    truth = passages("ABA", [0, 4, 8, 12])
    assert letters_f1(truth, passages("QPQ", [0, 4, 8, 12])) == 1
    # Of the 28 + 6 pairs that share a letter, three separate letters keep 3 × 6.
    assert letters_f1(truth, passages("ABC", [0, 4, 8, 12])) == pytest.approx(2 * 18 / (34 + 18))


def test_the_data_sets_load_with_their_splits_labels_and_names(data, tmp_path):
    songs, sonatas, tunes = (
        datasets.load_dataset(str(data / name), cache_dir=str(tmp_path))
        for name in ("pop909-phrases", "beethoven-form", "tune-strains")
    )
    assert (list(songs["test"]["piece"]), list(songs["train"]["piece"])) == (["001"], ["101", "102"])
    phrases = songs["test"][0]["annotations"][0]["phrases"]
    assert [(each["label"], each["name"]) for each in phrases[::4]] == [
        ("i", "intro"),
        ("x4", "interlude"),
        ("o", "outro"),
    ]
    movement = sonatas["test"][0]
    assert b"secret" not in movement["file"]
    assert [each["name"][0] for each in movement["annotations"][0]["sections"]] == list("eeeedrr")
    assert len(tunes["test"]) == 2, "a tune with an unrepeated strain is left out"
    assert [each["start"] for each in tunes["test"][0]["annotations"][0]["sections"]] == [1, 33, 65, 97]


def test_an_analysis_in_levels_gives_a_finer_and_a_coarser_reading_of_the_music_as_played(data):
    (movement,) = read_annotated(data / "beethoven-movements", "sonatas", "train")
    fine, coarse = movement.annotations
    assert movement.name == "01-2", "first movements are held out"
    assert [each.start for each in fine.phrases] == [0, 16, 31, 48, 64, 80, 95, 112, 128, 144, 160, 176]
    assert [each.start for each in coarse.phrases] == [0, 31, 64, 95, 128, 160]
    assert [(each.start, each.label) for each in coarse.sections] == [(0, "a"), (64, "a"), (128, "b")]


def test_a_chorales_phrases_start_after_its_fermatas(data):
    (chorale,) = read_annotated(data / "chorale-phrases", "chorales", "train")
    assert [phrase.start for phrase in chorale.annotations[0].phrases] == [0, 4, 8, 12, 20, 29]
    assert not chorale.piece.marks


def test_a_folder_without_phrases_is_refused(data, tmp_path):
    result = build(pop909_phrases, "--phrases", tmp_path, "--pop909", data, "--out", tmp_path / "out")
    assert (result.exit_code, "holds no files" in result.stderr) == (1, True)


def test_evaluate_form_scores_each_data_set(cli, data):
    names = ("pop909-phrases", "beethoven-form", "tune-strains", "chorale-phrases")
    result = cli("evaluate", "form", "--json", *(f"--data={data / name}" for name in names))
    songs, sonatas, tunes, chorales = map(json.loads, result.stdout.splitlines())
    assert list(songs["scores"]) == ["From the file", "Tracks unnamed and shuffled", "Bars given"]
    assert songs["scores"]["From the file"] == songs["scores"]["Tracks unnamed and shuffled"]
    assert songs["scores"]["Bars given"]["names_right"]["mean"] > 0.8
    assert sonatas["scores"]["From the file"]["sections"]["mean"] > 0.5
    assert chorales["scores"]["From the file"]["boundaries"]["mean"] > 0.6
    assert tunes["scores"]["Bars given"]["exact"]["mean"] == 1


def train_briefly(model, data, out, steps, **settings):
    recipe = read_recipe(RECIPES / f"{model}.yaml")
    corpora = {name: each.model_dump() | {"held_out": 0} for name, each in recipe.corpora.items()}
    corpora["pop909-phrases"]["held_out"] = 1
    return run_recipe(recipe.with_steps(steps, corpora=corpora, onnx=False, **settings), data, out)


def test_the_recipe_teaches_a_new_model_the_phrases_of_a_song(data, tmp_path):
    result = train_briefly("form", data, tmp_path, 60, batch_size=4)
    assert result.before["songs boundaries"] < 0.7 < result.after["songs boundaries"]


def test_the_recipe_teaches_a_new_model_to_letter_a_transposed_return(data, tmp_path):
    train_briefly("letters", data, tmp_path / "run", 200, batch_size=128)
    first, second = strain(1), strain(2, centre=13)
    notes = in_turn([first, second, first + 2 * HIGHER, second - 5 * HIGHER])
    song = load_song(write_midi(tmp_path / "tune.mid", {"": notes}), metre="4/4", downbeat=0)
    similarity = Similarity(profile_bars(song, embed_parts(song, load_encoder())))
    with standing_in("letters", LettersModel.from_pretrained(tmp_path / "run").run):
        assert phrase_letters(similarity, np.arange(0, 33, 8), np.arange(32)).tolist() == [0, 1, 0, 1]


def test_the_bundled_models_divide_beethovens_first_movements(public_data, cli, tmp_path):
    phrases, notes = public_data / "beethoven-form" / "phrases.csv", public_data / "bps-motif"
    build(beethoven_form, "--phrases", phrases, "--bps-motif", notes, "--out", tmp_path / "sonatas")
    table = json.loads(cli("evaluate", "form", "--json", "--data", tmp_path / "sonatas").stdout)
    assert table["scores"]["From the file"]["boundaries"]["mean"] > 0.64
    assert table["scores"]["From the file"]["sections"]["mean"] > 0.53
