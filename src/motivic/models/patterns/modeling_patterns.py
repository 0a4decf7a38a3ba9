"""The network that judges statements and motifs."""

import torch
from torch import Tensor, nn

from motivic.models.base import NetworkConfig, NetworkModel


class PatternsConfig(NetworkConfig):
    model_type = "motivic-patterns"
    statement_traits: int = 33
    motif_traits: int = 43
    width: int = 32


class PatternsModel(NetworkModel):
    """Two small networks: whether some notes state a given figure, and whether a recurring run is a motif."""

    config_class = PatternsConfig

    def __init__(self, config: PatternsConfig) -> None:
        super().__init__(config)
        self.sizes, width = (
            {"statements": config.statement_traits, "motifs": config.motif_traits},
            config.width,
        )
        self.heads = nn.ModuleDict(
            {
                name: nn.Sequential(
                    nn.BatchNorm1d(size, affine=False), nn.Linear(size, width), nn.ReLU(), nn.Linear(width, 1)
                )
                for name, size in self.sizes.items()
            }
        )
        self.post_init()

    def forward(self, statements: Tensor, motifs: Tensor) -> dict[str, Tensor]:
        """From each head's (traits, cases), flattened, to its log odds. Either may have no cases."""
        inputs = zip(self.sizes.items(), (statements, motifs), strict=True)
        return {
            f"{name}_odds": self.heads[name](each.view(size, -1).T)[:, 0] for (name, size), each in inputs
        }

    def example_inputs(self, count: int) -> dict[str, Tensor]:
        return {name: torch.rand(size * (count + size)) for name, size in self.sizes.items()}
