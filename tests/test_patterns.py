import json

import numpy as np
import pytest
from composing import write_midi
from mir_eval.io import load_patterns
from reporting import page_data

import motivic
from motivic import MotivicError

# (onset, duration, pitch): it starts on an upbeat and crosses the barline.
FIGURE = np.array([(0, 0.5, 72), (0.5, 0.5, 74), (1, 1.5, 79), (2.5, 0.25, 77), (2.75, 0.25, 76), (3, 1, 71)])
STARTS = (3, 14, 27, 38, 51)


def with_velocity(rows):
    return np.column_stack([rows, np.full(len(rows), 80)])


def wandering(seed, start, quarters, low):
    """Notes that repeat nothing."""
    rng = np.random.default_rng(seed)
    onsets = np.flatnonzero(rng.random(2 * quarters) < 0.6) / 2
    lengths = np.diff(onsets, append=quarters)
    return np.column_stack([start + onsets, lengths, rng.integers(low, low + 18, len(onsets))])


def statements():
    """Three in other keys, one with a changed note and one low in the texture."""
    keys = (0, 5, -2, 0, -36)
    found = [FIGURE + np.array([start, 0, key]) for start, key in zip(STARTS, keys, strict=True)]
    found[3][3, 2] += 1
    return found


def piece(seed=0):
    upper = [wandering(seed + start, start + 5, 5, 68) for start in STARTS]
    return with_velocity(np.vstack([*statements(), *upper, wandering(seed, 0, 60, 46)]))


def sections(seed=0):
    """A B A' C A, of 16 quarters each in two voices, with A' a fourth higher."""
    section = [
        np.vstack([wandering(seed + n, 0, 16, 66), wandering(seed + n + 9, 0, 16, 40)]) for n in range(3)
    ]
    plan = [(0, 0), (1, 0), (0, 5), (2, 0), (0, 0)]
    return [section[n] + np.array([16 * i, 0, key]) for i, (n, key) in enumerate(plan)]


def points(rows):
    return sorted(np.asarray(rows)[:, [0, 2]].tolist())


def pitches(found):
    return [[occurrence[:, 1].tolist() for occurrence in pattern.occurrences] for pattern in found]


def played(notes, seed, rubato=0.0):
    rng, notes = np.random.default_rng(seed), notes.copy()
    notes[:, 0] += (
        1.37 + rubato * (notes[:, 0] + 4 * np.sin(notes[:, 0] / 6)) + rng.normal(0, 0.02, len(notes))
    )
    notes[:, 1] *= rng.uniform(0.85, 1, len(notes)) * (1 + rubato)
    return notes


@pytest.mark.parametrize("seed", range(3))
def test_a_figure_is_found_transposed_varied_and_in_any_voice(tmp_path, seed):
    found = motivic.patterns(write_midi(tmp_path / "a.mid", {"Piano": piece(seed)}))
    assert found[0].label == "P1"
    assert [notes.tolist() for notes in found[0].occurrences] == [points(rows) for rows in statements()]


@pytest.mark.parametrize("rubato", [0, 0.13])
def test_a_performance_gives_the_figure_at_its_played_onsets(tmp_path, rubato):
    notes = played(piece(), 1, rubato)
    found = motivic.patterns(write_midi(tmp_path / "a.mid", {"Piano": notes}))
    assert pitches(found)[0] == [rows[:, 2].tolist() for rows in statements()]
    assert np.vstack(found[0].occurrences)[:, 0] == pytest.approx(notes[:30, 0], abs=0.002)


@pytest.mark.parametrize("level", ["motif", "theme"])
def test_key_start_resolution_and_doubling_change_nothing(tmp_path, level):
    notes = piece()
    expected = pitches(motivic.patterns(write_midi(tmp_path / "a.mid", {"Piano": notes}), level))
    moved = np.vstack([notes, notes]) + np.array([2.3125, 0, 3, 0])
    found = pitches(motivic.patterns(write_midi(tmp_path / "b.mid", {"Piano": moved}, ticks=96), level))
    assert expected
    assert [[[pitch - 3 for pitch in notes] for notes in pattern] for pattern in found] == expected


@pytest.mark.parametrize("seed", range(3))
def test_a_section_is_found_whole_with_all_its_voices(tmp_path, seed):
    parts = sections(20 * seed)
    found = motivic.patterns(
        write_midi(tmp_path / "a.mid", {"Piano": with_velocity(np.vstack(parts))}), "theme"
    )
    assert [notes.tolist() for notes in found[0].occurrences] == [points(rows) for rows in parts[::2]]


