"""What the tasks of the bar finder share: random excerpts of barred music."""

from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.random import Generator
from pydantic import PositiveInt

from motivic.bars.grid import Metre
from motivic.corpus.folder import read_split
from motivic.training.recipe import Recipe
from motivic.training.task import Task
from motivic.training.tasks.downbeats import varying
from motivic.training.tasks.downbeats.varying import Excerpt


class ExcerptRecipe(Recipe):
    # For each config of the data set: its "share" of the excerpts, then the chance of each variation in turn.
    corpora: dict[str, dict[str, float]]
    fewest_notes: PositiveInt = 8
    # Making examples is slow, so a step draws on a pool of recent ones, and replaces only a few.
    pool: PositiveInt = 1000
    new_per_step: float = 0


class ExcerptTask(Task):
    """A subclass gives `example`, and builds its batches from `pooled`."""

    def example(self, random: Generator) -> Any:
        raise NotImplementedError

    def prepare(self) -> None:
        self.music = self.dataset("barred-pieces")
        self._read = lru_cache(None)(lambda config, split: read_split(self.music, config, split))
        self.numbered = lru_cache(2 * self.recipe.pool)(
            lambda number: self.example(np.random.default_rng([self.recipe.seed, number]))
        )

    def pooled(self, random: Generator) -> Any:
        return self.numbered(int(self.step * self.recipe.new_per_step + random.integers(self.recipe.pool)))

    def excerpt(self, random: Generator, split: str = "train") -> Excerpt:
        shares = np.array([chances["share"] for chances in self.recipe.corpora.values()])
        config = random.choice(list(self.recipe.corpora), p=shares / shares.sum())
        rows = self._read(config, split)
        row = rows.slice(random.integers(len(rows)), 1)
        notes = (pc.list_flatten(row[kind], recursive=True).to_numpy() for kind in ("pitched", "drums"))
        pitched, drums = (each.reshape(-1, 4).astype(float) for each in notes)
        music = Excerpt(pitched, drums, Metre.parse(row["metre"][0].as_py()))
        for name, chance in self.recipe.corpora[config].items():
            if name != "share" and random.random() < chance:
                music = getattr(varying, name)(music, random)
            if len(music.pitched) < self.recipe.fewest_notes:
                return self.excerpt(random, split)
        return music
