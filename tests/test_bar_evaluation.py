"""Scoring the bar finder."""

import json

import numpy as np
import pytest
from barred_music import oom_pah, save, with_upbeat

from motivic.evaluation.barlines import AS_PUBLISHED, barline_f1, score_forms
from motivic.evaluation.barlines_data import pop909_references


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
