import json

import numpy as np
import pytest
from composing import accompaniment, figure, write_midi

import motivic


def test_with_no_path_the_example_is_analysed(cli, tmp_path):
    result = cli("analyze")
    assert result.exit_code == 0
    assert "Form: ternary\n" in result.stdout and "Patterns" in result.stdout
    assert (tmp_path / "example.motifs.html").read_text().startswith("<!")


def test_json_has_the_documented_shape_and_writes_no_file(cli, tmp_path):
    write_midi(tmp_path / "song.mid", {"Piano": accompaniment("AABB")})
    found = json.loads(cli("analyze", "song.mid", "--json").stdout)
    assert (found["format_version"], found["source"], found["grid"]) == (1, "song.mid", "notated")
    assert found["bars"][1] == {"number": 2, "start": 4, "end": 8, "start_seconds": 2, "end_seconds": 4}
    (part,) = found["parts"]
    assert part["note_count"] == 2 * len(figure("A", 0) + figure("B", 0))
    places = {motif["label"]: [each["bar"] for each in motif["occurrences"]] for motif in part["motifs"]}
    assert places == {"M1": [1, 2], "M2": [3, 4]}
    assert [file.name for file in tmp_path.iterdir()] == ["song.mid"]


def test_a_bad_file_gets_one_line_and_stops_no_other(cli, tmp_path):
    for name in ("a/song.mid", "b/song.mid"):
        write_midi(tmp_path / "songs" / name, {"Piano": accompaniment("AABB")})
    (tmp_path / "songs" / "empty.mid").touch()
    result = cli("analyze", "songs", "missing.mid", "--out", "reports")
    assert result.exit_code == 1
    assert len(list((tmp_path / "reports").iterdir())) == 2
    assert [line.split(":")[1].strip() for line in result.stderr.splitlines()[-2:]] == [
        "songs/empty.mid",
        "missing.mid",
    ]


def test_one_label_file_cannot_serve_several_songs(cli, tmp_path):
    for name in "ab":
        write_midi(tmp_path / "songs" / f"{name}.mid", {"Piano": accompaniment("AABB")})
    cli("analyze", "songs/a.mid", "--csv", "bars.csv")
    for command in ("analyze", "evaluate"):
        assert cli(command, "songs", "--labels", "bars.csv").exit_code == 2


def test_json_lines_and_figures_can_be_saved(cli, tmp_path):
    write_midi(tmp_path / "song.mid", {"Piano": accompaniment("AABB")})
    cli("analyze", "song.mid", "--out", "all.jsonl", "--figures", "figures", "--figure-format", "svg")
    assert json.loads((tmp_path / "all.jsonl").read_text())["parts"][0]["form"] == "M1×2 M2×2"
    assert len(list((tmp_path / "figures").rglob("*.svg"))) == 3


def test_corrections_are_never_replaced_silently(cli, tmp_path):
    assert [cli("analyze", "--csv", "bars.csv").exit_code for _ in range(2)] == [0, 0]
    (tmp_path / "bars.csv").write_text("my corrections")
    assert cli("analyze", "--csv", "bars.csv").exit_code == 1
    assert (tmp_path / "bars.csv").read_text() == "my corrections"
    assert cli("analyze", "--csv", "bars.csv", "--overwrite").exit_code == 0


@pytest.mark.parametrize("options", [{"method": "kmeans"}, {"detail": 2}, {"layers": ["chords"]}])
def test_wrong_options_are_named(options):
    with pytest.raises(motivic.MotivicError, match=next(iter(options))):
        motivic.analyze(**options)


def test_the_json_has_all_three_layers_and_the_patterns_of_the_patterns_command(cli):
    found = json.loads(cli("analyze", motivic.EXAMPLE, "--json").stdout)
    assert found["key"] == "G major"
    assert found["patterns"] == json.loads(cli("patterns", motivic.EXAMPLE, "--json").stdout)["patterns"]
    for name in ("divisions", "sections", "phrases"):
        assert [each["start"] for each in found[name]] == [0, *(each["end"] for each in found[name][:-1])]
        assert found[name][-1]["end"] == found["bars"][-1]["end"]
    assert all(part["motifs"] for part in found["parts"])


@pytest.mark.parametrize("layer", ["form", "harmony", "patterns", "motifs"])
def test_a_layer_can_be_asked_for_alone(cli, layer):
    whole = motivic.analyze().to_dict()
    found = json.loads(cli("analyze", "--layer", layer, "--json", "--out", "report.html").stdout)
    keys = {"form": "sections", "harmony": "chords", "patterns": "patterns", "motifs": "parts"}
    assert [found.get(key) == whole[key] for key in keys.values()] == [name == layer for name in keys]


def test_the_summary_fits_one_screen_and_shows_doubled_parts_once(cli, tmp_path):
    random = np.random.default_rng(0)
    forms = ["".join(random.choice(list("ABCD"), 8).repeat(4)) * 8 for _ in range(30)]
    tracks = {f"Instrument number {n} of the orchestra": accompaniment(form) for n, form in enumerate(forms)}
    write_midi(tmp_path / "large.mid", tracks)
    lines = str(motivic.analyze(tmp_path / "large.mid")).splitlines()
    assert len(lines) <= 24 and max(map(len, lines[1:])) <= 80

    octave_up = [(onset, length, pitch + 12, 60) for onset, length, pitch, _ in accompaniment(forms[0])]
    write_midi(tmp_path / "doubled.mid", {"Organ": accompaniment(forms[0]), "Harp": octave_up})
    short, full = (cli("analyze", "doubled.mid", *options).stdout for options in ([], ["--full"]))
    assert "Organ (+1)" in short and "Harp" not in short.partition("Main motifs")[2]
    assert "Harp: " in full and "Phrases: " in full
