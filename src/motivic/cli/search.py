"""motivic search"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from motivic.cli import options

if TYPE_CHECKING:
    from motivic.collection import Hits

REPEATS_SHOWN = 6


@click.command("search")
@click.argument("index", metavar="DIR", type=click.Path(path_type=Path, readable=False))
@click.argument("file", type=click.Path(path_type=Path, readable=False))
@click.option("--bars", metavar="9-12", help="One bar or a passage. [default: the whole file]")
@click.option("--top", default=10, show_default=True, help="How many hits.")
@click.option("--per-piece", type=int, metavar="N", help="At most this many hits from any one piece.")
@click.option("--exact", is_flag=True, help="Compare every place in full, however large the index.")
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write the hits as a page that plays them (.html), as .csv or as .json.",
)
@options.song
@options.encoder
@options.as_json
def command(index: Path, file: Path, out: Path | None, as_json: bool, **settings: Any) -> None:
    """Find the passages in an index that are most like bars of FILE, in any key.

    Without --track, the passage is taken from the part with most notes in those bars.
    """
    import json

    from motivic.collection import Hits, search
    from motivic.destinations import Destinations

    if out:
        Destinations([file], index / "index.json", settings["beats"]).file(out, Hits.format_of(out))
    hits = search(index, file, **settings)
    if out:
        hits.save(out)
        click.echo(f"Wrote {out}", err=True)
    click.echo(json.dumps(hits.to_dict()) if as_json else _table(hits))


def _table(hits: "Hits") -> str:
    from motivic.text import printable

    if not hits:
        return printable(f"Nothing in the index is long enough to compare with {hits.query}")
    rows = [("score", "file", "part", "bars", "time", "semitones", "again at")]
    for hit in hits:
        repeats = " ".join(map(str, hit.repeats[:REPEATS_SHOWN])) + " …" * (len(hit.repeats) > REPEATS_SHOWN)
        shift = f"{hit.semitones:+}" if hit.semitones else "0"
        rows.append((f"{hit.score:.3f}", hit.source, hit.part, hit.bars, hit.time, shift, repeats))
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    return "\n".join(map(printable, [f"Passages like {hits.query}", *lines]))
