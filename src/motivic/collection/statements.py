"""Ranks the statements of a figure in songs or in an index, and makes hits of them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from motivic.arrays import Flags, Ints
from motivic.collection.barred_parts import BarredPart, searchable_parts
from motivic.collection.hits import Hit, LazyHits
from motivic.collection.melodies import first_heard, open_melodies, parts_of, voices_of
from motivic.collection.placing import index_hits, song_hits
from motivic.collection.store import with_progress
from motivic.collection.tables import Tables
from motivic.melody import Figure
from motivic.melody.statements import Statements, ranks_of, statements_in_collection, statements_in_piece
from motivic.song import Song

FEW_PIECES = 16  # up to this many are searched one by one, as their files would be
MOST_VARIANTS = 4000  # lines with a contour like the figure's, which are compared with it in a larger one


def hits_in_song(figure: Figure, song: Song) -> list[Hit]:
    """A hit for each statement, in order of time."""
    statements, leads = _in_piece(parts := searchable_parts(song), figure)
    return song_hits(song, parts, statements.matches(leads))


def ranked_hits(pieces: list[list[Hit]], per_piece: int | None) -> list[Hit]:
    """The hits of several songs as one list, best first."""
    hits = [hit for piece in pieces for hit in piece]
    owners = np.repeat(range(len(pieces)), [*map(len, pieces)])
    order = _best_first([hit.score for hit in hits], [hit.semitones or 0 for hit in hits], owners, per_piece)
    return [hits[rank] for rank in order]


def hits_in_index(
    tables: Tables, figure: Figure, top: int | None, per_piece: int | None, exact: bool, progress: bool
) -> Sequence[Hit]:
    """A hit for each statement, best first. With `exact`, every piece is searched as its file would be.

    Otherwise a large index looks the figure up, and searches the pieces that hold it if they are few.
    """
    pieces: Sequence[int] = range(len(tables.piece_notes) - 1)
    if not exact and len(pieces) > FEW_PIECES:
        melodies = open_melodies(tables, progress)
        most = MOST_VARIANTS // len(melodies.lookups) + 1
        blocks = (statements_in_collection(lookup, figure, most) for lookup in melodies.lookups)
        found = [(each, _first_times(each, melodies.first_heard)) for each in blocks]
        rows = np.concatenate([each.first_rows[leads] for each, leads in found])
        pieces = np.flatnonzero(np.bincount(tables.piece_notes.searchsorted(rows, "right") - 1)).tolist()
    if not pieces:
        return []
    if exact or len(pieces) <= FEW_PIECES:
        searched = with_progress(pieces, "Searching", progress)
        found = [_in_piece(parts_of(tables, piece), figure, tables.piece_notes[piece]) for piece in searched]
    columns = (
        (each.found.scores[leads], each.found.transpositions[leads], each.first_rows[leads])
        for each, leads in found
    )
    scores, transpositions, rows = map(np.concatenate, zip(*columns, strict=True))
    order = _best_first(scores, transpositions, tables.piece_notes.searchsorted(rows, "right"), per_piece)
    edges = np.cumsum([0, *(len(leads) for _, leads in found)])

    def make_hits(numbers: Ints) -> list[Hit]:
        groups, matches = edges.searchsorted(numbers, "right") - 1, []
        for group in np.unique(groups):
            statements, leads = found[group]
            matches += statements.matches(leads[numbers[groups == group] - edges[group]])
        return index_hits(tables, [matches[each] for each in np.argsort(np.argsort(groups, kind="stable"))])

    return LazyHits(order[:top], make_hits)


def _in_piece(parts: list[BarredPart], figure: Figure, first_row: int = 0) -> tuple[Statements, Ints]:
    statements = statements_in_piece(voices_of([parts], first_row), figure)
    return statements, _first_times(statements, first_heard([parts], first_row), first_row)


def _first_times(statements: Statements, heard: NDArray, first_row: int = 0) -> Ints:
    """The leading statements, less those that a repeat sign only plays again."""
    rows = statements.first_rows[statements.leads]
    firsts = heard[rows - first_row]
    return statements.leads if (firsts == rows).all() else statements.leads[_are_among_first(firsts, 1)]


def _best_first(scores: ArrayLike, transpositions: ArrayLike, pieces: Ints, per_piece: int | None) -> Ints:
    """The order of statements. Of equal scores, those at the figure's own pitch come first."""
    order = np.argsort(2 * ranks_of(scores) + np.not_equal(transpositions, 0), kind="stable")
    return order[_are_among_first(pieces[order], per_piece)] if per_piece else order


def _are_among_first(groups: Ints, count: int) -> Flags:
    """Whether each entry is among the first `count` of its group."""
    order, is_early = np.argsort(groups, kind="stable"), np.empty(len(groups), bool)
    is_early[order] = np.arange(len(groups)) - groups[order].searchsorted(groups[order]) < count
    return is_early
