"""The motif encoder's configuration."""

from transformers import PreTrainedConfig

FORMAT_VERSION = 1


class MotifConfig(PreTrainedConfig):
    """`MotifConfig()` is the small default encoder, and `MotifConfig(network="thesis")` that of Wu (2023)."""

    model_type = "motivic"

    format_version: int = FORMAT_VERSION
    network: str = "compact"
    embedding_size: int = 128
    hidden_size: int = 256
    dropout: float = 0.1
    # The thesis's transformer only.
    num_hidden_layers: int = 6
    num_attention_heads: int = 8
    intermediate_size: int = 1024
