"""Fits the downbeat network of `motivic.bars`. docs/bars.md gives the command and the data."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import bar_examples as vary
import click
import numpy as np
import torch
from bar_examples import Example
from bar_songs import sing
from numpy.random import Generator
from torch.nn import functional

from motivic.bars.accents import FEATURE_COUNT, PERIODICITY_COUNT
from motivic.bars.metre import COMMON_TIME, Metre
from motivic.bars.network import DILATIONS, METRES, WEIGHTS, network_input
from motivic.evaluation.barlines_data import Reference, notated_references, pop909_references
from motivic.music.notes import ONSET, merge_notes

POP909_SONGS = range(101, 810)  # the first hundred hold the motif labels, and serve to check the fit
WIDTH = 48
BATCH_EIGHTHS = 4096
# Without these the network learns POP909's songs by heart, with the slips of their annotation.
DROPOUT, WEIGHT_DECAY, PERIODICITY_NOISE = 0.1, 0.3, 0.08
SAME_BARS = {Metre(2, 2): COMMON_TIME, Metre(3, 2): Metre(6, 4), Metre(4, 8): Metre(2, 4)}


@dataclass(frozen=True)
class Corpora:
    songs: list[Reference]
    tunes: list[Reference]
    bands: list[Reference]


def metre_of(reference: Reference) -> Metre:
    return SAME_BARS.get(reference.metre, reference.metre)


def as_example(reference: Reference, chosen: list[bool] | None = None) -> Example:
    shift = np.array([reference.barlines[0], 0, 0, 0])
    tracks = [t for i, t in enumerate(reference.piece.tracks) if chosen is None or chosen[i]]
    return Example(
        merge_notes(track.notes - shift for track in tracks if not track.is_drum),
        merge_notes(track.notes - shift for track in tracks if track.is_drum),
        np.round(2 * (reference.barlines - shift[0])) / 2,
        metre_of(reference),
    )


def draw_example(corpora: Corpora, random: Generator) -> Example:
    def one_of(references: list[Reference]) -> Reference:
        return references[random.integers(len(references))]

    def sometimes(chance: float) -> bool:
        return random.random() < chance

    kind = random.random()
    if kind < 0.39:
        song = one_of(corpora.songs)
        name = random.choice(["", "PIANO", "MELODY"], p=[0.62, 0.26, 0.12])
        example = as_example(song, [name in track.name for track in song.piece.tracks])
        rebar, drums = 0.2, 0.08
    elif kind < 0.44:
        band = one_of(corpora.bands)
        example = as_example(band, [sometimes(0.8) for _ in band.piece.tracks])
        rebar, drums = 0.2, 0.0
    else:
        example = as_example(one_of(corpora.tunes))
        if sometimes(0.45):
            example = sing(example, random)
        elif sometimes(0.5):
            example = vary.simplify(example, random)
        example = vary.rescale(example, random) if sometimes(0.2) else example
        example = vary.accompany(example, random) if sometimes(0.4) else example
        rebar, drums = 0.12, 0.05
    if not len(example.pitched):
        return example
    example = vary.excerpt(example, random)
    if example.metre == COMMON_TIME and sometimes(rebar):
        example = vary.rebar(example, random)
    if sometimes(drums):
        example = vary.add_drums(example, random)
    return example


def draw_batch(corpora: Corpora, random: Generator) -> tuple[torch.Tensor, ...]:
    """Excerpts laid end to end, with gaps that the network cannot see across."""
    features = np.zeros((FEATURE_COUNT, BATCH_EIGHTHS), dtype=np.float32)
    inside, downbeats = np.zeros((2, BATCH_EIGHTHS), dtype=np.float32)
    owners, metres = np.zeros((2, BATCH_EIGHTHS), dtype=np.int64)
    periodicities: list[np.ndarray] = []
    at = 0
    while at < BATCH_EIGHTHS - 32:
        example = draw_example(corpora, random)
        if len(example.pitched) < 8:
            continue
        example = vary.perform(example, random)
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
    gates: torch.Tensor,
) -> torch.Tensor:
    """`motivic.bars.network.forward` on a batch, as the convolutions that torch trains fastest."""
    hidden = features.T @ weights["input"].T + (periodicities @ weights["periodicity"].T).index_select(
        0, owners
    )
    for layer, reach in enumerate(DILATIONS):
        kernel = weights[f"taps{layer}"].view(3, 1, WIDTH, WIDTH).permute(2, 3, 1, 0)
        active = (hidden.relu() * gates)[None, None].permute(0, 3, 1, 2)
        change = functional.conv2d(active, kernel, weights[f"bias{layer}"][:, 0], 1, (0, reach), (1, reach))
        hidden = hidden + change.permute(0, 2, 3, 1).reshape(-1, WIDTH)
    return weights["output"] @ hidden.relu().T + weights["output_bias"]


def fit(corpora: Corpora, steps: int, out: Path) -> None:
    torch.manual_seed(0)
    random, weights = np.random.default_rng(0), initial_weights()
    optimizer = torch.optim.AdamW(weights.values(), weight_decay=WEIGHT_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, total_steps=steps, pct_start=0.08)
    recent = []
    for step in range(1, steps + 1):
        features, periodicities, owners, inside, downbeats, metres = draw_batch(corpora, random)
        features *= functional.dropout(torch.ones(FEATURE_COUNT, len(periodicities)), DROPOUT)[:, owners]
        periodicities += PERIODICITY_NOISE * torch.randn_like(periodicities)
        gates = functional.dropout(torch.ones(len(periodicities), WIDTH), DROPOUT)[owners] * inside[:, None]
        logits = batch_forward(weights, features, periodicities, owners, gates)
        downbeat_loss = functional.binary_cross_entropy_with_logits(logits[0], downbeats, inside)
        metre_loss = (
            functional.cross_entropy(logits[None, 1:], metres[None], reduction="none") * inside
        ).mean()
        optimizer.zero_grad()
        (downbeat_loss + 0.08 * metre_loss).backward()
        torch.nn.utils.clip_grad_norm_(list(weights.values()), 0.5)
        optimizer.step()
        schedule.step()
        recent.append((downbeat_loss.item(), metre_loss.item()))
        if step % 250 == 0:
            click.echo(f"step {step}: downbeat and metre loss {np.mean(recent[-250:], axis=0).round(4)}")
    arrays: dict = {name: tensor.detach().numpy().astype(np.float16) for name, tensor in weights.items()}
    np.savez(out, **arrays)


def midi_lumps(wad: Path) -> Iterator[bytes]:
    data = wad.read_bytes()
    count, directory = struct.unpack_from("<ii", data, 4)
    for start, size, _ in struct.iter_unpack("<ii8s", data[directory : directory + 16 * count]):
        if size and data.startswith(b"MThd", start):
            yield data[start : start + size]


def load_corpora(pop909: Path, tunes: tuple[Path, ...], freedoom: Path) -> Corpora:
    def usable(references: Iterator[Reference]) -> list[Reference]:
        """Those in one known metre throughout."""
        return [
            reference
            for reference in references
            if metre_of(reference) in METRES
            and np.allclose(np.diff(reference.barlines), reference.metre.quarters)
            and np.ptp(reference.piece.tracks[0].notes[:, ONSET]) >= 8
        ]

    with TemporaryDirectory() as folder:
        lumps = sorted({lump for wad in freedoom.glob("*.wad") for lump in midi_lumps(wad)})
        for number, lump in enumerate(lumps):
            Path(folder, f"{number:03}.mid").write_bytes(lump)
        bands = usable(notated_references([Path(folder)]))
    songs = list(pop909_references(pop909, POP909_SONGS))
    return Corpora(songs, usable(notated_references(tunes)), bands)


@click.command()
@click.option("--pop909", required=True, type=Path, help="The folder of POP909's numbered songs.")
@click.option("--tunes", required=True, multiple=True, type=Path, help="A folder of melodies with barlines.")
@click.option("--freedoom", required=True, type=Path, help="The folder of Freedoom's WAD files.")
@click.option("--steps", default=5000, show_default=True)
@click.option("--out", default=WEIGHTS, type=Path)
def main(pop909: Path, tunes: tuple[Path, ...], freedoom: Path, steps: int, out: Path) -> None:
    """Fit the downbeat network."""
    torch.set_flush_denormal(True)
    fit(load_corpora(pop909, tunes, freedoom), steps, out)


if __name__ == "__main__":
    main()
