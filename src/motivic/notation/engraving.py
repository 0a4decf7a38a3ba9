"""Engraves a song with Verovio, as one small drawing for each bar of each staff.

A page can then wrap the score to any width, and cut any excerpt from it, without engraving again. Verovio is
given each bar as a line of its own, so that it shows the clef and key in force. We keep its notes, rests and
beams. Whatever has to join the next bar, which is staff lines, barlines, ties and endings, we draw ourselves.
"""

import re
import threading
from collections.abc import Iterable, Iterator
from importlib.resources import files
from itertools import pairwise
from typing import Any
from xml.etree.ElementTree import Element, fromstring

import numpy as np

from motivic.arrays import Floats
from motivic.bars import Metre
from motivic.bars.grid import Grid
from motivic.music.notes import Notes
from motivic.music.piece import Part, Piece, Track
from motivic.music.tonality import Key
from motivic.notation.layout import PlacedMeasure
from motivic.notation.musicxml import jump_words, write_bare_musicxml
from motivic.notation.score import Score, can_notate, make_score
from motivic.song import Song

# The most that is engraved, where a note counts 1, and each bar of each staff CELL_SIZE.
MAX_SIZE = 16_000
CELL_SIZE = 2

_LONGEST_METRE = 7.5  # in quarters; a longer bar of a passage has a signature of its own
_SPACE = 180  # between staff lines, in Verovio's units
_HEIGHT = 4 * _SPACE
_HEAD_WIDTH, _CLEF_WIDTH, _ACCIDENTAL_WIDTH, _REPEAT_WIDTH = 226, 560, 220, 300
_OPTIONS = {
    "inputFrom": "musicxml",
    "breaks": "encoded",
    "noJustification": True,
    "condense": "none",
    "pageWidth": 60_000,
    "header": "none",
    "footer": "none",
    "svgFormatRaw": True,
    "svgRemoveXlink": True,
    "spacingLinear": 0.36,
    "spacingNonLinear": 0.54,
}
_NUMBER = re.compile(r"-?\d+")
_NOTE_ID = re.compile(r"n([\d_]+)(-\d+)?(?:\.(\w+))?")
_GLYPH = re.compile(r'<g id="(E\w{3})-\w+"><path transform="scale\(1,-1\)" d="([^"]*)"')
# Above and below a glyph's origin, by the start of its code: clefs, heads and flags.
_GLYPH_REACH = {"E05": (900, 620), "E06": (340, 620), "E07": (560, 340), "E0A": (110, 110), "E24": (0, 0)}
_this_thread = threading.local()


def engrave(song: Song, wanted: Iterable[int] = (), key: Key | None = None) -> dict[str, Any] | None:
    """The song in staff notation, as data for a page. It holds no text from the user's file.

    Args:
        song: What to engrave.
        wanted: Indexes in `song.grid`, the most wanted first. Of a song larger than MAX_SIZE, only these bars
            are engraved, up to half that size.
        key: The home key, whose signature is used where the file has none.

    Returns:
        None unless `can_notate(song)`. Otherwise, with lengths in units of which a staff is 720 high:

        - `glyphs`: by id, the elements that the drawings use, to be put once in a `<defs>`.
        - `staves`: the index of each staff's part, from the top.
        - `heads`: the `svg` and `width` of each clef and key that can open a line.
        - `bars`: in written order, each with its `number`, its `width` and one of `cells` for each staff.
          A cell has `svg` from its left barline and top line, the index of its `head`, the `top` and `bottom`
          of its ink, and whether it is `silent`. A note is a group whose `data-n` lists its first-heard rows.
        - `played`: rows of start, end and index in `bars`, in the file's quarter notes, with repeats taken.
        - `whole`: whether every bar is there.
    """
    if not can_notate(song):
        return None
    score = make_score(song, key)
    layout = score.layout
    chosen = _choose_measures(score, wanted)
    drawing = _Drawing(score)
    measures = _run_verovio(write_bare_musicxml(score, chosen), drawing.glyphs) if chosen else iter(())
    bars = [drawing.bar(layout.measures[index], own) for index, own in zip(chosen, measures, strict=True)]
    places, times = {index: place for place, index in enumerate(chosen)}, layout.times(layout.edges).tolist()
    return {
        "glyphs": drawing.glyphs,
        "staves": [staff.part for staff in score.staves],
        "heads": [{"svg": svg, "width": width} for svg, width in drawing.heads],
        "bars": bars,
        "played": [
            [round(times[played], 4), round(times[played + 1], 4), places[index]]
            for played, index in enumerate(layout.order)
            if index in places
        ],
        "whole": len(chosen) == len(layout.measures),
    }


