"""From a part's bar vectors to its motifs."""
