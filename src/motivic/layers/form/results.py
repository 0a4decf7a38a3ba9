"""What `find_form` returns."""

from dataclasses import dataclass, field, replace
from typing import Any

from motivic.layers.form.hearing import key_of
from motivic.layers.harmony import Harmony
from motivic.music.occurrence import Occurrence


@dataclass(frozen=True)
class Section(Occurrence):
    """A division, section or phrase. It may start with an upbeat, whose bar is not in its `bar_numbers`.

    Attributes:
        label: Its letter. Each level has its own, in order of first appearance.
        varied: Whether it differs from its letter's first appearance in more than key or ending.
        name: Such as "development" or "chorus", where the form gives one. Phrases have none.
        key: Such as "F minor". None for a phrase, and for a section without pitched notes or a clear key.
        semitones: How far it is transposed from its letter's first appearance, from -5 to 6.
    """

    label: str
    varied: bool = False
    name: str | None = None
    key: str | None = None
    semitones: int = 0

    @property
    def symbol(self) -> str:
        """The letter, with a prime if it is varied."""
        return self.label + "′" * self.varied

    def to_dict(self) -> dict[str, Any]:
        own = {"varied": self.varied, "name": self.name, "key": self.key, "semitones": self.semitones}
        return {"label": self.label} | super().to_dict() | own


@dataclass(frozen=True)
class Form:
    """How a whole piece is built. What a repeat sign plays twice is there twice, at every level.

    Attributes:
        sections: They tile each division.
        phrases: They tile each section.
        name: Such as "rondo", "twelve-bar blues" or "sonata form", where the evidence is clear.
        divisions: They tile the piece in playing order. Where none are given, each section is one.
        reason: Why the form has its name, in a sentence or two with the score's bar numbers.
    """

    sections: list[Section]
    phrases: list[Section]
    name: str | None = None
    divisions: list[Section] = field(default_factory=list)
    reason: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "divisions", self.divisions or self.sections)

    def in_keys(self, harmony: Harmony) -> "Form":
        """The same form, with each division and section in the key that a harmony gives it."""
        divisions, sections = (
            [replace(each, key=key_of(each, harmony)) for each in level]
            for level in (self.divisions, self.sections)
        )
        return replace(self, divisions=divisions, sections=sections)
