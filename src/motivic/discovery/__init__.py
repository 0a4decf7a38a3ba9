"""Finds a piece's repeated note patterns.

The notes go onto ticks (timing) and into voices (texture). A SymCHM learnt from those voices proposes
figures, whose variants are matched and whose traits are ranked. For themes, figures also seed sections.
"""

from motivic.discovery.finding import find_patterns, patterns
from motivic.discovery.results import Pattern, Patterns

__all__ = ["Pattern", "Patterns", "find_patterns", "patterns"]
