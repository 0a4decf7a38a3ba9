"""One training step, on any number of processes. Its batch depends only on the seed and its number."""

from typing import Any

import numpy as np
import torch
from accelerate import Accelerator
from torch import Tensor, nn

from motivic.encoder.auto import MotifModel
from motivic.model.losses import Objective
from motivic.training.recipe import Recipe
from motivic.training.sampling import Batch, Sampler

# Compiling, the optimiser's state and the libraries' work space must all come before a capture.
STEPS_BEFORE_CAPTURE = 3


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
        self.objective = Objective(model.config.embedding_size, **recipe.loss_settings)
        self.accelerator = accelerator
        share = recipe.batch_size // accelerator.num_processes
        self.share = slice(accelerator.process_index * share, (accelerator.process_index + 1) * share)
        automatic = recipe.precision == "auto" and has_bfloat16(accelerator.device)
        self.in_bfloat16 = automatic or recipe.precision == "bfloat16"
        # The method, not the module: validation and saving keep the plain model.
        compiles = recipe.compile and accelerator.device.type == "cuda"
        encode = model.network.learned_vectors
        self.encode = torch.compile(encode, dynamic=False) if compiles else encode

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        notes, quarters = batch.notes[:, self.share], batch.bar_quarters[:, self.share]
        # A CUDA graph cannot hold autocast's cache.
        with torch.autocast(notes.device.type, torch.bfloat16, self.in_bfloat16, cache_enabled=False):
            vectors = self.encode(notes.flatten(0, 1), quarters.flatten())
        vectors = vectors.float().unflatten(0, quarters.shape)
        if self.accelerator.num_processes > 1:
            vectors = _Gather.apply(vectors, self.accelerator, self.share)
        return self.objective(vectors, batch.related)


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


class Stepper:
    """On a single GPU the whole step, from drawing the batch to the update, replays as one CUDA graph."""

    def __init__(self, learner: Learner, sampler: Sampler, recipe: Recipe, accelerator: Accelerator) -> None:
        device = accelerator.device
        self.sampler, self.recipe, self.accelerator = sampler, recipe, accelerator
        self.learner = learner.to(device).train()
        self.generator = torch.Generator(device)
        self.learning_rate = torch.zeros((), device=device)
        weights = list(learner.parameters())
        groups = [
            {"params": [each for each in weights if each.ndim > 1], "weight_decay": recipe.weight_decay},
            {"params": [each for each in weights if each.ndim <= 1], "weight_decay": 0.0},
        ]
        on_gpu = device.type == "cuda"
        self.optimizer = torch.optim.AdamW(groups, self.learning_rate, fused=True, capturable=on_gpu)
        self.prepared = accelerator.prepare(learner)
        captures = on_gpu and recipe.cuda_graph and accelerator.num_processes == 1
        self._stream = torch.cuda.Stream() if captures else None
        self._graph: torch.cuda.CUDAGraph | None = None
        self._sums: dict[str, Tensor] = {}
        self._steps_summed = self._steps_taken = 0

    def step(self, number: int) -> None:
        seeds = np.random.SeedSequence([self.recipe.seed, number])
        batch_seed, dropout_seed = seeds.generate_state(2).tolist()
        # Every process draws the same global batch, and its own dropout.
        self.generator.manual_seed(batch_seed)
        torch.manual_seed(dropout_seed + self.accelerator.process_index)
        self.learning_rate.fill_(self.recipe.learning_rate_at(number))
        if self._stream is None:
            self._update()
        else:
            self._update_by_graph(self._stream)
        self._steps_summed += 1
        self._steps_taken += 1

    def mean_losses(self) -> dict[str, float]:
        """Since the last call. This waits for the device."""
        means = {name: total.item() / self._steps_summed for name, total in self._sums.items()}
        for total in self._sums.values():
            total.zero_()
        self._steps_summed = 0
        return means

    def weights_are_finite(self) -> bool:
        """The last update can spoil the weights before any loss shows it."""
        return bool(torch.nn.utils.get_total_norm(self.learner.parameters()).isfinite())

    def state_dict(self) -> dict[str, Any]:
        return {"learner": self.learner.state_dict(), "optimizer": self.optimizer.state_dict()["state"]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.learner.load_state_dict(state["learner"])
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": state["optimizer"]})
        # Loading copies the groups, and with them the rate.
        for group in self.optimizer.param_groups:
            group["lr"] = self.learning_rate

    def _update(self) -> None:
        self.optimizer.zero_grad()
        terms = self.prepared(self.sampler.draw(self.generator))
        self.accelerator.backward(terms["loss"])
        self.optimizer.step()
        self._sums = self._sums or {name: torch.zeros_like(term) for name, term in terms.items()}
        for name, term in terms.items():
            self._sums[name] += term.detach()

    def _update_by_graph(self, stream: torch.cuda.Stream) -> None:
        if self._steps_taken < STEPS_BEFORE_CAPTURE:
            stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(stream):
                self._update()
            torch.cuda.current_stream().wait_stream(stream)
            return
        if self._graph is None:
            self._graph = torch.cuda.CUDAGraph()
            self._graph.register_generator_state(self.generator)
            with torch.cuda.graph(self._graph, stream=stream):
                self._update()
        self._graph.replay()
