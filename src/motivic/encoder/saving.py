"""Writes a model as a folder that the Auto classes load, with an ONNX export for quick starts."""

import copy
import logging
import shutil
import warnings
from pathlib import Path

import torch
from safetensors import SafetensorError

from motivic.encoder.auto import MotifFeatureExtractor, MotifModel
from motivic.encoder.identity import ONNX_FILE, fingerprint
from motivic.errors import MotivicError, require_extra
from motivic.fetching import CONFIG_FILE, WEIGHTS_FILE
from motivic.output import scratch_folder


def save_model(model: MotifModel, folder: str | Path, onnx: bool = False) -> None:
    """Save an encoder with its feature extractor and code. No file is replaced until all are written.

    Args:
        model: The encoder.
        folder: Where it goes. Other files there stay.
        onnx: Also export it, so that commands start without torch. This needs the `train` extra.
    """
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
        with scratch_folder(folder) as partial:
            model.save_pretrained(partial)
            MotifFeatureExtractor().save_pretrained(partial)
            # safetensors makes its file private, whatever the user's usual permissions.
            shutil.copymode(Path(partial, CONFIG_FILE), Path(partial, WEIGHTS_FILE))
            if onnx:
                _export_onnx(model, Path(partial))
            for file in Path(partial).iterdir():
                file.replace(Path(folder, file.name))
    except (OSError, SafetensorError) as error:
        raise MotivicError(f"cannot write {folder}: {getattr(error, 'strerror', None) or error}") from error


class _VectorsAlone(torch.nn.Module):
    def __init__(self, model: MotifModel) -> None:
        super().__init__()
        self.model = model

    def forward(self, notes: torch.Tensor, bar_quarters: torch.Tensor) -> torch.Tensor:
        return self.model(notes, bar_quarters, return_dict=True).pooler_output


def _export_onnx(model: MotifModel, folder: Path) -> None:
    require_extra("train", "onnx", "onnxscript")
    network = _VectorsAlone(copy.deepcopy(model)).cpu().float().eval()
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
    program.model.metadata_props["fingerprint"] = fingerprint(folder, own_code=True)
    program.save(folder / ONNX_FILE, external_data=False)
