"""Saves the three figures of Wu's thesis (2023, chapter 6) as pictures."""

import re
from pathlib import Path

from motivic.errors import UsageError
from motivic.motifs.results import SongAnalysis
from motivic.output import atomic_path

FORMATS = ("png", "svg")


def save_figures(analysis: SongAnalysis, folder: str | Path, format: str = "png") -> list[Path]:
    """Write each part's scatter, heat map and tendency curves, named like "1-Piano.heat-map.png".

    The names do not tell pieces apart, so give each piece its own folder.
    """
    if format not in FORMATS:
        raise UsageError(f"figures are saved as {' or '.join(FORMATS)}, not as {format!r}")
    from motivic.report import plots  # matplotlib takes most of a second to import

    paths = []
    for number, part in enumerate(analysis.parts, 1):
        stem = "-".join([str(number), *re.findall(r"\w+", part.part.name[:40])])
        for name in plots.PLOTS:
            paths.append(Path(folder) / f"{stem}.{name}.{format}")
            with atomic_path(paths[-1]) as partial:
                plots.save_plot(name, analysis.song, part, partial, format)
    return paths
