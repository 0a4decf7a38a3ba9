import json
import subprocess
import sys

import numpy as np
import pytest

from motivic import MotivicError, SymCHM

FIGURE = [60, 67, 64, 72, 69, 65, 74, 71]


def melody(pitches, start=0):
    return np.column_stack([start + np.arange(len(pitches)), pitches]).astype(float)


def random_piece(seed, chord=1):
    rng = np.random.default_rng(seed)
    return np.column_stack(
        [np.repeat(np.cumsum(rng.choice([0.5, 1], 60)), chord), rng.integers(60, 64, 60 * chord)]
    )


@pytest.fixture(scope="module")
def model():
    """Its one part on layer 7 is FIGURE, which it has met once in each of two keys."""
    return SymCHM.learn([melody(FIGURE), melody(np.add(FIGURE, 5))], redundancy=8)


def magnitudes(model, pitches, **thresholds):
    activations = model.infer(melody(pitches), **thresholds)
    return activations.magnitudes[activations.parts == model.parts_on([7])[0]].tolist()


def test_counts_are_summed_over_pieces_and_never_cross_them(model):
    assert model.layer_sizes[7] == 1
    assert SymCHM.learn([melody(FIGURE[:4])]).layer_sizes == [1]
    assert SymCHM.learn([[(0, 60)], [(1, 62)], [(2, 64)], [(3, 66)]]).layer_sizes == [1]


def test_a_part_shows_what_it_is_made_of(model):
    part = model.part(model.parts_on([7])[0])
    assert part.shape.tolist() == (melody(FIGURE) - (0, 60)).tolist()
    assert (part.lag, part.interval) == (1, 7)
    assert [model.part(number).layer for number in part.subparts] == [6, 6]
    lines = model.describe(part.number, depth=1).splitlines()
    assert len(lines) == 3
    assert lines[2].endswith("layer 6: +7@1 +4@2 +12@3 +9@4 +5@5 +14@6 +11@7")


def test_a_part_sounds_in_new_music_in_any_key_and_rhythm(model):
    statement = melody(np.subtract(FIGURE, 13), start=10) * (1.5, 1)
    piece = np.vstack([melody([90, 91, 92]), statement])
    activations = model.infer(piece)
    (found,) = activations.occurrences(model.parts_on([7])[0])
    assert found.tolist() == statement.tolist()
    assert activations.starts[-1].tolist() == [15, 47]


def test_with_rhythm_a_part_holds_its_rhythm():
    model = SymCHM.learn([melody(FIGURE)] * 2, rhythm=True, redundancy=8)
    sums = model.summed_activations([melody(FIGURE, 0.25), melody(FIGURE) * (2, 1)], layers=[7])
    assert sums.tolist() == [[1], [0]]


@pytest.mark.parametrize(
    ("variant", "credit"),
    [
        ([60, 67, 64, 73, 69, 65, 74, 71], 7.5),
        ([60, 67, 64, 69, 65, 74, 71], 7),
        ([60, 67, 64, 72, 50, 69, 65, 74, 71], 7.5),
        ([67, 64, 72, 69, 65, 74, 71], 7),
    ],
    ids=["changed", "missing", "inserted", "first missing"],
)
def test_hallucination_finds_variants_more_weakly(model, variant, credit):
    assert magnitudes(model, variant) == [credit / 8]
    assert magnitudes(model, variant, hallucination=0.95) == []
    assert magnitudes(model, variant, hallucination=1) == []


def test_inhibition_removes_the_weaker_reading():
    variant = [*FIGURE[:-1], 70]
    model = SymCHM.learn([melody(FIGURE), melody(variant)] * 2, redundancy=8)
    assert sorted(model.summed_activations([melody(FIGURE)], [7], inhibition=1)[0]) == [7.5 / 8, 1]
    assert sorted(model.summed_activations([melody(FIGURE)], [7])[0]) == [0, 1]


@pytest.mark.parametrize("seed", range(4))
def test_exact_activations_are_all_the_translations_of_a_part(seed):
    model = SymCHM.learn([random_piece(seed, chord=2)], window=2, layers=4, max_parts=20)
    piece = random_piece(seed + 10, chord=3)
    piece[:, 0] = np.unique(piece[:, 0], return_inverse=True)[1]
    points = set(map(tuple, piece))
    activations = model.infer(piece, hallucination=1, inhibition=1)
    assert len(model.layer_sizes) == 5
    for number in model.parts_on(range(5)):
        shape = model.part(number).shape
        assert all(len(model.part(sub).shape) < len(shape) for sub in model.part(number).subparts)
        expected = [(shape + at).tolist() for at in sorted(points) if set(map(tuple, shape + at)) <= points]
        assert [found.tolist() for found in activations.occurrences(number)] == expected


def test_summed_activations_agree_with_inference():
    pieces = [random_piece(seed) for seed in range(34)] + [np.empty((0, 2))]
    model = SymCHM.learn(pieces, max_parts=30)
    sums = model.summed_activations(pieces, layers=[3, 5])
    for piece, row in list(zip(pieces, sums, strict=True))[-5:]:
        found = model.infer(piece[::-1] + np.array([7, 3]))
        expected = np.bincount(found.parts, found.magnitudes, sum(model.layer_sizes))
        assert row == pytest.approx(expected[model.parts_on([3, 5])])
    assert sums[:-1].any(axis=1).all()


def test_a_saved_model_loads_alike_without_torch(model, tmp_path):
    model.save_pretrained(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {"config.json", "model.safetensors", "README.md"}
    loaded = SymCHM.from_pretrained(tmp_path)
    assert loaded.config == model.config
    assert loaded.describe(model.parts_on([7])[0], 7) == model.describe(model.parts_on([7])[0], 7)
    code = (
        "import sys, motivic; motivic.SymCHM.from_pretrained(sys.argv[1]); assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path], check=True)


@pytest.mark.parametrize(
    ("change", "message"), [({"format_version": 2}, "newer"), ({"model_type": "motif"}, "model_type")]
)
def test_other_formats_are_refused(model, tmp_path, change, message):
    model.save_pretrained(tmp_path)
    config = tmp_path / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    with pytest.raises(MotivicError, match=message):
        SymCHM.from_pretrained(tmp_path)


def test_damaged_weights_are_refused_and_other_models_are_not_overwritten(model, tmp_path):
    model.save_pretrained(tmp_path)
    (tmp_path / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(MotivicError, match="not a whole saved SymCHM"):
        SymCHM.from_pretrained(tmp_path)
    (tmp_path / "config.json").write_text('{"model_type": "motif"}')
    with pytest.raises(MotivicError, match="another kind of model"):
        model.save_pretrained(tmp_path)


@pytest.mark.parametrize(
    ("pieces", "settings", "message"),
    [
        (melody(FIGURE), {}, "one row"),
        ([[(0, 440)]], {}, "MIDI numbers"),
        ([[(np.nan, 60)]], {}, "onsets"),
        ([], {"window": 0}, "window"),
        ([], {"depth": 3}, "no setting 'depth'"),
    ],
)
def test_bad_input_names_its_cause(pieces, settings, message):
    with pytest.raises(MotivicError, match=message):
        SymCHM.learn(pieces, **settings)
