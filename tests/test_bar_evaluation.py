"""Scoring and fitting the bar finder."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from barred_music import oom_pah, save, with_upbeat

from motivic.bars.attacks import describe_attacks
from motivic.bars.tracking import OUTPUTS, WEIGHTS
from motivic.evaluation.barlines import AS_PUBLISHED, barline_f1, score_forms
from motivic.evaluation.barlines_data import notated_references, pop909_references
from motivic.music.notes import as_notes
from motivic.threads import bundled_network


def scores(result):
    assert result.exit_code == 0, result.output
    return {row["form"]: row for row in map(json.loads, result.stdout.splitlines())}


def test_barline_f1():
    known = np.array([0.0, 4, 8, 12])
    assert barline_f1(known + 0.1, known, 0.125) == 1
    assert barline_f1(known + 0.2, known, 0.125) == barline_f1(known[:0], known, 0.125) == 0
    assert barline_f1(np.arange(0.0, 16, 2), known, 0.125) == pytest.approx(2 / 3)


def test_a_plain_waltz_is_barred_rightly_in_every_form(cli, tmp_path):
    path = save(tmp_path / "waltz.mid", with_upbeat(oom_pah([3] * 16)), [(0, 1, 4), (1, 3, 4)], [(0, 96)])
    rows = scores(cli("evaluate", "bars", path, "--json"))
    assert [row["kept"][0] for row in rows.values()] == [1] * 6
    assert "false 4/4" in cli("evaluate", "bars", path).stdout


def test_evaluation_needs_music(cli, tmp_path):
    assert cli("evaluate", "bars").exit_code == 2
    assert "beat_midi.txt" in cli("evaluate", "bars", "--pop909", tmp_path).output


def test_pop909_figures_hold(public_data):
    songs = pop909_references(public_data / "pop909", public_data / "pop909-phrases" / "phrases.csv")
    assert score_forms(songs, AS_PUBLISHED)[0].f1[0] >= 0.9


def test_performances_are_scored_in_seconds(cli, tmp_path):
    save(tmp_path / "march.mid", oom_pah([4] * 16), [(0, 4, 4)], [(0, 60), (32, 120)])
    seconds = np.interp(np.arange(64), [0, 32, 64], [0, 32, 48]) + np.repeat([0.06, 0.08], 32)
    lines = (f"{time}\t{time}\t{'b' if beat % 4 else 'db'}" for beat, time in enumerate(seconds))
    (tmp_path / "march_annotations.txt").write_text("\n".join(lines))
    row = scores(cli("evaluate", "bars", "--asap", tmp_path, "--json"))["as published"]
    assert (row["f1"][0], row["sure"][0], row["sure_f1"][0]) == (0.5, 1, 0.5)


@pytest.fixture
def corpora(monkeypatch, tmp_path):
    pytest.importorskip("torch")
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "training")
    from bar_corpora import gather

    music = list(notated_references([save(tmp_path / "march.mid", oom_pah([4] * 32), [(0, 4, 4)])]))
    tracks = [replace(music[0].piece.tracks[0], name=name) for name in ("PIANO", "MELODY")]
    songs = [replace(music[0], piece=replace(music[0].piece, tracks=tuple(tracks)))]
    return gather(songs, music, music, music, music, composed=3)


@pytest.mark.filterwarnings("ignore")
def test_the_fitted_downbeat_network_reads_a_piece_alone_as_it_does_in_a_batch(corpora, tmp_path):
    import bar_downbeats as fitting

    fitting.fit_downbeats(corpora, 3, tmp_path / "fitted.onnx")
    fitting.export(weights := fitting.initial_weights(), tmp_path / "initial.onnx")

    features, periodicities, owners, inside, *_ = fitting.draw_batch(corpora, np.random.default_rng(0))
    batched = fitting.batch_forward(weights, features, periodicities, owners, inside[:, None]).detach()
    second = (owners == 1) & (inside > 0)
    piece = {"features": features[:, second].numpy(), "periodicity": periodicities[1].numpy()}
    fitted, initial = (
        bundled_network(tmp_path / name).run(None, piece)[0] for name in ("fitted.onnx", "initial.onnx")
    )
    np.testing.assert_allclose(initial, batched[:, second], atol=1e-3)
    assert fitted.shape == initial.shape and np.isfinite(fitted).all()


@pytest.mark.filterwarnings("ignore")
def test_fitting_writes_a_beat_network_that_the_tracker_runs(corpora, tmp_path):
    from bar_beats import fit_beats

    fit_beats(corpora, 1, tmp_path / "beats.onnx")
    features = describe_attacks(as_notes(oom_pah([3] * 8)), np.empty((0, 2)))[1][:, None]
    fitted, bundled = (
        bundled_network(file).run(None, {"attacks": features})[0]
        for file in (tmp_path / "beats.onnx", WEIGHTS)
    )
    assert fitted.shape == bundled.shape == (24, 1, sum(OUTPUTS.values())) and np.isfinite(fitted).all()
