"""The motif encoder: one vector per bar."""

import os
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel
from transformers.dynamic_module_utils import custom_object_save
from transformers.utils import ModelOutput, can_return_tuple

from .compact_network import CompactNetwork
from .configuration_motif import MotifConfig
from .losses import Objective
from .thesis_network import ThesisNetwork

NETWORKS = {"spectral": CompactNetwork, "compact": CompactNetwork, "thesis": ThesisNetwork}


@dataclass
class MotifOutput(ModelOutput):
    """What `MotifModel` returns.

    Attributes:
        loss: Given `labels`, how far the bars of one label are from lying together.
        last_hidden_state: (bars, steps, hidden_size). A bar has 16 steps, or 32 in the thesis's network.
        pooler_output: (bars, embedding_size): each bar's vector.
        hidden_states: On request, the steps before the first layer and after each.
    """

    loss: Tensor | None = None
    last_hidden_state: Tensor | None = None
    pooler_output: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None


class MotifModel(PreTrainedModel):
    """Embeds each bar alone. The Euclidean distance between two rows is the model's distance."""

    config_class = MotifConfig
    main_input_name = "notes"

    def __init__(self, config: MotifConfig) -> None:
        super().__init__(config)
        self.network: Any = NETWORKS[config.network](config)
        self.objective = Objective(config.embedding_size, **(config.finetuning or {}))
        size = config.embedding_size
        self.distance = nn.Linear(size, size) if config.fitted_distance else None
        self._built_empty = next(self.parameters()).is_meta
        self.post_init()

    def _init_weights(self, module: nn.Module) -> None:
        """`from_pretrained` builds empty layers. Those that it cannot load get torch's usual start."""
        reset = getattr(module, "reset_parameters", None) or getattr(module, "_reset_parameters", None)
        if reset and self._built_empty:
            reset()

    @can_return_tuple
    def forward(
        self,
        notes: Tensor,
        bar_quarters: Tensor | None = None,
        labels: Tensor | None = None,
        output_hidden_states: bool | None = None,
    ) -> MotifOutput:
        """Embed bars. A vector means the same in `train()` and `eval()` mode.

        Args:
            notes: (bars, notes, 4): rows of (onset, duration, pitch, velocity), padded with rows of zeros.
            bar_quarters: (bars,): each bar's length in quarter notes. The default is 4.
            labels: (bars,): integers that are equal for bars of one motif. See `config.finetuning`.
            output_hidden_states: Return the steps of every layer.
        """
        # Times and pitches need single precision, whatever the weights have.
        notes = notes.to(torch.promote_types(notes.dtype, torch.float32))
        quarters = (
            notes.new_full(notes.shape[:1], 4) if bar_quarters is None else bar_quarters.to(notes.dtype)
        )
        vectors, learned, hidden = self.network(notes, quarters)
        if self.distance is not None:
            vectors = nn.functional.normalize(self.distance(vectors), dim=-1)
        if output_hidden_states is None:
            output_hidden_states = self.config.output_hidden_states
        loss = None if labels is None else self.objective.of_labels(learned.float(), labels)
        return MotifOutput(loss, hidden[-1], vectors, tuple(hidden) if output_hidden_states else None)

    def save_pretrained(self, save_directory: str | os.PathLike, *args: Any, **kwargs: Any) -> None:
        """Save the model with its code, and with the pipeline that its card names."""
        from .pipeline_motif import PIPELINES, MotifPipeline

        self.config.custom_pipelines = {task: dict(entry) for task, entry in PIPELINES.items()}
        super().save_pretrained(save_directory, *args, **kwargs)
        custom_object_save(MotifPipeline, save_directory)
