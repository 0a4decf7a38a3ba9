"""Builds the tune family data set from a local copy of the Meertens Tune Collections."""

import gzip
import json
import zlib
from pathlib import Path
from typing import Any

import click
import numpy as np
import pyarrow as pa

from motivic.cli.script import Script
from motivic.corpus.download import read_files
from motivic.corpus.folder import write_dataset
from motivic.corpus.rows import PASSAGE_CONFIG, PASSAGE_SCHEMA, passage_row
from motivic.errors import MotivicError
from motivic.evaluation.families import SCHEMA, SPLITS
from motivic.music.notes import merge_notes
from motivic.reading.midi import read_midi
from motivic.reading.sources import naming
from motivic.reading.tables import parse_rows
from motivic.reading.tracks import SCORE_VELOCITY

CARD = Path(__file__).parents[1] / "model_cards" / "mtc-ann.md"
ORIGIN = "MTC-ANN 2.0.1 is at https://www.liederenbank.nl/mtc, behind a form"
LABELS, MOTIFS = "MTC-ANN-tune-family-labels.csv", "MTC-ANN-motifs.csv"


def annotated_rows(source: Path) -> list[dict[str, Any]]:
    files = read_files(source, [LABELS, "mid/NLB*.mid"])
    if LABELS not in files:
        raise MotivicError(f"{source} holds no {LABELS}. {ORIGIN}")
    rows = []
    for line, cells in parse_rows(files[LABELS]).items():
        midi = f"mid/{cells[0]}.mid"
        if len(cells) != 2 or midi not in files:
            raise MotivicError(f"{LABELS}, line {line}: expected a family after the name of a file in mid/")
        with naming(midi):
            notes = merge_notes(
                track.notes for piece in read_midi(files[midi], midi) for track in piece.tracks
            )
        rows.append({"id": cells[0], "family": cells[1], "type": "vocal", "notes": notes.tolist()})
    return rows


def passages_table(source: Path, tunes: list[dict[str, Any]]) -> pa.Table:
    """The notes of each annotated motif. A class's name holds only within its family."""
    notes, rows = {tune["id"]: np.array(tune["notes"]) for tune in tunes}, []
    for content in read_files(source, [MOTIFS]).values():
        for line, cells in parse_rows(content).items():
            try:
                family, tune, _, _, _, _, first, last, _, motif = cells[:10]
                motif_notes = notes[tune][np.arange(int(first), int(last) + 1)]
                rows.append(passage_row(tune, family, f"{family} {motif}", motif_notes))
            except (ValueError, LookupError) as error:
                raise MotivicError(f"{MOTIFS}, line {line}: expected some notes of a tune in mid/") from error
    return pa.Table.from_pylist(rows, PASSAGE_SCHEMA)


def tuning_rows(source: Path) -> list[dict[str, Any]]:
    rows = []
    try:
        with gzip.open(source) as lines:
            for tune in map(json.loads, lines):
                columns = (
                    tune["onset"],
                    tune["duration"],
                    tune["pitch"],
                    [SCORE_VELOCITY] * len(tune["pitch"]),
                )
                names = {key: str(tune[key]) for key in ("id", "family", "type")}
                rows.append(names | {"notes": np.array(columns, float).T.tolist()})
    except (OSError, EOFError, zlib.error, ValueError, KeyError, TypeError) as error:
        raise MotivicError(
            f"{source}, line {len(rows) + 1}: expected gzipped JSON Lines "
            "with id, family, type, onset, duration and pitch"
        ) from error
    return rows


@click.command(cls=Script, epilog=f"{ORIGIN}.")
@click.option("--mtc-ann", type=click.Path(exists=True, path_type=Path), help="Its folder or zip.")
@click.option(
    "--mtc-fs-inst",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The tuning set, as the card describes it.",
)
@click.option("--out", type=click.Path(path_type=Path), required=True, help="The folder to write.")
def main(mtc_ann: Path | None, mtc_fs_inst: Path | None, out: Path) -> None:
    """Build the tune family data set from a local copy."""
    if not mtc_ann and not mtc_fs_inst:
        raise click.UsageError(f"give --mtc-ann PATH. {ORIGIN}")
    sources = {"mtc-ann": (annotated_rows, mtc_ann), "mtc-fs-inst": (tuning_rows, mtc_fs_inst)}
    rows = {name: read(source) for name, (read, source) in sources.items() if source}
    configs = {name: {SPLITS[name]: pa.Table.from_pylist(each, SCHEMA)} for name, each in rows.items()}
    if mtc_ann:
        configs[PASSAGE_CONFIG] = {SPLITS["mtc-ann"]: passages_table(mtc_ann, rows["mtc-ann"])}
    write_dataset(out, configs, CARD.read_text("utf-8"))
    click.echo(f"Wrote {out}: " + ", ".join(f"{name} ({len(each):,} tunes)" for name, each in rows.items()))


if __name__ == "__main__":
    main()
