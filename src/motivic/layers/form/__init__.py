"""Form: the sections and phrases of the whole piece, with letters that show what returns.

bar_features describes each bar, similarity compares the bars, network scores spans of them, division chooses
boundaries and letters, signs reads what marks a boundary, names knows the conventional forms, and sections
puts the result together.
"""

from motivic.layers.form.sections import Form, Section, find_form, passages_between

__all__ = ["Form", "Section", "find_form", "passages_between"]
