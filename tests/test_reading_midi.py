import struct

import numpy as np
import pytest
from midi_bytes import chunk, meta, midi, name, off, on, play, program, signature, tempo

from motivic import MotivicError, load_song
from motivic.reading import choose_parts, read_pieces

SCALE = [(i, 1, pitch, 80) for i, pitch in enumerate((60, 62, 64, 65, 67, 69, 71, 72))]
LOW = [(onset, duration, pitch - 24, velocity) for onset, duration, pitch, velocity in SCALE]
PLAIN = midi([signature(0, 4, 4)], play(SCALE))
SYSEX = b"\xf0\x05\x7e\x7f\x09\x01\xf7"


@pytest.fixture
def read(tmp_path):
    def read(data, file="song.mid"):
        (tmp_path / file).write_bytes(data)
        (piece,) = read_pieces(tmp_path / file)
        return piece

    return read


def rows(notes):
    return [tuple(row) for row in notes.tolist()]


def with_running_status(interruption):
    events = [(0, b"\x90\x00\x00")]
    for onset, duration, pitch, velocity in SCALE:
        events += [
            (onset, interruption),
            (onset, bytes([pitch, velocity])),
            (onset + duration, bytes([pitch, 0])),
        ]
    return midi(events)


SAME_MUSIC = {
    "type0.mid": midi(play(SCALE), kind=0),
    "coarse.MID": midi(play(SCALE), ticks=1),
    "fine.midi": midi(play(SCALE), ticks=32767),
    "karaoke.kar": midi([(0, meta(1, b"@KMIDI KARAOKE FILE"))], play(SCALE)),
    "no_extension": PLAIN,
    "曲 é.mid": PLAIN,
    "riff.rmi": b"RIFF"
    + struct.pack("<I", len(PLAIN) + 12)
    + b"RMIDdata"
    + struct.pack("<I", len(PLAIN))
    + PLAIN,
    "junk.mid": PLAIN + b"downloaded from somewhere",
    "chunk_after.mid": PLAIN + chunk(b"XFIH", b"abc"),
    "chunk_before.mid": PLAIN[:14] + chunk(b"XFIH", b"abc") + PLAIN[14:],
    "too_many_tracks.mid": PLAIN[:11] + b"\x05" + PLAIN[12:],
    "too_few_tracks.mid": PLAIN[:11] + b"\x01" + PLAIN[12:],
    "no_count.mid": PLAIN[:11] + b"\x00" + PLAIN[12:],
    "header_length.mid": PLAIN[:7] + b"\x00" + PLAIN[8:],
    "junk_between.mid": PLAIN.replace(b"\x00MTrk", b"\x00\x00\x00\xffMTrk"),
    "tag_in_a_text.mid": midi([(0, meta(1, b"MTrk, MThd")), *play(SCALE)]),
    "no_last_byte.mid": PLAIN[:-1],
    **{
        f"track_at_{at}_claims_{size}.mid": PLAIN[: at + 4] + struct.pack(">I", size) + PLAIN[at + 8 :]
        for at in (14, PLAIN.rindex(b"MTrk"))
        for size in (0, 5, 15, len(PLAIN) - 22, 2**32 - 1)
    },
    "no_end.mid": midi(play(SCALE), end=b""),
    "far_end.mid": midi(play(SCALE), end=b"\xff\xff\xff\x7f\xff\x2f\x00"),
    "bad_key.mid": midi([(0, meta(0x59, b"\x63\x09")), *play(SCALE)]),
    "bad_tempo.mid": midi([(0, meta(0x51, b"\0\0\0")), *play(SCALE)]),
    "high_byte.mid": midi([*play(SCALE), (1, b"\xb0\x07\xc8")]),
    "pedal.mid": midi([(0, b"\xb0\x40\x7f"), *play(SCALE), (8, b"\xb0\x40\x00")]),
    "running_sysex.mid": with_running_status(SYSEX),
    "running_meta.mid": with_running_status(meta(1, b"la")),
    "program_change.mid": midi([program(0, 0), program(4, 40), (5, b"\xd0\x10"), *play(SCALE)]),
    "drums_inside.mid": midi(play(SCALE) + play(LOW, channel=9), kind=0),
    "gs_drums.mid": midi(
        [(0, b"\xf0\x0a\x41\x10\x42\x12\x40\x1a\x15\x02\x0f\xf7")], play(SCALE), play(LOW, 10)
    ),
    "xg_drums.mid": midi(
        [(0, b"\xf0\x08\x43\x10\x4c\x00\x00\x7e\x00\xf7")], play(SCALE), [(0, b"\xb3\x00\x7f"), *play(LOW, 3)]
    ),
}


@pytest.mark.parametrize("file", SAME_MUSIC)
def test_the_same_music_gives_the_same_notes(read, file):
    (part,) = choose_parts(read(SAME_MUSIC[file], file))
    assert rows(part.notes) == SCALE


