"""Finds the statements of a figure in a song or in an index, and makes hits of them."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import count, pairwise
from typing import Any

import numpy as np

from motivic.arrays import Floats, Ints
from motivic.collection.hits import Hit
from motivic.collection.melodies import PART_TICKS, Melodies, open_melodies
from motivic.collection.parts import bar_numbers, searchable_parts
from motivic.collection.tables import Tables
from motivic.errors import MotivicError
from motivic.melody import Figure, Match, Voices, find_statements
from motivic.music.notes import DURATION, ONSET, PITCH
from motivic.reading.sources import split_source
from motivic.song import Song

# An index of up to this many pieces is searched as their files would be.
FEW_PIECES = 16
# Of a larger one's shortlist, the matcher takes about so many notes at once, and at most so many in all.
NOTES_PER_CALL, MOST_NOTES = 16_384, 2_000_000


def hits_in_song(figure: Figure, only_piece: str | None, song: Song) -> list[Hit]:
    """A hit for each statement, best first. `only_piece` names the piece if no other is searched."""
    starts, ends = song.ticks.T
    voices = Voices(starts, ends - starts, np.rint(song.notes[:, PITCH]), song.note_parts)
    matches = _statements(voices, figure, song.piece.source == only_piece)
    if not matches:
        return []
    parts, file, hits = searchable_parts(song), split_source(song.piece.source)[0], dict[int, Hit]()
    path = os.path.realpath(file) if os.path.isfile(file) else ""  # noqa: PTH113
    for match in sorted(matches, key=lambda match: (-match.score, starts[match.notes[0]])):
        notes, part = np.concatenate([match.notes, *match.doublings]), parts[song.note_parts[match.notes[0]]]
        bars = [
            parts[song.note_parts[note]].note_edges.searchsorted(note, "right")
            for note in match.notes[[0, -1]]
        ]
        place = *vars(song.occurrence_of_notes(notes)).values(), part.excerpt(bars[0] - 1, max(bars))
        # A repeat sign plays the same statement again.
        hits.setdefault(song.first_heard[notes[0]], _hit(place, match, path, song.piece.title))
    return list(hits.values())


def best_first(
    scores: Iterable[float], shifts: Iterable[int], pieces: Ints | None = None, per_piece: int | None = None
) -> Ints:
    """The order of statements that are given piece by piece, each piece's equals in order of time.

    Of equal scores, those at the figure's own pitch come first.
    """
    order = np.lexsort((np.fromiter(shifts, int) != 0, -np.fromiter(scores, float)))
    if pieces is None or per_piece is None:
        return order
    ranks: dict[int, count] = defaultdict(count)
    return order[[next(ranks[piece]) < per_piece for piece in pieces[order].tolist()]]


def hits_in_index(
    tables: Tables, figure: Figure, top: int | None, per_piece: int | None, exact: bool
) -> list[Hit]:
    """A hit for each statement, best first. With `exact`, every piece is searched as its file would be."""
    melodies, piece_count = open_melodies(tables), len(tables.piece_edges) - 1
    each: Iterator[list[Match]]
    if exact or piece_count <= FEW_PIECES:
        groups = (np.arange(first, stop) for first, stop in pairwise(melodies.piece_edges))
        each = (_statements(melodies.voices(notes), figure, piece_count == 1) for notes in groups)
    else:
        each = _shortlisted_statements(melodies, figure, wants_all=top is None)
    matches, unbeatable = list[Match](), 0
    for found in filter(None, each):
        matches += (best := _best_matches(tables, melodies, found, per_piece)[:top])
        unbeatable += sum(match.score == 1 and not match.relation.transposition for match in best)
        if top and unbeatable >= top:
            break
    order = best_first(
        (match.score for match in matches), (match.relation.transposition for match in matches)
    )
    return _index_hits(tables, [matches[i] for i in order[:top]]) if matches else []


def _shortlisted_statements(melodies: Melodies, figure: Figure, wants_all: bool) -> Iterator[list[Match]]:
    """The close statements, a few pieces at a time."""
    notes = melodies.shortlist(figure)
    pieces = melodies.piece_edges.searchsorted(notes, "right")
    edges = [*np.unique(pieces.searchsorted(pieces[::NOTES_PER_CALL])), len(notes)]
    for first, stop in pairwise(edges):
        if (len(notes) if wants_all else first) > MOST_NOTES:
            advice = ", or ask for its top few hits" * wants_all
            raise MotivicError(f"the figure is too common in this index to list: add a few notes{advice}")
        yield find_statements(melodies.voices(notes[first:stop]), figure, close_only=True)


def _best_matches(
    tables: Tables, melodies: Melodies, matches: list[Match], per_piece: int | None
) -> list[Match]:
    """All the matches of some pieces, best first and each once."""
    firsts = np.array([match.notes[0] for match in matches])
    scores = np.array([match.score for match in matches])
    pieces = melodies.piece_edges.searchsorted(firsts, "right")
    order = np.lexsort((melodies.clock[firsts] % PART_TICKS, -scores, pieces))
    # A repeat sign plays the same statement again, under the same bar number.
    rows = tables.note_edges.searchsorted(firsts, "right") - 1
    written = (
        tables.part_of(rows),
        tables.bars["bar"][rows],
        *(100 * tables.notes[firsts][:, [ONSET, PITCH]]).T,
    )
    order = order[np.sort(np.unique(np.array(written, np.int64).T[order], axis=0, return_index=True)[1])]
    shifts = (matches[i].relation.transposition for i in order)
    return [matches[i] for i in order[best_first(scores[order], shifts, pieces[order], per_piece)]]


def _index_hits(tables: Tables, matches: list[Match]) -> list[Hit]:
    each = [line for match in matches for line in (match.notes, *match.doublings)]
    counts = np.array([sum(map(len, match.doublings), len(match.notes)) for match in matches])
    notes, firsts = np.concatenate(each), np.cumsum(counts) - counts
    rows = tables.note_edges.searchsorted(notes, "right") - 1
    parts = tables.part_of(rows)
    starts, ends = _file_times(tables, notes, rows, parts)
    spans = np.stack([np.minimum.reduceat(starts, firsts), np.maximum.reduceat(ends, firsts)], axis=2)
    # Its last note may lie in another part, whose rows are others.
    times, first_rows = tables.bars["time"][rows], rows[firsts]
    last_bars = tables.bar_times[first_rows] + np.maximum.reduceat(times, firsts) - times[firsts]
    stops = np.minimum(tables.bar_times.searchsorted(last_bars + 1e-6), tables.part_edges[parts[firsts] + 1])
    notes -= tables.song_origins[parts]
    hits, part_of_note = [], parts.tolist()
    columns = (
        column.tolist() for column in (firsts, firsts + counts, first_rows, stops, spans.reshape(-1, 4))
    )
    for match, first, stop, first_row, stop_row, span in zip(matches, *columns, strict=True):
        part = part_of_note[first]
        excerpt = tables.excerpt(part, first_row, stop_row)
        names = tuple(tables.names[each][2] for each in sorted(set(part_of_note[first:stop])))
        place = excerpt.source, names, tuple(bar_numbers(excerpt.bars)), *span, notes[first:stop], excerpt
        hits.append(_hit(place, match, tables.names[part][-1], excerpt.title))
    return hits


def _hit(place: Iterable[Any], match: Match, file: str, title: str) -> Hit:
    """`place` gives the fields of a Place."""
    fields: Any = (*place, match.score, match.relation.transposition, [], file, title, match.relation)
    return Hit(*fields)


def _statements(voices: Voices, figure: Figure, is_only_piece: bool) -> list[Match]:
    """Among many pieces, loose variants count only in one that also has a close statement."""
    if is_only_piece or not figure.has_rhythm or find_statements(voices, figure, close_only=True):
        return find_statements(voices, figure)
    return []


def _file_times(tables: Tables, notes: Ints, rows: Ints, parts: Ints) -> Floats:
    """(start and end, notes, quarters and seconds), in the file's time, which runs evenly through a bar."""

    def edges(name: str, at: Ints) -> Floats:
        return np.column_stack([tables.bars[name][at], tables.bars[f"{name}_seconds"][at]])

    # A part's first and last bars may be short, so they take the pace of the next one in.
    first, stop, quarters = (
        tables.part_edges[parts],
        tables.part_edges[parts + 1],
        tables.bars["bar_quarters"],
    )
    paced = np.minimum(np.maximum(np.minimum(rows, stop - 2), first + 1), stop - 1)
    pace = (edges("end", paced) - edges("start", paced)) / quarters[paced, None]
    # A pickup's notes stand at the end of a full bar.
    is_first = (tables.bars["time"][rows] == 0) & (stop - first > 1)
    origins = np.where(
        is_first[:, None], edges("end", rows) - pace * quarters[rows, None], edges("start", rows)
    )
    onsets, durations = tables.notes[notes, ONSET], tables.notes[notes, DURATION]
    return (origins + pace * np.array([onsets, onsets + durations])[..., None]).round(5)
