"""Varies whole batches: by the four metaphorizing functions of Wu (2023), section 4.1, or in dynamics.

Shapes never depend on values and nothing is read back from the device, so a CUDA graph can hold them.
"""

import torch
from torch import Generator, Tensor

from motivic.reading.tracks import SCORE_VELOCITY

MOST_TRANSPOSITION, MOST_NOTE_SHIFT = 6, 2  # semitones
DROP_CHANCE = 0.5
FLAT_CHANCE, LOUDNESS_SPREAD = 0.35, 5
SIXTEENTH, TICK = 1 / 4, 1 / 32  # quarter notes


def metaphorize(notes: Tensor, bar_quarters: Tensor, generator: Generator) -> Tensor:
    """A variant of each bar: transposed, perhaps less one note, one note shifted, the last note's length new.

    `notes` is (bars, notes, 4), each bar's notes followed by rows of zeros, and so is the result.
    """
    chance = torch.rand(6, len(notes), 1, generator=generator, device=notes.device)
    onset, duration, pitch, velocity = _drop_one(notes, chance[0], chance[1]).unbind(-1)
    sounding = velocity > 0
    pitch = pitch + _transposition(chance[2]) + _note_shift(sounding, chance[3], chance[4])
    # Octaves bring back what would leave MIDI's range.
    pitch = pitch + 12 * (pitch < 0) - 12 * (pitch > 127)
    duration = _vary_last(onset, duration, sounding, bar_quarters[:, None], chance[5])
    return torch.stack([onset, duration, pitch * sounding, velocity], dim=-1)


def vary_dynamics(notes: Tensor, generator: Generator) -> Tensor:
    """Make each bar of (views, pairs, notes, 4) louder or softer, and some pairs flat as in a score."""
    velocity = notes[..., 3]
    louder = LOUDNESS_SPREAD * torch.randn(*notes.shape[:2], 1, generator=generator, device=notes.device)
    is_flat = torch.rand(notes.shape[1], 1, generator=generator, device=notes.device) < FLAT_CHANCE
    varied = torch.where(is_flat, SCORE_VELOCITY, (velocity + louder).clamp(1, 127)) * (velocity > 0)
    return torch.cat([notes[..., :3], varied[..., None]], dim=-1)


def _places(notes: Tensor) -> Tensor:
    return torch.arange(notes.shape[1], device=notes.device)


def _drop_one(notes: Tensor, whether: Tensor, which: Tensor) -> Tensor:
    count = (notes[..., 3] > 0).sum(1, keepdim=True)
    places = _places(notes)
    closes_up = (whether < DROP_CHANCE) & (count > 1) & (places >= (which * count).floor())
    following = torch.nn.functional.pad(notes[:, 1:], (0, 0, 0, 1))
    return torch.where(closes_up[..., None], following, notes)


def _transposition(chance: Tensor) -> Tensor:
    return (chance * (2 * MOST_TRANSPOSITION + 1)).floor() - MOST_TRANSPOSITION


def _note_shift(sounding: Tensor, which: Tensor, how_far: Tensor) -> Tensor:
    semitones = (how_far * 2 * MOST_NOTE_SHIFT).floor() - MOST_NOTE_SHIFT
    semitones = semitones + (semitones >= 0)  # never by nothing
    return semitones * (_places(sounding) == (which * sounding.sum(1, keepdim=True)).floor())


def _vary_last(onset: Tensor, duration: Tensor, sounding: Tensor, bar_end: Tensor, chance: Tensor) -> Tensor:
    """The last note, if longer than a sixteenth, gets any length from a sixteenth up to the barline."""
    places = _places(onset)
    in_last_chord = sounding & (onset == onset.masked_fill(~sounding, -torch.inf).amax(1, keepdim=True))
    is_last = places == (places * in_last_chord).amax(1, keepdim=True)
    room = bar_end - onset
    length = ((SIXTEENTH + chance * (room - SIXTEENTH)) / TICK).round() * TICK
    return torch.where(is_last & (duration > SIXTEENTH), length.minimum(room), duration)
