import itertools
import json

import numpy as np
import pytest
from sklearn.metrics import average_precision_score
from small_corpus import labeled_rows, write_small_corpus

from motivic import MotivicError
from motivic.bars import Bars
from motivic.corpus.rows import table_bars
from motivic.evaluation import RETRIEVAL_METRIC
from motivic.evaluation.baselines import BASELINES, interval_roll, piano_roll
from motivic.evaluation.intervals import bootstrap_interval
from motivic.evaluation.retrieval import score_retrieval


def one_bar(notes, quarters=4.0):
    return Bars(np.array(notes, dtype=float).reshape(-1, 4), np.array([0, len(notes)]), np.array([quarters]))


def test_scores_worked_by_hand():
    # The right answers come 1st, 2nd, 3rd and 2nd; the last bar has none.
    result = score_retrieval([[0], [3], [5], [11], [15]], [0, 0, 1, 1, 2], ["x", "x", "x", "x", "y"], ks=[2])
    np.testing.assert_allclose(result.per_query["map"], [1, 1 / 2, 1 / 3, 1 / 2, np.nan])
    np.testing.assert_allclose(result.per_query["map_within_song"], [1, 1 / 2, 1 / 3, 1, np.nan])
    np.testing.assert_allclose(result.recall, [1 / 4, 3 / 4, 1, 1])
    np.testing.assert_allclose(result.precision, [1 / 4, 3 / 8, 1 / 3, 1 / 4])
    means = result.means()
    assert (means["precision@2"], means["recall@2"], means["f1@2"]) == pytest.approx((3 / 8, 3 / 4, 1 / 2))
    assert means["pr_auc"] == pytest.approx(1 / 16 + (5 / 16) / 2 + (17 / 48) / 4)


def test_average_precision_agrees_with_scikit_learn():
    random = np.random.default_rng(0)
    vectors, labels = random.normal(size=(40, 3)), np.arange(40) % 5
    expected = []
    for query in range(40):
        others = np.arange(40) != query
        nearness = -np.linalg.norm(vectors[others] - vectors[query], axis=1)
        expected.append(average_precision_score(labels[others] == labels[query], nearness))
    np.testing.assert_allclose(score_retrieval(vectors, labels).per_query["map"], expected)


@pytest.mark.parametrize("seed", range(5))
def test_ties_score_the_mean_over_every_row_order(seed):
    random = np.random.default_rng(seed)
    vectors, labels = random.integers(2, size=(7, 2)), np.array([0, 0, 0, 0, 1, 1, 2])
    distances = ((vectors - vectors[0]) ** 2).sum(axis=1)
    rankings = [sorted(order, key=distances.__getitem__) for order in itertools.permutations(range(1, 7))]
    right = labels[rankings] == 0
    precision = right.cumsum(axis=1) / np.arange(1, 7)
    scores = score_retrieval(vectors, labels, ks=[2]).per_query
    assert scores["precision@2"][0] == pytest.approx(precision[:, 1].mean())
    assert scores["map"][0] == pytest.approx(precision[right].mean())


def test_a_collapsed_encoder_scores_chance_though_rows_are_sorted_by_label():
    result = score_retrieval(np.full((60, 8), 0.3), np.repeat(np.arange(10), 6))
    np.testing.assert_allclose(result.precision, 5 / 59)


