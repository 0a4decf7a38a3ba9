"""The model that chooses among ways of barring a piece."""
