"""The benchmark, and the data that it takes."""

import json
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from huggingface_hub import ModelCard
from small_corpus import labeled_rows, passage_rows, write_small_corpus

import motivic
from motivic.corpus.folder import write_dataset
from motivic.corpus.labelled import read_labelled
from motivic.evaluation.retrieval import Distances

NOTE = [0, 1, 60, 80]


def intervals(passages):
    return [np.diff(notes[:, 2]) for notes in passages]


def pitches(passages):
    return [notes[:, 2] for notes in passages]


@pytest.fixture
def data(tmp_path):
    write_small_corpus(tmp_path / "data" / "bars")
    card = "---\npretty_name: Tunes\n---\n"
    write_dataset(tmp_path / "data" / "tunes", {"passages": {"test": passage_rows()}}, card)
    write_dataset(tmp_path / "data" / "unrelated", {"songs": {"test": pa.table({"song": ["a"]})}}, "")
    return tmp_path / "data"


def test_one_table_has_every_set_and_the_figures_of_the_detailed_one(cli, data):
    table = json.loads(cli("evaluate", "benchmark", "--data", data, "--json").stdout)
    assert list(table["measures"]) == ["Tunes/map", "Small/precision@5", "Small/map", "Small/map_within_song"]
    scores = table["scores"]
    detailed = json.loads(cli("evaluate", "--data", data / "bars", "--json").stdout)["scores"]
    for row, column in {
        "Bar encoder": "Encoder",
        "Bar encoder, at flat velocity": "At flat velocity",
        "Blurred roll": "Blurred roll",
    }.items():
        assert scores[row]["Small/map"] == detailed[column]["map"]
    assert "Theme encoder, at flat velocity" not in scores
    for name in ("Bar encoder", "Theme encoder"):
        assert scores[f"{name}, random weights"]["Small/map"] != scores[name]["Small/map"]
    for name in ("Theme encoder", "Chroma in the best key", "Interval n-grams"):
        assert scores[name]["Tunes/map"]["low"] > 0.95
    assert scores["Chance"]["Tunes/map"]["high"] < 0.35
    # The same random weights, whatever was drawn before.
    again = json.loads(cli("evaluate", "--data", data / "tunes", "--json").stdout)["scores"]
    assert all(cells["Tunes/map"] == scores[row]["Tunes/map"] for row, cells in again.items())


def test_functions_and_distances_enter_and_passages_are_in_random_keys():
    def by_intervals(passages):
        steps = np.array(intervals(passages))
        return abs(steps[:, None] - steps).sum(axis=2)

    table = motivic.benchmark({"T": passage_rows()}, [intervals, pitches, Distances(by_intervals)], "pitches")
    means = {row: cells["T/map"].mean for row, cells in table.scores.items()}
    assert means["intervals"] == means["by_intervals"] == 1 > means["pitches"]
    gain, own = table.scores["intervals minus pitches"]["T/map"], table.scores["pitches"]["T/map"]
    assert (gain.mean, gain.low, gain.high) == pytest.approx((1 - own.mean, 1 - own.high, 1 - own.low))
    assert f"| {'intervals':{max(map(len, means))}} | 100.0 (100.0 to 100.0) |" in str(table)


@pytest.mark.parametrize(
    ("songs", "labels", "expected"),
    [
        ("aaabbb", "xyxzzw", (1 / 2 + 1 / 2 + 1 + 1) / 4),  # among the passages of its song
        ("aaabbb", "xyxxzw", (1 + 1 + (1 + 2 / 3) / 2) / 3),  # among those of the other song
        ("aaabbb", "xxxyyy", (3 + (1 + 2 / 3) / 2 + (1 + 2 / 5)) / 6),  # among all
    ],
)
def test_the_candidates_of_a_passage_follow_from_its_labels(songs, labels, expected):
    notes = [[[0, length, 60, 80]] for length in (1, 2, 4, 6.5, 8.5, 20)]
    rows = {"song": list(songs), "label": list(labels), "notes": notes}
    table = motivic.benchmark({"T": rows}, {"mine": lambda bars: bars.quarters[:, None]}, config="passages")
    assert table.scores["mine"]["T/map"].mean == pytest.approx(expected)


