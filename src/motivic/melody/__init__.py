"""Melodic lines, and the statements of a figure in them, for patterns and for search."""

from motivic.melody.figure import Figure, Relation
from motivic.melody.lines import Voices
from motivic.melody.statements import Match, find_statements

__all__ = ["Figure", "Match", "Relation", "Voices", "find_statements"]
