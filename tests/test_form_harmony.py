"""What the form takes from the harmony: the keys of its sections, and the odds of its phrases."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import yaml
from composing import write_midi

import motivic
from motivic.layers.findings import Findings
from motivic.models.identity import BUNDLED, read_config
from motivic.models.runner import load_network, standing_in
from motivic.song import load_song

CHORDS = {"I": (48, 64, 67, 72), "ii": (53, 62, 69, 74), "V": (43, 62, 67, 71), "vi": (45, 64, 69, 72)}
MAIN, MIDDLE = "I V vi I ii ii V V I V vi I ii V I I", "I I ii V I vi ii V vi vi ii ii V V I I"


def chords(numerals, start, semitones=0, strokes=1):
    return [
        (start + 2 * (index + stroke / strokes), 2 / strokes, pitch + semitones, 80)
        for index, numeral in enumerate(numerals.split())
        for stroke in range(strokes)
        for pitch in CHORDS[numeral]
    ]


@pytest.fixture
def ternary(tmp_path):
    """Sixteen bars in C major, sixteen in E♭ major, and eight in C major."""
    strains = [(MAIN, 0, 1)] * 2 + [(MIDDLE, 3, 4)] * 2 + [(MAIN, 0, 1)]
    notes = [note for i, (numerals, *how) in enumerate(strains) for note in chords(numerals, 32 * i, *how)]
    return write_midi(tmp_path / "ternary.mid", {"Piano": notes})


def keys_of(analysis):
    """Those of the sections in the middle of each of its three parts."""
    return [next(each.key for each in analysis.sections if each.end > time) for time in (16, 100, 150)]


def reread(stored, music, **options):
    (path := music.with_suffix(".json")).write_text(json.dumps(stored))
    return motivic.analyze(music, labels=path, **options)


def test_sections_are_in_the_keys_of_the_harmony(ternary):
    assert keys_of(motivic.analyze(ternary, layers="form")) == ["C major", "E♭ major", "C major"]


@pytest.mark.parametrize("stored_layers", [["form", "harmony"], ["harmony"]])
def test_sections_follow_each_correction_of_a_local_key(ternary, stored_layers):
    stored = motivic.analyze(ternary, layers=stored_layers).to_dict()
    for key in ("C minor", "G minor", "E♭ major"):
        stored["keys"][1]["key"] = key
        assert keys_of(reread(stored, ternary, layers="form")) == ["C major", key, "C major"]
        stored = reread(stored, ternary, layers=stored_layers).to_dict()


def test_a_corrected_section_key_stands_beside_corrections_elsewhere(ternary):
    stored = motivic.analyze(ternary, layers=["form", "harmony"]).to_dict()
    stored["sections"][0]["key"], stored["keys"][1]["key"] = "A minor", "C minor"
    assert keys_of(reread(stored, ternary, layers="form")) == ["A minor", "C minor", "C major"]


def test_the_sections_of_a_piece_that_is_marked_atonal_have_no_key(ternary):
    stored = motivic.analyze(ternary, layers=["form", "harmony"]).to_dict()
    stored |= {"keys": [], "chords": [], "cadences": []}
    assert keys_of(reread(stored, ternary, layers="form")) == [None] * 3


def test_the_harmony_model_runs_once_for_all_layers(ternary):
    network, calls = load_network("harmony"), []
    with standing_in("harmony", lambda **inputs: calls.append(1) or network(**inputs)):
        motivic.analyze(ternary).to_dict()
    assert len(calls) == 1


@pytest.mark.parametrize(("checkpoint", "counts"), [("default", True), ("open", False)])
def test_a_checkpoint_says_whether_its_phrases_count(ternary, monkeypatch, checkpoint, counts):
    monkeypatch.setenv("MOTIVIC_HARMONY", checkpoint)

    def phrases(starts):
        song = load_song(ternary)
        chances = np.isin(song.harmony.times, starts).astype(float)
        vars(song)["harmony"] = replace(song.harmony, phrase_starts=chances)
        return [phrase.start for phrase in Findings(song).form.phrases]

    short, long = (phrases(range(0, 160, quarters)) for quarters in (16, 32))
    assert len(short) > len(long) if counts else short == long


@pytest.mark.parametrize(("recipe", "folder"), [("harmony", "harmony"), ("harmony-open", "harmony/open")])
def test_each_checkpoint_has_the_phrase_weight_of_its_recipe(recipe, folder):
    settings = yaml.safe_load((Path(__file__).parents[1] / f"training/recipes/{recipe}.yaml").read_text())
    assert read_config(BUNDLED / folder).get("phrase_weight", 0) == settings.get("phrase_weight", 0)
