"""Fits an encoder to new labels: pairs for transformers' `Trainer`, and the bar encoder's distance."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import nn

from motivic.corpus.labelled import BAR_CONFIG, Data, read_labelled
from motivic.encoder.runtime import run_model
from motivic.errors import MotivicError

SHRINKAGE = 0.3  # of the mean variance, which is added in every direction, since labels are few


class LabelPairs(torch.utils.data.Dataset):
    """Each labelled row with another of its label, drawn anew each time, so that every batch has positives.

    Give it to a `Trainer` as the data set, and its `collate` as the collator. A batch size counts pairs.

    Args:
        data: Rows with `notes` and `label`, as `motivic.benchmark` takes them. Of a data set, "train".
        extractor: The feature extractor of the bar encoder or of the theme encoder.
    """

    def __init__(self, data: Data, extractor: Any) -> None:
        self.extractor, self.of_bars = extractor, "notes" in extractor.model_input_names
        self.rows = read_labelled(data, BAR_CONFIG if self.of_bars else None, usual_splits=["train"])
        _, self.labels, counts = np.unique(self.rows.labels, return_inverse=True, return_counts=True)
        self.members = np.split(self.labels.argsort(kind="stable"), counts.cumsum()[:-1])
        self.anchors = np.flatnonzero(counts[self.labels] > 1)

    def __len__(self) -> int:
        return len(self.anchors)

    def __getitem__(self, index: int) -> tuple[int, int]:
        anchor = int(self.anchors[index])
        others = np.setdiff1d(self.members[self.labels[anchor]], anchor)
        return anchor, int(others[torch.randint(len(others), ())])  # a Trainer seeds torch

    def collate(self, pairs: Sequence[tuple[int, int]]) -> Any:
        """The model's inputs and `labels` for some pairs."""
        bars = self.rows.bars.take(rows := np.ravel(pairs))
        length = "bar_quarters" if self.of_bars else "length"
        return self.extractor.collate(
            [
                {"notes": bars[index], length: bars.quarters[index], "label": label}
                for index, label in enumerate(self.labels[rows].tolist())
            ]
        )


def fit_distance(model: Any, data: Data) -> None:
    """Add a last layer to a bar encoder that shrinks whatever varies among the bars of one label.

    This is within-class covariance normalisation. It also reweighs the fixed half of a vector, which no
    gradient reaches. Call it after any training; a second call replaces the layer.

    Args:
        model: A `MotifModel`, which is changed in place.
        data: Labelled bars, as for `LabelPairs`.
    """
    if not hasattr(model, "distance"):
        raise MotivicError("fit_distance is for the bar encoder, and this is another model")
    rows = read_labelled(data, BAR_CONFIG, usual_splits=["train"])
    _, labels, counts = np.unique(rows.labels, return_inverse=True, return_counts=True)
    model.distance, model.config.fitted_distance = None, False
    vectors = run_model(model.eval(), rows.bars).astype(np.float64)
    np.add.at(sums := np.zeros((len(counts), vectors.shape[1])), labels, vectors)
    within = vectors - (sums / counts[:, None])[labels]
    variances, directions = np.linalg.eigh(within.T @ within / len(within))
    if variances.mean() < np.finfo(np.float32).eps ** 2:
        raise MotivicError("the bars of each label are all alike, so there is no distance to fit")
    weight = directions / np.sqrt(variances / variances.mean() + SHRINKAGE) @ directions.T
    layer = nn.Linear(*weight.shape)
    layer.load_state_dict({"weight": torch.tensor(weight), "bias": torch.tensor(-weight @ vectors.mean(0))})
    model.distance = layer.to(model.device, model.dtype)
    model.config.update({"fitted_distance": True, "format_version": 2})
