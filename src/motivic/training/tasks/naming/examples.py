"""The pieces that the names are learnt from: real ones, with and without signs, and assembled ones."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from numpy.random import Generator

from motivic.evaluation.form_data import CHORALES, SONGS, TUNES, AnnotatedPiece, read_annotated
from motivic.evaluation.form_names_data import (
    NamedPiece,
    cut_into_bars,
    is_da_capo,
    join_bars,
    lettered_forms,
    read_named,
    shuffled,
    without_repeats,
    without_signs,
)
from motivic.layers.form.names import NO_NAME
from motivic.training.tasks.naming.assembling import Assembler, Source

KINDS = {"sonata rondo": "rondo", "rounded binary": "binary"}  # which their plans tell apart


def named_pieces(
    dataset: Callable[[str], Path], real: Mapping[str, int], assembled: Mapping[str, int], random: Generator
) -> Iterator[NamedPiece]:
    """All of OpenScore's training pieces, and so many of each other data set and of each assembled form."""
    sources = []
    for piece in read_named(dataset("openscore-forms"), "train"):
        yield piece._replace(song=without_signs(piece.song)) if random.random() < 0.3 else piece
        yield from shortened(piece, random)
        sources.append(Source.of(piece.song))
    for name, config in (("pop909-phrases", SONGS), ("tune-strains", TUNES), ("chorale-phrases", CHORALES)):
        pieces = read_annotated(dataset(name), config, "train")
        for index in random.permutation(len(pieces))[: real[name]]:
            yield from _versions(pieces[index], config, random)
    assembler = Assembler(sources, random)
    for form, count in assembled.items():
        for number in range(count):
            yield NamedPiece(f"{form} {number}", join_bars(assembler.piece(form)), [KINDS.get(form, form)])


def shortened(piece: NamedPiece, random: Generator) -> Iterator[NamedPiece]:
    """Perhaps the piece with its repeats left out, and a minuet without its da capo."""
    song, forms = piece.song, list(piece.forms)
    if song.piece.replays and random.random() < 0.5 and "strophic" not in forms and NO_NAME not in forms:
        also = ["ternary"] * ("minuet and trio" in forms)
        yield NamedPiece(f"{piece.name} once", without_repeats(song), forms + also)
    if forms == ["minuet and trio"] and (da_capo := next(filter(is_da_capo, song.piece.replays), None)):
        bars = cut_into_bars(song)[: int(song.grid.bars_at([da_capo.start])[0])]
        yield NamedPiece(f"{piece.name} open", join_bars(bars), forms)


def _versions(piece: AnnotatedPiece, config: str, random: Generator) -> Iterator[NamedPiece]:
    """It; perhaps its bars shuffled; and a tune with each strain played once."""
    song, name, forms = piece.song(bars_given=True), f"{config} {piece.name}", lettered_forms(piece, config)
    yield NamedPiece(name, song, forms)
    bars = cut_into_bars(song)
    if config == TUNES and len(bars) == 32:
        bars = bars[8:16] + bars[24:]
        yield NamedPiece(f"{name} once", join_bars(bars), forms)
    if random.random() < 0.6:
        yield NamedPiece(f"{name} shuffled", join_bars(shuffled(bars, random)), [NO_NAME])
