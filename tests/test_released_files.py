"""What users stored with each release still opens. The READMEs in tests/files say how it was made."""

import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

import motivic
from motivic.corpus.folder import list_splits, read_split

FILES = Path(__file__).parent / "files"
first_release, second_release = (pytest.mark.parametrize("release", [n], indirect=True) for n in (1, 2))


@pytest.fixture(autouse=True, params=[1, 2], ids="release-{}".format)
def release(request, tmp_path, monkeypatch):
    """Each test works in a copy of each release's files."""
    shutil.copytree(FILES / f"release-{request.param}", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return request.param


def stored_vectors(shard):
    return np.array(pq.read_table(shard)["embedding"].to_pylist())


def places(index, **options):
    hits = motivic.search(index, "songs/song.mid", bars="1-2", tracks=["Piano"], by="texture", **options)
    return {(Path(hit.source).name, hit.part, hit.bar) for hit in hits if hit.score > 0.999}


ARPEGGIOS = {("song.mid", "Piano", 1), ("song.mid", "Piano", 3), ("other.mid", "Piano", 3)}


@pytest.mark.parametrize("runs_by", ["export", "weights", "own code"])
def test_an_encoder_gives_the_vectors_that_it_gave(runs_by):
    if runs_by == "weights":
        Path("encoder/model.onnx").unlink()
    found = motivic.embed("songs/other.mid", model="encoder", trust_remote_code=runs_by == "own code")
    np.testing.assert_allclose(found.vectors, stored_vectors("shard-of-encoder.parquet"), atol=1e-4)


@first_release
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
    (row,) = (line for line in Path("encoder/README.md").read_text().splitlines() if "| P@5 " in line)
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
    assert row in card
    cli("evaluate", "--data", "dataset", "--model", "encoder", "--write-card", "encoder/README.md")
    assert Path("encoder/README.md").read_text().count("(labeled, validation)") == 1


def test_a_data_set_gives_its_rows_and_scores(cli, release):
    assert read_split("dataset", "labeled", "train")["label"].to_pylist() == sorted(list(range(12)) * 4)
    table = json.loads(cli("evaluate", "--data", "dataset", "--model", "encoder", "--json").stdout)
    assert table["scores"]["Encoder"]["map"]["mean"] == pytest.approx({1: 0.476, 2: 0.412}[release], abs=1e-3)


@second_release
def test_a_data_set_of_songs_gives_every_split():
    splits = list_splits("song-dataset")
    rows = {(c, split): read_split("song-dataset", c, split) for c in splits for split in splits[c]}
    assert rows["labeled", "validation"]["notes"][0].as_py()[1] == [1, 1, 55, 70]
    assert rows["synthetic", "train"]["chunk"].to_pylist() == np.repeat([0, 1, 3, 5], 6).tolist()
    assert [track["name"] for track in rows["songs", "train"]["tracks"][0].as_py()] == ["MELODY", "PIANO"]


def test_a_stopped_run_resumes_to_the_same_weights(capsys):
    from safetensors.numpy import load_file

    from motivic.training.loop import run_recipe
    from motivic.training.recipe import read_recipe

    run_recipe(read_recipe("stopped-run.yaml"), "dataset", Path("stopped-run"), "encoder")
    assert "after step 2" in capsys.readouterr().err
    weights = load_file("stopped-run/model.safetensors").values()
    assert sum(float(np.abs(each).sum()) for each in weights) == pytest.approx(94.68251, abs=2e-4)


@second_release
def test_a_finished_run_is_not_trained_again():
    from motivic.training.loop import run_recipe
    from motivic.training.recipe import read_recipe

    weights = Path("finished-run/model.safetensors")
    written = weights.stat().st_mtime_ns
    result = run_recipe(read_recipe("stopped-run.yaml"), "dataset", Path("finished-run"), "encoder")
    assert (result.steps, weights.stat().st_mtime_ns) == (4, written)
    assert len(motivic.embed("songs/other.mid", model="finished-run").vectors) == 8


@pytest.mark.parametrize(("index", "model"), [("index", None), ("index-of-encoder", "encoder")])
def test_an_index_is_searched_and_updated(index, model):
    assert places(index, model=model) == ARPEGGIOS
    shutil.copy("songs/other.mid", "songs/copy.mid")
    update = motivic.index("songs", index, model=model)
    assert (update.bar_count, update.dropped, update.failures) == (41 + 8, [], [])
    assert ("copy.mid", "Piano", 3) in places(index, model=model)


@second_release
def test_an_index_takes_its_encoder_with_that_releases_own_code():
    assert places("index-of-encoder", model="encoder", trust_remote_code=True) == ARPEGGIOS


@pytest.mark.parametrize("index", ["index", "index-of-encoder"])
def test_an_index_is_searched_by_tune_without_its_music(index):
    song = motivic.load_song("songs/song.mid")
    shutil.rmtree("songs")
    stored = {file: file.read_bytes() for file in Path(index).rglob("*") if file.is_file()}
    best = motivic.search(index, song, by="tune")[0]
    assert (Path(best.source).name, best.bar, best.semitones) == ("song.mid", 1, 0)
    assert best.score > 0.99 and best.beyond_chance
    assert all(file.read_bytes() == contents for file, contents in stored.items())


def test_an_index_finds_a_figure():
    hits = motivic.search("index", figure="G4 A4 B4 C5 D5 B4")
    assert [(Path(hit.source).name, hit.bar) for hit in hits[:2]] == [("tune.abc", 1), ("tune.abc", 3)]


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


def assert_holds(found, stored, at=""):
    """All that was stored is there. A later release may add fields."""
    if isinstance(stored, dict):
        for key in stored.keys() - {"format_version", "checksum", "music"}:
            assert_holds(found[key], stored[key], f"{at}.{key}")
    elif isinstance(stored, list):
        assert len(found) == len(stored), at
        for number, pair in enumerate(zip(found, stored, strict=True)):
            assert_holds(*pair, f"{at}[{number}]")
    else:
        assert found == pytest.approx(stored), at


@first_release
@pytest.mark.parametrize("file", ["analysis/song.json", "analysis/tune.json"])
def test_an_analysis_of_motifs_opens_whole(file):
    def places(analysis):
        return [
            [part["name"], part["form"], analysis["metre"], [bar["start"] for bar in analysis["bars"]]]
            + [(each["start"], each["presence"]) for motif in part["motifs"] for each in motif["occurrences"]]
            for part in analysis["parts"]
        ]

    assert places(motivic.load_analysis(file).to_dict()) == places(json.loads(Path(file).read_text()))


@second_release
@pytest.mark.parametrize("file", ["analysis/song.json", "analysis/tune.json", "analysis/ternary.json"])
def test_an_analysis_with_form_and_patterns_opens_whole(file):
    stored = json.loads(Path(file).read_text())
    del stored["key_sure"]  # these files had no harmony, and the doubt is that of the one that is found
    assert_holds(motivic.load_analysis(file).to_dict(), stored)


@second_release
def test_corrections_from_the_page_are_drawn_and_never_replaced():
    def labelled(analysis):
        spans = [*analysis["sections"], *analysis["phrases"]]
        motifs = [motif for part in analysis["parts"] for motif in part["motifs"]]
        return [
            [(span["label"], span["name"], span["start"], span["end"]) for span in spans],
            [(pattern["label"], pattern["occurrences"]) for pattern in analysis["patterns"]],
            [(motif["label"], [each["start"] for each in motif["occurrences"]]) for motif in motifs],
        ]

    file = Path("page/song.labels.json")
    for analysis in (motivic.analyze("page/song.mid", labels=file), motivic.load_analysis(file)):
        assert labelled(analysis.to_dict()) == labelled(json.loads(file.read_text()))
    with pytest.raises(motivic.MotivicError, match="corrections"):
        motivic.analyze("page/song.mid").save(file)


@second_release
def test_a_marked_score_holds_its_tune():
    marked, tune = map(motivic.load_song, ["corrections/tune.marked.musicxml", "songs/tune.abc"])
    np.testing.assert_allclose(marked.notes[:, :3], tune.notes[:, :3])


@second_release
def test_every_output_is_replaced_by_a_later_one_of_its_kind():
    with tarfile.open("outputs.tar.xz") as archive:
        outputs = {
            Path(file.name).name: archive.extractfile(file).read() for file in archive if file.isfile()
        }
    families = motivic.families("songs", "families.csv")
    results = {
        "analysis": motivic.analyze("songs/other.mid"),
        "patterns": motivic.patterns("songs/song.mid"),
        "song": motivic.load_song("songs/other.mid"),
        "passage-hits": motivic.search("index", "songs/other.mid", bars="1-2"),
        "figure-hits": motivic.search("songs", figure="C5 D5 E5 G5 F5 E5"),
        "families": families,
        "scatter": families,
        "pair": families.compare("other", "tune"),
        "vectors": motivic.embed("songs/tune.abc"),
        "update": motivic.index("songs/other.mid", "new"),
    }
    assert len(outputs) == 26
    for name, contents in outputs.items():
        # A blank line at its end tells the old file from the new one.
        Path(name).write_bytes(contents + b"\n")
        assert results[Path(name).stem].save(name).read_bytes() != contents + b"\n"
    assert motivic.embed("songs/other.mid", "shard.parquet").bar_count == 8
