"""Which encoder made a set of vectors. Those of different encoders cannot be compared."""

from dataclasses import dataclass
from pathlib import Path

from motivic import DEFAULT_MODEL
from motivic.encoder.runtime import Encoder, load_encoder
from motivic.errors import MotivicError

BUNDLED = "bundled"


@dataclass(frozen=True)
class ModelStamp:
    name: str  # "bundled", a Hub id or an absolute path
    fingerprint: str

    @classmethod
    def of(cls, encoder: Encoder) -> "ModelStamp":
        if encoder.folder == Path(DEFAULT_MODEL).resolve():
            return cls(BUNDLED, encoder.fingerprint)
        return cls(str(encoder.folder) if Path(encoder.name).exists() else encoder.name, encoder.fingerprint)

    def __str__(self) -> str:
        return f"{self.name} (weights {self.fingerprint[:8]})"


def common_encoder(
    stamps: dict[Path, ModelStamp], model: str | Path | None, device: str, trust_remote_code: bool
) -> Encoder:
    """The one encoder that made these indexes and shards. `model`, if given, says where it is now."""
    if not stamps:
        return load_encoder(model, device, trust_remote_code)
    holder, stamp = next(iter(stamps.items()))
    for path, other in stamps.items():
        if other.fingerprint != stamp.fingerprint:
            raise MotivicError(f"{path} was made with the model {other}, but {holder} with {stamp}")
    if model is None and stamp.name != BUNDLED:
        model = stamp.name
        if Path(model).is_absolute() and not Path(model).exists():
            raise MotivicError(f"{holder} was made with the model {stamp}: say by --model where that is now")
    encoder = load_encoder(model, device, trust_remote_code)
    if encoder.fingerprint != stamp.fingerprint:
        raise MotivicError(
            f"{holder} was made with the model {stamp}, not {ModelStamp.of(encoder)}: "
            "give that one by --model, or index the music again in a new folder"
        )
    return encoder
