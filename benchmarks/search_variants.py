"""How often a passage finds its other versions first among thousands of pieces, and false alarms.

The index holds POP909, OpenScore's songs, Bach's chorales and Ryan's fiddle tunes from music21's corpus, and
the originals that the queries should find. No query comes from a file in the index, and each is transposed.
"""

import csv
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
from search_transposed import full_passages

import motivic
from motivic.bars import cut_bars
from motivic.collection import Hits
from motivic.evaluation.intervals import bootstrap_interval
from motivic.song import Song

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
HELD_OUT_SONGS = 100
# The index has the scores of Beethoven's sonatas up to this one, and of every other fugue, by its BWV number.
LAST_SONATA, FUGUES = 16, range(846, 870)
# Performances of pieces that the index has under another name.
TWINS = {
    "Bach-Prelude-bwv_846": "bwv846",
    "Beethoven-Piano_Sonatas-8-2": "pathetique-2",
    "Beethoven-Piano_Sonatas-14-3": "moonlight-3",
    "Mozart-Piano_Sonatas-11-3": "alla-turca",
}
# Each variation of this set is in a key of its own.
CHANGING_KEYS = "Bo34"


class Query(NamedTuple):
    kind: str
    file: Path
    relative: str = ""  # a pattern for the files of its other versions
    same_key: bool = False  # as those
    passages: int = 1


def corpus(name: str, pattern: str) -> list[Path]:
    return sorted(Path(find_spec("music21").origin).with_name("corpus").glob(f"{name}/{pattern}"))


def folk_families(data: Path) -> list[list[Path]]:
    folder, families = data / "mtc-ann/MTC-ANN-2.0.1", defaultdict(list)
    for name, family in csv.reader((folder / "metadata/MTC-ANN-tune-family-labels.csv").read_text().split()):
        families[family].append(folder / f"krn/{name}.krn")
    return list(families.values())


def pop_songs(data: Path) -> list[Path]:
    return sorted((data / "pop909").rglob("[0-9][0-9][0-9].mid"))


def collection(data: Path, lieder: Path, tavern: Path) -> list[Path]:
    known = sorted(file for file in (data / "well-known").iterdir() if file.suffix != ".csv")
    return [
        *pop_songs(data)[:-HELD_OUT_SONGS],
        *sorted(lieder.rglob("*.mxl")),
        *corpus("bach", "*.mxl"),
        *corpus("ryansMammoth", "*.abc"),
        *(file for file in known if "easy" not in file.name),
        data / "beethoven-movements/kern",
        data / "fugues/kern",
        *sorted(tavern.rglob("*00_01_score.krn")),
        *(family[0] for family in folk_families(data)),
    ]


def queries(data: Path, quartets: Path, tavern: Path) -> Iterator[Query]:
    for file in sorted((data / "well-known").glob("*-easy.mxl")):
        yield Query(file.stem, file, file.name.replace("-easy", ""), True, 100)
    for file in sorted((data / "asap").rglob("*.mid")):
        scores = [TWINS[file.stem]] if file.stem in TWINS else []
        if (sonata := re.fullmatch(r"Beethoven.*-(\d+)-(\d)", file.stem)) and int(sonata[1]) <= LAST_SONATA:
            scores.append(f"sonata{int(sonata[1]):02}-{sonata[2]}")
        if (fugue := re.search(r"Fugue-bwv_(\d+)", file.stem)) and int(fugue[1]) in FUGUES[::2]:
            scores.append(f"wtc1f{FUGUES.index(int(fugue[1])) + 1:02}")
        kind = "performances" if scores else "strangers: performances"
        yield Query(kind, file, "|".join(scores), bool(scores), 3 if scores else 1)
    for theme in sorted(tavern.rglob("*00_01_score.krn")):
        for file in sorted(theme.parent.glob("*_01_score.krn"))[1:]:
            yield Query("variations", file, theme.name, CHANGING_KEYS not in theme.name)
    for first, *others in folk_families(data):
        yield from (Query("folk variants", file, first.name) for file in others[::2])
    yield from (Query("strangers: pop songs", file) for file in pop_songs(data)[-HELD_OUT_SONGS:])
    for file in sorted(quartets.rglob("*.mxl"))[::20]:
        yield Query("strangers: quartets", Path(f"{file}#1"), passages=12)
    yield from (Query("strangers: Palestrina", file) for file in corpus("palestrina", "*.krn")[::26])


def passages(song: Song, length: int, most: int, random: np.random.Generator) -> list[tuple[int, int]]:
    """Some that do not overlap, by their bars' numbers."""
    numbers = song.grid.numbers
    starts = full_passages(cut_bars(song.notes, song.grid).note_counts, length)[::length]
    found = sorted({(int(numbers[start]), int(numbers[start + length - 1])) for start in starts})
    found = [(first, last) for first, last in found if last - first == length - 1]
    return [found[each] for each in sorted(random.permutation(len(found))[:most])]


def transposed(song: Song, semitones: int) -> Song:
    parts = [replace(part, notes=part.notes + np.array([0, 0, semitones, 0])) for part in song.parts]
    return replace(song, parts=parts, fixed_grid=song.grid)


def outcomes(query: Query, hits: Hits, shift: int) -> Iterator[tuple[str, bool]]:
    related = [hit for hit in hits if query.relative and re.search(query.relative, hit.file)]
    if query.relative:
        yield "first", hits[0] in related
        yield "first and beyond chance", hits[0] in related and bool(hits[0].beyond_chance)
    if query.same_key and related and related[0].beyond_chance:
        yield "true transposition", (related[0].semitones + shift) % 12 == 0
    yield "false alarm", any(hit.beyond_chance for hit in hits if hit not in related)


@click.command(help=__doc__)
@click.argument("data", type=FOLDER, envvar="MOTIVIC_DATA")
@click.option("--lieder", type=FOLDER, required=True, help="OpenScore's songs.")
@click.option("--quartets", type=FOLDER, required=True, help="OpenScore's string quartets.")
@click.option("--tavern", type=FOLDER, required=True, help="TAVERN's sets by Beethoven.")
@click.option("--index", type=click.Path(path_type=Path), help="Keep the index here, or use this one.")
@click.option("--bars", "lengths", type=int, multiple=True, default=[4, 8], help="Of a passage.")
@click.option("--by", type=click.Choice(["tune", "texture"]), default="tune")
def main(
    data: Path, lieder: Path, quartets: Path, tavern: Path, index: Path | None, lengths: list[int], by: str
) -> None:
    results, random = defaultdict(list), np.random.default_rng(1)
    with tempfile.TemporaryDirectory() as scratch:
        if not (index := index or Path(scratch, "index")).exists():
            print(motivic.index(collection(data, lieder, tavern), index, progress=True))
        for query in queries(data, quartets, tavern):
            shift = int(random.integers(-6, 6))
            try:
                song = transposed(motivic.load_song(query.file), shift)
            except motivic.MotivicError as error:
                print(f"Left out: {error}")
                continue
            for length in lengths:
                for bars in passages(song, length, query.passages, random):
                    for measure, outcome in outcomes(query, motivic.search(index, song, bars, by=by), shift):
                        results[query.kind, length, measure].append((outcome, str(query.file)))
                        results["all", length, measure].append((outcome, str(query.file)))
    for (kind, length, measure), rows in sorted(results.items()):
        share, low, high = bootstrap_interval(*zip(*rows, strict=True))
        print(f"{kind:25}{length} bars  {measure:25}{share:6.1%} ({low:.1%} to {high:.1%}) of {len(rows)}")


if __name__ == "__main__":
    main()
