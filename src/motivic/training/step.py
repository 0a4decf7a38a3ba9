"""One training step, on any number of processes. Its batch depends only on the seed and its number."""

from typing import Any

import numpy as np
import torch
from accelerate import Accelerator
from torch import Tensor, nn

from motivic.training.task import Task

# Compiling, the optimiser's state and the libraries' work space must all come before a capture.
STEPS_BEFORE_CAPTURE = 3


class Stepper:
    """On a single GPU the whole step, from drawing the batch to the update, replays as one CUDA graph."""

    def __init__(self, task: Task, accelerator: Accelerator) -> None:
        device, recipe = accelerator.device, task.recipe
        self.task, self.recipe, self.accelerator = task.to(device).train(), recipe, accelerator
        self.learning_rate = torch.zeros((), device=device)
        weights = list(task.parameters())
        by_muon = [
            each for each in weights if recipe.optimizer == "muon" and each.ndim == 2 and min(each.shape) > 1
        ]
        rest = [each for each in weights if not any(each is other for other in by_muon)]
        groups = [
            {"params": [each for each in rest if each.ndim > 1], "weight_decay": recipe.weight_decay},
            {"params": [each for each in rest if each.ndim <= 1], "weight_decay": 0.0},
        ]
        on_gpu = device.type == "cuda"
        # By their keys in a checkpoint.
        self.optimizers: dict[str, torch.optim.Optimizer] = {
            "optimizer": torch.optim.AdamW(groups, self.learning_rate, fused=True, capturable=on_gpu)
        }
        if by_muon:
            rate: Any = self.learning_rate
            self.optimizers["muon"] = torch.optim.Muon(
                by_muon, rate, recipe.weight_decay, adjust_lr_fn="match_rms_adamw"
            )
        self.prepared = accelerator.prepare(task)
        captures = on_gpu and task.generator is not None and accelerator.num_processes == 1 and not by_muon
        self._stream = torch.cuda.Stream() if captures else None
        self._graph: torch.cuda.CUDAGraph | None = None
        self._sums: dict[str, Tensor] = {}
        self._steps_summed = self._steps_taken = 0

    def step(self, number: int) -> None:
        seeds = np.random.SeedSequence([self.recipe.seed, number])
        batch_seed, dropout_seed = seeds.generate_state(2).tolist()
        self.task.step = number
        self.task.seed(batch_seed)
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
        return bool(torch.nn.utils.get_total_norm(self.task.parameters()).isfinite())

    def state_dict(self) -> dict[str, Any]:
        states = {key: optimizer.state_dict()["state"] for key, optimizer in self.optimizers.items()}
        return {"learner": self.task.state_dict()} | states

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.task.load_state_dict(state["learner"])
        for key, optimizer in self.optimizers.items():
            optimizer.load_state_dict(optimizer.state_dict() | {"state": state[key]})
            # Loading copies the groups, and with them the rate.
            for group in optimizer.param_groups:
                group["lr"] = self.learning_rate

    def _update(self) -> None:
        self.task.zero_grad()
        terms = self.prepared(self.task.draw())
        self.accelerator.backward(terms["loss"])
        if self.recipe.max_grad_norm:
            nn.utils.clip_grad_norm_(self.task.parameters(), self.recipe.max_grad_norm)
        for optimizer in self.optimizers.values():
            optimizer.step()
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
            assert self.task.generator is not None
            self._graph.register_generator_state(self.task.generator)
            with torch.cuda.graph(self._graph, stream=stream):
                self._update()
        self._graph.replay()
