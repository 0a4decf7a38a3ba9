"""Fits the two networks of `motivic.bars`. model_cards/bar-finder.md gives the command and the data."""

from pathlib import Path

import click
import torch
from bar_beats import fit_beats
from bar_corpora import freedoom_references, gather
from bar_downbeats import fit_downbeats

from motivic.bars import downbeats, tracking
from motivic.evaluation.barlines_data import Reference, notated_references, pop909_references

POP909_SONGS = range(101, 810)
# In music21's corpus. docs/bars.md reports on other pieces of it.
TUNES = ["oneills1850", "ryansMammoth"]
CHORALES = ["bach/bwv[1-3]*.mxl"]
SCORES = [
    "beethoven/*.mxl",
    "beethoven/opus59no[12]",
    "mozart/k80",
    "mozart/k155",
    "haydn",
    "schumann_robert",
    "schumann_clara/*.mxl",
]


def fitted_share(references: list[Reference]) -> list[Reference]:
    """Every seventh piece is left out, to choose settings on."""
    return [reference for number, reference in enumerate(references) if number % 7 != 3]


@click.command()
@click.argument("network", type=click.Choice(["downbeats", "beats"]))
@click.option("--pop909", required=True, type=Path, help="The folder of POP909's numbered songs.")
@click.option("--phrases", required=True, type=Path, help="POP909's phrases as CSV, which give its bars.")
@click.option("--music21", required=True, type=Path, help="The folder of music21's corpus.")
@click.option("--freedoom", required=True, type=Path, help="The folder of Freedoom's WAD files.")
@click.option("--steps", type=int, help="By default, as many as the bundled weights had.")
@click.option("--out", type=Path, help="By default, the bundled weights.")
def main(
    network: str,
    pop909: Path,
    phrases: Path,
    music21: Path,
    freedoom: Path,
    steps: int | None,
    out: Path | None,
) -> None:
    """Fit the network for downbeats in sequenced music, or the one for beats in performances."""
    torch.set_flush_denormal(True)
    songs = fitted_share(list(pop909_references(pop909, phrases, POP909_SONGS)))
    files = (
        [file for each in kind for file in sorted(music21.glob(each))] for kind in (TUNES, CHORALES, SCORES)
    )
    written = [fitted_share(list(notated_references(kind))) for kind in files]
    corpora = gather(songs, freedoom_references(freedoom), written[0], written[1], written[2])
    if network == "downbeats":
        fit_downbeats(corpora, steps or 7000, out or downbeats.WEIGHTS)
    else:
        fit_beats(corpora, steps or 6250, out or tracking.WEIGHTS)


if __name__ == "__main__":
    main()
