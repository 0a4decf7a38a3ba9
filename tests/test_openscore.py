import zipfile

import datasets
import openscore
from click.testing import CliRunner
from test_movements import SONATA
from test_reading_scores import WALTZ, musicxml, note

from motivic.corpus.folder import list_splits, read_split

SONG = musicxml(
    ("Singstimme", [(1, WALTZ + note("G", 6, after="<lyric><text>la</text></lyric>") * 2 + note("E", 6))]),
    ("Pianoforte", [(1, WALTZ + note("C", 18))]),
)


def build(folder):
    arguments = ["--lieder", folder, "--quartets", folder, "--out", folder / "out"]
    return CliRunner().invoke(openscore.main, list(map(str, arguments)), catch_exceptions=False)


def test_scores_load_with_their_lyrics_counted(tmp_path):
    for name in ("Lang/Op.1/1/lc1.mxl", "Lang/Op.1/2/lc2.mxl", "Haydn/Op.20/sq1.mxl"):
        (tmp_path / name).parent.mkdir(parents=True)
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            archive.writestr("score.xml", SONG)
    assert "2 lieder and 1 quartets" in build(tmp_path).output
    (split,) = list_splits(tmp_path / "out")["lieder"]
    song = datasets.load_dataset(str(tmp_path / "out"), "lieder", split=split, cache_dir=tmp_path / "cache")[
        0
    ]
    assert [(track["syllables"], len(track["notes"])) for track in song["tracks"]] == [(2, 3), (0, 1)]


def test_a_folder_without_scores_is_refused(tmp_path):
    assert "holds no scores" in build(tmp_path).output
    assert not (tmp_path / "out").exists()


def test_each_movement_is_a_row(tmp_path):
    for name, text in (("Lang/Op.1/1/lc1.mxl", SONG), ("Haydn/Op.20/sq1.mxl", SONATA)):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(text)
    build(tmp_path)
    (split,) = list_splits(tmp_path / "out")["quartets"]
    names = read_split(tmp_path / "out", "quartets", split)["piece"].to_pylist()
    assert names == [f"Haydn/Op.20/sq1.mxl#{number}" for number in (1, 2, 3)]
