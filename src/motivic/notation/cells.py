"""Cuts a line of Verovio's into one small drawing, a cell, for each bar of each staff.

A page can then wrap the score to any width, and cut any excerpt from it, without engraving again. Slurs, ties
and hairpins are cut at the barlines, where their pieces meet again. We draw the staff lines and barlines
ourselves, and the clef and key with which each bar would open a line.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import Any
from xml.etree.ElementTree import Element, ParseError, fromstring

from motivic.notation.glyphs import SPACE, STAFF_HEIGHT, Glyph, fifths_of, head_glyphs, head_width
from motivic.notation.shapes import (
    Circle,
    Drop,
    Outline,
    Point,
    Shape,
    Sign,
    Words,
    kind_of,
    lowered,
    numbers,
    shapes_in,
)
from motivic.notation.toolkit import NotEngravedError

# What stands beside the notes and says which of them sound. All else there is left out of excerpts.
_SOUNDING = ("arpeg", "beamSpan", "fermata", "gliss", "lv", "mordent", "octave", "tie", "trill", "turn")
_OVER_THE_SCORE = ("ending", "reh", "repeatMark", "tempo")
_NOT_KEPT = ("", "barLine", "mNum", "ossia", "staff")
_SIGNATURES = ("clef", "keySig", "meterSig")
_OPENING, _CLOSING = {"rptstart", "rptboth"}, {"rptend", "rptboth"}  # barlines
_REPEAT_WIDTH = 330
_OVERLAP = 40  # by which a line may pass a barline without being cut there
_TREBLE = ("E050", 3 * SPACE)


class _Ink:
    """Shapes, drawn from a cell's left barline and top line."""

    def __init__(self, left: int, top: int, glyphs: set[Glyph]) -> None:
        self.words: list[dict[str, Any]] = []
        self.heights = [0.0, STAFF_HEIGHT]
        self._left, self._top, self._glyphs = left, top, glyphs
        self._shapes: list[str] = []
        self._strokes: dict[str, str] = defaultdict(str)  # lines of one kind are joined into one path

    def add(self, shape: Shape) -> None:
        if isinstance(shape, Outline):
            self.heights += (y - self._top for segment in shape.segments for _, y in segment)
            path, style = shape.path(self._left, self._top), f'stroke-width="{shape.thickness}"'
            if shape.is_filled:
                self._shapes.append(f'<path d="{path}" {style}/>')
            else:
                self._strokes[style + f' stroke-dasharray="{shape.dashes}"' * bool(shape.dashes)] += path
            return
        x, y = shape.x - self._left, shape.y - self._top
        if isinstance(shape, Sign):
            self._shapes.append(f'<use href="#{self._used(shape.glyph, y)}" x="{x}" y="{y}"/>')
        elif isinstance(shape, Circle):
            self.heights += (y - shape.radius, y + shape.radius)
            style = ' fill="none" stroke-width="18"' * (not shape.is_filled)
            self._shapes.append(f'<circle cx="{x}" cy="{y}" r="{shape.radius}"{style}/>')
        else:
            self.heights += (y - 0.75 * shape.size, y + 0.25 * shape.size)
            runs = [
                {"glyph": self._used(run, y), "width": run.box[0]}
                if isinstance(run, Glyph)
                else {"text": run[0], "font": run[1]}
                for run in shape.runs
            ]
            self.words.append({"x": x, "y": y, "anchor": shape.anchor, "runs": runs})

    def _used(self, glyph: Glyph, y: int) -> str:
        _, top, bottom = glyph.box
        self._glyphs.add(glyph)
        self.heights += (y + top, y + bottom)
        return glyph.id

    def svg(self) -> str:
        lines = (f'<path d="{path}" {style} fill="none"/>' for style, path in self._strokes.items())
        return "".join([*self._shapes, *lines])


@dataclass
class _Cell:
    signs: _Ink
    marks: _Ink
    notes: dict[str, _Ink] = field(default_factory=dict)  # by id: a head, with whatever takes its colour
    clefs: list[Sign] = field(default_factory=list)  # to which it changes
    fifths: int | None = None  # of the key signature that it shows
    signed_to: int = 0  # the x at which its signatures end
    octave: dict[str, Any] | None = None


