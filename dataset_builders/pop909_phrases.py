"""Builds the phrases that two annotators marked in POP909 as a folder for `load_dataset`."""

import re
from itertools import accumulate
from pathlib import Path
from typing import Any

import click
import numpy as np
import pyarrow as pa
from pop909 import NUMBER, POP909_HASH, POP909_URL, SONG_FILES

from motivic.cli.script import Script, say
from motivic.corpus.download import Files, download_files, read_files
from motivic.corpus.folder import check_destination, write_dataset
from motivic.errors import MotivicError
from motivic.evaluation.form_data import SCHEMA, SONGS, Annotation, Passage, piece_row
from motivic.music.notes import ONSET, PITCH, Notes
from motivic.reading import read_piece

PHRASES_URL = (
    "https://github.com/Dsqvival/hierarchical-structure-analysis/archive/"
    "3a8d0d096e8dd2f62e38e48500bf0b230eeca585.zip"
)
PHRASES_HASH = "49e64a39d139843b1fcfef63c8eefee5fe84331d9e4d32b210e4bd1b50eb12f7"
PHRASE_FILES = [f"{NUMBER}/human_label[12].txt", f"{NUMBER}/melody.txt"]
CARD = Path(__file__).resolve().parent.parent / "model_cards" / "pop909-phrases.md"
LAST_TEST_SONG = "100"
TOLERANCE, LEAST_MATCHED = 0.2, 0.9  # in quarters; and the share of the melody's notes


def melody_offset(copy: bytes, melody: Notes) -> float | None:
    """When the annotators' copy of the melody starts in the MIDI file, if one offset fits it throughout."""
    pitches, sixteenths = np.loadtxt(copy.splitlines(), ndmin=2).T  # a rest has the pitch 0
    onsets = (np.cumsum(sixteenths) - sixteenths) / 4
    copied, played = np.nonzero(pitches[:, None] == melody[:, PITCH])
    offsets = melody[played, ONSET] - onsets[copied]
    if not len(offsets):
        return None
    ordered = np.sort(offsets)
    densest = ordered[np.argmax(np.searchsorted(ordered, ordered + TOLERANCE) - np.arange(len(ordered)))]
    offset = np.median(offsets[np.abs(offsets - densest - TOLERANCE / 2) <= TOLERANCE])
    matched = np.unique(copied[np.abs(offsets - offset) < TOLERANCE])
    return round(float(offset), 3) if len(matched) >= LEAST_MATCHED * np.count_nonzero(pitches) else None


def song_row(song: str, labels: Files, midi: bytes) -> dict[str, Any] | None:
    """None unless the melody lines up, and both annotators count bars of one length."""
    piece = read_piece(midi)
    offset = melody_offset(labels[f"{song}/melody.txt"], piece.tracks[0].notes)
    if offset is None:
        return None
    annotations, bar_lengths = [], set()
    for annotator in "12":
        phrases = re.findall(r"([A-Za-z])(\d+)", labels[f"{song}/human_label{annotator}.txt"].decode())
        bars = [0, *accumulate(int(count) for _, count in phrases)]
        bar_lengths.add(length := round((piece.pitched_notes[-1, ONSET] - offset) / bars[-1]))
        edges = [round(offset + length * bar, 3) for bar in bars]
        passages = map(Passage, edges, edges[1:], (label for label, _ in phrases))
        annotations.append(Annotation(named(list(passages)), []))
    return piece_row(song, midi, f"{length}/4", [offset], annotations) if len(bar_lengths) == 1 else None


def song_tables(labels: Files, songs: Files) -> dict[str, pa.Table]:
    splits: dict[str, list] = {"train": [], "test": []}
    for song in sorted({name.split("/")[0] for name in labels}):
        try:
            row = song_row(song, labels, songs[f"{song}/{song}.mid"])
        except KeyError as error:
            raise MotivicError(f"{error.args[0]} is missing: use whole copies of both corpora") from error
        splits["test" if song <= LAST_TEST_SONG else "train"] += [row] if row else []
    return {split: pa.Table.from_pylist(rows, SCHEMA) for split, rows in splits.items()}


def named(phrases: list[Passage]) -> list[Passage]:
    """Name the phrases without melody by their place, and give each x or X a label of its own."""
    sung = [index for index, phrase in enumerate(phrases) if phrase.label.isupper()] or [len(phrases)]
    result = []
    for index, (start, end, label, _) in enumerate(phrases):
        place = "intro" if index < sung[0] else "outro" if index > sung[-1] else "interlude"
        own = f"{label}{index}" if label in ("x", "X") else label
        result.append(Passage(start, end, own, None if label.isupper() else place))
    return result


COPY = click.Path(exists=True, path_type=Path)


@click.command(cls=Script)
@click.option("--phrases", type=COPY, help="A folder or zip of Dai et al.'s hierarchical-structure-analysis.")
@click.option("--pop909", type=COPY, help="A folder or zip of POP909.")
@click.option("--out", type=click.Path(path_type=Path), required=True, help="The folder to write.")
def main(phrases: Path | None, pop909: Path | None, out: Path) -> None:
    """Build the data set of POP909's phrases. What is not given is downloaded."""
    check_destination(out)
    labels = (
        read_files(phrases, PHRASE_FILES)
        if phrases
        else download_files(PHRASES_URL, PHRASE_FILES, PHRASES_HASH)
    )
    if not labels:
        raise MotivicError(f"{phrases} holds no files that are named like {PHRASE_FILES[0]}")
    songs = read_files(pop909, SONG_FILES) if pop909 else download_files(POP909_URL, SONG_FILES, POP909_HASH)
    splits = song_tables(labels, songs)
    write_dataset(out, {SONGS: splits}, CARD.read_text("utf-8"))
    say(f"Wrote {out}: {sum(map(len, splits.values()))} songs")


if __name__ == "__main__":
    main()
