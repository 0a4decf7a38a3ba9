"""The theme encoder: one vector per passage. A saved folder stands alone, without Motivic."""

import math
import os
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import PreTrainedConfig, PreTrainedModel
from transformers.dynamic_module_utils import custom_object_save
from transformers.utils import ModelOutput, can_return_tuple

from .passage_grid import BASS, CLASS_CHANNELS, LINE_CHANNELS, SOUNDING, STEPS

FORMAT_VERSION = 1
PLACES = STEPS // 2  # the networks read two steps at a time
_TONIC = (2, -1, 0, 0, 0, 0, -1, 1.2, 0, 0, -0.5, 0)  # how much each interval above a note speaks for it
_FREQUENCIES, _STRANDS, _NARROW = 6, 3, 32
_WAVES = [
    [wave(math.tau * frequency * pitch / 12) / math.sqrt(6) for pitch in range(12)]
    for frequency in range(1, _FREQUENCIES + 1)
    for wave in (math.cos, math.sin)
]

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
    ((-2.5, -1.5, -0.5, 0.5), 0.6),  # note values
    ((0,), 0.15),  # places
    ((2.5, 4.5), 1.5),  # the number of notes
    ((0.5,), 0.5),  # whether the opening has a note here
    ((-6, -2, 2, 6), 3),  # its pitch and length against the first note's
    ((-1, 1), 1),
    ((-4.5, -2.5, -0.5, 0.5, 2.5, 4.5), 0.5),  # and against the one before
    ((-1.3, -0.5, 0.5, 1.3), 0.4),
)
_TRAITS = sum(len(centres) for centres, _ in _RAMPS)


class ThemeConfig(PreTrainedConfig):
    model_type = "motivic-theme"

    format_version: int = FORMAT_VERSION
    embedding_size: int = 128
    hidden_size: int = 96  # of each sixteenth of a passage
    num_hidden_layers: int = 1
    summaries: int = 12  # of the harmony over time, whose cross-spectra are taken
    head_size: int = 256

    def __post_init__(self, **kwargs: Any) -> None:
        if self.format_version > FORMAT_VERSION:
            raise ValueError(f"this model has format {self.format_version}: upgrade Motivic to load it")
        super().__post_init__(**kwargs)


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


def _through_ramps(line: Tensor) -> Tensor:
    """(passages, PLACES, 2 * _TRAITS). The line's last channel says how much it counts."""
    ramps = [(trait, centre, half) for trait, (centres, half) in enumerate(_RAMPS) for centre in centres]
    slopes = [[(trait == channel) / half for trait, _, half in ramps] for channel in range(LINE_CHANNELS)]
    starts = [-centre / half for _, centre, half in ramps]
    levels = functional.hardtanh(functional.linear(line, line.new_tensor(slopes).T, line.new_tensor(starts)))
    return (levels * line[..., -1:] / 2).unflatten(1, (PLACES, -1)).flatten(2)


def _in_every_key(layer: nn.Linear, classes: Tensor) -> Tensor:
    """Applies a layer to all twelve transpositions: (..., rows * 12) becomes (..., 12, the layer's width)."""
    weight = layer.weight.unflatten(1, (-1, 12))
    turned = torch.cat([weight.roll(shift, 2) for shift in range(12)]).flatten(1)
    return functional.linear(classes, turned, layer.bias.repeat(12)).unflatten(-1, (12, -1))


def _circulants(rows: Tensor) -> Tensor:
    """Rows of (..., 12, n) as (..., 12, 12 * n): a product with it counts pitch classes from those rows."""
    classes = torch.tensor(range(12), device=rows.device)  # onnxruntime warns of an exported arange
    return rows[..., (classes[:, None] - classes) % 12, :].flatten(-2)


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


