"""motivic train"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from motivic import DEFAULT_MODEL
from motivic.cli import options
from motivic.cli.script import exit_on_failures, say
from motivic.errors import MotivicError, require_extra
from motivic.text import aligned, counted, printable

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
    from motivic.training.own_music import train_on_songs

    songs, failures = labelled_songs([folder], labels, {"tracks": tracks})
    out = out or Path(f"{folder.resolve().stem}-encoder")
    if model == "bundled" and not Path(model).exists():
        model = DEFAULT_MODEL
    try:
        named = ([name for name in part if name is not None] for _, given in songs for part in given or [])
        if labels and songs and not any(len(set(names)) < len(names) for names in named):
            raise MotivicError(f"--labels {labels}: found no two bars of a song with the same label")
        if songs:
            _print(train_on_songs(songs, out, model, steps, tracks, on_cpu=device == "cpu"), out)
    except MotivicError as error:
        failures.append(str(error))
    exit_on_failures(failures)


def _print(outcome: "Outcome", out: Path) -> None:
    from motivic.training.own_music import PHRASE_BARS
    from motivic.training.tasks.bar_encoder.task import MEASURES

    result, held_out = outcome.result, outcome.held_out
    tuned = ", fine-tuning on the labels included" if outcome.fine_tuned else ""
    say(f"Read {counted(outcome.songs, 'piece')}, {outcome.labelled:,} with labels.")
    say(f"Trained for {counted(result.steps, 'step')}{tuned}.")
    if result.after:
        others = len(held_out) - _SONGS_NAMED
        say(
            f"Held out: {printable(', '.join(held_out[:_SONGS_NAMED]))}"
            + f" and {others} more" * (others > 0)
        )
        answers = "with its label" if outcome.scored_by_labels else f"of its {PHRASE_BARS}-bar phrase"
        say(f"\nHow well each held-out bar finds the others {answers}, in per cent:")
        scores = {"Before": result.before, "After": result.after, "Bundled encoder": outcome.bundled}
        rows = [
            [title, *(f"{100 * own[name]:.1f}" for name in result.after)] for title, own in scores.items()
        ]
        say("\n".join(aligned([["", *(MEASURES[name] for name in result.after)], *rows])))
    else:
        say("There is too little music to score the encoder on bars that it has not seen.")
    say(f"\nWrote {out}. Use it with --model.")
