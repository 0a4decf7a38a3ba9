"""Each loss against values computed independently, with plain loops and numpy."""

import math

import numpy as np
import pytest
import torch

from motivic.models.bar_encoder.losses import Objective
from motivic.models.bar_encoder.thesis_network import QuickDropout
from motivic.training.tasks.bar_encoder.recipe import EncoderRecipe


def terms(vectors, related=None, **settings):
    recipe = EncoderRecipe(steps=1, **settings)
    objective = Objective(vectors.shape[-1], **recipe.loss_settings).double()
    found = objective(torch.tensor(vectors), related)
    return objective, {name: term.item() for name, term in found.items()}


@pytest.mark.parametrize("seed", range(3))
def test_vicreg(seed):
    vectors = np.random.default_rng(seed).normal(0, 12, (2, 9, 5))
    objective, found = terms(vectors, loss="vicreg", expander_size=7)
    w1, b1, w2, b2, w3, b3 = (each.detach().numpy() for each in objective.parameters())
    views = np.maximum(np.maximum(vectors @ w1.T + b1, 0) @ w2.T + b2, 0) @ w3.T + b3
    invariance = np.mean((views[0] - views[1]) ** 2)
    spreads = [math.sqrt(np.var(view[:, j], ddof=1) + 1e-4) for view in views for j in range(7)]
    variance = np.mean([max(0, 1 - spread) for spread in spreads])
    pairs = [(i, j) for i in range(7) for j in range(7) if i != j]
    covariance = sum(np.cov(view.T)[pair] ** 2 for view in views for pair in pairs) / 7
    assert min(invariance, variance, covariance) > 0
    loss = 25 * invariance + 25 * variance + covariance
    assert found == pytest.approx(
        {"loss": loss, "invariance": invariance, "variance": variance, "covariance": covariance}
    )


def test_the_expander_has_the_size_in_the_thesis():
    objective = Objective(128, "vicreg")
    assert round(sum(each.numel() for each in objective.parameters()), -5) == 600_000


@pytest.mark.parametrize("loss", ["triplet", "enhanced_triplet"])
def test_triplet(loss):
    anchors, positives, negatives = [[0, 0], [1, 1]], [[3, 4], [1, 2]], [[0, 2], [7, 9]]
    _, found = terms(np.array([anchors, positives, negatives], dtype=float), loss=loss)
    # Distances 5 and 2 give 5 - 2 + 1; distances 1 and 10 are beyond the margin.
    assert found["loss"] == pytest.approx((4 + 0) / 2, abs=1e-5)


def test_contrastive_leaves_related_bars_out_of_the_negatives():
    vectors = np.random.default_rng(0).normal(size=(2, 4, 3))
    related = torch.eye(4, dtype=torch.bool)
    related[0, 2] = True
    _, found = terms(vectors, related, loss="contrastive", temperature=0.2)

    def weight(i, j):
        a, b = vectors[0, i], vectors[1, j]
        return 0 if (i, j) == (0, 2) else math.exp(a @ b / np.linalg.norm(a) / np.linalg.norm(b) / 0.2)

    forwards = [weight(i, i) / sum(weight(i, j) for j in range(4)) for i in range(4)]
    backwards = [weight(j, j) / sum(weight(i, j) for i in range(4)) for j in range(4)]
    assert found["loss"] == pytest.approx(-np.log(forwards + backwards).mean())


def test_quick_dropout_drops_its_share_everywhere_and_keeps_the_mean():
    torch.manual_seed(0)
    dropout, ones = QuickDropout(0.1), torch.ones(50_001, 4)
    dropped = dropout(ones)
    assert (dropped == 0).float().mean(0).tolist() == pytest.approx([0.1] * 4, abs=0.005)
    assert dropped.mean().item() == pytest.approx(1, abs=0.005)
    assert dropout(ones[:3, :3]).shape == (3, 3)
    assert torch.equal(dropout.eval()(ones), ones)
