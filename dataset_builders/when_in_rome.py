"""Builds When in Rome's analyses of songs and chorales, with their notes, for `load_dataset`."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import click
import numpy as np
from music21 import corpus, roman
from music21.exceptions21 import Music21Exception
from tqdm import tqdm

from motivic.bars import Metre
from motivic.cli.script import Script, say
from motivic.corpus.folder import check_destination, write_dataset
from motivic.errors import MotivicError
from motivic.evaluation.harmony_data import (
    CadenceLabel,
    ChordLabel,
    KeyLabel,
    LabelledPiece,
    labelled_tables,
    spans,
    split_of,
    with_six_fours,
)
from motivic.music.chords import QUALITIES, identify
from motivic.music.notes import DURATION, ONSET, PITCH, Notes
from motivic.song import Song, load_song

CARD = Path(__file__).resolve().parent.parent / "model_cards" / "when-in-rome.md"
FOLDERS = {"songs": "OpenScore-LiederCorpus/*/*/*", "chorales": "Chorales/*"}
LEAST_FIT = 0.7  # the share of the sound that is in its chord; under it, score and analysis do not line up
LEAST_BARS_IN_PHRASE = 3

Bar = list[tuple[float, Any, Any]]  # each chord's place in the bar, its key, and itself


@cache
def read_numeral(figure: str, mode: str) -> tuple[int, str, int] | None:
    """The root, in semitones above the tonic, the quality and the inversion."""
    cautious = roman.Minor67Default.CAUTIONARY
    figure = re.sub(r"(?<=\d)/(?=\d)", "", figure).replace("/o", "ø")
    try:
        numeral = roman.RomanNumeral(
            figure, "C" if mode == "major" else "c", sixthMinor=cautious, seventhMinor=cautious
        )
        root, bass, classes = numeral.root().pitchClass, numeral.bass().pitchClass, set(numeral.pitchClasses)
    except Music21Exception:
        return None
    # Without its ninth or added note, if need be.
    plain = (identify({each.pitchClass for each in numeral.pitches[:size]}, bass, root) for size in (4, 3))
    return identify(classes, bass, root) or next(filter(None, plain), (root, "other", 0))


def read_analysis(text: str) -> dict[int, Bar]:
    """The bars of a RomanText file by their numbers. Variants and second endings are left out."""
    bars: dict[int, Bar] = {}
    metre, key = Metre(4, 4), (0, "major")
    for line in text.splitlines():
        if found := re.match(r"time signature\s*:\D*(\d+/\d+)", line, re.I):
            metre = Metre.parse(found[1])
        elif found := re.match(r"m(\d+)(?:-(\d+))?\s*=\s*m(\d+)", line):
            first, last, original = int(found[1]), int(found[2] or found[1]), int(found[3])
            for number in range(first, last + 1):
                bars[number] = bars.get(number - first + original, [])
                key = bars[number][-1][1] if bars[number] else key
        elif found := re.match(r"m(\d+)a?\s(.*)", line):
            bar, place = bars.setdefault(int(found[1]), []), 0.0
            for word in found[2].split():
                if beat := re.fullmatch(r"b(\d+(?:\.\d+)?)[.\d]*", word):
                    place = round(12 * (float(beat[1]) - 1) * metre.quarters / metre.beats) / 12
                elif name := re.fullmatch(r"([A-Ga-g])([#b-]*):", word):
                    tonic = "C D EF G A B".index(name[1].upper()) + 2 * name[2].count("#") - len(name[2])
                    key = tonic % 12, "minor" if name[1].islower() else "major"
                elif "|" not in word:
                    chord = read_numeral(word, key[1])
                    bar.append((place, key, chord and ((chord[0] + key[0]) % 12, *chord[1:])))
    return bars


def played_labels(song: Song, bars: dict[int, Bar]) -> tuple[list[KeyLabel], list[ChordLabel]]:
    """The analysis laid over the bars as they are played."""
    grid, labels = song.grid, {}
    for index, number in enumerate(grid.numbers.tolist()):
        start, end = grid.edges[index : index + 2].tolist()
        if earlier := [each for each in bars if each < number and bars[each]]:
            labels[start] = bars[max(earlier)][-1][1:]
        downbeat = end - grid.quarters[0] if grid.pickup and not index else start
        for place, *label in bars.get(number, []):
            if downbeat + place < end:
                labels[max(downbeat + place, start)] = tuple(label)
    times = sorted(labels)
    keys, chords = (spans(times, [labels[time][i] for time in times], grid.edges[-1]) for i in (0, 1))
    return [KeyLabel(*each) for each in keys], with_six_fours([ChordLabel(*each) for each in chords])


def fit(notes: Notes, chords: list[ChordLabel]) -> float:
    tones = [
        {(c.root + step) % 12 for step in QUALITIES.get(c.quality, QUALITIES["major"]).semitones}
        for c in chords
    ]
    under = np.searchsorted([chord.start for chord in chords], notes[:, ONSET] + 0.01) - 1
    fits = [pitch % 12 in tones[chord] for pitch, chord in zip(notes[:, PITCH], under, strict=True)]
    return float(np.average(fits, weights=notes[:, DURATION]))


def breaths(song: Song) -> tuple[Notes, list[int]]:
    """The tune, and the rows of those of its notes that have a fermata or, in a song, a rest after them."""
    tune = max(song.piece.tracks, key=lambda track: (track.syllables > 0, -track.number)).notes
    ends = tune[:, ONSET] + tune[:, DURATION]
    if len(song.piece.tracks) > 3:
        fermatas = [mark.time for mark in song.piece.marks if mark.kind == "fermata"]
        return tune, np.flatnonzero(np.isin(ends, [*fermatas, ends[-1]])).tolist()
    rows, start = [], tune[0, ONSET]
    for row in np.flatnonzero(np.append(tune[1:, ONSET], np.inf) > ends + 0.1).tolist():
        if ends[row] - start > (LEAST_BARS_IN_PHRASE - 0.5) * np.median(song.grid.quarters):
            rows.append(row)
            start = tune[min(row + 1, len(tune) - 1), ONSET]
    return tune, rows


def cadences(last_notes: Notes, keys: list[KeyLabel], chords: list[ChordLabel]) -> Iterator[CadenceLabel]:
    """The textbook's name for the two chords that end each phrase, where it has one."""
    for onset, _, pitch, _ in last_notes:
        place = sum(chord.start <= onset for chord in chords) - 1
        while place > 0 and chords[place - 1].root == chords[place].root:
            place -= 1
        if place < 1:
            continue
        before, last = chords[place - 1 : place + 1]
        tonic = [key.tonic for key in keys if key.start <= last.start][-1]
        move, in_root_position = ((before.root - tonic) % 12, (last.root - tonic) % 12), not before.inversion
        if move in ((7, 0), (11, 0)) and not last.inversion:
            is_perfect = move[0] == 7 and in_root_position and pitch % 12 == tonic
            yield CadenceLabel(last.start, "PAC" if is_perfect else "IAC")
        elif move[1] == 7 and last.quality == "major":
            yield CadenceLabel(last.start, "HC")
        elif kind := {(7, 8): "DC", (7, 9): "DC", (5, 0): "PC"}.get(move):
            yield CadenceLabel(last.start, kind)


