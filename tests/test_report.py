"""The report, the figures and the names of their files, as far as no browser is needed."""

import subprocess
import sys
from pathlib import Path
from runpy import run_path
from xml.etree import ElementTree

import numpy as np
import pytest
from reporting import HOSTILE, analysed

import motivic
from motivic.errors import UsageError
from motivic.report import render_report, report_paths, save_figures
from motivic.report.projection import project


def test_the_page_states_metre_pickup_and_barlines():
    html = render_report(analysed({"Piano": "AABB"}, pickup=1.5).song)
    for fact in (
        "4/4 time",
        "3 bars",
        "a pickup of 1.5 quarter notes",
        "0:08",
        "barlines inferred from the notes",
    ):
        assert fact in html
    assert "no pickup" in render_report(analysed({"Piano": "AABB"}).song)


def test_a_title_from_an_undecodable_file_name_can_be_saved():
    assert b"caf?" in render_report(analysed({"Piano": "AA"}, title="caf\udce9").song).encode()


def test_a_report_needs_no_slow_library():
    code = """if True:
        import sys
        from reporting import analysed
        from motivic.report import render_report
        analysis = analysed({"Piano": "AABB"})
        render_report(analysis.song, analysis)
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
    paths = save_figures(analysis, tmp_path / "figures", "svg")
    assert sorted(paths) == sorted((tmp_path / "figures").iterdir())
    assert [path.name for path in paths[:3]] == [
        f"1-Piano.{name}.svg" for name in ("scatter", "heat-map", "tendency")
    ]
    assert len(paths) == 6
    for path in paths[:3]:
        assert {"_$\\x$ <b> 主题", "B"} <= set(ElementTree.parse(path).getroot().itertext())


def test_figures_of_one_bar_are_saved_as_png(tmp_path):
    analysis = analysed({"Piano": "A"})
    assert [path.read_bytes()[1:4] for path in save_figures(analysis, tmp_path)] == [b"PNG"] * 3
    with pytest.raises(UsageError, match="png or svg"):
        save_figures(analysis, tmp_path, "gif")


@pytest.fixture
def files(tmp_path, monkeypatch):
    """Makes files of these names in an empty current folder."""
    monkeypatch.chdir(tmp_path)

    def make(*names):
        for name in names:
            Path(name).parent.mkdir(exist_ok=True)
            Path(name).write_bytes(Path(motivic.EXAMPLE).read_bytes())
        return names

    return make


def test_no_output_overwrites_another(files):
    inputs = files("a/song.mid", "b/Song.mid", "b/song.midi", "tunes.abc", "tunes-2.mid")
    path_for = report_paths(inputs, "out")
    names = [path_for(source) for source in (*inputs[:3], "tunes.abc#1", "tunes.abc#2", "tunes-2.mid")]
    stems = ["song", "b-Song", "b-song-2", "tunes-1", "tunes-2", f"{Path.cwd().name}-tunes-2"]
    assert names == [Path(f"out/{stem}.motifs.html") for stem in stems]


def test_a_second_run_replaces_its_own_report(files):
    files("a/v1.2 C#3.mid", "v1.2 C#3.motifs.html")
    assert report_paths(["a"])("a/v1.2 C#3.mid") == Path("v1.2 C#3.motifs.html")


def test_no_output_overwrites_an_input(files):
    files("a/song.mid", "a/song.copy.mid")
    assert report_paths(["a"], "a", ".copy.mid")("a/song.mid") == Path("a/a-song.copy.mid")
    with pytest.raises(UsageError, match="is an input"):
        report_paths(["a/song.mid"], "a/../a/song.mid", ".labels.mid")


def test_out_may_name_the_file_for_one_input(files):
    files("tunes.abc", "song.mid", "notes.txt")
    path_for = report_paths(["tunes.abc"], "my.HTML")
    assert [path_for("tunes.abc#1"), path_for("tunes.abc#2")] == [Path("my.HTML"), Path("my-2.HTML")]
    with pytest.raises(UsageError, match="2 inputs"):
        report_paths(["tunes.abc", "song.mid"], "my.html")
    with pytest.raises(UsageError, match="is a file"):
        report_paths(["song.mid"], "notes.txt")


def test_the_longest_file_name_still_gets_a_report(files):
    (name,) = files("é" * 125 + ".mid")
    report_paths([name])(name).touch()
    assert len(list(Path().glob("*.motifs.html"))) == 1


def test_the_example_is_what_its_script_composes():
    score = run_path(Path(__file__).parents[1] / "docs" / "compose_example.py")["compose"]()
    assert score.dumps_midi() == Path(motivic.EXAMPLE).read_bytes()
