"""Reads the JSON of `analyze` back, as that of every release has it."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from itertools import chain
from pathlib import Path

import numpy as np

from motivic.arrays import Floats, Ints
from motivic.errors import MotivicError
from motivic.labels.matching import Entry, LabelFile, OtherMusicError, middles
from motivic.labels.outline import DIGITS, equal_digits, music_fingerprint, note_count, read_outline
from motivic.labels.placing import Corrections, place
from motivic.layers.findings import Findings
from motivic.layers.motifs import BarLabels, PartAnalysis
from motivic.music.piece import Piece, WrittenBars
from motivic.reading.files import read_piece
from motivic.reading.limits import read_bytes
from motivic.reading.sources import naming, split_source
from motivic.song import FORMAT_VERSION, Song, Source, open_song

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_MAX_BYTES = 1_000_000_000  # one file may hold the analyses of a whole collection


def _read_entries(path: Path) -> dict[str, list[Entry]]:
    """The analyses in a file, by the name of their music. Each is a line, unless there is only one."""
    return _parsed(path.absolute(), path.stat().st_mtime_ns if path.exists() else 0)


@lru_cache(maxsize=1)
def _parsed(path: Path, changed: int) -> dict[str, list[Entry]]:
    with _checking_entry():
        data = read_bytes(path, _MAX_BYTES).strip()
        is_json_lines = b"}\n{" in data.replace(b"\r", b"")
        entries = list(map(json.loads, data.splitlines() if is_json_lines else [data]))
        if (version := max(entry["format_version"] for entry in entries)) > FORMAT_VERSION:
            raise MotivicError(f"is an analysis of format {version}: upgrade Motivic to open it")
        if not all("method" in entry and "bars" in entry for entry in entries):
            raise MotivicError("is not the JSON of `motivic analyze`")
        by_name = defaultdict(list)
        for entry in entries:
            by_name[Path(entry["source"]).name].append(entry)
        return by_name


@contextmanager
def _checking_entry() -> Iterator[None]:
    try:
        yield
    except json.JSONDecodeError as error:
        raise MotivicError(f"is not valid JSON ({error})") from error
    except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
        raise MotivicError(f"is not the JSON of `motivic analyze`, or is damaged ({error!r})") from error


def place_analysis(path: Path, found: Findings) -> Corrections:
    """From the analysis in a file that was made for this music."""
    with _checking_entry():
        return _first_placed(_candidates(found.song, _read_entries(path)), lambda _: found, path)[1]


def read_analysis(path: Path, music: Source | None) -> tuple[Entry, Corrections, list[PartAnalysis]]:
    """For `load_analysis`: the entry, its layers with the tracks that it was made with, and its motifs."""
    with naming(path), _checking_entry():
        entries = _read_entries(path)
        first, *others = chain.from_iterable(entries.values())
        if music is None and others:
            raise MotivicError(f"holds {1 + len(others)} analyses; give the music of the one that you want")
        song = open_song(_music_of(first, path) if music is None else music)

        def findings(entry: Entry) -> Findings:
            if len(entry["parts"]) > 1:
                return Findings(song)
            # Release 0.1.0 tells the tracks that were chosen only by the name of their part.
            chosen = entry.get("chosen_tracks", entry["parts"][0]["name"].split(" + "))
            return Findings(open_song(song, tracks=chosen))

        entry, given = _first_placed(_candidates(song, entries), findings, path)
        parts = given.parts() if given.motifs else []
        stored = {part["name"]: part.get("motifs", []) for part in entry["parts"]} if given.entry else {}
        own = given.found.song
        return entry, given, [_as_stored(own, part, stored.get(part.part.name, [])) for part in parts]


def _candidates(song: Song, by_name: dict[str, list[Entry]]) -> list[Entry]:
    """Of several, those with the song's name, or else those with most of its fingerprint. Likeliest first."""
    own = music_fingerprint(song)

    def likeness(entry: Entry) -> int:
        if "music" in entry:
            return equal_digits(entry["music"], own)
        return DIGITS * (_note_count(entry) == note_count(song))

    if not (entries := by_name.get(Path(song.piece.source).name)):
        every = list(chain.from_iterable(by_name.values()))
        entries = [entry for entry in every if len(every) == 1 or likeness(entry) >= DIGITS / 2]
    return sorted(entries, key=likeness, reverse=True)


def _first_placed(
    entries: list[Entry], findings: Callable[[Entry], Findings], path: Path
) -> tuple[Entry, Corrections]:
    refusal = OtherMusicError(LabelFile.refusal)
    for entry in entries:
        try:
            return entry, place(_label_file(entry), findings(entry), path)
        except OtherMusicError as error:
            refusal = error
    raise refusal


def _note_count(entry: Entry) -> int:
    return sum(track["note_count"] for track in entry["tracks"])


def _label_file(entry: Entry) -> LabelFile:
    bars = entry["bars"]
    edges = np.array([*(bar["start"] for bar in bars), bars[-1]["end"]], dtype=float)
    numbers = np.array([bar["number"] for bar in bars], dtype=np.int64)
    motifs = {part["name"]: _bar_labels(part, edges, numbers) for part in entry["parts"] if "motifs" in part}
    if is_outlined := "outline" in entry:
        notes = read_outline(entry["outline"])
    else:
        lines = (line for pattern in entry.get("patterns") or () for line in pattern["occurrences"])
        notes = np.unique(np.array([point for line in lines for point in line], float).reshape(-1, 2), axis=0)
    music = entry.get("music"), _note_count(entry), entry["title"]
    refusal = LabelFile.refusal
    if "music" not in entry:
        refusal += ", as its motifs suggest; if it is for this piece, give it that piece's `title`"
    return LabelFile(WrittenBars(edges, numbers), motifs, notes, is_outlined, True, *music, entry, refusal)


def _bars_under(entry: Entry, edges: Floats) -> range:
    """The indexes of the bars whose middles lie between the `start` and the `end` of an occurrence."""
    return range(*np.searchsorted(middles(edges), [entry["start"], entry["end"]]))


def _bar_labels(part: Entry, edges: Floats, numbers: Ints) -> BarLabels:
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


def _music_of(entry: Entry, analysis: Path) -> Piece:
    source = entry["source"]
    for file in (source, analysis.parent / source, analysis.with_name(Path(source).name)):
        if Path(split_source(file)[0]).is_file():
            return replace(read_piece(file, as_one=True), source=source)
    raise MotivicError(f"its music, {source}, is not there; give it as well")


def _as_stored(song: Song, part: PartAnalysis, stored: list[Entry]) -> PartAnalysis:
    """With the figures of the encoder that made the analysis."""
    entries, motifs = {str(entry["label"]): entry for entry in stored}, []
    for motif, presence in zip(part.motifs, part.presence, strict=True):
        entry = entries.get(motif.label, {"occurrences": ()})
        for occurrence in entry["occurrences"]:
            own = _bars_under(occurrence, song.grid.edges)
            presence[own] = occurrence.get("presence", presence[own])
        typical = [*motif.bars[song.grid.numbers[motif.bars] == entry.get("typical_bar")], motif.typical_bar]
        length = entry.get("length_bars", motif.length_bars)
        motifs.append(replace(motif, typical_bar=int(typical[0]), length_bars=length))
    return replace(part, motifs=motifs)
