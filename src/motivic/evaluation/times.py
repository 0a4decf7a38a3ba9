"""Compares the times at which something was found with those at which it was labelled."""

from collections.abc import Sequence


def matches(wanted: Sequence[float], offered: Sequence[float], tolerance: float) -> int:
    """How many times of two sorted lists pair off, one to one."""
    hits = at = 0
    # On a line, giving each time the earliest free match makes as many matches as there can be.
    for time in wanted:
        while at < len(offered) and offered[at] < time - tolerance - 1e-6:
            at += 1
        if at < len(offered) and offered[at] <= time + tolerance + 1e-6:
            hits, at = hits + 1, at + 1
    return hits


def times_f1(wanted: Sequence[float], offered: Sequence[float], tolerance: float) -> float:
    """F1 of their `matches`. Two empty lists agree."""
    count = len(wanted) + len(offered)
    return 2 * matches(wanted, offered, tolerance) / count if count else 1.0