def test_a_function_in_a_file_enters_and_its_faults_are_named(cli, data, write):
    write(
        "mine.py",
        "def good(bars):\n    print('hi')\n    return [b[:, 0] for b in bars]\nbad = lambda b: 1 / 0",
    )
    call = "evaluate", "benchmark", "--data", data / "bars", "--json", "--function"
    assert json.loads(cli(*call, "mine.py:good").stdout)["scores"]["mine.py:good"]["Small/map"]["low"] == 1
    for function, cause in {
        "mine.py:bad": "ZeroDivisionError",
        "mine.py:other": "has no function other",
        "absent:good": "No module named 'absent'",
        "builtins:len": "one row of finite numbers",
        "builtins:repr": "gave no array",
        "good": "FILE.py:NAME",
    }.items():
        assert cause in cli(*call, function).stderr
    assert "only: Bar encoder, Theme" in cli(*call[:-1], "--against", "Bar").stderr


def test_distances_of_another_shape_are_refused():
    with pytest.raises(motivic.MotivicError, match="must be 24 rows of 24 finite numbers"):
        motivic.benchmark(passage_rows(), Distances(lambda bars: np.zeros((23, 24))))


@pytest.mark.parametrize("own_code", [False, True])
def test_a_saved_theme_encoder_enters_and_gets_the_table_on_its_card(cli, data, own_code):
    shutil.copytree(motivic.THEME_MODEL, "secret", ignore=shutil.ignore_patterns("*.md", "*.onnx"))
    with Path("secret/modeling_theme.py").open("a") as code:
        code.write("# changed\n")
    options = ["--model", "secret", "--json", "--write-card", "card.md"] + ["--trust-remote-code"] * own_code
    scores = json.loads(cli("evaluate", "benchmark", "--data", data, *options).stdout)["scores"]
    mine = scores["This model"]["Small/map"]
    assert mine == pytest.approx(scores["Theme encoder"]["Small/map"], abs=1e-3)
    assert ("This model, random weights" in scores) == own_code
    card = ModelCard.load("card.md")
    assert card.data.eval_results[2].metric_value == round(100 * mine["mean"], 1)
    assert "| This model " in card.text and "secret" not in card.content


@pytest.mark.parametrize(
    ("files", "given", "card"),
    [
        (["mine/bars.parquet"], "mine/bars.parquet", ""),
        (["mine/a.parquet", "mine/b.parquet"], "mine", ""),
        (["mine/data/dev-00000-of-00001.parquet"], "mine", ""),
        (["mine/labeled/test/0.parquet"], "mine", ""),
        (["mine/x.parquet"], "mine", "- config_name: a\n  data_files:\n  - {split: b, path: x*}"),
    ],
)
def test_ordinary_parquet_scores_as_the_built_data_set_does(cli, data, files, given, card):
    rows = labeled_rows().to_pylist()
    for number, file in enumerate(map(Path, files)):
        file.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.Table.from_pylist(rows[number :: len(files)]), file)
    if card or file.parent.name != "mine":
        pq.write_table(labeled_rows(7), file.with_name("train.parquet").as_posix().replace("test/", ""))
        Path("mine/README.md").write_text(card and f"---\nconfigs:\n{card}\n---\n")
    found, built = (cli("evaluate", "--data", each, "--json").stdout for each in (given, data / "bars"))
    assert json.loads(found)["scores"]["Encoder"]["map"] == pytest.approx(
        json.loads(built)["scores"]["Encoder"]["map"]
    )
    assert "mine" not in found


def test_rows_in_memory_lose_their_padding_and_those_without_a_label():
    import datasets

    rows = [{"notes": [[40, 1, 60, 80], [0, 0, 0, 0]], "label": label} for label in (9, 3, None, -1, 3, 5)]
    found = read_labelled(datasets.Dataset.from_list(rows).select(range(1, 6)))
    assert found.are_passages and found.labels.tolist() == [3, 3, 5]
    assert found.bars.notes.tolist() == [NOTE] * 3


