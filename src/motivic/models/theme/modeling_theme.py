"""The theme encoder: one vector per passage. A saved folder stands alone, without Motivic."""

import os
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import PreTrainedConfig, PreTrainedModel
from transformers.dynamic_module_utils import custom_object_save
from transformers.utils import ModelOutput, can_return_tuple

from .passage_grid import CLASS_CHANNELS, LINE_CHANNELS, STEPS

# The network reads each trait of the line through ramps, given as (centres, half their width).
_HEIGHTS, _INTERVALS = (
    ((-7, -4, -2, 0, 2, 4, 7), 2),
    ((-7.5, -4.5, -2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 4.5, 7.5), 0.5),
)
_RAMPS = (
    _HEIGHTS,
    ((0.2,), 0.4),  # onsets
    ((0.5,), 1),  # sound or rest
    _HEIGHTS,
    _INTERVALS,
    ((-1, -0.3, 0.3, 1), 0.5),  # lengths
    ((0,), 0.15),  # places
    ((2.5, 4.5), 1.5),  # the number of notes
    ((0.5,), 0.5),  # whether the opening has a note here
    ((-6, -2, 2, 6), 3),  # its pitch and length against the first note's
    ((-1, 1), 1),
    ((-4.5, -2.5, -0.5, 0.5, 2.5, 4.5), 0.5),  # and against the one before
    ((-1.3, -0.5, 0.5, 1.3), 0.4),
)


class ThemeConfig(PreTrainedConfig):
    model_type = "motivic-theme"

    format_version: int = 1
    embedding_size: int = 128
    class_width: int = 64  # features for each of the twelve transpositions
    key_heads: int = 4  # how many choices among those transpositions are made
    line_width: int = 96
    hidden_size: int = 96
    num_hidden_layers: int = 3
    head_size: int = 256


@dataclass
class ThemeOutput(ModelOutput):
    """What `ThemeModel` returns.

    Attributes:
        loss: Given `labels`, how far the passages of one label are from lying together.
        last_hidden_state: (passages, 16, hidden_size): each sixteenth of each passage.
        pooler_output: (passages, embedding_size): each passage's vector, of length 1.
        hidden_states: On request, the sixteenths before the first layer and after each.
    """

    loss: Tensor | None = None
    last_hidden_state: Tensor | None = None
    pooler_output: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None


def _windows(steps: Tensor) -> Tensor:
    """Halves the steps of (passages, steps, width). Each new one holds two, and their two neighbours."""
    pairs = functional.pad(steps, (0, 0, 1, 1)).unflatten(1, (-1, 2)).flatten(2)
    return torch.cat([pairs[:, :-1], pairs[:, 1:]], dim=-1)


