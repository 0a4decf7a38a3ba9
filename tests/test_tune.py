"""Which notes are the tune: the choice, its measure and its recipe."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from click.testing import CliRunner
from composing import accompaniment, write_midi

import motivic
from motivic.cli.evaluate import command
from motivic.corpus.folder import write_dataset
from motivic.melody.tune import find_tune
from motivic.models.runner import standing_in
from motivic.music.notes import as_notes
from motivic.music.piece import Piece, Track
from motivic.song import open_song
from motivic.training.loop import run_recipe
from motivic.training.recipe import read_recipe

PITCHES = [76, 74, 72, 74, 76, 79, 77, 76, 74, 72, 74, 76, 74, 71, 72, 74, 76, 74, 72]
LENGTHS = [1, 0.5, 0.5, 1, 1, 1.5, 0.5, 1, 1, 0.5, 0.5, 1, 1, 1, 0.5, 0.5, 0.5, 0.5, 2]
PHRASE = np.column_stack([np.cumsum(LENGTHS) - LENGTHS, LENGTHS, PITCHES, [80] * len(PITCHES)])
MELODY = np.vstack([np.add(PHRASE, [16 * time, 0, 0, 0]) for time in range(6)])
PIANO = as_notes(accompaniment("AAAAAAAABBBBBBBBAAAAAAAA", roots=(48, 43, 45, 43)))


def song_of(*parts, names=("", "", ""), syllables=(0, 0, 0)):
    tracks = (
        Track(i + 1, names[i], as_notes(notes), program=40 + i, syllables=syllables[i])
        for i, notes in enumerate(parts)
    )
    return open_song(Piece("song", "", tuple(tracks)))


def agreement(song, melody):
    found, wanted = ({(row[0], row[2]) for row in notes} for notes in (song.notes[song.tune], melody))
    return len(found & wanted) / len(found | wanted)


def test_the_tune_is_found_in_one_part_and_under_a_higher_one():
    assert agreement(song_of(np.vstack([MELODY, PIANO])), MELODY) > 0.9
    descant = [(beat, 4, 88 + beat % 8 * 3 // 4, 80) for beat in range(0, 96, 4)]
    assert agreement(song_of(descant, PIANO, MELODY), MELODY) > 0.9


def test_the_tune_passes_from_part_to_part():
    first, second = np.split(MELODY, 2)
    assert agreement(song_of(first, PIANO, second), MELODY) > 0.9


@pytest.mark.parametrize(
    ("stated", "part"),
    [
        ({"names": ("", "Lead Vocal")}, 1),
        ({"syllables": (0, 100)}, 1),
        ({"names": ("", "Backing vocals")}, 0),
        ({"names": ("", "Melodica")}, 0),
        ({"syllables": (0, 2)}, 0),
    ],
)
def test_a_part_that_is_named_or_sung_has_the_tune(stated, part):
    bass = [(beat, 1, 36 + 7 * (beat % 2), 80) for beat in range(96)]
    song = song_of(MELODY, bass, **stated)
    assert set(song.note_parts[song.tune]) == {part}


def test_a_lone_melody_is_its_own_tune_each_time_it_is_played_and_needs_no_network():
    song = motivic.load_song(b"X:1\nL:1/4\nM:4/4\nK:C\n|: C E G c | B, d F2 :| E F G A | [G,C]4 |]")
    with standing_in("tune", lambda **inputs: pytest.fail("the network ran")):
        assert song.tune.tolist() == [*range(18), 19]


def test_a_named_melody_keeps_every_note():
    song = song_of(PIANO, MELODY, names=("", "Melody"))
    with standing_in("tune", lambda **inputs: pytest.fail("the network ran")):
        assert agreement(song, MELODY) == 1


@pytest.mark.parametrize("count", [1, 2, 3, 9, 60, 400])
def test_any_notes_have_one_line_for_a_tune_in_every_key_and_order(count):
    random = np.random.default_rng(count)
    places = random.choice(count * 20, count, replace=False)
    starts, pitches, parts = places // 40 * 12, 45 + places % 40, random.integers(3, size=count)
    ends, order = starts + random.integers(1, 100, count), random.permutation(count)
    tune = find_tune(starts, ends, pitches, parts)
    assert len(tune) and (np.diff(starts[tune]) > 0).all()
    again = find_tune(starts[order] + 7, ends[order] + 7, pitches[order] - 5, 2 - parts[order])
    assert order[again].tolist() == tune.tolist()


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    midi = write_midi(folder / "song.mid", {"MELODY": MELODY, "PIANO": PIANO}).read_bytes()
    songs = {"train": pa.Table.from_pylist([{"song": each, "midi": midi} for each in ("001", "101", "800")])}
    write_dataset(folder / "pop909", {"songs": songs, "labeled": songs}, "Composed for tests.")
    tracks = [
        {"name": "", "instrument": number, "syllables": syllables, "notes": notes.tolist()}
        for number, syllables, notes in ((1, len(MELODY), MELODY), (2, 0, PIANO))
    ]
    splits = dict.fromkeys(("train", "validation"), pa.Table.from_pylist([{"piece": "a", "tracks": tracks}]))
    write_dataset(folder / "openscore", {"lieder": splits, "quartets": splits}, "Composed for tests.")
    return folder


def test_the_command_scores_the_tune_beside_the_top_line(data):
    result = CliRunner().invoke(command, ["tune", "--data", str(data / "pop909"), "--json"])
    scores = json.loads(result.output)["scores"]
    assert min(each["low"] for each in scores["Motivic"].values()) > 0.95
    assert scores["Top line"]["Merged"]["mean"] == 1


def test_the_recipe_learns_the_tune(data, tmp_path):
    recipe = read_recipe(Path(__file__).parents[1] / "training" / "recipes" / "tune.yaml")
    small = recipe.with_steps(40, batch_size=2, notes_per_row=512, trackers=[], onnx=False)
    assert min(run_recipe(small, data, tmp_path / "tune").after.values()) > 0.9


def test_the_main_theme_is_the_tune_from_its_first_note_and_not_the_introduction():
    introduction = 32
    late = np.add(MELODY, [introduction, 0, 0, 0])
    piano = np.vstack([PIANO[PIANO[:, 0] < introduction], np.add(PIANO, [introduction, 0, 0, 0])])
    first = motivic.patterns(song_of(late, piano))[0]
    assert first.occurrences[0][:4].tolist() == late[:4, [0, 2]].tolist()


def test_the_command_scores_the_main_theme(data):
    result = CliRunner().invoke(command, ["main-theme", "--data", str(data / "pop909"), "--json"])
    scores = json.loads(result.output)["scores"]
    assert [each["mean"] for each in scores["All songs"].values()] == [1, 1, 1]


def test_the_recipe_learns_where_the_theme_starts(data, tmp_path):
    recipe = read_recipe(Path(__file__).parents[1] / "training" / "recipes" / "opening.yaml")
    small = recipe.with_steps(
        40, batch_size=8, pieces=dict.fromkeys(recipe.pieces, 24), trackers=[], onnx=False
    )
    assert min(run_recipe(small, data, tmp_path / "opening").after.values()) > 0.7
