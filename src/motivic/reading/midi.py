"""Standard MIDI files.

symusic pairs the notes, quickly. On its own it loses or refuses notes in about one odd file in twenty, so
`midi_chunks` tidies the bytes first, and notes that are never released are mended here.
"""

import re
import struct
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motivic.music.notes import DURATION, ONSET, PITCH, Notes, merge_notes
from motivic.music.piece import KeySignature, Piece, TimeSignature, Track, WrittenBars
from motivic.reading.limits import check_length, check_note_count
from motivic.reading.midi_chunks import TidyTrack, split_midi, tidy_track, truncated
from motivic.reading.tracks import checked_notes, replays_by_number, tempo_map

LABEL_TRACK_PREFIX = "Motif labels: "
# We write these markers where time signatures alone would not bring the same bars back.
BAR_MARKER, END_MARKER = "Motivic bar ", "Motivic end"
_BAR_MARKER = re.compile(BAR_MARKER + r"(-?\d{1,9})")
_LABEL_TRACK = re.compile(r"(?:motif[ _]?)?labels?(?:\s*[:_-]\s*(.*)|)", re.IGNORECASE)

_DRUM_CHANNEL, _GM2_DRUM_BANK, _XG_DRUM_BANK = 9, 120, 127
_XG_ON = re.compile(rb"\x43.\x4c\x00\x00\x7e", re.DOTALL)
_GS_DRUM_PART = re.compile(rb"\x41.\x42\x12\x40([\x11-\x1f])\x15[\x01\x02]", re.DOTALL)
_BANK_SELECT, _SUSTAIN_PEDAL = 0, 64

_HEADER = b"MThd" + struct.pack(">IHHH", 6, 0, 1, 480) + b"MTrk"
# symusic tells a track's program but not its channel, so each channel plays the program of its own number.
_OPENING = b"".join(bytes([0, 0xC0 | channel, channel]) for channel in range(16))
_CLOSING_MARKER, _END = b"\x01\xff\x06\x01.", b"\x00\xff\x2f\x00"
_RELEASES = [b"".join(bytes([0, 0x80 | channel, key, 0]) for key in range(128)) for channel in range(16)]
_MAX_TICKS = 2**31 - 2


@dataclass(frozen=True)
class _ParsedTrack:
    """Times are in ticks."""

    notes: dict[int, Notes]  # by channel
    banks: dict[int, set[int]]  # the sound banks that each channel plays
    tempos: list[tuple[int, float]]
    signatures: list[tuple[int, int, int]]
    keys: list[tuple[int, int, int]]  # time, sharps, and 1 for minor
    markers: list[tuple[int, str]]
    pedal: list[NDArray[np.float64]]  # for each channel, rows of (down, up)


def is_midi(data: bytes) -> bool:
    """Whether the first bytes of a file are those of a MIDI file, bare or in a RIFF wrapper."""
    return data.startswith(b"MThd") or (data.startswith(b"RIFF") and data[8:12] == b"RMID")


def read_midi(data: bytes, source: str) -> list[Piece]:
    """Read a MIDI file.

    Args:
        data: The file's bytes.
        source: Its name, which also gives the title.

    Returns:
        One piece, or one for each sequence of a type 2 file.
    """
    file = split_midi(data)
    ticks = _ticks_per_quarter(file.division)
    tracks, note_count = [], 0
    for chunk in file.chunks:
        tidy = tidy_track(chunk)
        parsed = _parse_track(tidy, ticks)
        note_count += sum(map(len, parsed.notes.values()))
        check_note_count(note_count)
        tracks.append((tidy, parsed))
    sequences = [[track] for track in tracks if track[1].notes] if file.kind == 2 else [tracks]
    pieces = [_piece(sequence, source, ticks, clock_time=file.division < 0) for sequence in sequences]
    if not file.missing_tracks:
        return pieces
    counts = f"{len(tracks)} of its {len(tracks) + file.missing_tracks} tracks"
    if not note_count:
        raise truncated(f"after {counts}")
    doubt = f"The file holds only {counts}. They are whole, so the count is taken to be wrong."
    return [replace(piece, doubts=(doubt,)) for piece in pieces]


