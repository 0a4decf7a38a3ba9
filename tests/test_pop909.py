import io
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler

import numpy as np
import pop909
import pytest
import symusic
from click.testing import CliRunner
from hub_stand_in import serving

from motivic import MotivicError
from motivic.corpus.download import content_hash, download_files, read_files
from motivic.corpus.folder import read_split
from motivic.corpus.rows import table_bars
from motivic.evaluation.baselines import interval_roll
from motivic.evaluation.retrieval import KS, score_retrieval

# Wu (2023), Table 5.1, the interval piano roll: P, R and F1 at each K.
TABLE_5_1 = [28.4, 14.7, 15.3, 19.1, 17.9, 14.8, 13.1, 22.6, 13.8, 8.1, 31.9, 11.6, 5.4, 40.7, 9.0]


def midi(tracks, tempos=((0, 120),)):
    score = symusic.Score(480)
    score.tempos.extend([symusic.Tempo(int(480 * start), qpm) for start, qpm in tempos])
    for name, notes in tracks.items():
        score.tracks.append(symusic.Track(name))
        for onset, duration, pitch in notes:
            score.tracks[-1].notes.append(symusic.Note(round(480 * onset), round(480 * duration), pitch, 70))
    return score.dumps_midi()


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def figure(start, root):
    return [(start + beat, 1, root + step) for beat, step in enumerate([0, 7, 12, 16])]


# The first beat is at quarter 1. Then come a figure, its exact repeat, silence, the figure a tone up, a chunk
# of two notes, and a figure that its label covers by only 75%.
PIANO = [(0, 1, 40), *figure(1.01, 48), *figure(5, 48), *figure(13, 50), *figure(17, 60)[:2], *figure(21, 52)]
SONG = midi({"MELODY": [(1, 1, 72)], "PIANO": PIANO}, tempos=[(0, 120), (3, 60)])
LABELS = midi({"": [(1, 14, 72), (15, 2, 72), (17, 7, 73)]}, tempos=[(0, 33)])
BEATS = b"0.5 1.0 1.0\n1.0 0.0 0.0\n1.5 1.0 0.0\n2.5 0.0 0.0\n3.5 1.0 1.0\n"
SONG_FILES = {
    name: content
    for song in ("020", "021")
    for name, content in ((f"{song}/{song}.mid", SONG), (f"{song}/beat_midi.txt", BEATS))
}
LABELS_ZIP = zipped({"data/020.mid": LABELS, "__MACOSX/data/._020.mid": b"junk"})


