"""The transformer of Wu (2023), section 4.2.1, and the piano roll that it reads."""

import math

import torch
from torch import Tensor, nn
from transformers import initialization

from .configuration_motif import MotifConfig

LOWEST_PITCH, PITCHES, STEPS = 24, 84, 32


def piano_roll(notes: Tensor, bar_quarters: Tensor) -> Tensor:
    """Binary rolls (bars, 32 steps, 84 pitches) from padded notes (bars, notes, 4)."""
    onset, duration, pitch, velocity = notes.unbind(-1)
    steps_per_quarter = STEPS / bar_quarters[:, None]
    first = (onset * steps_per_quarter).floor().clamp(0, STEPS)
    last = ((onset + duration) * steps_per_quarter).floor().clamp(0, STEPS)
    row = pitch.round() - LOWEST_PITCH
    # Pitches out of range move by octaves.
    row = row + 12 * (-row / 12).ceil().clamp(min=0) - 12 * ((row - PITCHES + 1) / 12).ceil().clamp(min=0)
    # Mark where each note starts and stops; a running sum over time then fills it in.
    sounding = (velocity > 0).to(notes.dtype)
    changes = notes.new_zeros(notes.shape[0], (STEPS + 1) * PITCHES)
    changes = changes.scatter_add(1, (first * PITCHES + row).long(), sounding)
    changes = changes.scatter_add(1, (last * PITCHES + row).long(), -sounding)
    return (changes.reshape(-1, STEPS + 1, PITCHES)[:, :STEPS].cumsum(1) > 0).to(notes.dtype)


def sinusoids(width: int) -> Tensor:
    angles = torch.arange(STEPS)[:, None] * torch.exp(torch.arange(0, width, 2) * -math.log(10_000) / width)
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)


class QuickDropout(nn.Dropout):
    """Dropout that gets four decisions from each random number, as drawing them is slow on a processor."""

    def forward(self, input: Tensor) -> Tensor:
        if not self.training or input.device.type != "cpu" or not 0 < self.p < 1:
            return super().forward(input)
        words = torch.empty(-(-input.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
        chances = words.view(torch.int16)[: input.numel()].view(input.shape)
        kept = chances >= int(self.p * 2**16) - 2**15
        return input * kept.view(torch.uint8).to(input.dtype) / (1 - self.p)


def _layer(config: MotifConfig) -> nn.Module:
    layer = nn.TransformerEncoderLayer(
        config.hidden_size,
        config.num_attention_heads,
        config.intermediate_size,
        config.dropout,
        batch_first=True,
    )
    layer.dropout = layer.dropout1 = layer.dropout2 = QuickDropout(config.dropout)
    return layer


class ThesisNetwork(nn.Module):
    positions: Tensor

    def __init__(self, config: MotifConfig) -> None:
        super().__init__()
        self.embedding = nn.Linear(PITCHES, config.hidden_size)
        # Persistent, because from_pretrained leaves other buffers uninitialised.
        self.register_buffer("positions", sinusoids(config.hidden_size))
        self.layers = nn.ModuleList(_layer(config) for _ in range(config.num_hidden_layers))
        self.projection = nn.Linear(config.hidden_size, config.embedding_size)

    def forward(self, notes: Tensor, bar_quarters: Tensor) -> tuple[Tensor, Tensor, list[Tensor]]:
        """Each bar's vector, the part of it that a loss should see, and its steps at each layer."""
        steps = self.embedding(piano_roll(notes, bar_quarters).to(self.embedding.weight.dtype))
        steps = steps * math.sqrt(steps.shape[-1]) + self.positions.to(self.embedding.weight.dtype)
        hidden = [steps] + [steps := layer(steps) for layer in self.layers]
        vectors = self.projection(steps.mean(1))
        return vectors, vectors, hidden

    def learned_vectors(self, notes: Tensor, bar_quarters: Tensor) -> Tensor:
        """All of this network's vector is learned."""
        return self(notes, bar_quarters)[0]

    def reset_parameters(self) -> None:
        initialization.copy_(self.positions, sinusoids(self.positions.shape[1]))
