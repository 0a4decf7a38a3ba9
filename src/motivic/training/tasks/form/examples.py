"""Turns annotated pieces into examples, and arranges them in other ways.

Each corpus has one texture and one kind of form. The arrangements mix these up, so that the model does not
learn "a piano piece is a sonata", and they give bars of the wrong length and phase, as bar finding may.
"""

from dataclasses import replace
from functools import cache
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from motivic.arrays import NONE, Ints
from motivic.bars import Metre
from motivic.bars.grid import Barlines
from motivic.encoder.runtime import load_encoder
from motivic.evaluation.form_data import AnnotatedPiece, Annotation, Passage
from motivic.layers.form.boundaries import PHRASES, SECTIONS
from motivic.layers.form.hearing import with_harmony
from motivic.layers.form.profiles import Profiles, profile_bars
from motivic.layers.form.similarity import LONGEST, Similarity
from motivic.layers.motifs import embed_parts
from motivic.models.identity import BUNDLED
from motivic.models.runner import Network, run_export, standing_in
from motivic.music.notes import ONSET, PITCH, VELOCITY, merge_notes
from motivic.music.piece import Part
from motivic.song import Song

SHORTEST_SECTION = 6  # bars, for the sections that are made of a song's phrases
ANALYSED_PHRASE = 2, 8  # bars
MEDLEYS = ("AABBACCDD", "AABBCCDDAB", "ABACA", "AABACA", "ABCBAB", "AABABA", "ABA", "AABA", "AB", "AAAA")


class Labelled(NamedTuple):
    """A piece's bars, with what each annotator says of them."""

    bars: Profiles
    is_start: NDArray[np.bool_]  # (bars, annotators, levels)
    letters: Ints  # the same, or NONE where they gave none
    places: Ints  # (bars,): where a phrase starts among the bar's `start_times`, or NONE


def heard(piece: AnnotatedPiece, random: Generator, arrange: bool) -> Labelled:
    """The piece as it is, or in a random arrangement, with all that the form's network reads."""
    song = _arranged(piece, _readings(piece)[0], random) if arrange else piece.song(bars_given=True)
    # Some examples have no vectors, so that another encoder's cannot mislead the model far.
    has_vectors = not arrange or random.random() > 0.25
    bars = profile_bars(song, [has_vectors * each for each in embed_parts(song, load_encoder())])
    with standing_in("harmony", _open_harmony()):
        return labelled(piece, song, with_harmony(bars, song))


def labelled(piece: AnnotatedPiece, song: Song, bars: Profiles) -> Labelled:
    """The bars of some arrangement of a piece, with the piece's annotations."""
    readings = _readings(piece)
    barlines = song.grid.edges[np.append(bars.indexes, bars.indexes[-1] + 1)]
    numbers = np.zeros((len(bars), len(readings), 2), dtype=np.int64)
    letters = numbers.copy()
    for reading, level in np.ndindex(len(readings), 2):
        starts, _, labels, _ = zip(*readings[reading][level], strict=True)
        nearest = np.abs(np.array(starts)[:, None] + 0.01 - barlines).argmin(1)
        own = numbers[:, reading, level] = np.searchsorted(nearest[1:], np.arange(len(bars)), "right")
        letters[:, reading, level] = np.unique(["", *labels], return_inverse=True)[1][1:][own] - 1
    is_start = np.diff(numbers, axis=0, prepend=NONE) != 0
    times = np.array([phrase.start for phrase in readings[0].phrases])[numbers[:, 0, PHRASES]]
    is_there = (np.abs(bars.start_times - times[:, None]) < 0.1) & (bars.start_cues[..., 0] > 0)
    # The annotators of songs, who alone name their phrases, start all of them on a barline.
    is_song = any(phrase.name for phrase in readings[0].phrases)
    is_placed = is_start[:, 0, PHRASES] & is_there.any(1) & (not is_song)
    return Labelled(bars, is_start, letters, np.where(is_placed, is_there.argmax(1), NONE))


@cache
def _open_harmony() -> Network:
    """The default harmony model is not for commercial use, so no other network may learn from it."""
    return run_export(BUNDLED / "harmony" / "open", threads=1)


def medley(piece: Labelled, random: Generator) -> Labelled:
    """Some of a piece's sections in another order, as in a rag, a rondo or a song of several verses."""
    edges = np.flatnonzero(np.append(piece.is_start[:, 0, SECTIONS], True))
    letters = piece.letters[edges[:-1], 0, SECTIONS]
    chosen = dict(zip("ABCD", random.permutation(np.unique(letters)), strict=False))
    plan = random.choice([plan for plan in MEDLEYS if set(plan) <= chosen.keys()])
    sections = [random.choice(np.flatnonzero(letters == chosen[letter])) for letter in plan]
    strains = [np.arange(*edges[section : section + 2]) for section in sections]
    if plan.startswith("AAB") and not piece.bars.is_song and random.random() < 0.5:
        # As in a rag or a march, eight bars are answered by the same with another ending.
        endings = dict(zip(chosen, random.choice(edges[1:], len(chosen)), strict=True))
        strains = [
            np.r_[bars, bars[:4], np.arange(endings[letter] - 4, endings[letter])] if len(bars) == 8 else bars
            for letter, bars in zip(plan, strains, strict=True)
        ]
    order = np.concatenate(strains)
    is_start, letters = piece.is_start[order, :1], piece.letters[order, :1]
    is_start[:, 0, SECTIONS] = np.concatenate([np.arange(len(bars)) == 0 for bars in strains])
    is_start[..., PHRASES] |= is_start[..., SECTIONS]
    return Labelled(piece.bars[order], is_start, letters, piece.places[order])


