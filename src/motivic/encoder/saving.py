"""Writes a model as a folder that the Auto classes load, with an ONNX export for quick starts."""

import copy
import logging
import shutil
import warnings
from pathlib import Path

import torch

from motivic.encoder.auto import MotifFeatureExtractor, MotifModel
from motivic.encoder.runtime import ONNX_FILE, WEIGHTS_FILE, fingerprint
from motivic.errors import require_extra


def save_model(model: MotifModel, folder: str | Path, onnx: bool = False) -> None:
    model.save_pretrained(folder)
    MotifFeatureExtractor().save_pretrained(folder)
    # safetensors makes its file private, whatever the user's usual permissions.
    shutil.copymode(Path(folder, "config.json"), Path(folder, WEIGHTS_FILE))
    if onnx:
        _export_onnx(model, Path(folder))


def _export_onnx(model: MotifModel, folder: Path) -> None:
    require_extra("train", "onnx", "onnxscript")
    network = copy.deepcopy(model.network).cpu().eval()
    bars, notes = torch.export.Dim("bars"), torch.export.Dim("notes")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network,
            (torch.ones(3, 5, 4), torch.ones(3)),
            input_names=["notes", "bar_quarters"],
            output_names=["pooler_output"],
            dynamic_shapes=({0: bars, 1: notes}, {0: bars}),
            # Its rewrite of repeated clamps makes invalid graphs, and onnxruntime optimises anyway.
            optimize=False,
            verbose=False,
        )
    assert program is not None
    # Stack traces would put the paths of this computer into the file.
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()
    program.model.graph.metadata_props.clear()
    program.model.metadata_props["fingerprint"] = fingerprint(folder)
    program.save(folder / ONNX_FILE, external_data=False)
