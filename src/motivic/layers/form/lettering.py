"""Which passages are the same music, and how a return differs from the first appearance.

A network compares the phrases. Sections take their letters from the phrases that they are made of.
"""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from motivic.arrays import Ints, average_linkage, logistic
from motivic.layers.form.boundaries import Level
from motivic.layers.form.profiles import STEPS, Profiles, Rows
from motivic.layers.form.similarity import Similarity, transposed_likeness
from motivic.models.runner import load_network

OPENING = 4  # bars by which a passage is known
SAME_PHRASE, SAME_SECTION = 0.6, 0.58  # the least likeness, on average, of those that share a letter
UNVARIED = 0.85  # the least likeness of a return that is not shown as varied


def first_playings(bars: Profiles, edges: Ints, origins: Ints) -> Ints:
    """For each phrase, the first one that it restates or that has the very same bars, or else itself."""
    notes, firsts = [hash(bar.tobytes()) for bar in bars.aspects["all notes"]], dict[frozenset[int], int]()
    found = np.arange(len(edges) - 1)
    restated = edges.searchsorted(origins[(edges[:-1] + edges[1:] - 1) // 2], "right") - 1
    for index, (start, stop) in enumerate(pairwise(edges.tolist())):
        found[index] = found[min(restated[index], firsts.setdefault(frozenset(notes[start:stop]), index))]
    return found


def phrase_letters(similarity: Similarity, edges: Ints, origins: Ints) -> Ints:
    """For each phrase, the first that is the same music. A mere replay is not compared again."""
    chosen, playings = np.unique(first_playings(similarity.bars, edges, origins), return_inverse=True)
    likeness = np.zeros((len(chosen), len(chosen)))
    if len(chosen) > 1:
        odds = load_network("letters")(pairs=pair_inputs(similarity, edges, chosen))
        likeness[np.triu_indices(len(chosen), 1)] = logistic(odds["log_odds"])
    groups = average_linkage(likeness, SAME_PHRASE, np.diff(edges)[chosen].astype(np.float64))
    return chosen[groups[playings]]


def section_letters(phrases: Level, edges: Ints) -> Ints:
    """Sections are alike by the mean of three shares: of their openings, and of each that the other holds.

    So a shortened return keeps its letter, but a strain that only ends as another does has its own.
    """
    lengths, letters = np.diff(edges), np.unique(phrases.letters, return_inverse=True)[1]
    sections = np.repeat(np.arange(len(lengths)), lengths)
    places = sections, np.repeat(letters, np.diff(phrases.edges))
    counts = np.zeros((2, len(lengths), letters.max() + 1))
    np.add.at(counts[0], places, 1)
    np.add.at(counts[1], places, np.arange(edges[-1]) - edges[sections] < OPENING)
    whole, opening = counts / counts.sum(2, keepdims=True) @ (counts > 0).swapaxes(1, 2)
    return average_linkage((whole + whole.T + np.maximum(opening, opening.T)) / 3, SAME_SECTION)


def pair_inputs(similarity: Similarity, edges: Ints, chosen: Ints) -> Rows:
    """What the network reads: a row for each pair of phrases, in the order of `np.triu_indices`.

    Args:
        similarity: That of the bars.
        edges: The bar at which each phrase starts, and then the number of bars.
        chosen: The phrases to compare, in order.
    """
    bars, starts, lengths = similarity.bars, edges[:-1], np.diff(edges)
    pairs = np.triu_indices(len(chosen), 1)
    first, second = chosen[pairs[0]], chosen[pairs[1]]
    a, b, length_a, length_b = starts[first], starts[second], lengths[first], lengths[second]
    shared = np.minimum(length_a, length_b)
    half = (shared + 1) // 2
    # How well each phrase's bars are matched anywhere in the other, and how that ranks among its rivals.
    best = np.stack([similarity.matrices[:, start:stop].max(1) for start, stop in pairwise(edges)], axis=2)
    covered = np.add.reduceat(best, starts, 1) / lengths[:, None]
    behind = (covered * (1 - np.eye(len(starts)))).max(2, keepdims=True) - covered
    texture = np.add.reduceat(bars.texture, starts) / lengths[:, None]
    columns: list[NDArray] = [
        similarity.stripe(a, b, np.minimum(shared, 2)),
        similarity.stripe(a, b, half),
        similarity.stripe(a + shared - half, b + shared - half, half),
        similarity.stripe(a + length_a - shared, b + length_b - shared, shared),
        *(each[:, i, j].T for each in (covered, behind) for i, j in ((first, second), (second, first))),
        np.abs(texture[first] - texture[second]),
        *(each for i in (first, second) for each in (texture[i, 0], np.log2(lengths[i]) / 3)),
        np.abs(np.log2(length_a / length_b)),
        np.log2(second - first) / 3,
        first == 0,
        second == len(starts) - 1,
        np.tile(similarity.style, (len(first), 1)),
        *(
            openings_in_any_key(bars, starts[chosen], lengths[chosen].clip(max=n))[pairs]
            for n in (2, OPENING)
        ),
    ]
    return np.column_stack(columns).astype(np.float32)


def openings_in_any_key(bars: Profiles, starts: Ints, lengths: Ints) -> Rows:
    """How alike some short passages are, beat by beat, at the transposition that suits each pair best.

    Returns:
        (passages, passages, 5): for the tune, the top line, the chords and the bass, and whether it is moved.
    """
    places, spectra = np.arange(lengths.max()), []
    rows = (starts[:, None] + places).clip(max=len(bars) - 1)
    for name, slots in (("tune notes", STEPS // 4), ("top line", STEPS // 4), ("chords", 2), ("bass", 2)):
        pooled = bars.aspects[name][rows].reshape(*rows.shape, slots, -1, 12).sum(3)
        pooled /= np.linalg.norm(pooled, axis=(2, 3), keepdims=True) + 1e-6
        pooled *= (places < lengths[:, None])[..., None, None]
        spectra.append(np.fft.rfft(pooled.reshape(len(starts), -1, 12)).transpose(2, 0, 1))
    # All twelve transpositions at once, as a circular correlation of pitch classes.
    moved = np.fft.irfft(np.stack([each @ each.conj().swapaxes(1, 2) for each in spectra], axis=3), axis=0)
    move = moved.sum(3).argmax(0)
    best = (
        np.take_along_axis(moved, move[None, ..., None], 0)[0] / np.minimum.outer(lengths, lengths)[..., None]
    )
    return np.dstack([best, move > 0]).astype(np.float32)


def compare_return(bars: Profiles, first: slice, later: slice) -> tuple[bool, int]:
    """Whether a return is varied, and by how many semitones it is moved."""
    if first == later:
        return False, 0
    shorter, longer = sorted([first.stop - first.start, later.stop - later.start])
    likeness = np.zeros(12)
    for aspect, weight in (("tune notes", 2), ("top line", 0.5), ("all notes", 1)):
        a, b = bars.aspects[aspect][first][:shorter], bars.aspects[aspect][later][:shorter]
        # A bar in which both rest is the same bar.
        likeness += weight / 3.5 * (transposed_likeness(a, b) + np.mean(~a.any(1) & ~b.any(1)))
    move = int(np.argmax(likeness + 0.15 * (np.arange(12) == 0)))
    return bool(likeness[move] < UNVARIED or longer - shorter > max(1, longer // 8)), (move + 5) % 12 - 5
