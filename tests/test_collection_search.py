import csv
import json
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from collection_songs import excerpt, in_memory, moved, tune, write_tunes
from composing import accompaniment, write_midi

import motivic
from motivic.collection.barred_parts import barred_parts
from motivic.collection.nearest import SMALL_INDEX_BARS
from motivic.collection.passages import embed_in_every_key
from motivic.encoder.runtime import load_encoder

both_ways = pytest.mark.parametrize("by", ["tune", "texture"])


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    """The index alone: the songs are gone."""
    folder = tmp_path_factory.mktemp("collection")
    songs = write_tunes(folder / "songs", range(8))
    verse = tune(100, 4)
    softer = [(*note[:3], 60) for note in verse]
    form = verse + moved(tune(101, 4), bars=4) + moved(verse, bars=8) + moved(softer, bars=12)
    write_midi(songs / "repeats.mid", {"Piano": form})
    write_midi(songs / "duet.mid", {"Flute": tune(102, 4), "=1+1<script>": tune(103, 4)})
    write_midi(songs / "gap.mid", {"Piano": accompaniment("CC  CCCC")})
    motivic.index(songs, folder / "index")
    shutil.rmtree(songs)
    return folder / "index"


@pytest.fixture
def query(tmp_path):
    return lambda notes: write_midi(tmp_path / "query.mid", {"Piano": notes})


def place(hit):
    return Path(hit.source).stem, hit.bar


@both_ways
@pytest.mark.parametrize("semitones", range(-12, 13, 3))
def test_a_passage_is_found_in_any_key(index, query, semitones, by):
    random = np.random.default_rng(semitones + 12)
    seed, first, length = random.integers(8), random.integers(1, 10), random.integers(1, 7)
    hits = motivic.search(index, query(moved(tune(seed), semitones)), (first, first + length - 1), by=by)
    assert place(hits[0]) == (str(seed), first)
    assert (hits[0].score, hits[0].semitones, hits[0].last_bar) == (1, -semitones, first + length - 1)
    assert (hits[0].start, hits[0].start_seconds) == (4 * (first - 1), 2 * (first - 1))
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)


@both_ways
def test_repeats_collapse_and_hits_never_overlap(index, query, by):
    hits = motivic.search(index, query(tune(100, 4)), top=100, by=by)
    assert (place(hits[0]), hits[0].repeats) == (("repeats", 1), [9, 13])
    bars = [
        (hit.source, hit.part, first + bar)
        for hit in hits
        for first in (hit.bar, *hit.repeats)
        for bar in range(len(hit.bar_numbers))
    ]
    assert len(bars) == len(set(bars))


@both_ways
def test_hits_can_be_limited_for_each_piece(index, query, by):
    sources = [hit.source for hit in motivic.search(index, query(tune(1, 2)), top=100, per_piece=1, by=by)]
    assert len(sources) == len(set(sources)) == 11


def test_a_like_texture_lies_within_one_part_and_states_no_transposition(index, query):
    across = excerpt(tune(102, 4), 3, 4) + moved(excerpt(tune(103, 4), 1, 2), bars=2)
    hits = motivic.search(index, query(across), top=100, by="texture")
    assert all(hit.last_bar == hit.bar + 3 and hit.score < 1 for hit in hits)
    assert {(hit.semitones, hit.beyond_chance) for hit in hits} == {(None, None)}


@both_ways
def test_silent_bars_count_within_a_passage(index, query, by):
    assert place(motivic.search(index, query(accompaniment("CC  CCCC")), "2-5", by=by)[0]) == ("gap", 2)


def test_a_tune_is_taken_from_all_parts_and_a_texture_from_the_busiest(index, tmp_path):
    song = write_midi(tmp_path / "song.mid", {"Bass": accompaniment("DDDD")[::5], "Piano": tune(3)})
    assert motivic.search(index, song, "1-4").query.parts == ("Bass", "Piano")
    assert motivic.search(index, song, "1-4", by="texture").query.part == "Piano"
    assert motivic.search(index, song, "1-4", tracks="Bass").query.part == "Bass"


