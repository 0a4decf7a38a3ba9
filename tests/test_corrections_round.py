"""Motifs go out as CSV or MIDI, are corrected, and come back into analyze, evaluate and train."""

import csv
import json
from pathlib import Path

import pytest
import symusic
from composing import accompaniment, write_midi

from motivic.encoder.runtime import load_encoder
from motivic.training import own_music

FORM = "AAAABBBBCCCCAAAA"
FOUND, CORRECTED = "A×4 B×4 C×4 A×4", "A×4 B×8 A×4"


def relabel_table(path, relabel):
    """Saves it as a European spreadsheet does."""
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=";")
        writer.writeheader()
        for row in rows:
            writer.writerow(
                {key: cell.replace(".", ",") for key, cell in row.items()} | {"label": relabel(row)}
            )


def merge_in_spreadsheet(path):
    relabel_table(path, lambda row: row["label"].replace("C", "B"))


def merge_in_sequencer(path):
    score = symusic.Score(str(path)).resample(96)
    for note in score.tracks[-1].notes:
        note.pitch = min(note.pitch, 61)
    score.dump_midi(str(path))


@pytest.fixture(params=[("--csv", merge_in_spreadsheet), ("--midi", merge_in_sequencer)], ids=["csv", "midi"])
def editor(request):
    return request.param


def correct_songs(cli, editor, folder):
    """Three songs, whose third motif the user counts as the second."""
    option, merge = editor
    for song in range(3):
        roots = [root + song for root in (48, 53, 55, 50)]
        write_midi(Path(f"songs/{song}.mid"), {"Piano": accompaniment(FORM, roots)})
    assert forms(cli("analyze", "songs", "--json", option, folder)) == [FOUND] * 3
    for file in Path(folder).glob("*.*.*"):
        merge(file)


def forms(result):
    assert result.exit_code == 0, result.stderr
    return [part["form"] for line in result.stdout.splitlines() for part in json.loads(line)["parts"]]


def agreement(result):
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)["scores"]["Encoder"]["ari"]["mean"]


@pytest.mark.parametrize("folder", ["corrections", "songs"])
def test_corrections_are_drawn_and_scored_against(cli, editor, folder):
    correct_songs(cli, editor, folder)
    assert forms(cli("analyze", "songs", "--labels", folder, "--json", "--out", "pages")) == [CORRECTED] * 3
    assert len(list(Path("pages").glob("*.html"))) == 3
    # Of 120 pairs of bars, 40 are together as found, 56 as corrected, and all 40 in both.
    chance = 40 * 56 / 120
    expected = (40 - chance) / (48 - chance)
    assert agreement(cli("evaluate", "songs", "--labels", folder, "--json")) == pytest.approx(expected)


@pytest.mark.parametrize("folder", ["corrections", "songs"])
def test_analysing_again_does_not_lose_corrections(cli, editor, folder):
    correct_songs(cli, editor, folder)
    again = cli("analyze", "songs", "--json", editor[0], folder)
    assert again.exit_code == 1 and again.stderr.count("may hold corrections") == 3
    assert forms(cli("analyze", "songs", "--labels", folder, "--json")) == [CORRECTED] * 3


def test_corrections_fine_tune_the_encoder(cli, editor, monkeypatch):
    recipe = own_music.yaml.safe_load(own_music.RECIPE_FILE.read_bytes())
    recipe["pretraining"] |= {"batch_size": 16, "onnx": False}
    Path("recipe.yaml").write_text(json.dumps(recipe))
    monkeypatch.setattr(own_music, "RECIPE_FILE", Path("recipe.yaml").resolve())
    correct_songs(cli, editor, "songs")
    result = cli("train", "songs", "--labels", "songs", "--model", "bundled", "--steps", 2, "--out", "tuned")
    assert result.exit_code == 0, result.stderr
    assert "Read 3 pieces, 3 with labels" in result.stdout and "fine-tuning" in result.stdout
    assert load_encoder("tuned").fingerprint != load_encoder().fingerprint
    assert agreement(cli("evaluate", "songs", "--labels", "songs", "--model", "tuned", "--json")) > 0.5


def test_each_pass_of_a_repeated_bar_keeps_its_own_correction(cli):
    bars = "=1\n2c\n2e\n=2\n4g\n4f\n4e\n4d\n"
    Path("tune.krn").write_text(f"**kern\n*>[A,A]\n*M4/4\n*>A\n{bars}=3\n*-\n")
    assert cli("analyze", "tune.krn", "--json", "--csv", "tune.csv").exit_code == 0
    relabel_table("tune.csv", lambda row: "First" if float(row["start"]) < 8 else "Again")
    result = json.loads(cli("analyze", "tune.krn", "--labels", "tune.csv", "--json").stdout)
    places = {
        motif["label"]: [(place["bar"], place["start"]) for place in motif["occurrences"]]
        for motif in result["parts"][0]["motifs"]
    }
    assert places == {"First": [(1, 0), (2, 4)], "Again": [(1, 8), (2, 12)]}
