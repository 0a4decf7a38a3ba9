"""A piece with its parts, notes and bars: where every job starts."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

import numpy as np

from motivic.arrays import NONE, Flags, Floats, Ints, find_sorted
from motivic.bars import Bars, Grid, cut_bars, find_grid
from motivic.errors import MotivicError
from motivic.melody.lines import Voices
from motivic.melody.tune import likeliest_line, stated_tracks, tune_odds
from motivic.music.notes import DURATION, ONSET, PITCH, STRIDE, TICKS_PER_QUARTER, Notes
from motivic.music.occurrence import Occurrence
from motivic.music.piece import Part, Piece
from motivic.music.quantising import quantise
from motivic.music.tonality import Key, find_signature, note_name, spell
from motivic.output import PAGE, Result, json_format
from motivic.reading import choose_parts, read_piece
from motivic.reading.parts import track_title
from motivic.text import aligned, clock_time, counted, printable

if TYPE_CHECKING:
    from motivic.layers.harmony import Harmony

FORMAT_VERSION = 1
BARLINE_SOURCES = {
    "notated": "as the file states them",
    "inferred": "from the notes",
    "tracked": "from the pulse of a performance",
    "given": "by you",
}
SEAM = 48 * TICKS_PER_QUARTER  # longer than any rest within a line, and whole bars in most metres
_EPSILON = 1e-4  # in quarter notes

# A path, bytes, an open file, a symusic.Score, a PrettyMIDI or a Song.
Source = Any


class SongOptions(TypedDict, total=False):
    """What every function that takes a piece takes with it. `load_song` explains them."""

    tracks: Sequence[str | int]
    beats: str | Path | None
    metre: str | None
    downbeat: float | None


@dataclass(frozen=True, eq=False, repr=False)
class Song(Result):
    """A piece, ready for analysis. Everything beyond its parts is worked out when it is first needed.

    A note is known by its row in `notes`. `note_parts`, `staves`, `voices`, `spellings`, `ticks` and
    `first_heard` have one entry for each row.

    Attributes:
        piece: What the file states: its tracks, tempo, signatures, clefs and repeats.
        parts: The instruments, or the tracks that were chosen.
        fixed_grid: Bars that stand in for those that the options and the piece would give.
        options: Those that it was loaded with.
    """

    piece: Piece
    parts: list[Part]
    fixed_grid: Grid | None = None
    options: SongOptions = field(default_factory=lambda: SongOptions())

    formats = (json_format("a description of pieces", r'(?!.*"method": )"source": .*"grid": '), PAGE)

    # Bars

    @property
    def grid(self) -> Grid:
        """The bars, as they are played. Raises MotivicError if none can be found."""
        if isinstance(self._grid_or_error, MotivicError):
            raise self._grid_or_error
        return self._grid_or_error

    @property
    def has_bars(self) -> bool:
        return isinstance(self._grid_or_error, Grid)

    @property
    def overrules_bars(self) -> bool:
        """Whether it was loaded with `beats`, `metre` or `downbeat`."""
        return bool(self.options.keys() - {"tracks"})

    @cached_property
    def _grid_or_error(self) -> Grid | MotivicError:
        options = self.options
        try:
            return self.fixed_grid or find_grid(
                self.piece, options.get("beats"), options.get("metre"), options.get("downbeat")
            )
        except MotivicError as error:
            if self.overrules_bars:
                raise
            return error

    def ruled(self) -> "Song":
        """The song itself or, if no bars can be found, with bars of four quarters from the file's start."""
        return self if self.has_bars else open_song(self, metre="4/4", downbeat=0)

    @cached_property
    def first_heard_bars(self) -> Ints:
        """For each played bar, the index of the one in which its written bar was first played."""
        starts = self.grid.edges[:-1]
        first = self._first_heard_at(starts)
        bars = np.searchsorted(starts, first - _EPSILON).clip(max=len(starts) - 1)
        return np.where(np.abs(starts[bars] - first) < _EPSILON, bars, np.arange(len(starts)))

    @property
    def bar_count(self) -> int:
        """The length as a musician counts it: written bars, without a pickup that is not numbered."""
        first, numbers = self.first_heard_bars, self.grid.numbers
        is_new = first == np.arange(len(first))
        # Where repeats are written out, a bar that a repeat sign cuts in two comes back with other notes.
        replayed, counts = np.flatnonzero(~is_new), is_new.copy()
        for step in (-1, 1):
            beside, original = ((bars + step).clip(0, len(first) - 1) for bars in (replayed, first[replayed]))
            is_again = is_new[original] & (original < beside) & (numbers[original] == numbers[beside])
            counts[beside[is_again]] = False
        inner = {each.number for each in self.grid.inner_numbers}
        # An ending or an upbeat that the score does not count has the number of the bar before it.
        return max(
            1 + int(np.count_nonzero(np.diff(numbers[counts]))) + len(inner) - self._has_extra_pickup, 1
        )

    @property
    def _has_extra_pickup(self) -> bool:
        return bool(self.grid.pickup and self.grid.numbers[0] < 1)

    @cached_property
    def part_bars(self) -> list[Bars]:
        """Each part's notes, bar by bar."""
        return [cut_bars(part.notes, self.grid) for part in self.parts]

    @cached_property
    def _bar_offsets(self) -> list[Ints]:
        """For each part, the row of the first note of each bar, and then the row after its last."""
        starts = np.cumsum([0, *(len(part.notes) for part in self.parts[:-1])])
        return [start + bars.offsets for start, bars in zip(starts, self.part_bars, strict=True)]

    @cached_property
    def note_bars(self) -> Ints:
        """The index in `grid` of the bar in which each note starts."""
        bars = np.arange(len(self.grid))
        return np.concatenate([np.repeat(bars, np.diff(offsets)) for offsets in self._bar_offsets])

    # Notes

    @cached_property
    def notes(self) -> Notes:
        """Rows of (onset, duration, pitch, velocity): the first part's, then the second's, and so on."""
        return np.concatenate([part.notes for part in self.parts])

    @cached_property
    def note_parts(self) -> Ints:
        """Each note's index in `parts`."""
        return np.repeat(np.arange(len(self.parts)), [len(part.notes) for part in self.parts])

    @cached_property
    def staves(self) -> Ints:
        """The number of each note's track."""
        staves = self._written("number")
        return self.note_parts + 1 if staves is None else staves

    @cached_property
    def voices(self) -> Ints:
        """A number that is equal within a voice: the score's voices, or else those heard in the texture."""
        if (written := self._written("voices")) is not None:
            return np.unique(np.column_stack([self.staves, written]), axis=0, return_inverse=True)[1]
        texture = self.texture
        heard = texture.nearest(self._written_ticks[self.first_heard, 0], self._pitches, self.note_parts)
        return np.unique(texture.voice, return_inverse=True)[1][heard]

    @cached_property
    def harmony(self) -> "Harmony":
        """Its keys, chords and cadences, as the harmony model hears them.

        This, `key` and what shows it run weights that are not for commercial use. So embedding, searching and
        tune families keep to `signature`.
        """
        from motivic.layers.harmony import find_harmony

        return find_harmony(self)

    @property
    def key(self) -> Key:
        """The home key, which prints as "F minor". Atonal music gets the major key of its `signature`."""
        return self.harmony.key or Key(self.signature, "major")

    @property
    def key_sure(self) -> bool:
        """False where the key is in doubt, and for atonal music."""
        return self.harmony.sure

    @property
    def key_words(self) -> str:
        return self.harmony.key_words

    @cached_property
    def signature(self) -> int:
        """The sharps, or minus the flats, that suit the piece. It needs no model."""
        notes, stated = self.piece.pitched_notes, self.piece.keys[0].fifths if self.piece.keys else 0
        return find_signature(notes if len(notes) else self.notes, stated, self._written("spellings"))

    @cached_property
    def spellings(self) -> Ints:
        """Fifths above C, so that G♯ is 8 and A♭ is -4: as the score writes them, or else estimated."""
        if (written := self._written("spellings")) is not None:
            return written
        order = np.lexsort((self.notes[:, PITCH], self.notes[:, ONSET]))
        return spell(self.notes[order], self.signature)[np.argsort(order)]

    def note_names(self, notes: Ints) -> list[str]:
        """Such as ["G♯4", "A4"], for rows of `notes`."""
        return list(map(note_name, self._pitches[notes].tolist(), self.spellings[notes].tolist()))

    @cached_property
    def ticks(self) -> Ints:
        """(notes, 2): the quantised start and end, in 48ths of a quarter note from the first onset.

        Notes that are struck together have the same start.
        """

        def in_beats(times: Floats) -> Floats | None:
            return self.grid.beats.to_music(times) if self.has_bars and self.grid.beats else None

        return quantise(self.notes, self.piece.tempo, in_beats, "beats" in self.options)

    @cached_property
    def first_heard(self) -> Ints:
        """For each note, the row at which it is first played: its own, but after a repeat sign or a jump."""
        rows = np.arange(len(self.notes))
        if not self.piece.replays:
            return rows
        first = self._first_heard_at(self.notes[:, ONSET])
        found = self._same_notes_at(rows, first)
        return np.where((found == NONE) | (first == self.notes[:, ONSET]), rows, found)

    @cached_property
    def texture(self) -> Voices:
        """The notes as they are written, once through, in voices. Its `rows` are those of `notes`."""
        onsets = self.notes[:, ONSET]
        once = np.flatnonzero(self._first_heard_at(onsets) == onsets)
        starts, ends = self._written_ticks[once].T
        return Voices(starts, ends - starts, self._pitches[once], self.note_parts[once], once)

    @cached_property
    def tune_odds(self) -> Floats:
        """The log odds that each note is in the tune. One that is played again has minus infinity."""
        rows = np.flatnonzero(self.first_heard == np.arange(len(self.notes)))
        if stated := stated_tracks(track for part in self.parts for track in part.tracks):
            rows = rows[np.isin(self.staves[rows], stated)]
        (starts, ends), odds = self._written_ticks[rows].T, np.full(len(self.notes), -np.inf)
        odds[rows] = tune_odds(starts, ends, self._pitches[rows], self.note_parts[rows])
        return odds

    @cached_property
    def tune(self) -> Ints:
        """The rows of the melody's notes, in playing order. It may rest, and pass from part to part."""
        once = likeliest_line(self._written_ticks[:, 0], self.tune_odds)
        played = np.flatnonzero(np.isin(self.first_heard, once))
        return played[np.argsort(self.notes[played, ONSET], kind="stable")]

    @property
    def texture_tune(self) -> Ints:
        """The tune's rows as `texture` has them: once through, and with one note for a part's unison."""
        rows = np.unique(self.first_heard[self.tune])
        notes = self.texture.nearest(self._written_ticks[rows, 0], self._pitches[rows], self.note_parts[rows])
        return self.texture.rows[notes]

    def each_time_played(self, notes: Ints) -> list[Ints]:
        """The rows of some first-heard `notes`, and again for each time that a repeat plays them all."""
        onsets = self.notes[notes, ONSET]
        again = (
            self._same_notes_at(notes, onsets + start - first_start)
            for start, end, first_start in self.piece.replays
            if -_EPSILON < onsets.min() - first_start < end - start - _EPSILON
        )
        return [
            notes,
            *(rows for rows in again if (self.first_heard[rows] == notes).all() and rows.min() >= 0),
        ]

    def is_replay(self, occurrence: Occurrence) -> bool:
        """Whether all its notes were heard before, and only a repeat sign or a jump plays them again."""
        return bool((self.first_heard[occurrence.notes] != occurrence.notes).all())

    def are_replayed(self, times: Floats) -> Flags:
        """Whether the music at each time was heard before, and a repeat sign or a jump plays it again."""
        return np.not_equal(self._first_heard_at(times), times)

    @cached_property
    def _pitches(self) -> Ints:
        return np.rint(self.notes[:, PITCH]).astype(np.int64)

    def _written(self, name: str) -> Ints | None:
        """An attribute of the tracks, for each note. None unless every track has it."""
        columns = []
        for part in self.parts:
            if not part.tracks or any(getattr(track, name) is None for track in part.tracks):
                return None
            notes = np.concatenate([track.notes for track in part.tracks])
            values = [np.broadcast_to(getattr(track, name), len(track.notes)) for track in part.tracks]
            columns.append(np.concatenate(values)[np.lexsort((notes[:, PITCH], notes[:, ONSET]))])
        return np.concatenate(columns)

    def _first_heard_at(self, times: Floats) -> Floats:
        starts, ends, first_starts = np.array([(-np.inf, -np.inf, 0), *self.piece.replays]).T
        replay = np.searchsorted(starts, times + _EPSILON) - 1
        return times + np.where(times < ends[replay] - _EPSILON, (first_starts - starts)[replay], 0)

    @cached_property
    def _written_ticks(self) -> Ints:
        """`ticks`, with the replays cut out of time.

        A cut may join notes that are never played in a row, such as a first and a second ending. A silence
        that no line crosses then stands in its place.
        """
        starts, ends, first_starts = np.array([(0, 0, 0), *self.piece.replays]).T
        is_new_cut = starts > np.append(-1, ends[:-1]) + _EPSILON
        cut_starts = np.maximum.accumulate(starts * is_new_cut)
        is_seam = np.append(is_new_cut[1:], True) & (
            abs(first_starts + ends - starts - cut_starts) > _EPSILON
        )
        cuts = np.rint(np.cumsum(ends - starts) * TICKS_PER_QUARTER).astype(np.int64)
        cuts -= SEAM * np.cumsum(is_seam)
        return self.ticks - cuts[np.searchsorted(ends[1:], self.notes[:, ONSET] + _EPSILON), None]

    def _same_notes_at(self, notes: Ints, onsets: Floats) -> Ints:
        """The row with the part and pitch of each of `notes` that starts at `onsets`, or NONE."""
        return find_sorted(self._note_keys, self._keys_at(notes, onsets))

    @cached_property
    def _note_keys(self) -> Ints:
        return self._keys_at(np.arange(len(self.notes)), self.notes[:, ONSET])

    def _keys_at(self, notes: Ints, onsets: Floats) -> Ints:
        """Integers that rise as the rows do."""
        steps = np.rint(onsets * 6720 + 0.01).astype(np.int64)  # this many hold tuplets of up to eight notes
        return (self.note_parts[notes] << 44) + steps * STRIDE + self._pitches[notes]

    @cached_property
    def doubled_parts(self) -> list[int]:
        """For each part, the index of the first that plays nearly the same notes, in any octave."""
        keys = self.ticks[:, 0] * 12 + self._pitches % 12
        notes = [set(keys[self.note_parts == index].tolist()) for index in range(len(self.parts))]
        firsts: list[int] = []
        for index, own in enumerate(notes):
            alike = (
                i for i in sorted(set(firsts)) if len(own & notes[i]) >= 0.9 * max(len(own), len(notes[i]))
            )
            firsts.append(next(alike, index))
        return firsts

    # Places

    def occurrence_of_notes(self, notes: Ints) -> Occurrence:
        """From the first onset of some rows of `notes` to their last release."""
        onsets = self.notes[notes, ONSET]
        times = np.array([onsets.min(), (onsets + self.notes[notes, DURATION]).max()])
        bars = self.note_bars[notes] if self.has_bars else None
        numbers = () if bars is None else self.grid.numbers_of(bars.min(), bars.max() + 1, *times)
        names = tuple(self.parts[part].name for part in sorted(set(self.note_parts[notes].tolist())))
        seconds = self.piece.tempo.seconds(times).tolist()
        return Occurrence(self.piece.source, names, numbers, *times.tolist(), *seconds, notes)  # type: ignore[call-arg]

    def occurrence_of_bars(self, first: int, stop: int, part: int | None = None) -> Occurrence:
        """The bars of `grid` from the index `first` up to `stop`, in the part of that index or in all."""
        parts = range(len(self.parts)) if part is None else [part]
        rows = [np.arange(self._bar_offsets[each][first], self._bar_offsets[each][stop]) for each in parts]
        _, edges, seconds = self._bar_lists
        return Occurrence(
            self.piece.source,
            tuple(self.parts[each].name for each in parts),
            self.grid.numbers_of(first, stop),
            edges[first],
            edges[stop],
            seconds[first],
            seconds[stop],
            np.concatenate(rows) if part is None else rows[0],
        )

    @cached_property
    def _bar_lists(self) -> tuple[list[int], list[float], list[float]]:
        grid = self.grid
        return grid.numbers.tolist(), grid.edges.tolist(), self.piece.tempo.seconds(grid.edges).tolist()

    # As a result

    @property
    def facts(self) -> list[str]:
        """The key, metre and length, as every summary and page gives them."""
        grid, (_, _, seconds) = self.grid, self._bar_lists
        length = counted(self.bar_count, "bar") + " and a pickup" * self._has_extra_pickup
        repeats = " with repeats" * bool(self.piece.replays)
        return [self.key_words, f"{grid.metre} time", length, clock_time(seconds[-1] - seconds[0]) + repeats]

    @property
    def cautions(self) -> list[str]:
        """Sentences on what may have been misjudged, which every summary and page shows."""
        if not self.has_bars or self.grid.sure:
            return list(self.piece.doubts)
        remedy = "--beats FILE" if self.grid.beats and "beats" not in self.options else "--downbeat"
        return [*self.piece.doubts, f"The barlines are unsure: if they look wrong, give --metre or {remedy}."]

    def summary(self) -> str:
        piece, grid = self.piece, self.grid
        _, numbers = grid.numbered
        played = f", {len(numbers) - self._has_extra_pickup:,} with repeats" * bool(piece.replays)
        headings = {
            "Title": [piece.title] * (piece.title != Path(piece.source).stem),
            "Key": [self.key_words],
            "Metre": [grid.metre],
            "Pickup": [counted(round(grid.pickup, 3), "quarter") if grid.pickup else "none"],
            "Bars": [f"{self.bar_count:,} ({numbers.min()} to {numbers.max()}){played}"],
            "Barlines": [f"{grid.source}, {BARLINE_SOURCES[grid.source]}"],
            "Parts": [f"{part.name}, {counted(len(part.notes), 'note')}" for part in self.parts],
            "Tracks": [
                f"{track.number} {track_title(track)}{' (drums)' * track.is_drum}, "
                + counted(len(track.notes), "note")
                for track in piece.tracks
            ],
            "Caution": self.cautions,
        }
        rows = [("" if i else name, text) for name, texts in headings.items() for i, text in enumerate(texts)]
        return "\n".join([printable(piece.source), *aligned(rows, "  ")])

    def to_dict(self) -> dict[str, Any]:
        (numbers, edges, seconds), first_heard = self._bar_lists, self.first_heard_bars.tolist()
        return {
            "format_version": FORMAT_VERSION,
            "source": self.piece.source,
            "title": self.piece.title,
            **({"title_given": True} if self.piece.is_title_given else {}),
            "key": str(self.key),
            "key_sure": self.key_sure,
            "grid": self.grid.source,
            "bars_sure": self.grid.sure,
            "metre": self.grid.metre,
            "pickup": float(self.grid.pickup),
            "bar_count": self.bar_count,
            "bars": [
                {"number": number, "start": edges[bar], "end": edges[bar + 1]}
                | {"start_seconds": seconds[bar], "end_seconds": seconds[bar + 1]}
                | ({} if first_heard[bar] == bar else {"first_heard": edges[first_heard[bar]]})
                for bar, number in enumerate(numbers)
            ],
            "inner_numbers": [each._asdict() for each in self.grid.inner_numbers],
            "parts": [{"name": part.name, "note_count": len(part.notes)} for part in self.parts],
            "tracks": [
                {"number": track.number, "name": track_title(track), "note_count": len(track.notes)}
                | {"program": track.program, "drums": track.is_drum}
                for track in self.piece.tracks
            ],
            "chosen_tracks": list(self.options.get("tracks", ())),
            "cautions": self.cautions,
        }


