"""Matches indexes and shards with their encoder, and embeds again what another release's bundled one made."""

from collections.abc import Iterator
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np

from motivic.collection.barred_parts import BarredPart, add_vectors, embedding_size
from motivic.collection.nearest import add_cells
from motivic.collection.shards import read_shard
from motivic.collection.stamps import BUNDLED, LOCAL, ModelStamp
from motivic.collection.store import derived_arrays, open_index, with_progress
from motivic.collection.tables import ARRAYS, Tables, TableWriter
from motivic.encoder.runtime import Encoder, load_encoder
from motivic.errors import MotivicError
from motivic.fetching import is_hub_id
from motivic.models.identity import fingerprint, same_model

BARS_PER_BATCH = 16_384
BARS_COMPARED = 8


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
    if holder.is_dir():
        tables = open_index(holder)[1]
        parts = [tables.part(0)] if tables.names else []
    else:
        parts = next(read_shard(holder), [])
    for part in parts[:1]:
        first = int(np.argmax(np.diff(part.note_edges) > 0))
        found = encoder.embed(part.excerpt(first, first + BARS_COMPARED).cut())
        stored = part.vectors[part.vector_rows[first : first + BARS_COMPARED]].astype(np.float32)
        # An index holds its vectors in half precision.
        return found.shape == stored.shape and bool(
            np.linalg.norm(found - stored) <= 0.005 * np.linalg.norm(stored)
        )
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
    size, kept = embedding_size(encoder), tables.folder / f"vectors-{encoder.fingerprint}"
    write = partial(_embed_again, tables, encoder, size, progress)
    return Tables(tables.folder, derived_arrays(kept, ARRAYS, write, len(tables.bars)), size)


def _embed_again(old: Tables, encoder: Encoder, size: int, progress: bool, folder: Path) -> None:
    parts = with_progress(range(len(old.names)), "Updating the vectors", progress)
    with TableWriter(folder) as writer:
        for _, batch in groupby(parts, lambda number: old.part_edges[number] // BARS_PER_BATCH):
            numbers = list(batch)
            for number, part in zip(numbers, add_vectors(list(map(old.part, numbers)), encoder), strict=True):
                writer.add([part], old.names[number][-1])
        add_cells(writer, Tables(folder, writer.finish(), size), None, [], 0)
        writer.save()
