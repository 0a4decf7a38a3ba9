"""Whatever changes a model's vectors makes it another model, to its export, its indexes and its card."""

import json
import shutil
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from small_corpus import labeled_rows, write_small_corpus

import motivic
from motivic import MotivicError
from motivic.bars import Bars
from motivic.corpus.rows import table_bars
from motivic.encoder.runtime import load_encoder

RELEASED = Path(__file__).parent / "files" / "release-1"
SONG, BARS = RELEASED / "songs" / "song.mid", table_bars(labeled_rows())


@pytest.fixture
def copy(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return shutil.copytree(motivic.DEFAULT_MODEL, tmp_path / "private-name")


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def test_an_edited_config_outdates_the_export_the_index_and_the_card(cli, copy):
    motivic.index(SONG, "index", model=copy)
    cli("evaluate", "--data", write_small_corpus(Path("corpus")), "--model", copy, "--write-card", "card.md")
    edit(copy / "config.json", '"plain_weight": 0.9', '"plain_weight": 0')
    assert not load_encoder(copy).embed(BARS)[:, 128:].any()
    with pytest.raises(MotivicError, match="differs in weights, settings or code"):
        motivic.search("index", SONG, bars="1-2")
    assert "model.onnx" not in cli("publish", copy, "ada/encoder", "--dry-run").stdout
    assert "other weights or settings" in cli("publish", copy, "a/b", "--dry-run", "--card", "card.md").stderr


def test_an_edited_config_outdates_what_the_first_release_stored(tmp_path):
    released = shutil.copytree(RELEASED, tmp_path / "released")
    folder = released / "encoder"
    edit(folder / "config.json", '"plain_weight": 0.9', '"plain_weight": 0.8')
    vectors = load_encoder(folder).embed(BARS)
    assert np.abs(vectors - load_encoder(RELEASED / "encoder").embed(BARS)).max() > 0.01
    with pytest.raises(MotivicError, match="differs in weights, settings or code"):
        motivic.search(released / "index-of-encoder", SONG, bars="1-2", model=folder)
    with pytest.raises(MotivicError, match="differs in weights, settings or code"):
        motivic.index(released / "shard-of-encoder.parquet", tmp_path / "new", model=folder)


def test_the_first_releases_export_is_not_taken_for_the_spectral_network(tmp_path):
    folder = shutil.copytree(RELEASED / "encoder", tmp_path / "encoder")
    edit(folder / "config.json", '"compact"', '"spectral"')
    assert (
        np.abs(load_encoder(folder).embed(BARS) - load_encoder(RELEASED / "encoder").embed(BARS)).max() > 0.1
    )


def test_saving_again_or_trusting_an_unchanged_copy_keeps_the_identity(copy):
    config = json.loads((copy / "config.json").read_text()) | {"transformers_version": "9.0"}
    (copy / "config.json").write_text(json.dumps(dict(reversed(config.items()))))
    assert load_encoder(copy, trust_remote_code=True).fingerprint == load_encoder().fingerprint


@pytest.mark.parametrize(
    ("file", "change"),
    [
        (
            "compact_network.py",
            "\ndef spectra_and_roll(texture):\n    return torch.ones(len(texture.held), 128)\n",
        ),
        ("padding.py", "\n_pad = pad_bars\ndef pad_bars(*arguments):\n    return _pad(*arguments)[:, :1]\n"),
    ],
    ids=["network", "extractor"],
)
def test_trusted_code_is_run_and_is_another_model(copy, file, change):
    from motivic import MotifModel  # noqa: F401 (registers Motivic's own classes)

    motivic.index(SONG, "index", model=copy)
    with (copy / file).open("a") as code:
        code.write(change)
    usual = load_encoder().embed(BARS)
    np.testing.assert_allclose(load_encoder(copy).embed(BARS), usual, atol=1e-5)
    assert np.abs(load_encoder(copy, trust_remote_code=True).embed(BARS) - usual).max() > 0.1
    with pytest.raises(MotivicError, match="differs in weights, settings or code"):
        motivic.search("index", SONG, bars="1-2", trust_remote_code=True)


def test_a_shard_names_no_local_model_yet_is_indexed(copy, tmp_path):
    shutil.copy(SONG, "song.mid")
    motivic.embed("song.mid", "bars.parquet", model=copy)
    metadata = pq.read_schema("bars.parquet").metadata
    assert copy.name not in str(metadata) and tmp_path.name.encode() not in Path("bars.parquet").read_bytes()
    assert motivic.index("bars.parquet", "here").bar_count == 16
    shutil.rmtree(tmp_path / "cache")
    with pytest.raises(MotivicError, match="say by --model"):
        motivic.index("bars.parquet", "elsewhere")
    motivic.index("bars.parquet", "elsewhere", model=copy)
    for index in ("here", "elsewhere"):
        assert motivic.search(index, SONG, bars="1-2")[0].score == pytest.approx(1)


def test_each_distinct_bar_goes_through_the_network_once():
    calls = []

    def count_notes(bars):
        calls.append(len(bars))
        return np.column_stack([bars.note_counts, bars.quarters])

    notes = np.array([(0, 1, 60, 80), (0, 1, 60, 80), (0, 1, 60, 30)], dtype=float)
    bars = Bars(notes, np.array([0, 0, 1, 1, 2, 3, 3]), np.array([4, 4, 4, 4, 4, 3.0]))
    for flat in (False, True):
        vectors = load_encoder(count_notes).embed(bars, flat)
        assert vectors.tolist() == [[0, 4], [1, 4], [0, 4], [1, 4], [1, 4], [0, 3]]
    assert calls == [4, 3]