def test_row_order_never_matters():
    random = np.random.default_rng(1)
    vectors, labels = random.normal(size=(9, 33))[random.integers(9, size=70)], random.integers(8, size=70)
    order = random.permutation(70)
    shuffled = score_retrieval(vectors[order], labels[order], labels[order] // 2).means()
    assert score_retrieval(vectors, labels, labels // 2).means() == pytest.approx(shuffled)


@pytest.mark.parametrize(
    ("vectors", "labels", "message"),
    [
        (np.empty((0, 2)), [], "nothing to retrieve"),
        ([[0], [1]], [0, 1], "nothing to retrieve"),
        ([[0], [np.nan]], [0, 0], "NaN"),
        ([[0], [1]], [0], "one label"),
    ],
)
def test_what_cannot_be_scored_is_refused(vectors, labels, message):
    with pytest.raises(MotivicError, match=message):
        score_retrieval(vectors, labels)


def test_evaluate_loads_the_same_measure(tmp_path):
    import evaluate

    rows = labeled_rows()
    vectors, labels, songs = BASELINES["Blurred roll"](table_bars(rows)), rows["label"], rows["song"]
    metric = evaluate.load(RETRIEVAL_METRIC, cache_dir=str(tmp_path))
    scores = metric.compute(predictions=vectors, references=labels.to_pylist(), songs=songs.to_pylist())
    assert scores == pytest.approx(score_retrieval(vectors, labels, songs).means())
    names = [f"motif {label}" for label in labels.to_pylist()]
    metric.add(prediction=vectors[0], reference=names[0], songs="a")
    for batch in (slice(1, 20), slice(20, None)):
        metric.add_batch(predictions=vectors[batch], references=names[batch], songs=songs.to_pylist()[batch])
    assert metric.compute() == pytest.approx(scores)
    assert set(scores) - set(metric.compute(predictions=vectors, references=names)) == {"map_within_song"}


def test_a_note_fills_the_steps_from_its_onset_up_to_its_offset():
    roll = piano_roll(
        one_bar([(0.2, 0.35, 60, 80), (3.75, 9, 24, 80), (1, 0.1, 70, 80), (0, 0.125, 120, 80)])
    )
    assert np.argwhere(roll[0]).tolist() == [[0, 72], [1, 36], [2, 36], [3, 36], [30, 0], [31, 0]]


def test_the_interval_roll_ignores_transposition():
    notes = np.array([(0, 1, 48, 80), (1, 2, 55, 80)])
    assert (interval_roll(one_bar(notes)) == interval_roll(one_bar(notes + np.array([0, 0, 5, 0])))).all()


@pytest.mark.parametrize("baseline", BASELINES.values())
def test_baselines_take_any_bar(baseline):
    notes = np.array([(0, 1, 48, 80), (1, 2, 55, 80), (3, 1, 64, 80)])
    shorter = one_bar(notes * [0.75, 0.75, 1, 1], quarters=3)
    np.testing.assert_allclose(baseline(shorter), baseline(one_bar(notes)))
    assert baseline(shorter).any()
    assert not baseline(one_bar([])).any()


def test_an_interval_matches_the_normal_approximation():
    values = np.random.default_rng(0).normal(size=400)
    margin = 1.96 * values.std() / 20
    expected = values.mean() + np.array([0, -margin, margin])
    assert bootstrap_interval(np.append(values, np.nan)) == pytest.approx(expected, abs=0.01)


def test_copies_within_a_group_do_not_narrow_the_interval():
    values = np.random.default_rng(0).random(20)
    copies = bootstrap_interval(np.repeat(values, 50), np.repeat(np.arange(20), 50))
    assert copies == pytest.approx(bootstrap_interval(values))


def test_the_command_prints_the_encoder_beside_the_baselines(cli, tmp_path):
    corpus = write_small_corpus(tmp_path / "corpus")
    scores = json.loads(cli("evaluate", "--data", corpus, "--json").stdout.splitlines()[0])["scores"]
    assert list(scores) == ["Encoder", "At flat velocity", "Interval piano roll", "Blurred roll"]
    rows = labeled_rows()
    expected = score_retrieval(interval_roll(table_bars(rows)), rows["label"], rows["song"]).interval("f1@20")
    assert tuple(scores["Interval piano roll"]["f1@20"].values()) == pytest.approx(expected)
    assert (
        "{:.1f} ({:.1f} to {:.1f})".format(*100 * np.array(expected))
        in cli("evaluate", "--data", corpus).stdout
    )


def test_the_command_names_a_missing_config(cli, tmp_path):
    result = cli("evaluate", "--data", write_small_corpus(tmp_path / "corpus"), "--config", "synthetic")
    assert (result.exit_code, "no synthetic/validation, only labeled/train" in result.stderr) == (1, True)