def test_table_json_csv_and_page(cli, index, query):
    song = query(tune(103, 4))
    assert "duet.mid" in cli("search", index, song).stdout.splitlines()[2]
    hits = json.loads(cli("search", index, song, "--json", "--top", 3).stdout)["hits"]
    assert len(hits) == 3 and (hits[0]["part"], hits[0]["bar"], hits[0]["score"]) == ("=1+1<script>", 1, 1)
    assert [path.name for path in Path().iterdir()] == ["query.mid"]
    for name in ("hits.csv", "hits.html", "hits.json"):
        assert cli("search", index, song, "--top", 3, "--out", name).exit_code == 0
    assert json.loads(Path("hits.json").read_text())["hits"] == hits
    rows = list(csv.DictReader(Path("hits.csv").read_text("utf-8-sig").splitlines()))
    assert [float(row["score"]) for row in rows] == [hit["score"] for hit in hits]
    assert rows[0]["part"] == "'=1+1<script>"
    page = Path("hits.html").read_text("utf-8")
    assert "=1+1&lt;script&gt;" in page and "=1+1<script>" not in page


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--bars", "12-9"], 2, "such as 9 or 9-12"),
        (["--bars", "nine"], 2, "such as 9 or 9-12"),
        (["--bars", "70-99"], 2, "no bar 99"),
        (["--bars", "3"], 1, "no note"),
        (["--by", "texture"], 2, "at most 64 bars"),
        (["--bars", "1-70"], 2, "at most 64 bars"),
        (["--by", "tune", "--model", motivic.DEFAULT_MODEL], 1, "not a theme encoder"),
        (["--top", "0"], 2, "at least one"),
        (["--bars", "1", "--out", "query.mid"], 2, ".html"),
    ],
)
def test_a_wrong_call_names_its_cause(cli, index, query, options, status, message):
    result = cli("search", index, query(accompaniment("AA " + "A" * 70)), *options)
    assert result.exit_code == status and message in result.stderr


def test_a_folder_without_an_index_says_how_to_build_one(cli):
    assert "motivic index" in cli("search", ".", motivic.EXAMPLE).stderr


