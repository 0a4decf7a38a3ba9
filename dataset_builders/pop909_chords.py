"""Builds POP909's songs with their corrected chords, keys and barlines, for `load_dataset`."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import click
import numpy as np
import symusic

from motivic.bars import Metre
from motivic.cli.script import Script, say
from motivic.corpus.download import read_files
from motivic.corpus.folder import check_destination, write_dataset
from motivic.errors import MotivicError
from motivic.evaluation.harmony_data import (
    ChordLabel,
    KeyLabel,
    LabelledPiece,
    labelled_tables,
    spans,
    split_of,
)
from motivic.music.chords import identify, pitch_class
from motivic.music.notes import as_notes
from motivic.music.piece import KeySignature
from motivic.music.tonality import MODES

CARD = Path(__file__).resolve().parent.parent / "model_cards" / "pop909-chords.md"
SONGS, LAST_TEST_SONG, LAST_SONG = "POP909_processed/*.mid", "100", "809"


def chord_labels(notes: np.ndarray) -> list[ChordLabel]:
    """From the notes of the chord track. What is no chord of Motivic's is "other", over its bass."""
    chords, onsets = [], np.unique(notes[:, 0])
    for onset, following in zip(onsets, [*onsets[1:], np.inf], strict=True):
        _, durations, pitches, _ = notes[notes[:, 0] == onset].T
        classes, bass = {int(pitch) % 12 for pitch in pitches}, int(pitches.min()) % 12
        chord = identify(classes, bass) or (bass, "other", 0)
        chords.append(ChordLabel(onset, min(onset + durations.max(), following), *chord))
    return chords


def read_song(name: str, file: bytes) -> LabelledPiece | None:
    """None for the few files that lack a track."""
    score: Any = symusic.Score.from_midi(file, "quarter")
    if len(score.tracks) != 2:
        return None
    notes, chords = (
        as_notes([(note.time, note.duration, note.pitch, note.velocity) for note in track.notes])
        for track in score.tracks
    )
    end = float(score.end())
    metres = [(each.time, Metre(each.numerator, each.denominator)) for each in score.time_signatures]
    stretches = spans([time for time, _ in metres], [(metre, time) for time, metre in metres], end)
    signatures = [
        KeySignature(each.time, each.key, "minor" if each.tonality else "major")
        for each in score.key_signatures
    ]
    keys = [(pitch_class(each.fifths + MODES[str(each.mode)]), each.mode) for each in signatures]
    return LabelledPiece(
        name,
        notes,
        np.ones(len(notes), int),
        None,
        str(max(stretches, key=lambda each: each[1] - each[0])[2]),
        np.concatenate(
            [np.arange(start, stop - 0.01, metre.quarters) for start, stop, metre, _ in stretches]
        ),
        signatures,
        [KeyLabel(*each) for each in spans([each.start for each in signatures], keys, end)] or None,
        chord_labels(chords),
    )


@click.command(cls=Script)
@click.option(
    "--source",
    type=click.Path(exists=True, path_type=Path),
    required=True,
    help="A folder or zip of github.com/AndyWeasley2004/POP909-CL-Dataset.",
)
@click.option("--out", type=click.Path(path_type=Path), required=True, help="The folder to write.")
def main(source: Path, out: Path) -> None:
    """Build the data set of pop songs with chords and keys."""
    check_destination(out)
    splits = defaultdict(list)
    for path, file in read_files(source, [SONGS]).items():
        if (name := Path(path).stem.strip()) <= LAST_SONG and (song := read_song(name, file)):
            splits["test" if name <= LAST_TEST_SONG else split_of(name)].append(song)
    if not splits:
        raise MotivicError(f"{source} holds no songs that are named like {SONGS}")
    write_dataset(out, {"songs": labelled_tables(splits)}, CARD.read_text("utf-8"))
    say(f"Wrote {out}: " + ", ".join(f"{len(songs)} {split} songs" for split, songs in splits.items()))


if __name__ == "__main__":
    main()
