"""The model as its users see it: learning, looking inside, inferring, saving and loading."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, fields, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import ArrayLike, NDArray

from motivic.arrays import NONE, Ints
from motivic.errors import MotivicError, UsageError
from motivic.fetching import CARD_FILE, CONFIG_FILE, WEIGHTS_FILE, local_folder
from motivic.music.notes import STRIDE, TICKS_PER_QUARTER
from motivic.output import atomic_path
from motivic.symchm.events import as_events, split_offsets
from motivic.symchm.inference import first_events, infer_layers
from motivic.symchm.layers import GROUND, Layer, SymCHMConfig
from motivic.symchm.learning import learn_layers

MODEL_TYPE, FORMAT_VERSION = "symchm", 1
PIECES_PER_BATCH = 32


@dataclass(frozen=True)
class Part:
    """Times count onsets, or quarter notes in a model with rhythm. Pitches are relative, in semitones."""

    number: int
    layer: int
    subparts: tuple[int, ...]  # two part numbers, or none on layer 0
    lag: float  # from the first subpart's start to the second's
    interval: int
    shape: NDArray[np.float64]  # (time, pitch) of each event, from the first


@dataclass(frozen=True)
class Activations:
    """Where the parts sound in one piece. The arrays but `points` have one row for each activation."""

    points: NDArray[np.float64]  # the piece's distinct (onset, pitch), in order
    parts: Ints
    magnitudes: NDArray[np.float64]  # 1 for an exact match
    events: Ints  # rows of `points`, with -1 where an event is missing or the part has ended

    def __len__(self) -> int:
        return len(self.parts)

    @property
    def starts(self) -> NDArray[np.float64]:
        """The (onset, pitch) of each activation's first event."""
        return self.points[first_events(self.events)]

    def occurrences(self, part: int) -> list[NDArray[np.float64]]:
        """The (onset, pitch) of the notes in each activation of `part`, in order of time."""
        return [self.points[row[row != NONE]] for row in self.events[self.parts == part]]


