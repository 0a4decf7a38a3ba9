"""Evaluation results on a model card: tables for people, and `model-index` metadata for the Hub.

Each table stands between two comments that name it and the weights it was measured on. So it can be replaced
without touching the author's text, and figures never outlive their weights.
"""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import cast

from huggingface_hub import EvalResult, ModelCard, ModelCardData

from motivic.encoder.runtime import fingerprint
from motivic.evaluation.score_table import ScoreTable
from motivic.hub.cards import model_card, read_card, section_span
from motivic.output import atomic_path

TABLE = re.compile(
    r"<!-- results (?P<key>[^\n]+) of weights (?P<weights>\w+) -->.*?<!-- end -->\n*", re.DOTALL
)


def write_results(path: Path, tables: Sequence[ScoreTable], model_folder: Path) -> None:
    """Put `tables` in the card at `path`, in place of their earlier versions and of any for other weights."""
    card = read_card(path) if path.exists() else ModelCard(model_card(model_folder))
    weights, keys = fingerprint(model_folder), {table.key for table in tables}
    replaced = keys | {match["key"] for match in TABLE.finditer(card.text) if match["weights"] != weights}

    text = TABLE.sub(lambda match: "" if match["key"] in replaced else match[0], card.text)
    if not (span := section_span(text, "Results")):
        text = f"{text.rstrip()}\n\n## Results\n"
    end = span[1] if span else len(text)
    blocks = [
        f"<!-- results {t.key} of weights {weights} -->\n{t.to_markdown()}\n\n<!-- end -->" for t in tables
    ]
    card.text = "\n\n".join([text[:end].rstrip(), *blocks, text[end:]]).rstrip() + "\n"

    metadata = cast(ModelCardData, card.data)
    kept = [result for result in metadata.eval_results or [] if _key(result) not in replaced]
    metadata.eval_results = kept + [result for table in tables for result in _eval_results(table)]
    metadata.model_name = metadata.model_name or model_folder.resolve().name
    # Resolved, so that a card that is a link stays one.
    with atomic_path(path.resolve()) as partial:
        partial.write_text(str(card), encoding="utf-8")


def has_stale_results(card_text: str, model_folder: Path) -> bool:
    return bool({match["weights"] for match in TABLE.finditer(card_text)} - {fingerprint(model_folder)})


def _eval_results(table: ScoreTable) -> list[EvalResult]:
    own_scores = next(iter(table.scores.values()))
    return [
        EvalResult(
            task_type=table.task,
            dataset_type=table.dataset,
            dataset_name=table.dataset,
            dataset_config=table.config,
            dataset_split=table.split,
            metric_type=measure,
            metric_name=table.measures[measure],
            metric_value=round(100 * float(score.mean), 1),
        )
        for measure, score in own_scores.items()
    ]


def _key(result: EvalResult) -> str:
    return f"{result.task_type}/{result.dataset_type}/{result.dataset_config}/{result.dataset_split}"
