import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from collection_songs import in_memory, moved, tune, write_tunes
from composing import accompaniment, write_midi

import motivic
from motivic.collection import SkippedFileWarning


def test_rows_equal_what_the_auto_classes_give(cli, tmp_path):
    from transformers import AutoFeatureExtractor, AutoModel

    from motivic import MotifModel  # noqa: F401

    song = write_midi(
        tmp_path / "a.mid", {"Flute": tune(1, 9), "Piano": accompaniment("AAAAA  BA")}, tempo=60
    )
    assert cli("embed", song, "--out", "bars.parquet").exit_code == 0
    rows = pq.read_table("bars.parquet").to_pydict()
    extractor = AutoFeatureExtractor.from_pretrained(motivic.DEFAULT_MODEL)
    model = AutoModel.from_pretrained(motivic.DEFAULT_MODEL)
    for inputs in ({"path": song}, {"bars": rows["notes"], "bar_quarters": rows["bar_quarters"]}):
        expected = model(**extractor(**inputs, return_tensors="pt")).pooler_output.detach()
        np.testing.assert_allclose(rows["embedding"], expected, atol=1e-4)
    assert rows["source"] == [str(song)] * 18
    assert rows["part"] == ["Flute"] * 9 + ["Piano"] * 9
    assert rows["bar"] == 2 * list(range(1, 10))
    assert (rows["start"][2], rows["end"][2], rows["start_seconds"][2]) == (8, 12, 8)


def test_memory_file_and_json_agree(cli, tmp_path):
    songs = write_tunes(tmp_path / "songs", [1, 2])
    held, written = motivic.embed(songs), motivic.embed(songs, tmp_path / "bars.parquet")
    for path in (written.path, held.save("held.parquet"), written.save("copy.parquet")):
        assert held.table.equals(pq.read_table(path)) and held.table.equals(written.table)
    printed = cli("embed", songs, "--json").stdout
    assert held.save("bars.jsonl").read_text() == printed
    lines = [json.loads(line) for line in printed.splitlines()]
    assert [Path(line["source"]).name for line in lines] == ["1.mid", "2.mid"]
    np.testing.assert_allclose([bar["embedding"] for line in lines for bar in line["bars"]], held.vectors)


def test_every_kind_of_source_is_embedded_alike(cli, tmp_path):
    path = write_midi(tmp_path / "a.mid", {"Flute": tune(1, 3), "Piano": tune(2, 3)})
    cli("embed", path, "--track", "Piano", "--metre", "3/4", "--downbeat", 0, "--out", "bars.parquet")
    expected = pq.read_table("bars.parquet")["embedding"].to_pylist()
    found = motivic.embed(in_memory(path), tracks="Piano", metre="3/4", downbeat=0)
    assert (found.file_count, found.bar_count) == (4, 16)
    np.testing.assert_allclose(found.vectors, 4 * expected, atol=1e-5)


def test_only_an_earlier_output_is_replaced(cli, tmp_path):
    songs = write_tunes(tmp_path / "songs", [1])
    for _ in range(2):
        assert cli("embed", songs, "--out", "bars.parquet").exit_code == 0
    ours = pq.read_table("bars.parquet")
    for theirs in (ours.replace_schema_metadata(), ours.append_column("label", ours["part"])):
        pq.write_table(theirs, "bars.parquet")
        before, result = Path("bars.parquet").read_bytes(), cli("embed", songs, "--out", "bars.parquet")
        assert "another name" in result.stderr and Path("bars.parquet").read_bytes() == before


def test_a_bad_file_is_reported_and_the_others_are_done(cli, tmp_path):
    songs = write_tunes(tmp_path / "songs", [1, 3])
    (songs / "2.mid").write_text("not music")
    result = cli("embed", songs, "--out", "bars.parquet")
    assert result.exit_code == 1 and "2.mid" in result.stderr
    assert len(pq.read_table("bars.parquet")) == 32
    with pytest.warns(SkippedFileWarning, match="2.mid"):
        assert motivic.embed(songs / "2.mid", "bars.parquet").path is None
    assert len(pq.read_table("bars.parquet")) == 32


@pytest.mark.parametrize("options", [[], ["--out", "1.mid"]])
def test_the_output_must_be_parquet(cli, tmp_path, options):
    before = (write_tunes(tmp_path, [1]) / "1.mid").read_bytes()
    assert cli("embed", "1.mid", *options).exit_code == 2
    assert (tmp_path / "1.mid").read_bytes() == before


def test_workers_need_no_main_guard_no_torch_and_follow_the_folder(tmp_path):
    write_tunes(tmp_path / "a" / "songs", range(40), bars=4)
    write_tunes(tmp_path / "b" / "songs", range(40, 80), bars=4)
    (tmp_path / "script.py").write_text(
        "import os, sys, motivic\n"
        "print('started')\n"
        "for folder in ('a', '../b'):\n"
        "    os.chdir(folder)\n"
        "    motivic.embed('songs', 'bars.parquet', workers=2)\n"
        "motivic.index('bars.parquet', 'index')\n"
        "print(motivic.search('index', 'songs/50.mid')[0].source, 'torch' in sys.modules)\n"
    )
    result = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True)
    assert result.stdout.split() == ["started", str(Path("songs/50.mid")), "False"], result.stderr
    alone = motivic.embed(tmp_path / "b" / "songs", workers=1)
    spread = pq.read_table(tmp_path / "b" / "bars.parquet")
    np.testing.assert_allclose(spread["embedding"].to_pylist(), alone.vectors, atol=1e-5)


def test_accelerate_shards_the_files_and_index_takes_the_shards(cli, tmp_path):
    songs = write_tunes(tmp_path / "songs", range(1, 6))
    (songs / "0.mid").write_text("not music")
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    scripts = Path(sys.executable).parent
    launch = f"launch --multi_gpu --num_processes 2 --main_process_ip 127.0.0.1 --main_process_port {port}"
    embed = ["--no_python", scripts / "motivic", "embed", "songs", "--out", "shards/bars.parquet"]
    environment = os.environ | {"ACCELERATE_USE_CPU": "true", "GLOO_SOCKET_IFNAME": "lo"}
    result = subprocess.run(
        [scripts / "accelerate", *launch.split(), *embed], env=environment, capture_output=True, text=True
    )
    assert result.returncode != 0 and "0.mid" in result.stderr
    shards = [pq.read_table(f"shards/bars-0000{rank}-of-00002.parquet") for rank in range(2)]
    stems = [{Path(source).stem for source in shard["source"].to_pylist()} for shard in shards]
    assert stems == [{"2", "4"}, {"1", "3", "5"}]

    assert cli("index", "shards", "--out", "sharded").exit_code == 0
    cli("index", "songs", "--out", "direct")
    query = write_midi(tmp_path / "query.mid", {"Piano": moved(tune(4), 5)})
    sharded, direct = (motivic.search(index, query, "5-8", by="texture") for index in ("sharded", "direct"))
    assert list(map(str, sharded)) == list(map(str, direct))
    assert (Path(sharded[0].source).name, sharded[0].bar) == ("4.mid", 5)
