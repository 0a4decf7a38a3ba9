import numpy as np
import pytest

from motivic.melody import Figure, Relation, Voices
from motivic.melody.alignment import Figures
from motivic.melody.exact import Lookup
from motivic.melody.statements import statements_in_collection

TUNE = np.array([72, 79, 76, 74, 81, 71])
RHYTHM = np.array([0, 48, 120, 144, 160, 192])


def line(ticks, lengths, pitches):
    return np.column_stack(np.broadcast_arrays(ticks, lengths, pitches))


def statements(figure, *parts):
    notes, numbers = np.vstack(parts), np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    return statements_in_collection(Lookup.of(Voices(*notes.T, numbers)), figure, 0).of_figures([0])[0]


@pytest.mark.parametrize("octaves", [True, False])
@pytest.mark.parametrize(
    ("length", "accompaniment"),
    [
        (20, line(np.arange(48) * 12, 12, np.tile([60, 67, 64, 67], 12))),
        (20, line(np.arange(6) * 96 + 48, 20, 48)),
        (96, line(np.repeat(np.arange(12) * 48, 3), 40, np.tile([84, 88, 91], 12))),
        (96, line(np.repeat(np.arange(96) * 6, 4), 6, np.tile([49, 53, 56, 61], 96))),
        (20, line(0, 600, [37, 97])),
    ],
    ids=["alberti", "off the beat", "chords above", "tremolo", "held notes around"],
)
def test_a_melody_is_found_in_one_part_with_its_accompaniment(length, accompaniment, octaves):
    melody = line(np.arange(6) * 96, length, TUNE)
    found = statements(Figure(TUNE - 2, octaves=octaves), np.vstack([melody, accompaniment]))
    assert [(match.notes.tolist(), match.relation) for match in found] == [([*range(6)], Relation(2))]


def test_each_voice_of_a_row_of_chords_scores_above_a_path_across_them():
    chords = np.array(
        [[48, 55, 64, 72], [53, 57, 65, 72], [43, 59, 62, 74], [45, 57, 60, 76], [41, 57, 62, 77]]
    )
    notes = line(np.repeat(np.arange(5) * 48, 4), 48, chords.ravel())
    scores = [statements(Figure(voice), notes)[0].score for voice in chords.T]
    (astray,) = statements(Figure(chords[range(5), [2, 1, 2, 1, 2]]), notes)
    assert min(scores) > astray.score
    assert not statements(Figure(chords[range(5), [0, 2, 1, 3, 1]]), notes)


def test_no_note_of_a_lone_tune_is_passed_over_unless_the_rhythm_makes_it_an_ornament():
    tune = line([*RHYTHM, 96], [48, 48, 24, 16, 32, 48, 24], [*TUNE, 77])
    assert not statements(Figure(TUNE), tune)
    assert [match.relation for match in statements(Figure(TUNE, RHYTHM), tune)] == [Relation(added_notes=1)]


@pytest.mark.parametrize("seed", range(20))
def test_any_lone_tune_is_found_however_it_leaps_and_rests(seed):
    random = np.random.default_rng(seed)
    gaps, size = random.choice([6, 24, 48, 700], 70), random.integers(4, 30)
    tune = line(np.cumsum(gaps), 6, random.permutation(128)[:70])
    found = statements(Figure(tune[3 : 3 + size, 2]), tune)
    assert [*range(3, 3 + size)] in [match.notes.tolist() for match in found]


@pytest.mark.parametrize("seed", range(20))
def test_notes_on_time_are_found_whatever_lies_between_and_wherever_they_stand(seed):
    random = np.random.default_rng(seed)
    noise = line(random.integers(0, 40_000, 6000), 30, random.integers(60, 90, 6000))
    starts = np.arange(0, 39_000, 400) + random.integers(200)
    placed = [line(start + RHYTHM, 5, TUNE + start % 7) for start in starts]
    notes = np.vstack([*placed, noise])
    found = statements(Figure(TUNE, RHYTHM), notes)
    ticks = np.array([notes[match.notes[0], 0] for match in found if not match.relation.changed_rhythm])
    assert abs(starts[:, None] - ticks).min(axis=1).max() <= 1  # a tick is no error


@pytest.mark.parametrize("stretch", [0.25, 0.5, 1.5, 2, 4])
def test_other_note_values_are_named(stretch):
    tune = line((RHYTHM * stretch).astype(int), 4, TUNE)
    assert [match.relation for match in statements(Figure(TUNE, RHYTHM), tune)] == [Relation(stretch=stretch)]


def test_a_unison_is_one_statement_and_none_runs_from_one_part_into_the_next():
    tune = line(RHYTHM, 16, TUNE)
    found = statements(Figure(TUNE), tune, tune - [0, 0, 12], tune + np.array([48, 0, 7]), tune[:3], tune[3:])
    assert [(match.notes[0], [notes[0] for notes in match.doublings]) for match in found] == [
        (0, [6]),
        (12, []),
    ]


@pytest.mark.parametrize("seed", range(40))
def test_in_any_notes_statements_have_the_intervals_and_do_not_overlap(seed):
    random = np.random.default_rng(seed)
    count, size = random.integers(1, 200), random.integers(2, 7)
    notes = line(12 * random.integers(-5, 60, count), random.integers(0, 60, count), 0)
    notes[:, 2] = random.choice([0, 60, 62, 72, 127], count)
    figure = Figure(
        random.choice([60, 62, 72], size), 12 * np.arange(size) if seed % 2 else None, octaves=seed % 4 > 0
    )
    found = statements(figure, notes)
    for match in found:
        assert 0 < match.score <= 1 and (np.diff(notes[match.notes, 0]) > 0).all()
        assert (
            not Figures([figure])
            .interval(notes[match.notes, 2] - figure.pitches - match.relation.transposition)
            .any()
        )
    claimed = [note for match in found for note in match.notes[:-1]]
    assert len(claimed) == len(set(claimed))
