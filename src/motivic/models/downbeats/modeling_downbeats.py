"""The network that finds downbeats in sequenced music."""

from typing import Any

import torch
from torch import Tensor, nn

from motivic.models.base import NetworkConfig, NetworkModel


class DownbeatsConfig(NetworkConfig):
    model_type = "motivic-downbeats"
    features: int = 116
    periodicities: int = 144
    metres: int = 10
    width: int = 64
    # In eighths: common beats, bars and phrases.
    dilations: list[int] | tuple[int, ...] = (1, 2, 4, 3, 8, 6, 16, 12, 32, 24, 8, 2)


class DownbeatsModel(NetworkModel):
    """Dilated convolutions that give each eighth note its odds of starting a bar, and name the metre."""

    config_class = DownbeatsConfig

    def __init__(self, config: DownbeatsConfig) -> None:
        super().__init__(config)
        self.features = nn.Linear(config.features, config.width)
        self.periodicity = nn.Linear(config.periodicities, config.width, bias=False)
        # Each kernel is kept as a matrix, which the Muon optimiser needs.
        self.kernels: Any = nn.ModuleList(nn.Linear(3 * config.width, config.width) for _ in config.dilations)
        self.output = nn.Linear(config.width, 1 + config.metres)
        self.post_init()

    def forward(
        self, features: Tensor, periodicity: Tensor, gates: Tensor | None = None
    ) -> dict[str, Tensor]:
        """Each input has a row for each eighth, or one for all. Training silences units by their `gates`."""
        hidden, width = self.features(features) + self.periodicity(periodicity), self.config.width
        for layer, reach in zip(self.kernels, self.config.dilations, strict=True):
            active = hidden.relu() if gates is None else hidden.relu() * gates.to(hidden.dtype)
            kernel = layer.weight.view(width, 1, 3, width).permute(0, 3, 1, 2)
            change = torch.conv2d(
                active[None, None].movedim(3, 1), kernel, layer.bias, 1, (0, reach), (1, reach)
            )
            hidden = hidden + change.movedim(1, 3)[0, 0]
        output = self.output(hidden.relu())
        odds, metres = output[:, 0], output[:, 1:]
        return {"downbeat_odds": odds, "metre_logits": metres, "metres": metres.softmax(1).mean(0)}

    def example_inputs(self, count: int) -> dict[str, Tensor]:
        features, periodicity = (
            torch.rand(count, self.config.features),
            torch.rand(1, self.config.periodicities),
        )
        return {"features": features, "periodicity": periodicity}
