"""Writes a song as MIDI, with a label track for each analysed part."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import symusic

from motivic.bars import find_grid
from motivic.bars.metre import Metre
from motivic.errors import MotivicError
from motivic.labels.tracks import label_notes, lead_in
from motivic.motifs.results import SongAnalysis
from motivic.music.notes import DURATION, ONSET, PITCH, VELOCITY, merge_notes
from motivic.music.piece import Track
from motivic.output import atomic_path
from motivic.reading.midi import BAR_MARKER, END_MARKER, LABEL_TRACK_PREFIX, read_midi
from motivic.reading.parts import group_tracks
from motivic.song import Song


def write_label_midi(analysis: SongAnalysis, path: str | Path) -> None:
    """Reading the file gives the song's parts and bars again, and `read_labels` its motifs."""
    song = analysis.song
    shift, ticks = lead_in(song), song.piece.ticks_per_quarter
    score: Any = symusic.Score(ticks)

    def tick(quarters: float) -> int:
        return max(round((quarters + shift) * ticks), 0)

    tempo = song.piece.tempo
    for index, (start, rate) in enumerate(zip(tempo.starts, tempo.quarters_per_minute, strict=True)):
        microseconds = min(max(round(6e7 / rate), 1), 2**24 - 1)
        score.tempos.append(symusic.Tempo(tick(start) if index else 0, mspq=microseconds))
    for track in _music_tracks(song):
        score.tracks.append(_midi_track(track, ticks, shift))
    for part in analysis.parts:
        labels = Track(0, LABEL_TRACK_PREFIX + part.part.name, label_notes(song, part))
        score.tracks.append(_midi_track(labels, ticks, 0.0))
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
    with atomic_path(path) as partial:
        partial.write_bytes(score.dumps_midi())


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
    grid, zero = song.grid, -lead_in(song)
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
    edges = song.grid.edges + lead_in(song)
    return np.array_equal(grid.numbers, song.grid.numbers) and np.allclose(
        grid.edges, edges, rtol=0, atol=1e-3
    )
