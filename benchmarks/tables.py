"""Figures as Markdown."""

from typing import NamedTuple


class Target(NamedTuple):
    what: str
    wanted: str
    measured: str
    is_met: bool


def duration(seconds: float) -> str:
    if seconds < 0.1:
        return f"{float(f'{1000 * seconds:.2g}'):g} ms"
    return f"{seconds:.2g} s" if seconds < 9.95 else f"{seconds:.0f} s"


def cost(seconds: float, megabytes: float, warm_seconds: float | None = None) -> str:
    warm = "" if warm_seconds is None else f" / {duration(warm_seconds)}"
    return f"{duration(seconds)}{warm}, {megabytes:,.0f} MB"


def table(title: str, headings: list[str], rows: list[list[str]]) -> str:
    header, *body = (f"| {' | '.join(cells)} |" for cells in [headings, *rows])
    return "\n".join([f"## {title}", "", header, "|---" * len(headings) + "|", *body])


def targets_table(targets: list[Target]) -> str:
    rows = [
        [what, wanted, measured, "yes" if is_met else "**no**"] for what, wanted, measured, is_met in targets
    ]
    return table("Targets", ["", "Target", "Measured", "Met"], rows)
