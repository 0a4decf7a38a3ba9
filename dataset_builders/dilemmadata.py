"""Builds the Distant Listening Corpus and AugmentedNet's pieces, with their harmony, for `load_dataset`."""

import re
from collections import defaultdict
from fractions import Fraction
from functools import cache
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd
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
from motivic.music.chords import CADENCES, QUALITIES, SIX_FOUR, identify, pitch_class
from motivic.music.piece import KeySignature

CARD = Path(__file__).resolve().parent.parent / "model_cards" / "dilemmadata.md"
TEST_PIECES = Path(__file__).with_name("dilemmadata_test.txt")
# Other measures use these: TAVERN's variations, and Beethoven's sonatas 1-16.
HELD_OUT = re.compile(r"tavern|beethoven_piano_sonatas/(0\d|1[0-6])-")
# Several corpora hold these songs, so that none of them could validate.
IN_OTHER_CORPORA = re.compile(r"winterreise|lieder|chorales")
CHORD_TYPES = dict(zip("M m o + Mm7 MM7 mm7 %7 o7 sus2 sus4 It Fr Ger".split(), QUALITIES, strict=True))  # noqa: SIM905
# Each config's columns, under the names that are used here.
SHARED = {name: name for name in ("ts_beats", "ts_beat_type", "ks_fifths", "valid_chord_label")}
COLUMNS = {
    "DLC": SHARED
    | {"quarterbeats_playthrough": "onset", "is_note_onset": "struck", "beat_float": "beat"}
    | {name: name for name in ("duration", "pitch", "tpc", "staff", "chord_type", "changes", "a_inversion")}
    | {name: name for name in ("root_tpc", "localkey_tpc", "localkey_is_minor", "cadence_type", "phraseend")},
    "AN": SHARED
    | {"s_offset_frac": "onset", "s_isOnset": "struck", "s_duration_frac": "duration", "s_midi": "pitch"}
    | {
        name: name
        for name in ("mn_onset", "s_note", "s_part_id", "a_pcset", "a_root", "a_bass", "a_localKey")
    },
}
VELOCITY = 80


@cache
def number(text: str) -> float:
    return float(Fraction(text))


@cache
def spelling(name: str) -> int:
    """Of a name such as "B-4" or "f#"."""
    return "FCGDAEB".index(name[0].upper()) - 1 + 7 * (name.count("#") - name.count("-"))


def dlc_labels(row: Any) -> tuple[Any, Any]:
    """The key and the chord under a note."""
    inversion = int(number(row.a_inversion or "0")) % 7  # a seventh chord in root position has 7
    if (row.changes, row.chord_type, inversion) == ("64", "M", 0):
        inversion = SIX_FOUR
    return (
        (pitch_class(int(number(row.localkey_tpc))), "minor" if row.localkey_is_minor == "True" else "major"),
        (pitch_class(int(number(row.root_tpc))), CHORD_TYPES.get(row.chord_type, "other"), inversion),
    )


def an_labels(row: Any) -> tuple[Any, Any]:
    root, bass, tonic = (pitch_class(spelling(name)) for name in (row.a_root, row.a_bass, row.a_localKey))
    chord = identify(set(map(int, re.findall(r"\d+", row.a_pcset))), bass, root) or (root, "other", 0)
    return (tonic, "minor" if row.a_localKey[0].islower() else "major"), chord


