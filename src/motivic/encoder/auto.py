"""Registers the encoder with the Auto classes, and makes saved folders carry its code."""

from transformers import AutoConfig, AutoFeatureExtractor, AutoModel

from motivic.models.bar_encoder.configuration_motif import MotifConfig
from motivic.models.bar_encoder.feature_extraction_motif import MotifFeatureExtractor
from motivic.models.bar_encoder.modeling_motif import MotifModel

AutoConfig.register(MotifConfig.model_type, MotifConfig, exist_ok=True)
AutoModel.register(MotifConfig, MotifModel, exist_ok=True)
AutoFeatureExtractor.register(MotifConfig, MotifFeatureExtractor, exist_ok=True)

MotifConfig.register_for_auto_class()
MotifModel.register_for_auto_class("AutoModel")
MotifFeatureExtractor.register_for_auto_class("AutoFeatureExtractor")

__all__ = ["MotifConfig", "MotifFeatureExtractor", "MotifModel"]
