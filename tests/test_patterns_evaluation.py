import json
import shutil

import bps_motif
import datasets
import jkupdd
import numpy as np
import pytest
from click.testing import CliRunner

from motivic.evaluation.patterns import mirex_scores, three_layer_f1
from motivic.evaluation.patterns_data import read_annotated
from motivic.layers.patterns.ranking import bundled_weights, find_motifs


def build(builder, option, source, out):
    return CliRunner().invoke(builder.main, [option, str(source), "--out", str(out)], catch_exceptions=False)


@pytest.fixture(scope="module")
def sonatas(public_data, tmp_path_factory):
    """Three of the shorter movements."""
    folder = tmp_path_factory.mktemp("bps")
    (folder / "copy/csv_notes").mkdir(parents=True)
    for sonata in ("01", "13", "14"):
        notes, motifs = f"csv_notes/{sonata}-1.csv", f"motif_notes/{sonata}"
        shutil.copyfile(public_data / "bps-motif" / notes, folder / "copy" / notes)
        (folder / "copy" / motifs).mkdir(parents=True)
        for file in (public_data / "bps-motif" / motifs).iterdir():
            shutil.copyfile(file, folder / "copy" / motifs / file.name)
    assert build(bps_motif, "--bps-motif", folder / "copy", folder / "built").exit_code == 0
    return folder / "built"


@pytest.mark.parametrize("seed", range(10))
def test_the_quick_measure_agrees_with_mir_eval(seed):
    rng = np.random.default_rng(seed)

    def patterns():
        shapes = [rng.integers(1, 12, rng.integers(1, 5)) for _ in range(rng.integers(1, 5))]
        return [[rng.choice(40, size, replace=False) for size in sizes] for sizes in shapes]

    found, annotated = patterns(), patterns()
    assert three_layer_f1(found, annotated) == pytest.approx(mirex_scores(found, annotated)["three_layer"])
    assert set(mirex_scores(found, found).values()) == {1}
    assert three_layer_f1([], annotated) == mirex_scores([], annotated)["three_layer"] == 0


@pytest.mark.parametrize(("builder", "option"), [(jkupdd, "--jkupdd"), (bps_motif, "--bps-motif")])
def test_a_builder_says_where_to_get_its_data(builder, option, tmp_path):
    result = build(builder, option, tmp_path, tmp_path / "out")
    assert result.exit_code == 1
    assert builder.ORIGIN in result.output
    assert not (tmp_path / "out").exists()


def test_jkupdd_loads_and_the_theme_level_reaches_its_target(public_data, cli, tmp_path):
    assert build(jkupdd, "--jkupdd", public_data / "jkupdd", "jkupdd").exit_code == 0
    for config, count in (("polyphonic", 26), ("monophonic", 31)):
        rows = datasets.load_dataset(
            str(tmp_path / "jkupdd"), config, split="test", cache_dir=tmp_path / "cache"
        )
        assert (len(rows), sum(map(len, rows["patterns"]))) == (5, count)
    result = cli("evaluate", "patterns", "--level", "theme", "--data", "jkupdd", "--json")
    polyphonic, monophonic = map(json.loads, result.stdout.splitlines())
    assert (polyphonic["config"], monophonic["config"]) == ("polyphonic", "monophonic")
    assert all(scores["three_layer"]["mean"] >= 0.52 for scores in polyphonic["scores"].values())


def test_bps_motif_loads_without_its_answer_column(sonatas, tmp_path):
    first = datasets.load_dataset(str(sonatas), split="test", cache_dir=tmp_path)[0]
    assert (first["piece"], first["notes"][0]) == ("01-1", [-1, 1, 60])
    assert [len(motif["occurrences"]) for motif in first["patterns"][:2]] == [14, 41]


def test_the_bundled_ranking_finds_annotated_motifs(sonatas):
    pieces = read_annotated(sonatas, "movements")
    scores = [three_layer_f1(find_motifs(p.texture, p.exact, bundled_weights()), p.annotated) for p in pieces]
    assert np.mean(scores) >= 0.3


def test_weights_can_be_refitted_and_scored_held_out(sonatas, cli, tmp_path):
    assert cli("evaluate", "patterns", "--data", sonatas, "--save-weights", "weights.json").exit_code == 0
    weights = json.loads((tmp_path / "weights.json").read_text())
    assert weights["final"].keys() == bundled_weights().final.keys()
    assert weights["final"]["count"] > 0
    table = json.loads(cli("evaluate", "patterns", "--data", sonatas, "--json").stdout)
    assert table["scores"]["Held out"]["three_layer"]["mean"] > 0.15
