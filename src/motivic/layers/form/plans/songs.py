"""A song's verses and choruses, and the sections in which its tune rests."""

from itertools import groupby, pairwise

import numpy as np

from motivic.arrays import Floats
from motivic.layers.form.boundaries import Level
from motivic.layers.form.evidence import Evidence
from motivic.layers.form.plans.plan import Part, Plan, times

UNSUNG = ("intro", "interlude", "outro")


def song_sections(piece: Evidence) -> list[Part]:
    """A song's sections, with those named that have no tune. Nothing for other music.

    The `kind` of a sung one is its letter.
    """
    if not (bars := piece.bars).is_song:
        return []
    edges, letters = piece.unguided[1]
    starts, lengths, has_tune = edges[:-1], np.diff(edges), ~np.isnan(bars.tune_pitch)
    tune_bars = np.add.reduceat(has_tune, starts, dtype=float)
    # A bar of upbeat or of overhang does not make a section sung.
    is_sung = (tune_bars > lengths / 2) | (tune_bars > 4)
    is_played = np.add.reduceat(bars.chroma.any(1) & ~has_tune, starts, dtype=float) >= lengths / 2
    sung, parts = np.flatnonzero(is_sung), list[Part]()
    # Longer rests mean that the tune has passed to another part.
    if len(sung) < 2 or lengths[sung].sum() < len(bars) / 2 or starts[sung[0]] > len(bars) / 4:
        return []
    for index, start in enumerate(starts.tolist()):
        name = "intro" if index < sung[0] else "outro" if index > sung[-1] else "interlude"
        if is_sung[index] or not is_played[index]:
            parts.append(Part(start, None, str(letters[index]) if is_sung[index] else None))
        elif not parts or parts[-1].name != name:
            parts.append(Part(start, name))
    return parts


def with_song_sections(piece: Evidence, plan: Plan | None) -> Plan | None:
    """Whatever a song's form, and if it has none, it has its intro, interludes and outro."""
    if (plan and plan.sections) or not (sections := song_sections(piece)):
        return plan
    if not plan:
        return Plan(None, None, {}, [], sections, divided=_divided(piece, sections))
    edges, moved = [part.start for part in plan.divisions], {}
    for start, name, _ in sections:
        nearest = min(edges, key=lambda edge: abs(edge - start))
        start = nearest if abs(nearest - start) <= 2 else start
        moved[start] = Part(start, name)
    return plan._replace(sections=sorted(moved.values()))


def verse_chorus_plan(piece: Evidence) -> Plan | None:
    parts, count = song_sections(piece), len(piece.bars)
    spans: dict[str, list[range]] = {}
    for part, stop in zip(parts, [*(each.start for each in parts[1:]), count], strict=False):
        if part.kind:
            spans.setdefault(part.kind, []).append(range(part.start, stop))
    order = [kind for kind, _ in groupby(part.kind or part.name for part in parts)]
    sung = [kind for kind in order if kind in spans]
    recurring = [kind for kind in spans if len(spans[kind]) > 1]
    if len(spans) < 2 or not recurring:
        return None
    heights = {
        kind: float(np.nanmean(piece.bars.tune_pitch[np.concatenate(own)])) for kind, own in spans.items()
    }
    sizes = {kind: sum(map(len, own)) for kind, own in spans.items()}
    shares = {kind: size / sum(sizes.values()) for kind, size in sizes.items()}
    # The chorus lies high, is much heard, and closes a round. It seldom opens the song.
    last = next(kind for kind in reversed(sung) if kind in recurring)
    chorus = max(
        recurring,
        key=lambda kind: heights[kind] + 10 * shares[kind] + 2 * (kind == last) - 4 * (kind == sung[0]),
    )
    others = [kind for kind in spans if kind != chorus]
    verse = next((kind for kind in others[:2] if kind in recurring or shares[kind] > 0.1), others[0])
    roles, steps = {verse: "verse", chorus: "chorus"}, list(pairwise(sung))
    for kind in spans.keys() - roles.keys():
        before, after = ({pair[side] for pair in steps if pair[1 - side] == kind} for side in (0, 1))
        if sung.index(verse) < sung.index(kind) < sung.index(chorus):
            roles[kind] = "pre-chorus" if after == {chorus} else "verse"
        elif kind in recurring and before == {chorus} and sung.index(kind) == sung.index(chorus) + 1:
            roles[kind] = "chorus"  # its second half
        elif (
            chorus in after and chorus in sung[: sung.index(kind)] and sizes[kind] >= 4 and verse not in after
        ):
            roles[kind] = "bridge"
    sections = [part._replace(name=roles.get(part.kind or "", part.name)) for part in parts]

    first, own = spans[chorus][0], spans[verse][0]
    rise = heights[chorus] - heights[verse]
    reason = f"The chorus, first in bars {piece.number(first[0])}-{piece.number(first[-1])}, "
    reason += f"comes {times(len(spans[chorus]))}"
    reason += (
        " and lies higher than" if rise >= 1 else ", in turn with" if sung.count(verse) > 1 else ", beside"
    )
    reason += f" the verse of bars {piece.number(own[0])}-{piece.number(own[-1])}."
    traits = {
        "rise": np.clip(rise, -4, 6),
        "chorus": shares[chorus],
        "choruses": min(order.count(chorus), 4),
        "verses": min(order.count(verse), 3),
        "named": sum(shares[kind] for kind in roles),
        "ends with it": roles.get(last) == "chorus",
        "chorus returns": piece.restated[piece.places[first]].any(1).mean(),
        "repeats": piece.repeated(0, piece.count),
        "sung": np.log2(sum(sizes.values())),
        "away from home": 1 - piece.in_key(0, piece.count),
    }
    return Plan(
        "verse-chorus", reason, traits, _song_rounds(sections), sections, divided=_divided(piece, sections)
    )


def _divided(piece: Evidence, parts: list[Part]) -> tuple[Level, Level, Floats]:
    """The unguided levels, with the sections of one intro, interlude or outro joined."""
    phrases, (edges, letters), times = piece.unguided
    kept = edges.searchsorted([part.start for part in parts])
    return phrases, Level(np.append(edges[kept], edges[-1]), letters[kept]), times


def _song_rounds(sections: list[Part]) -> list[Part]:
    """The divisions: each runs up to the end of a chorus, or is without the tune."""
    groups: list[list[Part]] = []
    for part in sections:
        names = [each.name for each in groups[-1]] if groups else ["intro"]
        if (
            part.name in UNSUNG
            or names[-1] in UNSUNG
            or ("chorus" in names and part.name not in ("chorus", None))
        ):
            groups.append([])
        groups[-1:] = [[*(groups[-1] if groups else []), part]]
    kinds = [
        " and ".join(dict.fromkeys(part.name for part in group if part.name not in (None, "pre-chorus")))
        or None
        for group in groups
    ]
    return [
        Part(
            group[0].start,
            f"{kind} {kinds[: index + 1].count(kind)}" if kind and kinds.count(kind) > 1 else kind,
            None if kind in UNSUNG else kind,
        )
        for index, (group, kind) in enumerate(zip(groups, kinds, strict=True))
    ]
