import json
import shutil

import bps_motif
import datasets
import fugues
import jkupdd
import numpy as np
import pytest
from click.testing import CliRunner

from motivic.evaluation.patterns import mirex_scores, subject_scores
from motivic.evaluation.patterns_data import song_of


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


def test_the_annotations_score_1_and_nothing_scores_0():
    annotated = [[np.arange(4), np.arange(10, 14)], [np.arange(20, 29), np.arange(40, 48)]]
    assert set(mirex_scores(annotated, annotated).values()) == {1}
    assert set(mirex_scores([], annotated).values()) == {0}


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


def test_the_bundled_models_find_and_follow_annotated_motifs(sonatas, cli):
    tables = cli("evaluate", "patterns", "--data", sonatas, "--json").stdout.splitlines()
    found, followed = (json.loads(table)["scores"]["Motivic"] for table in tables)
    assert found["three_layer"]["mean"] >= 0.3
    assert followed["f1"]["mean"] >= 0.5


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
