"""The benchmark's sections. Each adds tables, or rows to the table of single figures."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import pyarrow.parquet
from measuring import Run
from music import POP_SONG, QUARTET, SONATA, TEN_SONATAS, TUNE, Music
from tables import cost, duration, table
from timing import Timer

from motivic import load_song

PATTERNS = ("patterns motif", "patterns theme")
PIECE_FEATURES = ("inspect", "analyze", "embed", "index", "search", "search --figure", *PATTERNS)


@dataclass
class Benchmark:
    music: Music
    timer: Timer
    figures: dict[str, str] = field(default_factory=dict)
    tables: list[str] = field(default_factory=list)

    def start(self) -> None:
        song = self.music.pieces[POP_SONG]
        self.figures["`motivic --help`"] = duration(self.timer.command("--help", song, runs=5).seconds)
        self.figures["`import motivic`, with Python's own start"] = duration(self.timer.bare_import().seconds)

    def peer(self) -> None:
        rows = []
        for name in (POP_SONG, QUARTET):
            path = self.music.pieces[name]
            theirs = self.timer.music21(path, runs=5).seconds
            ours = [self.timer.command(each, path, runs=5).seconds for each in ("analyze --json", "analyze")]
            rows.append(
                [name, duration(theirs), *(f"{duration(each)} ({each / theirs:.2f}×)" for each in ours)]
            )
        headings = ["", "music21: parse and find the key", "`analyze --json`", "`analyze`, with the page"]
        self.tables.append(table("Beside music21, from a cold start", headings, rows))

    def layers(self) -> None:
        pieces = self.music.pieces
        rows = [
            [
                name.capitalize(),
                *(duration(self.timer.call("layer", path, name).warm) for path in pieces.values()),
            ]
            for name in ("vectors", "form", "patterns", "motifs")
        ]
        times = (self.timer.call("analyze and page", path, repeats=3).warm for path in pieces.values())
        rows.append(["Everything, with reading and the page", *map(duration, times)])
        self.tables.append(table("The layers of an analysis, warm", ["", *pieces], rows))

    def pieces(self) -> None:
        pieces = self.music.pieces
        songs = [load_song(path) for path in pieces.values()]
        notes = {
            name: sum(len(p.notes) for p in song.parts) for name, song in zip(pieces, songs, strict=True)
        }
        commands = [
            ["Notes, bars", *(f"{notes[n]:,}, {len(s.grid):,}" for n, s in zip(pieces, songs, strict=True))]
        ]
        calls, growth = [], {}
        for feature in PIECE_FEATURES:
            index = self._pop909_index.folder / "index" if feature == "search" else None
            runs = {name: self.timer.command(feature, path, index) for name, path in pieces.items()}
            times = {name: self.timer.call(feature, path, index) for name, path in pieces.items()}
            commands.append([feature, *(cost(each.seconds, each.megabytes) for each in runs.values())])
            calls.append([feature, *(cost(t.cold, t.megabytes, t.warm) for t in times.values())])
            # Warm times, as a start-up that both share would hide any growth.
            growth[feature] = (
                times[TEN_SONATAS].warm / times[SONATA].warm,
                runs[TEN_SONATAS].megabytes / runs[SONATA].megabytes,
            )
        self.tables.append(table("Command line: time, peak memory", ["", *pieces], commands))
        self.tables.append(table("Python: cold / warm, peak memory", ["", *pieces], calls))
        size = notes[TEN_SONATAS] / notes[SONATA]
        for column, what in enumerate(["warm time", "memory"]):
            worst = max(growth, key=lambda feature: growth[feature][column])
            self.figures[f"{size:.1f}× the notes: {what}, worst feature"] = (
                f"{growth[worst][column]:.1f}× ({worst})"
            )

    def auto(self) -> None:
        self.timer.call("auto", self.music.pieces[TUNE], repeats=0)  # compiles bytecode
        times = [self.timer.call("auto", path) for path in self.music.pieces.values()]
        row = ["File to vectors", *(cost(t.cold, t.megabytes, t.warm) for t in times)]
        self.tables.append(table("Auto classes: cold / warm, peak memory", ["", *self.music.pieces], [row]))

    def corpus(self) -> None:
        pop909, palestrina = self.music.pop909(), self.music.palestrina(200)
        folders = {
            f"POP909, {_size(pop909)} songs": pop909,
            f"Palestrina, {_size(palestrina)} pieces": palestrina,
        }
        rows = []
        for feature in ("inspect", "analyze --json", "embed", "index"):
            runs = [
                self._pop909_index
                if (feature, folder) == ("index", pop909)
                else self.timer.command(feature, folder)
                for folder in folders.values()
            ]
            rows.append([feature, *(cost(each.seconds, each.megabytes) for each in runs)])
        self.tables.append(table("Whole folders, command line: time, peak memory", ["", *folders], rows))

    def throughput(self) -> None:
        pop909, hundred, few = self.music.pop909(), self.music.pop909(100), self.music.pop909(4)
        command = self.timer.command("embed", pop909, "PIANO", runs=3)
        bars = pyarrow.parquet.read_metadata(command.folder / "bars.parquet").num_rows
        measured = {"`motivic embed`, whole process": (bars, command.seconds, command.megabytes)}
        for label, name, folder in [
            ("`motivic.embed`, warm", "embed", pop909),
            ("Auto classes, file by file, warm", "auto", hundred),
            ("The encoder alone, bars with notes", "encoder", hundred),
            ("pretty_midi into the thesis's transformer, warm", "research path", few),
            ("That transformer's forward pass alone", "thesis forward", few),
        ]:
            times = self.timer.call(name, folder, "PIANO", repeats=3)
            measured[label] = times.count, times.warm, times.megabytes
        rates = [bars / seconds for bars, seconds, _ in measured.values()]
        thesis = rates[-1]
        rows = [
            [label, f"{bars:,}", f"{rate:,.0f}", f"{rate / thesis:.1f}×", f"{megabytes:,.0f} MB"]
            for (label, (bars, _, megabytes)), rate in zip(measured.items(), rates, strict=True)
        ]
        headings = ["", "Bars", "Bars/s", "Against the last row", "Peak memory"]
        self.tables.append(table("POP909's piano tracks", headings, rows))

    def bars(self) -> None:
        for what, folder in [
            ("POP909 song", self.music.pop909(100)),
            ("performance", self.music.performances()),
        ]:
            times = self.timer.call("bar finding", folder, repeats=3)
            self.figures[f"Bar finding, warm, mean for a {what}"] = duration(times.warm / times.count)

    def patterns(self) -> None:
        times = self.timer.call("patterns motif", self.music.long_movement)
        self.figures["`motivic.patterns`, 10,000 notes: cold / warm"] = cost(
            times.cold, times.megabytes, times.warm
        )

    def families(self) -> None:
        small = self.music.mtc_ann()
        for name, folder in [("MTC-ANN", small), ("MTC-FS-INST", self.music.mtc_fs_inst())]:
            done = self.timer.command("families", folder)
            self.figures[f"`motivic families`, {name}, {_size(folder)} tunes"] = cost(
                done.seconds, done.megabytes
            )
        times = self.timer.call("families", small)
        self.figures["`motivic.families`, MTC-ANN: cold / warm"] = cost(
            times.cold, times.megabytes, times.warm
        )

    @cached_property
    def _pop909_index(self) -> Run:
        return self.timer.command("index", self.music.pop909())


def _size(folder: Path) -> str:
    return f"{len(list(folder.iterdir())):,}"
