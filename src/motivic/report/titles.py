"""What the passages of a form are called, in a summary, a score, a table or a plot.

As in the textbooks, only the highest level has capital letters. Divisions that say nothing that the sections
do not are left out.
"""

import re

from motivic.layers.form import Form, Section


def has_divisions(form: Form) -> bool:
    """Whether they group the sections, or have names of their own."""
    if len(form.divisions) == len(form.sections):
        return any(a.name not in (None, b.name) for a, b in zip(form.divisions, form.sections, strict=True))
    return len(form.divisions) > 1 or bool(form.divisions[0].name)


def highest_level(form: Form) -> list[Section]:
    return form.divisions if has_divisions(form) else form.sections


def sections_of(form: Form, division: Section) -> list[Section]:
    """There are none if the division is one section whose name adds nothing."""
    own = [each for each in form.sections if division.start < (each.start + each.end) / 2 < division.end]
    return own if len(own) > 1 or any((each.name or "") not in (division.name or "") for each in own) else []


def title(passage: Section) -> str:
    """Such as "B′ chorus"."""
    return " ".join(filter(None, [passage.symbol, passage.name]))


def lower_title(passage: Section, within: Section | None = None, has_letter: bool = True) -> str:
    """Such as "b′", or "second theme (b′)". A label that a user has typed stays as it is."""
    letter = passage.symbol.lower() if re.fullmatch("[A-Z]{1,2}", passage.label) else passage.symbol
    if passage.name in (None, within and within.name):
        return letter
    return f"{passage.name} ({letter})" if has_letter else str(passage.name)


def section_titles(form: Form) -> list[tuple[Section, str, str]]:
    """Each section, with the title of its division if there are any, and its own if that says more."""
    if not has_divisions(form):
        return [(each, "", title(each)) for each in form.sections]
    titles = []
    for division in form.divisions:
        own = [(each, title(division), lower_title(each, division)) for each in sections_of(form, division)]
        titles += own or [(division, title(division), "")]
    return titles
