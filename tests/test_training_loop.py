"""training/train.py and training/thesis.py, on a small composed data set."""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import torch
import yaml
from click.testing import CliRunner
from composing import accompaniment, figure
from filelock import FileLock
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from transformers import AutoModel

from motivic.corpus.folder import write_dataset
from motivic.corpus.rows import NOTES_TYPE
from motivic.errors import MotivicError, UsageError
from motivic.training.loop import run_recipe
from motivic.training.recipe import read_recipe
from motivic.training.run_folder import RunFolder
from motivic.training.tasks.bar_encoder.task import training_pool, validation_pool

TRAINING = Path(__file__).parent.parent / "training"
SMOKE = read_recipe(TRAINING / "recipes" / "smoke.yaml")
QUIET = SMOKE.changed(trackers=[], steps=4)


def bar_rows(songs):
    """Each song has motifs of its own: two of the four figures."""
    rows = [
        (f"{song:03}", 2 * song + motif, figure("ABCD"[(song + motif) % 4], root))
        for song in songs
        for motif in range(2)
        for root in range(42 + song % 3, 66, 3)
    ]
    names, labels, notes = zip(*rows, strict=True)
    return pa.table({"song": names, "label": labels, "notes": pa.array(notes, NOTES_TYPE)})


def song_rows(songs):
    track = pa.list_(pa.struct({"name": pa.string(), "notes": NOTES_TYPE}))
    tracks = [[("MELODY", accompaniment("DDDDDDDD")), ("PIANO", accompaniment("AAAABBBB"))]] * len(songs)
    return pa.table(
        {
            "song": [f"{song:03}" for song in songs],
            "tracks": pa.array(tracks, track),
            "downbeats": [np.arange(9) * 4.0] * len(songs),
            "labels": [[{"start": 0.0, "end": 16.0, "motif": 0}]] * len(songs),
        }
    )


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder, splits = tmp_path_factory.mktemp("data"), {"train": range(21, 27), "validation": (1, 3)}
    makers = {"labeled": bar_rows, "synthetic": bar_rows, "songs": song_rows}
    configs = {name: {split: make(songs) for split, songs in splits.items()} for name, make in makers.items()}
    write_dataset(folder, configs, "Composed for tests.")
    return folder


def script_arguments(recipe, data, out):
    file = out.with_suffix(".yaml")
    file.write_text(yaml.safe_dump(recipe.model_dump(mode="json")))
    return [TRAINING / "train.py", "--recipe", file, "--data", data, "--out", out]


def weights(folder):
    tensors = [load_file(file) for file in sorted(folder.glob("*.safetensors"))]
    return torch.cat([each.flatten() for file in tensors for each in file.values()])


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("[!.]*") if file.is_file()}


@pytest.fixture
def stop_at(monkeypatch):
    """Interrupts the next run just after its checkpoint of a given step."""
    save = RunFolder.save_checkpoint

    def arrange(step):
        def save_and_stop(self, state):
            save(self, state)
            if state["step"] == step:
                monkeypatch.setattr(RunFolder, "save_checkpoint", save)
                raise KeyboardInterrupt

        monkeypatch.setattr(RunFolder, "save_checkpoint", save_and_stop)
        return pytest.raises(KeyboardInterrupt)

    return arrange


def test_the_smoke_recipe_leaves_a_model_with_its_card_and_logs(data, tmp_path, capsys):
    result = run_recipe(SMOKE, data, tmp_path)
    assert (result.steps, result.processes) == (20, 1)
    assert "step 10: P@5" in capsys.readouterr().err
    model = AutoModel.from_pretrained(tmp_path)
    assert model(torch.tensor([figure("A", 48)]), torch.tensor([4.0])).pooler_output.shape == (1, 128)
    assert read_recipe(tmp_path / "recipe.yaml") == SMOKE
    assert "vicreg" in (tmp_path / "README.md").read_text()
    logs = EventAccumulator(str(tmp_path / "logs")).Reload()
    losses = logs.Scalars("training/loss")
    assert [each.step for each in losses] == [5, 10, 15, 20] and losses[-1].value < losses[0].value
    assert logs.Scalars("validation/map")[-1].value == pytest.approx(result.after["map"])
    assert not (tmp_path / "checkpoint.pt").exists()


@pytest.mark.parametrize(
    "settings",
    [
        {"loss": "vicreg"},
        {"loss": "triplet"},
        {"loss": "enhanced_triplet", "precision": "bfloat16"},
        {"loss": "contrastive", "positives": "augmentation", "augment": False, "temperature": 0.5},
        {"loss": "contrastive", "positives": "nearby", "data": "songs", "tracks": ["PIANO", "MELODY"]},
    ],
    ids=lambda settings: "-".join(map(str, list(settings.values())[:2])),
)
def test_every_method_improves_retrieval(data, tmp_path, settings):
    result = run_recipe(
        QUIET.changed(steps=60, learning_rate=3e-3, validate_every=60, **settings), data, tmp_path
    )
    assert result.after["map"] > result.before["map"] + 0.05


