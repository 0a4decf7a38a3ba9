"""Scores the form against annotated phrases and sections. docs/form.md defines the measures."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from motivic.corpus.folder import dataset_title, list_splits
from motivic.encoder.runtime import Encoder
from motivic.evaluation.form_data import (
    CHORALES,
    SONGS,
    TUNES,
    AnnotatedPiece,
    Annotation,
    Passage,
    config_of,
    read_annotated,
)
from motivic.evaluation.grouping import pairwise_f1
from motivic.evaluation.intervals import bootstrap_interval
from motivic.evaluation.score_table import Score, ScoreTable
from motivic.evaluation.times import times_f1
from motivic.layers.form import Form, Section, find_form
from motivic.layers.motifs import embed_parts

Passages = Sequence[Passage] | Sequence[Section]
Scores = dict[str, float]  # by measure; NaN where one does not apply to a piece

TOLERANCES = {SONGS: 2.0, CHORALES: 0.5}  # in quarters. Other music has half a bar
SONG_NAMES = ("intro", "interlude", "outro")
MEASURES = {
    "boundaries": "Phrase boundary F1",
    "letters": "Pairwise F1 of phrases",
    "sections": "Section boundary F1",
    "recapitulation": "Recapitulations found",
    "exact": "Exactly the right sections and letters",
    "sonata_form": "Right about whether it is in sonata form",
    "names_right": "Named time that is named rightly",
    "names_found": "Time with a name that gets it",
}
FROM_FILE, SHUFFLED, BARS_GIVEN = "From the file", "Tracks unnamed and shuffled", "Bars given"
CONDITIONS = {SONGS: (FROM_FILE, SHUFFLED, BARS_GIVEN), TUNES: (FROM_FILE, BARS_GIVEN)}


def boundary_f1(truth: Passages, found: Passages, tolerance: float) -> float:
    """F1 of the inner starts, matched one to one within `tolerance` quarters."""
    wanted, offered = ([passage.start for passage in passages[1:]] for passages in (truth, found))
    return times_f1(wanted, offered, tolerance)


def letters_f1(truth: Passages, found: Passages) -> float:
    """F1 over the pairs of annotated quarter notes, of whether the two have the same letter."""
    return pairwise_f1(_each_quarter(truth, truth, "label"), _each_quarter(truth, found, "label"))


def _each_quarter(truth: Passages, passages: Passages, attribute: str) -> np.ndarray:
    quarters = np.arange(truth[0].start + 0.5, truth[-1].end)
    values = np.array([getattr(passage, attribute) or "" for passage in passages])
    return values[np.searchsorted([passage.start for passage in passages[1:]], quarters)]


def score_form(form: Form, reading: Annotation, config: str, bar_quarters: float) -> Scores:
    """The measures of one config, for one piece and one annotator."""
    tolerance = TOLERANCES.get(config, bar_quarters / 2)
    scores = {"boundaries": boundary_f1(reading.phrases, form.phrases, tolerance)}
    if config == CHORALES:
        return scores
    if config == SONGS:
        scores["letters"] = letters_f1(reading.phrases, form.phrases)
        return scores | _name_scores(reading.phrases, form.sections, SONG_NAMES)
    sections = boundary_f1(reading.sections, form.sections, tolerance)
    if config == TUNES:
        letters = [[section.label for section in each] for each in (reading.sections, form.sections)]
        return {"exact": sections == 1 and letters[0] == letters[1], "sections": sections}
    starts = {passage.name: passage.start for passage in reversed(reading.sections)}
    recapitulation = np.nan
    if "recapitulation" in starts:
        first = min(form.sections, key=lambda section: abs(section.start - starts["exposition"]))
        recapitulation = any(
            section.label == first.label and abs(section.start - starts["recapitulation"]) <= 2 * bar_quarters
            for section in form.sections
        )
    return (
        scores
        | {
            "sections": sections,
            "recapitulation": recapitulation,
            "sonata_form": (form.name == "sonata form") == ("recapitulation" in starts),
        }
        | _name_scores(reading.sections, form.divisions, ("exposition", "development", "recapitulation"))
    )


def _name_scores(truth: Passages, found: Passages, names: Sequence[str]) -> Scores:
    wanted, offered = (_each_quarter(truth, each, "name") for each in (truth, found))
    right = (wanted == offered)[np.isin(offered, names)], (wanted == offered)[np.isin(wanted, names)]
    shares = (float(each.mean()) if len(each) else np.nan for each in right)
    return dict(zip(("names_right", "names_found"), shares, strict=True))


def score_piece(piece: AnnotatedPiece, config: str, condition: str, encoder: Encoder) -> Scores:
    """Find a piece's form under one of the CONDITIONS, and average its scores over the annotators."""
    if condition == SHUFFLED:
        order = np.random.default_rng(list(piece.name.encode())).permutation(len(piece.piece.tracks))
        tracks = (replace(piece.piece.tracks[old], name="", number=new) for new, old in enumerate(order, 1))
        piece = replace(piece, piece=replace(piece.piece, tracks=tuple(tracks)))
    # Music in which no bars are found is cut into bars of four quarters.
    song = piece.song(bars_given=condition == BARS_GIVEN).ruled()
    form = find_form(song, embed_parts(song, encoder))
    scores = [score_form(form, each, config, piece.barlines.metre.quarters) for each in piece.annotations]
    return {measure: _mean([each[measure] for each in scores]) for measure in scores[0]}


def _mean(values: Iterable[float]) -> float:
    known = [value for value in values if not np.isnan(value)]
    return float(np.mean(known)) if known else np.nan


def score_dataset(data: str, split: str | None, encoder: Encoder) -> ScoreTable:
    """The mean scores, with 95% intervals, of a data set that one of the form's builders wrote.

    Args:
        data: Its folder or Hub id.
        split: By default "test", or "train" where there is no other.
        encoder: The one that makes the bar vectors.
    """
    config = config_of(data)
    split = split or ("test" if "test" in list_splits(data)[config] else "train")
    pieces, scores = read_annotated(data, config, split), defaultdict[str, dict[str, Score]](dict)
    for condition in CONDITIONS.get(config, [FROM_FILE]):
        rows = [score_piece(piece, config, condition, encoder) for piece in pieces]
        for measure in rows[0]:
            if not np.isnan((interval := bootstrap_interval([row[measure] for row in rows]))[0]):
                scores[condition][measure] = Score(*interval)
    measures = {measure: MEASURES[measure] for measure in scores[FROM_FILE]}
    caption = f"Form of {len(pieces)} {config} ({split})."
    return ScoreTable("form", dataset_title(data), config, split, caption, measures, dict(scores))
