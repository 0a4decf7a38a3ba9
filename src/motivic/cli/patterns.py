"""motivic patterns"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from motivic.cli import options
from motivic.cli.batch import exit_on_failures, try_each_piece
from motivic.errors import MotivicError, UsageError

if TYPE_CHECKING:
    from motivic.music.piece import Piece
    from motivic.song import Song

SUFFIXES = {"html": (".html", ".htm"), "json": (".json", ".jsonl"), "mirex": (".txt",)}


@click.command("patterns")
@options.paths
@click.option(
    "--level",
    type=click.Choice(["motif", "theme"]),
    default="motif",
    show_default=True,
    help="Short figures, or themes and sections.",
)
@options.track
@options.as_json
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    help="A folder, a .json file for all results, or a .html or .txt file for one.  [default: this folder]",
)
@click.option(
    "--format",
    "file_format",
    type=click.Choice(list(SUFFIXES)),
    help="What to write: the report, JSON or MIREX text.  [default: as --out ends, or html]",
)
@options.grid
def command(
    paths: tuple[Path, ...],
    level: str,
    tracks: tuple[str, ...],
    as_json: bool,
    out: Path | None,
    file_format: str | None,
    **grid_options: Any,
) -> None:
    """List each file's repeated note patterns, and draw them on a piano roll.

    Patterns need no bars: --beats, --metre and --downbeat only change those of the summary and the report.
    """
    from motivic.discovery import find_patterns
    from motivic.output import atomic_path, write_json_lines
    from motivic.report import render_report, report_paths

    writes = bool(out or file_format or not as_json)
    kind, suffix = _file_type(out, file_format)
    json_file = out if out and kind == "json" and out.suffix.lower() == suffix and not out.is_dir() else None
    path_for = report_paths(
        paths, None if json_file else out, f".{'patterns' if level == 'motif' else 'themes'}{suffix}"
    )
    results = []

    def run(piece: "Piece") -> None:
        found = find_patterns(piece, level, tracks)
        if as_json:
            click.echo(json.dumps(found.to_dict()))
        if not writes:
            return
        song = _song(piece, tracks, grid_options) if kind == "html" or not as_json else None
        if not as_json:
            click.echo(f"{found.summary(song.grid if song else None)}\n")
        if json_file:
            results.append(found.to_dict())
            return
        if kind == "html":
            text = render_report(song or _ruled_song(piece, tracks), patterns=found)
        else:
            text = found.to_mirex() if kind == "mirex" else json.dumps(found.to_dict()) + "\n"
        path = path_for(piece.source)
        with atomic_path(path) as partial:
            partial.write_text(text, encoding="utf-8")
        click.echo(f"Wrote {click.format_filename(path)}", err=True)

    failures = try_each_piece(paths, run)
    if json_file and results:
        write_json_lines(json_file, results)
        click.echo(f"Wrote {click.format_filename(json_file)}", err=True)
    exit_on_failures(failures)


def _file_type(out: Path | None, file_format: str | None) -> tuple[str, str]:
    """The format to write, and the ending of its files."""
    ending = out.suffix.lower() if out and not out.is_dir() else ""
    named = next((kind for kind, suffixes in SUFFIXES.items() if ending in suffixes), None)
    if named and file_format and named != file_format:
        raise UsageError(
            f"--format {file_format} writes {SUFFIXES[file_format][0]} files, but --out is {out}"
        )
    kind = file_format or named or "html"
    return kind, ending if named else SUFFIXES[kind][0]


def _song(piece: "Piece", tracks: Sequence[str], grid_options: dict[str, Any]) -> "Song | None":
    """None if no bars can be found, unless the user's own are at fault."""
    from motivic.song import make_song

    try:
        return make_song(piece, tracks, **grid_options)
    except MotivicError:
        if any(value is not None for value in grid_options.values()):
            raise
        return None


def _ruled_song(piece: "Piece", tracks: Sequence[str]) -> "Song":
    from motivic.song import make_song

    song = make_song(piece, tracks, metre="4/4", downbeat=0)
    click.echo(f"{piece.source}: no bars were found, so the report's barlines are only a ruler", err=True)
    return song
