"""Sharing encoders, SymCHM models and data sets: their cards, and their upload to the Hugging Face Hub."""
