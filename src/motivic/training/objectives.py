"""The losses. An objective takes the global batch's vectors and returns its terms, "loss" among them."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from motivic.training.recipe import Recipe
from motivic.training.sampling import Batch

VARIANCE_EPSILON = 1e-4


def invariance_loss(anchors: Tensor, positives: Tensor) -> Tensor:
    """The mean over all elements of (batch, size), which the weights 25/25/1 assume."""
    return functional.mse_loss(anchors, positives)


def variance_loss(views: Tensor) -> Tensor:
    """How far each dimension's spread over the batch falls short of 1. `views` is (2, batch, size)."""
    return (1 - (views.var(1) + VARIANCE_EPSILON).sqrt()).relu().mean()


def covariance_loss(views: Tensor) -> Tensor:
    """The squared covariances between different dimensions, per dimension, summed over (2, batch, size)."""
    _, batch, size = views.shape
    centred = views - views.mean(1, keepdim=True)
    squares = (centred.mT @ centred / (batch - 1)).square()
    return (squares * (1 - torch.eye(size, device=views.device))).sum() / size


def triplet_loss(anchors: Tensor, positives: Tensor, negatives: Tensor, margin: float) -> Tensor:
    """Each of (batch, size), by Euclidean distance."""
    return functional.triplet_margin_loss(anchors, positives, negatives, margin)


def contrastive_loss(anchors: Tensor, positives: Tensor, related: Tensor, temperature: float) -> Tensor:
    """InfoNCE on cosines, both ways. Pairs that are `related` (batch, batch) never count as negatives."""
    cosines = functional.normalize(anchors, dim=-1) @ functional.normalize(positives, dim=-1).T
    own = torch.eye(len(anchors), dtype=torch.bool, device=anchors.device)
    logits = (cosines / temperature).masked_fill(related & ~own, -torch.inf)
    return -(logits.log_softmax(0).diagonal() + logits.log_softmax(1).diagonal()).mean() / 2


class Objective(nn.Module):
    def __init__(self, recipe: Recipe, embedding_size: int) -> None:
        super().__init__()
        self.recipe = recipe

    def forward(self, vectors: Tensor, batch: Batch) -> dict[str, Tensor]:
        """`vectors` is (views, batch, embedding size), in float32."""
        raise NotImplementedError


class VICReg(Objective):
    def __init__(self, recipe: Recipe, embedding_size: int) -> None:
        super().__init__(recipe, embedding_size)
        size = recipe.expander_size
        self.expander = nn.Sequential(
            nn.Linear(embedding_size, size),
            nn.ReLU(),
            nn.Linear(size, size),
            nn.ReLU(),
            nn.Linear(size, size),
        )

    def forward(self, vectors: Tensor, batch: Batch) -> dict[str, Tensor]:
        views = self.expander(vectors)
        invariance = invariance_loss(views[0], views[1])
        variance, covariance = variance_loss(views), covariance_loss(views)
        weights = self.recipe.vicreg_weights
        loss = weights[0] * invariance + weights[1] * variance + weights[2] * covariance
        return {"loss": loss, "invariance": invariance, "variance": variance, "covariance": covariance}


class Triplet(Objective):
    def forward(self, vectors: Tensor, batch: Batch) -> dict[str, Tensor]:
        anchors, positives, negatives = vectors
        return {"loss": triplet_loss(anchors, positives, negatives, self.recipe.margin)}


class Contrastive(Objective):
    def forward(self, vectors: Tensor, batch: Batch) -> dict[str, Tensor]:
        anchors, positives = vectors
        return {"loss": contrastive_loss(anchors, positives, batch.related, self.recipe.temperature)}


# The two triplet losses differ only in the negatives that the sampler draws.
OBJECTIVES: dict[str, type[Objective]] = {
    "vicreg": VICReg,
    "triplet": Triplet,
    "enhanced_triplet": Triplet,
    "contrastive": Contrastive,
}
