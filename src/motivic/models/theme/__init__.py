"""The theme encoder's code beside its bundled weights: this folder is `motivic.THEME_MODEL`."""
