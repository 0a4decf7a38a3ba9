"""The one training loop: resumable, on any device and any number of processes."""

import math
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import torch
from accelerate import Accelerator
from accelerate.utils import broadcast_object_list
from safetensors.torch import load_file
from tqdm import tqdm

from motivic.errors import MotivicError, UsageError
from motivic.models.identity import WEIGHTS_DIGITS, fingerprint
from motivic.training.recipe import Recipe, find_task
from motivic.training.run_folder import OBJECTIVE_FILE, RunFolder
from motivic.training.step import Stepper
from motivic.training.task import Scores, Task

Value = TypeVar("Value")


@dataclass(frozen=True)
class Start:
    """The model that a run starts from."""

    model: Any
    fingerprint: str | None = None  # if it was saved
    objective: dict[str, torch.Tensor] = field(default_factory=dict)  # what its loss had learnt


@dataclass(frozen=True)
class Result:
    steps: int
    processes: int
    before: Scores  # empty without anything to validate on
    after: Scores


def load_start(recipe: Recipe, saved: str | Path | None = None) -> Start:
    """A saved model, which keeps its own configuration, or else a new one as the recipe describes."""
    task = find_task(recipe.task)
    if saved is None:
        return Start(task.new_model(recipe))
    model, folder = task.load_model(saved)
    objective = folder / OBJECTIVE_FILE
    return Start(model, fingerprint(folder), load_file(objective) if objective.is_file() else {})


def run_recipe(recipe: Recipe, data: str | Path, out: Path, model: str | Path | None = None) -> Result:
    """Train any model by a recipe, or carry on where the same run stopped.

    Args:
        recipe: The settings. Its `start_from` names a finished run beside `out`.
        data: The folder that holds the data sets or, for the bar encoder, one data set or its Hub id.
        out: The run's folder, which ends as a saved model.
        model: A saved model to start from, in place of `start_from`.
    """
    if model is None and recipe.start_from:
        model = out.absolute().parent / recipe.start_from
        if not model.is_dir():
            raise UsageError(f"this recipe continues from {model}: train that first, or give --model")
    start = load_start(recipe, model)
    task = find_task(recipe.task)(start.model, recipe, data)
    task.prepare()
    return train(start, {"training": task}, out, {"datasets": task.datasets, "base_model": model})


def train(
    start: Start, stages: Mapping[str, Task], out: Path, card: dict[str, Any], on_cpu: bool = False
) -> Result:
    """Train a model, or carry on where the same run stopped. The last weights are kept.

    Args:
        start: From `load_start`.
        stages: Its tasks by name, one after another.
        out: The run's folder, which ends as a saved model.
        card: What `motivic.hub.cards.model_card` should say of the data and the starting model.
        on_cpu: Leave any GPU alone.
    """
    recipes = {name: task.recipe for name, task in stages.items()}
    accelerator = _make_accelerator(next(iter(recipes.values())), out, on_cpu)
    if any(recipe.batch_size % accelerator.num_processes for recipe in recipes.values()):
        raise UsageError(f"batch_size must divide evenly among the {accelerator.num_processes} processes")
    identity = _identity(start, list(stages.values()))
    for task in stages.values():
        task.place(accelerator)
    run = _Run(accelerator, RunFolder(out))
    with _writing_logs(accelerator, out), closing(run.folder):
        run.on_main(lambda: run.folder.claim(identity))
        if (finished := run.on_main(run.folder.result)) is not None:
            run.say(f"{out} holds this run, finished")
            return Result(**finished)
        result = run.train(start, stages)
        # A saved model keeps its own configuration, whatever the recipe says.
        settings = {
            name: {
                key: value
                for key, value in each.in_effect().items()
                if key != "model" or not start.fingerprint
            }
            for name, each in recipes.items()
        }
        name, task = list(stages.items())[-1]
        card = card | {"recipe": settings if len(stages) > 1 else settings[name]}
        run.on_main(lambda: run.folder.finish(task, next(iter(recipes.values())), card, asdict(result)))
        return result


@contextmanager
def _writing_logs(accelerator: Accelerator, out: Path) -> Iterator[None]:
    """Closes the trackers, and reports their failure to write in one line."""
    # TensorBoard's thread would print a traceback, and then raise the same error in ours.
    hook = threading.excepthook
    threading.excepthook = lambda failure: isinstance(failure.exc_value, OSError) or hook(failure)
    try:
        yield
    except OSError as error:
        raise MotivicError(f"cannot write {out}: {error.strerror or error}") from error
    finally:
        for tracker in accelerator.trackers:
            with suppress(OSError):
                tracker.finish()
        threading.excepthook = hook


