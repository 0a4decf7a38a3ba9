"""motivic inspect"""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from motivic.cli import options
from motivic.cli.batch import exit_on_failures, try_each_piece
from motivic.output import counted, write_json_lines

if TYPE_CHECKING:
    from motivic.music.piece import Piece

_GRID_SOURCES = {
    "notated": "as the file states them",
    "inferred": "from the notes",
    "tracked": "from the pulse of a performance",
    "given": "by you",
}


@click.command("inspect")
@options.paths
@options.track
@options.grid
@options.as_json
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="Write JSON Lines to this file.")
def command(paths: tuple[Path, ...], as_json: bool, out: Path | None, **song_options: Any) -> None:
    """Show parts, tracks, metre, pickup and bars, and where the barlines came from."""
    from motivic.song import make_song

    if out and out.suffix.lower() not in (".json", ".jsonl", ".ndjson"):
        raise click.UsageError(f"--out is written as JSON Lines, so end {out} with .jsonl")
    results = []

    def inspect(piece: "Piece") -> None:
        facts = make_song(piece, **song_options).to_dict()
        if out:
            results.append(facts)
        click.echo(json.dumps(facts) if as_json else _summary(facts))

    failures = try_each_piece(paths, inspect)
    if out and results:
        write_json_lines(out, results)
    exit_on_failures(failures)


def _summary(facts: dict[str, Any]) -> str:
    bars, pickup = facts["bars"], facts["pickup"]
    span = f"{len(bars)} ({bars[0]['number']} to {bars[-1]['number']})"
    sections = {
        "Title": [facts["title"]] if facts["title"] != Path(facts["source"]).stem else [],
        "Metre": [facts["metre"]],
        "Pickup": [counted(round(pickup, 3), "quarter") if pickup else "none"],
        "Bars": [span],
        "Barlines": [f"{facts['grid']}, {_GRID_SOURCES[facts['grid']]}"],
        "Parts": [f"{part['name']}, {counted(part['note_count'], 'note')}" for part in facts["parts"]],
        "Tracks": [
            f"{track['number']} {track['name']}{' (drums)' * track['drums']}, "
            + counted(track["note_count"], "note")
            for track in facts["tracks"]
        ],
    }
    rows = [
        f"  {'' if i else name:<10}{text}" for name, texts in sections.items() for i, text in enumerate(texts)
    ]
    return "\n".join([click.format_filename(facts["source"]), *rows])
