"""Matches indexes and shards with their encoder, and embeds again what another release's bundled one made."""

from collections.abc import Iterator
from itertools import groupby, islice
from pathlib import Path

import numpy as np
from numpy.linalg import norm

from motivic.collection.barred_parts import MOST_PASSAGE_BARS, BarredPart, add_vectors, embedding_size
from motivic.collection.shards import BARS_PER_ROW_GROUP, read_shard
from motivic.collection.stamps import BUNDLED, LOCAL, ModelStamp
from motivic.collection.store import derived_arrays, open_index, with_progress, write_tables
from motivic.collection.tables import ARRAYS, Tables
from motivic.encoder.runtime import Encoder, load_encoder
from motivic.errors import MotivicError
from motivic.fetching import is_hub_id
from motivic.models.identity import fingerprint, same_model


def common_encoder(
    stamps: dict[Path, ModelStamp], model: str | Path | None, device: str, trust_remote_code: bool
) -> Encoder:
    """The one encoder that made these indexes and shards. `model`, if given, says where it is now.

    The bundled encoder stands in for that of any other release: see `ModelStamp.is_replaced_by`.
    """
    if not stamps:
        return load_encoder(model, device, trust_remote_code)
    holder, stamp = next(iter(stamps.items()))
    if model is None and stamp.name != BUNDLED:
        model = stamp.located().name
        if model == LOCAL or not (is_hub_id(model) or Path(model).exists()):
            raise MotivicError(f"{holder} was made with the model {stamp}: say by --model where that is now")
    encoder = load_encoder(model, device, trust_remote_code)
    for holder, stamp in stamps.items():
        if stamp.fingerprint == encoder.fingerprint or stamp.is_replaced_by(encoder):
            continue
        # A stamp of 0.1.0 covers the weights alone, and no stamp covers code that was Motivic's own when it
        # was made. The stored vectors must vouch for the rest.
        is_akin = same_model(fingerprint(encoder.folder), stamp.fingerprint)
        if not (is_akin and _gives_stored_vectors(encoder, holder)):
            raise MotivicError(
                f"{holder} was made with the model {stamp}, which differs in weights, settings or code from "
                f"{ModelStamp.of(encoder)}: give the same --model and --trust-remote-code throughout, "
                "or index the music again in a new folder"
            )
    return encoder


def _gives_stored_vectors(encoder: Encoder, holder: Path) -> bool:
    """Whether the first sounding bars of an index or shard still get the vectors that it holds."""
    tables = open_index(holder)[1] if holder.is_dir() else None
    for part in islice(
        map(tables.part, range(len(tables.names))) if tables else next(read_shard(holder), []), 1
    ):
        rows = np.flatnonzero(np.diff(part.note_edges))[:MOST_PASSAGE_BARS]
        found, stored = (
            encoder.embed(part.cut().take(rows)),
            part.vectors[part.vector_rows[rows]].astype(float),
        )
        # An index holds its vectors in half precision.
        return found.shape == stored.shape and bool(norm(found - stored) <= 0.005 * norm(stored))
    return True


def current_pieces(shard: Path, stamp: ModelStamp, encoder: Encoder) -> Iterator[list[BarredPart]]:
    """The pieces of a shard that has this stamp, with vectors that can be compared with `encoder`'s."""
    is_outdated = stamp.is_replaced_by(encoder)
    return (add_vectors(piece, encoder) if is_outdated else piece for piece in read_shard(shard))


def with_current_vectors(tables: Tables, stamp: ModelStamp, encoder: Encoder, progress: bool) -> Tables:
    """The tables of an index that has this stamp, with vectors that can be compared with `encoder`'s.

    The index's own tables are left as they are.
    """
    if not stamp.is_replaced_by(encoder):
        return tables

    def parts() -> Iterator[tuple[BarredPart, str]]:
        numbers = with_progress(range(len(tables.names)), "Updating the vectors", progress)
        for _, batch in groupby(numbers, lambda number: tables.part_edges[number] // BARS_PER_ROW_GROUP):
            old, paths = zip(*((tables.part(each), tables.names[each][-1]) for each in batch), strict=True)
            yield from zip(add_vectors(old, encoder), paths, strict=True)

    size, kept = embedding_size(encoder), tables.folder / f"vectors-{encoder.fingerprint}"
    arrays = derived_arrays(kept, ARRAYS, lambda folder: write_tables(folder, parts(), size))
    return Tables(tables.folder, arrays, size)
