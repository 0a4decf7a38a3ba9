"""The grouping's recipe on composed songs, and the use of a model that a user has trained."""

import json
import shutil
from pathlib import Path

import pyarrow as pa
import pytest
from composing import accompaniment, write_midi
from safetensors.torch import load_file, save_file

import motivic
from motivic.corpus.folder import write_dataset
from motivic.errors import MotivicError, UsageError
from motivic.training.loop import run_recipe
from motivic.training.recipe import read_recipe

RECIPE = read_recipe(Path(__file__).parents[1] / "training" / "recipes" / "grouping.yaml").changed(
    steps=150, batch_size=256, tunes=20, unlabelled_songs=("021", "023"), trackers=[]
)
FORM = "AAAABBBBCCCCAAAABBBB"


def song_file(folder):
    tune = [(beat, 1, 72 + (5 * beat) % 7, 80) for beat in range(4 * len(FORM))]
    return write_midi(folder / "song.mid", {"MELODY": tune, "PIANO": accompaniment(FORM)})


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    data, models = tmp_path_factory.mktemp("data"), tmp_path_factory.mktemp("models")
    labels = [{"start": 4.0 * bar, "end": 4.0 * bar + 4, "motif": ord(each)} for bar, each in enumerate(FORM)]
    row = {"midi": song_file(data).read_bytes(), "labels": labels}
    splits = {"train": ["021", "022", "023"], "validation": ["001"]}
    tables = {
        split: pa.Table.from_pylist([row | {"song": each} for each in splits[split]]) for split in splits
    }
    write_dataset(data / "pop909", {"songs": tables, "labeled": tables}, "Composed for tests.")
    shutil.copytree(motivic.DEFAULT_MODEL, data / "folds" / "fold-1" / "0")
    assert run_recipe(RECIPE, data, models / "grouping").after["ARI"] > 0.9
    return models


def test_a_trained_model_takes_the_place_of_the_bundled_one(models, tmp_path, monkeypatch):
    monkeypatch.setenv("MOTIVIC_MODELS", str(models))
    analysis = motivic.analyze(song_file(tmp_path), tracks=["PIANO"], layers="motifs")
    assert analysis.parts[0].form == "M1×4 M2×4 M3×4 M1×4 M2×4"
    assert "ARI" in (models / "grouping" / "README.md").read_text()


@pytest.mark.parametrize("fault", ["is not a folder", "of format 1", "no ONNX export of its weights"])
def test_a_model_that_cannot_serve_is_named(models, tmp_path, monkeypatch, fault):
    folder = shutil.copytree(models / "grouping", tmp_path / "own" / "grouping")
    if "format" in fault:
        config = json.loads((folder / "config.json").read_text())
        (folder / "config.json").write_text(json.dumps(config | {"format_version": 2}))
    weights = load_file(folder / "model.safetensors")
    save_file({name: 2 * each for name, each in weights.items()}, folder / "model.safetensors")
    monkeypatch.setenv("MOTIVIC_MODELS", str(tmp_path / ("missing" if "folder" in fault else "own")))
    with pytest.raises(MotivicError, match=fault):
        motivic.analyze(song_file(tmp_path), layers="motifs")


def test_a_missing_data_set_is_named_with_its_builder(tmp_path):
    with pytest.raises(UsageError, match=r"dataset_builders/pop909\.py"):
        run_recipe(RECIPE, tmp_path, tmp_path / "run")
