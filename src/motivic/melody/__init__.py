"""Voices, and the one matcher that finds a figure in them, for patterns and for search."""

from motivic.melody.figure import Figure, Relation
from motivic.melody.matching import Match, find_statements
from motivic.melody.voices import Voices

__all__ = ["Figure", "Match", "Relation", "Voices", "find_statements"]
