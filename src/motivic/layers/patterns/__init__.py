"""Patterns: the figures of notes that recur, in any part.

Runs along the voices are the candidates, a model ranks them, and `motivic.melody` finds the statements of the
best. An imitative piece's subject comes first. For themes, a SymCHM also proposes repeated passages.
"""

from motivic.layers.patterns.discovery import MAX_NOTES, Pattern, Statement, find_patterns

__all__ = ["MAX_NOTES", "Pattern", "Statement", "find_patterns"]
