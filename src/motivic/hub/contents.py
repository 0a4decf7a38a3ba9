"""Chooses what to upload from a folder. Only what loading needs goes: no logs, no training state."""

from dataclasses import dataclass
from pathlib import Path

from safetensors import SafetensorError, deserialize

from motivic.corpus.folder import CARD_FILE, dataset_files, is_dataset
from motivic.encoder.runtime import ONNX_FILE, WEIGHTS_FILE, fingerprint
from motivic.errors import MotivicError
from motivic.hub.card_results import has_stale_results
from motivic.hub.cards import CONFIG_FILE, model_card, read_card, read_config

EXTRACTOR_FILE = "preprocessor_config.json"


@dataclass(frozen=True)
class Contents:
    repo_type: str  # as the Hub has it: "model" or "dataset"
    files: dict[str, Path | bytes]  # by their names in the repository

    def sizes(self) -> dict[str, int]:
        return {
            name: len(file) if isinstance(file, bytes) else file.stat().st_size
            for name, file in self.files.items()
        }


def list_contents(folder: str | Path, card: str | Path | None = None) -> Contents:
    """What publishing an encoder, a SymCHM or a data set would upload. `card` stands in for its README.md."""
    folder = Path(folder)
    card = Path(card) if card else None
    if is_dataset(folder):
        return Contents("dataset", _files(folder, dataset_files(folder), _dataset_card(folder, card)))
    if not (folder / CONFIG_FILE).is_file():
        raise MotivicError(f"{folder} is neither a saved model nor a Motivic data set")
    model_type = read_config(folder).get("model_type")
    if model_type not in ("motivic", "symchm"):
        raise MotivicError(f"{folder} is not a Motivic model: its model_type is {model_type!r}")
    _check_weights(_require(folder, WEIGHTS_FILE))
    names = [CONFIG_FILE, WEIGHTS_FILE]
    if model_type == "symchm":
        return Contents("model", _files(folder, names, str(read_card(card or folder / CARD_FILE))))
    names += [EXTRACTOR_FILE, *_code_files(folder), *_current_export(folder)]
    return Contents("model", _files(folder, names, _encoder_card(folder, card)))


def _files(folder: Path, names: list[str], card_text: str) -> dict[str, Path | bytes]:
    return {
        CARD_FILE: card_text.encode(),
        **{name: _require(folder, name) for name in names if name != CARD_FILE},
    }


def _require(folder: Path, name: str) -> Path:
    if not (folder / name).is_file():
        raise MotivicError(f"{folder} is incomplete: it has no {name}")
    return folder / name


def _check_weights(file: Path) -> None:
    try:
        deserialize(file.read_bytes())
    except (OSError, SafetensorError) as error:
        raise MotivicError(f"{file} is damaged or unreadable: save the model again") from error


def _dataset_card(folder: Path, other: Path | None) -> str:
    built = read_card(folder / CARD_FILE)
    card = read_card(other) if other else built
    # `load_dataset` finds the files through this list.
    card.data["configs"] = built.data.get("configs")
    return str(card)


def _encoder_card(folder: Path, other: Path | None) -> str:
    path = other or folder / CARD_FILE
    text = str(read_card(path)) if other or path.exists() else model_card(folder)
    if has_stale_results(text, folder):
        raise MotivicError(
            f"{path} has the results of other weights: run motivic evaluate --write-card on it"
        )
    return text


def _code_files(folder: Path) -> list[str]:
    """The modules that the Auto classes load from a repository, and those that they import in turn."""
    from transformers.dynamic_module_utils import get_relative_import_files

    auto_maps = (read_config(folder, name).get("auto_map", {}) for name in (CONFIG_FILE, EXTRACTOR_FILE))
    modules = {_require(folder, f"{each.partition('.')[0]}.py") for m in auto_maps for each in m.values()}
    try:
        imported = {Path(file) for module in modules for file in get_relative_import_files(module)}
    except OSError as error:
        raise MotivicError(f"{folder} is incomplete: cannot read {error.filename}") from error
    return sorted({file.name for file in modules | imported})


def _current_export(folder: Path) -> list[str]:
    """An export carries the fingerprint of its weights, and one of earlier weights would mislead."""
    export = folder / ONNX_FILE
    return [ONNX_FILE] if export.is_file() and fingerprint(folder).encode() in export.read_bytes() else []
