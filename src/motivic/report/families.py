"""Pictures of tune families: the confusion matrix, and the passages that two tunes share."""

import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from motivic.errors import MotivicError, UsageError
from motivic.music.notes import DURATION, ONSET, PITCH, Notes
from motivic.output import atomic_path
from motivic.report.figures import FORMATS
from motivic.report.plots import SETTINGS
from motivic.report.style import COLOURS
from motivic.report.text import printable
from motivic.tunes import Comparison, Families

MOST_FAMILIES = 40
LONGEST_NAME = 44
NOTE_NAMES = ("C", "C♯", "D", "E♭", "E", "F", "F♯", "G", "A♭", "A", "B♭", "B")


def save_confusion(result: Families, path: str | Path) -> Path:
    """Draw each given family against the predicted ones. Of many families, the most confused are shown."""
    confusion = result.confusion
    if not confusion:
        raise MotivicError("a confusion matrix needs a family with two labelled tunes")
    mistakes: Counter[str] = Counter()
    for (given, predicted), count in sorted(confusion.items()):
        mistakes.update(dict.fromkeys((given, predicted), count * (given != predicted)))
    shown = {name: row for row, name in enumerate(sorted(dict(mistakes.most_common(MOST_FAMILIES))))}
    names = [printable(name, LONGEST_NAME) for name in shown]
    if len(mistakes) > len(shown):
        names.append(f"{len(mistakes) - len(shown):,} other families")
    counts = np.zeros((len(names), len(names)), int)
    for (given, predicted), count in confusion.items():
        if given in shown or predicted in shown:  # right and wrong would share the others' corner
            counts[shown.get(given, -1), shown.get(predicted, -1)] += count
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)

    side = 3 + 0.26 * len(names) + 0.06 * max(map(len, names))
    with _picture(path, (side, side)) as figure:
        axes = figure.add_subplot()
        # Mistakes are few, and are what one looks for, so even one gets a clear tint.
        signs = 2 * np.eye(len(names)) - 1
        axes.imshow(signs * (0.3 + 0.7 * shares) * (counts > 0), cmap="RdBu", vmin=-1.2, vmax=1.2)
        for row, column in np.argwhere(counts).tolist():
            colour = "white" if shares[row, column] > 0.55 else "black"
            axes.text(column, row, str(counts[row, column]), ha="center", va="center", color=colour, size=8)
        axes.set_xticks(range(len(names)), names, rotation=90, size=8)
        axes.set_yticks(range(len(names)), names, size=8)
        edges = np.arange(len(names) - 1) + 0.5
        axes.hlines(edges, -0.5, len(names) - 0.5, "white")
        axes.vlines(edges, -0.5, len(names) - 0.5, "white")
        axes.set(xlabel="predicted family", ylabel="given family")
        figure.suptitle(f"Leave-one-out accuracy: {result.accuracy:.1%}\nof {confusion.total():,} tunes")
    return Path(path)


def save_passages(comparison: Comparison, path: str | Path) -> Path:
    """Draw both tunes, with a band between each pair of passages."""
    melodies = [tune.melody for tune in comparison.tunes]
    pitches = np.concatenate([melodies[0][:, PITCH], melodies[1][:, PITCH] + comparison.transposition])
    pitch_range = np.array([pitches.min() - 1.5, pitches.max() + 1.5])
    with _picture(path, (12, 6.5)) as figure:
        upper, between, lower = figure.subplots(3, height_ratios=(3, 1.2, 3), gridspec_kw={"hspace": 0})
        between.set(xlim=(0, 1), ylim=(0, 1))
        between.set_axis_off()
        for side, axes in enumerate((upper, lower)):
            colours = np.full(len(melodies[side]), "#b5b5b5")
            for number, passage in enumerate(comparison.passages):
                colours[passage.equal_notes[:, side]] = COLOURS[number % len(COLOURS)]
            _draw_melody(axes, melodies[side], colours.tolist())
            axes.set_ylim(*pitch_range - side * comparison.transposition)
            axes.set_xlabel(f"{printable(comparison.tunes[side].name, 2 * LONGEST_NAME)}, in quarter notes")
        upper.xaxis.set(ticks_position="top", label_position="top")
        for number, passage in enumerate(comparison.passages):
            above, below = (
                np.interp(span, axes.get_xlim(), (0, 1))
                for span, axes in zip(passage.spans, (upper, lower), strict=True)
            )
            between.fill([*above, *below[::-1]], [1, 1, 0, 0], COLOURS[number % len(COLOURS)], alpha=0.35)
            between.text((above.mean() + below.mean()) / 2, 0.5, str(number + 1), ha="center", va="center")
        figure.suptitle(
            "Shared passages, with equal notes in colour" if comparison.passages else "No shared passage"
        )
    return Path(path)


def _draw_melody(axes: Axes, melody: Notes, colours: list[str]) -> None:
    onsets, durations = melody[:, ONSET], melody[:, DURATION]
    axes.barh(melody[:, PITCH], durations, 0.9, onsets, color=colours, edgecolor="white", linewidth=0.3)
    axes.set_xlim(onsets[0], (onsets + durations).max())
    axes.spines[:].set(visible=True, color="#b5b5b5")
    axes.yaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.yaxis.set_major_formatter(lambda pitch, _: f"{NOTE_NAMES[int(pitch) % 12]}{int(pitch) // 12 - 1}")


@contextmanager
def _picture(path: str | Path, inches: tuple[float, float]) -> Iterator[Figure]:
    format = Path(path).suffix[1:].lower()
    if format not in FORMATS:
        raise UsageError(f"{path}: pictures are saved as {' or '.join(FORMATS)}")
    with rc_context(SETTINGS), warnings.catch_warnings(), atomic_path(path) as partial:
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=inches, layout="constrained")
        yield figure
        figure.savefig(partial, format=format, dpi=130, metadata={"Date": None})
