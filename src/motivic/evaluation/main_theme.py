"""Scores whether a song's first pattern is its first sung phrase. docs/patterns.md defines the measure."""

import numpy as np

from motivic.corpus.folder import dataset_title
from motivic.errors import MotivicError
from motivic.evaluation.intervals import bootstrap_interval
from motivic.evaluation.score_table import Score, ScoreTable
from motivic.evaluation.tune import MERGED, NAMELESS, KnownTune, read_known_tunes
from motivic.layers.patterns.discovery import find_patterns
from motivic.melody.top_line import top_line
from motivic.music.notes import ONSET, PITCH, Notes
from motivic.song import Song, open_song

AS_PUBLISHED = "As published"
HEAD, LEAST_SUNG = 6, 0.75  # so much of a statement's first notes must be sung


def starts_with_the_tune(song: Song, sung: Notes) -> bool:
    """Whether a statement of the first pattern starts with the first `sung` note, and follows the voice."""
    points = {(onset, pitch % 12) for onset, pitch in sung[:, [ONSET, PITCH]].tolist()}
    for pattern in find_patterns(song)[:1]:
        for notes in pattern.occurrences:
            is_sung = [(onset, pitch % 12) in points for onset, pitch in notes[:HEAD].tolist()]
            if notes[0, 0] == sung[:, ONSET].min() and is_sung[0] and np.mean(is_sung) >= LEAST_SUNG:
                return True
    return False


def opening_returns(sung: Notes) -> bool:
    """Whether the intervals of the first five notes are sung again. A pattern has to recur."""
    line = top_line(np.unique(sung[:, ONSET], return_inverse=True)[1], sung[:, PITCH].astype(np.int64))
    steps = np.diff(sung[line, PITCH]).tolist()
    return any(steps[at : at + 4] == steps[:4] for at in range(4, len(steps)))


def _presented(known: KnownTune, condition: str) -> tuple[Song, Notes]:
    return (open_song(known.piece), known.track.notes) if condition == AS_PUBLISHED else known.song(condition)


def score_dataset(data: str, split: str) -> ScoreTable:
    """The share of a split's songs whose first pattern is right, with 95% intervals."""
    if not (songs := read_known_tunes(data, split)):
        raise MotivicError(f"{data} has no {split} songs")
    returns = np.array([opening_returns(each.track.notes) for each in songs])
    groups = {"All songs": np.ones_like(returns), "The opening returns": returns}
    measures = {condition: condition for condition in (AS_PUBLISHED, NAMELESS, MERGED)}
    scores: dict[str, dict[str, Score]] = {group: {} for group in groups}
    for condition in measures:
        is_right = np.array([starts_with_the_tune(*_presented(each, condition)) for each in songs], float)
        for group, is_in in groups.items():
            scores[group][condition] = Score(*bootstrap_interval(is_right[is_in]))
    caption = (
        f"The first sung phrase comes first, in {len(songs)} songs ({split}). It returns in {returns.sum()}."
    )
    return ScoreTable("main-theme", dataset_title(data), "songs", split, caption, measures, scores)
