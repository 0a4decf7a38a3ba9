"""Standard MIDI files."""

import re
from pathlib import Path

import numpy as np

from motivic.music.notes import merge_notes
from motivic.music.piece import Piece, TimeSignature, Track, WrittenBars
from motivic.reading.limits import check_note_count
from motivic.reading.midi_chunks import TidyTrack, split_midi, tidy_track
from motivic.reading.midi_notes import ParsedTrack, parse_track
from motivic.reading.tracks import checked_notes, tempo_map

LABEL_TRACK_PREFIX = "Motif labels: "
# We write these markers where time signatures alone would not bring the same bars back.
BAR_MARKER, END_MARKER = "Motivic bar ", "Motivic end"
_BAR_MARKER = re.compile(BAR_MARKER + r"(-?\d{1,9})")
_LABEL_TRACK = re.compile(r"(?:motif[ _]?)?labels?(?:\s*[:_-]\s*(.*)|)", re.IGNORECASE)

_DRUM_CHANNEL, _GM2_DRUM_BANK, _XG_DRUM_BANK = 9, 120, 127
_XG_ON = re.compile(rb"\x43.\x4c\x00\x00\x7e", re.DOTALL)
_GS_DRUM_PART = re.compile(rb"\x41.\x42\x12\x40([\x11-\x1f])\x15[\x01\x02]", re.DOTALL)


def read_midi(data: bytes, source: str) -> list[Piece]:
    """One piece, or one for each sequence of a type 2 file."""
    file = split_midi(data)
    ticks = _ticks_per_quarter(file.division)
    tracks, note_count = [], 0
    for chunk in file.chunks:
        tidy = tidy_track(chunk)
        parsed = parse_track(tidy, ticks)
        note_count += sum(map(len, parsed.notes.values()))
        check_note_count(note_count)
        tracks.append((tidy, parsed))
    sequences = [[track] for track in tracks if track[1].notes] if file.kind == 2 else [tracks]
    return [_piece(sequence, source, ticks, clock_time=file.division < 0) for sequence in sequences]


def _ticks_per_quarter(division: int) -> float:
    if division > 0:
        return division
    # SMPTE time counts frames. We call half a second a quarter, as the default tempo does.
    frames_per_second = -(division >> 8)
    return (29.97 if frames_per_second == 29 else frames_per_second) * (division & 0xFF) / 2


def _piece(chunks: list[tuple[TidyTrack, ParsedTrack]], source: str, ticks: float, clock_time: bool) -> Piece:
    tracks, label_tracks = _tracks(chunks, ticks)
    timed = [] if clock_time else [parsed for _, parsed in chunks]
    signatures = [
        TimeSignature(tick / ticks, *metre) for parsed in timed for tick, *metre in parsed.signatures
    ]
    return Piece(
        source,
        Path(source).stem,
        tuple(tracks),
        tempo_map((tick / ticks, rate) for parsed in timed for tick, rate in parsed.tempos),
        tuple(sorted(signatures, key=lambda signature: signature.start)),
        _marked_bars(
            {tick / ticks: text for parsed in timed for tick, text in parsed.markers if "Motivic" in text}
        ),
        clock_time=clock_time,
        ticks_per_quarter=max(round(ticks), 1),
        label_tracks=tuple(label_tracks),
    )


def _marked_bars(markers: dict[float, str]) -> WrittenBars | None:
    bars = {
        start: int(match[1])
        for start, text in sorted(markers.items())
        if (match := _BAR_MARKER.fullmatch(text))
    }
    if not bars or markers[max(markers)] != END_MARKER:
        return None
    return WrittenBars(np.array([*bars, max(markers)]), np.array(list(bars.values())))


def _tracks(chunks: list[tuple[TidyTrack, ParsedTrack]], ticks: float) -> tuple[list[Track], list[Track]]:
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
            tracks.append(Track(number, name, rows, program, is_drum, instrument))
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
