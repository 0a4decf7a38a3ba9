"""Which encoder made a set of vectors. Those of different encoders cannot be compared."""

import os
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from motivic import DEFAULT_MODEL
from motivic.encoder.identity import same_model
from motivic.encoder.runtime import Encoder, load_encoder
from motivic.errors import MotivicError, UsageError
from motivic.fetching import is_hub_id

BUNDLED, LOCAL = "bundled", "local"
BARS_COMPARED = 8


@dataclass(frozen=True)
class ModelStamp:
    name: str  # "bundled", a Hub id with its commit, an absolute path or, in a shard, "local"
    fingerprint: str

    @classmethod
    def of(cls, encoder: Encoder) -> "ModelStamp":
        if not encoder.fingerprint:
            raise UsageError(f"{encoder.name} is a function, and a collection needs a saved encoder")
        if encoder.folder == Path(DEFAULT_MODEL).resolve():
            return cls(BUNDLED, encoder.fingerprint)
        pinned = f"{encoder.name.partition('@')[0]}@{encoder.folder.name}"
        return cls(pinned if is_hub_id(encoder.name) else str(encoder.folder), encoder.fingerprint)

    def is_replaced_by(self, encoder: Encoder) -> bool:
        """Whether this is another release's bundled encoder, whose bars `encoder` must embed again."""
        return self.name == ModelStamp.of(encoder).name == BUNDLED and self.fingerprint != encoder.fingerprint

    def shared(self) -> "ModelStamp":
        """The stamp for a shard, which gets shared. A local model's path stays in the user's cache."""
        if not Path(self.name).is_absolute():
            return self
        with suppress(OSError, RuntimeError):
            self._path_file.parent.mkdir(parents=True, exist_ok=True)
            self._path_file.write_bytes(os.fsencode(self.name))
        return replace(self, name=LOCAL)

    def located(self) -> "ModelStamp":
        """With the path that `shared` took out, if this machine knows it."""
        with suppress(OSError, RuntimeError):
            if self.name == LOCAL and self.fingerprint.isalnum():
                return replace(self, name=os.fsdecode(self._path_file.read_bytes()))
        return self

    @property
    def _path_file(self) -> Path:
        return cache_folder() / "models" / self.fingerprint

    def __str__(self) -> str:
        return f"{self.located().name} (fingerprint {self.fingerprint})"


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "motivic")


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
        # Release 0.1.0 stamped the weights alone, so its stored vectors must vouch for the rest.
        if not (
            same_model(encoder.fingerprint, stamp.fingerprint) and _gives_stored_vectors(encoder, holder)
        ):
            raise MotivicError(
                f"{holder} was made with the model {stamp}, which differs in weights, settings or code from "
                f"{ModelStamp.of(encoder)}: give the same --model and --trust-remote-code throughout, "
                "or index the music again in a new folder"
            )
    return encoder


def _gives_stored_vectors(encoder: Encoder, holder: Path) -> bool:
    """Whether the first sounding bars of an index or shard still get the vectors that it holds."""
    from motivic.collection import shards, store  # they import this module

    if holder.is_dir():
        tables = store.open_index(holder)[1]
        parts = [tables.part(0)] if tables.names else []
    else:
        parts = next(shards.read_shard(holder), [])
    for part in parts[:1]:
        first = int(np.argmax(np.diff(part.note_edges) > 0))
        found = encoder.embed(part.excerpt(first, first + BARS_COMPARED).cut())
        stored = part.vectors[part.vector_rows[first : first + BARS_COMPARED]].astype(np.float32)
        # An index holds its vectors in half precision.
        return found.shape == stored.shape and bool(
            np.linalg.norm(found - stored) <= 0.005 * np.linalg.norm(stored)
        )
    return True
