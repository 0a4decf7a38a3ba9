"""Pictures of tune families: the confusion matrix, and the passages that two tunes share."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from motivic.errors import MotivicError
from motivic.music.notes import DURATION, ONSET, PITCH
from motivic.output import picture_format
from motivic.report.pages import colour
from motivic.report.plots import picture_bytes
from motivic.text import printable
from motivic.tunes.placing import Placement, accuracy, confusion
from motivic.tunes.tune import Tune, TunePair

MOST_FAMILIES = 40
LONGEST_NAME = 44


def save_confusion(result: Sequence[Placement], path: str | Path) -> Path:
    """Draw each given family against the predicted ones. Of many families, the most confused are shown.

    Args:
        result: That of `motivic.families`, with labels.
        path: A ".png" or ".svg" file, which is returned.
    """
    return picture_format(Path(path).suffix, confusion_picture).save(result, path)


def save_passages(comparison: TunePair, path: str | Path) -> Path:
    """Draw two tunes, with a band between each pair of shared passages.

    Args:
        comparison: The result of `Families.compare`.
        path: A ".png" or ".svg" file, which is returned.
    """
    return picture_format(Path(path).suffix, passages_picture).save(comparison, path)


def confusion_picture(placements: Sequence[Placement], ending: str) -> bytes:
    return picture_bytes(partial(_draw_confusion, placements), ending)


def passages_picture(pair: TunePair, ending: str) -> bytes:
    return picture_bytes(partial(_draw_passages, pair), ending)


def _draw_confusion(placements: Sequence[Placement], canvas: Figure) -> None:
    pairs = confusion(placements)
    if not pairs:
        raise MotivicError("a confusion matrix needs a family with two labelled tunes")
    mistakes: Counter[str] = Counter()
    for (given, predicted), count in sorted(pairs.items()):
        mistakes.update(dict.fromkeys((given, predicted), count * (given != predicted)))
    shown = {name: row for row, name in enumerate(sorted(dict(mistakes.most_common(MOST_FAMILIES))))}
    names = [printable(name, LONGEST_NAME) for name in shown]
    if len(mistakes) > len(shown):
        names.append(f"{len(mistakes) - len(shown):,} other families")
    counts = np.zeros((len(names), len(names)), int)
    for (given, predicted), count in pairs.items():
        if given in shown or predicted in shown:  # right and wrong would share the others' corner
            counts[shown.get(given, -1), shown.get(predicted, -1)] += count
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)

    side = 3 + 0.26 * len(names) + 0.06 * max(map(len, names))
    canvas.set_size_inches(side, side)
    axes = canvas.add_subplot()
    # Mistakes are few, and are what one looks for, so even one gets a clear tint.
    signs = 2 * np.eye(len(names)) - 1
    axes.imshow(signs * (0.3 + 0.7 * shares) * (counts > 0), cmap="RdBu", vmin=-1.2, vmax=1.2)
    for row, column in np.argwhere(counts).tolist():
        ink = "white" if shares[row, column] > 0.55 else "black"
        axes.text(column, row, str(counts[row, column]), ha="center", va="center", color=ink, size=8)
    axes.set_xticks(range(len(names)), names, rotation=90, size=8)
    axes.set_yticks(range(len(names)), names, size=8)
    edges = np.arange(len(names) - 1) + 0.5
    axes.hlines(edges, -0.5, len(names) - 0.5, "white")
    axes.vlines(edges, -0.5, len(names) - 0.5, "white")
    axes.set(xlabel="predicted family", ylabel="given family")
    canvas.suptitle(f"Leave-one-out accuracy: {accuracy(placements):.1%}\nof {pairs.total():,} tunes")


def _draw_passages(pair: TunePair, canvas: Figure) -> None:
    first, second = pair.tunes
    pitches = np.concatenate([first.melody[:, PITCH], second.melody[:, PITCH] + pair.transposition])
    pitch_range = np.array([pitches.min() - 1.5, pitches.max() + 1.5])
    canvas.set_size_inches(12, 6.5)
    upper, between, lower = canvas.subplots(3, height_ratios=(3, 1.2, 3), gridspec_kw={"hspace": 0})
    between.set(xlim=(0, 1), ylim=(0, 1))
    between.set_axis_off()
    for side, (tune, axes) in enumerate([(first, upper), (second, lower)]):
        colours = np.full(len(tune.notes), "#b5b5b5")
        for number, passage in enumerate(pair.passages):
            colours[np.isin(tune.notes, passage.occurrences[side].notes)] = colour(number)
        _draw_melody(axes, tune, colours.tolist())
        axes.set_ylim(*pitch_range - side * pair.transposition)
    upper.xaxis.set(ticks_position="top", label_position="top")
    for number, passage in enumerate(pair.passages):
        above, below = (
            np.interp(span, axes.get_xlim(), (0, 1))
            for span, axes in zip(passage.spans, (upper, lower), strict=True)
        )
        between.fill([*above, *below[::-1]], [1, 1, 0, 0], colour(number), alpha=0.35)
        between.text((above.mean() + below.mean()) / 2, 0.5, str(number + 1), ha="center", va="center")
    canvas.suptitle("Shared passages, with equal notes in colour" if pair.passages else "No shared passage")


def _draw_melody(axes: Axes, tune: Tune, colours: list[str]) -> None:
    onsets, durations, pitches = tune.melody[:, [ONSET, DURATION, PITCH]].T
    axes.barh(pitches, durations, 0.9, onsets, color=colours, edgecolor="white", linewidth=0.3)
    axes.set_xlim(onsets[0], (onsets + durations).max())
    axes.set_xlabel(f"{printable(tune.name, 2 * LONGEST_NAME)}, in quarter notes")
    axes.spines[:].set(visible=True, color="#b5b5b5")
    # The axis names some of the tune's own notes, so that they are spelled as in the tune.
    distinct = np.unique(pitches, return_index=True)[1]
    named = distinct[:: len(distinct) // 7 + 1]
    axes.set_yticks(pitches[named], tune.song.note_names(tune.notes[named]))
