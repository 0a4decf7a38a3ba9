"""What a search finds, and its forms as a table, JSON, CSV and a page."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, overload

import numpy as np

from motivic.arrays import Flags, Ints
from motivic.collection.barred_parts import (
    UNNUMBERED,
    BarredPart,
    bar_numbers,
    bar_table,
    joined_bars,
    together,
)
from motivic.collection.figures import Query
from motivic.melody import Relation
from motivic.music.notes import TICKS_PER_QUARTER
from motivic.music.occurrence import Occurrence, bar_ranges
from motivic.music.piece import TempoMap
from motivic.music.writing import FIFTHS
from motivic.output import PAGE, Format, PlayableResult, json_format
from motivic.text import aligned, clock_time, counted, csv_bytes, printable

if TYPE_CHECKING:
    from motivic.report.hits import Passage

FORMAT_VERSION = 1
COLUMNS = "source,part,bar,last_bar,start,end,start_seconds,end_seconds,score,semitones,repeats,file"
HEADINGS = "score,beyond chance,file,title,part,bars,time,relation,semitones,again at"
HITS_PER_BATCH = 64
REPEATS_SHOWN, LONGEST_TITLE, MOST_DRAWN = 6, 40, 500


@dataclass(frozen=True)
class Place(Occurrence):
    """An occurrence that carries its bars' music, so that a page needs no other file."""

    excerpt: BarredPart = field(repr=False, compare=False)
    # Of a variant's excerpt, which holds every part, the notes that the query has too.
    shared: Flags | None = field(default=None, repr=False, compare=False, kw_only=True)

    @classmethod
    def of_bars(cls, excerpt: BarredPart, **fields: Any) -> Self:
        """The whole of some bars. `fields` are those of a subclass."""
        first, last = excerpt.bars[0], excerpt.bars[-1]
        return cls(
            source=excerpt.source,
            parts=(excerpt.name,),
            bar_numbers=excerpt.numbers_between(first["start"], last["end"]),
            start=float(first["start"]),
            end=float(last["end"]),
            start_seconds=float(first["start_seconds"]),
            end_seconds=float(last["end_seconds"]),
            notes=np.arange(*excerpt.note_edges[[0, -1]]),
            excerpt=excerpt,
            **fields,
        )

    @classmethod
    def of_parts(cls, excerpts: Sequence[BarredPart]) -> Self:
        """The same bars of several parts."""
        notes = np.concatenate([np.arange(*each.note_edges[[0, -1]]) for each in excerpts])
        whole = cls.of_bars(together(excerpts, excerpts[0]))
        return replace(whole, parts=tuple(each.name for each in excerpts), notes=notes)

    @classmethod
    def of_figure(cls, query: Query) -> Self:
        """A figure as one bar of music, at 120 quarters a minute. Notes without rhythm are quarters."""
        figure = query.figure
        unit = TICKS_PER_QUARTER if figure.has_rhythm else 1
        times = np.array([figure.ticks - figure.ticks[0], figure.lengths]) / unit
        end, notes = times[:, -1].sum(), np.column_stack([*times, figure.pitches, np.full(len(figure), 80)])
        bar = bar_table(np.full(1, UNNUMBERED), *np.array([[0, end, 0, end / 2, end]]).T)
        part = BarredPart(query.source, "", "", bar, notes, np.array([0, len(notes)]))
        part.writing[:, FIFTHS] = 0  # so few notes would suggest a wrong key
        return cls.of_bars(part)

    def __str__(self) -> str:
        return f"{self.source}, {self.part}, {self.place}"

    def to_dict(self) -> dict[str, Any]:
        return {"source": self.source, "part": self.part} | super().to_dict()


@dataclass(frozen=True)
class Hit(Place):
    """A place that a search found.

    Attributes:
        score: 1 for the same notes in any key. It orders the hits, and is not a probability.
        semitones: How far the query is transposed in it. None if only its texture is alike.
        repeats: The other bars from which its part plays the same notes.
        file: The absolute path of the file or shard that was indexed.
        title: The piece's title, if the index holds it.
        relation: For a figure, how this statement differs from it. `str()` gives that in words.
        chance: By tune, how likely it is that some unrelated piece of the index would agree as well.
        beyond_chance: By tune, whether that is below 1%.
    """

    score: float
    semitones: int | None
    repeats: list[int]
    file: str
    title: str
    relation: Relation | None = None
    chance: float | None = None
    beyond_chance: bool | None = None

    def to_dict(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in Hit.__annotations__}
        return super().to_dict() | own | {"relation": self.relation and self.relation.to_dict()}


