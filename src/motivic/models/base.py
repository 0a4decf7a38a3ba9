"""What the networks share. The bar encoder has its own, since its folder must load without Motivic."""

from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from transformers import PreTrainedConfig, PreTrainedModel


class NetworkConfig(PreTrainedConfig):
    """Give it a `model_type` of "motivic-" and the folder's name, and a field for each setting."""

    # Raise it in a model whose inputs or outputs change their meaning.
    format_version: int = 1


class NetworkModel(PreTrainedModel):
    """Give it a `config_class`, an `__init__` that ends in `post_init`, and `example_inputs`.

    Its `forward` takes tensors of float32, int64 or bool, and returns a dict of tensors.
    """

    def example_inputs(self, count: int) -> dict[str, Tensor]:
        """Valid arguments of `forward`, for the export. Every size that can vary grows with `count`."""
        raise NotImplementedError

    @torch.inference_mode()
    def run(self, **inputs: Any) -> dict[str, NDArray]:
        """`forward` on arrays, as `load_network` runs it."""
        return {name: each.cpu().numpy() for name, each in self(**as_tensors(inputs, self.device)).items()}

    def _init_weights(self, module: nn.Module) -> None:
        """Layers keep the start that torch or `__init__` gave them."""


def as_tensors(arrays: dict[str, Any], device: torch.device) -> dict[str, Tensor]:
    """On the device, with every kind of float as float32 and of integer as int64."""
    tensors = {name: torch.as_tensor(each, device=device) for name, each in arrays.items()}
    return {
        name: each.float() if each.is_floating_point() else each if each.dtype == torch.bool else each.long()
        for name, each in tensors.items()
    }
