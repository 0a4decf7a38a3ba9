"""The data sets of harmony, their measures, and the recipes."""

import json
from dataclasses import replace
from pathlib import Path

import datasets
import dilemmadata
import numpy as np
import pandas as pd
import pop909_chords
import pytest
import tune_keys
import when_in_rome
from click.testing import CliRunner
from composing import write_midi
from test_harmony import DORIAN, period

from motivic.corpus.folder import list_splits, write_dataset
from motivic.evaluation.harmony import score_harmony, summarise
from motivic.evaluation.harmony_data import CadenceLabel, labelled_tables, read_labelled, split_of
from motivic.layers.harmony import find_harmony
from motivic.music.chords import SIX_FOUR
from motivic.training.loop import run_recipe
from motivic.training.recipe import read_recipe
from motivic.training.tasks.harmony.composing import compose
from motivic.training.tasks.harmony.examples import varied

RECIPES = Path(__file__).parents[1] / "training" / "recipes"


def build(builder, option, source):
    arguments = [option, str(source), "--out", str(source / "out")]
    return CliRunner().invoke(builder.main, arguments, catch_exceptions=False).output


def only_piece(folder, config):
    (split,) = list_splits(folder / "out")[config]
    (piece,) = read_labelled(folder / "out", config, split)
    return split, piece


