"""The forms made of strains, repeated or not: binary, with two, and a rag's or a march's, with more."""

from itertools import pairwise

import numpy as np

from motivic.layers.form.evidence import Evidence
from motivic.layers.form.plans.homecoming import brought_home
from motivic.layers.form.plans.plan import Part, Plan, bar, bars, framed, listed, origins_of, unfolded
from motivic.layers.form.plans.reprises import rounding, roundness

ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth")
SUBDOMINANT = 5  # semitones
STRAIN = 16  # bars, unless a repeat shows another length


def binary_plan(piece: Evidence) -> Plan | None:
    count, repeats = piece.count, piece.repeats
    first = max(
        (each for each in repeats if each.start <= 4 and each.stop < 0.7 * count), key=len, default=None
    )
    ends = np.arange(max(count // 4, 4), min(count * 3 // 5, count - 4) + 1)
    if not (first or len(ends)):
        return None
    # The second part often starts like the first, in the key that has been reached.
    answers = np.sqrt(piece.heads(0)[1:].max(0).clip(0))
    fit = (
        piece.starts[ends] + 0.5 * piece.closes[ends].max(1) + 0.3 * answers[ends] + 0.5 * (2 * ends == count)
    )
    first = first or range(int(ends[fit.argmax()]))
    second = max(
        (each for each in repeats if abs(each.start - first.stop) <= 1),
        key=len,
        default=range(first.stop, count),
    )
    opening = first.start if first.start > 1 else 0
    first, second = range(opening, first.stop), range(first.stop, second.stop)
    if len(second) < 4:
        return None
    back, head = rounding(piece, first, second)
    parts = [Part(opening, "first part", "A"), Part(first.stop, "second part", "B")]
    divisions = framed(piece, parts, second.stop)
    sections = [part._replace(name=None, kind=None) if part in parts else part for part in divisions]
    sections += [Part(opening, None, "A"), Part(back, "reprise", "A")] if back else []
    # A tune's strains are not divided further.
    sections = unfolded(piece, sections) if back and not piece.is_lone_tune else []

    repeated = [piece.repeated(each.start, each.stop) for each in (first, second)]
    reason = "It has two parts, bars " + listed(
        bars(piece, each.start, each.stop) for each in (first, second)
    )
    reason += ", and each is repeated." if min(repeated) > 0.8 else "."
    key = piece.main_key(first.stop - 2, first.stop)
    reason += f" The first ends in {key}." * (key != piece.home)
    reason += f" The opening returns at bar {bar(piece, back)}." if back else ""
    rhyme = np.diagonal(piece.gains[:, first.stop - 3 : first.stop, second.stop - 3 : second.stop], 0, 1, 2)
    periods = np.mean([_parallelism(piece, each) for each in (first, second)])
    # Without a repeat, the parts must answer each other, or each be a period.
    if max(repeated) < 0.5 and periods < 0.1 and rhyme.mean(1).max() < 0.4:
        return None
    traits = {
        "first repeats": repeated[0],
        "second repeats": repeated[1],
        "outside": piece.outside(opening, second.stop),
        "first": np.log2(len(first)),
        "second": np.log2(len(second) / len(first)),
        "square": len(first) % 8 == len(second) % 4 == 0,
        "boundary": piece.starts[first.stop],
        "first ends away": key != piece.home,
        "answer": answers[first.stop],
        "rhyme": rhyme.mean(1).max(),
        "head": np.sqrt(head),
        "periods": periods,
        "homeward": np.log1p(brought_home(piece, first, range(back or second.start, count))[1]),
        "repeats": min(len(repeats), 4),
    }
    name = "rounded binary" if back else "binary"
    return Plan(name, reason, traits, unfolded(piece, divisions), sections)


def strains_plan(piece: Evidence) -> Plan | None:
    strains, count = _strains(piece), piece.count
    if len(strains) < 3:
        return None
    distinct, parts, pairs = list[range](), list[Part](), list[tuple[int, int]]()
    for before, after in pairwise([range(0), *strains, range(count, count)]):
        name = "introduction" if not before else "link" if after else "coda"
        parts += [Part(before.stop, name)] * (after.start - before.stop > 1)
    for strain in strains:
        like = next((each for each in distinct if _restated(piece, each, strain) > 0.6), strain)
        distinct += [strain] * (like is strain)
        pairs += zip(like, strain, strict=False)
        index = distinct.index(like)
        name = f"{ORDINALS[index]} strain" if index < len(ORDINALS) else "strain"
        parts.append(Part(strain.start if strain.start > 1 else 0, name, str(index)))
    if len(distinct) < 3:
        return None
    trio = next(
        (each for each in distinct[2:] if piece.in_key(each.start, each.stop, SUBDOMINANT) > 0.5), None
    )
    parts = [
        part._replace(name="trio") if trio and part.kind == str(distinct.index(trio)) else part
        for part in parts
    ]

    repeated = [piece.repeated(each.start, each.stop) > 0.8 for each in distinct]
    reason = f"It has {len(distinct)} different strains, from bars "
    reason += listed(bar(piece, each.start) for each in distinct) + ", and each is repeated" * all(repeated)
    reason += f". The trio is in {piece.main_key(trio.start, trio.stop)}." if trio else "."
    lengths, starts = np.array([len(each) for each in distinct]), [each.start for each in strains[1:]]
    traits = {
        "repeated strains": min(sum(repeated), 4),
        "repeated share": np.mean(repeated),
        "covered": sum(map(len, strains)) / count,
        "boundaries": piece.starts[starts].mean(),
        "periods": np.mean([_parallelism(piece, each) for each in distinct]),
        "trio": trio is not None,
        "ends away": 1 - piece.in_key(count - 8, count),
        "uneven": np.log2(lengths.max() / lengths.min()),
        "longest": np.log2(lengths.max()),
        "returns": min(len(strains) - len(distinct), 3),
        "ends with the opening": any(_restated(piece, each, strains[-1]) > 0.6 for each in distinct[:2]),
        "alike": np.mean([_likeness(piece, a, b) for a, b in zip(distinct, distinct[2:], strict=False)]),
        "rounded": np.mean([roundness(piece, range(a.start, b.stop)) for a, b in pairwise(distinct[:4])]),
    }
    divisions = unfolded(piece, framed(piece, parts, count))
    return Plan("strains", reason, traits, divisions, divisions, origins_of(piece, pairs), is_whole=True)


def _strains(piece: Evidence) -> list[range]:
    """The best tiling by repeats, their returns and stretches of the usual length, with links between."""
    count = piece.count
    worths = [dict[int, float]() for _ in range(count)]  # by start, and then by length
    for start in range(count):
        # It may have both of its endings.
        for length in (STRAIN, STRAIN + 1):
            if start + length <= count:
                worths[start][length] = piece.starts[[start, start + length]].sum() - 0.3 * (length - STRAIN)
    for each in piece.repeats:
        if len(each) <= 2 * STRAIN + 2:
            worths[each.start][len(each)] = 3
            for start in np.flatnonzero(piece.restated[each.start + 1, 1 : count - len(each) + 2]).tolist():
                if _restated(piece, each, range(start, start + len(each))) > 0.6:
                    worths[start].setdefault(len(each), 2)
    best: list[tuple[float, list[range]]] = [(0, [])] * (count + 1)
    for start in reversed(range(count)):
        best[start] = best[start + 1]
        for length, worth in worths[start].items():
            total, later = best[start + length]
            if (total := total + worth * length) > best[start][0]:
                best[start] = total, [range(start, start + length), *later]
    return best[0][1]


def _restated(piece: Evidence, early: range, late: range) -> float:
    return np.trace(piece.restated[early.start : early.stop, late.start : late.stop]) / len(late)


def _likeness(piece: Evidence, early: range, late: range) -> float:
    return float(np.diagonal(piece.gains[0, early.start : early.stop, late.start : late.stop]).mean())


def _parallelism(piece: Evidence, strain: range) -> float:
    """How much its second half starts like its first."""
    half = len(strain) // 2
    return _likeness(piece, strain[: max(half // 2, 1)], strain[half:])
