"""The model that a run starts from."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor
from transformers.utils.logging import disable_progress_bar

from motivic.encoder.auto import MotifConfig, MotifModel
from motivic.encoder.runtime import load_encoder
from motivic.errors import UsageError
from motivic.training.recipe import Recipe
from motivic.training.run_folder import OBJECTIVE_FILE


@dataclass(frozen=True)
class Start:
    model: MotifModel
    fingerprint: str | None = None  # of the saved weights, if it has any
    objective: dict[str, Tensor] = field(default_factory=dict)  # the expander that it was trained with


def load_start(recipe: Recipe, saved: str | Path | None = None) -> Start:
    """A saved model, which keeps its own configuration, or else a new one as the recipe describes."""
    disable_progress_bar()
    if saved is None:
        torch.manual_seed(recipe.seed)
        return Start(_new_model(recipe.model))
    # The runtime finds the folder, and says what is wrong with one that is no encoder.
    encoder = load_encoder(saved)
    expander = encoder.folder / OBJECTIVE_FILE
    objective = load_file(expander) if expander.is_file() else {}
    return Start(
        MotifModel.from_pretrained(encoder.folder, dtype=torch.float32), encoder.fingerprint, objective
    )


def _new_model(settings: dict[str, Any]) -> MotifModel:
    try:
        return MotifModel(MotifConfig(**settings))
    except Exception as error:  # from the config's checks of types, or any layer's own
        raise UsageError(f"the recipe's model cannot be built: {' '.join(str(error).split())}") from error