def test_a_large_index_finds_the_one_true_place_among_copies_of_its_bars(tmp_path, query):
    # Four bars fill this collection, in every order but the one that a single song has.
    random, songs, index = np.random.default_rng(0), tmp_path / "songs", tmp_path / "index"
    bars = [tune(seed, 1) for seed in range(200, 204)]
    order = random.integers(4, size=SMALL_INDEX_BARS // 64)
    order[3:][(order[:-3] == 0) & (order[3:] == 3)] = 2
    crowd = write_midi(
        songs / "crowd.mid", {"Piano": [n for i, b in enumerate(order) for n in moved(bars[b], 0, i)]}
    )
    for copy in range(64):
        shutil.copy(crowd, songs / f"crowd{copy}.mid")
    motivic.index(write_tunes(songs, range(40), bars=32), index, workers=1)
    wanted = [note for i, bar in enumerate(bars) for note in moved(bar, bars=i)]
    write_midi(songs / "true.mid", {"Piano": tune(50, 2) + moved(wanted, bars=2)})
    (songs / "0.mid").unlink()
    assert motivic.index(songs, index).bar_count > SMALL_INDEX_BARS

    for by in ("tune", "texture"):
        assert place(motivic.search(index, query(moved(wanted, 4)), by=by)[0]) == ("true", 3)
        assert place(motivic.search(index, query(moved(tune(7, 32), -2)), "9-12", by=by)[0]) == ("7", 9)
    search = partial(motivic.search, index, by="texture")
    for seed in range(300, 303):
        found, exact = (search(query(tune(seed, 4)), exact=exact) for exact in (False, True))
        assert sum(hit.score >= exact[-1].score for hit in found) >= 9
        longer = search(query(tune(seed, 4)), top=200)
        assert longer[:10] == found[:] and longer[:] == sorted(longer, key=lambda hit: -hit.score)


@pytest.mark.parametrize("beats_late", [0, 0.25, 1, 2, 3])
@both_ways
def test_a_typed_figure_is_found_on_any_beat_despite_a_wrong_note(index, query, beats_late, by):
    start = 16 + beats_late
    figure = [
        (onset - start, 0.25, pitch + 15, 30) for onset, _, pitch, _ in tune(5) if 0 <= onset - start < 16
    ]
    figure[0] = (*figure[0][:2], 100, 30)
    best = motivic.search(index, query(figure), "1-4", metre="4/4", downbeat=0, by=by)[0]
    assert (place(best), best.last_bar, best.semitones) == (("5", 5), 8 + bool(beats_late), -15)


def test_bar_numbers_that_recur_in_a_score(cli, tmp_path):
    bars = "".join(f"={number}\n2{pitch}\n2c\n" for number, pitch in enumerate("defgab", 1))
    Path("score.krn").write_text(f"**kern\n*M4/4\n{bars.replace('=4', '=4:|!')}==\n*-\n")
    motivic.index("score.krn", "index")
    assert motivic.search("index", "score.krn").query.bar_numbers == (1, 2, 3, 1, 2, 3, 4, 5, 6)
    for numbers, start in (("2-3", 4), ("3-4", 20)):
        query = motivic.search("index", "score.krn", numbers).query
        assert (query.place, query.start) == (f"bars {numbers}", start)


def test_a_bar_played_twice_is_one_bar(cli):
    bars = "".join(f"={number}\n2{pitch}\n2c\n" for number, pitch in enumerate("defdab", 1))
    Path("score.krn").write_text(f"**kern\n*M4/4\n{bars}==:|!\n*-\n")
    motivic.index("score.krn", "index")
    assert motivic.search("index", "score.krn", 1)[0].repeats == [4]
    for passage in ("1", "2-3", "1-6"):
        hits = motivic.search("index", "score.krn", passage, top=100)
        firsts = [bar for hit in hits for bar in (hit.bar, *hit.repeats)]
        assert len(firsts) == len(set(firsts)) and hits[0].start < 24


@both_ways
def test_a_shorter_list_is_the_start_of_a_longer_one(tmp_path, query, by):
    # Thirty songs quote the bar, and only the last does so with the same note lengths.
    bar = tune(1, 1)
    for song in range(30):
        notes = [(onset, length if song == 29 else 0.1, *rest) for onset, length, *rest in bar]
        write_midi(tmp_path / f"songs/{song:02}.mid", {"Piano": tune(song + 2, 4) + moved(notes, bars=4)})
    write_midi(
        tmp_path / "songs/near.mid", {"Piano": [(*note[:2], note[2] + (note == bar[0]), 80) for note in bar]}
    )
    motivic.index(tmp_path / "songs", tmp_path / "index")
    hits = list(motivic.search(tmp_path / "index", query(bar), top=60, by=by))
    assert place(hits[0]) == ("29", 5) or by == "tune"  # where note lengths do not count
    assert sum(hit.bar == 5 and hit.score > 0.98 for hit in hits) == 30
    for top in (1, 10, 25):
        assert list(motivic.search(tmp_path / "index", query(bar), top=top, by=by)) == hits[:top]


def test_keys_that_give_the_same_vectors_are_searched_once():
    song = motivic.load_song(motivic.EXAMPLE)
    assert len(embed_in_every_key(barred_parts(song)[0], load_encoder())) == 1


def test_the_hits_replace_only_earlier_hits(cli, index):
    Path("figure.csv").write_text("onset,pitch\n0,60\n1,62\n2,64\n3,65\n")
    Path("song.bars.csv").write_text("part,bar,label\nPiano,1,A\n")
    for out in ("figure.csv", "song.bars.csv", index / "index.json"):
        before = Path(out).read_bytes()
        result = cli("search", index, "figure.csv", "--out", out)
        assert result.exit_code and "another name" in result.stderr and Path(out).read_bytes() == before
    for out in 2 * ("hits.csv", "hits.json", "hits.html"):
        assert cli("search", index, "figure.csv", "--out", out).exit_code == 0


def test_every_kind_of_query_gives_the_same_hits(index, tmp_path):
    path = write_midi(tmp_path / "song.mid", {"Bass": accompaniment("DDDD")[::5], "Piano": tune(3)})
    options = {"tracks": "Bass", "metre": "2/4"}
    expected = motivic.search(index, path, "3-4", **options)
    assert (expected.query.part, expected.query.start, expected.query.end) == ("Bass", 4, 8)
    for source in in_memory(path):
        assert motivic.search(index, source, "3-4", **options)[:] == expected[:]


def test_a_hit_is_the_occurrence_that_its_song_gives(tmp_path):
    song = motivic.load_song(write_midi(tmp_path / "song.mid", {"Flute": tune(1), "Piano": tune(2)}))
    motivic.index([write_tunes(tmp_path, [3]) / "3.mid", song], tmp_path / "index")
    hits = motivic.search(tmp_path / "index", song, "5-6", tracks="Piano")
    expected = song.occurrence_of_bars(4, 6, 1)
    assert expected.to_dict().items() <= hits[0].to_dict().items()
    assert hits[0].notes.tolist() == expected.notes.tolist()
    assert repr(hits).startswith("Passages like") and "<iframe" in hits._repr_html_()


def test_a_figure_too_free_for_a_pulse_is_found_only_where_it_is_quoted(tmp_path, query):
    def cadenza(seed):
        random = np.random.default_rng(seed)
        return [(onset, 0.2, random.integers(60, 80), 80) for onset in np.sort(random.uniform(0, 15.5, 40))]

    song = write_midi(tmp_path / "song.mid", {"Piano": tune(1, 64), "Flute": moved(cadenza(1), bars=8)})
    motivic.index(song, tmp_path / "index")
    best = motivic.search(tmp_path / "index", query(moved(cadenza(1), 3)))[0]
    assert (best.part, best.bar) == ("Flute", 9)
    for notes, bars in ((cadenza(2), None), (cadenza(1), "1-2")):
        with pytest.raises(motivic.MotivicError, match="no steady pulse"):
            motivic.search(tmp_path / "index", query(notes), bars)
