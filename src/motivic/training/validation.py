"""Scores a model in training by bar retrieval."""

import numpy as np
import torch
from numpy.typing import NDArray

from motivic.encoder.auto import MotifModel
from motivic.evaluation.retrieval import Retrieval, score_retrieval
from motivic.model.padding import pad_bars
from motivic.training.pool import Pool

BARS_PER_BATCH = 256
MEASURES = {"precision@5": "P@5", "f1@20": "F1@20", "map": "mAP", "map_within_song": "mAP within the song"}

Scores = dict[str, float]


@torch.no_grad()
def embed_pool(model: MotifModel, pool: Pool) -> NDArray[np.float32]:
    was_training, vectors = model.training, []
    model.eval()
    for start in range(0, len(pool), BARS_PER_BATCH):
        rows = slice(start, start + BARS_PER_BATCH)
        inputs = pad_bars(pool.notes, pool.first[rows], pool.count[rows]), pool.quarters[rows]
        vectors.append(model(*(torch.tensor(each, device=model.device) for each in inputs)).pooler_output)
    model.train(was_training)
    return torch.cat(vectors).cpu().numpy()


def retrieve(model: MotifModel, pool: Pool) -> Retrieval:
    return score_retrieval(embed_pool(model, pool), pool.label, pool.song)


def validate(model: MotifModel, pool: Pool | None) -> Scores:
    if pool is None:
        return {}
    means = retrieve(model, pool).means()
    return {name: means[name] for name in MEASURES if name in means}


def describe(scores: Scores) -> str:
    return ", ".join(f"{MEASURES[name]} {100 * value:.1f}" for name, value in scores.items())
