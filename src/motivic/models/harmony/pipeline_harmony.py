"""The harmony model's `transformers.pipeline`: from a piece to its keys, chords and cadences."""

from typing import Any

from transformers import Pipeline

from motivic.layers.harmony.finding import read_outputs
from motivic.models.harmony.steps import find_steps
from motivic.song import open_song


class HarmonyPipeline(Pipeline):
    """Takes a piece, or a list of them, with the options of `motivic.load_song`.

    For each piece it returns a dict of `keys`, `chords` and `cadences`, as an analysis file has them.
    """

    _load_feature_extractor = _load_tokenizer = _load_processor = False  # type: ignore[assignment]
    _load_image_processor = _load_video_processor = False  # type: ignore[assignment]
    model: Any

    def _sanitize_parameters(self, **song_options: Any) -> Any:
        return song_options, {}, {}

    def get_iterator(self, inputs: Any, num_workers: int, batch_size: int, *parameters: Any) -> Any:
        """Pieces differ in length, so they go one at a time."""
        return super().get_iterator(inputs, num_workers, 1, *parameters)

    def preprocess(self, input_: Any, **song_options: Any) -> dict[str, Any]:
        song = open_song(input_, **song_options).ruled()
        return {"song": song, "steps": find_steps(song)}

    def _forward(self, input_tensors: dict[str, Any], **_: Any) -> Any:
        return input_tensors | {"outputs": self.model.run(**input_tensors["steps"].inputs)}

    def postprocess(self, model_outputs: Any, **_: Any) -> Any:
        return read_outputs(**model_outputs).to_dict()
