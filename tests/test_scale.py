import numpy as np

from motivic.music.tonality import find_scale


def test_a_scale_is_named_by_its_major_tonic_in_every_key():
    major, minor = [3, 0, 1, 0, 2, 1, 0, 2, 0, 1, 0, 1], [2, 0, 1, 0, 2, 1, 0, 1, 0, 3, 0, 1]
    for chroma in (major, minor):
        assert find_scale(np.array([np.roll(chroma, key) for key in range(12)])).tolist() == list(range(12))
