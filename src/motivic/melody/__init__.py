"""The lines in a texture: its voices and its top line."""
