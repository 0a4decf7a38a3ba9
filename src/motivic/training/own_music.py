"""Trains on a user's own songs: on nearby bars first, and then on labels where there are some."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import yaml

from motivic import DEFAULT_MODEL
from motivic.corpus.chunks import UNLABELED
from motivic.errors import MotivicError
from motivic.song import Song
from motivic.training.loop import Result, Stage, train
from motivic.training.models import load_start
from motivic.training.pool import Integers, Pool, join_pools, pool_of_part
from motivic.training.recipe import Recipe
from motivic.training.sampling import find_anchors
from motivic.training.validation import Scores, validate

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
    result: Result
    songs: int
    labelled: int
    held_out: list[str]
    fine_tuned: bool
    scored_by_labels: bool
    bundled: Scores  # the bundled encoder's, on the same bars


class OwnMusic:
    """Collects songs, and then trains on them."""

    def __init__(self, tracks: Sequence[str] = ()) -> None:
        """`tracks` are those that the songs were read with, if any were chosen."""
        self._sections = yaml.safe_load(RECIPE_FILE.read_bytes())
        self._recipe = Recipe(**self._sections["pretraining"], tracks=list(tracks))
        self._songs: dict[str, CutSong] = {}

    def __len__(self) -> int:
        return len(self._songs)

    @property
    def labelled(self) -> int:
        return sum(song.is_labelled for song in self._songs.values())

    def add(self, song: Song, labels: Sequence[BarLabels | None] | None = None) -> None:
        """`labels` has, for each part, a label or None for each bar."""
        numbers = [_numbered(each, len(song.grid)) for each in labels or [None] * len(song.parts)]
        parts = list(zip(song.parts, numbers, strict=True))
        bars, windows = (
            join_pools([pool_of_part(part.notes, song.grid, 0, own, every_beat) for part, own in parts])
            for every_beat in (False, self._recipe.every_beat)
        )
        cut = CutSong(song.piece.source, bars.take(bars.count > 0), windows)
        # Copies of a song count once, or one could be trained on while the other is held out.
        key = replace(bars, label=np.zeros_like(bars.label)).fingerprint()
        if key not in self._songs or cut.is_labelled:
            self._songs[key] = cut

    def train(
        self, out: Path, model: str | Path | None = None, steps: int | None = None, on_cpu: bool = False
    ) -> Outcome:
        """`steps` sets the length of pretraining, and is the most that fine-tuning takes."""
        kept, held_out = _split(list(self._songs.values()))
        pool = _join([song.windows for song in kept])
        first = self._recipe.changed(**self._sections["continuing"]) if model else self._recipe
        if not _anchor_count(pool, first):
            raise MotivicError(
                f"too little music to train on: a part needs two bars of {first.min_notes} or more notes,"
                f" at most {first.bars_apart} bars apart"
            )
        stages = [Stage("pretraining", first.with_steps(steps) if steps else first, pool)]
        tuning = self._recipe.changed(**self._sections["fine_tuning"])
        if anchors := _anchor_count(pool, tuning):
            tuning = tuning.sized_for(anchors)
            assert tuning.steps is not None
            stages.append(
                Stage("fine-tuning", tuning.with_steps(min(steps or tuning.steps, tuning.steps)), pool)
            )
        validation, by_labels = _validation_bars(held_out)
        data = (
            f"The author's own music ({len(kept):,} of {len(self):,} pieces), with nearby bars as positives"
        )
        data += ", and then fine-tuned on its labels." if anchors else "."
        card = {"data": data, "base_model": model}
        result = train(load_start(first, model), stages, validation, out, card, on_cpu)
        bundled = validate(load_start(first, DEFAULT_MODEL).model, validation)
        return Outcome(
            result,
            len(self),
            self.labelled,
            [song.source for song in held_out],
            bool(anchors),
            by_labels,
            bundled,
        )


def _numbered(labels: BarLabels | None, bar_count: int) -> Integers:
    numbers: dict[Hashable, int] = {}
    each = [None] * bar_count if labels is None else labels
    return np.array(
        [UNLABELED if label is None else numbers.setdefault(label, len(numbers)) for label in each]
    )


def _anchor_count(pool: Pool, recipe: Recipe) -> int:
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
    return [song for number, song in enumerate(songs) if number not in chosen], [
        songs[each] for each in chosen
    ]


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
