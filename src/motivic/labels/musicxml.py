"""The marked score: MusicXML with the patterns coloured and named, and the sections as rehearsal marks."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from motivic.arrays import Floats, Ints, expand_ranges
from motivic.music.notes import DURATION, ONSET, PITCH
from motivic.music.occurrence import Occurrence
from motivic.notation.excerpt import movement_document
from motivic.notation.musicxml import OUR_MARK, Markings, name_directions, rehearsal_mark, write_musicxml
from motivic.notation.score import make_score
from motivic.reading.folders import export_mark
from motivic.reading.musicxml import trace_musicxml
from motivic.report.pages import PATTERN_COLOURS
from motivic.song import Song

_OPENING = re.compile(r"\ufeff?\s*(<\?xml.*?\?>)?\s*(?P<comment><!-- Marked by Motivic.*?-->)?\s*", re.DOTALL)
# Comments come first, so that nothing inside one is taken for an element.
_ELEMENTS = re.compile(
    r"<!--.*?-->|<!\[CDATA\[.*?\]\]>|(?P<measure><measure[\s>])|(?P<note><note(?=[\s>/]))", re.DOTALL
)
_MUSIC = re.compile(r"<!--.*?-->|(?P<start><(?:note|forward)[\s>]|</(?:measure|part)\s*>)", re.DOTALL)
_BLACK = re.compile(r"""\s+color\s*=\s*["']#(?:FF)?000000["']""", re.IGNORECASE)
_OUR_DIRECTION = re.compile(rf"<direction [^>]*>{OUR_MARK}.*?</direction>\n?", re.DOTALL)
_OUR_COLOUR = re.compile(rf' color="#\w{{6}}"([^>]*>){OUR_MARK}')
_TIME_STEPS = 1000  # to a quarter


def marked_score(
    song: Song, sections: Sequence[tuple[str, float]], patterns: Sequence[tuple[str, Sequence[Occurrence]]]
) -> bytes:
    """The song as MusicXML. A piece that was read from MusicXML keeps its own document, or its share of it.

    Args:
        song: The piece.
        sections: Each one's name, and the time of its first barline in the file's quarter notes.
        patterns: Each one's label and statements, best first. A note takes the colour of the best.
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
    markings = Markings(colours, names, sections)
    if song.piece.musicxml:
        text = _mark_document(song, markings)
    else:
        text = write_musicxml(make_score(song.ruled()), markings)
    opening = _OPENING.match(text)
    assert opening
    comment = opening["comment"] or f"<!-- {export_mark(song.piece)} -->"
    document = f'<?xml version="1.0" encoding="UTF-8"?>\n{comment}\n{text[opening.end() :]}'
    return document.encode(errors="replace")


def _mark_document(song: Song, markings: Markings) -> str:
    """Insert the markings into the text itself, so that nothing else in it can change.

    They take the place of those that we made before.
    """
    text = _OUR_COLOUR.sub(r"\1", _OUR_DIRECTION.sub("", song.piece.musicxml))
    if song.piece.movement_measures:
        text = movement_document(text, song.piece.movement_measures, song.piece.title)
    traced, played_measures = trace_musicxml(text)
    found = list(_ELEMENTS.finditer(text))
    notes = [match.start() for match in found if match["note"]]
    measures = [match.start() for match in found if match["measure"]]

    def note_text(serial: int) -> str:
        return text[notes[serial] : max(text.find("</note", notes[serial]), notes[serial])]

    edits = list(_rehearsal_marks(text, measures, played_measures, markings.rehearsal_marks))
    coloured, named = set(), set()
    for row, serial in _elements_of(song, np.array(list(markings.colours), np.int64), traced):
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
            at = next(match.start() for match in _MUSIC.finditer(text, measures[index]) if match["start"])
            yield at, at, rehearsal_mark(prefix + name)


def _elements_of(song: Song, rows: Ints, traced: Floats) -> Iterator[tuple[int, int]]:
    """Each row with the serial number of its <note>, and then with those of its tied continuations."""
    instruments = {track.number: track.instrument or 0 for track in song.piece.tracks}
    players = np.array([instruments[number] for number in song.staves.tolist()])

    def keys(players: Floats, pitches: Floats, times: Floats) -> Ints:
        steps = np.rint(times * _TIME_STEPS).astype(np.int64)
        return ((players * 128 + pitches).astype(np.int64) << 40) + steps

    serials, written = traced[:, 0].astype(np.int64), keys(*traced[:, 1:4].T)
    order = np.argsort(written, kind="stable")
    starts = keys(players, song.notes[:, PITCH], song.notes[:, ONSET])
    ends = keys(players, song.notes[:, PITCH], song.notes[:, ONSET] + song.notes[:, DURATION])
    owners, within = expand_ranges(*np.searchsorted(written[order], [starts[rows] - 1, ends[rows] - 1]))
    found = written[order[within]]
    # Another voice may strike the same pitch while the note is held.
    is_own = (found <= starts[rows[owners]] + 1) | ~np.isin(found, starts)
    return zip(rows[owners[is_own]].tolist(), serials[order[within[is_own]]].tolist(), strict=True)
