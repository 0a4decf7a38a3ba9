"""The model that says which phrases are the same music."""
