"""Times a feature through the command line or through Python."""

import json
import sys
import sysconfig
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from measuring import Run, run
from music import TUNE, Music
from timed_call import FIGURE

MOTIVIC = Path(sysconfig.get_path("scripts")) / "motivic"
TIMED_CALL = Path(__file__).resolve().with_name("timed_call.py")


@dataclass(frozen=True)
class CallTimes:
    cold: float  # imports and the first call
    warm: float | None  # the median of further calls
    count: int | None
    megabytes: float


@dataclass
class Timer:
    music: Music
    _primed: set[str] = field(default_factory=set)

    def command(self, feature: str, path: Path, argument: str | Path | None = None, runs: int = 1) -> Run:
        """The median run. `argument` is the index for search, and otherwise a track."""
        self._prime(feature, argument)
        return _median([self._command(feature, path, argument) for _ in range(runs)])

    def music21(self, path: Path, runs: int) -> Run:
        """The median run of music21 as it parses the file, without its cache, and finds the key."""
        code = "import sys, music21; music21.converter.parse(sys.argv[1], forceSource=True).analyze('key')"
        return _median([run([sys.executable, "-c", code, path], self.music.scratch) for _ in range(runs)])

    def bare_import(self) -> Run:
        return _median([run([sys.executable, "-c", "import motivic"], self.music.scratch) for _ in range(5)])

    def call(self, name: str, path: Path, argument: str | Path | None = None, repeats: int = 15) -> CallTimes:
        arguments = [name, path, str(repeats), *([argument] if argument else [])]
        done = run([sys.executable, TIMED_CALL, *arguments], self.music.scratch)
        return CallTimes(**json.loads(done.output.splitlines()[-1]), megabytes=done.megabytes)

    def _prime(self, feature: str, argument: str | Path | None) -> None:
        """The first run after installing compiles bytecode and numba's loops, so it is not timed."""
        if feature not in self._primed:
            self._primed.add(feature)
            tune = self.music.pieces[TUNE]
            path = self.music.pop909(3) if feature == "families" else tune
            self._command(feature, path, argument if feature == "search" else None)

    def _command(self, feature: str, path: Path, argument: str | Path | None) -> Run:
        track = ["--track", argument] if argument else []
        arguments = {
            "--help": ["--help"],
            "inspect": ["inspect", path],
            "analyze": ["analyze", path],
            "analyze --json": ["analyze", path, "--json"],
            "embed": ["embed", path, "--out", "bars.parquet", *track],
            "index": ["index", path, "--out", "index"],
            "search": ["search", argument, path, "--bars", "5-8"],
            "search --figure": ["search", path, "--figure", FIGURE],
            "patterns motif": ["patterns", path, "--level", "motif"],
            "patterns theme": ["patterns", path, "--level", "theme"],
            "families": ["families", path],
        }[feature]
        return run([MOTIVIC, *arguments], Path(tempfile.mkdtemp(dir=self.music.scratch)))


def _median(runs: list[Run]) -> Run:
    return sorted(runs, key=lambda each: each.seconds)[len(runs) // 2]
