import csv
import json
import subprocess
import sys
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from composing import write_midi
from reporting import page_data

import motivic
from motivic.errors import MotivicError, UsageError
from motivic.music.piece import Piece, Track
from motivic.report import families_page
from motivic.report.families import save_confusion, save_passages
from motivic.song import open_song

SCALE = [62 + 12 * octave + step for octave in range(2) for step in (0, 2, 4, 5, 7, 9, 11)]


def strain(seed, beats=24):
    """(length, pitch) pairs that wander over two octaves of D major."""
    random = np.random.default_rng(seed)
    rhythms = [[1], [0.5, 0.5], [0.5, 0.5], [0.75, 0.25]]
    lengths = [length for _ in range(beats) for length in rhythms[random.integers(4)]]
    walk = np.abs((np.cumsum(random.choice([-4, -2, -1, -1, 1, 1, 2, 4], len(lengths))) + 6) % 26 - 13)
    return [(length, SCALE[degree]) for length, degree in zip(lengths, walk, strict=True)]


def air(family):
    return strain(2 * family) + strain(2 * family + 1)


def variant(tune, seed, share=0.15):
    random = np.random.default_rng(seed)
    return [(length, pitch + 2 * (random.random() < share)) for length, pitch in tune]


def played(tune, key=0, speed=1, start=0, held=1):
    lengths, pitches = np.array(tune, float).T
    onsets = start + (np.cumsum(lengths) - lengths) * speed
    return np.column_stack([onsets, lengths * speed * held, pitches + key, np.full(len(tune), 80)])


def save(path, tune, **how):
    return write_midi(Path(path), {"": played(tune, **how)})


def ornamented(tune):
    """A roll on each long note, and a cut before every fifth short one."""
    notes = []
    for number, (length, pitch) in enumerate(tune):
        if length == 1:
            notes += [(0.5, pitch), *((0.125, pitch + step) for step in (2, 0, -1, 0))]
        elif number % 5 == 0 and length == 0.5:
            notes += [(0.0625, pitch + 3), (0.4375, pitch)]
        else:
            notes.append((length, pitch))
    return notes


def lines(result):
    return {row["id"]: row for row in map(json.loads, result.stdout.splitlines())}


@pytest.fixture
def tunes(tmp_path):
    """Three variants of each of three airs, named a1 to c3, and a stranger."""
    for family, letter in enumerate("abc"):
        for number in (1, 2, 3):
            tune = variant(air(family), 10 * family + number)
            save(tmp_path / f"tunes/{letter}{number}.mid", tune, key=3 * number, speed=number)
    save(tmp_path / "tunes/stranger.mid", air(9))
    return tmp_path / "tunes"


LABELS = {"a1": "Air", "a2": "Air", "b1": "Brawl", "b2": "Brawl", "c1": "Carol"}


def write_labels(folder, text=None):
    path = folder / "labels.csv"
    path.write_bytes((text or "".join(f"{name},{family}\n" for name, family in LABELS.items())).encode())
    return path


@pytest.mark.parametrize("method", ["alignment", "symchm"])
def test_variants_are_nearest(tunes, method):
    result = motivic.families(tunes, top=2, method=method)
    for placement in list(result)[:9]:
        assert {other.id[0] for other in placement.neighbours} == {placement.id[0]}
        assert placement.id not in {other.id for other in placement.neighbours}
        assert placement.family is None


@pytest.mark.parametrize("seed", range(4))
def test_the_way_that_a_tune_is_written_down_hardly_matters(tmp_path, seed):
    first, second = strain(100 + seed), strain(200 + seed)
    first_ending = [*first[:-2], (first[-2][0], 86), (first[-1][0], 85)]
    save(tmp_path / "plain.mid", first + second)
    save(tmp_path / "moved.mid", first + second, key=-17, speed=0.5, start=7, held=0.6)
    save(tmp_path / "repeats.mid", first_ending + first + second + second)
    save(tmp_path / "thrice.mid", (first * 2 + second * 2) * 3, speed=2)
    save(tmp_path / "ornaments.mid", ornamented(first + second), key=2)
    save(tmp_path / "swapped.mid", second + first)
    for other in range(3):
        save(tmp_path / f"other{other}.mid", air(other))
    scores = {other.id: other.score for other in motivic.families(tmp_path, top=8)["plain"].neighbours}
    assert min(scores[name] for name in ("moved", "repeats", "thrice")) > 0.98
    assert min(scores["ornaments"], scores["swapped"]) > 0.9
    assert max(scores[f"other{other}"] for other in range(3)) < 0.5


