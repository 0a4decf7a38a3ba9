"""Where outputs go, what they may replace, and how a run ends when it cannot write."""

import csv
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from collection_songs import write_tunes
from composing import accompaniment, write_midi

import motivic
from motivic.compiled import compiled

BOOK = "X:1\nL:1/4\nK:C\nCDEF|CDEF|\n\nX:2\nL:1/4\nK:C\nGABc|GABc|\n"
MOTIVIC = [sys.executable, "-m", "motivic"]


def song(path="song.mid"):
    return write_midi(Path(path), {"Piano": accompaniment("AABB")})


def names(folder):
    return {path.name for path in Path(folder).iterdir()}


def test_no_output_overwrites_another(cli):
    inputs = [*map(song, ["a/song.mid", "b/Song.mid", "b/song.midi", "tunes-2.mid"]), "tunes.abc"]
    Path("tunes.abc").write_text(BOOK)
    assert cli("analyze", *inputs, "--out", "out").exit_code == 0
    stems = ["song", "b-Song", "b-song-2", "tunes-1", "tunes-2", "tunes#2"]
    assert names("out") == {f"{stem}.motifs.html" for stem in stems}


def test_an_option_is_never_taken_for_the_name_of_a_file(cli):
    result = cli("analyze", song(), "--csv", "--json")
    assert result.exit_code == 2 and "--csv needs a value" in result.stderr
    assert "--data needs a value" in cli("evaluate", "--data", "--json").stderr
    assert names(".") == {"song.mid"}


def test_out_may_name_the_file_for_one_input(cli):
    Path("tunes.abc").write_text(BOOK)
    assert cli("analyze", "tunes.abc", "--out", "out/my.HTML").exit_code == 0
    assert names("out") == {"my.HTML", "my-2.HTML"}
    assert "2 inputs" in cli("analyze", "tunes.abc", song(), "--out", "my.html").stderr


@pytest.mark.parametrize("command", ["analyze", "patterns", "families", "inspect"])
@pytest.mark.parametrize("out", ["results.csv", "results.docx"])
def test_a_name_that_ends_like_a_file_never_becomes_a_folder(cli, command, out):
    is_one_table = (command, out) == ("families", "results.csv")
    assert cli(command, write_tunes(Path("songs"), [1, 2]), "--out", out).exit_code == 2 * (not is_one_table)
    assert Path(out).is_file() if is_one_table else not Path(out).exists()


@pytest.mark.parametrize("out", ["v1.2", "reports.old/"])
def test_a_folder_may_have_a_dot_in_its_name(cli, out):
    assert cli("analyze", song(), "--out", out).exit_code == 0
    assert names(out) == {"song.motifs.html"}


def test_one_json_file_holds_the_patterns_of_every_good_input(cli):
    (write_tunes(Path("songs"), [1, 2]) / "bad.mid").write_text("not music")
    result = cli("patterns", "songs", "--json", "--out", "all.jsonl")
    assert result.exit_code == 1 and Path("all.jsonl").read_text() == result.stdout
    assert [Path(json.loads(line)["source"]).stem for line in result.stdout.splitlines()] == ["1", "2"]


def test_the_longest_file_name_still_gets_its_outputs(cli):
    assert cli("analyze", song("é" * 125 + ".mid"), "--out", "out", "--midi", "out").exit_code == 0
    assert len(names("out")) == 2


def test_no_output_replaces_an_input(cli):
    beats = "".join(f"{beat / 2}\n" for beat in range(17))
    Path("b.txt").write_text(beats)
    result = cli("patterns", song(), "--beats", "b.txt", "--out", "./b.txt")
    assert result.exit_code == 2 and "is an input" in result.stderr
    assert cli("analyze", "song.mid", "--midi", "song.mid", "--overwrite").exit_code == 2
    assert Path("b.txt").read_text() == beats


