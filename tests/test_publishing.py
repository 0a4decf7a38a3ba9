"""The Hub clients read their address on import, so whatever talks to the stand-in runs in its own process."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from hub_stand_in import TOKEN, Repo, serving_hub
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
from transformers import AutoFeatureExtractor, AutoModel

datasets.config.USE_PARQUET_EXPORT = False
rows = datasets.load_dataset("ada/corpus", "labeled", split="validation")
extractor = AutoFeatureExtractor.from_pretrained("ada/encoder", trust_remote_code=True)
model = AutoModel.from_pretrained("ada/encoder", trust_remote_code=True)
print(json.dumps(model(**extractor(bars=rows["notes"], return_tensors="pt")).pooler_output.tolist()))
"""


@pytest.fixture
def hub():
    with serving_hub() as server:
        yield server


@pytest.fixture
def python(hub, tmp_path):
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


def test_an_existing_public_repository_needs_asking_for(python, hub, corpus):
    earlier = {"labeled/train-00000-of-00001.parquet": b"old", "LICENSE": b"mine"}
    repo = hub.repos["datasets/ada/corpus"] = Repo(False, dict(earlier))
    write_dataset(corpus, {"labeled": {"validation": labeled_rows()}}, "# Smaller")
    assert "--public" in error_line(python(MOTIVIC, "publish", corpus, "ada/corpus"))
    assert repo.files == earlier
    output(python(MOTIVIC, "publish", corpus, "ada/corpus", "--public"))
    assert set(repo.files) == {
        "LICENSE",
        "README.md",
        "motivic.json",
        "labeled/validation-00000-of-00001.parquet",
    }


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
