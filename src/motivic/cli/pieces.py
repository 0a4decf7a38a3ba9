"""The commands that give a result for each piece: analyze, inspect and patterns."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from motivic import EXAMPLE
from motivic.cli import options
from motivic.cli.script import exit_on_failures, say
from motivic.errors import UsageError
from motivic.output import PAGE, Format, Result, json_line

if TYPE_CHECKING:
    from motivic.batch import Input
    from motivic.song import Song

# A format, and the file for each piece's source; or the one JSON file for all pieces.
Output = tuple[Format, Callable[[str], Path] | Path]


@click.command()
@click.argument("paths", nargs=-1, type=options.INPUT)
@options.song
@click.option(
    "--layer",
    "layers",
    multiple=True,
    type=click.Choice(["form", "harmony", "patterns", "motifs"]),
    help="Find only this layer. May be repeated.",
)
@click.option("--full", is_flag=True, help="List every section, chord, statement and motif.")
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
    help="Draw your own version, from a corrected MIDI, CSV or JSON file, or a folder of them.",
)
@options.encoder
@options.workers
@options.as_json
@click.option(
    "--out", help="A folder for the reports, a .html file for one, or a .json file.  [default: here]"
)
@click.option("--figures", metavar="DIR", help="Also save the three plots in this folder.")
@click.option("--figure-format", type=click.Choice(["png", "svg"]), default="png", show_default=True)
@click.option(
    "--midi", metavar="PATH", help="Also save the song with label tracks, to correct in a sequencer."
)
@click.option("--musicxml", metavar="PATH", help="Also save the score, with patterns, sections and harmony.")
@click.option("--csv", metavar="PATH", help="Also save the bars as a table, to correct in a spreadsheet.")
@click.option(
    "--overwrite",
    is_flag=True,
    help="Let --midi, --csv and --musicxml replace files that may hold corrections.",
)
def analyze(paths: tuple[Path, ...], labels: Path | None, method: str, detail: float, **given: Any) -> None:
    """Find each file's form, harmony, patterns and motifs, print a summary and write a report.

    With no PATHS, an example piece is analysed.
    """
    from motivic.analysis import (
        LABEL_MIDI,
        LABEL_TABLE,
        MARKED_SCORE,
        Analysis,
        analyze_song,
        plots_format,
    )
    from motivic.encoder.runtime import load_encoder
    from motivic.labels.corrections import LabelSource, songs_to_label
    from motivic.layers.findings import LAYERS

    run = Run(songs_to_label(paths or [Path(EXAMPLE)], labels), given, labels)
    run.add_main_output(Analysis, ".motifs")
    for out, format, tag in (
        (given["midi"], LABEL_MIDI, ".labels"),
        (given["csv"], LABEL_TABLE, ".bars"),
        (given["musicxml"], MARKED_SCORE, ".marked"),
    ):
        if out:
            run.outputs.append((format, run.destinations.for_each_piece(out, format, tag)))
    if given["figures"]:
        folders = run.destinations.in_folder(given["figures"], ".figures")
        run.outputs.append((plots_format(given["figure_format"]), folders))
    encoder = load_encoder(given["model"], run.launch.device(given["device"]), given["trust_remote_code"])
    if not encoder.suits_workers:
        run.workers = 1
    layers, source = given["layers"] or LAYERS, LabelSource.at(labels)
    work = partial(analyze_song, encoder=encoder, layers=layers, method=method, detail=detail, labels=source)
    run.start(work, partial(Analysis.summary, full=given["full"]))


@click.command()
@options.paths
@options.song
@options.workers
@options.as_json
@click.option("--out", metavar="FILE.jsonl", help="Write JSON Lines to this file.")
def inspect(paths: tuple[Path, ...], **given: Any) -> None:
    """Show key, metre, bars, parts and tracks, and where the barlines came from."""
    from motivic.batch import find_inputs
    from motivic.song import Song, load_song

    run = Run(find_inputs(paths), given)
    if given["out"]:
        run.add_json_file(Song.formats[0])
    run.start(load_song)


@click.command()
@options.paths
@click.option(
    "--level",
    type=click.Choice(["motif", "theme"]),
    default="motif",
    show_default=True,
    help="Short figures, or themes and sections.",
)
@click.option("--full", is_flag=True, help="List every statement, and how it differs.")
@options.song
@options.workers
@options.as_json
@click.option(
    "--out", help="A folder, a .json file for all pieces, or another file for one.  [default: here]"
)
@click.option(
    "--format",
    type=click.Choice(["html", "json", "csv", "midi", "mirex"]),
    help="What to write.  [default: as --out ends, or html]",
)
def patterns(paths: tuple[Path, ...], level: str, format: str | None, **given: Any) -> None:
    """List each file's repeated note patterns, and draw them on a piano roll."""
    from motivic import analysis
    from motivic.batch import find_inputs

    run = Run(find_inputs(paths), given)
    chosen = analysis.Patterns.format_of(f"_.{format.replace('mirex', 'txt')}") if format else None
    run.add_main_output(analysis.Patterns, ".patterns" if level == "motif" else ".themes", chosen)
    run.start(partial(analysis.patterns, level=level), partial(analysis.Patterns.summary, full=given["full"]))


