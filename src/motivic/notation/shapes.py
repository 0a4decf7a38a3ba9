"""Reads the shapes of Verovio's SVG as plain numbers, and cuts them where they cross a barline.

Nothing of the SVG's own markup is passed on, so nothing that a user's file put there can reach a page.
"""

import math
import re
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

from motivic.notation.glyphs import Glyph

Point = tuple[float, float]
Drop = Callable[[float, float], float]  # how far down a point moves, by its x and y

_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")
_COMMAND = re.compile(r"([A-Za-z])([^A-Za-z]*)")
_MUSIC_LETTER = re.compile("([\ue000-\uf8ff])")
_ANCHORS = {"start": 0, "middle": 0.5, "end": 1}
_USUAL_STYLES = {"dynam": "italic", "tempo": "bold", "reh": "bold"}


class Sign(NamedTuple):
    glyph: Glyph
    x: int
    y: int


class Circle(NamedTuple):
    x: int
    y: int
    radius: int
    is_filled: bool


class Outline(NamedTuple):
    segments: list[list[Point]]  # lines of two points, and cubic curves of four
    is_filled: bool
    thickness: int = 0
    dashes: str = ""

    def between(self, left: float, right: float) -> "Outline":
        """The share of it between two x. Each segment is taken to run one way."""
        kept = []
        for segment in self.segments:
            low, high = sorted((segment[0][0], segment[-1][0]))
            if high >= left and low <= right:
                if low < left:
                    segment = max(_split(segment, left), key=lambda half: half[0][0] + half[-1][0])
                if high > right:
                    segment = min(_split(segment, right), key=lambda half: half[0][0] + half[-1][0])
                kept.append(segment)
        return self._replace(segments=kept)

    def path(self, left: int, top: int) -> str:
        """From a new origin. Where a filled shape was cut, a straight edge closes it."""
        text, last = "", None
        for segment in self.segments:
            first, *others = [f"{round(x - left)} {round(y - top)}" for x, y in segment]
            if first != last:
                text += ("L" if last and self.is_filled else "M") + first
            text, last = text + ("L" if len(others) == 1 else "C") + " ".join(others), others[-1]
        return text + "z" * self.is_filled


class Words(NamedTuple):
    x: int
    y: int
    anchor: float  # the share of their width that lies before x
    runs: list[tuple[str, str] | Glyph]  # a text has its font, such as "italic 405px"
    size: int


Shape = Sign | Circle | Outline | Words


def lowered(shape: Shape, drop: Drop | int) -> Shape:
    if not drop:
        return shape
    by = drop if callable(drop) else lambda *_: drop
    if isinstance(shape, Outline):
        return shape._replace(segments=[[(x, y + by(x, y)) for x, y in each] for each in shape.segments])
    return shape._replace(y=round(shape.y + by(shape.x, shape.y)))


def _split(segment: list[Point], x: float) -> tuple[list[Point], list[Point]]:
    """The halves of a line or a curve on either side of an x, by de Casteljau's construction."""
    low, high, runs_right = 0.0, 1.0, segment[0][0] < segment[-1][0]
    for _ in range(20):
        t, rows = (low + high) / 2, [segment]
        while len(rows[-1]) > 1:
            rows.append([(a + t * (c - a), b + t * (d - b)) for (a, b), (c, d) in pairwise(rows[-1])])
        low, high = (t, high) if (rows[-1][0][0] < x) == runs_right else (low, t)
    return [row[0] for row in rows], [row[-1] for row in reversed(rows)]


def numbers(text: str) -> list[float]:
    return list(map(float, _NUMBER.findall(text)))


def _integers(element: Element, *names: str) -> list[int]:
    return [round([*numbers(element.get(name, "")), 0][0]) for name in names]


def _points(text: str) -> list[Point]:
    values = numbers(text)
    return list(zip(values[::2], values[1::2], strict=False))


def kind_of(group: Element) -> str:
    """Such as "note" or "slur". What is not to be seen has none."""
    classes = group.get("class", "")
    is_hidden = group.get("visibility") == "hidden" or "placeholder" in classes
    return "" if is_hidden else classes.partition(" ")[0] or "group"


def shapes_in(element: Element, style: str = "", turn: str = "") -> Iterator[Shape]:
    """All that an element draws. `style` and `turn` are those of the groups around it."""
    tag, get = element.tag, element.get
    if tag == "g":
        if kind := kind_of(element):
            style, turn = _USUAL_STYLES.get(kind, style), get("transform", turn)
            for child in element:
                yield from shapes_in(child, style, turn)
    elif tag == "use":
        x, y, scale, *_ = numbers(get("transform", ""))
        angle = 0.0
        if turn.startswith("rotate"):
            angle, *centre = numbers(turn)
            arm = complex(x, y) - complex(*centre)
            place = complex(*centre) + arm * math.e ** complex(0, math.radians(angle))
            x, y = place.real, place.imag
        if (glyph := Glyph(get("href", "")[1:5], round(100 * scale), round(angle) % 360)).exists:
            yield Sign(glyph, round(x), round(y))
    elif tag == "text":
        yield from _words(element, style)
    else:
        is_filled = get("fill") != "none" and numbers(get("fill-opacity", "1")) != [0]
        if tag == "ellipse":
            x, y, radius = _integers(element, "cx", "cy", "rx")
            yield Circle(x, y, radius, is_filled)
        elif segments := _segments(element):
            is_line = len(segments) == 1 or tag == "polyline"
            dashes = " ".join(str(round(each)) for each in numbers(get("stroke-dasharray", "")))
            thickness = round(numbers(get("stroke-width", "18" if is_line else "0"))[0])
            yield Outline(segments, is_filled and not is_line, thickness, dashes)


def _segments(element: Element) -> list[list[Point]]:
    if element.tag == "path":
        segments, last = [], (0.0, 0.0)
        for command, text in _COMMAND.findall(element.get("d", "")):
            if points := _points(text):
                segments += [[last, *points]] * ((command, len(points)) in (("L", 1), ("C", 3)))
                last = points[-1]
        return segments
    points = _points(element.get("points", ""))
    if element.tag == "rect":
        x, y, width, height = _integers(element, "x", "y", "width", "height")
        points = [(x, y), (x + width, y), (x + width, y + height), (x, y + height)]
    return [list(pair) for pair in pairwise(points + points[:1] * (element.tag != "polyline"))]


def _words(text: Element, style: str) -> list[Words]:
    """One for each line of a text."""
    lines: list[Words] = []

    def read(element: Element, outer: dict[str, Any]) -> None:
        own = outer | element.attrib
        size = round([*numbers(own.get("font-size", "")), 0][0])
        if not lines or {"x", "y"} & element.attrib.keys():
            x, y = _integers(Element("", own), "x", "y")
            lines.append(Words(x, y, _ANCHORS.get(own.get("text-anchor", ""), 0), [], 0))
        styles = own.get("font-style", style), own.get("font-weight", style)
        font = "italic " * (styles[0] == "italic") + "bold " * (styles[1] == "bold") + f"{size}px"
        for run in filter(None, _MUSIC_LETTER.split(element.text or "") if size else ()):
            if not _MUSIC_LETTER.fullmatch(run):
                lines[-1].runs.append((run, font))
                lines[-1] = lines[-1]._replace(size=max(size, lines[-1].size))
            elif (glyph := Glyph(f"{ord(run):X}", size // 10)).exists:
                lines[-1].runs.append(glyph)
        for child in element.iterfind("tspan"):
            read(child, own)

    read(text, {})
    return [line for line in lines if line.runs]
