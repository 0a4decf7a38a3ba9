"""The network that finds beats in a performance."""

import torch
from torch import Tensor, nn

from motivic.models.base import NetworkConfig, NetworkModel


class BeatsConfig(NetworkConfig):
    model_type = "motivic-beats"
    features: int = 216
    width: int = 96
    layers: int = 3
    counts: int = 18  # each beat of a bar of two, three or four: off it, and on it
    phases: int = 12  # equal parts of the beat
    lengths: int = 36  # classes of length, for the beat and the bar


class BeatsModel(NetworkModel):
    """Bidirectional LSTMs that say where each attack falls in the beat and the bar, and how long both are."""

    config_class = BeatsConfig

    def __init__(self, config: BeatsConfig) -> None:
        super().__init__(config)
        width, layers = config.width, range(config.layers)
        self.sizes = {
            "count": config.counts,
            "phase": config.phases,
            "beat": config.lengths,
            "bar": config.lengths,
        }
        self.input = nn.Sequential(
            nn.Linear(config.features, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in layers)
        self.lstms = nn.ModuleList(nn.LSTM(width, width, bidirectional=True) for _ in layers)
        self.mixes = nn.ModuleList(nn.Linear(2 * width, width) for _ in layers)
        self.hidden = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU())
        self.output = nn.Linear(2 * width, sum(self.sizes.values()))
        self.post_init()

    def forward(self, attacks: Tensor) -> dict[str, Tensor]:
        """From (attacks, performances, features) to the log probabilities of each output's classes."""
        hidden = self.input(attacks)
        for norm, lstm, mix in zip(self.norms, self.lstms, self.mixes, strict=True):
            hidden = hidden + mix(lstm(norm(hidden))[0])
        logits = self.output(self.hidden(hidden)).float().split(list(self.sizes.values()), dim=-1)
        return {name: each.log_softmax(-1) for name, each in zip(self.sizes, logits, strict=True)}

    def example_inputs(self, count: int) -> dict[str, Tensor]:
        return {"attacks": torch.rand(count, 1, self.config.features)}
