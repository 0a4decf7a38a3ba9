"""Builds stretches of music in one metre, from five corpora, as a folder for `load_dataset`."""

import re
import struct
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import numpy as np
import pyarrow as pa
from openscore import COPY, SCORES

from motivic.bars.downbeats import METRES
from motivic.bars.grid import COMMON_TIME, EARLY, Metre
from motivic.cli.script import Script, say
from motivic.corpus.folder import check_destination, write_dataset
from motivic.corpus.rows import NOTES_TYPE, notes_column
from motivic.errors import MotivicError
from motivic.evaluation.barlines_data import (
    Reference,
    notated_reference,
    notated_references,
    phrase_references,
)
from motivic.music.notes import ONSET, merge_notes
from motivic.music.piece import TimeSignature, Track
from motivic.reading import read_piece

CARD = Path(__file__).resolve().parent.parent / "model_cards" / "barred-pieces.md"
SCHEMA = pa.schema({"piece": pa.string(), "metre": pa.string(), "pitched": NOTES_TYPE, "drums": NOTES_TYPE})
SAME_BARS = {Metre(2, 2): COMMON_TIME, Metre(3, 2): Metre(6, 4), Metre(4, 8): Metre(2, 4)}
FEWEST_BARS, MOST_BARS, FEWEST_NOTES = 8, 128, 17
# docs/bars.md reports on other editions of these.
REPORTED = re.compile(r"Beethoven.*Op\.(18_No\.1|59_No\.3)/|Mozart.*K\.(156|458)|Schubert.*Lindenbaum")
# The configs that hold one part of another's pieces.
PARTS: dict[str, dict[str, Callable[[Track], Any]]] = {
    "songs": {"song_pianos": lambda t: t.name == "PIANO", "song_melodies": lambda t: t.name == "MELODY"},
    "lieder": {"lied_pianos": lambda t: not t.syllables, "lied_melodies": lambda t: t.syllables},
    "chorales": {"chorale_melodies": lambda t: t.name == "Soprano"},
}


def stretches(reference: Reference, tracks: list[Track]) -> Iterator[pa.Table]:
    """A row for each run of equal bars in a metre that the networks know. A barline falls at 0."""
    notes = [merge_notes(each.notes for each in tracks if each.is_drum == drum) for drum in (False, True)]
    lengths = np.diff(reference.barlines).round(2)
    for run in np.split(np.arange(len(lengths)), np.flatnonzero(np.diff(lengths)) + 1):
        for bars in np.array_split(run, len(run) // MOST_BARS + 1) if len(run) >= FEWEST_BARS else ():
            start, end = reference.barlines[[bars[0], bars[-1] + 1]]
            metre = reference.metre
            for each in reference.piece.time_signatures if reference.is_closed else ():
                written = Metre(each.numerator, each.denominator)
                if each.start < end - EARLY and written.is_valid and written.quarters == lengths[bars[0]]:
                    metre = written
            metre = SAME_BARS.get(metre, metre)
            start -= metre.quarters * (bars[0] == 0)  # room for a pickup
            cut = [each[slice(*np.searchsorted(each[:, ONSET] + EARLY, [start, end]))] for each in notes]
            if metre in METRES and metre.quarters == lengths[bars[0]] and len(cut[0]) >= FEWEST_NOTES:
                columns = (notes_column(each - (start, 0, 0, 0), np.array([0, len(each)])) for each in cut)
                yield pa.table([[reference.piece.source], [str(metre)], *columns], schema=SCHEMA)


def matching(folder: Path, *patterns: str) -> list[Path]:
    if not (files := [file for pattern in patterns for file in sorted(folder.rglob(pattern))]):
        raise MotivicError(f"{folder} holds no files that are named like {patterns[0]}")
    return [file for file in files if not REPORTED.search(file.as_posix())]


def scores(files: list[Path]) -> Iterator[Reference]:
    """Each is named without its folder, so that any copy gives the same splits."""
    for each in notated_references(files):
        yield replace(each, piece=replace(each.piece, source=Path(each.piece.source).name))


def doom_music(wads: list[Path]) -> Iterator[Reference]:
    """The MIDI files within Doom's archives, each once. Those without a signature are in 4/4."""
    names = {}
    for file in wads:
        wad = file.read_bytes()
        count, directory = struct.unpack_from("<ii", wad, 4)
        for start, size, name in struct.iter_unpack("<ii8s", wad[directory : directory + 16 * count]):
            if size and wad.startswith(b"MThd", start):
                names[wad[start : start + size]] = f"{file.name}/{name.rstrip(bytes(1)).decode()}"
    for midi, name in names.items():
        piece = read_piece(midi)
        signatures = piece.time_signatures or (TimeSignature(0, *COMMON_TIME),)
        if reference := notated_reference(replace(piece, source=name, time_signatures=signatures)):
            yield reference


@click.command(cls=Script)
@click.option("--phrases", type=COPY, required=True, help="The data set from pop909_phrases.py.")
@click.option("--lieder", type=COPY, required=True, help="A folder of github.com/OpenScore/Lieder.")
@click.option("--quartets", type=COPY, required=True, help="One of github.com/OpenScore/StringQuartets.")
@click.option("--music21", type=COPY, required=True, help="The corpus folder of music21.")
@click.option("--freedoom", type=COPY, required=True, help="The folder of Freedoom's WAD files.")
@click.option("--out", type=click.Path(path_type=Path), required=True, help="The folder to write.")
def main(phrases: Path, lieder: Path, quartets: Path, music21: Path, freedoom: Path, out: Path) -> None:
    """Build the data set that the bar finder is trained on, from local copies."""
    check_destination(out)
    corpora = {
        "songs": phrase_references(phrases, "train"),
        "bands": doom_music(matching(freedoom, "freedoom*.wad")),
        "tunes": scores(matching(music21, "oneills1850/*.abc", "ryansMammoth/*.abc")),
        "chorales": scores(matching(music21, "bach/bwv[1-3]*.mxl")),
        "lieder": scores(matching(lieder, SCORES["lieder"])),
        "quartets": scores(matching(quartets, SCORES["quartets"])),
    }
    rows: dict[str, dict[str, list]] = defaultdict(lambda: defaultdict(lambda: [SCHEMA.empty_table()]))
    for corpus, references in corpora.items():
        for reference in references:
            work = re.sub(r"(?<=\.mxl)#\d+", "", reference.piece.source)  # its movements share a split
            split = "train" if zlib.crc32(work.encode()) % 7 else "validation"
            for config, is_kept in {corpus: bool, **PARTS.get(corpus, {})}.items():
                rows[config][split] += stretches(reference, list(filter(is_kept, reference.piece.tracks)))
    tables = {name: {split: pa.concat_tables(each) for split, each in rows[name].items()} for name in rows}
    write_dataset(out, tables, CARD.read_text("utf-8"))
    counts = (f"{sum(map(len, splits.values())):,} {config}" for config, splits in tables.items())
    say(f"Wrote {out}: {', '.join(counts)}")


if __name__ == "__main__":
    main()