def load_song(source: Source, **options: Unpack[SongOptions]) -> Song:
    """Read a piece, and find its parts and bars.

    Args:
        source: A path, bytes, an open file, a `symusic.Score`, a `PrettyMIDI` or a `Song`. "tunes.abc#2"
            is the second piece in a file. A `Song` keeps those of its options that are not given here.
        tracks: The names or numbers of tracks, which are merged into the only part. By default each pitched
            instrument is a part.
        beats: A file of beats in seconds, from which the bars are taken.
        metre: Such as "6/8", in place of the file's.
        downbeat: Where bar 1 starts, in quarter notes from the file's start.

    Raises:
        MotivicError: The piece cannot be read, or no bars can be found in it.
    """
    song = open_song(source, **options)
    song.grid  # noqa: B018
    return song


def open_song(source: Source | Piece, **options: Unpack[SongOptions]) -> Song:
    """As `load_song`, for jobs that can do without bars: they are sought only when they are asked for."""
    options = given_options(options)
    if not isinstance(source, Song):
        piece = source if isinstance(source, Piece) else read_piece(source)
        return Song(piece, choose_parts(piece, options.get("tracks", ())), None, options)
    if not options:
        return source
    parts = choose_parts(source.piece, options["tracks"]) if "tracks" in options else source.parts
    grid = source.fixed_grid if options.keys() == {"tracks"} else None
    return replace(source, parts=parts, fixed_grid=grid, options=source.options | options)


def given_options(options: SongOptions) -> SongOptions:
    """Only those that say something, with `tracks` as a tuple of texts."""
    if unknown := options.keys() - SongOptions.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {unknown.pop()!r}")
    given: Any = {name: value for name, value in options.items() if value is not None}
    tracks = given.pop("tracks", ())
    if tracks := tuple(map(str, [tracks] if isinstance(tracks, str | int) else tracks)):
        given["tracks"] = tracks
    return given