def test_a_subject_in_counterpoint_comes_without_the_other_voices(tmp_path):
    found = motivic.patterns(write_midi(tmp_path / "a.mid", {"Piano": piece()}), "theme")
    assert [rows[:, 2].tolist() for rows in statements()] in pitches(found)


@pytest.mark.parametrize("seed", range(6))
def test_patterns_are_few_repeated_and_made_of_the_pieces_notes(tmp_path, seed):
    rng = np.random.default_rng(seed)
    notes = np.column_stack([rng.integers(0, 150, 200) / 4, np.full(200, 0.25), rng.integers(60, 64, 200)])
    notes = np.vstack([notes, notes[rng.random(200) < 0.95] + np.array([40, 0, 2])])
    path = write_midi(tmp_path / "a.mid", {"Piano": with_velocity(notes)})
    found = motivic.patterns(path, ["motif", "theme"][seed % 2])
    assert 0 < len(found) <= 12
    for _, occurrences in found:
        sets = [frozenset(map(tuple, rows)) for rows in occurrences]
        assert len(set(sets)) == len(occurrences) >= 2
        assert [len(notes) for notes in sets] == [len(rows) for rows in occurrences]
        assert frozenset.union(*sets) <= set(map(tuple, points(notes)))
        assert (np.diff([rows[0, 0] for rows in occurrences]) >= 0).all()


def test_tracks_are_searched_together_unless_chosen(tmp_path):
    first, second, *_ = map(with_velocity, statements())
    path = write_midi(tmp_path / "a.mid", {"Flute": first, "Oboe": second, "Drums": first})
    assert pitches(motivic.patterns(path)) == [[first[:, 2].tolist(), second[:, 2].tolist()]]
    assert len(motivic.patterns(path, tracks=["Oboe"])) == 0


@pytest.mark.parametrize("level", ["motif", "theme"])
@pytest.mark.parametrize(
    "notes", [[(0, 1, 60, 80)], [(0.13, 1, 60, 80), (1.71, 1, 64, 80), (1.9, 1, 60, 80)]]
)
def test_music_without_repeats_has_no_patterns(cli, tmp_path, notes, level):
    result = cli("patterns", write_midi(tmp_path / "a.mid", {"Piano": notes}), "--level", level)
    assert result.exit_code == 0
    assert "no repeated patterns" in result.stdout


