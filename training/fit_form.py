"""Fits the two networks of `motivic.layers.form`. docs/form.md gives the command and the data."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import click
import numpy as np
import torch
import yaml
from form_examples import Example, make_example
from numpy.random import Generator
from torch.nn import functional

from motivic.cli.script import Script, say
from motivic.encoder.runtime import Encoder, load_encoder
from motivic.evaluation.form import BARS_GIVEN, FROM_FILE, Scores, form_table, score_piece
from motivic.evaluation.form_data import SONATAS, SONGS, TUNES, AnnotatedPiece, read_annotated
from motivic.evaluation.score_table import ScoreTable
from motivic.layers.form.network import (
    LEVELS,
    ROUNDS,
    WEIGHTS,
    network_scores,
    same_letter_logits,
    sonata_logit,
    sonata_scores,
    span_probabilities,
)
from motivic.layers.form.similarity import LONGEST, BoundaryInputs
from motivic.output import atomic_path

Tensors = dict[str, torch.Tensor]


@dataclass(frozen=True)
class Recipe:
    """training/form.yaml explains the settings. `without` names the kinds of evidence that are blanked."""

    seed: int
    arrangements: dict[str, int]
    pieces_per_epoch: dict[str, int]
    without: list[str]
    width: int
    pair_width: int
    span_width: int
    letter_width: int
    dropout: float
    noise: float
    sonata_steps: int
    sonata_penalty: float
    epochs: int
    batch_bars: int
    learning_rate: float
    weight_decay: float
    letter_steps: int


def make_examples(
    pieces: Sequence[AnnotatedPiece], corpus: str, encoder: Encoder, recipe: Recipe
) -> list[list[Example]]:
    """For each piece, itself and then its arrangements."""
    random = np.random.default_rng(recipe.seed)
    copies = range(1 + recipe.arrangements[corpus])
    return [
        [make_example(piece, corpus, copy > 0, encoder, recipe.without, random) for copy in copies]
        for piece in pieces
    ]


def fit(examples: Mapping[str, list[list[Example]]], recipe: Recipe) -> dict[str, np.ndarray]:
    """The weights of both networks, from each corpus's examples."""
    torch.manual_seed(recipe.seed)
    random = np.random.default_rng(recipe.seed)
    weights = fit_boundaries(examples, recipe, random) | fit_letters(examples, recipe, random)
    weights |= fit_sonatas(examples[SONATAS], recipe, random) | fit_style(examples, recipe)
    return {name: tensor.detach().numpy() for name, tensor in weights.items()} | {
        "without": np.array(recipe.without, dtype=str)
    }


def fit_boundaries(examples: Mapping[str, list[list[Example]]], recipe: Recipe, random: Generator) -> Tensors:
    """Maximise the likelihood of the annotators' tilings."""
    local, _, pairs, spans = (array.shape[-1] for array in examples[SONGS][0][0].inputs)
    width, pair, span = recipe.width, recipe.pair_width, recipe.span_width
    shapes = {"local": (local, width), "pairs": (pairs, pair), "best pair": (pair, width)}
    for turn, reaches in enumerate(ROUNDS):
        shapes |= {f"context {turn} {reach}": (3 * width, width) for reach in reaches}
        shapes |= {f"pair {turn}": (pair, pair), f"partner {turn}": (width, pair)}
        shapes |= {f"trust {turn}": (pair, 1), f"heard {turn}": (pair, width)}
    shapes |= {"start": (width, span), "end": (width, span), "spans": (spans, span)}
    weights = _layers(shapes | {"span score": (span, len(LEVELS)), "start score": (width, len(LEVELS))})
    weights["length"] = torch.zeros(LONGEST, span, requires_grad=True)
    weights["length score"] = _length_odds(examples).requires_grad_()

    # Each feature gets noise in proportion to its spread.
    noise = recipe.noise * torch.from_numpy(
        np.vstack([copies[0].inputs.local for copies in examples[SONGS]]).std(0)
    )
    dropout = torch.nn.Dropout(recipe.dropout)
    batches = [batch for _ in range(recipe.epochs) for batch in _epoch(examples, recipe, random)]
    optimiser, schedule = _optimiser(weights, recipe, len(batches))
    for examples_in_batch in batches:
        batch = Batch(examples_in_batch)
        local = batch.inputs.local + noise * torch.randn_like(batch.inputs.local)
        scores = network_scores(weights, batch.inputs._replace(local=local), batch.shifted, torch, dropout)
        (batch.loss(scores) / recipe.batch_bars).backward()
        _step(weights, optimiser, schedule)
    return weights


