"""Builds BPS-Motif, first movements of Beethoven's piano sonatas, as a folder for `load_dataset`."""

from collections import defaultdict
from pathlib import Path

import click
import numpy as np
import pyarrow as pa

from motivic.bars import cut_bars
from motivic.cli.script import Script
from motivic.corpus.download import read_files
from motivic.corpus.folder import write_dataset
from motivic.corpus.rows import NOTES_TYPE, PASSAGE_CONFIG, PASSAGE_SCHEMA, passage_row
from motivic.errors import MotivicError
from motivic.evaluation.patterns_data import MOTIF_CONFIG, SCHEMA, SPLIT, mirex_columns, piece_row
from motivic.music.notes import PITCH, TICKS_PER_QUARTER, merge_notes
from motivic.reading.note_list import read_note_list
from motivic.reading.tracks import SCORE_VELOCITY
from motivic.song import load_song

ORIGIN = "https://github.com/Wiilly07/Beethoven_motif"
CARD = Path(__file__).resolve().parent.parent / "model_cards" / "bps-motif.md"
NOTE_FILES, MOTIF_FILES = "csv_notes/[0-9][0-9]-1.csv", "motif_notes/[0-9][0-9]/[!.]*-*.csv"
LEAST_MOTIF_NOTES, PRINTED_ROUNDING = 2, 0.01
BAR_SCHEMA = pa.schema(
    {"song": pa.string(), "bar": pa.int32(), "label": pa.int32(), "motif": pa.string()}
    | {"bar_quarters": pa.float32(), "notes": NOTES_TYPE}
)


def movements_table(source: Path) -> pa.Table:
    """Of the notes only onset, duration and pitch are kept, since their `type` gives the answer away."""
    motifs: dict[str, dict[str, list]] = defaultdict(lambda: defaultdict(list))
    for name, content in read_files(source, [MOTIF_FILES]).items():
        _, sonata, file = name.split("/")
        motifs[sonata][file.partition("-")[0]].append(mirex_columns(name, content, (0, 1)))
    rows = []
    for name, content in read_files(source, [NOTE_FILES]).items():
        movement = Path(name).stem
        row = piece_row(movement, mirex_columns(name, content, (0, 3, 1)), motifs[movement[:2]])
        rows.append(row | {"replays": [list(replay) for replay in read_note_list(content, name)[0].replays]})
    if not rows:
        raise MotivicError(f"{source} holds no BPS-Motif movements, such as csv_notes/01-1.csv; see {ORIGIN}")
    return pa.Table.from_pylist(rows, SCHEMA)


def labelled_bars(source: Path, movements: pa.Table) -> pa.Table:
    """Bars for retrieval, each labelled with the motif that has the most notes in it. Exact repeats go."""
    files = {Path(name).stem: content for name, content in read_files(source, [NOTE_FILES]).items()}
    rows, labels, seen = [], dict[tuple[str, str], int](), set()
    for movement in movements.to_pylist():
        name = movement["piece"]
        song = load_song(read_note_list(files[name], name)[0])
        bars = cut_bars(merge_notes(part.notes for part in song.parts), song.grid)
        counts = np.zeros((len(bars), len(movement["patterns"])), dtype=np.int64)
        for column, pattern in enumerate(movement["patterns"]):
            onsets = np.concatenate(pattern["occurrences"])[:, 0] + PRINTED_ROUNDING
            np.add.at(counts[:, column], song.grid.edges[1:-1].searchsorted(onsets, "right"), 1)
        for bar in np.flatnonzero(counts.max(1) >= LEAST_MOTIF_NOTES).tolist():
            motif = movement["patterns"][counts[bar].argmax()]["label"]
            label, notes = labels.setdefault((name, motif), len(labels)), bars[bar].round(4)
            if (label, notes.tobytes()) not in seen:
                seen.add((label, notes.tobytes()))
                rows.append(
                    (name, int(song.grid.numbers[bar]), label, motif, bars.quarters[bar], notes.tolist())
                )
    return pa.Table.from_pylist([dict(zip(BAR_SCHEMA.names, row, strict=True)) for row in rows], BAR_SCHEMA)


def passages_table(source: Path) -> pa.Table:
    """The notes of each occurrence. Of a motif's exact transpositions, only one is kept."""
    rows: dict[tuple[str, bytes], dict] = {}
    for name, content in read_files(source, [MOTIF_FILES]).items():
        _, sonata, file = name.split("/")
        movement, notes = f"{sonata}-1", mirex_columns(name, content, (0, 3, 1))
        label = f"{movement} {file.partition('-')[0]}"
        row = passage_row(movement, movement, label, np.insert(notes, 3, SCORE_VELOCITY, axis=1))
        shape = np.array(row["notes"]) - [0, 0, row["notes"][0][PITCH], 0]
        rows.setdefault((label, np.rint(shape * TICKS_PER_QUARTER).tobytes()), row)
    return pa.Table.from_pylist(list(rows.values()), PASSAGE_SCHEMA)


@click.command(cls=Script, epilog=f"BPS-Motif is at {ORIGIN}")
@click.option(
    "--bps-motif",
    type=click.Path(exists=True, path_type=Path),
    required=True,
    help="A folder or zip that holds csv_notes and motif_notes.",
)
@click.option("--out", type=click.Path(path_type=Path), required=True, help="The folder to write.")
def main(bps_motif: Path, out: Path) -> None:
    """Build the BPS-Motif data set from a local copy."""
    table = movements_table(bps_motif)
    configs = {
        MOTIF_CONFIG: {SPLIT: table},
        "labeled": {SPLIT: labelled_bars(bps_motif, table)},
        PASSAGE_CONFIG: {SPLIT: passages_table(bps_motif)},
    }
    write_dataset(out, configs, CARD.read_text("utf-8"))
    click.echo(f"Wrote {out}: {len(table)} movements")


if __name__ == "__main__":
    main()