@pytest.mark.parametrize("none", [None, ""])
def test_rows_without_a_label_need_nothing_else(none):
    rows = [{"notes": [[9, 1, 60, 80]], "label": label, "song": "a"} for label in "xxy"]
    unlabelled = [{"notes": notes, "label": none, "song": None} for notes in ([], None)]
    assert read_labelled(unlabelled + rows).labels.tolist() == list("xxy")
    with pytest.raises(motivic.MotivicError, match="row 5 has no song"):
        read_labelled([*unlabelled, *rows, rows[0] | {"song": None}])


def test_a_single_group_is_not_resampled():
    rows = [{"notes": [NOTE], "label": label, "group": "all"} for label in "xxy"]
    assert read_labelled(rows).groups.tolist() == list("xxy")


def test_the_caption_counts_passages_that_have_nothing_to_find_in_other_songs():
    notes = [[0, 1, 60, 80], [9, 1, 62, 80]]
    rows = [{"notes": notes, "label": label, "song": song} for label, song in ["xa", "xb", "ya", "ya", "zb"]]
    assert "Not scored: 2 whose label recurs only in their own song" in str(motivic.benchmark(rows))


def test_a_misspelt_config_and_a_model_in_memory_are_refused():
    with pytest.raises(motivic.MotivicError, match="no config passage:"):
        motivic.benchmark(passage_rows(), config="passage")
    with pytest.raises(motivic.MotivicError, match="enter that folder"):
        motivic.benchmark(passage_rows(), motivic.ThemeModel.from_pretrained(motivic.THEME_MODEL))


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"label": None, "motif": [1, 1, 2]}, "lacks the column label; its columns are notes, motif"),
        ({"notes": ["C D", "E", "F"]}, "the column notes holds string"),
        ({"notes": [NOTE] * 3}, "must hold lists of (onset, duration, pitch, velocity)"),
        ({"notes": [[NOTE], [NOTE, NOTE[:3]], [NOTE]]}, "row 1 has a note that is not the four numbers"),
        ({"notes": [[NOTE], None, [NOTE]]}, "row 1 has no value for notes"),
        ({"notes": [[NOTE], [NOTE], [[0, None, 60, 80]]]}, "row 2 has a value that is missing"),
        ({"notes": [[[0, 1, 440, 80]]] * 3}, "row 0 has a pitch outside"),
        ({"notes": [[[0, 1, 60, 0.5]]] * 3}, "row 0 has a velocity outside"),
        ({"notes": [[[9, 1, 60, 80]], [], [NOTE]]}, "row 1 is a passage without notes"),
        ({"notes": [[[9, 1, 60, 80]]] * 3, "bar_quarters": [9, 3, 3]}, "row 1 has a note outside its bar"),
        ({"bar_quarters": ["3/4"] * 3}, "a number above 0 as its bar_quarters"),
        ({"label": [[1], [1], [2]]}, "must hold one number or name"),
        ({"label": [1, 2, 3]}, "two rows must share a label"),
        ({"song": ["a", None, "b"]}, "row 1 has no song"),
    ],
)
def test_wrong_columns_are_named(cli, columns, cause):
    columns = {"notes": [[NOTE]] * 3, "label": [1, 1, 2]} | columns
    pq.write_table(pa.table({name: each for name, each in columns.items() if each}), "rows.parquet")
    result = cli("evaluate", "benchmark", "--data", "rows.parquet")
    assert (result.exit_code, cause in result.stderr) == (1, True), result.stderr


def test_what_is_no_data_set_is_named(cli, write):
    assert "cannot read it as Parquet" in cli("evaluate", "--data", write("rows.csv", "a,b")).stderr
    assert "neither motivic.json nor Parquet" in cli("evaluate", "benchmark", "--data", ".").stderr
