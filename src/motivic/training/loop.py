"""The one training loop: resumable, on any device and any number of processes."""

import math
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import torch
from accelerate import Accelerator
from accelerate.utils import broadcast_object_list
from safetensors.torch import load_file
from tqdm import tqdm
from transformers.utils.logging import disable_progress_bar

from motivic.encoder.auto import MotifConfig, MotifModel
from motivic.encoder.identity import WEIGHTS_DIGITS
from motivic.encoder.runtime import load_encoder, run_model
from motivic.errors import MotivicError, UsageError
from motivic.evaluation.retrieval import Retrieval, score_retrieval
from motivic.training.pool import Pool
from motivic.training.recipe import FREE_KEYS, Recipe
from motivic.training.run_folder import OBJECTIVE_FILE, RunFolder
from motivic.training.sampling import Sampler
from motivic.training.step import Learner, Stepper

MEASURES = {"precision@5": "P@5", "f1@20": "F1@20", "map": "mAP", "map_within_song": "mAP within the song"}

Scores = dict[str, float]  # some of MEASURES, from 0 to 1
Value = TypeVar("Value")


@dataclass(frozen=True)
class Start:
    """The model that a run starts from."""

    model: MotifModel
    fingerprint: str | None = None  # if it was saved
    objective: dict[str, torch.Tensor] = field(default_factory=dict)  # the expander that it was trained with


class Stage(NamedTuple):
    name: str
    recipe: Recipe
    pool: Pool


@dataclass(frozen=True)
class Result:
    steps: int
    processes: int
    before: Scores  # on the validation bars; empty without any
    after: Scores


def load_start(recipe: Recipe, saved: str | Path | None = None) -> Start:
    """A saved model, which keeps its own configuration, or else a new one as the recipe describes."""
    disable_progress_bar()
    if saved is None:
        torch.manual_seed(recipe.seed)
        try:
            return Start(MotifModel(MotifConfig(**recipe.model)))
        except Exception as error:  # from the config's checks of types, or any layer's own
            raise UsageError(f"the recipe's model cannot be built: {' '.join(str(error).split())}") from error
    # The runtime finds the folder, and says what is wrong with one that is no encoder.
    encoder = load_encoder(saved)
    model = MotifModel.from_pretrained(encoder.folder, dtype=torch.float32, finetuning=None)
    expander = encoder.folder / OBJECTIVE_FILE
    return Start(model, encoder.fingerprint, load_file(expander) if expander.is_file() else {})


def retrieve(model: MotifModel, pool: Pool) -> Retrieval:
    """Score a model's retrieval of the pool's bars by their labels."""
    was_training = model.training
    vectors = run_model(model.eval(), pool.bars())
    model.train(was_training)
    return score_retrieval(vectors, pool.label, pool.song)


def validate(model: MotifModel, pool: Pool | None) -> Scores:
    """The main measures of `retrieve`, or none without a pool."""
    means = retrieve(model, pool).means() if pool else {}
    return {name: means[name] for name in MEASURES if name in means}


def describe(scores: Scores) -> str:
    """One line, in per cent."""
    return ", ".join(f"{MEASURES[name]} {100 * value:.1f}" for name, value in scores.items())


