"""Engraves the document that a piece was read from, and finds the song's notes in that drawing."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple
from xml.etree.ElementTree import Element, TreeBuilder, tostring

import numpy as np

from motivic.arrays import Floats, Ints, expand_ranges
from motivic.music.notes import DURATION, ONSET, PITCH
from motivic.notation.drawing import Drawing
from motivic.notation.excerpt import movement_document
from motivic.notation.harmony import OUR_MARK
from motivic.notation.score import Score
from motivic.notation.toolkit import NotEngravedError, render_apart
from motivic.reading.musicxml import trace_musicxml, xml_parser
from motivic.song import Song

_OUR_ELEMENT = re.compile(rf"<(direction|harmony) [^>]*>{OUR_MARK}.*?</\1>\n?", re.DOTALL)
_OUR_COLOUR = re.compile(rf' color="#\w{{6}}"([^>]*>){OUR_MARK}')
_TIME_STEPS = 1000  # to a quarter
_INSTANT = 1e-3  # in quarters
_LEAST_FOUND = 0.98  # of the notes; a score may hide a few, or write a sign for them
# What would set a staff or a bar apart from the others, by the element that holds it.
_LAYOUT = {
    ".": ("defaults", "credit"),
    "part/measure": ("print",),
    "part/measure/attributes/staff-details": ("staff-size",),
    "part/measure/attributes/measure-style": ("multiple-rest",),
}
_FOR_ALL_PARTS = ("sound[@tempo]", "*/metronome", "*/rehearsal", "*/segno", "*/coda", "sound[@dacapo]",
                  "sound[@dalsegno]", "sound[@fine]", "sound[@tocoda]")  # fmt: skip


class Drawn(NamedTuple):
    """A drawing of a song."""

    drawing: Drawing
    rows: dict[str, list[int]]  # of the song's notes, by the id of a drawn one
    played: list[tuple[float, float, int]]  # when each measure starts and ends, and its index


def draw_own_score(score: Score) -> Drawn:
    """Raises NotEngravedError unless the song has a document of its own in which its notes can be found."""
    song, piece = score.song, score.song.piece
    if song.overrules_bars or song.fixed_grid or not (piece.musicxml or piece.kern or piece.abc):
        raise NotEngravedError("its bars are not those of a document")
    drawn = _draw_musicxml(song) if piece.musicxml else _draw_text(score)
    starts, _, indexes = np.array(drawn.played).T
    if (np.abs(song.grid.edges[:-1, None] - starts).min(axis=1) > _INSTANT).any():
        raise NotEngravedError("a barline is missing")
    due = indexes[np.searchsorted(starts, song.notes[:, ONSET] + _INSTANT) - 1].tolist()
    found = {
        row for id_, own in drawn.rows.items() for row in own if due[row] == drawn.drawing.places[id_][0]
    }
    if len(found) < _LEAST_FOUND * len(song.notes):
        raise NotEngravedError(f"only {len(found)} of {len(song.notes)} notes are in their bars")
    return drawn


def own_document(song: Song) -> str:
    """The MusicXML of the song's movement, without the markings that Motivic made in it before."""
    piece = song.piece
    text = _OUR_COLOUR.sub(r"\1", _OUR_ELEMENT.sub("", piece.musicxml))
    return movement_document(text, piece.movement_measures, piece.title) if piece.movement_measures else text


def elements_of(song: Song, rows: Ints, traced: Floats) -> Iterator[tuple[int, int]]:
    """Each row with the serial number of its <note>, and then with those of its tied continuations.

    Args:
        song: One that was read from MusicXML.
        rows: Of its notes.
        traced: The first table of `trace_musicxml`, for its `own_document`.
    """
    instruments = {track.number: track.instrument or 0 for track in song.piece.tracks}
    players = np.array([instruments[number] for number in song.staves.tolist()])
    owners, found = _sounding(
        song, rows, players * 128 + song.notes[:, PITCH], traced[:, 1] * 128 + traced[:, 2], traced[:, 3]
    )
    return zip(owners.tolist(), traced[found, 0].astype(np.int64).tolist(), strict=True)


def _sounding(song: Song, rows: Ints, keys: Floats, written_keys: Floats, times: Floats) -> tuple[Ints, Ints]:
    """Pairs of one of some rows and a written note that has its key and starts while it sounds."""

    def joined(keys: Floats, times: Floats) -> Ints:
        return (keys.astype(np.int64) << 40) + np.rint(times * _TIME_STEPS).astype(np.int64)

    written = joined(written_keys, times)
    order = np.argsort(written, kind="stable")
    starts = joined(keys, song.notes[:, ONSET])
    ends = joined(keys, song.notes[:, ONSET] + song.notes[:, DURATION])
    owners, within = expand_ranges(*np.searchsorted(written[order], [starts[rows] - 1, ends[rows] - 1]))
    found = written[order[within]]
    # Another voice may strike the same pitch while the note is held.
    is_own = (found <= starts[rows[owners]] + 1) | ~np.isin(found, starts)
    return rows[owners[is_own]], order[within[is_own]]


