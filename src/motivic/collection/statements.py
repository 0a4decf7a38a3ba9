"""Finds the statements of a figure in a song or in an index, and ranks them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from motivic.arrays import Flags, Floats, Ints
from motivic.collection.hits import Hit, LazyHits
from motivic.collection.melodies import open_melodies, voices_of
from motivic.collection.placing import index_hits, song_hits
from motivic.collection.store import with_progress
from motivic.collection.tables import Tables
from motivic.melody import Figure, Match, Relation, Voices, find_statements
from motivic.melody.comparison import DISTINCTIVE_NOTES
from motivic.melody.exact import ExactStatements, chain_scores, score_ranks
from motivic.melody.lookup import Lookup, lookup_of
from motivic.melody.steps import LONGEST_GAP
from motivic.music.notes import PITCH
from motivic.song import Song

# An index of up to this many pieces is searched as their files would be.
FEW_PIECES = 16
# In a larger one, so many lines with a contour like the figure's are ranked, and so many go to the matcher.
# An index of one block has time for more.
RANKED_VARIANTS, MOST_VARIANTS, MOST_VARIANTS_IN_ONE_BLOCK = 4000, 100, 1000
# With fewer notes, chance would too often move a figure along the scale, or piece it together across a rest.
FEWEST_IN_SEQUENCE, FEWEST_TO_RESUME = 4, 8


class Found(NamedTuple):
    """Statements in order of piece and time, with columns of what it takes to rank them."""

    matches: Sequence[Match]
    firsts: Ints  # the first note of each
    scores: Floats
    transpositions: Ints

    @classmethod
    def of(cls, matches: list[Match]) -> "Found":
        firsts = np.array([_first_note(match) for match in matches], np.int64)
        transpositions = np.array([match.relation.transposition for match in matches], np.int64)
        return cls(matches, firsts, np.array([match.score for match in matches]), transpositions)


def hits_in_song(figure: Figure, only_piece: str | None, song: Song) -> list[Hit]:
    """A hit for each statement, in order of time. `only_piece` names the piece if no other is searched."""
    starts, ends = song.ticks.T
    voices = Voices(starts, ends - starts, np.rint(song.notes[:, PITCH]), song.note_parts)
    first_times: dict[int, Match] = {}  # a repeat sign plays the same statement again
    for match in _statements(voices, figure, song.piece.source == only_piece):
        first_times.setdefault(song.first_heard[_first_note(match)], match)
    return song_hits(song, list(first_times.values()))


def ranked_hits(pieces: list[list[Hit]], per_piece: int | None) -> list[Hit]:
    """The hits of several songs as one list, best first."""
    hits = [hit for piece in pieces for hit in piece]
    order = _best_first([hit.score for hit in hits], [hit.semitones for hit in hits])
    if per_piece:
        owners = np.repeat(np.arange(len(pieces)), list(map(len, pieces)))
        order = order[_are_among_first(owners[order], per_piece)]
    return [hits[rank] for rank in order]


def hits_in_index(
    tables: Tables, figure: Figure, top: int | None, per_piece: int | None, exact: bool, progress: bool
) -> Sequence[Hit]:
    """A hit for each statement, best first. With `exact`, every piece is searched as its file would be."""
    melodies, pieces = open_melodies(tables, progress), range(len(tables.piece_notes) - 1)
    if not pieces:
        return []
    if exact or len(pieces) <= FEW_PIECES:
        each = (
            voices_of(tables, pieces[piece : piece + 1])
            for piece in with_progress(pieces, "Searching", progress)
        )
        found = [Found.of(_statements(voices, figure, len(pieces) == 1)) for voices in each]
    else:
        found = _looked_up(melodies.lookups, figure)
    matches, *columns = zip(*found, strict=True)
    firsts, scores, transpositions = map(np.concatenate, columns)
    order, edges = _best_first(scores, transpositions), np.cumsum([0, *map(len, matches)])
    if ((heard := melodies.first_heard[firsts]) != firsts).any():
        order = order[_are_among_first(heard[order], 1)]  # a repeat sign plays the same statement again
    if per_piece:
        order = order[_are_among_first(tables.piece_notes.searchsorted(firsts[order], "right"), per_piece)]

    def make_hits(numbers: Ints) -> list[Hit]:
        groups = edges.searchsorted(numbers, "right") - 1
        places = zip(groups.tolist(), (numbers - edges[groups]).tolist(), strict=True)
        return index_hits(tables, [matches[group][number] for group, number in places])

    return LazyHits(order[:top], make_hits)


def _first_note(match: Match) -> int:
    """In the first of its parts, since another may lead the unison when it is repeated."""
    return int(min(line[0] for line in (match.notes, *match.doublings)))


def _best_first(scores: ArrayLike, transpositions: ArrayLike) -> Ints:
    """The order of statements. Of equal scores, those at the figure's own pitch come first."""
    return np.argsort(2 * score_ranks(scores) + np.not_equal(transpositions, 0), kind="stable")


