"""Turns annotated pieces into examples for the form's networks, and arranges them in other ways.

The three corpora each have one texture: three tracks, one line, or one piano. The arrangements mix these up,
so that the networks do not learn "a piano piece is a sonata", and they give bars of the wrong length and
phase, as bar finding sometimes does.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from motivic.bars import Metre
from motivic.bars.grid import Barlines
from motivic.encoder.runtime import Encoder
from motivic.evaluation.form_data import (
    SONATAS,
    SONGS,
    TUNES,
    AnnotatedPiece,
    Annotation,
    Passage,
)
from motivic.layers.form.bar_features import BarFeatures, describe_bars
from motivic.layers.form.similarity import LONGEST, BoundaryInputs, Similarity
from motivic.layers.motifs import embed_parts
from motivic.music.notes import DURATION, ONSET, PITCH, Notes, as_notes, merge_notes
from motivic.music.piece import Part
from motivic.song import Song

SHORTEST_SECTION, LONGEST_JOINED = 6, 16  # bars, for the sections that are made of a song's phrases
TRIADS = np.array([[root, root + third, root + 7] for root in range(12) for third in (4, 3)])
MEDLEYS = ("AABBACCDD", "AABBCCDD", "AABBCCDDAB", "ABACA", "AABACA", "AABBA", "ABA", "AABA", "AAB", "AAAA")


@dataclass(frozen=True)
class Example:
    """A piece as the networks see it."""

    inputs: BoundaryInputs
    whole_piece: NDArray[np.float32]
    spans: NDArray[np.float32]  # (barlines, LONGEST, 2): the share of annotators who chose each span
    passages: NDArray[np.float16]  # inputs for pairs of passages
    letters: NDArray[np.float32]  # for each pair: its level, how far it shares a letter, and its weight


def make_example(
    piece: AnnotatedPiece,
    corpus: str,
    arrange: bool,
    encoder: Encoder,
    without: Sequence[str],
    random: Generator,
) -> Example:
    """The piece as it is, or in a random arrangement. The kinds of evidence in `without` are blanked."""
    readings = [complete(each, piece.barlines.metre.quarters) for each in piece.annotations]
    if arrange and random.random() < 0.35:
        piece = rebarred(piece, random)
    elif arrange and corpus == TUNES:  # equal bars, as a MIDI file has even where the upbeats do not add up
        piece = replace(piece, barlines=Barlines(piece.barlines.times[:1], piece.barlines.metre))
    song = piece.song(bars_given=True)
    if arrange:
        song = replace(
            song,
            parts=[Part("", notes) for notes in SCORINGS[corpus](song, readings[0], random) if len(notes)],
        )
    bars = describe_bars(song, embed_parts(song, encoder))
    # Some examples have no vectors, so that another encoder's cannot mislead the networks far.
    bars = bars.without([*without, *["vectors"] * (arrange and random.random() < 0.25)])
    barlines = song.grid.edges[np.append(bars.indexes, bars.indexes[-1] + 1)]
    labels = [[bar_labels(passages, barlines) for passages in reading] for reading in readings]
    if arrange and corpus == TUNES and random.random() < 0.6:
        bars, labels = medley(bars, labels[0], random)
    if arrange and corpus == SONATAS and random.random() < 0.5:
        bars, labels = excerpt(bars, labels[0], random)
    return _example(Similarity(bars), labels, corpus != TUNES, random)


# Levels as bars. Each is an array of (passage number, letter number) for every bar.


def bar_labels(passages: Sequence[Passage], barlines: NDArray) -> NDArray[np.int64]:
    starts = np.abs(np.array([passage.start for passage in passages])[:, None] + 0.01 - barlines).argmin(1)
    numbers = np.searchsorted(starts[1:], np.arange(len(barlines) - 1), side="right")
    letters = np.unique([passage.label for passage in passages], return_inverse=True)[1]
    return np.column_stack([numbers, letters[numbers]])


def _edges(labels: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.append(np.flatnonzero(np.diff(labels[:, 0], prepend=-1)), len(labels))


def _example(similarity: Similarity, readings: list, has_phrase_letters: bool, random: Generator) -> Example:
    spans = np.zeros((similarity.count + 1, LONGEST, 2), dtype=np.float32)
    passages, letters = [], []
    for reading in readings:
        for level, labels in enumerate(reading):
            edges = _shortened(_edges(labels), _edges(reading[0]))
            spans[edges[:-1], np.diff(edges) - 1, level] += 1 / len(readings)
            if not (level or has_phrase_letters):
                continue
            # Letters are also learnt on boundaries that are partly wrong, as found ones are.
            wrong = np.union1d(edges[random.random(len(edges)) < 0.9], [0, similarity.count])
            wrong = np.union1d(wrong, ((edges[1:] + edges[:-1]) // 2)[random.random(len(edges) - 1) < 0.1])
            for cut in (edges, wrong) if has_phrase_letters else (edges,):
                first, second = np.triu_indices(len(cut) - 1, 1)
                kept = random.permutation(len(first))[:1500]
                first, second = first[kept], second[kept]
                same = np.mean([_same_letter(other[level][:, 1], cut) for other in readings], axis=0)
                weight = np.sqrt(np.diff(cut)[first] * np.diff(cut)[second])
                weight /= weight.mean() if len(weight) else 1
                passages.append(similarity.passage_inputs(cut, first, second))
                letters.append(np.column_stack([np.full(len(first), level), same[first, second], weight]))
    local, partners, *large = similarity.boundary_inputs()
    inputs = BoundaryInputs(local, partners, *(array.astype(np.float16) for array in large))
    pairs = np.vstack(passages).astype(np.float16), np.vstack(letters, dtype=np.float32)
    return Example(inputs, similarity.whole_piece, spans, *pairs)


def _same_letter(letters: NDArray[np.int64], edges: NDArray[np.int64]) -> NDArray:
    shares = np.add.reduceat(np.eye(letters.max() + 1)[letters], edges[:-1]) / np.diff(edges)[:, None]
    overlap = shares @ shares.T
    return overlap / np.sqrt(np.outer(overlap.diagonal(), overlap.diagonal()))


def _shortened(edges: NDArray[np.int64], phrase_edges: NDArray[np.int64]) -> NDArray[np.int64]:
    """Cut each span that is longer than LONGEST at the phrase nearest to its middle."""
    while (lengths := np.diff(edges)).max() > LONGEST:
        start, stop = edges[lengths.argmax() :][:2]
        inside = phrase_edges[(phrase_edges > start) & (phrase_edges < stop)]
        middle = (start + stop) // 2
        edges = np.union1d(edges, inside[np.abs(inside - middle).argmin()] if len(inside) else middle)
    return edges


# The level that a corpus lacks, by rule


def complete(reading: Annotation, bar_quarters: float) -> Annotation:
    phrases = reading.phrases or [
        part for strain in reading.sections for part in _phrases(strain, bar_quarters)
    ]
    return Annotation(phrases, reading.sections or _sections(phrases, bar_quarters))


def _phrases(strain: Passage, bar_quarters: float) -> list[Passage]:
    """A strain falls into phrases of four bars, or else into halves."""
    bars = round((strain.end - strain.start) / bar_quarters)
    count = max(bars // 4, 1) if bars % 4 == 0 else 2 - bars % 2
    return [
        Passage(*ends, strain.label) for ends in pairwise(np.linspace(strain.start, strain.end, count + 1))
    ]


def _sections(phrases: Sequence[Passage], bar_quarters: float) -> list[Passage]:
    """Join a song's tags, its short repeats, and its short phrases that always go together."""

    def bars(*passages: Passage) -> int:
        return round((passages[-1].end - passages[0].start) / bar_quarters)

    def joined(passages: Sequence[Passage], belongs: Callable[[Passage, Passage], bool]) -> list[Passage]:
        result = [passages[0]]
        for passage in passages[1:]:
            if belongs(result[-1], passage):
                result[-1] = result[-1]._replace(end=passage.end)
            else:
                result.append(passage)
        return result

    sections = joined(phrases, lambda _, tag: bars(tag) < 3 or (bars(tag) == 3 and not tag.name))
    sections = joined(
        sections,
        lambda a, b: (
            bars(a, b) <= LONGEST_JOINED
            and ((a.label == b.label and bars(a) < SHORTEST_SECTION) or bool(a.name and b.name))
        ),
    )
    labels = [section.label for section in sections]
    successions = list(pairwise(labels))
    return joined(
        sections,
        lambda a, b: (
            1 < labels.count(a.label) == labels.count(b.label) == successions.count((a.label, b.label))
            and max(bars(a), bars(b)) < SHORTEST_SECTION
            and a.name == b.name
        ),
    )


