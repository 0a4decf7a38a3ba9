"""Scores tune families: the ranking of neighbours, the clusters, and the placing of members and strangers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from motivic.arrays import NONE, Flags, Floats, Ints
from motivic.corpus.folder import read_split
from motivic.corpus.rows import NOTES_TYPE
from motivic.errors import MotivicError
from motivic.evaluation.intervals import RESAMPLES, bootstrap_interval
from motivic.music.notes import DURATION, ONSET, PITCH, Notes, as_notes
from motivic.music.piece import Part, Piece
from motivic.song import Song
from motivic.tunes.neighbours import Method, method_named
from motivic.tunes.placing import cluster_numbers, find_clusters, likely_families

SPLITS = {"mtc-ann": "test", "mtc-fs-inst": "train"}
SCHEMA = pa.schema({"id": pa.string(), "family": pa.string(), "type": pa.string(), "notes": NOTES_TYPE})
FOLDS = 3  # each withholds the labels of a third of the families
BOOK_SIZES, TUNES_PER_SIZE = (10, 40, 300), 900
# Collections in the shape of MTC-ANN: how many are drawn, their families, and the tunes in each family.
STUDIES, STUDY_FAMILIES, FEWEST_IN_STUDY, MOST_IN_STUDY = 10, 26, 8, 27

Interval = tuple[float, float, float]
Variation = Callable[[Notes, np.random.Generator], Notes]


@dataclass(frozen=True)
class FamilyScores:
    """Each measure is its mean and 95% interval, by bootstrap over families.

    Attributes:
        type: Which tunes or books were scored.
        accuracy_across_recordings: Without the other stanzas of the tune's own recording.
        adjusted_rand_index: Of the clusters, where a tune in none is a cluster of its own.
        strangers_placed: The share of tunes that get a family when all labels of their own are withheld.
        members_placed: The share of unlabelled tunes that get their family when half of it is labelled.
    """

    type: str
    tunes: int
    families: int
    accuracy: Interval
    accuracy_across_recordings: Interval
    mean_average_precision: Interval
    adjusted_rand_index: Interval
    strangers_placed: Interval
    members_placed: Interval


@dataclass(frozen=True)
class _Book:
    melodies: list[Notes]
    families: Ints
    recordings: Ints

    def of(self, tunes: Ints) -> "_Book":
        return _Book([self.melodies[tune] for tune in tunes], self.families[tunes], self.recordings[tunes])

    @property
    def has_label(self) -> Flags:
        """Every second tune of each family, from its first."""
        order = np.argsort(self.families, kind="stable")
        places = np.arange(len(order)) - np.searchsorted(self.families[order], self.families[order])
        return (places % 2 == 0)[np.argsort(order)]


def score_families(data: str | Path, config: str, method: str, books: bool = False) -> list[FamilyScores]:
    """Score a method on a set that dataset_builders/mtc_ann.py wrote.

    Args:
        data: The set's folder or id.
        config: "mtc-ann" or "mtc-fs-inst".
        method: "alignment" or "symchm".
        books: Score small books that are drawn from each type of tune, in place of the whole set.

    Returns:
        The scores of all tunes and, where there are several types, of each type's tunes among all. With
        `books`, those of each type and size, of the largest books with their unlabelled tunes varied, and of
        collections of large families.
    """
    ranker, rows = method_named(method), read_split(data, config, SPLITS[config]).to_pylist()
    families = np.unique([row["family"] for row in rows], return_inverse=True)[1]
    recordings = np.unique([row["id"].partition("_")[0] for row in rows], return_inverse=True)[1]
    if np.bincount(families).max() < 2:
        raise MotivicError(f"{data}: no family has two tunes, so there is nothing to find")
    songs = (Song(Piece("", "", ()), [Part("", as_notes(row["notes"]))]) for row in rows)
    whole = _Book([song.notes[song.tune] for song in songs], families, recordings)
    types = np.array([row["type"] for row in rows])
    groups = {str(name): types == name for name in np.unique(types)}
    if books:
        return [
            row
            for name in groups
            for row in _book_scores(name, whole.of(np.flatnonzero(groups[name])), ranker)
        ]
    measures, clusters = _measure(whole, ranker)
    groups = {"all": np.full(len(types), True)} | (groups if len(groups) > 1 else {})
    return [
        _summary(name, measures[own], families[own], [(clusters[own], families[own])])
        for name, own in groups.items()
    ]


def _book_scores(name: str, source: _Book, ranker: Method) -> list[FamilyScores]:
    random = np.random.default_rng(0)
    sets = {}
    for size in BOOK_SIZES:
        books = [_draw_book(source, size, random) for _ in range(TUNES_PER_SIZE // size)]
        sets[f"{name}, books of {size}"] = books
    for change, vary in VARIANTS.items() if name == "instrumental" else ():
        sets[f"  {change}"] = [_varied(book, vary, random) for book in books]
    sets[f"{name}, large families"] = [_draw_study(source, random) for _ in range(STUDIES)]
    scores = []
    for title, books in sets.items():
        measures, clusters = zip(*(_measure(book, ranker) for book in books), strict=True)
        families = [book.families for book in books]
        pairs = list(zip(clusters, families, strict=True))
        scores.append(_summary(title, np.concatenate(measures), np.concatenate(families), pairs))
    return scores


def _draw_book(source: _Book, size: int, random: np.random.Generator) -> _Book:
    """As in a printed book, most tunes stand alone: one family in three has up to four."""
    tunes = [
        random.permutation(np.flatnonzero(source.families == family))[: 1 if place % 3 else 4]
        for place, family in enumerate(random.permutation(np.unique(source.families))[:size])
    ]
    return source.of(np.concatenate(tunes)[:size])


def _draw_study(source: _Book, random: np.random.Generator) -> _Book:
    """As in a study of variants, there are few families, and each has many tunes."""
    sizes = np.bincount(source.families)
    large = np.flatnonzero(sizes >= min(FEWEST_IN_STUDY, sizes.max()))
    tunes = [
        random.permutation(np.flatnonzero(source.families == family))[:MOST_IN_STUDY]
        for family in random.permutation(large)[:STUDY_FAMILIES]
    ]
    return source.of(np.concatenate(tunes))


def _measure(book: _Book, ranker: Method) -> tuple[Floats, Ints]:
    """Each tune's five measures, with NaN where one does not apply, and a number for its cluster."""
    families, recordings, has_label = book.families, book.recordings, book.has_label
    rankings = ranker.rank(book.melodies, 1, np.arange(0))
    clusters = cluster_numbers(find_clusters(book.melodies, rankings, ranker), len(families))
    folds = np.unique(families, return_inverse=True)[1] % FOLDS
    relatives = np.bincount(families)[families] - 1
    # Accuracy, accuracy across recordings, average precision, placed as a stranger, placed as a member.
    measures = np.full((len(families), 5), np.nan)
    for tune, ranking in enumerate(rankings):
        related = families[ranking.others] == families[tune]
        if relatives[tune]:
            elsewhere = related[recordings[ranking.others] != recordings[tune]]
            findable = np.any((families == families[tune]) & (recordings != recordings[tune]))
            # A relative that missed the shortlist counts as never found.
            precision = (np.cumsum(related)[related] / (np.flatnonzero(related) + 1)).sum() / relatives[tune]
            measures[tune, :3] = related[0], elsewhere[:1].any() if findable else np.nan, precision

    def placed(labelled: Flags) -> Ints:
        return likely_families(rankings, clusters, np.where(labelled, families, NONE), ranker)[~labelled]

    for fold in range(FOLDS):
        measures[folds == fold, 3] = placed(folds != fold) != NONE
    measures[~has_label, 4] = placed(has_label) == families[~has_label]
    return measures, np.where(clusters == NONE, len(clusters) + np.arange(len(clusters)), clusters)


