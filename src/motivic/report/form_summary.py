"""The entries in which a summary sets out the form. What is played several times in a row is listed once."""

import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, groupby
from typing import NamedTuple

import numpy as np

from motivic.arrays import middles
from motivic.layers.form import Form, Section
from motivic.music.occurrence import bar_ranges
from motivic.report.titles import has_divisions, highest_level, lower_title, sections_of, title
from motivic.song import Song

LONGEST_REPEAT = 40  # in passages
SHORTEST_SERIES = 5  # of numbered passages, such as variations, that are summed up as one
FRAMES = ("introduction", "intro", "coda", "outro")  # which a plan names, where others have their letters


class Item(NamedTuple):
    """A passage with all its playings in a row, or a series of numbered passages."""

    passage: Section  # the first
    title: str
    bars: str  # such as "1-8", or "1-8 and 9-16" where the repeat is written out
    opening: str = ""  # repeat signs
    closing: str = ""
    note: str = ""  # such as "da capo"
    sections: Sequence["Item"] = ()
    endings: tuple[int, ...] = ()  # the bars that only its later playings have, where signs repeat it


def plan(song: Song, form: Form) -> str:
    """Such as "|: A :| B A′ coda". It is empty where every passage has a name of its own, which says more."""
    repeats = list(_repeats(song, highest_level(form)))
    names = [name for name, _ in groupby(each.name for first, *_ in repeats for each in first)]
    if all(names) and len(set(names)) == len(names):
        return ""
    words = []
    for playings in repeats:
        letters = " ".join(each.name if each.name in FRAMES else each.symbol for each in playings[0])
        words.append(
            f"|:\N{NO-BREAK SPACE}{letters}\N{NO-BREAK SPACE}{_closing(playings)}"
            if playings[1:]
            else letters
        )
    return " ".join(words)


def synopsis(song: Song, form: Form, home: str, full: bool) -> list[Item]:
    """The highest level, with any sections within it. A division has the key in which it starts.

    With `full`, each member of a series is listed, and named sections have their letters.
    """

    def listed(passages: Sequence[Section], titled: Callable[[Section], str]) -> list[Item]:
        if form.name == "verse-chorus":  # a chorus in the relative key is no news
            passages = [each if each.semitones else replace(each, key=home) for each in passages]
        items = folded(song, passages, titled)
        return items if full else list(_with_series(items))

    def with_sections(item: Item) -> Item:
        own = sections_of(form, item.passage)
        own[-1:] = [replace(each, bar_numbers=each.bar_numbers + item.endings) for each in own[-1:]]
        sections = listed(own, lambda each: lower_title(each, item.passage, full))
        passage = replace(item.passage, key=[*sections, item][0].passage.key)
        return item._replace(passage=passage, sections=() if item.note else sections)

    items = listed(highest_level(form), title)
    return list(map(with_sections, items)) if has_divisions(form) else items


def entries(items: Sequence[Item], key: str | None) -> Iterator[str]:
    """Such as "|: B 9-16 in G major :|". Each names its key if that is not the one before, at first `key`."""
    for item in items:
        news = f"in {item.passage.key}" * (item.passage.key not in (None, key))
        key = item.passage.key or key
        words = item.opening, item.title, item.bars, news, item.note and f"({item.note})", item.closing
        yield " ".join(filter(None, words))


def folded(song: Song, passages: Sequence[Section], titled: Callable[[Section], str]) -> list[Item]:
    """With one item for all the playings of whatever is played several times in a row."""
    items, origins = [], _origins(song, passages)
    for playings in _repeats(song, passages, titled):
        is_signed, own = len(playings) > 1 and playings[1][0].start in origins, []
        for copies in zip(*playings, strict=True):
            first, bars, note = copies[0], _bars(copies), ""
            if first.start in origins:
                note = "da capo" if origins[first.start] <= song.grid.edges[0] else "again"
            elif len(copies) > 2 and len(playings[0]) == 1 and not is_signed:
                note = f"{len(copies)} times"
            elif len(copies) > 1 and not is_signed:
                *earlier, last = (_bars([each]) for each in copies)
                bars = f"{', '.join(earlier)} and {last}"
            later = chain.from_iterable(each.bar_numbers for each in copies[1:] if is_signed)
            endings = tuple(number for number in later if number > max(first.bar_numbers, default=0))
            own.append(Item(first, titled(first), bars, note=note, endings=endings))
        if is_signed:
            own[0] = own[0]._replace(opening="|:")
            own[-1] = own[-1]._replace(closing=_closing(playings))
        items += own
    return items


def _bars(passages: Sequence[Section]) -> str:
    return bar_ranges(chain.from_iterable(each.bar_numbers for each in passages))


def _closing(playings: Sequence[object]) -> str:
    return ":|" + f"×{len(playings)}" * (len(playings) > 2)


def _repeats(
    song: Song, passages: Sequence[Section], titled: Callable[[Section], str] = title
) -> Iterator[list[Sequence[Section]]]:
    """Runs of passages in order, each as its playings in a row. Most are one passage, played once."""
    origins = _origins(song, passages)
    replayed = set(origins.values())
    # The score's own repeats come before any that the titles suggest.
    kinds: list[Hashable] = [
        origin if (origin := origins.get(each.start, each.start)) in replayed else titled(each)
        for each in passages
    ]
    at = 0
    while at < len(passages):
        lengths = range(1, LONGEST_REPEAT)
        length = next((n for n in lengths if kinds[at : at + n] == kinds[at + n : at + 2 * n]), 1)
        first, playings = kinds[at : at + length], []
        while kinds[at : at + length] == first:
            playings.append(passages[at : at + length])
            at += length
        yield playings


def _origins(song: Song, passages: Sequence[Section]) -> dict[float, float]:
    """By the start of each passage that a repeat sign or a jump plays again, that of its first playing."""
    starts = [each.start for each in passages]
    bars = song.grid.bars_at([(each.start + each.end) / 2 for each in passages])
    firsts = np.searchsorted(starts, middles(song.grid.edges)[song.first_heard_bars[bars]]) - 1
    return {
        each.start: starts[first]
        for index, (each, first) in enumerate(zip(passages, firsts, strict=True))
        if song.first_heard_bars[bars[index]] != bars[index]
        and 0 <= first < index
        and passages[first].label == each.label
    }


def _with_series(items: list[Item]) -> Iterator[Item]:
    """With one item for each long run of names such as "variation 3"."""

    def stem(item: Item) -> str | None:
        numbered = re.fullmatch(r"(.+) \d+", item.passage.name or "")
        return numbered[1] if numbered and bool(item.opening) == bool(item.closing) else None

    for name, run in groupby(items, stem):
        own = list(run)
        if not name or len(own) < SHORTEST_SERIES:
            yield from own
            continue
        first, *_, last = members = [item.passage for item in own]
        lengths = {len(set(each.bar_numbers)) for each in members[:-1]}  # the last may have an ending
        starts = ", ".join(dict.fromkeys(str(each.bar) for each in members))
        notes = [f"{lengths.pop()} bars each" if len(lengths) == 1 else f"from bars {starts}"]
        notes += (f"{each.name} in {each.key}" for each in members if each.key not in (None, first.key))
        numbers = "-".join(str(each.name).split()[-1] for each in (first, last))
        series = f"{name}{'es' if name.endswith('s') else 's'} {numbers}"
        yield Item(first, series, _bars(members), note="; ".join(notes))
