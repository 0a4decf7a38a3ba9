"""The default encoder: a small network over a bar's texture, joined to a fixed description of the bar.

Each gives half of the vector. The fixed half is mostly the spectrum of the bar's rhythms or, in the network
named "compact", a blurred piano roll.
Pitch is measured from the bar's own mean, lowest and highest note, so a transposed bar has the same vector.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from .configuration_motif import MotifConfig

STEPS = 16
PITCH_BANDS, BASS_BANDS = 16, 12
STEP_FEATURES = 3 * PITCH_BANDS + BASS_BANDS
FIXED_SIZE = 128


class Texture(NamedTuple):
    """A batch of bars. Rows of padding weigh nothing in `struck` and `held`."""

    struck: Tensor  # (bars, steps, notes): the step at which each note starts
    held: Tensor  # (bars, steps, notes): how much of each step it fills
    above_mean: Tensor  # (bars, notes), in semitones
    above_bass: Tensor  # (bars, notes)
    loudness: Tensor  # (bars, notes), near 1
    length: Tensor  # (bars, notes), in steps


def read_texture(notes: Tensor, bar_quarters: Tensor) -> Texture:
    onset, duration, pitch, velocity = notes.unbind(-1)
    sounds = (velocity > 0).to(notes.dtype)
    scale = STEPS / bar_quarters[:, None]
    start, end = (onset * scale)[:, None], ((onset + duration) * scale)[:, None]
    steps = _count_to(STEPS, notes)[:, None]
    # Time runs in a circle, since a note just before the barline stands for the downbeat.
    # A note between two steps, as in a triplet, is shared by both.
    away = (start - steps).abs()
    struck = (1.25 - 1.5 * torch.minimum(away, (STEPS - away).abs())).clamp(0, 1) * sounds[:, None]
    held = (torch.minimum(end, steps + 1) - torch.maximum(start, steps)).relu() * sounds[:, None]

    def lowest(values: Tensor) -> Tensor:
        return (values + 1000 * (1 - sounds)).amin(1, keepdim=True)

    above_bass = (pitch - lowest(pitch)) * sounds
    above_mean = above_bass - above_bass.sum(1, keepdim=True) / sounds.sum(1, keepdim=True).clamp(min=1)
    # One velocity throughout says nothing about the playing, whichever it is.
    is_played = velocity.amax(1, keepdim=True) > lowest(velocity)
    loudness = 1 + is_played * (velocity / 80 - 1)
    return Texture(struck, held, above_mean, above_bass, loudness, duration * scale)


def bands(semitones: Tensor, low: float, high: float, count: int) -> Tensor:
    """Each note's share in `count` overlapping bands. The outer bands also take whatever lies beyond them."""
    place = (semitones.clamp(low, high) - low) * ((count - 1) / (high - low))
    away = place[..., None] - _count_to(count, place)
    # The bound spares the processor its slow path for very small numbers.
    return torch.exp(-away.square().clamp(max=20))


def spectra_and_roll(texture: Texture) -> Tensor:
    """The rhythms' spectra, a coarse roll of onsets, and the contour: (bars, FIXED_SIZE)."""
    onsets = _unit(_root(texture.struck @ bands(texture.above_mean, -10, 10, 3)))
    return torch.cat([2.1 * rhythm_spectra(texture), 0.55 * onsets, 0.9 * contour(texture)], dim=1)


