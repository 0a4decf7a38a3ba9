"""Fits the beat network of `motivic.bars.tracking`."""

from pathlib import Path

import click
import numpy as np
import torch
from bar_corpora import Corpora, draw_example
from bar_downbeats import descent
from bar_performing import Performance, arrange, perform
from numpy.random import Generator
from torch import nn
from torch.nn import functional

from motivic.bars.attacks import CHORD_SECONDS, describe_attacks
from motivic.bars.tracking import BEATS_PER_BAR, CLASS_RATIO, OUTPUTS, SHORTEST_CLASS

SHARES = {
    "songs": 0.1,
    "song_pianos": 0.08,
    "song_melodies": 0.01,
    "bands": 0.03,
    "tunes": 0.17,
    "chorales": 0.08,
    "scores": 0.28,
    "composed_bands": 0.03,
    "composed_pianos": 0.22,
}
FEATURE_COUNT = describe_attacks(np.ones((1, 4)), np.empty((0, 2)))[1].shape[1]
WIDTH, LAYERS = 96, 3
BATCH, ATTACKS = 24, 160
POOL, FRESH = 1000, 6  # excerpts kept to draw batches from, and replaced at each step


class BeatNetwork(nn.Module):
    """Bidirectional LSTMs over attacks. Input and output are shaped (attack, excerpt, feature)."""

    def __init__(self) -> None:
        super().__init__()
        self.input = nn.Sequential(
            nn.Linear(FEATURE_COUNT, 2 * WIDTH), nn.ReLU(), nn.Linear(2 * WIDTH, WIDTH)
        )
        self.norms = nn.ModuleList(nn.LayerNorm(WIDTH) for _ in range(LAYERS))
        self.lstms = nn.ModuleList(nn.LSTM(WIDTH, WIDTH, bidirectional=True) for _ in range(LAYERS))
        self.mixes = nn.ModuleList(nn.Linear(2 * WIDTH, WIDTH) for _ in range(LAYERS))
        self.output = nn.Sequential(
            nn.LayerNorm(WIDTH),
            nn.Linear(WIDTH, 2 * WIDTH),
            nn.ReLU(),
            nn.Linear(2 * WIDTH, sum(OUTPUTS.values())),
        )

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        hidden = self.input(features)
        for norm, lstm, mix in zip(self.norms, self.lstms, self.mixes, strict=True):
            hidden = hidden + mix(lstm(norm(hidden))[0])
        return self.output(hidden)


def targets(played: Performance) -> np.ndarray:
    """For each attack, its class in each of `OUTPUTS`."""
    first = np.flatnonzero(np.diff(played.notes[:, 0], prepend=-np.inf) > CHORD_SECONDS)
    is_on_beat = np.logical_or.reduceat(np.abs((played.beats + 0.5) % 1 - 0.5) < 0.055, first)
    place = np.add.reduceat(played.beats, first) / np.diff(first, append=len(played.beats))
    beat = np.where(is_on_beat, np.rint(place), place).astype(int)
    phase = np.where(is_on_beat, 0, np.clip(np.rint(12 * (place - beat)), 1, 11))
    count = played.beats_per_bar
    state = np.searchsorted(BEATS_PER_BAR, count) + beat % count
    lengths = np.diff(played.beat_times)[beat], np.diff(played.beat_times[::count])[beat // count]
    periods = [
        np.clip(np.rint(np.log(length / SHORTEST_CLASS) / np.log(CLASS_RATIO)), 0, OUTPUTS["beat"] - 1)
        for length in lengths
    ]
    return np.column_stack([2 * state + is_on_beat, phase, *periods]).astype(np.int64)


def draw_excerpt(corpora: Corpora, random: Generator) -> tuple[np.ndarray, np.ndarray]:
    """The features and targets of at least `ATTACKS` attacks: several pieces in a row, if they are short."""
    parts: list[tuple[np.ndarray, np.ndarray]] = []
    while sum(len(features) for features, _ in parts) < ATTACKS:
        example = draw_example(corpora, SHARES, random, joined=0.35)
        is_even = np.allclose(np.diff(example.barlines), example.metre.quarters)
        if (
            is_even
            and example.metre.numerator not in (5, 7)
            and len(example.pitched) > 60
            and np.ptp(example.pitched[:, 0]) > 8
        ):
            is_plain = random.random() < 0.2
            example = example if is_plain else arrange(example, random)
            attacks = len(np.unique(example.pitched[:, 0].round(1))) / len(example.barlines)
            if (
                not is_plain and random.random() > attacks / 12 + 0.15
            ):  # piano music is busier than these corpora
                continue
            played = perform(example, random, is_plain)
            parts.append(
                (describe_attacks(played.notes, played.pedal)[1].astype(np.float16), targets(played))
            )
    features, classes = map(np.concatenate, zip(*parts, strict=True))
    return features, classes


class Committee(nn.ModuleList):
    """The mean of its networks' probabilities."""

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        logits = torch.stack([network(features) for network in self]).split(list(OUTPUTS.values()), dim=-1)
        return torch.cat([each.softmax(dim=-1).mean(dim=0) for each in logits], dim=-1)


def fit_beats(corpora: Corpora, steps: int, out: Path) -> None:
    """A long fit learns the simulated pianist too well, and a short one beside it tempers that."""
    export(Committee([fit_network(corpora, steps, 0), fit_network(corpora, steps // 4 + 1, 1)]), out)


def fit_network(corpora: Corpora, steps: int, seed: int) -> BeatNetwork:
    torch.manual_seed(seed)
    random, network = np.random.default_rng(seed), BeatNetwork()
    descend = descent(network.parameters(), steps, 3e-3, 0.1)
    pool: list[tuple[np.ndarray, np.ndarray]] = []
    recent = []
    for step in range(1, steps + 1):
        pool = pool[-POOL:] + [draw_excerpt(corpora, random) for _ in range(FRESH)]
        windows = []
        for choice in random.integers(len(pool), size=BATCH):
            start = random.integers(len(pool[choice][0]) - ATTACKS + 1)
            windows.append([rows[start : start + ATTACKS] for rows in pool[choice]])
        features, classes = (torch.from_numpy(np.stack(rows, axis=1)) for rows in zip(*windows, strict=True))
        features = features.bfloat16() * functional.dropout(torch.ones(BATCH, FEATURE_COUNT), 0.1).bfloat16()
        with torch.autocast("cpu"):
            logits = network(features).flatten(0, 1).float().split(list(OUTPUTS.values()), dim=1)
        losses = torch.stack(list(map(functional.cross_entropy, logits, classes.flatten(0, 1).T)))
        descend(losses @ torch.tensor([1.0, 0.6, 0.25, 0.35]))
        recent.append(losses.detach().numpy())
        if step % 250 == 0:
            click.echo(
                f"step {step}: losses of {', '.join(OUTPUTS)} {np.mean(recent[-250:], axis=0).round(3)}"
            )
    return network


def export(network: Committee, out: Path) -> None:
    """With the older exporter, which keeps the LSTMs whole for any number of attacks."""
    torch.onnx.export(
        network.eval(),
        (torch.zeros(8, 1, FEATURE_COUNT),),
        out,
        input_names=["attacks"],
        output_names=["chances"],
        dynamic_axes={"attacks": {0: "count"}},
        dynamo=False,
    )
