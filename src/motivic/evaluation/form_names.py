"""Scores the names of forms, and where their named parts start. docs/form.md defines the measures."""

from collections.abc import Iterator, Sequence

import numpy as np

from motivic.corpus.folder import dataset_title, list_splits
from motivic.encoder.runtime import load_encoder
from motivic.evaluation.form_data import config_of, read_annotated
from motivic.evaluation.form_names_data import (
    NAMES,
    NamedPiece,
    cut_into_bars,
    join_bars,
    lettered_forms,
    read_named,
    shuffled,
    spliced,
)
from motivic.evaluation.intervals import bootstrap_interval, share_interval
from motivic.evaluation.score_table import Score, ScoreTable
from motivic.layers.form import Form, find_form
from motivic.layers.form.names import NO_NAME
from motivic.layers.motifs import embed_parts
from motivic.song import Song

TOLERANCE = 2  # bars
MEASURES = {
    "right": "Named rightly",
    "wrong": "Named wrongly",
    "landmarks": "Landmarks found",
    "shuffled": "Shuffled bars that get a name",
    "spliced": "Spliced bars that get a name",
}


def is_right(name: str | None, forms: Sequence[str]) -> bool:
    """Whether a name contains one of the forms, as "sonata rondo" does "rondo"."""
    return any(form in (name or NO_NAME) for form in forms)


def landmarks_found(form: Form, landmarks: Sequence[tuple[str, int]]) -> list[bool]:
    """For each, whether the first division or section of its name starts near its bar."""
    parts = sorted([*form.divisions, *form.sections], key=lambda each: -each.start)
    firsts = {part.name: part.bar or 0 for part in parts}
    return [name in firsts and abs(firsts[name] - bar) <= TOLERANCE for name, bar in landmarks]


def fakes_of(pieces: Sequence[NamedPiece], count: int) -> Iterator[tuple[str, Song]]:
    """So many "shuffled" pieces and "spliced" ones, each as long as a real one and in its metre."""
    random, bars = np.random.default_rng(0), [cut_into_bars(piece.song) for piece in pieces]
    for index in np.resize(random.permutation(len(pieces)), count).tolist():
        metre = pieces[index].song.grid.metre
        alike = [own for own, piece in zip(bars, pieces, strict=True) if piece.song.grid.metre == metre]
        yield "shuffled", join_bars(shuffled(bars[index], random))
        yield "spliced", join_bars(spliced(alike, len(bars[index]), random))


def score_names(data: str, split: str, fakes: int) -> ScoreTable:
    """The scores, with 95% intervals, of a data set that one of the form's builders wrote.

    Args:
        data: Its folder or Hub id. Where it has no names, they follow from its letters.
        split: Such as "test".
        fakes: How many pieces to make of its shuffled bars, and how many of spliced ones.
    """
    config = NAMES if NAMES in list_splits(data) else config_of(data)
    if config == NAMES:
        pieces = list(read_named(data, split))
    else:
        pieces = [
            NamedPiece(each.name, each.song(bars_given=False).ruled(), lettered_forms(each, config))
            for each in read_annotated(data, config, split)
        ]
    flags: dict[str, list[bool]] = {measure: [] for measure in MEASURES}
    owners: list[str] = []
    for piece in pieces:
        form = _form_of(piece.song)
        if NO_NAME not in piece.forms:
            flags["right"].append(is_right(form.name, piece.forms))
        flags["wrong"].append(form.name is not None and not is_right(form.name, piece.forms))
        flags["landmarks"] += landmarks_found(form, piece.landmarks)
        owners += [piece.name] * len(piece.landmarks)
    for kind, song in fakes_of(pieces, fakes):
        flags[kind].append(_form_of(song).name is not None)
    flags = {measure: own for measure, own in flags.items() if own}
    scores = {
        measure: Score(*(bootstrap_interval(own, owners) if measure == "landmarks" else share_interval(own)))
        for measure, own in flags.items()
    }
    measures = {measure: f"{MEASURES[measure]}, of {len(own)}" for measure, own in flags.items()}
    caption = f"Names of the forms of {len(pieces)} pieces ({split})."
    return ScoreTable("names", dataset_title(data), config, split, caption, measures, {"Motivic": scores})


def _form_of(song: Song) -> Form:
    return find_form(song, embed_parts(song, load_encoder()))
