"""Runs the nine experiments of Wu (2023), and writes its four tables beside the published figures."""

import json
import multiprocessing
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, ProcessPoolExecutor, wait
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import click
import torch
from thesis_tables import BASELINE, TABLES, Figures, summarise, write_plots, write_tables

from motivic.cli.script import Script, say
from motivic.corpus.folder import read_split
from motivic.corpus.rows import table_bars
from motivic.errors import MotivicError
from motivic.evaluation.baselines import interval_roll
from motivic.evaluation.retrieval import score_retrieval
from motivic.output import atomic_path
from motivic.training.loop import load_start, run_recipe
from motivic.training.recipe import read_recipe
from motivic.training.tasks.bar_encoder.recipe import EncoderRecipe
from motivic.training.tasks.bar_encoder.task import pool_of_rows, retrieve

RECIPES = Path(__file__).parent / "recipes"
FIGURES_FILE = "retrieval.json"


@dataclass(frozen=True)
class Size:
    about: str
    share: float  # of each recipe's epochs and warm-up
    model: dict[str, int] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)

    def apply(self, recipe: EncoderRecipe) -> EncoderRecipe:
        assert recipe.epochs is not None
        length = {"epochs": recipe.epochs * self.share, "warmup_steps": int(recipe.warmup_steps * self.share)}
        return recipe.changed(model=recipe.model | self.model, **length, **self.settings)


def _network(layers: int, width: int) -> dict[str, int]:
    shape = {"hidden_size": width, "num_attention_heads": width // 32, "intermediate_size": 4 * width}
    return shape | {"num_hidden_layers": layers}


SIZES = {
    "full": Size("the thesis's network and epochs", 1, settings={"onnx": False}),
    "reduced": Size(
        "two layers of width 128, and a tenth of the epochs and warm-up",
        0.1,
        _network(2, 128),
        {"onnx": False, "compile": False, "validate_every": 1000},
    ),
    "smoke": Size(
        "a few steps of a tiny network, only to check the command",
        0.0002,
        _network(1, 32),
        {"onnx": False, "compile": False, "trackers": []},
    ),
}


def run_experiment(name: str, recipe: EncoderRecipe, data: str, out: Path) -> dict[str, Figures]:
    """Train one model, unless that is done, and score it on each set that a table asks for."""
    folder = out / name
    run_recipe(recipe, data, folder)
    if not (folder / FIGURES_FILE).exists():
        model = load_start(recipe, folder).model.to("cuda" if torch.cuda.is_available() else "cpu")
        configs = {table["data"] for table in TABLES.values() if name in _runs(table)}
        pools = {config: pool_of_rows(read_split(data, config, "validation")) for config in configs}
        figures = {config: summarise(retrieve(model, pool)) for config, pool in pools.items()}
        with atomic_path(folder / FIGURES_FILE) as partial:
            partial.write_text(json.dumps(figures))
    return json.loads((folder / FIGURES_FILE).read_text())


def score_baseline(data: str, config: str) -> Figures:
    table = read_split(data, config, "validation")
    return summarise(score_retrieval(interval_roll(table_bars(table)), table["label"], table["song"]))


def run_all(recipes: dict[str, EncoderRecipe], data: str, out: Path, jobs: int) -> Iterator[tuple[str, Any]]:
    """Yield each experiment's figures as it ends. A fine-tuning waits for the run that it starts from."""
    if jobs == 1:
        yield from ((name, run_experiment(name, recipe, data, out)) for name, recipe in recipes.items())
        return
    threads = max(torch.get_num_threads() // jobs, 1)
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(jobs, spawn, torch.set_num_threads, (threads,)) as workers:

        def start_after(parent: str | None) -> dict[Any, str]:
            ready = {name: recipe for name, recipe in recipes.items() if recipe.start_from == parent}
            return {workers.submit(run_experiment, name, ready[name], data, out): name for name in ready}

        running = start_after(None)
        try:
            while running:
                for finished in wait(running, return_when=FIRST_COMPLETED).done:
                    name = running.pop(finished)
                    yield name, finished.result()
                    running |= start_after(name)
        finally:
            # After an error the others would train on for hours. Their checkpoints keep their work.
            if running:
                for worker in multiprocessing.active_children():
                    worker.terminate()


def _runs(table: dict[str, Any]) -> list[str]:
    return [row["run"] for row in table["rows"].values() if row["run"] != BASELINE]


@click.command(cls=Script)
@click.option("--data", required=True, metavar="DIR|ID", help="The folder from dataset_builders/pop909.py.")
@click.option("--out", type=click.Path(path_type=Path), required=True, help="For the runs and the tables.")
@click.option("--size", type=click.Choice(list(SIZES)), required=True, help="The full size needs a GPU.")
@click.option("--jobs", type=click.IntRange(1, 9), default=1, show_default=True, help="Runs at a time.")
def main(data: str, out: Path, size: str, jobs: int) -> None:
    """Rerun the thesis. The same command resumes after a stop."""
    if (out / "tables.md").exists() and not (out / "pretrain-reg").exists():
        raise MotivicError(f"{out} already holds a tables.md: choose a different --out")
    names = [name for table in TABLES.values() for name in _runs(table)]
    recipes = {name: SIZES[size].apply(read_recipe(RECIPES / f"{name}.yaml")) for name in names}
    figures = {BASELINE: {config: score_baseline(data, config) for config in ("synthetic", "labeled")}}
    for name, scored in run_all(recipes, data, out, jobs):
        figures[name] = scored
        say(f"Finished {name} ({len(figures) - 1} of {len(recipes)})", err=True)
        write_tables(figures, f"{size} ({SIZES[size].about})", out)
    write_plots(figures, out)
    say((out / "tables.md").read_text(encoding="utf-8"))


if __name__ == "__main__":
    main()
