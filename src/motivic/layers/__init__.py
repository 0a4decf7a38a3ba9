"""The layers of an analysis: the form, the melodic patterns, and each part's motifs."""
