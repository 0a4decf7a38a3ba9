"""Writes a model as a folder that the Auto classes load, with an ONNX export for quick starts."""

import copy
import logging
import shutil
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from transformers import PreTrainedModel
from transformers.utils.logging import set_tqdm_hook

from motivic.errors import MotivicError, require_extra
from motivic.fetching import CONFIG_FILE, WEIGHTS_FILE
from motivic.models.identity import ONNX_FILE, fingerprint
from motivic.models.runner import run_export
from motivic.output import scratch_folder

_HOOK_LOCK = threading.RLock()


@contextmanager
def without_progress_bars() -> Iterator[None]:
    """Small models load and save at once. The user's own bars in transformers come back afterwards."""
    with _HOOK_LOCK:
        earlier = set_tqdm_hook(lambda bar, args, options: bar(*args, **options | {"disable": True}))
        try:
            yield
        finally:
            set_tqdm_hook(earlier)


def write_model_folder(
    model: PreTrainedModel, folder: str | Path, exported: Any = None, beside: Sequence[Any] = ()
) -> None:
    """Save a model with its code. No file is replaced until all are written.

    Args:
        model: Any of Motivic's models.
        folder: Where it goes. Other files there stay.
        exported: The module to export to ONNX, which has `example_inputs`. This needs the `train` extra.
        beside: What else to save there, such as a feature extractor.
    """
    model.config.register_for_auto_class()
    model.register_for_auto_class("AutoModel")
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
        with scratch_folder(folder) as partial, without_progress_bars():
            for each in (model, *beside):
                each.save_pretrained(partial)
            # safetensors makes its file private, whatever the user's usual permissions.
            shutil.copymode(Path(partial, CONFIG_FILE), Path(partial, WEIGHTS_FILE))
            if exported is not None:
                _export(copy.deepcopy(exported).cpu().float().eval(), Path(partial))
            for file in Path(partial).iterdir():
                file.replace(Path(folder, file.name))
    except (OSError, SafetensorError) as error:
        raise MotivicError(f"cannot write {folder}: {getattr(error, 'strerror', None) or error}") from error


def _export(network: Any, folder: Path) -> None:
    require_extra("train", "onnx", "onnxscript")
    inputs, others = network.example_inputs(7), network.example_inputs(12)
    with torch.no_grad():
        expected = network(**others)
    varying = {
        name: dict.fromkeys(
            np.flatnonzero(np.subtract(each.shape, others[name].shape)).tolist(), torch.export.Dim.AUTO
        )
        for name, each in inputs.items()
    }
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        # The optimiser's rewrite of repeated clamps makes invalid graphs, and onnxruntime optimises anyway.
        program = torch.onnx.export(
            network,
            kwargs=inputs,
            output_names=list(expected),
            dynamic_shapes=varying,
            optimize=False,
            verbose=False,
        )
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces would put the paths of this computer into the file
        for value in node.outputs:  # after a recurrent layer, they are those of the example
            value.shape = None
    program.model.graph.metadata_props.clear()
    program.model.metadata_props["fingerprint"] = fingerprint(folder, own_code=True)
    program.save(folder / ONNX_FILE, external_data=False)
    found = run_export(folder, threads=1)(**{name: each.numpy() for name, each in others.items()})
    if not all(np.allclose(found[name], each.numpy(), 1e-2, 1e-2) for name, each in expected.items()):
        raise MotivicError("the ONNX export does not compute what the network does")
