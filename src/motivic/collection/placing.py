"""Makes hits of a figure's statements, by finding their parts, bars and times in a song or in an index."""

import os

import numpy as np

from motivic.arrays import Floats, Ints
from motivic.collection.barred_parts import BarredPart
from motivic.collection.hits import Hit
from motivic.collection.tables import Tables
from motivic.melody import Match
from motivic.music.notes import DURATION, ONSET
from motivic.music.occurrence import Occurrence
from motivic.reading.sources import split_source
from motivic.song import Song


def song_hits(song: Song, parts: list[BarredPart], matches: list[Match]) -> list[Hit]:
    """For matches whose notes are rows of the song's."""
    file, hits = split_source(song.piece.source)[0], []
    path = os.path.realpath(file) if os.path.isfile(file) else ""  # noqa: PTH113
    for match in matches:
        # Its last note may lie in another part.
        ends = [(parts[song.note_parts[note]], note) for note in match.notes[[0, -1]]]
        first, last = (part.note_edges.searchsorted(note, "right") - 1 for part, note in ends)
        excerpt = ends[0][0].excerpt(first, max(first, last) + 1)
        occurrence = song.occurrence_of_notes(np.concatenate([match.notes, *match.doublings]))
        hits.append(_hit(match, occurrence, excerpt, path))
    return hits


def index_hits(tables: Tables, matches: list[Match]) -> list[Hit]:
    """For one or more matches whose notes are rows of the tables'."""
    each = [np.concatenate([match.notes, *match.doublings]) for match in matches]
    notes, firsts = np.concatenate(each), np.cumsum([0, *map(len, each[:-1])])
    rows = tables.note_edges.searchsorted(notes, "right") - 1
    parts = tables.part_of(rows)
    starts, ends = _file_times(tables, notes, rows, parts)
    spans = np.stack([np.minimum.reduceat(starts, firsts), np.maximum.reduceat(ends, firsts)], axis=2)
    # Its last note may lie in another part, whose rows are others.
    times, first_rows = tables.bars["time"][rows], rows[firsts]
    last_bars = tables.bar_times[first_rows] + np.maximum.reduceat(times, firsts) - times[firsts]
    stops = np.minimum(tables.bar_times.searchsorted(last_bars + 1e-6), tables.part_edges[parts[firsts] + 1])
    hits, part_of_note = [], parts.tolist()
    columns = (column.tolist() for column in (firsts, first_rows, stops, spans))
    for match, own, first, first_row, stop_row, (quarters, seconds) in zip(
        matches, each, *columns, strict=True
    ):
        part = part_of_note[first]
        excerpt = tables.excerpt(part, first_row, stop_row)
        names = tuple(
            tables.names[number][2] for number in sorted(set(part_of_note[first : first + len(own)]))
        )
        numbers, song_notes = excerpt.numbers_between(*quarters), own - tables.song_origins[part]
        occurrence = Occurrence(excerpt.source, names, numbers, *quarters, *seconds, song_notes)  # type: ignore[call-arg]
        hits.append(_hit(match, occurrence, excerpt, tables.names[part][-1]))
    return hits


def _hit(match: Match, occurrence: Occurrence, excerpt: BarredPart, file: str) -> Hit:
    return Hit(
        **vars(occurrence),
        excerpt=excerpt,
        score=match.score,
        semitones=match.relation.transposition,
        repeats=[],
        file=file,
        title=excerpt.title,
        relation=match.relation,
    )


def _file_times(tables: Tables, notes: Ints, rows: Ints, parts: Ints) -> Floats:
    """(start and end, notes, quarters and seconds), in the file's time, which runs evenly through a bar."""

    def edges(name: str, at: Ints) -> Floats:
        return np.column_stack([tables.bars[name][at], tables.bars[f"{name}_seconds"][at]])

    (first, stop), quarters = tables.part_edges[[parts, parts + 1]], tables.bars["bar_quarters"]
    # A part's first and last bars may be short, so they take the pace of the next one in.
    paced = np.minimum(np.maximum(np.minimum(rows, stop - 2), first + 1), stop - 1)
    pace = (edges("end", paced) - edges("start", paced)) / quarters[paced, None]
    # A pickup's notes stand at the end of a full bar.
    is_first = (tables.bars["time"][rows] == 0) & (stop - first > 1)
    from_end = edges("end", rows) - pace * quarters[rows, None]
    origins = np.where(is_first[:, None], from_end, edges("start", rows))
    onsets, durations = tables.notes[notes, ONSET], tables.notes[notes, DURATION]
    return (origins + pace * np.array([onsets, onsets + durations])[..., None]).round(5)
