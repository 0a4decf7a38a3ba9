"""Training the theme encoder: its music, the views that imitate variation, and its loss."""

from motivic.training.tasks.theme.task import ThemeTask

TASK = ThemeTask
