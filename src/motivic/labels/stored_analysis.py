"""Reads the JSON of `analyze` back, as that of every release has it."""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from motivic.arrays import Floats
from motivic.errors import MotivicError
from motivic.labels.matching import (
    OtherMusicError,
    from_stored_bars,
    is_same_music,
    labels_by_part,
    music_fingerprint,
    on_stored_bars,
)
from motivic.layers.form import Form, Section, passages_between
from motivic.layers.motifs import BarLabels
from motivic.layers.patterns import Pattern, Statement
from motivic.melody import Relation
from motivic.music.notes import DURATION, ONSET, PITCH
from motivic.music.piece import WrittenBars
from motivic.reading.limits import read_bytes
from motivic.song import FORMAT_VERSION, Song, open_song

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_MAX_BYTES = 1_000_000_000  # one file may hold the analyses of a whole collection

Entry = dict[str, Any]


def read_entries(path: Path) -> list[Entry]:
    """The analyses in a file: one for each line, or one that was laid out over many."""
    return _parsed(path.absolute(), path.stat().st_mtime_ns if path.exists() else 0)


@lru_cache(maxsize=1)
def _parsed(path: Path, changed: int) -> list[Entry]:
    with checking_entry():
        data = read_bytes(path, _MAX_BYTES).strip()
        is_json_lines = b"}\n{" in data.replace(b"\r", b"")
        entries = list(map(json.loads, data.splitlines() if is_json_lines else [data]))
        if (version := max(entry["format_version"] for entry in entries)) > FORMAT_VERSION:
            raise MotivicError(f"is an analysis of format {version}: upgrade Motivic to open it")
        if not all("method" in entry and "bars" in entry for entry in entries):
            raise MotivicError("is not the JSON of `motivic analyze`")
        return entries


@contextmanager
def checking_entry() -> Iterator[None]:
    try:
        yield
    except json.JSONDecodeError as error:
        raise MotivicError(f"is not valid JSON ({error})") from error
    except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
        raise MotivicError(f"is not the JSON of `motivic analyze`, or is damaged ({error!r})") from error


def entry_for(song: Song, entries: list[Entry]) -> Entry | None:
    """The one that was made for this music. Of several, that with the song's name."""
    fingerprint = music_fingerprint(song)

    def fits(entry: Entry) -> bool:
        if "music" in entry:
            return is_same_music(entry["music"], fingerprint)
        # Release 0.1.0 stored no fingerprint, and may have read a score's repeats or hidden notes otherwise.
        stored, piece = sum(track["note_count"] for track in entry["tracks"]), song.piece
        if stored == sum(len(track.notes) for track in piece.tracks):
            return True
        if piece.written_bars is None or entry["title"] != piece.title:
            return False
        whole = open_song(piece)
        counts = dict(zip(whole.grid.numbers.tolist(), np.bincount(whole.note_bars).tolist(), strict=False))
        return abs(sum(counts.get(bar["number"], 0) for bar in entry["bars"]) - stored) <= 0.02 * stored

    with checking_entry():
        named = [entry for entry in entries if Path(entry["source"]).name == Path(song.piece.source).name]
        return next(filter(fits, named or entries), None)


def labels_from_entry(entry: Entry | None, song: Song) -> tuple[Song, list[BarLabels] | None]:
    """The song on the bars of the analysis, and each part's labels, if it has the layer of motifs."""
    if entry is None:
        raise OtherMusicError("was made for other music")
    with checking_entry():
        bars = _stored_bars(entry)
        if (moved := on_stored_bars(song, bars)) is not song:
            grid = replace(moved.grid, source=entry["grid"], metre=entry["metre"], pickup=entry["pickup"])
            song = replace(moved, fixed_grid=replace(grid, sure=entry.get("bars_sure", True)))
        if not any("motifs" in part for part in entry["parts"]):
            return song, None
        motifs = {part["name"]: part.get("motifs", []) for part in entry["parts"]}
        labels = labels_by_part(song, motifs, partial(_bar_labels, edges=bars.edges), len(entry["bars"]))
        return song, from_stored_bars(song, bars, labels)


def _stored_bars(entry: Entry) -> WrittenBars:
    bars = entry["bars"]
    edges = np.array([*(bar["start"] for bar in bars), bars[-1]["end"]], dtype=float)
    return WrittenBars(edges, np.array([bar["number"] for bar in bars], dtype=np.int64))


