"""Builds folk tunes with the keys and modes that their transcribers gave them, for `load_dataset`."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np

from motivic.cli.script import Script, say
from motivic.corpus.folder import check_destination, write_dataset
from motivic.errors import MotivicError
from motivic.evaluation.harmony_data import KeyLabel, LabelledPiece, labelled_tables, split_of
from motivic.music.chords import KEY_MODES, pitch_class
from motivic.music.notes import DURATION, PITCH
from motivic.music.piece import Piece
from motivic.music.tonality import MODES
from motivic.reading.abc import read_abc
from motivic.song import Song, open_song

CARD = Path(__file__).resolve().parent.parent / "model_cards" / "tune-keys.md"
BOOKS, TEST_BOOKS = ("oneills1850", "airdsAirs"), ("ryansMammoth", "miscFolk")
OPENING = 24  # tunes that open with the same intervals, so many of them, count as one
GUESSED_MODES = ("mixolydian", "dorian", "minor")
DWELLING = 1.3  # how much longer the last note must sound in all than the signature's major tonic


def key_of(song: Song, may_guess: bool) -> tuple[int, str] | None:
    """Many transcribers give only the signature, which reads as major. Then the last note must bear it out.

    If `may_guess`, a tune that ends on another note, and dwells on it, is in that note's mode.
    """
    _, fifths, stated = song.piece.keys[0]
    if stated not in (None, "major"):
        return (pitch_class(fifths + MODES[stated]), stated) if stated in KEY_MODES else None
    classes = song.notes[:, PITCH].astype(int) % 12
    last, major, amounts = (
        int(classes[-1]),
        pitch_class(fifths),
        np.bincount(classes, song.notes[:, DURATION], 12),
    )
    if last == major:
        return major, "major"
    modes = {pitch_class(fifths + MODES[mode]): mode for mode in GUESSED_MODES}
    return (
        (last, modes[last])
        if may_guess and last in modes and amounts[last] > DWELLING * amounts[major]
        else None
    )


def book_tunes(folder: Path) -> Iterator[LabelledPiece]:
    for file in sorted(folder.glob("*.abc")):
        try:
            tunes = read_abc(file.read_bytes(), file.name)
        except MotivicError:
            continue
        for number, tune in enumerate(tunes, 1):
            if not isinstance(tune, Piece) or len({key[1:] for key in tune.keys}) != 1:
                continue
            song = open_song(tune)
            if song.has_bars and (named := key_of(song, may_guess=folder.name not in TEST_BOOKS)):
                key = KeyLabel(song.grid.edges[0], song.grid.edges[-1], *named)
                yield LabelledPiece.of(f"{folder.name}/{file.name}#{number}", song, keys=[key])


@click.command(cls=Script)
@click.option(
    "--corpus",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    required=True,
    help="The corpus folder of music21.",
)
@click.option("--out", type=click.Path(path_type=Path), required=True, help="The folder to write.")
def main(corpus: Path, out: Path) -> None:
    """Build the data set of tunes and their keys from music21's tune books."""
    check_destination(out)
    splits, seen = defaultdict(list), set()
    for book in (*TEST_BOOKS, *BOOKS):
        for tune in book_tunes(corpus / book):
            pitches = tune.notes[: OPENING + 1, PITCH]
            if (opening := tuple(pitches - pitches[0])) not in seen:
                seen.add(opening)
                splits["test" if book in TEST_BOOKS else split_of(tune.piece)].append(tune)
    if not splits:
        raise MotivicError(f"{corpus} is not music21's corpus folder, which holds {BOOKS[0]}")
    write_dataset(out, {"tunes": labelled_tables(splits)}, CARD.read_text("utf-8"))
    say(f"Wrote {out}: " + ", ".join(f"{len(tunes)} {split} tunes" for split, tunes in splits.items()))


if __name__ == "__main__":
    main()
