"""The grouping's network."""

import torch
from torch import Tensor, nn

from motivic.models.base import NetworkConfig, NetworkModel

from .regressions import DISTANCES, FEATURES


class GroupingConfig(NetworkConfig):
    model_type = "motivic-grouping"


class Regression(nn.Module):
    """On standardised features, of which the first `distances` can only lower the odds."""

    mean: Tensor
    spread: Tensor

    def __init__(self, features: int, distances: int) -> None:
        super().__init__()
        self.distances = distances
        self.weight, self.bias = nn.Parameter(torch.full((features,), 0.1)), nn.Parameter(torch.zeros(1))
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("spread", torch.ones(features))

    def forward(self, features: Tensor) -> Tensor:
        weight = (
            torch.cat([-self.weight[: self.distances].abs(), self.weight[self.distances :]]) / self.spread
        )
        return (weight[None] @ features)[0] + (self.bias - weight @ self.mean)


class GroupingModel(NetworkModel):
    """Four logistic regressions that say how likely two bars of a part are to carry one motif."""

    config_class = GroupingConfig

    def __init__(self, config: GroupingConfig) -> None:
        super().__init__(config)
        self.regressions = nn.ModuleDict(
            {name: Regression(len(names), len(DISTANCES.get(name, []))) for name, names in FEATURES.items()}
        )
        self.post_init()

    def forward(
        self, accompaniment: Tensor, tune: Tensor, is_tune: Tensor, is_noise: Tensor
    ) -> dict[str, Tensor]:
        """From each regression's (features, cases) to its log odds. It may have no cases."""
        inputs = zip(self.regressions.items(), (accompaniment, tune, is_tune, is_noise), strict=True)
        return {f"{name}_odds": regression(features) for (name, regression), features in inputs}

    def example_inputs(self, count: int) -> dict[str, Tensor]:
        return {name: torch.rand(len(names), count + len(name)) for name, names in FEATURES.items()}
