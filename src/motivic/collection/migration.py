"""Embeds again what another release's bundled encoder made, from the notes that an index or a shard holds."""

from collections.abc import Iterator
from functools import partial
from itertools import groupby
from pathlib import Path

from motivic.collection.models import ModelStamp
from motivic.collection.nearest import add_cells
from motivic.collection.parts import BarredPart, embed_parts, embedding_size
from motivic.collection.shards import read_shard
from motivic.collection.store import derived_arrays, with_progress
from motivic.collection.tables import ARRAYS, Tables, TableWriter
from motivic.encoder.runtime import Encoder

BARS_PER_BATCH = 16_384


def current_pieces(shard: Path, stamp: ModelStamp, encoder: Encoder) -> Iterator[list[BarredPart]]:
    """The pieces of a shard that has this stamp, with vectors that can be compared with `encoder`'s."""
    is_outdated = stamp.is_replaced_by(encoder)
    return (embed_parts(piece, encoder) if is_outdated else piece for piece in read_shard(shard))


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
            for number, part in zip(numbers, embed_parts(list(map(old.part, numbers)), encoder), strict=True):
                writer.add([part], old.names[number][-1])
        add_cells(writer, Tables(folder, writer.finish(), size), None, [], 0)
        writer.save()
