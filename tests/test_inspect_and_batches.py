import contextlib
import json
import os
import struct
import subprocess
import sys
import termios

import pytest
from composing import accompaniment, write_midi
from midi_bytes import chunk, midi, play

SONG = {"Lead": accompaniment("AAAA"), "Piano": accompaniment("BBCC"), "Drums": [(0, 1, 36, 80)]}


def sources(result):
    return [json.loads(line)["source"] for line in result.stdout.splitlines()]


def test_inspect_shows_parts_tracks_and_bars(cli, tmp_path):
    write_midi(tmp_path / "song.mid", SONG)
    text = " ".join(cli("inspect", "song.mid").stdout.split())
    for fact in (
        "Metre 4/4",
        "Pickup none",
        "Bars 4 (1 to 4)",
        "notated",
        "Lead, 32 notes",
        "3 Drums (drums)",
    ):
        assert fact in text


def test_inspect_takes_tracks_and_a_metre_and_writes_json(cli, tmp_path):
    write_midi(tmp_path / "song.mid", SONG)
    result = cli(
        "inspect", "song.mid", "--json", "--track", 2, "--metre", "3/4", "--downbeat", 1, "--out", "o.jsonl"
    )
    facts = json.loads(result.stdout)
    assert (facts["grid"], facts["metre"], facts["pickup"], facts["title"]) == ("given", "3/4", 1, "song")
    assert facts["parts"] == [{"name": "Piano", "note_count": len(SONG["Piano"])}]
    assert (tmp_path / "o.jsonl").read_text() == result.stdout


def test_inspect_never_writes_over_music(cli, tmp_path):
    before = write_midi(tmp_path / "song.mid", SONG).read_bytes()
    assert cli("inspect", "song.mid", "--out", "song.mid").exit_code == 2
    assert (tmp_path / "song.mid").read_bytes() == before


def test_a_folder_gives_its_music_and_skips_strays(cli, tmp_path):
    music = ["a/no extension", "a/song.mid", "b/song.mid", "b/曲 é.MIDI"]
    for file in [*music, ".cache/song.mid"]:
        write_midi(tmp_path / "songs" / file, SONG)
    strays = {"._song.mid": "\0\5", "README": "Hi", "cover.jpg": "x", "info.xml": "<info/>"}
    strays |= {"labels.csv": "part,bar,start,label\nPiano,1,0,A\n", "beats.csv": "0.5,1\n1.0,2\n"}
    for file, text in (strays | {"notes.csv": "0,60,60,1,0\n"}).items():
        (tmp_path / "songs" / file).write_text(text)
    result = cli("inspect", "songs", "songs/b/song.mid", "--json")
    assert (result.exit_code, result.stderr) == (0, "")
    assert sources(result) == [f"songs/{file}" for file in [*music, "notes.csv"]]


def test_bad_inputs_stop_nothing_and_are_listed_once_each(cli, tmp_path):
    write_midi(tmp_path / "z.mid", SONG)
    write_midi(tmp_path / "drums.mid", {"Drums": SONG["Drums"]})
    (tmp_path / "cut.mid").write_bytes((tmp_path / "z.mid").read_bytes()[:50])
    (tmp_path / "book.abc").write_text("X:1\nK:C\n\nX:2\nK:C\nCDEF|\n")
    (tmp_path / "nothing").mkdir()
    os.mkfifo(tmp_path / "pipe.mid")
    bad = ["cut.mid", "drums.mid", "missing.mid", "nothing", "pipe.mid", "book.abc"]
    result = cli("inspect", *bad, "z.mid", "--json")
    assert result.exit_code == 1
    assert sources(result) == ["book.abc#2", "z.mid"]
    assert [line.count(file) for file, line in zip(bad, result.stderr.splitlines(), strict=True)] == [1] * 6


def test_a_terminal_shows_progress_and_results(tmp_path):
    for number in range(10):
        write_midi(tmp_path / f"{number}.mid", SONG)
    screen, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    command = [sys.executable, "-c", "from motivic.cli import main; main()", "inspect", tmp_path]
    with subprocess.Popen(command, stdout=terminal, stderr=terminal) as process:
        os.close(terminal)
        shown = b""
        with contextlib.suppress(OSError):  # how Linux ends a terminal's output
            while text := os.read(screen, 4096):
                shown += text
    os.close(screen)
    assert process.returncode == 0
    assert b"0/10" in shown
    assert shown.count(b"\r" + bytes(tmp_path)) == 10  # each result starts on a cleared line


def many_notes(count):
    events = b"\x00\x90\x3c\x00" + b"\x00\x3c\x50\x01\x3c\x00" * count
    return chunk(b"MThd", struct.pack(">HHH", 0, 1, 480)) + chunk(b"MTrk", events)


@pytest.mark.parametrize(
    ("file", "make", "limit"),
    [
        ("far.mid", lambda: midi(play([(0, 1, 60, 80), (500_000, 1, 60, 80)])), "100,000 quarter"),
        (
            "wraps.mid",
            lambda: midi(play([(2**27 * i, 1, 60, 80) for i in range(33)]), ticks=1),
            "100,000 quarter",
        ),
        ("many.mid", lambda: many_notes(500_001), "500,000 notes"),
        ("wide.mid", lambda: midi(*[[]] * 2001), "2,000 tracks"),
        ("big.mid", lambda: bytes(16_000_001), "16 MB"),
        ("far.csv", lambda: b"0,60,60,1,0\n1e12,60,60,1,0\n", "100,000 quarter"),
        ("many.csv", lambda: b"0,60,1\n" * 600_000, "500,000 notes"),
        ("many.abc", lambda: b"X:1\nK:C\n" + b"CDEFGABc|" * 70_000, "500,000 notes"),
        ("order.abc", lambda: b"X:1\nP:((A999)999)999\nK:C\nP:A\nC|", "20,000 bars"),
        ("many.krn", lambda: b"**kern\n" + b"4c\n" * 600_000 + b"*-\n", "500,000 notes"),
    ],
)
def test_a_refusal_names_the_limit(cli, tmp_path, file, make, limit):
    (tmp_path / file).write_bytes(make())
    result = cli("inspect", file)
    assert result.exit_code == 1
    assert f"limit of {limit}" in result.stderr


def test_inspect_never_writes_over_a_song_without_an_ending(cli, tmp_path):
    song = write_midi(tmp_path / "song", {"Piano": accompaniment("AB")})
    assert cli("inspect", song, "--out", song).exit_code == 2
    assert song.read_bytes().startswith(b"MThd")


def test_linked_folders_are_read_once_and_a_broken_link_is_named(cli, tmp_path):
    write_midi(tmp_path / "disk/a.mid", SONG)
    write_midi(tmp_path / "songs/own/b.mid", SONG)
    for name, target in {"linked": "disk", "again": "songs/own", "up": ".", "unplugged": "gone"}.items():
        (tmp_path / "songs" / name).symlink_to(tmp_path / target)
    result = cli("inspect", "songs", "--json")
    assert sources(result) == ["songs/linked/a.mid", "songs/own/b.mid"]
    assert result.exit_code == 1 and "songs/unplugged" in result.stderr