def train(
    start: Start,
    stages: Sequence[Stage],
    validation: Pool | None,
    out: Path,
    card: dict[str, Any],
    on_cpu: bool = False,
) -> Result:
    """Train a model, or carry on where the same run stopped. The last weights are kept.

    Args:
        start: From `load_start`.
        stages: What to train on and how, one after another.
        validation: Labelled bars to report scores on. They choose nothing.
        out: The run's folder, which ends as a saved model.
        card: What `motivic.hub.cards.model_card` should say of the data and the starting model.
        on_cpu: Leave any GPU alone.
    """
    accelerator = _make_accelerator(stages[0].recipe, out, on_cpu)
    if any(stage.recipe.batch_size % accelerator.num_processes for stage in stages):
        raise UsageError(f"batch_size must divide evenly among the {accelerator.num_processes} processes")
    samplers = [Sampler(stage.pool, stage.recipe, accelerator.device) for stage in stages]
    run = _Run(accelerator, RunFolder(out), validation)
    with _writing_logs(accelerator, out), closing(run.folder):
        run.on_main(lambda: run.folder.claim(_identity(start, stages)))
        if (finished := run.on_main(run.folder.result)) is not None:
            run.say(f"{out} holds this run, finished")
            return Result(**finished)
        return run.train(start, [stage.name for stage in stages], samplers, card)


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
    def __init__(self, accelerator: Accelerator, folder: RunFolder, validation: Pool | None) -> None:
        self.accelerator, self.folder, self.validation = accelerator, folder, validation

    def train(self, start: Start, names: list[str], samplers: list[Sampler], card: dict[str, Any]) -> Result:
        model, objective = start.model.to(self.accelerator.device), start.objective
        before = self.on_main(lambda: validate(model, self.validation))
        checkpoint = self.on_main(self.folder.checkpoint)
        done = checkpoint["step"] if checkpoint else 0
        if done:
            self.say(f"Resuming {self.folder.path} after step {done:,}")
        # What a killed run logged after its last checkpoint is dropped.
        self.accelerator.init_trackers("logs", init_kwargs={"tensorboard": {"purge_step": done + 1}})
        first = 0
        for name, sampler in zip(names, samplers, strict=True):
            recipe = sampler.recipe.sized_for(len(sampler.anchors))
            assert recipe.steps is not None
            steps, first = range(first, first + recipe.steps), first + recipe.steps
            if done > steps.stop:
                continue
            torch.manual_seed(recipe.seed)
            learner = Learner(model, recipe, self.accelerator)
            if _shapes(objective) == _shapes(learner.objective.state_dict()):
                learner.objective.load_state_dict(objective)
            stepper = Stepper(learner, sampler, recipe, self.accelerator)
            if checkpoint and done > steps.start:
                stepper.load_state_dict(checkpoint)
            self._take_steps(name, stepper, steps, max(done, steps.start))
            objective = learner.objective.state_dict()
        after = self.on_main(lambda: validate(model, self.validation))
        self.accelerator.log({f"validation/{name}": value for name, value in after.items()}, first)
        result = Result(first, self.accelerator.num_processes, before, after)
        # A saved model keeps its own configuration, whatever the recipe says.
        stages = {
            name: {
                key: value
                for key, value in each.recipe.in_effect().items()
                if key != "model" or not start.fingerprint
            }
            for name, each in zip(names, samplers, strict=True)
        }
        card = card | {"recipe": stages if len(stages) > 1 else stages[names[0]]}
        self.on_main(lambda: self.folder.finish(learner, samplers[0].recipe, card, asdict(result)))
        return result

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
                if validates and (scores := validate(stepper.learner.model, self.validation)):
                    self.accelerator.log({f"validation/{key}": value for key, value in scores.items()}, step)
                    self.say(f"{self.folder.path}, step {step:,}: {describe(scores)}")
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
        # The learner does its own autocasting, which leaves the loss in float32.
        return Accelerator(
            cpu=on_cpu, mixed_precision="no", log_with=list(recipe.trackers) or None, project_dir=out
        )
    except ValueError as error:
        raise UsageError(str(error)) from error


def _identity(start: Start, stages: Sequence[Stage]) -> dict[str, Any]:
    model = start.fingerprint
    identity: dict[str, Any] = {
        "starting model": model and model[:WEIGHTS_DIGITS],
        "starting model's settings": model and model[WEIGHTS_DIGITS:],
        "stages": len(stages),
    }
    for number, stage in enumerate(stages, 1):
        # The bars stand for the tracks.
        settings = stage.recipe.model_dump(exclude=FREE_KEYS | {"tracks"}) | {
            "bars": stage.pool.fingerprint()
        }
        identity |= {key if number == 1 else f"{key} of stage {number}": settings[key] for key in settings}
    return identity


def _shapes(weights: dict[str, torch.Tensor]) -> dict[str, torch.Size]:
    return {name: each.shape for name, each in weights.items()}
