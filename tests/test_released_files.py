"""What users stored with release 0.1.0 still opens. tests/files/release-1/README.md says how it was made."""

import json
import shutil
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

import motivic
from motivic.corpus.folder import read_split

RELEASED = Path(__file__).parent / "files" / "release-1"


@pytest.fixture(autouse=True)
def released(tmp_path, monkeypatch):
    """Each test works in a copy."""
    shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def stored_vectors(shard):
    return np.array(pq.read_table(shard)["embedding"].to_pylist())


def places(index, **options):
    hits = motivic.search(index, "songs/song.mid", bars="1-2", tracks=["Piano"], **options)
    return {(Path(hit.source).name, hit.part, hit.bar) for hit in hits if hit.score > 0.999}


ARPEGGIOS = {("song.mid", "Piano", 1), ("song.mid", "Piano", 3), ("other.mid", "Piano", 3)}


@pytest.mark.parametrize("runs_by", ["export", "weights", "own code"])
def test_an_encoder_gives_the_vectors_that_it_gave(runs_by):
    if runs_by == "weights":
        Path("encoder/model.onnx").unlink()
    found = motivic.embed("songs/other.mid", model="encoder", trust_remote_code=runs_by == "own code")
    np.testing.assert_allclose(found.vectors, stored_vectors("shard-of-encoder.parquet"), atol=1e-4)


def test_the_bundled_weights_give_the_vectors_that_they_gave_in_the_compact_network():
    motivic.MotifModel.from_pretrained(motivic.DEFAULT_MODEL, network="compact").save_pretrained("compact")
    found = motivic.embed("songs/other.mid", model="compact")
    rows = pq.read_table("shard.parquet").to_pylist()
    stored = [row["embedding"] for row in rows if row["source"].endswith("other.mid")]
    np.testing.assert_allclose(found.vectors, stored, atol=1e-4)


def test_an_encoders_own_extractor_reads_files():
    from transformers.dynamic_module_utils import get_class_from_dynamic_module

    extractor = get_class_from_dynamic_module("feature_extraction_motif.MotifFeatureExtractor", "encoder")()
    vectors = motivic.MotifModel.from_pretrained("encoder")(
        **extractor("songs/other.mid", return_tensors="pt")
    ).pooler_output
    np.testing.assert_allclose(vectors.detach(), stored_vectors("shard-of-encoder.parquet"), atol=1e-4)


def test_an_encoder_keeps_its_export_and_its_results(cli):
    assert "model.onnx" in cli("publish", "encoder", "ada/encoder", "--dry-run").stdout
    cli(
        "evaluate",
        "--data",
        "dataset",
        "--model",
        "encoder",
        "--split",
        "train",
        "--write-card",
        "encoder/README.md",
    )
    card = Path("encoder/README.md").read_text()
    assert "(labeled, train)" in card
    assert "| P@5                  | 27.9 (22.5 to 33.3)" in card
    cli("evaluate", "--data", "dataset", "--model", "encoder", "--write-card", "encoder/README.md")
    assert Path("encoder/README.md").read_text().count("(labeled, validation)") == 1


def test_a_data_set_gives_its_rows_and_scores(cli):
    assert read_split("dataset", "labeled", "train")["label"].to_pylist() == sorted(list(range(12)) * 4)
    table = json.loads(cli("evaluate", "--data", "dataset", "--model", "encoder", "--json").stdout)
    assert table["scores"]["Encoder"]["map"]["mean"] == pytest.approx(0.476, abs=1e-3)


def test_a_stopped_run_resumes_to_the_same_weights(capsys):
    from safetensors.numpy import load_file

    from motivic.training.experiment import run_recipe
    from motivic.training.recipe import read_recipe

    run_recipe(read_recipe("stopped-run.yaml"), "dataset", Path("stopped-run"), "encoder")
    assert "after step 2" in capsys.readouterr().err
    weights = load_file("stopped-run/model.safetensors").values()
    assert sum(float(np.abs(each).sum()) for each in weights) == pytest.approx(94.68251, abs=2e-4)


@pytest.mark.parametrize(("index", "model"), [("index", None), ("index-of-encoder", "encoder")])
def test_an_index_is_searched_and_updated(index, model):
    assert places(index, model=model) == ARPEGGIOS
    shutil.copy("songs/other.mid", "songs/copy.mid")
    update = motivic.index("songs", index, model=model)
    assert (update.bar_count, update.dropped, update.failures) == (41 + 8, [], [])
    assert ("copy.mid", "Piano", 3) in places(index, model=model)


def test_a_shard_is_indexed():
    assert motivic.index("shard.parquet", "new").bar_count == 41
    assert places("new") == ARPEGGIOS


def test_a_shard_of_a_local_encoder_is_indexed():
    assert motivic.index("shard-of-encoder.parquet", "new", model="encoder").bar_count == 8
    assert places("new", model="encoder") == {("other.mid", "Piano", 3)}


def test_a_symchm_infers_as_it_did():
    model = motivic.SymCHM.from_pretrained("symchm")
    assert list(model.layer_sizes) == [1, 5, 5, 4, 3, 2, 1]
    assert model.part(6).shape.tolist() == [[0, 0], [1, 2], [2, 4]]
    melody = motivic.load_song("songs/song.mid").parts[0].notes[:, [0, 2]]
    assert model.summed_activations([melody]).sum() == pytest.approx(40)


@pytest.mark.parametrize("ending", ["bars.csv", "labels.mid"])
@pytest.mark.parametrize(
    ("song", "starts"),
    [
        ("song.mid", [[[0, 8, 16, 24], [4, 12, 20, 28]], [[0, 4, 8], [16, 20, 24, 28]]]),
        ("tune.abc", [[[1, 9, 17, 25], [5, 21, 41, 57], [33, 37, 49, 53]]]),
    ],
)
def test_corrections_label_the_same_bars(song, starts, ending):
    analysis = motivic.analyze(f"songs/{song}", labels=f"corrections/{Path(song).stem}.{ending}").to_dict()
    assert starts == [
        [[occurrence["start"] for occurrence in motif["occurrences"]] for motif in part["motifs"]]
        for part in analysis["parts"]
    ]


@pytest.mark.parametrize("file", sorted((RELEASED / "analysis").iterdir()), ids=lambda file: file.name)
def test_an_analysis_opens_whole(file):
    def places(analysis):
        return [
            [part["name"], part["form"], analysis["metre"], [bar["start"] for bar in analysis["bars"]]]
            + [(each["start"], each["presence"]) for motif in part["motifs"] for each in motif["occurrences"]]
            for part in analysis["parts"]
        ]

    assert places(motivic.load_analysis(file).to_dict()) == places(json.loads(file.read_text()))
