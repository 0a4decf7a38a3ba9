"""A recipe: every setting of one training run, read from YAML."""

import dataclasses
import math
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    field_validator,
    model_validator,
)

from motivic.errors import UsageError

# These leave the weights as they are, rounding apart, so a run may resume with other values.
FREE_KEYS = {"compile", "cuda_graph", "log_every", "validate_every", "checkpoint_seconds", "trackers", "onnx"}
# The keys that have an effect only with some values of another.
_APPLIES_WITH = {
    **dict.fromkeys(["tracks", "every_beat", "other_bar_lengths"], ("data", ["songs"])),
    **dict.fromkeys(["bars_apart", "label_weight"], ("positives", ["nearby"])),
    **dict.fromkeys(["vicreg_weights", "expander_size"], ("loss", ["vicreg"])),
    "margin": ("loss", ["triplet", "enhanced_triplet"]),
    "temperature": ("loss", ["contrastive"]),
}


class Recipe(BaseModel):
    """docs/training.md explains each key."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    model: dict[str, Any] = {}
    start_from: str | None = None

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

    seed: NonNegativeInt = 0
    steps: PositiveInt | None = None
    epochs: PositiveFloat | None = None
    batch_size: Annotated[int, Field(ge=2)] = 128
    learning_rate: PositiveFloat = 1e-4
    warmup_steps: NonNegativeInt = 0
    weight_decay: NonNegativeFloat = 0.1
    precision: Literal["auto", "bfloat16", "float32"] = "auto"

    compile: bool = False
    cuda_graph: bool = True
    log_every: PositiveInt = 20
    validate_every: PositiveInt = 1000
    checkpoint_seconds: NonNegativeFloat = 30
    trackers: list[str] = ["tensorboard"]
    onnx: bool = True

    @field_validator("model")
    @classmethod
    def _known_model_keys(cls, settings: dict[str, Any]) -> dict[str, Any]:
        from motivic.model.configuration_motif import MotifConfig

        # The config itself keeps any key that it is given, and ignores it.
        known = {field.name for field in dataclasses.fields(MotifConfig)}
        if unknown := sorted(set(settings) - known):
            raise ValueError(f"unknown key {', '.join(map(repr, unknown))}")
        return settings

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

    def changed(self, **settings: Any) -> "Recipe":
        """The same recipe with other values for some keys."""
        return _make_recipe(self.model_dump() | settings)

    def in_effect(self) -> dict[str, Any]:
        """The settings that shape the weights, without those of other data, positives and losses."""
        idle = {
            key for key, (setting, values) in _APPLIES_WITH.items() if getattr(self, setting) not in values
        }
        settings = self.model_dump(mode="json", exclude=idle | FREE_KEYS)
        return {key: value for key, value in settings.items() if value not in (None, [], {})}

    def with_steps(self, steps: int) -> "Recipe":
        """The same recipe at another length, with its warm-up in proportion."""
        warmup = self.warmup_steps * steps // self.steps if self.steps else self.warmup_steps
        return self.changed(steps=steps, epochs=None, warmup_steps=warmup)

    def sized_for(self, bar_count: int) -> "Recipe":
        """With the length in steps alone. Of steps and epochs, the shorter holds."""
        if self.epochs is None:
            return self
        steps = math.ceil(self.epochs * bar_count / self.batch_size)
        return self.with_steps(min(steps, self.steps or steps))

    def learning_rate_at(self, step: int) -> float:
        """A linear warm-up, then half a cosine down to nothing. Steps count from 0."""
        assert self.steps is not None
        if step < self.warmup_steps:
            return self.learning_rate * (step + 1) / self.warmup_steps
        progress = (step - self.warmup_steps) / (self.steps - self.warmup_steps)
        return self.learning_rate * (1 + math.cos(math.pi * progress)) / 2


def read_recipe(path: str | Path) -> Recipe:
    """The recipe in a YAML file. An unknown or repeated key is an error."""
    try:
        return _make_recipe(parse_settings(Path(path).read_bytes(), str(path)), str(path))
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from error


def parse_settings(text: str | bytes, source: str) -> dict[str, Any]:
    """The keys and values in YAML text. `source` is what an error calls the text."""
    try:
        settings = yaml.load(text, _UniqueKeyLoader)
    except yaml.YAMLError as error:
        raise UsageError(f"{source}: not valid YAML ({' '.join(str(error).split())})") from error
    if not isinstance(settings, dict):
        raise UsageError(f"{source}: a recipe is lines of 'key: value'")
    return settings


class _UniqueKeyLoader(yaml.SafeLoader):
    """PyYAML would silently keep the last of two values."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = [key.value for key, _ in node.value]
        for place, (key, _) in enumerate(node.value):
            if key.value in keys[:place]:
                raise yaml.YAMLError(f"line {key.start_mark.line + 1} gives {key.value!r} a second time")
        return super().construct_mapping(node, deep)


def _make_recipe(settings: dict[str, Any], source: str = "recipe") -> Recipe:
    try:
        return Recipe.model_validate(settings)
    except ValidationError as error:
        raise UsageError(f"{source}: {'; '.join(map(_describe, error.errors()))}") from error


def _describe(problem: Any) -> str:
    key = ".".join(map(str, problem["loc"]))
    if problem["type"] == "extra_forbidden":
        return f"unknown key {key!r}"
    message = problem["msg"].removeprefix("Value error, ")
    return f"{key}: {message}" if key else message
