"""Turns a piece into the harmony model's input."""

from typing import Any

from transformers import BatchFeature, FeatureExtractionMixin

from motivic.models.harmony.steps import find_steps
from motivic.song import open_song


class HarmonyFeatureExtractor(FeatureExtractionMixin):
    model_input_names = ("classes", "rhythm")

    def __call__(self, piece: Any, *, return_tensors: str | None = None, **song_options: Any) -> BatchFeature:
        """Lay out one piece, step by step.

        Args:
            piece: Whatever `motivic.load_song` takes.
            return_tensors: "pt" for torch tensors.
            song_options: Those of `motivic.load_song`.

        Returns:
            `classes` and `rhythm`, as a batch of one. The attribute `edges` has each step's start and then
            the last one's end, in quarter notes.
        """
        steps = find_steps(open_song(piece, **song_options))
        features: Any = BatchFeature(steps.inputs, tensor_type=return_tensors)
        features.edges = steps.edges
        return features
