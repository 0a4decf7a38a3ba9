"""The encoder with its objective: from a global batch to the loss, on any number of processes."""

from typing import Any

import torch
from accelerate import Accelerator
from torch import Tensor, nn

from motivic.encoder.auto import MotifModel
from motivic.training.objectives import OBJECTIVES
from motivic.training.recipe import Recipe
from motivic.training.sampling import Batch


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware has it. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


class Learner(nn.Module):
    """Every process encodes its share of the batch, and then computes the loss of the whole."""

    def __init__(self, model: MotifModel, recipe: Recipe, accelerator: Accelerator) -> None:
        super().__init__()
        self.model = model
        self.objective = OBJECTIVES[recipe.loss](recipe, model.config.embedding_size)
        self.accelerator = accelerator
        share = recipe.batch_size // accelerator.num_processes
        self.share = slice(accelerator.process_index * share, (accelerator.process_index + 1) * share)
        automatic = recipe.precision == "auto" and has_bfloat16(accelerator.device)
        self.in_bfloat16 = automatic or recipe.precision == "bfloat16"
        # The method, not the module: validation and saving keep the plain model.
        compiles = recipe.compile and accelerator.device.type == "cuda"
        self.encode = torch.compile(self._encode, dynamic=False) if compiles else self._encode

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        notes, quarters = batch.notes[:, self.share], batch.bar_quarters[:, self.share]
        # A CUDA graph cannot hold autocast's cache.
        with torch.autocast(notes.device.type, torch.bfloat16, self.in_bfloat16, cache_enabled=False):
            vectors = self.encode(notes.flatten(0, 1), quarters.flatten())
        vectors = vectors.float().unflatten(0, quarters.shape)
        if self.accelerator.num_processes > 1:
            vectors = _Gather.apply(vectors, self.accelerator, self.share)
        return self.objective(vectors, batch)

    def _encode(self, notes: Tensor, bar_quarters: Tensor) -> Tensor:
        return self.model.network(notes, bar_quarters)


class _Gather(torch.autograd.Function):
    """Joins all processes' (views, share, size) into (views, batch, size), with a gradient."""

    @staticmethod
    def forward(ctx: Any, vectors: Tensor, accelerator: Accelerator, share: slice) -> Tensor:
        ctx.share, ctx.processes = share, accelerator.num_processes
        return accelerator.gather(vectors.transpose(0, 1).contiguous()).transpose(0, 1).contiguous()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        # All processes hold the same loss, so the sum of their gradients is this one's times their number.
        # Averaging the weights' gradients over the processes then cancels that factor.
        return gradient[:, ctx.share] * ctx.processes, None, None
