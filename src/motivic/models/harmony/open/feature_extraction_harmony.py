"""transformers looks for the code beside the weights."""

from motivic.models.harmony.feature_extraction_harmony import HarmonyFeatureExtractor

__all__ = ["HarmonyFeatureExtractor"]
