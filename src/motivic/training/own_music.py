"""Trains on a user's own songs: on nearby bars first, and then on labels where there are some."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import yaml

from motivic import DEFAULT_MODEL
from motivic.arrays import Ints
from motivic.corpus.rows import UNLABELED
from motivic.errors import MotivicError
from motivic.song import Song
from motivic.training.loop import Result, load_start, train
from motivic.training.task import Scores
from motivic.training.tasks.bar_encoder.pool import Pool, join_pools, pool_of_part
from motivic.training.tasks.bar_encoder.recipe import EncoderRecipe
from motivic.training.tasks.bar_encoder.sampling import find_anchors
from motivic.training.tasks.bar_encoder.task import EncoderTask

RECIPE_FILE = Path(__file__).with_name("own_music.yaml")
HELD_OUT_SHARE, MOST_SONGS_HELD_OUT, MOST_BARS_SCORED = 0.2, 20, 4000
# Without labels, the bars of one such phrase are each other's right answers.
PHRASE_BARS = 4

BarLabels = Sequence[Hashable | None]


@dataclass(frozen=True)
class CutSong:
    source: str
    bars: Pool  # for scoring
    windows: Pool  # for training

    @property
    def is_labelled(self) -> bool:
        return _has_answers(_labelled(self.bars))


@dataclass(frozen=True)
class Outcome:
    """What `motivic train` reports."""

    result: Result
    songs: int
    labelled: int
    held_out: list[str]
    fine_tuned: bool
    scored_by_labels: bool
    bundled: Scores  # the bundled encoder's, on the same bars


def train_on_songs(
    songs: Iterable[tuple[Song, Sequence[BarLabels] | None]],
    out: Path,
    model: str | Path | None = None,
    steps: int | None = None,
    tracks: Sequence[str] = (),
    on_cpu: bool = False,
) -> Outcome:
    """Train an encoder, holding some of the songs out to score it on.

    Args:
        songs: Each with its labels, if it has any: for each part, a label or None for each bar.
        out: The run's folder, which ends as a saved model.
        model: A saved encoder to continue from.
        steps: The length of pretraining, and the most that fine-tuning takes.
        tracks: Those that the songs were read with, for the card.
        on_cpu: Leave any GPU alone.
    """
    sections = yaml.safe_load(RECIPE_FILE.read_bytes())
    recipe = EncoderRecipe(**sections["pretraining"], tracks=list(tracks))
    distinct: dict[str, CutSong] = {}
    for cut in (_cut_song(song, labels, recipe) for song, labels in songs):
        # Copies of a song count once, or one could be trained on while the other is held out.
        key = replace(cut.bars, label=np.zeros_like(cut.bars.label)).fingerprint()
        if key not in distinct or cut.is_labelled:
            distinct[key] = cut
    kept, held_out = _split(list(distinct.values()))
    pool = _join([song.windows for song in kept])
    first = recipe.changed(**sections["continuing"]) if model else recipe
    if not _anchor_count(pool, first):
        raise MotivicError(
            f"too little music to train on: a part needs two bars of {first.min_notes} or more notes,"
            f" at most {first.bars_apart} bars apart"
        )
    recipes = {"pretraining": first.with_steps(steps) if steps else first}
    tuning = recipe.changed(**sections["fine_tuning"])
    if anchors := _anchor_count(pool, tuning):
        tuning = tuning.sized_for(anchors)
        assert tuning.steps is not None
        recipes["fine-tuning"] = tuning.with_steps(min(steps or tuning.steps, tuning.steps))
    validation, by_labels = _validation_bars(held_out)
    data = (
        f"The author's own music ({len(kept):,} of {len(distinct):,} pieces), with nearby bars as positives"
    )
    data += ", and then fine-tuned on its labels." if anchors else "."
    start = load_start(first, model)
    stages = {
        name: EncoderTask.on_bars(start.model, each, pool, validation) for name, each in recipes.items()
    }
    result = train(start, stages, out, {"data": data, "base_model": model}, on_cpu)
    bundled = EncoderTask.on_bars(load_start(first, DEFAULT_MODEL).model, first, pool, validation).score()
    labelled, sources = (
        sum(song.is_labelled for song in distinct.values()),
        [song.source for song in held_out],
    )
    return Outcome(result, len(distinct), labelled, sources, bool(anchors), by_labels, bundled)


def _cut_song(song: Song, labels: Sequence[BarLabels | None] | None, recipe: EncoderRecipe) -> CutSong:
    numbers = [_numbered(each, len(song.grid)) for each in labels or [None] * len(song.parts)]
    parts = list(zip(song.parts, numbers, strict=True))
    bars, windows = (
        join_pools([pool_of_part(part.notes, song.grid, 0, own, every_beat) for part, own in parts])
        for every_beat in (False, recipe.every_beat)
    )
    return CutSong(song.piece.source, bars.take(bars.count > 0), windows)


def _numbered(labels: BarLabels | None, bar_count: int) -> Ints:
    numbers: dict[Hashable, int] = {}
    each = [None] * bar_count if labels is None else labels
    return np.array(
        [UNLABELED if label is None else numbers.setdefault(label, len(numbers)) for label in each]
    )


def _anchor_count(pool: Pool, recipe: EncoderRecipe) -> int:
    return len(find_anchors(pool, recipe)[-1])


def _join(songs: list[Pool]) -> Pool:
    return join_pools([replace(pool, song=np.full(len(pool), number)) for number, pool in enumerate(songs)])


def _split(songs: list[CutSong]) -> tuple[list[CutSong], list[CutSong]]:
    """The songs to train on, and those held out: labelled ones, if that leaves some to fine-tune on."""
    if len(songs) == 1:
        return _split_one(songs[0])
    labelled = [number for number, song in enumerate(songs) if song.is_labelled]
    candidates = labelled if len(labelled) > 1 else sorted(set(range(len(songs))) - set(labelled))
    count = int(np.clip(HELD_OUT_SHARE * len(candidates), 1, MOST_SONGS_HELD_OUT))
    chosen = sorted(np.random.default_rng(0).permutation(candidates)[:count].tolist())
    kept = [song for number, song in enumerate(songs) if number not in chosen]
    return kept, [songs[number] for number in chosen]


def _split_one(song: CutSong) -> tuple[list[CutSong], list[CutSong]]:
    """A single song gives up its end: two phrases at least, and never more than half."""
    length = int(song.bars.position.max(initial=0)) + 1
    held = max(int(HELD_OUT_SHARE * length), 2 * PHRASE_BARS)
    if held > length / 2:
        return [song], []
    # Windows that start in the last bar kept would reach into the held-out ones.
    start = replace(song, windows=song.windows.take(song.windows.position < length - held - 1))
    end = song.bars.take(song.bars.position >= length - held)
    return [start], [replace(song, source=f"the last {held} bars of {song.source}", bars=end)]


def _validation_bars(held_out: list[CutSong]) -> tuple[Pool | None, bool]:
    """The bars to score, if any can be, and whether their labels are the user's."""
    if not held_out:
        return None, False
    bars = _join([song.bars for song in held_out])
    phrase = bars.line * (bars.position.max(initial=0) + 1) + bars.position // PHRASE_BARS
    for pool, by_labels in ((_labelled(bars), True), (replace(bars, label=phrase), False)):
        # The start of every song, where there are too many bars to score them all.
        pool = pool.take(np.argsort(pool.position, kind="stable")[:MOST_BARS_SCORED])
        # With a single label, any encoder would be perfect.
        if _has_answers(pool) and np.ptp(pool.label):
            return pool, by_labels
    return None, False


def _labelled(pool: Pool) -> Pool:
    return pool.take(pool.label != UNLABELED)


def _has_answers(pool: Pool) -> bool:
    return len(np.unique(pool.label)) < len(pool)
