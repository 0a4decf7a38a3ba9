"""Running, saving and registering encoders. `auto` and `saving` import torch, which is slow."""
