"""The model that finds beats in a performance."""
