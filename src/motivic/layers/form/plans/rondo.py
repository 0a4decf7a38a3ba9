"""A rondo: a refrain returns after each episode. In a sonata rondo, the first episode comes home."""

from itertools import pairwise

import numpy as np

from motivic.layers.form.evidence import Evidence
from motivic.layers.form.plans.homecoming import brought_home, homecoming_words
from motivic.layers.form.plans.plan import Part, Plan, at_bars, bar, bars, framed, origins_of, unfolded
from motivic.layers.form.plans.reprises import NEW, SHORTEST, Reading, readings, restating, settled, shared

COMES_HOME = 2.5  # the least strength of an episode's transposed return


def rondo_plan(piece: Evidence) -> Plan | None:
    if not (found := readings(piece, 2)):
        return None
    _, first, reprises = max(found, key=lambda each: _fit(piece, each))
    # A glance at the refrain belongs to an episode, or to the coda.
    second = sorted(each.restated for each in reprises)[-2]
    if second < SHORTEST:
        return None
    least = min(second, max(SHORTEST, len(first) // 4))
    reprises = settled(piece, first, [each for each in reprises if each.restated >= least])
    refrains = [first, *(each.span for each in reprises)]
    episodes = [range(before.stop, after.start) for before, after in pairwise(refrains)]
    opener, lengths, end = episodes[0], sorted(map(len, episodes)), refrains[-1].stop

    novelty = 1 - np.mean([shared(piece, first, each) for each in episodes])
    if novelty < NEW:
        return None

    late = range(episodes[1].start + len(episodes[1]) // 2, piece.count)
    chain, homeward = brought_home(piece, opener[len(opener) // 4 :], late)
    chain = chain if homeward > COMES_HOME else []
    if chain and chain[-1].later > end >= chain[0].later - len(opener):
        episodes.append(range(end, end := min(chain[-1].later + chain[-1].length, piece.count)))
    # The refrain comes second where what opens the piece is an episode, and returns.
    lead = range(first.start)
    leads = len(lead) >= 8 and any(shared(piece, lead, each) > 0.5 for each in episodes)
    episodes = [lead] * leads + episodes
    kinds, pairs = list[str](), [pair for each in refrains[1:] for pair in restating(piece, first, each)]
    for episode in episodes:
        like = [each for each in episodes[: len(kinds)] if shared(piece, each, episode) > 0.5]
        like += [opener] * bool(chain and chain[-1].later in episode)
        pairs += restating(piece, like[0], episode) if like else []
        kinds.append(kinds[episodes.index(like[0])] if like else f"episode {len(set(kinds)) + 1}")
    pairs += [(each.first + step, each.later + step) for each in chain for step in range(each.length)]
    parts = [Part(each.start, "refrain", "refrain") for each in refrains]
    parts += [Part(each.start, kind, kind) for each, kind in zip(episodes, kinds, strict=True)]

    numbers = [bar(piece, each.start) for each in reprises]
    is_written_out = min(np.diff([bar(piece, first.stop - 1), *numbers])) > 0
    reason = f"The refrain of bars {bars(piece, first.start, first.stop)} returns "
    reason += "in whole or in part " * (min(each.restated for each in reprises) < 0.7 * len(first))
    reason += f"{at_bars(numbers)}, with episodes between." if is_written_out else "after each episode."
    reason += f" Of the first episode, {homecoming_words(piece, chain)}." if chain else ""
    around = [len(each) for each in piece.repeats if each.start < first.stop < each.stop]
    traits = {
        "second head": np.sqrt(sorted(each.head for each in reprises)[-2]),
        "second return": np.log2(second),
        "second return's share": second / len(first),
        "first return's share": reprises[0].restated / len(first),
        "in one stretch": np.log1p(sorted(piece.strongest_return(first, each) for each in refrains[1:])[-2]),
        "episodes are new": novelty,
        "returns": min(len(reprises), 4),
        "refrain": np.log2(len(first)),
        "closes": piece.closures[first.stop] + piece.in_key(first.stop - 2, first.stop),
        "kinds of episode": min(len(set(kinds)), 3),
        "second episode": np.log2(lengths[-2] / len(first)),
        "first episode": np.log2(len(opener)),
        "longest episode": lengths[-1] / piece.count,
        "episode repeats": max(shared(piece, opener, each) for each in episodes if each.start > opener.start),
        "coda": 1 - end / piece.count,
        "introduction": first.start / piece.count * (not leads),
        "within a repeat": max(around, default=0) / piece.count,
        "homeward": np.log1p(homeward),
    }
    divisions = unfolded(piece, framed(piece, parts, end))
    return Plan("sonata rondo" if chain else "rondo", reason, traits, divisions, (), origins_of(piece, pairs))


def _fit(piece: Evidence, reading: Reading) -> float:
    """A short episode that comes again, between the same neighbours, is the middle of a larger refrain."""
    fit, first, reprises = reading
    opener = range(first.stop, reprises[0].start)
    later = (range(before.stop, after.start) for before, after in pairwise(reprises))
    is_middle = len(opener) <= len(first) + 2 and any(shared(piece, opener, each) > 0.7 for each in later)
    return fit + sum(each.restated - SHORTEST for each in reprises) - 2 * len(first) * is_middle
