"""Fits the downbeat network of `motivic.bars.downbeats`."""

from collections.abc import Callable, Iterable
from pathlib import Path

import click
import numpy as np
import torch
from bar_corpora import Corpora, draw_example
from bar_examples import vary_touch
from numpy.random import Generator
from torch import nn
from torch.nn import functional

from motivic.bars.downbeats import METRES, network_input

SHARES = {
    "songs": 0.15,
    "song_pianos": 0.06,
    "song_melodies": 0.04,
    "bands": 0.07,
    "tunes": 0.38,
    "chorales": 0.05,
    "scores": 0.08,
    "composed_bands": 0.14,
    "composed_pianos": 0.03,
}
FEATURE_COUNT, PERIODICITY_COUNT = (
    len(rows) for rows in network_input(np.ones((1, 4)), np.ones((1, 4)), 0)[1:]
)
WIDTH = 64
DILATIONS = (1, 2, 4, 3, 8, 6, 16, 12, 32, 24, 8, 2)  # in eighths: common beats, bars and phrases
BATCH_EIGHTHS = 4096
DROPOUT, WEIGHT_DECAY, PERIODICITY_NOISE = 0.1, 0.3, 0.08  # without these it learns the songs by heart


def draw_batch(corpora: Corpora, random: Generator) -> tuple[torch.Tensor, ...]:
    """Excerpts laid end to end, with gaps that the network cannot see across."""
    features = np.zeros((FEATURE_COUNT, BATCH_EIGHTHS), dtype=np.float32)
    inside, downbeats = np.zeros((2, BATCH_EIGHTHS), dtype=np.float32)
    owners, metres = np.zeros((2, BATCH_EIGHTHS), dtype=np.int64)
    periodicities: list[np.ndarray] = []
    at = 0
    while at < BATCH_EIGHTHS - 32:
        example = vary_touch(draw_example(corpora, SHARES, random), random)
        start, rows, periodicity = network_input(example.pitched, example.drums, 0.0)
        length = min(rows.shape[1], BATCH_EIGHTHS - at)
        here = slice(at, at + length)
        features[:, here], inside[here] = rows[:, :length], 1
        owners[here], metres[here] = len(periodicities), METRES.index(example.metre)
        eighths = np.rint(2 * (example.barlines - start)).astype(int)
        downbeats[at + eighths[(eighths >= 0) & (eighths < length)]] = 1
        periodicities.append(periodicity)
        at += length + max(DILATIONS)
    return tuple(
        map(torch.from_numpy, (features, np.array(periodicities), owners, inside, downbeats, metres))
    )


def initial_weights() -> dict[str, torch.Tensor]:
    def matrix(rows: int, columns: int, gain: float) -> torch.Tensor:
        return torch.randn(rows, columns) * gain / columns**0.5

    weights = {
        "input": matrix(WIDTH, FEATURE_COUNT, 1.0),
        "periodicity": matrix(WIDTH, PERIODICITY_COUNT, 0.5),
        "output": matrix(1 + len(METRES), WIDTH, 0.3),
        "output_bias": torch.zeros(1 + len(METRES), 1),
    }
    for layer in range(len(DILATIONS)):
        weights |= {f"taps{layer}": matrix(3 * WIDTH, WIDTH, 0.2), f"bias{layer}": torch.zeros(WIDTH, 1)}
    return {name: tensor.requires_grad_() for name, tensor in weights.items()}


def batch_forward(
    weights: dict[str, torch.Tensor],
    features: torch.Tensor,
    periodicities: torch.Tensor,
    owners: torch.Tensor,
    gates: torch.Tensor | int = 1,
) -> torch.Tensor:
    """For each eighth, the logit of a downbeat and then those of the metres. `owners` tell its excerpt."""
    hidden = features.T @ weights["input"].T + (periodicities @ weights["periodicity"].T).index_select(
        0, owners
    )
    for layer, reach in enumerate(DILATIONS):
        kernel = weights[f"taps{layer}"].view(3, 1, WIDTH, WIDTH).permute(2, 3, 1, 0)
        active = (hidden.relu() * gates)[None, None].permute(0, 3, 1, 2)
        change = functional.conv2d(active, kernel, weights[f"bias{layer}"][:, 0], 1, (0, reach), (1, reach))
        hidden = hidden + change.permute(0, 2, 3, 1).reshape(-1, WIDTH)
    return weights["output"] @ hidden.relu().T + weights["output_bias"]


def descent(
    parameters: Iterable[torch.Tensor], steps: int, rate: float, decay: float
) -> Callable[[torch.Tensor], None]:
    """A function that takes one step down a loss: Muon for matrices and AdamW for the rest."""
    tensors = list(parameters)
    matrices = [tensor for tensor in tensors if tensor.ndim == 2 and tensor.shape[1] > 1]
    optimizers = [
        torch.optim.Muon(matrices, rate, decay, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(
            [tensor for tensor in tensors if tensor.ndim < 2 or tensor.shape[1] == 1],
            rate,
            weight_decay=0,
            fused=True,
        ),
    ]

    def share(step: int) -> float:
        return min((step + 1) / 50, 1, (1 - step / steps) / 0.7)

    schedules = [torch.optim.lr_scheduler.LambdaLR(optimizer, share) for optimizer in optimizers]

    def descend(loss: torch.Tensor) -> None:
        loss.backward()
        nn.utils.clip_grad_norm_(tensors, 1.0)
        for optimizer, schedule in zip(optimizers, schedules, strict=True):
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()

    return descend


def fit_downbeats(corpora: Corpora, steps: int, out: Path) -> None:
    torch.manual_seed(0)
    random, weights = np.random.default_rng(0), initial_weights()
    descend = descent(weights.values(), steps, 3e-3, WEIGHT_DECAY)
    recent = []
    for step in range(1, steps + 1):
        features, periodicities, owners, inside, downbeats, metres = draw_batch(corpora, random)
        features *= functional.dropout(torch.ones(FEATURE_COUNT, len(periodicities)), DROPOUT)[:, owners]
        periodicities += PERIODICITY_NOISE * torch.randn_like(periodicities)
        gates = functional.dropout(torch.ones(len(periodicities), WIDTH), DROPOUT)[owners] * inside[:, None]
        with torch.autocast("cpu"):
            logits = batch_forward(weights, features, periodicities, owners, gates.bfloat16()).float()
        downbeat_loss = functional.binary_cross_entropy_with_logits(
            logits[0], downbeats.clamp(0.002, 0.99), inside
        )
        metre_loss = (
            functional.cross_entropy(logits[None, 1:], metres[None], reduction="none") * inside
        ).mean()
        descend(downbeat_loss + 0.08 * metre_loss)
        recent.append((downbeat_loss.item(), metre_loss.item()))
        if step % 250 == 0:
            click.echo(f"step {step}: downbeat and metre loss {np.mean(recent[-250:], axis=0).round(4)}")
    export(weights, out)


def export(weights: dict[str, torch.Tensor], out: Path) -> None:
    """Write the network for one piece of any length."""
    fixed, owner = {name: tensor.detach() for name, tensor in weights.items()}, torch.tensor([0])

    class OnePiece(nn.Module):
        def forward(self, features: torch.Tensor, periodicity: torch.Tensor) -> torch.Tensor:
            return batch_forward(fixed, features, periodicity[None], owner)

    torch.onnx.export(
        OnePiece(),
        (torch.zeros(FEATURE_COUNT, 8), torch.zeros(PERIODICITY_COUNT)),
        out,
        input_names=["features", "periodicity"],
        dynamic_axes={"features": {1: "eighths"}},
        dynamo=False,
    )
