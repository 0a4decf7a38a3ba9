"""The signs of Verovio's music font, by their SMuFL codes, and the clefs and keys that open a line."""

import re
from functools import cache
from typing import NamedTuple
from xml.etree.ElementTree import parse

from motivic.notation.toolkit import font_folder

SPACE = 180  # between staff lines, in Verovio's units
STAFF_HEIGHT = 4 * SPACE
FULL_SIZE = 72  # in hundredths of the font's units

_FONT = "Leipzig"
_SHARP, _FLAT = "E262", "E260"
_FULL_CLEFS = {"E07A": "E050", "E07B": "E05C", "E07C": "E062"}  # for the small ones of a change
# In steps down from the top line, under a treble clef.
_SHARP_STEPS, _FLAT_STEPS = (0, 3, -1, 2, 5, 1, 4), (4, 1, 5, 2, 6, 3, 7)
_CLEF_X, _KEY_X, _ACCIDENTAL_WIDTH = 90, 720, 190


class Glyph(NamedTuple):
    code: str
    size: int = FULL_SIZE
    angle: int = 0

    @property
    def id(self) -> str:
        is_plain = self.size == FULL_SIZE and not self.angle
        return self.code if is_plain else f"{self.code}_{self.size}_{self.angle}"

    @property
    def exists(self) -> bool:
        return self.code in _boxes()

    @property
    def box(self) -> tuple[int, int, int]:
        """Its width, and the y of its top and its bottom."""
        width, top, bottom = _boxes()[self.code]
        return width * self.size // 100, top * self.size // 100, bottom * self.size // 100

    def definition(self) -> str:
        turn, scale = f"rotate({self.angle})" * bool(self.angle), self.size / 100
        return f'<path id="{self.id}" transform="{turn}scale({scale} -{scale})" d="{_outline(self.code)}"/>'


@cache
def _boxes() -> dict[str, tuple[int, int, int]]:
    boxes = {}
    for each in parse(font_folder() / f"{_FONT}.xml").getroot():
        y, height, width = (round(float(each.get(name, 0))) for name in ("y", "h", "h-a-x"))
        boxes[each.attrib["c"]] = width, -y - height, -y
    return boxes


@cache
def _outline(code: str) -> str:
    text = (font_folder() / _FONT / f"{code}.xml").read_text(encoding="utf-8")
    return " ".join(" ".join(re.findall(r' d="([^"]*)"', text)).split())


def fifths_of(signature: list[str]) -> int:
    """The sharps, or minus the flats, among the codes of a key signature."""
    return max(min(signature.count(_SHARP) - signature.count(_FLAT), 7), -7)


def head_width(fifths: int) -> int:
    return _KEY_X + _ACCIDENTAL_WIDTH * abs(fifths) + SPACE // 3 * bool(fifths)


def head_glyphs(clef: str, y: int, fifths: int) -> list[tuple[Glyph, int, int]]:
    """A clef, which is `y` below the top line, and a key signature, each glyph with its x and y."""
    clef = _FULL_CLEFS.get(clef, clef)
    to_f = 1 if clef < "E05C" else -3 if clef < "E062" else 0  # steps down from a G, C or F clef
    shift = (round(2 * y / SPACE) + to_f + 1) % 7 - 1
    glyphs = [(Glyph(clef), _CLEF_X, y)]
    for place, step in enumerate((_SHARP_STEPS if fifths > 0 else _FLAT_STEPS)[: abs(fifths)]):
        step += shift
        step += 7 * (shift < 0 and step < 0) - 7 * (step > 9)
        x = _KEY_X + _ACCIDENTAL_WIDTH * place
        glyphs.append((Glyph(_SHARP if fifths > 0 else _FLAT), x, step * SPACE // 2))
    return glyphs
