"""Writes the passages that the theme encoder's settings are chosen on. No test set holds any of this music.

They are only ever scored, never trained on. The variations' places and the folk figures are model-labelled.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import click
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from motivic.arrays import Floats, Ints
from motivic.cli.script import Script, say
from motivic.corpus.folder import list_splits, read_split
from motivic.corpus.rows import PASSAGE_SCHEMA, passage_row
from motivic.music.notes import ONSET, PITCH, as_notes
from motivic.reading import read_piece

# Where each variation starts, and from there the edges of its strains' phrases, in quarter notes as played.
VARIATIONS = {
    "sq9396439.mxl#3": ((0, 64, 128, 192, 256, 320), (0, 8, 16), (32, 48)),  # Beethoven, op. 18 no. 5
    "sq8928855.mxl#4": ((0, 40, 80, 120, 160, 200, 240), (0, 8), (16, 28)),  # Brahms, op. 67
    "sq8509238.mxl#2": ((0, 72, 144, 216), (0, 8, 16), (32, 40, 52)),  # Haydn, op. 20 no. 4
    "sq10307350.mxl#2": ((0, 104), (0, 16), (32, 48, 68)),  # Haydn, op. 74 no. 2
    "sq7294793.mxl#4": ((0, 144, 288, 432), (0, 12, 24), (48, 72, 96)),  # Mozart, K. 421
    "sq7078259.mxl": ((0, 72, 144, 216, 440), (0, 8, 16), (32, 40, 52)),  # Mozart, K. 464
    "sq7397765.mxl#2": ((0, 192, 384, 576, 768), (0, 32), (64, 96, 128)),  # Schubert, D. 810
    "12-1": ((0, 51, 102, 153, 204, 255), (0, 6, 12), (24, 39)),  # Beethoven, op. 26
    "n10op74_04": (range(0, 480, 80), (0, 16), (32, 56)),  # Beethoven, op. 74
    "wa03op05no3b_Allegretto": (range(0, 320, 64), (0, 8, 16), (32, 48)),  # J. C. Bach
    "wa07op17no1a_Minuetto_Con_Variatione": (range(0, 648, 108), (0, 12, 24), (48, 60, 78)),
    "26op26no2b": (range(0, 1152, 128), (0, 16, 32), (64, 96)),  # Koželuh
}
SOURCES = {"openscore": "quartets", "beethoven-movements": "sonatas", "dilemmadata": "DLC"}
MOST_ALIKE = 12  # phrases on one progression
CELL_NOTES = 6  # of a fugue's subject
LONGEST_MOTIF = 24  # in notes
FAMILY_SIZES, FIGURE_NOTES = range(6, 30), (3, 4, 4, 5, 5, 6, 8)
LEAST_MATCH = 0.6  # of a figure's notes, which another tune must have in the same place

Row = dict[str, Any]


def variations(data: Path) -> Iterator[Row]:
    """The phrases of real variations, each labelled with its place in the theme."""
    pieces = {}
    for source, config in SOURCES.items():
        for split in list_splits(data / source)[config]:
            table = read_split(data / source, config, split)
            for number, name in enumerate(Path(each).name for each in table["piece"].to_pylist()):
                if name in VARIATIONS and name not in pieces:
                    pieces[name] = table.slice(number, 1).to_pylist()[0]
    for name, (starts, *strains) in VARIATIONS.items():
        if "file" in (row := pieces[name]):
            notes = read_piece(row["file"]).pitched_notes
        else:
            notes = as_notes([note for track in row.get("tracks", [row]) for note in track["notes"]])
        for first, last in (phrase for strain in strains for phrase in pairwise(strain)):
            for start in starts:
                own = notes[(notes[:, ONSET] >= start + first) & (notes[:, ONSET] < start + last)]
                yield passage_row(f"{name} {start}", name, f"{name} {first}", own)


def progressions(data: Path) -> Iterator[Row]:
    """Four bars from the start of a phrase, labelled with their roots: one harmony in real textures."""
    found: dict[str, dict[str, Floats]] = defaultdict(dict)
    for piece in read_split(data / "dilemmadata", "DLC", "train").to_pylist():
        notes, barlines, chords = np.array(piece["notes"]), np.array(piece["barlines"]), piece["chords"]
        changes = np.array([chord["start"] for chord in chords])
        for start in piece["phrase_starts"] or ():
            edges = barlines[barlines >= start][:5]
            if len(edges) < 5 or np.ptp(np.diff(edges)) or edges[0] - start > np.diff(edges)[0] / 2:
                continue
            times = np.linspace(edges[0], edges[-1], 8, endpoint=False) + np.diff(edges)[0] / 5
            roots = [chords[place - 1]["root"] for place in changes.searchsorted(times)]
            own = notes[(notes[:, ONSET] >= start) & (notes[:, ONSET] < start + edges[-1] - edges[0])]
            if None not in roots and len(set(roots)) > 1 and len(own):
                found[str([(root - roots[0]) % 12 for root in roots])][piece["piece"]] = own
    for label, pieces in found.items():
        for name in list(pieces)[:MOST_ALIKE] * (len(pieces) > 2):
            yield passage_row(name, label, label, pieces[name])


def played_motifs(data: Path) -> Iterator[Row]:
    """JKUPDD's short patterns, and the cells of fugue subjects. Exact transpositions are kept once."""
    found = []
    for fugue in read_split(data / "fugues", "fugues", "test").to_pylist():
        for entry in fugue["entries"]:
            voice = np.array(fugue["voices"][entry["voice"]])
            times = voice[:, ONSET] - entry["onset"]
            own = voice[(times >= 0) & (times <= entry["length"])]
            for first in range(0, len(own) - CELL_NOTES // 2, CELL_NOTES):
                found.append((fugue["piece"], first, own[first : first + CELL_NOTES]))
    for piece in read_split(data / "jkupdd", "monophonic", "test").to_pylist():
        notes = np.array(piece["notes"])
        for pattern in piece["patterns"]:
            for points in map(np.array, pattern["occurrences"]):
                own = notes[np.isclose(notes[:, None, [ONSET, PITCH]], points, atol=0.01).all(2).any(1)]
                if 2 < len(own) <= LONGEST_MOTIF:
                    found.append((piece["piece"], pattern["label"], own))
    distinct = {
        (song, label, (own - own[0] * [1, 0, 1]).round(2).tobytes()): own for song, label, own in found
    }
    for (song, label, _), own in distinct.items():
        yield passage_row(song, song, f"{song} {label}", np.insert(own, 3, 64, axis=1))


def folk_figures(data: Path) -> Iterator[Row]:
    """Figures of one tune, and the notes that stand in their place in the other tunes of its family."""
    families, random = defaultdict(list), np.random.default_rng(0)
    for tune in read_split(data / "mtc", "mtc-fs-inst", "train").to_pylist():
        if tune["type"] == "vocal":
            families[tune["family"]].append((tune["id"], np.array(tune["notes"])))
    for family, tunes in families.items():
        if len(tunes) not in FAMILY_SIZES:
            continue
        model, size = tunes[0][1], random.choice(FIGURE_NOTES)
        # A figure starts the tune, or follows a long note.
        gaps = np.diff(model[:, ONSET])
        first = random.choice([0, *1 + np.flatnonzero(gaps[: -size - 1] > np.median(gaps))])
        for name, notes in tunes:
            places, matches = (each[first : first + size] for each in aligned(model, notes))
            if matches.mean() >= LEAST_MATCH and places[-1] - places[0] >= 2:
                yield passage_row(name, family, family, notes[places[0] : places[-1] + 1])


def aligned(model: Floats, tune: Floats) -> tuple[Ints, Ints]:
    """For each note of `model`, its place in `tune` and whether it is the same, in the key that fits best."""
    keys = np.median(tune[:, PITCH]) // 1 - np.median(model[:, PITCH]) // 1 + np.arange(-4, 5)
    gains = 2 * (tune[:, PITCH] - model[:, None, PITCH] == keys[:, None, None]) + 0.5
    totals = np.zeros((len(keys), len(model) + 1, len(tune) + 1))
    for row in range(len(model)):
        best = np.maximum(totals[:, row, 1:], totals[:, row, :-1] + gains[:, row])
        totals[:, row + 1, 1:] = np.maximum.accumulate(best, axis=1)
    key, column = totals[:, -1, -1].argmax(), len(tune)
    places, matches = np.zeros((2, len(model)), int)
    for row in reversed(range(len(model))):
        column = totals[key, row + 1].searchsorted(totals[key, row + 1, column])
        places[row] = max(column - 1, 0)
        if totals[key, row + 1, column] > totals[key, row, column]:
            column -= 1
            matches[row] = gains[key, row, column] > 1
    return places, matches


@click.command(cls=Script)
@click.option(
    "--data",
    type=click.Path(path_type=Path),
    required=True,
    help="The folder that holds openscore, beethoven-movements, dilemmadata, fugues, jkupdd and mtc.",
)
@click.option("--out", type=click.Path(path_type=Path), required=True, help="The folder to write.")
def main(data: Path, out: Path) -> None:
    """Write four Parquet files for `motivic evaluate benchmark`."""
    out.mkdir(parents=True, exist_ok=True)
    for rows in (folk_figures, played_motifs, progressions, variations):
        table = pa.Table.from_pylist(list(rows(data)), PASSAGE_SCHEMA)
        pq.write_table(table, file := out / f"{rows.__name__}.parquet")
        say(f"Wrote {file}: {len(table):,} passages")


if __name__ == "__main__":
    main()
