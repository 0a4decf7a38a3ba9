import json

import numpy as np
import pytest
from composing import accompaniment, figure, write_midi

import motivic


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
        ("AAABAAAB", "A×3 B A×3 B"),
        ("BBBBCAAAACBBBBD", "A×4 B C×4 B A×4 ·"),
        ("AAAA  AAAA", "A×4 _×2 A×4"),
        ("A", "·"),
        ("ABCD", "·×4"),
        ("A" * 16, "A×16"),
    ],
)
def test_forms(analyse, played, form):
    assert analyse(played).form == form


def test_alternating_bars_are_one_two_bar_figure(analyse):
    part = analyse("ACACACAC" + "BBBB" + "ACAC")
    assert part.form == "A×8 B×4 A×4"
    assert [motif.length_bars for motif in part.motifs] == [2, 1]
    assert part.motifs[0].typical_bar % 2 == 0
    assert (part.presence[0, part.motifs[0].bars] > 0.5).all()


def test_an_alternation_stands_out_from_runs_of_its_own_bars(analyse):
    assert analyse("A" * 12 + "B" * 12 + "DABABABAB").form == "A×12 B×12 · C×8"


def test_half_bars_give_the_same_form(analyse):
    assert analyse("AAAABBBBAAAA", metre=(2, 4)).form == "A×8 B×8 A×8"


def test_tunes_in_one_rhythm_differ_by_their_shape(analyse):
    rising = [60, 62, 64, 65, 67, 69, 71, 72]
    shapes = {"U": rising, "D": rising[::-1], "A": [60, 67, 64, 67] * 2, "R": [60] * 8}

    def tune(form):
        pitches = [pitch + bar % 3 for bar, name in enumerate(form) for pitch in shapes[name]]
        return [(i / 2, 0.5, pitch, 80) for i, pitch in enumerate(pitches)]

    assert analyse(tune("UUUUAAAARRRRDDDD")).form == "A×4 B×4 C×4 D×4"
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
    assert analyse(notes, metre=(3, 4)).form == "A×4 B×4 A×4"


def test_a_long_piece_is_grouped_in_rounds(analyse):
    part = analyse("AAAABBBC" * 300)
    assert part.form == " ".join(["A×4 B×3 C"] * 300)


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
    assert analyse("AAAAAABBBAAAA", method="dbscan").form == "A×6 ·×3 A×4"


@pytest.mark.parametrize("seed", range(3))
def test_key_and_dynamics_change_nothing(analyse, seed):
    random = np.random.default_rng(seed)
    notes = np.array(accompaniment("".join(random.choice(list("AABBCD"), 24))))
    notes = notes[random.random(len(notes)) > 0.1]
    played = notes + np.array([0, 0, random.integers(-6, 7), 0])
    played[:, 3] = random.integers(30, 120, len(notes))
    assert analyse(played.tolist(), downbeat=0).form == analyse(notes.tolist(), downbeat=0).form


def test_with_no_path_the_example_is_analysed(cli, tmp_path):
    result = cli("analyze")
    assert result.exit_code == 0
    assert "Form: ternary, A A" in result.stdout and "Bars: A 1-8; " in result.stdout
    assert (tmp_path / "example.motifs.html").read_text().startswith("<!")


def test_json_has_the_documented_shape_and_writes_no_file(cli, tmp_path):
    write_midi(tmp_path / "song.mid", {"Piano": accompaniment("AABB")})
    found = json.loads(cli("analyze", "song.mid", "--json").stdout)
    assert (found["format_version"], found["source"], found["grid"]) == (1, "song.mid", "notated")
    assert found["bars"][1] == {"number": 2, "start": 4, "end": 8, "start_seconds": 2, "end_seconds": 4}
    (part,) = found["parts"]
    assert part["note_count"] == 2 * len(figure("A", 0) + figure("B", 0))
    places = {motif["label"]: [each["bar"] for each in motif["occurrences"]] for motif in part["motifs"]}
    assert places == {"A": [1, 2], "B": [3, 4]}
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
    assert json.loads((tmp_path / "all.jsonl").read_text())["parts"][0]["form"] == "A×2 B×2"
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
    for name in ("sections", "phrases"):
        assert [each["start"] for each in found[name]] == [0, *(each["end"] for each in found[name][:-1])]
        assert found[name][-1]["end"] == found["bars"][-1]["end"]
    assert all(part["motifs"] for part in found["parts"])


@pytest.mark.parametrize("layer", ["form", "patterns", "motifs"])
def test_a_layer_can_be_asked_for_alone(cli, layer):
    whole = motivic.analyze().to_dict()
    found = json.loads(cli("analyze", "--layer", layer, "--json", "--out", "report.html").stdout)
    keys = {"form": "sections", "patterns": "patterns", "motifs": "parts"}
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


def test_the_summary_names_a_repeated_strain_once():
    strains = "|:A|dAFA dAFA|BGDG BGDG|AFDF AFDF|EFGE D3:|\n|:e|f2fe fgaf|e2ec efge|f2fe fgaf|gece d3:|"
    summary = str(motivic.analyze(f"X:1\nM:4/4\nL:1/8\nK:D\n{strains}\n".encode()))
    assert "binary, A A B B\n  Bars: A 0-4; B 5-8\n" in summary