def _are_among_first(groups: Ints, count: int) -> Flags:
    """Whether each entry is among the first `count` of its group."""
    order, is_early = np.argsort(groups, kind="stable"), np.empty(len(groups), bool)
    is_early[order] = np.arange(len(groups)) - groups[order].searchsorted(groups[order]) < count
    return is_early


def _statements(voices: Voices, figure: Figure, is_only_piece: bool) -> list[Match]:
    """Those of one piece, in order of time. Among many, loose variants count only beside a close one."""
    exact, close = list(ExactStatements(lookup_of(voices), figure)), _close(voices, figure)
    if figure.has_rhythm:
        # Given a rhythm, the matcher weighs a short or altered statement against the habits of the piece.
        sure = [match for match in exact if len(figure) >= DISTINCTIVE_NOTES and match.relation.is_literal]
        sure += [
            match for match in close if len(figure) >= FEWEST_IN_SEQUENCE and _is_sequence(match.relation)
        ]
        believed = find_statements(voices, figure) if is_only_piece or sure or close else []
        # A variant must not hide a literal statement that it overlaps.
        matches = _joined([], sorted(believed + sure, key=lambda match: not match.relation.is_literal))
        if not any(match.relation.is_literal for match in matches):
            matches = _joined(exact, matches)  # the rhythm may be misremembered
    else:
        matches = _joined(exact, (match for match in close if not match.relation.is_literal))
        if not matches and len(figure) >= FEWEST_TO_RESUME:
            matches = _resumed(lookup_of(voices), figure)
    ticks = dict(zip(voices.rows.tolist(), voices.ticks.tolist(), strict=True))
    return sorted(matches, key=lambda match: ticks[match.notes[0]])


def _is_sequence(relation: Relation) -> bool:
    """Whether the figure is only moved, at most along the scale."""
    return relation == Relation(relation.transposition, tonal=relation.tonal)


def _close(voices: Voices, figure: Figure) -> list[Match]:
    """The close statements. With no rhythm to vouch for it, an inversion that is also altered is chance."""

    def is_far(relation: Relation) -> bool:
        return relation.inverted and bool(
            relation.changed_intervals + relation.added_notes + relation.missing_notes
        )

    matches = find_statements(voices, figure, close_only=True)
    return [match for match in matches if figure.has_rhythm or not is_far(match.relation)]


def _resumed(lookup: Lookup, figure: Figure) -> list[Match]:
    """A last resort: in a piece that holds the figure, scraps of two statements would pass for one."""
    matches = []
    for lines, doubts in lookup.resumed(figure):
        scores = chain_scores(figure, doubts).tolist()
        shifts = figure.interval(lookup.pitches(lines[0]) - figure.pitches[0]).tolist()
        for notes, score, shift in zip(lookup.rows[lines.T].astype(np.int64), scores, shifts, strict=True):
            matches.append(Match(notes, (), score, Relation(shift)))
    return _joined([], sorted(matches, key=lambda match: -match.score))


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
    most = MOST_VARIANTS if len(lookups) > 1 else MOST_VARIANTS_IN_ONE_BLOCK
    best = np.sort(np.argsort(distances, kind="stable")[:most])
    return [*found, Found.of(_close_variants(figure, *(column[best] for column in columns)))]


def _close_variants(figure: Figure, rows: Ints, ticks: Ints, lengths: Ints, pitches: Ints) -> list[Match]:
    """Among lines of (lines, notes). Each is a part to itself, and only those that start together meet."""
    starts, ticks = np.unique(ticks[:, :1], return_inverse=True)[1], ticks - ticks[:, :1]
    ticks += starts * (ticks.max(initial=0) + LONGEST_GAP)
    # A note that a pedal holds would hide the next.
    lengths[:, :-1] = np.minimum(lengths[:, :-1], np.diff(ticks))
    parts = np.repeat(np.arange(len(rows)), len(figure))
    voices = Voices(ticks.ravel(), lengths.ravel(), pitches.ravel(), parts, rows.ravel().astype(np.int64))
    return _joined([], _close(voices, figure))
