"""Writes the card of an encoder that a user trained, and reads cards."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jinja2
import yaml
from huggingface_hub import ModelCard

from motivic import DEFAULT_MODEL
from motivic.corpus.folder import CARD_FILE, is_dataset
from motivic.errors import MotivicError
from motivic.output import atomic_path

CONFIG_FILE = "config.json"
TEMPLATE = Path(__file__).with_name("encoder_card.md.jinja")


def write_model_card(folder: str | Path, **facts: Any) -> Path:
    """Write README.md in a saved encoder's folder, and return its path. `facts` are those of `model_card`."""
    card = Path(folder) / CARD_FILE
    with atomic_path(card) as partial:
        partial.write_text(model_card(folder, **facts), encoding="utf-8")
    return card


def model_card(
    folder: str | Path,
    recipe: Mapping[str, Any] | None = None,
    data: str | None = None,
    dataset: str | Path | None = None,
    licences: str | None = None,
    base_model: str | Path | None = None,
) -> str:
    """The card for the encoder saved in `folder`. What is not given, it calls not recorded.

    `recipe` holds the training settings, and `data` says in a sentence what was trained on. `dataset` is
    its folder or Hub id: a folder's card supplies the credits and, unless `licences` does, the licences.
    `base_model` is the encoder that training started from. Cards get shared, so paths appear by name alone.
    """
    source = ""
    if dataset is not None:
        data = data or f"The data set `{_public_name(dataset)}`."
        if is_dataset(Path(dataset)) and (Path(dataset) / CARD_FILE).is_file():
            source = read_card(Path(dataset) / CARD_FILE).text
    settings = {key: _public_name(value) for key, value in (recipe or {}).items()}
    template = jinja2.Template(TEMPLATE.read_text("utf-8"), trim_blocks=True, keep_trailing_newline=True)
    return template.render(
        name=Path(folder).resolve().name,
        config=read_config(Path(folder)),
        recipe=settings and yaml.safe_dump(settings, sort_keys=False, allow_unicode=True),
        data=data,
        credits=_section(source, "Credits"),
        licences=licences,
        dataset_licences=_section(source, "Licences"),
        base_model=_public_name(base_model or settings.get("start_from")),
    )


def read_card(path: Path) -> ModelCard:
    try:
        text = path.read_text(encoding="utf-8-sig")
        # The client takes metadata only after a bare "---", and warns where there is none.
        text, has_metadata = re.subn(r"\A\s*---[ \t]*\n", "---\n", text)
        return ModelCard(text if has_metadata else f"---\n{{}}\n---\n{text}")
    except OSError as error:
        raise MotivicError(f"cannot read the card {path}: {error.strerror}") from error
    except UnicodeError as error:
        raise MotivicError(f"{path} is not UTF-8 text: save it as that") from error
    except (yaml.YAMLError, ValueError, TypeError) as error:
        raise MotivicError(f"{path}: its metadata is not valid ({' '.join(str(error).split())})") from error


def read_config(folder: Path, name: str = CONFIG_FILE) -> dict[str, Any]:
    try:
        return dict(json.loads((folder / name).read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise MotivicError(f"{folder / name} is missing or damaged: save the model again") from error


def section_span(text: str, heading: str) -> tuple[int, int] | None:
    """Where the body of a second-level section starts and ends."""
    match = re.search(rf"^## {heading}[ \t]*$(.*?)(?=^## |\Z)", text, re.MULTILINE | re.DOTALL)
    return match.span(1) if match else None


def _section(text: str, heading: str) -> str:
    start, end = section_span(text, heading) or (0, 0)
    return text[start:end].strip()


def _public_name(value: Any) -> Any:
    """Paths lose their folders. Hub ids, and everything else, stay as they are."""
    if not isinstance(value, str | Path):
        return value
    if str(value) == DEFAULT_MODEL:
        return "motivic.DEFAULT_MODEL"
    is_path = isinstance(value, Path) or Path(value).is_absolute() or ("/" in value and Path(value).exists())
    return Path(value).resolve().name if is_path else value
