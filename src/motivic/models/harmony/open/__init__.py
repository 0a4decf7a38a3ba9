"""The open twin of the harmony model: other weights for the same code."""
