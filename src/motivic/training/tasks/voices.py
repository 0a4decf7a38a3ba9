"""The voices model learns from parts that play one note at a time, once they are merged with other parts."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.random import Generator
from pydantic import PositiveInt
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from motivic.arrays import NONE, Floats, Ints
from motivic.corpus.folder import read_split
from motivic.evaluation.patterns_data import song_of
from motivic.melody import Voices
from motivic.melody.lines import LONGEST_REST
from motivic.models.voices.modeling_voices import VoicesModel
from motivic.music.notes import PITCH
from motivic.song import open_song
from motivic.training.recipe import Recipe
from motivic.training.task import Scores, Task

TICK, LENGTH, KEY, TRACK = range(4)  # the columns of an excerpt
POP_SONGS = {"train": ("101", "759"), "validation": ("760", "809")}


class ExcerptRecipe(Recipe):
    excerpts: dict[str, PositiveInt]  # how many to take from "pop909", "lieder" and "quartets"
    notes: tuple[PositiveInt, PositiveInt]  # the fewest and the most in one


def read_excerpts(task: Task, split: str, random: Generator) -> list[Ints]:
    """Stretches of real music in order of time. Validation has a tenth as many as the recipe asks for."""
    excerpts, (fewest, most) = list[Ints](), task.recipe.notes
    for name, count in task.recipe.excerpts.items():
        if name == "pop909":
            table, (first, last) = read_split(task.dataset(name), "songs", "train"), POP_SONGS[split]
            table = table.filter((pc.field("song") >= first) & (pc.field("song") <= last))
        else:
            table = read_split(task.dataset("openscore"), name, split)
        drawn = random.integers(len(table), size=count if split == "train" else count // 10 + 1)
        for row, times in zip(*np.unique(drawn, return_counts=True), strict=True):
            notes = _notes(table.slice(row, 1))
            sizes = random.integers(fewest, most, int(times)).tolist()
            excerpts += (notes[random.integers(max(len(notes) - size, 1)) :][:size] for size in sizes)
    return excerpts


def _notes(row: pa.Table) -> Ints:
    if "midi" in row.column_names:
        song = open_song(row["midi"][0].as_py())
    else:
        tracks = pc.struct_field(row["tracks"][0].values, "notes")
        song = song_of({"piece": ""}, [np.reshape(each.values.flatten(), (-1, 4))[:, :3] for each in tracks])
    starts, ends = song.ticks.T
    notes = np.column_stack([starts, ends - starts, song.notes[:, PITCH], song.note_parts]).astype(np.int64)
    return notes[np.argsort(starts, kind="stable")]


class VoicesRecipe(ExcerptRecipe):
    cost_of_a_lost_link: float  # where a false one costs 1: a search misses every figure that takes it


class VoicesTask(Task):
    model_class, recipe_class = VoicesModel, VoicesRecipe

    def prepare(self) -> None:
        random = np.random.default_rng(self.recipe.seed)
        self.held_out = read_excerpts(self, "validation", random)
        found = []
        for notes in read_excerpts(self, "train", random):
            # Some tracks are left out, so that thin textures are seen too.
            is_kept = (random.random(notes[:, TRACK].max() + 1) < 0.75)[notes[:, TRACK]]
            voices, sources, targets = _merged(notes[is_kept] if is_kept.any() else notes)
            for span, (traits, is_possible) in enumerate(voices.link_traits(), 1):
                known = sources[is_possible[sources]]
                columns = [*(values[known] for values in traits.values()), targets[known] == known + span]
                found.append(np.column_stack(columns).astype(np.int8))
        self.links = np.vstack(found)

    def examples(self, random: Generator, count: int) -> dict[str, Any]:
        links: Floats = self.links[random.integers(len(self.links), size=count)].astype(float)
        return {"traits": links[:, :-1], "is_taken": links[:, -1]}

    def loss(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        log_odds = self.predict(traits=batch["traits"])["log_odds"]
        weights = 1 + (self.recipe.cost_of_a_lost_link - 1) * batch["is_taken"]
        return {"loss": binary_cross_entropy_with_logits(log_odds, batch["is_taken"], weights)}

    def validate(self) -> Scores:
        shares = []
        for voices, sources, targets in map(_merged, self.held_out):
            rests = voices.ticks[targets[sources]] - (voices.ticks + voices.lengths)[sources]
            shares.append(
                (voices.following == targets)[sources[(targets[sources] != NONE) & (rests <= LONGEST_REST)]]
            )
        return {"links found": float(np.concatenate(shares).mean())}


def _merged(notes: Ints) -> tuple[Voices, Ints, Ints]:
    """All tracks as one part; its notes that come from a single line; and the next note of that line."""
    apart, merged = Voices(*notes.T), Voices(*(notes * [1, 1, 1, 0]).T)
    places, lines = merged.nearest(apart.ticks, apart.pitches, 0 * apart.parts), apart.top_lines
    lines, targets = lines[apart.is_solo[lines]], np.full(len(merged), NONE)
    targets[places[lines]] = np.append(places, NONE)[apart.following_on_top[lines]]
    return merged, np.unique(places[lines]), targets


TASK = VoicesTask
