"""Builds MIDI files byte by byte, for the forms that no library writes."""

import struct

END = b"\x00\xff\x2f\x00"


def quantity(value):
    groups = [value & 0x7F]
    while value := value >> 7:
        groups.append(value & 0x7F | 0x80)
    return bytes(reversed(groups))


def meta(kind, body):
    return bytes([0xFF, kind]) + quantity(len(body)) + body


def name(text):
    return (0, meta(0x03, text.encode() if isinstance(text, str) else text))


def tempo(quarter, rate):
    return (quarter, meta(0x51, round(6e7 / rate).to_bytes(3, "big")))


def signature(quarter, numerator, denominator):
    return (quarter, meta(0x58, bytes([numerator, denominator.bit_length() - 1, 24, 8])))


def on(quarter, pitch, channel=0, velocity=80):
    return (quarter, bytes([0x90 | channel, pitch, velocity]))


def off(quarter, pitch, channel=0):
    return (quarter, bytes([0x80 | channel, pitch, 0]))


def program(quarter, number, channel=0):
    return (quarter, bytes([0xC0 | channel, number]))


def play(notes, channel=0):
    """The events of rows of (onset, duration, pitch, velocity)."""
    releases = [off(onset + duration, pitch, channel) for onset, duration, pitch, _ in notes]
    return releases + [on(onset, pitch, channel, velocity) for onset, _, pitch, velocity in notes]


def chunk(tag, body):
    return tag + struct.pack(">I", len(body)) + body


def midi(*tracks, kind=1, ticks=480, division=None, end=END):
    """Each track is a list of (quarter, bytes). Events at one time keep their order."""
    data = chunk(b"MThd", struct.pack(">HHH", kind, len(tracks), division or ticks))
    for events in tracks:
        body, now = bytearray(), 0
        for quarter, message in sorted(events, key=lambda event: event[0]):
            body += quantity(round(quarter * ticks) - now) + message
            now = round(quarter * ticks)
        data += chunk(b"MTrk", body + end)
    return data
