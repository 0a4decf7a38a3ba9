"""The model that judges statements and motifs."""