def tied_notes(table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The notes with their ties joined, and the row of the table at which each starts."""
    notes, rows, ending = [], [], dict[tuple[int, float], list[float]]()
    columns = (table[name].tolist() for name in ("onset", "duration", "pitch", "struck"))
    for row, (onset, duration, pitch, struck) in enumerate(zip(*columns, strict=True)):
        if struck == "False" and (note := ending.get((pitch, round(onset, 3)))):
            note[1] = onset + duration - note[0]
        elif duration:  # grace notes have none
            notes.append(note := [onset, duration, pitch, VELOCITY])
            rows.append(row)
        else:
            continue
        ending[pitch, round(onset + duration, 3)] = note
    return np.array(notes), np.array(rows)


def barlines(table: pd.DataFrame) -> np.ndarray:
    """Those that the notes' places in their bars imply, and those of the empty bars between them."""
    metres = table["metre"].map(cache(Metre.parse))
    if "beat" in table:
        places = (table["beat"].map(number) - 1) * metres.map(lambda metre: metre.quarters / metre.beats)
    else:
        places = 4 * table["mn_onset"].map(number)
    starts = (48 * (table["onset"] - places)).round() / 48  # the beats are rounded
    lengths = metres.groupby(starts).first().map(lambda metre: metre.quarters)
    gaps = np.diff(lengths.index, append=lengths.index[-1])
    return np.concatenate(
        [
            start + length * np.arange(max(1, int(gap / length + 0.01)))
            for (start, length), gap in zip(lengths.items(), gaps, strict=True)
        ]
    )


def read_table(file: Path, config: str, name: str) -> LabelledPiece:
    columns = COLUMNS[config]
    table = pd.read_csv(file, sep="\t", usecols=columns.__contains__, dtype=object, na_filter=False)
    table = table.reindex(columns=list(columns), fill_value="").rename(columns=columns)
    for column in ("onset", "duration", "pitch"):
        table[column] = table[column].map(number)
    if config == "DLC":
        table["duration"] *= 4
    else:
        table["tpc"], table["staff"] = table["s_note"].map(spelling), pd.factorize(table["s_part_id"])[0] + 1
    table["metre"] = table["ts_beats"] + "/" + table["ts_beat_type"]
    table = table.sort_values("onset", kind="stable", ignore_index=True)
    notes, rows = tied_notes(table)
    moments, end = table.drop_duplicates("onset", keep="last"), float((notes[:, 0] + notes[:, 1]).max())
    times, read = moments["onset"].tolist(), dlc_labels if config == "DLC" else an_labels
    labels = [read(row) if row.valid_chord_label == "True" else (None, None) for row in moments.itertuples()]
    chords = [ChordLabel(*each) for each in spans(times, [chord for _, chord in labels], end)]
    signatures = spans(times, [(int(number(each)),) for each in moments["ks_fifths"]], end)
    return LabelledPiece(
        name,
        notes,
        table["staff"].to_numpy()[rows].astype(int),
        table["tpc"].to_numpy()[rows].astype(int),
        moments["metre"].mode()[0],
        barlines(moments),
        [KeySignature(start, fifths) for start, _, fifths in signatures],
        [KeyLabel(*each) for each in spans(times, [key for key, _ in labels], end)],
        chords if config == "DLC" else with_six_fours(chords),
        **(phrase_labels(table) if config == "DLC" else {}),
    )


def phrase_labels(table: pd.DataFrame) -> dict[str, Any]:
    """Older annotations mark only where phrases end, with backslashes, and have no cadences."""
    cadences = table[table["cadence_type"].isin(CADENCES)].drop_duplicates("onset")
    starts, ends = (
        sorted(set(table["onset"][table["phraseend"].str.contains(signs)])) for signs in (r"\{", r"\}|\\")
    )
    return {
        "cadences": list(map(CadenceLabel, cadences["onset"], cadences["cadence_type"])) or None,
        "phrase_starts": starts or None,
        "phrase_ends": ends or None,
    }


def build(source: Path, config: str) -> dict[str, list[LabelledPiece]]:
    if not (files := sorted(source.rglob(f"{config}/*/*.tsv"))):
        raise MotivicError(f"{source} holds no pitch_arrays/{config}")
    splits, test = defaultdict(list), TEST_PIECES.read_text("utf-8").splitlines()
    for file in tqdm(files, config, disable=None, leave=False):
        name = f"{file.parent.name}/{file.stem}" if config == "DLC" else file.stem.removesuffix("_joint")
        split = "test" if name in test else "held_out" if HELD_OUT.search(name) else split_of(name)
        if split == "validation" and IN_OTHER_CORPORA.search(name):
            split = "train"
        splits[split].append(read_table(file, config, name))
    return splits


@click.command(cls=Script)
@click.option(
    "--source",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    required=True,
    help="A copy of github.com/johentsch/dilemmadata.",
)
@click.option("--out", type=click.Path(path_type=Path), required=True, help="The folder to write.")
def main(source: Path, out: Path) -> None:
    """Build the data set of classical pieces with keys, chords, cadences and phrases."""
    check_destination(out)
    configs = {config: labelled_tables(build(source, config)) for config in COLUMNS}
    write_dataset(out, configs, CARD.read_text("utf-8"))
    say(f"Wrote {out}: {sum(len(table) for each in configs.values() for table in each.values()):,} pieces")


if __name__ == "__main__":
    main()
