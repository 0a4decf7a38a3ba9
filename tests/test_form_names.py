import json
import shutil
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from composing import accompaniment, write_midi
from music21 import corpus
from test_form import HIGHER, LATER, REEL, SCALE, in_turn, letters, song_tracks, strain
from test_form_evaluation import data  # noqa: F401

import motivic
from motivic.corpus.folder import write_dataset
from motivic.errors import UsageError
from motivic.evaluation.form_names_data import (
    NAMES,
    SCHEMA,
    cut_into_bars,
    join_bars,
    named_row,
    shuffled,
    without_repeats,
    without_signs,
)
from motivic.evaluation.intervals import share_interval
from motivic.song import load_song
from motivic.training.loop import run_recipe
from motivic.training.recipe import read_recipe

RECIPE = Path(__file__).parents[1] / "training" / "recipes" / "naming.yaml"
CADENCE = (48, 53, 55, 48)


def analyzed(source):
    """Its form, whose levels must tile each other."""
    analysis = motivic.analyze(source, layers=["form"])
    levels = analysis.divisions, analysis.sections, analysis.phrases
    assert all(a.start < a.end == b.start for level in levels for a, b in pairwise(level))
    for upper, lower in pairwise(levels):
        assert {each.start for each in upper} <= {each.start for each in lower}
        assert (upper[0].start, upper[-1].end) == (lower[0].start, lower[-1].end)
    assert (analysis.form_name is None) == (analysis.form_reason is None)
    return analysis


def named(passages):
    return [(each.name, each.bar) for each in passages]


def passage(seed, figure, semitones=0, bars=8):
    """A tune over one figure of accompaniment, which closes in its key."""
    roots = [48, *np.random.default_rng(seed).choice([48, 48, 53, 55], bars - 4), *CADENCE[1:]]
    notes = [strain(seed, bars, 12), np.array(accompaniment(bars * figure, roots)) - 12 * HIGHER]
    return np.vstack(notes) + semitones * HIGHER


def piano(tmp_path, passages, bars=8):
    return write_midi(tmp_path / "piece.mid", {"Piano": in_turn(passages, bars)})


def test_a_rondos_refrain_is_known_when_it_is_ornamented_or_shortened(tmp_path):
    refrain = passage(1, "B", bars=16)
    long = refrain[(refrain[:, 1] >= 1) & (refrain[:, 2] > 64)]
    turns = long * [1, 0, 1, 1] + [0.5, 0.25, 2, 0]
    first, second = passage(2, "A", 7, 16), passage(3, "C", 5, 16)
    passages = [refrain, first, np.vstack([refrain, turns]), second, refrain[refrain[:, 0] < 32]]
    form = analyzed(piano(tmp_path, passages, 16))
    assert (form.form_name, letters(form.divisions)) == ("rondo", "ABACA")
    names = ["refrain", "episode 1", "refrain", "episode 2", "refrain"]
    assert named(form.divisions) == list(zip(names, range(1, 80, 16), strict=True))
    assert form.form_reason.startswith(
        "The refrain of bars 1-16 returns in whole or in part at bars 33 and 65"
    )


def test_a_rondo_whose_first_episode_comes_home_is_a_sonata_rondo(tmp_path):
    refrain, episode = passage(1, "B", bars=16), passage(2, "A", 7, 16)
    passages = [refrain, episode, refrain, passage(3, "C", 5, 16), refrain, episode - 7 * HIGHER, refrain]
    form = analyzed(piano(tmp_path, passages, 16))
    assert (form.form_name, letters(form.divisions)) == ("sonata rondo", "ABACABA")
    assert "bars 21-32 return a fifth lower from bar 85" in form.form_reason


def test_ternary_form_has_a_first_part_a_middle_and_a_reprise(tmp_path):
    outer = passage(4, "A", bars=16)
    form = analyzed(piano(tmp_path, [outer, passage(5, "C", 5, 16), outer], 16))
    assert (form.form_name, letters(form.divisions)) == ("ternary", "ABA")
    assert named(form.divisions) == [("first part", 1), ("middle part", 17), ("reprise", 33)]
    assert form.form_reason.startswith("Bars 1-16 return at bar 33, after a middle part")


@pytest.mark.parametrize("has_signs", [True, False])
def test_a_sonata_has_the_same_parts_with_and_without_its_repeat_signs(has_signs):
    song = load_song(corpus.getWork("mozart/k458/movement1", fileExtensions=("mxl",)))
    form = analyzed(song if has_signs else without_signs(song))
    firsts = dict(named(reversed(form.divisions)))
    assert (form.form_name, form.divisions[0].name) == ("sonata form", "exposition")
    assert abs(firsts["development"] - 91) <= 1
    assert abs(firsts["recapitulation"] - 139) <= 1
    assert {"first theme", "transition", "second theme", "closing"} <= {each.name for each in form.sections}


