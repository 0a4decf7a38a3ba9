"""Where the barlines of a file come from."""

import numpy as np
import pytest
from barred_music import drifting, later, oom_pah, played, save, with_upbeat
from composing import accompaniment

from motivic import MotivicError, load_song
from motivic.bars import cut_bars, find_grid
from motivic.music.notes import as_notes
from motivic.music.piece import Piece, TimeSignature, Track, WrittenBars
from motivic.reading.limits import MAX_BARS

WALTZ, MARCH = oom_pah([3] * 16), oom_pah([4] * 16)
SCALE = [(i, 1, 60 + i, 80) for i in range(12)]


@pytest.fixture
def grid_of(tmp_path):
    return lambda *args, **options: load_song(save(tmp_path / "song.mid", *args, **options)).grid


def piece_of(notes, **fields):
    return Piece("song.mid", "song", (Track(1, "Piano", as_notes(notes)),), **fields)


def assert_edges(grid, expected, tolerance=0.01):
    np.testing.assert_allclose(grid.edges, expected, atol=tolerance)


@pytest.mark.parametrize("metre", ["2/4", "3/4", "4/4", "5/4", "2/2", "3/8", "6/8", "7/8", "12/8", "9/16"])
def test_notated_bars_are_kept(grid_of, metre):
    numerator, denominator = map(int, metre.split("/"))
    length = 4 * numerator / denominator
    grid = grid_of(oom_pah([length] * 16, beat=4 / denominator), [(0, numerator, denominator)])
    assert (grid.source, grid.metre, grid.pickup) == ("notated", metre, 0)
    assert_edges(grid, np.arange(17) * length)
    assert grid.numbers.tolist() == list(range(1, 17))


def test_changes_of_metre_are_kept(grid_of):
    lengths = [4] * 4 + [2] + [3] * 8 + [5] * 2
    grid = grid_of(oom_pah(lengths), [(0, 4, 4), (16, 2, 4), (18, 3, 4), (42, 5, 4)])
    assert (grid.source, grid.metre, grid.quarters.tolist()) == ("notated", "3/4", lengths)


def test_triplets_keep_their_bars(grid_of):
    grid = grid_of(oom_pah([4] * 8, beat=1 / 3), [(0, 4, 4)])
    assert grid.source == "notated"
    assert_edges(grid, np.arange(9) * 4)


@pytest.mark.parametrize("notes", [SCALE, accompaniment("DDDDDDDD"), accompaniment("ABAB CCAB")])
def test_plain_music_keeps_its_signature(grid_of, notes):
    grid = grid_of(notes, [(0, 4, 4)])
    assert grid.source == "notated"
    assert_edges(grid, np.arange(len(grid) + 1) * 4)


def looped(rhythms, form, length):
    """A bar for each digit of `form`, from that rhythm's (onset, pitch) pairs. Notes last until the next."""
    rows = [(length * bar + at, pitch) for bar, digit in enumerate(form) for at, pitch in rhythms[int(digit)]]
    onsets, pitches = np.transpose(rows)
    return np.column_stack([onsets, np.diff(onsets, append=length * len(form)), pitches, [80] * len(rows)])


@pytest.mark.parametrize("form", ["0000110022220011", "000000000000", "0101010101010101"])
@pytest.mark.parametrize("metre", [(4, 4), (3, 4), (6, 8), (2, 4)])
def test_looped_riffs_keep_their_signature_whatever_they_stress(metre, form):
    random, length = np.random.default_rng(0), 4 * metre[0] // metre[1]
    for _ in range(12):
        onsets = [np.unique([0, *random.integers(4 * length, size=5) / 4]) for _ in range(3)]
        notes = looped([[(at, random.integers(55, 80)) for at in bar] for bar in onsets], form, length)
        grid = find_grid(piece_of(notes, time_signatures=(TimeSignature(0, *metre),)))
        assert grid.source == "notated"
        assert_edges(grid, np.arange(len(form) + 1) * length)


