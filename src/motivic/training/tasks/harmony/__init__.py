"""The training of the harmony model, on labelled pieces and on versions of them."""

from motivic.training.tasks.harmony.task import HarmonyTask as TASK

__all__ = ["TASK"]
