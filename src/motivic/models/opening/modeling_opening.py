"""The network that finds the first note of the main theme."""

import torch
from torch import Tensor, nn

from motivic.models.base import NetworkConfig, NetworkModel


class OpeningConfig(NetworkConfig):
    model_type = "motivic-opening"
    traits: int = 22
    width: int = 32
    dropout: float = 0.1


class OpeningModel(NetworkModel):
    """A bidirectional LSTM that reads the start of a tune, and says on which note the theme starts."""

    config_class = OpeningConfig

    def __init__(self, config: OpeningConfig) -> None:
        super().__init__(config)
        width = config.width
        self.input = nn.Sequential(nn.Linear(config.traits, width), nn.ReLU(), nn.Dropout(config.dropout))
        self.memory = nn.LSTM(width, width, batch_first=True, bidirectional=True)
        self.output = nn.Sequential(nn.Linear(3 * width, width), nn.ReLU(), nn.Linear(width, 1))
        self.post_init()

    def forward(self, traits: Tensor) -> dict[str, Tensor]:
        """From (pieces, notes, traits) to a score for each note, whose softmax is its probability."""
        hidden = self.input(traits)
        return {"scores": self.output(torch.cat([hidden, self.memory(hidden)[0]], -1))[..., 0]}

    def example_inputs(self, count: int) -> dict[str, Tensor]:
        return {"traits": torch.rand(1, count, self.config.traits)}
