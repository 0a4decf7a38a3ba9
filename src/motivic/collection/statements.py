"""Finds the statements of a figure in a song or in an index, and makes hits of them."""

import os
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from motivic.arrays import Flags, Floats, Ints
from motivic.collection.hits import Hit, LazyHits
from motivic.collection.melodies import open_melodies, voices_of
from motivic.collection.parts import bar_numbers, searchable_parts
from motivic.collection.tables import Tables
from motivic.melody import Figure, Match, Voices, find_statements
from motivic.melody.comparison import DISTINCTIVE_NOTES
from motivic.melody.exact import ExactStatements, first_of_each, score_ranks
from motivic.melody.lookup import Lookup, lookup_of
from motivic.melody.steps import LONGEST_GAP
from motivic.music.notes import DURATION, ONSET, PITCH
from motivic.reading.sources import split_source
from motivic.song import Song

# An index of up to this many pieces is searched as their files would be.
FEW_PIECES = 16
# In a larger one, so many lines with a contour like the figure's are ranked, and so many go to the matcher.
RANKED_VARIANTS, MOST_VARIANTS = 4000, 100


class Found(NamedTuple):
    """Statements in order of piece and time, with columns of what it takes to rank them."""

    matches: Sequence[Match]
    firsts: Ints  # the first note of each
    scores: Floats
    transpositions: Ints

    @classmethod
    def of(cls, matches: list[Match]) -> "Found":
        firsts = np.array([match.notes[0] for match in matches], np.int64)
        transpositions = np.array([match.relation.transposition for match in matches], np.int64)
        return cls(matches, firsts, np.array([match.score for match in matches]), transpositions)


def hits_in_song(figure: Figure, only_piece: str | None, song: Song) -> list[Hit]:
    """A hit for each statement, in order of time. `only_piece` names the piece if no other is searched."""
    starts, ends = song.ticks.T
    voices = Voices(starts, ends - starts, np.rint(song.notes[:, PITCH]), song.note_parts)
    matches = _statements(voices, figure, song.piece.source == only_piece)
    if not matches:
        return []
    parts, file, hits = searchable_parts(song), split_source(song.piece.source)[0], dict[int, Hit]()
    path = os.path.realpath(file) if os.path.isfile(file) else ""  # noqa: PTH113
    for match in matches:
        notes, part = np.concatenate([match.notes, *match.doublings]), parts[song.note_parts[match.notes[0]]]
        bars = [
            parts[song.note_parts[note]].note_edges.searchsorted(note, "right")
            for note in match.notes[[0, -1]]
        ]
        place = *vars(song.occurrence_of_notes(notes)).values(), part.excerpt(bars[0] - 1, max(bars))
        # A repeat sign plays the same statement again.
        hits.setdefault(song.first_heard[notes[0]], _hit(place, match, path, song.piece.title))
    return list(hits.values())


def best_first(scores: ArrayLike, transpositions: ArrayLike) -> Ints:
    """The order of statements. Of equal scores, those at the figure's own pitch come first."""
    return np.argsort(2 * score_ranks(scores) + np.not_equal(transpositions, 0), kind="stable")


def at_most_per_piece(pieces: Ints, most: int) -> Flags:
    """Whether each of some ranked hits is among the first `most` of its piece."""
    by_piece, is_kept = np.argsort(pieces, kind="stable"), np.empty(len(pieces), bool)
    is_kept[by_piece] = np.arange(len(pieces)) - first_of_each(pieces[by_piece]) < most
    return is_kept


