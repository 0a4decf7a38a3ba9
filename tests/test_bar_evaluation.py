"""Scoring and fitting the bar finder."""

import json
from pathlib import Path

import numpy as np
import pytest
from barred_music import oom_pah, save, with_upbeat

from motivic.evaluation.barlines import barline_f1


def scores(result):
    assert result.exit_code == 0, result.output
    return {row["form"]: row for row in map(json.loads, result.stdout.splitlines())}


def test_barline_f1():
    known = np.array([0.0, 4, 8, 12])
    assert barline_f1(known + 0.1, known) == 1
    assert barline_f1(known + 0.2, known) == barline_f1(known[:0], known) == 0
    assert barline_f1(np.arange(0.0, 16, 2), known) == pytest.approx(2 / 3)


def test_a_plain_waltz_is_barred_rightly_in_every_form(cli, tmp_path):
    path = save(tmp_path / "waltz.mid", with_upbeat(oom_pah([3] * 16)), [(0, 1, 4), (1, 3, 4)], [(0, 96)])
    rows = scores(cli("evaluate", "bars", path, "--json"))
    assert [row["kept"][0] for row in rows.values()] == [1] * 6
    assert "false 4/4" in cli("evaluate", "bars", path).stdout


def test_evaluation_needs_music(cli, tmp_path):
    assert cli("evaluate", "bars").exit_code == 2
    assert "beat_midi.txt" in cli("evaluate", "bars", "--pop909", tmp_path).output


def test_pop909_figures_hold(cli, public_data):
    rows = scores(cli("evaluate", "bars", "--pop909", public_data / "pop909", "--json"))
    assert rows["as published"]["f1"][0] >= 0.83
    assert rows["performed"]["f1"][0] >= 0.65


def test_fitting_learns_the_network_that_we_run(monkeypatch, tmp_path):
    torch = pytest.importorskip("torch")
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "training")
    import fit_bar_finder as fitting

    from motivic.bars.network import forward
    from motivic.evaluation.barlines_data import notated_references

    music = list(notated_references([save(tmp_path / "march.mid", oom_pah([4] * 32), [(0, 4, 4)])]))
    corpora = fitting.Corpora(music, music, music)
    fitting.fit(corpora, 3, tmp_path / "weights.npz")
    weights = {name: array.astype(np.float32) for name, array in np.load(tmp_path / "weights.npz").items()}

    features, periodicities, owners, inside, *_ = fitting.draw_batch(corpora, np.random.default_rng(0))
    tensors = {name: torch.from_numpy(array) for name, array in weights.items()}
    batched = fitting.batch_forward(tensors, features, periodicities, owners, inside[:, None])
    second = (owners == 1) & (inside > 0)
    alone = forward(weights, features[:, second].numpy(), periodicities[1].numpy())
    np.testing.assert_allclose(batched[:, second], alone, atol=1e-3)
