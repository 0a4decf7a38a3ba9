"""Training the phrases' letters: the variations that disguise a return, and the loss."""

from motivic.training.tasks.letters.task import LettersTask

TASK = LettersTask