def passage_song(notes: Notes, edges: Floats) -> Song:
    """A few bars of one part as a song, so that a search hit can be engraved.

    Its metre is the plainest that fits the longest bar, and its bars count from 1.

    Args:
        notes: At least one, in order of onset and then pitch. They keep their rows.
        edges: Each bar's start, then the last bar's end, in the notes' quarter notes.
    """
    lengths = np.diff(edges)
    usual = Metre.lasting(min(lengths.max(), _LONGEST_METRE))
    pickup = float(lengths[0]) if len(lengths) > 1 and lengths[0] < usual.quarters - 1e-3 else 0.0
    lengths[0] = usual.quarters if pickup else lengths[0]
    lengths[-1] = max(lengths[-1], usual.quarters)
    track = Track(1, "", notes)
    grid = Grid("given", edges, np.arange(len(lengths)) + 1, lengths, str(usual), pickup)
    return Song(Piece("", "", (track,)), [Part("", notes, (track,))], grid)


def _choose_measures(score: Score, wanted: Iterable[int]) -> list[int]:
    layout = score.layout
    starts = np.sort(np.concatenate([staff.starts for staff in score.staves]))
    ends = np.sort(np.concatenate([staff.ends for staff in score.staves]))
    spans = np.array([(measure.start, measure.end) for measure in layout.measures])
    sounding = np.searchsorted(starts, spans[:, 1]) - np.searchsorted(ends, spans[:, 0], "right")
    sizes = (sounding + CELL_SIZE * len(score.staves)).tolist()
    if sum(sizes) <= MAX_SIZE:
        return list(range(len(sizes)))
    firsts = np.searchsorted(layout.edges, layout.bar_edges).tolist()
    chosen, room = set[int](), MAX_SIZE // 2
    for bar in wanted:
        new = set(layout.order[firsts[bar] : firsts[bar + 1]]) - chosen
        if (room := room - sum(sizes[index] for index in new)) < 0:
            break
        chosen |= new
    return sorted(chosen)


def _toolkit() -> Any:
    """Threads cannot share a toolkit, and only the one that imported Verovio knows where its fonts are."""
    if not hasattr(_this_thread, "toolkit"):
        import verovio

        verovio.enableLog(verovio.LOG_OFF)
        toolkit = verovio.toolkit(False)
        toolkit.setResourcePath(str(files(verovio) / "data"))
        toolkit.setOptions(_OPTIONS)
        _this_thread.toolkit = toolkit
    return _this_thread.toolkit


def _run_verovio(musicxml: str, glyphs: dict[str, str]) -> Iterator[Element]:
    """The drawing of each measure. The glyphs that they use are added to `glyphs`."""
    toolkit = _toolkit()
    toolkit.loadData(musicxml)
    for page in range(toolkit.getPageCount()):
        svg = toolkit.renderToSVG(page + 1)
        for code, outline in _GLYPH.findall(svg):
            glyphs[code] = f'<path id="{code}" transform="scale(.72 -.72)" d="{outline}"/>'
        for group in fromstring(svg[svg.index('<svg class="definition-scale"') : svg.rindex("</svg>")])[0]:
            yield from (each for each in group if each.get("class") == "measure")


def _numbers(element: Element, attribute: str) -> list[int]:
    return list(map(int, _NUMBER.findall(element.get(attribute, ""))))


def _left_of(group: Element, last: bool = False) -> int:
    """Where the first or last glyph of a group starts."""
    return _numbers(list(group.iter("use"))[-last], "transform")[0]


