"""Form: the sections and phrases of the whole piece, with letters that show what returns.

profiles describes each bar and upbeats the places around its barline. similarity compares the bars,
boundaries runs the model, signs reads a score's signs, hearing consults the harmony, names knows the
conventional forms, and sections puts the result together.
"""

from motivic.layers.form.results import Form, Section
from motivic.layers.form.sections import find_form, passages_between

__all__ = ["Form", "Section", "find_form", "passages_between"]
