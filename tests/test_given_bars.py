"""Bars that the user overrules, and the cutting of notes at barlines."""

import numpy as np
import pytest
from barred_music import drifting, later, oom_pah, played, save, with_upbeat

from motivic import MotivicError, load_song
from motivic.bars import Grid, cut_bars
from motivic.errors import UsageError
from motivic.music.notes import as_notes

WALTZ = with_upbeat(oom_pah([3] * 12))
BEATS = [(float(drifting(beat)), (beat - 1) % 3 + 1, (beat + 2) // 3) for beat in range(38)]


@pytest.fixture
def waltz(tmp_path):
    return save(tmp_path / "waltz.mid", WALTZ)


@pytest.fixture
def live(tmp_path):
    return save(tmp_path / "live.mid", played(WALTZ, drifting), [(0, 4, 4)])


def downbeats(grid):
    return grid.edges[:-1][grid.numbers > 0]


def test_metre_and_downbeat_together(waltz):
    grid = load_song(waltz, metre="5/8", downbeat=2).grid
    assert (grid.source, grid.metre, grid.pickup) == ("given", "5/8", 2)
    assert (grid.edges[:4].tolist(), grid.numbers[:3].tolist()) == ([0, 2, 4.5, 7], [0, 1, 2])


@pytest.mark.parametrize(("metre", "length"), [("3/4", 3), ("6/8", 3), ("6/4", 6)])
def test_a_metre_alone_leaves_the_downbeat_to_the_notes(waltz, metre, length):
    grid = load_song(waltz, metre=metre).grid
    assert (grid.source, grid.metre, set(grid.quarters)) == ("given", metre, {length})
    assert set(downbeats(grid) % 3) == {1}


def test_a_metre_that_the_notes_deny_starts_on_the_first_downbeat(tmp_path):
    grid = load_song(save(tmp_path / "march.mid", oom_pah([4] * 12), [(0, 4, 4)]), metre="3/4").grid
    assert grid.edges.tolist() == list(range(0, 49, 3))


def test_a_downbeat_alone_keeps_the_metre_and_is_bar_one(waltz):
    grid = load_song(waltz, downbeat=5).grid
    assert (grid.metre, grid.edges[:4].tolist(), grid.numbers[:3].tolist()) == (
        "3/4",
        [0, 2, 5, 8],
        [-1, 0, 1],
    )


def test_a_downbeat_before_the_music_is_still_bar_one(tmp_path):
    grid = load_song(save(tmp_path / "late.mid", later(WALTZ, 2)), metre="3/4", downbeat=0).grid
    assert (grid.edges[:2].tolist(), grid.numbers[0], grid.pickup) == ([0, 3], 1, 0)


@pytest.mark.parametrize("options", [{"metre": "3/4"}, {"downbeat": 2 * float(drifting(1))}])
def test_a_performance_is_still_tracked_under_a_given_metre_or_downbeat(live, options):
    np.testing.assert_allclose(
        downbeats(load_song(live, **options).grid), 2 * drifting(1 + 3 * np.arange(12)), atol=0.1
    )


@pytest.mark.parametrize(
    "options", [{"metre": "3"}, {"metre": "0/4"}, {"metre": "3/5"}, {"downbeat": np.nan}]
)
def test_a_senseless_metre_or_downbeat_is_a_wrong_call(waltz, options):
    with pytest.raises(UsageError, match=next(iter(options))):
        load_song(waltz, **options)


BEAT_FILES = {
    "seconds": lambda s, beat, bar: f"{s}",
    "decimal commas": lambda s, beat, bar: f"{s:.3f}".replace(".", ","),
    "numbered": lambda s, beat, bar: f"{s} {beat}",
    "numbered from 0": lambda s, beat, bar: f"{s}\t{beat - 1}",
    "beat and bar": lambda s, beat, bar: f"{s}\t{beat}\t{bar}",
    "POP909": lambda s, beat, bar: f"{s} {float(beat != 2)} {float(beat == 1)}",
    "Sonic Visualiser": lambda s, beat, bar: f'{s},"{bar}.{beat}"',
    "Sonic Visualiser, unlabelled": lambda s, beat, bar: f"{s},New Point",
    "Audacity": lambda s, beat, bar: f"{s}\t{s}\t{beat}",
    "ASAP": lambda s, beat, bar: f"{s}\t{s}\t{'db' if beat == 1 else 'b'}",
    "spreadsheet": lambda s, beat, bar: f"{s};{beat}".replace(".", ","),
}


@pytest.mark.parametrize("form", BEAT_FILES)
@pytest.mark.parametrize("header", ["", "\ufeffMy beats\r\n\r\n"])
def test_beat_files(live, form, header):
    beats = live.with_name("beats.txt")
    beats.write_text(header + "\n".join(BEAT_FILES[form](*beat) for beat in BEATS), encoding="utf-8")
    song = load_song(live, beats=beats)
    assert (song.grid.source, song.grid.metre) == ("given", "3/4")
    np.testing.assert_allclose(downbeats(song.grid), 2 * drifting(1 + 3 * np.arange(12)), atol=0.01)
    onsets = cut_bars(song.parts[0].notes, song.grid).notes[:, 0]
    assert np.abs(onsets - onsets.round()).max() < 0.05


def test_a_file_of_downbeats_that_stops_early(live):
    beats = live.with_name("bars.txt")
    beats.write_text("\n".join(str(seconds) for seconds, beat, _ in BEATS[:-6] if beat == 1))
    grid = load_song(live, beats=beats, metre="3/4").grid
    assert set(grid.quarters) == {3}
    np.testing.assert_allclose(downbeats(grid), 2 * drifting(1 + 3 * np.arange(12)), atol=0.1)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "fewer than two"),
        ("1.0\n2.0\nchorus\n3.0", "line 3"),
        ("1.0\n2.0\n1.5", "line 3"),
        ("1000\n1500\n2000", "in seconds"),
        ("500.1\n500.6\n501.1", "outside the music"),
    ],
)
def test_a_bad_beat_file_is_named_with_its_fault(live, text, cause):
    beats = live.with_name("beats.txt")
    beats.write_text(text)
    with pytest.raises(MotivicError, match=cause) as refusal:
        load_song(live, beats=beats)
    assert "beats.txt" in str(refusal.value)


def test_pop909s_own_beat_file(public_data):
    folder = public_data / "pop909" / "POP909" / "023"
    song = load_song(folder / "023.mid", beats=folder / "beat_midi.txt")
    seconds, _, is_downbeat = np.loadtxt(folder / "beat_midi.txt").T
    found = song.piece.tempo.seconds(downbeats(song.grid))
    assert np.abs(found[:-1, None] - seconds[is_downbeat > 0]).min(axis=1).max() < 1e-6
    assert set(song.grid.quarters) == {2, 4, 6}


def test_cutting():
    grid = Grid("notated", np.array([0.0, 1, 5, 9, 13]), np.arange(4), np.full(4, 4.0), "4/4", pickup=1)
    notes = as_notes([(0, 1, 67, 80), (1, 6, 60, 80), (8.9375, 0.0625, 62, 80), (8.95, 2, 64, 80)])
    bars = cut_bars(notes, grid)
    assert bars.note_counts.tolist() == [1, 1, 1, 1]
    assert bars.notes[:, 0].tolist() == pytest.approx([3, 0, 3.9375, -0.05])
    assert bars.notes[:, 1:].tolist() == notes[:, 1:].tolist()
    assert cut_bars(notes[:0], grid).note_counts.tolist() == [0, 0, 0, 0]