class Batch:
    """Several pieces end to end."""

    def __init__(self, examples: Sequence[Example]) -> None:
        sizes = np.array([len(example.spans) for example in examples])
        self.ends = sizes.cumsum()
        self.first, self.last = np.repeat(self.ends - sizes, sizes), np.repeat(self.ends - 1, sizes)
        local, partners, *large = map(
            np.concatenate, zip(*(example.inputs for example in examples), strict=True)
        )
        self.inputs = BoundaryInputs(
            torch.from_numpy(local),
            torch.from_numpy(partners + self.first[:, None]),
            *(torch.from_numpy(x).float() for x in large),
        )
        self.chosen = np.concatenate([example.spans for example in examples])

    def shifted(self, bars: int | np.ndarray) -> torch.Tensor:
        return torch.from_numpy(
            np.add.outer(bars, np.arange(self.ends[-1])).clip(self.first, self.last).T.copy()
        )

    def loss(self, scores: torch.Tensor) -> torch.Tensor:
        """Has the gradient of the tilings' log loss: each span's probability, less whether it was chosen."""
        pieces = np.split(scores.detach().numpy(), self.ends[:-1])
        chances = np.concatenate([span_probabilities(own) for own in pieces])
        return (scores * torch.from_numpy(chances - self.chosen).float()).sum()


def fit_sonatas(pieces: list[list[Example]], recipe: Recipe, random: Generator) -> Tensors:
    """The same likelihood, with a ridge penalty, for the linear scores."""
    mean = np.vstack([copies[0].inputs.local for copies in pieces]).mean(0)
    shapes = {"sonata start": (len(mean), 2), "sonata span": (pieces[0][0].inputs.spans.shape[-1], 2)}
    weights = _layers(shapes, scale=0) | {"sonata length": torch.zeros(8, 2, requires_grad=True)}
    weights["sonata start bias"].data -= torch.tensor([1.5, 3])
    optimiser = torch.optim.Adam(weights.values(), betas=(0.8, 0.98))
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, 0.04, recipe.sonata_steps, pct_start=0.05, cycle_momentum=False
    )
    fixed = {"local mean": torch.from_numpy(mean)}
    for step in range(recipe.sonata_steps):
        batch = Batch([_itself_or_arranged(pieces[step % len(pieces)], random)])
        loss = batch.loss(sonata_scores(weights | fixed, batch.inputs, torch))
        penalty = weights["sonata start"].square().sum() + weights["sonata span"].square().sum() / 3
        (loss + recipe.sonata_penalty / len(pieces) / 2 * penalty).backward()
        _step(weights, optimiser, schedule)
    return weights | fixed


def fit_style(examples: Mapping[str, list[list[Example]]], recipe: Recipe) -> Tensors:
    """Logistic regression of sonatas against songs and tunes, in which the two sides weigh the same."""
    rows = {name: [e.whole_piece for copies in pieces for e in copies] for name, pieces in examples.items()}
    sonatas, others = torch.tensor(np.array(rows[SONATAS])), torch.tensor(np.array(rows[SONGS] + rows[TUNES]))
    weights = _layers({"style": (sonatas.shape[1], 1)}, scale=0)
    optimiser = torch.optim.Adam(weights.values(), 0.1)
    for _ in range(300):
        loss = functional.softplus(-sonata_logit(weights, sonatas)).mean()
        loss += functional.softplus(sonata_logit(weights, others)).mean()
        (loss + 0.003 * weights["style"].square().sum()).backward()
        optimiser.step()
        optimiser.zero_grad()
    return weights


def _itself_or_arranged(copies: list[Example], random: Generator) -> Example:
    return copies[random.integers(1, len(copies)) if random.random() < 0.5 and copies[1:] else 0]


def fit_letters(examples: Mapping[str, list[list[Example]]], recipe: Recipe, random: Generator) -> Tensors:
    """Logistic loss on pairs of passages, with as many from each corpus in every step."""
    corpora = []
    for pieces in examples.values():
        own = [example for copies in pieces for example in copies]
        corpora.append((np.vstack([e.passages for e in own]), np.vstack([e.letters for e in own])))
    width = recipe.letter_width
    weights = _layers(
        {"passages": (corpora[0][0].shape[1], width), "passages hidden": (width, width)}
        | {"letter": (width, len(LEVELS))}
    )
    # Sections are few beside phrases, so each level is drawn by itself.
    pools = [
        (passages, letters, rows)
        for passages, letters in corpora
        for level in range(len(LEVELS))
        if len(rows := np.flatnonzero(letters[:, 0] == level))
    ]
    optimiser, schedule = _optimiser(weights, recipe, recipe.letter_steps)
    for _ in range(recipe.letter_steps):
        drawn = [
            (p, letters, random.choice(rows, 32 if len(rows) < 2e4 else 128)) for p, letters, rows in pools
        ]
        inputs = torch.from_numpy(np.vstack([passages[rows] for passages, _, rows in drawn])).float()
        level, same, weight = torch.from_numpy(np.vstack([letters[rows] for _, letters, rows in drawn])).T
        logits = same_letter_logits(weights, inputs + 0.05 * torch.randn_like(inputs))
        logits = logits.gather(1, level.long()[:, None])[:, 0]
        functional.binary_cross_entropy_with_logits(logits, same.clip(0, 1), weight).backward()
        _step(weights, optimiser, schedule)
    return weights