def test_a_hornpipe_may_be_dotted_or_even():
    pitches = [pitch for _, pitch in air(0)]
    even = [(0.5, pitch) for pitch in pitches]
    dotted = [(0.25 if place % 2 else 0.75, pitch) for place, pitch in enumerate(pitches)]
    result = motivic.families(songs({"even": even, "dotted": dotted, "other": air(1)}))
    assert result["even"].neighbours[0].score > 0.98


def test_the_melody_is_taken_from_an_arrangement(tmp_path):
    melody = played(air(0), held=1.1)
    chords = [(beat, 1, pitch, 70) for beat in np.arange(0, 48, 2) for pitch in (43, 50, 55)]
    bass = [(beat, 0.5, 38 + beat % 7, 70) for beat in np.arange(0, 48, 0.5)]
    bell = [(0, 4, 100, 70), (24, 4, 98, 70)]
    save(tmp_path / "plain.mid", air(0))
    write_midi(tmp_path / "piano.mid", {"Piano": [*melody, *chords]})
    write_midi(tmp_path / "band.mid", {"Bass": bass, "Bell": bell, "Fiddle": melody, "Guitar": chords})
    write_midi(tmp_path / "named.mid", {"Descant": played(air(1), key=12), "Melody": melody})
    assert [other.score > 0.97 for other in motivic.families(tmp_path)["plain"].neighbours] == [True] * 3
    chosen = motivic.families(tmp_path / "band.mid", tracks=["Bass"])
    assert chosen["band"].tune.melody[:, 2].max() < 46


