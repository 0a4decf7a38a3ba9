"""Finds where the bars of a label file have gone, in music that has changed since the file was made.

Each stored bar may have moved in time and in pitch. It is scored at each likely move, by how many of its
stored notes are there. Files of 0.1.0 and 0.2.0 hold few notes or none, so they are also scored by how well
their motifs agree with those that are found there now. The best chain of bars in their old order wins.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from motivic.arrays import NONE, Flags, Floats, Ints, middles
from motivic.labels import outline
from motivic.labels.barlines import ROUNDING, has_other_order, on_some_bars, on_stored_bars
from motivic.labels.label_file import LabelFile, OtherMusicError, part_indexes
from motivic.labels.outline import ON_TIME, Points, are_among, point_keys, points_of, split_keys
from motivic.layers.findings import Findings
from motivic.layers.motifs import BarLabels
from motivic.music.notes import DURATION, ONSET, merge_notes
from motivic.song import Song

_MOST_MOVES = 200  # that are tried, and also the most bars that propose them
_REACH = 50  # in bars, of the moves that are tried where no notes propose them
_TELLING_NOTES = 4  # fewer fit in many places
_JUMP_COST = 0.75  # of a cut or an insertion, where a bar that fits wholly earns 1
_BARLINE_BONUS = 0.1  # motifs alone would not tell a move by a pickup from none
_SAME_PIECE = 0.75  # more than this share of the shorter version is in the other
_SURE_AGREEMENT = 0.6  # of stored and found motifs, where nothing else tells the piece
_CHANCE_AGREEMENT = 0.2  # corrections leave more in every part
_TIE = 1e-4  # a bar is rather kept than dropped, and rather left in place than moved


class Move(NamedTuple):
    """A stretch of time, and how much later and higher its music is now."""

    start: float
    end: float
    offset: float = 0
    semitones: int = 0


@dataclass(frozen=True)
class Alignment:
    """Where the stored bars are now.

    Attributes:
        edges: The stored barlines.
        offsets: For each stored bar, how many quarter notes later it is now, or NaN if it is gone.
        semitones: How much higher it is.
        shares: How much of its stored notes is there, or NaN if the file has none of them.
        is_rewritten: Whether it is in its place between its neighbours, but with other notes.
        has_changed: Whether the music differs at all from what the file tells of it.
        is_doubtful: Whether nothing shows that the file is for this music, and nothing that it is not.
    """

    edges: Floats
    offsets: Floats
    semitones: Floats
    shares: Floats
    is_rewritten: Flags
    has_changed: bool = True
    is_doubtful: bool = False

    @classmethod
    def unmoved(cls, edges: Floats) -> "Alignment":
        zeros = np.zeros(len(edges) - 1)
        return cls(edges, zeros, zeros, zeros + 1, zeros > 0, has_changed=False)

    @cached_property
    def kept(self) -> Ints:
        return np.flatnonzero(~np.isnan(self.offsets))

    @cached_property
    def new_bars(self) -> tuple[Floats, Floats]:
        """Where each kept bar starts and ends now."""
        return (self.edges[:-1] + self.offsets)[self.kept], (self.edges[1:] + self.offsets)[self.kept]

    def bars_at(self, times: Floats) -> Ints:
        """The stored bar that lies at each time of the new music, or NONE."""
        (starts, ends), times = self.new_bars, times + ON_TIME / 2
        at = np.searchsorted(starts, times, "right") - 1
        return np.where((at >= 0) & (times < ends[at]), self.kept[at], NONE)

    def is_new(self, times: Floats) -> Flags:
        """Whether the music at each time was added or rewritten."""
        return np.append(self.is_rewritten, True)[self.bars_at(times)]

    def moves(self, bars: Ints) -> list[Move]:
        """The runs of some kept bars that have moved together."""
        kinds = np.column_stack([bars - np.arange(len(bars)), self.offsets[bars], self.semitones[bars]])
        runs = np.split(bars, np.flatnonzero(np.diff(kinds, axis=0).any(axis=1)) + 1) if len(bars) else []
        edges, offsets, semitones = self.edges.item, self.offsets.item, self.semitones.item
        return [
            Move(edges(run[0]), edges(run[-1] + 1), offsets(run[0]), round(semitones(run[0]))) for run in runs
        ]

    def moved(self, points: Points) -> Points:
        """Where some stored notes are now. Those of a bar that is gone are NaN."""
        bars = _bars_of(points[:, 0], self.edges)
        return points + np.column_stack([self.offsets[bars], self.semitones[bars]])


def align(file: LabelFile, found: Findings) -> tuple[Alignment, Findings]:
    """Where the file's bars are now, and the song on those bars.

    Raises:
        OtherMusicError: The song is no version of the file's music.
    """
    song, unmoved = found.song, Alignment.unmoved(file.bars.edges)
    if _is_unchanged(file, song):
        alignment, placed = unmoved, found.of(on_stored_bars(song, file.bars))
    else:
        alignment = _searched(file, found.of(song.ruled()))
        placed = found.of(on_some_bars(song, *alignment.new_bars).ruled())
    refusal = OtherMusicError(f"was made for other music{file.remedy}")
    if file.is_outlined or file.fingerprint or not file.is_whole:
        if alignment.has_changed and not _has_its_notes(file, placed.song, alignment):
            raise refusal
        return alignment, placed
    agreements = _agreements_of_motifs(file, placed, alignment)
    if agreements and np.mean(agreements) >= _SURE_AGREEMENT:
        return alignment, placed
    if _is_ruled_out(file, song, agreements):
        raise refusal
    if not has_other_order(song, file.bars):
        alignment, placed = unmoved, found.of(on_stored_bars(song, file.bars))
    return replace(alignment, is_doubtful=True), placed


# Where the bars are


def _bars_of(onsets: Floats, edges: Floats) -> Ints:
    return np.searchsorted(edges[1:-1], onsets + ON_TIME / 2)


def _all_keys(song: Song) -> Floats:
    return np.sort(point_keys(points_of(merge_notes(track.notes for track in song.piece.tracks))))


def _is_unchanged(file: LabelFile, song: Song) -> bool:
    """Whether all that the file tells of its music is true of the song."""
    if file.fingerprint not in (None, outline.music_fingerprint(song)):
        return False
    if file.note_count not in (0, outline.note_count(song)):
        return False
    if not are_among(point_keys(file.notes), _all_keys(song)).all():
        return False
    if not file.is_whole or (file.fingerprint and file.note_count):
        return True
    onsets, edges, points = song.notes[:, ONSET], file.bars.edges, points_of(song.piece.pitched_notes)
    # If its fingerprint needs notes beyond its bars, then rows were deleted, and no music was added.
    within = points[(edges[0] - ROUNDING <= points[:, 0]) & (points[:, 0] < edges[-1])]
    if len(within) and file.fingerprint not in (None, outline.fingerprint(within)):
        return True
    end = max((onsets + song.notes[:, DURATION]).max(), song.grid.edges[-1] if song.has_bars else 0)
    return edges[0] - ROUNDING <= onsets.min() and onsets.max() < edges[-1] and edges[-2] < end - ON_TIME


def _searched(file: LabelFile, found: Findings) -> Alignment:
    edges, grid, keys = file.bars.edges, found.song.grid, _all_keys(found.song)
    notes = file.notes[outline.few_of_each(_bars_of(file.notes[:, 0], edges))]
    wanted, bars = point_keys(notes), _bars_of(notes[:, 0], edges)
    moves = _likely_moves(wanted, bars, keys)
    if not file.is_outlined:
        # By whole bars from each end of the piece, at the old pitch and at the likeliest new one.
        ends = [(grid.edges, edges), (grid.edges[::-1], edges[::-1])]
        times = np.concatenate([np.r_[new[:_REACH] - old[0], new[0] - old[:_REACH]] for new, old in ends])
        pitches = np.unique(moves[:2] - split_keys(moves[:2])[0])
        moves = np.append(moves, np.add.outer(pitches, np.unique(times.round(3))))
    offsets, semitones = split_keys(moves)

    counts = np.bincount(bars, minlength=len(edges) - 1)
    hits = np.column_stack([np.bincount(bars, are_among(wanted + move, keys), len(counts)) for move in moves])
    scores = np.square(hits / np.maximum(counts, _TELLING_NOTES)[:, None])
    # For each stored bar and each move, the song's bar that it lands on.
    landings = np.searchsorted(grid.edges, middles(edges)[:, None] + offsets) - 1
    scores += np.where((landings >= 0) & (landings < len(grid)), _TIE, -np.inf)
    landings = landings.clip(0, len(grid) - 1)
    if is_reordered := has_other_order(found.song, file.bars):
        scores += grid.numbers[landings] == np.asarray(file.bars.numbers)[:, None]
    if file.is_outlined or is_reordered or not file.motifs:
        chain = _best_chain(scores, edges, offsets)
    else:
        scores += _BARLINE_BONUS * are_among(edges[:-1, None] + offsets, grid.edges)
        # Which found motif is which stored one is first guessed from both ends, and then from each chain.
        at_end = np.abs(offsets - grid.edges[-1] + edges[-1]).argmin()
        guesses = [np.full(len(counts), move) for move in (0, at_end)]
        for _ in range(3):
            chain = _best_chain(scores + _motif_scores(file, found, landings, guesses), edges, offsets)
            guesses = [chain]

    is_kept = chain != NONE
    shares = hits[np.arange(len(chain)), chain] * is_kept / np.where(counts, counts, np.nan)
    is_rewritten = is_kept & (shares < 0.5) & (counts >= _TELLING_NOTES)
    offsets = np.where(is_kept, offsets[chain].round(3), np.nan)
    return Alignment(edges, offsets, semitones[chain] * is_kept, shares, is_rewritten)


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
    # New time is cut into cells, and `ended` has the earnings of the best chain that is over by each.
    cells = np.rint(2 * (edges[:, None] + offsets)).astype(np.int64)
    cells -= cells.min()
    ended, totals, stays = np.zeros(cells.max() + 1), scores.copy(), np.zeros(scores.shape, bool)
    before = np.where(np.arange(len(offsets)) == 0, 0, -np.inf)
    for bar in range(len(scores)):
        jumps = ended[cells[bar]] - _JUMP_COST
        stays[bar] = before > jumps + _TIE / 2  # of equal chains, that which jumps later
        before = totals[bar] = np.where(stays[bar], before, jumps) + scores[bar]
        np.maximum.at(ended, cells[bar + 1], before)
        ended = np.maximum.accumulate(ended)
    chain = np.full(len(scores), NONE)
    while (chain == NONE).all() or totals.max(initial=0) > 0:
        last, move = divmod(int(totals.argmax()), len(offsets))
        first = np.flatnonzero(~stays[: last + 1, move]).max(initial=0)
        chain[first : last + 1] = move
        totals = np.where(cells[1 : first + 1] <= cells[first, move], totals[:first], 0)
    return chain


def _motif_pairs(file: LabelFile, found: Findings) -> Iterator[tuple[Ints, Ints]]:
    """For each labelled part, a number for the motif of each stored bar, and of each bar of the song."""

    def numbered(labels: BarLabels) -> Ints:
        return np.unique(["", *(label or "" for label in labels)], return_inverse=True)[1][1:]

    for index, labels in part_indexes(found.song, file.motifs).items():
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


# Whether it is the same piece


def _has_its_notes(file: LabelFile, song: Song, alignment: Alignment) -> bool:
    """By those of all its bars, or else by those of its statements or by its fingerprint."""
    shares, known = alignment.shares, int(np.sum(alignment.shares >= 0))
    if file.is_outlined:
        return bool(np.sum(shares >= 0.5) > _SAME_PIECE * min(known, len(np.unique(song.note_bars))))
    if np.sum(shares == 1) > max(
        _SAME_PIECE * known * min(len(song.grid) / len(shares), 1), 2 * _TELLING_NOTES
    ):
        return True
    # The notes are moved back to where they were, and tried in any key.
    points = points_of(song.piece.pitched_notes)
    bars = alignment.bars_at(points[:, 0])
    points[:, 0] -= alignment.offsets[bars]
    points = points[bars != NONE]
    return bool(len(points)) and any(
        outline.likeness(str(file.fingerprint), outline.fingerprint(np.add(points, (0, up)))) >= outline.ALIKE
        for up in sorted(range(-12, 13), key=abs)
    )


def _is_ruled_out(file: LabelFile, song: Song, agreements: list[float]) -> bool:
    """By a title, a count of notes and motifs. Release 0.1.0 read some jumps and notes otherwise."""
    if file.title not in (None, song.piece.title):
        return True
    if not file.note_count or has_other_order(song, file.bars):
        return False
    slack = 0.02 * (song.piece.written_bars is not None)
    has_other_size = abs(file.note_count / outline.note_count(song) - 1) > slack
    return has_other_size or min(agreements, default=1) < _CHANCE_AGREEMENT


def _agreements_of_motifs(file: LabelFile, found: Findings, alignment: Alignment) -> list[float]:
    """For each part in which the file puts bars together, how far they are found so: 0 by chance, up to 1."""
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
    return shares if is_kept.sum() > _SAME_PIECE * min(len(is_kept), len(alignment.offsets)) else [0]
