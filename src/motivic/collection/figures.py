"""Reads a figure as people type it, or from a file."""

import os
import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from motivic.arrays import Flags
from motivic.collection.barred_parts import searchable_parts
from motivic.collection.melodies import ticks_of
from motivic.errors import MotivicError, UsageError
from motivic.melody import Figure, Voices
from motivic.music.notes import PITCH, TICKS_PER_QUARTER
from motivic.reading.files import InMemory
from motivic.reading.note_names import EXAMPLES, read_note_names
from motivic.reading.sources import split_source
from motivic.song import Song, open_song

FILE_NAME = re.compile(r".*\.[a-z]{3,8}(?<!\.[a-g]{3})(#\d+)?|.*\.abc(#\d+)?", re.IGNORECASE)
ABC_FIELD = re.compile(
    r"\s*(K:(?= *[A-Gn])|L:(?= *\d+/[1-9])|M:) *"
    r"([^\s|]+(?: +(?:maj|min|ion|aeo|mix|dor|phr|lyd|loc)[a-z]*)?)",
    re.IGNORECASE,
)
# The reader skips what it does not know, which would find a figure in any text at all.
ABC_MUSIC = re.compile(r"""(?:"[^"]*"|![^!]*!|\[[A-Z]:[^\]]*\]|[A-Ga-gxzZ\d\s^_=,'/<>|:\[\](){}.~-])*+""")
REPEAT_SIGN = re.compile(r":+\|+:*|\|+:+|::")


@dataclass(frozen=True)
class Query:
    """A figure, with where it came from and the names of its notes as they were read."""

    figure: Figure
    source: str
    names: list[str]

    def __str__(self) -> str:
        lacking = ["octave"] * (not self.figure.octaves) + ["rhythm"] * (not self.figure.has_rhythm)
        words = f"in any {' and '.join(lacking)}" if lacking else "with its rhythm"
        return f"{' '.join(self.names)}, {words}"

    def to_dict(self) -> dict[str, Any]:
        onsets = (self.figure.ticks - self.figure.ticks[0]) / TICKS_PER_QUARTER
        return {"notes": self.names, "onsets": onsets.tolist() if self.figure.has_rhythm else None}


def is_typed(figure: Any) -> bool:
    """Whether a figure is text to be read as notes, and not a file's name or music in memory."""
    if not isinstance(figure, str) or FILE_NAME.fullmatch(figure):
        return False
    return not os.path.isfile(split_source(figure)[0])  # noqa: PTH113


def typed_figure(text: str) -> Query:
    """Note names if every word is one, and otherwise ABC."""
    if not (notes := read_note_names(text)):
        return _abc_figure(text)
    return Query(Figure(notes.pitches, octaves=notes.has_octaves), text, notes.names)


def song_figure(song: Song, chosen: Flags | None = None) -> Query:
    """The top line of a song, or of the `chosen` notes of some bars, timed as a search times them."""
    rows = np.arange(len(song.notes)) if chosen is None else np.flatnonzero(chosen)
    starts, ends = (song.ticks if chosen is None else ticks_of(searchable_parts(song)))[rows].T
    voices = Voices(starts, ends - starts, np.rint(song.notes[rows, PITCH]), 0 * rows, rows)
    line = voices.top_lines
    return Query(Figure.of(voices, line), song.piece.source, song.note_names(voices.rows[line]))


def _abc_figure(text: str) -> Query:
    tune = text.strip().replace("\\n", "\n")
    if not re.search(r"^K:.*\n", tune, re.MULTILINE):
        fields = {"L:": "1/8", "M:": "none", "K:": "C"}
        while field := ABC_FIELD.match(tune):
            fields[field[1].upper()], tune = field[2], tune[field.end() :]
        if (read := ABC_MUSIC.match(tune).end()) < len(tune):  # type: ignore[union-attr]
            odd = tune[tune.rfind(" ", 0, read) + 1 :].split()[0]
            raise UsageError(f'cannot read "{odd[:40]}" in the figure, and no file has that name: {EXAMPLES}')
        # A few bars copied from a tune may bring a repeat sign with them.
        tune = "\n".join([*map("".join, fields.items()), REPEAT_SIGN.sub("|", tune)])
    try:
        song = open_song(InMemory(tune.encode(errors="replace"), "figure.abc"))
    except MotivicError as error:
        raise UsageError(f"the figure{str(error).removeprefix('figure.abc')}; {EXAMPLES}") from error
    return replace(song_figure(song), source=text)
