"""The bar encoder's task, and its bars from a data set."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from accelerate import Accelerator
from torch import Tensor

from motivic.bars import Grid
from motivic.corpus.folder import read_split
from motivic.corpus.rows import LABELLED_TRACK, UNLABELED, covering_motifs, table_bars
from motivic.encoder.auto import MotifModel
from motivic.encoder.runtime import load_encoder, run_model
from motivic.encoder.saving import save_model
from motivic.errors import UsageError
from motivic.evaluation.retrieval import Retrieval, score_retrieval
from motivic.models.bar_encoder.losses import Objective
from motivic.models.saving import without_progress_bars
from motivic.training.recipe import FREE_KEYS
from motivic.training.task import Scores, Task
from motivic.training.tasks.bar_encoder.pool import (
    Pool,
    join_pools,
    pool_in_other_metre,
    pool_of_bars,
    pool_of_part,
)
from motivic.training.tasks.bar_encoder.recipe import EncoderRecipe
from motivic.training.tasks.bar_encoder.sampling import Batch, Sampler

MEASURES = {"precision@5": "P@5", "f1@20": "F1@20", "map": "mAP", "map_within_song": "mAP within the song"}


class EncoderTask(Task):
    """Every process draws the whole batch, encodes its share, and then computes the loss of the whole."""

    model_class, recipe_class = MotifModel, EncoderRecipe
    measure_names = MEASURES
    pool: Pool
    validation: Pool | None  # labelled bars to report scores on. They choose nothing.

    @classmethod
    def on_bars(
        cls, model: MotifModel, recipe: EncoderRecipe, pool: Pool, validation: Pool | None
    ) -> "EncoderTask":
        task = cls(model, recipe)
        task.pool, task.validation = pool, validation
        return task

    @classmethod
    def load_model(cls, saved: str | Path) -> tuple[MotifModel, Path]:
        # The runtime finds the folder, and says what is wrong with one that is no encoder.
        folder = load_encoder(saved).folder
        with without_progress_bars():
            return MotifModel.from_pretrained(folder, dtype=torch.float32, finetuning=None), folder

    def prepare(self) -> None:
        self.datasets.append(self.data)
        self.pool, self.validation = (
            training_pool(self.recipe, self.data),
            validation_pool(self.recipe, self.data),
        )

    def place(self, accelerator: Accelerator) -> None:
        super().place(accelerator)
        recipe, device = self.recipe, accelerator.device
        self.sampler = Sampler(self.pool, recipe, device)
        self.recipe = recipe.sized_for(len(self.sampler.anchors))
        self._dice = torch.Generator(device)
        self.generator = self._dice if recipe.cuda_graph else None
        torch.manual_seed(recipe.seed)
        self.objective = Objective(self.model.config.embedding_size, **recipe.loss_settings)
        share = recipe.batch_size // accelerator.num_processes
        self.share = slice(accelerator.process_index * share, (accelerator.process_index + 1) * share)
        # The method, not the module: validation and saving keep the plain model.
        encode = self.model.network.learned_vectors
        self.encode = (
            torch.compile(encode, dynamic=False) if recipe.compile and device.type == "cuda" else encode
        )

    def identity(self) -> dict[str, Any]:
        # The bars stand for the tracks.
        return self.recipe.model_dump(exclude=FREE_KEYS | {"tracks"}) | {"bars": self.pool.fingerprint()}

    def seed(self, seed: int) -> None:
        self._dice.manual_seed(seed)

    def draw(self) -> Batch:
        return self.sampler.draw(self._dice)

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        notes, quarters = batch.notes[:, self.share], batch.bar_quarters[:, self.share]
        with self.autocast():
            vectors = self.encode(notes.flatten(0, 1), quarters.flatten())
        vectors = vectors.float().unflatten(0, quarters.shape)
        if self.accelerator.num_processes > 1:
            vectors = _Gather.apply(vectors, self.accelerator, self.share)
        return self.objective(vectors, batch.related)

    def validate(self) -> Scores:
        means = retrieve(self.model, self.validation).means() if self.validation else {}
        return {name: means[name] for name in MEASURES if name in means}

    def save(self, folder: Path, onnx: bool) -> None:
        save_model(self.model, folder, onnx)


class _Gather(torch.autograd.Function):
    """Joins all processes' (views, share, size) into (views, batch, size), with a gradient."""

    @staticmethod
    def forward(ctx: Any, vectors: Tensor, accelerator: Accelerator, share: slice) -> Tensor:
        ctx.share, ctx.processes = share, accelerator.num_processes
        return accelerator.gather(vectors.transpose(0, 1).contiguous()).transpose(0, 1).contiguous()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        # All processes hold the same loss, so the sum of their gradients is this one's times their number.
        # Averaging the weights' gradients over the processes then cancels that factor.
        return gradient[:, ctx.share] * ctx.processes, None, None


