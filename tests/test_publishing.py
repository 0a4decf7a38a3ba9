"""Publishing and fetching, against a stand-in for the Hub on a loopback port."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hub_stand_in import TOKEN, Repo, serving_hub
from huggingface_hub import ModelCard
from small_corpus import labeled_rows, write_small_corpus

import motivic
from motivic.corpus.folder import write_dataset
from motivic.corpus.rows import table_bars
from motivic.encoder.runtime import load_encoder

MOTIVIC = "from motivic.cli import main; main()"

LOAD_WITHOUT_MOTIVIC = """
import json, sys
sys.modules["motivic"] = None
import datasets
from transformers import AutoFeatureExtractor, AutoModel, pipeline

datasets.config.USE_PARQUET_EXPORT = False
rows = datasets.load_dataset("ada/corpus", "labeled", split="validation")
extractor = AutoFeatureExtractor.from_pretrained("ada/encoder", trust_remote_code=True)
model = AutoModel.from_pretrained("ada/encoder", trust_remote_code=True)
assert type(pipeline(model="ada/encoder", trust_remote_code=True)).__name__ == "MotifPipeline"
print(json.dumps(model(**extractor(bars=rows["notes"], return_tensors="pt")).pooler_output.tolist()))
"""


@pytest.fixture
def hub():
    with serving_hub() as server:
        yield server


@pytest.fixture
def online(cli, hub, tmp_path, monkeypatch):
    """`cli`, signed in to the stand-in."""
    from huggingface_hub import constants

    monkeypatch.setenv("HF_TOKEN", TOKEN)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, hub.url)
    settings = {
        "ENDPOINT": hub.url,
        "HUGGINGFACE_CO_URL_TEMPLATE": template,
        "HF_HUB_CACHE": str(tmp_path / "cache"),
    }
    for name, value in (settings | {"HF_HUB_OFFLINE": False, "HF_HUB_DISABLE_XET": True}).items():
        monkeypatch.setattr(constants, name, value)
    return cli


@pytest.fixture
def python(hub, tmp_path):
    """Runs code in a process of its own, whose libraries all take the stand-in for the Hub."""

    def run(code, *args, token=TOKEN):
        env = {name: value for name, value in os.environ.items() if not name.startswith(("HF_", "HUGGING"))}
        env |= {
            "HF_ENDPOINT": hub.url,
            "HF_HOME": str(tmp_path / "cache"),
            "HF_TOKEN": token,
            "HF_UPDATE_DOWNLOAD_COUNTS": "0",
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "HF_HUB_DISABLE_XET": "1",
            "no_proxy": "127.0.0.1",
        }
        command = [sys.executable, "-c", code, *map(str, args)]
        return subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True, input="")

    return run


@pytest.fixture
def encoder(tmp_path):
    """The bundled encoder, amid what a training run leaves."""
    folder = shutil.copytree(motivic.DEFAULT_MODEL, tmp_path / "encoder")
    (folder / "logs").mkdir()
    for name in ("checkpoint.pt", "run.json", "objective.safetensors", "my_script.py", ".env", "logs/events"):
        (folder / name).write_text("private")
    return folder


@pytest.fixture
def corpus(tmp_path):
    return write_small_corpus(tmp_path / "corpus")


def output(result):
    assert result.returncode == 0, result.stderr
    return result.stdout


def error_line(result):
    assert result.returncode == 1
    assert "Traceback" not in result.stderr
    return result.stderr.splitlines()[-1]


def listed(result):
    assert result.exit_code == 0, result.output
    return {line.split()[-1] for line in result.stdout.splitlines()[1:]}


def test_what_is_published_loads_by_its_id(python, hub, encoder, corpus):
    assert f"{hub.url}/ada/encoder" in output(python(MOTIVIC, "publish", encoder, "ada/encoder"))
    output(python(MOTIVIC, "publish", corpus, "ada/corpus"))
    assert [repo.private for repo in hub.repos.values()] == [True, True]
    assert b"private" not in hub.repos["models/ada/encoder"].files.values()

    vectors = json.loads(output(python(LOAD_WITHOUT_MOTIVIC)))
    np.testing.assert_allclose(vectors, load_encoder().embed(table_bars(labeled_rows())), atol=1e-4)

    scores = output(python(MOTIVIC, "evaluate", "--data", "ada/corpus", "--model", "ada/encoder"))
    assert "ada/corpus (labeled, validation): 48 bars" in scores


@pytest.mark.parametrize("exported", [True, False])
def test_analyze_takes_an_id_and_leaves_its_code_alone(python, cli, encoder, tmp_path, exported):
    if not exported:
        (encoder / "model.onnx").unlink()
    with (encoder / "configuration_motif.py").open("a") as code:
        code.write("\nopen('remote code ran', 'w').close()\n")
    output(python(MOTIVIC, "publish", encoder, "ada/encoder"))
    analysis = json.loads(output(python(MOTIVIC, "analyze", "--model", "ada/encoder", "--json")))
    bundled = json.loads(cli("analyze", "--json").stdout)
    assert [len(part["motifs"]) for part in analysis["parts"]] == [len(p["motifs"]) for p in bundled["parts"]]
    assert not (tmp_path / "remote code ran").exists()


def test_a_symchm_is_published(python, hub, tmp_path):
    tune = [(onset, [60, 62, 64, 60][onset % 4]) for onset in range(32)]
    model = motivic.SymCHM.learn([tune])
    model.save_pretrained(tmp_path / "symchm")
    output(python(MOTIVIC, "publish", "symchm", "patterns", "--public"))
    repo = hub.repos["models/ada/patterns"]
    assert (repo.private, set(repo.files)) == (False, {"README.md", "config.json", "model.safetensors"})
    load = "import motivic; print(motivic.SymCHM.from_pretrained('ada/patterns').layer_sizes)"
    assert output(python(load, token="")).strip() == str(model.layer_sizes)


def test_without_a_token_only_a_dry_run_works_and_nothing_is_sent(python, hub, corpus):
    assert "hf auth login" in error_line(python(MOTIVIC, "publish", corpus, "ada/corpus", token=""))
    listing = output(python(MOTIVIC, "publish", corpus, "ada/corpus", "--dry-run", token=""))
    assert "private dataset" in listing
    assert "labeled/train-00000-of-00001.parquet" in listing
    assert hub.requests == []


def test_a_wrong_token_is_named(python, hub, corpus):
    assert "token" in error_line(python(MOTIVIC, "publish", corpus, "ada/corpus", token="hf_wrong"))
    assert hub.repos == {}


def test_a_failed_upload_changes_nothing_and_can_be_repeated(python, hub, corpus):
    hub.full = True
    assert "Storage limit reached" in error_line(python(MOTIVIC, "publish", corpus, "ada/corpus"))
    assert hub.repos["datasets/ada/corpus"] == Repo(private=True)
    hub.full = False
    output(python(MOTIVIC, "publish", corpus, "ada/corpus", "--public"))
    repo = hub.repos["datasets/ada/corpus"]
    assert (repo.private, len(repo.files)) == (False, 4)


def test_an_existing_public_repository_needs_asking_for(online, hub, corpus):
    repo = hub.repos["datasets/ada/corpus"] = Repo(
        False, {"LICENSE": b"mine", "README.md": b"---\nlicense: mit\n---\n"}
    )
    assert "--public" in online("publish", corpus, "ada/corpus").stderr
    assert len(repo.files) == 2
    assert online("publish", corpus, "ada/corpus", "--public").exit_code == 0
    assert len(repo.files) == 5


def test_only_an_earlier_uploads_files_are_deleted_and_they_are_shown(online, hub, corpus):
    online("publish", corpus, "ada/corpus")
    files = hub.repos["datasets/ada/corpus"].files
    files["data/train-00000-of-00001.parquet"] = b"from push_to_hub"
    write_dataset(corpus, {"labeled": {"validation": labeled_rows()}}, "# Smaller")
    assert "deleted  labeled/train-00000-of-00001.parquet" in online("publish", corpus, "ada/corpus").stdout
    assert {name for name in files if "/" in name} == {
        "data/train-00000-of-00001.parquet",
        "labeled/validation-00000-of-00001.parquet",
    }
    write_dataset(corpus, {"data": {"train": labeled_rows()}}, "# In its way")
    assert "data/train" in online("publish", corpus, "ada/corpus").stderr
    assert files["data/train-00000-of-00001.parquet"] == b"from push_to_hub"


def test_an_export_is_deleted_only_if_motivic_made_it(online, hub, encoder):
    online("publish", encoder, "ada/encoder")
    files = hub.repos["models/ada/encoder"].files
    (encoder / "model.onnx").unlink()
    assert "deleted  model.onnx" in online("publish", encoder, "ada/encoder").stdout
    files["model.onnx"] = b"mine"
    assert (online("publish", encoder, "ada/encoder").exit_code, files["model.onnx"]) == (0, b"mine")


@pytest.mark.parametrize(
    ("kind", "files"),
    [
        ("models", {"config.json": b'{"model_type": "bert"}', "model.safetensors": b"mine"}),
        ("models", {"config.json": b'{"model_type": "symchm"}'}),
        ("models", {"config.json": b"{"}),
        ("models", {"weights.pt": b"mine"}),
        ("models", {"README.md": b"# My notes"}),
        ("datasets", {"data/train-00000-of-00001.parquet": b"mine"}),
    ],
)
def test_a_repository_of_something_else_is_refused(online, hub, encoder, corpus, kind, files):
    hub.repos[f"{kind}/ada/mine"] = Repo(True, dict(files))
    result = online("publish", encoder if kind == "models" else corpus, "ada/mine")
    assert result.exit_code == 1 and min(files) in result.stderr
    assert hub.repos[f"{kind}/ada/mine"] == Repo(True, files)


DIARY, NO_DIARY = {"diary.txt": b"private"}, {"diary.txt": None}


def deleted_under(title):
    return lambda repo: repo.commit(title, DIARY).commit(title, NO_DIARY)


def kept_by(ref, files=DIARY):
    return lambda repo: repo.refs.update({ref: repo.copy().commit("Work", files)})


def squashed_but_tagged(repo):
    deleted_under("Work")(repo)
    repo.refs["refs/tags/v1"] = repo.copy()
    repo.squash()


@pytest.mark.parametrize(
    ("change", "exposed"),
    [
        (lambda repo: repo.commit("Work", DIARY), "diary.txt"),
        (deleted_under("initial commit of my notes"), "diary.txt in commit"),
        (deleted_under("Upload with Motivic 0.2.0"), "diary.txt in commit"),
        (kept_by("refs/heads/draft"), "of draft"),
        (kept_by("refs/tags/v1"), "of v1"),
        (kept_by("refs/pr/1"), "diary.txt"),
        (kept_by("refs/convert/parquet", {"diary/train/0000.parquet": b"private"}), "diary/train"),
        (squashed_but_tagged, "of v1"),
        (lambda repo: repo.commit("Update README.md", {"README.md": b"My notes"}), "README.md in commit"),
        (lambda repo: repo.history[-1].files.update({"README.md": b"My notes"}), "README.md in commit"),
    ],
)
def test_a_repository_stays_private_if_any_revision_holds_something_else(
    online, hub, corpus, change, exposed
):
    online("publish", corpus, "ada/corpus")
    change(repo := hub.repos["datasets/ada/corpus"])
    before = repo.sha
    result = online("publish", corpus, "ada/corpus", "--public")
    assert (result.exit_code, repo.private, repo.sha) == (1, True, before)
    assert exposed in result.stderr


@pytest.mark.parametrize("squashed", [False, True])
def test_motivics_own_history_goes_public(online, hub, corpus, squashed):
    online("publish", corpus, "ada/corpus")
    repo = hub.repos["datasets/ada/corpus"]
    repo.refs["refs/tags/v1"] = repo.copy()
    repo.refs["refs/convert/parquet"] = Repo(True, {"labeled/train/0000.parquet": b"the viewer's copy"})
    write_dataset(corpus, {"other": {"validation": labeled_rows()}}, "# Other")
    online("publish", corpus, "ada/corpus")
    if squashed:
        repo.squash()
    assert (online("publish", corpus, "ada/corpus", "--public").exit_code, repo.private) == (0, False)


def test_the_modules_of_an_earlier_upload_count_as_motivics(online, hub, encoder):
    earlier = shutil.copytree(encoder, encoder.with_name("earlier"))
    (earlier / "retired.py").write_text("UNUSED = 0")
    with (earlier / "padding.py").open("a") as code:
        code.write("\nfrom .retired import UNUSED\n")
    assert "retired.py" in online("publish", earlier, "ada/encoder").stdout
    assert "deleted  retired.py" in online("publish", encoder, "ada/encoder").stdout
    assert online("publish", encoder, "ada/encoder", "--public").exit_code == 0


@pytest.mark.parametrize(
    "name",
    [
        "runs/mine",
        "data/pop909",
        "here/mine",
        "./a/b",
        "/no/such",
        "~/no-such",
        "a/b/c",
        "a/b/",
        "mine",
        "a\\b",
    ],
)
def test_a_missing_folder_is_not_sought_on_the_hub(online, hub, tmp_path, name):
    (tmp_path / "here").mkdir()
    for result in (online("analyze", "--model", name), online("evaluate", "--data", name)):
        assert result.exit_code == 1 and "no such folder" in result.stderr
    for missing in (name, Path("ada/patterns")):
        with pytest.raises(motivic.MotivicError, match="no such folder"):
            motivic.SymCHM.from_pretrained(missing)
    assert hub.requests == []


def test_a_download_is_announced_and_a_revision_holds(online, hub, encoder):
    online("publish", encoder, "runs/encoder")
    repo = hub.repos["models/runs/encoder"]
    indexed = online("index", motivic.EXAMPLE, "--out", "index", "--model", "runs/encoder@main")
    assert f"Fetching the model runs/encoder@main from {hub.url}" in indexed.stderr
    repo.refs["refs/tags/v1"] = repo.copy()
    repo.files["config.json"] = repo.files["config.json"].replace(b"0.9", b"0.1")
    search = "search", "index", motivic.EXAMPLE, "--bars", "1-2"
    assert online(*search).exit_code == online(*search, "--model", "runs/encoder@v1").exit_code == 0
    assert "differs" in online(*search, "--model", "runs/encoder@main").stderr
    assert "did not supply it" in online(*search, "--model", "runs/encoder@v2").stderr


def test_results_name_a_data_set_on_the_hub_by_its_id(online, corpus):
    online("publish", corpus, "ada/corpus")
    online("evaluate", "--data", "ada/corpus@main", "--write-card", "card.md")
    result = ModelCard.load("card.md").data.eval_results[0]
    assert (result.dataset_type, result.dataset_revision) == ("ada/corpus", "main")


def test_only_what_loading_needs_is_listed(cli, encoder):
    names = listed(cli("publish", encoder, "ada/encoder", "--dry-run"))
    assert {"README.md", "model.safetensors", "model.onnx", "modeling_motif.py", "padding.py"} <= names
    assert not names & {"__init__.py", "my_script.py", "checkpoint.pt", "run.json", "objective.safetensors"}


def test_what_belongs_to_earlier_weights_is_not_published(cli, encoder, corpus):
    cli("evaluate", "--data", corpus, "--model", encoder, "--write-card", "card.md")
    weights = bytearray((encoder / "model.safetensors").read_bytes())
    weights[-4] ^= 1
    (encoder / "model.safetensors").write_bytes(weights)
    (encoder / "README.md").unlink(missing_ok=True)
    assert "model.onnx" not in listed(cli("publish", encoder, "ada/encoder", "--dry-run"))
    refusal = cli("publish", encoder, "ada/encoder", "--dry-run", "--card", "card.md")
    assert (refusal.exit_code, "results of other weights" in refusal.stderr) == (1, True)


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("config.json", None, "neither a saved model nor"),
        ("config.json", "{", "damaged"),
        ("config.json", '{"model_type": "bert"}', "'bert'"),
        ("model.safetensors", None, "no model.safetensors"),
        ("model.safetensors", "cut short", "model.safetensors is damaged"),
        ("padding.py", None, "padding.py"),
        ("README.md", "---\ntags: [\n---\n", "metadata is not valid"),
    ],
)
def test_a_broken_folder_is_refused(cli, encoder, file, content, message):
    (encoder / file).unlink(missing_ok=True)
    if content:
        (encoder / file).write_text(content)
    result = cli("publish", encoder, "ada/encoder", "--dry-run")
    assert (result.exit_code, message in result.stderr) == (1, True)


def test_a_malformed_id_is_a_wrong_call(cli, corpus):
    assert cli("publish", corpus, "my data/set/1", "--dry-run").exit_code == 2