def test_the_sequences_of_a_type_2_file_are_pieces_of_their_own(tmp_path):
    path = tmp_path / "two.mid"
    path.write_bytes(midi(play(SCALE), play(LOW), kind=2))
    assert [piece.source for piece in read_pieces(path)] == [f"{path}#1", f"{path}#2"]
    assert rows(load_song(f"{path}#2").parts[0].notes) == LOW
    with pytest.raises(MotivicError, match="holds 2 pieces"):
        load_song(path)
    with pytest.raises(MotivicError, match="no piece #3"):
        load_song(f"{path}#3")


def test_smpte_time_counts_seconds_whatever_the_tempo(read):
    piece = read(midi([tempo(0, 30), signature(0, 3, 4), *play(SCALE)], ticks=1000, division=0xE728))
    assert piece.clock_time
    assert not piece.time_signatures
    assert piece.tempo.seconds(piece.tracks[0].notes[:, 0]).tolist() == list(range(8))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (b"<html>Not found</html>", "not a MIDI file"),
        (PLAIN[:10], "truncated"),
        (PLAIN[:-9], "truncated"),
        (PLAIN[: PLAIN.rindex(b"MTrk")], "truncated"),
        *(
            (midi(play(SCALE), play(LOW))[: len(midi(play(SCALE))) + kept], "truncated")
            for kept in (2, 6, 20)
        ),
        (midi([(0, b"\x3c\x40")]), "damaged"),
        (midi([tempo(0, 90)]), "no pitched notes"),
        (midi(play(SCALE, channel=9)), "only drums"),
    ],
)
def test_a_bad_file_is_named_once_with_its_cause(tmp_path, data, cause):
    (tmp_path / "bad.mid").write_bytes(data)
    with pytest.raises(MotivicError, match=cause) as error:
        load_song(tmp_path / "bad.mid")
    assert str(error.value).count("bad.mid") == 1


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([on(0, 60), off(0, 60)], [(0, 0.125)]),
        ([off(0, 60), on(0, 60), on(8, 60), off(9, 60)], [(0, 1), (8, 1)]),
        ([on(0, 60), on(0, 60), off(2, 60), off(2, 60)], [(0, 2), (0, 2)]),
        ([on(0, 60), on(0, 60), off(2, 60), on(8, 60), off(9, 60)], [(0, 2), (0, 2), (8, 1)]),
        ([on(0, 60), on(1, 60), off(1, 60), off(2, 60)], [(0, 1), (1, 1)]),
        ([on(0, 60), on(0.5, 60), off(1, 60), on(10, 60), off(12, 60)], [(0, 0.5), (0.5, 0.5), (10, 2)]),
        ([on(i / 2, 60) for i in range(100)], [(i / 2, 0.5) for i in range(99)] + [(49.5, 1)]),
    ],
    ids=["no length", "release first", "doubled", "doubled, one release", "legato", "overlap", "no releases"],
)
def test_no_note_is_lost_or_stretched(read, events, expected):
    assert rows(read(midi(events)).tracks[0].notes[:, :2]) == expected


def test_extreme_pitches_and_velocities_are_kept(read):
    notes = read(midi(play([(0, 1, 0, 200), (1, 1, 127, 1)]))).tracks[0].notes
    assert rows(notes) == [(0, 1, 0, 127), (1, 1, 127, 1)]


def test_signatures_are_passed_on_as_stated(read):
    assert read(midi(play(SCALE))).time_signatures == ()
    piece = read(midi([signature(0, 0, 4), signature(5, 6, 8)], [signature(2, 1, 4), *play(SCALE)]))
    assert [(s.start, s.numerator, s.denominator) for s in piece.time_signatures] == [
        (0, 0, 4),
        (2, 1, 4),
        (5, 6, 8),
    ]


def test_tempo_changes_count_in_any_track(read):
    piece = read(midi([tempo(0, 60), tempo(6, 240)], [tempo(4, 120), *play(SCALE)]))
    assert piece.tempo.seconds([4, 6, 8]) == pytest.approx([4, 5, 5.5])


def test_a_count_of_tracks_that_is_too_high_is_mentioned(read):
    assert "2 of its 5 tracks" in read(SAME_MUSIC["too_many_tracks.mid"]).doubts[0]


def test_the_pedal_is_down_while_any_channel_holds_it(read):
    def pedal(channel, *moves):
        return [(quarter, bytes([0xB0 | channel, 64, value])) for quarter, value in moves]

    right = pedal(0, (0, 0), (1, 70), (1.5, 127), (2, 10), (2, 127), (3, 0), (7, 127))
    piece = read(midi([*right, *play(SCALE)], pedal(1, (2.5, 127), (4, 0))))
    assert piece.pedal.round(2).tolist() == [[1, 2], [2, 4], [7, 8]]
    assert read(PLAIN).pedal.shape == (0, 2)


