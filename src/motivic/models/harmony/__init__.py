"""The harmony model's code beside its bundled weights: this folder is `motivic.HARMONY_MODEL`."""