def retrieve(model: MotifModel, pool: Pool) -> Retrieval:
    """Score a model's retrieval of the pool's bars by their labels."""
    return score_retrieval(run_model(model.eval(), pool.bars()), pool.label, pool.song)


def training_pool(recipe: EncoderRecipe, data: str | Path) -> Pool:
    table = read_split(data, recipe.data, "train")
    if unknown := sorted(set(recipe.hold_out) - set(table["song"].unique().to_pylist())):
        raise UsageError(f"hold_out: {recipe.data}/train has no song {', '.join(unknown)}")
    table = table.filter(~_among(recipe.hold_out))
    if not len(table):
        raise UsageError("hold_out leaves no song to train on")
    return _pool_of_songs(table, recipe) if recipe.data == "songs" else pool_of_rows(table)


def validation_pool(recipe: EncoderRecipe, data: str | Path) -> Pool | None:
    """The labelled bars of the songs held out or, with none held out, those of the validation split."""
    if not recipe.hold_out:
        return pool_of_rows(read_split(data, "labeled", "validation"))
    table = read_split(data, "labeled", "train").filter(_among(recipe.hold_out))
    return pool_of_rows(table) if len(table) else None


def pool_of_rows(table: pa.Table) -> Pool:
    songs = pc.index_in(table["song"], table["song"].unique()).to_numpy().astype(np.int64)
    return pool_of_bars(table_bars(table), songs, table["label"].to_numpy())


def _among(songs: Collection[str]) -> pc.Expression:
    return pc.field("song").isin(pa.array(songs, pa.string()))


def _pool_of_songs(table: pa.Table, recipe: EncoderRecipe) -> Pool:
    """The chosen tracks, cut at the annotated downbeats."""
    pools, names = [], set()
    for song, row in enumerate(table.select(["downbeats", "labels"]).to_pylist()):
        edges = np.array(row["downbeats"])
        if len(edges) < 2:
            continue
        grid = Grid("given", edges, np.arange(1, len(edges)), np.diff(edges).round().clip(1), "")
        labels = unlabelled = np.full(len(grid), UNLABELED)
        if row["labels"]:
            spans = (np.array([span[key] for span in row["labels"]]) for key in ("start", "end", "motif"))
            labels = covering_motifs(edges, *spans)
        tracks = pa.Table.from_struct_array(table["tracks"][song].values)
        notes = table_bars(tracks)
        for number, name in enumerate(tracks["name"].to_pylist()):
            names.add(name)
            if name in recipe.tracks:
                own = labels if name == LABELLED_TRACK else unlabelled
                pools.append(pool_of_part(notes[number], grid, song, own, recipe.every_beat))
        if lengths := recipe.other_bar_lengths:
            part = notes[tracks["name"].to_pylist().index(LABELLED_TRACK)]
            pools.append(pool_in_other_metre(part, grid, song, lengths[song % len(lengths)]))
    if not pools or set(recipe.tracks) - names:
        raise UsageError(f"tracks: choose among {', '.join(sorted(names))}")
    return join_pools(pools)
