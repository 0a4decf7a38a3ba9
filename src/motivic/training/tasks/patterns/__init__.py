"""The training of the patterns model, on real music in which varied figures are planted."""

from motivic.training.tasks.patterns.task import PatternsTask as TASK

__all__ = ["TASK"]
