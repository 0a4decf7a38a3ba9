import json
from pathlib import Path

import pytest
from collection_songs import write_tunes


@pytest.mark.parametrize("command", ["patterns", "families"])
def test_a_name_that_ends_like_a_file_never_becomes_a_folder(cli, command):
    result = cli(command, write_tunes(Path("songs"), [1, 2]), "--out", "results.csv")
    assert result.exit_code == 2 and "give a folder" in result.stderr
    assert not Path("results.csv").exists()


def test_one_json_file_holds_the_patterns_of_every_good_input(cli):
    (write_tunes(Path("songs"), [1, 2]) / "bad.mid").write_text("not music")
    result = cli("patterns", "songs", "--json", "--out", "all.jsonl")
    assert result.exit_code == 1 and Path("all.jsonl").read_text() == result.stdout
    assert [Path(json.loads(line)["source"]).stem for line in result.stdout.splitlines()] == ["1", "2"]
