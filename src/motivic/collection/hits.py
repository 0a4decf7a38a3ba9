"""What a search finds, and its forms as JSON, CSV and a page."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from motivic.collection.parts import BarredPart, joined_bars
from motivic.music.piece import TempoMap
from motivic.output import PAGE, Format, PlayableResult, json_format
from motivic.text import csv_bytes

if TYPE_CHECKING:
    from motivic.report.hits import Passage

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Place:
    """Consecutive bars of one part."""

    source: str
    part: str
    bar: int
    last_bar: int
    start: float
    end: float
    start_seconds: float
    end_seconds: float
    excerpt: BarredPart = field(repr=False, compare=False)

    @staticmethod
    def fields_of(excerpt: BarredPart) -> dict[str, Any]:
        first, last = excerpt.bars[0], excerpt.bars[-1]
        return {
            "source": excerpt.source,
            "part": excerpt.name,
            "bar": int(first["bar"]),
            "last_bar": int(last["bar"]),
            "start": float(first["start"]),
            "end": float(last["end"]),
            "start_seconds": round(float(first["start_seconds"]), 3),
            "end_seconds": round(float(last["end_seconds"]), 3),
            "excerpt": excerpt,
        }

    @property
    def bars(self) -> str:
        """Such as "9-12", or "7-8, 1-2" across a score's repeat sign."""
        numbers = self.excerpt.bars["bar"]
        runs = np.split(numbers, np.flatnonzero(np.diff(numbers) != 1) + 1)
        return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)

    @property
    def time(self) -> str:
        minutes, seconds = divmod(int(max(self.start_seconds, 0)), 60)
        return f"{minutes}:{seconds:02}"

    def __str__(self) -> str:
        return f"{self.source}, {self.part}, {'bar' if len(self.excerpt.bars) == 1 else 'bars'} {self.bars}"

    def to_dict(self) -> dict[str, Any]:
        return {entry.name: getattr(self, entry.name) for entry in fields(self) if entry.name != "excerpt"}


@dataclass(frozen=True)
class Hit(Place):
    score: float  # 1 for the same notes in any key
    semitones: int  # how far above the query it lies; for other notes, on average
    repeats: list[int]  # the other bars at which this part plays the same notes
    file: str  # the absolute path of the file or shard that was indexed


def _table(hits: "Hits") -> bytes:
    names = [entry.name for entry in fields(Hit) if entry.name != "excerpt"]
    rows = (hit.to_dict() | {"repeats": " ".join(map(str, hit.repeats))} for hit in hits)
    return csv_bytes([names, *(row.values() for row in rows)])


TABLE = Format("a table of hits", (".csv",), _table, rb"\xef\xbb\xbfsource,part,bar,last_bar,")


@dataclass(frozen=True, repr=False)
class Hits(PlayableResult, Sequence[Hit]):
    """The hits, best first. A notebook shows them as a page."""

    query: Place
    hits: list[Hit]
    model: str

    formats = (PAGE, json_format("a list of hits", '"model": '), TABLE)

    def __len__(self) -> int:
        return len(self.hits)

    @overload
    def __getitem__(self, rank: int) -> Hit: ...
    @overload
    def __getitem__(self, rank: slice) -> list[Hit]: ...
    def __getitem__(self, rank: int | slice) -> Hit | list[Hit]:
        return self.hits[rank]

    def to_dict(self) -> dict[str, Any]:
        """What `motivic search --json` prints."""
        return {
            "format_version": FORMAT_VERSION,
            "model": self.model,
            "query": self.query.to_dict(),
            "hits": [hit.to_dict() for hit in self.hits],
        }

    def to_html(self) -> str:
        from motivic.report.hits import render_hits

        query = _passage(self.query, f"at {self.query.time}")
        return render_hits(query, [_passage(hit, _detail(hit)) for hit in self.hits])

    def summary(self) -> str:
        return "\n".join(map(str, self.hits))


def _detail(hit: Hit) -> str:
    details = [f"score {hit.score:.2f}", f"at {hit.time}"]
    if hit.semitones:
        unit = "semitone" if abs(hit.semitones) == 1 else "semitones"
        details.append(f"{abs(hit.semitones)} {unit} {'higher' if hit.semitones > 0 else 'lower'}")
    if hit.repeats:
        details.append(f"again from bar {', '.join(map(str, hit.repeats))}")
    return " · ".join(details)


def _passage(place: Place, detail: str) -> "Passage":
    from motivic.report.hits import Passage

    bars = place.excerpt.cut()
    # The longest bar sets the tempo, since a pickup lasts less than its length in quarters.
    seconds = place.excerpt.bars["end_seconds"] - place.excerpt.bars["start_seconds"]
    tempo = TempoMap(np.zeros(1), np.full(1, (60 * bars.quarters / seconds).min()))
    heading = str(replace(place, source=Path(place.source).name))
    if (folder := Path(place.source).parent) != Path():
        detail += f" · in {folder}"
    return Passage(heading, detail, *joined_bars(bars), tempo)
