import json
import shutil

import bps_motif
import datasets
import fugues
import jkupdd
import numpy as np
import pytest
from click.testing import CliRunner

from motivic.evaluation.patterns import following_scores, mirex_scores, subject_scores, three_layer_f1
from motivic.evaluation.patterns_data import read_annotated, song_of
from motivic.layers.patterns import find_patterns
from motivic.melody.scorer import bundled_scorers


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


@pytest.mark.parametrize(
    ("builder", "option"), [(jkupdd, "--jkupdd"), (bps_motif, "--bps-motif"), (fugues, "--fugues")]
)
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


def test_the_bundled_weights_find_and_follow_annotated_motifs(sonatas):
    pieces = read_annotated(sonatas, "movements")
    found = [
        [[each.line for each in pattern.statements] for pattern in find_patterns(p.song)] for p in pieces
    ]
    assert np.mean([three_layer_f1(each, p.annotated) for each, p in zip(found, pieces, strict=True)]) >= 0.35
    assert np.mean([row["f1"] for p in pieces for row in following_scores(p, bundled_scorers())]) >= 0.55


def test_weights_can_be_refitted_and_scored_held_out(sonatas, cli, tmp_path, monkeypatch):
    monkeypatch.setattr("motivic.evaluation.patterns_fitting.STEPS", 100)
    (tmp_path / "mine.json").write_text("{}")
    assert cli("evaluate", "patterns", "--data", sonatas, "--save-weights", "mine.json").exit_code == 1
    assert cli("evaluate", "patterns", "--data", sonatas, "--save-weights", "weights.json").exit_code == 0
    weights = json.loads((tmp_path / "weights.json").read_text())
    for name, scorer in bundled_scorers()._asdict().items():
        assert list(weights[name])[: len(scorer.traits)] == scorer.traits
    assert weights["statements"]["same_place_in_bar"][0] > 0
    found, followed = map(
        json.loads, cli("evaluate", "patterns", "--data", sonatas, "--json").stdout.splitlines()
    )
    assert found["scores"]["Held out"]["three_layer"]["mean"] > 0.15
    assert followed["scores"]["Held out"]["f1"]["mean"] > 0.4


def test_fugues_load_and_their_subjects_come_first(public_data, cli, tmp_path):
    assert build(fugues, "--fugues", public_data / "fugues", "fugues").exit_code == 0
    first = datasets.load_dataset(str(tmp_path / "fugues"), split="test", cache_dir=tmp_path / "cache")[0]
    assert (first["piece"], len(first["voices"]), len(first["entries"])) == ("wtc1f01", 4, 25)
    table = json.loads(cli("evaluate", "patterns", "--data", "fugues", "--json").stdout)
    assert all(scores["f1"]["mean"] >= 0.88 for scores in table["scores"].values())


def test_entries_are_matched_one_to_one_and_incomplete_ones_count_neither_way():
    figure = [(0, 0.5, 72), (0.5, 0.5, 74), (1, 1.5, 79), (2.5, 0.25, 77), (2.75, 0.25, 76), (3, 1, 71)]
    song = song_of({"piece": "a"}, [[(at + t, d, p) for at in (0, 10, 20, 30) for t, d, p in figure]])
    places = [("S", 0), ("S-inv", 0.5), ("S", 9), ("S-inc", 20), ("S", 32), ("S", 50)]
    scores = subject_scores(song, [{"kind": kind, "onset": onset, "length": 4} for kind, onset in places])
    assert scores == pytest.approx({"precision": 2 / 3, "recall": 2 / 5, "f1": 0.5})
