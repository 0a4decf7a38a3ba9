"""Ordinary Parquet: one file, or a folder whose configs and splits are found as `load_dataset` finds them."""

import re
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from motivic.errors import MotivicError, first_line
from motivic.fetching import CARD_FILE

DEFAULT_CONFIG = "default"
_SPLIT_WORDS = {"validation": "validation|valid|dev|val", "test": "test|testing|eval|evaluation"}

Files = dict[str, dict[str, list[Path]]]


def find_files(path: Path) -> Files:
    """The files of each config's splits: those that a card lists, or else by their names and folders."""
    if path.is_file():
        return {DEFAULT_CONFIG: {_split_named(path.name): [path]}}
    found = _listed_on_card(path)
    if not found:
        for file in sorted(path.rglob("*.parquet")):
            parts = file.relative_to(path).parts
            if file.is_file() and not any(part.startswith((".", "__")) for part in parts):
                is_config = len(parts) > 1 and parts[0] not in ("data", "train", *_SPLIT_WORDS)
                splits = found.setdefault(parts[0] if is_config else DEFAULT_CONFIG, {})
                splits.setdefault(_split_named("/".join(parts[is_config:])), []).append(file)
    return found


def read_files(files: list[Path]) -> pa.Table:
    """The rows of all the files, which must have the same columns."""
    tables = []
    for file in files:
        try:
            tables.append(pq.ParquetFile(file).read())
        except (OSError, pa.ArrowException) as error:
            raise MotivicError(f"{file}: cannot read it as Parquet ({first_line(error)})") from error
    try:
        return pa.concat_tables(tables, promote_options="permissive")
    except pa.ArrowException as error:
        raise MotivicError(f"the files beside {files[0]} differ in columns ({first_line(error)})") from error


def _split_named(name: str) -> str:
    named = (
        split for split, words in _SPLIT_WORDS.items() if re.search(rf"(?<![a-z])({words})(?![a-z])", name)
    )
    return next(named, "train")


def _listed_on_card(folder: Path) -> Files:
    import yaml

    card = folder / CARD_FILE
    text = card.read_text("utf-8-sig", "replace") if card.is_file() else ""
    if not (metadata := re.match(r"\s*---(.*?\nconfigs:.*?)\n---", text, re.DOTALL)):
        return {}
    found: Files = {}
    try:
        for config in yaml.safe_load(metadata[1])["configs"]:
            for entry in _as_list(config.get("data_files", [])):
                split, paths = ("train", entry) if isinstance(entry, str) else (entry["split"], entry["path"])
                for file in (file for pattern in _as_list(paths) for file in sorted(folder.glob(pattern))):
                    found.setdefault(str(config["config_name"]), {}).setdefault(str(split), []).append(file)
    except (yaml.YAMLError, KeyError, TypeError, AttributeError, ValueError, NotImplementedError) as error:
        raise MotivicError(f"{card}: its list of configs is not valid ({first_line(error)})") from error
    return found


def _as_list(value: object) -> list:
    return value if isinstance(value, list) else [value]
