"""motivic analyze"""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from motivic import EXAMPLE
from motivic.cli import options
from motivic.cli.batch import exit_on_failures, try_each_piece

if TYPE_CHECKING:
    from motivic.music.piece import Piece

OUTPUT = click.Path(path_type=Path)


@click.command("analyze")
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path, readable=False))
@options.track
@options.grid
@click.option(
    "--method",
    type=click.Choice(["linkage", "dbscan"]),
    default="linkage",
    show_default=True,
    help="How bars are grouped. dbscan is the method of Wu (2023).",
)
@options.detail
@click.option(
    "--labels",
    type=click.Path(exists=True, path_type=Path),
    help="Draw your own motifs, from a corrected MIDI or CSV file or a folder of them.",
)
@options.encoder
@options.as_json
@click.option(
    "--out",
    type=OUTPUT,
    help="A folder for the reports, a .html file for one, or a .json file.  [default: this folder]",
)
@click.option("--figures", type=OUTPUT, metavar="DIR", help="Also save the three figures in this folder.")
@click.option("--figure-format", type=click.Choice(["png", "svg"]), default="png", show_default=True)
@click.option("--midi", type=OUTPUT, help="Also save the song with label tracks, to correct in a sequencer.")
@click.option("--csv", type=OUTPUT, help="Also save the bars as a table, to correct in a spreadsheet.")
@click.option(
    "--overwrite", is_flag=True, help="Let --midi and --csv replace files that may hold corrections."
)
def command(
    paths: tuple[Path, ...],
    method: str,
    detail: float,
    labels: Path | None,
    model: str | None,
    device: str,
    trust_remote_code: bool,
    as_json: bool,
    out: Path | None,
    figures: Path | None,
    figure_format: str,
    midi: Path | None,
    csv: Path | None,
    overwrite: bool,
    **song_options: Any,
) -> None:
    """Find each file's motifs, print a summary and write a report. With no PATHS, use an example piece."""
    from motivic.api import Analysis, analyze_song
    from motivic.encoder.runtime import load_encoder
    from motivic.labels import songs_to_label
    from motivic.output import write_json_lines
    from motivic.report import report_paths
    from motivic.song import make_song

    paths = paths or (Path(EXAMPLE),)
    json_file = out if out and out.suffix.lower() in (".json", ".jsonl") else None
    outputs: list[tuple[bool, Path | None, str, Callable[[Analysis, Path], object]]] = [
        (not json_file if out else not as_json, out, ".motifs.html", Analysis.save_report),
        (bool(figures), figures, ".figures", partial(Analysis.save_figures, format=figure_format)),
        (bool(midi), midi, ".labels.mid", partial(Analysis.save_midi, overwrite=overwrite)),
        (bool(csv), csv, ".bars.csv", partial(Analysis.save_csv, overwrite=overwrite)),
    ]
    writers = [
        (report_paths(paths, place, suffix), save) for wanted, place, suffix, save in outputs if wanted
    ]
    encoder = load_encoder(model, device, trust_remote_code)
    results = []

    def analyze(piece: "Piece") -> None:
        analysis = analyze_song(make_song(piece, **song_options), encoder, method, detail, labels)
        click.echo(json.dumps(analysis.to_dict()) if as_json else f"{analysis}\n")
        if json_file:
            results.append(analysis.to_dict())
        for path_for, save in writers:
            path = path_for(piece.source)
            save(analysis, path)
            click.echo(f"Wrote {click.format_filename(path)}", err=True)

    failures = try_each_piece(songs_to_label(paths, labels), analyze)
    if json_file and results:
        write_json_lines(json_file, results)
    exit_on_failures(failures)
