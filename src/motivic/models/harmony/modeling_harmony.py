"""The harmony model's network. Its features have the shape (pieces, steps, 12 roots, channels)."""

import shutil
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from motivic.models.base import NetworkConfig, NetworkModel
from motivic.models.harmony.feature_extraction_harmony import HarmonyFeatureExtractor
from motivic.models.harmony.steps import CLASS_FEATURES, STEP_FEATURES
from motivic.models.identity import BUNDLED
from motivic.music.chords import CADENCES, KEY_MODES, QUALITIES, SIX_FOUR

# What is said of each root, and of each step as a whole, with the number of outputs for it.
ROOT_OUTPUTS = {"keys": len(KEY_MODES), "chords": len(QUALITIES), "inversions": SIX_FOUR + 1}
STEP_OUTPUTS = {"cadences": 1 + len(CADENCES), "phrase_starts": 1, "phrase_ends": 1, "chord_changes": 1}
INTERVALS = [[(note - root) % 12 for root in range(12)] for note in range(12)]
CHORD_WIDTH = 16  # what the steps of one chord tell each other
POOLING = 3  # steps of one level in each step of the next


class HarmonyConfig(NetworkConfig):
    model_type = "motivic-harmony"
    phrase_weight: float = 0.0  # of its phrase starts in the form, beside those of the form's own network
    widths: list[int] | tuple[int, ...] = (64, 64, 80)  # of each level, from the finest
    shared_width: int = 8  # what each root tells the others
    step_width: int = 64
    dropout: float = 0.1
    step_dropout: float = 0.3  # cadences and phrases are few, and soon learnt by heart


class AcrossRoots(nn.Module):
    """A linear layer in which each root reads all twelve, by their interval above it."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(12 * inputs, outputs) / (12 * inputs) ** 0.5)

    def forward(self, features: Tensor) -> Tensor:
        by_interval, intervals = self.weight.unflatten(0, (12, -1)), torch.tensor(INTERVALS)
        whole = by_interval[intervals].transpose(1, 2).flatten(2).flatten(0, 1)
        return (features.flatten(2) @ whole).unflatten(2, (12, -1))


class Block(nn.Module):
    """A residual layer that reads the steps before and after, and with `shared` the other roots too."""

    def __init__(self, width: int, dilation: int, dropout: float, shared: int = 0) -> None:
        super().__init__()
        self.dilation, self.dropout = dilation, dropout
        self.norm = nn.LayerNorm(width)
        self.along, self.out = nn.Linear(3 * width, width), nn.Linear(width, width, bias=False)
        self.across = nn.Sequential(nn.Linear(width, shared), AcrossRoots(shared, width)) if shared else None

    def forward(self, features: Tensor) -> Tensor:
        normed = self.norm(features)
        kernel = self.along.weight.unflatten(1, (3, 1, -1)).permute(0, 3, 1, 2)
        reach = (self.dilation, 0), (self.dilation, 1)
        hidden = functional.conv2d(normed.permute(0, 3, 1, 2), kernel, self.along.bias, 1, *reach)
        hidden = hidden.permute(0, 2, 3, 1)
        if self.across:
            hidden = hidden + self.across(normed)
        if self.training:  # one mask for all the roots, so that it favours none
            hidden = hidden * functional.dropout(torch.ones_like(hidden[:, :, :1]), self.dropout)
        return features + self.out(hidden.relu())


class Level(nn.Module):
    """A level of a U-Net over time, with all the coarser ones inside it."""

    def __init__(self, widths: list[int], dropout: float, shared: int) -> None:
        super().__init__()
        width, *coarser = widths
        self.before = nn.Sequential(Block(width, 1, dropout, shared))
        self.after = Block(width, 2, dropout, shared)
        self.inner = None
        if coarser:
            self.down, self.up = nn.Linear(width, coarser[0]), nn.Linear(coarser[0], width)
            self.inner = Level(coarser, dropout, shared)
        else:
            self.before.extend([Block(width, 3, dropout), Block(width, 6, dropout)])

    def forward(self, features: Tensor) -> Tensor:
        features = self.before(features)
        if self.inner:
            pooled = torch.cat([features, *[features[:, -1:]] * (POOLING - 1)], 1)
            pooled = functional.avg_pool2d(pooled.permute(0, 3, 1, 2), (POOLING, 1)).permute(0, 2, 3, 1)
            steps = torch.arange(features.shape[1], device=features.device)
            features = features + self.up(self.inner(self.down(pooled))).index_select(1, steps // POOLING)
        return self.after(features)


class WithinChords(nn.Module):
    """Guesses where the chords change, and tells each step what the rest of its chord holds."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.read, self.out = nn.Linear(width, 2 * CHORD_WIDTH), nn.Linear(2 * CHORD_WIDTH, width)
        self.change = nn.Linear(CHORD_WIDTH + STEP_FEATURES, 1)

    def forward(self, features: Tensor, rhythm: Tensor) -> tuple[Tensor, Tensor]:
        signs, held = self.read(features).relu().chunk(2, -1)
        changes = self.change(torch.cat([signs.sum(2, keepdim=True), rhythm], -1))
        goes_on, sums = (-changes).sigmoid(), []
        for direction, links in ((1, goes_on), (-1, _moved(goes_on, -1))):
            total = held / 4
            # Each round doubles the reach of a sum that stops at a change.
            for reach in (1, 2, 4):
                total = total + links * _moved(total, direction * reach)
                links = links * _moved(links, direction * reach)
            sums.append(total)
        return features + self.out(torch.cat(sums, -1)), changes.squeeze(2)


