"""The three plots of Wu's thesis (2023, chapter 6), drawn with matplotlib, which is slow to import."""

import io
import re
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from threading import Lock
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray
from scipy.interpolate import pchip_interpolate

from motivic.arrays import NONE, Floats, Ints, middles
from motivic.layers.form import Form, Section
from motivic.layers.motifs import PartAnalysis
from motivic.output import PICTURE_MARK
from motivic.report.pages import MOST_PLOTTED, colour, ranks_by_size
from motivic.report.projection import project
from motivic.report.titles import highest_level, title
from motivic.song import Song
from motivic.text import printable

SETTINGS: dict[Any, Any] = {
    "text.parse_math": False,  # a label may hold dollar signs
    "svg.fonttype": "none",  # text stays text, in whichever font has its script
    "svg.hashsalt": "motivic",  # the same plot gives the same file
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "legend.frameon": False,
}
MARKERS, LINES = "os^Dv<>", ("-", "--", ":")
LONGEST_NAME = 24  # of a piece, a part or a motif
LETTERS_ACROSS = 110  # that fit along the axis of bars
MOST_CURVE_POINTS, MOST_HEAT_COLUMNS = 160, 1200
_drawing = Lock()  # matplotlib's settings are the whole process's


def picture_bytes(draw: Callable[[Figure], object], ending: str) -> bytes:
    """What `draw` puts on a new canvas, as a ".png" or ".svg" file."""
    with _drawing, rc_context(SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        draw(canvas := Figure(layout="constrained"))
        metadata = {"Date": None, "Creator": PICTURE_MARK}
        canvas.savefig(file := io.BytesIO(), format=ending[1:], dpi=150, metadata=metadata)
    return file.getvalue()


def motif_plots(
    song: Song, parts: Sequence[PartAnalysis], form: Form | None, ending: str
) -> dict[str, bytes]:
    """Each part's scatter, heat map and tendency curves, by names such as "1-Piano.heat-map.png"."""

    def draw(name: str, part: PartAnalysis, canvas: Figure) -> None:
        plot, caption, inches = PLOTS[name]
        canvas.set(size_inches=inches, layout_engine="compressed")
        names = (printable(text, LONGEST_NAME) for text in (song.piece.title, part.part.name))
        plot(axes := canvas.add_subplot(title=f"{', '.join(names)}: {caption}"), part, song.grid.numbers)
        if form and name != "scatter":
            _mark_form(axes, song, highest_level(form))

    files = {}
    for number, part in enumerate(parts, 1):
        stem = "-".join([str(number), *re.findall(r"\w+", part.part.name[:40])])
        for name in PLOTS:
            files[f"{stem}.{name}{ending}"] = picture_bytes(partial(draw, name, part), ending)
    return files


def _mark_form(axes: Axes, song: Song, passages: Sequence[Section]) -> None:
    """A line where each starts, and above the plot its title or its letter, if there is room."""
    bars = np.arange(len(song.grid.edges)) - 0.5
    edges = np.interp([*(each.start for each in passages), passages[-1].end], song.grid.edges, bars)
    rooms = np.diff(edges) / len(song.grid) * LETTERS_ACROSS
    texts = [
        next((printable(text) for text in (title(each), each.symbol) if len(text) < room), "")
        for each, room in zip(passages, rooms, strict=True)
    ]
    top = axes.secondary_xaxis("top")
    top.set_xticks(middles(edges), texts)
    top.tick_params(length=0)
    axes.vlines(edges[1:-1], 0, 1, "#555555", linewidth=0.6, transform=axes.get_xaxis_transform())


def _plotted(part: PartAnalysis) -> dict[int, str]:
    """The colours of the motifs that get a row of the heat map and a curve, by their indexes."""
    ranks = ranks_by_size([len(motif.bars) for motif in part.motifs])
    return {index: colour(rank) for index, rank in enumerate(ranks) if rank < MOST_PLOTTED}


def _scatter(axes: Axes, part: PartAnalysis, numbers: Ints) -> None:
    points, motif_of_point = project(part.vectors), part.motif_of_bar[part.sounding]
    plotted = _plotted(part)
    groups = [(motif_of_point == index, _label(part, index), plotted[index]) for index in plotted]
    rare = ~np.isin(motif_of_point, [*plotted, NONE])
    groups += [(rare, "rarer motifs", "#555555"), (motif_of_point == NONE, "no motif", "#b5b5b5")]
    labels = []
    for index, (members, label, ink) in enumerate(group for group in groups if group[0].any()):
        marker = MARKERS[index % len(MARKERS)]
        x, y = points[members].T
        axes.scatter(x, y, s=55, c=ink, marker=marker, edgecolors="white", linewidths=0.5)
        labels.append(label)
    axes.spines[:].set_visible(False)
    axes.set(xticks=[], yticks=[], xlim=(-0.05, 1.05), ylim=(-0.05, 1.05), aspect="equal")
    _legend(axes, list(axes.collections), labels)


def _heat_map(axes: Axes, part: PartAnalysis, numbers: Ints) -> None:
    plotted = list(_plotted(part))
    _bar_axis(axes, part, numbers)
    axes.set_yticks(range(len(plotted)), [_label(part, index) for index in plotted])
    if plotted:
        _, presence = _averaged(part.presence[plotted], MOST_HEAT_COLUMNS)
        extent = (-0.5, len(numbers) - 0.5, len(plotted) - 0.5, -0.5)
        image = axes.imshow(
            presence, "Blues", vmin=0, vmax=1, aspect="auto", interpolation="none", extent=extent
        )
        axes.figure.colorbar(image, label="Presence", pad=0.02)


def _tendency(axes: Axes, part: PartAnalysis, numbers: Ints) -> None:
    plotted = _plotted(part)
    bars, presence = _averaged(part.presence[list(plotted)], MOST_CURVE_POINTS)
    x = np.linspace(-0.5, len(numbers) - 0.5, 8 * len(bars))
    for index, row in zip(plotted, presence, strict=True):
        # This kind of spline never overshoots, so a curve stays between 0 and 1.
        curve = pchip_interpolate([-1, *bars, len(numbers)], [row[0], *row, row[-1]], x)
        axes.plot(x, curve, color=plotted[index], linestyle=LINES[index % len(LINES)], linewidth=1.5)
    _bar_axis(axes, part, numbers)
    axes.set(ylim=(0, 1.03), ylabel="Presence")
    _legend(axes, list(axes.lines), [_label(part, index) for index in plotted])


def _averaged(presence: NDArray[np.float32], most: int) -> tuple[Floats, Floats]:
    """The middles of at most `most` stretches of bars, and the mean presence in each."""
    count = presence.shape[1]
    edges = np.linspace(0, count, min(count, most) + 1).round().astype(int)
    return middles(edges - 0.5), np.add.reduceat(presence, edges[:-1], axis=1) / np.diff(edges)


def _bar_axis(axes: Axes, part: PartAnalysis, numbers: Ints) -> None:
    rounded = MaxNLocator(12, steps=[1, 2, 4, 8], integer=True).tick_values(0, len(numbers))
    ticks = np.array(rounded, dtype=int) + int(numbers[0] == 0 and len(numbers) > 1)
    ticks = np.unique(ticks[(ticks >= 0) & (ticks < len(numbers))])
    axes.set_xticks(ticks, numbers[ticks])
    axes.set(xlabel="Bar", xlim=(-0.5, len(numbers) - 0.5))
    if not part.motifs:
        axes.text(0.5, 0.5, "No bar recurs in this part", ha="center", transform=axes.transAxes)


def _legend(axes: Axes, handles: list[Artist], labels: list[str]) -> None:
    if labels:
        axes.legend(handles, labels, loc="upper left", bbox_to_anchor=(1, 1), ncols=1 + len(labels) // 15)


def _label(part: PartAnalysis, index: int) -> str:
    return printable(part.motifs[index].label, LONGEST_NAME)


PLOTS = {
    "scatter": (_scatter, "bars by likeness (t-SNE)", (9, 6)),
    "heat-map": (_heat_map, "where each motif is present", (11, 4.5)),
    "tendency": (_tendency, "how the motifs come and go", (11, 4.5)),
}