def test_a_minuet_has_its_trio():
    form = analyzed(corpus.getWork("haydn/opus1no1/movement2", fileExtensions=("mxl",)))
    assert form.form_name == "minuet and trio"
    assert [each.name for each in form.divisions][:2] == ["minuet", "trio"]


def test_two_repeated_strains_are_binary_and_rounded_if_the_opening_returns(tmp_path):
    form = analyzed(REEL.encode())
    assert form.form_name == "binary"
    assert form.form_reason == "It has two parts, bars 1-8 and 9-16, and each is repeated."
    theme, middle = passage(6, "B"), passage(7, "A", 7)
    form = analyzed(piano(tmp_path, [theme, theme, middle, theme, middle, theme]))
    assert (form.form_name, letters(form.sections)) == ("rounded binary", "AABABA")
    assert form.form_reason.endswith("The opening returns at bar 25.")


@pytest.mark.parametrize("is_repeated", [True, False])
def test_a_rag_has_strains_and_a_trio(is_repeated):
    song = load_song(corpus.getWork("joplin/maple_leaf_rag"))
    form = analyzed(song if is_repeated else without_repeats(song))
    assert (form.form_name, letters(form.divisions)) == ("strains", "AABBACCDD" if is_repeated else "ABACD")
    assert {each.key for each in form.divisions if each.name == "trio"} == {"D♭ major"}


def figured(roots, figure, seed):
    """A figure of accompaniment, under a tune that is made of its chords' notes."""
    random = np.random.default_rng(seed)
    onsets = np.flatnonzero(random.random(8 + 8 * (seed % 2)) < 0.7) / (2 + 2 * (seed % 2))
    tune = [
        (4 * bar + onset, 0.25, root + random.choice([24, 28, 31]), 80)
        for bar, root in enumerate(roots)
        for onset in onsets
    ]
    return np.array([*tune, *accompaniment(len(roots) * figure, roots)])


def test_variations_keep_the_harmony_of_their_theme(tmp_path):
    roots = (48, 48, 53, 55, 48, 45, 50, 43, 43, 48, 45, 50, 53, 48, 43, 48)
    form = analyzed(
        piano(tmp_path, [figured(roots, *each) for each in zip("DACBA", range(5), strict=True)], 16)
    )
    assert (form.form_name, letters(form.divisions)) == ("variations", "AAAAA")
    assert named(form.divisions) == [("theme", 1), *((f"variation {i}", 16 * i + 1) for i in range(1, 5))]


