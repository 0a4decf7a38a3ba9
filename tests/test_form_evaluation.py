import json
import runpy
from pathlib import Path

import beethoven_form
import datasets
import numpy as np
import pop909_phrases
import pytest
import tune_strains
import yaml
from click.testing import CliRunner
from composing import write_midi
from test_form import REEL, in_turn, song_tracks, strain

from motivic.encoder.runtime import load_encoder
from motivic.evaluation.form import boundary_f1, letters_f1, score_dataset
from motivic.evaluation.form_data import Passage
from motivic.layers.form.network import bundled_weights, load_weights

TRAINING = Path(__file__).parents[1] / "training"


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
    build(pop909_phrases, "--phrases", folder, "--pop909", folder, "--out", folder / "songs")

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
        folder / "sonatas",
    )

    unrepeated = REEL.replace("|:Bd", "Bd").replace("B2G2 G2:|", "B2G2 G2|]")
    for book in ("oneills1850", "ryansMammoth"):
        (folder / book).mkdir()
        (folder / book / "tunes.abc").write_text("\n".join([REEL, unrepeated, REEL.replace("K:G", "K:D")]))
    build(tune_strains, "--corpus", folder, "--out", folder / "tunes")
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
        for name in ("songs", "sonatas", "tunes")
    )
    assert (list(songs["test"]["piece"]), list(songs["train"]["piece"])) == (["001"], ["101", "102"])
    phrases = songs["test"][0]["annotations"][0]["phrases"]
    assert [(each["label"], each["name"]) for each in phrases[::4]] == [
        ("i", "intro"),
        ("x4", "interlude"),
        ("o", "outro"),
    ]
    movement = sonatas["train"][0]
    assert b"secret" not in movement["file"]
    assert [each["name"][0] for each in movement["annotations"][0]["sections"]] == list("eeeedrr")
    assert len(tunes["test"]) == 2, "a tune with an unrepeated strain is left out"
    assert [each["start"] for each in tunes["test"][0]["annotations"][0]["sections"]] == [1, 33, 65, 97]


def test_a_folder_without_phrases_is_refused(data, tmp_path):
    result = build(pop909_phrases, "--phrases", tmp_path, "--pop909", data, "--out", tmp_path / "out")
    assert (result.exit_code, "holds no files" in result.stderr) == (1, True)


def test_evaluate_form_scores_each_data_set(cli, data):
    result = cli(
        "evaluate", "form", "--json", *(f"--data={data / name}" for name in ("songs", "sonatas", "tunes"))
    )
    songs, sonatas, tunes = map(json.loads, result.stdout.splitlines())
    assert list(songs["scores"]) == ["From the file", "Tracks unnamed and shuffled", "Bars given"]
    assert songs["scores"]["From the file"] == songs["scores"]["Tracks unnamed and shuffled"]
    assert songs["scores"]["Bars given"]["names_right"]["mean"] > 0.8
    assert "flatter" in sonatas["caption"]
    assert tunes["scores"]["Bars given"]["exact"]["mean"] == 1


def test_the_recipe_fits_weights_that_can_stand_in_for_the_bundled_ones(data, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(TRAINING)
    recipe = yaml.safe_load((TRAINING / "form.yaml").read_text())
    recipe |= {"epochs": 10, "letter_steps": 40, "sonata_steps": 40, "batch_bars": 100}
    recipe["pieces_per_epoch"] = dict.fromkeys(recipe["pieces_per_epoch"], 2)
    (tmp_path / "quick.yaml").write_text(yaml.safe_dump(recipe))
    options = [f"--{name}={data / name}" for name in ("songs", "sonatas", "tunes")]
    options += [f"--recipe={tmp_path / 'quick.yaml'}", f"--out={tmp_path / 'weights.npz'}"]
    CliRunner().invoke(runpy.run_path(str(TRAINING / "fit_form.py"))["main"], options, catch_exceptions=False)

    weights = load_weights(tmp_path / "weights.npz")
    assert {name: np.shape(each) for name, each in weights.items()} == {
        name: np.shape(each) for name, each in bundled_weights().items()
    }
    table = score_dataset(str(data / "songs"), "train", load_encoder(), weights)
    assert table.scores["Bars given"]["boundaries"].mean > 0.6