def _summary(name: str, measures: Floats, families: Ints, books: list[tuple[Ints, Ints]]) -> FamilyScores:
    accuracy, across, precision, strangers, members = (
        bootstrap_interval(each, families) for each in measures.T
    )
    rand = _adjusted_rand_index(books, families)
    return FamilyScores(
        name, len(families), len(set(families)), accuracy, across, precision, rand, strangers, members
    )


def _adjusted_rand_index(books: list[tuple[Ints, Ints]], families: Ints) -> Interval:
    """Over the pairs of tunes within each book, which is given as (clusters, families)."""

    def partners(numbers: Ints) -> Ints:
        _, kinds, counts = np.unique(numbers, return_inverse=True, return_counts=True)
        return counts[kinds] - 1

    # For each tune, how many share its cluster and family, its cluster, its family, and its book.
    counts = np.hstack(
        [
            [partners(each) for each in (found * (true.max() + 1) + true, found, true, np.zeros_like(true))]
            for found, true in books
        ]
    )
    by_family = np.array([np.bincount(np.unique(families, return_inverse=True)[1], row) for row in counts])
    size = by_family.shape[1]
    weights = np.random.default_rng(0).multinomial(size, np.full(size, 1 / size), RESAMPLES)
    both, found, true, pairs = by_family @ np.vstack([np.ones(size), weights]).T
    expected = found * true / pairs
    indexes = (both - expected) / ((found + true) / 2 - expected).clip(1e-9)
    low, high = np.percentile(indexes[1:], [2.5, 97.5])
    return float(indexes[0]), float(low), float(high)