def _moved(features: Tensor, steps: int) -> Tensor:
    """Later by so many steps, with zeros coming in."""
    zeros = torch.cat([features[:, :1] * 0] * abs(steps), 1)
    if steps > 0:
        return torch.cat([zeros, features], 1)[:, :-steps]
    return torch.cat([features, zeros], 1)[:, -steps:]


class HarmonyModel(NetworkModel):
    """Hears the keys, chords, cadences and phrases in a piece's notes.

    One small convolutional network runs for each of the twelve roots with the same weights, and the roots
    know each other only by their intervals. So transposing a piece transposes the answer.
    """

    config_class = HarmonyConfig
    main_input_name = "classes"

    def __init__(self, config: HarmonyConfig) -> None:
        super().__init__(config)
        width, step_width = config.widths[0], config.step_width
        self.read_classes, self.read_rhythm = (
            AcrossRoots(CLASS_FEATURES, width),
            nn.Linear(STEP_FEATURES, width),
        )
        self.levels = Level(list(config.widths), config.dropout, config.shared_width)
        self.within_chords = WithinChords(width)
        self.last = Block(width, 1, config.dropout, config.shared_width)
        self.of_roots = nn.Linear(width, sum(ROOT_OUTPUTS.values()))
        self.of_steps = nn.Sequential(
            nn.Linear(2 * width + STEP_FEATURES, step_width),
            *(Block(step_width, dilation, config.step_dropout) for dilation in (1, 3, 8, 16, 2, 1)),
            nn.Linear(step_width, sum(STEP_OUTPUTS.values())),
        )
        self.post_init()

    def forward(self, classes: Tensor, rhythm: Tensor) -> dict[str, Tensor]:
        """Logits for each step, from the arrays of `Steps`.

        Returns:
            `keys` and `chords`, each (pieces, steps, 12, modes or qualities) and one choice over the last two
            axes; `inversions` for each root; `cadences`, of which the first is none; and the log odds of
            `phrase_starts`, `phrase_ends` and `chord_changes`, with a last axis of one. `guessed_changes` is
            the first guess at the last of these.
        """
        rhythm = rhythm.unsqueeze(2)
        features = self.levels(self.read_classes(classes) + self.read_rhythm(rhythm))
        features, guessed_changes = self.within_chords(features, rhythm)
        features = self.last(features)
        pooled = torch.cat([features.max(2, keepdim=True).values, features.mean(2, keepdim=True), rhythm], -1)
        pooled = functional.dropout(pooled, self.config.dropout, self.training)
        of_roots = self.of_roots(features).split(list(ROOT_OUTPUTS.values()), -1)
        of_steps = self.of_steps(pooled).squeeze(2).split(list(STEP_OUTPUTS.values()), -1)
        outputs = dict(zip(ROOT_OUTPUTS | STEP_OUTPUTS, (*of_roots, *of_steps), strict=True))
        return outputs | {"guessed_changes": guessed_changes}

    def save_pretrained(self, save_directory: Any, *arguments: Any, **options: Any) -> None:
        """Save the model with its feature extractor, and its pipeline under the encoder's task."""
        pipeline = {"impl": "pipeline_harmony.HarmonyPipeline", "pt": ["AutoModel"]}
        self.config.custom_pipelines = {"feature-extraction": pipeline}
        super().save_pretrained(save_directory, *arguments, **options)
        HarmonyFeatureExtractor.register_for_auto_class()
        HarmonyFeatureExtractor().save_pretrained(save_directory)
        shutil.copy(BUNDLED / "harmony" / "pipeline_harmony.py", save_directory)

    def example_inputs(self, count: int) -> dict[str, Tensor]:
        return {
            "classes": torch.rand(count // 3, 9 * count, 12, CLASS_FEATURES),
            "rhythm": torch.rand(count // 3, 9 * count, STEP_FEATURES),
        }