def save(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


def test_dilemmadata_joins_ties_and_keeps_test_pieces_out_of_training(tmp_path):
    shared = {"ts_beats": 2, "ts_beat_type": 4, "ks_fifths": 0, "valid_chord_label": True}
    dlc = shared | {
        "quarterbeats_playthrough": [0, 1, 2, 3],
        "beat_float": [2, 1, 2, 1],
        "is_note_onset": [True, False, True, True],
        "pitch": [67, 67, 71, 72],
        "tpc": [1, 1, 5, 0],
        "root_tpc": [0, 1, 1, 0],
        "chord_type": ["M", "M", "Mm7", "M"],
        "changes": ["", "64", "", ""],
        "a_inversion": [1, 0, 7, 0],
        "cadence_type": ["", "", "", "PAC"],
        "phraseend": ["{", "", "", "}"],
    }
    dlc |= {"duration": "1/4", "staff": 1, "localkey_tpc": 0, "localkey_is_minor": False}
    an = shared | {"s_offset_frac": [0], "mn_onset": 0, "s_isOnset": True, "s_duration_frac": 2, "s_midi": 70}
    an |= {"s_note": "B-4", "s_part_id": "P1", "a_pcset": "(2, 7, 10)", "a_root": "G", "a_bass": "B-"}
    copy = "AN/training/wir-openscore-liedercorpus-mahler-kindertotenlieder-4-oft-denk-ich_joint"
    for name, columns in {"DLC/corelli/op01n02d": dlc, copy: an | {"a_localKey": "g"}}.items():
        save(tmp_path / f"{name}.tsv", pd.DataFrame(columns).to_csv(sep="\t", index=False))
    assert "2 pieces" in build(dilemmadata, "--source", tmp_path)

    split, piece = only_piece(tmp_path, "DLC")
    assert (split, piece.notes[:, 1].tolist(), piece.barlines.tolist()) == ("test", [2, 1, 1], [-1, 1, 3])
    assert [chord[2:] for chord in piece.chords[1:3]] == [(7, "major", SIX_FOUR), (7, "dominant seventh", 0)]
    assert (piece.cadences, piece.phrase_starts, piece.phrase_ends) == ([(3, "PAC")], [0], [3])
    split, piece = only_piece(tmp_path, "AN")
    assert (split, piece.chords, piece.cadences) == ("held_out", [(0, 2, 7, "minor", 1)], None)
    rows = datasets.load_dataset(str(tmp_path / "out"), "DLC", split="test", cache_dir=tmp_path / "cache")
    assert rows[0]["keys"] == [{"start": 0, "end": 4, "tonic": 0, "mode": "major"}]


def test_roman_text_is_read_with_pivots_and_repeated_bars():
    text = "Time Signature: 6/8\nm1 a: i b2 V6/5\nm1var1 iv\nm2 iv C: ii b2 V7/V ||\nm3-4 = m1-2\n"
    bars = when_in_rome.read_analysis(text)
    assert bars[1] == [(0, (9, "minor"), (9, "minor", 0)), (1.5, (9, "minor"), (4, "dominant seventh", 1))]
    assert bars[4][-1] == (1.5, (0, "major"), (2, "dominant seventh", 0))


def test_an_analysis_is_laid_over_its_chorale_unless_it_does_not_fit(tmp_path):
    bars = "m0 b3 G: I\nm1 b2 IV6 b3 V6\nm2 I b2 V b3 vi\nm3 IV b2.5 viio6 b3 I\nm4 V\n"
    save(tmp_path / "001" / "analysis.txt", f"Time Signature: 3/4\n{bars}")
    with pytest.raises(when_in_rome.MotivicError, match="does not fit"):
        when_in_rome.read_folder(tmp_path / "001", "001")
    song = when_in_rome.load_song(when_in_rome.corpus.getWork("bach/bwv269"))
    keys, chords = when_in_rome.played_labels(
        song, when_in_rome.read_analysis(f"Time Signature: 3/4\n{bars}")
    )
    assert [(chord.start, chord.root) for chord in chords[:4]] == [(0, 7), (2, 0), (3, 2), (4, 7)]
    tune, rows = when_in_rome.breaths(song)
    assert next(when_in_rome.cadences(tune[rows], keys, chords)) == (10, "HC")


def test_pop_chords_are_named_from_their_notes(tmp_path):
    (tmp_path / "POP909_processed").mkdir()
    chords = [(0, 4, pitch, 80) for pitch in (52, 55, 60)] + [(4, 4, pitch, 80) for pitch in (55, 60, 62)]
    for name in ("007", "850"):
        write_midi(tmp_path / "POP909_processed" / f"{name}.mid", {"piano": period(), "chords": chords})
    assert "1 test songs" in build(pop909_chords, "--source", tmp_path)
    assert only_piece(tmp_path, "songs")[1].chords == [
        (0, 4, 0, "major", 1),
        (4, 8, 7, "suspended fourth", 0),
    ]


def test_tunes_keep_their_modes_and_a_bare_signature_is_not_trusted(tmp_path):
    tunes = (f"X:{n}\nM:4/4\nL:1/8\nK:{key}\n{DORIAN}\n\n" for n, key in enumerate(["D", "Edor", "Edor"], 1))
    save(tmp_path / "ryansMammoth" / "tunes.abc", "".join(tunes))
    build(tune_keys, "--corpus", tmp_path)
    split, tune = only_piece(tmp_path, "tunes")
    assert (split, tune.keys[0][2:]) == ("test", (4, "dorian"))


def test_only_tunes_for_training_have_their_modes_guessed(tmp_path):
    save(tmp_path / "oneills1850" / "tunes.abc", f"X:1\nM:4/4\nL:1/8\nK:D\n{DORIAN}\n")
    build(tune_keys, "--corpus", tmp_path)
    assert only_piece(tmp_path, "tunes")[1].keys[0][2:] == (4, "dorian")


@pytest.mark.parametrize("seed", range(4))
def test_a_varied_piece_keeps_its_labels_in_their_bars(seed):
    random = np.random.default_rng(seed)
    piece = replace(compose(random), cadences=[CadenceLabel(12, "HC")], phrase_starts=[16])
    other = varied(piece, random)
    bar = {"4/2": 8, "4/8": 2}[other.metre]
    assert (other.cadences, other.phrase_starts, other.phrase_ends) == ([(3 * bar, "HC")], [4 * bar], None)
    assert [chord.end / bar for chord in other.chords] == [chord.end / 4 for chord in piece.chords]
    assert {*map(tuple, other.notes * (4 / bar, 4 / bar, 1, 1))} <= {*map(tuple, piece.notes)}
    assert other.barlines[1] == bar


@pytest.mark.parametrize("name", ["tavern-mozart-k265", "beethoven_piano_sonatas/16-1"])
def test_pieces_of_other_measures_are_held_out(name):
    assert dilemmadata.HELD_OUT.search(name)


def test_copies_of_test_songs_are_held_out_under_any_name():
    assert split_of("Schumann,_Clara/6_Lieder,_Op.13/6_Die_stille_Lotosblume") == "held_out"


def test_the_measures_count_time_and_pool_cadences():
    piece = compose(np.random.default_rng(0))
    harmony = find_harmony(piece.song())
    end, first = piece.barlines[-1], harmony.chords[0]
    key = replace(harmony.keys[0], start=0, end=end, key=harmony.key._replace(tonic=0, mode="major"))
    chords = (replace(first, start=0, end=end / 4, root=0, quality="major", inversion=1),)
    piece = replace(
        piece,
        keys=[piece.keys[0]._replace(mode="major")],
        chords=[piece.chords[0]._replace(end=end, root=0, quality="major")],
        cadences=[CadenceLabel(4, "PAC"), CadenceLabel(12, "HC")],
    )
    cadences = tuple(CadenceLabel(*each) for each in [(5, "PAC"), (12, "PAC"), (20, "HC")])
    found = replace(harmony, keys=(key,), chords=chords, cadences=cadences)
    scores = summarise([score_harmony(found, piece), score_harmony(replace(found, cadences=()), piece)])
    means = {measure: scores[measure].mean for measure in ("keys", "chords", "numerals")}
    assert means == {"keys": 1, "chords": 0.25, "numerals": 0}
    assert scores["cadences"].mean == pytest.approx(4 / 7)
    assert scores["perfect_cadences"].mean == pytest.approx(2 / 4)


def test_a_recipe_learns_and_the_command_scores(tmp_path, cli):
    random = np.random.default_rng(0)
    splits = {split: [compose(random) for _ in range(6)] for split in ("train", "validation")}
    write_dataset(tmp_path / "band", {"songs": labelled_tables(splits)}, "Composed for tests.")
    source = {"data": "band/songs", "share": 1, "unfinished": 0.5}
    versions = [source | {"version": each} for each in ("melody", "other mode", "varied")]
    recipe = read_recipe(RECIPES / "harmony-open.yaml").changed(
        sources=[{"data": "composed", "share": 12, "most": 20}, *versions],
        validate_on=["band/songs"],
        model={"widths": [16, 16], "step_width": 8},
        **{"steps": 40, "warmup_steps": 2, "learning_rate": 0.03, "batch_size": 4, "excerpt_steps": 48},
        **{"onnx": False, "trackers": []},
    )
    result = run_recipe(recipe, tmp_path, tmp_path / "run")
    assert result.after["band/songs chords"] > result.before["band/songs chords"] + 0.2
    assert {"pipeline_harmony.py", "preprocessor_config.json"} < {
        f.name for f in (tmp_path / "run").iterdir()
    }
    table = json.loads(cli("evaluate", "harmony", "--data", tmp_path / "band", "--json").stdout)
    chords = table["scores"]["Notes alone"]["chords"]
    assert 0.8 < chords["low"] <= chords["mean"] <= chords["high"]


def test_the_open_twin_owes_nothing_to_the_non_commercial_corpus():
    recipe = read_recipe(RECIPES / "harmony-open.yaml")
    assert recipe.start_from is None
    assert "dilemmadata" not in recipe.model_dump_json()
