"""The training of the network that finds downbeats, and the barred music that the bar finder learns from."""

from motivic.training.tasks.downbeats.task import DownbeatsTask as TASK

__all__ = ["TASK"]
