"""Motivic finds the motifs in symbolic music.

Public names load on first use, since torch and transformers take seconds to import.
"""

import os
from importlib import import_module
from pathlib import Path
from typing import Any

from motivic.errors import MotivicError

__version__ = "0.3.0.dev0"

# These libraries report their use unless told otherwise before they load. Worker processes inherit this.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

DEFAULT_MODEL = str(Path(__file__).parent / "models" / "bar_encoder")
THEME_MODEL = str(Path(__file__).parent / "models" / "theme")
EXAMPLE = str(Path(__file__).parent / "example.mid")

_HOMES = {
    "load_song": "motivic.song",
    "analyze": "motivic.analysis",
    "Analysis": "motivic.analysis",
    "load_analysis": "motivic.analysis",
    "Song": "motivic.song",
    "Occurrence": "motivic.music.occurrence",
    "MotifConfig": "motivic.encoder.auto",
    "MotifModel": "motivic.encoder.auto",
    "MotifFeatureExtractor": "motivic.encoder.auto",
    "ThemeConfig": "motivic.encoder.auto",
    "ThemeModel": "motivic.encoder.auto",
    "ThemeFeatureExtractor": "motivic.encoder.auto",
    "embed_passages": "motivic.encoder.themes",
    "embed": "motivic.collection",
    "index": "motivic.collection",
    "search": "motivic.collection",
    "patterns": "motivic.analysis",
    "families": "motivic.tune_families",
    "benchmark": "motivic.evaluation.benchmark",
    "LabelPairs": "motivic.training.fine_tuning",
    "fit_distance": "motivic.training.fine_tuning",
    "SymCHM": "motivic.symchm",
}

__all__ = ["DEFAULT_MODEL", "EXAMPLE", "HARMONY_MODEL", "THEME_MODEL", "MotivicError", *_HOMES]


def __getattr__(name: str) -> Any:
    if name == "HARMONY_MODEL":  # it follows MOTIVIC_HARMONY
        return str(import_module("motivic.models.identity").bundled_folder("harmony"))
    if name not in _HOMES:
        raise AttributeError(f"module 'motivic' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
