"""Label tracks, as in section 5.1 of the thesis: notes cover a motif's bars, at one pitch for each motif."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import symusic

from motivic.arrays import Floats, Ints
from motivic.bars import find_grid
from motivic.bars.grid import Metre
from motivic.errors import MotivicError
from motivic.labels.barlines import on_some_bars
from motivic.labels.label_file import LabelFile
from motivic.labels.outline import are_among, point_keys, points_of
from motivic.layers.form import Form
from motivic.layers.motifs import BarLabels
from motivic.music.notes import DURATION, ONSET, PITCH, VELOCITY, Notes, as_notes, merge_notes
from motivic.music.piece import KeySignature, Track, WrittenBars
from motivic.reading.folders import PATTERNS_MARKER, export_mark
from motivic.reading.midi import BAR_MARKER, END_MARKER, LABEL_TRACK_PREFIX, read_midi
from motivic.reading.parts import group_tracks
from motivic.reading.tracks import transposed_key
from motivic.report.titles import section_titles
from motivic.song import Song, open_song
from motivic.text import motif_label

_MIDDLE_C = 60
_QUIETEST = 1  # so that the labels do not drown the music
_FEWEST_BARS = 4  # from which the others are told


def label_midi(song: Song, labels: dict[str, BarLabels], sections: Sequence[tuple[str, float]] = ()) -> bytes:
    """The song as MIDI, with its key. Reading it gives the same parts and bars.

    Args:
        song: The piece.
        labels: By a part's name, what goes into its label track.
        sections: Each one's name, for a marker, and its time in the file's quarter notes.
    """
    score, tick = _empty_score(song)
    shift, ticks = _lead_in(song), song.piece.ticks_per_quarter
    # Sequencers differ in how they read anything but ASCII.
    score.markers.extend([symusic.TextMeta(tick(start), name.replace("′", "'")) for name, start in sections])
    for track in _music_tracks(song):
        score.tracks.append(_midi_track(track, ticks, shift))
    for name, bars in labels.items():
        track = Track(0, LABEL_TRACK_PREFIX + name, _label_notes(song, name, bars))
        score.tracks.append(_midi_track(track, ticks, 0.0))
    if not labels:
        score.tracks.append(symusic.Track(export_mark(song.piece)))
    # The file's own signatures stay if they lead to the same bars. Otherwise we spell the bars out.
    for signatures in _signature_choices(song):
        score.time_signatures = [symusic.TimeSignature(tick(start), *metre) for start, metre in signatures]
        if _keeps_bars(score.dumps_midi(), song):
            break
    else:
        texts = [*(f"{BAR_MARKER}{number}" for number in song.grid.numbers), END_MARKER]
        score.markers.extend(
            [symusic.TextMeta(tick(edge), text) for edge, text in zip(song.grid.edges, texts, strict=True)]
        )
    return score.dumps_midi()


def patterns_midi(song: Song, patterns: dict[str, Ints]) -> bytes:
    """A track for each pattern, with its notes (rows of the song's) in their places, to lay over the song."""
    score, tick = _empty_score(song)
    score.markers.append(symusic.TextMeta(0, PATTERNS_MARKER))
    signatures = next(_signature_choices(song)) if song.has_bars else []
    score.time_signatures = [symusic.TimeSignature(tick(start), *metre) for start, metre in signatures]
    for label, notes in patterns.items():
        track = Track(0, f"Pattern {label}", as_notes(song.notes[notes]))
        score.tracks.append(_midi_track(track, song.piece.ticks_per_quarter, _lead_in(song)))
    return score.dumps_midi()


def _empty_score(song: Song) -> tuple[Any, Callable[[float], int]]:
    """A score with the song's tempo and key, and the function from the song's quarter notes to its ticks."""
    shift, ticks = _lead_in(song), song.piece.ticks_per_quarter
    score: Any = symusic.Score(ticks)

    def tick(quarters: float) -> int:
        return max(round((quarters + shift) * ticks), 0)

    tempo = song.piece.tempo
    for index, (start, rate) in enumerate(zip(tempo.starts, tempo.quarters_per_minute, strict=True)):
        microseconds = min(max(round(6e7 / rate), 1), 2**24 - 1)
        score.tempos.append(symusic.Tempo(tick(start) if index else 0, mspq=microseconds))
    for index, (start, fifths, mode) in enumerate(_key_signatures(song)):
        signature = transposed_key(fifths, 0)  # within seven sharps or flats
        score.key_signatures.append(
            symusic.KeySignature(tick(start) if index else 0, signature, mode == "minor")
        )
    return score, tick


def section_markers(song: Song, form: Form | None) -> list[tuple[str, float]]:
    """Each section's title, after that of any division that it opens, and the time of its first barline."""
    if not form:
        return []
    markers, grid, openings = [], song.grid, {each.start for each in form.divisions}
    for section, division, title in section_titles(form):
        bar = max(int(np.searchsorted(grid.edges, section.start + 1e-3)) - 1, 0)
        is_upbeat = grid.numbers[bar] != section.bar or (bar == 0 and grid.pickup > 0)
        bar += bool(is_upbeat and bar + 1 < len(grid))
        titles = filter(None, [division * (section.start in openings), title])
        markers.append((": ".join(titles), float(grid.edges[bar])))
    return markers


def _key_signatures(song: Song) -> list[KeySignature]:
    """The key that was found, unless the file states changes of key."""
    key, stated = song.key, song.piece.keys
    if len({each.fifths for each in stated}) < 2:
        return [KeySignature(0, key.signature, key.mode)]
    return [each._replace(mode=key.mode) if each.fifths == key.signature else each for each in stated]


def _music_tracks(song: Song) -> list[Track]:
    """The tracks. MIDI cannot say which are one instrument's staves, so we join those that a score did."""
    tracks = {track.number: track for track in song.piece.tracks}
    for name, (first, *others) in group_tracks(song.piece).items():
        if others and first.instrument:
            notes = merge_notes([first.notes, *(tracks.pop(other.number).notes for other in others)])
            tracks[first.number] = replace(first, name=name, notes=notes)
    return list(tracks.values())


def _midi_track(track: Track, ticks: int, shift: float) -> Any:
    starts = np.round((track.notes[:, ONSET] + shift) * ticks).astype(np.int32)
    ends = np.round((track.notes[:, ONSET] + track.notes[:, DURATION] + shift) * ticks).astype(np.int32)
    result: Any = symusic.Track(track.name, track.program, track.is_drum)
    result.notes = symusic.Note.from_numpy(
        starts,
        np.maximum(ends - starts, 1),
        track.notes[:, PITCH].astype(np.int8),
        track.notes[:, VELOCITY].astype(np.int8),
    )
    return result


def _signature_choices(song: Song) -> Iterator[list[tuple[float, Metre]]]:
    grid, zero = song.grid, -_lead_in(song)
    stated = [(s.start, Metre(s.numerator, s.denominator)) for s in song.piece.time_signatures]
    stated = [(start, metre) for start, metre in stated if metre.is_valid]
    if song.piece.written_bars is None and grid.source != "given" and not zero:
        yield stated
    usual = Metre.parse(grid.metre)
    spellings = {metre.quarters: metre for _, metre in stated} | {usual.quarters: usual}
    starts = np.unique(np.append(grid.edges[:-1], zero).clip(min=zero))
    lengths = np.diff(starts, append=starts[-1] + grid.quarters[-1]).round(6).tolist()
    metres = [spellings.get(length) or Metre.lasting(length) for length in lengths]
    if all(
        metre.is_valid and metre.quarters == length for metre, length in zip(metres, lengths, strict=True)
    ):
        yield [
            (starts[bar], metre) for bar, metre in enumerate(metres) if not bar or metre != metres[bar - 1]
        ]
    else:
        yield [(zero, usual)]  # no signature fits the bars of a performance


def _keeps_bars(data: bytes, song: Song) -> bool:
    try:
        grid = find_grid(read_midi(data, song.piece.source)[0])
    except MotivicError:
        return False
    if not np.array_equal(grid.numbers, song.grid.numbers):
        return False
    return np.allclose(grid.edges, song.grid.edges + _lead_in(song), rtol=0, atol=1e-3)


def _lead_in(song: Song) -> float:
    """How much later a MIDI file has the song's notes. A note list may start before 0, and MIDI cannot."""
    start = min(float(track.notes[0, ONSET]) for track in song.piece.tracks)
    return -min(start, float(song.grid.edges[0]) if song.has_bars else 0) if start < 0 else 0.0


def _label_notes(song: Song, name: str, labels: BarLabels) -> Notes:
    """A note for each labelled bar, so that a single bar is easy to move to another motif."""
    motifs = list(dict.fromkeys(filter(None, labels)))
    if len(motifs) > 128:
        raise MotivicError(f"{name} has more motifs than MIDI has pitches; write its bars as CSV")
    lowest = min(_MIDDLE_C, (128 - len(motifs)) // 12 * 12)
    edges = (song.grid.edges + _lead_in(song)).clip(min=0)
    rows = zip(edges, np.diff(edges), labels, strict=False)
    return as_notes([(*span, lowest + motifs.index(label), _QUIETEST) for *span, label in rows if label])


def read_label_midi(data: bytes, song: Song) -> LabelFile:
    """From a song with label tracks, or a file that holds one and no more."""
    piece, *others = read_midi(data, "")
    if others:
        raise MotivicError("is not one song; save it as MIDI type 1")
    if not piece.label_tracks:
        if len(piece.tracks) != 1 or not _looks_like_labels(piece.tracks[0].notes):
            raise MotivicError("has no label track; name it 'Motif labels: PART', and save as MIDI type 1")
        # Its name means nothing: the thesis's files bear that of a plug-in, or of the wrong track.
        return read_label_tracks([Track(1, "", piece.tracks[0].notes)], song)
    notes, own = points_of(piece.pitched_notes), points_of(song.piece.pitched_notes)
    own[:, 0] += _lead_in(song)
    is_in_place = are_among(point_keys(notes), np.sort(point_keys(own))).all()
    if not len(notes) or (is_in_place and np.allclose(notes[[0, -1], 0], own[[0, -1], 0], atol=0.5)):
        return read_label_tracks(piece.label_tracks, song)
    file = read_label_tracks(piece.label_tracks, open_song(piece).ruled())
    remedy = "; analyse it by itself, or leave only its label tracks in it"
    return replace(file, notes=notes, is_outlined=True, is_whole=True, remedy=remedy)


def _looks_like_labels(notes: Notes) -> bool:
    """Long notes, one at a time, where music has short ones or chords."""
    overlaps = notes[1:, ONSET] < (notes[:, ONSET] + notes[:, DURATION] / 2)[:-1]
    return bool(np.median(notes[:, DURATION]) >= 1.5 and overlaps.sum() <= len(notes) / 4)


def read_label_tracks(tracks: Sequence[Track], song: Song) -> LabelFile:
    """On the bars that the label notes were written for."""
    song, notes = _on_labelled_bars(song, merge_notes(track.notes for track in tracks)), defaultdict(list)
    for track in tracks:
        notes[track.name].append(track.notes)
    motifs = {name: _bar_labels(merge_notes(own), song) for name, own in notes.items()}
    return LabelFile(WrittenBars(song.grid.edges, song.grid.numbers), motifs)


def _on_labelled_bars(song: Song, notes: Notes) -> Song:
    """We write a note for each bar, so ours tell the bars that other options or another release found."""
    ours = notes[notes[:, VELOCITY] == _QUIETEST]
    spans = np.unique(np.cumsum(ours[:, [ONSET, DURATION]], axis=1).round(6), axis=0) - _lead_in(song)
    return song if len(spans) < _FEWEST_BARS else on_some_bars(song, *spans.T)


def _bar_labels(notes: Notes, song: Song) -> BarLabels:
    """A bar takes the label that covers most of it, if that is at least half."""
    labels: list[str | None] = [None] * len(song.grid)
    if not len(notes):
        return labels
    edges = (song.grid.edges + _lead_in(song)).clip(min=0)
    pitches = np.unique(notes[:, PITCH]).astype(int)
    cover = np.array([_covered(notes[notes[:, PITCH] == pitch], edges) for pitch in pitches]).round(3)
    clashes = np.flatnonzero((cover > 0.9).sum(axis=0) > 1)
    if len(clashes):
        raise MotivicError(f"has two label notes over bar {song.grid.numbers[clashes[0]]}; remove one")
    # Motifs count from a C, so that the others keep their numbers when one is deleted.
    lowest = pitches[0] // 12 * 12
    for bar in np.flatnonzero(cover.max(axis=0) >= 0.5):
        labels[bar] = motif_label(int(pitches[cover[:, bar].argmax()] - lowest))
    return labels


def _covered(notes: Notes, edges: Floats) -> Floats:
    """The share of each bar that lies under the notes."""
    ends = np.maximum.accumulate(notes[:, ONSET] + notes[:, DURATION])
    starts = np.maximum(notes[:, ONSET], np.append(-np.inf, ends[:-1]))
    total = np.cumsum(ends - starts)
    knots = np.column_stack([starts, ends]).ravel(), np.column_stack([total - (ends - starts), total]).ravel()
    return np.diff(np.interp(edges, *knots)) / np.diff(edges).clip(min=1e-9)
