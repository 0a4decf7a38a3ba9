"""Lays figures against the notes of a piece, wherever they might be stated.

Exact statements are looked up note by note, whatever the voices. Varied ones grow outwards from any three
notes of a voice that have the rhythm and contour of three notes of the figure. Every figure and every place
advances together, one note at a time, so that numpy does the work and nothing needs compiling.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cache, cached_property

import numpy as np

from motivic.arrays import NONE, Flags, Floats, Ints, expand_ranges
from motivic.melody.figure import Figure
from motivic.melody.voices import Voices

# A step from note to note earns up to 1 for its interval, less these costs.
OFF_VOICE, OTHER_PART, ORNAMENT = 0.1, 0.5, 0.25
OTHER_RHYTHM = 0.7  # for a note at least twice or half as long as it should be
MISSING = 0.5  # a note that is not there earns nothing, and costs this
RETURN = 0.9  # earned by a step back into the key, after one wrong note
COMPLETION = 0.5  # for reaching an end of the figure
GIVE_UP = 1.4  # a statement stops growing once it has lost this much
LEAST_SHARE = 0.3  # of what an exact statement earns

Form = tuple[int, float]  # -1 for an inversion or else 1, and the factor on the note values


class Figures:
    """Figures end to end in flat arrays. All have rhythm or none has, and likewise octaves."""

    def __init__(self, figures: Sequence[Figure]) -> None:
        self.has_rhythm, self.octaves = figures[0].has_rhythm, figures[0].octaves
        self.sizes = np.array([len(figure) for figure in figures])
        self.firsts = np.cumsum(self.sizes) - self.sizes
        self.pitches = np.concatenate([figure.pitches for figure in figures])
        self.ticks = np.concatenate([figure.ticks for figure in figures])
        self.lengths = np.concatenate([figure.lengths for figure in figures])

    def __len__(self) -> int:
        return len(self.sizes)

    def interval(self, semitones: Ints) -> Ints:
        """Without octaves, an interval is taken the shortest way round."""
        return semitones if self.octaves else (semitones + 6) % 12 - 6


@dataclass(frozen=True)
class Alignments:
    """Possible statements. The first four arrays have an entry for each, and the last two for each note."""

    figures: Ints
    signs: Ints  # -1 for an inversion
    stretches: Floats
    counts: Ints  # of notes found
    notes: Ints  # in the voices
    models: Ints  # the place in `Figures` of the note that each stands for

    def __len__(self) -> int:
        return len(self.figures)

    @classmethod
    def joined(cls, groups: Sequence["Alignments"]) -> "Alignments":
        return cls(*(np.concatenate([getattr(g, field.name) for g in groups]) for field in fields(cls)))

    @cached_property
    def firsts(self) -> Ints:
        """Where each begins in `notes`."""
        return np.cumsum(self.counts) - self.counts

    @cached_property
    def lasts(self) -> Ints:
        return self.firsts + self.counts - 1

    @cached_property
    def owners(self) -> Ints:
        """The alignment of each entry of `notes`."""
        return np.repeat(np.arange(len(self)), self.counts)

    def take(self, rows: Ints) -> "Alignments":
        places = expand_ranges(self.firsts[rows], self.lasts[rows] + 1)[1]
        figures, signs, stretches, counts = self.figures, self.signs, self.stretches, self.counts
        return Alignments(
            figures[rows], signs[rows], stretches[rows], counts[rows], self.notes[places], self.models[places]
        )

    def total(self, values: Floats | Flags | Ints) -> Floats:
        """The sum over each alignment, of values that run parallel to `notes`."""
        return np.add.reduceat(values, self.firsts, dtype=np.float64)


@cache
def interval_likeness() -> Floats:
    """[wanted, found] in semitones, with falling intervals at negative indexes: 1 for the same interval."""
    semitones = np.roll(np.arange(-127, 128), -127)
    wanted, found = semitones[:, None], semitones[None]
    error, same_way = np.abs(wanted - found), wanted * found > 0
    are_leaps = (np.abs(wanted) > 2) & (np.abs(found) > 2)
    cases = (
        (error == 0, 1.0),
        (same_way & (error == 1) & (scale_steps(wanted) == scale_steps(found)), 0.88),
        (same_way & (error == 1), 0.7),
        (same_way & are_leaps & (error <= 3), 0.6),
        (error == 12, 0.5),
        (same_way & (are_leaps | (error <= 3)), 0.35),
        (same_way | (error <= 2) & (wanted * found == 0), 0.0),
    )
    return np.select([case for case, _ in cases], [likeness for _, likeness in cases], -0.4)


def scale_steps(semitones: Ints) -> Ints:
    """The usual size of an interval in steps of the scale: 1 for either second, 2 for either third."""
    return np.sign(semitones) * ((np.abs(semitones) * 7 + 5) // 12)


def rhythm_cost(gaps: Ints, wanted: Floats) -> Floats:
    """For gaps in ticks between onsets. Tuplets are rounded, so one tick out is no error."""
    errors = np.maximum(np.abs(gaps - wanted) - 1, 0) / np.maximum(np.minimum(gaps, wanted), 1)
    return OTHER_RHYTHM * np.sqrt(np.minimum(errors, 1))


def exact_in_rhythm(voices: Voices, figures: Figures) -> Alignments:
    """Every place where all of a figure's notes sound on time, in any key."""
    owners, starts = np.divmod(np.arange(len(figures) * len(voices)), len(voices))
    gaps, leaps = np.diff(figures.ticks), figures.interval(np.diff(figures.pitches))
    trail, done = [starts], [_whole(figures, owners[:0], np.zeros((0, 2), np.int64))]
    while len(owners):
        steps = figures.firsts[owners] + len(trail) - 1
        ticks, pitches = voices.ticks[trail[-1]] + gaps[steps], voices.pitches[trail[-1]] + leaps[steps]
        notes = voices.nearest(ticks, pitches, voices.parts[trail[-1]])
        kept = np.flatnonzero((voices.ticks[notes] == ticks) & (voices.pitches[notes] == pitches))
        owners, trail = owners[kept], [column[kept] for column in (*trail, notes)]
        if (is_whole := figures.sizes[owners] == len(trail)).any():
            done.append(_whole(figures, owners[is_whole], np.column_stack(trail)[is_whole]))
            owners, trail = owners[~is_whole], [column[~is_whole] for column in trail]
    return Alignments.joined(done)