class _Run:
    def __init__(self, accelerator: Accelerator, folder: RunFolder) -> None:
        self.accelerator, self.folder = accelerator, folder

    def train(self, start: Start, stages: Mapping[str, Task]) -> Result:
        start.model.to(self.accelerator.device)
        objective, last = start.objective, list(stages.values())[-1]
        before = self.on_main(last.score)
        checkpoint = self.on_main(self.folder.checkpoint)
        done = checkpoint["step"] if checkpoint else 0
        if done:
            self.say(f"Resuming {self.folder.path} after step {done:,}")
        # What a killed run logged after its last checkpoint is dropped.
        self.accelerator.init_trackers("logs", init_kwargs={"tensorboard": {"purge_step": done + 1}})
        first = 0
        for name, task in stages.items():
            steps, first = range(first, first + task.recipe.steps), first + task.recipe.steps
            if done > steps.stop:
                continue
            if _shapes(objective) == _shapes(task.objective.state_dict()):
                task.objective.load_state_dict(objective)
            stepper = Stepper(task, self.accelerator)
            if checkpoint and done > steps.start:
                stepper.load_state_dict(checkpoint)
            self._take_steps(name, stepper, steps, max(done, steps.start))
            objective = task.objective.state_dict()
        after = self.on_main(last.score)
        self.accelerator.log({f"validation/{name}": value for name, value in after.items()}, first)
        return Result(first, self.accelerator.num_processes, before, after)

    def _take_steps(self, name: str, stepper: Stepper, steps: range, done: int) -> None:
        recipe, saved_at = stepper.recipe, time.monotonic()
        hidden = None if self.accelerator.is_main_process else True
        with tqdm(
            desc=name, total=len(steps), initial=done - steps.start, unit="step", disable=hidden
        ) as bar:
            for step in range(done + 1, steps.stop + 1):
                stepper.step(step - 1 - steps.start)
                bar.update()
                validates = step % recipe.validate_every == 0 and step < steps.stop
                # Only now and then, as reading a loss makes the host wait for the device.
                if step % recipe.log_every and step < steps.stop and not validates:
                    continue
                losses = stepper.mean_losses()
                if not math.isfinite(losses["loss"]) or not stepper.weights_are_finite():
                    raise MotivicError(
                        f"the loss became NaN or infinite by step {step:,}, so training stopped:"
                        " try a lower learning_rate, with a new --out"
                    )
                bar.set_postfix(loss=f"{losses['loss']:.3f}", refresh=False)
                losses["learning_rate"] = recipe.learning_rate_at(step - 1 - steps.start)
                self.accelerator.log({f"{name}/{term}": value for term, value in losses.items()}, step)
                if not self.accelerator.is_main_process:
                    continue
                if validates and (scores := stepper.task.score()):
                    self.accelerator.log({f"validation/{key}": value for key, value in scores.items()}, step)
                    self.say(f"{self.folder.path}, step {step:,}: {stepper.task.describe(scores)}")
                if time.monotonic() - saved_at >= recipe.checkpoint_seconds:
                    self.folder.save_checkpoint(stepper.state_dict() | {"step": step})
                    saved_at = time.monotonic()

    def on_main(self, work: Callable[[], Value]) -> Value:
        """Every process gets the main one's answer or error, so machines need no folder in common."""
        outcome: list[Any] = [None]
        if self.accelerator.is_main_process:
            try:
                outcome = [work()]
            except MotivicError as error:
                outcome = [error]
        (answer,) = broadcast_object_list(outcome)
        if isinstance(answer, MotivicError):
            raise answer
        return answer

    def say(self, message: str) -> None:
        if self.accelerator.is_main_process:
            tqdm.write(message, file=sys.stderr)


def _make_accelerator(recipe: Recipe, out: Path, on_cpu: bool) -> Accelerator:
    try:
        # The task does its own autocasting, which leaves the loss in float32.
        return Accelerator(
            cpu=on_cpu, mixed_precision="no", log_with=list(recipe.trackers) or None, project_dir=out
        )
    except ValueError as error:
        raise UsageError(str(error)) from error


def _identity(start: Start, stages: Sequence[Task]) -> dict[str, Any]:
    model = start.fingerprint
    identity: dict[str, Any] = {
        "starting model": model and model[:WEIGHTS_DIGITS],
        "starting model's settings": model and model[WEIGHTS_DIGITS:],
        "stages": len(stages),
    }
    for number, stage in enumerate(stages, 1):
        settings = stage.identity()
        identity |= {key if number == 1 else f"{key} of stage {number}": settings[key] for key in settings}
    return identity


def _shapes(weights: dict[str, torch.Tensor]) -> dict[str, torch.Size]:
    return {name: each.shape for name, each in weights.items()}
