"""What the patterns model reads of an alignment, and how it is run."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from motivic.arrays import Flags, Floats, Ints, logistic
from motivic.melody.alignment import FAR, LIKE, Alignments
from motivic.melody.lines import Voices
from motivic.models.runner import load_network
from motivic.music.notes import TICKS_PER_QUARTER as QUARTER

Traits = Mapping[str, NDArray]  # each with one value for each case


def judge(head: str, traits: Traits) -> Floats:
    """The chance of each case, by one head of the patterns model: "statements" or "motifs"."""
    inputs = dict.fromkeys(("statements", "motifs"), np.zeros(0, np.float32))
    inputs[head] = np.array(list(traits.values()), np.float32).ravel()
    return logistic(load_network("patterns")(**inputs)[f"{head}_odds"])


def statement_traits(found: Alignments) -> Traits:
    """What tells a statement from a chance likeness. Its setting is held against that of the best one."""
    voices, sought, notes, steps = found.music, found.sought, found.notes, found.sizes - 1
    assert isinstance(voices, Voices)
    starts, ends, is_step = notes[found.firsts], notes[found.lasts], found.steps(notes) != 0
    order = np.lexsort((-voices.pitches[starts], voices.ticks[starts], -found.scores.round(2), found.figures))
    best = order[found.figures[order].searchsorted(found.figures)]

    def mean(values: Floats | Flags | Ints) -> Floats:
        return found.total(values) / found.counts

    def loss(values: Floats) -> Floats:
        return np.maximum(values[best] - values, 0)

    # In nats, how unlikely this piece would be to follow the figure so far by its own habits.
    rhythm, contour, interval = voices.surprises[:, np.roll(notes, 1)] * is_step
    is_same_way, is_near = np.sign(found.leaps) == np.sign(found.wanted), abs(found.leaps - found.wanted) <= 1
    evidence = found.total(rhythm * (found.lateness == 0) + is_same_way * (contour + interval * is_near))
    lags, covered = found.origins - found.origins[best], mean(voices.is_covered[notes])
    rests = np.clip((np.roll(sought.ticks, -1) - sought.ticks - sought.lengths) / QUARTER, 0, 1)
    # How many places are as good tells a figure that is everywhere from one that is rare.
    ranks = found.figures * 2 - found.scores
    rivals = np.diff(np.sort(ranks).searchsorted([found.figures * 2 - 1.25, ranks + 0.02]), axis=0)[0]
    # Statements come in runs, so one is likelier beside a good one, and less likely across it.
    is_plain = (found.signs > 0) & (found.stretches == found.stretches[best])
    times, bar = found.figures * FAR + found.origins, voices.period
    spans = (sought.ticks[sought.firsts + sought.sizes - 1] - sought.ticks[sought.firsts])[
        found.figures
    ] * found.stretches
    good = np.sort(np.append(times[(found.scores >= LIKE) & is_plain], [-FAR, FAR * len(sought)]))
    since = times - good[good.searchsorted(times - 0.6 * spans) - 1]
    until = good[good.searchsorted(times + 0.6 * spans)] - times
    nearest = np.minimum(
        times - good[good.searchsorted(times) - 1], good[good.searchsorted(times + 1)] - times
    )
    return {
        "score": found.scores,
        "best score": found.scores[best],
        "size": np.log(found.sizes),
        "evidence": np.log1p(evidence),
        "share of evidence": np.minimum(evidence / (evidence[best] + 1), 2),
        "rivals": np.log1p(rivals),
        "wrong intervals": found.wrong_leaps / steps,
        "wrong ways": found.total(~is_same_way) / steps,
        "steps for leaps": found.total((np.abs(found.leaps) > 2) != (np.abs(found.wanted) > 2)) / steps,
        "lateness": found.total(found.lateness) / steps,
        "head missing": (found.models[found.firsts] - sought.firsts[found.figures]) / steps,
        "share covered": found.spans / found.sizes,
        "ornaments": found.total(found.added > 0) / steps,
        "excess": np.log1p(mean(found.excesses)),
        "strays": mean(is_step & (voices.following[np.roll(notes, 1)] != notes)),
        "other lengths": mean(found.other_lengths),
        "other rests": mean(np.abs(voices.rest_after[notes] - rests[found.models])),
        "inverted": found.signs < 0,
        "stretched": found.stretches != found.stretches[best],
        "opening": voices.opening[starts],
        "closing": voices.closing[ends],
        "weaker opening": loss(voices.opening[starts]),
        "weaker closing": loss(voices.closing[ends]),
        "hidden": covered,
        "more hidden": loss(-covered),
        "inner": mean(voices.is_inner[notes]),
        "same place in the beat": lags % QUARTER == 0,
        "same place in the bar": lags % bar == 0,
        "same place in two bars": lags % (2 * bar) == 0,
        "follows one": 1 / (1 + since / (spans + QUARTER)),
        "precedes one": 1 / (1 + until / (spans + QUARTER)),
        "bars from one": np.maximum(
            *((lag % bar == 0) / (1 + lag / (spans + 2 * bar)) for lag in (since, until))
        ),
        "across one": nearest < 0.9 * spans,
    }
