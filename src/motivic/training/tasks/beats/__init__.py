"""The training of the network that finds beats, on barred music that is played by program."""

from motivic.training.tasks.beats.task import BeatsTask as TASK

__all__ = ["TASK"]
