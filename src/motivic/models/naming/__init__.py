"""The model that names a form."""
