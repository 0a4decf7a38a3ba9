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

    def load(self, holder: Path, model: str | Path | None, device: str, trust_remote_code: bool) -> Encoder:
        """The encoder that made `holder`. `model`, if given, says where it is now."""
        if model is None and self.name != BUNDLED:
            if Path(self.name).is_absolute() and not Path(self.name).exists():
                raise MotivicError(f"{holder} was made with {self}, which is gone: give its place by --model")
            model = self.name
        encoder = load_encoder(model, device, trust_remote_code)
        if encoder.fingerprint != self.fingerprint:
            raise MotivicError(
                f"{holder} was made with the model {self}, not {ModelStamp.of(encoder)}: "
                "give that one by --model, or index the music again in a new folder"
            )
        return encoder