def hits_in_index(
    tables: Tables, figure: Figure, top: int | None, per_piece: int | None, exact: bool
) -> Sequence[Hit]:
    """A hit for each statement, best first. With `exact`, every piece is searched as its file would be."""
    melodies, pieces = open_melodies(tables), range(len(tables.piece_notes) - 1)
    if not pieces:
        return []
    if exact or len(pieces) <= FEW_PIECES:
        each = (voices_of(tables, pieces[piece : piece + 1]) for piece in pieces)
        found = [Found.of(_statements(voices, figure, len(pieces) == 1)) for voices in each]
    else:
        found = _looked_up(melodies.lookups, figure)
    matches, *columns = zip(*found, strict=True)
    firsts, scores, transpositions = map(np.concatenate, columns)
    order, edges = best_first(scores, transpositions), np.cumsum([0, *map(len, matches)])
    if ((heard := melodies.first_heard[firsts]) != firsts).any():
        # A repeat sign plays the same statement again.
        order = order[first_of_each(heard[order]) == np.arange(len(order))]
    if per_piece:
        order = order[at_most_per_piece(tables.piece_notes.searchsorted(firsts[order], "right"), per_piece)]

    def make_hits(numbers: Ints) -> list[Hit]:
        groups = edges.searchsorted(numbers, "right") - 1
        places = zip(groups.tolist(), (numbers - edges[groups]).tolist(), strict=True)
        return _index_hits(tables, [matches[group][number] for group, number in places])

    return LazyHits(order[:top], make_hits)


def _statements(voices: Voices, figure: Figure, is_only_piece: bool) -> list[Match]:
    """Those of one piece, in order of time. Among many, loose variants count only beside a close one."""
    matches = list(ExactStatements(lookup_of(voices), figure))
    if figure.has_rhythm:
        # Given a rhythm, the matcher weighs a short or altered statement against the habits of the piece.
        sure = [match for match in matches if len(figure) >= DISTINCTIVE_NOTES and match.relation.is_literal]
        is_held = is_only_piece or sure or find_statements(voices, figure, close_only=True)
        matches = _joined(find_statements(voices, figure), sure) if is_held else []
    else:
        variants = (match for match in find_statements(voices, figure) if not match.relation.is_literal)
        matches = _joined(matches, variants)
    ticks = dict(zip(voices.rows.tolist(), voices.ticks.tolist(), strict=True))
    return sorted(matches, key=lambda match: ticks[match.notes[0]])


def _joined(matches: list[Match], others: Iterable[Match]) -> list[Match]:
    """With the others that overlap none before them. One may end on the note on which the next begins."""

    def claims(match: Match) -> list[int]:
        return [note for line in (match.notes, *match.doublings) for note in line[:-1].tolist()]

    joined, taken = matches.copy(), {note for match in matches for note in claims(match)}
    for match in others:
        if taken.isdisjoint(claims(match)):
            taken.update(claims(match))
            joined.append(match)
    return joined


def _looked_up(lookups: list[Lookup], figure: Figure) -> list[Found]:
    """Every exact statement, and the close variants among the likeliest lines."""
    found, candidates = [], []
    for lookup in lookups:
        exact = ExactStatements(lookup, figure)
        found.append(Found(exact, lookup.rows[exact.firsts], exact.scores, exact.transpositions))
        lines, distances = lookup.near_contour(figure, RANKED_VARIANTS // len(lookups) + 1)
        is_new = (distances > 0) & ~exact.overlaps(lines)
        lines = lines.T[is_new]
        notes = lookup.rows[lines], lookup.ticks[lines], lookup.lengths[lines], lookup.pitches(lines)
        candidates.append((distances[is_new], *notes))
    distances, *columns = map(np.concatenate, zip(*candidates, strict=True))
    best = np.sort(np.argsort(distances, kind="stable")[:MOST_VARIANTS])
    return [*found, Found.of(_close_variants(figure, *(column[best] for column in columns)))]


def _close_variants(figure: Figure, rows: Ints, ticks: Ints, lengths: Ints, pitches: Ints) -> list[Match]:
    """Among lines of (lines, notes). Each is a part to itself, and only those that start together meet."""
    starts, ticks = np.unique(ticks[:, :1], return_inverse=True)[1], ticks - ticks[:, :1]
    ticks += starts * (ticks.max(initial=0) + LONGEST_GAP)
    # A note that a pedal holds would hide the next.
    lengths[:, :-1] = np.minimum(lengths[:, :-1], np.diff(ticks))
    parts = np.repeat(np.arange(len(rows)), len(figure))
    voices = Voices(ticks.ravel(), lengths.ravel(), pitches.ravel(), parts, rows.ravel().astype(np.int64))
    return _joined([], find_statements(voices, figure, close_only=True))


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