class _FromTheTonic(nn.Module):
    """Guesses two reference notes, turns the pitch classes to each, and reads them with the line.

    The guesses start as the tonic of the whole and the root of the opening, and are then learned.
    """

    def __init__(self, config: ThemeConfig) -> None:
        super().__init__()
        width = config.hidden_size
        self.listen, self.guess = nn.Linear(8 * CLASS_CHANNELS * 12, 16), nn.Linear(16, 2)
        self.classes, self.line = nn.Linear(2 * CLASS_CHANNELS * 12, width), nn.Linear(2 * _TRAITS, width)
        self.layers = nn.ModuleList(_Layer(width) for _ in range(config.num_hidden_layers))

    def forward(self, classes: Tensor, line: Tensor) -> list[Tensor]:
        eighths = (classes[:, ::2] + classes[:, 1::2]) / 2
        heard = eighths[:, :, SOUNDING] + eighths[:, :, BASS]
        openings = torch.stack([4 * heard.mean(1), 2 * heard[:, 0]], 1)
        tonics = openings @ _circulants(heard.new_tensor(_TONIC)[:, None])
        guesses = tonics.mT + 4 * self.guess(_in_every_key(self.listen, eighths.flatten(1)).relu())
        turned = (classes.flatten(1, 2) @ _circulants(guesses.softmax(1))).unflatten(1, (PLACES, -1))
        hidden = [self.classes(2 * turned.flatten(2)) + self.line(line)]
        for layer in self.layers:
            hidden.append(layer(hidden[-1]))
        return hidden


class _CrossSpectra(nn.Module):
    """Relates the harmony at different times, with no guess at a key.

    Transposing turns all Fourier coefficients of one frequency by one angle. So the product of one
    coefficient with the conjugate of another stays the same.
    """

    def __init__(self, summaries: int) -> None:
        super().__init__()
        self.hear, self.clean = nn.Linear(CLASS_CHANNELS * 12, 8), nn.Linear(8 * 12, _STRANDS)
        self.mix = nn.Linear(CLASS_CHANNELS, _STRANDS, bias=False)
        self.summarise = nn.Linear(PLACES * _STRANDS, _FREQUENCIES * summaries, bias=False)

    def forward(self, classes: Tensor) -> Tensor:
        waves = classes.new_tensor(_WAVES).T
        spectra = classes @ waves
        spectra = spectra * (spectra.square().sum(-1, keepdim=True) + 0.08).rsqrt()
        heard = _in_every_key(self.hear, 2 * classes.flatten(2)).relu()
        cleaned = _in_every_key(self.clean, heard.mT.flatten(2)).mT @ waves
        strands = self.mix(spectra.permute(3, 0, 1, 2)) + cleaned.permute(3, 0, 1, 2)
        # Each frequency has its own weighted sums over time.
        weights = self.summarise.weight.unflatten(0, (_FREQUENCIES, 1, -1)).mT
        sums = 2 * strands.flatten(2).unflatten(0, (_FREQUENCIES, 2)) @ weights
        sums = sums * (sums.square().sum((1, 3), keepdim=True) + 0.1).rsqrt().sqrt()
        real, imaginary = sums.permute(1, 2, 0, 3)
        # The products' real parts are symmetric and their imaginary parts antisymmetric, so a sum keeps both.
        products = (real + imaginary)[..., None] * real[..., None, :]
        products = (products + (imaginary - real)[..., None] * imaginary[..., None, :]).flatten(1)
        return functional.layer_norm(products, products.shape[1:])


class ThemeModel(PreTrainedModel):
    """Embeds a passage of any length by its tune and harmony, whatever its key, tempo and texture."""

    config_class = ThemeConfig
    main_input_name = "classes"

    def __init__(self, config: ThemeConfig) -> None:
        super().__init__(config)
        width = config.head_size
        self.from_the_tonic, self.cross_spectra = _FromTheTonic(config), _CrossSpectra(config.summaries)
        self.narrow = nn.Sequential(nn.LayerNorm(config.hidden_size), nn.Linear(config.hidden_size, _NARROW))
        self.join_steps = nn.Linear(PLACES * _NARROW, width)
        self.join_spectra = nn.Linear(_FREQUENCIES * config.summaries**2, width, bias=False)
        self.head = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )
        self.out = nn.Linear(width, config.embedding_size)
        self._built_empty = self.out.weight.is_meta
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
        classes = classes.to(self.dtype)
        classes = (classes[:, ::2] + classes[:, 1::2]) / 2
        hidden = self.from_the_tonic(classes, _through_ramps(line.to(self.dtype)))
        joined = self.join_steps(self.narrow(hidden[-1]).flatten(1))
        joined = joined + self.join_spectra(self.cross_spectra(classes))
        vectors = functional.normalize(self.out(joined + self.head(joined)), dim=-1)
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
