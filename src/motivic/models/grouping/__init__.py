"""The model that groups bars into motifs."""
