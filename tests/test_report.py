"""The report and the figures, as far as no browser is needed."""

import subprocess
import sys
from pathlib import Path
from runpy import run_path
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.figure import Figure
from reporting import HOSTILE, analysed

import motivic
from motivic.errors import UsageError
from motivic.report.projection import project


def test_the_page_states_metre_pickup_and_barlines():
    html = (analysis := analysed({"Piano": "AABB"}, pickup=1.5)).to_html()
    for fact in (str(analysis.key), "4/4 time", "3 bars and a pickup", "0:08", "barlines from the notes"):
        assert fact in html
    assert "<li>4 bars</li>" in analysed({"Piano": "AABB"}).to_html()


def test_a_title_from_an_undecodable_file_name_can_be_saved(tmp_path):
    assert b"caf?" in analysed({"Piano": "AA"}, title="caf\udce9").save(tmp_path / "a.html").read_bytes()


def test_a_report_needs_no_slow_library():
    code = """if True:
        import sys
        from reporting import analysed
        analysed({"Piano": "AABB"}).to_html()
        print({"matplotlib", "sklearn", "torch"} & set(sys.modules))"""
    run = subprocess.run(
        [sys.executable, "-c", code], cwd=Path(__file__).parent, capture_output=True, text=True
    )
    assert run.stdout.strip() == "set()", run.stderr


@pytest.mark.parametrize("count", [12, 80, 1000])
def test_the_scatter_keeps_alike_bars_together(count):
    random = np.random.default_rng(count)
    groups = np.arange(count) % 4
    vectors = (random.normal(size=(4, 32))[groups] + random.normal(0, 0.4, (count, 32))).astype(np.float32)
    points = project(vectors)
    distances = np.linalg.norm(points[:, None] - points, axis=2) + 9 * np.eye(count)
    assert (groups[distances.argmin(axis=1)] == groups).all()
    assert (project(vectors) == points).all()


@pytest.mark.parametrize("count", [0, 1, 2, 3, 300])
def test_identical_bars_get_points_of_their_own(count):
    points = project(np.ones((count, 8), dtype=np.float32))
    assert len(np.unique(points, axis=0)) == count
    assert (abs(points - 0.5) < 0.5001).all()


def test_figures_are_saved_for_each_part_with_labels_as_text(tmp_path):
    analysis = analysed(
        {"../Piano": "AAB.B ", "../Piano ": "..... "}, title=HOSTILE, names={"A": "_$\\x$ <b> 主题"}
    )
    paths = analysis.save_figures(tmp_path / "figures", "svg")
    assert sorted(paths) == sorted((tmp_path / "figures").iterdir())
    assert [path.name for path in paths[:3]] == [
        f"1-Piano.{name}.svg" for name in ("scatter", "heat-map", "tendency")
    ]
    assert len(paths) == 6
    for path in paths[:3]:
        assert {"_$\\x$ <b> 主题", "B"} <= set(ElementTree.parse(path).getroot().itertext())


def test_figures_of_one_bar_are_saved_as_png(tmp_path):
    analysis = analysed({"Piano": "A"})
    assert [path.read_bytes()[1:4] for path in analysis.save_figures(tmp_path)] == [b"PNG"] * 3
    with pytest.raises(UsageError, match="png or svg"):
        analysis.save_figures(tmp_path, "gif")


@pytest.mark.parametrize("format", ["png", "svg"])
def test_a_figure_replaces_an_earlier_one_but_not_the_users_own_plot(tmp_path, format):
    analysis = analysed({"Piano": "A"})
    first, *_ = analysis.save_figures(tmp_path, format)
    analysed({"Piano": "AB"}).save_figures(tmp_path, format)
    Figure().savefig(first)
    with pytest.raises(motivic.MotivicError, match="choose another name"):
        analysis.save_figures(tmp_path, format)


def test_the_example_is_what_its_script_composes():
    score = run_path(Path(__file__).parents[1] / "docs" / "compose_example.py")["compose"]()
    assert score.dumps_midi() == Path(motivic.EXAMPLE).read_bytes()
