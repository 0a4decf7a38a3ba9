"""The form as a textbook sets it out, with all that is played several times in a row listed once."""

import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, groupby

import numpy as np

from motivic.bars.grid import EARLY
from motivic.layers.form import Form, Section
from motivic.music.occurrence import bar_ranges
from motivic.music.piece import Replay
from motivic.report.titles import has_divisions, highest_level, sections_of
from motivic.song import Song

LONGEST_REPEAT = 16  # in passages
SHORTEST_SERIES = 5  # of numbered passages, such as variations, that are summed up as one
FRAMES = ("introduction", "intro", "coda", "outro")  # which a plan names, where others have their letters


@dataclass(frozen=True)
class Item:
    """A passage with all its playings in a row, or a series of numbered passages.

    Attributes:
        passages: The playings, or the members of the series.
        bars: Such as "1-8", or "1-8 and 9-16" where the repeat is written out.
        before, after: Any repeat signs around it.
        series: Such as "variations 1-12".
        key: That in which it starts, where this is news.
        note: Such as "da capo".
        sections: Those of a division.
    """

    passages: list[Section]
    bars: str
    before: str = ""
    after: str = ""
    series: str = ""
    key: str | None = None
    note: str = ""
    sections: list["Item"] = field(default_factory=list)


def plan(song: Song, form: Form) -> str:
    """Such as "|: A :| B A′ coda". It is empty where every passage has a name of its own, which says more."""
    repeats = list(_repeats(song, highest_level(form)))
    names = [name for name, _ in groupby(each.name for first, *_ in repeats for each in first)]
    if all(names) and 1 < len(set(names)) == len(names):
        return ""
    words = []
    for playings in repeats:
        letters = " ".join(each.name if each.name in FRAMES else each.symbol for each in playings[0])
        words.append(f"|: {letters} {_closing_sign(len(playings))}" if playings[1:] else letters)
    return " ".join(words)


def synopsis(song: Song, form: Form, home: str, full: bool = False) -> list[Item]:
    """The divisions with their sections, or else the sections.

    Args:
        song: The piece.
        form: Its form.
        home: Its key.
        full: List each member of a series.
    """

    def key_of(passage: Section) -> str | None:
        # In a song, a chorus in the relative key is no news.
        return home if form.name == "verse-chorus" and not passage.semitones else passage.key

    def listed(passages: Sequence[Section], key: str | None) -> Iterator[Item]:
        items = folded(song, [replace(each, key=key_of(each)) for each in passages])
        for item in items if full else _with_series(items):
            own = item.passages[0].key
            yield replace(item, key=own if own != key else None)
            key = own or key

    if not has_divisions(form):
        return list(listed(form.sections, home))
    items = []
    for item in listed(form.divisions, None):
        division = item.passages[0]
        sections = sections_of(form, division)
        item = replace(item, key=key_of([*sections, division][0]))
        if not (item.series or item.note in ("da capo", "again")):
            item = replace(item, sections=list(listed(sections, item.key)))
        items.append(item)
    return items


def folded(song: Song, passages: Sequence[Section]) -> list[Item]:
    """With one item for all the playings of whatever is played several times in a row."""
    items, origins = [], dict(zip(map(id, passages), _origins(song, passages), strict=True))
    for playings in _repeats(song, passages):
        times, own = len(playings), []
        is_signed = times > 1 and origins[id(playings[1][0])] is not playings[1][0]
        for copies in map(list, zip(*playings, strict=True)):
            first, bars, note = copies[0], _bars(copies), ""
            if origins[id(first)] is not first:
                note = "da capo" if _is_da_capo(song, first) else "again"
            elif times > 2 and len(playings[0]) == 1 and not is_signed:
                note = f"{times} times"
            elif times > 1 and not is_signed:
                *earlier, last = (_bars([each]) for each in copies)
                bars = f"{', '.join(earlier)} and {last}"
            own.append(Item(copies, bars, note=note))
        if is_signed:
            own[0] = replace(own[0], before="|:")
            own[-1] = replace(own[-1], after=_closing_sign(times))
        items += own
    return items