@pytest.mark.parametrize("loss", ["vicreg", "contrastive"])
def test_two_processes_make_the_update_of_one(data, tmp_path, loss, stop_at):
    recipe = QUIET.changed(loss=loss, steps=3, log_every=1, checkpoint_seconds=0)
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    # Adam hides a gradient's scale in the weights, so the last checkpoint, with its moments, is kept.
    keeper = tmp_path / "keep_checkpoint.py"
    keeper.write_text(
        "import pathlib, runpy\n"
        "unlink = pathlib.Path.unlink\n"
        "pathlib.Path.unlink = lambda path, **kw: path.name == 'checkpoint.pt' or unlink(path, **kw)\n"
        f"runpy.run_path({str(TRAINING / 'train.py')!r}, run_name='__main__')\n"
    )
    launch = [sys.executable, "-m", "accelerate.commands.launch", "--multi_gpu", "--num_processes", "2"]
    launch += ["--main_process_ip", "127.0.0.1", "--main_process_port", str(port), keeper]
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    environment = os.environ | {"ACCELERATE_USE_CPU": "true", "GLOO_SOCKET_IFNAME": loopback}
    arguments = script_arguments(recipe, data, tmp_path / "two")[1:]
    done = subprocess.run(launch + arguments, env=environment, capture_output=True, text=True, timeout=400)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Trained") == 1
    assert json.loads((tmp_path / "two" / "training.json").read_text())["processes"] == 2

    with stop_at(3):
        run_recipe(recipe, data, tmp_path / "one")
    one, two = (torch.load(tmp_path / name / "checkpoint.pt") for name in ("one", "two"))
    for state, other in zip(one["optimizer"].values(), two["optimizer"].values(), strict=True):
        torch.testing.assert_close(other["exp_avg"], state["exp_avg"], rtol=1e-3, atol=1e-5)
    # Where a gradient is nothing but rounding, Adam still takes a full step.
    run_recipe(recipe, data, tmp_path / "one")
    assert ((weights(tmp_path / "one") - weights(tmp_path / "two")).abs() < 1e-5).float().mean() > 0.97


def test_a_killed_run_resumes_to_the_weights_of_an_unbroken_one(data, tmp_path, capsys):
    model = SMOKE.model | {"dropout": 0.1}
    recipe = SMOKE.changed(model=model, steps=120, precision="auto", log_every=1, checkpoint_seconds=0)
    out = tmp_path / "killed"
    with subprocess.Popen([sys.executable, *script_arguments(recipe, data, out)]) as process:
        # In the middle of writing one checkpoint, with an earlier one in place.
        while process.poll() is None and len(list(out.glob("*.pt"))) < 2:
            time.sleep(0.001 if out.exists() else 0.05)
        process.kill()
    assert not (out / "training.json").exists()
    recipe = recipe.changed(log_every=50, checkpoint_seconds=60, validate_every=1000)
    run_recipe(recipe, data, out)
    assert "Resuming" in capsys.readouterr().err
    assert not list(out.glob("*.pt"))
    run_recipe(recipe, data, tmp_path / "unbroken")
    assert torch.equal(weights(out), weights(tmp_path / "unbroken"))


