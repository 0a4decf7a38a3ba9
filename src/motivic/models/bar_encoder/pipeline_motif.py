"""The encoder's `transformers.pipeline`: from a piece to each bar's place and vector."""

from typing import Any

from transformers import Pipeline

# For `custom_pipelines` in config.json. It replaces the task's usual pipeline, which reads text.
PIPELINES = {"feature-extraction": {"impl": "pipeline_motif.MotifPipeline", "pt": ["AutoModel"]}}


class MotifPipeline(Pipeline):
    """Takes a piece, or a list of them, with the options of `motivic.load_song`.

    For each piece it returns one dict for each bar of each part: the extractor's place, and its `embedding`.
    With `return_tensors=True` it returns the vectors alone, as one tensor with a row for each of those dicts.
    """

    _load_feature_extractor = True  # type: ignore[assignment]
    _load_tokenizer = _load_processor = _load_image_processor = _load_video_processor = False  # type: ignore[assignment]
    feature_extractor: Any

    def _sanitize_parameters(self, return_tensors: bool | None = None, **song_options: Any) -> Any:
        return song_options, {}, {} if return_tensors is None else {"return_tensors": return_tensors}

    def get_iterator(self, inputs: Any, num_workers: int, batch_size: int, *parameters: Any) -> Any:
        """A piece is a batch of bars already, so pieces go one at a time."""
        return super().get_iterator(inputs, num_workers, 1, *parameters)

    def preprocess(self, input_: Any, **song_options: Any) -> dict[str, Any]:
        features = self.feature_extractor(input_, return_tensors="pt", **song_options)
        return {**features, "places": features.places}

    def _forward(self, input_tensors: dict[str, Any], **_: Any) -> Any:
        places = input_tensors.pop("places")
        return {"places": places, "vectors": self.model(**input_tensors).pooler_output}

    def postprocess(self, model_outputs: Any, **options: Any) -> Any:
        if options.get("return_tensors"):
            return model_outputs["vectors"]
        pairs = zip(model_outputs["places"], model_outputs["vectors"].tolist(), strict=True)
        return [place | {"embedding": vector} for place, vector in pairs]