def test_a_large_collection_is_shortlisted_and_still_reaches_its_few_labels():
    forms = [variant(strain(number // 2, 12), number, 0.05) for number in range(640)]
    pieces = (Piece(f"t{i}", "", (Track(1, "", played(form, key=i % 5)),)) for i, form in enumerate(forms))
    result = motivic.families(map(open_song, pieces), {"t0": "first", "t2": "second"}, top=1)
    assert np.mean([each.neighbours[0].id == f"t{i ^ 1}" for i, each in enumerate(result)]) > 0.99
    assert all(each.nearest_labelled for each in result)
    assert [each.family for each in result.placements[1:4:2]] == ["first", "second"]
    assert sum(each.family is not None for each in result.placements[4:]) < 6


def songs(forms, **how):
    """From a mapping of ids to tunes, or to (title, tune)."""
    titled = {name: form if isinstance(form, tuple) else ("", form) for name, form in forms.items()}
    tracks = {name: (Track(1, "", played(form, **how)),) for name, (_, form) in titled.items()}
    return [open_song(Piece(name, title, tracks[name])) for name, (title, _) in titled.items()]


@pytest.mark.parametrize("method", ["alignment", "symchm"])
def test_clusters_need_no_labels(tunes, method):
    result = motivic.families(tunes, method=method)
    members = [sorted(each.id for each in cluster.members) for cluster in result.clusters]
    assert members == [[f"{letter}{number}" for number in (1, 2, 3)] for letter in "abc"]
    assert all(each.cluster == cluster.name for cluster in result.clusters for each in cluster.members)
    assert result["stranger"].to_dict()["cluster"] is None
    labelled = motivic.families(tunes, LABELS, method=method)
    assert [each.cluster for each in labelled] == [each.cluster for each in result]


def test_a_cluster_takes_its_commonest_title_unless_another_has_it():
    titles = ["Mill", "Pond", "pond", "Reel", "Reel", "Reel", "Reel"]
    families = [0, 0, 0, 1, 1, 2, 2]
    forms = {f"t{i}": (titles[i], variant(air(family), i)) for i, family in enumerate(families)}
    names = [cluster.name for cluster in motivic.families(songs(forms)).clusters]
    assert names[0].title() == "Pond" and names[1] in ("t3", "t4") and names[2] in ("t5", "t6")


@pytest.mark.parametrize("count", [2, 12, 40])
def test_a_collection_of_one_family_is_one_cluster(count):
    result = motivic.families(songs({f"t{i}": variant(air(0), i, 0.25) for i in range(count)}), {"t0": "Air"})
    assert [len(cluster.members) for cluster in result.clusters] == [count]
    assert {each.family for each in result[1:]} == {"Air"}


def test_a_family_that_outgrows_the_shortlists_is_one_cluster():
    first, second = strain(0, 16), strain(1, 16)
    forms = {f"a{i}": variant(first, i) for i in range(450)}
    forms |= {f"a{i}": variant(first, 0) for i in range(450, 750)}  # copies, whose lists hold only each other
    forms |= {f"b{i}": variant(second, i) for i in range(350)}
    forms |= {f"s{i}": strain(2 + i, 16) for i in range(100)}
    result = motivic.families(songs(forms), {name: name[0] for name in [*forms][:1100:2]}, workers=1)
    members = [Counter(each.id[0] for each in cluster.members) for cluster in result.clusters]
    assert members[:2] == [{"a": 750}, {"b": 350}]
    assert [each.family for each in result] == ["a"] * 750 + ["b"] * 350 + [None] * 100


@pytest.mark.parametrize("steps", [(-1, 0, 1), (-2, -1, 1, 2), (-4, -3, -2, -1, 1, 2, 3, 4)])
def test_strangers_that_are_alike_in_style_get_no_family(steps):
    placements = []
    for seed in range(6):
        walks = np.abs((np.random.default_rng(seed).choice(steps, (30, 64)).cumsum(axis=1) + 6) % 26 - 13)
        forms = {f"t{i}": [(0.5, SCALE[degree]) for degree in walk] for i, walk in enumerate(walks)}
        placements += motivic.families(songs(forms), {f"t{i}": i for i in range(20)})[20:]
    assert np.mean([each.family is not None for each in placements]) <= 0.05
    assert np.mean([each.cluster is not None for each in placements]) <= 0.05
    assert max(each.neighbours[0].score for each in placements) < 0.6


@pytest.mark.parametrize("seed", range(3))
def test_a_family_that_resembles_a_labelled_one_is_not_placed_in_it(seed):
    begins_alike = strain(2 * seed) + strain(50 + seed)
    forms = {f"a{i}": variant(air(seed), i) for i in range(12)}
    forms |= {f"b{i}": variant(begins_alike, 20 + i) for i in range(12)}
    forms |= {f"other{i}": air(10 + i) for i in range(10)}
    result = motivic.families(songs(forms), {f"a{i}": "Air" for i in range(8)})
    assert result["b0"].cluster == result["a0"].cluster and result["b0"].nearest_labelled.beyond_chance
    assert [each.family for each in result[8:24]] == ["Air"] * 4 + [None] * 12


def test_a_copy_of_an_odd_member_is_placed_with_it():
    forms = {f"t{i}": variant(air(0), i) for i in range(8)} | {"odd": air(1), "copy": air(1)}
    result = motivic.families(songs(forms), dict.fromkeys(forms.keys() - {"copy"}, "Air"))
    assert result["copy"].family == "Air"


def test_a_written_da_capo_matches_the_tune_played_out_and_played_once(tmp_path):
    strains = "DFAF GBdB|AFDF E2CE|DFAd cABc|dBAF D2FA|", "f2af g2bg|fdec dBAF|GABc defg|aged cAFE|"
    head = "X:1\nM:4/4\nL:1/8\nK:D\n"
    (tmp_path / "signs.abc").write_text(
        head + "|:{}!fine!y:|\n|:{}!D.C.!y:|\n".format(*(s[:-1] for s in strains))
    )
    (tmp_path / "once.abc").write_text(head + "".join(strains))
    written = motivic.load_song(tmp_path / "signs.abc")
    assert len(written.notes) > 4 * 30
    write_midi(tmp_path / "played.mid", {"": written.notes})
    save(tmp_path / "other.mid", air(0))
    result = motivic.families(tmp_path)
    scores = {other.id: other.score for other in result["signs"].neighbours}
    assert scores["played"] > 0.99 and scores["once"] > 0.85
    assert [len(cluster.members) for cluster in result.clusters] == [3]
    # The passage runs over a repeat sign, and what is played again is not listed.
    assert result.compare("signs", "once").summary().endswith(":\n  1. bars 1-8 = bars 1-8, 60 equal notes")


def test_the_summary_of_a_large_book_is_short():
    forms = {f"t{i}": variant(strain(max(i // 2, 5)), i, 0.05) for i in range(120)}
    result = motivic.families(songs(forms), {f"t{i}": f"F{i}" for i in range(10, 120, 2)})
    summary = result.summary().splitlines()
    assert summary[0] == "120 tunes, 55 clusters of 120 tunes in all"
    assert summary[2].endswith(": 12 tunes") and summary[9] == "  and 6 more"
    assert "and 40 more clusters of 2 tunes" in summary and "65 of 65 unlabelled tunes placed" in summary
    assert len(summary) < 100


def test_labels_place_the_other_tunes(tunes):
    result = motivic.families(tunes, LABELS)
    assert [result[name].family for name in ("a3", "b3", "c2", "stranger")] == ["Air", "Brawl", "Carol", None]
    assert result.accuracy == 1
    assert result.confusion == {("Air", "Air"): 2, ("Brawl", "Brawl"): 2}


def test_a_tune_is_never_placed_by_its_own_label(tunes):
    labels = {f"{letter}{number}": letter for letter in "ab" for number in (1, 2, 3)} | {"c1": "a", "c2": "b"}
    result = motivic.families(tunes, labels)
    assert (result["c1"].family, result["c2"].family, result.accuracy) == ("b", "a", 0.75)
    unlabelled = motivic.families(tunes)
    assert [each.neighbours[0].score for each in result] == [each.neighbours[0].score for each in unlabelled]


@pytest.mark.parametrize(
    "text",
    [
        "a1,Air\nb1,Brawl",
        "\ufeffFile name;Tune family\r\na1.mid;Air\r\nB1.MID;Brawl\r\n;\r\n",
        "tune\tkind\na1\tAir\ntunes\\b1.mid\tBrawl\n",
        "\nfamily,id\nAir,tunes/a1.mid\nBrawl, b1 \n?,c1\n,c2\n",
        ",id,town,family\n0,a1,Cork,Air\n1,b1,Sligo,Brawl\n2,a1,Cork,air\n",
    ],
)
def test_labels_as_spreadsheets_save_them(tunes, text):
    with warnings.catch_warnings(action="error"):
        result = motivic.families(tunes, write_labels(tunes, text))
    assert {each.id: each.label for each in result if each.label} == {"a1": "Air", "b1": "Brawl"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a1\nb1\n", "two columns"),
        ("x,Air\ny,Brawl\n", "no label matches"),
        ("a1,Air\na1.mid,Brawl\n", "in both"),
        ("a1,Cork,Air\nb1,Sligo,Brawl\n", "which column"),
        ("id,family\na1,Polly, put the kettle on\n", "in quotes"),
    ],
)
def test_unclear_labels_are_refused(tunes, text, cause):
    with pytest.raises(MotivicError, match=cause):
        motivic.families(tunes, write_labels(tunes, text))


def test_numbered_tunes_survive_a_spreadsheet(tmp_path):
    for number in (1, 2, 3):
        save(tmp_path / f"00{number}.mid", air(number))
    result = motivic.families(tmp_path, write_labels(tmp_path, "3,1\n2,2\n1,3\n"))
    assert [each.label for each in result] == ["3", "2", "1"]


def test_equal_stems_stay_apart(tmp_path):
    for number, name in enumerate(["north/reel.mid", "south/reel.mid", "south/jig.mid", "south/jig.midi"]):
        save(tmp_path / name, air(number))
    result = motivic.families(tmp_path, {"south/reel.mid": "Reel"})
    assert {each.id: each.label for each in result} == {
        "north/reel": None,
        "south/reel": "Reel",
        "jig.mid": None,
        "jig.midi": None,
    }
    with pytest.raises(MotivicError, match="north/reel or south/reel"):
        motivic.families(tmp_path, {"reel": "Reel"})


def test_tunes_in_a_book_are_labelled_by_number_or_title(tmp_path):
    bodies = {"Mill": "DFAF GBdB|AFDF E2D2|", "Pond": "d2cd BAGF|EGBd c2A2|", "Race": "DFAF GBdB|AFDF EED2|"}
    book = tmp_path / "book.abc"
    book.write_text("".join(f"X:1\nT:{title}\nL:1/8\nK:D\n{body}\n\n" for title, body in bodies.items()))
    result = motivic.families(book, {"Mill": "M", "book.abc#2": "P"})
    assert [(each.id, each.label) for each in result] == [("book#1", "M"), ("book#2", "P"), ("book#3", None)]
    assert result["Race"].family == "M"


def test_bad_files_and_stray_labels_are_reported_and_the_rest_done(cli, tunes):
    (tunes / "broken.mid").write_bytes(b"not music")
    save(tunes / "short.mid", air(0)[:2])
    save(tunes / "long.mid", air(0) * 50)
    labels = write_labels(tunes, "lost,Air\na1,Air\n")
    result = cli("families", tunes, "--labels", labels, "--json")
    assert result.exit_code == 1
    assert len(lines(result)) == 10
    assert all(text in result.stderr for text in ("broken.mid", "short.mid", "3,000", "no tune: lost"))
    with pytest.warns(UserWarning, match="broken|lost"):
        found = motivic.families(tunes, labels)
    assert (len(found), len(found.failures), found.unmatched_labels) == (10, 3, ["lost"])


@pytest.mark.parametrize("method", ["alignment", "symchm"])
def test_tiny_and_monotonous_collections(cli, tmp_path, method):
    save(tmp_path / "one.mid", [(1, 60)] * 4)
    assert lines(cli("families", ".", "--json", "--method", method))["one"]["neighbours"] == []
    save(tmp_path / "trill.mid", [(0.125, 60), (0.125, 62)] * 200)
    for row in lines(cli("families", ".", "--json", "--method", method)).values():
        assert len(row["neighbours"]) == 1
        assert -1 <= row["neighbours"][0]["score"] < 0.7


@pytest.mark.parametrize("options", [{"top": 0}, {"top": 1.5}, {"method": "magic"}])
def test_wrong_calls(tunes, options):
    with pytest.raises(UsageError):
        motivic.families(tunes, **options)


def test_json_writes_no_file(cli, tunes, tmp_path):
    rows = lines(cli("families", tunes, "--labels", write_labels(tunes), "--top", 3, "--json"))
    assert (rows["a3"]["family"], rows["stranger"]["family"]) == ("Air", None)
    scores = [other["score"] for other in rows["a3"]["neighbours"]]
    assert len(scores) == 3 and scores == sorted(scores, reverse=True)
    assert list(tmp_path.iterdir()) == [tunes]


def test_summary_table_and_confusion_picture(cli, tunes, tmp_path):
    labels = write_labels(tunes, "a1,=1+1\na2,=1+1\nb1,$\\x$ 曲\nb2,$\\x$ 曲\n")
    result = cli("families", tunes, "--labels", labels, "--out", "out")
    assert result.exit_code == 0
    assert "a3: likely =1+1" in result.stdout and "accuracy: 100.0% of 4 tunes" in result.stdout
    assert (tmp_path / "out/families.confusion.png").read_bytes().startswith(b"\x89PNG")
    page = page_data(tmp_path / "out/families.html")
    assert [len(group["members"]) for group in page["groups"]] == [3, 3, 3, 1]
    assert [group["families"] for group in page["groups"]] == [["=1+1"], ["$\\x$ 曲"], [], []]
    table = (tmp_path / "out/families.neighbours.csv").read_text("utf-8-sig").splitlines()
    row = list(csv.DictReader(table))[2]
    assert (row["id"], row["predicted"], row["neighbour_1"][0]) == ("a3", "'=1+1", "a")
    assert row["cluster"] in ("a1", "a2", "a3")


def test_the_page_is_written_by_default_and_over_no_other_file(cli, tunes, tmp_path):
    (tmp_path / "families.html").write_text("mine")
    assert "families.html exists" in cli("families", tunes).stderr
    (tmp_path / "families.html").unlink()
    assert [cli("families", tunes).exit_code for _ in range(2)] == [0, 0]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["families.html", "tunes"]
    assert cli("families", tunes, "--out", "out/book.html").exit_code == 0
    assert cli("families", tunes, "--pair", "a1", "a2", "--out", "out/pair.svg").exit_code == 0
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["book.html", "pair.svg"]


def test_a_large_page_engraves_and_holds_the_largest_clusters_first(tunes, tmp_path, monkeypatch):
    monkeypatch.setattr(families_page, "MOST_ENGRAVED_NOTES", 200)
    monkeypatch.setattr(families_page, "MOST_NOTES", 600)
    path = motivic.families(tunes).save(tmp_path / "page.html")
    music = [tune.get("music") for tune in page_data(path)["tunes"]]
    assert [bool(each["engraving"]) for each in music[:6]] == [True] * 3 + [False] * 3
    assert music[-1] is None and "only listed" in path.read_text()


def test_workers_make_the_same_page(tunes):
    assert motivic.families(tunes, workers=2).to_html() == motivic.families(tunes, workers=1).to_html()


def test_pictures_from_python(tunes, tmp_path):
    result = motivic.families(tunes, LABELS)
    assert "Brawl" in save_confusion(result, tmp_path / "confusion.svg").read_text()
    assert "No shared" in save_passages(result.compare("a1", "stranger"), tmp_path / "pair.svg").read_text()


@pytest.mark.parametrize("order", [1, -1])
def test_shared_passages_are_found_where_they_were_put(cli, tmp_path, order):
    shared = strain(1)
    save(tmp_path / "first.mid", shared + [(1, 60)] * 12)
    save(tmp_path / "second.mid", [(0.5, 75), (0.5, 79)] * 6 + shared + shared, key=5, speed=2)
    result = cli("families", ".", "--pair", *["first", "second.mid"][::order], "--json", "--out", "out")
    found = json.loads(result.stdout)
    assert found["transposition"] == -5 * order
    spans = [[(span["start"], span["end"]) for span in each["spans"]][::order] for each in found["passages"]]
    assert spans == [[(0, 24), (12, 60)], [(0, 24), (60, 108)]]
    assert len(list((tmp_path / "out").glob("*.passages.png"))) == 1
    assert cli("families", ".", "--pair", "first", "third").exit_code == 2


def build(*arguments):
    script = Path(__file__).parents[1] / "dataset_builders" / "mtc_ann.py"
    return subprocess.run([sys.executable, script, *arguments], capture_output=True, text=True)


def test_evaluation_of_a_built_set(cli, tmp_path):
    # The last stanza is mislabelled, and the first two share a recording.
    contents = {"NLB1_01": 0, "NLB1_02": 0, "NLB2_01": 1, "NLB3_01": 1, "NLB4_01": 1}
    for name, family in contents.items():
        save(tmp_path / f"ann/mid/{name}.mid", variant(air(family), 1, 0.2 * (name == "NLB4_01")))
    assert "liederenbank" in build("--mtc-ann", "ann", "--out", "set").stderr
    labels = "".join(f"{name},{family}\n" for name, family in zip(contents, "aabba", strict=True))
    (tmp_path / "ann/MTC-ANN-tune-family-labels.csv").write_text(labels)
    assert build("--mtc-ann", "ann", "--out", "set").returncode == 0
    scores = json.loads(cli("evaluate", "families", "--data", "set", "--json").stdout)
    assert (scores["tunes"], scores["families"], scores["accuracy"][0]) == (5, 2, 0.8)
    assert scores["accuracy_across_recordings"][0] <= 0.8
    assert 0.75 < scores["mean_average_precision"][0] < 0.89
    # The clusters have 4 pairs and the families 4, of which 2 are the same, among 10 pairs in all.
    assert scores["adjusted_rand_index"][0] == pytest.approx((2 - 1.6) / (4 - 1.6))
    # The last three are placed in the other family when their own is withheld.
    assert (scores["strangers_placed"][0], scores["members_placed"][0]) == (0.6, 1)


def test_mtc_ann(cli, public_data, tmp_path):
    from datasets import load_dataset

    assert build("--mtc-ann", public_data / "mtc-ann", "--out", "set").returncode == 0
    rows = load_dataset("set", split="test", cache_dir=str(tmp_path / "cache"))
    assert (len(rows), len(set(rows["family"]))) == (360, 26)
    default, paper = (
        json.loads(cli("evaluate", "families", "--data", "set", "--method", method, "--json").stdout)
        for method in ("alignment", "symchm")
    )
    assert default["accuracy"][0] >= 0.98 and default["mean_average_precision"][0] >= 0.87
    assert default["adjusted_rand_index"][0] >= 0.85
    assert default["strangers_placed"][0] <= 0.05 and default["members_placed"][0] >= 0.9
    assert paper["accuracy"][0] >= 0.744
