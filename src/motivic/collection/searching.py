"""`motivic.search`: from what a user asks for to a query, and from there to its hits."""

import re
from itertools import islice
from pathlib import Path
from typing import Unpack

import numpy as np

from motivic.collection import store
from motivic.collection.hits import Hits, Place
from motivic.collection.models import common_encoder
from motivic.collection.parts import MOST_PASSAGE_BARS, BarredPart, barred_parts
from motivic.collection.passages import embed_in_every_key, find_quotations, passage_hits
from motivic.errors import MotivicError, UsageError
from motivic.song import Song, SongOptions, Source, open_song
from motivic.threads import one_blas_thread

BarRange = str | int | tuple[int, int] | range | None


@one_blas_thread()
def search(
    target: str | Path,
    query: Source,
    bars: BarRange = None,
    *,
    top: int = 10,
    per_piece: int | None = None,
    exact: bool = False,
    model: str | Path | None = None,
    device: str = "cpu",
    trust_remote_code: bool = False,
    **options: Unpack[SongOptions],
) -> Hits:
    """Find the places in an index that are most like a passage, in any key.

    Args:
        target: The index's folder.
        query: The piece that holds the passage: whatever `load_song` takes.
        bars: A bar's number, "9-12" or (9, 12). By default, the whole piece.
        top: How many hits. A shorter list is always the start of a longer one.
        per_piece: The most hits that one piece may give.
        exact: Compare every run of bars in full, however large the index.
        model, device, trust_remote_code: As for `embed`. By default, the model that made the index.
        **options: `tracks`, `beats`, `metre` and `downbeat` of the query, as for `load_song`. Without
            `tracks`, the passage is taken from the part with most notes in those bars.

    Returns:
        The hits, best first.
    """
    if top < 1 or (per_piece is not None and per_piece < 1):
        raise UsageError("`top` and `per_piece` must ask for at least one hit")
    numbers = _parse_bars(bars)
    manifest, tables = store.open_index(Path(target))
    encoder = common_encoder({Path(target): manifest.model}, model, device, trust_remote_code)
    song = open_song(query, **options)
    # A whole piece may be too short to show its pulse. A quotation then proves its file's tempo right.
    passage = _choose_passage(song if numbers else song.ruled(), numbers)
    quoted = find_quotations(tables, passage.cut())
    if not len(quoted.starts):
        song.grid  # noqa: B018 - it raises if no bars can be found
    hits = passage_hits(tables, passage.cut(), embed_in_every_key(passage, encoder), quoted, per_piece, exact)
    return Hits(Place.of_bars(passage), list(islice(hits, top)), manifest.model.name)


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


def _choose_passage(song: Song, bars: tuple[int, int] | None) -> BarredPart:
    """Those bars of the part that has most notes there. Without `bars`, all that it plays."""
    span = _span(song, *bars) if bars else (0, len(song.grid))
    passage = max((part.excerpt(*span) for part in barred_parts(song)), key=lambda part: len(part.notes))
    if not len(sounding := np.flatnonzero(np.diff(passage.note_edges))):
        raise MotivicError(f"{song.piece.source}: no note starts in those bars")
    passage = passage if bars else passage.excerpt(sounding[0], sounding[-1] + 1)
    if len(passage.bars) > MOST_PASSAGE_BARS:
        raise UsageError(
            f"a passage has at most {MOST_PASSAGE_BARS} bars, not {len(passage.bars)}: choose fewer"
        )
    return passage


def _span(song: Song, first: int, last: int) -> tuple[int, int]:
    """A score is read as played, so its numbers may recur: the first of the shortest ways counts."""
    numbers = song.grid.numbers
    if missing := [number for number in (first, last) if number not in numbers]:
        raise UsageError(
            f"{song.piece.source} has no bar {missing[0]}: its bars are {numbers.min()} to {numbers.max()}"
        )
    starts, ends = np.flatnonzero(numbers == first), np.flatnonzero(numbers == last)
    spans = [(start, ends[ends >= start][0] + 1) for start in starts[starts <= ends[-1]]]
    if not spans:
        raise UsageError(f"{song.piece.source} never plays bar {last} after bar {first}")
    return min(spans, key=lambda span: span[1] - span[0])
