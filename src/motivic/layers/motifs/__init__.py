"""Motifs: the groups of one part's bars that carry the same idea."""

from motivic.layers.motifs.finding import BarLabels, Motif, PartAnalysis, embed_parts, find_motifs

__all__ = ["BarLabels", "Motif", "PartAnalysis", "embed_parts", "find_motifs"]
