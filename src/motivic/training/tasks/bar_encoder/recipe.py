"""The keys that only the bar encoder's recipes have. docs/training.md explains each."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from motivic.training.recipe import Recipe

# The keys that have an effect only with some values of another.
_APPLIES_WITH = {
    **dict.fromkeys(["tracks", "every_beat", "other_bar_lengths"], ("data", ["songs"])),
    **dict.fromkeys(["bars_apart", "label_weight"], ("positives", ["nearby"])),
    **dict.fromkeys(["vicreg_weights", "expander_size"], ("loss", ["vicreg"])),
    "margin": ("loss", ["triplet", "enhanced_triplet"]),
    "temperature": ("loss", ["contrastive"]),
}


class EncoderRecipe(Recipe):
    data: Literal["synthetic", "labeled", "songs"] = "synthetic"
    tracks: list[str] = ["PIANO"]
    every_beat: bool = True
    other_bar_lengths: list[PositiveInt] = []
    min_notes: PositiveInt = 1
    max_notes: PositiveInt = 256
    hold_out: list[str] = []

    positives: Literal["augmentation", "labels", "nearby"] = "labels"
    bars_apart: PositiveInt = 4
    label_weight: NonNegativeInt = 0
    augment: bool = False
    vary_dynamics: bool = False

    loss: Literal["vicreg", "triplet", "enhanced_triplet", "contrastive"] = "contrastive"
    vicreg_weights: tuple[NonNegativeFloat, NonNegativeFloat, NonNegativeFloat] = (25, 25, 1)
    expander_size: PositiveInt = 512
    margin: PositiveFloat = 1.0
    temperature: PositiveFloat = 0.1

    epochs: PositiveFloat | None = None
    batch_size: Annotated[int, Field(ge=2)] = 128
    compile: bool = False
    cuda_graph: bool = True

    @field_validator("hold_out", mode="before")
    @classmethod
    def _songs_are_text(cls, songs: Any) -> Any:
        if isinstance(songs, list) and not all(isinstance(song, str) for song in songs):
            raise ValueError('put each song in quotes, as in ["021"]: YAML reads a bare 021 as 17')
        return songs

    @model_validator(mode="after")
    def _can_run(self) -> Self:
        if self.steps is None and self.epochs is None:
            raise ValueError("give steps or epochs")
        if self.positives == "nearby" and self.data != "songs":
            raise ValueError("positives: nearby needs data: songs")
        return self

    @property
    def loss_settings(self) -> dict[str, Any]:
        """The arguments of `Objective`."""
        return self.model_dump(include={"loss", "temperature", "margin", "expander_size", "vicreg_weights"})

    def in_effect(self) -> dict[str, Any]:
        """Without the settings of other data, positives and losses."""
        idle = {key for key, (other, values) in _APPLIES_WITH.items() if getattr(self, other) not in values}
        return {key: value for key, value in super().in_effect().items() if key not in idle}

    def with_steps(self, steps: int, **settings: Any) -> Self:
        return super().with_steps(steps, epochs=None, **settings)

    def sized_for(self, bar_count: int) -> Self:
        """With the length in steps alone. Of steps and epochs, the shorter holds."""
        if self.epochs is None:
            return self
        steps = math.ceil(self.epochs * bar_count / self.batch_size)
        return self.with_steps(min(steps, self.steps or steps))
