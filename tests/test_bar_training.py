"""The bar finder's data set, and the training of its models."""

import struct
import zipfile
from pathlib import Path

import barred_pieces
import numpy as np
import pyarrow as pa
import pytest
import torch
from barred_music import oom_pah, save, with_upbeat
from click.testing import CliRunner
from test_reading_scores import WALTZ, musicxml, note

from motivic.bars.grid import Barlines, Metre, Span
from motivic.corpus.folder import list_splits, read_split, write_dataset
from motivic.evaluation.form_data import SCHEMA, SONGS, Annotation, Passage, piece_row
from motivic.music.notes import ONSET, PITCH, as_notes
from motivic.training.loop import run_recipe
from motivic.training.recipe import find_task, read_recipe
from motivic.training.tasks.beats.performing import perform
from motivic.training.tasks.downbeats import varying

RECIPES = Path(__file__).parents[1] / "training" / "recipes"
MARCH = varying.Excerpt(as_notes(oom_pah([4] * 24)), np.empty((0, 4)), Metre(4, 4))


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """The data set, built from corpora that all lie in one folder."""
    folder = tmp_path_factory.mktemp("corpora")
    midi = save(folder / "march.mid", oom_pah([4] * 16)).read_bytes()
    directory = struct.pack("<ii8s", 12, len(midi), b"D_E1M1")
    (folder / "freedoom1.wad").write_bytes(
        struct.pack("<4sii", b"IWAD", 1, 12 + len(midi)) + midi + directory
    )
    song = piece_row("101", midi, "4/4", [0], [Annotation([Passage(0, 64, "A")], [])])
    write_dataset(folder / "phrases", {SONGS: {"train": pa.Table.from_pylist([song], SCHEMA)}}, "# Phrases")
    bar = note("C", 6) + note("E", 6) + note("G", 6)
    for name in ("Lang/Op.1/1/lc1.mxl", "Haydn/Op.20/sq1.mxl", "bach/bwv1.mxl"):
        (folder / name).parent.mkdir(parents=True)
        with zipfile.ZipFile(folder / name, "w") as archive:
            archive.writestr(
                "score.xml", musicxml(("Piano", [(1, WALTZ + bar), *((n, bar) for n in range(2, 13))]))
            )
    (folder / "oneills1850").mkdir()
    reel = "M:4/4\nL:1/8\nK:D\nA|" + "d2fd Adfa|g2eg f2df|" * 8
    (folder / "oneills1850" / "reels.abc").write_text("".join(f"X:{n}\n{reel}\n\n" for n in range(1, 30)))
    options = [
        each for name in ("lieder", "quartets", "music21", "freedoom") for each in (f"--{name}", folder)
    ]
    options += ["--phrases", folder / "phrases", "--out", folder / "barred-pieces"]
    result = CliRunner().invoke(barred_pieces.main, list(map(str, options)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return folder


def small_recipe(name, **settings):
    recipe = read_recipe(RECIPES / f"{name}.yaml")
    return recipe.changed(
        corpora={"tunes": recipe.corpora["tunes"]}, start_from=None, trackers=[], onnx=False, **settings
    )


def test_the_data_set_holds_each_corpus_with_a_barline_at_zero(data):
    assert {"songs", "bands", "tunes", "chorales", "lieder", "quartets"} <= {
        *list_splits(data / "barred-pieces")
    }
    reel = read_split(data / "barred-pieces", "tunes", "validation").to_pylist()[0]
    assert (reel["metre"], reel["pitched"][0][ONSET] % 4, reel["pitched"][1][ONSET] % 4) == ("4/4", 3.5, 0)


@pytest.mark.parametrize("name", ["downbeats", "barring", "beats-pretraining", "beats"])
def test_recipes_name_only_known_variations(name):
    named = {key for chances in read_recipe(RECIPES / f"{name}.yaml").corpora.values() for key in chances}
    assert named - {"share"} <= vars(varying).keys()


@pytest.mark.parametrize("name", ["shorten", "rebar", "add_drums", "thin", "retouch", "add_odd_bar"])
def test_variations_keep_the_bass_on_the_barlines(name):
    for seed in range(20):
        music = getattr(varying, name)(MARCH, np.random.default_rng(seed))
        barlines = Barlines(music.barlines, music.metre).covering(Span.of(music.pitched))
        bass = music.pitched[music.pitched[:, PITCH] < 48, ONSET]
        assert np.abs(bass[:, None] - barlines).min(axis=1).max() < 0.2


@pytest.mark.parametrize("seed", range(10))
def test_a_performance_knows_where_its_notes_are_written(seed):
    music = MARCH._replace(pitched=as_notes(with_upbeat(MARCH.pitched) + np.array([3, 0, 0, 0])))
    played = perform(music, np.random.default_rng(seed), is_plain=seed % 2 == 0)
    expected = np.interp(played.places, np.arange(len(played.beats)), played.beats)
    assert np.median(np.abs(played.notes[:, ONSET] - expected)) < 0.03


def test_the_downbeat_network_reads_an_excerpt_alone_as_it_does_in_a_batch(data):
    recipe, kind = small_recipe("downbeats"), find_task("downbeats")
    task = kind(kind.new_model(recipe), recipe, data)
    task.prepare()
    batch = task.examples(np.random.default_rng(0), 1024)
    owners, inputs = batch["owners"], {"features": batch["features"]}
    inputs["periodicity"] = batch["periodicity"][owners]
    together = task.model.run(**inputs, gates=torch.tensor(owners[:, None] > 0))["downbeat_odds"]
    alone = task.model.run(**{name: rows[owners == 2] for name, rows in inputs.items()})["downbeat_odds"]
    np.testing.assert_allclose(alone, together[owners == 2], atol=1e-4)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("downbeats", {"batch_size": 512, "model": {"width": 16, "dilations": [1, 2, 4]}}),
        ("beats", {"batch_size": 4, "attacks": 40, "model": {"width": 16, "layers": 1}}),
        ("barring", {"batch_size": 16}),
    ],
)
def test_each_model_learns(data, tmp_path, name, settings):
    recipe = small_recipe(name, steps=40, warmup_steps=0, learning_rate=0.02, pool=40, **settings)
    result = run_recipe(recipe, data, tmp_path / name)
    assert np.mean([*result.after.values()]) > np.mean([*result.before.values()])