def _epoch(
    examples: Mapping[str, list[list[Example]]], recipe: Recipe, random: Generator
) -> Iterator[list[Example]]:
    drawn = []
    for corpus, pieces in examples.items():
        for index in np.resize(random.permutation(len(pieces)), recipe.pieces_per_epoch[corpus]):
            drawn.append(_itself_or_arranged(pieces[index], random))
    batch: list[Example] = []
    for index in random.permutation(len(drawn)):
        batch.append(drawn[index])
        if sum(len(example.spans) for example in batch) >= recipe.batch_bars:
            yield batch
            batch = []


def _length_odds(examples: Mapping[str, list[list[Example]]]) -> torch.Tensor:
    counts = 1 + sum(e.spans.sum(0) for pieces in examples.values() for copies in pieces for e in copies)
    return torch.tensor(counts / np.sum(counts, axis=0)).log()


def _layers(shapes: Mapping[str, tuple[int, int]], scale: float = 0.7) -> Tensors:
    weights = {}
    for name, (inputs, outputs) in shapes.items():
        weights[name] = (torch.randn(inputs, outputs) * scale / inputs**0.5).requires_grad_()
        weights[f"{name} bias"] = torch.zeros(outputs, requires_grad=True)
    return weights


def _optimiser(weights: Tensors, recipe: Recipe, steps: int) -> tuple:
    free = [name for name in weights if name.endswith("bias") or name.startswith("length")]
    groups: list[dict] = [
        {"params": [weights[name] for name in weights if name not in free]},
        {"params": [weights[name] for name in free], "weight_decay": 0},
    ]
    optimiser = torch.optim.AdamW(groups, weight_decay=recipe.weight_decay, fused=True)
    return optimiser, torch.optim.lr_scheduler.OneCycleLR(
        optimiser, recipe.learning_rate, steps, pct_start=0.1
    )


def _step(
    weights: Tensors, optimiser: torch.optim.Optimizer, schedule: torch.optim.lr_scheduler.LRScheduler
) -> None:
    torch.nn.utils.clip_grad_norm_(weights.values(), 1.0)
    optimiser.step()
    optimiser.zero_grad()
    schedule.step()


def cross_validate(
    data: Mapping[str, str],
    pieces: Mapping[str, list[AnnotatedPiece]],
    examples: Mapping[str, list[list[Example]]],
    encoder: Encoder,
    recipe: Recipe,
    folds: int,
) -> Iterator[ScoreTable]:
    """Score every piece with weights that were fitted without its fold of each corpus."""
    scores: dict[str, list[Scores]] = {corpus: [] for corpus in pieces}
    conditions = {SONGS: BARS_GIVEN, SONATAS: FROM_FILE, TUNES: FROM_FILE}
    for fold in range(folds):
        others = {name: [e for i, e in enumerate(own) if i % folds != fold] for name, own in examples.items()}
        weights = fit(others, recipe)
        for corpus, own in pieces.items():
            scores[corpus] += [
                score_piece(p, corpus, conditions[corpus], encoder, weights) for p in own[fold::folds]
            ]
    for corpus, rows in scores.items():
        caption = f"Form of {len(rows)} {corpus}, by cross-validation in {folds} folds."
        yield form_table(data[corpus], corpus, "train", caption, {conditions[corpus]: rows})


@click.command(cls=Script)
@click.option("--songs", required=True, metavar="DIR|ID", help="From dataset_builders/pop909_phrases.py.")
@click.option("--sonatas", required=True, metavar="DIR|ID", help="From dataset_builders/beethoven_form.py.")
@click.option("--tunes", required=True, metavar="DIR|ID", help="From dataset_builders/tune_strains.py.")
@click.option("--recipe", "recipe_file", type=click.File(), default=Path(__file__).with_name("form.yaml"))
@click.option(
    "--without", type=click.Choice(["melody", "harmony", "vectors"]), multiple=True, help="Blank it."
)
@click.option("--folds", type=click.IntRange(2), help="Cross-validate, and write no weights.")
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    default=WEIGHTS,
    help="By default the bundled file.",
)
def main(recipe_file: IO[str], without: tuple[str, ...], folds: int | None, out: Path, **data: str) -> None:
    """Fit the form's networks on the train splits."""
    recipe, encoder = Recipe(**yaml.safe_load(recipe_file), without=list(without)), load_encoder()
    pieces = {corpus: read_annotated(data[corpus], corpus, "train") for corpus in (SONGS, SONATAS, TUNES)}
    examples = {corpus: make_examples(own, corpus, encoder, recipe) for corpus, own in pieces.items()}
    if folds:
        for table in cross_validate(data, pieces, examples, encoder, recipe, folds):
            say(table.to_markdown() + "\n")
    else:
        save_weights(fit(examples, recipe), out)
        say(f"Wrote {out}")


def save_weights(weights: Mapping[str, np.ndarray], out: Path) -> None:
    halved = {
        name: array if name == "without" else array.astype(np.float16) for name, array in weights.items()
    }
    with atomic_path(out) as partial, partial.open("wb") as file:
        np.savez(file, allow_pickle=False, **halved)


if __name__ == "__main__":
    main()
