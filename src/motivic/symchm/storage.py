"""A saved model: config.json, model.safetensors and a card."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import safetensors.numpy

from motivic.arrays import Ints
from motivic.errors import MotivicError
from motivic.fetching import CARD_FILE, CONFIG_FILE, WEIGHTS_FILE, local_folder
from motivic.music.notes import STRIDE
from motivic.output import atomic_path
from motivic.symchm.config import SymCHMConfig
from motivic.symchm.events import split_offsets
from motivic.symchm.layer import GROUND, Layer

MODEL_TYPE, FORMAT_VERSION = "symchm", 1

CARD = """\
---
library_name: motivic
tags:
- music
- symbolic-music
- symchm
---
# SymCHM

A compositional hierarchical model of note patterns, learnt without labels from onsets and pitches.
It follows Motivic's reading of Pesek, Žerovnik, Leonardis and Marolt, *Modeling song similarity with
unsupervised learning*. Its settings are in `config.json`. The model holds figures from the music that it
learnt, so that music's licence applies to it.

```python
from motivic import SymCHM

model = SymCHM.from_pretrained(name)  # this folder, or its Hub id
print(model.layer_sizes)
activations = model.infer([(0, 60), (1, 62), (2, 64), (3, 60)])  # (onset, pitch)
print(model.describe(activations.parts[-1]))
```
"""


def save_layers(config: SymCHMConfig, layers: Sequence[Layer], folder: Path) -> None:
    if (folder / CONFIG_FILE).is_file() and f'"{MODEL_TYPE}"'.encode() not in (
        folder / CONFIG_FILE
    ).read_bytes():
        raise MotivicError(f"{folder} holds another kind of model; save this one in a folder of its own")
    # One row for each part: first subpart, second subpart, lag, interval.
    tensors = {
        f"layer_{height}": np.column_stack([layer.firsts, layer.seconds, *split_offsets(layer.offsets)])
        for height, layer in enumerate(layers)
    }
    header = {"model_type": MODEL_TYPE, "format_version": FORMAT_VERSION}
    files = {
        WEIGHTS_FILE: safetensors.numpy.save(tensors),
        CONFIG_FILE: (json.dumps(header | asdict(config), indent=2, default=np.generic.item) + "\n").encode(),
    }
    if not (folder / CARD_FILE).exists():
        files[CARD_FILE] = CARD.encode()
    for name, content in files.items():
        with atomic_path(folder / name) as path:
            path.write_bytes(content)


def load_layers(name: str | Path) -> tuple[SymCHMConfig, list[Layer]]:
    folder = local_folder(name, [CONFIG_FILE, WEIGHTS_FILE])
    try:
        settings = dict(json.loads((folder / CONFIG_FILE).read_bytes()))
        if (kind := settings.pop("model_type", None)) != MODEL_TYPE:
            raise MotivicError(f"{name}: its model_type is {kind!r}, not {MODEL_TYPE!r}")
        if (version := settings.pop("format_version")) > FORMAT_VERSION:
            raise MotivicError(f"{name}: its format, {version}, is newer than this release; upgrade Motivic")
        tensors = safetensors.numpy.load((folder / WEIGHTS_FILE).read_bytes())
        layers = [GROUND]
        for height in range(1, len(tensors)):
            layers.append(_layer(layers[-1], tensors[f"layer_{height}"].astype(np.int64)))
        return SymCHMConfig(**settings), layers
    except (OSError, ValueError, TypeError, KeyError, safetensors.SafetensorError) as error:
        raise MotivicError(f"{name}: not a whole saved SymCHM ({error})") from error


def _layer(below: Layer, rows: Ints) -> Layer:
    firsts, seconds, lags, intervals = rows.T
    offsets = lags * STRIDE + intervals
    if not ((rows[:, :2] >= 0).all() and (rows[:, :2] < len(below)).all() and (offsets > 0).all()):
        raise ValueError("a part does not fit the layer below it")
    return below.compose(firsts, seconds, offsets)
