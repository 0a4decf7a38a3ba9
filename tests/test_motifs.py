import numpy as np
import pytest
from composing import accompaniment, write_midi
from sklearn.cluster import DBSCAN

import motivic
from motivic.evaluation.baselines import blurred_roll
from motivic.layers.motifs.grouping import dbscan

C_MAJOR = np.array([12 * octave + step for octave in range(3, 9) for step in (0, 2, 4, 5, 7, 9, 11)])


def line(bars):
    """Each row of pitches is a bar of even notes."""
    length = 4 / len(bars[0])
    return [(index * length, length, pitch, 80) for index, pitch in enumerate(np.ravel(bars))]


@pytest.fixture
def analyse(tmp_path):
    def run(notes, metre=(4, 4), **options):
        notes = accompaniment(notes) if isinstance(notes, str) else notes
        path = write_midi(tmp_path / "song.mid", {"Piano": notes}, metre)
        return motivic.analyze(path, layers="motifs", **options).parts[0]

    return run


@pytest.mark.parametrize(
    ("played", "form"),
    [
        ("AAABAAAB", "M1×3 M2 M1×3 M2"),
        ("BBBBCAAAACBBBBD", "M1×4 M2 M3×4 M2 M1×4 ·"),
        ("AAAA  AAAA", "M1×4 _×2 M1×4"),
        ("A", "·"),
        ("ABCD", "·×4"),
        ("A" * 16, "M1×16"),
    ],
)
def test_forms(analyse, played, form):
    assert analyse(played).form == form


def test_alternating_bars_are_one_two_bar_figure(analyse):
    part = analyse("ACACACAC" + "BBBB" + "ACAC")
    assert part.form == "M1×8 M2×4 M1×4"
    assert [motif.length_bars for motif in part.motifs] == [2, 1]
    assert part.motifs[0].typical_bar % 2 == 0
    assert (part.presence[0, part.motifs[0].bars] > 0.5).all()


def test_equal_bars_share_their_motif_wherever_they_stand(analyse):
    assert analyse("A" * 6 + "B" * 6 + "DABABAB").form == "M1×6 M2×6 · M1 M2 M1 M2 M1 M2"


@pytest.mark.parametrize("played", ["ACACA" + "ACACAC", "CACACAC BBBB ACACAC BBB ACAC", "ACAACACACACAC"])
def test_a_two_bar_figure_keeps_its_phase_after_an_odd_statement(analyse, played):
    part = analyse(played)
    motif = part.motifs[0]
    assert motif.length_bars == 2
    assert played[motif.typical_bar :][:2] == "AC"
    assert (part.presence[0, motif.bars] > 0.9).all()


def test_half_bars_give_the_same_form(analyse):
    assert analyse("AAAABBBBAAAA", metre=(2, 4)).form == "M1×8 M2×8 M1×8"


def test_tunes_in_one_rhythm_differ_by_their_shape(analyse):
    rising = [60, 62, 64, 65, 67, 69, 71, 72]
    shapes = {"U": rising, "D": rising[::-1], "A": [60, 67, 64, 67] * 2, "R": [60] * 8}

    def tune(form):
        pitches = [pitch + bar % 3 for bar, name in enumerate(form) for pitch in shapes[name]]
        return [(i / 2, 0.5, pitch, 80) for i, pitch in enumerate(pitches)]

    assert analyse(tune("UUUUAAAARRRRDDDD")).form == "M1×4 M2×4 M3×4 M4×4"
    assert analyse(tune("UDAR")).form == "·×4"


def test_waltz_figures(analyse):
    def bar(name, root):
        if name == "A":
            return [(0, 1, root - 12), *((beat, 1, root + step) for beat in (1, 2) for step in (4, 7, 12))]
        return [(i / 2, 0.5, root + step) for i, step in enumerate((-12, -5, 0, 4, 7, 4))]

    notes = [
        (3 * number + onset, *rest, 80)
        for number, name in enumerate("AAAABBBBAAAA")
        for onset, *rest in bar(name, (48, 53, 55)[number % 3])
    ]
    assert analyse(notes, metre=(3, 4)).form == "M1×4 M2×4 M1×4"


def test_a_long_piece_is_grouped_in_rounds(analyse):
    notes = np.array(accompaniment("AAAABBBC" * 100))
    notes[:, 1] *= np.random.default_rng(0).uniform(0.7, 1, len(notes))  # so that no two bars are equal
    assert analyse(notes.tolist()).form == " ".join(["M1×4 M2×3 M3"] * 100)


def test_presence_is_high_in_a_motif_and_low_outside(analyse):
    part = analyse("AAAABBBB")
    assert (part.presence > 0.5).tolist() == [[True] * 4 + [False] * 4, [False] * 4 + [True] * 4]