def _draw_musicxml(song: Song) -> Drawn:
    text = own_document(song)
    traced, measures = trace_musicxml(text)
    parser, text = xml_parser(TreeBuilder(), text)
    parser.feed(text)
    root = parser.close()
    if root.tag != "score-partwise":
        raise NotEngravedError("Verovio reads only partwise scores")
    for serial, note in enumerate(root.iterfind("part/measure/note")):
        note.set("id", f"n{serial}")
    count = len(root.findall("part[1]/measure"))
    _keep_parts(root, {track.instrument for part in song.parts for track in part.tracks})
    for path, tags in _LAYOUT.items():
        for parent in root.iterfind(path):
            parent[:] = [child for child in parent if child.tag not in tags]
    for details in root.iterfind("part/measure/attributes/staff-details"):
        details.attrib.pop("print-object", None)
    notes = len(root.findall("part/measure/note"))
    drawing = Drawing(partial(render_apart, tostring(root, "unicode"), "musicxml"), count, notes)
    rows = defaultdict(list)
    for row, serial in elements_of(song, np.arange(len(song.notes)), traced):
        if f"n{serial}" in drawing.places:
            rows[f"n{serial}"].append(row)
    return Drawn(drawing, rows, _played(song, measures))


def _keep_parts(root: Element, numbers: set[int | None]) -> None:
    """Drop the parts that are not among some, counted from 1. What the first says for all is handed down."""
    parts = root.findall("part")
    kept = [part for number, part in enumerate(parts, 1) if number in numbers]
    if not kept or len(kept) == len(parts):
        return
    for top, own in zip(parts[0], kept[0], strict=False) if kept[0] is not parts[0] else ():
        own[:] = [child for child in own if child.tag != "barline"]
        is_opening = True
        for child in top:
            is_opening &= child.tag != "note"
            is_for_all = child.tag == "direction" and any(
                child.find(path) is not None for path in _FOR_ALL_PARTS
            )
            if is_for_all or child.tag == "barline":
                child[:] = [each for each in child if each.tag not in ("staff", "offset")]
                own.insert((own.find("attributes") is not None) if is_opening else len(own), child)
    ids = {part.get("id") for part in kept}
    root[:] = [child for child in root if child.tag != "part" or child in kept]
    for listed in root.iterfind("part-list"):
        listed[:] = [each for each in listed if each.tag == "score-part" and each.get("id") in ids]


def _played(song: Song, measures: Floats) -> list[tuple[float, float, int]]:
    """From the second table of `trace_musicxml`. A cell is always played whole."""
    is_cut = (np.diff(measures[:, 0], prepend=-1) == 0) & ~song.are_replayed(measures[:, 1])
    indexes, starts = measures[~is_cut & (measures[:, 1] < song.grid.edges[-1] - _INSTANT)].T
    ends = np.append(starts[1:], song.grid.edges[-1])
    _, firsts, places = np.unique(indexes, return_index=True, return_inverse=True)
    if not np.allclose(ends - starts, (ends - starts)[firsts[places]], atol=_INSTANT):
        raise NotEngravedError("a repeat starts or ends within a measure")
    return list(zip(starts.tolist(), ends.tolist(), indexes.astype(int).tolist(), strict=True))


def _draw_text(score: Score) -> Drawn:
    """Kern and ABC have no ids, so a note is known by its staff, its place on it and its time."""
    song, piece, layout = score.song, score.song.piece, score.layout
    keys = list(map(score.key_in, layout.measures))
    # A kern file can ask Verovio to run its tools on the music.
    kern = "\n".join(line for line in piece.kern.split("\n") if not line.startswith("!!!"))
    text, format_ = (piece.abc, "abc") if piece.abc else (kern, "humdrum")
    drawing, played = (
        Drawing(partial(render_apart, text, format_), len(keys), len(np.unique(song.first_heard))),
        layout.played(),
    )
    if any(drawing.keys(staff) != keys for staff in {staff for _, staff in drawing.places.values()}):
        raise NotEngravedError("Verovio reads other keys")
    starts = defaultdict(list)
    for start, _, index in played:
        starts[index].append(start)
    ids, written, barline = [], [], 0.0
    for event in drawing.timemap:
        barline = event["qstamp"] if "measureOn" in event else barline
        for id_ in (id_ for id_ in event.get("on", ()) if id_ in drawing.notes and id_ in drawing.places):
            (bar, staff), note = drawing.places[id_], drawing.notes[id_]
            step = 7 * int(note.get("data-oct", 0)) + "cdefgab".find(note.get("data-pname", "c"))
            written += [
                ((staff + 1) * 128 + step, start + event["qstamp"] - barline) for start in starts[bar]
            ]
            ids += [id_] * len(starts[bar])
    sharps, letters = np.divmod(song.spellings + 1, 7)
    steps = 7 * ((song.notes[:, PITCH] - sharps) // 12 - 1) + (4 * letters + 3) % 7
    everything = np.arange(len(song.notes))
    owners, found = _sounding(song, everything, song.staves * 128 + steps, *np.reshape(written, (-1, 2)).T)
    rows = defaultdict(list)
    for row, place in zip(owners.tolist(), found.tolist(), strict=True):
        rows[ids[place]].append(row)
    if rows and not drawing.has_endings:  # Verovio does not read those of ABC
        drawing.add_endings(layout.measures, min(drawing.places[id_][1] for id_ in rows))
    return Drawn(drawing, rows, played)
