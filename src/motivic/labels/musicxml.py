"""The marked score: MusicXML with the patterns coloured and named, rehearsal marks, and the harmony."""

import re
from collections.abc import Iterator, Sequence
from html import escape

import numpy as np

from motivic.arrays import Floats
from motivic.layers.harmony import Harmony
from motivic.music.notes import ONSET
from motivic.music.occurrence import Occurrence
from motivic.notation.harmony import OUR_MARK, ChordMark, Placing, chord_marks
from motivic.notation.musicxml import Markings, name_directions, rehearsal_mark, write_musicxml
from motivic.notation.own_score import elements_of, own_document
from motivic.notation.score import make_score
from motivic.reading.folders import export_mark
from motivic.reading.musicxml import trace_musicxml
from motivic.report.pages import PATTERN_COLOURS
from motivic.song import Song
from motivic.text import printable

_OPENING = re.compile(r"\ufeff?\s*(<\?xml.*?\?>)?\s*(?P<comment><!-- Marked by Motivic.*?-->)?\s*", re.DOTALL)
# Comments come first, so that nothing inside one is taken for an element.
_ELEMENTS = re.compile(
    r"<!--.*?-->|<!\[CDATA\[.*?\]\]>|(?P<measure><measure[\s>])|(?P<note><note(?=[\s>/]))", re.DOTALL
)
_MUSIC = re.compile(r"<!--.*?-->|(?P<start><(?:note|forward)[\s>]|</(?:measure|part)\s*>)", re.DOTALL)
_BLACK = re.compile(r"""\s+color\s*=\s*["']#(?:FF)?000000["']""", re.IGNORECASE)
_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)
_TITLES = re.compile(r"<(work-title|movement-title)>.*?</\1>", re.DOTALL)
_AFTER_TITLES = re.compile(r"<(?:identification|defaults|credit|part-list)[\s>/]")
_CREDIT = re.compile(r"<credit[\s>].*?</credit>", re.DOTALL)
_SETTING = re.compile(r"<(divisions|staves|diatonic|chromatic)>\s*([-+]?\d+\.?\d*)")


def marked_score(
    song: Song,
    sections: Sequence[tuple[str, float]],
    patterns: Sequence[tuple[str, Sequence[Occurrence]]],
    harmony: Harmony | None = None,
) -> bytes:
    """The song as MusicXML. A piece that was read from MusicXML keeps its own document, or its share of it.

    Args:
        song: The piece.
        sections: Each one's name, and the time of its first barline in the file's quarter notes.
        patterns: Each one's label and statements, best first. A note takes the colour of the best.
        harmony: The chords and cadences to write, if any.
    """
    colours: dict[int, str] = {}
    names: dict[int, list[tuple[str, str]]] = {}
    for rank, (label, statements) in enumerate(patterns):
        colour = PATTERN_COLOURS[rank % len(PATTERN_COLOURS)].upper()
        named = set[int]()
        for statement in statements:
            rows = song.first_heard[statement.notes]
            colours = dict.fromkeys(rows.tolist(), colour) | colours
            first = int(rows[song.notes[statement.notes, ONSET].argmin()])
            if first not in named:
                names.setdefault(first, []).append((label if named else f"Pattern {label}", colour))
                named.add(first)
    chords = list(chord_marks(song, harmony)) if harmony else []
    markings = Markings(colours, names, sections, (harmony or song.harmony).key, chords)
    if song.piece.musicxml:
        text = _mark_document(song, markings)
        text = _retitled(text, song.piece.title) if song.piece.is_title_given else text
    else:
        text = write_musicxml(make_score(song.ruled(), markings.key), markings)
    opening = _OPENING.match(text)
    assert opening
    comment = opening["comment"] or f"<!-- {export_mark(song.piece)} -->"
    document = f'<?xml version="1.0" encoding="UTF-8"?>\n{comment}\n{text[opening.end() :]}'
    return document.encode(errors="replace")


def _retitled(text: str, title: str) -> str:
    """Notation programs print the title page's `credit` elements, or the title where there are none."""
    heading = f"<movement-title>{escape(printable(title), quote=False)}</movement-title>"
    return _AFTER_TITLES.sub(
        lambda after: heading + after[0], _CREDIT.sub("", _TITLES.sub("", text)), count=1
    )


