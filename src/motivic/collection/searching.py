"""motivic.search"""

from itertools import islice
from pathlib import Path

from motivic.collection import store
from motivic.collection.arguments import Tracks, as_tracks
from motivic.collection.hits import Hits, Place
from motivic.collection.models import common_encoder
from motivic.collection.passages import BarRange, choose_passage, embed_in_every_key, parse_bars, passage_hits
from motivic.collection.quotations import find_quotations
from motivic.errors import MotivicError, UsageError
from motivic.reading import read_piece
from motivic.song import Song, make_song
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
    tracks: Tracks = (),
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
    no_bars = None
    if not isinstance(query, Song):
        piece, tracks = read_piece(query), as_tracks(tracks)
        try:
            query = make_song(piece, tracks, beats, metre, downbeat)
        except MotivicError as error:
            if (numbers, beats, metre, downbeat) != (None,) * 4:
                raise
            # A figure may be too short to show its pulse. A quotation then proves the file's own tempo right.
            query, no_bars = make_song(piece, tracks, metre="4/4", downbeat=0), error
    passage = choose_passage(query, numbers)
    quoted = find_quotations(tables, passage.cut())
    if no_bars and not len(quoted.starts):
        raise no_bars
    hits = passage_hits(tables, passage.cut(), embed_in_every_key(passage, encoder), quoted, per_piece, exact)
    return Hits(Place(**Place.fields_of(passage)), list(islice(hits, top)), manifest.model.name)
