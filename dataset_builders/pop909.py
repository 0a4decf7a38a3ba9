"""Builds the POP909 data sets of Wu (2023), and one of whole songs, as a folder for `load_dataset`.

Files are read with symusic directly, so that the benchmark stays put when Motivic's own reader changes.
"""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import symusic
from numpy.typing import NDArray
from tqdm import tqdm

from motivic.bars import Bars
from motivic.cli.script import Script
from motivic.corpus.download import Files, download_files, read_files, unzip
from motivic.corpus.folder import check_destination, write_dataset
from motivic.corpus.rows import (
    CHUNK_QUARTERS,
    NOTES_TYPE,
    UNLABELED,
    covering_motifs,
    cut_chunks,
    notes_column,
    table_bars,
)
from motivic.errors import MotivicError
from motivic.evaluation.baselines import piano_roll
from motivic.models.bar_encoder.padding import pad_bars
from motivic.music.notes import DURATION, ONSET, PITCH, VELOCITY, Notes, as_notes, merge_notes
from motivic.music.piece import TempoMap

POP909_URL = (
    "https://github.com/music-x-lab/POP909-Dataset/archive/d83e6edba6872a704f5d3b8b32f5cb540088dae6.zip"
)
POP909_HASH = "ba42f4cdc1ac38f58c6c6cb6bbe870b16c5ca59767b4c281981cfa0939a03558"
LABELS_URL = (
    "https://github.com/Irislucent/motif-encoder/archive/996f21fbc51893eba58392e46de3edc71985e617.zip"
)
LABELS_HASH = "67f8748844b014fd71aec4ed30ac26106b89a353746d51496a0830d84758fa9f"

NUMBER = "[0-9][0-9][0-9]"
SONG_FILES, LABEL_FILES = [f"{NUMBER}/{NUMBER}.mid", f"{NUMBER}/beat_midi.txt"], [f"{NUMBER}.mid"]
LABELS_ARCHIVE = "data.zip"
CARD = Path(__file__).resolve().parent.parent / "model_cards" / "pop909.md"

LAST_VALIDATION_SONG = "020"
VIEWS, FEWEST_NOTES, CHUNKS_PER_BATCH = 6, 3, 1024

SONGS_SCHEMA = pa.schema(
    {
        "song": pa.string(),
        "midi": pa.binary(),
        "tracks": pa.list_(pa.struct({"name": pa.string(), "notes": NOTES_TYPE})),
        "beats": pa.list_(pa.float64()),
        "downbeats": pa.list_(pa.float64()),
        "labels": pa.list_(pa.struct({"start": pa.float64(), "end": pa.float64(), "motif": pa.int64()})),
    }
)


@dataclass(frozen=True)
class Song:
    """Times are in quarter notes from tick 0."""

    name: str
    midi: bytes
    tracks: dict[str, Notes]
    beats: NDArray[np.float64]
    downbeats: NDArray[np.float64]
    origin: float  # where the thesis starts its chunks
    label_starts: NDArray[np.float64]
    label_ends: NDArray[np.float64]
    label_motifs: NDArray[np.int64]


def read_song(name: str, files: Files, label_files: Files) -> Song:
    try:
        midi = files[f"{name}/{name}.mid"]
        score: Any = symusic.Score.from_midi(midi)
        tracks = {track.name: track_notes(track, score.tpq) for track in score.tracks}
        seconds, _, is_downbeat = np.loadtxt(io.BytesIO(files[f"{name}/beat_midi.txt"]), ndmin=2).T
        if "PIANO" not in tracks or not score.tempos:
            raise ValueError("it needs a PIANO track and a tempo")
        labels = read_label_notes(label_files.get(f"{name}.mid"))
    except KeyError as error:
        raise MotivicError(f"song {name}: {error.args[0]} is missing") from error
    except (RuntimeError, ValueError) as error:
        raise MotivicError(f"song {name}: cannot read its notes, beats or labels ({error})") from error
    tempos = score.tempos.numpy()
    tempo = TempoMap(tempos["time"] / score.tpq, 60e6 / tempos["mspq"])
    beats = tempo.quarters(seconds)
    return Song(
        name=name,
        midi=midi,
        tracks=tracks,
        beats=beats,
        downbeats=beats[is_downbeat == 1],
        origin=seconds[0] * tempo.quarters_per_minute[0] / 60,
        label_starts=labels[:, ONSET],
        label_ends=labels[:, ONSET] + labels[:, DURATION],
        label_motifs=np.unique(labels[:, PITCH], return_inverse=True)[1],
    )


