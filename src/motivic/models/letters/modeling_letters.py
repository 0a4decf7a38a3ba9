"""The network that compares phrases."""

import torch
from torch import Tensor, nn

from motivic.models.base import NetworkConfig, NetworkModel


class LettersConfig(NetworkConfig):
    model_type = "motivic-letters"
    features: int = 113  # which `motivic.layers.form.lettering.pair_inputs` makes
    width: int = 48


class LettersModel(NetworkModel):
    """Says whether two phrases are the same music, even if one is ornamented, moved or in the other mode."""

    config_class = LettersConfig

    def __init__(self, config: LettersConfig) -> None:
        super().__init__(config)
        width = config.width
        self.layers = nn.Sequential(
            nn.Linear(config.features, width),
            nn.ReLU(),
            nn.Linear(width, width),
            nn.ReLU(),
            nn.Linear(width, 1),
        )
        self.post_init()

    def forward(self, pairs: Tensor) -> dict[str, Tensor]:
        """`pairs` is (pairs of phrases, features): how the two compare."""
        return {"log_odds": self.layers(pairs)[:, 0]}

    def example_inputs(self, count: int) -> dict[str, Tensor]:
        return {"pairs": torch.rand(count, self.config.features)}
