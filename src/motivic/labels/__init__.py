"""Motif labels in files, for people to correct in a sequencer or a spreadsheet."""

from motivic.labels.corrections import find_labels

__all__ = ["find_labels"]