class Run:
    """Prints and writes a result for each piece. Under `accelerate launch`, each process takes its share."""

    def __init__(self, inputs: Sequence["Input"], given: dict[str, Any], labels: Path | None = None) -> None:
        from motivic.batch import Launch
        from motivic.destinations import Destinations
        from motivic.models.identity import bundled_folder

        bundled_folder("harmony")  # a wrong MOTIVIC_HARMONY is named once, and not for each piece
        self.inputs, self.given, self.workers = inputs, given, given["workers"]
        self.destinations = Destinations(map(str, inputs), given["beats"], labels)
        self.launch = Launch.from_environment()
        self.outputs: list[Output] = []

    def add_main_output(self, result: type[Result], tag: str, format: Format | None = None) -> None:
        """What --out asks for: by default a report, unless --json is given."""
        from motivic.destinations import names_a_file

        out = self.given["out"]
        if out and names_a_file(out):
            named = result.format_of(out)
            if format not in (None, named):
                raise UsageError(f"{out} does not end in {format.endings[0]}, as --format asks")
            if named.render is json_line:
                self.add_json_file(named)
                return
            format = named
        if out or format or not self.given["as_json"]:
            self.outputs.append((format or PAGE, self.destinations.for_each_piece(out, format or PAGE, tag)))

    def add_json_file(self, format: Format) -> None:
        self.outputs.append(
            (format, self.destinations.file(self.launch.shard_path(Path(self.given["out"])), format))
        )

    def start(self, work: Callable[["Song"], Result], summary: Callable[[Any], str] = str) -> None:
        from motivic.batch import Job, noting_failure, run_batch

        render = partial(
            _render, work, None if self.given["as_json"] else summary, [format for format, _ in self.outputs]
        )
        jobs = [Job(input, options.song_options(self.given)) for input in self.launch.share(self.inputs)]
        failures, lines = list[str](), list[bytes]()
        for done in run_batch(render, jobs, self.workers, progress=True):
            failures += done.failures
            for source, text, contents, is_ruled in done.values:
                say(text)
                if is_ruled:
                    say(f"{source}: no bars were found, so the report's barlines are only a ruler", err=True)
                for (format, place), data in zip(self.outputs, contents, strict=True):
                    if isinstance(place, Path):
                        lines.append(data)
                        continue
                    with noting_failure(source, failures):
                        self._write(format, place(source), data)
        for format, place in self.outputs:
            if isinstance(place, Path) and lines:
                with noting_failure(str(place), failures):
                    self._write(format, place, b"".join(lines))
        self.launch.wait_for_all()
        exit_on_failures(failures)

    def _write(self, format: Format, path: Path, data: bytes | dict[str, bytes]) -> None:
        overwrite = self.given.get("overwrite", False) and format.mark is None
        for name, contents in data.items() if isinstance(data, dict) else [("", data)]:
            format.write(path / name, contents, overwrite)
        say(f"Wrote {path}", err=True)


class Rendered(NamedTuple):
    source: str
    text: str
    contents: list[Any]  # of each output
    is_ruled: bool  # its report has no real barlines


def _render(
    work: Callable[["Song"], Any], summary: Callable[[Any], str] | None, formats: list[Format], song: "Song"
) -> Rendered:
    """All that is slow, so that workers do it."""
    result = work(song)
    text = f"{summary(result)}\n" if summary else json_line(result).decode().rstrip()
    is_ruled = PAGE in formats and not result.song.has_bars
    return Rendered(song.piece.source, text, [format.render(result) for format in formats], is_ruled)
