"""The motif encoder's configuration."""

from typing import Any

from transformers import PreTrainedConfig

FORMAT_VERSION = 2  # the newest, which only a model with a fitted distance needs

DEFAULT_SIZES = {
    "spectral": {"embedding_size": 256, "hidden_size": 64, "num_hidden_layers": 3},
    "compact": {"embedding_size": 256, "hidden_size": 64, "num_hidden_layers": 3},
    "thesis": {"embedding_size": 128, "hidden_size": 256, "num_hidden_layers": 6},
}


class MotifConfig(PreTrainedConfig):
    """`MotifConfig()` is the small default encoder, and `MotifConfig(network="thesis")` that of Wu (2023)."""

    model_type = "motivic"
    keys_to_ignore_at_inference = ["last_hidden_state", "hidden_states"]  # noqa: RUF012

    format_version: int = 1
    network: str = "spectral"
    # A size of 0 stands for the network's default.
    embedding_size: int = 0
    hidden_size: int = 0
    num_hidden_layers: int = 0
    # The spectral and compact networks only: what the fixed half of a vector is multiplied by.
    plain_weight: float | int = 0.9
    # The thesis's transformer only.
    num_attention_heads: int = 8
    intermediate_size: int = 1024
    dropout: float | int = 0.1
    # The loss that `labels` give, in the keys of a recipe, such as {"loss": "triplet", "margin": 0.5}.
    finetuning: dict | None = None
    # Whether vectors pass through the last layer that `motivic.fit_distance` adds.
    fitted_distance: bool = False

    def __post_init__(self, **kwargs: Any) -> None:
        if self.format_version > FORMAT_VERSION:
            raise ValueError(f"this model has format {self.format_version}: upgrade Motivic to load it")
        if self.network not in DEFAULT_SIZES:
            raise ValueError(f"unknown network {self.network!r}: choose among {', '.join(DEFAULT_SIZES)}")
        for name, size in DEFAULT_SIZES[self.network].items():
            setattr(self, name, getattr(self, name) or size)
        super().__post_init__(**kwargs)
