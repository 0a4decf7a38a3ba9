"""Gives the beats of a performance their note values."""

import numpy as np

from motivic.bars.downbeats import evidence_at, free_barlines, likely_metre
from motivic.bars.ensemble import Ensemble
from motivic.bars.grid import MAX_BARS, Beats
from motivic.bars.metre import Metre
from motivic.bars.network import Hearing, listen
from motivic.bars.phase import COMMON_DIVISIONS, regularity
from motivic.bars.tracking import track_pulse
from motivic.errors import MotivicError
from motivic.music.piece import TempoMap

_MAX_HOURS = MAX_BARS // 2000
_USUAL_TEMPO = 90.0  # quarters per minute
_TEMPO_WEIGHT = 2.0


def track_beats(music: Ensemble, tempo: TempoMap) -> Beats | None:
    """The pulse, counted 0, 1, 2 ..., or None where the notes have none."""
    seconds = tempo.seconds(music.onsets)
    if not np.ptp(seconds) < 3600 * _MAX_HOURS:
        raise MotivicError(f"is a performance of over {_MAX_HOURS} hours, which is the limit")
    pulse = track_pulse(seconds, music.weights)
    if len(pulse) < 4:
        return None
    beats = Beats(tempo.quarters(pulse), np.arange(len(pulse), dtype=np.float64))
    return beats if _is_real(beats, music) else None


def _is_real(pulse: Beats, music: Ensemble) -> bool:
    """The tracker bends to fit any notes, but only a real pulse still fits them once it is smoothed."""
    kernel = np.convolve(np.ones(5), np.ones(5)) / 25
    smooth = np.convolve(np.pad(pulse.times, 4, "reflect", reflect_type="odd"), kernel, "valid")
    straight = music.straightened(Beats(smooth, pulse.quarters))
    # Random notes score about the first term, and stay under the sum.
    gaps = np.minimum(np.diff(straight.attacks), 4)
    chance = 0.42 * np.sqrt(gaps.mean()) + 1.5 / np.sqrt(len(gaps)) if len(gaps) else 1.0
    return bool(regularity(straight)[COMMON_DIVISIONS].max() > min(chance, 0.9))


def is_ternary(music: Ensemble, beats: Beats) -> bool:
    """Whether the beats, counted 0, 1, 2 ..., divide in three."""
    divisions = regularity(music.straightened(beats))
    return bool(divisions[3] > max(divisions[2], divisions[4]) + 0.05)


def choose_beat_value(
    music: Ensemble, pulse: Beats, tempo: TempoMap, metre: Metre | None
) -> tuple[Beats, Hearing]:
    """Take the pulse as the note value that gives a usual tempo and the clearest downbeats."""
    period = float(np.median(np.diff(tempo.seconds(pulse.times))))
    values = (1.0, 1.5, 3.0) if is_ternary(music, pulse) else (0.5, 1.0, 2.0)
    readings = []
    for value in values:
        strangeness = np.log2(60 * value / period / _USUAL_TEMPO) ** 2
        if strangeness < 1.5 or value == 1:
            beats = Beats(pulse.times, pulse.quarters * value)
            straight = music.straightened(beats)
            hearing = listen(straight.pitched, straight.drums, 0.0)
            readings.append((_clarity(hearing, metre) - _TEMPO_WEIGHT * strangeness, beats, hearing))
    return max(readings, key=lambda reading: reading[0])[1:]


def _clarity(hearing: Hearing, metre: Metre | None) -> float:
    metre = metre or likely_metre(hearing)
    return float(evidence_at(hearing, metre, free_barlines(hearing, metre).times).mean())
