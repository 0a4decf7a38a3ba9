import json
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from collection_songs import in_memory, moved, tune, write_tunes
from composing import write_midi

import motivic
from motivic import MotivicError


@pytest.fixture
def songs(tmp_path):
    motivic.index(write_tunes(tmp_path / "songs", [1, 2, 3]), tmp_path / "index")
    return tmp_path / "songs"


@pytest.fixture(scope="module")
def other_model(tmp_path_factory):
    """A real encoder of another kind, whose vectors are neither of unit length nor free of key."""
    import torch

    from motivic.encoder.saving import save_model

    torch.manual_seed(0)
    sizes = {"embedding_size": 10, "hidden_size": 16, "num_hidden_layers": 1, "intermediate_size": 16}
    folder = tmp_path_factory.mktemp("models") / "other-model"
    save_model(motivic.MotifModel(motivic.MotifConfig(network="thesis", **sizes)), folder)
    return folder


def held(index):
    """The names of the files that a search can find."""
    return {Path(hit.source).name for hit in motivic.search(index, motivic.EXAMPLE, 2, top=1000)}


def index_in_a_process(songs, preamble):
    code = f"import os, resource, signal\n{preamble}\nfrom motivic.cli import main\nmain()"
    command = [sys.executable, "-c", code, "index", songs, "--out", songs.parent / "index"]
    return subprocess.run(command, capture_output=True, text=True)


def test_indexing_again_adds_replaces_and_drops(cli, songs):
    write_tunes(songs, [4])
    (songs / "2.mid").unlink()
    before = (songs / "3.mid").stat()
    write_midi(songs / "3.mid", {"Piano": tune(30)})
    os.utime(songs / "3.mid", ns=(before.st_atime_ns, before.st_mtime_ns))
    lines = map(json.loads, cli("index", "songs", "--out", "index", "--json").stdout.splitlines())
    statuses = {Path(line["source"]).stem: line["status"] for line in lines}
    assert statuses == {"1": "unchanged", "2": "dropped", "3": "replaced", "4": "added"}
    assert held("index") == {"1.mid", "3.mid", "4.mid"}
    for file in songs.iterdir():
        best = motivic.search("index", file, "5-8")[0]
        assert (Path(best.file), best.bar, best.score) == (file, 5, 1)
    assert len(list(Path("index").glob("snapshot-*"))) == 1


def test_another_folder_joins_the_first(songs, tmp_path):
    motivic.index(write_tunes(tmp_path / "more", [4]), tmp_path / "index")
    assert held(tmp_path / "index") == {"1.mid", "2.mid", "3.mid", "4.mid"}


def test_a_wrong_track_loses_nothing_but_a_spoilt_file_goes(cli, songs):
    assert cli("index", songs, "--out", "index", "--track", "Tuba").exit_code == 1
    assert len(held("index")) == 3
    (songs / "1.mid").write_text("not music")
    assert cli("index", songs, "--out", "index").exit_code == 1
    assert held("index") == {"2.mid", "3.mid"}


def test_an_index_can_be_emptied_and_filled_again(cli, songs):
    assert cli("index", "--remove", songs, "--out", "index").exit_code == 0
    shutil.rmtree(songs)
    assert held("index") == set()
    assert cli("index", write_tunes(songs, [5]), "--out", "index").exit_code == 0
    assert held("index") == {"5.mid"}


@pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")
def test_a_kill_or_a_full_disk_leaves_the_last_good_index(songs, tmp_path):
    write_tunes(songs, [4])
    killed = index_in_a_process(songs, "os.fsync = lambda file: os.kill(os.getpid(), signal.SIGKILL)")
    assert killed.returncode == -signal.SIGKILL
    assert len(held(tmp_path / "index")) == 3
    full = index_in_a_process(songs, "resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))")
    assert full.returncode == 1 and full.stderr.startswith("Error: cannot write the index")
    assert len(held(tmp_path / "index")) == 3
    assert len(list((tmp_path / "index").glob("snapshot-*"))) == 1
    motivic.index(songs, tmp_path / "index")
    assert len(held(tmp_path / "index")) == 4


def test_writers_take_turns_while_a_reader_goes_on(songs, tmp_path):
    folders = [write_tunes(tmp_path / f"folder{seed}", [seed]) for seed in range(4, 8)]
    with ThreadPoolExecutor() as pool:
        writers = [pool.submit(motivic.index, folder, tmp_path / "index") for folder in folders]
        while not all(writer.done() for writer in writers):
            assert motivic.search(tmp_path / "index", songs / "1.mid", 3, top=1)[0].bar == 3
    assert [len(writer.result().added) for writer in writers] == [1] * 4
    assert len(held(tmp_path / "index")) == 7


def test_another_model_is_refused_by_name(cli, songs, other_model):
    cli("embed", songs, "--out", "other.parquet", "--model", other_model)
    for result in (
        cli("index", songs, "--out", "index", "--model", other_model),
        cli("index", "other.parquet", "--out", "index"),
        cli("search", "index", songs / "1.mid", "--model", other_model),
    ):
        assert result.exit_code == 1 and "bundled" in result.stderr and "other-model" in result.stderr