class _Drawing:
    """Takes Verovio's measures in order, and keeps what they share."""

    def __init__(self, score: Score) -> None:
        self.glyphs: dict[str, str] = {}
        self.heads: dict[tuple[str, int], int] = {}
        self._score, self._first_heard = score, score.song.first_heard.tolist()
        self._open_ties: list[dict[str, int]] = [{} for _ in score.staves]
        self._key: int | None = None
        self._is_in_ending = False

    def bar(self, measure: PlacedMeasure, element: Element) -> dict[str, Any]:
        staves = [each for each in element if each.get("class") == "staff"]
        right = _numbers(next(each for each in element if each.get("class") == "barLine")[0], "d")[0]
        # A new key belongs to the bar, so that it shows in the middle of a line too.
        key = self._score.key_in(measure)
        head_kinds = ("clef", "keySig") if self._key in (None, key) else ("clef",)
        self._key = key
        signs = [
            [
                each
                for each in staff
                if each.get("class") in head_kinds and len(each) and _left_of(each) < right
            ]
            for staff in staves
        ]
        widths = {"clef": _CLEF_WIDTH, "keySig": _ACCIDENTAL_WIDTH}
        left = max(_left_of(sign, last=True) + widths[sign.attrib["class"]] for own in signs for sign in own)
        start = _REPEAT_WIDTH * measure.opens_repeat
        width = start + right - left + _REPEAT_WIDTH * (measure.times > 1 or measure.barline != "plain")
        fermatas = [each for each in element if each.get("class") == "fermata" and len(each)]
        cells = []
        for place, (staff, own) in enumerate(zip(staves, signs, strict=True)):
            top = _numbers(staff[0], "d")[1]
            head = _Cell(0, top, self._first_heard)
            head.draw(own)
            cell = _Cell(left - start, top, self._first_heard)
            groups = [each for each in staff if each.tag == "g" and each not in own]
            # What stands after the barline only warns of the next line.
            cell.draw(each for each in groups if not _is_signature(each) or _left_of(each) < right)
            cell.draw(each for each in fermatas if _nearest_staff(each, staves) is staff)
            self._open_ties[place] = cell.tie(self._open_ties[place], width)
            if not place:
                self._mark_repeats(cell, measure, width)
            cells.append(
                {
                    "svg": _staff_lines(width) + _barlines(measure, width) + cell.svg(),
                    "head": self.heads.setdefault((_staff_lines(left) + head.svg(), left), len(self.heads)),
                    "top": min(cell.top, head.top),
                    "bottom": max(cell.bottom, head.bottom),
                    "silent": not cell.notes,
                }
            )
        return {"number": measure.number, "width": width, "cells": cells}

    def _mark_repeats(self, cell: "_Cell", measure: PlacedMeasure, width: int) -> None:
        if measure.ending or self._is_in_ending:
            y = min(cell.top - 260, -700)
            hooks = f"M30 {y}v300" * bool(measure.ending) + f"M{width - 30} {y}v300" * (measure.times > 1)
            cell.stroke(f"M0 {y}h{width}{hooks}", 18, y)
            if measure.ending:
                cell.write(", ".join(map(str, sorted(measure.ending))) + ".", 100, y + 300, "start")
            self._is_in_ending = not measure.closes_ending
        opening, closing = jump_words(measure)
        if measure.times > 2 and not measure.closes_ending:
            closing = f"{measure.times} times {closing}"
        y = cell.top - 100
        for words, x, anchor in ((opening.replace("𝄋", "Segno"), 0, "start"), (closing, width, "end")):
            if words:
                cell.write(words, x, y, anchor)


def _nearest_staff(sign: Element, staves: list[Element]) -> Element:
    """The staff that a sign stands over."""
    y = _numbers(sign[0], "transform")[1]
    return next((staff for staff in staves if _numbers(staff[0], "d")[1] + _HEIGHT > y), staves[-1])


def _is_signature(group: Element) -> bool:
    return group.get("class") in ("clef", "keySig", "meterSig") and len(group) > 0


def _staff_lines(width: int) -> str:
    lines = "".join(f"M0 {y}h{width}" for y in range(0, _HEIGHT + 1, _SPACE))
    return f'<path d="{lines}" stroke-width="13"/>'


def _barlines(measure: PlacedMeasure, width: int) -> str:
    def line(x: int, thickness: int = 27) -> str:
        return f"M{x} 0h{thickness}v{_HEIGHT}h-{thickness}z"

    def dots(x: int) -> str:
        return "".join(f"M{x} {y}a40 40 0 1 0 1 0z" for y in (230, 410))

    shapes = (line(0, 90) + line(150) + dots(270)) * measure.opens_repeat
    if measure.times > 1 or measure.barline == "final":
        shapes += line(width - 90, 90) + line(width - 177) + dots(width - 270) * (measure.times > 1)
    else:
        shapes += line(width - 27) + line(width - 120) * (measure.barline == "double")
    return f'<path d="{shapes}"/>'


class _Note:
    """A notehead, with whatever takes its colour."""

    def __init__(self, name: str, x: int, y: int, shapes: str) -> None:
        match = _NOTE_ID.fullmatch(name)
        assert match
        self.rows, self.is_tied_in, self.tie = match[1], bool(match[2]), match[3]
        self.x, self.y, self.shapes = x, y, shapes


