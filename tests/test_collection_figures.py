import csv
import json
import pickle
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from collection_songs import in_memory, moved, tune, write_tunes
from composing import write_midi

import motivic
from motivic.collection.melodies import open_melodies
from motivic.collection.statements import FEW_PIECES

NAMES = ["C", "Db", "D", "Eb", "E", "F", "F#", "G", "Ab", "A", "Bb", "B"]
TYPED, ABC = "C4 F4 Ab4 C5 Bb4 G4 E4 F4", "K:Fm C2|F3 A c2 BG|=E2 F2"
FIGURE = [
    (onset, length, pitch, 80)
    for onset, length, pitch in zip(
        (0, 1, 2.5, 3, 4, 4.5, 5, 6),
        (1, 1.5, 0.5, 1, 0.5, 0.5, 1, 1),
        (60, 65, 68, 72, 70, 67, 64, 65),
        strict=True,
    )
]
COVER = [(eighth / 2, 0.5, 88 + eighth % 2 * 3, 80) for eighth in range(64)]
BOOK = (
    "X:1\nT:The <b>Other\nM:4/4\nK:C\nCCGG AAG2|\n\n"
    "X:2\nT:=Quick Step\nM:4/4\nK:Gm\n|:D2G2 B2d2|c2A2 ^F2G2:|\n"
)


@pytest.fixture(scope="module")
def songs(tmp_path_factory):
    """Too many for the index beside them to be searched piece by piece."""
    songs = write_tunes(tmp_path_factory.mktemp("figures") / "songs", range(FEW_PIECES))
    inverted = [(onset, length, 132 - pitch, 80) for onset, length, pitch, _ in FIGURE]
    slower = [(2 * onset, 2 * length, *rest) for onset, length, *rest in FIGURE]
    major = [(*note[:2], note[2] + (note[2] == 68), 80) for note in FIGURE]
    write_midi(songs / "plain.mid", {"Flute": moved(FIGURE, bars=1)})
    write_midi(songs / "inner.mid", {"Piano": COVER + moved(FIGURE, -7, 2) + [(0, 32, 30, 80)]})
    write_midi(songs / "unison.mid", {"Viola": moved(FIGURE, 2, 3), "Cello": moved(FIGURE, -10, 3)})
    write_midi(songs / "varied.mid", {"Oboe": inverted + moved(slower, 1, 4) + moved(major, 0, 10)})
    (songs / "book.abc").write_text(BOOK)
    motivic.index(songs, songs.parent / "index")
    return songs


def places(hits):
    return [(Path(hit.source).name, hit.part, hit.start) for hit in hits]


def described(hits):
    return [(hit.part, hit.bar, hit.notes.tolist(), hit.score, hit.relation) for hit in hits]


