"""Pairs a MIDI track's note-ons with their note-offs, losing none."""

import struct
from dataclasses import dataclass
from typing import Any

import numpy as np
import symusic
from numpy.typing import NDArray

from motivic.music.notes import DURATION, ONSET, PITCH, Notes
from motivic.reading.limits import check_length, check_note_count
from motivic.reading.midi_chunks import TidyTrack

_HEADER = b"MThd" + struct.pack(">IHHH", 6, 0, 1, 480) + b"MTrk"
# symusic tells a track's program but not its channel, so each channel plays the program of its own number.
_OPENING = b"".join(bytes([0, 0xC0 | channel, channel]) for channel in range(16))
_CLOSING_MARKER, _END = b"\x01\xff\x06\x01.", b"\x00\xff\x2f\x00"
_RELEASE_ALL = b"".join(bytes([0, 0x80 | channel, pitch, 0]) for channel in range(16) for pitch in range(128))
_MAX_TICKS = 2**31 - 2


@dataclass(frozen=True)
class ParsedTrack:
    """Times are in ticks."""

    notes: dict[int, Notes]  # by channel
    banks: dict[int, set[int]]  # the sound banks that each channel plays
    tempos: list[tuple[int, float]]
    signatures: list[tuple[int, int, int]]
    markers: list[tuple[int, str]]


def parse_track(track: TidyTrack, ticks_per_quarter: float) -> ParsedTrack:
    if track.least_ticks > _MAX_TICKS:
        check_length(np.inf)
    # symusic drops a note that is never released, so we release every key after the end, and again
    # as long as that finds notes.
    releases, repeats = _RELEASE_ALL, 1
    while True:
        events = b"".join([_OPENING, track.events, _CLOSING_MARKER, releases, _END])
        score: Any = symusic.Score.from_midi(_HEADER + struct.pack(">I", len(events)) + events)
        check_note_count(score.note_num())
        markers = sorted((marker.time, marker.text) for marker in score.markers)
        end = markers.pop()[0]
        notes = {channel.program: _rows(channel) for channel in score.tracks if len(channel.notes)}
        if end < 0 or any(rows[:, ONSET].min() < 0 for rows in notes.values()):
            check_length(np.inf)
        hanging = {channel: _hanging_by_pitch(rows, end) for channel, rows in notes.items()}
        if all(counts.max() < repeats for counts in hanging.values()):
            break
        releases = b"".join(
            bytes([0, 0x80 | channel, pitch, 0]) * (8 * int(counts[pitch]))
            for channel, counts in hanging.items()
            for pitch in np.flatnonzero(counts)
        )
        repeats *= 8
    for channel, counts in hanging.items():
        for pitch in np.flatnonzero(counts):
            _pair_again(notes[channel], int(pitch), end, ticks_per_quarter)
    return ParsedTrack(
        dict(sorted(notes.items())),
        {channel.program: _banks(channel) for channel in score.tracks if len(channel.notes)},
        [(tempo.time, tempo.qpm) for tempo in score.tempos],
        [(metre.time, metre.numerator, metre.denominator) for metre in score.time_signatures],
        markers,
    )


def _rows(channel: Any) -> Notes:
    columns = channel.notes.numpy()
    return np.array([columns[name] for name in ("time", "duration", "pitch", "velocity")], dtype=np.float64).T


def _banks(channel: Any) -> set[int]:
    controls = channel.controls.numpy()
    selects = controls["number"] == 0
    times, banks = controls["time"][selects], [0, *controls["value"][selects].tolist()]
    first, last = np.searchsorted(
        times, sorted([channel.notes[0].time, channel.notes[-1].time]), side="right"
    )
    return set(banks[first : last + 1])


def _hanging_by_pitch(notes: Notes, end: int) -> NDArray[np.int64]:
    return np.bincount(notes[notes[:, ONSET] + notes[:, DURATION] == end, PITCH].astype(int), minlength=1)


def _pair_again(notes: Notes, pitch: int, end: int, ticks_per_quarter: float) -> None:
    """Mend the lengths of a key that lacks a release, since pairing in order stretches all its later notes.

    A note ends at the first release before the key is struck again. Without one, it lasts up to a quarter.
    """
    rows = np.flatnonzero(notes[:, PITCH] == pitch)
    onsets = notes[rows, ONSET]
    releases = onsets + notes[rows, DURATION]
    release, restrike = _next_after(releases[releases < end], onsets), _next_after(onsets, onsets)
    released = np.isfinite(release) & (release <= restrike)
    ends = np.where(released, release, np.minimum(restrike, onsets + ticks_per_quarter))
    notes[rows, DURATION] = ends - onsets


def _next_after(times: NDArray[np.float64], moments: NDArray[np.float64]) -> NDArray[np.float64]:
    times = np.append(np.sort(times), np.inf)
    return times[np.searchsorted(times, moments, side="right")]