def whole_lines(figures: Figures, notes: Ints) -> Alignments:
    """Rows of notes that each stand for all of the one figure."""
    return _whole(figures, np.zeros(len(notes), np.int64), notes)


def _whole(figures: Figures, owners: Ints, notes: Ints) -> Alignments:
    models = figures.firsts[owners, None] + np.arange(notes.shape[1])
    ones = np.ones_like(owners)
    return Alignments(
        owners, ones, np.ones(len(owners)), figures.sizes[owners], notes.ravel(), models.ravel()
    )


def varied(voices: Voices, figures: Figures, forms: Sequence[Form], seeds: int = 4) -> Alignments:
    """The places where a voice goes much as a figure does, in each of the `forms`.

    They grow from the figure's middle, and from as many of its first notes as there are `seeds`.
    """
    owners, signs, stretches, seed_models, seed_notes = _seeds(voices, figures, forms, seeds)
    sizes, firsts = figures.sizes[owners], figures.firsts[owners]
    shifts = np.cumsum(sizes) - sizes - firsts  # from a place in the figures to one in `found`
    found = np.full(sizes.sum(), NONE)
    found[shifts + seed_models] = seed_notes
    earned, reach = np.zeros(len(owners)), []
    for way, ends in ((-1, firsts), (1, firsts + sizes - 1)):
        best, furthest = np.zeros(len(owners)), seed_models.copy()
        live = np.flatnonzero(seed_models != ends)
        note, model, total = seed_notes[live], seed_models[live], np.zeros(len(live))
        target, slip = model + way, np.zeros(len(live), np.int64)
        while len(live):
            wanted = signs[live] * figures.interval(figures.pitches[target] - figures.pitches[model])
            gaps = stretches[live] * np.abs(figures.ticks[target] - figures.ticks[model])
            chosen, gains, errors = _best_step(voices, figures, note, way, wanted, gaps, slip)
            is_found, is_last = gains > -MISSING, target == ends[live]
            total += np.maximum(gains, -MISSING)
            found[shifts[live] + target] = np.where(is_found, chosen, NONE)
            worth = total + COMPLETION * is_last
            better = np.flatnonzero(is_found & (worth > best[live]))
            best[live[better]], furthest[live[better]] = worth[better], target[better]
            note, model = np.where(is_found, chosen, note), np.where(is_found, target, model)
            kept = np.flatnonzero(~is_last & (total > best[live] - GIVE_UP))
            live, note, model, total = live[kept], note[kept], model[kept], total[kept]
            target, slip = target[kept] + way, (errors * is_found)[kept]
        earned += best - COMPLETION * ((furthest == ends) & (best > 0))
        reach.append(furthest)
    kept = np.flatnonzero((earned >= np.maximum(LEAST_SHARE * (sizes - 1), 0.9)) & (reach[1] - reach[0] >= 2))
    rows, models = expand_ranges(reach[0][kept], reach[1][kept] + 1)
    notes = found[shifts[kept][rows] + models]
    counts = np.bincount(rows[notes != NONE], minlength=len(kept))
    return Alignments(
        owners[kept], signs[kept], stretches[kept], counts, notes[notes != NONE], models[notes != NONE]
    )


