"""One table that ranks any encoders on any labelled bars or passages, beside methods that learn nothing.

Bars are scored by the protocol of Wu (2023). Passages are first moved to a random key each, and then every
one is a query. If labels recur from song to song, its candidates are the passages of the other songs. If each
song has labels of its own, they are the other passages of its song.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import motivic
from motivic.arrays import Floats
from motivic.bars import Bars
from motivic.corpus.folder import is_dataset, list_splits
from motivic.corpus.labelled import BAR_CONFIG, Data, Labelled, read_labelled
from motivic.corpus.rows import PASSAGE_CONFIG
from motivic.encoder.runtime import Encoder, Model, at_flat_velocity, load_encoder, with_random_weights
from motivic.errors import MotivicError, UsageError
from motivic.evaluation.baselines import SIMPLE_METHODS, interval_ngrams
from motivic.evaluation.intervals import bootstrap_interval
from motivic.evaluation.retrieval import Distances, Retrieval, score_distances
from motivic.evaluation.score_table import Score, WideScoreTable
from motivic.models.identity import WEIGHTS_DIGITS
from motivic.music.notes import PITCH, VELOCITY

# Every row is compared with every other, so time grows with the square of this.
MOST_ROWS = 30_000
BAR_ENCODER, THEME_ENCODER = "Bar encoder", "Theme encoder"
_CONFIGS = (PASSAGE_CONFIG, BAR_CONFIG)
_BAR_MEASURES = {"precision@5": "P@5", "map": "mAP", "map_within_song": "mAP within the song"}
_CANDIDATES = {
    "map_across_songs": "those of the other songs",
    "map_within_song": "those of its song",
    "map": "all others",
}

Entrant = Model | Encoder | Distances


def benchmark(
    data: Data | Sequence[Data] | Mapping[str, Data],
    models: Entrant | Sequence[Entrant] | Mapping[str, Entrant] = (),
    against: str | None = None,
    config: str | None = None,
    split: str | None = None,
    device: str = "cpu",
    trust_remote_code: bool = False,
) -> WideScoreTable:
    """Score how well models retrieve bars and passages with the same label.

    Args:
        data: A data set's folder or Hub id, a Parquet file, a `datasets.Dataset`, or a folder of built data
            sets. Or several in a list, or in a dict by title.
        models: A folder, a Hub id, a function from `Bars` to one vector for each, or `Distances`. Or several
            in a list, or in a dict by name. Motivic's two encoders always take part.
        against: The name of a row, such as "Bar encoder". Adds each model's paired difference from it.
        config: By default "passages", or else "labeled".
        split: By default "validation", or else "test", or else the only one.
        device: Where torch runs saved models.
        trust_remote_code: Run the code that is stored beside their weights.

    Returns:
        The table, which prints as Markdown. `scores[row]["TITLE/map"]` has `mean`, `low` and `high`.
    """
    sets = _read_sets(data, config, split)
    entered, encoders = _entrants(models, device, trust_remote_code)
    methods = _methods(entered | encoders)
    if against is not None and against not in methods:
        raise UsageError(f"there is no row {against!r} to compare against, only: {', '.join(methods)}")
    gains = {name: f"{name} minus {against}" for name in entered or encoders if against not in (None, name)}
    flat = {name: f"{name}, at flat velocity" for name in entered | encoders}
    scores: dict[str, dict[str, Score]] = {
        row: {} for name in methods for row in (name, gains.get(name), flat.get(name)) if row
    }
    measures, captions = {}, []
    for title, rows in sets.items():
        results = {name: retrieve(method, rows).per_query for name, method in methods.items()}
        columns = _columns(rows, results[BAR_ENCODER])
        for name, row in gains.items():
            results[row] = {each: results[name][each] - results[str(against)][each] for each in columns}
        if not rows.are_passages and np.ptp(rows.bars.notes[:, VELOCITY]):
            for name, row in flat.items():
                result = retrieve(methods[name], replace(rows, bars=at_flat_velocity(rows.bars))).per_query
                if not np.array_equal(result["map"], results[name]["map"], equal_nan=True):
                    results[row] = result
        for measure, heading in columns.items():
            key = f"{title}/{'map' if rows.are_passages else measure}"
            measures[key] = f"{title}: {heading}"
            for row, result in results.items():
                scores[row][key] = score_queries(result[measure], rows)
        captions.append(_caption(title, rows, next(iter(columns)), results[BAR_ENCODER]))
    return WideScoreTable(
        "benchmark",
        ", ".join(sets),
        "+".join(dict.fromkeys(rows.config for rows in sets.values())),
        "+".join(dict.fromkeys(rows.split for rows in sets.values())),
        "\n".join(["Retrieval by label, with 95% bootstrap intervals in brackets.\n", *captions]),
        measures,
        {row: cells for row, cells in scores.items() if cells},
    )


def retrieve(method: Distances, rows: Labelled) -> Retrieval:
    """Let every row query the others. The method gets a copy of the notes, with passages in random keys."""
    if len(rows.bars) > MOST_ROWS:
        raise MotivicError(
            f"{rows.title} has {len(rows.bars):,} {rows.unit}s, and the limit is {MOST_ROWS:,}"
        )
    bars = rows.bars.take(np.arange(len(rows.bars)))
    if rows.are_passages:
        _move_to_random_keys(bars)
    return score_distances(method.measure(bars), rows.labels, rows.songs)


def main_measure(method: Distances, rows: Labelled) -> Floats:
    """Each query's value in the first column that these rows have in the benchmark's table."""
    measured = retrieve(method, rows).per_query
    return measured[next(iter(_columns(rows, measured)))]


def score_queries(values: Floats, rows: Labelled) -> Score:
    """The mean of one value for each query, with its interval."""
    return Score(*bootstrap_interval(values, rows.groups))


def _move_to_random_keys(passages: Bars) -> None:
    pitches, firsts = passages.notes[:, PITCH], passages.offsets[:-1]
    room = -np.minimum.reduceat(pitches, firsts), 127 - np.maximum.reduceat(pitches, firsts)
    keys = np.random.default_rng(0).integers(-6, 6, len(passages))
    pitches += np.repeat(keys.clip(*room), passages.note_counts)


def _read_sets(data: Data, config: str | None, split: str | None) -> dict[str, Labelled]:
    if isinstance(data, dict) and "notes" not in data:
        return {title: read_labelled(each, config, split, _CONFIGS) for title, each in data.items()}
    is_several = isinstance(data, list | tuple) and not any(isinstance(row, dict) for row in data)
    sets: dict[str, Labelled] = {}
    for given in data if is_several else [data]:
        for each in _sets_within(given, config) or [given]:
            rows = read_labelled(each, config, split, _CONFIGS)
            sets[_unused(rows.title, sets)] = rows
    if not sets:
        raise UsageError("give a data set to score on")
    return sets


def _sets_within(folder: Data, config: str | None) -> list[Path]:
    """The built data sets in a folder that can be scored, with those of passages first."""
    if not isinstance(folder, str | Path) or not (path := Path(folder).expanduser()).is_dir():
        return []
    built = {each: list_splits(each) for each in sorted(path.iterdir()) if is_dataset(each)}
    wanted = [config] if config else _CONFIGS
    return list(dict.fromkeys(each for name in wanted for each in built if name in built[each]))


def _entrants(
    models: Entrant | Sequence[Entrant] | Mapping[str, Entrant], device: str, trusted: bool
) -> tuple[dict[str, Encoder | Distances], dict[str, Encoder]]:
    """Those that were entered and Motivic's own, by name."""
    ours = {BAR_ENCODER: load_encoder(), THEME_ENCODER: load_encoder(motivic.THEME_MODEL)}
    our_names = {encoder.folder: name for name, encoder in ours.items()}
    listed: Sequence[Any] = models if isinstance(models, list | tuple) else [models]
    entered: dict[str, Encoder | Distances] = {}
    for name, model in models.items() if isinstance(models, Mapping) else (("", each) for each in listed):
        if isinstance(model, Distances):
            name = name or getattr(model.measure, "__name__", "Distances")
        elif hasattr(model, "save_pretrained"):
            raise UsageError("save the model and its feature extractor in a folder, and enter that folder")
        else:
            model = load_encoder(model, device, trusted)
            if model.folder in our_names:
                entered[our_names[model.folder]] = model
                continue
            name = name or model.name
        entered[_unused(name, {**entered, **ours, **SIMPLE_METHODS})] = model
    return entered, ours