def test_wrong_calls_and_huge_inputs_are_refused(tmp_path):
    with pytest.raises(MotivicError, match="'motif' or 'theme'"):
        motivic.patterns(motivic.EXAMPLE, level="section")
    path = write_midi(
        tmp_path / "a.mid", {"Piano": [(i // 8 / 4, 0.25, 60 + i % 8, 80) for i in range(100_001)]}
    )
    with pytest.raises(MotivicError, match="limit of 100,000"):
        motivic.patterns(path)


def test_json_writes_no_file_and_survives_a_bad_input(cli, tmp_path):
    write_midi(tmp_path / "a.mid", {"Piano": piece()}, tempo=60)
    (tmp_path / "bad.mid").write_text("not MIDI")
    result = cli("patterns", "bad.mid", "a.mid", "--json")
    assert result.exit_code == 1
    assert "bad.mid" in result.stderr
    entry = json.loads(result.stdout)
    assert (entry["source"], entry["format_version"]) == ("a.mid", 1)
    assert entry["patterns"][0]["occurrences"] == [points(rows) for rows in statements()]
    assert entry["patterns"][0]["start_seconds"] == list(STARTS)
    assert {path.name for path in tmp_path.iterdir()} == {"a.mid", "bad.mid"}


def test_mirex_text_and_json_files_hold_the_same_patterns(cli, tmp_path):
    write_midi(tmp_path / "a.mid", {"Piano": piece()})
    assert cli("patterns", "a.mid", "--format", "mirex").exit_code == 0
    assert cli("patterns", "a.mid", "--out", "found.json").exit_code == 0
    expected = [
        entry["occurrences"] for entry in json.loads((tmp_path / "found.json").read_text())["patterns"]
    ]
    assert json.loads(json.dumps(load_patterns(tmp_path / "a.patterns.txt"))) == expected
    assert cli("patterns", "a.mid", "--format", "mirex", "--out", "found.json").exit_code == 2


def test_reports_of_equal_names_and_of_both_levels_are_all_kept(cli, tmp_path):
    for folder in "xy":
        write_midi(tmp_path / folder / "a.mid", {"Piano": piece()})
    result = cli("patterns", "x", "y", "--out", "out", "--downbeat", 0)
    cli("patterns", "x", "--level", "theme", "--out", "out")
    assert "P1 C5 D5 G5 F5 E5 B4 5 times: bars 1, 4, 7, 10, 13 " in " ".join(result.stdout.split())
    assert {path.name for path in (tmp_path / "out").iterdir()} == {
        "a.patterns.html",
        "y-a.patterns.html",
        "a.themes.html",
    }
    assert page_data(tmp_path / "out" / "a.patterns.html")["patterns"][0]["label"] == "P1"


def test_a_file_without_bars_still_gives_json(cli, tmp_path):
    far_apart = [FIGURE + np.array([start, 0, 0]) for start in (0, 90_000)]
    write_midi(tmp_path / "a.mid", {"Piano": with_velocity(np.vstack(far_apart))})
    assert cli("inspect", "a.mid").exit_code == 1
    result = cli("patterns", "a.mid", "--format", "json")
    assert result.exit_code == 0
    assert "quarters 0, 90000" in result.stdout
    assert (
        json.loads((tmp_path / "a.patterns.json").read_text())["patterns"][0]["occurrences"][1][0][0]
        == 90_000
    )


def test_playing_without_a_pulse_still_gives_a_report(cli, tmp_path):
    rng = np.random.default_rng(0)
    gaps = rng.uniform(0.2, 1.5, (20, 15))
    gaps[::4, :6] = gaps[0, :6]  # one figure comes back as it was played
    onsets = np.cumsum(gaps)
    write_midi(tmp_path / "a.mid", {"Piano": [(at, 0.2, 60 + i % 5, 80) for i, at in enumerate(onsets)]})
    assert cli("inspect", "a.mid").exit_code == 1
    result = cli("patterns", "a.mid")
    assert result.exit_code == 0
    assert "only a ruler" in result.stderr
    assert page_data(tmp_path / "a.patterns.html")["patterns"][0]["label"] == "P1"


def test_a_statement_names_its_parts_its_bar_and_how_it_differs(tmp_path):
    first, fourth, *_ = statements()
    inverted = FIGURE * [1, 1, -1] + [28, 0, 137]
    parts = {
        "Violin": np.vstack([first, fourth, wandering(1, 20, 24, 80)]),
        "Viola": np.vstack([first - [0, 0, 12], inverted, FIGURE * [2, 2, 1] + [36, 0, -12]]),
    }
    path = write_midi(tmp_path / "a.mid", {name: with_velocity(notes) for name, notes in parts.items()})
    pattern = motivic.patterns(path, downbeat=0)[0]
    assert list(map(str, pattern.statements)) == [
        "Violin, Viola, bar 1, exact",
        "Violin, bar 4, a fourth higher",
        "Viola, bar 8, a fifth lower, inverted",
        "Viola, bar 10, an octave lower, augmented (note values × 2)",
    ]
    assert (len(pattern.figure.notes), len(pattern.figure.line)) == (12, 6)
    relation = pattern.to_dict()["statements"][2]["relation"]
    assert (relation["transposition"], relation["inverted"], relation["stretch"]) == (-7, True, 1)


@pytest.mark.parametrize("one_track", [False, True])
def test_a_fugues_subject_comes_first_and_whole(tmp_path, one_track):
    subject = wandering(5, 0, 16, 60)
    entries = {"Alto": [(0, 0), (70, 3)], "Soprano": [(16, 19), (56, 17)], "Bass": [(32, -24)]}
    parts = {}
    for seed, (name, places) in enumerate(entries.items()):
        free = wandering(seed, places[0][0] + 16, 74 - places[0][0], 60 + places[0][1])
        free = free[[all(not at - 2 < onset < at + 16 for at, _ in places[1:]) for onset in free[:, 0]]]
        parts[name] = with_velocity(
            np.vstack([free, *(subject + np.array([at, 0, key]) for at, key in places)])
        )
    path = write_midi(tmp_path / "a.mid", {"Piano": np.vstack(list(parts.values()))} if one_track else parts)
    pattern = motivic.patterns(path)[0]
    assert [each.start - subject[0, 0] for each in pattern.statements] == [0, 16, 32, 56, 70]
    assert pattern.occurrences[0].tolist() == points(subject)


@pytest.mark.parametrize("seed", range(5))
def test_random_notes_have_no_patterns(tmp_path, seed):
    notes = np.vstack([wandering(seed, 0, 400, 64), wandering(seed + 9, 0, 400, 40)])
    assert len(motivic.patterns(write_midi(tmp_path / "a.mid", {"Piano": with_velocity(notes)}))) == 0


def test_a_long_tune_that_returns_has_a_pattern_in_each_return(tmp_path):
    rng = np.random.default_rng(0)
    tune = np.column_stack([np.arange(33) / 2, [0.5] * 32 + [4], rng.integers(60, 76, 33)])
    notes = np.vstack([tune + np.array([24 * turn, 0, 0]) for turn in range(3)])
    path = write_midi(tmp_path / "a.mid", {"Flute": with_velocity(notes)})
    assert {each.start // 24 for each in motivic.patterns(path)[0].statements} == {0, 1, 2}
    assert pitches(motivic.patterns(path, "theme"))[0] == [tune[:, 2].tolist()] * 3


@pytest.mark.parametrize(
    ("tune", "opening"),
    [("CDEF GABc|z8|CDEF GABc|", 8), ("CDEC CDEC|EFG2 EFG2|G/A/G/F/EC G/A/G/F/EC|CG,C2 CG,C2|", 3)],
    ids=["a scale", "Frere Jacques"],
)
def test_a_short_tune_that_repeats_its_opening_has_that_as_its_first_pattern(tune, opening):
    first = motivic.patterns(f"X:1\nL:1/8\nM:4/4\nK:C\n{tune}".encode())[0].statements[0]
    assert first.line[:opening].tolist() == [*range(opening)]


@pytest.mark.parametrize("turn", [[60, 62, 64, 65, 67], [48, 55, 52, 57]])
def test_an_ostinato_is_one_turn(tmp_path, turn):
    notes = [(i / 2, 0.5, pitch, 80) for i, pitch in enumerate(turn * 16)]
    found = motivic.patterns(write_midi(tmp_path / "a.mid", {"Bass": notes}))
    assert pitches(found) == [[turn] * 16]


def test_a_tunes_opening_comes_before_a_later_phrase_that_is_heard_more():
    twinkle = "CCGG|AAG2|FFEE|DDC2|"
    found = motivic.patterns(f"X:1\nL:1/4\nM:4/4\nK:C\n{twinkle}GGFF|EED2|GGFF|EED2|{twinkle}".encode())
    assert found[0].figure.bar == 1


RANDOM_PITCHES = {
    "scattered": lambda rng, count: rng.integers(55, 85, count),
    "pentatonic": lambda rng, count: rng.choice([60, 62, 64, 67, 69], count),
    "walking": lambda rng, count: 60 + np.abs(np.cumsum(rng.integers(-4, 5, count)) % 40 - 20),
}


@pytest.mark.parametrize("pitches", RANDOM_PITCHES)
@pytest.mark.parametrize("rhythm", [[0.5], [0.75, 0.25, 1, 0.5, 0.5, 1]])
@pytest.mark.parametrize("count", [40, 1500])
@pytest.mark.parametrize("level", ["motif", "theme"])
def test_a_rhythm_that_returns_makes_no_pattern_of_random_pitches(tmp_path, pitches, rhythm, count, level):
    lengths, rng = np.resize(rhythm, count), np.random.default_rng(0)
    notes = np.column_stack([np.cumsum(lengths) - lengths, lengths, RANDOM_PITCHES[pitches](rng, count)])
    assert len(motivic.patterns(write_midi(tmp_path / "a.mid", {"Piano": with_velocity(notes)}), level)) == 0


def test_a_short_tune_keeps_its_pattern():
    found = motivic.patterns(b"X:1\nL:1/4\nM:4/4\nK:C\nEDCD|EEE2|DDD2|EGG2|EDCD|EEEE|DDED|C4|")
    assert [each.bar for each in found[0].statements] == [1, 5]


def test_a_repeat_sign_is_no_evidence_but_plays_its_statements_again():
    phrase, others = "CD G3 F/E/ B,2 | z8 |", "A2 c B d4 | f e2 A B4 |"
    assert len(motivic.patterns(f"X:1\nL:1/8\nM:4/4\nK:C\n|: {phrase} {others[:-1]}:|".encode())) == 0
    found = motivic.patterns(f"X:1\nL:1/8\nM:4/4\nK:C\n|: {phrase} {others} {phrase[:-1]}:|".encode())
    assert [each.bar for each in found[0].statements] == [1, 5, 1, 5]


@pytest.mark.parametrize("level", ["motif", "theme"])
@pytest.mark.parametrize(
    "layout", ["|: {0} |1 {1} :|2 {2} | z8 | {3}", "{0} !coda!| {1} !D.C.alcoda!|| !coda! {2} | z8 | {3}"]
)
def test_no_statement_crosses_a_seam_that_is_never_played(layout, level):
    head, tail = "CD G3 F/E/ B,2", "c3/B/ A2 F/G/A d2"
    music = layout.format("A2 c B d4 | f e2 A B4", head, tail, f"{head} | {tail} | z8 | " * 3)
    found = motivic.patterns(f"X:1\nL:1/8\nM:4/4\nK:C\n{music}".encode(), level)
    assert found.song.piece.replays and len(found)
    for statement in (each for pattern in found for each in pattern.statements):
        assert (np.diff(statement.line) == 1).all()


@pytest.mark.parametrize("level", ["motif", "theme"])
@pytest.mark.parametrize("seed", range(4))
def test_the_order_of_the_tracks_changes_nothing(tmp_path, seed, level):
    """Two parts play the tune in unison, but each ends it in its own way, so that neither is the better."""
    tune = np.vstack([wandering(seed, at, 8, 70) for at in (0, 12, 24, 40)])
    ends = np.array([(at + 8, 2, 0) for at in (0, 12, 24, 40)])
    parts = {
        name: with_velocity(np.vstack([tune, ends + np.array([0, 0, last])]))
        for name, last in (("Flute", 77), ("Oboe", 78))
    }
    forwards, backwards = (
        pitches(motivic.patterns(write_midi(tmp_path / "a.mid", dict(order)), level))
        for order in (parts.items(), reversed(parts.items()))
    )
    assert forwards == backwards != []


def song(verse_starts, piano):
    """A verse of two phrases, whose second also closes the music between the verses."""
    cadence = np.array([(0, 1, 74), (1, 0.5, 71), (1.5, 0.5, 67), (2, 1.5, 69), (3.5, 0.5, 66), (4, 2, 67)])
    places = [(FIGURE, at) for at in verse_starts] + [(cadence, at + 8) for at in verse_starts]
    places += [(cadence, at + 24) for at in verse_starts[:-1]]
    free = [wandering(at, at + 16, 6, 64) for at in verse_starts]
    voice = np.vstack([*(notes + np.array([at, 0, 0]) for notes, at in places), *free])
    return {"Voice": with_velocity(voice), "Piano": with_velocity(piano)}


def test_a_song_has_the_start_of_its_verse_first_and_not_its_introduction_or_cadence(tmp_path):
    turn = np.column_stack([np.arange(8) / 4, [0.25] * 7 + [1], [76, 79, 77, 74, 81, 72, 71, 72]])
    turns = np.vstack([turn + np.array([at, 0, 0]) for at in (0, 4, 8, 12, 112, 116, 120)])
    chords = np.vstack([wandering(3, 0, 124, 48) + np.array([0, 0, step]) for step in (0, -5)])
    parts = song([16, 48, 80], np.vstack([turns, chords]))
    first = motivic.patterns(write_midi(tmp_path / "a.mid", parts))[0]
    assert [(each.part, each.start) for each in first.statements] == [("Voice", at) for at in (16, 48, 80)]


def test_the_main_idea_of_a_long_tune_starts_with_its_first_phrase(tmp_path):
    answer = wandering(2, 5, 12, 62)
    tune = np.vstack([np.vstack([FIGURE, answer]) + np.array([at, 0, 0]) for at in (0, 20, 40)])
    found = motivic.patterns(write_midi(tmp_path / "a.mid", {"Flute": with_velocity(tune)}))
    assert [each[: len(FIGURE)] for each in pitches(found)[0]] == [FIGURE[:, 2].tolist()] * 3


def test_an_entry_that_goes_its_own_way_near_the_end_is_listed(tmp_path):
    subject = wandering(5, 0, 16, 60)
    last = subject[1:].copy()
    tail = last[:, 0] > subject[0, 0] + 0.75 * np.ptp(subject[:, 0])
    last[tail, 2] = np.resize([45, 85], tail.sum())
    last[6:, 2] += 3  # one interval is wider too
    entries = {"Alto": (subject, 0, 0), "Soprano": (subject, 16, 19), "Bass": (subject, 32, -24)}
    entries["Tenor"] = (last, 52, -7)
    parts = {
        name: with_velocity(notes + np.array([at, 0, key])) for name, (notes, at, key) in entries.items()
    }
    parts["Alto"] = np.vstack([parts["Alto"], with_velocity(wandering(1, 16, 52, 60))])
    pattern = motivic.patterns(write_midi(tmp_path / "a.mid", parts))[0]
    assert [each.part for each in pattern.statements] == list(entries)


def test_the_main_idea_ends_where_its_statements_part_ways():
    """The example's theme goes on alike in its first section, but is developed by its head alone."""
    words = {
        each["bar"]: each["relation"]["words"]
        for each in motivic.analyze().to_dict()["patterns"][0]["statements"]
    }
    assert "inverted" in words[18] and "augmented" in words[23]
    assert not any("fragment" in each for each in words.values())
