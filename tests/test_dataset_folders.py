import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
from small_corpus import labeled_rows, write_small_corpus

from motivic import MotivicError
from motivic.corpus.folder import read_split, write_dataset
from motivic.corpus.rows import notes_column, table_bars


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_load_dataset_never_returns_old_rows(tmp_path):
    import datasets

    for seed, parent in enumerate(["here", "here", "elsewhere"]):
        folder = write_small_corpus(tmp_path / parent / "corpus", seed)
        rows = datasets.load_dataset(str(folder), "labeled", split="validation", cache_dir=tmp_path / "cache")
        assert rows.to_dict() == labeled_rows(seed).to_pydict()


def test_a_rebuild_drops_old_splits_and_keeps_the_users_files(tmp_path):
    write_small_corpus(tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    write_dataset(
        tmp_path, {"other": {"train": labeled_rows(), "validation": labeled_rows().slice(0, 0)}}, ""
    )
    assert set(contents(tmp_path)) == {
        "README.md",
        "motivic.json",
        "notes.txt",
        "other/train-00000-of-00001.parquet",
    }


def test_every_name_that_load_dataset_takes_is_written(tmp_path):
    import datasets

    names = ["10k", "2024", "v1.5", "1e3", "null", "übung"]
    write_dataset(tmp_path / "corpus", {"1.0": dict.fromkeys(names, labeled_rows())}, "")
    assert list(datasets.load_dataset(str(tmp_path / "corpus"), "1.0", cache_dir=tmp_path / "cache")) == names
    assert read_split(tmp_path / "corpus", "1.0", "10k") == labeled_rows()


@pytest.mark.parametrize("split", ["held-out", "all", "All"])
def test_a_split_that_load_dataset_would_refuse_is_not_written(tmp_path, split):
    with pytest.raises(MotivicError, match="rename the split"):
        write_dataset(tmp_path, {"labeled": {split: labeled_rows()}}, "")
    assert not contents(tmp_path)


def test_a_failed_rebuild_leaves_the_earlier_one_whole(tmp_path):
    before = contents(write_small_corpus(tmp_path))
    with pytest.raises(MotivicError, match="names of configs"):
        write_dataset(tmp_path, {"labeled": {"train": labeled_rows(9), "a b": labeled_rows()}}, "")
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["README.md", "labeled/train-00000-of-00001.parquet"])
def test_somebody_elses_folder_is_left_alone(tmp_path, name):
    (tmp_path / "labeled").mkdir()
    (tmp_path / name).write_text("mine")
    with pytest.raises(MotivicError, match="new or empty folder"):
        write_small_corpus(tmp_path)
    assert contents(tmp_path) == {name: b"mine"}


def test_what_a_killed_build_leaves_does_not_block_the_next(tmp_path):
    (tmp_path / "labeled").mkdir()
    (tmp_path / "labeled" / ".123-train-00000-of-00001.parquet").write_text("half")
    assert read_split(write_small_corpus(tmp_path), "labeled", "validation") == labeled_rows()


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("motivic.json", '{"format_version": 99}', "upgrade Motivic"),
        ("motivic.json", "[]", "damaged"),
        ("labeled/train-00000-of-00001.parquet", "PAR1", "damaged"),
    ],
)
def test_a_newer_or_damaged_folder_is_refused(tmp_path, file, content, message):
    (write_small_corpus(tmp_path) / file).write_text(content)
    with pytest.raises(MotivicError, match=message):
        read_split(tmp_path, "labeled", "train")


def test_reading_needs_no_hub_library(tmp_path):
    code = (
        "import sys; sys.modules.update(datasets=None, huggingface_hub=None, yaml=None);"
        "from motivic.corpus.folder import read_split;"
        "print(len(read_split(sys.argv[1], 'labeled', 'train')))"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", code, write_small_corpus(tmp_path)]).strip() == b"48"
    )


def test_rows_become_bars_whatever_their_slices():
    notes = np.arange(20.0).reshape(5, 4)
    table = pa.table({"notes": notes_column(notes, np.array([0, 2, 2, 5])), "bar_quarters": [4, 3, 1.5]})
    bars = table_bars(pa.concat_tables([table.slice(1), table.slice(0, 1)]))
    assert [bars[i].tolist() for i in range(3)] == [[], notes[2:].tolist(), notes[:2].tolist()]
    assert bars.quarters.tolist() == [3, 1.5, 4]
