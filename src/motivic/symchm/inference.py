"""Finds where the parts of each layer sound."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from motivic.arrays import NONE, Ints, expand_ranges, find_sorted
from motivic.music.notes import STRIDE
from motivic.symchm.events import PIECE_TICKS, Events
from motivic.symchm.layers import Layer, SymCHMConfig

OFFSETS = PIECE_TICKS * STRIDE  # more than there are within a piece


@dataclass(frozen=True)
class Active:
    """The activations of one layer."""

    parts: Ints
    origins: Ints  # the key at which the part's first event sounds, or would
    magnitudes: NDArray[np.float64]
    events: Ints  # (activations, most events), with NONE for those that are missing

    def take(self, rows: Ints | NDArray[np.bool_]) -> "Active":
        return Active(self.parts[rows], self.origins[rows], self.magnitudes[rows], self.events[rows])


def infer_layers(layers: Sequence[Layer], events: Events, config: SymCHMConfig) -> Iterator[Active]:
    """The activations of each layer in turn, from layer 0."""
    active = ground_activations(events)
    yield active
    for height, layer in enumerate(layers[1:], 1):
        # A pair of notes with one of them wrong would match everywhere.
        if config.hallucination == 1 or height == 1:
            active = exact_activations(layer, active, events, config.window)
        else:
            active = approximate_activations(layer, active, events, config)
        # The layer above still sees what is inhibited here, since its subparts may overlap.
        yield inhibit(active, len(events.keys), config.inhibition)


def ground_activations(events: Events) -> Active:
    count = len(events.keys)
    return Active(np.zeros(count, np.int64), events.keys, np.ones(count), np.arange(count)[:, None])


def exact_activations(layer: Layer, below: Active, events: Events, window: int) -> Active:
    """A part is active where both subparts are, at its offset and within the window. In order of time."""
    starts, count = below.events[:, 0], len(events.keys)
    furthest = np.searchsorted(events.steps, events.steps[starts] + window, side="right")
    rows, second_starts = expand_ranges(starts + 1, furthest)
    offsets = events.keys[second_starts] - below.origins[rows]
    pairs, parts = _matching(layer.firsts * OFFSETS + layer.offsets, below.parts[rows] * OFFSETS + offsets)
    known = np.sort(below.parts * count + starts)
    whole = find_sorted(known, layer.seconds[parts] * count + second_starts[pairs]) != NONE
    parts, origins = parts[whole], below.origins[rows[pairs[whole]]]
    shapes = layer.shapes[parts]
    covered = np.where(shapes == NONE, NONE, events.find(origins[:, None] + shapes))
    return Active(parts, origins, np.ones(len(parts)), covered)


def approximate_activations(layer: Layer, below: Active, events: Events, config: SymCHMConfig) -> Active:
    """Hallucination: either subpart alone suggests the part, which is then matched as a whole."""
    from motivic.symchm.hallucination import match_shapes

    first_rows, first_parts = _matching(layer.firsts, below.parts)
    second_rows, second_parts = _matching(layer.seconds, below.parts)
    parts = np.concatenate([first_parts, second_parts])
    origins = np.concatenate(
        [below.origins[first_rows], below.origins[second_rows] - layer.offsets[second_parts]]
    )
    guesses = _first_of_each(parts, origins)
    parts, origins = parts[guesses], origins[guesses]
    # With rhythm, an inserted or missing note moves no other note.
    most_drift = 0 if config.rhythm else 1
    matches = match_shapes(events.keys, layer.shapes, parts, origins, most_drift, config.hallucination)
    active = Active(parts, *matches).take(matches[1] > 0)
    # Neighbouring guesses find the same notes, of which the best reading stays.
    active = active.take(_first_of_each(active.parts, active.events.max(axis=1), -active.magnitudes))
    return active.take(_first_of_each(active.parts, first_events(active.events), -active.magnitudes))


def inhibit(active: Active, event_count: int, most_shared: float) -> Active:
    """Remove activations of which stronger ones hold more than `most_shared`. Equals never inhibit."""
    if most_shared == 1:
        return active
    sizes = (active.events != NONE).sum(axis=1)
    strengths = np.round(active.magnitudes * sizes, 2)
    order = np.argsort(-strengths, kind="stable")
    held = np.zeros(event_count + 1, bool)  # the last entry stands for NONE
    kept = np.zeros(len(order), bool)
    for equals in np.split(order, np.flatnonzero(np.diff(strengths[order])) + 1):
        winners = equals[held[active.events[equals]].sum(axis=1) <= most_shared * sizes[equals]]
        kept[winners] = held[active.events[winners]] = True
        held[NONE] = False
    return active.take(kept)


def first_events(rows: Ints) -> Ints:
    return rows[np.arange(len(rows)), (rows != NONE).argmax(axis=1)]


def _matching(values: Ints, wanted: Ints) -> tuple[Ints, Ints]:
    """Every (i, j) with wanted[i] == values[j], in order of i."""
    order = np.argsort(values, kind="stable")
    rows, at = expand_ranges(*(np.searchsorted(values[order], wanted, side) for side in ("left", "right")))
    return rows, order[at]


def _first_of_each(parts: Ints, places: Ints, *ranks: NDArray[np.float64]) -> Ints:
    """One row for each distinct (part, place): that of the lowest rank."""
    order = np.lexsort((*ranks, parts, places))
    fresh = np.ones(len(order), bool)
    fresh[1:] = (np.diff(parts[order]) != 0) | (np.diff(places[order]) != 0)
    return order[fresh]