def _ticks_per_quarter(division: int) -> float:
    if division > 0:
        return division
    # SMPTE time counts frames. We call half a second a quarter, as the default tempo does.
    frames_per_second = -(division >> 8)
    return (29.97 if frames_per_second == 29 else frames_per_second) * (division & 0xFF) / 2


def _piece(
    chunks: list[tuple[TidyTrack, _ParsedTrack]], source: str, ticks: float, clock_time: bool
) -> Piece:
    tracks, label_tracks = _tracks(chunks, ticks)
    timed = [] if clock_time else [parsed for _, parsed in chunks]
    signatures = [
        TimeSignature(tick / ticks, *metre) for parsed in timed for tick, *metre in parsed.signatures
    ]
    markers = {
        tick / ticks: text
        for parsed in timed
        for tick, text in parsed.markers
        if text == END_MARKER or _BAR_MARKER.fullmatch(text)
    }
    bars = _marked_bars(markers)
    return Piece(
        source,
        Path(source).stem,
        tuple(tracks),
        tempo_map((tick / ticks, rate) for parsed in timed for tick, rate in parsed.tempos),
        tuple(sorted(signatures, key=lambda signature: signature.start)),
        bars,
        clock_time=clock_time,
        ticks_per_quarter=max(round(ticks), 1),
        label_tracks=tuple(label_tracks),
        keys=_keys([parsed for _, parsed in chunks], ticks),
        replays=replays_by_number(bars, tracks),
        pedal=_joined([presses for _, parsed in chunks for presses in parsed.pedal]) / ticks,
    )


def _keys(tracks: list[_ParsedTrack], ticks: float) -> tuple[KeySignature, ...]:
    """The changes of key in the first track that has any. Later ones may be of transposing instruments."""
    stated = {tick: key for tick, *key in next((track.keys for track in tracks if track.keys), [])}
    keys: list[KeySignature] = []
    for tick, (fifths, is_minor) in sorted(stated.items()):
        key = KeySignature(tick / ticks, fifths, "minor" if is_minor else "major")
        if not keys or key[1:] != keys[-1][1:]:
            keys.append(key)
    return tuple(keys)


def _joined(presses: list[NDArray[np.float64]]) -> NDArray[np.float64]:
    """The times at which any channel's pedal is down, as rows of (down, up) that do not overlap."""
    rows = np.concatenate([np.empty((0, 2)), *presses])
    downs, ups = np.sort(rows[rows[:, 1] > rows[:, 0]], axis=0).T
    lifted = downs[1:] >= ups[:-1]
    return np.column_stack([np.append(downs[:1], downs[1:][lifted]), np.append(ups[:-1][lifted], ups[-1:])])


def _marked_bars(markers: dict[float, str]) -> WrittenBars | None:
    bars = {
        start: int(match[1])
        for start, text in sorted(markers.items())
        if (match := _BAR_MARKER.fullmatch(text))
    }
    if not bars or markers[max(markers)] != END_MARKER:
        return None
    return WrittenBars(np.array([*bars, max(markers)]), np.array(list(bars.values())))


def _tracks(chunks: list[tuple[TidyTrack, _ParsedTrack]], ticks: float) -> tuple[list[Track], list[Track]]:
    """The tracks of music, one for each channel that a chunk plays, and the tracks of labels."""
    shared_programs = {channel: program for tidy, _ in chunks for channel, program in tidy.programs.items()}
    drum_channels, drum_banks = _drum_setup([message for tidy, _ in chunks for message in tidy.sysex])
    music_chunks = sum(
        bool(parsed.notes) and not _LABEL_TRACK.fullmatch(tidy.name) for tidy, parsed in chunks
    )
    tracks: list[Track] = []
    label_tracks: list[Track] = []
    for tidy, parsed in chunks:
        notes = {
            channel: checked_notes(rows / (ticks, ticks, 1, 1)) for channel, rows in parsed.notes.items()
        }
        if label := _LABEL_TRACK.fullmatch(tidy.name):
            label_tracks.append(Track(len(label_tracks) + 1, label[1] or "", merge_notes(notes.values())))
            continue
        # A chunk that holds the whole band bears the song's name. Any other is one player's.
        whole_band = music_chunks == 1 and len(notes) > 1
        name = "" if whole_band else tidy.name or tidy.instrument_name
        players: dict[int, int] = {}
        for channel, rows in notes.items():
            number = len(tracks) + 1
            program = tidy.programs.get(channel, shared_programs.get(channel, 0))
            is_drum = channel in drum_channels or parsed.banks[channel] <= drum_banks
            instrument = players.setdefault(program, number) if name and not is_drum else None
            syllables = tidy.syllables if len(notes) == 1 else 0  # lyrics do not say which channel sings
            tracks.append(Track(number, name, rows, program, is_drum, instrument, syllables=syllables))
    return tracks, label_tracks