def _mark_document(song: Song, markings: Markings) -> str:
    """Insert the markings into the text itself, so that nothing else in it can change.

    They take the place of those that we made before.
    """
    text = own_document(song)
    traced, played_measures = trace_musicxml(text)
    found = list(_ELEMENTS.finditer(text))
    notes = [match.start() for match in found if match["note"]]
    measures = [match.start() for match in found if match["measure"]]

    def note_text(serial: int) -> str:
        return text[notes[serial] : max(text.find("</note", notes[serial]), notes[serial])]

    edits = list(_rehearsal_marks(text, measures, played_measures, markings.rehearsal_marks))
    edits += _harmony_marks(text, measures, played_measures, markings.chords)
    coloured, named = set(), set()
    for row, serial in elements_of(song, np.array(list(markings.colours), np.int64), traced):
        if serial >= len(notes):  # an entity stands for it
            continue
        if row in markings.names and row not in named:
            named.add(row)
            first = serial
            while first and "<chord" in note_text(first):
                first -= 1
            staff = re.search(r"<staff>\s*(\d+)", note_text(serial))
            words = name_directions(markings.names[row], int(staff[1]) if staff else None)
            edits.append((notes[first], notes[first], words))
        plain = _BLACK.sub("", own := note_text(serial))
        tag, _, content = plain.partition(">")
        if serial not in coloured and "color" not in tag:
            coloured.add(serial)
            painted = f'<note color="{markings.colours[row]}"{tag[len("<note") :]}>{OUR_MARK}{content}'
            edits.append((notes[serial], notes[serial] + len(own), painted))
    pieces, done = [], 0
    for start, stop, new in sorted(edits, key=lambda edit: edit[:2]):
        pieces += [text[done:start], new]
        done = stop
    return "".join([*pieces, text[done:]])


def _rehearsal_marks(
    text: str, measures: list[int], played: Floats, sections: Sequence[tuple[str, float]]
) -> Iterator[tuple[int, int, str]]:
    """Edits that insert them: a start, an equal stop and the element. A repeated measure gets only one."""
    prefix = "Section " * ("<rehearsal" in text)  # which tells ours from the score's own letters
    marked = set()
    for name, time in sections:
        index = int(played[max(int(np.searchsorted(played[:, 1], time + 1e-3)) - 1, 0), 0])
        if index not in marked and index < len(measures):
            marked.add(index)
            at = _start_of_music(text, measures[index])
            yield at, at, rehearsal_mark(prefix + name)


def _start_of_music(text: str, measure: int) -> int:
    return next(match.start() for match in _MUSIC.finditer(text, measure) if match["start"])


def _harmony_marks(
    text: str, measures: list[int], played: Floats, chords: Sequence[ChordMark]
) -> Iterator[tuple[int, int, str]]:
    """Edits likewise. A score that has chord symbols of its own gets none, and so with numerals."""
    text = _COMMENT.sub(lambda comment: " " * len(comment[0]), text)
    has_symbols, has_numerals = (
        bool(re.search(rf"<{tag}[\s>]", text)) for tag in ("root", "(numeral|function)")
    )
    is_version_4 = bool(re.search(r"""<score-\w+[^>]*version\s*=\s*["'][4-9]""", text))
    starts = [match.start() for match in re.finditer(r"<part[\s>]", text)]
    parts = [
        own.tolist() for own in np.split(np.array(measures), np.searchsorted(measures, starts)) if len(own)
    ]
    top, *others = [measures] if "<score-timewise" in text else parts
    # Other parts may join their rests into fewer measures, or have barlines of their own.
    bottom = next((own for own in reversed(others) if len(own) == len(top)), top)
    above, below = _settings(text, top), _settings(text, bottom)
    # A measure that is cut has a row for each piece.
    firsts = np.maximum.accumulate(np.arange(len(played)) * (np.diff(played[:, 0], prepend=-1) != 0))
    for mark in chords:
        index, start = played[firsts[max(int(np.searchsorted(played[:, 1], mark.time + 1e-3)) - 1, 0)]]
        (at, own), offset = above[int(index)], max(mark.time - start, 0)
        if not has_symbols:
            fifths = round(12 * own["diatonic"] - 7 * own["chromatic"])
            yield at, at, mark.symbol(Placing(offset * own["divisions"], 1, fifths))
        at, own = below[int(index)]
        placing = Placing(offset * own["divisions"], int(own["staves"]))
        yield at, at, mark.numeral(placing, is_version_4) * (not has_numerals) + mark.words(placing)


def _settings(text: str, measures: Sequence[int]) -> list[tuple[int, dict[str, float]]]:
    """For each measure of a part, where its music starts, and what `_SETTING` finds in force there."""
    found, done, own = [], measures[0], {"divisions": 1.0, "staves": 1.0, "diatonic": 0.0, "chromatic": 0.0}
    for at in (_start_of_music(text, measure) for measure in measures):
        own = own | {name: float(value) for name, value in _SETTING.findall(text, done, at)}
        found.append((at, own))
        done = at
    return found
