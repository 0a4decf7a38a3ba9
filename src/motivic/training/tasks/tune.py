"""The tune model learns from songs whose melody is known, and from quartets, arranged afresh each time."""

from typing import Any

import numpy as np
from numpy.random import Generator
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from motivic.arrays import Flags, Ints
from motivic.evaluation.tune import CONDITIONS, KnownTune, read_known_tunes, read_scores, score_tunes
from motivic.melody.note_graph import as_inputs, note_graph, reading_order
from motivic.melody.top_line import top_line
from motivic.models.tune.modeling_tune import TuneModel
from motivic.music.notes import PITCH, STRIDE
from motivic.music.notes import TICKS_PER_QUARTER as QUARTER
from motivic.song import open_song
from motivic.training.recipe import Recipe
from motivic.training.task import Scores, Task

START, END, KEY, PART, LABEL = range(5)  # the columns of an example
ACCOMPANIMENT, TUNE, UNKNOWN = range(3)
PASSAGE = 16 * QUARTER  # the usual length of the stretches that are arranged alike
SIXTEENTH = QUARTER // 4


class TuneRecipe(Recipe):
    notes_per_row: int = 1536  # a batch has `batch_size` rows, which pieces fill one after another
    shares: dict[str, float]  # how often a piece is drawn from "pop909", "lieder" and "quartets"
    chances: dict[str, float]  # of each way to rearrange it, in the order in which they are tried
    as_published: float  # the share of pop songs that are only merged


