"""The network that links note to note."""

import torch
from torch import Tensor, nn

from motivic.models.base import NetworkConfig, NetworkModel


class VoicesConfig(NetworkConfig):
    model_type = "motivic-voices"
    traits: int = 12


class VoicesModel(NetworkModel):
    """A logistic regression that says how likely one note is to lead to another in a melodic line."""

    config_class = VoicesConfig

    def __init__(self, config: VoicesConfig) -> None:
        super().__init__(config)
        self.regression = nn.Linear(config.traits, 1)
        self.post_init()

    def forward(self, traits: Tensor) -> dict[str, Tensor]:
        """For (links, traits), as `Voices.link_traits` gives them."""
        return {"log_odds": self.regression(traits)[:, 0]}

    def example_inputs(self, count: int) -> dict[str, Tensor]:
        return {"traits": torch.rand(count, self.config.traits)}
