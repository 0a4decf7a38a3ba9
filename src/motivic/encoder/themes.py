"""Runs the theme encoder on passages. A folder with a current ONNX export runs without importing torch."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from motivic.errors import MotivicError, first_line
from motivic.fetching import CONFIG_FILE, WEIGHTS_FILE, local_folder
from motivic.models.identity import BUNDLED, ONNX_FILE, export_is_current, read_config
from motivic.models.runner import Network, load_network, network_folder, run_export
from motivic.models.theme.passage_grid import Passages, as_notes, check_notes, lay_out

PASSAGES_PER_BATCH = 64  # so few stay in the processor's cache
_loading = Lock()

# A folder, a Hub id, or None for the bundled encoder.
ThemeEncoder = str | Path | None


def embed_passages(
    passages: Sequence[ArrayLike], lengths: ArrayLike | None = None, model: ThemeEncoder = None
) -> NDArray[np.float32]:
    """Embed passages by their tune and harmony. The dot product of two vectors is their cosine.

    Args:
        passages: Each is rows of (onset, duration, pitch, velocity), in any order. All silent passages get
            the same vector.
        lengths: The length of all passages, or of each, counted from time 0. Without it, a passage lasts
            from its first onset to its last release.
        model: The folder or Hub id of a theme encoder, in place of the bundled one.

    Returns:
        One vector of length 1 for each passage.
    """
    whole = Passages.of_arrays(passages, lengths)

    def batch(rows: slice) -> Passages:
        own = slice(*whole.owners.searchsorted([rows.start, rows.stop]))
        return Passages(whole.notes[own], whole.owners[own] - rows.start, whole.lengths[rows])

    return _embed(batch, len(whole.lengths), model)


def embed_spans(
    notes: ArrayLike, starts: ArrayLike, ends: ArrayLike, model: ThemeEncoder = None, trim: bool = False
) -> NDArray[np.float32]:
    """Embed many spans of one piece, which may overlap. A span has the notes that start in it.

    Args:
        notes: Rows of (onset, duration, pitch, velocity), in any order.
        starts: Where each span starts.
        ends: Where each ends. Notes are cut off there.
        model: As for `embed_passages`.
        trim: Leave out the silence at both ends of each span.

    Returns:
        One vector of length 1 for each span.
    """
    check_notes(notes := as_notes(notes, "notes"))
    ordered = notes[notes[:, 0].argsort()]
    first, last = np.asarray(starts, np.float64), np.asarray(ends, np.float64)
    if first.ndim != 1 or first.shape != last.shape or not (np.isfinite(last - first) & (last > first)).all():
        raise ValueError("give one start and one later end for each span")

    def batch(rows: slice) -> Passages:
        spans = Passages.of_spans(ordered, first[rows], last[rows])
        return spans.cut_off().trimmed() if trim else spans

    return _embed(batch, len(first), model)


def theme_folder(model: ThemeEncoder = None) -> Path:
    """The folder of a theme encoder, fetched if need be. `motivic.models.identity.fingerprint` names it."""
    if model is None:
        return network_folder("theme")
    folder = local_folder(model, ["*.json", WEIGHTS_FILE, ONNX_FILE])
    theirs, ours = read_config(folder), read_config(BUNDLED / "theme")
    if any(theirs.get(key) != ours[key] for key in ("model_type", "format_version")):
        raise MotivicError(f"{model} is not a theme encoder of format {ours['format_version']}")
    if not (folder / WEIGHTS_FILE).is_file():
        raise MotivicError(f"{model}: not a saved encoder, as it has no {WEIGHTS_FILE}")
    return folder


def _embed(batch: Callable[[slice], Passages], count: int, model: ThemeEncoder) -> NDArray[np.float32]:
    if model is None:
        network = load_network("theme")
    else:
        folder = theme_folder(model).resolve()
        changed = tuple((folder / name).stat().st_mtime_ns for name in (WEIGHTS_FILE, CONFIG_FILE))
        with _loading:
            network = _load(folder, changed)
    if not count:  # a silent passage shows the vectors' size
        return network(**lay_out(Passages.of_arrays([[]])))["pooler_output"][:0]
    rows = (slice(start, start + PASSAGES_PER_BATCH) for start in range(0, count, PASSAGES_PER_BATCH))
    return np.concatenate([network(**lay_out(batch(each)))["pooler_output"] for each in rows])


@lru_cache(maxsize=4)
def _load(folder: Path, changed: object) -> Network:
    """A folder whose files have changed has another value of `changed`, and is loaded again."""
    if export_is_current(folder):
        return run_export(folder, threads=1)
    from motivic.models.saving import without_progress_bars
    from motivic.models.theme.modeling_theme import ThemeModel

    try:
        with without_progress_bars():
            loaded: Any = ThemeModel.from_pretrained(folder, dtype="float32", output_loading_info=True)
    except Exception as error:  # a broken folder fails in transformers, safetensors or json
        raise MotivicError(f"cannot load the theme encoder {folder} ({first_line(error)})") from error
    model, loading = loaded
    if loading["missing_keys"]:
        raise MotivicError(f"{folder} lacks weights that its {CONFIG_FILE} needs")
    return model.run
