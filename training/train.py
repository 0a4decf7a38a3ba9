"""accelerate launch training/train.py --recipe training/recipes/NAME.yaml --data DIR --out DIR"""

import os
from pathlib import Path

import click

from motivic.cli.script import Script, say
from motivic.errors import require_extra


@click.command(cls=Script)
@click.option("--recipe", "recipe_file", type=click.Path(path_type=Path), required=True, help="A YAML file.")
@click.option(
    "--data",
    required=True,
    metavar="DIR|ID",
    help="The folder of the data sets from dataset_builders or, for an encoder, one of them.",
)
@click.option("--out", type=click.Path(path_type=Path), required=True, help="The run's folder.")
@click.option("--model", metavar="ID|DIR", help="Continue from this model.")
@click.option("--steps", type=click.IntRange(1), help="Overrule the recipe's length.")
def main(recipe_file: Path, data: str, out: Path, model: str | None, steps: int | None) -> None:
    """Train any of Motivic's models. The same command resumes a run that was stopped."""
    require_extra("train", "accelerate", "pydantic", "yaml")
    import torch.distributed

    from motivic.training.loop import run_recipe
    from motivic.training.recipe import find_task, read_recipe

    recipe = read_recipe(recipe_file)
    result = run_recipe(recipe.with_steps(steps) if steps else recipe, data, out, model)
    if torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()
    if os.environ.get("RANK", "0") == "0":
        say(f"Trained {out} for {result.steps:,} steps.")
        if result.after:
            describe = find_task(recipe.task).describe
            say(f"Before: {describe(result.before)}\nAfter:  {describe(result.after)}")


if __name__ == "__main__":
    main()
