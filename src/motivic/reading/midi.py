"""Standard MIDI files."""

from pathlib import Path

import numpy as np
import symusic

from motivic.music.notes import as_notes
from motivic.music.piece import Piece, TempoMap, TimeSignature, Track


def read_midi(data: bytes, source: str) -> list[Piece]:
    score = symusic.Score.from_midi(data)
    ticks = score.ticks_per_quarter
    tracks = []
    for number, track in enumerate(score.tracks, 1):
        columns = track.notes.numpy()
        rows = [columns["time"] / ticks, columns["duration"] / ticks, columns["pitch"], columns["velocity"]]
        tracks.append(
            Track(number, track.name, as_notes(np.column_stack(rows)), track.program, track.is_drum)
        )
    tempos = {0.0: 120.0} | {tempo.time / ticks: tempo.qpm for tempo in score.tempos}
    signatures = tuple(
        TimeSignature(s.time / ticks, s.numerator, s.denominator) for s in score.time_signatures
    )
    tempo = TempoMap(np.array(list(tempos)), np.array(list(tempos.values())))
    return [Piece(source, Path(source).stem, tuple(tracks), tempo, signatures)]
