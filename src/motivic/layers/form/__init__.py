"""Form: the divisions, sections and phrases of the whole piece, with letters that show what returns.

profiles describes each bar and upbeats the places around its barline. similarity compares the bars,
phrasing runs the model, boundaries chooses among its spans, and lettering says which are the same music.
signs reads a score's signs, and hearing consults the harmony.

folding takes out the repeats, evidence finds the returns in what is left, and each of the plans reads that as
one form. names chooses a plan, levels fits the phrases and sections to it, and sections puts it all together.
"""

from motivic.layers.form.profiles import stray_upbeats
from motivic.layers.form.results import Form, Section
from motivic.layers.form.sections import find_form, passages_between

__all__ = ["Form", "Section", "find_form", "passages_between", "stray_upbeats"]
