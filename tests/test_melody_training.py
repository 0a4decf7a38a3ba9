from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from collection_songs import tune
from openscore import CARD, SCHEMA

from motivic.corpus.folder import write_dataset
from motivic.training.loop import run_recipe
from motivic.training.recipe import read_recipe
from motivic.training.tasks.patterns.planting import VARIATIONS

RECIPES = Path(__file__).parents[1] / "training/recipes"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Songs for a voice and a bass, whose first eight bars come back twice."""

    def row(seed):
        notes = np.vstack([np.array(tune(seed, 8), float) + np.array([at, 0, 0, 0]) for at in (0, 32, 64)])
        tracks = (notes[notes[:, 2] >= 60], notes[notes[:, 2] < 60])
        return {"piece": str(seed), "tracks": [{"notes": each.tolist()} for each in tracks]}

    folder = tmp_path_factory.mktemp("data")
    splits = {"train": range(4), "validation": [9]}
    tables = {split: pa.Table.from_pylist(list(map(row, seeds)), SCHEMA) for split, seeds in splits.items()}
    write_dataset(folder / "openscore", {"lieder": tables}, CARD.read_text("utf-8"))
    return folder


@pytest.mark.parametrize("name", ["voices", "patterns"])
def test_a_few_steps_of_a_recipe_raise_its_score(data, tmp_path, name):
    settings = {"excerpts": {"lieder": 10}, "batch_size": 256, "onnx": False, "trackers": []}
    result = run_recipe(
        read_recipe(RECIPES / f"{name}.yaml").with_steps(150, **settings), data, tmp_path / "run"
    )
    [before], [after] = result.before.values(), result.after.values()
    assert after >= max(before, 0.6)


@pytest.mark.parametrize("name", VARIATIONS)
def test_a_variation_changes_a_figure_and_leaves_it_a_line(name):
    ticks = np.array([0, 24, 48, 96, 120, 144, 192, 240])
    figure = np.column_stack([ticks, np.diff(ticks, append=288), [60, 62, 67, 65, 64, 69, 62, 64], 0 * ticks])
    variants = [VARIATIONS[name](figure.copy(), np.random.default_rng(seed)) for seed in range(10)]
    assert all((np.diff(each[:, 0]) > 0).all() for each in variants)
    assert sum(each.tolist() != figure.tolist() for each in variants) >= 8
