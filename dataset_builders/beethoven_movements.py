"""Builds the phrases and sections of Beethoven's movements, from Taking Form, for `load_dataset`."""

import csv
import re
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np
import pyarrow as pa

from motivic.arrays import Ints
from motivic.cli.script import Script, say
from motivic.corpus.download import read_files
from motivic.corpus.folder import write_dataset
from motivic.errors import MotivicError
from motivic.evaluation.form_data import SCHEMA, SONATAS, Annotation, Passage, piece_row
from motivic.evaluation.form_names_data import NAMES, named_row
from motivic.evaluation.form_names_data import SCHEMA as NAMES_SCHEMA
from motivic.song import load_song

CARD = Path(__file__).resolve().parent.parent / "model_cards" / "beethoven-movements.md"
# The most bars in a phrase and in a section, for a finer reading and a coarser one.
READINGS = (4, 24), (8, 32)
HELD_OUT = re.compile(
    r"(?!02)\d\d-1|08-2|14-3"
)  # those of beethoven_form.py, and the best known of the others
MISNUMBERED = ("01-3", "02-1", "04-3")  # their analyses slip against the scores' bars after a repeat sign


class Start(NamedTuple):
    """Where a unit of the analysis starts."""

    beats: float  # after its barline, or before it
    level: int  # of the largest unit that starts here, from 0
    names: tuple[str, ...]  # of the units that it lies in, from the largest
    origin: int  # the bar at which this music first came


def read_starts(analysis: bytes) -> dict[int, Start]:
    """By bar. A row gives a bar, a beat and a name at each level, or equates bars as in 101-108=1-8."""
    starts: dict[int, Start] = {}
    names: tuple[str, ...] = ()
    for bars, beat, *cells in filter(None, csv.reader(analysis.decode("utf-8-sig").splitlines())):
        if not (match := re.fullmatch(r"(\d+)[ab]?(?:-(\d+))?(?:=(\d+).*)?", bars.strip())):
            continue
        bar, level = int(match[1]), next((i for i, cell in enumerate(cells) if cell.strip()), len(cells))
        if match[3]:
            shift = bar - int(match[3])
            copies = range(bar, int(match[2] or bar) + 1)
            starts |= {each: starts[each - shift] for each in copies if each - shift in starts}
            if bar in starts:
                starts[bar] = starts[bar]._replace(level=min(level, starts[bar].level))
        elif level < len(cells):
            names = (*names[:level], *(re.sub(r"['’\s]|da capo", "", cell.lower()) for cell in cells[level:]))
            number = float(beat) if re.fullmatch(r"-?[\d.]+", beat) else 1
            starts[bar] = Start(number - (number > 0), level, names, bar)
    return starts


def units(levels: dict[int, int], first: int, stop: int, longest: int) -> list[int]:
    """The first bars of the largest units that are short enough, or that have no parts."""
    inside = {bar: level for bar, level in levels.items() if first < bar < stop}
    top = min(inside.values(), default=None)
    if top is None or (stop - first <= longest and top >= 0):
        return [first]
    edges = [first, *(bar for bar, level in inside.items() if level == top), stop]
    return [bar for ends in pairwise(edges) for bar in units(levels, *ends, longest)]


def edition_numbers(numbers: Ints) -> Ints:
    """The played bars as the analysts number them: a second ending starts again where the first one did."""
    jumps = {(before, after) for before, after in pairwise(numbers.tolist()) if 1 < after - before <= 6}
    return numbers - sum((after - before - 1) * (numbers >= after) for before, after in jumps)


