"""Training the form: its examples, the arrangements that vary them, and its loss."""

from motivic.training.tasks.form.task import FormTask

TASK = FormTask
