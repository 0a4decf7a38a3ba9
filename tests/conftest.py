import os
from pathlib import Path

import pytest

# Tests never reach the Hub, and parallel workers must not fight over the cores.
os.environ.setdefault("HF_HUB_OFFLINE", "1")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")


SLOWEST_FILES = ("test_report_browser", "test_workbench", "test_publishing", "test_docs", "test_families")


def pytest_collection_modifyitems(items):
    """The slowest files start first, so that no worker is left with one at the end."""
    items.sort(key=lambda item: (*SLOWEST_FILES, item.path.stem).index(item.path.stem))


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets. Tests that need it are skipped without it."""
    if not os.environ.get("MOTIVIC_DATA"):
        pytest.skip("MOTIVIC_DATA is not set")
    return Path(os.environ["MOTIVIC_DATA"]).resolve()


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs `motivic ARGS...` in an empty folder. A traceback fails the test."""
    from click.testing import CliRunner

    from motivic.cli import main

    monkeypatch.chdir(tmp_path)
    return lambda *args: CliRunner().invoke(main, [str(arg) for arg in args], catch_exceptions=False)


@pytest.fixture
def write(tmp_path):
    """Saves text or bytes under a name, and returns the path."""

    def write(file, text):
        (tmp_path / file).write_bytes(text.encode() if isinstance(text, str) else text)
        return tmp_path / file

    return write
