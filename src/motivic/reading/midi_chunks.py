"""Splits a MIDI file into its tracks, and tidies each so that symusic reads it whole.

On its own, symusic drops notes after a SysEx message, cuts a track at each program change and tells
no channels. The tidy track holds only well-formed events, so damaged bytes never reach compiled code.
"""

import re
import struct
from dataclasses import dataclass, field

from motivic.errors import MotivicError
from motivic.reading.limits import check_track_count
from motivic.reading.tracks import clean_name

_NAME, _INSTRUMENT, _LYRIC, _MARKER = 0x03, 0x04, 0x05, 0x06
_END, _TEMPO, _SIGNATURE, _KEY = 0x2F, 0x51, 0x58, 0x59
_TRACK_TAG, _END_OF_TRACK = b"MTrk", b"\xff\x2f\x00"
_META, _SYSEX, _PROGRAM_CHANGE, _NOTE_ON = 0xFF, (0xF0, 0xF7), 0xC0, 0x90
_NOTHING = b"\xff\x01\x00"  # an empty text, which keeps an event's delta time and the running status
_SYSTEM_DATA_BYTES = {0xF1: 1, 0xF2: 2, 0xF3: 1}

# Notes, controllers and bends after short waits are nearly all of a file. They need no tidying.
_PLAIN_EVENTS = re.compile(rb"(?:[\x80-\xff]?[\0-\x7f][\x80-\xbf\xe0-\xef]?[\0-\x7f][\0-\x7f]){1,256}")
_QUANTITY = re.compile(rb"[\x80-\xff]{0,3}[\0-\x7f]")


@dataclass(frozen=True)
class MidiFile:
    kind: int  # 0, 1 or 2
    division: int  # ticks per quarter, or negative for SMPTE time
    chunks: list[bytes]
    missing_tracks: int  # how many more the header counts


@dataclass
class TidyTrack:
    events: bytearray = field(default_factory=bytearray)  # without program changes or an end of track
    name: str = ""
    instrument_name: str = ""
    syllables: int = 0
    programs: dict[int, int] = field(default_factory=dict)  # each channel's, at its first note
    sysex: list[bytes] = field(default_factory=list)
    least_ticks: int = 0  # the sum of the long waits, which could overflow symusic's clock


def split_midi(data: bytes) -> MidiFile:
    """A file's header and tracks. Lengths and counts are often wrong, so tracks are found by their tags."""
    # RIFF and MacBinary wrappers come before the header.
    start = data.find(b"MThd", 0, 4096)
    if start < 0:
        raise MotivicError("is not a MIDI file: it has no MThd header")
    if len(data) < start + 14:
        raise truncated("in its header")
    kind, track_count, division = struct.unpack_from(">HHh", data, start + 8)
    if kind > 2 or division == 0 or (division < 0 and division & 0xFF == 0):
        raise MotivicError("has a damaged MIDI header; export it again")
    chunks: list[bytes] = []
    position = start + 14
    while (tag := data.find(_TRACK_TAG, position)) >= 0:
        if len(chunks) >= track_count and data.find(b"MThd", position, tag) >= 0:
            break  # another file was appended
        end = _track_end(data, tag + 8)
        if end is None:
            if 0 < track_count <= len(chunks):
                break  # junk after the last track
            raise truncated(f"in track {len(chunks) + 1}")
        chunks.append(data[tag + 8 : end])
        position = end
        check_track_count(len(chunks))
    if len(chunks) < track_count and data[position:] in (b"M", b"MT", b"MTr"):
        raise truncated(f"in track {len(chunks) + 1}")
    return MidiFile(kind, division, chunks, max(track_count - len(chunks), 0))