@pytest.mark.parametrize(
    ("command", "out"),
    [
        ("analyze", "song.motifs.html"),
        ("analyze", "a.json"),
        ("inspect", "a.json"),
        ("patterns", "a.json"),
        ("patterns", "a.txt"),
    ],
)
def test_an_output_replaces_only_an_earlier_one_of_its_kind(cli, command, out):
    options = ["--out", out] * (not out.endswith(".html"))
    Path(out).write_text("my own work")
    refused = cli(command, song(), *options)
    assert refused.exit_code == 1 and f"{out} exists" in refused.stderr
    assert Path(out).read_text() == "my own work"
    Path(out).unlink()
    for metre in ("4/4", "2/4"):
        assert cli(command, "song.mid", "--metre", metre, *options).exit_code == 0


def test_the_json_of_one_command_is_not_that_of_another(cli):
    commands = ["analyze", "inspect", "patterns"]
    for first in commands:
        cli(first, song(), "--out", f"{first}.json")
        statuses = [cli(then, "song.mid", "--out", f"{first}.json").exit_code for then in commands]
        assert statuses == [then != first for then in commands]


def test_every_result_saves_itself_and_shows_in_a_notebook(tmp_path):
    tunes = write_tunes(tmp_path / "songs", [1, 2])
    families = motivic.families(tunes, {"1": "Air", "2": "Air"})
    results = {
        "song": (motivic.load_song(motivic.EXAMPLE), "json html"),
        "analysis": (motivic.analyze(), "json html csv mid"),
        "patterns": (motivic.patterns(motivic.EXAMPLE), "json html txt"),
        "families": (families, "jsonl html csv svg"),
        "pair": (families.compare("1", "2"), "json html png"),
    }
    for name, (result, endings) in results.items():
        assert json.loads(json.dumps(result.to_dict()))["format_version"] == 1
        assert result._repr_html_().startswith(("<pre>", "<iframe"))
        for ending in 2 * endings.split():
            assert result.save(tmp_path / f"{name}.{ending}").stat().st_size
        with pytest.raises(motivic.MotivicError, match="must end in"):
            result.save(tmp_path / f"{name}.docx")
    with pytest.raises(motivic.MotivicError, match="exists"):
        families.save(tmp_path / "analysis.csv")


@pytest.mark.parametrize("command", ["analyze", "inspect", "patterns", "families"])
def test_escape_codes_in_names_never_reach_the_terminal(tmp_path, monkeypatch, command):
    from click.testing import CliRunner

    from motivic.cli import main

    monkeypatch.chdir(tmp_path)
    song("songs/\x1b[31mred\x9b.mid").with_name("\x1b]0;bad\x07.mid").write_text("not music")
    result = CliRunner().invoke(main, [command, "songs"], color=True)
    assert "red" in result.stdout and "bad" in result.stderr
    assert not {"\x1b", "\x07", "\x9b"} & set(result.output)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("inspect song.mid --json >/dev/full", "standard output: No space"),
        ("inspect song.mid >&-", "standard output: it is closed"),
        ("--help >/dev/full", "No space"),
    ],
)
def test_a_full_or_closed_standard_output_gives_one_line(tmp_path, arguments, message):
    song(tmp_path / "song.mid")
    run = subprocess.run(f"{' '.join(MOTIVIC)} {arguments}", shell=True, cwd=tmp_path, capture_output=True)
    (line,) = run.stderr.decode().splitlines()
    assert run.returncode == 1 and message in line


def test_a_killed_run_leaves_no_partial_file_for_good(tmp_path):
    code = """if True:
        import os, signal, sys
        from motivic.output import atomic_path, scratch_folder
        with atomic_path(sys.argv[1]) as partial, scratch_folder(partial.parent) as scratch:
            open(f"{scratch}/weights", "w").close()
            partial.write_text("half")
            os.kill(os.getpid(), signal.SIGKILL)"""
    assert (
        subprocess.run([sys.executable, "-c", code, tmp_path / "bars.parquet"]).returncode == -signal.SIGKILL
    )
    assert len([*tmp_path.iterdir()]) == 2
    # Another machine's process cannot be asked whether it lives.
    for name, days in (
        (".motivic-00000000-1-0.json", 0),
        (".motivic-00000000-1-1.json", 2),
        (".motivic-mine", 2),
    ):
        (tmp_path / name).touch()
        os.utime(tmp_path / name, (0, time.time() - days * 86_400))
    motivic.load_song(motivic.EXAMPLE).save(tmp_path / "next.json")
    assert names(tmp_path) == {"next.json", ".motivic-00000000-1-0.json", ".motivic-mine"}


