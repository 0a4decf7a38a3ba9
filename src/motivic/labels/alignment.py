"""Finds where the bars of a label file have gone, in music that has changed since the file was made.

Each stored bar may have moved in time and in pitch. It is scored at each likely move, by how many of its
stored notes are there. Files of 0.1.0 and 0.2.0 hold few notes or none, so they are also scored by how well
their motifs agree with those that are found there now. The best chain of bars in their old order wins.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

import numpy as np

from motivic.arrays import NONE, Flags, Floats, Ints
from motivic.labels.matching import (
    LabelFile,
    OtherMusicError,
    are_own_barlines,
    has_other_order,
    middles,
    part_indexes,
)
from motivic.labels.outline import (
    DIGITS,
    ON_TIME,
    Points,
    are_among,
    equal_digits,
    few_of_each,
    fingerprint,
    music_fingerprint,
    note_count,
    point_keys,
    points_of,
    split_keys,
)
from motivic.layers.findings import Findings
from motivic.layers.motifs import BarLabels
from motivic.music.notes import DURATION, ONSET, merge_notes
from motivic.song import Song

_MOST_MOVES = 200  # that are tried, and also the most bars that propose them
_TELLING_NOTES = 4  # fewer fit in many places
_JUMP_COST = 0.75  # of a cut or an insertion, where a bar that fits wholly earns 1
_SAME_PIECE = 0.75  # more than this share of the shorter version is in the other
_LEAST_AGREEMENT = 0.6  # of stored and found motifs, where nothing else tells the piece
_TIE = 1e-4  # a bar is rather kept than dropped, and rather left in place than moved


@dataclass(frozen=True)
class Alignment:
    """Where the stored bars are now.

    Attributes:
        edges: The stored barlines.
        offsets: For each stored bar, how many quarter notes later it is now, or NaN if it is gone.
        semitones: How much higher it is.
        is_rewritten: Whether it is in its place between its neighbours, but with other notes.
        has_changed: Whether the music differs at all from what the file tells of it.
    """

    edges: Floats
    offsets: Floats
    semitones: Floats
    is_rewritten: Flags
    has_changed: bool = True

    @classmethod
    def unmoved(cls, edges: Floats) -> "Alignment":
        zeros = np.zeros(len(edges) - 1)
        return cls(edges, zeros, zeros, zeros > 0, has_changed=False)

    @cached_property
    def kept(self) -> Ints:
        return np.flatnonzero(~np.isnan(self.offsets))

    @cached_property
    def new_bars(self) -> tuple[Floats, Floats]:
        """Where each kept bar starts and ends now."""
        return (self.edges[:-1] + self.offsets)[self.kept], (self.edges[1:] + self.offsets)[self.kept]

    def is_misbarred(self, song: Song) -> bool:
        """Whether the stored barlines fall within the song's bars. A pickup starts at none."""
        times = np.intersect1d(*self.new_bars)
        return bool(len(times)) and not are_own_barlines(song, times)

    def bars_at(self, times: Floats) -> Ints:
        """The stored bar that lies at each time of the new music, or NONE."""
        (starts, ends), times = self.new_bars, times + ON_TIME / 2
        at = np.searchsorted(starts, times, "right") - 1
        return np.where((at >= 0) & (times < ends[at]), self.kept[at], NONE)

    def is_new(self, times: Floats) -> Flags:
        """Whether the music at each time was added or rewritten."""
        return np.append(self.is_rewritten, True)[self.bars_at(times)]

    def stretches(self, start: float, end: float) -> Iterator[tuple[float, float]]:
        """Where the music that lay between two stored times lies now, in as few pieces as may be."""
        starts, ends = self.edges[:-1].clip(min=start), self.edges[1:].clip(max=end)
        for offset, run in groupby(np.flatnonzero(starts < ends).tolist(), self.offsets.item):
            if not np.isnan(offset):
                bars = list(run)
                yield starts[bars[0]] + offset, ends[bars[-1]] + offset

    def moved(self, points: Points) -> Points:
        """Where some stored notes are now. Those of a bar that is gone are NaN."""
        bars = _bars_of(points[:, 0], self.edges)
        return points + np.column_stack([self.offsets[bars], self.semitones[bars]])


def _bars_of(onsets: Floats, edges: Floats) -> Ints:
    return np.searchsorted(edges[1:-1], onsets + ON_TIME / 2)


def _all_keys(song: Song) -> Floats:
    return np.sort(point_keys(points_of(merge_notes(track.notes for track in song.piece.tracks))))


def is_unchanged(file: LabelFile, song: Song) -> bool:
    """Whether all that the file tells of its music is true of the song."""
    if file.fingerprint and file.fingerprint != music_fingerprint(song):
        return False
    if file.note_count and file.note_count != note_count(song):
        return False
    if not are_among(point_keys(file.notes), _all_keys(song)).all():
        return False
    if not file.is_whole or (file.fingerprint and file.note_count):
        return True
    # With half a quarter to spare, since a spreadsheet may have rounded the times.
    onsets, edges = song.notes[:, ONSET], file.bars.edges
    end = max((onsets + song.notes[:, DURATION]).max(), song.grid.edges[-1] if song.has_bars else 0)
    return bool(edges[0] - 0.5 <= onsets.min() and onsets.max() < edges[-1] and edges[-2] < end - ON_TIME)


