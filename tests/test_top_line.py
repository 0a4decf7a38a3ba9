import numpy as np

from motivic.melody.top_line import top_line


def test_a_held_note_hides_lower_ones_until_it_is_nearly_over():
    starts, ends, pitches = np.array(
        [(0, 96, 72), (0, 24, 48), (24, 48, 55), (90, 140, 71), (140, 150, 40)]
    ).T
    assert top_line(starts, pitches, ends).tolist() == [0, 3, 4]
    assert top_line(starts, pitches).tolist() == [0, 2, 3, 4]


def test_the_line_has_one_note_at_a_time_whatever_the_order_of_the_notes():
    rng = np.random.default_rng(0)
    for count in range(40):
        starts, pitches = np.divmod(rng.choice(600, count, replace=False), 20)
        ends, order = starts + rng.integers(1, 9, count), rng.permutation(count)
        line = top_line(starts, pitches, ends)
        assert (np.diff(starts[line]) > 0).all()
        assert order[top_line(starts[order], pitches[order], ends[order])].tolist() == line.tolist()
