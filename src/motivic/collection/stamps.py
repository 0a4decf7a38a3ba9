"""Which encoder made a set of vectors. Those of different encoders cannot be compared."""

import os
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from motivic import DEFAULT_MODEL
from motivic.encoder.runtime import Encoder
from motivic.errors import UsageError
from motivic.fetching import is_hub_id

BUNDLED, LOCAL = "bundled", "local"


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
