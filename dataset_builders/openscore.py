"""Builds OpenScore's songs and quartet movements, staff by staff, as a folder for `load_dataset`."""

import zlib
from collections import defaultdict
from pathlib import Path
from unicodedata import normalize

import click
import pyarrow as pa
from tqdm import tqdm

from motivic.cli.script import Script, say
from motivic.corpus.download import read_files
from motivic.corpus.folder import check_destination, write_dataset
from motivic.corpus.rows import NOTES_TYPE
from motivic.errors import MotivicError
from motivic.reading import read_pieces
from motivic.reading.files import InMemory

CARD = Path(__file__).resolve().parent.parent / "model_cards" / "openscore.md"
SCORES = {"lieder": "*/*/*/lc[0-9]*.mxl", "quartets": "*/*/sq[0-9]*.mxl"}  # the first folder is the composer
SPLITS = ["test", "validation", *["train"] * 8]
TRACK = pa.struct(
    {"name": pa.string(), "instrument": pa.int64(), "syllables": pa.int64(), "notes": NOTES_TYPE}
)
SCHEMA = pa.schema({"piece": pa.string(), "tracks": pa.list_(TRACK)})


def score_tables(source: Path, pattern: str) -> dict[str, pa.Table]:
    """A row for each movement. A composer's pieces share a split, so a test piece is in an unseen style."""
    if not (files := read_files(source, [pattern])):
        raise MotivicError(f"{source} holds no scores that are named like {pattern}")
    splits = defaultdict(list)
    for name, score in tqdm(sorted(files.items()), "Reading scores", disable=None, leave=False):
        try:
            pieces = read_pieces(InMemory(score, name))
        except MotivicError as error:
            say(f"Left out {error}")
            continue
        composer = normalize("NFC", name.split("/")[0]).encode()  # file systems differ over accents
        for piece in pieces:
            tracks = [vars(own) | {"notes": own.notes.tolist()} for own in piece.tracks if not own.is_drum]
            splits[SPLITS[zlib.crc32(composer) % len(SPLITS)]].append(
                {"piece": piece.source, "tracks": tracks}
            )
    return {split: pa.Table.from_pylist(rows, SCHEMA) for split, rows in splits.items()}


COPY = click.Path(exists=True, path_type=Path)


@click.command(cls=Script)
@click.option("--lieder", type=COPY, required=True, help="A folder or zip of github.com/OpenScore/Lieder.")
@click.option("--quartets", type=COPY, required=True, help="One of github.com/OpenScore/StringQuartets.")
@click.option("--out", type=click.Path(path_type=Path), required=True, help="The folder to write.")
def main(out: Path, **sources: Path) -> None:
    """Build the data set of OpenScore's songs and quartets from local copies."""
    check_destination(out)
    configs = {config: score_tables(sources[config], pattern) for config, pattern in SCORES.items()}
    write_dataset(out, configs, CARD.read_text("utf-8"))
    counts = (f"{sum(map(len, splits.values())):,} {config}" for config, splits in configs.items())
    say(f"Wrote {out}: {' and '.join(counts)}")


if __name__ == "__main__":
    main()
