"""Times a VICReg step of the thesis's encoder: Motivic's loop beside a plain float32 one, in turns.

The plain loop gets its piano rolls ready made, while Motivic's draws and builds each batch.
On a GPU it also times Motivic's step without the CUDA graph and with torch.compile.
"""

import statistics
import time
from collections.abc import Callable
from itertools import count

import click
import numpy as np
import torch
from accelerate import Accelerator
from torch import nn

from motivic.bars import Bars
from motivic.models.bar_encoder.losses import Objective
from motivic.models.bar_encoder.thesis_network import PITCHES, STEPS, sinusoids
from motivic.training.loop import load_start
from motivic.training.step import STEPS_BEFORE_CAPTURE, Stepper
from motivic.training.task import has_bfloat16
from motivic.training.tasks.bar_encoder.pool import Pool, pool_of_bars
from motivic.training.tasks.bar_encoder.recipe import EncoderRecipe
from motivic.training.tasks.bar_encoder.task import EncoderTask

BARS, NOTES_PER_BAR, VIEWS = 6000, 24, 6


def random_pool() -> Pool:
    notes = np.random.default_rng(0).uniform((0, 0.2, 36, 40), (4, 2, 84, 110), (BARS * NOTES_PER_BAR, 4))
    bars = Bars(notes, np.arange(BARS + 1) * NOTES_PER_BAR, np.full(BARS, 4.0))
    return pool_of_bars(bars, np.arange(BARS) // 600, np.arange(BARS) // VIEWS)


def motivic_step(recipe: EncoderRecipe, accelerator: Accelerator) -> Callable[[], None]:
    task = EncoderTask.on_bars(load_start(recipe).model, recipe, random_pool(), None)
    task.place(accelerator)
    stepper = Stepper(task, accelerator)
    numbers = count()
    return lambda: stepper.step(next(numbers))


def plain_step(recipe: EncoderRecipe, device: torch.device) -> Callable[[], None]:
    layer = nn.TransformerEncoderLayer(256, 8, 1024, dropout=0.1, batch_first=True)
    parts = [
        nn.Linear(PITCHES, 256),
        nn.TransformerEncoder(layer, 6),
        nn.Linear(256, 128),
        Objective(128, **recipe.loss_settings),
    ]
    modules = nn.ModuleList(parts).to(device)
    embedding, encoder, projection, objective = modules
    optimizer = torch.optim.AdamW(modules.parameters(), recipe.learning_rate, weight_decay=0.1)
    rolls = (torch.rand(2 * recipe.batch_size, STEPS, PITCHES, device=device) < 0.05).float()
    positions = sinusoids(256).to(device)

    def step() -> None:
        vectors = projection(encoder(embedding(rolls) * 16 + positions).mean(1))
        optimizer.zero_grad()
        objective(vectors.unflatten(0, (2, -1)), None)["loss"].backward()
        optimizer.step()

    return step


def seconds_per_step(step: Callable[[], None], steps: int, clock: Callable[[], float]) -> float:
    start = clock()
    for _ in range(steps):
        step()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return (clock() - start) / steps


@click.command(help=__doc__)
@click.option("--rounds", type=click.IntRange(1), default=5, show_default=True)
@click.option("--cpu-time", is_flag=True, help="Count processor time, for a busy computer.")
def main(rounds: int, cpu_time: bool) -> None:
    accelerator = Accelerator()
    device = accelerator.device
    recipe = EncoderRecipe(model={"network": "thesis"}, loss="vicreg", steps=100_000, warmup_steps=2000)
    loops = {"plain float32": plain_step(recipe, device), "Motivic": motivic_step(recipe, accelerator)}
    warm_up = steps = 1
    if device.type == "cuda":
        loops["Motivic, no graph"] = motivic_step(recipe.changed(cuda_graph=False), accelerator)
        loops["Motivic, compiled"] = motivic_step(recipe.changed(compile=True), accelerator)
        warm_up, steps = STEPS_BEFORE_CAPTURE + 2, 20
    clock = time.process_time if cpu_time else time.perf_counter
    for step in loops.values():
        seconds_per_step(step, warm_up, clock)
    timings = [
        {name: seconds_per_step(step, steps, clock) for name, step in loops.items()} for _ in range(rounds)
    ]
    medians = {name: statistics.median(each[name] for each in timings) for name in loops}
    click.echo(f"{device}, {torch.get_num_threads()} threads, bfloat16: {has_bfloat16(device)}")
    for name, seconds in medians.items():
        views, gain = 2 * recipe.batch_size / seconds, medians["plain float32"] / seconds
        click.echo(f"{name:20}{1000 * seconds:9.1f} ms/step{views:9,.0f} views/s{gain:7.2f}×")


if __name__ == "__main__":
    main()
