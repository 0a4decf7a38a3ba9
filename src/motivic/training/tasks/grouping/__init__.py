"""The training of the grouping of bars, on labelled piano tracks and on tunes composed by program."""

from motivic.training.tasks.grouping.task import GroupingTask as TASK

__all__ = ["TASK"]