def rhythm_spectra(texture: Texture) -> Tensor:
    """How strongly each of seven rhythms pulses 0 to 8 times a bar, whatever its phase: (bars, 64).

    A figure keeps its pulse when a chord comes early or a beat is left out, while a new texture changes it.
    """
    # Where at least one, two and three notes are struck together.
    chords = (texture.struck.sum(2)[:, None] - _count_to(3, texture.struck)[:, None]).clamp(0, 1)
    below_top = texture.above_bass.amax(1, keepdim=True) - texture.above_bass
    is_top, is_bass = ((1.5 - semitones / 4).clamp(0, 1) for semitones in (below_top, texture.above_bass))
    is_long = ((texture.length - 2) / 4).clamp(0, 1)
    kinds = torch.stack([is_top / 2, is_bass / 2, is_long / 4, (1 - is_long) / 4], dim=1)
    rhythms = torch.cat([chords, _root(kinds @ texture.struck.mT)], dim=1)
    # A Fourier transform as a matrix product, which runs in every precision and in ONNX.
    angles = _count_to(STEPS, rhythms)[:, None] * _count_to(STEPS // 2 + 1, rhythms) * (2 * torch.pi / STEPS)
    powers = ((rhythms @ angles.cos()).square() + (rhythms @ angles.sin()).square()) / STEPS
    # Beside a constant, a busy bar still differs from a sparse one when both have unit length.
    return _unit(functional.pad((powers + 1e-4).sqrt().flatten(1), (0, 1), value=3))


def blurred_rolls(texture: Texture) -> Tensor:
    """Where notes are struck and held, blurred along pitch, and their contour: (bars, FIXED_SIZE)."""
    onsets = texture.struck @ bands(texture.above_mean, -18, 18, 6)
    sustains = texture.held @ bands(texture.above_mean, -7, 7, 2)
    sustains = sustains[:, ::2] + sustains[:, 1::2]
    # The root keeps thick chords from drowning single notes.
    rolls = _unit(torch.cat([_unit(_root(onsets)), 0.5 * _unit(_root(sustains))], dim=1))
    return torch.cat([rolls, 0.8 * contour(texture)], dim=1)


def contour(texture: Texture) -> Tensor:
    """How a single line rises and falls, which the blur hides: (bars, STEPS). Chords have next to none."""
    struck = texture.struck.sum(2)
    pitches = (texture.struck * texture.above_mean[:, None]).sum(2) / struck.clamp(min=1)
    steps = struck.clamp(max=1).sum(1, keepdim=True).clamp(min=1)
    thinness = steps / struck.sum(1, keepdim=True).clamp(min=1)
    # A narrow line counts nearly as much as a wide one.
    return thinness.square() * pitches / (pitches.norm(dim=1, keepdim=True) + steps.sqrt())


class StepMixer(nn.Module):
    """A residual convolution over each step and the two that lie `reach` steps away, round the bar."""

    def __init__(self, width: int, reach: int) -> None:
        super().__init__()
        self.norm, self.mix, self.reach = nn.LayerNorm(width), nn.Linear(3 * width, width), reach

    def forward(self, hidden: Tensor) -> Tensor:
        steps = self.norm(hidden)
        around = torch.cat([steps.roll(self.reach, 1), steps, steps.roll(-self.reach, 1)], dim=-1)
        return hidden + self.mix(around).relu()


class CompactNetwork(nn.Module):
    def __init__(self, config: MotifConfig) -> None:
        super().__init__()
        width, learned_size = config.hidden_size, config.embedding_size - FIXED_SIZE
        step_size = learned_size // 2 // STEPS
        if step_size < 1:
            raise ValueError(
                f"the {config.network} network needs an embedding_size of {FIXED_SIZE + 2 * STEPS} or more"
            )
        self.plain_weight = config.plain_weight
        self.fixed_half = spectra_and_roll if config.network == "spectral" else blurred_rolls
        self.steps = nn.Sequential(
            nn.Linear(STEP_FEATURES, width),
            *(StepMixer(width, 2 ** (layer % 3)) for layer in range(config.num_hidden_layers)),
            nn.LayerNorm(width),
        )
        self.per_step = nn.Linear(width, step_size)
        self.whole_bar = nn.Sequential(
            nn.Linear(2 * width, 4 * width), nn.ReLU(), nn.Linear(4 * width, learned_size - STEPS * step_size)
        )

    def forward(self, notes: Tensor, bar_quarters: Tensor) -> tuple[Tensor, Tensor, list[Tensor]]:
        """Each bar's vector, the part of it that a loss should see, and its steps at each layer."""
        texture = read_texture(notes, bar_quarters)
        learned, hidden = self._learn(texture)
        fixed = self.plain_weight * self.fixed_half(texture).to(self.per_step.weight.dtype)
        return _unit(torch.cat([learned, fixed], dim=1)), functional.pad(learned, (0, FIXED_SIZE)), hidden

    def learned_vectors(self, notes: Tensor, bar_quarters: Tensor) -> Tensor:
        """With zeros for the fixed half. Trained beside that, the network would learn to tell songs apart."""
        return functional.pad(self._learn(read_texture(notes, bar_quarters))[0], (0, FIXED_SIZE))

    def _learn(self, texture: Texture) -> tuple[Tensor, list[Tensor]]:
        pitches = bands(texture.above_mean, -25, 25, PITCH_BANDS)
        over_bass = bands(texture.above_bass, 0, 33, BASS_BANDS)
        onsets = texture.struck @ torch.cat(
            [pitches, pitches * texture.loudness[..., None], over_bass], dim=-1
        )
        steps = torch.cat([onsets, texture.held @ pitches], dim=-1).log1p().to(self.per_step.weight.dtype)
        hidden = [steps := layer(steps) for layer in self.steps]
        del hidden[-2]  # the last layer counts together with the norm that follows it
        whole_bar = self.whole_bar(torch.cat([steps.mean(1), steps.amax(1)], dim=-1))
        return _unit(torch.cat([_unit(self.per_step(steps)), 0.8 * _unit(whole_bar)], dim=1)), hidden


def _count_to(count: int, like: Tensor) -> Tensor:
    return torch.arange(count, device=like.device, dtype=like.dtype)


def _root(values: Tensor) -> Tensor:
    """The square root, with a gradient of 0 at 0, where torch's is infinite."""
    return torch.where(values > 0, values, 1).sqrt() * (values > 0)


def _unit(values: Tensor) -> Tensor:
    return functional.normalize(values.flatten(1), dim=1, eps=1e-6)
