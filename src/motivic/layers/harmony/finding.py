"""Runs the harmony model on a song, and names what it hears."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motivic.arrays import Floats, Ints, logistic
from motivic.layers.harmony.decoding import Stretches, decode, peaks, softmax
from motivic.layers.harmony.naming import chord_symbol, roman_numeral, spell_key, spell_root
from motivic.layers.harmony.results import Cadence, Chord, Harmony, LocalKey
from motivic.models.harmony.steps import Steps, find_steps, pitched_notes
from motivic.models.runner import load_network
from motivic.music.chords import CADENCES, KEY_MODES, QUALITIES, pitch_class
from motivic.music.notes import ONSET
from motivic.music.tonality import MODES, Key, is_atonal
from motivic.song import Song

WINDOW, MARGIN = 4608, 576  # in steps, and multiples of the pooling; the model hears less far than the margin
LEAST_CADENCE, CADENCE_REACH = 0.35, 1.0  # a probability, within so many quarters
APPROACH = 8.0  # in quarters: a half cadence may be in the key that held so long before it
KEY_TEMPERATURE = 1.25  # so that, on the validation pieces, keys are right as often as their confidence says
STATED_MODE_BONUS, STATED_MINOR_BONUS = 12.0, 4.0  # in log odds, for a key that the file names
FRAME_BONUS = 0.25  # the first key and the last each count for this share of the piece in choosing its home
MAIN_MODE = 0.6  # the first mode on the home tonic wins, if it lasts so long beside the longest
PULL_OF_HOME = 0.6  # on the spelling of other keys, against that of having few accidentals


def find_harmony(song: Song) -> Harmony:
    """The keys, chords and cadences of a whole piece, whichever of its tracks were chosen."""
    song = song.ruled()
    steps = find_steps(song)
    return read_outputs(song, steps, _run_in_windows(steps))


def _run_in_windows(steps: Steps) -> dict[str, NDArray]:
    """The model's outputs. All at once, hours of music would take gigabytes."""
    network, parts = load_network("harmony"), []
    for first in range(0, len(steps), WINDOW):
        before = min(first, MARGIN)
        window = slice(first - before, first + WINDOW + MARGIN)
        outputs = network(**{name: each[:, window] for name, each in steps.inputs.items()})
        parts.append({name: each[:, before : before + WINDOW] for name, each in outputs.items()})
    return {name: np.concatenate([part[name] for part in parts], axis=1) for name in parts[0]}


def read_outputs(song: Song, steps: Steps, outputs: dict[str, NDArray]) -> Harmony:
    """The harmony that the model's `outputs` stand for, given the `steps` of a song with bars."""
    outputs = {name: each[0] for name, each in outputs.items()}
    phrases = (
        steps.edges[:-1],
        logistic(outputs["phrase_starts"][:, 0]),
        logistic(outputs["phrase_ends"][:, 0]),
    )
    if not len(song.piece.pitched_notes) or is_atonal(song.piece.pitched_notes):
        return Harmony(None, (), (), (), *phrases)
    reading = _Reading(song, steps, _alike_in_repeats(song, steps, outputs))
    keys, chords, cadences = tuple(reading.keys()), tuple(reading.chords()), tuple(reading.cadences())
    return Harmony(reading.home, keys, chords, cadences, *phrases)


def _alike_in_repeats(song: Song, steps: Steps, outputs: dict[str, NDArray]) -> dict[str, NDArray]:
    """A bar that a repeat sign plays again is written once, so all its playings get their mean logits."""
    if not song.piece.replays:
        return outputs
    first_heard = np.arange(len(steps))
    for start, end, first_start in song.piece.replays:
        again = np.arange(*steps.edges[:-1].searchsorted([start - 1e-6, end - 1e-6]))
        first_heard[again] = steps.at(steps.edges[again] - start + first_start)
    order = np.argsort(first_heard, kind="stable")
    _, which, counts = np.unique(first_heard, return_inverse=True, return_counts=True)
    firsts, shares = counts.cumsum() - counts, (1 / counts).astype(np.float32)
    return {
        name: (np.add.reduceat(each[order], firsts).T * shares).T[which] for name, each in outputs.items()
    }


