"""What every layer shares: notes, and the piece that a file holds."""