@pytest.mark.parametrize(
    ("text", "reading"),
    [
        ("C4 F4 Ab4 C5", "C4 F4 A♭4 C5, in any rhythm"),
        (" c4,f4, AB4 ,c5\n", "C4 F4 A♭4 C5, in any rhythm"),
        ("C♯4 F##4 A♭4 bb4 b4", "C♯4 F♯♯4 A♭4 B♭4 B4, in any rhythm"),
        ("[C4,\u00a0F4, Ａb4.]", "C4 F4 A♭4, in any rhythm"),
        ("c-f-ab-c", "C F A♭ C, in any octave and rhythm"),
        ("g g g e-flat", "G G G E♭, in any octave and rhythm"),
        ("C sharp4 D natural4 Eflat4", "C♯4 D4 E♭4, in any rhythm"),
        ("GGGEb", "G G G E♭, in any octave and rhythm"),
        ("C4 D4 Eb4 | F#4", "C4 D4 E♭4 F♯4, in any rhythm"),
        ("C->E → G…", "C E G, in any octave and rhythm"),
        ("['C4', 'F#4', 'A4']", "C4 F♯4 A4, in any rhythm"),
        ("G4/E4/C4", "G4 E4 C4, in any rhythm"),
        ("E4 G4 | C5", "E4 G4 C5, in any rhythm"),
        ("B-A-C-H", "B♭ A C B, in any octave and rhythm"),
        ("C4 AB4 C5", "C4 A♭4 C5, in any rhythm"),
        ("DSCH", "D E♭ C B, in any octave and rhythm"),
        ("cis4 es4 as4 fisis4 ases4", "C♯4 E♭4 A♭4 F♯♯4 A♭♭4, in any rhythm"),
        ("bes a c b", "B♭ A C B, in any octave and rhythm"),
        ("Do Ré mi♭ fa# so la ti", "C D E♭ F♯ G A B, in any octave and rhythm"),
        ("sol sol sol mi bémol", "G G G E♭, in any octave and rhythm"),
        ("A2 B2 c2 d2", "A B C D, in any octave and rhythm"),
        ("d2 fa", "D5 F5 A5, with its rhythm"),
        ("dBA G3:|", "D5 B4 A4 G4, with its rhythm"),
        ("GB|db", "G4 B4 D5 B5, with its rhythm"),
        ("G2 A B c2", "G A B C, in any octave and rhythm"),
        ("G2 G2 A4", "G G A, in any octave and rhythm"),
        ("C2 F2|_A2 c2", "C4 F4 A♭4 C5, with its rhythm"),
        ("M:3/4 L:1/4 K:F minor C F A | c", "C4 F4 A♭4 C5, with its rhythm"),
        ("X:1\nT:Rocket\nK:Fm\nCFAc", "C4 F4 A♭4 C5, with its rhythm"),
        ("K:Fm\\n[A,C]FAc", "C4 F4 A♭4 C5, with its rhythm"),
    ],
)
def test_a_figure_is_read_as_people_type_it(songs, text, reading):
    assert str(motivic.search(songs / "plain.mid", figure=text).figure) == reading


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--figure", "C D Fish G"], 2, '"Fish"'),
        (["--figure", "Cs Ds E"], 2, '"Cs"'),
        (["--figure", "c es b"], 2, "German"),
        (["--figure", "1 2 3 5"], 2, "numbers"),
        (["--figure", "K:H CDE"], 2, '"K:H"'),
        (["--figure", "B-4 C5"], 2, "flat"),
        (["--figure", ""], 2, "note names such as"),
        (["--figure", "C4"], 2, "64"),
        (["--figure", "C D " * 40], 2, "64"),
        (["--figure", "missing.mid"], 1, "missing.mid"),
        (["--figure", "C D E", "--bars", "1"], 2, "no bars"),
        (["--figure", "C D E", motivic.EXAMPLE], 2, "not both"),
        ([], 2, "either"),
    ],
)
def test_a_wrong_figure_names_its_cause(cli, songs, options, status, message):
    result = cli("search", songs.parent / "index", *options)
    assert result.exit_code == status and message in result.stderr


@pytest.mark.parametrize("figure", [TYPED, "C F Ab C Bb G E F", ABC])
def test_an_index_finds_what_its_folder_does_in_any_voice(songs, figure):
    found, direct = (
        [hit for hit in motivic.search(target, figure=figure) if not Path(hit.source).stem.isdigit()]
        for target in (songs.parent / "index", songs)
    )
    assert found == direct and places(found)[0] == ("plain.mid", "Flute", 4)
    assert [hit.notes.tolist() for hit in found] == [hit.notes.tolist() for hit in direct]
    relations = dict(zip(places(found), (hit.relation for hit in found), strict=True))
    assert relations["inner.mid", "Piano", 8].transposition % 12 == 5
    assert relations["varied.mid", "Oboe", 0].inverted and relations["varied.mid", "Oboe", 40].tonal
    assert relations["varied.mid", "Oboe", 16].stretch == (2 if figure == ABC else 1)
    assert ("unison.mid", "Viola, Cello", 12) in relations
    assert sum(name == "book.abc#2" for name, *_ in places(found)) == 1


@pytest.mark.parametrize("seed", range(8))
def test_an_index_and_its_own_file_give_the_same_hits(tmp_path, seed):
    """The music is written, or played with some rubato, in one part or in two."""
    random, notes = np.random.default_rng(seed), np.array(tune(seed, 24), float)
    notes[:, 0] += seed % 4 * (0.3 * np.sin(notes[:, 0] / 5) + 0.3 + random.uniform(0, 0.04, len(notes)))
    parts = (
        {"Flute": notes[notes[:, 2] >= 60], "Tuba": notes[notes[:, 2] < 60]} if seed % 3 else {"Harp": notes}
    )
    song = write_midi(tmp_path / "song.mid", parts)
    motivic.index(song, tmp_path / "index")
    pitches = notes[notes[:, 2] >= 60, 2].astype(int)[random.integers(30) :][: random.integers(3, 7)]
    names = " ".join(f"{NAMES[pitch % 12]}{pitch // 12 - 1}" for pitch in pitches)
    for figure in (names, re.sub(r"\d", "", names), "L:1/4 CDE|", "L:1/8 G2 AG E2 D2|"):
        indexed, direct = (motivic.search(target, figure=figure) for target in (tmp_path / "index", song))
        assert described(indexed) == described(direct)
        assert direct or "|" in figure


