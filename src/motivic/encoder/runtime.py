"""Runs an encoder on bars. A folder with a current ONNX export runs without importing torch."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from motivic import DEFAULT_MODEL
from motivic.bars import Bars
from motivic.errors import MotivicError, UsageError, first_line
from motivic.fetching import local_folder
from motivic.model.padding import pad_bars
from motivic.music.notes import VELOCITY
from motivic.reading.tracks import SCORE_VELOCITY

WEIGHTS_FILE, ONNX_FILE = "model.safetensors", "model.onnx"
# Small batches stay in the processor's cache; dense bars go in smaller ones still, to bound memory.
BARS_PER_BATCH, NOTES_PER_BATCH = 256, 16_384

Vectors = NDArray[np.float32]
Forward = Callable[[NDArray[np.float32], NDArray[np.float32]], Vectors]


@dataclass(frozen=True)
class Encoder:
    name: str
    folder: Path
    fingerprint: str  # of the weights: equal fingerprints mean comparable vectors
    forward: Forward

    def embed(self, bars: Bars, flat_velocity: bool = False) -> Vectors:
        """One row per bar, silent ones included. `flat_velocity` hears every note as equally loud."""
        notes = bars.notes.astype(np.float32)
        if flat_velocity:
            notes[:, VELOCITY] = SCORE_VELOCITY
        counts, quarters = bars.note_counts, bars.quarters.astype(np.float32)
        # Bars of like density go together, so that little of a batch is padding.
        order = np.argsort(-counts, kind="stable")
        batches, done = [], 0
        while done < len(order):
            size = min(BARS_PER_BATCH, NOTES_PER_BATCH // max(counts[order[done]], 1) + 1)
            batch = order[done : done + size]
            batches.append(self.forward(pad_bars(notes, bars.offsets[batch], counts[batch]), quarters[batch]))
            done += size
        return np.concatenate(batches)[np.argsort(order)]


def load_encoder(
    model: str | Path | None = None, device: str = "cpu", trust_remote_code: bool = False, threads: int = 0
) -> Encoder:
    """The encoder in a folder or on the Hub, or the bundled one. `threads=0` uses every core."""
    name = str(model or DEFAULT_MODEL)
    folder = local_folder(name, ["*.json", "*.py", WEIGHTS_FILE, ONNX_FILE])
    if not (folder / WEIGHTS_FILE).is_file():
        raise MotivicError(f"{name}: not a saved encoder, as it has no {WEIGHTS_FILE}")
    changed = (folder / WEIGHTS_FILE).stat().st_mtime_ns
    return _load(name, folder.resolve(), changed, device, trust_remote_code, threads)


def fingerprint(folder: Path) -> str:
    return hashlib.sha256((folder / WEIGHTS_FILE).read_bytes()).hexdigest()[:16]


@lru_cache(maxsize=4)
def _load(
    name: str, folder: Path, changed: int, device: str, trust_remote_code: bool, threads: int
) -> Encoder:
    weights = fingerprint(folder)
    forward = _onnx_forward(folder, weights, threads) if device == "cpu" and not trust_remote_code else None
    forward = forward or _torch_forward(name, folder, device, trust_remote_code, threads)
    return Encoder("bundled" if name == DEFAULT_MODEL else name, folder, weights, forward)


def _onnx_forward(folder: Path, weights: str, threads: int) -> Forward | None:
    if not (folder / ONNX_FILE).is_file():
        return None
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Spinning threads would take the cores from the numpy work between calls.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        session = onnxruntime.InferenceSession(folder / ONNX_FILE, options, ["CPUExecutionProvider"])
    except Exception as error:  # its errors share no base class
        raise MotivicError(f"{folder / ONNX_FILE}: cannot load it ({first_line(error)})") from error
    # New weights saved into the folder leave the export behind.
    if session.get_modelmeta().custom_metadata_map.get("fingerprint") != weights:
        return None
    return lambda notes, quarters: session.run(None, {"notes": notes, "bar_quarters": quarters})[0]


def _torch_forward(name: str, folder: Path, device: str, trust_remote_code: bool, threads: int) -> Forward:
    import torch
    from transformers import AutoModel
    from transformers.utils.logging import disable_progress_bar

    from motivic.encoder.auto import MotifModel

    try:
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError) as error:
        raise UsageError(f"--device {device}: not available here ({first_line(error)})") from error
    if threads:
        torch.set_num_threads(threads)
    disable_progress_bar()
    try:
        model, loading = AutoModel.from_pretrained(
            folder, trust_remote_code=trust_remote_code, output_loading_info=True
        )
    except Exception as error:  # a broken folder fails in transformers, safetensors or json
        raise MotivicError(f"--model {name}: cannot load it ({first_line(error)})") from error
    if loading["missing_keys"] or not (trust_remote_code or isinstance(model, MotifModel)):
        raise MotivicError(
            f"--model {name}: not a Motivic encoder; if it has its own code, see --trust-remote-code"
        )
    model.to(device)

    @torch.inference_mode()
    def forward(notes: NDArray[np.float32], quarters: NDArray[np.float32]) -> Vectors:
        inputs = torch.from_numpy(notes).to(device), torch.from_numpy(quarters).to(device)
        return model(*inputs).pooler_output.float().cpu().numpy()

    return forward
