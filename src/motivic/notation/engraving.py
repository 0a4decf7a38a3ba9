"""Engraves a song for a page: as its own document has it, or else on staves that are made from its notes."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np

from motivic.music.tonality import Key
from motivic.notation.drawing import Drawing
from motivic.notation.musicxml import rows_of_id, write_bare_musicxml
from motivic.notation.own_score import Drawn, draw_own_score
from motivic.notation.score import Score, can_notate, make_score
from motivic.notation.toolkit import NotEngravedError, Rendering, render
from motivic.song import Song

# The most that is engraved, where a note counts 1, and each bar of each staff CELL_SIZE.
MAX_SIZE = 16_000
CELL_SIZE = 2


def engrave(song: Song, wanted: Iterable[int] = (), key: Key | None = None) -> dict[str, Any] | None:
    """The song in staff notation, as data for a page. Only its `words` hold text from the user's file.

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
          Where a cell has them, there are also:
          `marks`, the SVG of slurs, dynamics and endings, without which it has the `bare` top and bottom;
          `words`, each with `x`, `y`, the share of its width before x as `anchor`, and `runs`, of a `text` in
          a `font` or of a `glyph` with its `width`;
          `octave`, the `glyph`, `width` and `y` of an octave sign that holds `from` one x `to` another; and
          `joined`, how far below it the next staff must stand, because notes or slurs cross between them.
        - `played`: rows of start, end and index in `bars`, in the file's quarter notes, with repeats taken.
        - `whole`: whether every bar is there.
        - `own`: whether it shows the user's own document.
    """
    if not can_notate(song):
        return None
    score = make_score(song, key)
    chosen, size = _choose_measures(score, wanted)
    facts = {"whole": len(chosen) == len(score.layout.measures), "own": False}
    if facts["whole"]:
        # Verovio may draw an odd document in ways that we do not foresee.
        with suppress(NotEngravedError, LookupError, ValueError):
            drawn = draw_own_score(score)
            return _data(song, drawn, _parts_of_staves(song, drawn)) | facts | {"own": True}
    parts = dict(enumerate(staff.part for staff in score.staves))
    if not chosen:
        return {"glyphs": {}, "staves": list(parts.values()), "heads": [], "bars": [], "played": []} | facts

    def render_lines(lines: list[tuple[int, int]]) -> Rendering:
        documents = (write_bare_musicxml(score, chosen[start:stop]) for start, stop in lines)
        return Rendering([render(document).svgs[0] for document in documents], [])

    drawing = Drawing(render_lines, len(chosen), size)
    if facts["whole"]:
        drawing.add_endings(score.layout.measures, 0)
    places = {index: place for place, index in enumerate(chosen)}
    played = [(start, end, places[index]) for start, end, index in score.layout.played() if index in places]
    return (
        _data(song, Drawn(drawing, {id_: rows_of_id(id_) for id_ in drawing.places}, played), parts) | facts
    )


def _data(song: Song, drawn: Drawn, parts: dict[int, int]) -> dict[str, Any]:
    """`parts` has the index of a part for each staff that is to be shown."""
    first_heard = song.first_heard.tolist()
    rows = {id_: sorted({first_heard[row] for row in own}) for id_, own in drawn.rows.items()}
    data = drawn.drawing.data(list(parts), rows)
    starts, numbers = song.grid.numbered
    firsts = {index: (start + end) / 2 for start, end, index in reversed(drawn.played)}
    for index, bar in enumerate(data["bars"]):
        bar["number"] = int(numbers[np.searchsorted(starts[1:-1], firsts.get(index, 0))])
    played = [[round(start, 4), round(end, 4), index] for start, end, index in drawn.played]
    return data | {"staves": list(parts.values()), "played": played}


def _parts_of_staves(song: Song, drawn: Drawn) -> dict[int, int]:
    """Of the staves that have some of the song's notes, and of those that they are joined to."""
    counts, note_parts = defaultdict[int, Counter[int]](Counter), song.note_parts.tolist()
    for id_, rows in drawn.rows.items():
        counts[drawn.drawing.places[id_][1]].update(note_parts[row] for row in rows)
    parts = {
        staff: counts[min(counts, key=lambda other: abs(other - staff))].most_common(1)[0][0]
        for staff in drawn.drawing.with_joined(counts)
    }
    if set(parts.values()) != set(note_parts):
        raise NotEngravedError("a part has no staff of its own")
    return parts


def _choose_measures(score: Score, wanted: Iterable[int]) -> tuple[list[int], int]:
    """Their indexes, and their size."""
    layout = score.layout
    starts = np.sort(np.concatenate([staff.starts for staff in score.staves]))
    ends = np.sort(np.concatenate([staff.ends for staff in score.staves]))
    spans = np.array([(measure.start, measure.end) for measure in layout.measures])
    sounding = np.searchsorted(starts, spans[:, 1]) - np.searchsorted(ends, spans[:, 0], "right")
    sizes = (sounding + CELL_SIZE * len(score.staves)).tolist()
    if sum(sizes) <= MAX_SIZE:
        return list(range(len(sizes))), sum(sizes)
    firsts = np.searchsorted(layout.edges, layout.bar_edges).tolist()
    chosen, room = set[int](), MAX_SIZE // 2
    for bar in wanted:
        new = set(layout.order[firsts[bar] : firsts[bar + 1]]) - chosen
        if (room := room - sum(sizes[index] for index in new)) < 0:
            break
        chosen |= new
    return sorted(chosen), sum(sizes[index] for index in chosen)
