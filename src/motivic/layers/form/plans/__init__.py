"""For each form, the best way to read a piece as one. `names` then chooses among these plans."""
