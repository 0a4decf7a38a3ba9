"""Learns the layers from the bottom up, without labels."""

import heapq
from itertools import pairwise

import numpy as np

from motivic.arrays import NONE, Ints, expand_ranges
from motivic.errors import MotivicError
from motivic.symchm.events import Events
from motivic.symchm.inference import Active, exact_activations, ground_activations
from motivic.symchm.layers import GROUND, Layer, SymCHMConfig

CANDIDATES_PER_PART = 8
# Dense chords and huge corpora would make more pairs than memory holds, so the nearest partners go first.
MAX_PAIRS = 8_000_000
PAIRS_PER_BLOCK = 100_000
MAX_EVENTS = 2_000_000


def learn_layers(events: Events, config: SymCHMConfig) -> list[Layer]:
    """Layer 0 and those above it. They end early when nothing repeats any more."""
    if len(events.keys) > MAX_EVENTS:
        raise MotivicError(f"SymCHM learns from at most {MAX_EVENTS:,} notes, not {len(events.keys):,}")
    layers, active = [GROUND], ground_activations(events)
    while len(layers) <= config.layers:
        candidates, owners, origins = _candidates(layers[-1], active, events, config)
        chosen = _choose(_covered_events(candidates, owners, origins, events), len(events.keys), config)
        if not len(chosen):
            break
        parts = candidates.firsts[chosen], candidates.seconds[chosen], candidates.offsets[chosen]
        layers.append(layers[-1].compose(*parts))
        active = exact_activations(layers[-1], active, events, config.window)
    return layers


def _candidates(
    below: Layer, active: Active, events: Events, config: SymCHMConfig
) -> tuple[Layer, Ints, Ints]:
    """Frequent (part, part, offset), commonest first, and the candidate and origin of each co-occurrence."""
    starts = active.events[:, 0]
    steps = events.steps[starts]
    nearest = np.searchsorted(starts, starts, side="right")
    furthest = np.searchsorted(steps, steps + config.window, side="right")
    most_partners = max(MAX_PAIRS // max(len(starts), 1), 1)
    first, second = expand_ranges(nearest, np.minimum(furthest, nearest + most_partners))

    offsets, offset_ids = np.unique(active.origins[second] - active.origins[first], return_inverse=True)
    sizes = len(below), len(below), max(len(offsets), 1)
    triples = np.ravel_multi_index((active.parts[first], active.parts[second], offset_ids), sizes)
    triples, triple_ids, counts = np.unique(triples, return_inverse=True, return_counts=True)
    frequent = np.argsort(-counts, kind="stable")[: CANDIDATES_PER_PART * config.max_parts]
    frequent = frequent[counts[frequent] >= config.min_count]
    firsts, seconds, offset_ids = np.unravel_index(triples[frequent], sizes)

    # Different subparts can make one shape, which needs only one part.
    shapes = below.compose(firsts, seconds, offsets[offset_ids]).shapes
    distinct = np.sort(np.unique(shapes, axis=0, return_index=True)[1])
    # A subpart that lies wholly within the other adds nothing to it.
    below_sizes = (below.shapes != NONE).sum(axis=1)
    grows = (shapes != NONE).sum(axis=1) > np.maximum(below_sizes[firsts], below_sizes[seconds])
    distinct = distinct[grows[distinct]]
    candidate_of_triple = np.full(len(triples), NONE)
    candidate_of_triple[frequent[distinct]] = np.arange(len(distinct))
    owners = candidate_of_triple[triple_ids]
    layer = Layer(firsts[distinct], seconds[distinct], offsets[offset_ids[distinct]], shapes[distinct])
    return layer, owners[owners != NONE], active.origins[first[owners != NONE]]


def _covered_events(candidates: Layer, owners: Ints, origins: Ints, events: Events) -> list[Ints]:
    """For each candidate, the events in any of its occurrences."""
    count, blocks = len(events.keys), [np.empty(0, np.int64)]
    for start in range(0, len(owners), PAIRS_PER_BLOCK):
        block = slice(start, start + PAIRS_PER_BLOCK)
        shapes = candidates.shapes[owners[block]]
        covered = owners[block, None] * count + np.searchsorted(events.keys, origins[block, None] + shapes)
        blocks.append(_distinct(covered[shapes != NONE]))
    owners, covered = np.divmod(_distinct(np.concatenate(blocks)), max(count, 1))
    bounds = np.searchsorted(owners, np.arange(len(candidates) + 1)).tolist()
    return [covered[start:stop] for start, stop in pairwise(bounds)]


def _distinct(values: Ints) -> Ints:
    """Many times quicker than the hashing of np.unique, on values that are mostly distinct."""
    values = np.sort(values)
    return values[np.diff(values, prepend=NONE) != 0]


def _choose(covers: list[Ints], event_count: int, config: SymCHMConfig) -> Ints:
    """Greedy cover. Gains only ever fall, so a stale gain is refreshed only when it comes to the top."""
    needs = np.full(event_count, config.redundancy)
    queue = [(-len(cover), candidate) for candidate, cover in enumerate(covers)]
    heapq.heapify(queue)
    chosen: list[int] = []
    while queue and len(chosen) < config.max_parts and -queue[0][0] >= config.min_gain:
        loss, candidate = heapq.heappop(queue)
        gain = int(np.count_nonzero(needs[covers[candidate]] > 0))
        if gain < -loss:
            heapq.heappush(queue, (-gain, candidate))
        else:
            chosen.append(candidate)
            needs[covers[candidate]] -= 1
    return np.array(chosen, np.int64)
