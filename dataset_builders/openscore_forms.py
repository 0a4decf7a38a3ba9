"""Builds OpenScore's quartet movements and songs, with the names that their forms may have.

quartet_forms.csv is model-labelled, from titles and common knowledge. No musician has checked it.
"""

import csv
import io
import re
import zipfile
import zlib
from collections import defaultdict
from pathlib import Path

import click
import pyarrow as pa

from motivic.cli.script import Script, say
from motivic.corpus.download import read_files
from motivic.corpus.folder import check_destination, write_dataset
from motivic.errors import MotivicError
from motivic.evaluation.form_names_data import NAMES, SCHEMA, named_row
from motivic.layers.form.names import NO_NAME

CARD = Path(__file__).resolve().parent.parent / "model_cards" / "openscore-forms.md"
LABELS = Path(__file__).with_name("quartet_forms.csv")
WELL_KNOWN = ("sq7353137.mxl", "sq8796660.mxl")  # Mozart's K. 458 and Haydn's op. 20 no. 6
ONE_SONG_IN, ONE_TEST_IN = 3, 4
OPENING, RUN = 20, 5  # notes


def song_forms(score: bytes) -> str:
    """What the voice tells: whether it has several verses of words, and whether its opening returns."""
    with zipfile.ZipFile(io.BytesIO(score)) as archive:
        text = archive.read(max(archive.infolist(), key=lambda file: file.file_size)).decode()
    parts = re.findall(r"<part id=.*?</part>", text, re.S)
    voice = max(parts, key=lambda part: part.count("<lyric"))
    sung = [note for note in re.findall(r"<note[ >].*?</note>", voice, re.S) if "<lyric" in note]
    if sum(note.count("<lyric") > 1 for note in sung) > 0.75 * len(sung):
        return "strophic"
    steps = "".join(step for note in sung for step in re.findall(r"<step>(\w)", note))
    returns = sum(steps[start : start + RUN] in steps[OPENING + RUN :] for start in range(OPENING))
    if returns < OPENING / 8 and "<repeat" not in voice:
        return NO_NAME
    return f"strophic|ternary|AABA|binary|rondo|{NO_NAME}"


COPY = click.Path(exists=True, path_type=Path)


@click.command(cls=Script)
@click.option("--lieder", type=COPY, required=True, help="A folder or zip of github.com/OpenScore/Lieder.")
@click.option("--quartets", type=COPY, required=True, help="One of github.com/OpenScore/StringQuartets.")
@click.option("--out", type=click.Path(path_type=Path), required=True, help="The folder to write.")
def main(lieder: Path, quartets: Path, out: Path) -> None:
    """Build the data set of named forms from local copies."""
    check_destination(out)
    scores, songs = read_files(quartets, ["sq[0-9]*.mxl"]), read_files(lieder, ["lc[0-9]*.mxl"])
    rows = [
        named_row(f"{file}#{movement}", scores[file], int(movement), *labels)
        for file, movement, *labels in csv.reader(LABELS.read_text("utf-8").splitlines()[1:])
        if file in scores
    ]
    rows += [
        named_row(name, song, 1, song_forms(song)) for name, song in sorted(songs.items())[::ONE_SONG_IN]
    ]
    if not (rows and songs):
        raise MotivicError(f"{lieder} or {quartets} holds none of OpenScore's scores")
    splits = defaultdict(list)
    for row in rows:
        file = row["piece"].partition("#")[0]
        is_test = file in WELL_KNOWN or zlib.crc32(file.encode()) % ONE_TEST_IN == 0
        splits["test" if is_test else "train"].append(row)
    tables = {split: pa.Table.from_pylist(own, SCHEMA) for split, own in sorted(splits.items())}
    write_dataset(out, {NAMES: tables}, CARD.read_text("utf-8"))
    say(f"Wrote {out}: " + ", ".join(f"{len(table)} {split} pieces" for split, table in tables.items()))


if __name__ == "__main__":
    main()
