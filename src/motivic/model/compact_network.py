"""The small default encoder."""

from torch import Tensor, nn

from .configuration_motif import MotifConfig
from .thesis_network import PITCHES, piano_roll


class CompactNetwork(nn.Module):
    def __init__(self, config: MotifConfig) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(PITCHES, 32),
            nn.GELU(),
            nn.Flatten(),
            nn.Linear(32 * 32, config.hidden_size),
            nn.GELU(),
            nn.Linear(config.hidden_size, config.embedding_size),
        )

    def forward(self, notes: Tensor, bar_quarters: Tensor) -> Tensor:
        return nn.functional.normalize(self.layers(piano_roll(notes, bar_quarters)), dim=-1)
