"""The theme encoder's `transformers.pipeline`: from a piece to each passage's place and vector."""

from numbers import Real
from typing import Any

import numpy as np
from transformers import Pipeline

from .passage_grid import as_notes


def _as_passage(given: Any) -> Any:
    """A list of notes is one passage, which transformers would take for a batch."""
    is_passage = isinstance(given, list | tuple) and all(
        isinstance(note, list | tuple | np.ndarray) and len(note) and isinstance(note[0], Real)
        for note in given
    )
    return as_notes(given, "the passage") if is_passage else given


class ThemePipeline(Pipeline):
    """Takes a piece or one passage's rows of notes, or a list of them, with the extractor's options.

    For each it returns one dict for each passage: the extractor's place, and its `embedding`.
    With `return_tensors=True` it returns the vectors alone, as one tensor.
    """

    _load_feature_extractor = True  # type: ignore[assignment]
    _load_tokenizer = _load_processor = False  # type: ignore[assignment]
    _load_image_processor = _load_video_processor = False  # type: ignore[assignment]
    feature_extractor: Any

    def __call__(self, inputs: Any, *args: Any, **options: Any) -> Any:
        if isinstance(inputs := _as_passage(inputs), list):
            inputs = [_as_passage(each) for each in inputs]
        return super().__call__(inputs, *args, **options)

    def _sanitize_parameters(self, **options: Any) -> Any:
        return options, {}, {name: options.pop(name) for name in {"return_tensors"} & set(options)}

    def get_iterator(self, inputs: Any, num_workers: int, batch_size: int, *parameters: Any) -> Any:
        """A piece is a batch of passages already."""
        return super().get_iterator(inputs, num_workers, 1, *parameters)

    def preprocess(self, input_: Any, **options: Any) -> dict[str, Any]:
        music = {"passages": [input_]} if isinstance(input_, np.ndarray) else {"path": input_}
        features = self.feature_extractor(**music, **options, return_tensors="pt")
        return {"inputs": dict(features), "places": features.places}

    def _forward(self, input_tensors: dict[str, Any], **_: Any) -> Any:
        return self.model(**input_tensors["inputs"]).pooler_output, input_tensors["places"]

    def postprocess(self, model_outputs: Any, **options: Any) -> Any:
        vectors, places = model_outputs
        if options.get("return_tensors"):
            return vectors
        return [place | {"embedding": each} for place, each in zip(places, vectors.tolist(), strict=True)]
