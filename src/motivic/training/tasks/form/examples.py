"""Turns annotated pieces into examples, and arranges them in other ways.

Each corpus has one texture and one kind of form. The arrangements mix these up, so that the model does not
learn "a piano piece is a sonata", and they give bars of the wrong length and phase, as bar finding may.
"""

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from motivic.arrays import NONE, Floats, Ints
from motivic.bars import Metre
from motivic.bars.grid import Barlines
from motivic.encoder.runtime import load_encoder
from motivic.evaluation.form_data import AnnotatedPiece, Annotation, Passage
from motivic.layers.form.boundaries import PHRASES, SECTIONS
from motivic.layers.form.profiles import Profiles, profile_bars
from motivic.layers.form.similarity import LONGEST, Similarity
from motivic.layers.motifs import embed_parts
from motivic.music.notes import ONSET, PITCH, merge_notes
from motivic.music.piece import Part
from motivic.song import Song

SHORTEST_SECTION = 6  # bars, for the sections that are made of a song's phrases
MEDLEYS = ("AABBACCDD", "AABBCCDDAB", "ABACA", "AABACA", "ABCBAB", "AABABA", "ABA", "AABA", "AB", "AAAA")


class Labelled(NamedTuple):
    """A piece's bars, with what each annotator says of them."""

    bars: Profiles
    is_start: NDArray[np.bool_]  # (bars, annotators, levels)
    letters: Ints  # the same, or NONE where they gave none
    places: Ints  # (bars,): where a phrase starts among the bar's `start_times`, or NONE


def labelled(piece: AnnotatedPiece, random: Generator, arrange: bool) -> Labelled:
    """The piece as it is, or in a random arrangement."""
    readings = [_complete(each, piece.barlines.metre.quarters) for each in piece.annotations]
    song = _arranged(piece, readings[0], random) if arrange else piece.song(bars_given=True)
    # Some examples have no vectors, so that another encoder's cannot mislead the model far.
    has_vectors = not arrange or random.random() > 0.25
    bars = profile_bars(song, [has_vectors * each for each in embed_parts(song, load_encoder())])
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


def medley(piece: Labelled, random: Generator) -> Labelled:
    """Some of a piece's sections in another order, as in a rag, a rondo or a song of several verses."""
    edges = np.flatnonzero(np.append(piece.is_start[:, 0, SECTIONS], True))
    letters = piece.letters[edges[:-1], 0, SECTIONS]
    chosen = dict(zip("ABCD", random.permutation(np.unique(letters)), strict=False))
    plan = random.choice([plan for plan in MEDLEYS if set(plan) <= chosen.keys()])
    sections = [random.choice(np.flatnonzero(letters == chosen[letter])) for letter in plan]
    order = np.concatenate([np.arange(*edges[section : section + 2]) for section in sections])
    is_start, letters = piece.is_start[order, :1], piece.letters[order, :1]
    return Labelled(piece.bars[order], is_start, letters, piece.places[order])


def example(piece: Labelled, random: Generator, is_sonata: bool) -> dict[str, NDArray]:
    """The model's inputs, and the answers to each of its results."""
    similarity, readings = Similarity(piece.bars), piece.is_start.shape[1]
    chosen, passages, answers = np.zeros((similarity.count + 1, LONGEST, 2)), [], []
    for reading, level in np.ndindex(readings, 2):
        edges = np.flatnonzero(np.append(piece.is_start[:, reading, level], True))
        while (is_long := np.diff(edges) > LONGEST).any():
            edges = np.union1d(edges, _middles(edges)[is_long])
        chosen[edges[:-1], np.diff(edges) - 1, level] += 1 / readings
        # Letters are learnt on boundaries that are partly wrong, as found ones are.
        is_kept, is_halved = random.random((2, len(edges) - 1)) < [[0.95], [0.05]]
        edges = np.unique([0, *edges[:-1][is_kept], *_middles(edges)[is_halved], edges[-1]])
        first, second = random.permutation(np.triu_indices(len(edges) - 1, 1), axis=1)[:, :150]
        same = np.mean([_same_letter(own, edges) for own in piece.letters[..., level].T], axis=0)
        weights = np.sqrt(np.diff(edges)[first] * np.diff(edges)[second])
        weights *= (piece.letters[0, reading, level] != NONE) / max(weights.sum(), 1) / readings
        passages.append(similarity.passage_inputs(edges, first, second))
        answers.append(np.column_stack([np.full(len(first), level), same[first, second], weights]))
    arrays = similarity.barline_inputs() | {"chosen": chosen, "places": np.append(piece.places, NONE)}
    arrays |= {"passages": np.vstack(passages), "letters": np.vstack(answers)}
    arrays["is_sonata"] = np.full(len(chosen), float(is_sonata))
    # Half the memory, for a whole corpus of them.
    return arrays | {name: each.astype(np.float16) for name, each in arrays.items() if each.dtype.kind == "f"}


def _middles(edges: Ints) -> Ints:
    return (edges[1:] + edges[:-1]) // 2


def _same_letter(letters: Ints, edges: Ints) -> Floats:
    """How far each two passages have the same letters."""
    shares = np.add.reduceat(letters[:, None] == np.unique(letters), edges[:-1], dtype=float)
    shares /= np.linalg.norm(shares, axis=1, keepdims=True)
    return shares @ shares.T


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
    elif chance > 0.85:
        times = times + random.choice([-1, 1, 2]) * metre.quarters / (3 if metre.numerator % 3 == 0 else 4)
    tracks = tuple(replace(track, name="", syllables=0) for track in piece.piece.tracks)
    song = replace(piece, piece=replace(piece.piece, tracks=tracks), barlines=Barlines(times, metre)).song(
        True
    )
    notes, (start, end, *_) = song.notes.copy(), reading.sections[random.integers(len(reading.sections))]
    is_moved = (start <= notes[:, ONSET]) & (notes[:, ONSET] < end) & (random.random() < 0.25)
    notes[is_moved, PITCH] += random.choice([-5, 1, 2, 5])
    # The parts stay, or are merged, or are shared between two hands.
    is_low = notes[:, PITCH] < np.median(notes[:, PITCH]) * (len(song.tune) < len(notes))
    parts = random.choice([song.note_parts, 0 * is_low, is_low])
    return replace(song, parts=[Part("", merge_notes([notes[parts == part]])) for part in np.unique(parts)])
