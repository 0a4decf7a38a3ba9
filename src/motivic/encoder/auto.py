"""Registers both encoders with the Auto classes, and makes saved folders carry their code."""

from typing import Any

from transformers import AutoConfig, AutoFeatureExtractor, AutoModel

from motivic.models.bar_encoder.configuration_motif import MotifConfig
from motivic.models.bar_encoder.feature_extraction_motif import MotifFeatureExtractor
from motivic.models.bar_encoder.modeling_motif import MotifModel
from motivic.models.theme.feature_extraction_theme import ThemeFeatureExtractor
from motivic.models.theme.modeling_theme import ThemeConfig, ThemeModel


def _register(config: Any, model: Any, extractor: Any) -> None:
    AutoConfig.register(config.model_type, config, exist_ok=True)
    AutoModel.register(config, model, exist_ok=True)
    AutoFeatureExtractor.register(config, extractor, exist_ok=True)
    config.register_for_auto_class()
    model.register_for_auto_class("AutoModel")
    extractor.register_for_auto_class("AutoFeatureExtractor")


_register(MotifConfig, MotifModel, MotifFeatureExtractor)
_register(ThemeConfig, ThemeModel, ThemeFeatureExtractor)

__all__ = [
    "MotifConfig",
    "MotifFeatureExtractor",
    "MotifModel",
    "ThemeConfig",
    "ThemeFeatureExtractor",
    "ThemeModel",
]