def test_a_ground_bass_comes_round_under_changing_music(tmp_path):
    ground = [(2 * i, 2, pitch, 80) for i, pitch in enumerate((48, 43, 45, 40, 41, 36, 41, 43))]
    random, bass = np.random.default_rng(0), in_turn([ground] * 14, 4)
    above = [
        (onset + step, 2 / count, SCALE[SCALE.searchsorted(pitch + 24) + random.choice([0, 2, 4])], 80)
        for onset, _, pitch, _ in bass[8:]
        for count in [(1, 2, 4, 8)[int(onset) // 16 % 4]]
        for step in np.arange(count) * 2 / count
    ]
    form = analyzed(write_midi(tmp_path / "ground.mid", {"Violin": above, "Cello": bass}))
    assert form.form_name == "ground bass"
    assert form.form_reason == "The bass of bars 1-4 comes 14 times, under changing music."
    assert [each.bar for each in form.sections] == list(range(1, 56, 4))


def test_a_fugue_has_entries_and_episodes(public_data):
    form = analyzed(public_data / "well-known" / "fugue-c-minor-book-2.krn")
    assert (form.form_name, form.divisions[0].name) == ("fugue", "exposition")
    assert named(form.sections)[:5] == [
        ("entry", 1),
        ("entry", 2),
        ("entry", 4),
        ("episode", 5),
        ("entry", 7),
    ]


def test_one_verse_again_and_again_is_strophic(tmp_path):
    verse = np.vstack([strain(8, 12) + 16 * LATER])
    tracks = {"Voice": in_turn([verse] * 3, 16), "Piano": accompaniment(3 * ("DDDD" + 12 * "A"))}
    form = analyzed(write_midi(tmp_path / "song.mid", tracks))
    assert (form.form_name, form.form_reason[-24:]) == ("strophic", "again at bars 21 and 37.")
    assert named(form.divisions) == [("introduction", 1), ("verse 1", 5), ("verse 2", 21), ("verse 3", 37)]


def test_a_song_has_verses_and_choruses(tmp_path):
    form = analyzed(write_midi(tmp_path / "song.mid", song_tracks()))
    assert form.form_name == "verse-chorus"
    assert form.form_reason.startswith("The chorus, first in bars 25-32, comes 3 times and lies higher than")


def test_thirty_two_bars_with_a_bridge_are_aaba(tmp_path):
    theme = passage(9, "C")
    form = analyzed(piano(tmp_path, [theme, theme, passage(10, "B", 5), theme] * 2))
    assert (form.form_name, letters(form.sections)) == ("AABA", "AABAAABA")
    assert ("bridge", 17) in named(form.sections)


def test_a_blues_has_choruses_of_three_lines(public_data):
    form = analyzed(public_data / "well-known" / "blues-in-f.mid")
    assert form.form_name == "twelve-bar blues"
    assert named(form.divisions) == [("intro", 1), *((f"chorus {i + 1}", 5 + 12 * i) for i in range(5))]
    assert {5, 9, 13} <= {each.bar for each in form.phrases}


def test_the_refrain_of_fur_elise_is_a_b_a_each_time(public_data):
    form = analyzed(public_data / "well-known" / "fur-elise.mxl")
    assert (form.form_name, letters(form.divisions)) == ("rondo", "ABACA")
    refrains = [
        [each for each in form.sections if own.start <= each.start < own.end] for own in form.divisions
    ]
    assert list(map(letters, refrains[::2])) == ["AABABA", "ABA", "ABA"]


@pytest.mark.parametrize("work", ["joplin/maple_leaf_rag", "mozart/k80/movement2", "schubert/Lindenbaum"])
def test_shuffled_bars_get_no_name(work):
    bars = cut_into_bars(load_song(corpus.getWork(work)))
    assert analyzed(join_bars(shuffled(bars, np.random.default_rng(0)))).form_name is None


@pytest.mark.parametrize(("bars", "times"), [(1, 32), (2, 48), (4, 8)])
def test_a_loop_gets_no_name(tmp_path, bars, times):
    loop = passage(1, "B")
    assert analyzed(piano(tmp_path, [loop[loop[:, 0] < 4 * bars]] * times, bars)).form_name is None


def test_a_prelude_gets_no_name():
    assert analyzed(corpus.getWork("bach/bwv846")).form_name is None


@pytest.mark.parametrize("seed", range(20))
def test_any_order_of_short_passages_is_analysed(tmp_path, seed):
    """Repeats within repeats, and at either end, try the edges of every plan."""
    random = np.random.default_rng(seed)
    bars, kinds = int(random.choice([4, 8])), random.integers(1, 5)
    order = random.integers(kinds, size=random.integers(2, 14))
    form = analyzed(
        piano(tmp_path, [passage(each, "ABCD"[each], 7 * (each % 2), bars) for each in order], bars)
    )
    assert form.divisions[-1].end == 4 * bars * len(order)


def test_wilsons_interval_has_width_where_nothing_was_found():
    assert share_interval([False] * 100) == pytest.approx((0, 0, 0.037), abs=1e-3)
    assert share_interval([True] * 8 + [False] * 2) == pytest.approx((0.8, 0.490, 0.943), abs=1e-3)


def write_named(folder, split, rows):
    write_dataset(
        folder, {NAMES: {split: pa.Table.from_pylist(rows, SCHEMA)}}, "---\nlicense: mit\n---\n# Named"
    )


def test_evaluate_names_counts_right_and_wrong_names_and_landmarks(cli, tmp_path):
    rag, prelude = (Path(corpus.getWork(each)).read_bytes() for each in ("maple_leaf_rag", "bach/bwv846"))
    rows = [
        named_row("right", rag, 1, "rondo|strains", "trio 52; second strain 30"),
        named_row("wrong", rag, 1, "fugue"),
        named_row("unnamed", prelude, 1, "binary"),
        named_row("rightly unnamed", prelude, 1, "none"),
    ]
    write_named(tmp_path / "named", "test", rows)
    result = cli("evaluate", "names", "--data", tmp_path / "named", "--fakes", 2, "--json")
    means = {name: score["mean"] for name, score in json.loads(result.stdout)["scores"]["Motivic"].items()}
    assert means == pytest.approx(
        {"right": 1 / 3, "wrong": 1 / 4, "landmarks": 1 / 2, "shuffled": 0, "spliced": 0}
    )


def test_the_recipe_teaches_a_new_model_the_names(data, tmp_path, monkeypatch):  # noqa: F811
    shutil.copytree(data, folder := tmp_path / "data")
    works = {
        "k80/movement2": "sonata form",
        "k80/movement3": "minuet and trio",
        "k155/movement2": "sonata form",
    }
    rows = [
        named_row(work, Path(corpus.getWork(f"mozart/{work}")).read_bytes(), 1, form)
        for work, form in works.items()
    ]
    write_named(folder / "openscore-forms", "train", rows)
    recipe = read_recipe(RECIPE)
    assembled = dict.fromkeys(recipe.assembled, 1) | {"twelve-bar blues": 8, "strains": 8, "none": 8}
    recipe = recipe.with_steps(60, assembled=assembled, held_out=16, batch_size=32, onnx=False)
    with pytest.raises(UsageError, match="MOTIVIC_HARMONY=open"):
        run_recipe(recipe, folder, tmp_path / "refused")
    monkeypatch.setenv("MOTIVIC_HARMONY", "open")
    result = run_recipe(recipe, folder, tmp_path / "run")
    assert result.before["right"] + 0.2 < result.after["right"]
