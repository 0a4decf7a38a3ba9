"""Reads the JSON of `analyze` back, as that of every release has it."""

import json
from collections import defaultdict
from dataclasses import replace
from functools import lru_cache
from itertools import chain
from pathlib import Path

import numpy as np

from motivic.arrays import Floats, middles
from motivic.errors import MotivicError
from motivic.labels.label_file import Entry, LabelFile, OtherMusicError, checking_entry
from motivic.labels.outline import ALIKE, likeness, music_fingerprint, note_count, read_outline
from motivic.layers.motifs import BarLabels, PartAnalysis
from motivic.music.piece import Piece, WrittenBars
from motivic.reading.files import read_piece
from motivic.reading.limits import read_bytes
from motivic.reading.sources import split_source
from motivic.song import FORMAT_VERSION, Song

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_MAX_BYTES = 1_000_000_000  # one file may hold the analyses of a whole collection


@checking_entry()
def read_analysis(path: Path, song: Song) -> LabelFile:
    """The analysis in a file that is likeliest to be the song's."""
    entry = _likeliest(_entries(path), song)
    edges = np.array([*(bar["start"] for bar in entry["bars"]), entry["bars"][-1]["end"]], dtype=float)
    bars = WrittenBars(edges, np.array([bar["number"] for bar in entry["bars"]], dtype=np.int64))
    motifs = {part["name"]: _bar_labels(part, entry, edges) for part in entry["parts"] if "motifs" in part}
    if is_outlined := "outline" in entry:
        notes = read_outline(entry["outline"])
    else:
        lines = (line for pattern in entry.get("patterns") or () for line in pattern["occurrences"])
        notes = np.unique(np.array([point for line in lines for point in line], float).reshape(-1, 2), axis=0)
    music = entry.get("music"), _note_count(entry), entry.get("title")
    remedy = "; to use it all the same, delete its `title` and `tracks`" * ("music" not in entry)
    return LabelFile(bars, motifs, notes, is_outlined, True, *music, entry, remedy)


@checking_entry()
def music_of(path: Path) -> Piece:
    """The piece that a file's only analysis names, from the current folder or beside the file."""
    entry, *others = chain.from_iterable(_entries(path).values())
    if others:
        raise MotivicError(f"holds {1 + len(others)} analyses; give the music of the one that you want")
    source = entry["source"]
    for file in (source, path.parent / source, path.with_name(Path(source).name)):
        if Path(split_source(file)[0]).is_file():
            return replace(read_piece(file, as_one=True), source=source)
    raise MotivicError(f"its music, {source}, is not there; give it as well")


def _entries(path: Path) -> dict[str, list[Entry]]:
    """The analyses in a file, by the name of their music. Each is a line, unless there is only one."""
    return _parsed(path.absolute(), path.stat().st_mtime_ns if path.exists() else 0)


@lru_cache(maxsize=1)
def _parsed(path: Path, changed: int) -> dict[str, list[Entry]]:
    data = read_bytes(path, _MAX_BYTES).strip()
    is_json_lines = b"}\n{" in data.replace(b"\r", b"")
    by_name = defaultdict(list)
    for entry in map(json.loads, data.splitlines() if is_json_lines else [data]):
        if entry["format_version"] > FORMAT_VERSION:
            raise MotivicError(
                f"is an analysis of format {entry['format_version']}: upgrade Motivic to open it"
            )
        if not ("method" in entry and "bars" in entry):
            raise MotivicError("is not the JSON of `motivic analyze`")
        by_name[Path(entry["source"]).name].append(entry)
    return by_name


def _likeliest(by_name: dict[str, list[Entry]], song: Song) -> Entry:
    """Of several, one with the song's name, or else one with most of its fingerprint."""
    source, fingerprint = song.piece.source, music_fingerprint(song)

    def evidence(entry: Entry) -> float:
        has_its_size = _note_count(entry) == note_count(song)
        alike = likeness(entry["music"], fingerprint) if "music" in entry else has_its_size
        return alike + ALIKE * (entry["source"] == source)

    if not (entries := by_name.get(Path(source).name)):
        every = list(chain.from_iterable(by_name.values()))
        entries = [entry for entry in every if len(every) == 1 or evidence(entry) >= ALIKE]
    if not entries:
        raise OtherMusicError("was made for other music")
    return max(entries, key=evidence)


def _note_count(entry: Entry) -> int:
    return sum(track["note_count"] for track in entry.get("tracks", ()))


def _bars_under(entry: Entry, edges: Floats) -> range:
    """The indexes of the bars whose middles lie between the `start` and the `end` of an occurrence."""
    return range(*np.searchsorted(middles(edges), [entry["start"], entry["end"]]))


def _bar_labels(part: Entry, entry: Entry, edges: Floats) -> BarLabels:
    numbers = [bar["number"] for bar in entry["bars"]]
    labels: list[str | None] = [None] * len(numbers)
    for motif in part["motifs"]:
        label = str(motif["label"])
        for occurrence in motif["occurrences"]:
            if not (bars := _bars_under(occurrence, edges)):
                span = f"from {occurrence['start']:g} to {occurrence['end']:g}"
                raise MotivicError(
                    f"motif {label} of {part['name']} has an occurrence {span}, where no bar is"
                )
            for bar in bars:
                if labels[bar] not in (None, label):
                    both = f"both '{labels[bar]}' and '{label}'"
                    raise MotivicError(f"bar {numbers[bar]} of {part['name']} is {both}; remove one")
                labels[bar] = label or None
    return labels


@checking_entry()
def with_stored_figures(part: PartAnalysis, file: LabelFile, song: Song) -> PartAnalysis:
    """With the presence, the typical bar and the length that the file's encoder gave each motif."""
    stored = (each.get("motifs", ()) for each in file.entry["parts"] if each["name"] == part.part.name)
    entries, motifs = {str(entry["label"]): entry for entry in next(stored, ())}, []
    for motif, presence in zip(part.motifs, part.presence, strict=True):
        entry = entries.get(motif.label, {"occurrences": ()})
        for occurrence in entry["occurrences"]:
            own = _bars_under(occurrence, song.grid.edges)
            presence[own] = occurrence.get("presence", presence[own])
        typical = [*motif.bars[song.grid.numbers[motif.bars] == entry.get("typical_bar")], motif.typical_bar]
        length = entry.get("length_bars", motif.length_bars)
        motifs.append(replace(motif, typical_bar=int(typical[0]), length_bars=length))
    return replace(part, motifs=motifs)