def example(piece: Labelled, random: Generator, is_sonata: bool) -> dict[str, NDArray]:
    """The model's inputs, and the answers to each of its results."""
    count, readings = len(piece.bars), piece.is_start.shape[1]
    chosen, is_open = np.zeros((count + 1, LONGEST, 2)), np.zeros((count + 1, 2), dtype=bool)
    used = [int(random.integers(readings))] if is_sonata else list(range(readings))
    for reading, level in product(used, (PHRASES, SECTIONS)):
        edges = np.flatnonzero(np.append(piece.is_start[:, reading, level], True))
        lengths = np.diff(edges)
        chosen[edges[:-1], lengths.clip(max=LONGEST) - 1, level] += 1 / len(used)
        # Some analysts of sonatas stop short of the phrases, and others go on to single bars.
        shortest, longest = ANALYSED_PHRASE if is_sonata and level == PHRASES else (1, LONGEST)
        is_open[:-1, level] |= np.repeat(lengths > longest, lengths) & ~piece.is_start[:, reading, level]
        is_open[edges[1:-1], level] |= np.maximum(lengths[1:], lengths[:-1]) < shortest
    arrays = Similarity(piece.bars).barline_inputs() | {"chosen": chosen, "is_open": is_open}
    arrays |= {"places": np.append(piece.places, NONE), "is_sonata": np.full(count + 1, float(is_sonata))}
    # Half the memory, for a whole corpus of them.
    return arrays | {name: each.astype(np.float16) for name, each in arrays.items() if each.dtype.kind == "f"}


def _readings(piece: AnnotatedPiece) -> list[Annotation]:
    return [_complete(each, piece.barlines.metre.quarters) for each in piece.annotations]


def _complete(reading: Annotation, bar_quarters: float) -> Annotation:
    """With the level that its corpus lacks, by rule."""
    if reading.phrases:
        return reading._replace(sections=reading.sections or _sections(reading.phrases, bar_quarters))
    # A strain falls into phrases of four bars, or else into halves, and each has the tune's own upbeat.
    phrases, upbeat = [], reading.sections[0].start
    for start, end, *_ in reading.sections:
        bars = round((end - start) / bar_quarters)
        edges = np.linspace(start, end, 1 + (bars // 4 if bars % 4 == 0 else 2 - bars % 2))
        phrases += [Passage(*ends, "") for ends in pairwise(edges - upbeat * (2 * upbeat <= bar_quarters))]
    return reading._replace(phrases=phrases)


def _sections(phrases: list[Passage], bar_quarters: float) -> list[Passage]:
    """Join a song's tags, its short repeats, and its short phrases that always go together."""
    labels, sections = [phrase.label for phrase in phrases], phrases[:1]
    for before, phrase in pairwise(phrases):
        so_far, bars = (round((each.end - each.start) / bar_quarters) for each in (sections[-1], phrase))
        pair = before.label, phrase.label
        go_together = 1 < labels.count(pair[0]) == labels.count(pair[1]) == [*pairwise(labels)].count(pair)
        is_short = max(so_far, bars) < SHORTEST_SECTION and before.name == phrase.name
        is_tag = bars < 3 + (not phrase.name) or (before.name and phrase.name)
        if is_tag or (is_short and (go_together or pair[0] == pair[1])):
            sections[-1] = sections[-1]._replace(end=phrase.end)
        else:
            sections.append(phrase)
    return sections


def _arranged(piece: AnnotatedPiece, reading: Annotation, random: Generator) -> Song:
    """Without its tracks' names, in other parts, and perhaps in other bars or with a section in a new key."""
    times, metre = piece.barlines.times, piece.barlines.metre
    if (chance := random.random()) < 0.2 and metre.numerator % 2 == 0:
        times, metre = (
            np.union1d(times, times + metre.quarters / 2),
            Metre(metre.numerator // 2, metre.denominator),
        )
    elif chance < 0.35 and metre.quarters <= 3 and len(times) > 16:
        times, metre = (
            times[int(times[0] > metre.quarters / 2) :: 2],
            Metre(2 * metre.numerator, metre.denominator),
        )
    elif chance > 0.85:
        times = times + random.choice([-1, 1, 2]) * metre.quarters / (3 if metre.numerator % 3 == 0 else 4)
    tracks = tuple(replace(track, name="", syllables=0) for track in piece.piece.tracks)
    song = replace(piece, piece=replace(piece.piece, tracks=tracks), barlines=Barlines(times, metre)).song(
        True
    )
    notes, (start, end, *_) = song.notes.copy(), reading.sections[random.integers(len(reading.sections))]
    is_moved = (start <= notes[:, ONSET]) & (notes[:, ONSET] < end) & (random.random() < 0.25)
    notes[is_moved, PITCH] += random.choice([-5, 1, 2, 5])
    if random.random() < 0.4:  # as in a score without dynamics
        notes[:, VELOCITY] = 80
    # The parts stay, or are merged, or are shared between two hands.
    is_low = notes[:, PITCH] < np.median(notes[:, PITCH]) * (len(song.tune) < len(notes))
    parts = random.choice([song.note_parts, 0 * is_low, is_low])
    return replace(song, parts=[Part("", merge_notes([notes[parts == part]])) for part in np.unique(parts)])
