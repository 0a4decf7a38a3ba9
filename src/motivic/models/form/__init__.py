"""The model that divides a piece into phrases and sections."""
