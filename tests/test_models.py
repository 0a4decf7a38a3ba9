"""Every bundled model is a folder as on the Hub, and one runner runs it."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from transformers import AutoModel
from transformers.utils import logging

import motivic
from motivic.hub.publishing import list_contents
from motivic.models.identity import BUNDLED, export_is_current
from motivic.models.runner import load_network
from motivic.training.recipe import read_recipe

RECIPES = Path(__file__).parents[1] / "training" / "recipes"
NAMES = sorted(file.parent.name for file in BUNDLED.glob("*/modeling_*.py"))
NETWORKS = [name for name in NAMES if name != "bar_encoder"]


@pytest.mark.parametrize("name", NAMES)
def test_a_bundled_model_has_a_recipe_and_can_be_published(name):
    assert export_is_current(BUNDLED / name)
    assert {"README.md", "config.json", "model.safetensors", "model.onnx"} < {
        *list_contents(BUNDLED / name).files
    }
    assert read_recipe(RECIPES / f"{'default' if name == 'bar_encoder' else name}.yaml").task == name


@pytest.mark.parametrize("name", NETWORKS)
def test_the_runner_computes_what_the_auto_class_does(name):
    model = AutoModel.from_pretrained(BUNDLED / name, trust_remote_code=True)
    torch.manual_seed(0)
    inputs = {key: each.numpy() for key, each in model.example_inputs(21).items()}
    found = load_network(name)(**inputs)
    for key, expected in model.run(**inputs).items():
        np.testing.assert_allclose(found[key], expected, rtol=1e-3, atol=1e-3)


def test_loading_a_model_leaves_the_progress_bars_of_transformers_on(tmp_path, capsys):
    shutil.copytree(motivic.DEFAULT_MODEL, tmp_path / "encoder", ignore=shutil.ignore_patterns("*.onnx"))
    logging.enable_progress_bar()
    motivic.analyze(model=tmp_path / "encoder", layers="motifs")
    assert capsys.readouterr().err == ""
    list(logging.tqdm(range(3), desc="Mine"))
    assert "Mine" in capsys.readouterr().err
