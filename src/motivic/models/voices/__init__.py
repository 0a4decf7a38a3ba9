"""The model that links note to note."""