class Cells:
    """Verovio's drawing of some bars, in one line.

    Args:
        svg: As Verovio gives it.
        distances: For some staves, the least distance from their top line to that of the next.

    Attributes:
        measures: Their elements, in written order.
        places: By id, the bar and the staff of the cell in which each note is drawn.
        notes: By id, the attributes of each note that is not a grace note or a cue.
        glyphs: Those that the cells use.
    """

    def __init__(self, svg: str, distances: Mapping[int, int]) -> None:
        try:
            page = fromstring(svg[svg.index('<svg class="definition-scale"') : svg.rindex("</svg>")])
            (system,) = page.iterfind("g/g[@class='system']")
        except (ParseError, ValueError) as error:
            raise NotEngravedError("there is no line of music") from error
        self.measures = [each for each in system if kind_of(each) == "measure"]
        staves = [[each for each in measure if kind_of(each) == "staff"] for measure in self.measures]
        lines = [
            [[numbers(line.attrib["d"]) for line in staff.findall("path")] for staff in own] for own in staves
        ]
        if len({len(own) for own in lines}) != 1 or not lines[0] or not all(map(all, lines)):
            raise NotEngravedError("a staff is hidden")
        self.places: dict[str, tuple[int, int]] = {}
        self.notes: dict[str, dict[str, str]] = {}
        self.glyphs: set[Glyph] = set()
        self._tops = [round(own[0][1]) for own in lines[0]]
        gaps = [lower - upper for upper, lower in pairwise(self._tops)]
        self._distances = [max(gap, distances.get(staff, 0)) for staff, gap in enumerate(gaps)]
        self._drops = [0, *accumulate(new - old for old, new in zip(gaps, self._distances, strict=True))]
        self._is_usual = [
            [line[1] - own[0][1] for line in own] == [*range(0, 5 * SPACE, SPACE)] for own in lines[0]
        ]
        self._edges = [round(own[0][0][0]) for own in lines] + [round(lines[-1][0][0][2])]
        for bar, (before, after) in enumerate(pairwise(self.measures), 1):
            # Verovio may leave the room for an opening repeat sign at the end of the bar before.
            right, left = before.get("data-right"), after.get("data-left")
            is_signed = any(kind_of(each) in _SIGNATURES and len(each) for each in after.iterfind("g/g"))
            if (right in _OPENING and not left) or (right in _CLOSING and left in _OPENING and not is_signed):
                self._edges[bar] -= _REPEAT_WIDTH
        self._openings = [
            self._take_opening(staff, top) for staff, top in zip(staves[0], self._tops, strict=True)
        ]
        self._cells = [
            [_Cell(self._ink(bar, staff), self._ink(bar, staff)) for staff in range(len(self._tops))]
            for bar in range(len(staves))
        ]
        self._joins: set[tuple[int, int]] = set()  # the bar and staff of each cell that is one with the next
        self._seen_on: dict[str, int] = {}  # the staff on which each note and chord stands
        self._over_the_score: list[tuple[int, Element]] = []
        for bar, own in enumerate(staves):
            for staff, element in enumerate(own):
                self._read_staff(element, bar, staff)
        bar = 0
        for element in system:
            if "spanning" in element.get("class", ""):  # it starts before the line
                self._read_beside(element, 0)
            elif kind_of(element) == "ending":
                self._over_the_score.append((bar, element))
            elif kind_of(element) == "measure":
                for each in element:
                    self._read_beside(each, bar)
                bar += 1

    def keys(self, staff: int) -> list[int]:
        """The sharps, or minus the flats, that are in force in each bar."""
        fifths = self._openings[staff][1]
        return [(fifths := fifths if (new := own[staff].fifths) is None else new) for own in self._cells]

    def _ink(self, bar: int, staff: int) -> _Ink:
        return _Ink(self._edges[bar], self._tops[staff], self.glyphs)

    def _take_opening(self, staff: Element, top: int) -> tuple[tuple[str, int], int]:
        """The first clef and key. They are no part of the first bar, which now starts after them."""
        clef, fifths = _TREBLE, 0
        for group in [each for each in staff if kind_of(each) in ("clef", "keySig")]:
            staff.remove(group)
            if signs := _signs(group):
                self._edges[0] = max(self._edges[0], _right_of(signs) + _OVERLAP)
                if kind_of(group) == "clef":
                    clef = signs[0].glyph.code, signs[0].y - top
                else:
                    fifths = fifths_of([sign.glyph.code for sign in signs])
        return clef, fifths

    def _read_staff(self, element: Element, bar: int, staff: int) -> None:
        cell = self._cells[bar][staff]
        for group in element.iterfind("g"):
            if kind_of(group) in _SIGNATURES and (signs := _signs(group)):
                cell.signed_to = _right_of(signs) + SPACE // 2 - self._edges[bar]
            self._read(group, bar, staff, staff, cell.signs, None)

    def _read(
        self, element: Element, bar: int, staff: int, seen_on: int, ink: _Ink, drop: Drop | None
    ) -> None:
        """Something in a voice of a staff, which may cross to another, `seen_on`. `drop` is its beam's."""
        cell, kind, id_ = self._cells[bar][staff], kind_of(element), element.get("id", "")
        if kind == "verse":
            self._spread(shapes_in(element), bar, staff, "marks")
            return
        if element.tag != "g" or not kind or "transform" in element.attrib:
            for shape in shapes_in(element):
                shape = lowered(shape, drop or self._drop(seen_on, staff))
                (cell.marks if isinstance(shape, Words) else ink).add(shape)
            return
        if "data-staff" in element.attrib:
            seen_on = self._staff_of(element, staff)
            self._join(range(bar, bar + 1), staff, seen_on)
        if kind in ("beam", "chord", "fTrem") and not drop and self._drops[-1]:
            drop = self._drop_of_group(element, staff, seen_on)
        children = list(element)
        if kind in ("note", "chord", "rest"):
            self._seen_on[id_] = seen_on
        if kind == "note" and (head := element.find("g[@class='notehead']")) is not None and len(head):
            ink = cell.notes[id_] = self._ink(bar, staff)
            children.sort(key=lambda child: child is not head)
            self.places[id_] = bar, staff
            if "scale(0.72" in head[0].get("transform", ""):
                self.notes[id_] = element.attrib
        elif kind == "clef" and (signs := _signs(element)):
            self._cells[bar][self._nearest_staff(signs[0].y)].clefs.append(signs[0])
        elif kind == "keySig":
            cell.fifths = fifths_of([sign.glyph.code for sign in _signs(element)])
        for child in children:
            keeps_to_note = kind in ("note", "rest") and kind_of(child) != "stem"
            self._read(child, bar, staff, seen_on, ink, None if keeps_to_note else drop)

    def _join(self, bars: range, one: int, other: int) -> None:
        self._joins |= {(bar, staff) for bar in bars for staff in range(min(one, other), max(one, other))}

    def _drop(self, seen_on: int, staff: int) -> int:
        """How far something on one staff moves in the cell of another, when the staves move apart."""
        return self._drops[seen_on] - self._drops[staff]

    def _drop_of_group(self, group: Element, staff: int, seen_on: int) -> Drop:
        """Likewise for the beams and stems of some notes. Stems grow just above the lower heads."""
        tops: dict[int, float] = {}

        def visit(element: Element, seen_on: int) -> None:
            seen_on = self._staff_of(element, seen_on)
            for head in _signs(element) if kind_of(element) == "notehead" else ():
                tops[seen_on] = min(tops.get(seen_on, head.y), head.y - SPACE)
            for child in element.iterfind("g"):
                visit(child, seen_on)

        visit(group, seen_on)
        highest = min(tops, default=seen_on)
        return lambda _, y: self._drop(max((own for own in tops if tops[own] < y), default=highest), staff)

    def _read_beside(self, element: Element, bar: int) -> None:
        """Something that starts in a measure, and is drawn apart from its staves."""
        kind = kind_of(element)
        if kind in _OVER_THE_SCORE:
            self._over_the_score.append((bar, element))
        elif kind not in _NOT_KEPT and (shapes := list(shapes_in(element))):
            first, last = (element.get(f"data-{end}id", "").lstrip("#") for end in ("start", "end"))
            if kind == "tie" and first in self.places and last in self.places:
                self._tie(shapes, first, last)
                return
            nearest = [self._nearest_staff(_start(shape)[1]) for shape in shapes]
            staff = self._staff_of(element, self._seen_on.get(first, nearest[0]))
            other = self._seen_on.get(last, staff)
            if drop := self._drop(other, staff):  # a slur, whose end goes with its note
                left, right = _start(shapes[0])[0], _end(shapes[0]) + 1
                shapes = [lowered(each, lambda x, _: drop * (x - left) / (right - left)) for each in shapes]
            bars = self._spread(shapes, bar, staff, "signs" if kind in _SOUNDING else "marks")
            self._join(bars, *((min(nearest), max(nearest)) if kind == "arpeg" else (staff, other)))
            if kind == "octave" and isinstance(sign := shapes[0], Sign):
                place = {"glyph": sign.glyph.id, "width": sign.glyph.box[0], "y": sign.y - self._tops[staff]}
                for own in bars:
                    span = {
                        "from": sign.x - self._edges[own],
                        "to": max(map(_end, shapes)) - self._edges[own],
                    }
                    self._cells[own][staff].octave = span | place

    def _tie(self, shapes: list[Shape], first: str, last: str) -> None:
        """Each piece goes with its note. A tie that skips a bar is Verovio's guess at a loose end."""
        ends = {self.places[id_][0]: id_ for id_ in (last, first)}
        for bar, id_ in ends.items() if max(ends) - min(ends) < 2 else ():
            for shape in shapes:
                if piece := self._piece(shape, bar, range(min(ends), max(ends) + 1)):
                    staff = self.places[id_][1]
                    self._cells[bar][staff].notes[id_].add(
                        lowered(piece, self._drop(self._seen_on[id_], staff))
                    )

    def _spread(self, shapes: Iterable[Shape], first: int, staff: int, layer: str) -> range:
        """Share shapes out among the bars from `first` on. Returns those that they reach."""
        shapes = list(shapes)
        right = max((_end(shape) for shape in shapes), default=0)
        bars = range(first, max(bisect_right(self._edges[:-1], right - _OVERLAP), first + 1))
        for bar in bars:
            cell = self._cells[bar][staff]
            for piece in filter(None, (self._piece(shape, bar, bars) for shape in shapes)):
                (cell.marks if isinstance(piece, Words) else getattr(cell, layer)).add(piece)
        return bars

    def _piece(self, shape: Shape, bar: int, bars: range) -> Shape | None:
        """What one of some bars has of a shape. The outer ones also have what lies beyond them."""
        left = self._edges[bar] if bar > bars[0] else -float("inf")
        right = self._edges[bar + 1] if bar < bars[-1] else float("inf")
        if not isinstance(shape, Outline):
            return shape if left <= shape.x < right else None
        return piece if (piece := shape.between(left, right)).segments else None

    def _staff_of(self, element: Element, otherwise: int) -> int:
        number = round([*numbers(element.get("data-staff", "")), 0][0])
        return number - 1 if 0 < number <= len(self._tops) else otherwise

    def _nearest_staff(self, y: float) -> int:
        return min(range(len(self._tops)), key=lambda staff: abs(self._tops[staff] + STAFF_HEIGHT / 2 - y))

    @property
    def has_endings(self) -> bool:
        return any(kind_of(element) == "ending" for _, element in self._over_the_score)

    def add_ending(self, bars: range, text: str, is_closed: bool, staff: int) -> None:
        """Draw a bracket over some bars, clear of all that they have."""
        cells = [self._cells[bar][staff] for bar in bars]
        inks = [ink for cell in cells for ink in (cell.signs, cell.marks, *cell.notes.values())]
        foot = round(self._tops[staff] + min(-2 * SPACE, *(min(ink.heights) for ink in inks)) - SPACE / 2)
        left, right, y = self._edges[bars[0]] + 30, self._edges[bars[-1] + 1] - 120, foot - 2 * SPACE
        corners: list[Point] = [(left, foot), (left, y), (right, y), *[(right, foot)] * is_closed]
        bracket = Outline([list(pair) for pair in pairwise(corners)], False, 13)
        self._spread([bracket, Words(left + 80, foot, 0, [(text, "405px")], 405)], bars[0], staff, "marks")

    def joined_distances(self) -> set[tuple[int, int]]:
        """Each staff whose drawing is anywhere one with the next staff's, and how far below it that is."""
        return {(staff, self._distances[staff]) for _, staff in self._joins}

    def bars(
        self, staves: Sequence[int], rows: Mapping[str, Sequence[int]], heads: dict[tuple[str, int], int]
    ) -> list[dict[str, Any]]:
        """As `engrave` describes them. New heads are added to `heads`, each as its SVG and its width."""
        if not all(self._is_usual[staff] for staff in staves):
            raise NotEngravedError("a staff does not have five lines of the usual size")
        for bar, element in self._over_the_score:
            shapes = list(shapes_in(element))
            drop = self._tops[staves[0]] - self._tops[0]
            if bar < len(self._cells) and all(self._nearest_staff(_start(each)[1]) == 0 for each in shapes):
                self._spread((lowered(shape, drop) for shape in shapes), bar, staves[0], "marks")
        bars = []
        for bar, openings in enumerate(zip(*map(self._heads, staves), strict=True)):
            width = self._edges[bar + 1] - self._edges[bar]
            lines = _staff_lines(width) + self._barlines(bar, width)
            room = max(room for _, room in openings)
            cells = [
                {"head": heads.setdefault((_staff_lines(room) + head.svg(), room), len(heads))}
                | self._cell_data(self._cells[bar][staff], head, lines, rows)
                for staff, (head, _) in zip(staves, openings, strict=True)
            ]
            for place, staff in enumerate(staves):
                if (bar, staff) in self._joins:
                    _keep_together(cells[place], cells[place + 1], self._distances[staff])
            bars.append({"width": width, "cells": cells})
        return bars

    def _heads(self, staff: int) -> Iterator[tuple[_Ink, int]]:
        """For each bar, the clef and key in force, and their width. A new key belongs to the bar itself."""
        clef, _ = self._openings[staff]
        for cell, fifths in zip((own[staff] for own in self._cells), self.keys(staff), strict=True):
            head, shown = _Ink(0, 0, self.glyphs), fifths * (cell.fifths is None)
            for sign in head_glyphs(*clef, shown):
                head.add(Sign(*sign))
            yield head, head_width(shown)
            for sign in sorted(cell.clefs, key=lambda sign: sign.x)[-1:]:
                clef = sign.glyph.code, sign.y - self._tops[staff]

    @staticmethod
    def _cell_data(cell: _Cell, head: _Ink, lines: str, rows: Mapping[str, Sequence[int]]) -> dict[str, Any]:
        known = [
            f'<g data-n="{" ".join(map(str, rows[id_]))}">{note.svg()}</g>'
            for id_, note in cell.notes.items()
            if id_ in rows
        ]
        unknown = [note.svg() for id_, note in cell.notes.items() if id_ not in rows]
        bare = [y for ink in (head, cell.signs, *cell.notes.values()) for y in ink.heights]
        full = bare + cell.marks.heights
        data = {
            "svg": "".join([lines, cell.signs.svg(), *known, *unknown]),
            "top": round(min(full)),
            "bottom": round(max(full)),
            "silent": not known,
            "bare": {"top": round(min(bare)), "bottom": round(max(bare))},
        }
        extras = {"marks": cell.marks.svg(), "words": cell.marks.words, "octave": cell.octave}
        return data | {name: value for name, value in extras.items() if value}

    def _barlines(self, bar: int, width: int) -> str:
        def line(x: int, thickness: int = 27) -> str:
            return f"M{x} 0h{thickness}v{STAFF_HEIGHT}h-{thickness}z"

        def dots(x: int) -> str:
            return "".join(f"M{x} {y}a40 40 0 1 0 1 0z" for y in (230, 410))

        def kinds(edge: int) -> set[str]:
            before, after = self.measures[max(edge - 1, 0) : edge], self.measures[edge : edge + 1]
            return {each.get("data-right", "") for each in before} | {
                each.get("data-left", "") for each in after
            }

        start, right = max(cell.signed_to for cell in self._cells[bar]), kinds(bar + 1)
        shapes = (line(start, 90) + line(start + 150) + dots(start + 270)) * bool(kinds(bar) & _OPENING)
        if right & {"end", *_CLOSING}:
            shapes += line(width - 90, 90) + line(width - 177) + dots(width - 270) * bool(right & _CLOSING)
        elif "invis" not in right:
            shapes += line(width - 27) + line(width - 120) * ("dbl" in right)
        return f'<path d="{shapes}"/>'