def test_a_damaged_cache_of_compiled_loops_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))

    def double(number):
        return 2 * number

    def is_loaded():
        loop = compiled(double)
        assert loop(21) == 42
        return bool(loop.stats.cache_hits)

    assert (is_loaded(), is_loaded()) == (False, True)
    for file in tmp_path.rglob("*.nb[ic]"):
        whole = file.read_bytes()
        middle = len(whole) // 2
        for damaged in (b"", whole[:middle], whole[:middle] + b"\xff" * 64 + whole[middle + 64 :]):
            file.write_bytes(damaged)
            assert (is_loaded(), is_loaded()) == (False, True)
        file.unlink()
        file.mkdir()  # now it can be neither read nor written
        assert not is_loaded()
        file.rmdir()
        assert (is_loaded(), is_loaded()) == (False, True)


def test_compiled_loops_run_where_no_cache_folder_is_writable(tmp_path):
    # With only this locator, numba finds no place for its cache.
    nowhere = os.environ | {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator", "NUMBA_CACHE_DIR": ""}
    code = "import motivic.symchm, motivic.layers.patterns, motivic.tune_families"
    run = subprocess.run([sys.executable, "-c", code], env=nowhere, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


def test_processes_under_a_launcher_share_the_files_and_agree_on_names(cli, monkeypatch):
    for folder in "abc":
        song(f"songs/{folder}/song.mid")
    for rank in "01":
        for name, value in {"RANK": rank, "LOCAL_RANK": "0", "WORLD_SIZE": "2"}.items():
            monkeypatch.setenv(name, value)
        assert cli("analyze", "songs", "--out", "out/all.jsonl", "--csv", "out").exit_code == 0
    shards = [Path(f"out/all-0000{rank}-of-00002.jsonl").read_text().splitlines() for rank in "01"]
    assert [[json.loads(line)["source"][6] for line in shard] for shard in shards] == [["a", "c"], ["b"]]
    assert {"song.bars.csv", "b-song.bars.csv", "c-song.bars.csv"} < names("out")


def test_workers_give_the_results_of_one_process_in_order(cli):
    (write_tunes(Path("songs"), range(6)) / "3b.mid").write_text("not music")
    alone, shared = (cli("analyze", "songs", "--json", "--workers", count) for count in (1, 2))
    assert (shared.stdout, shared.stderr, shared.exit_code) == (alone.stdout, alone.stderr, 1)
    assert len(shared.stdout.splitlines()) == 6


def test_patterns_as_a_table_and_as_midi_hold_every_statement_and_are_no_pieces(cli):
    shutil.copy(motivic.EXAMPLE, "song.mid")
    for format in 2 * ("csv", "midi"):
        assert cli("patterns", "song.mid", "--format", format).exit_code == 0
    found = motivic.patterns("song.mid")
    rows = csv.DictReader(Path("song.patterns.csv").read_text("utf-8-sig").splitlines())
    assert [(row["pattern"], int(row["bar"]), row["relation"]) for row in rows] == [
        (pattern.label, each.bar, str(each.relation)) for pattern in found for each in pattern.statements
    ]
    first = motivic.load_song("song.patterns.mid", tracks="Pattern P1").notes[:, [0, 2]]
    assert {*map(tuple, first)} >= {tuple(note) for notes in found[0].occurrences for note in notes}
    assert len(cli("inspect", ".", "--json").stdout.splitlines()) == 1


def test_an_output_that_is_a_link_stays_one(tmp_path):
    (tmp_path / "latest.json").symlink_to(tmp_path / "real.json")
    motivic.load_song(motivic.EXAMPLE).save(tmp_path / "latest.json")
    assert (tmp_path / "latest.json").is_symlink() and (tmp_path / "real.json").is_file()