@dataclass(frozen=True)
class _Reading:
    song: Song
    steps: Steps
    outputs: dict[str, NDArray]

    @cached_property
    def stated_keys(self) -> list[tuple[slice, int]]:
        """The steps and the key of each signature that names a mode. Major may be a program's default."""
        signatures = self.song.piece.keys
        edges = self.steps.edges.searchsorted([-np.inf, *(each.start for each in signatures[1:]), np.inf])
        modes = [each.mode for each in signatures]
        if modes and modes[0] in (None, "major"):
            # Blue notes sound minor, but nobody writes a minor piece under its tonic's major signature.
            fifths, heard = (
                signatures[0].fifths,
                softmax(self.outputs["keys"][: edges[1] + 1]).sum(axis=0).argmax(),
            )
            is_blue = fifths and divmod(heard, len(KEY_MODES)) == (
                pitch_class(fifths),
                KEY_MODES.index("minor"),
            )
            modes[0] = "major" if is_blue or self.song.piece.names_key else None
        return [
            (slice(*steps), pitch_class(each.fifths + MODES[mode]) * len(KEY_MODES) + KEY_MODES.index(mode))
            for index, (steps, each, mode) in enumerate(zip(pairwise(edges), signatures, modes, strict=False))
            if mode in KEY_MODES and not (index and mode == "major")
        ]

    @cached_property
    def key_chances(self) -> Floats:
        logits = self.outputs["keys"].reshape(len(self.steps), -1) / KEY_TEMPERATURE
        for steps, key in self.stated_keys:
            mode = KEY_MODES[key % len(KEY_MODES)]
            # Where a major or a minor key is heard at all, the rest are modulations.
            if mode not in ("major", "minor") or key not in logits[steps].argmax(axis=1):
                logits[steps, key] += STATED_MINOR_BONUS if mode == "minor" else STATED_MODE_BONUS
        return softmax(logits)

    @cached_property
    def chord_chances(self) -> Floats:
        return softmax(self.outputs["chords"])

    @cached_property
    def cadence_peaks(self) -> tuple[Ints, Floats]:
        chances = 1 - softmax(self.outputs["cadences"])[:, 0]
        return peaks(
            self.steps.quarters.cumsum() - self.steps.quarters, chances, CADENCE_REACH, LEAST_CADENCE
        )

    @cached_property
    def is_silent(self) -> NDArray[np.bool_]:
        return np.asarray(~self.steps.classes[..., :3].any(axis=(1, 2)))

    @cached_property
    def stretches(self) -> Stretches:
        breaks = np.append(self.cadence_peaks[0], 1 + np.flatnonzero(np.diff(self.is_silent)))
        return decode(self.key_chances, self.chord_chances, self.outputs, breaks)

    def each_step(self, values: Ints) -> Ints:
        return np.repeat(values, np.diff(self.stretches.firsts, append=len(self.steps)))

    @cached_property
    def step_keys(self) -> Ints:
        return self.each_step(self.stretches.keys)

    @cached_property
    def step_chords(self) -> Ints:
        return self.each_step(self.stretches.chords)

    @cached_property
    def home(self) -> Key:
        shares = np.bincount(
            self.step_keys, self.steps.quarters / self.steps.quarters.sum(), 12 * len(KEY_MODES)
        )
        np.add.at(shares, self.step_keys[[0, -1]], FRAME_BONUS)
        for _, key in self.stated_keys[:1]:
            shares[key] += key in self.step_keys
        shares = shares.reshape(12, -1)
        tonic = shares.sum(axis=1).argmax()
        # A piece that starts in the minor and ends in the major is in the minor.
        is_main = np.zeros_like(shares, bool)
        is_main[tonic] = shares[tonic] >= MAIN_MODE * shares[tonic].max()
        home = int(self.step_keys[is_main.ravel()[self.step_keys].argmax()])
        stated = self.song.piece.keys[0].fifths if self.song.piece.keys else 0
        # Flats win a tie.
        return self.spelt(home, self.step_keys == home, stated - 0.1)

    def spelt(self, key: int, among: NDArray[np.bool_], signature: float) -> Key:
        """As the score writes the notes in some steps, or else near to a signature."""
        (notes, spellings), (tonic, mode) = self.written, divmod(key, len(KEY_MODES))
        if spellings is not None and (inside := among[notes]).any():
            signature = spellings[inside].mean() - 2
        return spell_key(tonic, KEY_MODES[mode], signature)

    @cached_property
    def written(self) -> tuple[Ints, Ints | None]:
        """Each note's step and spelling."""
        notes, spellings = pitched_notes(self.song)
        return self.steps.at(notes[:, ONSET]), spellings

    @cached_property
    def key_names(self) -> list[Key]:
        """For each step."""
        names, steps = [], np.arange(len(self.steps))
        near = self.home.signature * PULL_OF_HOME / (1 + PULL_OF_HOME)
        for first, stop in _runs(self.step_keys):
            key = self.spelt(int(self.step_keys[first]), (first <= steps) & (steps < stop), near)
            if (
                self.written[1] is None
                and (key.tonic - self.home.tonic) % 12 == 0
                and key.mode == self.home.mode
            ):
                key = self.home
            names += [key] * (stop - first)
        return names

    @cached_property
    def _places(self) -> tuple[list[int], list[float], list[float]]:
        edges, (starts, numbers) = self.steps.edges, self.song.grid.numbered
        bars = numbers[starts[1:-1].searchsorted(edges + 1e-6)]
        return bars.tolist(), edges.tolist(), self.song.piece.tempo.seconds(edges).tolist()

    def place(self, first: int, stop: int | None, confidence: float) -> dict[str, Any]:
        bars, edges, seconds = self._places
        start = {"bar": bars[first], "start": edges[first], "start_seconds": seconds[first]}
        end = {} if stop is None else {"end": edges[stop], "end_seconds": seconds[stop]}
        return start | {"confidence": round(float(confidence), 2)} | end

    def spans(self, labels: Ints, chances: Floats, choices: Ints) -> Iterator[tuple[int, dict[str, Any]]]:
        """The first step and the place of each run of `labels`, with the mean chance of its choice."""
        lengths = self.steps.quarters
        totals = np.append(0, np.cumsum(chances[np.arange(len(choices)), choices] * lengths)).tolist()
        times = np.append(0, lengths.cumsum()).tolist()
        for first, stop in _runs(labels):
            yield (
                first,
                self.place(first, stop, (totals[stop] - totals[first]) / (times[stop] - times[first])),
            )

    def keys(self) -> Iterator[LocalKey]:
        for first, place in self.spans(self.step_keys, self.key_chances, self.step_keys):
            yield LocalKey(**place, key=self.key_names[first])

    def chords(self) -> list[Chord]:
        inversions = self.each_step(self.stretches.inversions)
        labels = np.column_stack([self.step_keys, self.step_chords, inversions, self.is_silent])
        found, following, qualities = list[Chord](), None, list(QUALITIES)
        for first, place in reversed(list(self.spans(labels, self.chord_chances, self.step_chords))):
            if self.is_silent[first]:
                continue
            root, quality = divmod(int(self.step_chords[first]), len(qualities))
            if found and found[-1].root != root:
                following = found[-1].root, found[-1].quality
            chord, key = (root, qualities[quality], int(inversions[first])), self.key_names[first]
            place |= {"symbol": chord_symbol(*chord, key), "numeral": roman_numeral(*chord, key, following)}
            found.append(Chord(**place, root=root, quality=chord[1], inversion=chord[2]))
        return found[::-1]

    def cadences(self) -> Iterator[Cadence]:
        for step, confidence in zip(*self.cadence_peaks, strict=True):
            odds = dict(zip(CADENCES, self.outputs["cadences"][step, 1:], strict=True))
            kind = max(odds, key=odds.__getitem__)
            key, (root, quality) = self.key_names[step], divmod(int(self.step_chords[step]), len(QUALITIES))
            # A phrase may close in a key that is over too soon to be listed.
            name = list(QUALITIES)[quality]
            if kind in ("PAC", "IAC") and root != pitch_class(key.tonic) and name in ("major", "minor"):
                key = Key(spell_root(root, name, key), name)
            if kind == "HC" and root == pitch_class(key.tonic):
                before = self.key_names[int(self.steps.at(self.steps.edges[step] - APPROACH))]
                if root == pitch_class(before.tonic + 1):  # the dominant stays on as the new tonic
                    key = before
                else:  # no half cadence ends on the tonic, and so doubtful a close is not perfect
                    kind = max(("IAC", "PC"), key=odds.__getitem__)
            yield Cadence(**self.place(step, None, confidence), type=kind, key=key)


def _runs(labels: Ints) -> Iterator[tuple[int, int]]:
    """The first step and the stop of each run of equal rows."""
    changes = np.flatnonzero(np.diff(labels.reshape(len(labels), -1), axis=0).any(axis=1)) + 1
    return pairwise([0, *changes.tolist(), len(labels)])
