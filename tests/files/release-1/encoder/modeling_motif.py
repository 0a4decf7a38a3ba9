"""The motif encoder: one vector per bar."""

from dataclasses import dataclass

from torch import Tensor, nn
from transformers import PreTrainedModel
from transformers.utils import ModelOutput

from .compact_network import CompactNetwork
from .configuration_motif import MotifConfig
from .thesis_network import ThesisNetwork

NETWORKS = {"compact": CompactNetwork, "thesis": ThesisNetwork}


@dataclass
class MotifOutput(ModelOutput):
    pooler_output: Tensor | None = None


class MotifModel(PreTrainedModel):
    """Embeds each bar alone. The Euclidean distance between two rows is the model's distance."""

    config_class = MotifConfig
    main_input_name = "notes"

    def __init__(self, config: MotifConfig) -> None:
        super().__init__(config)
        self.network = NETWORKS[config.network](config)
        self.post_init()

    def _init_weights(self, module: nn.Module) -> None:
        """Keep the initial weights that torch gives each layer."""

    def forward(self, notes: Tensor, bar_quarters: Tensor) -> MotifOutput:
        """`notes` is (bars, notes, 4), padded with rows of zeros; `bar_quarters` is each bar's length."""
        return MotifOutput(pooler_output=self.network(notes, bar_quarters))
