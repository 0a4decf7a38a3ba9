"""What the loop needs in order to train a model: its examples and its loss."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from accelerate import Accelerator
from numpy.random import Generator
from torch import Tensor, nn

from motivic.corpus.folder import content_hash, is_dataset
from motivic.errors import MotivicError, UsageError, first_line
from motivic.fetching import CONFIG_FILE, WEIGHTS_FILE, local_folder
from motivic.models.base import as_tensors
from motivic.models.identity import read_config
from motivic.models.runner import standing_in
from motivic.models.saving import without_progress_bars, write_model_folder
from motivic.training.recipe import FREE_KEYS, Recipe

Scores = dict[str, float]  # each measure's value, from 0 to 1


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware has it. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


class Task(nn.Module):
    """A model in training. A subclass gives `model_class`, `prepare`, `examples`, `loss` and `validate`.

    Args:
        model: From `new_model` or `load_model`.
        recipe: An instance of `recipe_class`.
        data: The folder that holds the data sets.
    """

    model_class: ClassVar[Any]
    recipe_class: ClassVar[type[Recipe]] = Recipe
    measure_names: ClassVar[dict[str, str]] = {}  # for people, where they differ from the keys of `Scores`
    # Set by a task that draws on the device, so that a whole step can be replayed as a CUDA graph.
    generator: torch.Generator | None = None

    def __init__(self, model: Any, recipe: Any, data: str | Path = "") -> None:
        super().__init__()
        self.model, self.recipe, self.data = model, recipe, data
        self.objective = nn.Module()  # weights that only the loss needs
        self.datasets: list[str | Path] = []
        self.step = 0

    def prepare(self) -> None:
        """Read the data, from `self.dataset(name)`. Every process does so, and must get the same."""
        raise NotImplementedError

    def examples(self, random: Generator, count: int) -> dict[str, Any]:
        """A batch as arrays. It may depend only on `random` and `self.step`, so that a run can resume."""
        raise NotImplementedError

    def loss(self, batch: Any) -> dict[str, Tensor]:
        """The "loss" of a batch of tensors, and any other terms to log. `predict` runs the model."""
        raise NotImplementedError

    def validate(self) -> Scores:
        """Scores on held-out music. Meanwhile `load_network` gives this model, so the product can be run."""
        return {}

    def dataset(self, name: str) -> Path:
        """The data set that dataset_builders wrote under this name. The run's card will credit it."""
        if not is_dataset(folder := Path(self.data, name)):
            builder = f"dataset_builders/{name.replace('-', '_')}.py"
            raise UsageError(f"this recipe needs the data set {folder}: build it with {builder}")
        self.datasets += [folder] * (folder not in self.datasets)
        return folder

    def predict(self, **inputs: Tensor) -> dict[str, Tensor]:
        """The model's outputs in float32, computed in the recipe's precision."""
        with self.autocast():
            return {name: each.float() for name, each in self.model(**inputs).items()}

    # The loop calls the rest. Only the bar encoder, which draws its batches on the device, changes them.

    @classmethod
    def new_model(cls, recipe: Recipe) -> Any:
        torch.manual_seed(recipe.seed)
        try:
            return cls.model_class(cls.model_class.config_class(**recipe.model))
        except Exception as error:  # from the config's checks of types, or any layer's own
            raise UsageError(f"the recipe's model cannot be built: {' '.join(str(error).split())}") from error

    @classmethod
    def load_model(cls, saved: str | Path) -> tuple[Any, Path]:
        """A saved model, which keeps its own configuration, and its folder."""
        folder, wanted = (
            local_folder(saved, [CONFIG_FILE, WEIGHTS_FILE]),
            cls.model_class.config_class.model_type,
        )
        if read_config(folder).get("model_type") != wanted:
            raise MotivicError(f"{saved} is not a {wanted} model")
        try:
            with without_progress_bars():
                model, loading = cls.model_class.from_pretrained(
                    folder, dtype=torch.float32, output_loading_info=True
                )
        except Exception as error:  # a broken folder fails in transformers, safetensors or json
            raise MotivicError(f"cannot load the model {saved} ({first_line(error)})") from error
        if loading["missing_keys"]:
            raise MotivicError(f"{saved} lacks weights that its {CONFIG_FILE} needs")
        return model, folder

    def place(self, accelerator: Accelerator) -> None:
        """Learn of the device and the other processes."""
        self.accelerator = accelerator
        automatic = self.recipe.precision == "auto" and has_bfloat16(accelerator.device)
        self.in_bfloat16 = automatic or self.recipe.precision == "bfloat16"

    def autocast(self) -> AbstractContextManager:
        # A CUDA graph cannot hold autocast's cache.
        return torch.autocast(
            self.accelerator.device.type, torch.bfloat16, self.in_bfloat16, cache_enabled=False
        )

    def identity(self) -> dict[str, Any]:
        """The settings and the data, which a run must keep in order to resume."""
        return self.recipe.model_dump(exclude=FREE_KEYS) | {
            "data sets": [content_hash(each) for each in self.datasets]
        }

    def seed(self, seed: int) -> None:
        self._random = np.random.default_rng([seed, self.accelerator.process_index])

    def draw(self) -> Any:
        """This process's share of the step's batch."""
        count = self.recipe.batch_size // self.accelerator.num_processes
        return as_tensors(self.examples(self._random, count), self.accelerator.device)

    def forward(self, batch: Any) -> dict[str, Tensor]:
        return self.loss(batch)

    def score(self) -> Scores:
        """`validate`, with the model as it will be used."""
        was_training = self.model.training
        with standing_in(self.recipe.task, lambda **inputs: self.model.run(**inputs)), torch.no_grad():
            self.model.eval()
            scores = {name: float(value) for name, value in self.validate().items()}
        self.model.train(was_training)
        return scores

    @classmethod
    def describe(cls, scores: Scores) -> str:
        """One line, in per cent."""
        return ", ".join(
            f"{cls.measure_names.get(name, name)} {100 * value:.1f}" for name, value in scores.items()
        )

    def save(self, folder: Path, onnx: bool) -> None:
        write_model_folder(self.model, folder, self.model if onnx else None)