@pytest.mark.parametrize("rhythm", [(0, 1, 2), (0, 1, 2, 3), np.arange(8) / 2])
def test_a_loop_without_a_signature_starts_on_its_first_note(grid_of, rhythm):
    notes = looped([list(zip(rhythm, (60, 62, 64, 65, 67, 69, 71, 72), strict=False))], "0" * 16, 4)
    assert_edges(grid_of(notes), np.arange(17) * 4)


def test_a_round_without_a_signature_starts_on_its_first_note(grid_of):
    frere_jacques = [
        [(0, 60), (1, 62), (2, 64), (3, 60)],
        [(0, 64), (1, 65), (2, 67)],
        [(0, 67), (0.5, 69), (1, 67), (1.5, 65), (2, 64), (3, 60)],
        [(0, 60), (1, 55), (2, 60)],
    ]
    assert_edges(grid_of(looped(frere_jacques, "00112233", 4)), np.arange(9) * 4)


@pytest.mark.parametrize("halves", [[2, 3], [3, 2]])
def test_five_beats_keep_their_signature_however_they_halve(grid_of, halves):
    assert_edges(grid_of(oom_pah(halves * 12), [(0, 5, 4)]), np.arange(13) * 5)


def test_offbeats_alone_keep_their_signature(grid_of):
    chords = [(beat + 0.5, 0.4, root + beat // 4 % 3, 80) for beat in range(64) for root in (60, 64, 67)]
    assert_edges(grid_of(chords, [(0, 4, 4)]), np.arange(17) * 4)


def test_chords_that_anticipate_every_bar_leave_the_signature(grid_of):
    roots = np.resize([43, 50, 52, 48], 32)
    chords = [
        (max(4 * bar - 0.5, 0), 4, root + step, 80)
        for bar, root in enumerate(roots)
        for step in (-12, 12, 19)
    ]
    tune = [
        (4 * bar + beat, 0.9, root + (24, 31, 36)[(bar + beat) % 3], 80)
        for bar, root in enumerate(roots)
        for beat in range(3)
    ]
    grid = grid_of(chords + tune, [(0, 4, 4)])
    assert (grid.source, grid.edges[:3].tolist()) == ("notated", [0, 4, 8])


def test_plain_bars_are_sure(tmp_path):
    for signatures in ([], [(0, 3, 4)]):
        song = load_song(save(tmp_path / "song.mid", WALTZ, signatures))
        assert song.to_dict()["bars_sure"] is True and not song.cautions


def test_guessed_bars_are_unsure_and_say_how_to_correct_them(tmp_path):
    pitches = np.random.default_rng(0).integers(55, 80, 96)
    path = save(tmp_path / "song.mid", [(step / 2, 0.5, pitch, 80) for step, pitch in enumerate(pitches)])
    song = load_song(path)
    assert song.to_dict()["bars_sure"] is False
    assert "--metre or --downbeat" in song.summary()
    assert load_song(path, metre="3/4", downbeat=0).grid.sure


@pytest.mark.parametrize("silence", [75, 50_001])
def test_a_long_rest_keeps_the_bars_on_both_sides(grid_of, silence):
    grid = grid_of(np.vstack([WALTZ, later(WALTZ, 48 + silence)]))
    assert (grid.metre, set(grid.quarters), grid.edges[0]) == ("3/4", {3}, 0)


def test_exact_cross_rhythms_are_no_performance(grid_of):
    threes = looped([[(at, 60) for at in (0, 0.75, 1.5, 2.25, 3, 3.25)]], "0" * 16, 4)
    assert grid_of(threes, [(0, 4, 4)]).source == "notated"
    assert grid_of([(0.75 * i, 0.75, 60 + i % 8, 80) for i in range(64)], [(0, 6, 8)]).source == "notated"


def test_playing_loosely_to_a_click_keeps_the_bars(grid_of):
    loose = MARCH.copy()
    loose[:, 0] += np.random.default_rng(0).normal(0.02, 0.035, len(loose))
    grid = grid_of(later(loose, 4), [(0, 4, 4)])
    assert grid.source == "notated"
    assert_edges(grid, np.arange(1, 18) * 4)


def test_a_signature_restated_in_mid_bar_does_not_restart_it(grid_of):
    assert_edges(grid_of(MARCH, [(0, 4, 4), (6, 4, 4)]), np.arange(17) * 4)


@pytest.mark.parametrize(
    ("silence", "signatures", "source"),
    [
        (0, [(0, 1, 4), (1, 3, 4)], "notated"),
        (0, [(1, 3, 4)], "notated"),
        (2, [(0, 3, 4)], "notated"),
        (0, [(0, 3, 4)], "inferred"),
        (0, [], "inferred"),
    ],
)
def test_a_pickup_is_bar_zero_however_it_is_marked(grid_of, silence, signatures, source):
    grid = grid_of(later(with_upbeat(WALTZ), silence), signatures)
    assert (grid.source, grid.metre, grid.pickup) == (source, "3/4", 1)
    assert_edges(grid, silence + np.append(0, 1 + np.arange(17) * 3))
    assert grid.numbers.tolist() == list(range(17))
    assert set(grid.quarters) == {3}


def test_an_unmarked_pickup_is_found_before_a_change_of_metre(grid_of):
    grid = grid_of(with_upbeat(oom_pah([3] * 8 + [4] * 4)), [(0, 3, 4), (25, 4, 4)])
    assert_edges(grid, np.cumsum([0, 1] + [3] * 8 + [4] * 4))


def test_a_short_opening_rest_is_no_pickup(grid_of):
    grid = grid_of([(i / 2, 0.5, 60 + i % 5, 80) for i in range(1, 16)], [(0, 4, 4)])
    assert (grid.edges.tolist(), grid.numbers.tolist()) == ([0, 4, 8], [1, 2])


@pytest.mark.parametrize("silence", [0.37, 0.5, 1, 2, 2.5, 3.5, 12, 4001.25])
@pytest.mark.parametrize(("notes", "beats"), [(WALTZ, 3), (MARCH, 4), (accompaniment("AABBAACCAABB"), 4)])
def test_leading_silence_makes_no_bars(grid_of, notes, beats, silence):
    for signatures in ([], [(0, beats, 4)]):
        grid = grid_of(later(notes, silence), signatures)
        assert_edges(grid, silence + np.arange(len(grid) + 1) * beats)
        assert grid.numbers[0] == 1


@pytest.mark.parametrize("signatures", [[], [(0, 1, 4)], [(0, 0, 4)], [(0, 4, 4)]])
def test_bars_are_inferred_under_a_missing_or_false_signature(grid_of, signatures):
    grid = grid_of(WALTZ, signatures)
    assert (grid.source, grid.metre) == ("inferred", "3/4")
    assert_edges(grid, np.arange(17) * 3)


def test_compound_time_is_inferred_from_a_lone_melody(grid_of):
    # "Row, row, row your boat", in eighths.
    lengths = np.array([3, 3, 2, 1, 3, 2, 1, 2, 1, 6] + [1] * 12 + [2, 1, 2, 1, 6]) / 2
    pitches = [60, 60, 60, 62, 64, 64, 62, 64, 65, 67, *np.repeat([72, 67, 64, 60], 3), 67, 65, 64, 62, 60]
    grid = grid_of(np.column_stack([np.cumsum(lengths) - lengths, lengths, pitches, np.full(27, 80)]))
    assert grid.metre == "6/8"
    assert_edges(grid, np.arange(9) * 3)


def test_an_odd_bar_is_found(grid_of):
    lengths = [4] * 12 + [2] + [4] * 12
    assert grid_of(later(oom_pah(lengths), 0.3)).quarters.tolist() == lengths


def test_drums_place_the_bars_of_featureless_music(grid_of):
    drone = [(i / 2, 0.5, 45, 80) for i in range(130)]
    groove = [(0, 36), (0, 49), (1, 38), (2, 36), (2.5, 36), (3, 38), *((i / 2, 42) for i in range(8))]
    drums = [(1 + 4 * bar + at, 0.1, key, 90) for bar in range(16) for at, key in groove]
    assert_edges(grid_of(drone, drums=drums), np.append(0, 1 + np.arange(17) * 4))


@pytest.mark.parametrize("signatures", [[], [(0, 3, 4)]])
def test_tempo_changes_move_seconds_but_no_bars(tmp_path, signatures):
    song = load_song(save(tmp_path / "song.mid", WALTZ, signatures, tempos=[(0, 60), (4, 120), (20.5, 47)]))
    assert_edges(song.grid, np.arange(17) * 3)
    assert song.piece.tempo.seconds(song.grid.edges[:4]).tolist() == pytest.approx([0, 3, 5, 6.5])


@pytest.mark.parametrize("seed", range(12))
def test_bars_do_not_depend_on_key_resolution_tempo_or_silence(grid_of, seed):
    random = np.random.default_rng(seed)
    lengths = random.choice([0.5, 0.5, 1, 1, 1.5, 2], 80)
    tune = np.column_stack([np.cumsum(lengths) - lengths, lengths, random.integers(55, 75, 80), [80] * 80])
    silence, tempo = random.integers(96 * 9) / 96, [(0, random.uniform(40, 200))]
    plain = grid_of(later(tune, 4))
    moved = grid_of(tune + np.array([4 + silence, 0, random.integers(-11, 12), 0]), tempos=tempo, ticks=96)
    assert (moved.metre, moved.numbers.tolist()) == (plain.metre, plain.numbers.tolist())
    assert_edges(moved, plain.edges + silence)


@pytest.mark.parametrize(("beats", "notes"), [(3, WALTZ), (4, with_upbeat(MARCH))])
def test_a_performance_is_tracked(tmp_path, beats, notes):
    song = load_song(save(tmp_path / "live.mid", played(notes, drifting), [(0, 4, 4)]))
    downbeats = np.arange(16) * beats + (beats == 4)
    assert (song.grid.source, song.grid.metre) == ("tracked", f"{beats}/4")
    np.testing.assert_allclose(song.grid.edges[:-1][song.grid.numbers > 0], 2 * drifting(downbeats), atol=0.1)
    bars = cut_bars(song.parts[0].notes, song.grid)
    assert np.abs(bars.notes[:, 0] - bars.notes[:, 0].round()).max() < 0.07


@pytest.mark.parametrize("tempo", [72, 80, 90, 96, 100])
def test_exact_playing_at_another_tempo_gets_its_own_bars(grid_of, tempo):
    stretch = 120 / tempo
    grid = grid_of(np.array(accompaniment("AABBAACC" * 2)) * (stretch, stretch, 1, 1), [(0, 4, 4)])
    assert_edges(grid, np.arange(17) * 4 * stretch, tolerance=0.1)


def rubato(seed):
    """The seconds of playing in which each beat strays from the last by about a tenth."""
    beats = 1 + np.cumsum(0.5 * np.random.default_rng(seed).lognormal(0, 0.09, 200))
    return lambda quarters: np.interp(quarters, np.arange(200), beats)


@pytest.mark.parametrize("seed", range(3))
def test_free_rubato_is_followed(grid_of, seed):
    grid = grid_of(played(np.array(accompaniment("AABBAACC" * 2), dtype=float), rubato(seed)), [(0, 4, 4)])
    misses = np.abs(2 * rubato(seed)(np.arange(16) * 4)[:, None] - grid.edges[:-1]).min(axis=0)
    assert grid.source == "tracked" and misses.max() < 0.1
    assert len(grid) in (8, 16)  # at this tempo, two bars may pass for one


def test_a_long_performance_is_tracked_throughout():
    take = played(oom_pah([3] * 600), lambda quarters: 1 + 0.7 * quarters)
    grid = find_grid(piece_of(take, clock_time=True))
    assert_edges(grid, 2 * (1 + 2.1 * np.arange(601)), tolerance=0.15)


def test_hours_of_silence_in_a_performance_move_no_bars():
    take = played(MARCH, lambda quarters: 1 + 0.7 * quarters)
    grid = find_grid(piece_of(np.vstack([take, later(take, 60_000)]), clock_time=True))
    downbeats = 2 * (1 + 2.8 * np.arange(16))
    assert np.abs(np.append(downbeats, 60_000 + downbeats)[:, None] - grid.edges).min(axis=1).max() < 0.1
    assert len(grid) < 60


def test_smpte_time_is_a_performance(tmp_path):
    path = save(tmp_path / "film.mid", played(WALTZ, lambda quarters: 1 + 0.7 * quarters), ticks=500)
    data = path.read_bytes()
    path.write_bytes(data[:12] + bytes([256 - 25, 40]) + data[14:])  # 25 frames of 40 ticks
    song = load_song(path)
    assert song.grid.source == "tracked"
    np.testing.assert_allclose(
        song.piece.tempo.seconds(song.grid.edges[:-1]), 1 + 2.1 * np.arange(16), atol=0.05
    )


@pytest.mark.parametrize("gap", [0.25, 0.7, 2])
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("is_bounded", [False, True])
def test_notes_without_a_pulse_are_refused(grid_of, gap, seed, is_bounded):
    random = np.random.default_rng(seed)
    onsets = np.cumsum(gap * (random.uniform(0.2, 1.8, 200) if is_bounded else random.exponential(1, 200)))
    with pytest.raises(MotivicError, match=r"song\.mid.*no steady pulse.*--beats"):
        grid_of([(onset, 0.5, random.integers(40, 80), 80) for onset in onsets], [(0, 4, 4)])


@pytest.mark.parametrize("clock_time", [False, True])
@pytest.mark.parametrize("notes", [[(5.3, 1, 60, 80)], [(0, 0, 60, 80)], SCALE[:4], SCALE])
def test_a_few_notes_get_bars_from_the_first_one(notes, clock_time):
    grid = find_grid(piece_of(notes, clock_time=clock_time))
    assert_edges(grid, notes[0][0] + 4 * np.arange(-(-len(notes) // 4) + 1))


def test_a_scores_own_bars_and_numbers_always_win():
    written = WrittenBars(np.array([0, *range(1, 50, 4)], dtype=float), np.array([0, *range(21, 33)]))
    grid = find_grid(piece_of(WALTZ, time_signatures=(TimeSignature(0, 4, 4),), written_bars=written))
    assert (grid.source, grid.pickup, grid.quarters[0]) == ("notated", 1, 4)
    assert (grid.edges.tolist(), grid.numbers.tolist()) == (written.edges.tolist(), written.numbers.tolist())


@pytest.mark.parametrize("signatures", [(), (TimeSignature(0, 2, 64),)])
def test_too_many_bars_are_refused(signatures):
    last = 5000 if signatures else 1e15
    with pytest.raises(MotivicError, match=f"{MAX_BARS:,}"):
        find_grid(piece_of([*SCALE, (last, 1, 60, 80)], time_signatures=signatures))


@pytest.mark.parametrize("seed", range(150))
def test_any_notes_fall_in_bars_or_are_clearly_refused(seed):
    random = np.random.default_rng(seed)
    count, step = random.choice([1, 2, 5, 30, 90]), random.choice([0.01, 0.25, 1 / 3, 0.77, 1, 13])
    onsets = random.choice([-3, 0, 0.4, 50]) + step * random.integers(2 * count, size=count)
    notes = np.column_stack(
        [onsets, random.choice([0, 0.1, 1, 900], count), *random.integers(1, 128, (2, count))]
    )
    signatures = tuple(
        TimeSignature(random.choice([0, 0, 1, 4.01, 30]), random.integers(9), 2 ** random.integers(5))
        for _ in range(random.integers(4))
    )
    piece = piece_of(notes, time_signatures=signatures, clock_time=random.random() < 0.2)
    options = {"metre": random.choice([None, None, "7/8"]), "downbeat": random.choice([None, None, 0, 2.5])}
    try:
        grid = find_grid(piece, **options)
    except MotivicError as error:
        assert "--beats" in str(error) or "before the downbeat" in str(error)
        return
    assert (np.diff(grid.edges) > 0).all() and (np.diff(grid.numbers) == 1).all()
    bars = cut_bars(piece.tracks[0].notes, grid)
    assert bars.note_counts.sum() == count
    assert (bars.notes[:, 0] > -0.121).all()
    assert (bars.notes[:, 0] < np.repeat(bars.quarters, bars.note_counts)).all()