@pytest.mark.parametrize("figure", [TYPED, ABC])
def test_a_large_index_gives_a_rare_figure_the_hits_of_each_file_that_it_lists(songs, tmp_path, figure):
    song = write_midi(
        tmp_path / "song.mid", {"Oboe": FIGURE + moved(FIGURE[:-1], 2, 3) + moved(FIGURE, 0, 6)}
    )
    motivic.index([song, *songs.glob("[0-9]*.mid")], tmp_path / "index")
    indexed = [hit for hit in motivic.search(tmp_path / "index", figure=figure) if hit.source == str(song)]
    assert described(indexed) == described(motivic.search(song, figure=figure)) and len(indexed) == 3
    assert not motivic.search(tmp_path / "index", figure="C2 F#5 C3 B5 D2 G#5 E2")


def test_a_performance_gives_the_same_hits_in_an_index(public_data, tmp_path):
    [song] = public_data.glob("asap/*/Bach-Fugue-bwv_865.mid")
    motivic.index(song, tmp_path / "index")
    indexed, direct = (
        motivic.search(each, figure="A4 B4 C5 C5 B4 C5 D5") for each in (tmp_path / "index", song)
    )
    assert described(indexed) == described(direct) and len(direct) > 20


def test_the_tables_for_figures_follow_the_model_that_made_them(songs, tmp_path, monkeypatch):
    motivic.index(songs, index := tmp_path / "index")
    for fingerprint in ("first", "first", "second"):
        monkeypatch.setattr("motivic.collection.melodies.fingerprint", lambda _, own=fingerprint: own)
        open_melodies.cache_clear()
        assert motivic.search(index, figure=TYPED)
    assert len(list(index.glob("*/melodies-*"))) == 2