def bars_under(entry: Entry, edges: Floats) -> range:
    """The indexes of the bars whose middles lie between the `start` and the `end` of an occurrence."""
    return range(*np.searchsorted((edges[:-1] + edges[1:]) / 2, [entry["start"], entry["end"]]))


def stored_form(entry: Entry, song: Song) -> Form:
    """From an analysis that has `sections`."""
    sections = _stored_spans("section", entry["sections"], song)
    phrases = _stored_spans("phrase", entry.get("phrases") or entry["sections"], song)
    return Form(sections, phrases, _optional_text(entry.get("form")))


def _stored_spans(kind: str, entries: list[Entry], song: Song) -> list[Section]:
    starts, ends = np.array([(float(stored["start"]), float(stored["end"])) for stored in entries]).T
    for end, start in zip(ends[:-1], starts[1:], strict=True):
        if abs(end - start) > 1e-3:
            raise MotivicError(f"a {kind} ends at {end:g}, but the next starts at {start:g}; make them agree")
    return [
        Section(
            **vars(passage),
            label=str(stored["label"]),
            varied=bool(stored.get("varied")),
            name=_optional_text(stored.get("name")),
            key=_optional_text(stored.get("key")),
            semitones=int(stored.get("semitones", 0)),
        )
        for stored, passage in zip(entries, passages_between(song, starts, ends), strict=True)
    ]


def _optional_text(value: object) -> str | None:
    return str(value) if value else None


def stored_patterns(entry: Entry, song: Song) -> list[Pattern]:
    """From an analysis that has `patterns`. Statements in parts that the song leaves out are dropped."""
    ends = (song.notes[:, ONSET] + song.notes[:, DURATION]).tolist()
    parts = [song.parts[part].name for part in song.note_parts]
    # Equal for notes that are struck together, in unison or in octaves.
    unisons = (song.ticks[:, 0] * 12 + song.notes[:, PITCH] % 12).tolist()
    at_point, in_unison = defaultdict(list), defaultdict(list)
    for row, (onset, _, pitch, _) in enumerate(song.notes.tolist()):
        at_point[round(onset, 3), pitch].append(row)
        in_unison[unisons[row]].append(row)

    def statement(points: list[list[float]], stored: Entry) -> Statement | None:
        line, start, end = [], stored.get("start", -np.inf) - 1e-3, stored.get("end", np.inf) + 1e-3
        for onset, pitch in points:
            rows = [row for row in at_point[round(onset, 3), pitch] if parts[row] in stored["parts"]]
            if not rows:
                return None
            line.append(min(rows, key=lambda row: ends[row] > end))
        # A doubling that sounds before the statement's start or beyond its end was no part of it.
        together = (row for own in line for row in in_unison[unisons[own]] if parts[row] in stored["parts"])
        doublings = [row for row in together if start <= song.notes[row, ONSET] and ends[row] <= end]
        notes = list(dict.fromkeys(line + doublings)) if len(stored["parts"]) > 1 else line
        occurrence = song.occurrence_of_notes(np.array(notes))
        # Each value takes its attribute's type here, where a wrong one gives a message and no traceback.
        defaults = vars(Relation()).items()
        relation = Relation(
            **{name: type(usual)(stored["relation"].get(name, usual)) for name, usual in defaults}
        )
        score = float(stored.get("score", 1))
        return Statement(**vars(occurrence), line=np.array(line), relation=relation, score=score)

    patterns = []
    for stored in entry["patterns"]:
        if len(stored["occurrences"]) != len(stored["statements"]):
            raise MotivicError(
                f"pattern {stored['label']} must list the same places in `occurrences` and in `statements`"
            )
        if found := list(filter(None, map(statement, stored["occurrences"], stored["statements"]))):
            points = [song.notes[each.line][:, [ONSET, PITCH]] for each in found]
            patterns.append(Pattern(str(stored["label"]), found, points))
    return patterns


def _bar_labels(motifs: list[Entry], edges: Floats) -> BarLabels:
    labels: list[str | None] = [None] * (len(edges) - 1)
    for motif in motifs:
        for occurrence in motif["occurrences"]:
            for bar in bars_under(occurrence, edges):
                labels[bar] = str(motif["label"])
    return labels