class _Cell:
    """Redraws Verovio's shapes from a new origin, without their groups and ids."""

    def __init__(self, x: int, y: int, first_heard: list[int]) -> None:
        self.top, self.bottom = 0, _HEIGHT
        self.notes: list[_Note] = []
        self._x, self._y, self._first_heard = x, y, first_heard
        self._shapes: list[str] = []
        self._heights: list[int] = []

    def draw(self, elements: Iterable[Element]) -> None:
        self._shapes.append(self._redrawn(elements))
        self.top, self.bottom = min([0, *self._heights]), max([_HEIGHT, *self._heights])

    def stroke(self, path: str, width: int, top: int) -> None:
        self._shapes.append(f'<path d="{path}" stroke-width="{width}" fill="none"/>')
        self.top = min(self.top, top)

    def write(self, words: str, x: int, y: int, anchor: str) -> None:
        self._shapes.append(f'<text x="{x}" y="{y}" font-size="320" text-anchor="{anchor}">{words}</text>')
        self.top = min(self.top, y - 300)

    def tie(self, arriving: dict[str, int], width: int) -> dict[str, int]:
        """Draw the ties. `arriving` has the side of each from the last bar, and the result likewise."""
        waiting: dict[str, tuple[_Note, int]] = {}
        for note in sorted(self.notes, key=lambda note: note.x):
            side = {"over": -1, "under": 1}.get(note.tie) or (1 if note.y > _HEIGHT / 2 else -1)
            if note.is_tied_in and note.rows in waiting:
                first, own = waiting.pop(note.rows)
                first.shapes += _tie(first.x + _HEAD_WIDTH + 30, note.x - 30, note.y, own)
            elif note.is_tied_in:
                note.shapes += _half_tie(note.x - 20, 0, note.y, arriving.get(note.rows, side))
            if note.tie:
                waiting[note.rows] = note, side
        for note, side in waiting.values():
            note.shapes += _half_tie(note.x + _HEAD_WIDTH + 30, width, note.y, side)
        return {rows: side for rows, (_, side) in waiting.items()}

    def svg(self) -> str:
        for note in self.notes:
            rows = " ".join(str(self._first_heard[int(row)]) for row in note.rows.split("_"))
            self._shapes.append(f'<g data-n="{rows}">{note.shapes}</g>')
        return "".join(self._shapes)

    def _redrawn(self, elements: Iterable[Element]) -> str:
        shapes, strokes = list[str](), dict[str, str]()
        self._collect(elements, shapes, strokes)
        return "".join(
            [*shapes, *(f'<path d="{d}" stroke-width="{width}"/>' for width, d in strokes.items())]
        )

    def _collect(self, elements: Iterable[Element], shapes: list[str], strokes: dict[str, str]) -> None:
        """Lines of one thickness are joined into one path."""
        left, top, heights = self._x, self._y, self._heights
        for element in elements:
            tag = element.tag
            if tag == "g":
                if element.get("class") == "note":
                    head = next(each for each in element if each.get("class") == "notehead")
                    x, y, *_ = _numbers(head[0], "transform")
                    own = self._redrawn([head, *(each for each in element if each is not head)])
                    self.notes.append(_Note(element.attrib["id"], x - left, y - top, own))
                else:
                    self._collect(element, shapes, strokes)
            elif tag == "use":
                x, y, *_ = _numbers(element, "transform")
                code = element.attrib["href"][1:5]
                above, below = _GLYPH_REACH.get(code[:3], (280, 280))
                heights += (y - top - above, y - top + below)
                shapes.append(f'<use href="#{code}" x="{x - left}" y="{y - top}"/>')
            elif tag == "ellipse":
                x, y = int(element.attrib["cx"]) - left, int(element.attrib["cy"]) - top
                shapes.append(f'<circle cx="{x}" cy="{y}" r="38"/>')
            elif tag in ("path", "polyline", "polygon"):
                numbers = _numbers(element, "d" if tag == "path" else "points")
                points = [(x - left, y - top) for x, y in zip(numbers[::2], numbers[1::2], strict=True)]
                heights += (y for _, y in points)
                texts = [f"{x} {y}" for x, y in points]
                if tag == "polygon":
                    shapes.append(f'<path d="M{" ".join(texts)}z"/>')
                else:
                    width = element.get("stroke-width", "18")
                    lines = "".join(f"M{a} {b}" for a, b in pairwise(texts))
                    strokes[width] = strokes.get(width, "") + lines


def _tie(start: int, end: int, y: int, side: int) -> str:
    length = max(end - start, 80)
    rise = side * min(100 + length // 8, 240)
    outer = f"q{length // 2} {rise} {length} 0q-{length // 2} {rise - side * 70} -{length} 0z"
    return f'<path d="M{start} {y + side * 50}{outer}" stroke-width="9"/>'


def _half_tie(tip: int, barline: int, y: int, side: int) -> str:
    """From a note to a barline, where it is level and meets the other half."""
    y, middle = y + side * 50, (tip + barline) // 2
    outer, inner = y + side * 110, y + side * 75
    outline = f"M{tip} {y}Q{middle} {outer} {barline} {outer}V{inner}Q{middle} {inner} {tip} {y}z"
    return f'<path d="{outline}" stroke-width="9"/>'
