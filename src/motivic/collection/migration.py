"""Embeds again what another release's bundled encoder made, from the notes that an index or a shard holds."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import groupby
from pathlib import Path

from motivic.collection.models import ModelStamp, cache_folder
from motivic.collection.nearest import add_cells
from motivic.collection.parts import BarredPart, embed_parts, embedding_size
from motivic.collection.shards import read_shard
from motivic.collection.store import BARS_WORTH_KEEPING, derived_arrays
from motivic.collection.tables import ARRAYS, Tables, TableWriter
from motivic.encoder.runtime import Encoder

BARS_PER_BATCH = 16_384


def current_pieces(shard: Path, stamp: ModelStamp, encoder: Encoder) -> Iterator[list[BarredPart]]:
    """The pieces of a shard that has this stamp, with vectors that can be compared with `encoder`'s."""
    is_outdated = stamp.is_replaced_by(encoder)
    return (embed_parts(piece, encoder) if is_outdated else piece for piece in read_shard(shard))


def with_current_vectors(tables: Tables, stamp: ModelStamp, encoder: Encoder, progress: bool) -> Tables:
    """The tables of an index that has this stamp, with vectors that can be compared with `encoder`'s.

    The index itself is left as it is. New tables are kept beside its own or, if it is read-only, in the
    user's cache, so that only the first search waits for them.
    """
    if not stamp.is_replaced_by(encoder):
        return tables
    size, name = embedding_size(encoder), f"vectors-{encoder.fingerprint}"
    kept = tables.folder / name
    if len(tables.bars) >= BARS_WORTH_KEEPING and not (kept.exists() or os.access(tables.folder, os.W_OK)):
        with suppress(OSError, RuntimeError):
            (cache := cache_folder() / "indexes" / tables.folder.name).mkdir(parents=True, exist_ok=True)
            kept = cache / name
    write = partial(_embed_again, tables, encoder, size, progress)
    return Tables(tables.folder, derived_arrays(kept, ARRAYS, write, len(tables.bars)), size)


def _embed_again(old: Tables, encoder: Encoder, size: int, progress: bool, folder: Path) -> None:
    from tqdm import tqdm

    hidden = None if progress else True  # None shows it only on a terminal
    parts = tqdm(range(len(old.names)), "Updating the vectors", unit="part", delay=1, disable=hidden)
    with TableWriter(folder) as writer:
        for _, batch in groupby(parts, lambda number: old.part_edges[number] // BARS_PER_BATCH):
            numbers = list(batch)
            for number, part in zip(numbers, embed_parts(list(map(old.part, numbers)), encoder), strict=True):
                writer.add([part], old.names[number][-1])
        add_cells(writer, Tables(folder, writer.finish(), size), None, [], 0)
        writer.save()
