"""The pieces that the names are learnt from: real ones, with and without signs, and assembled ones."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np
from numpy.random import Generator

from motivic.evaluation.form_data import CHORALES, SONGS, TUNES, AnnotatedPiece, read_annotated
from motivic.evaluation.form_names_data import (
    NO_NAME,
    NamedPiece,
    cut_into_bars,
    join_bars,
    read_named,
    shuffled,
)
from motivic.song import Song
from motivic.training.tasks.naming.assembling import ALSO, Assembler, Source

LONGEST_ENDING = 32  # quarters. A replay that goes further back than its own length and this is a da capo


def named_pieces(
    dataset: Callable[[str], Path], real: Mapping[str, int], assembled: Mapping[str, int], random: Generator
) -> Iterator[NamedPiece]:
    """All of OpenScore's training pieces, and so many of each other data set and of each assembled form."""
    sources = []
    for piece in read_named(dataset("openscore-forms"), "train"):
        yield piece._replace(song=_without_signs(piece.song)) if random.random() < 0.3 else piece
        sources.append(Source.of(piece.song))
        if piece.song.piece.replays and random.random() < 0.4 and "strophic" not in piece.forms:
            forms = [*piece.forms, *[NO_NAME, "ternary"] * ("binary" in piece.forms)]
            yield NamedPiece(f"{piece.name} once", _without_repeats(piece.song), forms)
    for name, config in (("pop909-phrases", SONGS), ("tune-strains", TUNES), ("chorale-phrases", CHORALES)):
        pieces = read_annotated(dataset(name), config, "train")
        for index in random.permutation(len(pieces))[: real[name]]:
            song = pieces[index].song(bars_given=True)
            yield NamedPiece(f"{config} {pieces[index].name}", song, _forms(pieces[index], config))
            if config == SONGS and random.random() < 0.3:
                bars = shuffled(cut_into_bars(song), random)
                yield NamedPiece(f"shuffled {pieces[index].name}", join_bars(bars), [NO_NAME])
    assembler = Assembler(sources, random)
    for form, count in assembled.items():
        for number in range(count):
            yield NamedPiece(
                f"{form} {number}", join_bars(assembler.piece(form)), [form, *ALSO.get(form, [])]
            )


def _forms(piece: AnnotatedPiece, config: str) -> list[str]:
    """The names that the annotated letters allow."""
    if config == CHORALES:
        return [NO_NAME, "AABA", "binary"]
    if config == TUNES:
        return ["binary" if len(piece.annotations[0].sections) == 4 else "strains"]
    forms = set()
    for reading in piece.annotations:
        sung = "".join(each.label for each in reading.phrases if re.fullmatch("[A-W]", each.label))
        runs = "".join(letter for letter, _ in groupby(sung))
        if re.match("AA+B+A", sung) and runs[-1] == "A":
            forms.add("AABA")
        if len(set(sung)) == 1:
            forms.add("strophic")
        elif not re.fullmatch("AABA(A*BA)*", sung):
            forms.add("verse-chorus" if re.search(r"([B-W]).*\1", sung) else NO_NAME)
    return sorted(forms)


def _without_signs(song: Song) -> Song:
    return Song(replace(song.piece, marks=(), replays=()), song.parts, song.grid)


def _without_repeats(song: Song) -> Song:
    starts = song.grid.edges[bool(song.grid.pickup) : -1] + 0.01
    is_kept = np.ones(len(starts), dtype=bool)
    for start, end, first in song.piece.replays:
        is_kept &= (starts < start) | (starts >= end) | (start - first > end - start + LONGEST_ENDING)
    return join_bars([bar for bar, keep in zip(cut_into_bars(song), is_kept, strict=True) if keep])