class LazyHits(Sequence[Hit]):
    """Hits that are made when they are first read, since a common figure has very many in a large index.

    Args:
        numbers: By which `make` knows the hits, best first.
        make: Gives the hits with some of those numbers.
    """

    def __init__(self, numbers: Ints, make: Callable[[Ints], list[Hit]]) -> None:
        self._numbers = numbers
        self._batch = cache(lambda batch: make(numbers[batch * HITS_PER_BATCH :][:HITS_PER_BATCH]))

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, rank: Any) -> Any:
        ranks = range(len(self))[rank]
        if isinstance(ranks, range):
            return [self[each] for each in ranks]
        return self._batch(ranks // HITS_PER_BATCH)[ranks % HITS_PER_BATCH]

    def __eq__(self, other: object) -> bool:
        return self[:] == other

    def __reduce__(self) -> tuple[type, tuple[list[Hit]]]:
        return list, (self[:],)


def _table(hits: "Hits") -> bytes:
    names = [*COLUMNS.split(","), "title", "relation", "chance", "beyond_chance"]
    rows = (
        hit.to_dict() | {"repeats": " ".join(map(str, hit.repeats)), "relation": str(hit.relation or "")}
        for hit in hits
    )
    return csv_bytes([names, *([row[name] for name in names] for row in rows)])


@dataclass(frozen=True, repr=False)
class Hits(PlayableResult, Sequence[Hit]):
    """A sequence of hits, best first. It saves as .html, .csv or .json.

    Attributes:
        query: What was sought.
        model: The encoder that compared a passage with its hits.
        figure: A figure as it was read.
        failures: A message for each piece of the target that could not be read.
        by: What was compared: "tune", "texture" or "figure".
    """

    query: Place
    hits: Sequence[Hit]
    model: str | None
    figure: Query | None = None
    failures: list[str] = field(default_factory=list)
    by: str = "figure"

    formats = (
        PAGE,
        Format(
            "a table of hits",
            (".csv",),
            _table,
            f"\ufeff{COLUMNS}(,title,relation(,chance,beyond_chance)?)?\r".encode(),
        ),
        json_format("a list of hits", r'"model": .*"query": '),
    )

    def __len__(self) -> int:
        return len(self.hits)

    @overload
    def __getitem__(self, rank: int) -> Hit: ...
    @overload
    def __getitem__(self, rank: slice) -> Sequence[Hit]: ...
    def __getitem__(self, rank: int | slice) -> Hit | Sequence[Hit]:
        return self.hits[rank]

    @property
    def heading(self) -> str:
        if self.figure:
            return f"{'Statements' if self else 'No statement'} of {self.figure}"
        return f"{'Passages like' if self else 'Nothing in the index is long enough for'} {self.query}"

    @property
    def verdict(self) -> str:
        """By tune, how many of the hits are beyond chance."""
        if self.by != "tune" or not self:
            return ""
        if count := sum(bool(hit.beyond_chance) for hit in self):
            return f"{counted(count, 'hit')} beyond chance"
        return "no hit beyond chance: unrelated music comes as near"

    def summary(self) -> str:
        if not self and self.figure and self.figure.figure.has_rhythm:
            return (
                f"{self.heading}\nTo search in any rhythm, type only the notes' names, with spaces between."
            )
        rows = [HEADINGS.split(","), *map(_summary_row, self)]
        columns = [column for column in zip(*rows, strict=True) if any(column[1:])]
        table = aligned(list(zip(*columns, strict=True)))
        return "\n".join([printable(self.heading), *table, *filter(None, [self.verdict.capitalize()])])

    def to_dict(self) -> dict[str, Any]:
        query = (
            {"source": self.query.source, **self.figure.to_dict()} if self.figure else self.query.to_dict()
        )
        hits = [hit.to_dict() for hit in self]
        head = {"format_version": FORMAT_VERSION, "model": self.model, "by": self.by}
        return head | {"query": query, "hits": hits}

    def to_html(self) -> str:
        from motivic.report.hits import render_hits

        query = _passage(self.query)
        if self.figure:
            query = replace(query, heading=str(self.figure), detail="")
        heading = self.heading if self.figure else f"Passages like {query.heading}"
        return render_hits(heading, query, list(map(_passage, self[:MOST_DRAWN])), len(self), self.verdict)


def _summary_row(hit: Hit) -> tuple[str, ...]:
    who = hit.source, printable(_title(hit), LONGEST_TITLE), hit.part
    where = bar_ranges(hit.bar_numbers) or hit.place, clock_time(hit.start_seconds)
    shift = _stated_shift(hit)
    how = str(hit.relation or ""), "" if shift is None else f"{shift:+}" if shift else "0"
    beyond = {True: "yes", False: "no", None: ""}[hit.beyond_chance]
    repeats = " ".join(map(str, hit.repeats[:REPEATS_SHOWN])) + " …" * (len(hit.repeats) > REPEATS_SHOWN)
    return f"{hit.score:.3f}", beyond, *who, *where, *how, repeats


def _stated_shift(hit: Hit) -> int | None:
    """A figure's relation says it in words, and what may be a stranger is no transposition of the query."""
    return None if hit.relation or hit.beyond_chance is False else hit.semitones


def _title(hit: Hit) -> str:
    """One that says more than the file's name."""
    return "" if hit.title == Path(hit.source).stem else hit.title


def _passage(place: Place) -> "Passage":
    from motivic.report.hits import Passage

    details, source, marked = [f"at {clock_time(place.start_seconds)}"], Path(place.source), None
    heading, (notes, edges) = str(replace(place, source=source.name)), joined_bars(place.excerpt.cut())
    if isinstance(place, Hit):
        heading = f"{title}: {heading}" if (title := _title(place)) else heading
        details.insert(0, f"score {place.score:.2f}")
        if place.relation:
            details.insert(0, str(place.relation))
            marked = np.isin(np.arange(*place.excerpt.note_edges[[0, -1]]), place.notes)
        elif shift := _stated_shift(place):
            details.append(f"{counted(abs(shift), 'semitone')} {'higher' if shift > 0 else 'lower'}")
        if place.beyond_chance is not None:
            details.insert(0, "beyond chance" if place.beyond_chance else "may be chance")
        if place.repeats:
            details.append(f"again from bar {', '.join(map(str, place.repeats))}")
    details += [f"in {source.parent}"] * (source.parent != Path())
    # The longest bar sets the tempo, since a pickup lasts less than its length in quarters.
    bars = place.excerpt.bars
    tempo = (60 * bars["bar_quarters"] / (bars["end_seconds"] - bars["start_seconds"])).min(keepdims=True)
    timing = TempoMap(np.zeros(1), tempo)
    music = notes, edges, timing, marked, bar_numbers(bars), place.shared, place.excerpt.writing
    return Passage(heading, " · ".join(details), *music)
