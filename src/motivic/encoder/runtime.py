"""Runs an encoder on bars. A folder with a current ONNX export runs without importing torch."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from inspect import signature
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from motivic import DEFAULT_MODEL
from motivic.bars import Bars
from motivic.errors import MotivicError, UsageError, first_line
from motivic.fetching import CONFIG_FILE, WEIGHTS_FILE, local_folder
from motivic.models.bar_encoder.padding import pad_bars
from motivic.models.identity import (
    EXTRACTOR_FILE,
    ONNX_FILE,
    export_is_current,
    fingerprint,
    has_own_code,
    read_config,
)
from motivic.models.runner import run_export
from motivic.models.theme.passage_grid import Passages, lay_out
from motivic.music.notes import VELOCITY
from motivic.reading.tracks import SCORE_VELOCITY

# Small batches stay in the processor's cache; dense bars go in smaller ones still, to bound memory.
BARS_PER_BATCH, NOTES_PER_BATCH = 256, 16_384
THEME_TYPE = "motivic-theme"  # such a model reads each bar as a passage
_loading = Lock()  # transformers can neither be imported nor load a model in two threads at once

Vectors = NDArray[np.float32]
EmbedBars = Callable[[Bars], ArrayLike]
# What `model=` takes: a folder, a Hub id, a function, or None for the bundled encoder.
Model = str | Path | EmbedBars | None


@dataclass(frozen=True)
class Encoder:
    """A loaded encoder. One made from a function has neither folder nor fingerprint."""

    name: str
    folder: Path
    fingerprint: str  # equal fingerprints mean comparable vectors
    forward: EmbedBars
    suits_workers: bool = False  # it runs without torch, so each worker process can load its own

    def __reduce__(self) -> tuple[Any, ...]:
        return _load, (self.name, self.folder, self.fingerprint, "cpu", False, 1)

    def embed(self, bars: Bars, flat_velocity: bool = False) -> Vectors:
        """Embed bars. One that recurs, silence above all, goes through the network once.

        Args:
            bars: The bars, which may be silent.
            flat_velocity: Make every note equally loud, as a score does.

        Returns:
            One row for each bar.
        """
        # Every encoder gets the same notes, in the single precision of data sets and indexes.
        bars = replace(bars, notes=bars.notes.astype(np.float32).astype(np.float64))
        if flat_velocity:
            bars = at_flat_velocity(bars)
        distinct, places = bars.distinct()
        given = self.forward(bars.take(distinct))
        try:
            vectors = np.asarray(given, dtype=np.float32)
        except (TypeError, ValueError, RuntimeError) as error:  # ragged rows, or a tensor with a gradient
            raise MotivicError(f"the encoder {self.name} gave no array ({first_line(error)})") from error
        if vectors.ndim != 2 or len(vectors) != len(distinct) or not np.isfinite(vectors).all():
            raise MotivicError(
                f"the encoder {self.name} must give one row of finite numbers for each bar, silent ones too"
            )
        return vectors[places]


def at_flat_velocity(bars: Bars) -> Bars:
    """A copy with every note equally loud, as in a score."""
    return replace(bars, notes=np.where(np.arange(4) == VELOCITY, SCORE_VELOCITY, bars.notes))


def load_encoder(
    model: Model | Encoder = None, device: str = "cpu", trust_remote_code: bool = False, threads: int = 0
) -> Encoder:
    """Load an encoder.

    Args:
        model: A folder, a Hub id (USER/NAME or USER/NAME@REVISION), None for the bundled encoder, or a
            function from `Bars` to one vector for each.
        device: Where torch runs it, such as "cuda".
        trust_remote_code: Run the code that is stored beside the weights, in place of Motivic's.
        threads: How many to run on. 0 uses every core.
    """
    if isinstance(model, Encoder):
        return model
    if callable(model):
        return Encoder(getattr(model, "__name__", type(model).__name__), Path(), "", model)
    folder = local_folder(model or DEFAULT_MODEL, ["*.json", "*.py", WEIGHTS_FILE, ONNX_FILE])
    if not (folder / WEIGHTS_FILE).is_file():
        raise MotivicError(f"{model}: not a saved encoder, as it has no {WEIGHTS_FILE}")
    name = "bundled" if str(model or DEFAULT_MODEL) == DEFAULT_MODEL else str(model)
    files = folder.iterdir() if trust_remote_code else (folder / each for each in (WEIGHTS_FILE, CONFIG_FILE))
    changed = tuple((file.stat().st_mtime_ns, file.stat().st_size) for file in files if file.is_file())
    with _loading:
        return _load(name, folder.resolve(), changed, device, trust_remote_code, threads)


def with_random_weights(encoder: Encoder) -> Encoder:
    """A saved encoder's network as it was before training, with seed 0."""
    import torch

    own_code = encoder.fingerprint != fingerprint(encoder.folder)
    with _loading, torch.random.fork_rng([]):
        model, extractor = _load_weights(encoder.name, encoder.folder, "cpu", own_code, 0)
        torch.default_generator.manual_seed(0)
        model = type(model)(model.config).eval()
    return Encoder(encoder.name, Path(), "", partial(run_model, model, extractor=extractor))


