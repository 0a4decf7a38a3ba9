"""Patterns: the figures of notes that recur, in any part.

A SymCHM learnt from the piece's voices proposes figures, whose variants are matched and whose traits are
ranked. For themes, figures also seed sections.
"""

from motivic.layers.patterns.discovery import Pattern, find_patterns

__all__ = ["Pattern", "find_patterns"]
