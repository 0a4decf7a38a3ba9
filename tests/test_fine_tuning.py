"""Fitting the encoders to new labels, as docs/research.md does."""

import numpy as np
import pytest
import torch
from transformers import AutoFeatureExtractor, AutoModel, Trainer, TrainingArguments

import motivic
from motivic.evaluation.retrieval import score_retrieval

motivic.MotifModel, motivic.ThemeModel  # noqa: B018 - so that the Auto classes know them


def rows_of(seed, labels=12, each=6):
    """A label is a line of pitches, in any rhythm. The bundled bar encoder goes mostly by the rhythm."""
    random, rows = np.random.default_rng(seed), []
    for label in range(labels):
        pitches = 66 + random.integers(-9, 10, 8)
        for _ in range(each):
            lengths = random.choice([0.1, 0.5], 8)
            notes = np.column_stack(
                [np.arange(8) / 2 + random.choice([0, 0.25], 8), lengths, pitches, [80] * 8]
            )
            rows.append({"notes": notes.tolist(), "label": f"motif {label}"})
    return rows


def load(name):
    return AutoModel.from_pretrained(name), AutoFeatureExtractor.from_pretrained(name)


def score(model, extractor, rows):
    with torch.no_grad():
        vectors = model.eval()(**extractor.collate([{"notes": row["notes"]} for row in rows])).pooler_output
    return score_retrieval(vectors, [row["label"] for row in rows]).means()["map"]


@pytest.mark.parametrize("name", [motivic.DEFAULT_MODEL, motivic.THEME_MODEL], ids=["bars", "themes"])
def test_training_on_pairs_gains_on_labels_that_it_never_saw(name, tmp_path):
    (model, extractor), unseen = load(name), rows_of(1)
    before, pairs = score(model, extractor, unseen), motivic.LabelPairs(rows_of(0, 60), extractor)
    arguments = TrainingArguments(
        tmp_path, per_device_train_batch_size=24, learning_rate=1e-3, max_steps=30, use_cpu=True
    )
    Trainer(model, arguments, pairs.collate, pairs).train()
    assert 1 - score(model, extractor, unseen) < 0.9 * (1 - before)


def test_every_row_of_a_batch_has_a_positive_and_lone_labels_are_left_out():
    rows = rows_of(0, 40, 2) + [row | {"label": "alone"} for row in rows_of(1, 1, 1)]
    pairs = motivic.LabelPairs(rows, load(motivic.DEFAULT_MODEL)[1])
    assert len(pairs) == 80 and all(first != second for first, second in (pairs[n] for n in range(80)))
    labels = pairs.collate([pairs[index] for index in (0, 7, 33)])["labels"]
    assert labels[::2].tolist() == labels[1::2].tolist() and len(set(labels.tolist())) == 3


def test_a_fitted_distance_gains_and_is_saved(tmp_path, cli):
    (model, extractor), unseen = load(motivic.DEFAULT_MODEL), rows_of(1)
    before = score(model, extractor, unseen)
    motivic.fit_distance(model, rows_of(0, 60))
    after = score(model, extractor, unseen)
    assert after > before + 0.1
    motivic.fit_distance(model, rows_of(0, 60))
    assert score(model, extractor, unseen) == after

    for part in (model, extractor):
        part.save_pretrained(tmp_path / "tuned")
    assert score(*load(tmp_path / "tuned"), unseen) == after
    assert cli("analyze", "--model", tmp_path / "tuned", "--json").exit_code == 0


def test_a_distance_needs_the_bar_encoder_and_bars_that_vary():
    with pytest.raises(motivic.MotivicError, match="for the bar encoder"):
        motivic.fit_distance(load(motivic.THEME_MODEL)[0], rows_of(0))
    with pytest.raises(motivic.MotivicError, match="all alike"):
        motivic.fit_distance(load(motivic.DEFAULT_MODEL)[0], rows_of(0, 3, 1) * 2)
