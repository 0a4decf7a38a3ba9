"""How often a transposed four-bar passage finds its own song first, among all of POP909.

Each song gives one passage, from a random part and place, moved up or down by 1 to 11 semitones.
"""

import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np
import symusic

import motivic
from motivic.bars import cut_bars
from motivic.evaluation.intervals import bootstrap_interval
from motivic.music.notes import DURATION, ONSET, PITCH, VELOCITY, Notes
from motivic.song import Song

LENGTH, TICKS = 4, 480
SHIFTS = [*range(-11, 0), *range(1, 12)]


def write_parts(path: Path, parts: dict[str, Notes], beats: int) -> Path:
    """A MIDI file in `beats`/4 time."""
    score = symusic.Score(TICKS)
    score.time_signatures.append(symusic.TimeSignature(0, beats, 4))
    for name, notes in parts.items():
        times, lengths = np.rint(notes[:, [ONSET, DURATION]] * TICKS).astype(np.int32).T.copy()
        pitches, velocities = notes[:, [PITCH, VELOCITY]].clip(1, 127).astype(np.int8).T.copy()
        track = symusic.Track(name)
        track.notes = symusic.Note.from_numpy(times.clip(0), lengths.clip(1), pitches, velocities)
        score.tracks.append(track)
    path.write_bytes(score.dumps_midi())
    return path


def full_passages(note_counts: np.ndarray, length: int = LENGTH) -> np.ndarray:
    """Where `length` bars in a row have notes."""
    return np.flatnonzero(np.convolve(note_counts > 0, np.ones(length), "valid") == length)


def queries(song: Song, folder: Path, random: np.random.Generator) -> Iterator[tuple[str, Path, dict]]:
    """One passage in each of the forms that a user might bring, with its options for `search`."""
    places = [full_passages(cut_bars(part.notes, song.grid).note_counts) for part in song.parts]
    chosen = random.choice([number for number, starts in enumerate(places) if len(starts)])
    part, first, shift = song.parts[chosen], random.choice(places[chosen]), int(random.choice(SHIFTS))
    symusic.Score(song.piece.source).shift_pitch(shift).dump_midi(folder / "song.mid")
    bars = (song.grid.numbers[first], song.grid.numbers[first + LENGTH - 1])
    yield "bars of the transposed song", folder / "song.mid", {"bars": bars, "tracks": part.name}

    # The annotated barlines owe nothing to those that the index found.
    beats = np.loadtxt(Path(song.piece.source).with_name("beat_midi.txt"))
    downbeats = song.piece.tempo.quarters(beats[beats[:, 2] == 1, 0])
    edges = downbeats[min(np.abs(downbeats - song.grid.edges[first]).argmin(), len(downbeats) - LENGTH - 1) :]
    onsets = part.notes[:, ONSET] + 1 / 8
    notes = part.notes[(onsets >= edges[0]) & (onsets < edges[LENGTH])] + (-edges[0], 0, shift, 0)
    metre = round(np.median(np.diff(edges[: LENGTH + 1])))
    if len(notes):
        yield "cut out at the annotated barlines", write_parts(folder / "cut.mid", {"Cut": notes}, metre), {}
        notes[:, ONSET] = np.rint(notes[:, ONSET] * 4) / 4
        notes[:, DURATION] = np.ceil(notes[:, DURATION] * 4) / 4
        notes[:, VELOCITY] = 80
        yield (
            "and typed: sixteenths, one velocity",
            write_parts(folder / "typed.mid", {"Cut": notes}, metre),
            {},
        )


@click.command(help=__doc__)
@click.argument("pop909", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--index", type=click.Path(path_type=Path), help="Keep the index here.")
@click.option("--every", default=1, help="Take a passage from every Nth song only.")
@click.option("--model")
@click.option("--by", type=click.Choice(["tune", "texture"]))
def main(pop909: Path, index: Path | None, every: int, model: str | None, by: str | None) -> None:
    files = sorted(pop909.rglob("[0-9][0-9][0-9].mid"))
    first_places, random = defaultdict(list), np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as scratch:
        index = index or Path(scratch, "index")
        print(motivic.index(files, index, model=model, progress=True))
        for file in files[::every]:
            for form, query, options in queries(motivic.load_song(file), Path(scratch), random):
                try:
                    found = Path(motivic.search(index, query, top=1, by=by, **options)[0].source).name
                except motivic.MotivicError:
                    found = None
                first_places[form].append(found == file.name)
    for form, outcomes in first_places.items():
        share, low, high = bootstrap_interval(outcomes)
        print(f"{form:40}{share:6.1%} ({low:.1%} to {high:.1%}) of {len(outcomes)}")


if __name__ == "__main__":
    main()