# Ways in which the settings of one dance tune differ


def _varied(book: _Book, vary: Variation, random: np.random.Generator) -> _Book:
    pairs = zip(book.melodies, book.has_label, strict=True)
    melodies = [melody if has_label else vary(melody, random) for melody, has_label in pairs]
    return _Book(melodies, book.families, book.recordings)


def _steps(melody: Notes) -> list[tuple[float, float]]:
    """Each note's time until the next, and its pitch."""
    lengths = np.append(np.diff(melody[:, ONSET]), melody[-1, DURATION])
    return list(zip(lengths.tolist(), melody[:, PITCH].tolist(), strict=True))


def _melody(steps: Sequence[tuple[float, float]]) -> Notes:
    lengths, pitches = np.array(steps).T
    return np.column_stack([np.cumsum(lengths) - lengths, lengths, pitches, np.full(len(steps), 80)])


def _ornamented(melody: Notes, random: np.random.Generator) -> Notes:
    """Rolls on half the long notes, triplets in half the thirds, and a cut or treble on one note in six."""
    steps, running = _steps(melody), float(np.median(np.diff(melody[:, ONSET])))
    played: list[tuple[float, float]] = []
    for (length, pitch), (_, after) in zip(steps, steps[1:] + steps[-1:], strict=True):
        drawn = random.random()
        if length >= 2 * running and drawn < 1 / 2:
            played += [(length - running, pitch), *((running / 4, pitch + step) for step in (2, 0, -1, 0))]
        elif abs(after - pitch) in (3, 4) and drawn < 1 / 2:
            played += [(length / 2, pitch), (length / 2, (pitch + after) // 2)]
        elif drawn < 1 / 12:
            played += [(length / 8, pitch + 3), (length * 7 / 8, pitch)]
        else:
            played += [(length / 2, pitch)] * 2 if drawn < 1 / 6 else [(length, pitch)]
    return _melody(played)


def _dotted(melody: Notes, random: np.random.Generator) -> Notes:
    """Even running notes become long and short, as a hornpipe or a strathspey may be written."""
    onsets, pair = melody[:, ONSET], 2 * np.median(np.diff(melody[:, ONSET]))
    dotted = melody.copy()
    dotted[:, ONSET] = (onsets // pair + np.interp(onsets / pair % 1, (0, 0.5, 1), (0, 0.75, 1))) * pair
    return dotted


def _halves(melody: Notes) -> tuple[list[tuple[float, float]], list[tuple[float, float]]]:
    middle, steps = np.searchsorted(melody[:, ONSET], melody[[0, -1], ONSET].mean()), _steps(melody)
    return steps[:middle], steps[middle:]


def _in_order(order: str) -> Variation:
    def vary(melody: Notes, random: np.random.Generator) -> Notes:
        strains = dict(zip("AB", _halves(melody), strict=True))
        strains["C"] = strains["B"][::-1]
        return _melody([step for letter in order for step in strains[letter]])

    return vary


VARIANTS: dict[str, Variation] = {
    "with ornaments": _ornamented,
    "in dotted rhythm": _dotted,
    "with the halves swapped": _in_order("BA"),
    "with a da capo": _in_order("ABA"),
    "with a new third strain": _in_order("ABC"),
}