def read_label_notes(midi: bytes | None) -> Notes:
    """Each note spans an occurrence, and its pitch names the motif. The file's own tempo means nothing."""
    if midi is None:
        return as_notes([])
    score: Any = symusic.Score.from_midi(midi)
    return merge_notes(track_notes(track, score.tpq) for track in score.tracks)


def track_notes(track: Any, ticks_per_quarter: int) -> Notes:
    notes = track.notes.numpy()
    onset, duration = notes["time"] / ticks_per_quarter, notes["duration"] / ticks_per_quarter
    return as_notes(np.column_stack([onset, duration, notes["pitch"], notes["velocity"]]))


def chunk_table(song: Song) -> pa.Table:
    """Every chunk of the piano track, with its motif."""
    chunks = cut_chunks(song.tracks["PIANO"], song.origin)
    edges = song.origin + CHUNK_QUARTERS * np.arange(len(chunks) + 1)
    return pa.table(
        {
            "song": pa.repeat(song.name, len(chunks)),
            "chunk": np.arange(len(chunks)),
            "motif": covering_motifs(edges, song.label_starts, song.label_ends, song.label_motifs),
            "notes": notes_column(chunks.notes, chunks.offsets),
        }
    )


def labeled_table(chunks: pa.Table) -> pa.Table:
    chunks = chunks.filter((pc.field("motif") != UNLABELED) & (pc.list_value_length(pc.field("notes")) > 0))
    song = chunks["song"].cast(pa.int64()).to_numpy()
    label = np.unique(np.column_stack([song, chunks["motif"]]), axis=0, return_inverse=True)[1]
    # Exact repeats are trivial to retrieve, so a motif keeps only the first of them.
    firsts: dict[tuple[int, bytes], int] = {}
    for row, roll in enumerate(piano_roll(table_bars(chunks))):
        firsts.setdefault((label[row], roll.tobytes()), row)
    return chunks.add_column(2, "label", pa.array(label)).take(np.fromiter(firsts.values(), np.int64))


def synthetic_table(chunks: pa.Table, seed: int) -> pa.Table:
    chunks = chunks.filter(pc.list_value_length(pc.field("notes")) >= FEWEST_NOTES)
    source = np.repeat(np.arange(len(chunks)), VIEWS)
    table = chunks.select(["song", "chunk"]).take(source).append_column("label", pa.array(source))
    table = table.append_column("view", pa.array(np.tile(np.arange(VIEWS), len(chunks))))
    return table.append_column("notes", views_column(table_bars(chunks), seed))


def views_column(chunks: Bars, seed: int) -> pa.ChunkedArray:
    """Each chunk, followed by its metaphorized views."""
    import torch

    from motivic.training.tasks.bar_encoder.augmentation import metaphorize

    generator = torch.Generator().manual_seed(seed)
    counts, columns = chunks.note_counts, []
    for start in tqdm(range(0, len(chunks), CHUNKS_PER_BATCH), "Making views", disable=None, leave=False):
        batch = slice(start, start + CHUNKS_PER_BATCH)
        original = torch.from_numpy(pad_bars(chunks.notes, chunks.offsets[:-1][batch], counts[batch]))
        quarters = torch.full((len(original),), CHUNK_QUARTERS)
        others = [metaphorize(original, quarters, generator) for _ in range(VIEWS - 1)]
        views = torch.stack([original, *others], dim=1).flatten(0, 1).numpy()
        sounding = views[..., VELOCITY] > 0
        columns.append(notes_column(views[sounding], np.concatenate([[0], np.cumsum(sounding.sum(axis=1))])))
    return pa.chunked_array(columns, NOTES_TYPE)