def _bars(passages: Sequence[Section]) -> str:
    return bar_ranges(chain.from_iterable(each.bar_numbers for each in passages))


def _closing_sign(times: int) -> str:
    return ":|" + f"×{times}" * (times > 2)


def _repeats(song: Song, passages: Sequence[Section]) -> Iterator[list[Sequence[Section]]]:
    """Runs of passages in order, each as its playings in a row. Most are one passage, played once."""
    origins = _origins(song, passages)
    replayed = {id(origin) for origin, each in zip(origins, passages, strict=True) if origin is not each}
    # The score's own repeats come before any that the letters suggest.
    kinds: list[Hashable] = [
        (id(origin), each.name) if id(origin) in replayed else (each.symbol, each.name, each.semitones)
        for origin, each in zip(origins, passages, strict=True)
    ]
    at = 0

    def times_played(length: int) -> int:
        stop = at + length
        while kinds[stop : stop + length] == kinds[at : at + length] and not _is_da_capo(
            song, passages[stop]
        ):
            stop += length
        return (stop - at) // length

    while at < len(passages):
        length = next((each for each in range(1, LONGEST_REPEAT) if times_played(each) > 1), 1)
        starts = range(at, at + length * times_played(length), length)
        yield [passages[start : start + length] for start in starts]
        at = starts.stop


def _origins(song: Song, passages: Sequence[Section]) -> list[Section]:
    """For each, the earlier one that a repeat sign or a jump plays again in it, or else itself."""
    edges, starts = song.grid.edges, [each.start for each in passages]
    bars = np.searchsorted(edges[1:-1], [(each.start + each.end) / 2 for each in passages])
    heard = song.first_heard_bars[bars]
    firsts = np.searchsorted(starts, (edges[heard] + edges[heard + 1]) / 2) - 1
    return [
        passages[first] if is_replay and first >= 0 and passages[first].label == each.label else each
        for each, first, is_replay in zip(passages, firsts, heard != bars, strict=True)
    ]


def _is_da_capo(song: Song, passage: Section) -> bool:
    """Whether a jump to the start of the piece leads into it."""
    piece, opening = song.piece, song.grid.edges[1]

    def is_jump(replay: Replay) -> bool:
        is_signed = any(
            each.kind == "repeat" and abs(each.time - replay.start) < EARLY for each in piece.marks
        )
        # A repeat sign does not lead back over another repeat, though it may over its own.
        return not is_signed or any(
            replay.first_start != each.first_start and each.start < replay.start for each in piece.replays
        )

    reach = song.grid.quarters[0]
    return any(
        each.first_start < opening - EARLY and abs(each.start - passage.start) < reach and is_jump(each)
        for each in piece.replays
    )


def _with_series(items: list[Item]) -> Iterator[Item]:
    """With one item for each long run of names such as "variation 3"."""

    def stem(item: Item) -> str | None:
        numbered = re.fullmatch(r"(.+) \d+", item.passages[0].name or "")
        return numbered[1] if numbered and bool(item.before) == bool(item.after) else None

    for name, run in groupby(items, stem):
        own = list(run)
        if not name or len(own) < SHORTEST_SERIES:
            yield from own
            continue
        first, *_, last = members = [item.passages[0] for item in own]
        lengths = {len(set(each.bar_numbers)) for each in members}
        starts = ", ".join(dict.fromkeys(str(each.bar) for each in members))
        notes = [f"{lengths.pop()} bars each" if len(lengths) == 1 else f"from bars {starts}"]
        notes += (f"{each.name} in {each.key}" for each in members if each.key not in (None, first.key))
        numbers = "-".join(str(each.name).split()[-1] for each in (first, last))
        series = f"{name}{'es' if name.endswith('s') else 's'} {numbers}"
        yield Item(members, _bars(members), series=series, note="; ".join(notes))
