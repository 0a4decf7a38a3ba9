"""A recipe: every setting of one training run, read from YAML."""

import dataclasses
import math
import pkgutil
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import yaml
from pydantic import (
    BaseModel,
    ConfigDict,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from motivic.errors import UsageError

if TYPE_CHECKING:
    from motivic.training.task import Task

# These leave the weights as they are, rounding apart, so a run may resume with other values.
FREE_KEYS = {"compile", "cuda_graph", "log_every", "validate_every", "checkpoint_seconds", "trackers", "onnx"}
DEFAULT_TASK = "bar_encoder"


class Recipe(BaseModel):
    """The keys of every task, which docs/training.md explains. A task may add its own in a subclass."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    task: str = DEFAULT_TASK
    model: dict[str, Any] = {}
    start_from: str | None = None

    seed: NonNegativeInt = 0
    steps: PositiveInt | None = None
    batch_size: PositiveInt = 128
    optimizer: Literal["adamw", "muon"] = "adamw"
    learning_rate: PositiveFloat = 1e-4
    warmup_steps: NonNegativeInt = 0
    weight_decay: NonNegativeFloat = 0.1
    max_grad_norm: PositiveFloat | None = None
    precision: Literal["auto", "bfloat16", "float32"] = "auto"

    log_every: PositiveInt = 20
    validate_every: PositiveInt = 1000
    checkpoint_seconds: NonNegativeFloat = 30
    trackers: list[str] = ["tensorboard"]
    onnx: bool = True

    @field_validator("model")
    @classmethod
    def _known_model_keys(cls, settings: dict[str, Any], read: ValidationInfo) -> dict[str, Any]:
        config: Any = find_task(read.data["task"]).model_class.config_class
        # The config itself keeps any key that it is given, and ignores it.
        if unknown := sorted(set(settings) - {field.name for field in dataclasses.fields(config)}):
            raise ValueError(f"unknown key {', '.join(map(repr, unknown))}")
        return settings

    @model_validator(mode="after")
    def _can_run(self) -> Self:
        if self.steps is None:
            raise ValueError("give steps")
        return self

    def changed(self, **settings: Any) -> Self:
        """The same recipe with other values for some keys."""
        return _make_recipe(self.model_dump() | settings)

    def in_effect(self) -> dict[str, Any]:
        """The settings that shape the weights."""
        settings = self.model_dump(mode="json", exclude=FREE_KEYS)
        return {key: value for key, value in settings.items() if value not in (None, [], {})}

    def with_steps(self, steps: int, **settings: Any) -> Self:
        """The same recipe at another length, with its warm-up in proportion."""
        warmup = self.warmup_steps * steps // self.steps if self.steps else self.warmup_steps
        return self.changed(steps=steps, warmup_steps=warmup, **settings)

    def learning_rate_at(self, step: int) -> float:
        """A linear warm-up, then half a cosine down to nothing. Steps count from 0."""
        assert self.steps is not None
        if step < self.warmup_steps:
            return self.learning_rate * (step + 1) / self.warmup_steps
        progress = (step - self.warmup_steps) / (self.steps - self.warmup_steps)
        return self.learning_rate * (1 + math.cos(math.pi * progress)) / 2


def find_task(name: object) -> type["Task"]:
    """The `TASK` of the module of that name in `motivic.training.tasks`."""
    names = [module.name for module in pkgutil.iter_modules([str(Path(__file__).with_name("tasks"))])]
    if name not in names:
        raise UsageError(f"unknown task {name!r}: choose among {', '.join(names)}")
    return import_module(f"motivic.training.tasks.{name}").TASK


def read_recipe(path: str | Path) -> Any:
    """The recipe in a YAML file, as its task's `recipe_class`. An unknown or repeated key is an error."""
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


def _make_recipe(settings: dict[str, Any], source: str = "recipe") -> Any:
    try:
        return find_task(settings.get("task", DEFAULT_TASK)).recipe_class.model_validate(settings)
    except ValidationError as error:
        raise UsageError(f"{source}: {'; '.join(map(_describe, error.errors()))}") from error


def _describe(problem: Any) -> str:
    key = ".".join(map(str, problem["loc"]))
    if problem["type"] == "extra_forbidden":
        return f"unknown key {key!r}"
    message = problem["msg"].removeprefix("Value error, ")
    return f"{key}: {message}" if key else message
