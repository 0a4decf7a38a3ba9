"""Model cards: the card of a model that a user trained, and the evaluation results on it.

Cards get shared, so they name no local folder. Each table of results stands between two comments that name it
and the model that it was measured on. So it can be replaced without touching the author's text, and figures
never outlive their model.
"""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import jinja2
import yaml
from huggingface_hub import EvalResult, ModelCard, ModelCardData

from motivic import DEFAULT_MODEL
from motivic.corpus.folder import dataset_title
from motivic.encoder.runtime import THEME_TYPE, Encoder
from motivic.errors import MotivicError
from motivic.evaluation.score_table import ScoreTable
from motivic.fetching import CARD_FILE, is_hub_id
from motivic.models.identity import fingerprint, read_config, same_model
from motivic.output import atomic_path

TEMPLATE = Path(__file__).with_name("model_card.md.jinja")
_TABLE = re.compile(
    r"<!-- results (?P<key>[^\n]+) of weights (?P<model>\w+) -->.*?<!-- end -->\n*", re.DOTALL
)


def write_model_card(folder: str | Path, **facts: Any) -> Path:
    """Write README.md in a saved model's folder, and return its path. `facts` are those of `model_card`."""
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
    datasets: Sequence[str | Path] = (),
    about: str | None = None,
    scores: str | None = None,
) -> str:
    """Compose a model's card. What is not given, it calls not recorded.

    Args:
        folder: The saved model.
        recipe: The training settings.
        data: A sentence on what was trained on.
        dataset: The data set's folder or Hub id. A folder's card supplies the credits and the licences.
        licences: The licences of the data, in place of those.
        base_model: The folder or Hub id of the model that training started from.
        datasets: Several data sets, in place of one.
        about: What the model does, unless it is an encoder.
        scores: Its results in training, likewise.

    Returns:
        Markdown, with the Hub's metadata.
    """
    datasets = [dataset] if dataset is not None else datasets
    titles = ", ".join(f"`{dataset_title(each)}`" for each in datasets)
    cards = [read_card(file).text for each in datasets if (file := Path(each, CARD_FILE)).is_file()]

    def quoted(heading: str) -> str:
        return "\n\n".join(card[_section(card, heading) or slice(0)].strip() for card in cards).strip()

    settings = dict(recipe or {})
    start_from = settings.pop("start_from", None)
    template = jinja2.Template(TEMPLATE.read_text("utf-8"), trim_blocks=True, keep_trailing_newline=True)
    return template.render(
        config=read_config(Path(folder)),
        recipe=settings and yaml.safe_dump(settings, sort_keys=False, allow_unicode=True),
        data=data or (titles and f"The data set{'s' * (len(datasets) > 1)} {titles}."),
        about=about,
        scores=scores,
        credits=quoted("Credits"),
        licences=licences,
        dataset_licences=quoted("Licences"),
        base_model=_model_title(base_model or (start_from and Path(start_from))),
    )


def read_card(path: Path) -> ModelCard:
    """A card as people save it, with or without metadata."""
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


def write_results(
    path: Path, tables: Sequence[ScoreTable], encoder: Encoder, data: str | None = None
) -> None:
    """Put results on a card, in place of their earlier versions and of any for another model.

    Args:
        path: The card, which is made if it is missing.
        tables: The results.
        encoder: The saved encoder that they were measured on.
        data: The data set's folder or Hub id, if they come from one.
    """
    card = read_card(path) if path.exists() else ModelCard(model_card(encoder.folder))
    # Release 0.1.0 named a local data set by its folder.
    names = {table.dataset for table in tables} | ({Path(data).resolve().name} if data else set())
    replaced = {_key(table, name) for table in tables for name in names}
    replaced |= {
        old["key"] for old in _TABLE.finditer(card.text) if not same_model(old["model"], encoder.fingerprint)
    }

    text = _TABLE.sub(lambda old: "" if old["key"] in replaced else old[0], card.text)
    if not (section := _section(text, "Results")):
        text = f"{text.rstrip()}\n\n## Results\n"
    end = section.stop if section else len(text)
    mark = f"of weights {encoder.fingerprint}"
    blocks = [
        f"<!-- results {_key(t, t.dataset)} {mark} -->\n{t.to_markdown()}\n\n<!-- end -->" for t in tables
    ]
    card.text = "\n\n".join([text[:end].rstrip(), *blocks, text[end:]]).rstrip() + "\n"

    metadata = cast(ModelCardData, card.data)
    metadata.eval_results = [
        old
        for old in metadata.eval_results or []
        if f"{old.task_type}/{old.dataset_name}/{old.dataset_config}/{old.dataset_split}" not in replaced
    ] + [result for table in tables for result in _eval_results(table, data)]
    is_theme = read_config(encoder.folder).get("model_type") == THEME_TYPE
    metadata.model_name = metadata.model_name or ("theme-encoder" if is_theme else "motif-encoder")
    # Resolved, so that a card that is a link stays one.
    with atomic_path(path.resolve()) as partial:
        partial.write_text(str(card), encoding="utf-8")


def has_stale_results(card_text: str, folder: Path) -> bool:
    """Whether the card has results of another model than the one in `folder`."""
    current = fingerprint(folder), fingerprint(folder, own_code=True)
    return any(
        not any(same_model(old["model"], each) for each in current) for old in _TABLE.finditer(card_text)
    )


def _key(table: ScoreTable, dataset: str) -> str:
    """Tables with one key measure the same thing."""
    return f"{table.task}/{dataset}/{table.config}/{table.split}"


def _eval_results(table: ScoreTable, data: str | None) -> list[EvalResult]:
    """The model's own scores, for `model-index`. The Hub takes a data set's type for its id."""
    hub_id, _, revision = data.partition("@") if data and is_hub_id(data) else ("", "", "")
    return [
        EvalResult(
            task_type=table.task,
            dataset_type=hub_id or f"{table.dataset} (local)",
            dataset_name=table.dataset,
            dataset_revision=revision or None,
            dataset_config=table.config,
            dataset_split=table.split,
            metric_type=measure,
            metric_name=table.measures[measure],
            metric_value=round(100 * float(score.mean), 1),
        )
        for measure, score in next(iter(table.scores.values())).items()
    ]


def _section(text: str, heading: str) -> slice | None:
    """Where the body of a second-level section lies."""
    match = re.search(rf"^## {heading}[ \t]*$(.*?)(?=^## |\Z)", text, re.MULTILINE | re.DOTALL)
    return slice(*match.span(1)) if match else None


def _model_title(model: str | Path | None) -> str | None:
    if not model:
        return None
    if str(model) == DEFAULT_MODEL:
        return "`motivic.DEFAULT_MODEL`"
    return f"`{model}`" if is_hub_id(model) else "an earlier model"
