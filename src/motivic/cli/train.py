"""motivic train"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from motivic import DEFAULT_MODEL
from motivic.cli import options
from motivic.cli.script import exit_on_failures
from motivic.errors import MotivicError, require_extra

if TYPE_CHECKING:
    from motivic.training.own_music import Outcome

_SONGS_NAMED = 3


@click.command("train")
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@click.option("--model", metavar="ID|DIR|bundled", help="Continue from this encoder, and not from scratch.")
@click.option(
    "--labels", type=click.Path(exists=True, path_type=Path), help="Label files, named like their songs."
)
@click.option(
    "--out", type=click.Path(path_type=Path), help="The folder to write.  [default: FOLDER-encoder]"
)
@click.option("--steps", type=click.IntRange(1), help="Overrule the length of pretraining.")
@options.track
@click.option(
    "--device", type=click.Choice(["auto", "cpu"]), default="auto", help="By default, a GPU if there is one."
)
def command(
    folder: Path,
    model: str | None,
    labels: Path | None,
    out: Path | None,
    steps: int | None,
    tracks: tuple[str, ...],
    device: str,
) -> None:
    """Train an encoder on your own music. The same command resumes a run that was stopped."""
    require_extra("train", "accelerate", "pydantic", "yaml", "tensorboard")
    from motivic.labels.corrections import labelled_songs
    from motivic.training.own_music import OwnMusic

    music = OwnMusic(tracks)
    songs, failures = labelled_songs([folder], labels, {"tracks": tracks})
    for song, given in songs:
        music.add(song, given)
    out = out or Path(f"{folder.resolve().stem}-encoder")
    if model == "bundled" and not Path(model).exists():
        model = DEFAULT_MODEL
    try:
        if labels and len(music) and not music.labelled:
            raise MotivicError(f"--labels {labels}: found no two bars of a song with the same label")
        if len(music):
            _print(music.train(out, model, steps, on_cpu=device == "cpu"), out)
    except MotivicError as error:
        failures.append(str(error))
    exit_on_failures(failures)


def _print(outcome: "Outcome", out: Path) -> None:
    from motivic.training.own_music import PHRASE_BARS
    from motivic.training.validation import MEASURES

    result, held_out = outcome.result, outcome.held_out
    tuned = ", fine-tuning on the labels included" if outcome.fine_tuned else ""
    click.echo(f"Read {outcome.songs:,} piece{'s' * (outcome.songs != 1)}, {outcome.labelled:,} with labels.")
    click.echo(f"Trained for {result.steps:,} step{'s' * (result.steps != 1)}{tuned}.")
    if result.after:
        others = len(held_out) - _SONGS_NAMED
        click.echo(f"Held out: {', '.join(held_out[:_SONGS_NAMED])}" + f" and {others} more" * (others > 0))
        answers = "with its label" if outcome.scored_by_labels else f"of its {PHRASE_BARS}-bar phrase"
        click.echo(f"\nHow well each held-out bar finds the others {answers}, in per cent:")
        click.echo(f"{'':16}" + "".join(f"  {MEASURES[name]:>6}" for name in result.after))
        rows = {"Before": result.before, "After": result.after, "Bundled encoder": outcome.bundled}
        for title, scores in rows.items():
            cells = (f"  {100 * scores[name]:{max(len(MEASURES[name]), 6)}.1f}" for name in result.after)
            click.echo(f"{title:16}{''.join(cells)}")
    else:
        click.echo("There is too little music to score the encoder on bars that it has not seen.")
    click.echo(f"\nWrote {out}. Use it with --model.")