class TuneTask(Task):
    model_class, recipe_class = TuneModel, TuneRecipe

    def prepare(self) -> None:
        folders = {"pop909": self.dataset("pop909"), "lieder": self.dataset("openscore")}
        self.held_out = {name: read_known_tunes(folder, "validation") for name, folder in folders.items()}
        self.pieces, size = read_examples(self, "train"), self.recipe.notes_per_row
        self.pieces["quartets"] = [
            each
            for whole in self.pieces["quartets"]
            for each in np.array_split(whole, len(whole) // size + 1)
        ]

    def examples(self, random: Generator, count: int) -> dict[str, Any]:
        recipe, columns, filled = self.recipe, [], 0
        while filled < (size := count * recipe.notes_per_row):
            source = random.choice(list(recipe.shares), p=list(recipe.shares.values()))
            notes = self.pieces[source][random.integers(len(self.pieces[source]))].copy()
            is_kept = source == "pop909" and random.random() < recipe.as_published
            for name, chance in ({"merged": 1} if is_kept else recipe.chances).items():
                if random.random() < chance and (notes[:, LABEL] == TUNE).any():
                    notes = ARRANGEMENTS[name](notes, random)
            notes = notes[reading_order(*notes.T[:LABEL])]
            traits, links, groups = note_graph(*notes.T[:LABEL].copy())
            columns.append((traits, links + filled, groups + filled, notes[:, LABEL]))
            filled += len(notes)
        traits, links, groups, labels = (np.concatenate(each)[:size] for each in zip(*columns, strict=True))
        return as_inputs(traits, links.clip(max=size - 1), groups, count) | {"labels": labels}

    def loss(self, batch: Any) -> dict[str, Tensor]:
        log_odds = self.predict(**{name: batch[name] for name in ("traits", "links", "groups")})["log_odds"]
        is_tune, is_known = batch["labels"] == TUNE, batch["labels"] != UNKNOWN
        return {"loss": binary_cross_entropy_with_logits(log_odds, is_tune.float(), is_known.float())}

    def validate(self) -> Scores:
        return {
            f"{name} {condition.lower()}": score_tunes(songs, condition)[0].mean()
            for name, songs in self.held_out.items()
            for condition in CONDITIONS
        }


def read_examples(task: Task, split: str) -> dict[str, list[Ints]]:
    """The pieces of "pop909", "lieder" and "quartets", each with a row for each note."""
    scores = task.dataset("openscore")
    quartets = (KnownTune(each, each.tracks[0]) for each in read_scores(scores, "quartets", split))
    return {
        "pop909": [_example(song) for song in read_known_tunes(task.dataset("pop909"), split)],
        "lieder": [_example(song) for song in read_known_tunes(scores, split)],
        "quartets": [_with_its_leaders(_example(each)) for each in quartets],
    }


def _example(known: KnownTune) -> Ints:
    """A row for each note, in order of time. Each staff is a part."""
    song = open_song(known.piece)
    columns = [*song.ticks.T, song.notes[:, PITCH], song.staves - 1, song.staves == known.track.number]
    notes = np.column_stack(columns).astype(np.int64)
    sung = np.flatnonzero(notes[:, LABEL])
    notes[sung, LABEL] = ACCOMPANIMENT
    notes[sung[top_line(notes[sung, START], notes[sung, KEY])], LABEL] = TUNE
    return notes[np.argsort(notes[:, START], kind="stable")]


def _with_its_leaders(notes: Ints) -> Ints:
    """Labels a quartet only where one part is on top, and moves as tunefully as any other."""
    spans, parts = notes[:, START] // (PASSAGE // 2), notes[:, PART]
    lines = top_line(notes[:, START] + parts * notes[:, END].max(), notes[:, KEY])
    moves, tops = np.zeros((2, spans.max() + 1, parts.max() + 1))
    leaps = np.abs(np.diff(notes[lines, KEY], prepend=0))
    np.add.at(moves, (spans[lines], parts[lines]), (leaps > 0) & (leaps != np.roll(leaps, 1)))
    top = top_line(notes[:, START], notes[:, KEY], notes[:, END])
    np.add.at(tops, (spans[top], parts[top]), 1)
    leads = (moves >= moves.max(1, keepdims=True).clip(2, 6)) & (tops > 0.7 * tops.sum(1, keepdims=True))
    notes[:, LABEL] = np.where(leads.any(1)[spans], ACCOMPANIMENT, UNKNOWN)
    notes[lines[leads[spans, parts][lines]], LABEL] = TUNE
    return notes


def _passages(notes: Ints, random: Generator) -> Ints:
    """Numbers each note's passage, of a length and a start that are drawn at random."""
    length = int(PASSAGE * 2 ** random.uniform(-1, 2))
    return (notes[:, START] + random.integers(length)) // length


def _at_times(notes: Ints, random: Generator, values: list[int]) -> Ints:
    """One of the values for each note, which changes from passage to passage."""
    passages = _passages(notes, random)
    return random.choice(values, passages.max() + 1)[passages]


def _latest_of_tune(notes: Ints) -> tuple[Ints, Flags]:
    """For each note, the tune's latest, and whether the tune has been resting since."""
    tune = notes[notes[:, LABEL] == TUNE]
    latest = tune[(tune[:, START].searchsorted(notes[:, START], "right") - 1).clip(0)]
    return latest, (notes[:, START] < latest[:, START]) | (notes[:, START] > latest[:, END] + 2 * QUARTER)


def _excerpt(notes: Ints, random: Generator) -> Ints:
    """A short piece, which the tune opens."""
    start = random.choice(notes[notes[:, LABEL] == TUNE, START])
    return notes[(notes[:, START] >= start) & (notes[:, START] < start + PASSAGE * random.uniform(1, 6))]


def _written(notes: Ints, random: Generator) -> Ints:
    """As in a score, each note lasts until the next of its part, unless a real rest follows."""
    if (notes[:, END] % (SIXTEENTH // 3) == 0).mean() < 0.9:
        notes[:, :KEY] = (notes[:, :KEY] + SIXTEENTH // 2) // SIXTEENTH * SIXTEENTH
        notes[:, END] = np.maximum(notes[:, END], notes[:, START] + SIXTEENTH)
        clock = notes[:, :KEY] + notes[:, [PART]] * 2 * notes[:, END].max()
        onsets = np.sort(np.append(clock[:, START], 2 * clock.max()))
        rests = onsets[onsets.searchsorted(clock[:, END])] - clock[:, END]
        notes[:, END] += rests * (rests <= random.choice([0, QUARTER // 2, 2 * QUARTER]))
    return notes


def _in_other_octaves(notes: Ints, random: Generator) -> Ints:
    """The tune moves, for the whole piece or for passages."""
    shifts = [-24, -12, -12, 0, 12, 12]
    moves = random.choice(shifts) if random.random() < 0.5 else _at_times(notes, random, shifts)
    notes[:, KEY] += moves * (notes[:, LABEL] == TUNE)
    return notes


def _on_top(notes: Ints, random: Generator) -> Ints:
    """As in a piano solo, the accompaniment keeps under the tune, and the song's interludes are cut."""
    latest, is_resting = _latest_of_tune(notes)
    is_cut = is_resting & (notes[:, LABEL] != UNKNOWN)
    is_over = (notes[:, LABEL] == ACCOMPANIMENT) & (
        notes[:, KEY] >= latest[:, KEY] - random.choice([0, 0, 7])
    )
    cuts = np.cumsum(np.diff(notes[:, START], prepend=notes[0, START]) * is_cut)
    notes[:, :KEY] -= cuts[:, None]
    return notes[~is_cut & ~is_over]


def _in_octaves(notes: Ints, random: Generator) -> Ints:
    """At times a lower octave, sixth or third doubles the tune."""
    depths = _at_times(notes, random, [0, 0, 0, 0, 12, 12, 12, 3, 4, 9]) * (notes[:, LABEL] == TUNE)
    lower = notes[depths > 0]
    lower[:, KEY] -= depths[depths > 0]
    lower[:, LABEL], lower[:, PART] = ACCOMPANIMENT, random.integers(notes[:, PART].max() + 2)
    return np.vstack([notes, lower])


def _alone(notes: Ints, random: Generator) -> Ints:
    """At times the tune has no accompaniment."""
    is_dropped = _at_times(notes, random, [0, 0, 1]) & ~_latest_of_tune(notes)[1]
    return notes[(notes[:, LABEL] != ACCOMPANIMENT) | (is_dropped == 0)]


def _for_a_band(notes: Ints, random: Generator) -> Ints:
    """More parts come and go, each with the accompaniment's chords, its top line or its bass."""
    chords, added = notes[notes[:, LABEL] == ACCOMPANIMENT], []
    for part in range(1, random.integers(2, 6) * (len(chords) > 0)):
        way = random.choice([-1, 0, 1])
        own = (
            chords[top_line(chords[:, START], way * chords[:, KEY], chords[:, END])] if way else chords.copy()
        )
        own[:, KEY] += 12 * random.choice([0, way or 1])
        own[:, PART] = notes[:, PART].max() + part
        added.append(own[_at_times(own, random, [0, 1]) > 0])
    return np.vstack([notes, *added])


def _regrouped(notes: Ints, random: Generator) -> Ints:
    """The last two parts are one, as a piano's staves are, or the low notes get a part of their own."""
    last = notes[:, PART].max()
    if last > 1 and random.random() < 0.7:
        notes[:, PART] = notes[:, PART].clip(max=last - 1)
    else:
        notes[(notes[:, PART] == last) & (notes[:, KEY] < np.percentile(notes[:, KEY], 20)), PART] += 1
    return notes


def _handed_round(notes: Ints, random: Generator) -> Ints:
    """From passage to passage the parts change roles, or the tune goes to a part that was silent."""
    passages, count = _passages(notes, random), notes[:, PART].max() + 1
    if random.random() < 0.3:
        notes[:, PART] = np.where(notes[:, PART] == 0, _at_times(notes, random, [0, count]), notes[:, PART])
    else:
        roles = random.permuted(np.tile(np.arange(count), (passages.max() + 1, 1)), axis=1)
        notes[:, PART] = roles[passages, notes[:, PART]]
    return notes


def _merged(notes: Ints, random: Generator) -> Ints:
    """All in one part, where nothing tells the two notes of a unison apart."""
    places = notes[:, START] * STRIDE + notes[:, KEY]
    notes[:, PART] = 0
    notes[np.isin(places, places[notes[:, LABEL] == TUNE]), LABEL] = TUNE
    return notes


def _in_other_values(notes: Ints, random: Generator) -> Ints:
    """Written in notes half or twice as long."""
    notes[:, :KEY] = notes[:, :KEY] * random.choice([1, 4]) // 2
    notes[:, END] = np.maximum(notes[:, END], notes[:, START] + 1)
    return notes


ARRANGEMENTS = {
    each.__name__[1:]: each
    for each in (
        _excerpt,
        _written,
        _in_other_octaves,
        _on_top,
        _in_octaves,
        _alone,
        _regrouped,
        _for_a_band,
        _handed_round,
        _merged,
        _in_other_values,
    )
}
TASK = TuneTask