@pytest.fixture
def origin(tmp_path, monkeypatch):
    """A loopback server for the folder `origin.folder`, from which the builder downloads."""
    folder = tmp_path / "served"
    folder.mkdir()
    with serving(partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(pop909, "POP909_URL", f"{server.url}/songs.zip")
        monkeypatch.setattr(pop909, "LABELS_URL", f"{server.url}/labels.zip")
        server.folder = folder
        yield server


def run_builder(folder, songs=SONG_FILES, *options):
    (folder / "songs.zip").write_bytes(zipped(songs))
    (folder / "data.zip").write_bytes(LABELS_ZIP)
    args = [
        "--pop909",
        folder / "songs.zip",
        "--labels",
        folder / "data.zip",
        "--out",
        folder / "out",
        *options,
    ]
    return CliRunner().invoke(pop909.main, list(map(str, args)), catch_exceptions=False)


def test_chunks_follow_the_protocol(tmp_path):
    assert run_builder(tmp_path).exit_code == 0
    labeled = read_split(tmp_path / "out", "labeled", "validation").to_pydict()
    assert (labeled["song"], labeled["chunk"], labeled["motif"]) == (["020"] * 3, [0, 3, 4], [0, 0, 1])
    assert labeled["notes"][0] == [[0, 1, 48, 70], [1, 1, 55, 70], [2, 1, 60, 70], [3, 1, 64, 70]]
    synthetic = read_split(tmp_path / "out", "synthetic", "train").to_pydict()
    assert synthetic["chunk"] == np.repeat([0, 1, 3, 5], 6).tolist()
    assert synthetic["label"] == np.repeat([4, 5, 6, 7], 6).tolist()
    assert synthetic["view"] == list(range(6)) * 4
    assert synthetic["notes"][0] == labeled["notes"][0]
    assert labeled["notes"][0] not in synthetic["notes"][1:6]


def test_songs_keep_their_own_time(tmp_path):
    run_builder(tmp_path)
    [song] = read_split(tmp_path / "out", "songs", "validation").to_pylist()
    assert (song["midi"], song["beats"], song["downbeats"]) == (SONG, [1, 2, 3, 4, 5], [1, 5])
    assert song["tracks"][0] == {"name": "MELODY", "notes": [[1, 1, 72, 70]]}
    assert song["labels"][-1] == {"start": 17, "end": 24, "motif": 1}
    assert read_split(tmp_path / "out", "songs", "train")["labels"].to_pylist() == [[]]


def test_the_seed_alone_decides_the_views(tmp_path):
    def views(seed):
        run_builder(tmp_path, SONG_FILES, "--seed", seed)
        return read_split(tmp_path / "out", "synthetic", "train")

    assert views(1) == views(1) != views(2)


@pytest.mark.parametrize(
    ("songs", "message"),
    [
        ({"readme.txt": b""}, "no POP909 songs"),
        ({"020/020.mid": SONG}, "020/beat_midi.txt is missing"),
        (SONG_FILES | {"021/021.mid": SONG[:40]}, "song 021"),
        (SONG_FILES | {"021/beat_midi.txt": b"one two three"}, "song 021"),
    ],
)
def test_a_broken_copy_is_named(tmp_path, songs, message):
    result = run_builder(tmp_path, songs)
    assert (result.exit_code, message in result.stderr, (tmp_path / "out").exists()) == (1, True, False)


def test_downloads_give_the_same_data_set_as_local_copies(origin, tmp_path, monkeypatch):
    unused = {"020/versions/020-v1.mid": b"", "020/chord_midi.txt": b""}
    songs = {f"repository-abc/POP909/{name}": content for name, content in (SONG_FILES | unused).items()}
    (origin.folder / "songs.zip").write_bytes(zipped(songs))
    (origin.folder / "labels.zip").write_bytes(zipped({"repository-abc/data.zip": LABELS_ZIP}))
    with pytest.raises(MotivicError, match="checksum"):
        pop909.build(tmp_path / "downloaded")
    monkeypatch.setattr(pop909, "POP909_HASH", content_hash(SONG_FILES))
    monkeypatch.setattr(pop909, "LABELS_HASH", content_hash({"data.zip": LABELS_ZIP}))
    pop909.build(tmp_path / "downloaded")
    run_builder(tmp_path)
    assert (tmp_path / "downloaded/motivic.json").read_text() == (tmp_path / "out/motivic.json").read_text()


@pytest.mark.parametrize(("name", "message"), [("gone.zip", "404"), ("half.zip", "not a whole zip")])
def test_a_failed_download_is_named(origin, name, message):
    (origin.folder / "half.zip").write_bytes(LABELS_ZIP[:100])
    with pytest.raises(MotivicError, match=message):
        download_files(f"{origin.url}/{name}", ["*.mid"], "")


def test_the_pinned_hashes_are_those_of_the_public_data(public_data):
    assert content_hash(read_files(public_data / "pop909", pop909.SONG_FILES)) == pop909.POP909_HASH
    assert content_hash(read_files(public_data / "pop909-motif-labels", ["data.zip"])) == pop909.LABELS_HASH


def test_the_thesis_is_reproduced(public_data, tmp_path):
    rows = pop909.build(tmp_path, public_data / "pop909", public_data / "pop909-motif-labels" / "data.zip")
    assert rows == {"labeled": 3363, "synthetic": 443_406, "songs": 909}
    table = read_split(tmp_path, "labeled", "validation")
    assert (len(table), len(table["label"].unique())) == (766, 128)
    means = score_retrieval(interval_roll(table_bars(table)), table["label"]).means()
    scores = [100 * means[f"{measure}@{k}"] for k in KS for measure in ("precision", "recall", "f1")]
    assert scores == pytest.approx(TABLE_5_1, abs=0.5)
