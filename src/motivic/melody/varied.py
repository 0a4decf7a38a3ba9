"""Finds the places where a voice goes much as a figure does.

An alignment grows outwards from any three notes of a voice that go as three notes of the figure do. Every
figure and every place advances together, one note at a time, so that numpy does the work.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from motivic.arrays import NONE, Floats, Ints, expand_ranges
from motivic.melody.alignment import (
    EXCESS,
    MISSING,
    ORNAMENT,
    RETURN,
    Alignments,
    Figures,
    interval_likeness,
    rhythm_cost,
    scale_steps,
    shortest_way,
)
from motivic.melody.lines import NO_LINK, Voices

OTHER_PART = 150  # the excess of a step from one part into another
SEEDS = 4  # alignments grow from so many of a figure's first notes, and from its middle
COMPLETION = 0.5  # earned for reaching an end of the figure
GIVE_UP = 1.4  # an alignment stops growing once it has lost this much
LEAST_SHARE = 0.3  # of what an exact statement earns

Form = tuple[int, float]  # -1 for an inversion or else 1, and the factor on the note values


def aligned(
    voices: Voices,
    sought: Figures,
    figures: Ints,
    signs: Ints,
    stretches: Floats,
    counts: Ints,
    notes: Ints,
    models: Ints,
) -> Alignments:
    """Alignments with these columns, and with the excess and the ornaments of each step."""
    before = np.arange(len(notes)) - 1
    before[np.cumsum(counts) - counts] += 1
    sources, places = notes[before], voices.place_in_voice
    excesses = np.where(
        voices.parts[sources] == voices.parts[notes], voices.excesses(sources, notes), OTHER_PART
    )
    # Notes of the same voice are ornaments only where they cut short a note of the figure.
    is_short = 4 * voices.lengths[sources] < 3 * np.repeat(stretches, counts) * sought.lengths[models[before]]
    may_add = (is_short if sought.has_rhythm else voices.is_solo[notes]) & (excesses == NO_LINK)
    added = (
        may_add
        * (voices.voice[notes] == voices.voice[sources])
        * (places[notes] - places[sources] - 1).clip(0)
    )
    excesses *= (sources != notes) & (added == 0)
    return Alignments(voices, sought, figures, signs, stretches, counts, notes, models, excesses, added)


def varied(voices: Voices, figures: Figures, forms: Sequence[Form]) -> Alignments:
    """The places where a voice goes much as a figure does, in each of the `forms`."""
    owners, signs, stretches, seed_models, seed_notes = _seeds(voices, figures, forms)
    sizes, firsts = figures.sizes[owners], figures.firsts[owners]
    shifts = np.cumsum(sizes) - sizes - firsts  # from a place in the figures to one in `found`
    found = np.full(sizes.sum(), NONE)
    found[shifts + seed_models] = seed_notes
    # Each seed has two growing tips: all those that go backwards, and then all that go forwards.
    seeds, ways = np.tile(np.arange(len(owners)), 2), np.repeat([-1, 1], len(owners))
    ends, best, furthest = np.append(firsts, firsts + sizes - 1), np.zeros(len(seeds)), seed_models[seeds]
    live = np.flatnonzero(furthest != ends)
    note, model, total = seed_notes[seeds[live]], furthest[live], np.zeros(len(live))
    target, slip = model + ways[live], np.zeros(len(live), np.int64)
    while len(live):
        seed, way = seeds[live], ways[live]
        wanted = signs[seed] * figures.interval(figures.pitches[target] - figures.pitches[model])
        gaps = stretches[seed] * np.abs(figures.ticks[target] - figures.ticks[model])
        chosen, gains, errors = _best_step(voices, figures, note, way, wanted, gaps, slip)
        is_found, is_last = gains > -MISSING, target == ends[live]
        total += np.maximum(gains, -MISSING)
        found[shifts[seed] + target] = np.where(is_found, chosen, NONE)
        worth = total + COMPLETION * is_last
        better = np.flatnonzero(is_found & (worth > best[live]))
        best[live[better]], furthest[live[better]] = worth[better], target[better]
        note, model = np.where(is_found, chosen, note), np.where(is_found, target, model)
        kept = np.flatnonzero(~is_last & (total > best[live] - GIVE_UP))
        live, note, model, total = live[kept], note[kept], model[kept], total[kept]
        target, slip = (target + way)[kept], (errors * is_found)[kept]
    best -= COMPLETION * ((furthest == ends) & (best > 0))
    earned, reach = best.reshape(2, -1).sum(axis=0), furthest.reshape(2, -1)
    kept = np.flatnonzero((earned >= np.maximum(LEAST_SHARE * (sizes - 1), 0.9)) & (reach[1] - reach[0] >= 2))
    rows, models = expand_ranges(reach[0][kept], reach[1][kept] + 1)
    notes = found[shifts[kept][rows] + models]
    counts = np.bincount(rows[notes != NONE], minlength=len(kept))
    whole = owners[kept], signs[kept], stretches[kept], counts
    return aligned(voices, figures, *whole, notes[notes != NONE], models[notes != NONE])


def _best_step(
    voices: Voices, figures: Figures, note: Ints, way: Ints, wanted: Ints, gaps: Floats, slip: Ints
) -> tuple[Ints, Floats, Ints]:
    """The likelier next note, of the voice's own and the nearest on time; its earnings and pitch error."""

    def beside(notes: Ints) -> Ints:
        return np.where(way > 0, voices.following[notes], voices.preceding[notes])

    tick, pitch, part, own = voices.ticks[note], voices.pitches[note], voices.parts[note], beside(note)

    def earnings(notes: Ints) -> tuple[Floats, Ints]:
        leaps = figures.interval(voices.pitches[notes] - pitch)
        errors = leaps - wanted
        return np.maximum(interval_likeness()[wanted, leaps], RETURN * (errors == -slip)), errors

    own_gains, own_errors = earnings(own)
    if figures.has_rhythm:
        own_gains -= rhythm_cost(way * (voices.ticks[own] - tick), gaps)
        due = tick + way * np.maximum(gaps + 0.5, 1).astype(np.int64)
        other = voices.nearest(due, pitch + wanted, part)
        is_there = voices.ticks[other] == due
        costs = EXCESS * np.where(voices.parts[other] == part, NO_LINK, OTHER_PART)
    else:
        other = beside(own)
        is_there, costs = (own != NONE) & (other != NONE), np.full(len(note), 3 * ORNAMENT)
    gains, errors = earnings(other)
    gains, own_gains = np.where(is_there, gains - costs, -MISSING), np.where(own == NONE, -MISSING, own_gains)
    is_own = own_gains >= gains
    return np.where(is_own, own, other), np.maximum(own_gains, gains), np.where(is_own, own_errors, errors)