def test_a_nan_loss_stops_the_run_and_saves_nothing_spoilt(data, tmp_path):
    with pytest.raises(MotivicError, match=r"loss became NaN.*lower learning_rate"):
        run_recipe(QUIET.changed(learning_rate=1e30, checkpoint_seconds=0), data, tmp_path)
    assert {file.name for file in contents(tmp_path)} == {"run.json"}


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
@pytest.mark.parametrize(
    ("room", "settings"),
    [(2_000, {"trackers": ["tensorboard"], "steps": 20}), (20_000, {"checkpoint_seconds": 0}), (20_000, {})],
    ids=["logs", "checkpoint", "model"],
)
def test_a_full_disk_is_named_and_the_run_can_go_on(data, tmp_path, room, settings, capsys):
    resource = pytest.importorskip("resource")
    recipe, limits = QUIET.changed(log_every=1, **settings), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(MotivicError, match=r"cannot write .*File too large"):
            run_recipe(recipe, data, tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(tmp_path.rglob("*model.safetensors"))
    assert run_recipe(recipe, data, tmp_path).steps == recipe.steps


def test_no_other_run_or_folder_is_overwritten(data, tmp_path):
    out = tmp_path / "run"
    result = run_recipe(QUIET, data, out)
    (tmp_path / "notes.txt").write_text("mine")
    before = contents(tmp_path)
    assert run_recipe(QUIET, data, out) == result
    with pytest.raises(MotivicError, match="another run, which differs in seed:"):
        run_recipe(QUIET.changed(seed=1), data, out)
    with pytest.raises(MotivicError, match="differs in starting model"):
        run_recipe(QUIET, data, out, model=out)
    with FileLock(out / ".run.lock"), pytest.raises(MotivicError, match="another run is writing"):
        run_recipe(QUIET, data, out)
    for taken in (tmp_path, tmp_path / "notes.txt"):
        with pytest.raises(MotivicError, match="in use for something else"):
            run_recipe(QUIET, data, taken)
    assert contents(tmp_path) == before


def test_a_damaged_checkpoint_and_a_newer_run_are_refused(data, tmp_path, stop_at):
    recipe = QUIET.changed(log_every=1, checkpoint_seconds=0)
    with stop_at(2):
        run_recipe(recipe, data, tmp_path)
    (tmp_path / "checkpoint.pt").write_bytes((tmp_path / "checkpoint.pt").read_bytes()[:999])
    with pytest.raises(MotivicError, match="is damaged"):
        run_recipe(recipe, data, tmp_path)
    (tmp_path / "run.json").write_text('{"format_version": 99}')
    with pytest.raises(MotivicError, match="upgrade Motivic"):
        run_recipe(recipe, data, tmp_path)


def test_fine_tuning_starts_from_the_encoder_and_its_expander(data, tmp_path):
    tuning = QUIET.changed(start_from="first", learning_rate=1e-7, seed=1)
    with pytest.raises(UsageError, match="train that first"):
        run_recipe(tuning, data, tmp_path / "second")
    run_recipe(QUIET, data, tmp_path / "first")
    run_recipe(tuning, data, tmp_path / "second")
    assert 0 < (weights(tmp_path / "first") - weights(tmp_path / "second")).abs().max() < 1e-5


@pytest.mark.parametrize("config", ["labeled", "songs"])
def test_held_out_songs_are_scored_and_not_trained_on(data, config):
    recipe = QUIET.changed(data=config, hold_out=["021", "024"])
    assert len(training_pool(recipe, data)) * 6 == len(training_pool(recipe.changed(hold_out=[]), data)) * 4
    assert set(validation_pool(recipe, data).label) == {42, 43, 48, 49}
    with pytest.raises(UsageError, match="no song 001"):
        training_pool(recipe.changed(hold_out=["001"]), data)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("steps: 5\nlearning_rte: 0.1", "unknown key 'learning_rte'"),
        ("steps: 5\nmodel: {hiden_size: 8}", "model: unknown key 'hiden_size'"),
        ("steps: 5\nmodel: {network: large}", "unknown network 'large'"),
        ("steps: 5\nloss: vigreg", "loss: Input should be 'vicreg'"),
        ("steps: 5\nhold_out: [021]", "in quotes"),
        ("steps: 5\ntrackers: [tensorbored]", "tensorbored"),
        ("steps: 5\ndata: songs\ntracks: [PAINO]", "choose among MELODY, PIANO"),
        ("steps: 5\nseed: 1\nsteps: 6", "line 3 gives 'steps' a second time"),
        ("steps: 5\nmodel: {dropout: 0, dropout: 1}", "'dropout' a second time"),
        ("batch_size: 8", "give steps or epochs"),
        ("steps: [", "not valid YAML"),
        ("", "lines of 'key: value'"),
    ],
)
def test_a_faulty_recipe_is_one_line_that_names_the_fault(data, tmp_path, monkeypatch, text, message):
    monkeypatch.syspath_prepend(TRAINING)
    from train import main

    (tmp_path / "recipe.yaml").write_text(text)
    arguments = ["--recipe", tmp_path / "recipe.yaml", "--data", data, "--out", tmp_path / "run"]
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 2 and message in result.stderr.splitlines()[-1]
    assert not (tmp_path / "run").exists()


def test_the_rate_warms_up_and_then_falls_along_a_cosine():
    recipe = QUIET.changed(steps=None, epochs=3, warmup_steps=10, learning_rate="1e-2").sized_for(320)
    assert recipe.steps == 30
    assert [recipe.learning_rate_at(step) for step in (0, 9, 10, 20)] == pytest.approx(
        [1e-3, 1e-2, 1e-2, 5e-3]
    )


def test_one_command_writes_the_tables_of_the_thesis(data, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(TRAINING)
    from thesis import main

    arguments = ["--data", str(data), "--out", str(tmp_path), "--size"]
    assert CliRunner().invoke(main, [*arguments, "smoke"], catch_exceptions=False).exit_code == 0
    tables = json.loads((tmp_path / "tables.json").read_text())["tables"]
    assert {number: len(rows) for number, rows in tables.items()} == {"4.1": 4, "5.1": 4, "5.2": 4, "5.3": 4}
    best = tables["5.3"]["Reg → CL"]
    assert best["published"]["precision@5"] == 0.429
    tuned = read_recipe(tmp_path / "finetune-reg-cl" / "recipe.yaml")
    assert (tuned.start_from, tuned.loss, tuned.learning_rate) == ("pretrain-reg", "triplet", 1e-5)
    scores = json.loads((tmp_path / "finetune-reg-cl" / "training.json").read_text())["after"]
    assert best["means"]["map"] == pytest.approx(scores["map"])
    assert f"**Reg → CL** | {100 * scores['precision@5']:.1f} [" in (tmp_path / "tables.md").read_text(
        "utf-8"
    )
    assert len(list(tmp_path.glob("table-*.png"))) == 4
    other_size = CliRunner().invoke(main, [*arguments, "reduced"], catch_exceptions=False)
    assert other_size.exit_code == 1 and "holds another run" in other_size.stderr
