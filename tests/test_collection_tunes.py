"""A passage finds its variants and arrangements, and says which hits are beyond chance."""

import csv
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from collection_songs import moved, tune, write_tunes
from composing import write_midi

import motivic
from motivic.collection import store, windows

SCALE, TRIADS = np.array([0, 2, 4, 5, 7, 9, 11]), [0, 1, 3, 4, 5]


def pitch(degree):
    return int(60 + 12 * (degree // 7) + SCALE[degree % 7])


def song(seed, bars=16):
    """A melody in C major that mostly moves by step, and the root of each bar's chord, as degrees."""
    random = np.random.default_rng(seed)
    roots, melody = random.choice(TRIADS, bars), []
    for bar, root in enumerate(roots):
        onsets = [0, *np.sort(random.choice([1, 1.5, 2, 3, 3.5], 3, replace=False)), 4]
        degrees = 3 + root + random.choice([0, 2, 4]) + 4 + np.cumsum([0, *random.choice([-2, -1, 1, 2], 3)])
        melody += zip(4 * bar + np.array(onsets[:-1]), np.diff(onsets), degrees, strict=True)
    return melody, roots


def sung(melody):
    return [(onset, length, pitch(degree), 90) for onset, length, degree in melody]


def ornamented(melody):
    """Each long note turns to its upper neighbour."""
    turned = [(onset + length - 0.25, 0.25, degree + 1) for onset, length, degree in melody if length > 1]
    return sung([(onset, length - 0.25 * (length > 1), degree) for onset, length, degree in melody] + turned)


def chords(roots):
    return [(4 * bar, 4, pitch(root + step - 14), 70) for bar, root in enumerate(roots) for step in (0, 2, 4)]


def alberti(roots):
    steps = list(enumerate([0, 4, 2, 4] * 2))
    return [
        (4 * bar + i / 2, 0.5, pitch(root + up - 14), 70) for bar, root in enumerate(roots) for i, up in steps
    ]


def stretched(notes, factor):
    return [(onset * factor, length * factor, *rest) for onset, length, *rest in notes]


def original(seed):
    melody, roots = song(seed)
    return {"Piano": sung(melody) + chords(roots)}


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    """Of sixty songs in one style and one key, which are then gone."""
    folder = tmp_path_factory.mktemp("collection")
    for seed in range(60):
        write_midi(folder / f"songs/{seed}.mid", original(seed))
    motivic.index(folder / "songs", folder / "index", workers=1)
    shutil.rmtree(folder / "songs")
    return folder / "index"


def search(index, parts, bars="5-12", **options):
    return motivic.search(
        index, write_midi(Path("query.mid"), parts), bars, metre="4/4", downbeat=0, **options
    )


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


ARRANGEMENTS = {
    "other accompaniment": lambda melody, roots: {"Piano": sung(melody) + alberti(roots)},
    "ornaments": lambda melody, roots: {"Piano": ornamented(melody) + alberti(roots)},
    "bare melody": lambda melody, _: {"Flute": sung(melody)},
    "duet": lambda melody, roots: {"Cello": alberti(roots), "Violin": sung(melody)},
}


@pytest.mark.parametrize("semitones", [-13, 0, 6])
@pytest.mark.parametrize(("seed", "name"), list(enumerate(ARRANGEMENTS)))
def test_an_arrangement_finds_its_original_at_the_true_transposition(index, seed, name, semitones):
    parts = {part: moved(notes, semitones) for part, notes in ARRANGEMENTS[name](*song(seed)).items()}
    best, *others = search(index, parts)
    assert (Path(best.source).stem, best.place, best.semitones) == (str(seed), "bars 5-12", -semitones)
    assert best.beyond_chance and not any(hit.beyond_chance for hit in others)


@pytest.mark.parametrize(("factor", "bars"), [(2, "9-24"), (0.5, "3-6")])
def test_other_note_values_are_found(index, factor, bars):
    melody, roots = song(7)
    best = search(index, {"Piano": stretched(sung(melody) + alberti(roots), factor)}, bars)[0]
    assert (Path(best.source).stem, best.place, best.beyond_chance) == ("7", "bars 5-12", True)


def test_strangers_are_seldom_beyond_chance(index):
    found = [search(index, original(100 + seed), (5, 5 + seed % 8), top=1) for seed in range(40)]
    assert sum(hits[0].beyond_chance for hits in found) <= 2


def test_many_versions_of_a_tune_are_all_beyond_chance():
    melody, roots = song(1)
    for key in range(24):
        write_midi(Path(f"songs/{key}.mid"), {"Piano": moved(sung(melody) + chords(roots), key - 12)})
    motivic.index("songs", "index", workers=1)
    hits = search("index", ARRANGEMENTS["duet"](melody, roots), "1-16", top=24)
    assert {hit.semitones for hit in hits if hit.beyond_chance} == set(range(-12, 12))


def test_several_parts_on_one_chord_are_the_same_as_themselves():
    parts = {"Cello": chords([0] * 8), "Violin": [(beat, 1, 72, 80) for beat in range(32)]}
    motivic.index(write_midi(Path("drone.mid"), parts), "index")
    assert search("index", parts, "3-6")[0].score == 1


def test_a_long_piece_is_sought_by_its_opening(index):
    melody, roots = song(3)
    hits = search(index, {"Piano": sung(melody) + alberti(roots) + moved(tune(1, 60), bars=16)}, None)
    assert (hits.query.place, Path(hits[0].source).stem) == ("bars 1-16", "3")


def test_every_output_says_what_is_beyond_chance(cli, index):
    melody, roots = song(2)
    query = write_midi(Path("query.mid"), {"Piano": moved(sung(melody) + alberti(roots), 3)})
    _, head, first, second, *_ = cli("search", index, query, "--out", "hits.csv").stdout.splitlines()
    assert "beyond chance" in head and first.split()[1::5] == ["yes", "-3"]
    assert second.split()[1] == "no" and len(second.split()) == 6  # a stranger has no transposition
    rows = list(csv.DictReader(Path("hits.csv").read_text("utf-8-sig").splitlines()))
    assert [row["beyond_chance"] for row in rows[:2]] == ["True", "False"]
    printed = json.loads(cli("search", index, query, "--json", "--out", "hits.html").stdout)
    assert printed["by"] == "tune" and printed["hits"][0]["chance"] < 0.01 < printed["hits"][1]["chance"]
    assert "1 hit beyond chance" in Path("hits.html").read_text("utf-8")
    assert "No hit beyond chance" in cli("search", index, write_midi(query, original(99))).stdout
    assert json.loads(cli("search", index, query, "--json", "--by", "texture").stdout)["by"] == "texture"


def window_folders(folder):
    return sorted(Path(folder).rglob("windows-*"))


def test_an_update_keeps_the_windows_that_a_new_index_would_have():
    motivic.index(write_tunes(Path("songs"), range(5)), "updated")
    Path("songs/2.mid").unlink()
    motivic.index(write_tunes(Path("songs"), [5], bars=9), "updated")
    motivic.index([f"songs/{name}.mid" for name in (5, 0, 1, 3, 4)], "new")
    updated, new = (windows.open_windows(store.open_index(Path(name))[1]) for name in ("updated", "new"))
    np.testing.assert_array_equal(updated.bits, new.bits)


def test_other_weights_get_windows_of_their_own(index):
    import torch

    from motivic import ThemeModel

    own, parts = shutil.copytree(index, "index"), ARRANGEMENTS["ornaments"](*song(5))
    usual = search(own, parts)
    for seed in range(2):
        torch.manual_seed(seed)
        ThemeModel(ThemeModel.from_pretrained(motivic.THEME_MODEL).config).save_pretrained("theme")
        hits = search(own, parts, model="theme")
        assert (hits.by, hits.model, len(window_folders(own))) == ("tune", "theme", 2 + seed)
        assert (hits[0].source, hits[0].beyond_chance) == (usual[0].source, True)
        assert hits[0].score != usual[0].score
    assert search(own, parts)[:] == usual[:]


@pytest.fixture
def older(index):
    """The index as a release without windows left it."""
    shutil.copytree(index, "older", ignore=shutil.ignore_patterns("windows-*"))
    return "older"


def test_a_read_only_index_keeps_its_windows_in_the_cache(index, older, monkeypatch):
    # Permissions would not hold back an administrator.
    monkeypatch.setattr(os, "access", lambda path, mode, **_: mode != os.W_OK)
    parts = ARRANGEMENTS["duet"](*song(1))
    assert search(older, parts)[:] == search(index, parts)[:]
    assert not window_folders(older) and len(window_folders("cache")) == 1


def test_an_interrupted_search_leaves_no_windows(index, older, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(windows, "embed_spans", interrupt)
        search(older, original(1))
    assert not window_folders(older)
    assert search(older, original(1))[:] == search(index, original(1))[:]


def test_an_index_with_its_own_bar_encoder_is_searched_by_that_unless_a_tune_is_asked_for():
    encoder = Path(__file__).parent / "files/release-1/encoder"
    motivic.index(write_midi(Path("song.mid"), original(1)), "index", model=encoder)
    assert [search("index", original(1), by=by).by for by in (None, "tune")] == ["texture", "tune"]


@pytest.mark.parametrize(
    "options", [{"query": motivic.EXAMPLE, "by": "mood"}, {"figure": "C E G", "by": "tune"}]
)
def test_a_wrong_kind_of_search_is_refused(index, options):
    with pytest.raises(motivic.MotivicError, match="texture"):
        motivic.search(index, **options)