def align(file: LabelFile, found: Findings) -> Alignment:
    """Raises OtherMusicError if the song is no version of the file's music."""
    song, edges = found.song, file.bars.edges
    keys, grid = _all_keys(song), song.grid
    notes = file.notes[few_of_each(_bars_of(file.notes[:, 0], edges))]
    wanted, bars = point_keys(notes), _bars_of(notes[:, 0], edges)
    moves = _likely_moves(wanted, bars, keys)
    if not file.is_outlined:
        # From each end of the piece, by whole bars.
        reach = _MOST_MOVES // 4
        by_bars = [grid.edges[:reach] - edges[0], grid.edges[0] - edges[:reach]]
        by_bars += [grid.edges[-reach:] - edges[-1], grid.edges[-1] - edges[-reach:]]
        higher = point_keys(np.array([[0, split_keys(moves)[1][min(1, len(moves) - 1)]]]))
        moves = np.append(
            moves, np.unique(np.concatenate(by_bars).round(3)) + np.unique([0, *higher])[:, None]
        )
    offsets, semitones = split_keys(moves)

    counts = np.bincount(bars, minlength=len(edges) - 1)
    hits = np.column_stack([np.bincount(bars, are_among(wanted + move, keys), len(counts)) for move in moves])
    scores = np.square(hits / np.maximum(counts, _TELLING_NOTES)[:, None])
    # For each stored bar and each move, the song's bar that it lands on.
    landings = np.searchsorted(grid.edges, middles(edges)[:, None] + offsets) - 1
    is_inside = (landings >= 0) & (landings < len(grid))
    landings = landings.clip(0, len(grid) - 1)
    if is_reordered := has_other_order(song, file.bars):
        scores += grid.numbers[landings] == np.asarray(file.bars.numbers)[:, None]
    scores = np.where(is_inside, scores + _TIE, -np.inf)
    if file.is_outlined or is_reordered or not file.motifs:
        chain = _best_chain(scores, edges, offsets)
    else:
        # Which found motif is which stored one is first guessed from both ends, and then from each chain.
        at_end = np.abs(offsets - grid.edges[-1] + edges[-1]).argmin()
        guesses = [np.full(len(counts), move) for move in (0, at_end)]
        for _ in range(3):
            chain = _best_chain(scores + _motif_scores(file, found, landings, guesses), edges, offsets)
            guesses = [chain]

    is_kept, own = chain != NONE, hits[np.arange(len(chain)), chain]
    is_rewritten = is_kept & (2 * own < counts) & (counts >= _TELLING_NOTES)
    result = Alignment(
        edges, np.where(is_kept, offsets[chain].round(3), np.nan), semitones[chain], is_rewritten
    )
    shares = np.divide(own * is_kept, counts, out=np.full(len(counts), np.nan), where=counts > 0)
    if not (is_kept.any() and _is_same_piece(file, found, result, shares)):
        raise OtherMusicError(file.refusal)
    return result


def _is_same_piece(file: LabelFile, found: Findings, alignment: Alignment, shares: Floats) -> bool:
    """By the best evidence that the file has. `shares` are those of each bar's notes that were found."""
    song, known, matched = found.song, int(np.sum(shares >= 0)), int(np.sum(shares >= 0.5))
    if file.is_outlined:
        return matched > _SAME_PIECE * min(known, len(np.unique(song.note_bars)))
    if file.fingerprint:
        shorter = known * min(len(song.grid) / len(shares), 1)
        has_patterns = int(np.sum(shares == 1)) > max(_SAME_PIECE * shorter, 2 * _TELLING_NOTES)
        return has_patterns or _has_fingerprint(file.fingerprint, song, alignment)
    # Release 0.1.0 may have read a score's repeats or hidden notes otherwise.
    has_its_size = len(shares) == len(song.grid) or song.piece.written_bars is not None
    has_its_size &= abs((file.note_count or 0) / note_count(song) - 1) <= 0.02
    is_alike = has_its_size or has_other_order(song, file.bars)
    return (is_alike and file.title in (None, song.piece.title)) or has_its_motifs(file, found, alignment)