def read_folder(folder: Path, name: str) -> LabelledPiece:
    score: Any = folder / "score.mxl"
    if not score.exists():
        score = corpus.getWork(f"bach/bwv{chorale_numbers()[int(folder.name)]['bwv']}")
    song = load_song(score[0] if isinstance(score, list) else score)
    keys, chords = played_labels(song, read_analysis((folder / "analysis.txt").read_text("utf-8", "replace")))
    if not chords or fit(song.notes, chords) < LEAST_FIT:
        raise MotivicError("the analysis does not fit the score")
    tune, rows = breaths(song)
    return LabelledPiece.of(
        name,
        song,
        keys=keys,
        chords=chords,
        cadences=list(cadences(tune[rows], keys, chords)),
        phrase_starts=tune[[0, *(row + 1 for row in rows if row + 1 < len(tune))], ONSET].tolist(),
        phrase_ends=tune[rows, ONSET].tolist(),
    )


@cache
def chorale_numbers() -> dict[int, dict[str, Any]]:
    return corpus.chorales.ChoraleListRKBWV().byRiemenschneider


def build(source: Path, pattern: str) -> dict[str, list[LabelledPiece]]:
    if not (files := sorted(source.rglob(f"{pattern}/analysis.txt"))):
        raise MotivicError(f"{source} holds no analyses that are named like {pattern}/analysis.txt")
    splits = defaultdict(list)
    for file in tqdm(files, "Reading analyses", disable=None, leave=False):
        name = "/".join(file.parent.parts[-pattern.count("*") :])
        try:
            piece = read_folder(file.parent, name)
        except (MotivicError, Music21Exception) as error:
            say(f"Left out {name} ({error})")
            continue
        splits[split_of(name)].append(piece)
    return splits


@click.command(cls=Script)
@click.option(
    "--source",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    required=True,
    help="A copy of github.com/MarkGotham/When-in-Rome.",
)
@click.option("--out", type=click.Path(path_type=Path), required=True, help="The folder to write.")
def main(source: Path, out: Path) -> None:
    """Build the data set of songs and chorales with keys and chords. It needs music21."""
    check_destination(out)
    configs = {config: labelled_tables(build(source, pattern)) for config, pattern in FOLDERS.items()}
    write_dataset(out, configs, CARD.read_text("utf-8"))
    counts = (f"{sum(map(len, splits.values()))} {config}" for config, splits in configs.items())
    say(f"Wrote {out}: {' and '.join(counts)}")


if __name__ == "__main__":
    main()