def _seeds(voices: Voices, figures: Figures, forms: Sequence[Form]) -> tuple[Ints, Ints, Floats, Ints, Ints]:
    """The figure, sign, stretch, note of the figure and note of the piece from which each alignment grows."""
    known, starts = _three_notes(voices, figures.has_rhythm, figures.octaves)
    owners, places = expand_ranges(0 * figures.sizes, figures.sizes - 2)
    is_seed = (places < SEEDS) | (places == figures.sizes[owners] // 2)
    owners, places = np.repeat(owners[is_seed], len(forms)), np.repeat(places[is_seed], len(forms))
    signs, stretches = (np.tile(column, is_seed.sum()) for column in zip(*forms, strict=True))
    models = figures.firsts[owners] + places + np.arange(3)[:, None]
    gaps = np.rint(stretches * np.diff(figures.ticks[models], axis=0)).astype(np.int64)
    leaps = signs * np.diff(figures.pitches[models], axis=0)
    wanted = _codes(gaps, leaps, figures.has_rhythm, figures.octaves)
    seeds, hits = expand_ranges(known.searchsorted(wanted), known.searchsorted(wanted, "right"))
    notes = starts[hits]
    # Seeds that lie along one voice as they do along the figure would grow into the same alignment.
    diagonals = (owners * len(forms) + np.arange(len(owners)) % len(forms))[seeds] * (len(voices) + 128)
    distinct = np.unique(diagonals + voices.place_in_voice[notes] - places[seeds], return_index=True)[1]
    seeds = seeds[distinct]
    return owners[seeds], signs[seeds], stretches[seeds], models[0, seeds], notes[distinct]


@lru_cache(maxsize=1)
def _three_notes(voices: Voices, has_rhythm: bool, octaves: bool) -> tuple[Ints, Ints]:
    """The sorted codes of each three notes of a voice or a top line, and the first of those notes."""
    notes, afters = np.arange(len(voices)), (voices.following, voices.following_on_top)
    own, top = (np.stack([notes, after, after[after]]) for after in afters)
    runs = np.hstack([own, top[:, (own != top).any(axis=0)]])
    runs = runs[:, (runs != NONE).all(axis=0)]
    gaps, leaps = np.diff(voices.ticks[runs], axis=0), np.diff(voices.pitches[runs], axis=0)
    order = np.argsort(codes := _codes(gaps, leaps, has_rhythm, octaves), kind="stable")
    return codes[order], runs[0, order]


def _codes(gaps: Ints, leaps: Ints, has_rhythm: bool, octaves: bool) -> Ints:
    """One number for each pair of steps: their rhythm and contour, or else their steps along the scale."""
    leaps = leaps if octaves else shortest_way(leaps)
    kinds = np.minimum(gaps, 4095) * 3 + np.sign(leaps) + 1 if has_rhythm else scale_steps(leaps) + 128
    return kinds[0] << 16 | kinds[1]
