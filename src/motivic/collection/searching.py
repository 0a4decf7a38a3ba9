"""`motivic.search`: from what a user asks for to a query, and from there to its hits."""

import os
import re
from collections.abc import Iterable
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Literal, Unpack

import numpy as np

from motivic import THEME_MODEL
from motivic.batch import collect, find_inputs, warn_of
from motivic.collection import store
from motivic.collection.barred_parts import MOST_PASSAGE_BARS, BarredPart, barred_parts
from motivic.collection.figures import Query, is_typed, song_figure, typed_figure
from motivic.collection.hits import Hits, Place
from motivic.collection.migration import common_encoder, with_current_vectors
from motivic.collection.passages import embed_in_every_key, find_quotations, texture_hits
from motivic.collection.shards import is_shard
from motivic.collection.stamps import BUNDLED, ModelStamp
from motivic.collection.statements import hits_in_index, hits_in_song, ranked_hits
from motivic.collection.variants import tune_hits
from motivic.collection.windows import Windows, open_windows
from motivic.errors import MotivicError, UsageError
from motivic.fetching import CONFIG_FILE
from motivic.models.identity import read_config
from motivic.music.notes import ONSET
from motivic.song import Song, SongOptions, Source, given_options, open_song
from motivic.threads import one_blas_thread

BarRange = str | int | tuple[int, int] | range | None
PASSAGE_HITS, OPENING_BARS = 10, 16
_EPSILON = 1e-4  # in quarter notes


@one_blas_thread()
def search(
    target: Source | Iterable[Source],
    query: Source | None = None,
    bars: BarRange = None,
    *,
    figure: str | Source | None = None,
    by: Literal["tune", "texture"] | None = None,
    top: int | None = None,
    per_piece: int | None = None,
    exact: bool = False,
    model: str | Path | None = None,
    device: str = "cpu",
    trust_remote_code: bool = False,
    workers: int | None = None,
    progress: bool = False,
    **options: Unpack[SongOptions],
) -> Hits:
    """Find the places that are most like a passage, or the statements of a figure, in any key.

    Args:
        target: An index's folder. For a figure also folders of music, or whatever `load_song` takes.
        query: The piece that holds the passage: whatever `load_song` takes.
        bars: The bars of `query` or `figure` to take: a number, "9-12" or (9, 12). By default, all.
        figure: In place of `query`: note names such as "C4 F4 Ab4 C5" or "C F Ab C", ABC, or a piece whose
            top line is the figure.
        by: For a passage. "tune" finds its variants and other arrangements, and "texture" finds bars that
            are played in a like manner. By default the tune, unless `model` or the index names a bar encoder
            of your own.
        top: How many hits. By default 10 for a passage, and all for a figure. A shorter list is always the
            start of a longer one.
        per_piece: The most hits that one piece may give.
        exact: Compare every place in full, however large the index. By tune, compare far more places.
        model, device, trust_remote_code: For a texture, as for `embed`; by default, the index's own model.
            For a tune, `model` may name another theme encoder.
        workers, progress: As for `embed`. An index is searched by one process, once it is prepared.
        **options: `tracks`, `beats`, `metre` and `downbeat`, as for `load_song`. They apply to a target that
            is no index, and otherwise to `query` or `figure`. Without `tracks`, a tune is taken from all
            parts, and a texture from the one with most notes in its bars.

    Returns:
        The hits, best first.
    """
    if (query is None) == (figure is None):
        raise UsageError("give either a file that holds a passage or a figure, and not both")
    if any(limit is not None and limit < 1 for limit in (top, per_piece)):
        raise UsageError("`top` and `per_piece` must ask for at least one hit")
    if by not in (None, "tune", "texture") or (by and figure is not None):
        raise UsageError('a passage is sought by "tune" or by "texture", and a figure by neither')
    numbers, folder = _parse_bars(bars), Path(target) if isinstance(target, str | os.PathLike) else None
    if is_shard(folder):
        raise UsageError(
            f"a shard is searched in an index: build one by `motivic index {folder} --out INDEX`"
        )
    if figure is not None and folder and store.is_index(folder):
        sought = _read_figure(figure, numbers, options)
        found = hits_in_index(store.open_index(folder)[1], sought.figure, top, per_piece, exact, progress)
        return Hits(Place.of_figure(sought), found, None, sought)
    if figure is not None:
        sought, inputs = _read_figure(figure, numbers, {}), find_inputs(target)
        work = partial(hits_in_song, sought.figure)
        pieces, failures = collect(work, inputs, options, workers, progress)
        if failures and not pieces:
            raise MotivicError(failures[0])
        warn_of(failures)
        return Hits(Place.of_figure(sought), ranked_hits(pieces, per_piece)[:top], None, sought, failures)
    if not folder:
        raise UsageError("a passage is sought in an index: build one first, or search for a figure")
    manifest, tables = store.open_index(folder)
    song, by = open_song(query, **options), by or _default_comparison(manifest.model, model)
    # A whole piece may be too short to show its pulse. A quotation then proves its file's tempo right.
    parts, span = _choose_passage(song if numbers else song.ruled(), numbers, by == "tune" and song.has_bars)
    excerpts = [part.excerpt(*span) for part in parts]
    windows = _current_windows(folder, workers, progress, model) if by == "tune" else None
    tables = windows.tables if windows else tables
    quoted = find_quotations(tables, excerpts[0].cut()) if len(parts) == 1 else None
    if not (quoted and len(quoted.starts)):
        song.grid  # noqa: B018 - it raises if no bars can be found
    if windows:
        hits = tune_hits(windows, parts, span, quoted, per_piece, exact)
        name = BUNDLED if windows.model == Path(THEME_MODEL).resolve() else str(model or windows.model)
    else:
        assert quoted
        encoder = common_encoder({folder: manifest.model}, model, device, trust_remote_code)
        tables, name = with_current_vectors(tables, manifest.model, encoder, progress), manifest.model.name
        vectors = embed_in_every_key(excerpts[0], encoder)
        hits = texture_hits(tables, excerpts[0].cut(), vectors, quoted, per_piece, exact)
    return Hits(Place.of_parts(excerpts), list(islice(hits, top or PASSAGE_HITS)), name, by=by)