def test_six_exact_notes_from_anywhere_in_a_tune_find_their_place(tmp_path):
    random = np.random.default_rng(0)
    tunes = [[note for note in tune(seed, 8) if note[2] >= 60] for seed in range(FEW_PIECES + 1)]
    files = [write_midi(tmp_path / f"{seed}.mid", {"Flute": notes}) for seed, notes in enumerate(tunes)]
    motivic.index(files, tmp_path / "index")
    for seed in random.integers(len(tunes), size=40):
        notes = tunes[seed][random.integers(len(tunes[seed]) - 5) :][:6]
        pitches, octaves = np.array(notes, int)[:, 2] + random.integers(-12, 12), random.integers(2)
        figure = " ".join(NAMES[pitch % 12] + str(pitch // 12 - 1) * octaves for pitch in pitches)
        assert (f"{seed}.mid", "Flute", notes[0][0]) in places(
            motivic.search(tmp_path / "index", figure=figure)
        )


def test_a_melody_is_followed_across_a_rest_in_which_its_accompaniment_goes_on(tmp_path):
    pitches, onsets = [60, 65, 68, 72, 70, 67, 64, 65], [0, 0.5, 1, 1.5, 8, 8.5, 9, 9.5]
    melody = [(onset, 0.5 + (onset == 1.5), pitch, 80) for onset, pitch in zip(onsets, pitches, strict=True)]
    fill = [(3 + eighth / 2, 0.5, pitch, 60) for eighth in range(8) for pitch in (53, 69 + eighth % 2 * 2)]
    (hit,) = motivic.search(write_midi(tmp_path / "song.mid", {"Piano": melody + fill}), figure=TYPED)
    assert (hit.start, hit.end, len(hit.notes), str(hit.relation)) == (0, 10, 8, "exact")
    lone = write_midi(tmp_path / "tune.mid", {"Flute": melody + fill[1::2]})
    assert not motivic.search(lone, figure=TYPED)


@pytest.mark.parametrize("accompaniment", [[], [(beat, 1, 40, 60) for beat in range(48)]])
def test_a_long_rest_in_a_figure_with_rhythm_is_found_in_a_large_index(songs, tmp_path, accompaniment):
    late = [(onset + 36 * (onset >= 4), *rest) for onset, *rest in FIGURE]
    song = write_midi(tmp_path / "late.mid", {"Horn": late + accompaniment})
    motivic.index([songs, song], tmp_path / "index")
    hits = motivic.search(tmp_path / "index", figure=ABC.replace("c2 ", "c2 z72 "))
    assert places(hits)[0] == ("late.mid", "Horn", 0) and hits[0].relation.is_literal


@pytest.mark.parametrize("target", ["index", "songs", "songs/plain.mid"])
def test_the_right_notes_in_a_misremembered_rhythm_are_found(songs, target):
    hits = motivic.search(songs.parent / target, figure="K:Fm C/F/A4c/|B4G/=E4F")
    assert dict(zip(places(hits), hits, strict=True))["plain.mid", "Flute", 4].relation.changed_rhythm


def test_an_altered_inversion_is_no_statement_of_a_figure_without_rhythm(tmp_path):
    pitches = [72, 67, 64, 60, 62, 65, 68, 67, 72, 70, 69, 67, 65]
    figure = " ".join(f"{NAMES[(132 - pitch) % 12]}{(132 - pitch) // 12 - 1}" for pitch in pitches)
    for last, count in ((65, 1), (62, 0)):
        notes = [(beat, 1, pitch, 80) for beat, pitch in enumerate([*pitches[:-1], last])]
        assert (
            len(motivic.search(write_midi(tmp_path / f"{last}.mid", {"Oboe": notes}), figure=figure)) == count
        )


def test_a_quartet_lists_a_repeated_unison_once_and_the_turn_on_any_step_of_the_scale():
    from music21 import corpus

    quartet = corpus.getWork("beethoven/opus18no1/movement1.krn")
    hits = motivic.search(quartet, figure="K:F F3G/F/EF|C2")
    assert [len(hit.parts) for hit in hits if hit.bar == 1] == [4]
    turns = motivic.search(quartet, figure="K:F F3G/F/EF")
    assert {17, 23, 27} <= {hit.bar for hit in turns if hit.relation.tonal}


def test_an_index_of_several_blocks_finds_the_same(songs, tmp_path, monkeypatch):
    monkeypatch.setattr("motivic.collection.melodies.NOTES_PER_BLOCK", 300)
    motivic.index(songs, tmp_path / "index")
    for figure in (TYPED, ABC, "C E G E"):
        split = [hit for hit in motivic.search(tmp_path / "index", figure=figure) if hit.relation.is_literal]
        whole = [
            hit for hit in motivic.search(songs.parent / "index", figure=figure) if hit.relation.is_literal
        ]
        assert split and split == whole


def test_the_commonest_figure_is_listed_whole_and_its_hits_act_as_a_list(tmp_path):
    notes = [(eighth / 2, 0.5, 60, 80) for eighth in range(301)]
    files = [
        write_midi(tmp_path / f"{shift}.mid", {"Tuba": moved(notes, shift)})
        for shift in range(FEW_PIECES + 1)
    ]
    motivic.index(files, tmp_path / "index")
    hits = motivic.search(tmp_path / "index", figure="C C C C")
    assert len(hits) == 100 * len(files)
    assert [hit.start for hit in hits[:100]] == [1.5 * number for number in range(100)]
    assert hits[-1] is list(hits)[-1] and hits[-3::2] == [hits[-3], hits[-1]]
    assert pickle.loads(pickle.dumps(hits))[:] == hits[:]


@pytest.mark.parametrize("target", ["index", "songs"])
def test_limits_cut_the_list_and_keep_its_order(songs, target):
    hits = motivic.search(songs.parent / target, figure="C E G")[:]
    assert len(hits) > 20 and hits == sorted(hits, key=lambda hit: -hit.score)
    for top in (1, 7):
        assert motivic.search(songs.parent / target, figure="C E G", top=top)[:] == hits[:top]
    firsts = {hit.source: hit for hit in reversed(hits)}
    limited = motivic.search(songs.parent / target, figure="C E G", per_piece=1)
    assert limited[:] == [hit for hit in hits if firsts[hit.source] is hit]


def test_figures_and_targets_may_be_any_source(songs):
    sources = in_memory(songs / "plain.mid")
    assert [hit.start for hit in motivic.search(sources, figure=TYPED)] == [4] * 4
    for figure in (songs / "plain.mid", str(songs / "plain.mid"), *in_memory(songs / "plain.mid")):
        assert places(motivic.search(songs / "inner.mid", figure=figure))[0] == ("inner.mid", "Piano", 8)
    hits = motivic.search(songs / "unison.mid", figure=songs / "varied.mid", bars="5-8", tracks="Cello")
    assert [(hit.part, hit.relation.stretch) for hit in hits] == [("Cello", 0.5)]


def test_table_json_csv_and_page_give_titles_and_relations(cli, songs):
    search = ("search", songs.parent / "index", "--figure", TYPED)
    assert any("=Quick Step" in line and "a tone higher" in line for line in cli(*search).stdout.splitlines())
    printed = json.loads(cli(*search, "--json", "--out", "hits.csv").stdout)
    hit = next(hit for hit in printed["hits"] if hit["title"] == "=Quick Step")
    assert (hit["bar"], hit["relation"]["transposition"], printed["query"]["notes"][2]) == (1, 2, "A♭4")
    rows = csv.DictReader(Path("hits.csv").read_text("utf-8-sig").splitlines())
    assert ("'=Quick Step", "a tone higher") in [(row["title"], row["relation"]) for row in rows]
    assert cli("search", songs / "book.abc", "--figure", "C C G G A A G", "--out", "hits.html").exit_code == 0
    assert "The <b>" not in Path("hits.html").read_text("utf-8") and "Other" in Path("hits.html").read_text(
        "utf-8"
    )


@pytest.mark.parametrize("target", ["index", "songs"])
def test_a_figure_that_is_nowhere_has_no_hits(cli, songs, target):
    result = cli(
        "search", songs.parent / target, "--figure", "C4 B4 C#4 A#4 D4 A4 D#4 G#4", "--out", "none.html"
    )
    assert result.exit_code == 0 and result.stdout.startswith("No statement of C4 B4")


def test_a_rhythm_that_is_nowhere_is_met_with_advice(songs):
    assert "any rhythm" in str(motivic.search(songs / "plain.mid", figure="C^F3B/|F"))


def test_a_shard_must_be_indexed_first(songs, tmp_path):
    motivic.embed(songs / "plain.mid", tmp_path / "bars.parquet")
    with pytest.raises(motivic.MotivicError, match="motivic index"):
        motivic.search(tmp_path / "bars.parquet", figure=TYPED)


def test_a_bad_file_stops_no_other(cli, songs):
    (write_tunes(Path("songs"), [1]) / "bad.mid").write_text("not music")
    shutil.copy(songs / "plain.mid", "songs")
    result = cli("search", "songs", "--figure", TYPED)
    assert result.exit_code == 1 and "plain.mid" in result.stdout and "bad.mid" in result.stderr


def test_music_without_bars_is_searched_and_indexed(cli):
    random = np.random.default_rng(1)
    onsets, pitches = np.cumsum(random.uniform(0.2, 1.1, 60)).round(3), random.integers(75, 90, 60)
    pitches[30:38] = [note[2] for note in FIGURE]
    rows = (f"{onset},0.2,{pitch}\n" for onset, pitch in zip(onsets, pitches, strict=True))
    Path("free.csv").write_text("onset,duration,pitch\n" + "".join(rows))
    assert cli("index", "free.csv", "--out", "index").exit_code == 0
    for target in ("free.csv", "index"):
        (hit,) = motivic.search(target, figure=TYPED)
        assert hit.bar is None and hit.start == pytest.approx(onsets[30], abs=1e-3)
        assert cli("search", target, "--figure", TYPED, "--out", "hits.html").stdout.count("quarter") == 1


def test_a_released_index_gains_figures_without_its_music(tmp_path):
    released = Path(__file__).parent / "files/release-1"
    index = shutil.copytree(released / "index", tmp_path / "index")
    hits, direct = (
        motivic.search(target, figure=released / "songs/song.mid", bars=1)
        for target in (index, released / "songs/song.mid")
    )
    assert len(direct) and set(places(direct)) <= set(places(hits))
