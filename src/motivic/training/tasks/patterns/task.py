"""The examples and the loss of the patterns model."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from motivic.arrays import NONE, Flags, Floats, Ints, expand_ranges, find_sorted
from motivic.evaluation.patterns import following_scores
from motivic.evaluation.patterns_data import AnnotatedPiece, song_of
from motivic.layers.patterns.candidates import NEVER, VoiceChain
from motivic.layers.patterns.chance import runs_beyond_chance
from motivic.melody import Figure, Voices
from motivic.melody.judging import Traits, statement_traits
from motivic.melody.statements import DISTINCTIVE_NOTES, TRANSFORMATIONS, Statements, candidates
from motivic.models.patterns.modeling_patterns import PatternsModel
from motivic.music.notes import ONSET, PITCH, STRIDE
from motivic.music.notes import TICKS_PER_QUARTER as QUARTER
from motivic.training.task import Scores, Task
from motivic.training.tasks.patterns.planting import Motif, Planter, own_motifs, tune_of
from motivic.training.tasks.voices import KEY, LENGTH, TICK, TRACK, ExcerptRecipe, read_excerpts


class PatternsRecipe(ExcerptRecipe):
    tune_notes: tuple[int, int]  # the fewest and the most, where an excerpt's tune is also taken alone
    motifs: int  # the most of its own that an excerpt has
    groups: int  # the most groups of statements that are planted of one motif
    penalty: float  # on the squares of the motifs' weights, since real motifs are not quite like these
    merged: float  # the share of excerpts whose tracks become one part
    preferences: dict[str, float]  # what each trait of a run adds to its chance of being taken for one
    chances: dict[str, float]  # of each way to vary a planted statement


class PatternsTask(Task):
    model_class, recipe_class = PatternsModel, PatternsRecipe

    def prepare(self) -> None:
        random = np.random.default_rng(self.recipe.seed)
        self.held_out = [piece for piece, _ in self.planted("validation", random)]
        found: dict[str, list[NDArray]] = {"statements": [], "motifs": []}
        for piece, absent in self.planted("train", random):
            song, voices = piece.song, piece.song.texture
            places = voices.nearest(song.ticks[:, 0], song.notes[:, PITCH].astype(np.int64), song.note_parts)
            motifs = [[places[each] for each in motif] for motif in piece.annotated]
            chain = VoiceChain(voices, voices.of_rows(song.texture_tune))
            found["statements"].append(_statement_cases(voices, motifs, absent, random))
            found["motifs"] += _motif_cases(chain, motifs, random)
        self.cases = {head: np.hstack(cases) for head, cases in found.items()}
        self.shares = {head: np.cumsum(cases[-1], dtype=float) for head, cases in self.cases.items()}

    def planted(self, split: str, random: Generator) -> Iterator[tuple[AnnotatedPiece, list[Figure]]]:
        """Excerpts with their motifs, and some figures of other music that are not planted in them."""
        recipe, foreign = self.recipe, list[Motif]()
        excerpts = read_excerpts(self, split, random)
        tunes = [notes[tune_of(notes)][: random.integers(*recipe.tune_notes)] for notes in excerpts[::3]]
        for notes in sorted(excerpts + tunes, key=lambda _: random.random()):
            own = own_motifs(notes, random, min(recipe.motifs, len(notes) // 30 + 1), recipe.preferences)
            planter = Planter(notes, own + foreign[:1], random, recipe.chances)
            absent = [Figure(*motif[0].T[[KEY, TICK, LENGTH]]) for motif in foreign[1:3]]
            foreign, most = [motif[:1] for motif in own], min(recipe.groups, len(notes) // 100)
            for number, motif in enumerate(planter.motifs):
                planter.plant(motif, int(random.integers(most + 1)) + (number == len(own)) * (most // 2))
            if (piece := _annotated(planter, random.random() < recipe.merged)).annotated:
                yield piece, absent

    def examples(self, random: Generator, count: int) -> dict[str, Any]:
        batch: dict[str, Any] = {}
        for head, shares in self.shares.items():
            *traits, answers, _ = self.cases[head][:, shares.searchsorted(random.random(count) * shares[-1])]
            batch |= {head: np.ravel(traits), f"{head} answers": answers}
        return batch

    def loss(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        odds = self.predict(**{head: batch[head] for head in self.cases})
        terms = {
            head: binary_cross_entropy_with_logits(odds[f"{head}_odds"], batch[f"{head} answers"])
            for head in self.cases
        }
        squares = sum(
            each.square().sum() for each in self.model.heads["motifs"].parameters() if each.ndim > 1
        )
        return terms | {"loss": terms["statements"] + terms["motifs"] + self.recipe.penalty * squares}

    def validate(self) -> Scores:
        scores = [row["f1"] for piece in self.held_out for row in following_scores(piece)]
        return {"F1 of following a figure": float(np.mean(scores))}


def _annotated(planter: Planter, is_merged: bool) -> AnnotatedPiece:
    """The excerpt as a song, with the motifs of which it holds two whole statements."""
    notes = np.unique(planter.notes * [1, 1, 1, not is_merged], axis=0)
    tracks = [notes[notes[:, TRACK] == track] for track in np.unique(notes[:, TRACK])]
    song = song_of({"piece": ""}, [track[:, :TRACK] / [QUARTER, QUARTER, 1] for track in tracks])
    keys = np.rint(song.notes[:, ONSET] * QUARTER).astype(np.int64) * STRIDE + song.notes[:, PITCH].astype(
        int
    )
    order = np.argsort(keys, kind="stable")
    wanted = ([each[:, TICK] * STRIDE + each[:, KEY] for each in motif] for motif in planter.motifs)
    places = [[find_sorted(keys[order], each) for each in motif] for motif in wanted]
    motifs = [[order[each] for each in motif if each.min() != NONE] for motif in places]
    motifs = [[each for each in motif if np.diff(song.ticks[each, 0]).min() > 0] for motif in motifs]
    return AnnotatedPiece("", song, [motif for motif in motifs if len(motif) >= 2])


def _statement_cases(
    voices: Voices, motifs: list[list[Ints]], absent: list[Figure], random: Generator
) -> NDArray:
    """Each motif is sought by one of its statements. The best alignment at each of the others is right."""
    queries = [Figure.of(voices, motif[random.integers(len(motif)) * random.integers(2)]) for motif in motifs]
    for query in queries[random.integers(2 * len(queries)) :]:  # as they may be misremembered
        query.pitches[random.integers(len(query)) :] += random.choice([-2, -1, 1, 2])
        query.pitches = query.pitches.clip(0, 127)
    found = candidates(voices, queries + absent, TRANSFORMATIONS)
    starts = np.full((len(found.sought), len(voices)), NEVER)  # of the statement that each note is in
    for figure, motif in enumerate(motifs):
        for notes in motif:
            starts[figure, notes[:-1]] = voices.ticks[notes[0]]
    ticks = found.ticks[found.firsts]
    errors = abs(starts[found.figures[found.owners], found.notes] - ticks[found.owners])
    is_right = 2 * found.total(4 * errors <= (found.ticks[found.lasts] - ticks)[found.owners]) >= found.counts
    # A worse reading of a place is never reported, so it teaches nothing unless it is tempting.
    is_used = ~is_right & (found.scores > 0.6)
    is_used[Statements.kept_apart(found, found.scores + is_right).rows] = True
    # What may be the composer's own variant is neither right nor wrong.
    traits = statement_traits(found)
    is_plain = traits["strays"] + traits["lateness"] + traits["more hidden"] < 0.2
    is_plain &= ~traits["inverted"] | (found.counts > DISTINCTIVE_NOTES + 1)
    is_in_step = is_plain & traits["same place in the bar"] & (found.figures < len(motifs))
    is_unknown = (
        (found.scores >= np.where(is_in_step, 0.5, 0.9)) & ~traits["stretched"] & ~traits["across one"]
    )
    is_used &= is_right | ~is_unknown
    counts = np.array([*map(len, motifs), *[0] * len(absent)])
    return _cases(traits, is_right, is_used / (counts[found.figures] + 4))


def _motif_cases(chain: VoiceChain, motifs: list[list[Ints]], random: Generator) -> Iterator[NDArray]:
    """A run should be a statement, note for note: a near miss is worth little."""
    voices, statements = chain.voices, [each for motif in motifs for each in motif]
    owners, sizes = np.full(len(voices), NONE), np.array([*map(len, statements), 1])
    owners[np.concatenate(statements)] = np.repeat(np.arange(len(statements)), sizes[:-1])
    for runs in runs_beyond_chance(chain):
        numbers, places = expand_ranges(runs.places, runs.lasts + 1)
        middles = owners[chain.notes[runs.places + (runs.sizes - 1) // 2]]
        shared = np.bincount(numbers, owners[chain.notes[places]] == middles[numbers]) * (middles != NONE)
        likeness = shared / np.maximum(runs.sizes, sizes[middles])
        kept = np.where(likeness > 0.7, 1, 0.1)  # most runs are no motif, so a tenth of them stand for all
        weights = (random.random(len(runs)) < kept) / kept / np.sqrt(len(voices))
        yield _cases(runs.traits(), likeness**3, weights)


def _cases(traits: Traits, answers: Floats | Flags, weights: Floats) -> NDArray:
    """A column for each case that has any weight: its traits, its answer and that weight."""
    return np.array([*traits.values(), answers, weights], np.float32)[:, weights > 0]
