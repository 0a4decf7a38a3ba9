"""Chord symbols, Roman numerals and cadences as elements of MusicXML, each at an offset from its barline."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from motivic.layers.harmony import Chord, Harmony
from motivic.layers.harmony.naming import spell_root
from motivic.layers.harmony.parsing import parse_note
from motivic.music.tonality import Key
from motivic.song import Song

OUR_MARK = "<!--Motivic-->"  # opens each element that an analysis added or coloured

_KINDS = {
    "major": "major",
    "minor": "minor",
    "diminished": "diminished",
    "augmented": "augmented",
    "dominant seventh": "dominant",
    "major seventh": "major-seventh",
    "minor seventh": "minor-seventh",
    "half-diminished seventh": "half-diminished",
    "diminished seventh": "diminished-seventh",
    "suspended second": "suspended-second",
    "suspended fourth": "suspended-fourth",
    "Italian sixth": "Italian",
    "French sixth": "French",
    "German sixth": "German",
}
_DEGREE = (
    '<degree print-object="no"><degree-value>{}</degree-value><degree-alter>{}</degree-alter>'
    "<degree-type>{}</degree-type></degree>"
)
# Symbols whose kind may not be their chord's quality, with any degree that is changed, by their suffix.
_ALTERED = {
    "7(no5)": ("dominant", _DEGREE.format(5, 0, "subtract")),
    "7♭5": ("dominant", _DEGREE.format(5, -1, "alter")),
    "7": ("dominant", ""),
    "m": ("minor", ""),  # as for a cadential six-four in the minor, whose quality is its dominant's
}
_SYMBOL = re.compile("([A-G][♯♭]*) ?([^/]*)/?(.*)")


@dataclass(frozen=True)
class Placing:
    """Where in a part an element goes.

    Attributes:
        offset: From the barline, in the part's divisions.
        staff: Its number.
        fifths: How much sharper the part is written than it sounds.
    """

    offset: float
    staff: int
    fifths: int = 0

    def __str__(self) -> str:
        offset = f"{self.offset:.3f}".rstrip("0").rstrip(".")
        return f"<offset>{offset}</offset>" * (float(offset) > 0) + f"<staff>{self.staff}</staff>"


@dataclass(frozen=True)
class ChordMark:
    """A chord at a time in the file's quarter notes, with what stands under the staves there."""

    time: float
    chord: Chord | None
    key: Key
    is_new_key: bool = False
    cadence: str = ""

    def symbol(self, placing: Placing) -> str:
        """The <harmony> for above the staff."""
        if not self.chord or not (match := _SYMBOL.fullmatch(self.chord.symbol)):
            return ""
        root, suffix, bass = match.groups()
        kind, degrees = _ALTERED.get(suffix) or (_KINDS[self.chord.quality], "")
        content = _note("root", root, placing.fifths) + f'<kind text="{suffix}">{kind}</kind>'
        content += (_note("bass", bass, placing.fifths) if bass else "") + degrees
        return f'<harmony placement="above">{OUR_MARK}{content}{placing}</harmony>\n'

    def numeral(self, placing: Placing, is_version_4: bool = True) -> str:
        """The <harmony> for below the staff. Before version 4, MusicXML has no numerals, so it is words."""
        if not (chord := self.chord):
            return ""
        key = self.key
        text = f"{_short_name(key)}: " * self.is_new_key + chord.numeral
        if not is_version_4:
            return _below(f'<words font-style="normal">{text}</words>', placing)
        # MusicXML counts from a major or a minor scale, so a mode has altered degrees.
        is_minor = key.tonic - key.signature > 1
        fifths, root = key.tonic - 3 * is_minor, spell_root(chord.root, chord.quality, key)
        sharps = (root - fifths + 1) // 7
        content = (
            f'<numeral><numeral-root text="{text}">{4 * (root - key.tonic) % 7 + 1}</numeral-root>'
            + f'<numeral-alter print-object="no">{sharps}</numeral-alter>' * bool(sharps)
            + f'<numeral-key print-object="no"><numeral-fifths>{fifths}</numeral-fifths><numeral-mode>'
            + f"{'natural minor' if is_minor else 'major'}</numeral-mode></numeral-key></numeral>"
            # With any other kind, music21 makes a chord symbol that has no root and cannot be printed.
            + '<kind text="">none</kind>'
        )
        return f'<harmony placement="below">{OUR_MARK}{content}{placing}</harmony>\n'

    def words(self, placing: Placing) -> str:
        """The cadence, if there is one."""
        return _below(f'<words enclosure="rectangle">{self.cadence}</words>', placing) * bool(self.cadence)


def chord_marks(song: Song, harmony: Harmony) -> Iterator[ChordMark]:
    """The chords and then the cadences, as they are first played."""
    key = None
    replayed = song.are_replayed(np.array([each.start for each in (*harmony.chords, *harmony.cadences)]))
    for chord, is_replayed in zip(harmony.chords, replayed, strict=False):
        if not is_replayed:
            before, key = key, harmony.key_at(chord.start)
            yield ChordMark(chord.start, chord, key, key != before)
    for cadence, is_replayed in zip(harmony.cadences, replayed[len(harmony.chords) :], strict=True):
        if not is_replayed:
            words = f"{_short_name(cadence.key)}: {cadence.type}"
            yield ChordMark(cadence.start, None, cadence.key, cadence=words)


def _below(words: str, placing: Placing) -> str:
    content = f"{OUR_MARK}<direction-type>{words}</direction-type>{placing}"
    return f'<direction placement="below">{content}</direction>\n'


def _short_name(key: Key) -> str:
    """ "C" for the major, "c" for the minor, and "D dorian"."""
    letter = str(key).split()[0]
    return {"major": letter, "minor": letter.lower()}.get(key.mode, str(key))


def _note(tag: str, name: str, fifths: int) -> str:
    sharps, letter = divmod(parse_note(name) + fifths + 1, 7)
    alter = f"<{tag}-alter>{sharps}</{tag}-alter>" * bool(sharps)
    return f"<{tag}><{tag}-step>{'FCGDAEB'[letter]}</{tag}-step>{alter}</{tag}>"