def movement_row(name: str, kern: bytes, analysis: bytes) -> dict[str, Any]:
    song, written = load_song(kern), read_starts(analysis)
    grid, lengths = song.grid, np.diff(song.grid.edges)
    # A bar that a repeat sign cuts in two starts with its first half.
    is_start = np.diff(grid.numbers, prepend=-1) != 0
    is_start &= (lengths > grid.quarters / 2) | np.append(False, lengths[:-1] >= grid.quarters[:-1])
    numbers = edition_numbers(grid.numbers).tolist()
    starts = {bar: written[n] for bar, n in enumerate(numbers) if is_start[bar] and n in written}
    first = int(grid.pickup > 0)
    starts[first] = written[min(written)]
    # What a repeat sign encloses is a unit above all others.
    signs = np.array([time for replay in song.piece.replays for time in (replay.first_start, *replay[:2])])
    at_signs = np.abs(signs[:, None] + 0.01 - grid.edges[sorted(starts)]) <= grid.quarters[first] / 2
    levels = {bar: -1 if at_signs[:, i].any() else starts[bar].level for i, bar in enumerate(sorted(starts))}
    beat = 4 / int(grid.metre.split("/")[1]) * (3 if re.match("(6|9|12)/", grid.metre) else 1)

    def passages(longest: int, has_labels: bool) -> list[Passage]:
        found = units(levels, first, len(grid), longest)
        times = [float(grid.edges[bar] + beat * starts[bar].beats) for bar in found[1:]]
        labels = [label(starts[bar]) * has_labels for bar in found]
        return list(map(Passage, [float(grid.edges[0]), *times], [*times, float(grid.edges[-1])], labels))

    readings = [Annotation(passages(phrase, False), passages(section, True)) for phrase, section in READINGS]
    return piece_row(name, kern, grid.metre, grid.edges[1:].tolist(), readings)


def label(start: Start) -> str:
    """Units are the same music if they have one letter within one division, or else one origin."""
    for level, name in enumerate(start.names):
        if level >= start.level and re.fullmatch("(theme)?[a-h]", name):
            return "/".join(start.names[: level + 1]).replace("recapitulation", "exposition")
    return f"bar {start.origin}"


COPY = click.Path(exists=True, path_type=Path)


@click.command(cls=Script)
@click.option("--taking-form", type=COPY, required=True, help="A folder or zip of Taking Form.")
@click.option("--kern", type=COPY, required=True, help="A folder or zip of Sapp's beethoven-piano-sonatas.")
@click.option("--forms", type=COPY, help="A CSV table of file, form and landmarks, for the config of names.")
@click.option("--out", type=click.Path(path_type=Path), required=True, help="The folder to write.")
def main(taking_form: Path, kern: Path, forms: Path | None, out: Path) -> None:
    """Build the data set of Beethoven's movements from local copies."""
    scores, splits = read_files(kern, ["sonata[0-9][0-9]-[0-9].krn"]), dict[str, list](train=[], test=[])
    for file, analysis in read_files(taking_form, ["*sonata*.csv"]).items():
        if numbers := re.search(r"sonata(\d+)\D(?:.*\D)?(\d)\.csv", file):
            name = f"{numbers[1]:0>2}-{numbers[2]}"
            if f"sonata{name}.krn" not in scores:
                raise MotivicError(f"{kern} lacks sonata{name}.krn: use a whole copy")
            if name not in MISNUMBERED:
                row = movement_row(name, scores[f"sonata{name}.krn"], analysis)
                splits["test" if HELD_OUT.fullmatch(name) else "train"].append(row)
    if not any(splits.values()):
        raise MotivicError(f"{taking_form} holds no analyses of Beethoven's sonatas")
    tables = {split: pa.Table.from_pylist(rows, SCHEMA) for split, rows in splits.items()}
    configs = {SONATAS: tables}
    if forms:
        labels = list(csv.reader(forms.read_text("utf-8-sig").splitlines()[1:]))
        if missing := sorted({file for file, *_ in labels} - scores.keys()):
            raise MotivicError(f"{forms} names {missing[0]}, which {kern} lacks")
        rows = [named_row(file, scores[file], 1, *own) for file, *own in labels]
        configs[NAMES] = {"test": pa.Table.from_pylist(rows, NAMES_SCHEMA)}
    write_dataset(out, configs, CARD.read_text("utf-8"))
    say(f"Wrote {out}: " + ", ".join(f"{len(rows)} {split} movements" for split, rows in splits.items()))


if __name__ == "__main__":
    main()