def _best_step(
    voices: Voices, figures: Figures, note: Ints, way: int, wanted: Ints, gaps: Floats, slip: Ints
) -> tuple[Ints, Floats, Ints]:
    """The likelier next note, of the voice's own and the nearest on time; its earnings and pitch error."""
    neighbours = voices.following if way > 0 else voices.preceding
    tick, pitch, part, own = voices.ticks[note], voices.pitches[note], voices.parts[note], neighbours[note]

    def earnings(notes: Ints) -> tuple[Floats, Ints]:
        leaps = figures.interval(voices.pitches[notes] - pitch)
        errors = leaps - wanted
        return np.maximum(interval_likeness()[wanted, leaps], RETURN * (errors == -slip)), errors

    own_gains, own_errors = earnings(own)
    if figures.has_rhythm:
        own_gains -= rhythm_cost(way * (voices.ticks[own] - tick), gaps)
        due = tick + way * np.maximum(gaps + 0.5, 1).astype(np.int64)
        other = voices.nearest(due, pitch + wanted, part)
        is_there, costs = (
            voices.ticks[other] == due,
            2 * OFF_VOICE + OTHER_PART * (voices.parts[other] != part),
        )
    else:
        other = neighbours[own]
        is_there, costs = (own != NONE) & (other != NONE), 3 * ORNAMENT
    gains, errors = earnings(other)
    gains, own_gains = np.where(is_there, gains - costs, -MISSING), np.where(own == NONE, -MISSING, own_gains)
    is_own = own_gains >= gains
    return np.where(is_own, own, other), np.maximum(own_gains, gains), np.where(is_own, own_errors, errors)


def _seeds(
    voices: Voices, figures: Figures, forms: Sequence[Form], count: int
) -> tuple[Ints, Ints, Floats, Ints, Ints]:
    """The figure, sign, stretch, note of the figure and note of the piece from which each alignment grows."""

    def codes(gaps: Ints, leaps: Ints) -> Ints:
        """One number for each pair of steps."""
        if figures.has_rhythm:
            kinds = np.minimum(gaps, 4095) * 3 + np.sign(figures.interval(leaps)) + 1
        else:
            kinds = scale_steps(figures.interval(leaps)) + 128
        return kinds[0] << 16 | kinds[1]

    runs = [np.stack([np.arange(len(voices)), after, after[after]]) for after in voices.next_notes]
    runs[1] = runs[1][:, (runs[0] != runs[1]).any(axis=0)]
    triples = np.hstack([run[:, (run != NONE).all(axis=0)] for run in runs])
    known = codes(np.diff(voices.ticks[triples], axis=0), np.diff(voices.pitches[triples], axis=0))
    order = np.argsort(known, kind="stable")

    owners, places = expand_ranges(0 * figures.sizes, figures.sizes - 2)
    is_seed = (places < count) | (places == figures.sizes[owners] // 2)
    owners, places = np.repeat(owners[is_seed], len(forms)), np.repeat(places[is_seed], len(forms))
    signs, stretches = (np.tile(column, is_seed.sum()) for column in zip(*forms, strict=True))
    models = figures.firsts[owners] + places + np.arange(3)[:, None]
    gaps = np.rint(stretches * np.diff(figures.ticks[models], axis=0)).astype(np.int64)
    wanted = codes(gaps, signs * np.diff(figures.pitches[models], axis=0))
    seeds, hits = expand_ranges(*(known[order].searchsorted(wanted, side) for side in ("left", "right")))
    notes = triples[0, order[hits]]
    # Seeds that lie along one voice as they do along the figure would grow into the same alignment.
    diagonals = (owners * len(forms) + np.arange(len(owners)) % len(forms))[seeds] * (len(voices) + 128)
    distinct = np.unique(diagonals + voices.place_in_voice[notes] - places[seeds], return_index=True)[1]
    seeds = seeds[distinct]
    return owners[seeds], signs[seeds], stretches[seeds], models[0, seeds], notes[distinct]