def run_model(model: Any, bars: Bars, extractor: Any = None) -> Vectors:
    """Embed bars with a torch model, which `extractor` feeds if it is given."""
    import torch

    @torch.inference_mode()
    def forward(batch: Bars) -> Vectors:
        arrays = _extracted(batch, extractor) if extractor else _inputs(batch, model.config.model_type)
        inputs = {name: torch.as_tensor(each, device=model.device) for name, each in arrays.items()}
        return model(**inputs).pooler_output.float().cpu().numpy()

    return _in_batches(forward, bars)


@lru_cache(maxsize=4)
def _load(name: str, folder: Path, changed: object, device: str, trusted: bool, threads: int) -> Encoder:
    """`changed` only keeps the cache from serving a folder whose files have changed."""
    own_code = trusted and has_own_code(folder)
    if exported := device == "cpu" and not own_code and export_is_current(folder):
        network, kind = run_export(folder, threads), read_config(folder).get("model_type")
        if kind not in ("motivic", THEME_TYPE):
            raise MotivicError(f"{name} is not an encoder: its model_type is {kind!r}")
        forward: EmbedBars = partial(
            _in_batches, lambda bars: network(**_inputs(bars, kind))["pooler_output"]
        )
    else:
        model, extractor = _load_weights(name, folder, device, own_code, threads)
        forward = partial(run_model, model, extractor=extractor)
    return Encoder(name, folder, fingerprint(folder, own_code), forward, exported)


def _load_weights(name: str, folder: Path, device: str, own_code: bool, threads: int) -> tuple[Any, Any]:
    """The torch model, and its feature extractor if it brings its own."""
    import torch
    from transformers import AutoModel

    from motivic.encoder.auto import MotifModel, ThemeModel
    from motivic.models.saving import without_progress_bars

    try:
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError) as error:
        raise UsageError(f"the device {device} is not available here ({first_line(error)})") from error
    if threads:
        torch.set_num_threads(threads)
    options: dict[str, Any] = {"dtype": torch.float32, "output_loading_info": True}
    extractor = None
    try:
        with without_progress_bars():
            if own_code:
                model, loading = _own_class(folder, CONFIG_FILE, "AutoModel").from_pretrained(
                    folder, **options
                )
            else:
                model, loading = AutoModel.from_pretrained(folder, trust_remote_code=False, **options)
        if own_code and (folder / EXTRACTOR_FILE).exists():
            extractor = _own_class(folder, EXTRACTOR_FILE, "AutoFeatureExtractor").from_pretrained(folder)
    except Exception as error:  # a broken folder fails in transformers, safetensors or json
        raise MotivicError(f"cannot load the model {name} ({first_line(error)})") from error
    if loading["missing_keys"] or not (own_code or isinstance(model, MotifModel | ThemeModel)):
        raise MotivicError(
            f"{name} lacks weights that its config.json needs, or is not a Motivic encoder;"
            " if it has its own code, see --trust-remote-code"
        )
    return model.to(device), extractor


def _own_class(folder: Path, config_file: str, auto_class: str) -> Any:
    """An Auto class would prefer the class that Motivic registered, even under `trust_remote_code`."""
    from transformers.dynamic_module_utils import get_class_from_dynamic_module

    return get_class_from_dynamic_module(read_config(folder, config_file)["auto_map"][auto_class], folder)


def _in_batches(forward: Callable[[Bars], Vectors], bars: Bars) -> Vectors:
    # Bars of like density go together, so that little of a batch is padding.
    counts = bars.note_counts
    order = np.argsort(-counts, kind="stable")
    batches, done = [], 0
    while done < len(order):
        size = min(BARS_PER_BATCH, NOTES_PER_BATCH // max(counts[order[done]], 1) + 1)
        batches.append(forward(bars.take(order[done : done + size])))
        done += size
    return np.concatenate(batches)[np.argsort(order)]


def _extracted(bars: Bars, extractor: Any) -> Any:
    arrays = [bars[i] for i in range(len(bars))]
    if "passages" in (takes := signature(extractor).parameters):
        return extractor(passages=arrays, **{"lengths": bars.quarters} if "lengths" in takes else {})
    return extractor(bars=arrays, bar_quarters=bars.quarters)


def _inputs(bars: Bars, model_type: str | None) -> dict[str, NDArray[np.float32]]:
    if model_type == THEME_TYPE:
        return lay_out(Passages(bars.notes, np.repeat(np.arange(len(bars)), bars.note_counts), bars.quarters))
    notes = pad_bars(bars.notes, bars.offsets[:-1], bars.note_counts)
    return {"notes": notes, "bar_quarters": bars.quarters.astype(np.float32)}
