"""Every learned part, each in a folder as on the Hub, and the code that runs and saves any of them.

`base`, `saving` and the networks' own modules import torch, which is slow. `runner` does not.
"""