# Arrangements


def rebarred(piece: AnnotatedPiece, random: Generator) -> AnnotatedPiece:
    """The piece in bars of half the length, or with its barlines a beat or two out."""
    times, metre = piece.barlines.times, piece.barlines.metre
    if metre.numerator % 2 == 0 and metre.quarters >= 3 and random.random() < 0.6:
        halves = np.union1d(times, (times[1:] + times[:-1]) / 2)
        return replace(piece, barlines=Barlines(halves, Metre(metre.numerator // 2, metre.denominator)))
    shift = random.choice([-1, 1, 2]) * metre.quarters / (3 if metre.numerator % 3 == 0 else 4)
    return replace(piece, barlines=Barlines(times + shift, metre))


def _song_scoring(song: Song, reading: Annotation, random: Generator) -> list[Notes]:
    melody, *others = (part.notes for part in song.parts)
    # In a band, the melody may pass to another instrument for some sections.
    handed = {section.label: random.random() < 0.4 for section in reading.sections}
    place = np.searchsorted([section.start for section in reading.sections[1:]], melody[:, ONSET] + 1)
    is_handed = np.array([handed[section.label] for section in reading.sections])[place]
    scorings = (
        [melody[is_handed], melody[~is_handed], *others],
        [melody[is_handed], melody[~is_handed], *_hands(merge_notes(others))],
        [melody, *others],
        [merge_notes([melody, *others])],
        [merge_notes([melody, *others[-1:]])],
        [merge_notes([melody, *others[:-1]]), *others[-1:]],
        [melody, *_hands(merge_notes(others))],
    )
    return scorings[random.integers(len(scorings))]


def _sonata_scoring(song: Song, reading: Annotation, random: Generator) -> list[Notes]:
    notes = merge_notes(part.notes for part in song.parts)
    notes = notes[random.random(len(notes)) < random.uniform(0.9, 1.1)]
    is_top = (np.diff(notes[:, ONSET], append=np.inf) > 0) & (notes[:, PITCH] >= random.integers(55, 65))
    scorings = ([notes], _hands(notes), [notes[is_top], *_hands(notes[~is_top])])
    return scorings[random.integers(len(scorings))]


def _tune_scoring(song: Song, reading: Annotation, random: Generator) -> list[Notes]:
    tune = merge_notes(part.notes for part in song.parts)
    if random.random() < 0.25:  # one passage in another key
        start, end, *_ = reading.sections[int(random.integers(len(reading.sections)))]
        tune[(tune[:, ONSET] >= start) & (tune[:, ONSET] < end), PITCH] += random.choice([-5, 1, 2, 5])
    chords = _accompaniment(tune, song.grid.edges, random)
    scorings = ([tune], [merge_notes([tune, chords])], [merge_notes([tune, chords])], [tune, *_hands(chords)])
    return scorings[random.integers(len(scorings))]


SCORINGS = {SONGS: _song_scoring, SONATAS: _sonata_scoring, TUNES: _tune_scoring}


def _hands(notes: Notes) -> list[Notes]:
    is_high = notes[:, PITCH] > (np.median(notes[:, PITCH]) if len(notes) else 0)
    return [notes[is_high], notes[~is_high]]


def _accompaniment(tune: Notes, barlines: NDArray, random: Generator) -> Notes:
    """The triad that best fits each bar, as block chords or as a bass note and afterbeats."""
    chroma = np.zeros((len(barlines) - 1, 12))
    bar = np.searchsorted(barlines[1:-1], tune[:, ONSET] + 0.01)
    np.add.at(chroma, (bar, tune[:, PITCH].astype(int) % 12), tune[:, DURATION])
    triads = TRIADS[(chroma + 0.3 * chroma.mean(0))[:, TRIADS % 12].sum(2).argmax(1)]
    usual = np.median(np.diff(barlines))
    beats = random.choice([1, 3] if usual % 1.5 == 0 else [1, 2, 4])
    is_block, rows = beats == 1 or random.random() < 0.4, []
    for (start, end), triad in zip(pairwise(barlines), triads, strict=True):
        for beat, onset in enumerate(np.arange(start, end - usual / beats + 0.01, usual / beats)):
            bass, chord = [36 + triad[0]], list(48 + triad % 12)
            pitches = bass + chord if is_block else chord if beat % 2 or beat == beats - 1 else bass
            rows += [(onset, usual / beats, pitch, 64) for pitch in pitches]
    return as_notes(rows)


def excerpt(bars: BarFeatures, reading: list, random: Generator) -> tuple[BarFeatures, list]:
    """A run of whole sections, since most classical pieces are shorter than a sonata's first movement."""
    edges = _edges(reading[1])
    first = random.integers(len(edges) // 2)
    kept = slice(edges[first], edges[random.integers(first + 3, len(edges))])
    return bars[kept], [[labels[kept] for labels in reading]]


def medley(bars: BarFeatures, reading: list, random: Generator) -> tuple[BarFeatures, list]:
    """A tune's strains in another order, as in a rag, a rondo or a song of several verses."""
    phrases, sections = reading
    edges = _edges(sections)
    count = (len(edges) - 1) // 2
    plans = [plan for plan in MEDLEYS if len(set(plan)) <= count]
    if not plans:
        return bars, [reading]
    plan = [ord(letter) - ord("A") for letter in random.choice(plans[:3] if count > 3 else plans)]
    passes = [2 * strain + turn % 2 for strain, run in groupby(plan) for turn, _ in enumerate(run)]
    order = np.concatenate([np.arange(edges[index], edges[index + 1]) for index in passes])
    numbers = np.repeat(np.arange(len(passes)), np.diff(edges)[passes])
    phrase_labels = phrases[order] + numbers[:, None] * [len(phrases), 0]
    return bars[order], [[phrase_labels, np.column_stack([numbers, sections[order, 1]])]]
