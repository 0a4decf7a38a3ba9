"""Data sets: fetching their sources, storing them in the Hub's layout, and reading their rows as bars."""
