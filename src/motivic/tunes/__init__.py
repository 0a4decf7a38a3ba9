"""Which melodies are variants of one another."""
