"""Where the main theme starts."""
