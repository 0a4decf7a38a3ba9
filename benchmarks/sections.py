"""The benchmark's sections. Each adds tables, and the targets that it measures."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import pyarrow.parquet
from measuring import Run
from music import POP_SONG, SONATA, TEN_SONATAS, TUNE, Music
from tables import Target, cost, duration, table
from timing import Timer

from motivic import load_song

PATTERNS = ("patterns motif", "patterns theme")
PIECE_FEATURES = ("inspect", "analyze", "embed", "index", "search", *PATTERNS)
# What "about" allows over a target's figure.
ABOUT = 1.2


@dataclass
class Benchmark:
    music: Music
    timer: Timer
    targets: list[Target] = field(default_factory=list)
    tables: list[str] = field(default_factory=list)

    def start(self) -> None:
        song = self.music.pieces[POP_SONG]
        self._at_most("`motivic --help`", 0.3, self.timer.command("--help", song, runs=5).seconds)
        self._at_most("`import motivic`, with Python's own start", 0.1, self.timer.bare_import().seconds)
        self._at_most(
            "`motivic inspect`, a pop song", 0.7, self.timer.command("inspect", song, runs=3).seconds
        )
        analyze = self.timer.command("analyze", song, runs=3)
        self._at_most("`motivic analyze`, a pop song, with the report", 2, analyze.seconds)
        self._at_most("`motivic.analyze`, warm, without it", 0.05, self.timer.call("analyze", song).warm)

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
        for column, (what, limit) in enumerate([("warm time", ABOUT * size), ("memory", size)]):
            worst = max(growth, key=lambda feature: growth[feature][column])
            factor = growth[worst][column]
            what = f"{size:.1f}× the notes: {what}, worst feature"
            self.targets.append(
                Target(what, f"about {size:.1f}×", f"{factor:.1f}× ({worst})", factor <= limit)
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
        for feature in ("inspect", "analyze", "embed", "index"):
            runs = [
                self._pop909_index
                if (feature, folder) == ("index", pop909)
                else self.timer.command(feature, folder)
                for folder in folders.values()
            ]
            rows.append([feature, *(cost(each.seconds, each.megabytes) for each in runs)])
        self.tables.append(table("Whole folders, command line: time, peak memory", ["", *folders], rows))
        index = self._pop909_index.folder / "index"
        search = self.timer.command("search", self.music.pieces[POP_SONG], index, runs=3)
        self._at_most("`motivic search` on POP909's index", 2, search.seconds)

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
        embed, _, _, encoder, _, thesis = rates
        rows = [
            [label, f"{bars:,}", f"{rate:,.0f}", f"{rate / thesis:.1f}×", f"{megabytes:,.0f} MB"]
            for (label, (bars, _, megabytes)), rate in zip(measured.items(), rates, strict=True)
        ]
        headings = ["", "Bars", "Bars/s", "Against the last row", "Peak memory"]
        self.tables.append(table("POP909's piano tracks", headings, rows))
        finding = self.timer.call("bar finding", hundred, repeats=3)
        per_song = finding.warm / finding.count
        self.targets += [
            Target(
                "`motivic embed`, POP909's piano tracks",
                "25× the thesis's forward pass",
                f"{embed / thesis:.1f}× ({embed:,.0f} bars/s)",
                embed >= 25 * thesis,
            ),
            Target("The encoder alone", "15,000 bars/s", f"{encoder:,.0f} bars/s", encoder >= 15_000),
            Target("Bar finding, per POP909 song", "a few ms", duration(per_song), per_song <= 0.005),
        ]

    def patterns(self) -> None:
        for label, files, seconds in [
            ("slowest JKUPDD piece", self.music.jkupdd, 2),
            ("10,000 notes", [self.music.long_movement], 10),
        ]:
            runs = [self.timer.command(feature, file) for feature in PATTERNS for file in files]
            slowest, largest = max(each.seconds for each in runs), max(each.megabytes for each in runs)
            met = slowest <= ABOUT * seconds and largest <= 1000
            what = f"`motivic patterns`, slower level, {label}"
            self.targets.append(Target(what, f"about {seconds} s, 1 GB", cost(slowest, largest), met))

    def families(self) -> None:
        small = self.music.mtc_ann()
        for name, folder, seconds in [("MTC-ANN", small, 10), ("MTC-FS-INST", self.music.mtc_fs_inst(), 180)]:
            done = self.timer.command("families", folder)
            what, measured = (
                f"`motivic families`, {name}, {_size(folder)} tunes",
                cost(done.seconds, done.megabytes),
            )
            self.targets.append(Target(what, f"about {seconds} s", measured, done.seconds <= ABOUT * seconds))
        times = self.timer.call("families", small)
        rows = [["families", cost(times.cold, times.megabytes, times.warm)]]
        self.tables.append(table("Tune families in Python: cold / warm, peak memory", ["", "MTC-ANN"], rows))

    @cached_property
    def _pop909_index(self) -> Run:
        return self.timer.command("index", self.music.pop909())

    def _at_most(self, what: str, limit: float, seconds: float) -> None:
        self.targets.append(Target(what, duration(limit), duration(seconds), seconds <= limit))


def _size(folder: Path) -> str:
    return f"{len(list(folder.iterdir())):,}"
