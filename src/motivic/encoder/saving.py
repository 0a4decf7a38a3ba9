"""Saves an encoder with its feature extractor."""

from pathlib import Path

import torch
from torch import Tensor

from motivic.encoder.auto import MotifFeatureExtractor, MotifModel
from motivic.models.saving import write_model_folder


def save_model(model: MotifModel, folder: str | Path, onnx: bool = False) -> None:
    """Save an encoder with its feature extractor and code. No file is replaced until all are written.

    Args:
        model: The encoder.
        folder: Where it goes. Other files there stay.
        onnx: Also export it, so that commands start without torch. This needs the `train` extra.
    """
    write_model_folder(model, folder, _VectorsAlone(model) if onnx else None, [MotifFeatureExtractor()])


class _VectorsAlone(torch.nn.Module):
    def __init__(self, model: MotifModel) -> None:
        super().__init__()
        self.model = model

    def forward(self, notes: Tensor, bar_quarters: Tensor) -> dict[str, Tensor]:
        return {"pooler_output": self.model(notes, bar_quarters, return_dict=True).pooler_output}

    def example_inputs(self, count: int) -> dict[str, Tensor]:
        return {"notes": torch.ones(count, count + 2, 4), "bar_quarters": torch.full((count,), 4.0)}
