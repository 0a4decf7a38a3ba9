"""The regression that chooses among barrings."""

import torch
from torch import Tensor, nn

from motivic.models.base import NetworkConfig, NetworkModel


class BarringConfig(NetworkConfig):
    model_type = "motivic-barring"
    traits: int = 11


class BarringModel(NetworkModel):
    """A conditional logit that scores each way of barring a piece by a weighted sum of its traits."""

    config_class = BarringConfig

    def __init__(self, config: BarringConfig) -> None:
        super().__init__(config)
        self.weights = nn.Parameter(torch.zeros(config.traits))
        self.post_init()

    def forward(self, traits: Tensor) -> dict[str, Tensor]:
        return {"scores": traits @ self.weights}

    def example_inputs(self, count: int) -> dict[str, Tensor]:
        return {"traits": torch.rand(count, self.config.traits)}
