import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from composing import accompaniment, figure, write_midi
from transformers import AutoFeatureExtractor, AutoModel

import motivic
from motivic import MotifConfig, MotifFeatureExtractor, MotifModel
from motivic.bars import cut_bars
from motivic.encoder.runtime import load_encoder
from motivic.encoder.saving import save_model

TINY_THESIS = {"network": "thesis", "hidden_size": 16, "num_hidden_layers": 1, "intermediate_size": 16}
BARS = [figure(name, 48) for name in "ABCD"]


@pytest.fixture(scope="module")
def bundled():
    return AutoModel.from_pretrained(motivic.DEFAULT_MODEL)


@torch.no_grad()
def embed(model, bars, **options):
    features = MotifFeatureExtractor()(bars=bars, return_tensors="pt", **options)
    return model(**features).pooler_output.numpy()


def random_bars(seed, count=20):
    random = np.random.default_rng(seed)
    low, high = (0, 0.05, 30, 20), (3.9, 3, 90, 127)
    bars = [random.uniform(low, high, (random.integers(1, 40), 4)) for _ in range(count)]
    return [np.column_stack([bar[:, :2], bar[:, 2:].round()]) for bar in bars]


def test_the_thesis_encoder_has_its_published_size():
    model = MotifModel(MotifConfig(network="thesis")).eval()
    assert model.num_parameters() == pytest.approx(4.8e6, rel=0.01)
    assert embed(model, BARS).shape == (4, 128)


@pytest.mark.parametrize("settings", [{}, TINY_THESIS])
def test_a_saved_model_gives_the_same_vectors(settings, tmp_path):
    model = MotifModel(MotifConfig(**settings)).eval()
    save_model(model, tmp_path)
    assert isinstance(AutoFeatureExtractor.from_pretrained(tmp_path), MotifFeatureExtractor)
    np.testing.assert_array_equal(embed(AutoModel.from_pretrained(tmp_path), BARS), embed(model, BARS))


WITHOUT_PACKAGE = """
import json, sys
sys.modules["motivic"] = None
from transformers import AutoFeatureExtractor, AutoModel

bars, found = json.loads(sys.argv[1]), []
for folder in sys.argv[2:]:
    extractor = AutoFeatureExtractor.from_pretrained(folder, trust_remote_code=True)
    model = AutoModel.from_pretrained(folder, trust_remote_code=True)
    found.append(model(**extractor(bars=bars, return_tensors="pt")).pooler_output.tolist())
try:
    extractor("song.mid")
except ImportError as error:
    print(json.dumps([found, str(error)]))
"""


def test_folders_load_without_the_package(bundled, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_MODULES_CACHE", str(tmp_path / "modules"))
    thesis = MotifModel(MotifConfig(**TINY_THESIS)).eval()
    save_model(thesis, tmp_path / "thesis")
    arguments = [json.dumps(BARS), motivic.DEFAULT_MODEL, tmp_path / "thesis"]
    run = subprocess.run([sys.executable, "-c", WITHOUT_PACKAGE, *arguments], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    found, message = json.loads(run.stdout)
    for vectors, model in zip(found, (bundled, thesis), strict=True):
        np.testing.assert_allclose(vectors, embed(model, BARS), atol=1e-5)
    assert "needs the motivic package" in message


def test_the_onnx_export_agrees_with_the_model(bundled):
    song = motivic.load_song(motivic.EXAMPLE)
    quick = np.concatenate([load_encoder().embed(cut_bars(part.notes, song.grid)) for part in song.parts])
    features = MotifFeatureExtractor()(motivic.EXAMPLE, return_tensors="pt")
    np.testing.assert_allclose(quick, bundled(**features).pooler_output.detach(), atol=1e-4)


def test_analysis_starts_without_torch():
    code = "import sys, motivic; motivic.analyze()._repr_html_(); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_new_weights_outdate_the_export(tmp_path):
    shutil.copy(Path(motivic.DEFAULT_MODEL, "model.onnx"), tmp_path)
    model = MotifModel(MotifConfig()).eval()
    save_model(model, tmp_path)
    song = motivic.load_song(write_midi(tmp_path / "song.mid", {"Piano": accompaniment("ABCD", [48])}))
    vectors = load_encoder(tmp_path).embed(cut_bars(song.parts[0].notes, song.grid))
    np.testing.assert_allclose(vectors, embed(model, BARS), atol=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_a_vector_depends_on_its_bar_alone_and_not_on_key_or_note_order(bundled, seed):
    bars = random_bars(seed)
    together = embed(bundled, bars)
    alone = np.concatenate([embed(bundled, [bar[::-1] + np.array([0, 0, 5 - 4 * seed, 0])]) for bar in bars])
    np.testing.assert_allclose(together, alone, atol=1e-4)
    np.testing.assert_allclose(np.linalg.norm(together, axis=1), 1, atol=1e-5)


def test_one_velocity_is_like_any_other(bundled):
    soft, loud = ([(*note[:3], velocity) for note in BARS[0]] for velocity in (30, 127))
    np.testing.assert_allclose(*embed(bundled, [soft, loud]), atol=1e-6)


def test_a_figure_over_another_chord_is_nearer_than_another_figure(bundled):
    minor = [[(*note[:2], note[2] + 2 - (note[2] % 12 == 4), 80) for note in bar] for bar in BARS]
    distances = np.linalg.norm(embed(bundled, minor)[:, None] - embed(bundled, BARS), axis=-1)
    assert distances.argmin(1).tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("seed", range(3))
def test_the_spectra_hear_a_pulse_wherever_it_starts(bundled, seed):
    bar = random_bars(seed)[0]
    later = np.column_stack([(bar[:, 0] + 0.75) % 4, bar[:, 1:]])
    quicker = np.column_stack([bar[:, 0] / 2, bar[:, 1:]])
    spectra = embed(bundled, [bar, later, quicker])[:, 128:192]
    np.testing.assert_allclose(spectra[0], spectra[1], atol=2e-3)
    assert np.linalg.norm(spectra[0] - spectra[2]) > 0.1


@pytest.mark.parametrize("settings", [{}, TINY_THESIS])
def test_long_bars_and_extreme_pitches_are_heard(settings):
    model = MotifModel(MotifConfig(**settings)).eval()
    start = [(0, 1, 60, 80)]
    bars = [start, [*start, (5.5, 0.5, 64, 80)], [*start, (1, 1, 0, 80)], [*start, (1, 1, 127, 80)], []]
    vectors = embed(model, bars, bar_quarters=6)
    assert np.isfinite(vectors).all()
    assert (np.linalg.norm(vectors[1:] - vectors[0], axis=1) > 1e-3).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ({}, "either a file"),
        ({"bars": [[(0, 1, 60)]]}, "shape"),
        ({"bars": [[(5, 1, 60, 80)]]}, "outside its bar"),
        ({"bars": [[(0, 1, float("nan"), 80)]]}, "finite"),
        ({"bars": BARS, "bar_quarters": [3, 4]}, "one for each bar"),
    ],
)
def test_bad_bars_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        MotifFeatureExtractor()(**call)


def test_a_newer_format_is_refused(cli, tmp_path):
    save_model(MotifModel(MotifConfig()), tmp_path / "model")
    config = tmp_path / "model" / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"format_version": 99}))
    result = cli("analyze", "--model", "model")
    assert result.exit_code == 1
    assert "upgrade Motivic" in result.stderr


def test_the_bundled_model_is_small():
    assert sum(file.stat().st_size for file in Path(motivic.DEFAULT_MODEL).glob("model.*")) < 5e6
