"""motivic train, on folders of composed songs."""

import json
import re
import shutil
from pathlib import Path

import pytest
import torch
from composing import accompaniment, write_midi
from safetensors.torch import load_file

from motivic.encoder.runtime import load_encoder
from motivic.training import own_music, run_folder
from motivic.training.run_folder import RunFolder

FORM = "AAAABBBBCCCCAAAA"


@pytest.fixture(autouse=True)
def small_and_quick(tmp_path, monkeypatch):
    """The packaged recipe, with small batches and without the slow ONNX export."""
    sections = own_music.yaml.safe_load(own_music.RECIPE_FILE.read_bytes())
    sections["pretraining"] |= {"batch_size": 16, "onnx": False, "log_every": 1, "checkpoint_seconds": 0}
    (tmp_path / "recipe.yaml").write_text(json.dumps(sections))
    monkeypatch.setattr(own_music, "RECIPE_FILE", tmp_path / "recipe.yaml")
    monkeypatch.setattr(run_folder.os, "fsync", lambda file: None)


def write_songs(count, form=FORM, labels=None):
    for song in range(count):
        roots = [root + song for root in (48, 53, 55, 50)]
        write_midi(Path(f"songs/{song}.mid"), {"Piano": accompaniment(form, roots)})
        if labels:
            spans = [(4 * bar, 4, 60 + "ABC".index(name), 80) for bar, name in enumerate(form)]
            write_midi(Path(f"{labels}/{song}.mid"), {"Labels": spans})


def rows(output):
    return dict(re.findall(r"^(Before|After|Bundled encoder) +([\d. ]+)$", output, re.MULTILINE))


def test_a_folder_of_any_metres_becomes_an_encoder_despite_a_bad_file(cli):
    write_songs(3)
    waltz = [(beat, 1, 48 + 7 * (beat % 3) + beat // 6 + top, 70) for beat in range(48) for top in (0, 4)]
    write_midi(Path("songs/waltz.mid"), {"Piano": waltz}, metre=(3, 4))
    shutil.copy("songs/0.mid", "songs/copy.mid")
    Path("songs/broken.mid").write_bytes(b"MThd")
    result = cli("train", "songs", "--steps", 4)
    assert result.exit_code == 1 and "broken.mid" in result.stderr
    assert "Read 4 pieces, 0 with labels" in result.stdout and "4-bar phrase" in result.stdout
    assert re.search(r"Held out: songs.\w+\.mid\n", result.stdout) and len(rows(result.stdout)) == 3
    card = Path("songs-encoder/README.md").read_text("utf-8")
    assert "(3 of 4 pieces)" in card and "tracks:" not in card and "songs-encoder" not in card
    assert load_encoder("songs-encoder").fingerprint != load_encoder().fingerprint


def test_labels_add_fine_tuning_and_a_stop_in_it_changes_nothing(cli, monkeypatch):
    write_songs(3, labels="songs/labels")
    call = (
        "train",
        "songs",
        "--labels",
        "songs/labels",
        "--model",
        "bundled",
        "--steps",
        3,
        "--track",
        "Piano",
        "--out",
    )
    unbroken = cli(*call, "unbroken")
    assert unbroken.exit_code == 0
    assert "Read 3 pieces, 3 with labels" in unbroken.stdout and "6 steps, fine-tuning" in unbroken.stdout
    recipe = own_music.yaml.safe_load(
        Path("unbroken/README.md").read_text("utf-8").split("```yaml")[1].split("```")[0]
    )
    assert (recipe["pretraining"]["tracks"], recipe["fine-tuning"]["positives"]) == (["Piano"], "labels")
    assert "with its label" in unbroken.stdout
    assert rows(unbroken.stdout)["Before"] == rows(unbroken.stdout)["Bundled encoder"]

    save = RunFolder.save_checkpoint

    def save_and_stop(self, state):
        save(self, state)
        if state["step"] in (3, 4):
            raise KeyboardInterrupt

    monkeypatch.setattr(RunFolder, "save_checkpoint", save_and_stop)
    assert [cli(*call, "stopped").exit_code for _ in range(3)] == [1, 1, 0]
    first, second = (load_file(f"{out}/model.safetensors") for out in ("unbroken", "stopped"))
    assert all(torch.equal(first[name], second[name]) for name in first)


@pytest.mark.parametrize(
    ("form", "status", "message"),
    [
        (FORM, 0, "Held out: the last 8 bars of"),
        ("AAB", 0, "too little music to score"),
        ("A", 1, "to train on"),
    ],
)
def test_one_song(cli, form, status, message):
    write_songs(1, form)
    result = cli("train", "songs", "--steps", 2)
    assert result.exit_code == status and message in result.output
    assert Path("songs-encoder").exists() == (status == 0)


def test_labels_that_fit_no_song_stop_it_before_training(cli):
    write_songs(2, labels="labels")
    Path("empty").mkdir()
    assert "found no two bars" in cli("train", "songs", "--labels", "empty").stderr
    assert "one song only" in cli("train", "songs", "--labels", "labels/0.mid").stderr
    assert "holds no music files" in cli("train", "empty").stderr
    assert not list(Path().glob("*-encoder"))
