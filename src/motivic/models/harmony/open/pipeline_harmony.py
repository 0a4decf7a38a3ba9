"""transformers looks for the code beside the weights."""

from motivic.models.harmony.pipeline_harmony import HarmonyPipeline

__all__ = ["HarmonyPipeline"]
