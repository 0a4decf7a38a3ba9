"""Figures as Markdown."""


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