def songs_table(songs: list[Song]) -> pa.Table:
    notes = [track for song in songs for track in song.tracks.values()]
    tracks = pa.StructArray.from_arrays(
        [
            pa.array([name for song in songs for name in song.tracks]),
            notes_column(np.concatenate(notes), np.cumsum([0, *map(len, notes)])),
        ],
        ["name", "notes"],
    )
    columns = {
        "song": [song.name for song in songs],
        "midi": [song.midi for song in songs],
        "tracks": pa.ListArray.from_arrays(np.cumsum([0, *(len(song.tracks) for song in songs)]), tracks),
        "beats": [song.beats for song in songs],
        "downbeats": [song.downbeats for song in songs],
        "labels": [list(zip(s.label_starts, s.label_ends, s.label_motifs, strict=True)) for s in songs],
    }
    return pa.table(columns, schema=SONGS_SCHEMA)


def split(table: pa.Table) -> dict[str, pa.Table]:
    held_out = pc.field("song") <= LAST_VALIDATION_SONG
    return {"train": table.filter(~held_out), "validation": table.filter(held_out)}


def fetch_labels(labels: Path | None) -> Files:
    if labels is None:
        archive = download_files(LABELS_URL, [LABELS_ARCHIVE], LABELS_HASH)[LABELS_ARCHIVE]
        return unzip(io.BytesIO(archive), LABEL_FILES, LABELS_URL)
    if not (files := read_files(labels, LABEL_FILES)):
        raise MotivicError(f"{labels} holds no label files, which are named like 001.mid")
    return files


def fetch_songs(pop909: Path | None) -> Files:
    if pop909 is None:
        return download_files(POP909_URL, SONG_FILES, POP909_HASH)
    if not (files := read_files(pop909, SONG_FILES)):
        raise MotivicError(f"{pop909} holds no POP909 songs, which are named like 001/001.mid")
    return files


def build(out: Path, pop909: Path | None = None, labels: Path | None = None, seed: int = 0) -> dict[str, int]:
    """Write the data set, and return each config's number of rows."""
    check_destination(out)
    label_files, files = fetch_labels(labels), fetch_songs(pop909)
    songs = [read_song(name, files, label_files) for name in sorted({path[:3] for path in files})]
    chunks = pa.concat_tables(map(chunk_table, songs)).combine_chunks()
    tables = {
        "labeled": labeled_table(chunks),
        "synthetic": synthetic_table(chunks, seed),
        "songs": songs_table(songs),
    }
    write_dataset(out, {name: split(table) for name, table in tables.items()}, CARD.read_text("utf-8"))
    return {name: len(table) for name, table in tables.items()}


@click.command(cls=Script)
@click.option("--pop909", type=click.Path(exists=True, path_type=Path), help="A copy of POP909.")
@click.option("--labels", type=click.Path(exists=True, path_type=Path), help="The thesis's data.zip.")
@click.option("--out", type=click.Path(path_type=Path), required=True, help="The folder to write.")
@click.option("--seed", type=click.IntRange(0, 2**63), default=0, show_default=True, help="For the views.")
def main(pop909: Path | None, labels: Path | None, out: Path, seed: int) -> None:
    """Build the POP909 motif data sets. What is not given is downloaded."""
    rows = build(out, pop909, labels, seed)
    click.echo(f"Wrote {out}: " + ", ".join(f"{name} ({count:,} rows)" for name, count in rows.items()))


if __name__ == "__main__":
    main()
