"""Gives each tune its neighbours, its cluster and its likely family."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.cluster.hierarchy import linkage
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import squareform

from motivic.arrays import NONE, Flags, Ints
from motivic.music.notes import Notes
from motivic.tunes.names import folded
from motivic.tunes.neighbours import Method, Ranking, method_named
from motivic.tunes.tune import Tune

FORMAT_VERSION = 1
MOST_LINKED = 2000  # tunes that are clustered from one table of all their pairs
UNLABELLED_WEIGHT = 2  # how much it counts against a family that a tune is nearer to an unlabelled one
LEEWAY = 0.13  # the most that may count against a family, in all, for a tune that is placed in it


@dataclass(frozen=True)
class Neighbour:
    id: str
    score: float
    label: str | None
    beyond_chance: bool


@dataclass(frozen=True)
class Placement:
    tune: Tune = field(repr=False)
    id: str
    label: str | None  # the family that the user gave
    family: str | None  # the predicted one, for which the tune's own label is never used
    cluster: str | None  # the name of its group of relatives, which is found without labels
    nearest_labelled: Neighbour | None
    neighbours: list[Neighbour]

    @property
    def is_doubted(self) -> bool:
        """Whether it is labelled, but its nearest labelled tune is a true match from another family."""
        nearest = self.nearest_labelled
        return bool(self.label and nearest and nearest.beyond_chance and nearest.label != self.label)

    @property
    def verdict(self) -> str:
        """What the labels say of it, in words. It is empty where no tune has a label."""
        if self.label:
            return f"labelled {self.label}" + f", but nearest to {self.family}" * self.is_doubted
        if self.family:
            return f"likely {self.family}"
        return "fits no labelled family" if self.nearest_labelled else ""

    def to_dict(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "id": self.id,
            "source": self.tune.source,
            "title": self.tune.title,
            "label": self.label,
            "family": self.family,
            "cluster": self.cluster,
            "nearest_labelled": self.nearest_labelled and vars(self.nearest_labelled),
            "neighbours": [vars(neighbour) for neighbour in self.neighbours],
        }


@dataclass(frozen=True)
class Cluster:
    """Tunes that are variants of one another, the most typical first."""

    name: str
    members: list[Placement]


def place_tunes(
    tunes: Sequence[Tune], labels: Sequence[str | None], top: int, method: str
) -> tuple[list[Placement], list[Cluster]]:
    """Each tune's placement, and the clusters, largest first."""
    ranker = method_named(method)
    # Families are numbered from 0, and an unlabelled tune has NONE.
    families = np.unique(["", *(label or "" for label in labels)], return_inverse=True)[1][1:] - 1
    melodies = [tune.melody for tune in tunes]
    rankings = ranker.rank(melodies, top, np.flatnonzero(families != NONE))
    groups = find_clusters(melodies, rankings, ranker)
    names = _cluster_names([[tunes[index] for index in group] for group in groups])
    numbers = cluster_numbers(groups, len(tunes))
    is_placed = likely_families(rankings, numbers, families, ranker) != NONE

    def neighbours(ranking: Ranking, places: Ints | slice) -> list[Neighbour]:
        columns = (each[places].tolist() for each in (ranking.others, ranking.scores, ranking.beyond_chance))
        return [
            Neighbour(tunes[other].id, round(score, 5), labels[other], beyond_chance)
            for other, score, beyond_chance in zip(*columns, strict=True)
        ]

    placements = []
    for index, (tune, label, ranking) in enumerate(zip(tunes, labels, rankings, strict=True)):
        known = neighbours(ranking, np.flatnonzero(families[ranking.others] != NONE)[:1])
        nearest = known[0] if known else None
        family = nearest.label if nearest and (label or is_placed[index]) else None
        cluster = None if numbers[index] == NONE else names[numbers[index]]
        listed = neighbours(ranking, slice(top))
        placements.append(Placement(tune, tune.id, label, family, cluster, nearest, listed))
    members = ([placements[index] for index in group] for group in groups)
    return placements, list(map(Cluster, names, members))


def likely_families(rankings: Sequence[Ranking], clusters: Ints, families: Ints, method: Method) -> Ints:
    """For each unlabelled tune, the family of its nearest labelled tune if it belongs there, or else NONE.

    Its cluster must hold a labelled tune of that family. But a cluster may also hold a second family that
    resembles the first. Such tunes fit the labelled family worse than its own tunes do, are nearer to each
    other than to it, and match it little better than chance. These three are weighed together.

    Args:
        rankings: Each tune's neighbours.
        clusters: As `cluster_numbers` gives them.
        families: A number for each labelled tune's family, and NONE for the other tunes.
        method: The one that made the rankings.
    """
    sizes = np.bincount(families[families != NONE])

    def fit(tune: int, family: int) -> float:
        """Its mean likeness to the family's labelled tunes. To itself it counts as only just akin.

        Those that missed its shortlist count as unrelated, unless there was no room for them.
        """
        ranking = rankings[tune]
        likeness = ranking.likeness[families[ranking.others] == family]
        if families[tune] == family:
            likeness = np.append(likeness, method.kinship)
        count = len(likeness) if method.is_crowded(ranking, len(rankings)) else sizes[family]
        return float(method.unrelated + (likeness - method.unrelated).sum() / count)

    likely = np.full(len(rankings), NONE)
    for tune in np.flatnonzero((families == NONE) & (clusters != NONE)).tolist():
        ranking = rankings[tune]
        theirs = families[ranking.others]
        place = np.argmax(theirs != NONE)
        family = theirs[place]
        if family == NONE or family not in families[clusters == clusters[tune]]:
            continue
        misfit = fit(int(ranking.others[place]), family) - fit(tune, family)
        lead_of_unlabelled = ranking.likeness[0] - ranking.likeness[place]
        best_margin = ranking.margins[theirs == family].max()
        if misfit + UNLABELLED_WEIGHT * lead_of_unlabelled - best_margin <= LEEWAY:
            likely[tune] = family
    return likely


