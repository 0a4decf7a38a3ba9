"""Web demos and notebooks call Motivic from worker threads, and from several at once."""

import subprocess
import sys
from pathlib import Path

# In a new process, so that the threads also meet in imports and in first loads.
ALL_AT_ONCE = """
import shutil, sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import verovio  # it tells the importing thread alone where its fonts are

import motivic

sys.setswitchinterval(1e-4)
shutil.copytree(sys.argv[1], ".", dirs_exist_ok=True)
Path("encoder/model.onnx").unlink()
SONG, TUNE, FIGURE = "songs/song.mid", "songs/tune.abc", "G4 A4 B4 C5 D5 B4"
CALLS = [
    lambda out: motivic.analyze(SONG).to_html(),
    lambda out: motivic.patterns(TUNE).to_html(),
    lambda out: motivic.embed(SONG, model="encoder").vectors.tolist(),
    lambda out: motivic.families("songs").to_html(),
    lambda out: motivic.families("songs", "families.csv").save(out / "confusion.svg").read_text(),
    lambda out: [file.read_text() for file in motivic.analyze(TUNE).save_figures(out, "svg")],
    lambda out: motivic.index("songs", "new").bar_count,
    lambda out: motivic.search("new", SONG, bars="1-2").to_html(),
    lambda out: motivic.search("new", figure=FIGURE).to_html(),
    lambda out: motivic.load_analysis("analysis/tune.json").save(out / "tune.musicxml").read_text(),
    lambda out: motivic.SymCHM.learn([motivic.load_song(TUNE).notes[:, [0, 2]]]).layer_sizes,
]


def call_all(name):
    return [call(Path(name)) for call in CALLS]


with ThreadPoolExecutor(3) as threads:
    together = list(threads.map(call_all, "abc"))
for number, (alone, *others) in enumerate(zip(call_all("alone"), *together)):
    assert others == [alone] * 3, f"call {number} differs"
"""


def test_every_function_gives_in_several_threads_what_it_gives_alone(tmp_path):
    command = [sys.executable, "-c", ALL_AT_ONCE, Path(__file__).parent / "files" / "release-2"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
