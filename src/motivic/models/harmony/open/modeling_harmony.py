"""transformers looks for the code beside the weights."""

from motivic.models.harmony.modeling_harmony import HarmonyConfig, HarmonyModel

__all__ = ["HarmonyConfig", "HarmonyModel"]