class SymCHM:
    """A hierarchy of parts, learnt from pieces that are arrays with one row (onset, pitch) for each note.

    Parts are numbered through all layers. Part 0, alone on layer 0, is a single note.
    """

    def __init__(self, config: SymCHMConfig, layers: Sequence[Layer]) -> None:
        self.config = config
        self._layers = list(layers)
        self._first_numbers = np.cumsum([0, *self.layer_sizes])

    def __repr__(self) -> str:
        return f"SymCHM(layer_sizes={self.layer_sizes})"

    @classmethod
    def learn(cls, pieces: Iterable[ArrayLike], **settings: Any) -> "SymCHM":
        """Learn one model from one piece or a corpus.

        Args:
            pieces: Each is an array of rows (onset in quarter notes, MIDI pitch), and may be polyphonic.
            settings: Fields of `SymCHMConfig`.
        """
        known = [field.name for field in fields(SymCHMConfig)]
        if unknown := sorted(settings.keys() - known):
            raise UsageError(f"SymCHM has no setting {unknown[0]!r}; it has {', '.join(known)}")
        config = SymCHMConfig(**settings)
        return cls(config, learn_layers(as_events(list(pieces), config.rhythm), config))

    @classmethod
    def from_pretrained(cls, name: str | Path) -> "SymCHM":
        """The model in a folder, or on the Hub as USER/NAME or USER/NAME@REVISION."""
        folder = local_folder(name, [CONFIG_FILE, WEIGHTS_FILE])
        try:
            settings = dict(json.loads((folder / CONFIG_FILE).read_bytes()))
            if (kind := settings.pop("model_type", None)) != MODEL_TYPE:
                raise MotivicError(f"{name}: its model_type is {kind!r}, not {MODEL_TYPE!r}")
            if (version := settings.pop("format_version")) > FORMAT_VERSION:
                raise MotivicError(
                    f"{name}: its format, {version}, is newer than this release; upgrade Motivic"
                )
            tensors, layers = safetensors.numpy.load((folder / WEIGHTS_FILE).read_bytes()), [GROUND]
            for height in range(1, len(tensors)):
                rows = tensors[f"layer_{height}"].astype(np.int64)
                firsts, seconds, lags, intervals = rows.T
                offsets, subparts = lags * STRIDE + intervals, rows[:, :2]
                if (subparts < 0).any() or (subparts >= len(layers[-1])).any() or (offsets <= 0).any():
                    raise ValueError("a part does not fit the layer below it")
                layers.append(layers[-1].compose(firsts, seconds, offsets))
            return cls(SymCHMConfig(**settings), layers)
        except (OSError, ValueError, TypeError, KeyError, safetensors.SafetensorError) as error:
            raise MotivicError(f"{name}: not a whole saved SymCHM ({error})") from error

    def save_pretrained(self, folder: str | Path) -> None:
        """Write config.json and model.safetensors, and a card unless the folder has one."""
        config_file = Path(folder, CONFIG_FILE)
        if config_file.is_file() and f'"{MODEL_TYPE}"'.encode() not in config_file.read_bytes():
            raise MotivicError(f"{folder} holds another kind of model; save this one in a folder of its own")
        # One row for each part: first subpart, second subpart, lag, interval.
        tensors = {
            f"layer_{height}": np.column_stack([layer.firsts, layer.seconds, *split_offsets(layer.offsets)])
            for height, layer in enumerate(self._layers)
        }
        settings = {"model_type": MODEL_TYPE, "format_version": FORMAT_VERSION} | asdict(self.config)
        files = {
            WEIGHTS_FILE: safetensors.numpy.save(tensors),
            CONFIG_FILE: (json.dumps(settings, indent=2, default=np.generic.item) + "\n").encode(),
        }
        if not Path(folder, CARD_FILE).exists():
            files[CARD_FILE] = Path(__file__).with_name("card.md").read_bytes()
        for name, content in files.items():
            with atomic_path(Path(folder, name)) as path:
                path.write_bytes(content)

    @property
    def layer_sizes(self) -> list[int]:
        """How many parts each layer has, from layer 0."""
        return [len(layer) for layer in self._layers]

    def parts_on(self, layers: Iterable[int]) -> Ints:
        """The numbers of the parts on `layers`, in order. A layer that was never reached has none."""
        layer_of_part = np.repeat(np.arange(len(self._layers)), self.layer_sizes)
        return np.flatnonzero(np.isin(layer_of_part, list(layers)))

    def part(self, number: int) -> Part:
        """What a part is made of."""
        if not 0 <= number < self._first_numbers[-1]:
            raise UsageError(f"this model has parts 0 to {self._first_numbers[-1] - 1}, not {number}")
        height = int(np.searchsorted(self._first_numbers, number, side="right")) - 1
        layer, index = self._layers[height], number - self._first_numbers[height]
        unit = TICKS_PER_QUARTER if self.config.rhythm else 1
        subparts = self._first_numbers[height - 1] + [layer.firsts[index], layer.seconds[index]]
        lag, interval = split_offsets(layer.offsets[index])
        times, pitches = split_offsets(layer.shapes[index][layer.shapes[index] != NONE])
        return Part(
            int(number),
            height,
            tuple(subparts.tolist()) if height else (),
            float(lag / unit),
            int(interval),
            np.column_stack([times / unit, pitches]),
        )

    def describe(self, number: int, depth: int = 2) -> str:
        """A part and its subparts, `depth` layers down, as a tree of pitch@time from the part's start."""

        def lines(number: int, start: NDArray[np.float64], level: int) -> list[str]:
            part = self.part(number)
            notes = " ".join(f"{pitch:+g}@{time:.4g}" for time, pitch in part.shape + start)
            tree = [f"{'  ' * level}part {number}, layer {part.layer}: {notes}"]
            if level < depth and part.layer > 1:
                tree += lines(part.subparts[0], start, level + 1)
                tree += lines(part.subparts[1], start + np.array([part.lag, part.interval]), level + 1)
            return tree

        return "\n".join(lines(number, np.zeros(2), 0))

    def infer(
        self, piece: ArrayLike, hallucination: float | None = None, inhibition: float | None = None
    ) -> Activations:
        """Find where each part sounds in any piece.

        Args:
            piece: Rows of (onset in quarter notes, MIDI pitch).
            hallucination: The weakest magnitude that activates, from 0.6 to 1. By default, the model's own.
            inhibition: The share of an activation that stronger ones may hold. By default, the model's own.
        """
        events = as_events([piece], self.config.rhythm)
        layers = list(infer_layers(self._layers, events, self._thresholds(hallucination, inhibition)))
        width = max(active.events.shape[1] for active in layers)
        padded = [
            np.pad(active.events, [(0, 0), (0, width - active.events.shape[1])], constant_values=NONE)
            for active in layers
        ]
        return Activations(
            events.points,
            np.concatenate([active.parts + self._first_numbers[i] for i, active in enumerate(layers)]),
            np.concatenate([active.magnitudes for active in layers]),
            np.concatenate(padded),
        )

    def summed_activations(
        self,
        pieces: Sequence[ArrayLike],
        layers: Iterable[int] = range(3, 8),
        hallucination: float | None = None,
        inhibition: float | None = None,
    ) -> NDArray[np.float32]:
        """(pieces, parts): the summed magnitudes of each part in `parts_on(layers)`, as by `infer`."""
        layers, config = list(layers), self._thresholds(hallucination, inhibition)
        sums = np.zeros((len(pieces), self._first_numbers[-1]), np.float32)
        for start in range(0, len(pieces), PIECES_PER_BATCH):
            events = as_events(pieces[start : start + PIECES_PER_BATCH], config.rhythm)
            needed = islice(infer_layers(self._layers, events, config), max(layers, default=0) + 1)
            for first_number, active in zip(self._first_numbers, needed, strict=False):
                rows = start + events.pieces[active.events.max(axis=1)]
                np.add.at(sums, (rows, first_number + active.parts), active.magnitudes.astype(np.float32))
        return sums[:, self.parts_on(layers)]

    def _thresholds(self, hallucination: float | None, inhibition: float | None) -> SymCHMConfig:
        return replace(
            self.config,
            hallucination=self.config.hallucination if hallucination is None else hallucination,
            inhibition=self.config.inhibition if inhibition is None else inhibition,
        )