def test_key_signatures_are_kept(read):
    keys = [(0, meta(0x59, b"\xfd\x01")), (2, meta(0x59, b"\xfd\x01")), (4, meta(0x59, b"\x02\x00"))]
    assert read(midi(keys, play(SCALE))).keys == ((0, -3, "minor"), (4, 2, "major"))
    assert read(SAME_MUSIC["bad_key.mid"]).keys == ()


def band(*names, programs=()):
    tracks = [[name(text), *play(SCALE, channel)] for channel, text in enumerate(names)]
    for channel, number in enumerate(programs):
        tracks[channel].insert(0, program(0, number, channel))
    return midi([tempo(0, 100)], *tracks)


@pytest.mark.parametrize(
    ("tracks", "parts"),
    [
        (["MELODY", "BRIDGE", "PIANO"], ["MELODY", "BRIDGE", "PIANO"]),
        (["Soprano", "Alto", "Tenor", "Bass"], ["Soprano", "Alto", "Tenor", "Bass"]),
        (["", "", "", ""], ["Piano 1", "Piano 2", "Piano 3", "Piano 4"]),
        (["Violin", "Violin", "Violin 1"], ["Violin 2", "Violin 3", "Violin 1"]),
        (["Piano", "Bass"], ["Piano", "Bass"]),
        (["", ""], ["Piano"]),
        (["Voice", "Piano", "Piano"], ["Voice", "Piano"]),
        (["Piano right", "Piano left"], ["Piano"]),
        (["Piano_RH", "Piano_LH"], ["Piano"]),
        (["Right Hand", "Left Hand"], ["Piano"]),
        (["Piano (treble)", "Piano (bass)"], ["Piano"]),
        (["Treble", "Bass"], ["Piano"]),
        (["upper", "lower"], ["Piano"]),
        (["Organ", "Organ", "Organ pedal"], ["Organ"]),
        (["Piano 1", "Piano 1", "Piano 2", "Piano 2"], ["Piano 1", "Piano 2"]),
    ],
)
def test_each_instrument_is_one_part(read, tracks, parts):
    found = choose_parts(read(band(*tracks)))
    assert [part.name for part in found] == parts
    assert sum(len(part.notes) for part in found) == len(tracks) * len(SCALE)


def test_nameless_tracks_are_called_after_their_instruments(read):
    parts = choose_parts(read(band("", "", "", programs=(73, 40, 40))))
    assert [part.name for part in parts] == ["Flute", "Violin 1", "Violin 2"]


def test_a_type_0_file_has_a_part_for_each_channel(read):
    events = [
        name("Song"),
        program(0, 0, 1),
        program(0, 33, 1),
        program(4, 34, 1),
        *play(SCALE),
        *play(LOW, 1),
    ]
    parts = choose_parts(read(midi(events, kind=0)))
    assert {part.name: rows(part.notes) for part in parts} == {"Piano": SCALE, "Fingered bass": LOW}


def test_tracks_are_chosen_by_name_or_number(read):
    piece = read(
        midi([tempo(0, 90)], [name("钢琴".encode("gbk")), *play(SCALE)], [name("Bass"), *play(LOW, 1)])
    )
    assert rows(choose_parts(piece, [1])[0].notes) == SCALE
    assert rows(choose_parts(piece, ["bass", "2"])[0].notes) == LOW
    (merged,) = choose_parts(piece, ["1", "Bass"])
    assert rows(merged.notes) == sorted(SCALE + LOW)


@pytest.mark.parametrize(
    ("wanted", "cause"), [("Tuba", "no track 'Tuba'"), (9, "no track '9'"), (2, "is drums")]
)
def test_a_wrong_track_lists_the_tracks(read, wanted, cause):
    piece = read(midi([name("Lead"), *play(SCALE)], play(LOW, 9)))
    with pytest.raises(MotivicError, match=f"{cause}.*1 Lead, 2 Drums"):
        choose_parts(piece, [wanted])


def test_every_public_form_reads_or_says_why_not(public_data):
    forms = public_data / "midi-forms"
    refused = set()
    for path in [*forms.glob("jazz-soft/*.mid"), *forms.glob("made/*")]:
        try:
            assert all(choose_parts(piece) for piece in read_pieces(path))
        except MotivicError as error:
            assert str(error).count(path.name) == 1
            if "no pitched notes" not in str(error):
                refused.add(path.stem)
    assert refused == {"empty", "header_only", "truncated"}
    scales = [
        read_pieces(forms / f"jazz-soft/test-{form}.mid")[0]
        for form in ("c-major-scale", "running-status-sysex")
    ]
    assert np.array_equal(*(piece.tracks[0].notes for piece in scales))
