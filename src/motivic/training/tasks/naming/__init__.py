"""The training of the model that names a form, on labelled pieces and on assembled ones."""

from motivic.training.tasks.naming.task import NamingTask as TASK

__all__ = ["TASK"]