def test_an_index_keeps_to_its_own_model_in_any_key(songs, tmp_path, other_model):
    model = shutil.copytree(other_model, tmp_path / "copy")
    motivic.index(songs, tmp_path / "other", model=model)
    query = write_midi(tmp_path / "q.mid", {"Piano": [(*note[:2], note[2] - 7, note[3]) for note in tune(2)]})
    best = motivic.search(tmp_path / "other", query, "3-6")[0]
    assert (Path(best.source).name, best.bar, best.score) == ("2.mid", 3, 1)
    shutil.rmtree(model)
    with pytest.raises(MotivicError, match=r"copy.*--model"):
        motivic.search(tmp_path / "other", query)
    assert motivic.search(tmp_path / "other", query, "3-6", model=other_model)[0] == best


def test_a_newer_format_is_refused(cli, songs):
    manifest = Path("index/index.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 99}))
    for result in (cli("index", songs, "--out", "index"), cli("search", "index", songs / "1.mid")):
        assert result.exit_code == 1 and "upgrade" in result.stderr
    assert list(Path("index").glob("snapshot-*"))


@pytest.mark.parametrize("name", ["index.json", "vectors", "notes", "names", "sizes.json"])
def test_a_damaged_index_says_so(cli, songs, name):
    os.truncate(next(Path("index").rglob(name)), 20)
    result = cli("search", "index", songs / "1.mid")
    assert result.exit_code == 1 and "damaged" in result.stderr


def test_parquet_from_elsewhere_is_refused(cli, songs):
    pq.write_table(pa.table({"embedding": [[1.0]]}), "foreign.parquet")
    Path("broken.parquet").write_text("not Parquet")
    result = cli("index", "foreign.parquet", "broken.parquet", "--out", "index")
    assert result.exit_code == 1
    assert "foreign.parquet: not a shard" in result.stderr and "broken.parquet: damaged" in result.stderr
    assert len(held("index")) == 3


@pytest.mark.parametrize("carry", [shutil.move, shutil.copytree])
def test_an_index_follows_when_its_project_is_moved_or_copied(tmp_path, carry):
    motivic.index(write_tunes(tmp_path / "old/songs", [1, 2]), tmp_path / "old/index")
    project = Path(carry(tmp_path / "old", tmp_path / "new"))
    update = motivic.index(write_tunes(project / "more", [3]), project / "index")
    assert (len(update.added), len(update.unchanged), update.dropped) == (1, 2, [])
    assert motivic.index(project / "songs", project / "index").added == []
    assert motivic.search(project / "index", project / "songs/2.mid")[0].file == str(project / "songs/2.mid")


def test_a_missing_folder_is_an_error_and_empties_nothing(cli, songs):
    songs.rename("unplugged")
    assert cli("index", "songs", "--out", "index").exit_code == 1
    assert len(held("index")) == 3


def unplug(disk):
    disk.rename("elsewhere")


def leave_a_mount_point(disk):
    unplug(disk)
    disk.mkdir()
    (disk / "NOT_MOUNTED").touch()


def leave_a_dangling_link(disk):
    unplug(disk)
    disk.symlink_to("nowhere")


@pytest.mark.parametrize("named", [["local"], ["local", "disk"], ["."]])
@pytest.mark.parametrize("lose", [unplug, leave_a_mount_point, leave_a_dangling_link])
def test_music_that_is_out_of_reach_stays_until_it_is_removed(cli, lose, named):
    motivic.index([write_tunes(Path("local"), [1]), write_tunes(Path("disk/a"), [2, 3]).parent], "index")
    lose(Path("disk"))
    Path("elsewhere").rename(".hidden")
    result = cli("index", write_tunes(Path("local"), [2, 4]), *named, "--out", "index")
    assert result.exit_code == ("disk" in named) or named == ["."]
    assert f"Kept, though absent: {Path.cwd() / 'disk/a/2.mid'}" in result.stderr
    assert held("index") == {"1.mid", "2.mid", "3.mid", "4.mid"}
    result = cli("index", "--remove", "disk", "--out", "index")
    assert f"Dropped {Path.cwd() / 'disk/a/2.mid'}" in result.stderr
    assert held("index") == {"1.mid", "2.mid", "4.mid"}
    assert cli("index", "--remove", "disk", "--out", "index").exit_code == 2


def test_a_link_to_an_unplugged_disk_loses_nothing(cli, songs):
    (songs / "9.mid").symlink_to(write_tunes(Path("disk"), [9]).resolve() / "9.mid")
    motivic.index(songs, "index")
    unplug(Path("disk"))
    update = motivic.index(songs, "index")
    assert (update.dropped, update.absent) == ([], [str(Path.cwd() / "disk/9.mid")])


def test_a_deleted_subfolder_goes_and_a_renamed_folder_is_held_once(cli, songs):
    motivic.index(write_tunes(songs / "album", [4]).parent, "index")
    shutil.rmtree(songs / "album")
    assert motivic.index(write_tunes(Path("more"), [5]), "index").dropped == [str(songs / "album/4.mid")]
    update = motivic.index(songs.rename("renamed"), "index")
    assert (len(update.added), len(update.dropped), update.absent) == (3, 3, [])


@pytest.mark.parametrize("by_shard", [False, True])
def test_silent_bars_cost_next_to_nothing(cli, by_shard):
    notes = tune(1, 2) + moved(tune(2, 2), bars=40) + moved(tune(3, 2), bars=9000)
    song = write_midi(Path("sparse.mid"), {"Flute": notes, "Oboe": tune(4, 2)})
    if by_shard:
        assert motivic.embed(song, "bars.parquet").bar_count == 2 * 9002
        assert Path("bars.parquet").stat().st_size < 1e6
    motivic.index("bars.parquet" if by_shard else song, "index")
    assert sum(file.stat().st_size for file in Path("index").rglob("*")) < 1e5
    for first, last in ((1, 64), (42, 105), (8938, 9001)):
        best = motivic.search("index", song, (first, last), tracks="Flute")[0]
        assert (best.bar, best.last_bar, best.start, best.score) == (first, last, 4 * (first - 1), 1)


@pytest.mark.parametrize("place", [0, 0.5, 0.7])
def test_a_shard_that_is_damaged_within_fails_alone(cli, songs, place):
    for seed in (1, 2):
        motivic.embed(songs / f"{seed}.mid", f"shards/{seed}.parquet")
    with Path("shards/1.parquet").open("r+b") as file:
        file.seek(4 + int(place * Path(file.name).stat().st_size))
        file.write(b"damage")
    result = cli("index", "shards", "--out", "sharded")
    assert result.exit_code == 1 and "1.parquet: damaged" in result.stderr
    assert held("sharded") == {"2.mid"}


@pytest.mark.parametrize("names", [("book.abc", "book.abc#2"), ("book.abc#2", "book.abc")])
def test_a_tune_is_held_once_beside_its_book(cli, names):
    Path("book.abc").write_text("X:1\nM:4/4\nK:C\nCDEF GABc|\n\nX:2\nM:4/4\nK:C\nc2G2 E2C2|\n")
    assert [cli("index", name, "--out", "index").exit_code for name in names] == [0, 0]
    assert [hit.source for hit in motivic.search("index", "book.abc#2")] == ["book.abc#2", "book.abc#1"]


def test_a_released_index_keeps_absent_music_through_its_upgrade(cli):
    released = Path(__file__).parent / "files/release-1"
    shutil.copytree(released / "index", "index")

    def hits():
        found = motivic.search("index", released / "songs/song.mid", "1-2", top=100, by="texture")
        return [hit for hit in found if "songs" in hit.source]

    before = hits()
    assert len(list(Path("index").glob("*/tables-*"))) == 1
    update = motivic.index(write_tunes(Path("local"), [1]), "index")
    assert (len(update.absent), update.dropped) == (3, [])
    assert json.loads(Path("index/index.json").read_text())["format_version"] == 2
    assert hits() == before and len(before) > 10


def test_music_from_memory_stays_until_it_is_removed(cli, songs):
    sources = [in_memory(write_midi(Path("new.mid"), {"Piano": tune(10 + kind)}))[kind] for kind in range(4)]
    Path("new.mid").unlink()
    assert len(motivic.index(sources, "index").added) == 4
    update = motivic.index([songs, sources[0], sources[3]], "index")
    assert (update.added, update.dropped, update.absent, len(update.unchanged)) == ([], [], [], 7)
    best = motivic.search("index", sources[2], "3-6")[0]
    assert (best.source, best.bar, best.score) == ("untitled-3", 3, 1)
    assert motivic.index([], "index", remove=best.file).dropped == [best.file]
    assert len(held("index")) == 6


def test_an_index_remembers_corrected_bars_and_notices_a_changed_beat_file(cli, songs):
    def write_beats(metre):
        Path("beats.txt").write_text("".join(f"{beat / 2}\t{beat % metre + 1}\n" for beat in range(64)))

    def bar_quarters():
        hits = motivic.search("index", songs / "1.mid", 2, top=100, per_piece=1, by="texture")
        return {Path(hit.source).stem: hit.end - hit.start for hit in hits}

    write_beats(3)
    assert cli("index", "songs/1.mid", "--beats", "beats.txt", "--out", "index").exit_code == 0
    assert cli("index", "songs/2.mid", "--metre", "8/4", "--downbeat", 0, "--out", "index").exit_code == 0
    assert len(motivic.index(songs, "index").unchanged) == 3
    assert bar_quarters() == {"1": 3, "2": 8, "3": 4}
    write_beats(5)
    assert motivic.index(songs, "index").replaced == [str(songs / "1.mid")]
    Path("beats.txt").unlink()
    assert len(motivic.index(songs, "index").unchanged) == 3
    assert bar_quarters() == {"1": 5, "2": 8, "3": 4}


def test_a_folder_of_other_things_never_becomes_an_index(cli, songs):
    Path("site").mkdir()
    Path("site/index.json").write_text('{"pages": []}')
    for out in (songs, "site", "songs/1.mid"):
        before = sorted(Path().rglob("*"))
        assert cli("index", songs, "--out", out).exit_code == 1 and sorted(Path().rglob("*")) == before
