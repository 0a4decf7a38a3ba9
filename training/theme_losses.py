"""Compares InfoNCE, the triplet loss and VICReg on the theme encoder, at one short budget."""

from pathlib import Path

import click
import numpy as np

from motivic.cli.script import Script, say
from motivic.corpus.labelled import read_labelled
from motivic.corpus.rows import PASSAGE_CONFIG
from motivic.encoder.runtime import load_encoder
from motivic.evaluation.benchmark import main_measure, score_queries
from motivic.evaluation.retrieval import Distances
from motivic.evaluation.score_table import Score, WideScoreTable
from motivic.training.loop import load_start, train
from motivic.training.recipe import Recipe, read_recipe
from motivic.training.task import Scores
from motivic.training.tasks.theme.task import ThemeTask

RECIPE = Path(__file__).with_name("recipes") / "theme.yaml"
LOSSES = {"InfoNCE": "contrastive", "Triplet": "triplet", "VICReg": "vicreg"}
SEEDS = range(3)


class ShortRun(ThemeTask):
    def validate(self) -> Scores:
        """Nothing, as the runs are scored on real passages afterwards."""
        return {}


def train_all(recipe: Recipe, data: Path, out: Path) -> dict[str, list[Path]]:
    """Each loss's runs. Those of one seed start from the same weights, and see the same batches."""
    prepared = ThemeTask(ThemeTask.new_model(recipe), recipe, data)
    prepared.prepare()
    runs = {name: [out / f"{loss}-{seed}" for seed in SEEDS] for name, loss in LOSSES.items()}
    for seed in SEEDS:
        for name, loss in LOSSES.items():
            start = load_start(own := recipe.changed(loss=loss, seed=seed))
            task = ShortRun(start.model, own, data)
            task.views, task.datasets = prepared.views, prepared.datasets
            train(start, {"training": task}, runs[name][seed], {"datasets": task.datasets})
    return runs


def compare(runs: dict[str, list[Path]], sets: tuple[str, ...]) -> WideScoreTable:
    scores: dict[str, dict[str, Score]] = {}
    titles, first = [], next(iter(runs))
    for rows in (read_labelled(each, PASSAGE_CONFIG) for each in sets):
        found = {
            name: np.array([main_measure(Distances.between(load_encoder(run).embed), rows) for run in own])
            for name, own in runs.items()
        }
        gains = {f"{name} minus {first}": found[name] - found[first] for name in runs if name != first}
        column = {name: score_queries(each.mean(axis=0), rows) for name, each in (found | gains).items()}
        column |= {
            f"{name}, seed {seed}": Score(np.nanmean(found[name][seed])) for name in runs for seed in SEEDS
        }
        titles.append(rows.title)
        for name, score in column.items():
            scores.setdefault(name, {})[rows.title] = score
    caption = "mAP, as the mean of the seeds. The 95% intervals resample the music, and are paired."
    return WideScoreTable("losses", "", "", "", caption, {title: title for title in titles}, scores)


@click.command(cls=Script)
@click.option("--data", type=click.Path(path_type=Path), required=True, help="Holds openscore and pop909.")
@click.option("--score", "sets", multiple=True, required=True, help="Labelled passages. Repeatable.")
@click.option("--out", type=click.Path(path_type=Path), required=True, help="The folder for the nine runs.")
@click.option("--steps", type=click.IntRange(1), default=150, show_default=True, help="Of each run.")
def main(data: Path, sets: tuple[str, ...], out: Path, steps: int) -> None:
    """Train with each loss and three seeds, and print one table. The same command resumes."""
    recipe = read_recipe(RECIPE).changed(steps=steps, warmup_steps=steps // 20, onnx=False, trackers=[])
    say(compare(train_all(recipe, data, out), sets))


if __name__ == "__main__":
    main()