class _AnyKey(nn.Module):
    """Reads pitch classes in all twelve transpositions, and weighs those by what it finds in each.

    Transposing a passage only reorders the twelve, so the result stays the same.
    """

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.read = nn.Linear(4 * CLASS_CHANNELS * 12, width)
        self.choose = nn.Sequential(nn.Linear(4 * width, width), nn.ReLU(), nn.Linear(width, heads))

    def forward(self, classes: Tensor) -> Tensor:
        weight = self.read.weight.unflatten(1, (-1, 12))
        turned = torch.cat([weight.roll(shift, 2) for shift in range(12)]).flatten(1)
        found = functional.linear(_windows(classes.flatten(2)), turned, self.read.bias.repeat(12)).relu()
        found = found.unflatten(2, (12, -1))
        quarters = found.unflatten(1, (4, -1)).sum(2).transpose(1, 2).flatten(2)
        shares = (4 * self.choose(quarters)).softmax(1).to(found.dtype)
        shares = shares.repeat(1, 1, found.shape[-1] // shares.shape[-1])
        return torch.cat([4 * (found * shares[:, None]).sum(2), found.sum(2) / 4], dim=-1)


class _Layer(nn.Module):
    """Mixes each step with its two neighbours."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm, self.mix, self.out = (
            nn.LayerNorm(width),
            nn.Linear(3 * width, width),
            nn.Linear(width, width),
        )

    def forward(self, steps: Tensor) -> Tensor:
        padded = functional.pad(self.norm(steps), (0, 0, 1, 1))
        return steps + self.out(
            self.mix(torch.cat([padded[:, :-2], padded[:, 1:-1], padded[:, 2:]], -1)).relu()
        )


class ThemeModel(PreTrainedModel):
    """Embeds a passage of any length by its tune and harmony, whatever its key, tempo and texture."""

    config_class = ThemeConfig
    main_input_name = "classes"

    def __init__(self, config: ThemeConfig) -> None:
        super().__init__(config)
        width = config.hidden_size
        self.harmony = _AnyKey(config.class_width, config.key_heads)
        self.line = nn.Linear(4 * sum(len(centres) for centres, _ in _RAMPS), config.line_width)
        self.join = nn.Linear(2 * config.class_width + config.line_width, width)
        self.layers = nn.ModuleList(_Layer(width) for _ in range(config.num_hidden_layers))
        self.norm = nn.LayerNorm(width)
        self.head = nn.Sequential(
            nn.Linear(STEPS // 4 * width, config.head_size),
            nn.GELU(),
            nn.Linear(config.head_size, config.embedding_size),
        )
        self._built_empty = self.join.weight.is_meta
        self.post_init()

    def _init_weights(self, module: nn.Module) -> None:
        """Layers keep torch's usual start, which those that `from_pretrained` cannot load must be given."""
        if self._built_empty and isinstance(module, nn.Linear | nn.LayerNorm):
            module.reset_parameters()

    @can_return_tuple
    def forward(
        self,
        classes: Tensor,
        line: Tensor,
        labels: Tensor | None = None,
        output_hidden_states: bool | None = None,
    ) -> ThemeOutput:
        """Embed passages, each alone. The dot product of two vectors is their cosine.

        Args:
            classes: From the feature extractor.
            line: Likewise.
            labels: (passages,): integers that are equal for passages of one theme. A negative one is none.
            output_hidden_states: Return the steps of every layer.
        """
        ramps = [(trait, centre, half) for trait, (centres, half) in enumerate(_RAMPS) for centre in centres]
        traits, centres, halves = zip(*ramps, strict=True)
        line = line.float()
        slopes = line.new_tensor([[(trait == each) for each in traits] for trait in range(LINE_CHANNELS)])
        with torch.autocast(line.device.type, enabled=False):
            line = ((line @ slopes - line.new_tensor(centres)) / line.new_tensor(halves)).clamp(-1, 1)
        streams = [self.harmony(classes.to(self.dtype)), self.line(_windows(line.to(self.dtype))).relu()]
        hidden = [self.join(torch.cat(streams, dim=-1))]
        for layer in self.layers:
            hidden.append(layer(hidden[-1]))
        eighths = self.norm(hidden[-1].unflatten(1, (-1, 2)).sum(2))
        vectors = functional.normalize(self.head(eighths.flatten(1)), dim=-1)
        if output_hidden_states is None:
            output_hidden_states = self.config.output_hidden_states
        loss = None if labels is None else label_loss(vectors.float(), labels)
        return ThemeOutput(loss, hidden[-1], vectors, tuple(hidden) if output_hidden_states else None)

    def example_inputs(self, count: int) -> dict[str, Tensor]:
        """Valid arguments of `forward`, for the export."""
        classes = torch.rand(count, STEPS, CLASS_CHANNELS, 12)
        return {"classes": classes, "line": torch.randn(count, STEPS, LINE_CHANNELS)}

    @torch.inference_mode()
    def run(self, **inputs: Any) -> dict[str, Any]:
        """The vectors of arrays, as the ONNX export gives them."""
        tensors = {name: torch.as_tensor(each, device=self.device) for name, each in inputs.items()}
        return {"pooler_output": self(**tensors, return_dict=True).pooler_output.float().cpu().numpy()}

    def save_pretrained(self, save_directory: str | os.PathLike, *args: Any, **kwargs: Any) -> None:
        """Save the model with its code and its pipeline."""
        from .pipeline_theme import ThemePipeline

        entry = {"impl": "pipeline_theme.ThemePipeline", "pt": ["AutoModel"]}
        self.config.custom_pipelines = {"feature-extraction": entry}
        super().save_pretrained(save_directory, *args, **kwargs)
        custom_object_save(ThemePipeline, save_directory)


def label_loss(vectors: Tensor, labels: Tensor, temperature: float = 0.1) -> Tensor:
    """InfoNCE on unit vectors, in which every other passage of the same label is a positive."""
    vectors, labels = vectors[labels >= 0], labels[labels >= 0]
    own = torch.eye(len(labels), dtype=torch.bool, device=labels.device)
    same = (labels[:, None] == labels) & ~own
    log_chances = (vectors @ vectors.T / temperature).masked_fill(own, -1e4).log_softmax(1)
    return -((log_chances * same).sum(1) / same.sum(1).clamp(min=1)).sum() / same.any(1).sum().clamp(min=1)
