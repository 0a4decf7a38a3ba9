"""Runs any model's ONNX export, without torch."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from motivic.errors import MotivicError, first_line
from motivic.models.identity import BUNDLED, ONNX_FILE, bundled_folder, export_is_current, read_config

# From the arguments of a model's `forward`, by name, to its results by name.
Network = Callable[..., dict[str, NDArray]]

_TYPES: dict[str, type[np.generic]] = {
    "tensor(float)": np.float32,
    "tensor(int64)": np.int64,
    "tensor(bool)": np.bool_,
}
_stand_ins: ContextVar[Mapping[str, Network]] = ContextVar("stand_ins")


def load_network(name: str) -> Network:
    """One of Motivic's own models, such as "tune", on one thread. It is loaded only once."""
    return _stand_ins.get({}).get(name) or _load(bundled_folder(name), name, os.environ.get("MOTIVIC_MODELS"))


@cache
def _load(bundled: Path, name: str, own_models: str | None) -> Network:
    return run_export(network_folder(name), threads=1)


def network_folder(name: str) -> Path:
    """The folder of that name in MOTIVIC_MODELS, where the user has one, and else the bundled one."""
    if not (own_models := os.environ.get("MOTIVIC_MODELS")):
        return bundled_folder(name)
    if not Path(own_models).is_dir():
        raise MotivicError(f"MOTIVIC_MODELS: {own_models} is not a folder")
    if not (folder := Path(own_models, name)).exists():
        return bundled_folder(name)
    theirs, ours = read_config(folder), read_config(BUNDLED / name)
    if any(theirs.get(key) != ours[key] for key in ("model_type", "format_version")):
        raise MotivicError(f"{folder} is not a {ours['model_type']} model of format {ours['format_version']}")
    if not (folder / ONNX_FILE).is_file() or not export_is_current(folder):
        raise MotivicError(f"{folder} has no ONNX export of its weights: train it with onnx: true")
    return folder


@contextmanager
def standing_in(name: str, network: Network) -> Iterator[None]:
    """Makes `load_network` give another network in this thread, such as one that is being trained."""
    token = _stand_ins.set({**_stand_ins.get({}), name: network})
    try:
        yield
    finally:
        _stand_ins.reset(token)


def run_export(folder: Path, threads: int) -> Network:
    """The export in a model's folder, on so many threads of the processor, or on all if `threads` is 0."""
    import onnxruntime

    # Importing Motivic sets ORT_DISABLE_TELEMETRY, which comes too late if onnxruntime was there first.
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Each model would keep the most memory that it ever needed.
    options.enable_cpu_mem_arena = False
    # Spinning threads would take the cores from the numpy work between calls.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        # On a processor, a sum fused with its layer norm takes five times as long as the two apart.
        session = onnxruntime.InferenceSession(
            folder / ONNX_FILE, options, ["CPUExecutionProvider"], disabled_optimizers=["SkipLayerNormFusion"]
        )
    except Exception as error:  # its errors share no base class
        raise MotivicError(f"{folder / ONNX_FILE}: cannot load it ({first_line(error)})") from error
    types = {each.name: _TYPES[each.type] for each in session.get_inputs()}
    names = [each.name for each in session.get_outputs()]

    def network(**inputs: NDArray) -> dict[str, NDArray]:
        typed = {name: np.asarray(inputs[name], kind) for name, kind in types.items()}
        return dict(zip(names, session.run(names, typed), strict=True))

    return network
