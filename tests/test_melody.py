import numpy as np
import pytest

from motivic import MotivicError
from motivic.melody import Figure, Relation, Voices, find_statements

# (tick, length, pitch), at 48 ticks to the quarter
THEME = np.array(
    [
        (0, 24, 60),
        (24, 24, 62),
        (48, 72, 67),
        (120, 12, 65),
        (132, 12, 64),
        (144, 24, 69),
        (168, 24, 62),
        (192, 48, 64),
    ]
)
FIGURE = Figure(THEME[:, 2], THEME[:, 0], THEME[:, 1])


def voices_of(*parts):
    notes = np.vstack(parts)
    return Voices(*notes.T, np.repeat(np.arange(len(parts)), [len(part) for part in parts]))


def moved(notes, ticks=0, semitones=0):
    return notes + np.array([ticks, 0, semitones])


def wandering(seed, count, low):
    """One line that repeats nothing."""
    rng = np.random.default_rng(seed)
    lengths = rng.choice([12, 24, 48], count)
    return np.column_stack([np.cumsum(lengths) - lengths, lengths, rng.integers(low, low + 12, count)])


def changed(column, places, values):
    notes = THEME.copy()
    notes[places, column] = values
    return notes


VARIANTS = {
    "a fifth lower": moved(THEME, semitones=-7),
    "an octave and a tone higher, adjusted to the scale": changed(
        2, range(8), [74, 76, 81, 79, 77, 83, 76, 77]
    ),
    "a fourth higher, inverted": changed(2, range(8), 125 - THEME[:, 2]),
    "augmented (note values × 2)": THEME * [2, 2, 1],
    "diminished (note values × 1/2)": THEME // [2, 2, 1],
    "1 interval changed": changed(2, 0, 55),
    "rhythm changed": np.vstack([(-24, 48, 60), THEME[1:]]),
    "ornamented": np.vstack([changed(1, 2, 48), (96, 12, 69), (108, 12, 67)]),
    "1 note left out": np.delete(changed(1, 3, 24), 4, axis=0),
    "a fragment": THEME[:5],
}


@pytest.mark.parametrize("words", VARIANTS)
def test_a_variant_is_found_and_described(words):
    voices = voices_of(np.vstack([THEME, moved(VARIANTS[words], 384)]), wandering(0, 40, 36))
    first, second = find_statements(voices, FIGURE)
    assert (str(first.relation), first.score, first.notes.tolist()) == ("exact", 1, list(range(8)))
    assert str(second.relation) == second.relation.to_dict()["words"] == words
    assert second.notes[0] == 8


@pytest.mark.parametrize("seed", range(10))
def test_an_exact_statement_is_never_missed_among_crossing_voices(seed):
    rng = np.random.default_rng(seed)
    theme = moved(THEME, 12 * rng.integers(100), rng.integers(-6, 6))
    notes = np.vstack([theme, *(wandering(seed + 10 * low, 60, low) for low in (50, 56, 62, 68))])
    found = find_statements(voices_of(notes), FIGURE)
    assert theme[:, [0, 2]].tolist() in [notes[match.notes][:, [0, 2]].tolist() for match in found]


@pytest.mark.parametrize("seed", range(10))
def test_any_six_notes_of_a_tune_are_found_without_rhythm_or_octaves(seed):
    tune = wandering(seed, 80, 60)
    tune[40:, 0] += 300  # a long rest
    tune[:, 1] //= 2
    start = 34 + seed
    pitches = tune[start : start + 6, 2] + 3
    for figure in (Figure(pitches), Figure(pitches % 12, octaves=False)):
        best = find_statements(voices_of(tune), figure)[0]
        assert (best.notes.tolist(), best.relation) == (list(range(start, start + 6)), Relation(-3))


def test_a_detached_melody_is_followed_over_its_accompaniment():
    melody = np.column_stack([np.arange(6) * 96, np.full(6, 20), [72, 79, 76, 74, 81, 71]])
    alberti = np.column_stack([np.arange(48) * 12, np.full(48, 12), np.tile([60, 67, 64, 67], 12)])
    assert find_statements(voices_of(np.vstack([melody, alberti])), Figure(melody[:, 2]))[
        0
    ].notes.tolist() == [*range(6)]


def test_a_unison_is_one_statement_and_a_stretto_is_two():
    found = find_statements(voices_of(THEME, moved(THEME, 0, -12), moved(THEME, 48, 7)), FIGURE)
    assert [(match.notes[0], [notes[0] for notes in match.doublings]) for match in found] == [
        (0, [8]),
        (16, []),
    ]


def test_a_doubling_holds_only_the_notes_that_are_in_unison():
    early = moved(np.vstack([(-24, 48, 60), THEME[1:]]), semitones=-12)
    [match] = find_statements(voices_of(THEME, early), FIGURE)
    assert [notes.tolist() for notes in match.doublings] == [list(range(9, 16))]


def test_a_voice_that_only_meets_another_does_not_double_it():
    harmony = changed(2, [0, 1, 2, 6, 7], THEME[[0, 1, 2, 6, 7], 2] - 1)
    assert [match.doublings for match in find_statements(voices_of(THEME, harmony), FIGURE)] == [(), ()]


def test_a_close_statement_scores_the_same_in_any_company():
    variant = VARIANTS["an octave and a tone higher, adjusted to the scale"]
    alone, beside = (
        voices_of(variant),
        voices_of(variant, moved(THEME, 2000), moved(wandering(1, 99, 60), 4000)),
    )
    assert find_statements(alone, FIGURE)[0].score == find_statements(beside, FIGURE)[1].score < 1


@pytest.mark.parametrize("seed", range(5))
def test_unrelated_music_has_no_statements(seed):
    assert find_statements(voices_of(wandering(seed, 200, 60), wandering(seed + 9, 200, 45)), FIGURE) == []


@pytest.mark.parametrize("seed", range(40))
def test_any_notes_give_statements_that_are_lines_of_them(seed):
    rng = np.random.default_rng(seed)
    count, size = rng.integers(0, 40), rng.integers(2, 7)
    ticks, pitches = 12 * rng.integers(-5, 30, count), rng.choice([0, 60, 61, 62, 127], count)
    voices = Voices(ticks, rng.integers(0, 60, count), pitches, rng.integers(0, 2, count))
    figure = Figure(
        rng.choice([0, 60, 62, 127], size), 12 * np.arange(size) if seed % 2 else None, octaves=seed % 3 > 0
    )
    found = find_statements(voices, figure)
    assert [match.score for match in found] == sorted((match.score for match in found), reverse=True)
    for match in found:
        assert 0 <= match.score <= 1
        assert (np.diff(ticks[match.notes]) > 0).all()
        assert len(match.notes) + match.relation.missing_notes == size


def test_a_figure_is_one_line_of_a_few_notes():
    chords = np.vstack([THEME, moved(THEME, semitones=-4)])
    assert Figure.top_line(*chords.T).pitches.tolist() == THEME[:, 2].tolist()
    with pytest.raises(MotivicError, match="from 2 to 64 notes, not 1"):
        Figure([60])
    with pytest.raises(MotivicError, match="one line"):
        Figure([60, 64], [0, 0])


def test_the_top_line_passes_over_an_accompaniment_until_a_held_note_ends():
    melody = [(0, 96, 72), (96, 60, 76), (144, 48, 74)]  # the second is played legato
    alberti = [(24 * i, 24, pitch) for i, pitch in enumerate([60, 67, 64, 67] * 2)]
    assert Figure.top_line(*np.array(melody + alberti).T).pitches.tolist() == [72, 76, 74]
