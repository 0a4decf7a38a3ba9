"""The losses, for Motivic's training loop and for `MotifModel(labels=...)` alike."""

import warnings
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

LOSSES = ("vicreg", "triplet", "enhanced_triplet", "contrastive")
VARIANCE_EPSILON = 1e-4


def variance_loss(views: Tensor) -> Tensor:
    """How far each dimension's spread over the batch falls short of 1. `views` is (2, batch, size)."""
    return (1 - (views.var(1) + VARIANCE_EPSILON).sqrt()).relu().mean()


def covariance_loss(views: Tensor) -> Tensor:
    """The squared covariances between different dimensions, per dimension, summed over (2, batch, size)."""
    _, batch, size = views.shape
    centred = views - views.mean(1, keepdim=True)
    squares = (centred.mT @ centred / (batch - 1)).square()
    return (squares * (1 - torch.eye(size, device=views.device))).sum() / size


def contrastive_loss(anchors: Tensor, positives: Tensor, related: Tensor, temperature: float) -> Tensor:
    """InfoNCE on cosines, both ways. Pairs that are `related` (batch, batch) never count as negatives."""
    cosines = functional.normalize(anchors, dim=-1) @ functional.normalize(positives, dim=-1).T
    own = torch.eye(len(anchors), dtype=torch.bool, device=anchors.device)
    logits = (cosines / temperature).masked_fill(related & ~own, -torch.inf)
    return -(logits.log_softmax(0).diagonal() + logits.log_softmax(1).diagonal()).mean() / 2


class Objective(nn.Module):
    """One of `LOSSES`. The arguments after `embedding_size` are the keys of a recipe."""

    def __init__(
        self,
        embedding_size: int,
        loss: str = "contrastive",
        temperature: float = 0.1,
        margin: float = 1.0,
        expander_size: int = 512,
        vicreg_weights: Sequence[float] = (25, 25, 1),
    ) -> None:
        super().__init__()
        if loss not in LOSSES:
            raise ValueError(f"unknown loss {loss!r}: choose among {', '.join(LOSSES)}")
        self.loss, self.temperature, self.margin, self.weights = loss, temperature, margin, vicreg_weights
        if loss == "vicreg":
            size = expander_size
            self.expander = nn.Sequential(
                nn.Linear(embedding_size, size),
                nn.ReLU(),
                nn.Linear(size, size),
                nn.ReLU(),
                nn.Linear(size, size),
            )

    def forward(self, views: Tensor, related: Tensor) -> dict[str, Tensor]:
        """Score a batch.

        Args:
            views: (views, batch, size): anchors, their positives and, for a triplet loss, their negatives.
            related: (batch, batch): whether positive j could have been drawn for anchor i.

        Returns:
            The "loss" and, for VICReg, its three terms.
        """
        if self.loss == "contrastive":
            return {"loss": contrastive_loss(views[0], views[1], related, self.temperature)}
        if self.loss != "vicreg":  # the two triplet losses differ only in how negatives are drawn
            return {"loss": functional.triplet_margin_loss(views[0], views[1], views[2], self.margin)}
        views = self.expander(views[:2].to(next(self.parameters()).dtype)).to(views.dtype)
        # The weights 25/25/1 assume that invariance is a mean over all elements.
        terms = {
            "invariance": functional.mse_loss(views[0], views[1]),
            "variance": variance_loss(views),
            "covariance": covariance_loss(views),
        }
        loss = torch.stack([weight * term for weight, term in zip(self.weights, terms.values(), strict=True)])
        return {"loss": loss.sum(), **terms}

    def of_labels(self, vectors: Tensor, labels: Tensor) -> Tensor:
        """The loss of (bars, size) vectors, with a label for each. A negative label stands for none.

        A bar's positive is the next in the batch with its label, and its negative the next with another.
        """
        vectors, labels = vectors[labels >= 0], labels[labels >= 0]
        rows, same = torch.arange(len(labels), device=labels.device), labels[:, None] == labels
        anchors = rows[same.sum(1) > 1]
        if not len(anchors) or same.all():
            warnings.warn(
                "a batch needs two bars of one label and one of another: use larger ones", stacklevel=1
            )
            return 0 * vectors.sum()
        ahead = (rows - anchors[:, None] - 1) % len(rows)
        positives, negatives = (
            (ahead + len(rows) * barred).argmin(1) for barred in (~same[anchors], same[anchors])
        )
        return self(vectors[torch.stack([anchors, positives, negatives])], same[anchors][:, positives])[
            "loss"
        ]
