"""The encoder's code beside its bundled weights: this folder is `motivic.DEFAULT_MODEL`.

transformers copies these modules into every saved model, so they import each other as `from .x import y`
and need nothing else from Motivic.
"""
