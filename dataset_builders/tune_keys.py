"""Builds folk tunes with the keys and modes that their transcribers gave them, for `load_dataset`."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import click

from motivic.cli.script import Script, say
from motivic.corpus.folder import check_destination, write_dataset
from motivic.errors import MotivicError
from motivic.evaluation.harmony_data import KeyLabel, LabelledPiece, labelled_tables, split_of
from motivic.music.chords import KEY_MODES, pitch_class
from motivic.music.notes import PITCH
from motivic.music.piece import Piece
from motivic.music.tonality import MODES
from motivic.reading.abc import read_abc
from motivic.song import open_song

CARD = Path(__file__).resolve().parent.parent / "model_cards" / "tune-keys.md"
BOOKS, TEST_BOOKS = ("oneills1850", "airdsAirs"), ("ryansMammoth", "miscFolk")
OPENING = 24  # tunes that open with the same intervals, so many of them, count as one


def book_tunes(folder: Path) -> Iterator[LabelledPiece]:
    for file in sorted(folder.glob("*.abc")):
        try:
            tunes = read_abc(file.read_bytes(), file.name)
        except MotivicError:
            continue
        for number, tune in enumerate(tunes, 1):
            if not isinstance(tune, Piece) or len({key[1:] for key in tune.keys}) != 1:
                continue
            song, mode = open_song(tune), tune.keys[0].mode or "major"
            if mode not in KEY_MODES or not song.has_bars:
                continue
            tonic = pitch_class(tune.keys[0].fifths + MODES[mode])
            # Many transcribers give only the signature, which then reads as major.
            if mode != "major" or song.notes[-1, PITCH] % 12 == tonic:
                key = KeyLabel(song.grid.edges[0], song.grid.edges[-1], tonic, mode)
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
