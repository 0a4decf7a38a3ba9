"""Motivic lets no library report its use. No test here ever runs one with its reporting on."""

import os
import shutil
import subprocess
import sys

import motivic
from motivic.encoder.runtime import load_encoder
from motivic.fetching import hub_client

# Every process loads this first. Should Motivic fail to turn telemetry off, onnxruntime never starts.
GUARD = """
import os, sys

def guard(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        if os.environ.get("ORT_DISABLE_TELEMETRY") != "1":
            os._exit(3)
        open(f"loaded-in-{os.getpid()}", "w").close()

sys.addaudithook(guard)
"""
USER = """
import motivic
import onnxruntime
from huggingface_hub import constants

assert constants.HF_HUB_DISABLE_TELEMETRY
onnxruntime.InferenceSession(f"{motivic.DEFAULT_MODEL}/model.onnx")
motivic.embed("songs", workers=2)
"""


def test_nothing_is_written_or_queued_by_any_process(tmp_path):
    for folder in ("home", "guard", "songs"):
        (tmp_path / folder).mkdir()
    (tmp_path / "guard" / "sitecustomize.py").write_text(GUARD)
    for number in range(40):
        (tmp_path / "songs" / f"{number}.abc").write_text("X:1\nM:4/4\nL:1/4\nK:C\nCDEF|GABc|\n")
    env = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name and "XDG" not in name}
    env |= dict.fromkeys(["HOME", "USERPROFILE", "LOCALAPPDATA", "TMPDIR"], str(tmp_path / "home"))
    env["PYTHONPATH"] = os.pathsep.join([str(tmp_path / "guard"), *sys.path])
    subprocess.run([sys.executable, "-c", USER], env=env, cwd=tmp_path, check=True)
    assert len(list(tmp_path.glob("loaded-in-*"))) > 1
    assert [file for file in (tmp_path / "home").rglob("*") if file.is_file()] == []


def test_libraries_that_were_imported_first_are_told_before_they_are_used(tmp_path, monkeypatch):
    import onnxruntime
    from huggingface_hub import constants

    calls = []
    monkeypatch.setattr(onnxruntime, "disable_telemetry_events", lambda: calls.append("off"))
    session = onnxruntime.InferenceSession
    monkeypatch.setattr(
        onnxruntime,
        "InferenceSession",
        lambda *given, **named: calls.append("session") or session(*given, **named),
    )
    load_encoder(shutil.copytree(motivic.DEFAULT_MODEL, tmp_path / "copy"))
    assert calls == ["off", "session"]
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", False)
    hub_client()
    assert constants.HF_HUB_DISABLE_TELEMETRY