def _likely_moves(wanted: Floats, bars: Ints, keys: Floats) -> Floats:
    """No move, and then those that take the most bars wholly onto notes of the song."""
    groups = np.split(wanted, np.flatnonzero(np.diff(bars)) + 1)
    groups = [group for group in groups if len(group) >= min(_TELLING_NOTES, max(map(len, groups)) or 1)]
    proposed = [np.zeros(0)]
    for first, *others in groups[:: len(groups) // _MOST_MOVES + 1]:
        moves = keys - first
        for other in others:
            moves = moves[are_among(other + moves, keys)]
        proposed.append(moves)
    every = np.concatenate(proposed)
    _, kinds, votes = np.unique(np.rint(every / ON_TIME / 2), return_inverse=True, return_counts=True)
    moves = np.bincount(kinds, every) / votes
    return np.append(0, moves[np.lexsort((np.abs(moves), -votes))][:_MOST_MOVES])


def _best_chain(scores: Floats, edges: Floats, offsets: Floats) -> Ints:
    """A move or NONE for each bar, so that the bars keep their order and earn most. Move 0 stays put."""
    count, width = scores.shape
    # New time is cut into cells. `ended` has the best chain that is over by each, and `lasts` its last node.
    cells = np.rint(2 * (edges[:, None] + offsets)).astype(np.int64)
    cells -= cells.min()
    ended, lasts = np.zeros(cells.max() + 1), np.full(cells.max() + 1, NONE)
    before = np.full(scores.shape, NONE)
    totals = np.where(np.arange(width) == 0, 0, -np.inf)
    for bar in range(count):
        jumps = ended[cells[bar]] - _JUMP_COST
        stays = totals > jumps + _TIE / 2  # of equal chains, that which jumps later
        before[bar] = np.where(stays, (bar - 1) * width + np.arange(width), lasts[cells[bar]])
        totals = np.where(stays, totals, jumps) + scores[bar]
        order = np.argsort(-totals, kind="stable")
        ends = np.minimum.accumulate(np.append(len(ended), cells[bar + 1, order]))
        for rank in np.flatnonzero(np.diff(ends)).tolist():
            span = slice(ends[rank + 1], ends[rank])
            is_better = totals[order[rank]] > ended[span]
            ended[span][is_better], lasts[span][is_better] = totals[order[rank]], bar * width + order[rank]
    chain, node = np.full(count, NONE), lasts[-1]
    while node >= 0:
        bar, chain[bar] = divmod(node, width)
        node = before.flat[node]
    return chain


def _motif_pairs(file: LabelFile, found: Findings) -> Iterator[tuple[Ints, Ints]]:
    """For each labelled part, a number for the motif of each stored bar, and of each bar of the song."""

    def numbered(labels: BarLabels) -> Ints:
        return np.unique(["", *(label or "" for label in labels)], return_inverse=True)[1][1:]

    for index, labels in part_indexes(found.song, file.motifs or {}).items():
        yield numbered(labels), numbered(found.motifs[index].labels)


def _motif_scores(file: LabelFile, found: Findings, landings: Ints, chains: list[Ints]) -> Floats:
    """From 0 to 1, how often a bar's stored motif goes with the one that it lands on, along some chains."""
    scores = []
    for stored, fresh in _motif_pairs(file, found):
        together = np.zeros((stored.max() + 1, fresh.max() + 1))
        for chain in chains:
            kept = np.flatnonzero(chain != NONE)
            np.add.at(together, (stored[kept], fresh[landings[kept, chain[kept]]]), 1)
        dice = 2 * together / (together.sum(0) + together.sum(1, keepdims=True)).clip(min=1)
        scores.append(dice[stored[:, None], fresh[landings]])
    return np.mean(scores, axis=0)


def _has_fingerprint(stored: str, song: Song, alignment: Alignment) -> bool:
    """Whether the notes, moved back to where they were and in any key, give half of the stored digits."""
    points = points_of(song.piece.pitched_notes)
    bars = alignment.bars_at(points[:, 0])
    points[:, 0] -= alignment.offsets[bars]
    points = points[bars != NONE]
    return bool(len(points)) and any(
        equal_digits(stored, fingerprint(np.add(points, (0, up)))) >= DIGITS / 2
        for up in sorted(range(-12, 13), key=abs)
    )


def has_its_motifs(file: LabelFile, found: Findings, alignment: Alignment) -> bool:
    """Whether bars that the file puts together are found together, beyond chance, in the average part."""
    stored_bars = alignment.bars_at(middles(found.song.grid.edges))
    is_kept, shares = stored_bars != NONE, []

    def pairs(motifs: Ints) -> float:
        sizes = np.bincount(motifs)[1:]
        return float(sizes @ (sizes - 1))

    for stored, fresh in _motif_pairs(file, found):
        stored, fresh = stored[stored_bars[is_kept]], fresh[is_kept]
        if own := pairs(stored):
            both = pairs((stored * (fresh.max() + 1) + fresh) * (stored > 0) * (fresh > 0))
            chance = own * pairs(fresh) / (len(stored) * (len(stored) - 1))
            most = min(own, pairs(fresh))
            shares.append((both - chance) / (most - chance) if most > chance else float(most > 0))
    is_whole = is_kept.sum() > _SAME_PIECE * min(len(is_kept), len(alignment.offsets))
    return bool(shares and is_whole and np.mean(shares) >= _LEAST_AGREEMENT)
