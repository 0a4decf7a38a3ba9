"""Shows results: summaries, offline pages that can be played, and pictures."""