def _default_comparison(own: ModelStamp, model: str | Path | None) -> Literal["tune", "texture"]:
    """A bar encoder that the user chose must not be passed over in silence."""
    if model is None:
        return "tune" if own.name == BUNDLED else "texture"
    is_saved = Path(model, CONFIG_FILE).is_file()
    kind = read_config(Path(model)).get("model_type") if is_saved else None
    return "tune" if kind == read_config(Path(THEME_MODEL))["model_type"] else "texture"


def _current_windows(folder: Path, workers: int | None, progress: bool, model: str | Path | None) -> Windows:
    while True:
        manifest, tables = store.open_index(folder)
        try:
            return open_windows(tables, workers, progress, model)
        except MotivicError:
            # A writer may just have replaced this snapshot.
            if store.open_index(folder)[0] == manifest:
                raise


def _read_figure(figure: str | Source, bars: tuple[int, int] | None, options: SongOptions) -> Query:
    if is_typed(figure):
        if bars or given_options(options):
            raise UsageError("typed notes have no bars or tracks to choose, and an index keeps its own")
        return typed_figure(figure)
    song = open_song(figure, **options)
    if not bars:
        return song_figure(song)
    start, end = _span(song, *bars)
    first, stop = _bars_between(song, start, end)
    onsets, inner = song.notes[:, ONSET] + _EPSILON, [each.start for each in song.grid.inner_numbers]
    # At a barline, a note that is played early goes with the bar that it belongs to.
    chosen = onsets > start if start in inner else song.note_bars >= first
    chosen &= onsets < end if end in inner else song.note_bars < stop
    if not chosen.any():
        raise MotivicError(f"{song.piece.source}: no note starts in those bars")
    return song_figure(song, chosen)


def _parse_bars(bars: BarRange) -> tuple[int, int] | None:
    """The first and last bar's numbers."""
    if bars is None:
        return None
    if isinstance(bars, range):
        bars = (bars.start, bars.stop - 1)
    text = "-".join(map(str, bars)) if isinstance(bars, tuple | list) else str(bars)
    match = re.fullmatch(r"\s*(\d{1,9})\s*(?:[-–—]\s*(\d{1,9})\s*)?", text)
    if not match or int(match[1]) > int(match[2] or match[1]):
        raise UsageError(f"bars {text}: give one bar, or the first and the last, such as 9 or 9-12")
    return int(match[1]), int(match[2] or match[1])


def _choose_passage(
    song: Song, bars: tuple[int, int] | None, all_parts: bool
) -> tuple[list[BarredPart], tuple[int, int]]:
    """The parts that play in those bars, or the one with most notes, and the bars' rows.

    Without `bars`, that is all that they play, or for a long piece by tune its opening.
    """
    first, stop = _bars_between(song, *_span(song, *bars)) if bars else (0, len(song.grid))
    parts = barred_parts(song)
    if not all_parts:
        parts = [max(parts, key=lambda part: part.note_edges[stop] - part.note_edges[first])]
    counts = np.diff([part.note_edges[first : stop + 1] for part in parts]).sum(axis=0)
    if not len(sounding := np.flatnonzero(counts)):
        raise MotivicError(f"{song.piece.source}: no note starts in those bars")
    if not bars:
        first, stop = sounding[0], sounding[-1] + 1
        stop = first + OPENING_BARS if all_parts and stop - first > MOST_PASSAGE_BARS else stop
    if stop - first > MOST_PASSAGE_BARS:
        raise UsageError(f"a passage has at most {MOST_PASSAGE_BARS} bars, not {stop - first}: choose fewer")
    return [part for part in parts if part.note_edges[stop] > part.note_edges[first]], (first, stop)


def _bars_between(song: Song, start: float, end: float) -> tuple[int, int]:
    first, last = song.grid.bars_at([start, end - _EPSILON]).tolist()
    return first, last + 1


def _span(song: Song, first: int, last: int) -> tuple[float, float]:
    """When some numbers start and end. They may recur in a score: the first of the shortest ways counts."""
    edges, numbers = song.grid.numbered
    if missing := [number for number in (first, last) if number not in numbers]:
        raise UsageError(
            f"{song.piece.source} has no bar {missing[0]}: its bars are {numbers.min()} to {numbers.max()}"
        )
    starts, ends = np.flatnonzero(numbers == first), np.flatnonzero(numbers == last)
    spans = [(start, ends[ends >= start][0] + 1) for start in starts[starts <= ends[-1]]]
    if not spans:
        raise UsageError(f"{song.piece.source} never plays bar {last} after bar {first}")
    start, stop = min(spans, key=lambda span: span[1] - span[0])
    return edges[start], edges[stop]
