"""Analyses and patterns as text to read aloud. Bars that a repeat sign plays again are named once."""

import re
import textwrap
from collections.abc import Iterable, Sequence

import numpy as np

from motivic.layers.form import Form
from motivic.layers.harmony import Harmony
from motivic.layers.motifs import Motif, PartAnalysis
from motivic.layers.patterns import Pattern, Statement
from motivic.music.occurrence import bar_ranges
from motivic.report.form_summary import Item, entries, folded, plan, synopsis
from motivic.report.harmony_summary import cadence_entries, chord_entries, key_entries, ranked_cadences
from motivic.report.titles import lower_title
from motivic.song import Song
from motivic.text import aligned, counted, printable

WIDTH, HEIGHT = 80, 23  # a terminal's usual screen, less the line of its prompt
FORM_LINES, PATTERNS_SHOWN, NOTES_SHOWN, MOTIFS_SHOWN = 13, 3, 7, 3
TITLE_WIDTH = 22
MORE = " ..."


def summarize_analysis(
    song: Song,
    form: Form | None,
    harmony: Harmony | None,
    patterns: Sequence[Pattern] | None,
    parts: Sequence[PartAnalysis],
    cautions: Sequence[str],
    full: bool,
) -> str:
    """The main findings on one screen, or with `full` all of them. A layer that is absent is left out."""
    facts = [(harmony or song.harmony).key_words, *song.facts[1:]]
    lines = [printable(song.piece.source), *_wrapped(f"{', '.join(facts)}, barlines {song.grid.source}")]
    lines += [line for caution in cautions for line in _wrapped(caution, None if full else 5)]
    if form:
        lines += ["", *_form_lines(song, form, str((harmony and harmony.key) or song.key), full)]
    if harmony:
        lines += ["", *_harmony_lines(song, harmony, 2 if len(lines) < HEIGHT // 2 else 1, full)]
    if patterns is not None:
        shown = patterns if full else patterns[:PATTERNS_SHOWN]
        lines += ["", _heading("Patterns", len(shown), len(patterns)), *_pattern_lines(song, shown, full)]
    if parts and full:
        lines += _all_motifs(song, parts)
    elif parts:
        lines += ["", *_main_motifs(song, parts, HEIGHT - len(lines) - 2)]
    # A long form takes the room of the blank lines.
    return "\n".join(lines if full or len(lines) <= HEIGHT else filter(None, lines))


def summarize_patterns(song: Song, patterns: Sequence[Pattern], level: str, full: bool) -> str:
    found = (
        f"{counted(len(patterns), 'pattern')} at the {level} level" if patterns else "no repeated patterns"
    )
    lines = [f"{printable(song.piece.source)}: {found}", *_wrapped(" ".join(song.cautions))]
    return "\n".join([*lines, *_pattern_lines(song, patterns, full)])


def _form_lines(song: Song, form: Form, home: str, full: bool) -> list[str]:
    """A table if there is room and most rows would say something, and otherwise running text."""
    heading = ", ".join(filter(None, [form.name, plan(song, form)]))
    lines = _wrapped(f"Form: {heading}", None if full else 2, "")
    lines += _wrapped(form.reason or "", None if full else 3)
    items, room = synopsis(song, form, home, full), None if full else FORM_LINES - len(lines)
    telling = sum(bool(item.passage.name or item.sections) for item in items)
    if len(items) <= min(room, 2 * telling) if room else telling:
        tables = (_form_table(items, home, most, full) for most in (None, 2, 1))
        lines += next(rows for rows in tables if not room or len(rows) <= room)
    else:
        lines += _wrapped(f"Bars: {_listed(entries(items, home))}", room)
    if full:
        phrases = entries(folded(song, form.phrases, lower_title), None)
        lines += _wrapped(f"Phrases: {_listed(phrases)}", first="")
    return lines


def _form_table(items: list[Item], home: str, most_lines: int | None, full: bool) -> list[str]:
    """Each row has a title and bars, and then a key and sections on at most so many lines."""
    margin = 3 * any(item.opening for item in items)
    titles = (
        item.opening.ljust(margin) + printable(item.title, None if full else TITLE_WIDTH) for item in items
    )
    heads = aligned(list(zip(titles, (f"{item.bars} {item.closing}" for item in items), strict=True)), "  ")
    width, lines = max(map(len, heads)) + 2, []
    modulates = any(each.passage.key not in (None, home) for item in items for each in (item, *item.sections))
    for item, head in zip(items, heads, strict=True):
        key = item.passage.key if modulates else None
        text = ", ".join(filter(None, [key, item.note or _listed(entries(item.sections, item.passage.key))]))
        lines += _wrapped(text, most_lines, head.ljust(width), " " * min(width, WIDTH // 2)) or [head]
    return lines


def _harmony_lines(song: Song, harmony: Harmony, most_lines: int, full: bool) -> list[str]:
    """What does not fit is left out: passing keys first, and the lesser and less certain cadences."""
    if not harmony.keys:
        return ["Harmony: the music is atonal, so no keys, chords or cadences are named"]
    for left_out, listed in enumerate(key_entries(song, harmony)):
        keys = _wrapped(f"{'Main keys' if left_out else 'Keys'}: {_listed(listed)}", first="")
        if full or len(keys) <= most_lines:
            break
    ranked = ranked_cadences(song, harmony)
    for count in range(len(ranked) if full else min(len(ranked), WIDTH), -1, -1):
        heading = "Cadences" + f", {count} of {len(ranked)}" * (count < len(ranked))
        cadences = _wrapped(f"{heading}: {_listed(cadence_entries(ranked[:count])) or 'none'}", first="")
        if full or len(cadences) <= most_lines:
            break
    chords = [line for entry in chord_entries(song, harmony) for line in _wrapped(entry)] if full else []
    return [*keys, *cadences, *["Chords, by bar:"] * bool(chords), *chords]


def _pattern_lines(song: Song, patterns: Sequence[Pattern], full: bool) -> list[str]:
    rows, details = [], []
    for pattern in patterns:
        written = [statement for statement in pattern.statements if not song.is_replay(statement)]
        starts = dict.fromkeys(each.bar if song.has_bars else round(each.start, 2) for each in written)
        places = f"{'bar' if song.has_bars else 'quarter'}{'s' * (len(starts) > 1)} "
        places += ", ".join(f"{start:g}" for start in starts)
        rows.append(
            (pattern.label, _opening(song, pattern.figure), f"{counted(len(written), 'time')}: {places}")
        )
        details.append([f"     {printable(str(statement))}" for statement in written] * full)
    return [line for row, own in zip(aligned(rows, "  "), details, strict=True) for line in (_cut(row), *own)]


def _opening(song: Song, statement: Statement) -> str:
    """The names of its first notes, and of each chord the highest."""
    line = statement.line[np.append(np.diff(song.ticks[statement.line, 0]) > 0, True)]
    return " ".join(song.note_names(line[:NOTES_SHOWN])) + MORE * (len(line) > NOTES_SHOWN)


def _main_motifs(song: Song, parts: Sequence[PartAnalysis], room: int) -> list[str]:
    """A line for each of the busiest parts. Parts that double each other share one."""
    leading = sorted(set(song.doubled_parts), key=lambda index: -len(parts[index].part.notes))
    doubles = {index: song.doubled_parts.count(index) - 1 for index in sorted(leading[: max(room, 1)])}
    names = [printable(song.parts[i].name, 20) + f" (+{count})" * bool(count) for i, count in doubles.items()]
    rows = []
    for index, name in zip(doubles, names, strict=True):
        bars = {motif.label: _written_bars(song, motif) for motif in parts[index].motifs}
        main = sorted(bars, key=lambda label: -len(bars[label]))[:MOTIFS_SHOWN]
        listed = [f"{label} at {_cut(bar_ranges(bars[label]), 24)}" for label in main]
        while len(listed) > 1 and len("; ".join(listed)) > WIDTH - max(map(len, names)) - 4:
            listed.pop()
        rows.append((name, "; ".join(listed) or "none"))
    heading = "Main motifs, by bar" + f", in {len(rows)} of {len(leading)} parts" * (len(rows) < len(leading))
    doubling = " (+1 is a part that doubles it)" * (len(leading) < len(parts))
    return [f"{heading}{doubling}:", *map(_cut, aligned(rows, "  "))]


def _all_motifs(song: Song, parts: Sequence[PartAnalysis]) -> list[str]:
    lines = []
    for part in parts:
        lines += ["", f"{part.part.name}: {counted(len(part.motifs), 'motif')}", *_wrapped(part.form)]
        for motif in part.motifs:
            bars = _written_bars(song, motif)
            figure = f" of a {motif.length_bars}-bar figure" if motif.length_bars > 1 else ""
            lines += _wrapped(f"{motif.label}, {counted(len(bars), 'bar')}{figure}: {bar_ranges(bars)}")
    return lines


def _written_bars(song: Song, motif: Motif) -> list[int]:
    bars = np.unique(song.first_heard_bars[motif.bars])
    return list(dict.fromkeys(number for bar in bars for number in song.grid.numbers_of(bar, bar + 1)))


def _heading(name: str, shown: int, count: int) -> str:
    return f"{name}{f', the first {shown} of {count}' * (shown < count)}:{' none' * (not count)}"


def _listed(words: Iterable[str]) -> str:
    """Entries within which `_wrapped` breaks only after a comma."""
    text = "; ".join(re.sub("(?<!,) ", "\N{NO-BREAK SPACE}", entry) for entry in words)
    return text.replace(":|;", ":|")


def _wrapped(text: str, most_lines: int | None = None, first: str = "  ", rest: str = "  ") -> list[str]:
    options = {"max_lines": most_lines, "placeholder": MORE, "break_on_hyphens": False}
    lines = textwrap.wrap(text, WIDTH, initial_indent=first, subsequent_indent=rest, **options)  # type: ignore[arg-type]
    return list(map(printable, lines))


def _cut(text: str, width: int = WIDTH) -> str:
    if len(text) <= width:
        return text
    return text[: width - len(MORE) + 1].rpartition(" ")[0].rstrip(",;") + MORE
