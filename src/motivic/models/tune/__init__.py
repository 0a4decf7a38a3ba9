"""Which notes are the tune."""