def _methods(entrants: Mapping[str, Encoder | Distances]) -> dict[str, Distances]:
    methods = {
        name: each if isinstance(each, Distances) else Distances.between(each.embed)
        for name, each in entrants.items()
    }
    for name, encoder in _networks(entrants):
        methods[f"{name}, random weights"] = Distances.between(with_random_weights(encoder).embed)
    return methods | {"Bar encoder and n-grams": methods[BAR_ENCODER] + interval_ngrams} | SIMPLE_METHODS


def _networks(entrants: Mapping[str, Encoder | Distances]) -> Iterator[tuple[str, Encoder]]:
    """One saved model of each design, with Motivic's own for choice."""
    seen = set()
    for name in dict.fromkeys([BAR_ENCODER, THEME_ENCODER, *entrants]):
        each = entrants[name]
        if isinstance(each, Encoder) and (design := each.fingerprint[WEIGHTS_DIGITS:]) and design not in seen:
            seen.add(design)
            yield name, each


def _columns(rows: Labelled, measured: Mapping[str, Floats]) -> dict[str, str]:
    if not rows.are_passages:
        return {measure: heading for measure, heading in _BAR_MEASURES.items() if measure in measured}
    # Within songs that have one label each, any method would be perfect.
    if rows.songs is not None and len(set(rows.labels)) == len(set(rows.songs)):
        return {"map_across_songs" if "map_across_songs" in measured else "map": "mAP"}
    return {next(measure for measure in _CANDIDATES if measure in measured): "mAP"}


def _caption(title: str, rows: Labelled, measure: str, measured: Mapping[str, Floats]) -> str:
    among = f"in a random key, among {_CANDIDATES[measure]}" if rows.are_passages else "among all others"
    if unasked := np.count_nonzero(np.isnan(measured[measure]) & ~np.isnan(measured["map"])):
        among += f". Not scored: {unasked:,} whose label recurs only in their own song"
    return (
        f"- {title} ({rows.config}, {rows.split}): {len(rows.bars):,} {rows.unit}s, each {among}."
        f" Intervals over {len(set(rows.groups))} {rows.grouped_by}s."
    )


def _unused(name: str, taken: Mapping[str, object]) -> str:
    names = (name if number == 1 else f"{name} {number}" for number in range(1, len(taken) + 2))
    return next(each for each in names if each not in taken)
