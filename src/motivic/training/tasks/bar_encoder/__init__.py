"""The bar encoder's training: pools of bars, the drawing of positives and negatives, and its recipe."""

from motivic.training.tasks.bar_encoder.task import EncoderTask as TASK

__all__ = ["TASK"]
