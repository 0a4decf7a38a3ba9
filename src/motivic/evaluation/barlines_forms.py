"""The ways in which barred music reaches users as MIDI. A form is None where it does not apply."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import symusic
from numpy.random import Generator
from numpy.typing import NDArray

from motivic.bars.grid import COMMON_TIME, Beats, Metre
from motivic.bars.notation import MetreChange, metre_changes
from motivic.evaluation.barlines_data import Reference
from motivic.music.notes import ONSET
from motivic.reading.midi import read_midi

Times = NDArray[np.float64]

_TICKS = 480
_DRIFT = 0.08  # the most that a performance strays from its own tempo
_JITTER_SECONDS = 0.012


def pickup_marked(reference: Reference, _: Generator) -> Reference:
    """A pickup has a signature of its own, as notation programs write it."""
    start = _opening(reference)
    return _saved(reference, lambda times: times - start, _signatures(reference, start, start))


def pickup_after_rests(reference: Reference, _: Generator) -> Reference:
    """Rests fill a pickup's bar, as sequencers write it."""
    start = reference.barlines[0]
    return _saved(reference, lambda times: times - start, _signatures(reference, start, start))


def pickup_unmarked(reference: Reference, _: Generator) -> Reference | None:
    """A pickup starts at tick 0, under the signature of a full bar."""
    start = _opening(reference)
    if start == reference.barlines[0]:
        return None
    return _saved(
        reference, lambda times: times - start, _signatures(reference, reference.barlines[0], start)
    )


def false_common_time(reference: Reference, _: Generator) -> Reference | None:
    """Triple or compound time under the default 4/4."""
    if reference.metre.numerator % 3:
        return None
    return _saved(reference, lambda times: times - reference.barlines[0], [MetreChange(0, COMMON_TIME)])


def unsigned_and_shifted(reference: Reference, random: Generator) -> Reference:
    silence = random.uniform(0, 4) - reference.barlines[0]
    return _saved(reference, lambda times: times + silence, [])


def performed(reference: Reference, random: Generator) -> Reference:
    """In plain seconds under a false 120 quarters a minute and 4/4, with drifting tempo and uneven notes."""
    onsets = np.concatenate([track.notes[:, ONSET] for track in reference.piece.tracks])
    quarters = np.arange(min(onsets.min(), reference.barlines[0]) - 1, onsets.max() + 9)
    waves = np.sin(2 * np.pi * (quarters[:, None] / random.uniform(16, 160, 3) + random.random(3)))
    stretch = random.uniform(0.95, 1.05) * (1 + _DRIFT * waves.mean(axis=1))
    seconds = np.cumsum(np.diff(reference.piece.tempo.seconds(quarters)) * stretch[1:])
    beats = Beats(2 * np.append(0, seconds), quarters)

    tracks = []
    for track in reference.piece.tracks:
        notes = track.notes.copy()
        notes[:, ONSET] += random.normal(0, _JITTER_SECONDS / np.diff(seconds).mean(), len(notes))
        tracks.append(replace(track, notes=notes))
    uneven = replace(reference, piece=replace(reference.piece, tracks=tuple(tracks)))
    return replace(_saved(uneven, beats.to_file, [MetreChange(0, COMMON_TIME)]), beats=beats)


def _opening(reference: Reference) -> float:
    """The first note, unless only a short rest comes before it in its bar."""
    first = min(track.notes[0, ONSET] for track in reference.piece.tracks)
    rest = np.floor(4 * (first - reference.barlines[0]) + 0.01) / 4
    return float(reference.barlines[0] + (rest if rest > 0.5 else 0))


def _signatures(reference: Reference, first_barline: float, origin: float) -> list[MetreChange]:
    """A signature wherever the length of the bars changes, with times counted from `origin`."""
    spelled = {change.metre.quarters: change.metre for change in metre_changes(reference.piece)}
    spelled[reference.metre.quarters] = reference.metre
    edges = np.append(first_barline, reference.barlines[1:])
    lengths = np.diff(edges).round(4)
    return [
        MetreChange(max(edges[bar] - origin, 0), spelled.get(lengths[bar]) or Metre.lasting(lengths[bar]))
        for bar in np.flatnonzero(np.diff(lengths, prepend=0))
    ]


def _saved(
    reference: Reference, move: Callable[[Times], Times], signatures: Sequence[MetreChange]
) -> Reference:
    """The piece, moved in time, written as MIDI and read again."""
    score: Any = symusic.Score(_TICKS)
    score.tempos.append(symusic.Tempo(0, 120))
    for change in signatures:
        score.time_signatures.append(symusic.TimeSignature(round(change.start * _TICKS), *change.metre))
    for track in reference.piece.tracks:
        onset, duration, pitch, velocity = track.notes.T
        start, end = np.rint(np.maximum(move(np.array([onset, onset + duration])), 0) * _TICKS).astype(
            np.int32
        )
        notes = symusic.Note.from_numpy(
            start, np.maximum(end - start, 1), pitch.astype(np.int8), velocity.astype(np.int8)
        )
        score.tracks.append(symusic.Track(track.name, track.program, track.is_drum, notes))
    piece = read_midi(score.dumps_midi(), reference.piece.source)[0]
    return replace(reference, piece=piece, barlines=move(reference.barlines))