def _keep_together(upper: dict[str, Any], lower: dict[str, Any], distance: int) -> None:
    """Keep two cells at a distance, each with the ink that lies on its side of the middle."""
    upper["joined"], half = distance, (distance - STAFF_HEIGHT) // 2
    for above, below in ((upper, lower), (upper["bare"], lower["bare"])):
        above["top"] = min(above["top"], below["top"] + distance)
        below["bottom"] = max(below["bottom"], above["bottom"] - distance)
        above["bottom"], below["top"] = min(above["bottom"], STAFF_HEIGHT + half), max(below["top"], -half)


def _staff_lines(width: int) -> str:
    lines = "".join(f"M0 {y}h{width}" for y in range(0, STAFF_HEIGHT + 1, SPACE))
    return f'<path d="{lines}" stroke-width="13"/>'


def _signs(group: Element) -> list[Sign]:
    return [shape for shape in shapes_in(group) if isinstance(shape, Sign)]


def _right_of(signs: list[Sign]) -> int:
    return max(sign.x + sign.glyph.box[0] for sign in signs)


def _start(shape: Shape) -> tuple[float, float]:
    return shape.segments[0][0] if isinstance(shape, Outline) else (shape.x, shape.y)


def _end(shape: Shape) -> float:
    """Its greatest x."""
    xs = (
        [x for each in shape.segments for x, _ in (each[0], each[-1])]
        if isinstance(shape, Outline)
        else [shape.x]
    )
    return max(xs)
