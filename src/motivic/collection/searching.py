"""motivic.search"""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from motivic.collection import store
from motivic.collection.hits import Hits, Place
from motivic.collection.models import common_encoder
from motivic.collection.passages import BarRange, choose_passage, embed_in_every_key, parse_bars, passage_hits
from motivic.collection.quotations import find_quotations
from motivic.errors import UsageError
from motivic.song import Song, load_song, open_song
from motivic.threads import one_blas_thread


@one_blas_thread()
def search(
    index: str | Path,
    query: str | Path | Song,
    bars: BarRange = None,
    *,
    top: int = 10,
    per_piece: int | None = None,
    exact: bool = False,
    tracks: Sequence[str | int] = (),
    beats: str | Path | None = None,
    metre: str | None = None,
    downbeat: float | None = None,
    model: str | Path | None = None,
    device: str = "cpu",
    trust_remote_code: bool = False,
) -> Hits:
    """The places in the folder `index` that are most like `bars` of the file `query`, in any key.

    `bars` is a number, "9-12" or (9, 12). The passage is taken from `tracks`, or else from the part with most
    notes in those bars. `per_piece` limits the hits from any one piece. `exact` compares every run of bars in
    full, however large the index.
    """
    if top < 1 or (per_piece is not None and per_piece < 1):
        raise UsageError("--top and --per-piece must ask for at least one hit")
    numbers = parse_bars(bars)
    manifest, tables = store.open_index(Path(index))
    encoder = common_encoder({Path(index): manifest.model}, model, device, trust_remote_code)
    song = open_song(query, tracks=tracks, beats=beats, metre=metre, downbeat=downbeat)
    # A figure may be too short to show its pulse. A quotation then proves the file's own tempo right.
    passage = choose_passage(song if numbers else song.ruled(), numbers)
    quoted = find_quotations(tables, passage.cut())
    if not len(quoted.starts):
        load_song(song)  # which raises if it has no bars
    hits = passage_hits(tables, passage.cut(), embed_in_every_key(passage, encoder), quoted, per_piece, exact)
    return Hits(Place(**Place.fields_of(passage)), list(islice(hits, top)), manifest.model.name)