def test_the_typical_bar_is_not_the_varied_one(analyse):
    notes = accompaniment("AAAAABBBB")[1:]
    assert analyse(notes).motifs[0].typical_bar in range(1, 5)


def test_detail_goes_from_coarse_to_fine():
    melodies = [motivic.analyze(detail=detail).parts[0] for detail in (0, 0.5, 1)]
    kinds = [len(part.motifs) + (part.motif_of_bar < 0).sum() for part in melodies]
    assert kinds[0] < kinds[1] < kinds[2]


def test_dbscan_needs_six_bars_for_a_motif(analyse):
    assert analyse("AAAAAABBBAAAA", method="dbscan").form == "M1×6 ·×3 M1×4"


@pytest.mark.parametrize("seed", range(3))
def test_key_and_dynamics_change_nothing(analyse, seed):
    random = np.random.default_rng(seed)
    notes = np.array(accompaniment("".join(random.choice(list("AABBCD"), 24))))
    notes = notes[random.random(len(notes)) > 0.1]
    played = notes + np.array([0, 0, random.integers(-6, 7), 0])
    played[:, 3] = random.integers(30, 120, len(notes))
    assert analyse(played.tolist(), downbeat=0).form == analyse(notes.tolist(), downbeat=0).form


@pytest.mark.parametrize(("attacks", "chord_size"), [(8, 1), (16, 1), (6, 1), (8, 2), (4, 3)])
def test_random_bars_are_no_motifs(analyse, attacks, chord_size):
    voices = np.random.default_rng(attacks).integers(55, 85, (chord_size, 64, attacks))
    part = analyse([note for voice in voices for note in line(voice)], downbeat=0)
    assert (part.motif_of_bar >= 0).mean() < 0.15


@pytest.mark.parametrize("seed", range(3))
def test_returns_stand_out_from_random_bars(analyse, seed):
    degrees = np.random.default_rng(seed).integers(10, 26, (48, 8))
    degrees[20:24] = degrees[4:8] + 1  # a sequence, so some intervals change
    degrees[40] = degrees[12] + np.eye(8, dtype=int)[5]  # one note altered
    motifs = analyse(line(C_MAJOR[degrees]), downbeat=0).motif_of_bar
    first, again = [4, 5, 6, 7, 12], [20, 21, 22, 23, 40]
    assert motifs[first].tolist() == motifs[again].tolist()
    assert len(set(motifs[first].tolist()) - {-1}) == 5
    assert (motifs >= 0).sum() <= 14


def test_a_short_figure_in_sequence_is_one_motif(analyse):
    assert analyse(line(C_MAJOR[np.add.outer(range(13, 17), [0, 1, 2, 0])]), downbeat=0).form == "M1×4"


@pytest.mark.parametrize("method", ["linkage", "dbscan"])
def test_a_held_note_or_a_rest_is_no_motif(analyse, method):
    turn = [(0, 1, 65), (1, 0.5, 67), (1.5, 0.5, 65), (2, 1, 64), (3, 1, 65)]
    bars = [turn, [(0, 4, 60)], [(0, 1, 60), (0, 1, 67)], []] * 6
    notes = [(4 * bar + onset, *rest, 80) for bar, rows in enumerate(bars) for onset, *rest in rows]
    assert analyse(notes, downbeat=0, method=method).form == " _ ".join(["M1 ·×2"] * 6)


@pytest.mark.parametrize("scale", [0.01, 100])
def test_another_encoder_needs_no_particular_scale(analyse, scale):
    assert analyse("AAAABBBBAAAA", model=lambda bars: scale * blurred_roll(bars)).form == "M1×4 M2×4 M1×4"


def test_bars_that_the_encoder_cannot_tell_apart_are_one_motif(analyse):
    assert analyse("AABBCC", model=lambda bars: np.ones((len(bars), 2))).form == "M1×6"


@pytest.mark.parametrize("seed", range(10))
def test_dbscan_agrees_with_that_of_scikit_learn(seed):
    random = np.random.default_rng(seed)
    points = random.normal(0, 0.5 + seed / 3, (1 + 40 * seed, 2)).round(1).astype(np.float32)
    points = points[np.lexsort(points.T[::-1])]  # the order settles which cluster takes a bar on the border
    theirs, ours = DBSCAN(0.62, min_samples=6).fit_predict(points), dbscan(points, 0.5)
    np.testing.assert_array_equal(ours[theirs >= 0], theirs[theirs >= 0])
    assert (np.bincount(ours)[ours[theirs < 0]] == 1).all()