def cluster_numbers(clusters: Sequence[Ints], tune_count: int) -> Ints:
    """The index of each tune's cluster, or NONE."""
    numbers = np.full(tune_count, NONE)
    for number, members in enumerate(clusters):
        numbers[members] = number
    return numbers


def find_clusters(melodies: Sequence[Notes], rankings: Sequence[Ranking], method: Method) -> list[Ints]:
    """The groups of two tunes or more, largest first, each with its most typical tune first.

    A family that outgrows the shortlists is linked only in pieces, as most of its pairs were never compared.
    The pieces' most typical tunes are few enough to be compared, and their clusters join the pieces.
    """
    crowded = np.array([method.is_crowded(each, len(rankings)) for each in rankings])
    clusters = _with_leftovers(_linked(rankings, method), rankings, crowded)
    pieces = [each for each in clusters if crowded[each].any()]
    if len(pieces) > 1:
        typical = [melodies[each[0]] for each in pieces]
        for group in find_clusters(typical, method.rank(typical, 1, np.arange(0)), method):
            whole = np.concatenate([pieces[piece] for piece in group])
            clusters = [whole, *(each for each in clusters if each[0] not in whole)]
    return sorted(clusters, key=lambda cluster: (-len(cluster), cluster.min()))


def _linked(rankings: Sequence[Ranking], method: Method) -> list[Ints]:
    """Average linkage joins groups while their mean likeness is at least the method's `kinship`.

    A join counts only if some pair across it matches beyond chance, since among many lone tunes some are a
    little alike.
    """
    starts, shape = np.cumsum([0, *(len(each.others) for each in rankings)]), (len(rankings),) * 2
    likeness, beyond_chance = (
        csr_array((np.concatenate(values), np.concatenate([each.others for each in rankings]), starts), shape)
        for values in zip(*((each.likeness, each.beyond_chance) for each in rankings), strict=True)
    )
    clusters = []
    for tunes in _connected(likeness, np.arange(len(rankings)), method.kinship):
        table, matches = (each[tunes][:, tunes].toarray() for each in (likeness, beyond_chance))
        table = np.maximum(table, table.T)
        table[table == 0] = method.unrelated
        tree = linkage(squareform(1 - table.clip(max=1), checks=False), "average")
        numbers, nodes = np.arange(len(tunes)), [[tune] for tune in range(len(tunes))]
        for left, right in tree[tree[:, 2] <= 1 - method.kinship, :2].astype(int):
            nodes.append(nodes[left] + nodes[right])
            if matches[np.ix_(nodes[left], nodes[right])].any():
                numbers[nodes[-1]] = nodes[-1][0]
        for group in _groups(numbers):
            clusters.append(tunes[group[np.argsort(-table[np.ix_(group, group)].sum(axis=1), kind="stable")]])
    return clusters


def _with_leftovers(clusters: list[Ints], rankings: Sequence[Ranking], crowded: Flags) -> list[Ints]:
    """A crowded tune in no cluster has its relatives in many, and goes with the nearest."""
    numbers, clusters = cluster_numbers(clusters, len(rankings)), list(clusters)
    for tune in np.flatnonzero(crowded & (numbers == NONE)).tolist():
        matches = numbers[rankings[tune].others[rankings[tune].beyond_chance]]
        for nearest in matches[matches != NONE][:1]:
            clusters[nearest] = np.append(clusters[nearest], tune)
    return clusters


def _connected(likeness: csr_array, tunes: Ints, weakest: float) -> Iterator[Ints]:
    """The sets of `tunes` that chains of like pairs connect. A large one is broken at its weakest links."""
    for group in _groups(connected_components(likeness[tunes][:, tunes] >= weakest, directed=False)[1]):
        if len(group) <= MOST_LINKED or weakest > 0.95:
            yield tunes[group]
        else:
            yield from _connected(likeness, tunes[group], weakest + 0.05)


def _groups(numbers: Ints) -> list[Ints]:
    """The places of each number that occurs more than once."""
    places = np.split(np.argsort(numbers, kind="stable"), np.cumsum(np.bincount(numbers)))
    return [group for group in places if len(group) > 1]


def _cluster_names(clusters: Sequence[Sequence[Tune]]) -> list[str]:
    """The commonest title in each, or where two clusters would share that, the id that goes with it."""
    namesakes = []
    for tunes in clusters:
        titles = Counter(folded(tune.title) for tune in tunes if tune.title)
        namesakes.append(max(tunes, key=lambda tune: titles[folded(tune.title)]))
    uses = Counter(folded(name) for tune in namesakes for name in {folded(tune.title), folded(tune.name)})
    return [tune.title if tune.title and uses[folded(tune.title)] == 1 else tune.name for tune in namesakes]


def confusion(placements: Sequence[Placement]) -> Counter[tuple[str, str]]:
    """How many labelled tunes have each (given, predicted) family, less each that is alone in its family."""
    sizes = Counter(each.label for each in placements)
    return Counter((p.label, p.family) for p in placements if p.label and p.family and sizes[p.label] > 1)


def accuracy(placements: Sequence[Placement]) -> float | None:
    """The leave-one-out accuracy, or None where no family has two labelled tunes."""
    pairs = confusion(placements)
    right = sum(count for (given, predicted), count in pairs.items() if given == predicted)
    return right / pairs.total() if pairs else None
