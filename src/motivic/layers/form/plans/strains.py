"""The forms that consist of repeated strains: binary, with two, and that of a rag or a march, with more."""

from itertools import pairwise

import numpy as np

from motivic.layers.form.evidence import Evidence
from motivic.layers.form.plans.plan import (
    ORDINALS,
    Part,
    Plan,
    bar,
    bars,
    framed,
    listed,
    origins_of,
    unfolded,
)
from motivic.layers.form.plans.sonata import brought_home

SUBDOMINANT = 5


def _strains(piece: Evidence) -> list[range]:
    """The repeats that have no others within them."""
    return [
        each
        for each in piece.repeats
        if not any(
            other != each and each.start <= other.start and other.stop <= each.stop + 1
            for other in piece.repeats
        )
    ]


def binary_plan(piece: Evidence) -> Plan | None:
    strains, count = _strains(piece), piece.count
    if not strains or strains[0].stop > count - 4:
        return None
    first = strains[0]
    second = next((each for each in strains[1:] if each.start <= first.stop + 1), range(first.stop, count))
    opening = first.start if first.start > 1 else 0
    places = np.arange(second.start + max(2, len(second) // 5), second.stop - 2)
    heads = np.append(piece.heads(opening)[0][places] + 0.5 * piece.starts[places], 0)
    back = int(places[heads.argmax()]) if heads.max() > 1.1 else None
    divisions = framed(
        piece, [Part(opening, "first part", "A"), Part(first.stop, "second part", "B")], second.stop
    )
    sections = [
        part._replace(name=None, kind=None) if part.kind in ("A", "B") else part for part in divisions
    ]
    reason = f"Bars {bars(piece, opening, first.stop)} are repeated, and "
    reason += (
        f"{'so are' if second in strains else 'are answered by'} bars {bars(piece, first.stop, second.stop)}."
    )
    if back:
        reason += f" The opening returns at bar {bar(piece, back)}."
        sections += [Part(opening, None, "A"), Part(back, "reprise", "A")]
    traits = {
        "second repeats": piece.repeated(second.start, second.stop),
        "outside": 1 - (second.stop - opening) / count,
        "first": np.log2(len(first)),
        "second": np.log2(len(second) / len(first)),
        "first ends away": 1 - piece.in_key(first.stop - 2, first.stop),
        "head": np.sqrt(max(heads.max(), 0)),
        "homeward": np.log1p(brought_home(piece, first, range(back or second.stop, count))[1]),
        "strains": min(len(strains), 4),
    }
    name = "rounded binary" if back else "binary"
    return Plan(name, reason, traits, unfolded(piece, divisions), unfolded(piece, sections) if back else ())


def strains_plan(piece: Evidence) -> Plan | None:
    strains, count = _strains(piece), piece.count
    if len(strains) < 2:
        return None
    spans = [*strains]
    # Between them lie strains that return unrepeated, and links.
    for before, after in pairwise([range(0), *strains, range(count, count)]):
        start = before.stop
        while start < after.start:
            fitting = [
                len(each)
                for each in strains
                if start + len(each) <= after.start + 2
                and np.diagonal(piece.restated[each.start : each.stop, start:]).mean() > 0.6
            ]
            stop = min(start + fitting[0], after.start) if fitting else after.start
            spans += [range(start, stop)] * (stop - start > 1 or not start)
            start = stop
    spans.sort(key=lambda each: each.start)
    shortest, distinct, parts, pairs = (
        0.7 * min(map(len, strains)),
        list[range](),
        [],
        list[tuple[int, int]](),
    )
    for span in spans:
        like = [
            each
            for each in distinct
            if np.diagonal(piece.restated[each.start : each.stop, span.start : span.stop]).sum()
            > 0.6 * len(span)
        ]
        if len(span) < shortest:
            name = "introduction" if not span.start else "coda" if span is spans[-1] else "link"
            parts.append(Part(span.start, name, f"{name} {span.start}"))
            continue
        distinct += [span] * (not like)
        pairs += zip(like[0], span, strict=False) if like else []
        index = distinct.index(like[0] if like else span)
        parts.append(
            Part(span.start, f"{ORDINALS[index]} strain" if index < len(ORDINALS) else "strain", str(index))
        )
    if len(distinct) < 3:
        return None
    trio = next(
        (
            index
            for index, each in enumerate(distinct)
            if index > 1 and piece.in_key(each.start, each.stop, SUBDOMINANT) > 0.5
        ),
        None,
    )
    parts = [part._replace(name="trio") if part.kind == str(trio) else part for part in parts]
    repeated = [each for each in distinct if each in strains]
    reason = f"It has {len(distinct)} different strains, "
    reason += f"from bars {listed(bar(piece, each.start) for each in distinct)}, "
    reason += "and each is repeated." if repeated == distinct else f"and repeats {len(repeated)} of them."
    reason += f" The trio is in {piece.main_key(distinct[trio].start, distinct[trio].stop)}." if trio else ""
    lengths = np.array([len(each) for each in distinct])
    traits = {
        "repeated strains": min(len(repeated), 4),
        "repeated share": len(repeated) / len(distinct),
        "uneven": np.log2(lengths.max() / lengths.min()),
        "longest": np.log2(lengths.max()),
        "returns": min(len(pairs) / lengths.sum(), 1),
        "ends with the opening": piece.restated[distinct[0].start : distinct[1].stop, -int(lengths[0]) :]
        .any(0)
        .mean(),
        "alike": np.mean(
            [
                np.diagonal(piece.gains[0, a.start : a.stop, b.start : b.stop]).mean()
                for a, b in zip(distinct, distinct[2:], strict=False)
            ]
        ),
    }
    divisions = unfolded(piece, parts)
    return Plan("strains", reason, traits, divisions, divisions, origins_of(piece, pairs), is_whole=True)