def _track_end(data: bytes, start: int) -> int | None:
    """Where the events that begin at `start` end, or None if the file ends first."""
    claimed = start + int.from_bytes(data[start - 4 : start], "big")
    joint = data.find(_END_OF_TRACK + _TRACK_TAG, start, claimed)
    if joint >= 0:
        return joint + len(_END_OF_TRACK)
    is_whole = claimed <= len(data) and data.endswith(_END_OF_TRACK, start, claimed)
    if is_whole or claimed == len(data) or data.startswith(_TRACK_TAG, claimed):
        return claimed
    next_track = data.find(_TRACK_TAG, start)
    limit = len(data) if next_track < 0 else next_track
    last_event = data.rfind(_END_OF_TRACK[:2], start, limit)
    if last_event >= 0 and data[last_event + 2 : last_event + 3] in (b"\0", b""):
        return last_event + len(_END_OF_TRACK)
    if next_track >= 0:
        return min(claimed, next_track) if claimed > start else next_track
    return claimed if start < claimed < len(data) else None


def truncated(where: str) -> MotivicError:
    """The error for a file that ends too soon."""
    return MotivicError(f"is truncated: it ends {where}; download or export it again")


def tidy_track(chunk: bytes) -> TidyTrack:
    """A track's events in the form that symusic reads whole, and what symusic would not tell."""
    try:
        return _tidy_track(chunk)
    except (IndexError, ValueError) as error:
        raise MotivicError("has a damaged or truncated MIDI track; download or export it again") from error


def _tidy_track(chunk: bytes) -> TidyTrack:
    track = TidyTrack()
    first_notes = [chunk.find(_NOTE_ON | channel) for channel in range(16)]
    position = running = 0
    while position < len(chunk):
        if running and _data_bytes(running) == 2 and (plain := _PLAIN_EVENTS.match(chunk, position)):
            track.events += plain[0]
            position = plain.end()
            continue
        wait, start = _quantity(chunk, position)
        delta, status, event = chunk[position:start], chunk[start], _NOTHING
        if status == _META:
            if chunk[start + 1] == _END:
                break
            body, position = _sized(chunk, start + 2)
            event = _tidy_meta(track, chunk[start + 1], body)
        elif status in _SYSEX:
            body, position = _sized(chunk, start + 1)
            track.sysex.append(body)
        elif status > 0xF0:
            position = start + 1 + _SYSTEM_DATA_BYTES.get(status, 0)
        else:
            stated = status >= 0x80
            running = status if stated else running
            position = start + stated + _data_bytes(running)
            if not running or position > len(chunk):
                raise ValueError("an event lacks its status or data")
            values = bytes(min(value, 127) for value in chunk[start + stated : position])
            channel = running & 0x0F
            if len(values) == 2:
                event = chunk[start : start + stated] + values
            elif running & 0xF0 == _PROGRAM_CHANGE and (
                channel not in track.programs or position <= first_notes[channel]
            ):
                track.programs[channel] = values[0]
        track.events += delta + event
        track.least_ticks += wait
    return track


def _tidy_meta(track: TidyTrack, kind: int, body: bytes) -> bytes:
    if kind == _NAME:
        track.name = track.name or clean_name(body.decode(errors="replace"))
    elif kind == _LYRIC:
        track.syllables += 1
    elif kind == _INSTRUMENT:
        track.instrument_name = clean_name(body.decode(errors="replace"))
    elif (
        (kind == _TEMPO and len(body) == 3 and any(body))
        or (kind == _SIGNATURE and len(body) >= 2 and body[1] < 8)
        or (kind == _KEY and len(body) == 2 and not 7 < body[0] < 256 - 7 and body[1] < 2)
        or (kind == _MARKER and len(body) < 128 and body.isascii())
    ):
        body = body[:2] + b"\x18\x08" if kind == _SIGNATURE else body
        return bytes([_META, kind, len(body)]) + body
    return _NOTHING


def _data_bytes(status: int) -> int:
    return 1 if 0xC0 <= status < 0xE0 else 2


def _quantity(chunk: bytes, position: int) -> tuple[int, int]:
    """A variable-length number, and the position after it."""
    match = _QUANTITY.match(chunk, position)
    if not match:
        raise ValueError("a number runs on")
    value = 0
    for byte in match[0]:
        value = value << 7 | byte & 0x7F
    return value, match.end()


def _sized(chunk: bytes, position: int) -> tuple[bytes, int]:
    """The bytes that follow their own count, and the position after them."""
    size, start = _quantity(chunk, position)
    if start + size > len(chunk):
        raise ValueError("an event runs past its track")
    return chunk[start : start + size], start + size
