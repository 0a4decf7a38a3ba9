"""The theme encoder's recipe learns without labels, and the three losses can be compared."""

import runpy
from pathlib import Path

import numpy as np
import openscore
import pop909
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from collection_songs import moved, tune

from motivic.corpus.folder import write_dataset
from motivic.encoder.themes import embed_passages
from motivic.training.loop import run_recipe
from motivic.training.recipe import read_recipe

TRAINING = Path(__file__).parents[1] / "training"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Random tunes over a bass, as songs, as quartets and as pop songs."""

    def tracks(seed, sung):
        notes = np.array(tune(seed, 24), float)
        high = notes[:, 2] >= 60
        return [
            {"name": "MELODY", "syllables": int(sung), "notes": notes[high].tolist()},
            {"name": "PIANO", "syllables": 0, "notes": notes[~high].tolist()},
        ]

    def scores(seeds, sung):
        rows = [{"piece": str(seed), "tracks": tracks(seed, sung)} for seed in seeds]
        return pa.Table.from_pylist(rows, openscore.SCHEMA)

    folder = tmp_path_factory.mktemp("data")
    configs = {
        "lieder": {"train": scores(range(30), True), "validation": scores(range(30, 40), True)},
        "quartets": {"train": scores(range(40, 70), False), "validation": scores(range(70, 80), False)},
    }
    write_dataset(folder / "openscore", configs, openscore.CARD.read_text("utf-8"))
    songs = [{"song": str(n), "tracks": tracks(n, True), "downbeats": range(0, 97, 4)} for n in (200, 770)]
    table = pa.Table.from_pylist(songs, pop909.SONGS_SCHEMA)
    write_dataset(folder / "pop909", {"songs": {"train": table}}, "# Songs")
    return folder


def test_a_few_steps_bring_views_of_unseen_music_together(data, tmp_path):
    recipe = read_recipe(TRAINING / "recipes/theme.yaml").changed(
        steps=60, warmup_steps=5, batch_size=100, learning_rate=0.003, onnx=False, trackers=[]
    )
    result = run_recipe(recipe, data, tmp_path / "run")
    assert result.after["bars"] > result.before["bars"] + 0.03
    assert embed_passages([tune(0)], model=tmp_path / "run").shape == (1, 128)


def test_the_losses_are_compared_in_one_table(data, tmp_path):
    rows = [{"notes": moved(tune(seed % 3, 2), seed), "label": seed % 3} for seed in range(9)]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "copies.parquet")
    main = runpy.run_path(str(TRAINING / "theme_losses.py"))["main"]
    arguments = ["--data", data, "--score", tmp_path / "copies.parquet", "--out", tmp_path, "--steps", 1]
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    table = {row.split("|")[1].strip(): row for row in result.stdout.splitlines() if row.startswith("|")}
    # Every network knows a transposed copy, so no loss is ahead.
    assert "100.0" in table["Triplet, seed 2"] and "0.0 (0.0 to 0.0)" in table["VICReg minus InfoNCE"]
