"""What another release's bundled encoder made gives the same hits as if this one had made it."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from collection_songs import write_tunes

import motivic
from motivic.collection import store
from motivic.encoder.runtime import load_encoder

# It stands for the earlier weights. Even its vectors' size differs.
EARLIER = Path(__file__).parent / "files/release-1/encoder"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    write_tunes(Path("query"), [1])


def make_indexes(songs):
    """An "old" index and a "new" one, of music that is then gone."""
    motivic.index(songs, "new", workers=1)
    motivic.index(songs, "old", workers=1, model=EARLIER)
    manifest = json.loads(Path("old/index.json").read_text())
    manifest["model"]["name"] = "bundled"
    Path("old/index.json").write_text(json.dumps(manifest))
    shutil.rmtree(songs)


def hits(index):
    found = motivic.search(index, "query/1.mid", "3-4", by="texture")
    assert len(found) == 10
    return [(Path(hit.source).name, hit.bar, round(hit.score, 3)) for hit in found]


def files_of(folder):
    return {file: file.stat().st_mtime_ns for file in Path(folder).rglob("*")}


def test_an_index_keeps_its_own_files_through_a_search_and_an_update_rewrites_it():
    make_indexes(write_tunes(Path("songs"), range(4)))
    before = files_of("old")
    assert hits("old") == hits("new")
    assert all(files_of("old")[file] == time for file, time in before.items() if file.is_file())
    assert len(motivic.index([], "old").absent) == 4
    assert store.open_index(Path("old"))[0].model.fingerprint == load_encoder().fingerprint
    assert hits("old") == hits("new")


def test_a_large_index_is_embedded_once_and_gets_new_cells(monkeypatch):
    monkeypatch.setattr("motivic.collection.nearest.SMALL_INDEX_BARS", 1000)
    make_indexes(write_tunes(Path("songs"), range(4), bars=500))
    assert hits("old") == hits("new")
    kept = files_of("old")
    assert any(file.parent.name.startswith("vectors-") for file in kept)
    assert hits("old") == hits("new") and files_of("old") == kept
    motivic.index([], "old")
    old, new = (store.open_index(Path(name))[1] for name in ("old", "new"))
    assert len(old.cells) == len(old.bars) and (old.centres == new.centres).all()
    assert hits("old") == hits("new") and not list(Path("old").glob("*/vectors-*"))


def test_what_a_killed_migration_left_goes_with_the_next_search():
    def unfinished():
        return list(Path("old").glob("*/.motivic-*"))

    make_indexes(write_tunes(Path("songs"), range(4)))
    code = """if True:
        import os, motivic.collection.store
        motivic.collection.store.add_cells = lambda *_: os.kill(os.getpid(), 9)
        motivic.search("old", "query/1.mid", "3-4", by="texture")"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == -9 and unfinished()
    assert hits("old") == hits("new") and not unfinished()


def test_a_read_only_index_is_embedded_once_into_the_cache(monkeypatch):
    make_indexes(write_tunes(Path("songs"), range(4)))
    before = files_of("old")
    # Permissions would not hold back an administrator.
    monkeypatch.setattr(os, "access", lambda path, mode, **_: mode != os.W_OK)
    assert hits("old") == hits("new") and files_of("old") == before
    assert (cached := files_of("cache/motivic/indexes"))
    assert hits("old") == hits("new") and files_of("cache/motivic/indexes") == cached


def test_a_figure_waits_for_no_vectors_and_its_tables_are_kept_for_a_read_only_index(monkeypatch):
    # An index of a few pieces needs no tables.
    make_indexes(write_tunes(Path("songs"), range(20)))
    before, expected = files_of("old"), motivic.search("new", figure="C E G")[:]
    monkeypatch.setattr(os, "access", lambda path, mode, **_: mode != os.W_OK)
    assert expected and motivic.search("old", figure="C E G")[:] == expected and files_of("old") == before
    (kept,) = Path("cache/motivic/indexes").glob("*/[!.]*")
    assert kept.name.startswith("melodies")


def test_an_old_shard_is_indexed_beside_a_new_one():
    motivic.embed(write_tunes(Path("songs"), range(2)), "old.parquet", model=EARLIER)
    rows = pq.read_table("old.parquet")
    stamp = rows.schema.metadata[b"motivic"].replace(b'"local"', b'"bundled"')
    pq.write_table(rows.replace_schema_metadata({"motivic": stamp}), "old.parquet")
    motivic.embed(write_tunes(Path("more"), range(2, 4)), "new.parquet")
    motivic.index(["old.parquet", "new.parquet"], "mixed")
    motivic.index(["songs", "more"], "new")
    assert hits("mixed") == hits("new")


def test_no_other_model_stands_in_for_the_bundled_one():
    motivic.index("query", "index")
    with pytest.raises(motivic.MotivicError, match="differs in weights"):
        motivic.search("index", "query/1.mid", "3-4", model=EARLIER)
