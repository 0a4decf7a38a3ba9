"""Data set folders in the Hub's layout: a Parquet file for each split, and a card that lists them."""

import hashlib
import json
import re
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from motivic.errors import MotivicError
from motivic.fetching import CARD_FILE, is_hub_id, local_folder
from motivic.output import atomic_path

FORMAT_VERSION = 1
MANIFEST_FILE = "motivic.json"

Configs = Mapping[str, Mapping[str, pa.Table]]


def write_dataset(out: str | Path, configs: Configs, card_text: str) -> None:
    """Write a folder that `datasets.load_dataset(out, config)` reads.

    Args:
        out: A new folder, or an earlier build. That is replaced once every new file is whole.
        configs: `{config: {split: table}}`. The first config is the default. Splits without rows are left
            out, since `datasets` cannot load them.
        card_text: The README, to whose metadata the list of configs is added.
    """
    out = Path(out)
    check_destination(out)
    earlier = dataset_files(out) if is_dataset(out) else []
    hashes: dict[str, dict[str, str]] = {}
    with ExitStack() as files:
        # Files move into place in reverse: the card last, as it tells `datasets` that the rows are new.
        card, manifest = (files.enter_context(atomic_path(out / name)) for name in (CARD_FILE, MANIFEST_FILE))
        for config, splits in configs.items():
            for split, table in splits.items():
                if "-" in split or split.lower() == "all":
                    raise MotivicError(f"rename the split {split!r}: load_dataset refuses '-' and 'all'")
                if len(table):
                    file = files.enter_context(atomic_path(out / _split_file(config, split)))
                    pq.write_table(table, file, compression="zstd", compression_level=9, use_dictionary=False)
                    hashes.setdefault(config, {})[split] = hashlib.sha256(file.read_bytes()).hexdigest()
        if not hashes:
            raise MotivicError(f"{out}: the data set would have no rows")
        manifest.write_text(json.dumps({"format_version": FORMAT_VERSION, "sha256": hashes}, indent=2) + "\n")
        card.write_text(_card_with_configs(card_text, hashes), encoding="utf-8")
    for name in set(earlier) - set(dataset_files(out)):
        (out / name).unlink(missing_ok=True)


def read_split(folder_or_hub_id: str | Path, config: str, split: str) -> pa.Table:
    """The rows of one split. A local folder needs nothing but pyarrow."""
    file = _split_file(config, split)
    folder = _dataset_folder(folder_or_hub_id, file)
    hashes = _read_hashes(folder)
    if split not in hashes.get(config, {}):
        present = ", ".join(f"{name}/{each}" for name, splits in hashes.items() for each in splits)
        raise MotivicError(f"{folder_or_hub_id} has no {config}/{split}, only {present}")
    try:
        return pq.ParquetFile(folder / file).read()
    except (OSError, pa.ArrowException) as error:
        raise MotivicError(f"{folder / file} is missing or damaged: build the data set again") from error


def list_splits(folder_or_hub_id: str | Path) -> dict[str, list[str]]:
    """The names of each config's splits."""
    return {
        config: list(splits) for config, splits in _read_hashes(_dataset_folder(folder_or_hub_id)).items()
    }


def dataset_title(name: str | Path) -> str:
    """What a data set is called in results and cards, which get shared: never by its folder's name.

    That is its Hub id, or else its card's `pretty_name`, or else the start of its content's hash.
    """
    if is_hub_id(name):
        return str(name)
    folder = _dataset_folder(name)
    return card_title(folder) or f"data set {content_hash(folder)[:8]}"


def card_title(folder: Path) -> str | None:
    """The `pretty_name` on a folder's card, if it has one."""
    card = (folder / CARD_FILE).read_text("utf-8", "replace") if (folder / CARD_FILE).is_file() else ""
    title = re.search(r"^pretty_name: *['\"]?(.+?)['\"]?\s*$", card, re.MULTILINE)
    return title[1] if title else None


def content_hash(name: str | Path) -> str:
    """Hex digits that stand for all the rows of a data set."""
    return _hash(_read_hashes(_dataset_folder(name)))


def is_dataset(folder: Path) -> bool:
    return (folder / MANIFEST_FILE).is_file()


def dataset_files(folder: Path) -> list[str]:
    """The files that make up a data set, relative to its folder."""
    splits = [_split_file(config, split) for config, each in _read_hashes(folder).items() for split in each]
    return [CARD_FILE, MANIFEST_FILE, *splits]


def check_destination(out: Path) -> None:
    """Refuse a folder that holds something else. A slow builder can ask before it starts."""
    if is_dataset(out):
        _read_hashes(out)
    # Hidden files do not count: a killed build leaves some, and so does `git init`.
    elif out.is_file() or any(_has_visible_files(entry) for entry in out.glob("*")):
        raise MotivicError(
            f"{out} holds something other than a Motivic data set: choose a new or empty folder"
        )


def _has_visible_files(path: Path) -> bool:
    return not path.name.startswith(".") and (
        not path.is_dir() or any(map(_has_visible_files, path.iterdir()))
    )


def _split_file(config: str, split: str) -> str:
    if not all(re.fullmatch(r"[\w-]+(\.[\w-]+)*", name) for name in (config, split)):
        raise MotivicError(f"{config}/{split}: names of configs and splits are letters, digits, _ and .")
    return f"{config}/{split}-00000-of-00001.parquet"


def _read_hashes(folder: Path) -> dict[str, dict[str, str]]:
    try:
        manifest = json.loads((folder / MANIFEST_FILE).read_bytes())
        if manifest["format_version"] > FORMAT_VERSION:
            raise MotivicError(f"{folder} has data set format {manifest['format_version']}: upgrade Motivic")
        return {config: dict(splits) for config, splits in manifest["sha256"].items()}
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise MotivicError(
            f"{folder / MANIFEST_FILE} is damaged: build the data set in a new folder"
        ) from error


def _card_with_configs(card_text: str, hashes: dict[str, dict[str, str]]) -> str:
    from huggingface_hub import DatasetCard

    # `datasets` caches a folder by its name and this metadata, so the metadata must change with the rows.
    configs: list[dict[str, Any]] = [
        {
            "config_name": config,
            "description": f"Content hash {_hash(splits)}",
            "data_files": [{"split": split, "path": _split_file(config, split)} for split in splits],
        }
        for config, splits in hashes.items()
    ]
    configs[0]["default"] = True
    card = DatasetCard(card_text if card_text.startswith("---") else f"---\n{{}}\n---\n{card_text}")
    card.data["configs"] = configs
    return str(card)


def _hash(content: object) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:16]


def _dataset_folder(name: str | Path, *files: str) -> Path:
    folder = local_folder(name, [MANIFEST_FILE, *files], "dataset")
    if not is_dataset(folder):
        raise MotivicError(f"{name}: not a Motivic data set, as it has no {MANIFEST_FILE}")
    return folder
