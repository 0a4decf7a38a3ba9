"""A saved model's identity. Indexes, shards, exports and cards record it, so that none outlives its model."""

import hashlib
import json
import os
import re
from pathlib import Path
from typing import Any

from motivic.errors import MotivicError
from motivic.fetching import CONFIG_FILE, WEIGHTS_FILE

BUNDLED = Path(__file__).parent
ONNX_FILE, EXTRACTOR_FILE = "model.onnx", "preprocessor_config.json"
# Release 0.1.0 recorded only these first digits of a fingerprint, which stand for the weights.
WEIGHTS_DIGITS = 16
# These keys of config.json leave the vectors as they are. Motivic always runs a model in float32.
_BOOKKEEPING = {
    "architectures",
    "auto_map",
    "custom_pipelines",
    "dtype",
    "finetuning",
    "fitted_distance",  # the weights show it
    "phrase_weight",
    "transformers_version",
    "use_cache",
}


def bundled_folder(name: str) -> Path:
    """That of one of Motivic's models. MOTIVIC_HARMONY=open chooses the harmony model's open twin."""
    choice = os.environ.get("MOTIVIC_HARMONY", "").strip().lower() if name == "harmony" else ""
    if choice not in ("", "default", "open"):
        raise MotivicError(f"MOTIVIC_HARMONY is {choice!r}: set it to open or default")
    return BUNDLED / name / "open" if choice == "open" else BUNDLED / name


def fingerprint(folder: Path, own_code: bool = False) -> str:
    """Hex digits that stand for a saved model's weights, its settings and, if it is run, its own code."""
    config = read_config(folder)
    settings = {key: value for key, value in config.items() if key not in _BOOKKEEPING}
    digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode())
    if own_code and has_own_code(folder):
        digest.update(json.dumps([config["auto_map"], _extractor_config(folder)], sort_keys=True).encode())
        for name in code_files(folder):
            digest.update((folder / name).read_bytes())
    weights = hashlib.sha256((folder / WEIGHTS_FILE).read_bytes())
    return weights.hexdigest()[:WEIGHTS_DIGITS] + digest.hexdigest()[:8]


def same_model(first: str, second: str) -> bool:
    """Whether two fingerprints agree, as far as the shorter goes."""
    return first.startswith(second) or second.startswith(first)


def export_is_current(folder: Path, own_code: bool = False) -> bool:
    """Whether the folder has an ONNX export of the model as it now is."""
    recorded, current = export_fingerprint(folder / ONNX_FILE), fingerprint(folder, own_code)
    if recorded != current[:WEIGHTS_DIGITS]:
        return recorded == current
    # An export of release 0.1.0 does not name its settings, so it counts only beside the usual ones.
    config, weights = read_config(folder), (folder / WEIGHTS_FILE).read_bytes()
    layers = len(re.findall(rb'\.(?:mix|linear1)\.weight"', weights))
    usual = {"format_version": 1, "plain_weight": 0.9, "num_attention_heads": 8, "num_hidden_layers": layers}
    return config.get("network") != "spectral" and all(config.get(key) == usual[key] for key in usual)


def export_fingerprint(file: Path) -> str | None:
    """The fingerprint in the metadata of an ONNX file, or None unless Motivic exported it."""
    match = file.is_file() and re.search(rb"\n\x0bfingerprint\x12.([0-9a-f]{16,24})", file.read_bytes())
    return match[1].decode() if match else None


def has_own_code(folder: Path) -> bool:
    """Whether the code beside the weights differs from Motivic's."""
    ours = {file.name: file.read_bytes() for file in BUNDLED.glob("*/*.py")}
    return "auto_map" in read_config(folder) and any(
        ours.get(name) != (folder / name).read_bytes() for name in code_files(folder)
    )


def code_files(folder: Path) -> list[str]:
    """The modules that transformers loads from a saved folder, and those that they import in turn."""
    from transformers.dynamic_module_utils import get_relative_import_files

    config = read_config(folder)
    classes = [*config.get("auto_map", {}).values(), *_extractor_config(folder).get("auto_map", {}).values()]
    classes += [pipeline["impl"] for pipeline in config.get("custom_pipelines", {}).values()]
    modules = {folder / f"{name.partition('.')[0]}.py" for name in classes}
    try:
        imported = {Path(file) for module in modules for file in get_relative_import_files(module)}
    except OSError as error:
        raise MotivicError(f"{folder} is incomplete: cannot read {error.filename}") from error
    return sorted({file.name for file in modules | imported})


def read_config(folder: Path, name: str = CONFIG_FILE) -> dict[str, Any]:
    """The content of a saved model's JSON file."""
    try:
        return dict(json.loads((folder / name).read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise MotivicError(f"{folder / name} is missing or damaged: save the model again") from error


def _extractor_config(folder: Path) -> dict[str, Any]:
    return read_config(folder, EXTRACTOR_FILE) if (folder / EXTRACTOR_FILE).exists() else {}
