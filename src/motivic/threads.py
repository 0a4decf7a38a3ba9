"""Keeps small matrix products on one thread. On a busy machine, waking others costs ten times the work."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from threadpoolctl import ThreadpoolController

# Finding the loaded libraries takes milliseconds, so it is done once, after numpy's import.
_controller = cache(ThreadpoolController)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """A context, or a decorator."""
    with _controller().limit(limits=1, user_api="blas"):
        yield


def onnx_session(file: Path, threads: int) -> Any:
    """An onnxruntime session on so many threads of the processor, or on all if `threads` is 0."""
    import onnxruntime

    # Importing Motivic sets ORT_DISABLE_TELEMETRY, which comes too late if onnxruntime was there first.
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Spinning threads would take the cores from the numpy work between calls.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # On a processor, a sum fused with its layer norm takes five times as long as the two apart.
    return onnxruntime.InferenceSession(
        file, options, ["CPUExecutionProvider"], disabled_optimizers=["SkipLayerNormFusion"]
    )


@cache
def bundled_network(file: Path) -> Any:
    """The session of one of Motivic's own small networks, on one thread."""
    return onnx_session(file, 1)