def _drum_setup(sysex: list[bytes]) -> tuple[set[int], set[int]]:
    """The channels and the banks that play drums, by the General MIDI, Roland GS and Yamaha XG standards."""
    channels, banks = {_DRUM_CHANNEL}, {_GM2_DRUM_BANK}
    for message in sysex:
        if _XG_ON.match(message):
            banks.add(_XG_DRUM_BANK)
        elif match := _GS_DRUM_PART.match(message):
            block = match[1][0] & 0x0F  # GS counts the usual drum channel first
            channels.add(block - 1 if block <= _DRUM_CHANNEL else block)
    return channels, banks


def _parse_track(track: TidyTrack, ticks_per_quarter: float) -> _ParsedTrack:
    import symusic  # only now, which spares those who read scores its start-up time

    if track.least_ticks > _MAX_TICKS:
        check_length(np.inf)
    # symusic drops a note that is never released, so we release every key after the end, and again
    # as long as that finds notes.
    releases = b"".join(_RELEASES[channel] for channel in range(16) if 0x90 | channel in track.events)
    repeats = 1
    # It also drops a channel without notes, pedal and all, so those with controllers get one after the end.
    stand_ins = b"".join(
        bytes([0, 0x90 | c, 0, 1, 0, 0x80 | c, 0, 0]) for c in range(16) if 0xB0 | c in track.events
    )
    while True:
        events = b"".join([_OPENING, track.events, _CLOSING_MARKER, releases, stand_ins, _END])
        score: Any = symusic.Score.from_midi(_HEADER + struct.pack(">I", len(events)) + events)
        check_note_count(score.note_num())
        markers = sorted((marker.time, marker.text) for marker in score.markers)
        end = markers.pop()[0]
        notes = {channel.program: rows for channel in score.tracks if len(rows := _rows(channel, end))}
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
    return _ParsedTrack(
        dict(sorted(notes.items())),
        {
            channel.program: _banks(channel, notes[channel.program])
            for channel in score.tracks
            if channel.program in notes
        },
        [(tempo.time, tempo.qpm) for tempo in score.tempos],
        [(metre.time, metre.numerator, metre.denominator) for metre in score.time_signatures],
        [(key.time, key.key, key.tonality) for key in score.key_signatures],
        markers,
        [_pedal_presses(channel, end) for channel in score.tracks if channel.program != _DRUM_CHANNEL],
    )


def _rows(channel: Any, end: int) -> Notes:
    columns = channel.notes.numpy()
    rows = np.array([columns[name] for name in ("time", "duration", "pitch", "velocity")], dtype=np.float64).T
    return rows[rows[:, ONSET] < end]


def _banks(channel: Any, notes: Notes) -> set[int]:
    controls = channel.controls.numpy()
    selects = controls["number"] == _BANK_SELECT
    times, banks = controls["time"][selects], [0, *controls["value"][selects].tolist()]
    first, last = np.searchsorted(times, [notes[:, ONSET].min(), notes[:, ONSET].max()], side="right")
    return set(banks[first : last + 1])


def _pedal_presses(channel: Any, end: int) -> NDArray[np.float64]:
    controls = channel.controls.numpy()
    moves = np.flatnonzero(controls["number"] == _SUSTAIN_PEDAL)
    is_down = np.concatenate([[False], controls["value"][moves] >= 64, [False]])
    return np.append(controls["time"][moves], float(end))[np.diff(is_down)].reshape(-1, 2)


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
